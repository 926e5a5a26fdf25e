"""Rejects keys that loggers write instead of entc's. Ignoring one would grade a run without its calls or reply.

The strict structs do not decode if they have any unknown key, which costs nothing for a record without one. Only other
records have their keys compared with the known ones.
"""

import re
from functools import lru_cache
from typing import Any, Literal
lazy from difflib import get_close_matches

from entc.traces.stop_reasons import find_stop_reason
from entc_runtime.traces.error_forms import FALSE_VALUES, is_error_object
from entc_runtime.traces.records import Function, LoggedCall, Message, StageLog, ToolCall

_SYNONYMS = {
    "tool_calls_detail": ("tool_calls", "tool_call_details", "calls"),
    "agent_response": ("response", "reply"),
    "arguments": ("args", "params", "parameters", "input"),
    "tool_calls": ("tool_call", "function_calls", "tool_use", "tool_uses"),
}
_RESULT_KEYS = ("output", "response", "tool_result", "tool_output", "observation", "return_value", "error")
_FLAG_KEYS = ("error", "error_message", "is_error", "isError", "ok", "status")
_ERROR_FLAG_KEYS = ("is_error", "isError", "exception", "error_message")
_METADATA_KEYS = ("metadata", "meta", "additional_kwargs", "response_metadata", "extra")
_MIN_SIMILARITY = 0.85
_PRINTED_OUTPUT = re.compile(
    r"\[?(?:ChatCompletion\w*|(?:AI|Beta)?Message|(?:Model|GenerateContent)?Response|\w+Block)\(\s*\w+="
    r"""|\[\{.*?["']type["']: ?["'](?:tool_use|tool-call|function_call)["']"""
    r"""|\{.*?["'](?:choices|candidates)["']: ?\[\{.{0,200}?["'](?:finish_?[rR]eason|role)["']"""
)
_STAGE_KEYS = frozenset(StageLog.__struct_fields__)
_CALL_KEYS = frozenset(LoggedCall.__struct_fields__)
_MESSAGE_KEYS = frozenset(Message.__struct_fields__)
_CONVERTED_MESSAGE_KEYS = frozenset((
    "toolCalls", "toolCallId", "tool_call_ids", "functionCall", "invalid_tool_calls", "additional_kwargs", "parts",
    "toolInvocations", "requestor", "isError", "refusal", "finish_reason", "finishReason", "stop_reason", "stopReason",
    "done_reason", "success", "ok", "result", "output", "exception", "error_message",
))  # fmt: skip
"""The keys of a message that can affect a verdict, and that only the converters read."""
_KNOWN_MESSAGE_KEYS = _MESSAGE_KEYS | _CONVERTED_MESSAGE_KEYS
# A misspelling of any other key leaves the verdict as it is, or makes the record invalid.
_GRADED_STAGE_KEYS = (
    "tool_calls_detail",
    "agent_response",
    "messages",
    "answers",
    "database_state_change",
    "stop_reason",
)
_GRADED_CALL_KEYS = ("arguments", "success", "result", "actor")
_GRADED_MESSAGE_KEYS = ("content", "tool_calls", "function_call", "is_error")


class MisnamedKeyError(ValueError):
    """A record has a key that is probably meant as one that entc reads."""


class StrictFunction(Function, gc=False):
    """A `Function` that does not decode without its arguments, which some logs store under another key."""

    arguments: str | dict[str, Any]


class StrictToolCall(ToolCall, gc=False, omit_defaults=True):
    """A `ToolCall` of a `StrictFunction`."""

    function: StrictFunction
    type: Literal["function"] | None = None


