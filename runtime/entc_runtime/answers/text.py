"""Normalizes text, and finds whole phrases in it. Every other module here expects normalized text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct

LETTER = "a-zß-öø-ԯ"
"""The letters of scripts that separate words with spaces. Chinese does not, so it never extends a value."""
WORD = f"0-9{LETTER}"
HAN = "\u3400-\u9fff"

_TYPOGRAPHY = {
    **dict.fromkeys("‘’‚ʼ′", "'"),
    **dict.fromkeys("“”„「」『』《》«»", '"'),
    **dict.fromkeys("‐‑‒–−", "-"),
    **dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff\u00ad\ufe0f", ""),
    "—": " - ",
    "〜": "~",
    "。": ". ",
    "！": "! ",
    "？": "? ",
    # NFKC would join these to an adjacent number: 100，200 is two numbers, 3² is not 32, and ①5 is not 15.
    "，": ", ",
    **{superscript: f"^{digit}" for digit, superscript in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{circled: f" ({number}) " for number, circled in enumerate("①②③④⑤⑥⑦⑧⑨⑩", 1)},
    "½": " 1/2",
}
_TYPOGRAPHIC_CHARACTER = f"[{''.join(_TYPOGRAPHY)}](?<![０-９]，(?=[０-９]{{3}}))"
# A leading character, instead of a lookbehind, lets `re` skip to the next mark.
_UNDERSCORE_MARK = r"_(?<!__)(?:(?<![^\W_]_)_*+|_*+(?![0-9a-z]))"
_SEPARATING_MARK = r"\*(?<=[0-9a-z]\*)\**+(?=[0-9a-z])"
"""A mark that becomes a space, because removing it would join two values: 2*3 is not 23."""
_INSIDE_TOKEN = re.compile(rf"(?<=[{WORD}])_?[{WORD}]|(?<=[{WORD}]_)[{WORD}]|(?<=\d)[-.:]\d|(?<=\d[-.:])\d")


class ValueMatch(Struct, gc=False):
    """A value and its position in a text."""

    start: int
    end: int
    value: Any
    is_certain: bool = True
    alternative: Any = None
    """Another reading of the same text, such as 0.25 for 25%."""


@lru_cache(maxsize=4096)
def compile_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compile `source` on first use, because most runs need few of the patterns."""
    return re.compile(source, flags)


def normalize_text(text: str) -> str:
    """Return `text` with case, character width and typography folded."""
    if text.isascii():
        return text.lower()
    text = compile_pattern(_TYPOGRAPHIC_CHARACTER).sub(lambda match: _TYPOGRAPHY[match[0]], text)
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def strip_markdown(text: str) -> str:
    """Return `text` normalized, without Markdown emphasis and escapes. Strikethrough marks stay: they negate."""
    text = normalize_text(text)
    if "\\" in text or ("{" in text and "{,}" in text):
        text = compile_pattern(r"\\(?=[-_*#$%.|()\[\]])").sub("", text).replace("{,}", ",").replace("\\,", " ")
    if "`" in text:
        text = text.replace("`", "*")
    if "*" in text:
        text = compile_pattern(_SEPARATING_MARK).sub(" ", text)
    if "_" in text:
        text = compile_pattern(_UNDERSCORE_MARK).sub("", text)
    return text.replace("*", "")


def is_whole(text: str, start: int, end: int) -> bool:
    """Return True if `text[start:end]` is not part of a longer word, id or number."""
    return not (_INSIDE_TOKEN.match(text, start) or _INSIDE_TOKEN.match(text, end))


@lru_cache(maxsize=4096)
def build_phrase_pattern(phrase: str) -> str:
    """Return a pattern for `phrase` however it is spaced: `in_review` also matches "in review"."""
    phrase = compile_pattern(r"(?<=[^\W\d])\.\Z").sub("", strip_markdown(phrase).strip())
    separators = " " if "@" in phrase else "-_ "
    tokens = compile_pattern(
        rf"((?<=[{LETTER}])[{separators}](?=[{LETTER}])|(?<=\d) (?=\d))"
        rf"|(\b\d+(?=[a-z]+\b)|[{WORD}]+(?:(?<=\d)[-.:,/]\d+)*|\S)"
    ).findall(phrase)
    parts = (rf"[{separators}]?+(?<![{WORD}])" if separator else re.escape(word) for separator, word in tokens)
    pattern = r"\s*+".join(parts)
    numeral = "[零一二两三四五六七八九十百千万亿]"
    # A phrase is no part of a longer numeral or address: "2" of 2,000, 五千 of 一万五千, a@b.co of x.a@b.co.uk.
    if compile_pattern(r"\d{1,3}").fullmatch(phrase):
        return rf"(?<!\d,){pattern}(?!,\d{{3}}\b)"
    if compile_pattern(r"\d+(?:\.\d+)+").fullmatch(phrase):
        return f"v?{pattern}"
    if compile_pattern(r"[-\w+]+(?:[.@][-\w]+)+", re.ASCII).fullmatch(phrase):
        return rf"(?<![a-z0-9][-.+]){pattern}(?![-.][a-z0-9])"
    return f"(?<!{numeral}){pattern}(?!{numeral})" if compile_pattern(f"{numeral}+").fullmatch(phrase) else pattern


def find_phrases(text: str, phrases: Iterable[str]) -> list[ValueMatch]:
    """Return the whole occurrences of `phrases` in `text`, in order."""
    return select_outermost(
        ValueMatch(*match.span(), phrase)
        for phrase in phrases
        for match in compile_pattern(build_phrase_pattern(phrase)).finditer(text)
        if match[0] and is_whole(text, *match.span())
    )


def select_outermost(matches: Iterable[ValueMatch]) -> list[ValueMatch]:
    """Return `matches` in order, without those inside another: "basic economy" does not name `economy`."""
    outermost: list[ValueMatch] = []
    if len(matches := list(matches)) < 2:
        return matches
    for match in sorted(matches, key=lambda match: (match.start, -match.end)):
        if not outermost or match.end > outermost[-1].end:
            outermost.append(match)
    return outermost


def replace_matches(text: str, matches: Iterable[ValueMatch], filler: str) -> str:
    """Return `text` with each character of `matches` replaced by `filler`, so that offsets stay valid."""
    pieces = []
    offset = 0
    for match in select_outermost(matches):
        start = max(match.start, offset)
        pieces += [text[offset:start], filler * (match.end - start)]
        offset = match.end
    return "".join(pieces) + text[offset:]
