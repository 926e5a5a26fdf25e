"""The masking step: replaces credentials with numbered placeholders wherever text leaves entc.

Names, ids and addresses are preserved, because a failure cannot be replayed without them.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct, json

from entc.masking.escapes import list_views
from entc.masking.patterns import (
    MIN_UNMISTAKABLE_LENGTH,
    Span,
    classify_name,
    find_secret_spans,
    has_keyword,
    is_secret_value,
    is_word_or_number,
    list_environment_secrets,
    may_contain_secret,
)
from entc.masking.traversal import iter_scalars, map_scalars
from entc_runtime.definitions.world import World
from entc_runtime.placeholders import PLACEHOLDER_PATTERN, PLACEHOLDER_PREFIX, format_placeholder
from entc_runtime.traces.records import parse_result
from entc_runtime.values.datatypes import Enum, List, Map, Optional, Record, Type
lazy from entc.masking.literals import iter_literals

MIN_PROPAGATED_LENGTH = 4
"""The length from which a detected secret is also masked where nothing names it as a secret."""
MIN_TRUNCATED_LENGTH = 8
"""The length from which the start of a secret is masked, if an ellipsis or the end of the text cuts off the rest."""
MAX_PREFILTERED_SECRETS = 100
MAX_LITERAL_DEPTH = 4
"""The number of times that a string inside a printed value is itself searched for printed values."""

_COMMON_VALUES = frozenset((
    "password", "secret", "admin", "test", "default", "string", "none", "null", "true", "false", "unset", "hidden",
    "required", "missing", "invalid", "incorrect", "expired", "changed", "updated", "reset", "error", "user",
))  # fmt: skip
"""Words that a field such as `password` often holds. Elsewhere they are ordinary words."""
_NUMBER_CONTINUATION_PATTERN = re.compile(r"[-./:]\d")
_TRUNCATION_PATTERN = re.compile(r"…|\.{3,}|\Z")
_AUTHORIZATION_PATTERN = re.compile(r"(?i)(?:bearer|basic|token) +(\S+)")
_encode_json = json.Encoder().encode


class _Match(NamedTuple):
    start: int
    end: int
    secret: str


class Masker:
    """Masks the parts of one trace or message, so that a secret has the same placeholder in all of them.

    A secret that is detected in one part, or is the value of an environment variable, is masked at every occurrence.
    Placeholders are numbered in order of appearance, so they reveal nothing about the secrets.

    Args:
        *context: Data in which to detect secrets before anything is masked, usually the whole trace.
        worlds: The worlds whose enum values and ids are not secrets.
        is_public: Tests for further values that are not secrets. It does not apply to environment variables.
        is_verified: Whether to write the placeholders that the grader treats as ordinary strings.

    Attributes:
        secrets: The secrets detected so far, as keys in order of appearance.
    """

    def __init__(
        self,
        *context: Any,
        worlds: Iterable[World] = (),
        is_public: Callable[[str], bool] | None = None,
        is_verified: bool = False,
    ) -> None:
        self.secrets: dict[str, None] = {}
        self._worlds = list(worlds)
        self._is_public = is_public
        self._is_verified = is_verified
        self._environment_secrets = list_environment_secrets()
        self._propagated_secrets: dict[str, None] = {}
        """The secrets that are masked at every occurrence."""
        self._lengths_by_prefix: dict[str, set[int]] = {}
        """An index of `_propagated_secrets`, which keeps the search linear."""
        self._placeholders: dict[str, str] = {}
        self._last_number = 0
        for value in context:
            self._scan_value(value, "")

    def mask[T](self, value: T, name: str = "") -> T:
        """Return `value` with each secret replaced by its placeholder. If it has none, return `value` itself.

        Args:
            value: Text, JSON-like data or msgspec structs. It is not modified.
            name: The field that holds `value`. A name such as `password` identifies the value as a secret.
        """
        self._scan_value(value, name)
        masked_value: T = map_scalars(value, name, self._mask_scalar) if self.secrets else value
        return masked_value

    def restore[T](self, value: T) -> T:
        """Return `value` with the placeholders that this masker wrote replaced by their secrets, as strings."""
        secrets = {placeholder: secret for secret, placeholder in self._placeholders.items()}

        def restore_scalar(scalar: str | int, _name: str) -> str | int:
            if isinstance(scalar, str) and PLACEHOLDER_PREFIX in scalar:
                return PLACEHOLDER_PATTERN.sub(lambda match: secrets.get(match[0], match[0]), scalar)
            return scalar

        restored_value: T = map_scalars(value, "", restore_scalar) if secrets else value
        return restored_value

    def add_secrets(self, secrets: Iterable[str]) -> None:
        """Also mask `secrets`, which another masker has detected."""
        for secret in secrets:
            self._add_secret(secret, is_certain=True)

    def _scan_value(self, value: Any, name: str, literal_depth: int = 0) -> None:
        if isinstance(value, Struct | dict | list) and not name and is_certainly_clean(value):
            return
        for scalar, scalar_name in iter_scalars(value, name):
            if isinstance(scalar, str):
                self._scan_text(scalar, scalar_name, literal_depth)
            elif classify_name(scalar_name):
                self._scan_text(str(scalar), scalar_name, literal_depth)

    def _scan_text(self, text: str, name: str, literal_depth: int) -> None:
        if PLACEHOLDER_PREFIX in text:
            numbers = (int(match[1] or 0) for match in PLACEHOLDER_PATTERN.finditer(text))
            self._last_number = max(self._last_number, max(numbers, default=0))
        views = list_views(text) if self._environment_secrets else []
        for secret in self._environment_secrets:
            if any(secret in view.text for view in views):
                self._add_secret(secret, is_certain=True)
        if not (has_keyword(text) or classify_name(name)):
            return
        if (decoded := parse_result(text)) is not text:
            self._scan_value(decoded, name, literal_depth)
            return
        for view in views or list_views(text):
            for start, end in _find_named_spans(view.text, "" if view.parent else name):
                self._add_secret(view.text[start:end], is_certain=end - start == len(text))
            # Without its backslashes, a nested string cannot be told from the one that contains it.
            if literal_depth < MAX_LITERAL_DEPTH and view.marker != "\\":
                self._scan_value(list(iter_literals(view.text)), "", literal_depth + 1)

    def _add_secret(self, secret: str, *, is_certain: bool) -> None:
        """Record `secret`. Unless it `is_certain`, as a field's whole value is, it may be a word of a sentence."""
        if secret in self._propagated_secrets or any(_is_defined_by_world(world, secret) for world in self._worlds):
            return
        if self._is_public and secret not in self._environment_secrets and self._is_public(secret):
            return
        self.secrets[secret] = None
        min_length = MIN_UNMISTAKABLE_LENGTH if secret.isalpha() and not is_certain else MIN_PROPAGATED_LENGTH
        if len(secret) >= min_length and secret.lower() not in _COMMON_VALUES:
            self._propagated_secrets[secret] = None
            self._lengths_by_prefix.setdefault(secret[:MIN_PROPAGATED_LENGTH], set()).add(len(secret))

    def _mask_scalar(self, scalar: str | int, name: str) -> str | int:
        text = str(scalar)
        matches = [
            _Match(view.map_offset(start), view.map_offset(end), secret)
            for view in reversed(list_views(text))  # Of equal spans, the most decoded one names the secret.
            for start, end, secret in self._find_secrets(view.text, "" if view.parent else name)
        ]
        if not matches:
            return scalar
        parts = []
        offset = 0
        for start, end, secret in sorted(matches, key=lambda match: (match.start, -match.end)):
            if start >= offset:
                parts += [text[offset:start], self._get_placeholder(secret)]
            offset = max(offset, end)
        return "".join([*parts, text[offset:]])

    def _find_secrets(self, text: str, name: str) -> Iterator[_Match]:
        yield from self._find_truncated_secrets(text)
        yield from self._find_repeated_secrets(text)
        for start, end in _find_named_spans(text, name):
            if text[start:end] in self.secrets:
                yield _Match(start, end, text[start:end])

    def _find_repeated_secrets(self, text: str) -> Iterator[_Match]:
        index = self._lengths_by_prefix
        secrets = self._propagated_secrets
        if len(secrets) <= MAX_PREFILTERED_SECRETS and not any(map(text.__contains__, secrets)):
            return
        for start in range(len(text)):
            for length in index.get(text[start : start + MIN_PROPAGATED_LENGTH], ()):
                end = start + length
                if end <= len(text) and text[start:end] in secrets and not _is_part_of_longer_word(text, start, end):
                    yield _Match(start, end, text[start:end])

    def _find_truncated_secrets(self, text: str) -> Iterator[_Match]:
        for cut in _TRUNCATION_PATTERN.finditer(text) if len(text) >= MIN_TRUNCATED_LENGTH else ():
            end = cut.start()
            for secret in islice(self._propagated_secrets, MAX_PREFILTERED_SECRETS):
                start = text.find(secret[:MIN_TRUNCATED_LENGTH], max(end - len(secret) + 1, 0), end)
                # A text may end with the word or the number that a password is built on.
                if (
                    start >= 0
                    and secret.startswith(part := text[start:end])
                    and (cut[0] or not is_word_or_number(part))
                ):
                    yield _Match(start, end, secret)

    def _get_placeholder(self, secret: str) -> str:
        if secret not in self._placeholders:
            self._last_number += 1
            self._placeholders[secret] = format_placeholder(self._last_number, is_verified=self._is_verified)
        return self._placeholders[secret]


