"""Finds the quantities in a text, among all its digits and number words."""

import re
from collections.abc import Iterator
from functools import lru_cache

from entc_runtime.answers import numerals
from entc_runtime.answers.dates import find_calendar_text
from entc_runtime.answers.text import ValueMatch, compile_pattern, replace_matches, select_outermost

_DIGITS = r"[0-9](?:\d{0,2}(?:,\d{3})++(?!\d)|\d*+)(?:\.\d++)?"
_KEEP_NUMERIC_CHARACTERS = bytes(byte if byte in b"0123456789,." else ord(" ") for byte in range(256))
_SCALES = {"hundred": 100, "dozen": 12, "k": 10**3, "bn": 10**9, **numerals.ENGLISH_SCALES}
# The optional part after the digits is a scale, a unit, or the maximum of a rating such as 4.7/5.
_NUMERAL = (
    rf"(?=[\d.])(?P<digits>(?:{_DIGITS}|(?<![\w.)\]\x80-\uffff])\.\d++)(?:e[-+]?\d\d?\b)?)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})\b|(?P<suffix>[a-z_]\w*+)|(?<=\.\d)(?:/| out of )(?:5|10)(?:\.0)?\b)?"
)
_CURRENCY = r"(?:(?:us|hk)?[$€£¥₹]|usd|eur|gbp|cny|rmb)"
_MINUS_SIGN = rf"(?:(?<![\w%)-])-(?:{_CURRENCY} ?)?|{_CURRENCY}-|负的?|零下|\b(?:negative|minus) {_CURRENCY}?)\Z"
_NAME_PREFIX = r"(?:[a-z_]-?(?<!usd)(?<!eur)(?<!gbp)(?<!cny)(?<!rmb)|第 ?|\^)\Z"
_NON_QUANTITY = (
    r"(?m)(?=[\dse步\[:])(?:"  # Most positions fail here, without trying each alternative.
    r"(?<![\d.])\d++(?:\.\d++){2,}+"  # versions
    r"|(?<![\d-])\d++(?:-\d++){2,}+"  # telephone numbers
    r"|\b(?:step|ending in) \d++|步骤 ?\d++|(?<=[a-z.])\[\d\d?\]|://[!-(*-~]++|\d\u20e3)"  # cards, citations, keycaps
    r"|^[-#> \t]*+(?:\(?\d{1,3}\)|\[\d{1,3}\]|\d{1,3}[.、](?!\d)|[一二三四五六七八九十]、)(?=[ \t]*+\S)"  # list markers
)

_UNIT = f"(?:{'|'.join(list(numerals.ENGLISH_SMALL)[1:10])})"
_BELOW_100 = rf"(?:(?:{'|'.join(numerals.ENGLISH_TENS)})(?:[- ]{_UNIT}\b)?|{'|'.join(numerals.ENGLISH_SMALL)})\b"
_GROUP = (
    rf"(?:{_BELOW_100}|a(?= (?:hundred|thousand|[mb]illion|dozen)))"
    rf"(?:[- ]hundred(?:(?: and)?[- ]{_BELOW_100})?)?"
)
_ENGLISH = (
    rf"\b{_GROUP}(?:[- ](?:{'|'.join(numerals.ENGLISH_SCALES)})(?:,? (?:and )?{_GROUP})?){{0,4}}"
    rf"(?: point(?: (?:zero|{_UNIT})\b){{1,9}}| and a half| dozen)?\b"
    r"(?![- ](?:first|third|fourth|quarter|fifth|sixth|seventh|eighth|ninth|half)|-second)"
)
_ENGLISH_WORDS = frozenset([*numerals.ENGLISH_SMALL, *numerals.ENGLISH_TENS, *_SCALES])
_QUANTIFIES_ONE = r"(?:^|[:.] |\b(?:(?<!the )only|just|exactly|is|was|has|have|found|of|and|or|to|than) )\Z"

_HAN_DIGIT = f"[{''.join(numerals.CHINESE_DIGITS)}]"
_HAN_UNIT = f"[{''.join(numerals.CHINESE_UNITS)}]"
_CHINESE = (
    rf"(?:(?:{_HAN_DIGIT}|{_HAN_UNIT}|(?<![\d.,])(?>{_DIGITS}) ?(?={_HAN_UNIT})(?!千[克米瓦卡]|百分)"
    rf"|(?<={_HAN_UNIT})\d++|(?<={_HAN_DIGIT}|十)点(?={_HAN_DIGIT}++(?![十刻分])))"
    rf"(?<!千(?=[克米瓦卡]))(?<!百(?=分)))++"
)
MEASURE_WORDS = "个個条项份位名人次件张台笔天年岁元块角本篇家种组页行封只辆间套批款单例层倍度米吨斤票场门部座号箱包瓶"
UNIT = (
    r"\b(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|h|day|week|month|year|cent|[kmgt]i?b|[kcm]?m|[km]?g|gram|ton(?:ne)?)s?\b"
    r"|%|percent|basis point|[秒分时天周月年角毛米克斤吨折成]"
)
_MEASURE = f"[{MEASURE_WORDS}或到至]|小时|分钟|秒|周|星期|公[斤里]|千[克米]|美元|(?<=十)[几多]"
_CURRENCY_NAMES = (
    r"(?P<usd>\$|dollar|usd|美元)|(?P<eur>€|\beuros?\b|eur\b|欧元)|(?P<gbp>£|gbp|英镑)"
    r"|(?P<cny>¥|yuan|cny|rmb|元|人民币)|(?P<jpy>日元)|(?P<cents>\bcents\b)"
)
_IDIOM_PREFIXES = "第周期拜初每某哪几数统唯同另这那任之进"


