"""Visits the strings and integers of nested data, each with the name that describes it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct, json, structs

from entc.masking.patterns import classify_name
from entc.masking.structure import Role, get_member_role
from entc_runtime.placeholders import UNNUMBERED_PLACEHOLDER
from entc_runtime.traces.records import parse_result

type ScalarFunction = Callable[[str | int, str], str | int]

MAX_DEPTH = 100
"""A value that is nested more deeply is masked as a whole if it has a secret, which bounds the recursion."""

_NAME_KEYS = ("field", "name", "key")
_NAMED_VALUE_KEYS = ("value", "stringValue", "expected", "actual", "any_of")
"""The keys whose value is named by one of `_NAME_KEYS`, as in a header or a finding, or else by the parent key."""
_CONTAINER_NAMES = ("secrets", "passwords", "credentials", "auth", "cookies")
_PUBLIC_MEMBER_PATTERN = re.compile(r"(?i)(?:user|name|login|email|id|type|host|port|url|region|scope|_at|_in)$")
"""The keys in one of `_CONTAINER_NAMES` that do not hold a secret."""


def map_scalars(value: Any, name: str, function: ScalarFunction, role: Role = Role.UNKNOWN, depth: int = 0) -> Any:
    """Apply `function` to each string, integer and key in `value` and its name. Unchanged parts are not copied.

    It is not applied to a structural integer. `role` is that of `value`.
    """
    if isinstance(value, str):
        if (decoded := parse_result(value)) is value:
            return function(value, name)
        # Arguments and results are often JSON inside a string, which must remain valid JSON.
        mapped = map_scalars(decoded, name, function, role if role is Role.UNKNOWN else Role.DATA, depth + 1)
        return value if mapped is decoded else json.encode(mapped).decode()
    if type(value) is int or _is_integral_float(value):
        if role is Role.STRUCTURE and not classify_name(name):
            return value
        mapped = function(int(value), name)
        return mapped if isinstance(mapped, str) else value
    if depth > MAX_DEPTH:
        is_unchanged = all(function(scalar, label) is scalar for scalar, label in iter_scalars(value, name))
        return value if is_unchanged else UNNUMBERED_PLACEHOLDER
    members: dict[Any, Any] = {}
    is_changed = False
    for key, item_name, item in _iter_members(value, name):
        new_key = function(key, "") if isinstance(value, dict) and type(key) is str else key
        new_item = map_scalars(item, item_name, function, get_member_role(value, key, role), depth + 1)
        members[new_key] = new_item
        is_changed = is_changed or new_key is not key or new_item is not item
    if not is_changed:
        return value
    if isinstance(value, Struct):
        return structs.replace(value, **members)
    return members if isinstance(value, dict) else list(members.values())


def iter_scalars(value: Any, name: str) -> Iterator[tuple[str | int, str]]:
    """Yield each non-empty string, integer and key in `value` with its name, in order, at any depth."""
    pending = [(value, name)]
    while pending:
        value, name = pending.pop()
        if isinstance(value, str) or type(value) is int:
            yield value, name
            continue
        if _is_integral_float(value):
            yield int(value), name
            continue
        for key, item_name, item in reversed(list(_iter_members(value, name))):
            if item:
                pending.append((item, item_name))
            if isinstance(value, dict):
                pending.append((key, ""))


def _iter_members(value: Any, name: str) -> Iterator[tuple[Any, str, Any]]:
    """Yield the key, the descriptive name and the value of each member of `value`, which is the field `name`."""
    if isinstance(value, list | tuple):
        previous: Any = None
        for index, item in enumerate(value):
            # A header may be a pair of a name and a value, and a command-line option precedes its value.
            is_named = type(previous) is str and (len(value) == 2 or previous.startswith("--"))
            yield index, "token" if is_named and _is_secret_label(previous) else name, item
            previous = item
    elif isinstance(value, Struct | dict):
        members: Mapping[Any, Any] = structs.asdict(value) if isinstance(value, Struct) else value
        is_container = name.lower() in _CONTAINER_NAMES
        for key, item in members.items():
            item_name = str(key)
            if key in _NAMED_VALUE_KEYS:
                item_name = next((label for label in map(members.get, _NAME_KEYS) if type(label) is str), name)
            elif is_container and not classify_name(item_name) and not _PUBLIC_MEMBER_PATTERN.search(item_name):
                item_name = name
            yield key, item_name, item


def _is_secret_label(text: str) -> bool:
    return len(text) < 50 and " " not in text and bool(classify_name(text))


def _is_integral_float(value: Any) -> bool:
    """Return whether `value` is a float such as 4821.0, which is how protobuf's JSON gives an integer argument."""
    return type(value) is float and value.is_integer()
