"""Orders the steps of a trace as one conversation.

Calls come from every model span and every tool span, each once. Turns and replies come only from the main agent,
which is the one that talks to the user.
"""

from itertools import pairwise
from operator import attrgetter, itemgetter

from msgspec import Struct

from entc.traces.formats import smolagents
from entc.traces.formats.exchanges import Exchange
from entc.traces.formats.fields import UnknownFormatError, as_string
from entc.traces.formats.generations import TokenUsage, convert_to_reasoning
from entc.traces.formats.messages import (
    append_message,
    build_result,
    get_unanswered_messages,
    list_calls,
    merge_messages,
    pair_calls_with_results,
)
from entc.traces.formats.run import Run
from entc.traces.formats.span_tree import TraceSteps
from entc.traces.formats.spans import Span
from entc.traces.formats.steps import ModelStep, ToolStep
from entc_runtime.traces.records import Message, ToolCall, find_tool_calls_in_text

type _Thread = list[ModelStep]
"""The requests that extend one history."""
type _TimedMessage = tuple[int, Message]

_USER_MESSAGE, _CALL, _REPLY = range(3)
"""The order of items with the same time."""
_get_order = itemgetter(0, 1)
_get_request_time = attrgetter("request_time")


class _TimedCall(Struct, eq=False, gc=False):
    time: int
    request: ToolCall
    result: Message | None
    request_time: int = 0
    """The start of the model span that requested the call."""
    batch: Message | None = None
    """The model's message that requested the call, with any others."""
    output: Message | None = None
    """The model's message, if this is its first call."""
    has_tool_span: bool = False


def build_exchange(steps: TraceSteps) -> Exchange:
    """Convert `steps` to an exchange. Raises `UnknownFormatError` if they contain no messages or calls."""
    models = steps.models
    if not any(step.inputs or step.outputs for step in models):
        models = [agent for agent in steps.agents if agent.inputs or agent.outputs] or models
    threads = _group_threads(models, steps.sub_agent_requests)
    main_steps = _select_main_steps([thread for thread in threads if thread[0] not in steps.sub_agent_requests])
    first_inputs = [step.inputs for step in (*main_steps[:1], *steps.agents) if step.inputs]
    history = smolagents.remove_plans(first_inputs[0]) if first_inputs else []
    history_calls = list_calls(history)

    history_call_ids = {call.id for call in history_calls} - {None}
    start_time = main_steps[0].span.start if main_steps else 0
    tools = [step for step in steps.tools if step.call.id not in history_call_ids or step.span.start > start_time]
    visible_steps = set(main_steps)
    calls = _merge_calls([call for thread in threads for call in _list_requested_calls(thread, visible_steps)], tools)
    dialogue = _list_dialogue(main_steps) or _list_dialogue(steps.agents[-1:])
    dialogue += _list_unstructured_calls(main_steps, history_calls + [call.request for call in calls])
    last_step = main_steps[-1] if main_steps else None
    if not (history or calls or dialogue or (last_step and last_step.span.is_error)):
        raise UnknownFormatError("the spans contain no messages or tool calls; enable content capture")

    run = _build_run(steps, calls, dialogue, [step for step in models if step.usage] or steps.models)
    run.executed_calls = [call.request for call in calls if call.has_tool_span and not call.result]
    for step in (*main_steps, *steps.models, *steps.agents):
        run.model = run.model or step.model
    if last_step and last_step.span.is_error and not last_step.outputs and not last_step.is_agent:
        run.set_provider_error(last_step.span.error)
    if not steps.tools and any(smolagents.is_code_action(item) for step in main_steps[:-1] for item in step.outputs):
        run.read_errors.append("the agent ran code, but no span records the tools that it called; enable tool spans")
    run.reply_recorded = bool(run.ended or (last_step and last_step.outputs) or _has_final_reply(steps.agents))
    return Exchange(history, run, _get_next_history(last_step, steps.agents))


def _get_next_history(last_step: ModelStep | None, agents: list[ModelStep]) -> list[Message] | None:
    """Return the conversation as the main agent has it, without its sub-agents' calls, if a span records it."""
    if last_step and last_step.inputs:
        return last_step.inputs + last_step.outputs
    return agents[-1].inputs + agents[-1].outputs if agents and list_calls(agents[-1].outputs) else None


def _has_final_reply(agents: list[ModelStep]) -> bool:
    return bool(agents and agents[-1].outputs and agents[-1].outputs[-1].content)


