"""pydantic-ai's message history, as `all_messages_json` writes it."""

from datetime import timedelta

import msgspec

from entc.traces.formats.content import reject_unread_call
from entc.traces.formats.fields import Json, as_identifier, as_string, require_objects
from entc.traces.formats.generations import annotate_output, convert_to_reasoning, read_usage
from entc.traces.formats.messages import build_call, build_message, build_result, merge_output_items
from entc.traces.formats.run import Run
from entc.traces.stop_reasons import find_stop_reason
from entc_runtime.traces.records import Message

NAME = "pydantic_ai"

_ROLE_BY_PART_KIND = {"system-prompt": "system", "user-prompt": "user", "text": "assistant"}
_ERROR_FLAG_BY_OUTCOME = {"success": False, "failed": True, "denied": True, "retried": True, "skipped": True}


def can_read(item: Json) -> bool:
    """Return True if `item` is a `ModelRequest` or a `ModelResponse`."""
    return item.get("kind") in ("request", "response") and "parts" in item


def read_messages(items: list[Json]) -> list[Message]:
    """Convert `items` to messages."""
    instructions = as_string(items[0].get("instructions"))
    messages = [Message("system", instructions)] if instructions else []
    for item in items:
        parts = require_objects(item.get("parts"), "parts")
        if messages and messages[-1].role == "assistant" and any(map(_is_output_rejection, parts)):
            messages[-1] = convert_to_reasoning(messages[-1])  # The user never saw the rejected output.
        item_messages = merge_output_items([message for part in parts for message in _read_part(part)])
        if item.get("kind") == "response":
            stop_reason = find_stop_reason(item) if item.get("state", "complete") == "complete" else "aborted"
            annotate_output(item_messages, stop_reason, read_usage(item.get("usage")), _read_seconds(item))
        messages += item_messages
    return messages


def annotate_run(run: Run, items: list[Json]) -> None:
    """Set the model and the trace id of `run` from `items`."""
    for item in items:
        run.model = as_string(item.get("model_name")) or run.model
        run.trace_id = run.trace_id or as_identifier(item.get("conversation_id") or item.get("run_id"))


def _is_output_rejection(part: Json) -> bool:
    return part.get("part_kind") in ("retry-feedback", "retry-prompt") and not part.get("tool_name")


def _read_part(part: Json) -> list[Message]:
    kind, content = as_string(part.get("part_kind")), part.get("content")
    name, call_id = part.get("tool_name"), part.get("tool_call_id")
    if kind in _ROLE_BY_PART_KIND:
        return [build_message(_ROLE_BY_PART_KIND[kind], content)]
    if kind == "thinking":
        return [build_message("assistant", None, reasoning=as_string(content))]
    if kind.endswith("tool-call"):
        return [Message("assistant", None, [build_call(name, part.get("args") or {}, call_id)])]
    if kind.endswith("tool-return"):
        if part.get("outcome") == "interrupted":  # A substitute for the result of a call that may have taken effect.
            return []
        is_error = _ERROR_FLAG_BY_OUTCOME.get(as_string(part.get("outcome")))
        return [build_result(content, call_id, name, is_error=is_error, may_be_default=True)]
    if kind == "retry-prompt" and name:
        return [build_result(content, call_id, name, is_error=True)]
    reject_unread_call(part | {"type": kind})
    return []


def _read_seconds(response: Json) -> float | None:
    try:
        return msgspec.convert(response.get("duration"), timedelta, strict=False).total_seconds()
    except msgspec.ValidationError:
        return None
