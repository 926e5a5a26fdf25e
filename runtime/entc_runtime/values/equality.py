"""The definition of equality that every check uses."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from entc_runtime.values.datatypes import (
    ANY,
    DATETIME,
    TIME,
    Optional,
    Set,
    Type,
    get_element_type,
    normalize_times,
    unwrap_optional,
)

RELATIVE_TOLERANCE = 1e-14
ABSOLUTE_TOLERANCE = 1e-9
"""Absorbs the rounding error of subtracting amounts of money, and is far smaller than one cent."""
MAX_CONVERTIBLE_INTEGER_BITS = 1000
"""Integers of about this size overflow when they are converted to float."""


class AnyOf(Struct, frozen=True):
    """An expected value that is matched by any of the alternatives in `any_of`."""

    any_of: Sequence[Any]


class ValueDifference(NamedTuple):
    """The expected and the actual value at `path`."""

    path: str
    expected: Any
    actual: Any


def get_alternatives(expected: Any) -> Sequence[Any]:
    """Return the alternatives of `expected` if it is an `AnyOf`, otherwise `[expected]`."""
    return expected.any_of if type(expected) is AnyOf else [expected]


def is_equal(left: Any, right: Any, datatype: Type = ANY) -> bool:
    """Return whether `left` and `right` are equal as values of `datatype`.

    Integers are compared exactly, other numbers within rounding error, and sets in any order. An absent field equals
    None, a boolean equals no number, and the notation of a time is ignored.
    """
    if left == right:
        return left is right or _has_same_booleans(left, right)
    if type(left) is str or type(right) is str:
        return _is_time_type(datatype) and normalize_times(left, datatype) == normalize_times(right, datatype)
    if isinstance(left, dict) and isinstance(right, dict):
        return next(_iter_unequal_keys(left, right, datatype), None) is None
    if isinstance(left, (list, tuple)) and isinstance(right, (list, tuple)):
        item_type = get_element_type(datatype, 0)
        if isinstance(unwrap_optional(datatype), Set):
            return _is_subset(left, right, item_type) and _is_subset(right, left, item_type)
        return len(left) == len(right) and all(is_equal(*pair, item_type) for pair in zip(left, right, strict=True))
    if _is_fractional(left) or _is_fractional(right):
        return (
            _can_convert_to_float(left)
            and _can_convert_to_float(right)
            and math.isclose(left, right, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
        )
    return False


def find_unequal_keys(left: dict[str, Any], right: dict[str, Any], datatype: Type) -> list[str]:
    """Return the keys at which `left` and `right`, both of `datatype`, have unequal values."""
    return list(_iter_unequal_keys(left, right, datatype))


def _iter_unequal_keys(left: dict[str, Any], right: dict[str, Any], datatype: Type) -> Iterator[str]:
    for key, left_value in left.items():
        right_value = right.get(key)
        # Most fields are identical, and need no type lookup.
        if left_value is right_value or (
            left_value == right_value and (type(left_value) is str or _has_same_booleans(left_value, right_value))
        ):
            continue
        if not is_equal(left_value, right_value, get_element_type(datatype, key)):
            yield key
    if not right.keys() <= left.keys():
        yield from (key for key, value in right.items() if key not in left and value is not None)


def matches_expected(actual: Any, expected: Any, datatype: Type = ANY) -> bool:
    """Return whether `actual` equals `expected`, or one of its alternatives if it is an `AnyOf`."""
    if type(expected) is AnyOf:
        return any(matches_expected(actual, alternative, datatype) for alternative in expected.any_of)
    return is_equal(actual, expected, datatype)


def is_member(value: Any, items: Iterable[Any]) -> bool:
    """Return whether `value` equals one of `items`."""
    if type(value) is str:
        return value in items  # Without a type, a string equals only itself.
    return any(is_equal(value, item) for item in items)


def find_first_difference(path: str, expected: Any, actual: Any, datatype: Type) -> ValueDifference:
    """Return the first innermost difference between the unequal `expected` and `actual`. Its path extends `path`."""
    elements: list[tuple[str | int, ValueDifference]] = []
    if isinstance(expected, dict) and isinstance(actual, dict):
        elements = [
            (key, ValueDifference(f"{path}.{key}", expected.get(key), actual.get(key))) for key in expected | actual
        ]
    elif (
        isinstance(expected, list)
        and isinstance(actual, list)
        and len(expected) == len(actual)
        and not isinstance(unwrap_optional(datatype), Set)
    ):
        elements = [
            (index, ValueDifference(f"{path}[{index}]", item, actual[index])) for index, item in enumerate(expected)
        ]
    for key, element in elements:
        element_type = get_element_type(datatype, key)
        if not is_equal(element.expected, element.actual, element_type):
            return find_first_difference(*element, element_type)
    return ValueDifference(path, expected, actual)


def _has_same_booleans(left: Any, right: Any) -> bool:
    """Return whether `left` and `right`, which are `==`, have booleans at the same paths: `[True] == [1]`."""
    if isinstance(left, dict):
        for key, value in left.items():
            if type(value) is not str and value is not right[key] and not _has_same_booleans(value, right[key]):
                return False
        return True
    if isinstance(left, list):
        return all(map(_has_same_booleans, left, right, strict=True))
    return (type(left) is bool) == (type(right) is bool)


def _is_subset(items: Sequence[Any], superset: Sequence[Any], item_type: Type) -> bool:
    if _is_time_type(item_type):
        items, superset = ([normalize_times(item, item_type) for item in side] for side in (items, superset))
    strings = {other for other in superset if type(other) is str}
    return all(
        item in strings if type(item) is str else any(is_equal(item, other, item_type) for other in superset)
        for item in items
    )


def _is_time_type(datatype: Type) -> bool:
    item_type = datatype.item if type(datatype) is Optional else datatype
    return item_type is TIME or item_type is DATETIME


def _is_fractional(value: Any) -> bool:
    return type(value) is float and not value.is_integer()


def _can_convert_to_float(value: Any) -> bool:
    return type(value) is float or (type(value) is int and value.bit_length() < MAX_CONVERTIBLE_INTEGER_BITS)
