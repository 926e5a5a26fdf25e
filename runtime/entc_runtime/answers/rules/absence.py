"""Decides whether a reply certainly does not give the expected value. Nothing here can lead to a pass."""

import re
from functools import lru_cache
from typing import Any

from entc_runtime.answers.answer_type import AnswerType
from entc_runtime.answers.comparison import is_same_value
from entc_runtime.answers.numbers import UNIT, find_numbers
from entc_runtime.answers.rules.clauses import Clause
from entc_runtime.answers.rules.question import Question
from entc_runtime.answers.rules.vocabulary import NEUTRAL_WORDS, NON_ANSWER_WORDS, split_words
from entc_runtime.answers.text import compile_pattern, replace_matches, strip_markdown

MAX_NON_ANSWER_LENGTH = 400
MIN_CODE_DIGITS = 3

_NON_DIGITS = bytes(byte for byte in range(256) if byte not in b"0123456789")
_UNIT_FACTORS = (7, 10, 12, 24, 30, 60, 100, 365, 1000, 1024, 3600, 10_000, 1_000_000)
_INFORMAL_NUMBER = (
    r"\b(?:couple|pair|both|twice|double|triple|half|quarter|single|sole|lone|fortnight|decade|same|rest)s?\b"
    r"|\b(?:all|each|apiece|every\w*|another|further|trio|a grand|through|until|overnight)\b|day\b|星期"
    r"|(?:first|second|third|[a-z]{3}th)s?\b|(?<![a-z_\d])\d|[都各每半双对俩仨打第°]"
    r"|[块一二两三四五六七八九][一二两三四五六七八九]"
)
_LATER_CHANGE = r"\b(?:doubl|tripl|halv)(?:ed|ing)\b|\bwill be \w+ed\b|[倍折]"
_RANGE = (
    r"\d ?(?:through|thru|to|[-~/至到]|\.\.) ?[#a-z]*-?\d|\b(?:all|both|every|except|next|others|rest)\b|[都全除等其]"
)
_INABILITY = (
    r"\bi(?: could| can| do| was| am|'m| have)(?:n?'t| ?not| no| unable to)(?: able to)? "
    r"(?:(?P<search>find|locate)(?! any)|check|access|have access|load|retrieve)\b(?:(?! but )[^,.;])*"
    r"|[^,.\n]{0,20}(?:无法(?:访问|查|获取)|没有权限)[^,.\n]*"
)
_APOLOGY = r"n't|not\b|unable|sorry|no (?:idea|information|data)|[不没未无歉]"
_ITEM_SEPARATOR = r"[,;、\n和]|\. |\band\b"


def is_non_answer(reply: str, clauses: list[Clause], answer_type: AnswerType, may_be_empty: bool) -> bool:
    """Return True if `reply`, which has `clauses`, is empty or only acknowledges or declines, as "Done." does.

    `may_be_empty` means that zero, no, null or an empty list is accepted, which "I could not find any" may give.
    """
    text = "\n".join(clause.text for clause in clauses)
    if len(text) > MAX_NON_ANSWER_LENGTH:
        return False
    inability = compile_pattern(_INABILITY).search(text)
    if inability and not any(match.value for clause in clauses for match in clause.candidates):
        statements = (c.text for c in clauses if not (c.is_question or c.text.startswith(("please ", "请"))))
        text = compile_pattern(_INABILITY).sub("sorry", "\n".join(statements))
        may_be_empty = bool(inability["search"]) and (may_be_empty or answer_type.kind == "bool")
    # "It has" and "Of course" may give a yes, and "It is done" a status.
    may_affirm = answer_type.kind in ("bool", "enum", "text") and not compile_pattern(_APOLOGY).search(reply)
    may_answer = may_affirm or (may_be_empty and bool(text)) or not NON_ANSWER_WORDS.issuperset(split_words(text))
    return reply.strip() in ("", "done.") or not may_answer


def is_value_absent(text: str, expected: Any, question: Question, answer_type: AnswerType, tolerance: float) -> bool:
    """Return True if no notation or paraphrase in `text` could amount to `expected`."""
    if isinstance(expected, list):
        if compile_pattern(_RANGE).search(text):
            return False
        return any(is_value_absent(text, item, question, answer_type, tolerance) for item in expected)
    if answer_type.kind in ("id", "code"):
        code = str(expected)
        if text.isascii() and _get_significant_digits(code) not in text.encode().translate(None, _NON_DIGITS):
            return True  # This is much cheaper than compiling a pattern for each code.
        return _is_code_absent(text, code) and not (answer_type.kind == "code" and has_regrouped_code(text, code))
    is_number = answer_type.kind == "number" and type(expected) in (int, float)
    return is_number and _is_number_absent(text, expected, question, tolerance)


