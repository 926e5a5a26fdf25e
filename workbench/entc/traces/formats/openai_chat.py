"""OpenAI Chat Completions, and the many logs that use its message format."""

from typing import Any

from entc.traces.formats.fields import Json, as_boolean, as_identifier, as_object, get_first, require_objects
from entc.traces.formats.generations import annotate_output
from entc.traces.formats.messages import (
    build_call,
    build_message,
    normalize_arguments,
    parse_role,
    standardize_result,
)
from entc.traces.key_validation import get_reasoning, has_error_flag, validate_message_keys
from entc.traces.stop_reasons import find_stop_reason
from entc_runtime.traces.records import Function, Message, ToolCall, parse_result

NAME = "openai_chat"

_CALL_LIST_KEYS = ("tool_calls", "toolCalls", "invalid_tool_calls")
_INLINE_RESULT_KEYS = ("result", "output", "error")


def read_messages(items: list[Json]) -> list[Message]:
    """Convert each of `items` to a message. Without tool messages, a result that is stored in its call becomes one."""
    messages = [read_message(item) for item in items]
    if any(message.role == "tool" for message in messages):
        return messages
    pairs = zip(items, messages, strict=True)
    return [part for item, message in pairs for part in (message, *_read_inline_results(item, message))]


def _read_inline_results(item: Json, message: Message) -> list[Message]:
    if not message.tool_calls:
        return []
    return [
        _read_result(request | {"tool_call_id": call.id, "name": call.function.name})
        for request, call in zip(_list_requests(item), message.tool_calls, strict=True)
        if get_first(request, *_INLINE_RESULT_KEYS) is not None
    ]


def read_message(item: Json, default_role: str | None = None) -> Message:
    """Convert `item` to a message, whose role is `default_role` if `item` has none."""
    validate_message_keys(item)
    role = parse_role(item.get("role") or default_role)
    if role == "tool":
        return _read_result(item)
    calls = [_read_call(request) for request in _list_requests(item)]
    if role != "assistant":
        return build_message(role, item.get("content"), calls)
    message = build_message(role, item.get("content") or item.get("refusal"), calls, get_reasoning(item))
    return annotate_output([message], find_stop_reason(item))[0]


def read_response(response: Json) -> list[Message]:
    """Return the message of the first choice of `response`. The agent did not act on the other choices."""
    choices = require_objects(response.get("choices"), "choices")
    if not choices:
        return []
    (output,) = require_objects([choices[0].get("message")], "choices[].message")
    return annotate_output([read_message(output, "assistant")], find_stop_reason(choices[0]))


def _list_requests(item: Json) -> list[Json]:
    requests = [
        request for key in _CALL_LIST_KEYS if item.get(key) for request in require_objects(parse_result(item[key]), key)
    ]
    function = item.get("function_call") or item.get("functionCall")
    # Some servers send `function_call` with empty fields in every message.
    if requests or not function or (type(function) is dict and not any(function.values())):
        return requests
    return [{"function": function}]


def _read_call(request: Json) -> ToolCall:
    function = as_object(get_first(request, "function", "custom")) or request
    arguments = get_first(function, "arguments", "args", "input", "parameters", "params")
    if (function.get("name") == "" and function is not request) or ("error" in request and not function.get("name")):
        # The model generated an empty name, which is graded like any other unknown tool.
        return ToolCall(Function("", normalize_arguments(arguments)), as_identifier(request.get("id")), "function")
    name = function.get("name") or get_first(request, "function", "toolName")
    return build_call(name, arguments, get_first(request, "id", "toolCallId"))


def _read_result(item: Json) -> Message:
    call_id: Any = get_first(item, "tool_call_id", "tool_call_ids", "toolCallId")
    if call_id is None and "requestor" in item:  # In other logs than tau2-bench's, `id` identifies the message.
        call_id = item.get("id")
    if type(call_id) is list:
        call_id = call_id[0] if call_id else None
    result = Message(
        "tool", get_first(item, "content", "result", "output"), tool_call_id=call_id, name=item.get("name")
    )
    result.is_error = has_error_flag(item) or as_boolean(get_first(item, "is_error", "isError"))
    result.status, result.error = item.get("status"), item.get("error")
    return standardize_result(result)
