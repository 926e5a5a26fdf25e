"""The Vercel AI SDK's `ModelMessage` and `UIMessage`."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from entc.traces.formats.fields import (
    Json,
    as_boolean,
    as_object,
    as_string,
    filter_objects,
    get_first,
    require_objects,
)
from entc.traces.formats.generations import annotate_output
from entc.traces.formats.messages import build_call, build_message, build_result, merge_output_items, parse_role
from entc_runtime.traces.records import Message, StopReason

NAME = "vercel_ai"

_OUTPUT_TYPES = ("text", "json", "content", "error-text", "error-json", "execution-denied")


def can_read(item: Json) -> bool:
    """Return True if the message `item` has one of the SDK's tool parts, or text that is still being streamed."""
    parts = filter_objects(get_first(item, "parts", "content"))
    return "toolInvocations" in item or any(_is_tool_part(part) or part.get("state") == "streaming" for part in parts)


def read_messages(items: list[Json]) -> list[Message]:
    """Convert `items` to messages, with a separate one for each tool result."""
    return [message for item in items for message in _read_message(item)]


def _is_tool_part(part: Json) -> bool:
    return as_string(part.get("type")).startswith(("tool-", "dynamic-tool"))


def _read_message(item: Json) -> list[Message]:
    role = parse_role(item.get("role"))
    content = get_first(item, "parts", "content")
    if "parts" not in item and (invocations := require_objects(item.get("toolInvocations"), "toolInvocations")):
        messages = [message for invocation in invocations for message in _read_invocation(invocation)]
        return [*messages, build_message(role, content)]
    if role not in ("assistant", "tool") or type(content) is not list:
        return [build_result(content) if role == "tool" else build_message(role, content)]
    parts = require_objects(content, "content")
    if any(part.get("type") == "step-start" for part in parts):
        steps = groupby(parts, lambda part: part.get("type") == "step-start")
        return [message for is_start, step in steps if not is_start for message in _read_step(step)]
    return merge_output_items([message for part in parts for message in _read_part(part)])


def _read_step(parts: Iterable[Json]) -> list[Message]:
    """Convert the `parts` of one model output in a `UIMessage`. The model saw no result before its last call."""
    messages = [message for part in parts for message in _read_part(part)]
    return merge_output_items(sorted(messages, key=lambda message: message.role == "tool"))


def _read_part(part: Json) -> list[Message]:
    part_type = as_string(part.get("type"))
    if not _is_tool_part(part):
        message = build_message("assistant", [part])
        stop_reason: StopReason | None = "aborted" if part.get("state") == "streaming" else None
        return annotate_output([message], stop_reason) if message.content or message.generation else []
    if "state" in part or part_type == "tool-invocation":
        (invocation,) = require_objects([part.get("toolInvocation", part)], "toolInvocation")
        return _read_invocation({"toolName": part_type.removeprefix("tool-")} | invocation)
    if part_type in ("tool-result", "tool-error"):
        return [_read_result(part)]
    return [] if part_type.startswith("tool-approval-") else [_read_call(part)]


def _read_invocation(part: Json) -> list[Message]:
    """Convert a part of a `UIMessage`, which has both a call and, in a final `state`, its result."""
    state, call_id = part.get("state"), part.get("toolCallId")
    messages = [_read_call(part)]
    if state in ("output-error", "output-denied"):
        messages.append(build_result(part.get("errorText") or state, call_id, is_error=True))
    elif state in ("output-available", "result") and not part.get("preliminary"):
        messages.append(build_result(get_first(part, "output", "result"), call_id))
    return messages


def _read_call(part: Json) -> Message:
    call = build_call(part.get("toolName"), get_first(part, "input", "args", "rawInput"), part.get("toolCallId"))
    return Message("assistant", None, [call])


def _read_result(part: Json) -> Message:
    content: Any = get_first(part, "output", "result", "error")
    is_error = True if part["type"] == "tool-error" else as_boolean(part.get("isError"))
    output = as_object(part.get("output"))
    if output.get("type") in _OUTPUT_TYPES:
        content = get_first(output, "value", "reason")
        if output["type"].startswith(("error-", "execution-denied")):
            is_error = True
    return build_result(content, part.get("toolCallId"), part.get("toolName"), is_error=is_error)
