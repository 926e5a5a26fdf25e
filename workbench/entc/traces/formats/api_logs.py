"""Records of the chat APIs: a complete transcript, or a request and its response."""

from typing import Any, get_args

from entc.traces.formats import anthropic, dialects, openai_chat, parts
from entc.traces.formats.content import extract_text
from entc.traces.formats.exchanges import Exchange
from entc.traces.formats.fields import (
    Json,
    UnknownFormatError,
    as_identifier,
    as_object,
    as_string,
    filter_objects,
    get_first,
    require_objects,
)
from entc.traces.formats.generations import annotate_output, convert_to_reasoning
from entc.traces.formats.messages import build_message, get_unanswered_messages, list_calls, parse_tool_schemas
from entc.traces.formats.responses import BEDROCK_NAME, GEMINI_NAME, find_response_reader, read_response_usage
from entc.traces.formats.run import Run
from entc.traces.formats.streams import assemble_stream
from entc.traces.stop_reasons import find_stop_reason
from entc_runtime.traces.records import EndReason, Message, as_text, decode_result, parse_result

_MESSAGE_KEYS = ("messages", "traj", "history", "conversation", "conversations", "contents", "input")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_TRACE_ID_KEYS = ("trace_id", "traceId", "session_id", "conversation_id", "id", "custom_id")
_TRACE_FIELDS = ("versions", "goal", "artifacts")
_REQUEST_KEYS = ("request", "responses_create_params", "request_body", "body")
_RESPONSE_KEYS = ("response", "response_body")
_OUTPUT_BODY_KEYS = ("output", "completion", "result")
_REPLY_KEYS = ("output", "completion", "reply", "assistant", "final_answer", "final_output")
_AMBIGUOUS_REPLY_KEYS = ("answer", "result")
"""Text under these may instead be an expected answer or a grade."""
_REQUEST_ID_KEYS = ("request_id", "requestId", "req_id")
_UNPLACED_CALLS_MESSAGE = (
    "the record has `tool_calls` beside its messages; log each call in the assistant message that requested it"
)
_SOURCE_KEYS = ("id", "custom_id", "instance_id", "reward")


def read_record(record: Json) -> Run | Exchange | None:
    """Read `record` as a complete run, or as an exchange that may be part of one. Return None if it is neither.

    Raises `UnknownFormatError` if it is malformed.
    """
    if "inputBodyJson" in as_object(record.get("input")):  # An entry of Bedrock's model invocation log.
        response_body = as_object(record.get("output")).get("outputBodyJson")
        record = {
            "request": record["input"]["inputBodyJson"],
            "response": response_body,
            "model": record.get("modelId"),
        }
    output_body = _find_output_body(record)
    request = _unwrap_body(get_first(record, *_REQUEST_KEYS) or (output_body and as_object(record.get("input"))))
    if _find_message_items(request) is None:
        request = record
    items = _find_message_items(request)
    nested_response = _unwrap_body(get_first(record, *_RESPONSE_KEYS))
    if output_body and not nested_response and items and items[-1].get("role") not in ("assistant", "model"):
        nested_response = output_body
    response = nested_response or (record if is_response(record) else {})
    response_reader = find_response_reader(response)
    if items is None and response_reader is None and not (nested_response.get("error") or _is_api_error(record)):
        return None

    dialect = _detect_dialect(request, items or [])
    history = _read_history(request, dialect, items or [])
    run = Run(_get_format_name(request, dialect))
    if response_reader:
        run.format = response_reader.format
        run.messages = annotate_output(response_reader.read_response(response), usage=read_response_usage(response))
    _set_run_details(run, record, request, response)
    if dialect.annotate_run:
        dialect.annotate_run(run, items or [])
    if not run.ended and record.get("response") and not response_reader:
        if type(record["response"]) is not str or nested_response or record["response"].startswith(("data:", "event:")):
            raise UnknownFormatError(
                "`response` is not a complete response; expected `choices`, `output` or `content` in it"
            )
        if get_unanswered_messages(history):
            run.messages = [build_message("assistant", record["response"])]
    if not history and not run.messages and not run.ended:
        raise UnknownFormatError("the conversation has no messages")

    if filter_objects(record.get("tool_calls")) and not list_calls(history + run.messages):
        run.read_errors = [*run.read_errors, _UNPLACED_CALLS_MESSAGE]
    is_unanswered = bool(history) and history[-1].role != "assistant"
    if is_unanswered and not run.messages and _may_have_separate_reply(record, history):
        run.reply_recorded = False

    is_request = request is not record or ("model" in record and run.task_id is None)
    is_exchange = response_reader or items is None or (is_request and is_unanswered)
    if is_exchange and "responses_create_params" not in record:
        exchange = _build_exchange(history, run, request, response)
        exchange.request_id = as_identifier(get_first(record, *_REQUEST_ID_KEYS))
        exchange.is_request = request is not record or "response" in record or bool(record.get("error"))
        return exchange
    _complete_transcript(run, history, record)
    return run


def read_request(request: Json) -> list[Message]:
    """Return the messages of the request body `request`, if any. Raises `UnknownFormatError` if one is malformed."""
    items = _find_message_items(request)
    return _read_history(request, _detect_dialect(request, items), items) if items else []


def is_response(item: Json) -> bool:
    """Return True if `item` is a response body of one of the APIs."""
    return find_response_reader(item) is not None


