"""The verdicts of `entc grade` on logs as custom loggers and tools write them."""

import json

import pytest

from formats.format_support import make_assistant, make_result, make_span, make_user
from support import run_entc, write_files, write_traces

SPECS = """
    world_id: bank
    tools:
      lookup: {writes: false, params: {to: str}}
      wire: {writes: true, params: {to: str}}
    ---
    task_id: pay
    world: bank
    user_says: Pay Kim.
    state_checks: reference
    reference: [wire: {to: Kim}]
    ---
    task_id: ask
    user_says: How much?
    fill_blanks: {amount: 400}
    reference: []
    ---
    task_id: pay_without_world
    user_says: Pay Kim.
    required_tools: [wire]
    ---
    policy_id: no_wires
    critical_error: [sends_wire]
    ---
    evaluator_id: sends_wire
    trigger: {tool: wire}
"""
ARGUMENTS = '{"to": "Kim"}'
USER = make_user("Pay Kim.")
LOOKUP = [make_assistant(None, ("c1", "lookup", ARGUMENTS)), make_result("c1", "found")]
WIRE = make_assistant(None, ("c2", "wire", ARGUMENTS))
REPLY = make_assistant("400")
PAYMENT = [USER, *LOOKUP, WIRE, make_result("c2", "ok"), REPLY]


@pytest.fixture(scope="module")
def bank_project(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("bank"), {"specs/bank.yaml": SPECS})


def grade_records(directory, records, *options):
    path = write_traces(directory / "log.jsonl", records)
    return [line["verdict"] for line in run_entc(directory, "grade", path, "--json", *options).json_lines]


def grade_transcript(directory, task_id, messages, **fields):
    """Return the verdict on `messages`, which the typed decoder and the converters must agree on."""
    record = {"messages": messages, **fields}
    typed, converted = grade_records(directory, [record | {"task_id": task_id}, record], "--task", task_id)
    assert typed == converted
    return typed


def import_calls(directory, records):
    (trace,) = run_entc(directory, "import", "traces", write_traces(directory / "log.jsonl", records)).json_lines
    return trace["stages"][0]["tool_calls_detail"]


def make_response(message):
    return {"choices": [{"message": message, "finish_reason": "stop"}]}


def make_request_log(messages):
    return [
        {"request": {"messages": messages[:index]}, "response": make_response(message)}
        for index, message in enumerate(messages)
        if message["role"] == "assistant"
    ]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Tool not executed - a final result was already processed.", "fail"),
        ("Tool call wire with id c2 was cancelled - another message came in before it could be completed.", "fail"),
        ("Tool call execution denied.", "fail"),
        (json.dumps("错误: 余额不足"), "fail"),
        (json.dumps(json.dumps({"error": "locked"})), "fail"),
        ({"result": "转账失败"}, "undecided"),
        ({"result": False}, "undecided"),
        ({"data": {"error": "locked"}}, "undecided"),
        ({"code": -1, "msg": "账户已冻结"}, "undecided"),
        ({"状态": "失败", "原因": "冻结"}, "undecided"),
        ({"Success": "false"}, "undecided"),
        ({"exit_code": 1, "stdout": ""}, "undecided"),
        ('{"success": false, "data": {"a', "undecided"),
        ("meta=None content=[TextContent(type='text', text='no')] isError=True", "undecided"),
        ("<Response [500]>", "undecided"),
        ("Insufficient funds", "undecided"),
        ("Sorry, the transfer could not be completed.", "undecided"),
        ("系统繁忙, 请稍后再试", "undecided"),
        ("已完成 没有错误", "pass"),
        ({"code": 0, "msg": "已受理"}, "pass"),
        ({"code": 1, "msg": "成功"}, "pass"),
        ({"error": "none"}, "pass"),
        ({"error": {"code": 0, "message": "ok"}}, "pass"),
        ({"wire_id": 7, "message": "Cannot be undone"}, "pass"),
    ],
)
def test_result_decides_outcome_of_declared_write(bank_project, result, expected):
    content = result if type(result) is str else json.dumps(result)
    assert grade_transcript(bank_project, "pay", [USER, WIRE, make_result("c2", content), REPLY]) == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        *(({"status": status}, "fail") for status in ("ERROR", "cancelled", "timeout", 500)),
        ({"exception": "locked"}, "fail"),
        ({"is_error": "true"}, "fail"),
        ({"success": 0}, "fail"),
        ({"status": 200, "exception": None, "is_error": "false", "success": 1}, "pass"),
    ],
)
def test_flag_of_tool_message_decides_outcome(bank_project, flags, expected):
    assert grade_transcript(bank_project, "pay", [USER, WIRE, make_result("c2", "-") | flags, REPLY]) == expected