def _build_run(
    steps: TraceSteps, calls: list[_TimedCall], dialogue: list[_TimedMessage], usage_steps: list[ModelStep]
) -> Run:
    entries: list[tuple[int, int, Message | _TimedCall | TokenUsage | None]] = [
        (time, _USER_MESSAGE if message.role == "user" else _REPLY, message) for time, message in dialogue
    ]
    entries += [(call.time, _CALL, call) for call in calls]
    entries += [(step.span.start, _CALL, step.usage) for step in usage_steps]
    run = Run(steps.format)
    batch: Message | None = None
    for _, _, item in sorted(entries, key=_get_order):
        if isinstance(item, _TimedCall):
            _append_call(run.messages, item, is_parallel=batch is not None and item.batch is batch)
            batch = item.batch if item.result else None
        elif isinstance(item, Message):
            run.messages.append(item)
            batch = None
        else:
            run.add_usage(item)
    for tool in steps.tools:
        run.add_tools(tool.tools)
    for step in (*steps.agents, *steps.models):
        run.add_tools(step.tools)
    return run


def _append_call(messages: list[Message], call: _TimedCall, *, is_parallel: bool) -> None:
    """Append `call` and its result. If it `is_parallel` with the previous call, one message requests both."""
    output = call.output or Message("assistant")
    request_message = Message("assistant", output.content, [call.request], generation=output.generation)
    if is_parallel:
        merge_messages(next(message for message in reversed(messages) if message.tool_calls), request_message)
    elif call.result:
        messages.append(request_message)
    else:
        append_message(messages, request_message)  # A later trace may answer these calls together, in order.
    if result := call.result:
        result.tool_call_id = call.request.id
        result.name = call.request.function.name
        messages.append(result)


def _group_threads(models: list[ModelStep], sub_agent_requests: set[ModelStep]) -> list[_Thread]:
    """Group `models` by their first user message. A request without one continues the latest thread."""
    threads: dict[tuple[bool, str], _Thread] = {}
    latest_prompts = {True: "", False: ""}
    for step in models:
        is_sub_agent = step in sub_agent_requests
        for message in step.inputs:
            if message.role == "user":
                latest_prompts[is_sub_agent] = message.content or ""
                break
        threads.setdefault((is_sub_agent, latest_prompts[is_sub_agent]), []).append(step)
    return list(threads.values())


def _select_main_steps(threads: list[_Thread]) -> list[ModelStep]:
    """Return the main agent's requests, without nested threads and single requests for a plan, a title or a check."""
    if len(threads) == 1:
        return threads[0]
    outermost_threads: list[_Thread] = []
    for thread in threads:
        if not outermost_threads or thread[0].span.start >= outermost_threads[-1][-1].span.start:
            outermost_threads.append(thread)
    agent_threads = [
        thread
        for thread in outermost_threads
        if len(thread) > 1 or thread[0].tools or list_calls(thread[0].outputs) or thread[0].is_agent
    ]
    return [step for thread in agent_threads or outermost_threads[-1:] for step in thread]


def _list_new_inputs(previous: ModelStep, step: ModelStep) -> list[Message]:
    """Return the inputs of `step` that `previous` did not have. The result is stored in `step`."""
    if step.new_inputs is None or step.new_inputs[0] is not previous:
        step.new_inputs = previous, _compute_new_inputs(previous, step)
    return step.new_inputs[1]


def _compute_new_inputs(previous: ModelStep, step: ModelStep) -> list[Message]:
    new_inputs = get_unanswered_messages(step.inputs)
    previous_new_inputs = get_unanswered_messages(previous.inputs)
    history = step.inputs[: len(step.inputs) - len(new_inputs)]
    if history == previous.inputs[: len(previous.inputs) - len(previous_new_inputs)]:  # A retry repeats its input.
        new_inputs = [message for message in new_inputs if message not in previous_new_inputs]
    return [smolagents.convert_observation(message) for message in smolagents.remove_plans(new_inputs)]


def _list_requested_calls(thread: _Thread, visible_steps: set[ModelStep]) -> list[_TimedCall]:
    """Return the calls in the outputs of `thread`, with the results from its later inputs.

    The user saw the text beside a call only if it is an output of one of `visible_steps`.
    """
    transcript: list[Message] = []
    origins: list[tuple[Span, Message, Message | None]] = []
    previous = None
    for step in thread:
        if previous:
            transcript += [message for message in _list_new_inputs(previous, step) if not message.tool_calls]
        transcript += step.outputs
        for message in step.outputs:
            if message.tool_calls:
                is_visible = step in visible_steps and not smolagents.is_thought(message)
                origins.append((step.span, message, message if is_visible else convert_to_reasoning(message)))
                origins += [(step.span, message, None)] * (len(message.tool_calls) - 1)
        previous = step
    return [
        _TimedCall(span.end, request, result, span.start, batch, output)
        for (span, batch, output), (request, result) in zip(origins, pair_calls_with_results(transcript), strict=True)
    ]


