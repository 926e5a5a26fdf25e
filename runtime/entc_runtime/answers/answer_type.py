"""The type of a blank's answer, and how to find every value of that type in a text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

from entc_runtime.answers.dates import find_dates, find_datetimes, find_times
from entc_runtime.answers.ids import IdFormats, find_ids
from entc_runtime.answers.numbers import find_numbers
from entc_runtime.answers.text import (
    ValueMatch,
    compile_pattern,
    find_phrases,
    replace_matches,
    select_outermost,
    strip_markdown,
)

type Kind = Literal["number", "bool", "date", "time", "datetime", "id", "code", "enum", "text", "list", "record"]

_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d)?"
_TEMPORAL = re.compile(rf"(?P<date>\d{{4}}-[01]\d-[0-3]\d)(?P<datetime>[T ]{_TIME})?|(?P<time>{_TIME})")
_CODE = re.compile(r"#?+[a-z]*+(?:[-_./:+][a-z]*+)*+[0-9@](?:[-\w./:+@?=&%]*\w)?", re.ASCII)
_CODE_IN_TEXT = re.compile(rf"(?<![-\w./+#$€£¥]){_CODE.pattern}", re.ASCII)
_CODE_TAIL = re.compile(r"[0-9@]\S*")
_BOOLEAN = (
    r"(?:\b(?P<true>yes|true)|\b(?:no|false))\b(?! [a-z])"
    r"|(?<![^\s:\"'])(?:(?P<chinese_true>是的?|对的?|可以|能|有的?)|否|不[是对行能]?|不可以|没有)(?=[,.!\"']|\s*\Z)"
)
_NONE = (
    r"\bnone\b|(?<!\bi have )\bno(?= [a-z])|(?<!\bi do)(?<!\bi do )(?:\bnot|n't)(?: find| have| see)? any\b|\[ ?\]"
    r"|(?<!我)没有(?:找到|发现)?|暂无|(?<![^\s:])无(?![^\W\d])|未(?:找到|发现)"
)
_MAY_NEGATE = re.compile(r"n(?<![a-z]n)o|n't|[\[没无未]").search
"""Matches in every text that `_NONE` does, and is several times faster."""
_LIST_SEPARATOR = r"""[\s"']*+(?:[,;、和与及]\s*+(?:and )?|and )[\s"']*+"""


def get_kind(value: Any) -> Kind:
    """Return the kind of `value` as far as the value alone shows it: ids, codes and enum members are "text"."""
    if isinstance(value, str):
        if not (match := _TEMPORAL.fullmatch(value)):
            return "text"
        return "time" if match["time"] else "datetime" if match["datetime"] else "date"
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int | float):
        return "number"
    return "list" if isinstance(value, list | tuple) else "record"


def find_booleans(text: str) -> list[ValueMatch]:
    """Return each yes and no in `text`."""
    matches = compile_pattern(_BOOLEAN, re.ASCII).finditer(text)
    return [ValueMatch(*match.span(), bool(match["true"] or match["chinese_true"])) for match in matches]


def has_code_character(text: str) -> bool:
    """Return False if `text` has no digit and no `@`, and so no id and no code."""
    return _CODE_TAIL.search(text) is not None


def find_codes(text: str) -> list[ValueMatch]:
    """Return the tokens of `text` that have a digit or an `@`, such as INV-204, 2.10.1 and email addresses."""
    codes = []
    end = 0
    # Trying `_CODE_IN_TEXT` at every position takes several times as long as finding the words that can match it.
    for tail in _CODE_TAIL.finditer(text):
        start, end = max(end, text.rfind(" ", end, tail.start())), tail.end()
        for match in _CODE_IN_TEXT.finditer(text, start, end):
            codes.append(ValueMatch(match.start(), match.end(), match[0]))
    return codes


FINDERS: dict[Kind, Callable[[str], list[ValueMatch]]] = {
    "number": find_numbers,
    "bool": find_booleans,
    "date": find_dates,
    "time": find_times,
    "datetime": find_datetimes,
}
"""The kinds whose values can be found with no knowledge of the world."""


