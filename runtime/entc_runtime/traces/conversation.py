"""Splits a recorded conversation into the logs of a task's stages."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from msgspec import structs

from entc_runtime.answers.text import normalize_text
from entc_runtime.errors import UndecidedError
from entc_runtime.traces.records import (
    LoggedCall,
    Message,
    StageLog,
    ToolCall,
    Trace,
    as_text,
    get_success_flag,
    has_markup,
    strip_reasoning,
)

type _PendingCalls = list[tuple[str | int | None, LoggedCall]]
"""The calls that have no result yet, each with its id."""

_ROLE_ALIASES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool", "developer": "system"}
_CANONICAL_ROLES = frozenset(("system", "user", "assistant", "tool"))


def get_stage_logs(trace: Trace, prompts: Sequence[str], history: Sequence[Message] = ()) -> Sequence[StageLog | None]:
    """Return the log in `trace` of each stage, or None for a stage that was not reached.

    Args:
        trace: The recorded trial.
        prompts: The `user_says` of each stage.
        history: The task's scripted messages before stage 1. If the conversation starts with them, they are omitted.

    Raises:
        UndecidedError: `trace` cannot be matched to the stages, or one of its logs has `read_errors`.
    """
    if trace.stages:
        logs = trace.stages
        if trace.by_turn:
            logs = _group_turns_by_stage(_remove_history_turns(logs, history) if history else logs, prompts)
    elif messages := trace.messages:
        if history:
            messages = remove_history(messages, history)
        if len(prompts) > 1:
            logs = _group_turns_by_stage(split_turns(messages), prompts)
        elif (only_log := read_messages(1, messages)).read_errors:
            logs = [only_log]
        else:
            return (only_log,)
    else:
        logs = []
    logs_by_stage: list[StageLog | None] = [None] * len(prompts)
    for log in logs:
        if not 1 <= log.stage_id <= len(prompts) or logs_by_stage[log.stage_id - 1]:
            stage_ids = [log.stage_id for log in logs]
            message = f"the trace has stages {stage_ids}, but the task's are 1 to {len(prompts)}"
            raise UndecidedError(message, kind="invalid_trace")
        complete_log = _fill_in_from_messages(log, history) if log.messages else log
        if complete_log.read_errors:
            raise UndecidedError(complete_log.read_errors[0], kind="invalid_trace")
        logs_by_stage[log.stage_id - 1] = complete_log
    return logs_by_stage


def get_turn_logs(trace: Trace) -> Sequence[StageLog]:
    """Return the stage logs of `trace`, or one log for each of its turns. Raises `UndecidedError` for `read_errors`."""
    if trace.stages:
        logs = [_fill_in_from_messages(log, ()) if log.messages else log for log in trace.stages]
    else:
        logs = split_turns(trace.messages) if trace.messages else []
    for log in logs:
        if log.read_errors:
            raise UndecidedError(log.read_errors[0], kind="invalid_trace")
    return logs


def get_role(message: Message) -> str:
    """Return the role of `message` in lower case, with other formats' names translated to OpenAI's."""
    if (role := message.role) in _CANONICAL_ROLES:
        return role
    role = role.lower()
    return _ROLE_ALIASES.get(role, role)


def _find_turn_starts(messages: list[Message]) -> list[int]:
    """Return the index in `messages` at which each turn starts.

    Each user message starts a turn, unless it follows the user's own tool calls: those start the turn instead. Messages
    before the first user message belong to the first turn.
    """
    starts = []
    follows_user_call = False
    for index, message in enumerate(messages):
        role = get_role(message)
        if role == "user" and not follows_user_call:
            starts.append(index)
        if role != "tool":
            follows_user_call = role == "user" and bool(message.tool_calls)
    return [0, *starts[1:]]


def split_turns(messages: list[Message]) -> list[StageLog]:
    """Return one log for each turn of `messages`."""
    bounds = pairwise([*_find_turn_starts(messages), len(messages)])
    return [read_messages(number, messages[start:end]) for number, (start, end) in enumerate(bounds, 1)]


def read_messages(stage_id: int, messages: list[Message]) -> StageLog:
    """Return the log of stage `stage_id` with the calls, results and replies in `messages`.

    The reply is all the text of the assistant's messages, including those that also request calls.
    """
    calls: list[LoggedCall] = []
    replies: list[str] = []
    # Some logs reuse call ids or omit them, so a result is matched to the latest message's calls first.
    latest_calls: _PendingCalls = []
    earlier_calls: _PendingCalls = []
    log = StageLog(stage_id, None, calls, None, messages)
    for message in messages:
        role = message.role
        if role not in _CANONICAL_ROLES:
            role = get_role(message)
        content = message.content
        if role == "tool":
            call: LoggedCall | None
            # Results usually arrive in call order, which needs no search.
            if (
                latest_calls
                and latest_calls[0][0] == (message.tool_call_id or 0)
                and (message.name is None or message.name == latest_calls[0][1].tool)
            ):
                call = latest_calls.pop(0)[1]
            elif not (call := _pop_matching_call(latest_calls, message) or _pop_matching_call(earlier_calls, message)):
                log.read_errors = log.read_errors or []
                log.read_errors.append(_describe_orphan_result(message))
                continue
            call.result = as_text(content) if type(content) is list else content
            if message.is_error is not None or message.status is not None or message.error is not None:
                call.success = get_success_flag(message)
            continue
        if content is None:
            pass
        elif role == "assistant":
            if text := content if type(content) is str else as_text(content):
                replies.append(text)
        elif role == "user" and log.user_says is None:
            log.user_says = content if type(content) is str else as_text(content)
        if requests := message.tool_calls or (message.function_call and [ToolCall(message.function_call)]):
            if latest_calls:
                earlier_calls += latest_calls
                latest_calls = []
            for request in requests:
                call = LoggedCall(request.function.name, request.function.arguments)
                if role == "user":
                    call.actor = "user"
                calls.append(call)
                latest_calls.append((request.id, call))
    log.agent_response = reply = "\n\n".join(replies)
    if len(replies) > 1 and has_markup(reply):
        # An unbalanced tag must not extend over the other messages.
        log.agent_response = "\n\n".join(filter(None, map(strip_reasoning, replies)))
    return log


def _describe_orphan_result(result: Message) -> str:
    name = f" of `{result.name:.80}`" if result.name else ""
    call_id = f" with the call id `{result.tool_call_id!s:.80}`" if result.tool_call_id else ""
    return f"a tool result{name}{call_id} answers no call; log the message that requested it, with its `tool_calls`"


def _fill_in_from_messages(log: StageLog, history: Sequence[Message]) -> StageLog:
    """Return `log` with the calls in its messages if it records none, and then also the reply if it records none."""
    if log.tool_calls_detail is not None:
        return log
    parsed = read_messages(log.stage_id, remove_history(log.messages or [], history))
    return structs.replace(
        log,
        tool_calls_detail=parsed.tool_calls_detail,
        agent_response=parsed.agent_response if log.agent_response is None else log.agent_response,
        read_errors=log.read_errors or parsed.read_errors,
    )


def remove_history(messages: list[Message], history: Sequence[Message]) -> list[Message]:
    """Return `messages` without `history` if, system messages aside, they start with it and then continue."""
    dialogue = [message for message in messages if get_role(message) != "system"]
    if len(dialogue) <= len(history) or not all(map(_is_same_message, dialogue, history, strict=False)):
        return messages
    scripted_ids = set(map(id, dialogue[: len(history)]))
    return [message for message in messages if id(message) not in scripted_ids]


def _is_same_message(actual: Message, expected: Message) -> bool:
    if actual.tool_calls or actual.function_call or get_role(actual) != expected.role:
        return False
    return _normalize_prompt(as_text(actual.content)) == _normalize_prompt(as_text(expected.content))


def _remove_history_turns(turns: list[StageLog], history: Sequence[Message]) -> list[StageLog]:
    """Return `turns` without the messages of `history`, and without the turns that consist of them."""
    messages = [message for turn in turns for message in turn.messages or ()]
    remaining_messages = remove_history(messages, history)
    if remaining_messages is messages:
        return turns
    first_turn, *later_turns = turns[sum(message.role == "user" for message in history) :] or turns[-1:]
    later_count = sum(len(turn.messages or ()) for turn in later_turns)
    first_messages = remaining_messages[: len(remaining_messages) - later_count]
    own_ids = set(map(id, first_turn.messages or ()))
    if any(id(message) not in own_ids and get_role(message) != "system" for message in first_messages):
        return [*split_turns(first_messages), *later_turns]  # The agent acted before the next user message.
    reply = first_turn.agent_response or ""
    if len(first_messages) < len(own_ids):  # The turn itself starts with scripted messages.
        for message in history:
            reply = reply.removeprefix(as_text(message.content)).lstrip()
    return [structs.replace(first_turn, messages=first_messages, agent_response=reply), *later_turns]


def _pop_matching_call(pending: _PendingCalls, result: Message) -> LoggedCall | None:
    """Remove and return the call of `result`: by id if both have one, then by tool name and then by position."""
    result_id = result.tool_call_id
    indexes = [index for index, (call_id, _) in enumerate(pending) if result_id and call_id == result_id]
    if not indexes:
        indexes = [index for index, (call_id, _) in enumerate(pending) if not result_id or not call_id]
    indexes = [index for index in indexes if pending[index][1].tool == result.name] or indexes
    return pending.pop(indexes[0])[1] if indexes else None


def _group_turns_by_stage(turns: list[StageLog], prompts: Sequence[str]) -> list[StageLog]:
    if not turns:
        return []
    starts = [0] if len(prompts) == 1 else _find_stage_starts(turns, prompts)
    # Calls before the first prompt count for stage 1, but replies before it are not answers to it.
    turns = [*(structs.replace(turn, agent_response="") for turn in turns[: starts[0]]), *turns[starts[0] :]]
    bounds = pairwise([0, *starts[1:], len(turns)])
    return [_merge_turns(number, turns[start:end]) for number, (start, end) in enumerate(bounds, 1)]


def _find_stage_starts(turns: list[StageLog], prompts: Sequence[str]) -> list[int]:
    """Return the index in `turns` at which each stage that was reached starts: by its prompt, or else by position."""
    expected = [_normalize_prompt(prompt) for prompt in prompts]
    starts: list[int] = []
    for index, turn in enumerate(turns):
        if len(starts) < len(expected) and _normalize_prompt(turn.user_says or "") == expected[len(starts)]:
            starts.append(index)
    if len(starts) == len(prompts):
        return starts
    if len(turns) == len(prompts):
        return list(range(len(turns)))
    if starts and starts[-1] == len(turns) - 1:
        return starts  # The conversation ended early: there is no later turn that could be a reworded prompt.
    raise UndecidedError(
        f"the conversation's {len(turns)} user messages cannot be matched to the task's {len(prompts)} stages",
        kind="invalid_trace",
    )


def _normalize_prompt(text: str) -> str:
    return "".join(normalize_text(text).split())


def _merge_turns(stage_id: int, turns: list[StageLog]) -> StageLog:
    if len(turns) == 1 and turns[0].tool_calls_detail is not None:
        return structs.replace(turns[0], stage_id=stage_id)
    return structs.replace(
        turns[0],
        stage_id=stage_id,
        tool_calls_detail=[call for turn in turns for call in turn.tool_calls_detail or ()],
        agent_response="\n\n".join(turn.agent_response for turn in turns if turn.agent_response),
        messages=[message for turn in turns for message in turn.messages or ()] or None,
        usage=sum_usage([turn.usage for turn in turns if turn.usage]),
        seconds=sum(turn.seconds or 0 for turn in turns) or None,
        stop_reason=next((turn.stop_reason for turn in reversed(turns) if turn.stop_reason), None),
        read_errors=[error for turn in turns for error in turn.read_errors or ()] or None,
        reply_recorded=all(turn.reply_recorded for turn in turns),
    )


def sum_usage(usages: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Return the total of each count in `usages`, or None if there is no count."""
    totals: dict[str, Any] = {}
    for usage in usages:
        totals |= {name: totals.get(name, 0) + count for name, count in usage.items() if type(count) in (int, float)}
    return totals or None
