"""Recognizes credentials by their format, by the name next to them, or by the environment variable that holds them.

Every pattern takes linear time: it starts at a keyword, and cannot scan past the next occurrence and then fail.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, Self

lazy from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from entc_runtime.placeholders import PLACEHOLDER_PREFIX

type Span = tuple[int, int]

MAX_CACHED_TEXT_LENGTH = 10_000
MIN_ENVIRONMENT_SECRET_LENGTH = 8
MIN_UNMISTAKABLE_LENGTH = 12
"""A shorter run of only letters or only digits may be an ordinary word or number, such as `ollama` or `123456`."""


class Sensitivity(IntEnum):
    """What a name says about its value."""

    NONE = 0
    AMBIGUOUS = 1
    """A secret unless it is an ordinary word, as in `authorization: approved` or `token: USDC`."""
    SECRET = 2


_KEY_QUALIFIERS = "api|access|private|secret|account|signing|encryption|master|subscription|app|license|ssh"
_SECRET_NAME = (
    r"(?:pass(?:word|wort|wd|phrase|code)(?:_?(?:hash|plain|confirm(?:ation)?|repeat|again|[12]))?"
    r"|secret(?:_?(?:string|value|binary|answer))?|(?:seed|recovery)[_ ]?phrase"
    rf"|(?:{_KEY_QUALIFIERS})[_ -]?keys?(?:_?(?:base|value|pem))?"
    r"|(?:access|auth|api|refresh|session|bearer)[_ -]?token"
    r"|(?:db|user|admin|root|smtp|mail|ftp|ssh|sql|pg|postgres|redis|proxy|login)[_-]?(?:pass|pwd)"
    r"|(?:old|new|current|confirm)[_-]?pwd"
    r"|密码|密碼|密钥|密鑰|秘钥|口令)"
)
_AMBIGUOUS_NAME = r"(?:(?<!page_)(?<!page)(?<!next_)token|authorization|cookie|credentials?|令牌)"
_NAME_KEYWORDS = "pass|pwd|secret|key|token|auth|cookie|credential|phrase|密|秘钥|口令|令牌"
_KEY_PREFIXES = (
    "sk-|sk_|rk_|whsec_|ghp_|gho_|ghs_|ghu_|ghr_|github_pat_|glpat-|hf_|gsk_|xai-|pplx-|nvapi-|tvly-|lsv2_|r8_"
    "|npm_|pypi-|shpat_|dop_v1_|dckr_pat_"
)
# A value ends where Chinese text resumes. A trailing period belongs to the sentence.
_VALUE = r"""(?:(?!["'`,;\\)\]}])[!-~\u00c0-\u1fff]){3,}(?<!\.)"""
_RANDOM_VALUE = rf"""["']?(?=[A-Za-z_\u00c0-\u1fff-]{{0,40}}[0-9])(?=[!-~\u00c0-\u1fff]{{8}})({_VALUE})"""
"""A value with a digit and at least 8 characters. It is required after a name that may also precede a non-secret."""

_CODE_KEYWORDS = [f"{name}{terminator}" for name in ("pin", "otp") for terminator in " :=\"'\\%&"]
"""The name of a numeric code, with the next character, because `pin` alone is part of many words."""

_FORMAT_RULES = [
    ("key", r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]+-----|\Z))"),
    (_KEY_PREFIXES, rf"\b((?:{_KEY_PREFIXES})(?=[a-z_-]{{0,40}}[A-Z0-9])[\w-]{{16,}})"),
    ("akia|asia|aiza|xox", r"\b(A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}|xox[a-z]-[\w-]{10,})"),
    ("ya29.|sg.", r"\b(ya29\.[\w-]{20,}|SG\.[\w-]{22}\.[\w-]{43})"),
    ("eyj", r"\b(?<!-)(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
    ("bearer ", r"(?i)\bbearer +(?=[a-z]*[\d_.-]\w|\w{20})([\w.~+/=-]{8,})"),
    ("auth", r"(?i)authorization\W{1,6}(?:basic|bearer|token) +([\w.~+/=-]+)"),
    ("cookie", r"(?i)cookie: *([\w-]+=[^\r\n\"'\\]+)"),
    ("://", r"://[^\s/:@\"]*:([^\s/\"]+)@"),
    ("curl", r"\s(?:-u|--user)[ =]['\"]?[^\s:]+:([^\s'\"]+)"),
    ("mysql|sshpass", r"""\b(?:mysql\w* [^\n|;]{0,200}?(?<= )-p|sshpass -p ?)['"]?([^\s'"]+)"""),
    ("hooks.slack|/webhooks/", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)"),
    ("telegram.org", r"telegram\.org/bot(\d+:[\w-]+)"),
    ("pin |pin:|otp |otp:|cvv|cvc", r"(?i)\b(?:pin|otp|cv[vc])(?: is)?:? +(\d{3,8})\b(?![.,]\d)"),
    (
        "|".join((*_CODE_KEYWORDS, "cvv", "cvc")),
        r"""(?i)(?<![a-z0-9])(?:new|old)?(?:pin|t?otp|cv[vc])(?:["'][ +]*:|["']?=)[ +]*["']?(\d{3,8})\b(?!\.\d)""",
    ),
    ("sig=|signature=|key", r"[?&](?:sig|[\w-]*[Ss]ignature|key)=([\w%+/=-]{20,})"),
    ("key|pass|pwd", rf"[A-Z]_(?:KEY|PASS|PWD)={_RANDOM_VALUE}"),
    ("pwd", rf"(?i)\bpwd *[:=] *(?![/~]|[a-z]:)({_VALUE})"),
    (_NAME_KEYWORDS, rf"(?i)(?<![\w-])--[\w-]{{0,30}}(?:{_SECRET_NAME}|{_AMBIGUOUS_NAME}) +{_RANDOM_VALUE}"),
    ("pass|密|key", rf"(?i)(?:password|密码|api[_ ]?key)(?:[ \t]+| *(?:->|=>|\|) *){_RANDOM_VALUE}"),
    ("密", r"密码 +(\d{6,8})\b"),
    ("pass", rf"(?i)password(?: (?:for|of) \S{{1,40}}(?: is| to|:)| to| was|'s) +{_RANDOM_VALUE}"),
]
"""The keywords of which a match contains one, and a pattern whose first group is the secret."""
_NAMED_VALUE_PATTERNS = [
    r">([^<>\s]+)</",
    r"""\\?["']? *(?:[:=：]|is\b) *\\?["']([^"'\\\n]+)\\?(?:["']|\Z)""",
    rf"""(?:\\?["'])?\** *[:=：][ *`]*+(?!basic |bearer |token |null|none|true|false|[\[{{])({_VALUE})""",
    rf" *(?:is:? |是|[改设]?[为成])[ *`：]*+(?=[A-Za-z-]*[0-9!#$%&*+@^_])({_VALUE})",
]
"""What may follow a name. The first group is the secret."""

_PLAIN_WORDS = r"(?=.{1,24}\Z)(?:[A-Za-z][a-z]{0,14}(?:[ _-][A-Za-z][a-z]*)*|[A-Z_]{1,15}|\d{1,5}|[^\x00-\x7f]+)"
_NON_SECRET = r"(?s).*\[MASKED.*|[*•xX.]+|\$\{?[A-Z_]+\}?|<[a-zA-Z_ -]+>|\[?REDACTED\]?"
"""A value that has been masked, by entc or another tool, or that refers to a variable."""


class _Rule(NamedTuple):
    substrings: list[str]
    """A substring search is many times faster than `pattern`, which runs only on text that contains one of these."""
    pattern: str
    sensitivity: Sensitivity


_RULES = [
    *(_Rule(substrings.split("|"), pattern, Sensitivity.SECRET) for substrings, pattern in _FORMAT_RULES),
    *(
        _Rule(_NAME_KEYWORDS.split("|"), f"(?i){name}{value}", sensitivity)
        for name, sensitivity in ((_SECRET_NAME, Sensitivity.SECRET), (_AMBIGUOUS_NAME, Sensitivity.AMBIGUOUS))
        for value in _NAMED_VALUE_PATTERNS
    ),
]
_WORD_START = (
    r"(?<!ta)(?:(?<![a-z0-9_])|(?<=\\[nrtbf]|[0-9\[]m)|(?<=%..)|(?<=%5c.)|(?<=\\x..)|(?<=\\u....)|(?<=\\u000.....))"
)
"""The start of a word, or the end of an escape. `task_id` is in every trace, so it is rejected first."""
_WORD_END = r"(?![a-z0-9+/])"
_AFTER_KEY_QUALIFIER = "|".join(f"(?<={word})|(?<={word}[_ -])" for word in _KEY_QUALIFIERS.split("|"))
_KEYWORD_CONTEXTS = {
    **{substring: "" for rule in _RULES for substring in rule.substrings},
    **dict.fromkeys(_KEY_PREFIXES.split("|"), _WORD_START),
    **dict.fromkeys(("akia", "asia"), _WORD_START + r"[a-z0-9]{20}\b"),
    "aiza": _WORD_START + r"[\w-]{34}",
    "xox": r"xox[a-z]-",
    "sg.": _WORD_START,
    "eyj": _WORD_START + r"[\w-]{11,1000}+[\w.-]",
    "://": r'://[^\s/:@"]*+:',
    "curl": "curl" + _WORD_END,
    "pass": rf'pass(?:wor[dt]|wd|phrase|code|{_WORD_END}(?<!"verdict":"pass))',
    "pwd": "pwd" + _WORD_END,
    "key": rf"{_AFTER_KEY_QUALIFIER}|(?<=%20)|(?<=[_?&])key=",
    "token": "token" + _WORD_END,
    "auth": f"auth(?:orization|{_WORD_END})",
    "密": "密(?:码|碼|钥|鑰)",
    # These identify a secret only as the name of a field, which ends with a quote that may be escaped.
    **dict.fromkeys(('pin"', "pin\\", "pin'", 'otp"', "otp\\", "otp'"), r"""(?<=["'_])|(?<=new|old)|(?<=["'_]t)"""),
    **dict.fromkeys(("pin&", "otp&"), r"...&(?:quot|apos|amp|#)"),
    **dict.fromkeys(("pin ", "pin:", "otp ", "otp:"), _WORD_START + r"...(?: is)?:? +\d"),
    **dict.fromkeys(("pin=", "otp="), r"(?<![a-z0-9])|(?<=new|old)|(?<=[^a-z0-9]t)|(?<=%..)|(?<=\\[nrt])"),
    **dict.fromkeys(("cvv", "cvc"), r"""cv.["'\\:= %&]"""),
    # In JSON inside a string, an escape may hide a keyword.
    "\\u00": r"\\u00[2-7]",
    **dict.fromkeys((":\\/", ":\\\\/", "\\u5bc6", "\\u79d8", "\\u4ee4"), ""),
    "\\xe5": r"\\xe5\\+xaf\\+x86",  # The UTF-8 bytes of 密.
    "%e5%": "%e5%af%86",
    **dict.fromkeys(("%3a%2f", "%3a/"), r"%3a(?:%2f%2f|//)[\w.-]*+%3a"),
    PLACEHOLDER_PREFIX.lower(): "",
}
"""Each keyword, with a pattern that matches at its start unless the occurrence is harmless, as in `task_id` or base64.

Lowercase text without an occurrence that matches has no secret, no placeholder and no sensitive JSON field.
"""
_SIMD_PREFIX_LENGTH = 4
_RARE_PREFIX = "otp"
"""Its keywords are searched with the short ones, because the other searcher would exceed its limit of 64."""


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` on first use, because most commands never need most patterns."""
    return re.compile(pattern, re.ASCII)


@lru_cache(4096)
def classify_name(name: str) -> Sensitivity:
    """Return what the field, header or variable `name` says about its value."""
    name = name[-100:].lower()
    if _compile(rf"(?:{_SECRET_NAME}|secrets|passwords|^pwd|(?:^|_|^new|^old)(?:pin|cvv|cvc|t?otp))$").search(name):
        return Sensitivity.SECRET
    if _compile(rf"(?:{_AMBIGUOUS_NAME}|^auth|^pass|^cookies)$").search(name):
        return Sensitivity.AMBIGUOUS
    return Sensitivity.NONE


def is_secret_value(value: str, sensitivity: Sensitivity) -> bool:
    """Return whether `value` is a secret, given the `sensitivity` of its name."""
    if not value or not sensitivity or _compile(_NON_SECRET).fullmatch(value):
        return False
    return sensitivity is Sensitivity.SECRET or not _compile(_PLAIN_WORDS).fullmatch(value)


@cache
def _build_keyword_searchers() -> list[tuple[BytesAhoCorasick, list[str]]]:
    """Return searchers that together find every keyword, each with its keywords.

    The library's SIMD search applies to at most 64 keywords whose matches do not overlap, and compares as many bytes
    as the shortest has. With the short keywords apart, it is five times as fast.
    """
    short_keywords = [
        keyword
        for keyword in _KEYWORD_CONTEXTS
        if len(keyword.encode()) < _SIMD_PREFIX_LENGTH or keyword.startswith(_RARE_PREFIX)
    ]
    long_keywords = [keyword for keyword in _KEYWORD_CONTEXTS if keyword not in short_keywords]
    return [
        (BytesAhoCorasick(list(map(str.encode, keywords)), MatchKind.LeftmostFirst, Implementation.DFA), keywords)
        for keywords in (short_keywords, long_keywords)
    ]


@cache
def _compile_context(keyword: str) -> re.Pattern[bytes]:
    return re.compile(_KEYWORD_CONTEXTS[keyword].encode())


def _iter_keywords(data: bytes) -> Iterator[tuple[str, int]]:
    """Yield each occurrence of a keyword in the UTF-8 text `data` that is not harmless, with its offset."""
    data = data.lower()
    for searcher, keywords in _build_keyword_searchers():
        for index, start, _ in searcher.find_matches_as_indexes(data):
            if _compile_context(keywords[index]).match(data, start):
                yield keywords[index], start


def has_keyword(text: str) -> bool:
    """Return False if `text` certainly has no secret that a pattern or a field name identifies."""
    return any(_iter_keywords(text.encode(errors="replace")))


def may_contain_secret(document: bytes) -> bool:
    """Return False if `document`, which is JSON in UTF-8, certainly has no secret and no placeholder."""
    return bool(find_suspect_documents([document]))


def find_suspect_documents(documents: Sequence[bytes]) -> set[int]:
    """Return the indexes of the JSON `documents` that may have a secret or a placeholder. It searches them at once."""
    data = b"".join(documents)
    ends = list(accumulate(map(len, documents)))
    indexes = {bisect_right(ends, start) for _, start in _iter_keywords(data)}
    for fragment in filter(data.__contains__, _environment.read_secrets().fragments):
        indexes.update(index for index, document in enumerate(documents) if fragment in document)
    return indexes


def find_secret_spans(text: str) -> tuple[Span, ...]:
    """Return the start and end offsets of the secrets in `text`, unsorted and possibly overlapping."""
    return _find_spans(text) if len(text) > MAX_CACHED_TEXT_LENGTH else _find_spans_cached(text)


def _find_spans(text: str) -> tuple[Span, ...]:
    keywords = {keyword for keyword, _ in _iter_keywords(text.encode(errors="replace"))}
    return tuple(
        match.span(1)
        for rule in _RULES
        if not keywords.isdisjoint(rule.substrings)
        for match in _compile(rule.pattern).finditer(text)
        if is_secret_value(match[1], rule.sensitivity)
    )


# Keys, prompts and tool results repeat from trace to trace.
_find_spans_cached = lru_cache(4096)(_find_spans)


class _EnvironmentSecrets:
    """The credentials in the environment, which are read again only if it has changed."""

    def __init__(self) -> None:
        self.values: list[str] = []
        self.fragments: list[bytes] = []
        """The longest part of each value that JSON does not escape."""
        self._variables: dict[Any, Any] | None = None

    def read_secrets(self) -> Self:
        # `os.environ` decodes every name and value on each access, which takes many times as long as this comparison.
        variables = getattr(os.environ, "_data", os.environ)
        if variables != self._variables:
            snapshot = dict(variables)
            self.values = _read_environment_secrets()
            self.fragments = [max(re.split(r'["\\/]|[^!-~]', value), key=len).encode() for value in self.values]
            self._variables = snapshot
        return self


_environment = _EnvironmentSecrets()


def list_environment_secrets() -> list[str]:
    """Return the values of the environment variables that hold a credential, except paths and trivial defaults."""
    return _environment.read_secrets().values


def _read_environment_secrets() -> list[str]:
    values = (os.environ[name].strip() for name in filter(_is_secret_variable, os.environ))
    return [
        value
        for value in values
        if len(value) >= (MIN_UNMISTAKABLE_LENGTH if is_word_or_number(value) else MIN_ENVIRONMENT_SECRET_LENGTH)
        and not value.startswith(("/", "~", "./"))
        and is_secret_value(value, Sensitivity.SECRET)
    ]


@cache
def _is_secret_variable(name: str) -> bool:
    return name != "PWD" and (name.endswith(("_KEY", "_PASS", "_PWD", "_PAT")) or bool(classify_name(name)))


def is_word_or_number(text: str) -> bool:
    """Return whether `text` consists of only letters or only digits."""
    return text.isalpha() or text.isdigit()
