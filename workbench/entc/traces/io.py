"""Finds trace files, and splits JSON Lines or a JSON document into blocks of unparsed records."""

import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast, override
lazy import gzip

import msgspec

from entc.errors import EntcError

type ErrorHandler = Callable[[str], None]
"""A callback that receives a message with the file, line and cause of each unreadable record."""
type Record = tuple[int, bytes]
"""A line number, and the JSON value that starts on that line."""
type _Item = tuple[int, bytes | msgspec.Raw]
"""A `Record` whose value may be a view of the document, which is copied only when it is read."""
type TracePaths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""One or more trace files or directories. `-` is standard input."""

BLOCK_BYTES = 2**20
MAX_RECORD_BYTES = 2**30
TRACE_SUFFIXES = (".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".ndjson.gz", ".eval")
_UTF8_BOM = b"\xef\xbb\xbf"
_UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")
_GZIP_MAGIC = b"\x1f\x8b"
_SESSION_DIRECTORY_NAMES = ("subagents", "tool-results")
"""The directories under `SESSION/` in which Claude Code stores what belongs to `SESSION.jsonl`."""


def raise_error(message: str) -> None:
    """Raise `EntcError` with `message`. This is the default `on_error` callback."""
    raise EntcError(message)


class LineBlock(NamedTuple):
    """Consecutive lines of a JSON Lines file."""

    first_line: int
    data: bytes
    offset: int | None = None
    """The byte offset of `data` in the file, or None if it cannot be read from there, as in a compressed file."""

    @property
    def size(self) -> int:
        return len(self.data)

    def iter_records(self) -> Iterable[Record]:
        """Return each line with its number."""
        return enumerate(io.BytesIO(self.data), self.first_line)


class ItemBlock(NamedTuple):
    """Consecutive items of a JSON document."""

    items: list[_Item]
    size: int

    def iter_records(self) -> Iterable[Record]:
        """Return each item with its line number."""
        return ((line, bytes(item)) for line, item in self.items)


type Block = LineBlock | ItemBlock


class ItemLineNumber(int):
    """The line number of a list item. Its text includes the item number, because a list is often on one line."""

    item_number = 0

    @override
    def __str__(self) -> str:
        return f"{int(self)}: item {self.item_number}"


def find_trace_files(paths: TracePaths) -> list[str]:
    """Return the files in `paths`, with each directory replaced by the trace files under it, sorted.

    Raises `EntcError` if a path does not exist or a directory contains no trace file.
    """
    file_paths: list[str] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if Path(path).is_dir():
            matches = [
                str(file) for file in _iter_visible_files(Path(path)) if file.name.lower().endswith(TRACE_SUFFIXES)
            ]
            if not matches:
                raise EntcError(f"the directory {path} contains no trace file ({', '.join(TRACE_SUFFIXES)})")
            file_paths += sorted(matches)
        elif path == "-" or Path(path).exists():
            file_paths.append(os.fspath(path))
        else:
            raise EntcError(f"{path}: there is no such file")
    return _remove_session_parts(file_paths)


def _remove_session_parts(paths: list[str]) -> list[str]:
    """Return `paths` without the files that belong to a Claude Code session in `paths`, such as its sub-agents'."""
    files = {Path(path) for path in paths}
    return [path for path in paths if _find_session_file(Path(path)) not in files]


def _find_session_file(path: Path) -> Path | None:
    for parent in path.parents:
        if parent.name in _SESSION_DIRECTORY_NAMES:
            return Path(f"{parent.parent}.jsonl")
    if not path.match("agent-*.jsonl") or not path.is_file():
        return None
    with suppress(OSError, ValueError), path.open("rb") as file:
        entry = msgspec.json.decode(file.readline(MAX_RECORD_BYTES), type=dict[str, Any])
        if entry.get("isSidechain"):
            return path.with_name(f"{entry.get('sessionId')}.jsonl")
    return None


def _iter_visible_files(directory: Path) -> Iterator[Path]:
    """Skip hidden paths: a directory such as `.ipynb_checkpoints` has copies that would count a trial twice."""
    for file in directory.rglob("*"):
        if not any(part.startswith(".") for part in file.relative_to(directory).parts) and file.is_file():
            yield file


def is_compressed(path: str) -> bool:
    """Return True if `path` has the suffix of a gzip file."""
    return path.lower().endswith(".gz")


def read_blocks(path: str, on_error: ErrorHandler) -> Iterator[Block]:
    """Yield the file `path` in blocks of about `BLOCK_BYTES`. A read error goes to `on_error` and ends the file."""
    line = 1
    open_file: Any = gzip.open if is_compressed(path) else open
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open_file(path, "rb") as file:
            has_offsets = not is_compressed(path) and Path(path).is_file()
            for block in _split_file(cast("io.BufferedReader", file), has_offsets=has_offsets):
                if isinstance(block, LineBlock):
                    line = block.first_line
                yield block
    except json.JSONDecodeError as error:
        on_error(f"{path}:{error.lineno}: invalid JSON: {error.msg}")
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        on_error(f"{path}:{line}: cannot read the rest of the file: {getattr(error, 'strerror', None) or error}")


