"""Derives the calls and the reply of each turn from a conversation, whichever decoder read its messages."""

from collections.abc import Iterable

from msgspec import UNSET

from entc.traces.formats.fields import as_object, get_first
from entc.traces.formats.messages import STANDARD_ROLES, normalize_arguments, pair_calls_with_results
from entc.traces.formats.text_calls import convert_answered_calls
from entc.traces.key_validation import is_printed_output
from entc_runtime.traces.conversation import split_turns, sum_usage
from entc_runtime.traces.records import Message, StageLog, ToolCall, as_text, strip_reasoning

# These tools take only the answer, so the names of their parameters do not matter.
_ANSWER_TOOLS = frozenset(("final_answer", "final_result", "final_output", "submit_answer"))
_FINISHING_TOOLS = _ANSWER_TOOLS | {"submit", "finish", "mark_task_complete", "attempt_completion"}
_ANSWER_KEYS = ("answer", "final_answer", "response", "message", "result", "output", "text", "summary")
_PRINTED_OUTPUT_MESSAGE = (
    "the text of an assistant message is a printed or truncated API object, which may contain calls; log the object "
    "as JSON, for example with `model_dump()`"
)


def normalize_conversation(
    messages: list[Message], executed_calls: Iterable[ToolCall] = (), *, sums_usage: bool = True
) -> list[StageLog]:
    """Return one stage log for each user turn of `messages`, whose roles must have their standard names.

    A result belongs to the turn of its call, even if it arrives later. Reasoning is no part of a reply, and the
    answer passed to a finishing tool is. Missing and duplicate call ids in `messages` are replaced in place.
    `executed_calls` count as answered even without a result.
    Without `sums_usage`, the `usage` of each turn is left to the caller.
    """
    ordered_messages, pairs = _order_results(convert_answered_calls(messages))
    turns = split_turns(ordered_messages)
    calls = [call for turn in turns for call in turn.tool_calls_detail or ()]
    executed_ids = {request.id for request in executed_calls}
    for call, (request, result) in zip(calls, pairs, strict=True):
        if type(call.arguments) is not dict:
            call.arguments = normalize_arguments(call.arguments)
        call.result = UNSET if result is None or result.content is None else result.content
        # A run ends at a finishing tool, so a framework need not answer it.
        call.answered = result is not None or request.id in executed_ids or call.tool.lower() in _FINISHING_TOOLS
    for turn in turns:
        turn.agent_response = _build_reply(turn)
        if not turn.agent_response:  # The reply may be the text of a role that entc does not know.
            turn.reply_recorded = all(item.role in STANDARD_ROLES or not item.content for item in turn.messages or ())
        if any(item.role == "assistant" and is_printed_output(item.content) for item in turn.messages or ()):
            turn.read_errors = [*(turn.read_errors or ()), _PRINTED_OUTPUT_MESSAGE]
        _summarize_generations(turn, sums_usage=sums_usage)
    return turns


def _summarize_generations(turn: StageLog, *, sums_usage: bool) -> None:
    outputs = [message.generation for message in turn.messages or () if message.role == "assistant"]
    if generations := list(filter(None, outputs)):
        turn.stop_reason = outputs[-1].stop_reason if outputs[-1] else None
        if sums_usage:
            turn.usage = sum_usage([generation.usage for generation in generations if generation.usage])
        turn.seconds = sum(generation.seconds or 0 for generation in generations) or None


def _order_results(messages: list[Message]) -> tuple[list[Message], list[tuple[ToolCall, Message | None]]]:
    """Return `messages` with unique call ids and each result directly after its call, and the pairs of the two."""
    pairs = pair_calls_with_results(messages)
    recorded_ids: set[str | int | None] = set()
    assigned_ids: set[str | int] = set()
    for number, (call, result) in enumerate(pairs, 1):
        if not call.id or call.id in assigned_ids:
            recorded_ids = recorded_ids or {item.tool_call_id for item in messages} | {item.id for item, _ in pairs}
            call.id = f"call_{number}"
            while call.id in recorded_ids:
                call.id += "_"
        assigned_ids.add(call.id)
        if result:
            result.tool_call_id = call.id
            result.name = call.function.name
    results_by_call_id = {call.id: result for call, result in pairs if result}
    paired_object_ids = set(map(id, results_by_call_id.values()))
    ordered_messages = []
    for message in messages:
        if id(message) not in paired_object_ids:
            ordered_messages.append(message)
            for call in message.tool_calls or ():
                if call.id in results_by_call_id:
                    ordered_messages.append(results_by_call_id[call.id])
    return ordered_messages, pairs


def _build_reply(turn: StageLog) -> str:
    replies = []
    ends_with_call = False
    for message in turn.messages or ():
        if message.role != "assistant":
            continue
        if reply := strip_reasoning(as_text(message.content)) if message.content is not None else "":
            replies.append(reply)
        if reply or message.tool_calls:
            ends_with_call = bool(message.tool_calls)
    if ends_with_call and (answer := extract_submitted_answer(turn)):
        replies.append(answer)
    return "\n\n".join(replies)


def extract_submitted_answer(turn: StageLog) -> str:
    """Return the answer that the last call of `turn` passes to a finishing tool, or an empty string."""
    calls = [call for call in turn.tool_calls_detail or () if call.actor == "agent"]
    if not calls:
        return ""
    call = calls[-1]
    name = call.tool.lower()
    arguments = as_object(call.arguments)
    if name not in _FINISHING_TOOLS or call.success is False or not arguments:
        return ""
    if name in _ANSWER_TOOLS:
        return as_text(next(iter(arguments.values())) if len(arguments) == 1 else arguments.get("answer", arguments))
    return as_text(get_first(arguments, *_ANSWER_KEYS))