@dataclass(frozen=True)
class AnswerType:
    """What a reader may know about a blank's value. It never tells which value is expected."""

    kind: Kind
    """The kind of the value or, if `is_list`, of its items."""
    is_list: bool = False
    key_formats: tuple[str, ...] = ()
    code_classes: frozenset[str] = frozenset()
    phrases: tuple[str, ...] = ()
    """The members of an enum, or the known values of free text, sorted."""
    is_closed: bool = True
    """Whether `find_candidates` finds every value of the type. It does not for free text from no known column."""

    @cached_property
    def is_identifier(self) -> bool:
        """Whether a value is an id or a code, which can only be given by writing it."""
        return self.kind in ("id", "code")

    @cached_property
    def is_free_text(self) -> bool:
        """Whether a value has no recognizable shape, so that only a label shows where it starts and ends."""
        return self.kind in ("text", "record")

    @cached_property
    def is_name(self) -> bool:
        """Whether a value is an id or free text, which no qualifier such as "per day" can change."""
        return self.is_identifier or self.is_free_text

    def find_candidates(self, text: str) -> list[ValueMatch]:
        """Return the values of this type in `text`, in order. For a list type, an enumeration is one value."""
        if self.kind == "code":
            items = self._find_codes(text)
        elif self.kind == "id":
            items = find_ids(text, self.key_formats)
        elif self.kind in FINDERS:
            items = FINDERS[self.kind](text)
        else:
            items = find_phrases(text, self._select_phrases(text))
            if self.code_classes:
                items = select_outermost([*items, *self._find_codes(text)])
        if self.is_list:
            items = _join_enumerations(text, items)
        elif self.kind != "number":
            return items
        nones = compile_pattern(_NONE, re.ASCII).finditer(text) if _MAY_NEGATE(text) else ()
        return select_outermost([*items, *(ValueMatch(*match.span(), [] if self.is_list else 0) for match in nones)])

    def _find_codes(self, text: str) -> list[ValueMatch]:
        if "numeric" in self.code_classes:
            # The day and the year of "May 15, 2024" are not codes.
            dates = [date for date in find_dates(text) if " " in text[date.start : date.end]]
            text = replace_matches(text, dates, "\0")
        return [code for code in find_codes(text) if _classify_code(code.value) in self.code_classes]

    def _select_phrases(self, text: str) -> list[str]:
        """Return the phrases that start as some part of `text` does, to avoid compiling a whole column."""
        return [phrase for phrase in self.phrases if _get_prefix(phrase) in text]


def infer_answer_type(
    accepted: Sequence[Any], ids: IdFormats, choices: Sequence[str], list_column_values: Callable[[str], Sequence[str]]
) -> AnswerType:
    """Return the type of a blank that accepts any of `accepted`.

    Args:
        accepted: The right answers.
        ids: The world's key formats.
        choices: The members of the blank's enum, if it has one.
        list_column_values: Returns the values of the columns that contain the given text.
    """
    is_list = any(get_kind(value) == "list" for value in accepted)
    items = [*(value if get_kind(value) == "list" else [value]) for value in accepted]
    kinds = set(map(get_kind, items))
    if choices:
        return AnswerType("enum", is_list, phrases=tuple(sorted(choices)))
    if len(kinds) == 1 and kinds != {"text"}:
        return AnswerType(kinds.pop(), is_list)
    if not items:
        return AnswerType("id", is_list, ids.formats)
    if not all(isinstance(item, str) for item in items):
        return AnswerType("record", is_list)
    if all(key_formats := [ids.find_format(item) or "" for item in items]):
        return AnswerType("id", is_list, tuple(sorted(set(key_formats))))
    column_values = {*list_column_values(item) for item in items}
    code_classes = frozenset(_classify_code(text) for text in map(strip_markdown, items) if _CODE.fullmatch(text))
    if all(_CODE.fullmatch(strip_markdown(text)) for text in (*items, *column_values)):
        return AnswerType("code", is_list, code_classes=code_classes)
    phrases = tuple(sorted(column_values.union(items)))
    return AnswerType("text", is_list, (), code_classes, phrases, is_closed=column_values.issuperset(items))


@lru_cache(maxsize=4096)
def _classify_code(code: str) -> Literal["address", "numeric", "alphanumeric"]:
    if "@" in code or "://" in code:
        return "address"
    return "alphanumeric" if compile_pattern("(?!^v)[a-z]").search(code) else "numeric"


@lru_cache(maxsize=65_536)
def _get_prefix(phrase: str) -> str:
    prefix = compile_pattern(r"[a-z]+|\d+|\S").search(strip_markdown(phrase))
    return prefix[0] if prefix else "\0"


def _join_enumerations(text: str, items: list[ValueMatch]) -> list[ValueMatch]:
    enumerations: list[ValueMatch] = []
    for item in items:
        if enumerations and compile_pattern(_LIST_SEPARATOR).fullmatch(text, enumerations[-1].end, item.start):
            enumerations[-1].end = item.end
            enumerations[-1].value.append(item.value)
            enumerations[-1].is_certain &= item.is_certain
        else:
            enumerations.append(ValueMatch(item.start, item.end, [item.value], item.is_certain))
    return enumerations
