"""Decodes the escapes that can hide a secret or its name, and maps the decoded text back to the original."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
lazy import html

from msgspec import Struct

MAX_ESCAPE_DEPTH = 8

_BACKSLASH_ESCAPE = (
    r"""\\(?:[\\"'/nrtbf]|u[dD][89abAB]HH\\u[dD][c-fC-F]HH|uHHHH|U000HHHHH"""
    r"|x[c-fC-F]H(?:\\x[89abAB]H){1,3}|xHH)"
)
_PERCENT_ESCAPE = r"%[c-fC-F]H(?:%[89abAB]H){1,3}|%HH"


class TextView(Struct, gc=False):
    """A text, or the result of decoding one level of escapes in the view `parent`.

    `offsets` has the start and the end of each decoded escape in `text`, and `parent_offsets` those in the parent's.
    """

    text: str
    parent: TextView | None = None
    marker: str = ""
    """The first character of the escapes that were decoded."""
    offsets: tuple[int, ...] = ()
    parent_offsets: tuple[int, ...] = ()

    def map_offset(self, offset: int) -> int:
        """Return the offset in the original text that corresponds to `offset` in this view."""
        if self.parent is None:
            return offset
        if index := bisect_right(self.offsets, offset):
            offset += self.parent_offsets[index - 1] - self.offsets[index - 1]
        return self.parent.map_offset(offset)


def list_views(text: str) -> list[TextView]:
    """Return `text`, followed by one view for each level of JSON, Python, URL, HTML or terminal escapes in it."""
    views = [TextView(text)]
    while len(views) <= MAX_ESCAPE_DEPTH and (view := _decode_view(views[-1])):
        views.append(view)
    return views


def unescape_string(text: str) -> str:
    """Return the value of the JSON or Python string literal that has `text` between its quotes."""
    return _compile_escape(_BACKSLASH_ESCAPE).sub(lambda match: _decode_backslash(match[0]), text)


def _decode_view(view: TextView) -> TextView | None:
    """Decode only one kind of escape, because a secret may itself contain text that resembles another kind."""
    text = view.text
    for marker, pattern, decode in _ESCAPES:
        if marker not in text:
            continue
        parts: list[str] = []
        offsets: list[int] = []
        parent_offsets: list[int] = []
        parent_end = end = 0
        for match in _compile_escape(pattern).finditer(text):
            decoded = decode(match[0])
            parts += text[parent_end : match.start()], decoded
            start = end + match.start() - parent_end
            parent_end, end = match.end(), start + len(decoded)
            offsets += start, end
            parent_offsets += match.span()
        if parts:
            return TextView("".join(parts) + text[parent_end:], view, marker, tuple(offsets), tuple(parent_offsets))
    return None


@cache
def _compile_escape(pattern: str) -> re.Pattern[str]:
    """Compile `pattern`, in which `H` stands for a hexadecimal digit."""
    return re.compile(pattern.replace("H", "[0-9a-fA-F]"))


def _decode_backslash(escape: str) -> str:
    if escape[1] == "x":
        return _decode_bytes(escape)
    if escape[1] in "\\\"'/":
        return escape[1]
    code_units = codecs.decode(escape, "unicode_escape").encode("utf-16-le", "surrogatepass")
    return code_units.decode("utf-16-le", "replace")


def _decode_bytes(escape: str) -> str:
    """Decode `\\xNN` or `%NN` escapes. `repr` writes UTF-8 for a `bytes` value, and Latin-1 for a `str`."""
    data = bytes.fromhex(escape.replace("\\x", "").replace("%", ""))
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _decode_entity(escape: str) -> str:
    return html.unescape(escape)


_ESCAPES: tuple[tuple[str, str, Callable[[str], str]], ...] = (
    ("\\", _BACKSLASH_ESCAPE, _decode_backslash),
    ("%", _PERCENT_ESCAPE, _decode_bytes),
    ("&", r"&(?:quot|apos|amp|lt|gt|#[0-9]{2,5}|#xH{2,4});", _decode_entity),
    ("\x1b", r"\x1b\[[0-9;]{0,20}m", lambda _colour: " "),
)
"""For each kind of escape: its first character, its pattern and its decoder."""
