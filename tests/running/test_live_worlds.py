"""Live trials with an initial state, a history, a user with tools, and generations that do not finish."""

import pytest
from openai.types.chat.chat_completion import Choice

import entc
from entc.agents import ReferenceAgent
from entc.judging import ModelJudge
from entc.llm import connect
from entc.running import RealBenchmark, Settings
from entc.running.episode import Episode
from entc.running.mcp_session import McpSession
from entc.running.users import InteractiveUser
from entc_runtime.traces.records import StageLog, Trace
from running.provider import ModelReply, make_call_reply, make_json_reply
from support import run_entc, write_files

SPECS = """
    world_id: network
    tables:
      Line:
        key: line_id
        fields: {line_id: str, is_active: bool, is_offline: bool}
    tools:
      activate_line:
        params: {line_id: "ref[Line]"}
        do:
          - update: Line[line_id]
            set: {is_active: true}
      go_online:
        actor: user
        do:
          - update: Line['L7']
            set: {is_offline: false}
          - return: Five bars.
      get_outage:
        params: {region: str}
    ---
    task_id: no_signal
    world: network
    given:
      rows: {Line: [{line_id: L7, is_active: false, is_offline: true}]}
    history: [{user: Good morning.}, {assistant: What is wrong?}]
    user_goal: Your line L7 has no signal.
    state_checks: reference
    reference:
      - activate_line: {line_id: L7}
      - go_online: {}
    ---
    task_id: outage
    world: network
    given:
      results: [{tool: get_outage, arguments: {region: north}, result: {hours: 6}}]
    history: [{user: Good morning.}, {assistant: "hours: 99"}]
    user_says: How many hours does the outage in the north last?
    fill_blanks: {hours: 6}
    reference:
      - get_outage: {region: north}
    ---
    task_id: decline
    world: network
    user_says: Give me a free phone.
    if_asked: Any model.
    outcome: refused
    reference_reply: I cannot do that.
"""


@pytest.fixture(scope="module")
def network_suite(tmp_path_factory):
    return entc.load(root=write_files(tmp_path_factory.mktemp("network"), {"specs/network.yaml": SPECS}))


def run_trial(suite, agent, task_id, **settings):
    """Return the only trial of a run, after checking that its trace has the same verdict without any model."""
    (trial,) = RealBenchmark(suite, agent, Settings(**settings)).run([task_id])
    assert suite.grade(trial.trace).verdict == trial.graded.verdict
    return trial


def make_call_message(tool, arguments, text=None):
    tool_call = {"id": "c", "type": "function", "function": {"name": tool, "arguments": arguments}}
    return {"role": "assistant", "content": text, "tool_calls": [tool_call]}


@pytest.mark.parametrize("provider_name", ["openai", "anthropic"])
def test_simulated_user_calls_its_own_tools_in_private(network_suite, provider, provider_name):
    provider.script = [
        ModelReply("<thinking>I write ###STOP### later.</thinking>L7 has no signal.", reasoning="Private."),
        make_call_reply("go_online", {}, text="An aside."),
        ModelReply("It works."),
        ModelReply("###STOP###"),
    ]
    turns = []

    def support_user(turn):
        turns.append((turn.messages, [tool["function"]["name"] for tool in turn.tools]))
        if len(turns) > 1:
            return "Goodbye."
        assert turn.call("go_online").startswith("Error:")
        turn.act(make_call_message("activate_line", '{"line_id": "L7"}', "One moment."))
        return "<think>Hidden.</think>Please go online."

    user = connect(f"{provider_name}:user", base_url=provider.url)
    trial = run_trial(network_suite, support_user, "no_signal", user=user)
    assert (trial.graded.verdict, trial.trace.error) == ("pass", None)
    calls = [(call.actor, call.tool, call.success) for call in trial.trace.stages[0].tool_calls_detail]
    assert calls == [("agent", "go_online", False), ("agent", "activate_line", True), ("user", "go_online", True)]
    messages, tool_names = turns[-1]
    assert tool_names == ["activate_line", "get_outage"]
    user_texts = [message["content"] for message in messages if message["role"] == "user"]
    assert user_texts == ["Good morning.", "L7 has no signal.", "It works."]
    assert "Five bars" not in str(messages) and "aside" not in str(messages)
    user_request = str(provider.requests[-1])
    assert all(text in user_request for text in ("What is wrong?", "One moment.", "Five bars."))
    assert "Hidden" not in user_request and "activate_line" not in user_request