@lru_cache(maxsize=8)
def find_numbers(text: str) -> list[ValueMatch]:
    """Return the quantities in `text`, with their signs. 25% has the alternative reading 0.25.

    Digits in ids, dates, times, versions and list markers are not quantities. Callers share the result.
    """
    numbers = []
    if not text.isascii() or compile_pattern("[0-9]").search(text):
        others = find_calendar_text(text)
        others += [ValueMatch(*match.span(), None) for match in compile_pattern(_NON_QUANTITY, re.ASCII).finditer(text)]
        text = replace_matches(text, others, "\0") if others else text
        numbers = [*_find_in_digits(text), *_find_in_chinese(text)]
    numbers = select_outermost([*numbers, *_find_in_english(text)])
    may_be_negative = not text.isascii() or "-" in text or "negative" in text or "minus" in text
    find_sign = compile_pattern(_MINUS_SIGN, re.ASCII).search
    for number in numbers:
        if may_be_negative and (sign := find_sign(text, max(0, number.start - 14), number.start)):
            number.start, number.value = sign.start(), -number.value
        elif text.endswith("+", 0, number.start):
            number.start -= 1
        is_percentage = text.startswith(("%", " %", " percent"), number.end) or text.endswith("百分之", 0, number.start)
        if is_percentage and abs(number.value) < 1e300:
            number.alternative = number.value / 100
    return numbers


def find_currencies(text: str) -> set[str | None]:
    """Return the currencies that `text` names by a sign, a code or a word. Cents count as a currency of their own."""
    return {match.lastgroup for match in compile_pattern(_CURRENCY_NAMES).finditer(text)}


def find_digit_runs(text: str) -> Iterator[float]:
    """Yield the value of each distinct whole run of digits in `text`, for `match: digits`."""
    # Removing the other characters first is several times as fast as letting the pattern skip them.
    numeric_text = b" ".join(set(text.encode(errors="replace").translate(_KEEP_NUMERIC_CHARACTERS).split())).decode()
    return map(numerals.parse_digits, set(compile_pattern(_DIGITS, re.ASCII).findall(numeric_text)))


def _find_in_digits(text: str) -> Iterator[ValueMatch]:
    for match in compile_pattern(_NUMERAL, re.ASCII).finditer(text):
        start, digits, suffix = match.start(), match["digits"], match["suffix"] or ""
        is_code = len(digits) > 300 or (digits[0] == "0" and digits[1:2].isdigit())
        if is_code or suffix in ("st", "nd", "rd", "th") or (suffix and not suffix.isalpha()):
            continue
        if compile_pattern(_NAME_PREFIX).search(text, max(0, start - 4), start):
            continue
        value = numerals.parse_digits(digits)
        # [100,105] is two numbers, and accountants write ($5) for -5.
        is_ambiguous = ("," in digits and text.endswith("[", 0, start)) or text.endswith(" is ($", 0, start)
        if match["scale"] or (suffix == "m" and text.endswith(tuple("$€£¥"), 0, start)):
            yield ValueMatch(start, match.end(), numerals.apply_scale(value, _SCALES.get(match["scale"], 10**6)))
        else:
            yield ValueMatch(start, match.end() - len(suffix), value, is_certain=not is_ambiguous)


def _find_in_english(text: str) -> Iterator[ValueMatch]:
    if _ENGLISH_WORDS.isdisjoint(compile_pattern("[a-z]+").findall(text)):
        return
    for match in compile_pattern(_ENGLISH, re.ASCII).finditer(text):
        # "One" is as often a pronoun: "which one", "the older one".
        if match[0] != "one" or compile_pattern(_QUANTIFIES_ONE).search(
            text[max(0, match.start() - 10) : match.start()]
        ):
            yield ValueMatch(*match.span(), numerals.parse_english_number(match[0]))


def _find_in_chinese(text: str) -> Iterator[ValueMatch]:
    if text.isascii():
        return
    for match in compile_pattern(_CHINESE, re.ASCII).finditer(text):
        (start, end), numeral = match.span(), match[0]
        previous = text[start - 1 : start] or " "
        is_percentage = text.endswith("百分之", 0, start)
        if len(numeral) > 40 or (previous in _IDIOM_PREFIXES and not is_percentage) or text.startswith("分之", end):
            continue
        # Without a measure word, one character is a number only by itself: not in 一下, 十分 or 张三.
        is_in_word = text[end : end + 1].isalpha() or (previous.isalpha() and previous not in "是为有共剩于或到至负")
        if len(numeral) == 1 and is_in_word and not is_percentage and not compile_pattern(_MEASURE).match(text, end):
            continue
        if (numeral == "一" and previous in "上下前后") or text.startswith(("零件", "零部", "一次性"), start):
            continue
        if (value := numerals.parse_chinese_number(numeral)) is not None:
            yield ValueMatch(start, end, value, is_certain=not text.startswith(("几", "多", "余", "来个"), end))
