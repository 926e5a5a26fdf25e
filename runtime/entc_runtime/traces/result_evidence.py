"""Decides whether a result that has no known error form is evidence that its call succeeded."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec import DecodeError, Struct, json

from entc_runtime.traces.error_forms import ENVELOPE_KEYS, FALSE_VALUES, has_failure_field, is_failure_key
from entc_runtime.traces.records import decode_result
from entc_runtime.traces.result_wording import is_participle_of_name, suggests_failure
from entc_runtime.traces.tool_verbs import ToolKind, ToolPurpose

MAX_ENVELOPE_DEPTH = 8

_SUCCESS_KEYS = ("success", "ok", "succeeded", "is_success", "成功")
_STATE_KEYS = ("state", "状态")
_WRAPPER_KEYS = (
    *_STATE_KEYS, "status", "type", "result", "output", "content", "response", "data", "body", "text", "message",
    "msg", "detail", "结果",
)  # fmt: skip
"""The keys of an envelope whose value may itself report the failure."""
_LOWERCASE_ENVELOPE_KEYS = frozenset((*map(str.lower, ENVELOPE_KEYS), *_WRAPPER_KEYS, "name"))
_TEXT_KEYS = frozenset(("result", "output", "content", "response", "text", "message", "msg", "结果"))
"""If one of these is all that an object says, its value is read as the whole result."""
_ROW_OUTCOME_KEYS = frozenset((*_STATE_KEYS, "status", "outcome", "result", "结果", "message", "msg"))
"""The keys under which an action's result may report a failure, whatever other keys it has."""
_FAILURE_DETAIL_KEYS = frozenset(
    ("decline_code", "decline_reason", "failure_code", "failure_reason", "failure_message")
)
_EDITING_VERBS = frozenset(("update", "edit", "modify", "set", "rename", "assign", "tag"))
"""A tool with one of these returns an existing row, which may have had a status such as `suspended` before."""
_CODE_KEYS = frozenset(("code", "ret", "exit_code", "returncode"))
_PRINTED_FAILURE = (
    r"""\bis_?[eE]rror=True|\bstatus='error'|["'](?:success|ok)["']: ?[fF]alse|["']error["']: ?["'{][^"'}]"""
)
"""A failure in an object that cannot be decoded, because it is a `repr`, truncated, or inside other text."""


def may_have_failed(result: Any, purpose: ToolPurpose, arguments: dict[str, Any], *, needs_confirmation: bool) -> bool:
    """Return whether `result`, of a call with `purpose` and `arguments`, leaves the outcome of that call unknown.

    If it `needs_confirmation`, an action's short text does so unless it says that the action took effect.
    """
    reader = _ResultReader(purpose, list(arguments.values()))
    return reader.may_be_failure(decode_result(result), 1, needs_confirmation=needs_confirmation)


class _KeyRoles(Struct, gc=False):
    """The keys of an object, by what their values may report."""

    success_flags: list[str]
    failure_fields: list[str]
    failure_causes: list[str]
    effect_flags: list[str]
    """Participles of the tool's verb, as in `charged: false`."""
    outcomes: list[str]
    """Their values are read as results of their own."""
    has_code: bool
    is_row: bool
    """Whether the object is a row that a lookup found, whose status is data."""
    is_wrapper: bool


@lru_cache(1024)
def _classify_keys(keys: tuple[str, ...], purpose: ToolPurpose) -> _KeyRoles:
    """Return the roles of `keys`. The results of a tool have few distinct shapes, so most calls are cached."""
    names = {key: str(key).lower() for key in keys}
    is_envelope = _LOWERCASE_ENVELOPE_KEYS.issuperset(names.values())
    is_row = purpose.kind is ToolKind.LOOKUP and not is_envelope
    outcome_names = _ROW_OUTCOME_KEYS.union(_WRAPPER_KEYS) if is_envelope else _ROW_OUTCOME_KEYS
    if not is_envelope and not _EDITING_VERBS.isdisjoint(purpose.words):
        outcome_names -= {"status"}
    is_cause_expected = is_row or any(word.startswith(("declin", "reject", "fail")) for word in purpose.words)
    content_names = set(names.values()) - {"type", "name"}
    return _KeyRoles(
        success_flags=[key for key, name in names.items() if name in _SUCCESS_KEYS],
        failure_fields=[key for key in keys if is_failure_key(str(key))],
        failure_causes=[key for key, name in names.items() if name in _FAILURE_DETAIL_KEYS and not is_cause_expected],
        effect_flags=[key for key, name in names.items() if not is_row and is_participle_of_name(name, purpose)],
        outcomes=[
            key for key, name in names.items() if not is_row and (name in outcome_names or name.endswith("_state"))
        ],
        has_code=not _CODE_KEYS.isdisjoint(names.values()),
        is_row=is_row,
        is_wrapper=len(content_names) == 1 and content_names <= _TEXT_KEYS,
    )