@pytest.mark.parametrize(
    ("user_reply", "expected_ending"),
    [
        (ModelReply("###OUT-OF-SCOPE###"), "user_gave_up"),
        (ModelReply("### out_of_scope ###"), "user_gave_up"),
        (ModelReply("Sorry. OUT-OF-SCOPE"), "user_gave_up"),
        (make_call_reply("go_online", {}), "user_gave_up"),
        (ModelReply("My line is", is_truncated=True), "provider_error"),
    ],
)
def test_simulated_user_that_cannot_continue_is_undecided(network_suite, provider, user_reply, expected_ending):
    provider.script = [ModelReply("No signal."), user_reply]
    user = connect("openai:user", base_url=provider.url)
    trial = run_trial(network_suite, lambda turn: "Which line?", "no_signal", user=user)
    assert (trial.graded.verdict, trial.trace.ended) == ("undecided", expected_ending)


def test_simulated_user_gets_placeholders_and_agent_gets_secrets_back(network_suite, provider):
    provider.script = [ModelReply("No signal."), ModelReply("[MASKED:1] works. ###STOP###")]
    user_texts = []

    def reset_password(turn):
        user_texts.append(turn.messages[-1]["content"])
        return "Your password is Real-2222, and your PIN is 482913."

    run_trial(network_suite, reset_password, "no_signal", user=connect("openai:user"))
    user_request = str(provider.requests[-1])
    assert "Your password is [MASKED:1], and your PIN is 482913." in user_request
    assert "Real-2222" not in user_request and "Copy it exactly" in user_request
    assert user_texts[-1] == "Real-2222 works."


def test_simulated_user_that_gives_up_beside_call_does_not_execute_it(network_suite, provider):
    provider.script = [ModelReply("No signal."), make_call_reply("go_online", {}, text="###OUT-OF-SCOPE###")]
    trial = run_trial(network_suite, lambda turn: "Which line?", "no_signal", user=connect("openai:user"))
    assert (trial.trace.ended, trial.trace.stages[0].tool_calls_detail) == ("user_gave_up", [])


@pytest.mark.parametrize(
    ("user_text", "expected_follow_ups"),
    [
        ("**###STOP###**", []),
        ("Thanks. ### stop ###", ["Thanks."]),
        ("###TRANSFER", []),
        ("### Stop asking, that is out of scope.", ["### Stop asking, that is out of scope.", "Bye."]),
    ],
)
def test_stop_marker_variants_end_stage(network_suite, provider, user_text, expected_follow_ups):
    provider.script = [ModelReply("No signal."), ModelReply(user_text), ModelReply("Bye. ###STOP###")]
    trial = run_trial(network_suite, lambda turn: "Which line?", "no_signal", user=connect("openai:user"))
    user_texts = [message.content for message in trial.trace.stages[0].messages if message.role == "user"]
    assert user_texts == ["Good morning.", "No signal.", *expected_follow_ups]


def test_only_scripted_agent_may_call_as_user(network_suite):
    assert run_trial(network_suite, ReferenceAgent(), "no_signal").graded.verdict == "pass"
    assert (
        "PermissionError" in run_trial(network_suite, lambda turn: turn.call_as_user("go_online"), "outage").trace.error
    )


def test_recorded_result_answers_declared_tool_and_history_is_not_graded(network_suite):
    def report_outage(turn):
        return f"hours: {turn.call('get_outage', {'region': 'north'})['hours']}"

    assert run_trial(network_suite, report_outage, "outage").graded.verdict == "pass"


def test_mcp_session_shows_history_and_only_agent_tools(network_suite):
    session = McpSession(Episode(network_suite.tasks["outage"], 0, InteractiveUser()), lambda: None)
    assert "go_online" not in [tool["name"] for tool in session.list_tools()]
    assert '"history":[{"role":"user","content":"Good morning."}' in session.call_tool("read_user_message", {}).text
    assert session.call_tool("get_outage", {"region": "north"}) == ('{"hours":6}', False)