class StrictMessage(Message, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """A `Message` that does not decode if it has an unknown key or content blocks, since either may contain calls."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    """A literal decodes without allocating a string. A log with other roles is left to the converters."""
    content: str | None = None
    tool_calls: list[StrictToolCall] | None = None  # type: ignore[assignment]


class StrictLoggedCall(LoggedCall, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """A `LoggedCall` that does not decode if it has an unknown key."""


class StrictStageLog(StageLog, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """A `StageLog` that does not decode if it has an unknown key."""

    tool_calls_detail: list[StrictLoggedCall] | None = None  # type: ignore[assignment]


def standardize_stage_logs(record: dict[str, Any]) -> None:
    """Move the stop reasons, results and error flags that `record` has under other keys to those that entc reads.

    `record` is a trace or a stage log, and is modified. Raises `MisnamedKeyError` for any other misnamed key.
    """
    for stage in _list_objects(record, "stages") or ([record] if "stage_id" in record else []):
        if stop_reason := find_stop_reason(stage):
            stage["stop_reason"] = stop_reason
        # With `messages`, the calls and the reply are read from those.
        graded_keys = _GRADED_STAGE_KEYS[2:] if stage.get("messages") else _GRADED_STAGE_KEYS
        _validate_keys(stage, _STAGE_KEYS, graded_keys)
        for call in _list_objects(stage, "tool_calls_detail"):
            if not _CALL_KEYS.issuperset(call):
                _standardize_outcome(call)
                _validate_keys(call, _CALL_KEYS, _GRADED_CALL_KEYS)


def _standardize_outcome(call: dict[str, Any]) -> None:
    if "result" not in call and (key := next(filter(call.get, _RESULT_KEYS), None)):
        call["result"] = call[key]
    if call.get("success") is None and any(is_error_object({key: call[key]}) for key in _FLAG_KEYS if key in call):
        call["success"] = False


def validate_message_keys(message: dict[str, Any]) -> None:
    """Raise `MisnamedKeyError` if the chat `message` has a misnamed key instead of a known one."""
    if not _KNOWN_MESSAGE_KEYS.issuperset(message):
        _validate_keys(message, _KNOWN_MESSAGE_KEYS, _GRADED_MESSAGE_KEYS)


def has_error_flag(message: dict[str, Any]) -> bool:
    """Return whether the tool `message` or its metadata reports a failure, other than by `status` and `error`."""
    for fields in (message, *map(message.get, _METADATA_KEYS)):
        if type(fields) is dict and (
            any(fields.get(key) in FALSE_VALUES for key in ("success", "ok"))
            or any((flag := fields.get(key)) and flag not in FALSE_VALUES for key in _ERROR_FLAG_KEYS)
        ):
            return True
    return False


def is_printed_output(content: Any) -> bool:
    """Return whether `content` is the text of a response object or of its blocks, rather than what the model said."""
    return type(content) is str and _PRINTED_OUTPUT.match(content) is not None


def get_reasoning(message: dict[str, Any]) -> str:
    """Return the reasoning that the chat `message` has in a field of its own, or an empty string."""
    for key in ("reasoning_content", "reasoning", "thinking"):
        if (reasoning := message.get(key)) and type(reasoning) is str:
            return reasoning
    return ""


def remove_unknown_keys(record: dict[str, Any]) -> bool:
    """Remove the keys that the strict structs reject from the trace `record`, and return whether that is safe.

    A message's reasoning is moved to its `generation`. Raises `MisnamedKeyError` for a misnamed key.
    """
    standardize_stage_logs(record)
    for stage in _list_objects(record, "stages"):
        _keep_keys(stage, _STAGE_KEYS)
        for call in _list_objects(stage, "tool_calls_detail"):
            _keep_keys(call, _CALL_KEYS)
    for message in _list_objects(record, "messages"):
        if type(message.get("content")) is list:
            return False
        if not _MESSAGE_KEYS.issuperset(message):
            if any(message[key] or message[key] == 0 for key in _CONVERTED_MESSAGE_KEYS.intersection(message)):
                return False
            if message.get("role") == "tool" and has_error_flag(message):
                return False
            validate_message_keys(message)
            if message.get("role") == "assistant" and (reasoning := get_reasoning(message)):
                message.setdefault("generation", {"reasoning": reasoning})
            _keep_keys(message, _MESSAGE_KEYS)
    return True


def _list_objects(fields: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = fields.get(key)
    return [item for item in items if type(item) is dict] if type(items) is list else []


def _keep_keys(fields: dict[str, Any], known_keys: frozenset[str]) -> None:
    for key in fields.keys() - known_keys:
        del fields[key]


def _validate_keys(fields: dict[str, Any], known_keys: frozenset[str], graded_keys: tuple[str, ...]) -> None:
    for key, value in fields.items():
        if key not in known_keys and (value or value is False):
            expected_key = _find_intended_key(key, graded_keys)
            if expected_key and fields.get(expected_key) is None:
                raise MisnamedKeyError(f"found `{key}` where entc reads `{expected_key}`; rename the key")


@lru_cache(maxsize=1024)
def _find_intended_key(key: str, graded_keys: tuple[str, ...]) -> str | None:
    for expected_key in graded_keys:
        if key in _SYNONYMS.get(expected_key, ()):
            return expected_key
    keys_by_letters = {expected_key.replace("_", ""): expected_key for expected_key in graded_keys}
    letters = key[:100].lower().replace("_", "").replace("-", "")
    # A longer key that merely starts like a known one, such as `tool_call_count`, names something else.
    candidates = [candidate for candidate in keys_by_letters if abs(len(candidate) - len(letters)) <= 1]
    anagrams = [candidate for candidate in candidates if sorted(candidate) == sorted(letters)]
    matches = anagrams or get_close_matches(letters, candidates, 1, _MIN_SIMILARITY)
    return keys_by_letters[matches[0]] if matches and letters != "context" else None
