"""The typed decoder for entc's own trace shapes, `{stages}` and `{task_id, messages}`.

It is several times as fast as the converters in `formats`, and must give a chat log the same verdict as they do.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, structs

from entc.traces.key_validation import StrictMessage, StrictStageLog, is_printed_output, remove_unknown_keys
from entc_runtime.traces.conversation import get_role
from entc_runtime.traces.records import Message, ToolCall, Trace, has_markup, strip_reasoning
lazy from entc.traces.formats.messages import standardize_result
lazy from entc.traces.formats.normalization import normalize_conversation

_ABSENT: Any = None
"""The default of a `Raw` field. msgspec does not allow `Raw | None`, and testing an empty `Raw` is slower."""
_PROMPT_ROLES = frozenset(("user", "system", "developer"))


class _Candidate(Trace, gc=False, omit_defaults=True):
    """A trace, with the keys that indicate another kind of record."""

    stages: list[StrictStageLog] | None = None  # type: ignore[assignment]
    messages: list[StrictMessage] | None = None  # type: ignore[assignment]
    stage_id: Raw = _ABSENT
    response: Raw = _ABSENT
    choices: Raw = _ABSENT
    system: Raw = _ABSENT
    primary_label: Raw = _ABSENT
    instructions: Raw = _ABSENT
    output: Raw = _ABSENT
    response_body: Raw = _ABSENT
    finish_reason: Raw = _ABSENT
    stop_reason: Raw = _ABSENT
    tool_calls: Raw = _ABSENT
    completion: Raw = _ABSENT
    result: Raw = _ABSENT
    reply: Raw = _ABSENT
    answer: Raw = _ABSENT
    assistant: Raw = _ABSENT
    final_answer: Raw = _ABSENT
    final_output: Raw = _ABSENT
    traceId: Any = None  # noqa: N815 - the key in the log
    session_id: Any = None
    conversation_id: Any = None
    id: Any = None
    custom_id: Any = None


_decode_candidate = msgspec.json.Decoder(_Candidate).decode


def decode_native_trace(data: bytes, *, needs_source_metadata: bool) -> Trace | None:
    """Decode `data` if it is a complete trace that needs no converter, and otherwise return None.

    With `needs_source_metadata`, a chat log is left to the converters, which also read its tools, model and scores.
    """
    try:
        trace = _decode_candidate(data)
    except ValueError, RecursionError:
        if (lenient_trace := _decode_without_unknown_keys(data)) is None:
            return None
        trace = lenient_trace
    if trace.primary_label:
        return None
    if trace.stages is not None:
        return trace
    messages: Sequence[Message] | None = trace.messages
    if messages is None or trace.task_id is None or trace.stage_id or trace.response or trace.choices or trace.system:
        return None
    if trace.finish_reason or trace.stop_reason or trace.tool_calls:
        return None
    if messages and messages[-1].role != "assistant" and _may_have_separate_output(trace):
        return None
    has_unread_keys = needs_source_metadata or trace.instructions or trace.output or trace.response_body
    if has_unread_keys and not _has_native_fields(trace):
        return None
    if trace.trace_id is None:
        source_id = trace.traceId or trace.session_id or trace.conversation_id or trace.id or trace.custom_id
        trace.trace_id = source_id if type(source_id) in (str, int) else None
    if _is_normalized(messages):
        return trace
    if any(message.content is None and not message.tool_calls for message in messages):
        return None
    if any(map(_may_have_unread_keys, messages)) or _may_have_inline_results(data, messages):
        return None
    return _normalize_trace(trace, [_standardize_message(message) for message in messages])


def _decode_without_unknown_keys(data: bytes) -> _Candidate | None:
    """Decode a record that has keys of a logger's own, or return None if ignoring one could change its verdict."""
    if b'"task_id"' not in data and b'"stages"' not in data:
        return None
    try:
        record = msgspec.json.decode(data, type=dict[str, Any])
        if not remove_unknown_keys(record):
            return None
        return _decode_candidate(msgspec.json.encode(record))
    except ValueError, RecursionError:
        return None


def _normalize_trace(trace: Trace, messages: list[Message]) -> Trace:
    closing = messages[-1]
    if trace.ended and closing.role == "assistant" and closing.content and not strip_reasoning(closing.content):
        closing.content = None  # The trial ended during the model's reasoning, which must not count as a reply.
    return structs.replace(trace, stages=normalize_conversation(messages), messages=None, by_turn=True)


def _may_have_separate_output(trace: _Candidate) -> bool:
    """Return True if `trace` has a key beside `messages` under which loggers store the model's last output."""
    bodies = trace.output or trace.completion or trace.result
    return bool(bodies or trace.reply or trace.answer or trace.assistant or trace.final_answer or trace.final_output)


def _has_native_fields(trace: Trace) -> bool:
    """Return True if `trace` has fields that the converters would discard."""
    return bool(trace.metadata or trace.versions or trace.goal or trace.artifacts)


def _is_normalized(messages: Sequence[Message]) -> bool:
    """Return True if the grader's own reading of `messages` equals that of `normalize_conversation`.

    That holds if each call is directly followed by its result, and each turn ends with a text reply that is not only
    reasoning. The test is conservative: a False costs only time.
    """
    is_turn_complete = True
    remaining_messages = iter(messages)
    for message in remaining_messages:
        if message.role != "assistant":
            if not is_turn_complete or message.role not in _PROMPT_ROLES or not message.content:
                return False
            if message.content[0] == "<" and "<tool_response>" in message.content:
                return False
        elif message.tool_calls:
            is_turn_complete = False
            for call in message.tool_calls:
                result = next(remaining_messages, None)
                if result is None or result.role != "tool" or result.tool_call_id != call.id or result.content is None:
                    return False
        else:
            is_turn_complete = True
            if not message.content or message.function_call:
                return False
            if has_markup(message.content) and not strip_reasoning(message.content):
                return False
            if message.content[-1] in ")]" and is_printed_output(message.content):
                return False
    return is_turn_complete


def _may_have_unread_keys(message: Message) -> bool:
    """Return True if a field of `message` is empty that some logs store under another key, such as `args`."""
    role = get_role(message)
    if role == "tool":
        return message.tool_call_id is None
    if message.tool_calls:
        return False
    if message.function_call:
        return message.function_call.arguments is None or not message.function_call.name
    return role == "assistant" and not message.content


def _may_have_inline_results(data: bytes, messages: Sequence[Message]) -> bool:
    """Return True if the record `data` has no tool message, and may store each result in its call instead."""
    has_tool_message = any(message.role == "tool" for message in messages)
    return not has_tool_message and any(key in data for key in (b'"result"', b'"output"', b'"error"'))


def _standardize_message(message: Message) -> Message:
    """Return `message` with the standard role name, calls in `tool_calls` only, and one error flag."""
    role = get_role(message)
    if role == "tool":
        return standardize_result(message)
    calls = message.tool_calls or ([ToolCall(message.function_call)] if message.function_call else None)
    return Message(role, message.content, calls, name=message.name, generation=message.generation)
