"""OpenAI Responses, in which a conversation is a flat list of items."""

from entc.traces.formats import openai_chat
from entc.traces.formats.content import reject_unread_call
from entc.traces.formats.fields import Json, as_object, as_string, get_first, require_objects
from entc.traces.formats.generations import annotate_output
from entc.traces.formats.messages import append_message, build_call, build_message, build_result
from entc.traces.stop_reasons import map_response_status
from entc_runtime.traces.records import Message, as_text

NAME = "openai_responses"

_OUTPUT_SUFFIXES = ("_call_output", "_call_result")
_ARGUMENT_KEYS = ("arguments", "input", "action", "actions", "operation")
_RESULT_KEYS = ("output", "outputs", "result", "results")


def can_read(item: Json) -> bool:
    """Return True if `item` is a reasoning, compaction, call or call output item."""
    item_type = as_string(item.get("type"))
    return "role" not in item and (
        item_type in ("reasoning", "compaction") or item_type.endswith(("_call", *_OUTPUT_SUFFIXES))
    )


def read_messages(items: list[Json]) -> list[Message]:
    """Convert `items` to messages, skipping items of unknown types that contain no call."""
    messages: list[Message] = []
    for item in items:
        item_type = as_string(item.get("type"))
        if item_type.endswith("_call"):
            _append_call(messages, item, item_type)
        elif item_type.endswith(_OUTPUT_SUFFIXES):
            if item.get("status") in ("in_progress", "incomplete") and not item.get("output"):
                continue
            is_error = True if item.get("status") == "failed" else None
            call_id = get_first(item, "call_id", "callId")
            messages.append(build_result(item.get("output"), call_id, item.get("name"), is_error=is_error))
        elif item_type == "message" or not item_type or "role" in item:
            message = openai_chat.read_message(item)
            append_message(messages, annotate_output([message], map_response_status(item.get("status")))[0])
        elif item_type == "reasoning":
            if (message := build_message("assistant", [item])).generation:
                append_message(messages, message)
        elif item_type != "mcp_approval_request":  # An approved call has its own `mcp_call` item.
            reject_unread_call(item)
    return messages


def read_response(response: Json) -> list[Message]:
    """Convert the `output` items of `response` to messages."""
    messages = read_messages(require_objects(response.get("output"), "output"))
    if response.get("error"):
        return messages
    reason = as_object(response.get("incomplete_details")).get("reason")
    return annotate_output(messages, map_response_status(response.get("status"), reason))


def _append_call(messages: list[Message], item: Json, item_type: str) -> None:
    is_client_tool = item_type in ("function_call", "custom_tool_call")
    name = item.get("name") if is_client_tool or item_type == "mcp_call" else item_type.removesuffix("_call")
    arguments = get_first(item, *_ARGUMENT_KEYS)
    if arguments is None:
        arguments = {key: item[key] for key in ("queries", "code") if key in item} or None
    call = build_call(name, arguments, get_first(item, "call_id", "callId" if is_client_tool else "id"))
    request = Message("assistant", None, [call])
    error, status = item.get("error"), item.get("status")
    if is_client_tool or "call_id" in item:
        append_message(messages, annotate_output([request], "aborted" if status == "incomplete" else None)[0])
        return
    append_message(messages, request)
    # The provider executed this tool, so the same item contains its result.
    output = get_first(item, *_RESULT_KEYS)
    if error or status in ("failed", "incomplete"):
        cause = as_object(error).get("message") or as_text(error) or output
        messages.append(build_result(cause, call.id, name, is_error=True))
    elif output is not None or status == "completed":
        messages.append(build_result(output, call.id, name, is_error=False))
    elif not status:
        messages.append(build_result(None, call.id, name))
