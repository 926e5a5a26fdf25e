"""Compares two results of one call, which can differ in random ids, tokens and timestamps."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import json

from entc_runtime.definitions.tool_backend import BackendResult

_ID_OR_TIME = re.compile(rb"(?i)\d\d:\d\d:\d\d(?:\.\d+)?|[0-9a-f][0-9a-f.-]{7,}")
_TOKEN = re.compile(r"\S{12,}")


def is_equivalent(first: BackendResult, second: BackendResult) -> bool:
    """Return whether `first` and `second` differ at most in hexadecimal ids and in timestamps."""
    return _ID_OR_TIME.sub(b"", json.encode(first)) == _ID_OR_TIME.sub(b"", json.encode(second))


def pair_tokens(first: Any, second: Any) -> Iterator[tuple[str, str]]:
    """Yield each long word in the value `first` with the different one that `second` has at the same path."""
    if isinstance(first, dict) and isinstance(second, dict):
        for key in first.keys() & second.keys():
            yield from pair_tokens(first[key], second[key])
    elif type(first) is type(second) is str and first != second and _TOKEN.fullmatch(first):
        yield first, second


def replace_tokens(value: Any, replacements: Mapping[str, str]) -> Any:
    """Return `value` with each string that is a key of `replacements` replaced."""
    if isinstance(value, dict):
        return {key: replace_tokens(item, replacements) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_tokens(item, replacements) for item in value]
    return replacements.get(value, value) if type(value) is str else value