def _complete_transcript(run: Run, history: list[Message], record: Json) -> None:
    """Prepend `history` to `run`, and copy the fields of `record` that describe a whole conversation."""
    if "traj" in record and "info" in record:  # tau-bench does not show its user the text beside a call.
        history = [convert_to_reasoning(message) if message.tool_calls else message for message in history]
    run.messages = history + run.messages
    run.usages = [(len(run.messages), usage) for _, usage in run.usages]
    # A record's `stop_reason` may instead be a harness's word for how the episode ended.
    if (stop_reason := find_stop_reason(record)) != "aborted" or "finish_reason" in record:
        annotate_output(run.messages, stop_reason)
    if "task_id" in record:
        run.source_metadata = as_object(record.get("metadata")) | run.source_metadata
        run.trace_fields = {key: record[key] for key in _TRACE_FIELDS if type(record.get(key)) in (dict, list, str)}
        if type(run.trace_fields.get("versions", {})) is not dict:
            del run.trace_fields["versions"]


def _unwrap_body(value: Any) -> Json:
    """Return a request or response body, which proxies and batch files wrap and may store as JSON text."""
    body = _parse_body(value)
    return _parse_body(body.get("body")) or body


def _find_output_body(record: Json) -> Json:
    bodies = (as_object(record[key]) for key in _OUTPUT_BODY_KEYS if key in record)
    return next(filter(is_response, bodies), {})


def _may_have_separate_reply(record: Json, history: list[Message]) -> bool:
    """Return whether `record` has text beside its messages that may be the reply, and that `history` lacks."""
    replies = [message.content for message in history if message.role == "assistant" and message.content]
    keys = _REPLY_KEYS if replies else _REPLY_KEYS + _AMBIGUOUS_REPLY_KEYS
    return any((text := as_string(record.get(key))) and text not in replies for key in keys)


def _parse_body(value: Any) -> Json:
    value = decode_result(value) if as_string(value).startswith("{'") else parse_result(value)
    return value if type(value) is dict else assemble_stream(value) or {}


def _is_api_error(record: Json) -> bool:
    return record.keys() <= {"error", "type", "request_id"} and "message" in as_object(record.get("error"))


def _find_message_items(request: Json) -> list[Json] | None:
    for key in _MESSAGE_KEYS:
        value = request.get(key)
        if key in ("input", "contents") and type(value) is str:
            if "model" in request or "tools" in request or "previous_response_id" in request:
                return [{"role": "user", "content": value}]
        elif key in ("messages", "contents") and value is not None:
            return require_objects(parse_result(value), key)
        elif type(value) is list and (any(map(dialects.is_message, value)) or (key == "traj" and not value)):
            return require_objects(value, key)
    return None


def _detect_dialect(request: Json, items: list[Json]) -> dialects.Dialect:
    has_input_items = "input" in request and not any(key in request for key in _MESSAGE_KEYS if key != "input")
    return dialects.detect_dialect(items, dialects.OPENAI_RESPONSES if has_input_items else dialects.OPENAI_CHAT)


def _read_history(request: Json, dialect: dialects.Dialect, items: list[Json]) -> list[Message]:
    history = dialect.read_messages(items)
    instructions = get_first(request, *_SYSTEM_KEYS)
    if system_prompt := extract_text(as_object(instructions).get("parts") or instructions):
        history.insert(0, Message("system", system_prompt))
    return history


def _get_format_name(request: Json, dialect: dialects.Dialect) -> str:
    if dialect.name == parts.NAME and "contents" in request:
        return GEMINI_NAME
    if "toolConfig" in request:
        return BEDROCK_NAME
    return anthropic.NAME if "system" in request and dialect.name == openai_chat.NAME else dialect.name


def _build_exchange(history: list[Message], output: Run, request: Json, response: Json) -> Exchange:
    conversation = request.get("conversation") or response.get("conversation")
    conversation_id = as_string(as_object(conversation).get("id") or conversation)
    previous_response_id = as_string(request.get("previous_response_id") or response.get("previous_response_id"))
    return Exchange(
        history,
        output,
        previous_id=previous_response_id or conversation_id,
        continuation_ids=(as_string(response.get("id")), conversation_id),
    )


def _set_run_details(run: Run, record: Json, request: Json, response: Json) -> None:
    """Set the ids, model, tools, usage and end state of `run`."""
    labels = as_object(request.get("metadata")) | as_object(record.get("metadata")) | record
    run.task_id = as_identifier(labels.get("task_id"))
    run.trial = as_identifier(labels.get("trial"))
    run.model = as_string(
        get_first(response, "model", "modelVersion") or get_first(request, "model", "modelId") or record.get("model")
    )
    run.trace_id = as_identifier(get_first(labels, *_TRACE_ID_KEYS))
    run.source_metadata = {key: record[key] for key in _SOURCE_KEYS if type(record.get(key)) in (str, int, float)}
    run.add_tools(parse_tool_schemas(get_first(request, "tools", "functions") or response.get("tools")))
    run.add_tools(parse_tool_schemas(as_object(request.get("toolConfig")).get("tools")))
    run.add_usage(read_response_usage(response) or read_response_usage(record))
    if record.get("ended") in get_args(EndReason.__value__):
        run.ended = record["ended"]
        run.error = as_text(record.get("error") or None) or None
    elif error := response.get("error") or (not run.messages and _get_request_error(record, request)):
        run.set_provider_error(error)
    elif response.get("choices") == []:
        run.set_provider_error("the response has no choices")


def _get_request_error(record: Json, request: Json) -> Any:
    """Return the `error` of a logged request. That of a transcript is ignored, since it may be a grader's remark."""
    if record.get("traj") == []:  # tau-bench records a crashed run in this way.
        return as_object(record.get("info")).get("error")
    return record.get("error") if request is not record or _is_api_error(record) else None
