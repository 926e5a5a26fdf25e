"""Distinguishes entc's own integers, such as a step or a token count, from the data that may repeat a PIN.

A structural integer equals a PIN only by chance, and a placeholder in its position would make the record invalid.
"""

import re
from enum import Enum, auto
from functools import cache
from typing import Any, get_args

from msgspec import Struct, structs

_DATA_KEYS = frozenset((
    "arguments", "result", "output", "content", "answers", "expected", "actual", "before", "after", "key", "row",
))  # fmt: skip
"""The fields of a trace or a verdict that hold what an agent, a user or a tool wrote."""
_COUNT_KEY_PATTERN = re.compile(r"seconds|(?:\w+_)?(?:count|tokens)")
_RECORD_KEYS = frozenset(("stage_id", "stages", "messages", "verdict", "problem", "blame", "evaluator", "failure_id"))
"""An object that has one of these is the JSON form of a trace, a verdict or a part of one."""
_INDEX_KEYS = frozenset(("task_id", "trial", "stage", "stage_id", "step", "message", "event", "drift"))
"""The structural integers of such an object. In any other, they may be the arguments of a call."""


class Role(Enum):
    """What the integers in a value are."""

    UNKNOWN = auto()
    """Their keys decide."""
    STRUCTURE = auto()
    DATA = auto()


def get_member_role(container: Any, key: Any, container_role: Role) -> Role:
    """Return the role of the member `key` of `container`, which is a struct, an object or a list."""
    if isinstance(container, Struct):
        return _get_field_roles(type(container))[key]
    if container_role is not Role.UNKNOWN or type(key) is not str:
        return container_role
    if key in _DATA_KEYS:
        return Role.DATA
    is_structural = type(container[key]) in (int, float) and (
        _COUNT_KEY_PATTERN.fullmatch(key) or (key in _INDEX_KEYS and not _RECORD_KEYS.isdisjoint(container))
    )
    return Role.STRUCTURE if is_structural else Role.UNKNOWN


@cache
def _get_field_roles(struct_type: type[Struct]) -> dict[str, Role]:
    return {
        field.name: Role.DATA if field.name in _DATA_KEYS else _classify_annotation(field.type)
        for field in structs.fields(struct_type)
    }


def _classify_annotation(annotation: Any) -> Role:
    """Return `Role.UNKNOWN` if `annotation` has `Any` in it, and so does not say what its integers are."""
    arguments = get_args(getattr(annotation, "__value__", annotation))
    is_untyped = annotation is Any or Role.UNKNOWN in map(_classify_annotation, arguments)
    return Role.UNKNOWN if is_untyped else Role.STRUCTURE
