"""Writes the user's output files atomically, and never over a file that entc did not write."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Self

from msgspec import DecodeError, Struct, json

from entc.errors import EntcError
from entc_compiler.util.files import FileMarker, write_atomically

type ReplacePredicate = Callable[[bytes], bool]
"""A function, usually a `FileMarker`, that decides from the first bytes of a file whether entc may replace it."""
MAX_HEAD_BYTES = 2**20
"""The maximum number of bytes that a `ReplacePredicate` receives."""
FORMAT_VERSION = 1


def check_replaceable(path: Path, can_replace: ReplacePredicate | None) -> None:
    """Raise `EntcError` if `path` is a directory, or a non-empty file that `can_replace` does not accept.

    Call this before a long job, so that the job does not fail only when it writes its result.
    """
    if path.is_dir():
        raise EntcError(f"{path} is a directory; name a file")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(MAX_HEAD_BYTES)
        if head and not (can_replace and can_replace(head)):
            raise EntcError(f"{path} exists and is not this command's output; name another file, or remove it")


@contextmanager
def open_output(path: Path, can_replace: ReplacePredicate | None = None) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` if the block succeeds. A device or pipe is written directly.

    Raises `EntcError` if `path` has content and `can_replace` is omitted or does not accept it.
    """
    check_replaceable(path, can_replace)
    is_device = path.exists() and not path.is_file()
    with path.open("wb") if is_device else write_atomically(path.resolve()) as file:
        yield file


def write_output(path: Path, data: bytes | str, can_replace: ReplacePredicate | None = None) -> None:
    """Write `data` to `path` through `open_output`, to which `can_replace` is passed. Text is encoded as UTF-8."""
    with open_output(path, can_replace) as file:
        file.write(data.encode() if isinstance(data, str) else data)


def overwrite_file(path: Path, data: bytes) -> None:
    """Replace the file at `path` by `data`, whoever wrote it. This is only for an edit that the user has requested."""
    write_output(path, data, can_replace=lambda _: True)


def overwrite_text(path: Path, text: str) -> None:
    """Call `overwrite_file` with `text`, in the line endings and with the byte order mark that `path` has."""
    content = path.read_bytes()
    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    overwrite_file(path, (text.replace("\n", "\r\n") if b"\r\n" in content else text).encode(encoding))


class _Header(Struct):
    format: str
    version: int


class VersionedDocument(Struct, tag_field="format"):
    """The base class of JSON files with `format` and `version` keys. A subclass's `tag` is its format name."""

    version: int = FORMAT_VERSION

    @classmethod
    def load_file(cls, path: Path) -> Self:
        """Read the file at `path`. Raises `EntcError` if it is invalid, or has another format or version."""
        format_name = cls.__struct_config__.tag
        data = path.read_bytes()
        try:
            header = json.decode(data, type=_Header)
            if header.format == format_name and header.version != FORMAT_VERSION:
                raise EntcError(f"{path} has format version {header.version}; this entc reads {FORMAT_VERSION}")
            return json.decode(data, type=cls)
        except (DecodeError, UnicodeError) as error:
            line = _find_error_line(data, error)
            raise EntcError(f"{path}:{line}: this is not an {format_name} file: {error}") from None

    @classmethod
    def load_or_create(cls, path: Path) -> Self:
        """Read the file at `path`, or return a default instance if the file is missing or empty."""
        return cls.load_file(path) if path.exists() and path.stat().st_size else cls()

    def save(self, path: Path) -> None:
        """Write the document to `path`. Raises `EntcError` if a file of another format is there."""
        marker = FileMarker(f'"format": "{self.__struct_config__.tag}"'.encode(), search_length=100)
        write_output(path, json.format(json.encode(self), indent=1) + b"\n", marker)


def _find_error_line(data: bytes, error: Exception) -> int:
    """Return the line of `data` that `error` is about, or 1. msgspec gives the offset only in its message."""
    offset_match = re.search(r"\(byte (\d+)\)", str(error))
    return data.count(b"\n", 0, int(offset_match[1])) + 1 if offset_match else 1
