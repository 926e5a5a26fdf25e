"""Iterates over what is nested in a JSON value."""

from collections.abc import Iterator
from typing import Any

_SCALAR_TYPES = frozenset((str, int, float, bool))


def iter_scalars(value: Any) -> Iterator[str | float]:
    """Yield the numbers and the non-empty strings in the JSON value `value`, at any depth."""
    for item in value.values() if type(value) is dict else value if type(value) in (list, tuple) else (value,):
        if type(item) in (dict, list, tuple):
            yield from iter_scalars(item)
        elif type(item) in (str, int, float) and item != "":
            yield item


def iter_records(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every object in the JSON value `value`, at any depth."""
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, dict):
            yield value
            value = value.values()
        elif not isinstance(value, (list, tuple)):
            continue
        for element in value:
            if type(element) not in _SCALAR_TYPES:
                stack.append(element)