class _ResultReader:
    """Reads the result of one call. A status among `written_values`, its arguments, is data."""

    def __init__(self, purpose: ToolPurpose, written_values: Sequence[Any]) -> None:
        self._purpose = purpose
        self._written_values = written_values

    def may_be_failure(self, value: Any, depth: int, *, needs_confirmation: bool = False) -> bool:
        """Return whether `value`, at nesting level `depth` of the result, leaves the outcome unknown."""
        if depth > MAX_ENVELOPE_DEPTH or (type(value) is str and value in self._written_values):
            return False
        if type(value) is dict:
            return self._has_failure_member(value, depth, needs_confirmation=needs_confirmation)
        if type(value) is list:
            return len(value) == 1 and self.may_be_failure(value[0], depth + 1, needs_confirmation=needs_confirmation)
        if type(value) is not str:
            return value is False and self._purpose.kind is not ToolKind.LOOKUP
        try:
            return self.may_be_failure(json.decode(value), depth + 1, needs_confirmation=needs_confirmation)
        except DecodeError, RecursionError, UnicodeError:
            may_quote_object = self._purpose.kind is ToolKind.LOOKUP and not re.match(r"\s*(?:[{\[]|\w+[(=])", value)
            return bool(not may_quote_object and re.search(_PRINTED_FAILURE, value)) or suggests_failure(
                value, self._purpose, self._written_values, needs_confirmation=needs_confirmation
            )

    def _has_failure_member(self, value: dict[str, Any], depth: int, *, needs_confirmation: bool) -> bool:
        roles = _classify_keys(tuple(value), self._purpose)
        if roles.success_flags and any(value[key] in FALSE_VALUES for key in roles.success_flags):
            return True
        if roles.has_code and _has_failure_code({str(key).lower(): item for key, item in value.items()}):
            return True
        if roles.failure_causes and any(map(value.get, roles.failure_causes)):
            return True
        if roles.effect_flags and False not in self._written_values and 0 in map(value.get, roles.effect_flags):
            return True
        data_values = [value.get("status")] if roles.is_row else self._written_values
        if roles.failure_fields and has_failure_field({key: value[key] for key in roles.failure_fields}, data_values):
            return True
        for key in roles.outcomes:
            is_whole_result = needs_confirmation and roles.is_wrapper and key != "type"
            if self._may_be_failed_field(value[key], depth, needs_confirmation=is_whole_result):
                return True
        return False

    def _may_be_failed_field(self, value: Any, depth: int, *, needs_confirmation: bool) -> bool:
        if type(value) is str and value.isidentifier() and value.isascii() and not needs_confirmation:
            if not _is_failure_constant(value, self._purpose) or value in self._written_values:
                return False
            value = value.replace("_", " ")
        return self.may_be_failure(value, depth + 1, needs_confirmation=needs_confirmation)


@lru_cache(4096)
def _is_failure_constant(status: str, purpose: ToolPurpose) -> bool:
    """Return whether `status`, such as CARD_DECLINED, suggests a failure. The same few recur in every trace."""
    return suggests_failure(status.replace("_", " "), purpose, (), needs_confirmation=False)


def _has_failure_code(fields: dict[str, Any]) -> bool:
    """Return whether `fields` has a process's exit code, or an API's own code with a message, that is no success."""
    if fields.get("exit_code") or fields.get("returncode"):
        return True
    code, message = str(fields.get("code", fields.get("ret"))), fields.get("msg", fields.get("message"))
    if type(message) is not str or not re.fullmatch(r"-?\d+", code):
        return False
    return not re.fullmatch(r"0+|20\d+", code) and not re.search(r"(?i)\bsuccess|^ok\b|(?<![未不])成功", message)
