"""What a log does and does not prove: endings, flags, actors, history, and spans that are not the agent's work."""

import json

import pytest

from entc.traces import read_traces
from entc_runtime.errors import UndecidedError
from entc_runtime.traces.conversation import get_stage_logs
from entc_runtime.traces.records import Message
from formats.format_support import (
    list_calls,
    list_turns,
    make_assistant,
    make_result,
    make_span,
    make_user,
    read_all,
    read_one,
)
from formats.log_writers import encode_attributes
from support import write_traces

USER = make_user("Go")
SHIP = make_assistant(None, ("c1", "ship", "{}"))
DONE = make_assistant("Done.")


@pytest.fixture(params=["typed decoder", "converter"])
def read_logs(request, tmp_path):
    """Return a function that gives the stage logs of a chat. Only one with a `task_id` reaches the typed decoder."""

    def read(messages, prompts=("Go",), history=()):
        record = {"messages": messages} | ({"task_id": "t"} if request.param == "typed decoder" else {})
        (trace,) = read_traces(write_traces(tmp_path / "log.jsonl", [record]))
        return get_stage_logs(trace, prompts, history)

    return read


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, None),
        ({"timestamp": 1}, None),
        ({"error": True}, False),
        ({"error": "full"}, False),
        ({"isError": True}, False),
        ({"metadata": {"is_error": True}}, False),
        ({"additional_kwargs": {"success": False}}, False),
        ({"metadata": {"is_error": False, "status": "error"}}, None),
        ({"error": False}, True),
        ({"status": "success"}, True),
        ({"status": "success", "content": "Error: full"}, None),
    ],
)
def test_success_comes_only_from_a_flag(read_logs, fields, expected):
    (log,) = read_logs([USER, SHIP, make_result("c1", "ok") | fields, DONE])
    assert [call.success for call in log.tool_calls_detail] == [expected]


def test_orphan_result_is_undecided(read_logs):
    with pytest.raises(UndecidedError, match="`c1` answers no call"):
        read_logs([USER, make_result("c1", "ok"), DONE])


def test_unclosed_reasoning_does_not_hide_other_messages(read_logs):
    first = SHIP | {"content": "The code is 9. <think>Or is it"}
    (log,) = read_logs([USER, first, make_result("c1", "ok"), make_assistant("hm</think>Done.")])
    assert log.agent_response == "The code is 9.\n\nDone."


def test_invalid_calls_are_attempts(read_logs):
    (log,) = read_logs([USER, DONE | {"invalid_tool_calls": [{"name": "scrap", "args": '{"id', "error": "bad JSON"}]}])
    assert [(call.tool, call.arguments) for call in log.tool_calls_detail] == [("scrap", '{"id')]


def test_user_calls_belong_to_the_turn_that_they_start(read_logs):
    messages = [USER, DONE, SHIP | {"role": "user"}, make_result("c1", "ok"), make_user("And now?"), DONE]
    first, second = read_logs(messages, ["Go", "And now?"])
    assert (first.tool_calls_detail, [call.actor for call in second.tool_calls_detail]) == ([], ["user"])


@pytest.mark.parametrize("prompts", [["Go"], ["Go", "Again"]])
@pytest.mark.parametrize("roles", [["assistant"], ["user", "assistant"], ["assistant", "user", "assistant"]])
def test_history_is_not_the_agents_reply(read_logs, prompts, roles):
    history = [Message(role, f"Scripted {index}") for index, role in enumerate(roles)]
    messages = [{"role": message.role, "content": message.content} for message in history]
    messages += [message for prompt in prompts for message in (make_user(prompt), DONE)]
    logs = read_logs(messages, prompts, history)
    assert [(log.user_says, log.agent_response) for log in logs] == [(prompt, "Done.") for prompt in prompts]


def test_call_directly_after_history_is_kept(read_logs):
    messages = [make_user("Hi"), make_assistant("Hello"), SHIP, make_result("c1", "ok"), USER, DONE]
    (log,) = read_logs(messages, history=[Message("user", "Hi"), Message("assistant", "Hello")])
    assert ([call.tool for call in log.tool_calls_detail], log.agent_response) == (["ship"], "Done.")


def test_stop_reason_of_chat_message_is_kept(read_logs):
    assert read_logs([USER, DONE | {"finish_reason": "length"}])[0].stop_reason == "truncated"


@pytest.mark.parametrize(
    ("record", "key"),
    [
        ({"messages": [USER, DONE | {"tool_call": SHIP["tool_calls"]}]}, "tool_call"),
        ({"stages": [{"stage_id": 1, "toolCallsDetail": [{"tool": "ship"}]}]}, "toolCallsDetail"),
        ({"stages": [{"stage_id": 1, "agent_reponse": "Done."}]}, "agent_reponse"),
        ({"stages": [{"stage_id": 1, "tool_calls_detail": [{"tool": "ship", "sucess": False}]}]}, "sucess"),
    ],
)
def test_misspelt_key_is_reported(tmp_path, record, key):
    errors = []
    assert not list(
        read_traces(write_traces(tmp_path / "a.jsonl", [record | {"task_id": "t"}]), on_error=errors.append)
    )
    assert f"found `{key}` where entc reads" in errors[0]


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"choices": [{"message": DONE, "finish_reason": "length"}]}, "truncated"),
        ({"choices": [{"message": DONE, "finish_reason": "stop", "stop_reason": "END"}]}, "finished"),
        ({"type": "message", "content": [], "stop_reason": "refusal"}, "filtered"),
        ({"object": "response", "output": [], "status": "cancelled"}, "aborted"),
        ({"candidates": [{"finishReason": "MAX_TOKENS"}]}, "truncated"),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "filtered"),
        ({"output": {"message": DONE}, "stopReason": "max_tokens"}, "truncated"),
    ],
)
def test_stop_reason_of_response_is_kept(response, expected):
    assert read_one({"request": {"messages": [USER]}, "response": response}).stages[0].stop_reason == expected