def _list_unstructured_calls(main_steps: list[ModelStep], known_calls: list[ToolCall]) -> list[_TimedMessage]:
    """Return the calls written as text within a turn, and the results that answer none of `known_calls`."""
    known_ids, known_names = {call.id for call in known_calls}, {call.function.name for call in known_calls}
    items = []
    for step, next_step in pairwise(main_steps):
        new_inputs = _list_new_inputs(step, next_step)
        results = [message for message in new_inputs if message.role == "tool"]
        output = step.outputs[-1] if step.outputs else Message("assistant")
        text_calls = () if output.tool_calls else find_tool_calls_in_text(as_string(output.content))
        if text_calls and any(name not in known_names for name, _ in text_calls):
            if not any(message.role == "user" for message in new_inputs):  # Otherwise it is already in the dialogue.
                items.append((step.span.end, output))
        elif None in known_ids:  # A call without an id may be the request of any result.
            continue
        else:
            results = [result for result in results if result.tool_call_id and result.tool_call_id not in known_ids]
        items += [(next_step.span.start, result) for result in results]
    return items


def _merge_calls(requested_calls: list[_TimedCall], tools: list[ToolStep]) -> list[_TimedCall]:
    """Return `requested_calls` updated from the tool spans that execute them, and a call for each other tool span."""
    future_calls = sorted(requested_calls, key=_get_request_time)[::-1]
    pending_calls: list[_TimedCall] = []
    calls = list(requested_calls)
    for tool in tools:
        while future_calls and future_calls[-1].request_time <= tool.span.start:
            pending_calls.append(future_calls.pop())
        call = _find_request(pending_calls, tool.call)
        if call:
            pending_calls.remove(call)
            # The model's arguments take precedence: those of a span may be coerced, or only a repr.
            if call.request.function.arguments is None:
                call.request.function.arguments = tool.call.function.arguments
        else:
            call = _TimedCall(0, tool.call, None)
            calls.append(call)
        call.time, call.has_tool_span = tool.span.start, True
        call.result = _merge_results(call.result or Message("tool"), tool.result)
    return calls


def _merge_results(model_input: Message, span_result: Message) -> Message | None:
    """Combine two records of one result. The span's fields take precedence, but either can report an error."""
    content = model_input.content if span_result.content is None else span_result.content
    is_error = model_input.is_error if model_input.is_error or span_result.is_error is None else span_result.is_error
    if content is None and is_error is None:
        return None
    return build_result(content, is_error=is_error, may_be_default=True)


def _find_request(pending_calls: list[_TimedCall], executed_call: ToolCall) -> _TimedCall | None:
    """Match `executed_call` by id, then arguments, then name. A tie goes to the first call of the latest output."""
    best_call, best_rank = None, None
    for call in pending_calls:
        request = call.request
        has_ids = bool(request.id and executed_call.id)
        has_same_id = has_ids and request.id == executed_call.id
        has_same_name = request.function.name == executed_call.function.name
        has_same_arguments = has_same_name and request.function.arguments == executed_call.function.arguments
        if has_same_id or has_same_arguments or (has_same_name and not has_ids):
            rank = has_same_id, has_same_arguments, call.request_time
            if best_rank is None or rank > best_rank:
                best_call, best_rank = call, rank
    return best_call


def _is_interim_reply(output: Message, next_step: ModelStep) -> bool:
    """Return True if the text `output` within a turn was said to the user.

    The history of `next_step` must have it: otherwise it was discarded, as a retried or rejected output is.
    """
    text = as_string(output.content).strip()
    if not text or smolagents.is_thought(output) or find_tool_calls_in_text(text):
        return False
    if not next_step.inputs:
        return True
    history = smolagents.remove_plans(next_step.inputs)
    return any(item.role == "assistant" and text in as_string(item.content) for item in history)


def _list_dialogue(main_steps: list[ModelStep]) -> list[_TimedMessage]:
    """Return the replies and the user messages after the first. The text beside a call belongs to that call."""
    dialogue: list[_TimedMessage] = []
    for step, next_step in zip(main_steps, [*main_steps[1:], None], strict=False):
        new_inputs = _list_new_inputs(step, next_step) if next_step else []
        user_messages = [message for message in new_inputs if message.role == "user"]
        output = step.outputs[-1] if step.outputs else None
        is_text = output and output.role == "assistant" and not output.tool_calls
        if output and is_text and (user_messages or not next_step or _is_interim_reply(output, next_step)):
            time = min(step.span.end, next_step.span.start - 1) if next_step else step.span.end
            dialogue.append((time, smolagents.extract_final_answer(output)))
        if next_step:
            dialogue += [(next_step.span.start, message) for message in user_messages]
    return dialogue