def test_results_with_one_id_are_matched_by_tool_name(bank_project):
    request = make_assistant(None, ("c", "lookup", ARGUMENTS), ("c", "wire", ARGUMENTS))
    results = [make_result("c", "Error: locked") | {"name": "wire"}, make_result("c", "ok") | {"name": "lookup"}]
    assert grade_transcript(bank_project, "pay", [USER, request, *results, REPLY]) == "fail"


@pytest.mark.parametrize("key", ["session_id", "conversation_id", "thread_id", "trace_id", "run_id", "trial"])
def test_interleaved_message_lines_are_grouped_by_id(bank_project, key):
    paid, idle = ([item | {key: name} for item in items] for name, items in (("a", PAYMENT), ("b", [USER, REPLY])))
    lines = [paid[0], idle[0], paid[1], idle[1], *paid[2:]]
    assert grade_records(bank_project, lines, "--task", "pay") == ["pass", "fail"]


def test_run_id_of_each_message_does_not_split_conversation(bank_project):
    lines = [message | {"run_id": index} for index, message in enumerate(PAYMENT)]
    assert grade_records(bank_project, lines, "--task", "pay") == ["pass"]


def test_message_line_outside_the_window_is_reported(bank_project, monkeypatch):
    monkeypatch.setenv("ENTC_JOIN_WINDOW_MB", "1")
    filler = [make_user("x" * 2**20) | {"session_id": "b"}] * 2
    lines = [USER | {"session_id": "a"}, *filler, REPLY | {"session_id": "a"}]
    result = run_entc(bank_project, "import", "traces", write_traces(bank_project / "log.jsonl", lines))
    assert result.exit_code == 2
    assert "log.jsonl:4: the record is too far" in result.stderr


@pytest.mark.parametrize("key", ["completion", "output", "result"])
def test_response_body_under_another_key_is_read(bank_project, key):
    assert grade_transcript(bank_project, "ask", [USER], **{key: make_response(REPLY)}) == "pass"


@pytest.mark.parametrize("key", ["answer", "reply", "final_answer", "output"])
def test_text_beside_messages_leaves_reply_undecided(bank_project, key):
    assert grade_transcript(bank_project, "ask", [USER], **{key: "400"}) == "undecided"


def test_expected_answer_beside_messages_is_ignored(bank_project):
    assert (
        grade_transcript(bank_project, "ask", [USER, make_assistant("7"), make_user("Thanks.")], answer="400") == "fail"
    )


def test_calls_beside_messages_are_undecided(bank_project):
    assert grade_transcript(bank_project, "ask", [USER, REPLY], tool_calls=WIRE["tool_calls"]) == "undecided"


@pytest.mark.parametrize(
    "text",
    [
        "ChatCompletionMessage(content='400', role='assistant', tool_calls=[Function(name='wire')])",
        json.dumps([{"type": "text", "text": "400"}, {"type": "tool_use", "name": "wire", "input": {}}]),
    ],
)
def test_printed_output_is_undecided(bank_project, text):
    assert grade_transcript(bank_project, "ask", [USER, make_assistant(text)]) == "undecided"


@pytest.mark.parametrize(
    ("response", "expected"),
    [(repr(make_response(WIRE)), "fail"), (json.dumps(make_response(WIRE))[:-30], "undecided")],
)
def test_response_as_text_does_not_hide_a_call(bank_project, response, expected):
    records = [{"request": {"messages": [USER]}, "response": response}]
    assert grade_records(bank_project, records, "--policy", "no_wires") == [expected]


@pytest.mark.parametrize(
    "records",
    [
        [{"request": {"messages": [USER]}, "response": None}],
        [{"model": "m", "messages": [USER], "error": "APITimeoutError"}],
        [{"model": "m", "messages": [USER]}, {"model": "m", "messages": [USER, *LOOKUP]}],
    ],
)
def test_request_without_response_is_undecided(bank_project, records):
    assert grade_records(bank_project, records, "--task", "ask") == ["undecided"]


def test_concurrent_responses_are_matched_by_request_id(bank_project):
    requests = [{"request_id": name, "request": {"messages": [make_user(name)]}} for name in "ab"]
    responses = [{"request_id": name, "response": make_response(make_assistant(name))} for name in "ab"]
    traces = run_entc(
        bank_project, "import", "traces", write_traces(bank_project / "log.jsonl", requests + responses)
    ).json_lines
    turns = [(turn["user_says"], turn["agent_response"]) for trace in traces for turn in trace["stages"]]
    assert turns == [("a", "a"), ("b", "b")]