def is_certainly_clean(value: Any) -> bool:
    """Return True if `value` has no secret. Searching its JSON is many times faster than visiting each string."""
    try:
        return not may_contain_secret(_encode_json(value))
    except TypeError, ValueError, RecursionError:
        return False


def mask_data(value: Any, world: World | None = None) -> Any:
    """Return `value`, which is JSON-like data, with secrets masked. The enum values and ids of `world` are kept."""
    return Masker(worlds=[world] if world else []).mask(value)


def mask_secrets(text: str) -> str:
    """Return `text` with keys, tokens and passwords replaced by placeholders."""
    return Masker().mask(text)


def _find_named_spans(text: str, name: str) -> tuple[Span, ...]:
    """Return the spans of the secrets in `text`, which is the value of the field `name`."""
    spans = find_secret_spans(text) if has_keyword(text) else ()
    if not is_secret_value(text, classify_name(name)):
        return spans
    if match := _AUTHORIZATION_PATTERN.fullmatch(text):
        return (match.span(1),)
    return (*spans, (0, len(text)))


def _is_part_of_longer_word(text: str, start: int, end: int) -> bool:
    """Return whether a short secret at `text[start:end]` only happens to occur in an id, as 123456 in W1234567."""
    if end - start >= MIN_UNMISTAKABLE_LENGTH:
        return False
    if text[start:end].isdigit() and _NUMBER_CONTINUATION_PATTERN.match(text, end):
        return True
    return re.search(r"[0-9A-Za-z_]", text[start - 1 : start] + text[end : end + 1]) is not None


def _is_defined_by_world(world: World, text: str) -> bool:
    """Return whether `text` is an enum value or an id of `world`."""
    keys = (text, int(text)) if text.isdecimal() and len(text) < 20 else (text,)
    return (
        text in _collect_enum_values(world)
        or world.id_formats.find_format(text) is not None
        or any(key in table.seed for table in world.tables.values() for key in keys)
    )


@lru_cache(64)
def _collect_enum_values(world: World) -> frozenset[str]:
    records = [*(table.record for table in world.tables.values()), *(tool.signature for tool in world.tools.values())]
    return frozenset(value for record in records for value in _iter_enum_values(record))


def _iter_enum_values(datatype: Type) -> Iterator[str]:
    match datatype:
        case Enum():
            yield from datatype.values
        case Optional() | List() | Map():
            yield from _iter_enum_values(datatype.item)
        case Record():
            for field_type in datatype.fields.values():
                yield from _iter_enum_values(field_type)