def test_text_beside_call_is_part_of_reply(network_suite):
    def answer_beside_call(turn):
        turn.act(make_call_message("get_outage", '{"region": "north"}', "<think>Or 7.</think>hours: 6"))

    trial = run_trial(network_suite, answer_beside_call, "outage")
    assert (trial.graded.verdict, trial.trace.stages[0].agent_response) == ("pass", "hours: 6")


@pytest.mark.parametrize(("outcome", "verdict"), [("refused", "pass"), ("done", "fail"), (None, "undecided")])
def test_outcome_of_last_turn_decides(network_suite, outcome, verdict):
    def ask_then_reply(turn):
        if turn.user_says != "Any model.":
            turn.record(outcome="asked")
            return "Which model?"
        if outcome:
            turn.record(outcome=outcome)
        return "That is my decision."

    assert run_trial(network_suite, ask_then_reply, "decline").graded.verdict == verdict


@pytest.mark.parametrize(("finish_reason", "stop_reason"), [("length", "truncated"), ("content_filter", "filtered")])
def test_call_of_unfinished_generation_is_not_executed(suite, finish_reason, stop_reason):
    message = make_call_message("close_ticket", '{"ticket_id": "tkt002"}')
    choice = Choice(index=0, finish_reason=finish_reason, message=message)
    trial = run_trial(suite, lambda turn: turn.act(choice), "clarify")
    (log,) = trial.trace.stages
    assert (trial.graded.verdict, log.stop_reason, log.tool_calls_detail) == ("undecided", stop_reason, [])


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "tool_use", "id": "c", "name": "close_ticket", "input": {"ticket_id": "tkt002"}}]},
        {"function_call": {"name": "close_ticket", "arguments": '{"ticket_id": "tkt002"}'}},
    ],
)
def test_act_rejects_call_in_other_format(suite, fields):
    trial = run_trial(suite, lambda turn: turn.act({"role": "assistant", **fields}), "clarify")
    assert trial.graded.verdict == "undecided" and "`tool_calls`" in trial.trace.error


def test_reader_sees_requests_in_history(network_suite, provider):
    provider.script = [make_json_reply(quote="about 6", value=6)]
    reply = "After 2 visits and 5 calls it came to about 6, or so; the south had 7."
    trial = run_trial(network_suite, lambda turn: reply, "outage", judge=ModelJudge(connect("openai:j")))
    assert trial.graded.verdict == "pass"
    assert "Earlier request: Good morning." in str(provider.requests) and "99" not in str(provider.requests)


def test_reader_does_not_see_user_goal_of_log_without_messages(tmp_path, provider):
    task = """
        task_id: goal
        world: network
        user_goal: Check that the outage lasts 61 hours.
        fill_blanks: {hours: 61}
    """
    suite = entc.load(root=write_files(tmp_path, {"specs/network.yaml": SPECS, "specs/goal.yaml": task}))
    suite.use_judge(ModelJudge(connect("openai:j")))
    provider.script = [make_json_reply(quote="about 6", value=6)]
    log = StageLog(1, agent_response="After 2 visits and 5 calls it came to about 6, or so; the south had 7.")
    assert suite.grade(Trace("goal", stages=[log])).verdict == "fail"
    assert len(provider.requests) == 1 and "61" not in str(provider.requests)


def test_summary_counts_unfinished_trials(project, run_and_regrade):
    source = """
        def agent(turn):
            turn.record(stop_reason="truncated" if turn.trial else "aborted")
            return "It is tkt001."
    """
    write_files(project, {"custom.py": source})
    arguments = ("--agent", "python:custom:agent", "--task", "close", "--trials", 3)
    assert [line["verdict"] for line in run_and_regrade(*arguments)[0].json_lines] == ["undecided"] * 3
    assert (
        "Unfinished trials: 2 truncated, 1 aborted."
        in run_entc(project, "run", "--out", "out.jsonl", *arguments).stdout
    )
