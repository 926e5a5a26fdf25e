"""The trace format: the record of an agent's messages and calls in one trial."""

import re
from collections.abc import Sequence
from typing import Any, Literal
lazy import ast

from msgspec import UNSET, DecodeError, Struct, json

from entc_runtime.answers.model_reader import Extraction
from entc_runtime.state.tables import Change
from entc_runtime.traces.error_forms import is_error_object, is_error_text, is_failure_status, may_be_error_json
lazy from entc_runtime.traces.markup import find_calls, remove_calls, split_reasoning

type Actor = Literal["agent", "user", "setup"]
type Outcome = Literal["done", "refused", "asked", "failed"]
"""What a reply claims about the request."""
type StopReason = Literal["finished", "truncated", "filtered", "aborted"]
"""Why a model stopped generating, independent of the provider."""
type EndReason = Literal["step_limit", "invalid_message", "provider_error", "unfinished", "invalidated", "user_gave_up"]
"""Why a trial ended early or is void. Only `step_limit` and `invalid_message` are the agent's failures."""

MAX_PYTHON_LITERAL_LENGTH = 20_000
MAX_WRAPPER_DEPTH = 5

_encode_json = json.Encoder().encode
_decode_json = json.Decoder().decode
_decode_json_object = json.Decoder(dict[str, Any]).decode
_find_tag_start = re.compile(r"<[^\s\d$]").search
_WRAPPED_RESULT_KEYS = ({"result"}, {"output"}, {"content"}, {"content", "isError"}, {"content", "name"})
"""The keys of an object with which a client wraps whatever a tool returns."""
_TEXT_PART_TYPES = ("text", "input_text", "output_text")
_NON_TEXT_PART_TYPES = ("image_url", "input_audio", "file", "refusal", "thinking", "reasoning", "redacted_thinking")


class Function(Struct, gc=False):
    """The tool and the arguments of a call in a chat message."""

    name: str
    arguments: Any = None


class ToolCall(Struct, gc=False, omit_defaults=True):
    """An entry of a chat message's `tool_calls`."""

    function: Function
    id: str | int | None = None
    type: str | None = None


class Generation(Struct, gc=False, omit_defaults=True):
    """What is known of the model request that produced an assistant message."""

    reasoning: str | None = None
    """The text that the model wrote, but that the user did not see."""
    stop_reason: StopReason | None = None
    usage: dict[str, int] | None = None
    seconds: float | None = None


class Message(Struct, gc=False, omit_defaults=True):
    """A message in OpenAI's chat format, with the error flags of other formats: `is_error`, `status` and `error`."""

    role: str
    content: Any = None
    tool_calls: list[ToolCall] | None = None
    function_call: Function | None = None
    tool_call_id: str | int | None = None
    name: str | None = None
    is_error: bool | None = None
    status: Any = None
    error: Any = None
    generation: Generation | None = None


class LoggedCall(Struct, gc=False, omit_defaults=True):
    """A recorded call. If it has neither `success` nor `result`, replay determines its outcome."""

    tool: str
    arguments: Any = None
    """An object, or the unparsed text that the model wrote."""
    success: bool | None = None
    """The log's own flag, or None if it has none."""
    result: Any = UNSET
    actor: Actor = "agent"
    changes: list[Change] | None = None
    """The rows that a backend's tool changed. If they are recorded, grading does not execute the call again."""
    answered: bool = True
    """False if the call was read from a conversation in which no tool message answers it, so it may not have run."""


class Ruling(Struct, gc=False):
    """A judge's decision on one rubric."""

    holds: bool
    reason: str


class StageLog(Struct, gc=False, omit_defaults=True):
    """The record of one stage. `stage_id` counts from 1."""

    stage_id: int
    user_says: str | None = None
    tool_calls_detail: list[LoggedCall] | None = None
    agent_response: str | None = None
    messages: list[Message] | None = None
    """The stage's part of the conversation."""
    selected_domain: list[str] | str | None = None
    selected_tools: list[str] | None = None
    stage1_thought: str | None = None
    stage2_thought: str | None = None
    reflection: str | None = None
    answers: dict[str, Any] | None = None
    database_state_change: list[Change] | None = None
    context: Any = None
    """The model's complete input, if it includes more than `messages`."""
    judgements: dict[str, bool | None] | None = None
    """The verdict on each `judge` evaluator by id, or None if the judge failed."""
    cut_short: bool | None = None
    """Whether the trial's `ended` interrupted this stage. If None, it is inferred from the log."""
    usage: dict[str, Any] | None = None
    seconds: float | None = None
    evaluation_result: Any = None
    outcome: Outcome | None = None
    stop_reason: StopReason | None = None
    """Why the agent's last generation in the stage stopped, if that is known."""
    extractions: dict[str, Extraction] | None = None
    """What a model read from the reply, by a hash of its whole input."""
    rulings: dict[str, Ruling] | None = None
    """The decisions of a judge, by a hash of its whole input."""
    read_errors: list[str] | None = None
    """Evidence that the log is incomplete, such as a tool result that answers no call. The trial is then undecided."""
    reply_recorded: bool = True
    """False if the source has the calls but not the reply, as tool spans do. A check of the reply is then undecided."""
    reference_dates: list[str] | None = None
    """The dates that a backend computed for the reference when this stage ran. They can depend on the day."""


class _HasSource:
    """Holds the record that a trace was decoded from, in a slot that is neither serialized nor copied."""

    __slots__ = ("source",)
    source: bytes
    """Unset, unless the reader knows that nothing will modify the trace."""