def _split_file(file: io.BufferedReader, *, has_offsets: bool) -> Iterator[Block]:
    head = _read_nonblank_line(file)
    if head.startswith(_GZIP_MAGIC):
        raise ValueError("it is gzipped, but its name does not end in .gz")
    if head.startswith(_UTF16_BOMS):
        raise ValueError("save it as UTF-8, not UTF-16")
    offset = len(_UTF8_BOM) if head.startswith(_UTF8_BOM) else 0
    data = head[offset:]
    if b"\n" not in data and b"\r" in data:  # Classic Mac OS line endings. JSON has no other use for a raw CR.
        data = data.replace(b"\r", b"\n")
        has_offsets = False
    first_line = data.lstrip().partition(b"\n")[0].rstrip()
    if first_line.startswith(b"[") or (first_line.startswith(b"{") and not first_line.endswith(b"}")):
        second_line = _read_nonblank_line(file)
        data += second_line
        if _is_document(first_line, (second_line or data.lstrip()[len(first_line) :]).lstrip(b"\r\n")):
            yield from _split_document(_check_size(data + b"".join(_read_chunks(file))))
            return
    line = 1
    while data:
        yield LineBlock(line, data, offset if has_offsets else None)
        line += sum(1 for _ in io.BytesIO(data))  # Several times as fast as `data.count`.
        offset += len(data)
        # `read1` does not wait for a pipe to deliver a full block.
        data = file.read(BLOCK_BYTES) if file.seekable() else file.read1(BLOCK_BYTES)
        if not data.endswith(b"\n"):
            data = _check_size(data + file.readline(MAX_RECORD_BYTES))


def _read_nonblank_line(file: io.BufferedReader) -> bytes:
    """Return the next non-blank line of `file`, including the blank lines before it."""
    lines = [file.readline(MAX_RECORD_BYTES)]
    while lines[-1].removeprefix(_UTF8_BOM).isspace():
        lines.append(file.readline(MAX_RECORD_BYTES))
    return _check_size(b"".join(lines))


def _read_chunks(file: io.BufferedReader) -> Iterator[bytes]:
    for _ in range(MAX_RECORD_BYTES // BLOCK_BYTES):
        if not (chunk := file.read(BLOCK_BYTES)):
            return
        yield chunk


def _check_size(data: bytes) -> bytes:
    if len(data) >= MAX_RECORD_BYTES:
        raise ValueError(f"a line or JSON document exceeds the limit of {MAX_RECORD_BYTES >> 30} GB; use JSON Lines")
    return data


def _is_document(first_line: bytes, second_line: bytes) -> bool:
    """Return True if a file that starts with these lines is indented JSON or one list, rather than JSON Lines."""
    if first_line.startswith(b"["):
        return not (first_line.endswith(b"]") and second_line.startswith((b"[", b"{")))
    return bool(second_line) and not second_line.startswith(b"{")


def _split_document(data: bytes) -> Iterator[ItemBlock]:
    items: list[_Item] = []
    size = 0
    for line, item in _split_list(data) if re.match(rb"\s*\[", data) else _split_objects(data):
        items.append((line, item))
        size += len(item)
        if size > BLOCK_BYTES:
            yield ItemBlock(items, size)
            items = []
            size = 0
    yield ItemBlock(items, size)


def _split_list(data: bytes) -> Iterator[_Item]:
    try:
        raw_items = msgspec.json.decode(data, type=list[msgspec.Raw])
    except msgspec.DecodeError:
        raw_items = [msgspec.Raw(json.dumps(item).encode()) for item in decode_python_json(data)]
    if _is_state_snapshot(raw_items):
        yield 1, data
        return
    line = 1
    offset = 0
    is_single_line = data.find(b"\n", 0, -2) < 0
    for item_number, raw_item in enumerate(raw_items, 1):
        item = b"" if is_single_line else bytes(raw_item)
        start = -1 if is_single_line else data.find(item[:64], offset)
        line += data.count(b"\n", offset, max(start, offset))
        item_line = ItemLineNumber(line)
        item_line.item_number = item_number
        if start >= 0:
            line += item.count(b"\n")
            offset = start + len(item)
        yield item_line, raw_item


def _is_state_snapshot(items: list[msgspec.Raw]) -> bool:
    """Return True if `items` are not records, but the fields of LangGraph's tuple `(values, next, config, ...)`."""
    return len(items) > 2 and bytes(items[1]).startswith(b"[") and b'"configurable"' in bytes(items[2])[:200]


def _split_objects(data: bytes) -> Iterator[Record]:
    """Yield each of the consecutive indented objects in `data`, as `jq` prints them."""
    # A pattern that starts with a literal is searched many times as fast as one that starts with `^`.
    starts = [match.start() + 1 for match in re.finditer(rb"(?m)\n\{\r?$", data)]
    line = 1
    for start, end in pairwise([0, *starts]):
        yield line, data[start:end]
        line += data.count(b"\n", start, end)
    yield line, data[starts[-1] :] if starts else data


def decode_python_json(data: bytes) -> Any:
    """Decode `data` as Python's `json` writes it: NaN and Infinity become None, and a lone surrogate becomes `?`."""
    with suppress(ValueError):  # Standard JSON, which is the usual case, decodes faster with msgspec.
        return msgspec.json.decode(data)
    value = json.loads(data, parse_constant=lambda _: None)
    if re.search(rb"\\u[dD][89a-fA-F]", data):
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value