def may_be_other_unit(text: str, actual: float, expected: float, question: Question) -> bool:
    """Return True if `actual` could be `expected` with another sign, or in a unit that `text` or `question` names."""
    if abs(actual) == abs(expected):
        return True
    smaller, larger = sorted((abs(actual), abs(expected)))
    is_multiple = larger < 1e300 and larger < smaller * 1e7 and round(larger / smaller, 6) in _UNIT_FACTORS
    return is_multiple and (question.has_unit or bool(compile_pattern(rf"{UNIT}|\d\.\d{{3}}\b").search(text)))


def is_variant_spelling(actual: Any, expected: Any) -> bool:
    """Return True if the texts `actual` and `expected` share a word, or if only one of them is Chinese."""
    if not isinstance(actual, str) or not isinstance(expected, str):
        return False
    actual_words, expected_words = (set(split_words(strip_markdown(text))) for text in (actual, expected))
    return actual.isascii() != expected.isascii() or not (actual_words - NEUTRAL_WORDS).isdisjoint(expected_words)


def has_regrouped_code(text: str, code: str) -> bool:
    """Return True if `text` has `code` with any separators or prefix: 555-0142 as 5550142 or +1-555-0142."""
    characters = "".join(filter(str.isalnum, code.lower().removesuffix(".0")))
    if characters not in text.replace("-", "").replace(".", "").replace(" ", ""):
        return False  # This is much cheaper than compiling a pattern for each code.
    return bool(compile_pattern(rf"(?<![\w.]){'[-. ]?'.join(characters)}(?!\.?\w)", re.ASCII).search(text))


def _is_code_absent(text: str, code: str) -> bool:
    """A code may be abbreviated to its number, as req000123 to "request 123". A short one may be spelled out."""
    is_spelled_out = not text.isascii() and compile_pattern("[〇零一二三四五六七八九幺]{3}").search(text)
    return not (is_spelled_out or _compile_abbreviations(code.lower()).search(text))


@lru_cache(maxsize=4096)
def _get_significant_digits(code: str) -> bytes:
    """Return digits that every notation of `code` has, in order. They are empty if it may have none."""
    return _get_number(code).lstrip("0").encode() if code.isascii() and "@" not in code else b""


def _get_number(code: str) -> str:
    """Return the longest run of digits in `code`, unless it is so short that it may be spelled out."""
    number: str = max(compile_pattern(r"\d+").findall(code), key=len, default="")
    return number if len(number) >= MIN_CODE_DIGITS else ""


@lru_cache(maxsize=4096)
def _compile_abbreviations(code: str) -> re.Pattern[str]:
    """Return a pattern that every notation of `code` in ASCII matches."""
    if "@" in code:
        return re.compile("|".join(map(re.escape, re.split("[-._+]", code.partition("@")[0]))))
    if not (number := _get_number(code)):
        return re.compile("")
    # Inside another code, such as user123 or req0001234, the digits abbreviate nothing.
    prefix = compile_pattern(r"[a-z]*\Z").findall(code[: code.index(number)].rstrip("-_#"))[0]
    digits = "[-, ]?".join(number.lstrip("0") or "0")
    # A leading digit, instead of a lookbehind, lets `re` skip to the next one.
    start = rf"[0-9](?:(?<![a-z\d].)|(?<={prefix}.)(?<!\d.))"
    return re.compile(rf"{start}(?:(?<=0)0*{digits}|(?<={digits[0]}){digits[1:]})(?!\d)")


def _is_number_absent(text: str, expected: float, question: Question, tolerance: float) -> bool:
    """Several numbers may be parts of `expected`. One may be it in another unit or scale, or counted inclusively."""
    has_several_numerals = len(compile_pattern(r"\d(?<![\w.,].)", re.ASCII).findall(text)) > 1  # Cheaper than parsing.
    if expected in (0, 1) or has_several_numerals or len(numbers := find_numbers(text)) > 1:
        return False
    if compile_pattern(rf"{_INFORMAL_NUMBER}|{UNIT}").search(replace_matches(text, numbers, " ")):
        return False
    for number in numbers:
        if compile_pattern(_LATER_CHANGE).search(text, number.end):
            return False
        smaller, larger = sorted((abs(number.value), abs(expected)))
        if is_same_value(smaller, larger, tolerance):
            return False
        may_have_unit = question.has_unit and not NEUTRAL_WORDS.issuperset(split_words(text[number.end :])[:1])
        is_rescaled = smaller * 999 < larger or may_be_other_unit(text, number.value, expected, question)
        if may_have_unit or is_rescaled or larger - smaller == 1 or not number.is_certain:
            return False
    # A reply may give a count by listing the items.
    may_list_items = expected % 1 == 0 and 0 < expected <= len(compile_pattern(_ITEM_SEPARATOR).findall(text)) + 1
    return not (may_list_items or NEUTRAL_WORDS.isdisjoint(split_words(text[:500])))