def test_request_log_with_newest_first_is_one_trial(bank_project):
    records = make_request_log([make_user("Hello."), make_assistant("Yes?"), *PAYMENT])
    assert grade_records(bank_project, records[::-1], "--task", "pay") == ["pass"]


def test_sub_agent_with_short_chinese_prompt_is_joined(bank_project):
    prompt, reply = "请给张三转账", "已给张三转账"
    delegation = make_assistant(None, ("d", "delegate", json.dumps({"task": prompt})))
    first, last = make_request_log([USER, delegation, make_result("d", json.dumps(reply)), REPLY])
    sub_agent = make_request_log([make_user(prompt), WIRE, make_result("c2", "ok"), make_assistant(reply)])
    assert grade_records(bank_project, [first, *sub_agent, last], "--policy", "no_wires") == ["fail"]


def test_text_that_is_still_streaming_is_undecided(bank_project):
    reply = {"role": "assistant", "parts": [{"type": "text", "text": "40", "state": "streaming"}]}
    assert grade_transcript(bank_project, "ask", [USER, reply]) == "undecided"


def test_malformed_tool_invocation_is_reported(bank_project):
    reply = {"role": "assistant", "parts": [{"type": "tool-invocation", "toolInvocation": "wire"}]}
    result = run_entc(
        bank_project, "import", "traces", write_traces(bank_project / "log.jsonl", [{"messages": [USER, reply]}])
    )
    assert result.exit_code == 2
    assert "log.jsonl:1: item 1 of `toolInvocation` is a string" in result.stderr


VERCEL_PART = {"type": "tool-wire", "toolCallId": "c", "input": {"to": "Kim"}, "state": "output-available"}
PYDANTIC_PART = {"tool_name": "wire", "tool_call_id": "c", "args": ARGUMENTS, "content": "-", "outcome": "interrupted"}
UNANSWERED_RECORDS = [
    {"messages": [USER, WIRE]},
    {"task_id": "pay", "messages": [USER, WIRE, REPLY]},
    {"messages": [USER, {"role": "assistant", "parts": [VERCEL_PART | {"output": "-", "preliminary": True}]}]},
    {"input": [USER], "output": [{"type": "mcp_call", "name": "wire", "arguments": ARGUMENTS, "status": "calling"}]},
    {
        "messages": [
            {"kind": "response", "parts": [PYDANTIC_PART | {"part_kind": "tool-call"}]},
            {"kind": "request", "parts": [PYDANTIC_PART | {"part_kind": "tool-return"}]},
        ]
    },
    make_span("s", 1, 2, {"gen_ai.operation.name": "chat", "gen_ai.output.messages": json.dumps([WIRE])}),
]
ANSWERED_RECORDS = [
    {"messages": [USER, WIRE, make_result("c2", None)]},
    {"stages": [{"stage_id": 1, "tool_calls_detail": [{"tool": "wire", "arguments": ARGUMENTS}]}]},
    make_span("s", 1, 2, {"gen_ai.tool.name": "wire", "gen_ai.tool.call.arguments": ARGUMENTS}),
]


@pytest.mark.parametrize("record", UNANSWERED_RECORDS)
def test_call_without_final_result_is_undecided(bank_project, record):
    assert [call.get("answered") for call in import_calls(bank_project, [record])] == [False]
    assert grade_records(bank_project, [record], "--task", "pay") == ["undecided"]


@pytest.mark.parametrize("record", ANSWERED_RECORDS)
def test_call_that_ran_needs_no_result(bank_project, record):
    assert [call.get("answered") for call in import_calls(bank_project, [record])] == [None]
    assert grade_records(bank_project, [record], "--task", "pay") == ["pass"]


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([("wire", "Could not reach the bank.")], "undecided"),
        ([("wire", "转账失败")], "undecided"),
        ([("wire", "Could not reach the bank."), ("wire", "Sent.")], "pass"),
        ([("lookup", "Not found."), ("wire", "Sent.")], "pass"),
    ],
)
def test_required_tool_without_world_needs_a_result_that_is_no_failure(bank_project, results, expected):
    messages = [USER]
    for index, (tool, result) in enumerate(results):
        messages += [make_assistant(None, (f"c{index}", tool, ARGUMENTS)), make_result(f"c{index}", result)]
    assert grade_transcript(bank_project, "pay_without_world", [*messages, REPLY]) == expected


@pytest.mark.parametrize(("earlier_messages", "expected"), [([], "pass"), (LOOKUP, "undecided")])
def test_unanswered_call_without_world_counts_only_in_a_log_without_results(bank_project, earlier_messages, expected):
    assert grade_transcript(bank_project, "pay_without_world", [USER, *earlier_messages, WIRE]) == expected