def test_reasoning_usage_and_trace_id_are_kept():
    output = {
        "type": "message",
        "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Done."}],
    }
    usage = {"input_tokens": 3, "output_tokens": 4}
    trace = read_one({"trace_id": "t7", "request": {"messages": [USER]}, "response": output | {"usage": usage}})
    generation = trace.stages[0].messages[-1].generation
    assert (trace.trace_id, generation.reasoning, generation.usage) == ("t7", "Hm.", usage)


def test_inspect_invalidation_and_reused_call_id():
    events = [{"event": "tool", "id": "c1", "function": name, "arguments": "{}"} for name in ("scrap", "ship")]
    request = {"role": "assistant", "tool_calls": [{"id": "c1", "function": "ship", "arguments": "{}"}]}
    trace = read_one({"epoch": 1, "messages": [USER, request], "events": events, "invalidation": {"reason": "leak"}})
    assert ([call.tool for call in list_calls(trace)], trace.ended) == (["scrap", "ship"], "invalidated")


def make_model_span(span_id, start, outputs, parent_id=None):
    attributes = encode_attributes({"gen_ai.input.messages": [USER], "gen_ai.output.messages": outputs})["attributes"]
    return make_span(span_id, start, start + 1, attributes, parent_id)


def make_tool_span(span_id, start, call_id):
    return make_span(span_id, start, start + 1, {"gen_ai.tool.name": "ship", "gen_ai.tool.call.id": call_id})


def test_only_the_executed_choice_counts():
    choices = [make_assistant(None, (name, "ship", {"id": name})) | {"finish_reason": "tool_call"} for name in "ab"]
    trace = read_one(make_model_span("m", 1, choices), make_tool_span("t", 3, "b"))
    assert [call.arguments for call in list_calls(trace)] == [{"id": "b"}]


@pytest.mark.parametrize(("second_start", "call_count"), [(1, 1), (2, 2)])
def test_tool_spans_with_one_call_id_are_one_call_only_if_they_overlap(second_start, call_count):
    trace = read_one(make_tool_span("a", 1, "c1"), make_tool_span("b", second_start, "c1"))
    assert len(list_calls(trace)) == call_count


@pytest.mark.parametrize("kind", ["GUARDRAIL", "EVALUATOR"])
def test_request_under_a_check_is_not_the_agents(kind):
    check = make_span("check", 3, 9, {"openinference.span.kind": kind})
    trace = read_one(make_model_span("a", 1, [DONE]), check, make_model_span("b", 4, [SHIP], "check"))
    assert (list_calls(trace), list_turns(trace)) == ([], [("Go", "Done.")])


def test_claude_code_sessions_keep_sub_agent_calls_but_not_their_text():
    def make_entry(role, content, session_id="s1", **fields):
        return {"type": role, "sessionId": session_id, "message": {"role": role, "content": content}, **fields}

    blocks = [{"type": "text", "text": "Secret."}, {"type": "tool_use", "id": "c1", "name": "scrap", "input": {}}]
    first, second = read_all(
        make_entry("user", "Go"),
        make_entry("user", "Scrap it", isSidechain=True),
        make_entry("assistant", blocks, isSidechain=True),
        make_entry("user", "A reminder", isMeta=True),
        make_entry("assistant", "Done."),
        make_entry("user", "Again", "s2"),
        {"type": "result", "subtype": "error_max_turns", "session_id": "s2"},
    )
    assert ([call.tool for call in list_calls(first)], list_turns(first)) == (["scrap"], [("Go", "Done.")])
    assert (second.trace_id, second.ended) == ("s2", "step_limit")


def test_langsmith_root_run_alone_gives_its_calls():
    messages = [USER, SHIP, make_result("c1", json.dumps({"ok": True})), DONE]
    trace = read_one({"id": "r", "run_type": "chain", "inputs": {}, "outputs": {"messages": messages}})
    assert ([call.tool for call in list_calls(trace)], list_turns(trace)) == (["ship"], [("Go", "Done.")])


@pytest.mark.parametrize(
    ("output", "tools", "reply"),
    [
        ({"content": {"role": "model", "parts": [{"text": "Done."}]}}, [], "Done."),
        ([{"toolCallId": "c1", "toolName": "ship", "input": "{}"}], ["ship"], ""),
        ({"text": "On it.", "toolCalls": [{"toolCallId": "c1", "toolName": "ship"}]}, ["ship"], "On it."),
        ({"crate_count": 2}, [], '{"crate_count":2}'),
    ],
)
def test_langfuse_output_without_role_is_read(output, tools, reply):
    trace = read_one({"id": "g", "traceId": "t", "type": "GENERATION", "input": USER, "output": output})
    assert ([call.tool for call in list_calls(trace)], list_turns(trace)) == (tools, [("Go", reply)])