class Trace(Struct, _HasSource, gc=False, omit_defaults=True):
    """The record of one trial, as stage logs or as one conversation."""

    task_id: str | int | None = None
    trial: int | str | None = None
    stages: list[StageLog] | None = None
    messages: list[Message] | None = None
    by_turn: bool = False
    """Whether `stages` holds one log per user turn, which must still be matched to the task's stages."""
    ended: EndReason | None = None
    error: Any = None
    """A description of the error that ended the trial."""
    versions: dict[str, Any] | None = None
    goal: Any = None
    artifacts: Any = None
    metadata: Any = None
    trace_id: str | int | None = None
    """The id that the source log gives the conversation."""


def parse_arguments(arguments: Any) -> dict[str, Any] | None:
    """Return `arguments`, an object or its JSON text, as an object, or None if it is neither. Empty text is `{}`."""
    if type(arguments) is str:
        try:
            return _decode_json_object(arguments)
        except DecodeError, RecursionError, UnicodeError:
            return {} if arguments.strip() in ("", "null") else None
    if type(arguments) is dict:
        return arguments
    return {} if arguments is None else None


def parse_result(result: Any) -> Any:
    """Return `result` decoded if it is the JSON text of an object or a list, and otherwise unchanged."""
    if type(result) is str and result.lstrip()[:1] in ("{", "["):
        try:
            return _decode_json(result)
        except DecodeError, RecursionError, UnicodeError:
            pass
    return result


def decode_result(result: Any) -> Any:
    """Return the value in `result`, if that is JSON text, the `str` of a Python container, or a list of text parts."""
    if type(result) is list and result and type(result[0]) is dict and result[0].get("type") == "text":
        result = as_text(result)
    if type(result) is not str:
        return result
    try:
        return _decode_json(result)
    except DecodeError, RecursionError, UnicodeError:
        return _parse_python_literal(result.strip())


def _parse_python_literal(text: str) -> Any:
    if len(text) > MAX_PYTHON_LITERAL_LENGTH or not text.startswith(("{'", "[", "None", "True", "False")):
        return text
    try:
        return json.decode(json.encode(ast.literal_eval(text)))
    except ValueError, TypeError, SyntaxError, MemoryError, RecursionError:
        return text


def is_error(result: Any, depth: int = 1) -> bool:
    """Return whether the tool result `result`, which is at nesting level `depth`, has a recognised error form.

    It may be JSON-encoded or a printed Python value, be wrapped by a client, or be the first content part.
    """
    if type(result) is str:
        result = result.lstrip()
        if not result.startswith(("{", "[")):
            if result.startswith('"') and "\\" in result and (decoded := decode_result(result)) != result:
                return depth < MAX_WRAPPER_DEPTH and is_error(decoded, depth + 1)
            return is_error_text(result)
        if not may_be_error_json(result):
            return False
        result = decode_result(result)
    if type(result) is dict and is_error_object(result):
        return True
    wrapped_result = _get_wrapped_result(result)
    return wrapped_result is not None and depth < MAX_WRAPPER_DEPTH and is_error(wrapped_result, depth + 1)


def _get_wrapped_result(value: Any) -> Any:
    """Return the result inside `value`, if that is a client's wrapper, a content part or a list of them."""
    part = value[0] if type(value) is list and value else value
    if _is_content_part(part):
        return part.get("text")
    if type(value) is dict and value.keys() in _WRAPPED_RESULT_KEYS:
        return value.get("content", next(iter(value.values())))
    return None


def get_success_flag(result: Message) -> bool | None:
    """Return whether the flags of the tool message `result` report a success, or None if it has no flag."""
    if result.is_error or result.error or is_failure_status(result.status):
        return False
    if result.is_error is False or result.error is False:
        return True
    # LangChain's `status` defaults to `success`, even if the tool returns an error as its result.
    return True if result.status == "success" and not is_error(result.content) else None


def has_markup(text: str) -> bool:
    """Return whether `text` may contain reasoning or tool call markup. False is certain."""
    if "<" in text and _find_tag_start(text):
        return True
    return ("[" in text and "[T" in text) or "◁" in text or text.startswith(("analysis", "functools["))


def strip_reasoning(text: str) -> str:
    """Return `text` without its marked reasoning."""
    return split_reasoning(text).content if has_markup(text) else text


def extract_reply(text: str) -> str:
    """Return `text` without marked reasoning and tool calls. If it has neither, the same object is returned."""
    return remove_calls(split_reasoning(text).content) if has_markup(text) else text


def find_tool_calls_in_text(text: str) -> Sequence[tuple[str, str]]:
    """Return the tool name and the text of each call in `text` that the model's server failed to parse."""
    # A search for one character is many times faster than one for several.
    may_have_untagged_call = (
        ('"' in text and '":' in text)
        or ("]" in text and ")]" in text)
        or ("_" in text and "tool_c" in text)
        or "Input:" in text
        or "✿" in text
    )
    return find_calls(strip_reasoning(text)) if may_have_untagged_call or has_markup(text) else ()


def as_text(value: Any) -> str:
    """Return `value`, a tool result or a message's content, as the text that a model receives."""
    if type(value) is str:
        return value
    if value is None or value is UNSET:
        return ""
    if type(value) is list and value and all(map(_is_content_part, value)):
        return "\n".join(part["text"] for part in value if part["type"] in _TEXT_PART_TYPES and "text" in part)
    return _encode_json(value).decode()


def _is_content_part(part: Any) -> bool:
    if type(part) is not dict:
        return False
    part_type = part.get("type")
    return part_type in _NON_TEXT_PART_TYPES or (part_type in _TEXT_PART_TYPES and type(part.get("text")) is str)
