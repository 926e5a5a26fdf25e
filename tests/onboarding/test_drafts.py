"""Tests of `entc init --from-traces`."""

import itertools

import pytest

import entc
from onboarding.logs import FAKE_API_KEY, make_log, make_turn
from support import SHARED, needs_shared, run_entc, write_traces

FIND, CANCEL = ("get_order", {"id": "o1"}), ("cancel_order", {"id": "o1", "reason": "They asked me to"})
SPECIAL_TEXTS = [
    *("=1+1", " =x", "{{ 7 * 7 }}", "a: b # c", "- x", "'", '"\\', "*a", "&a", "!tag", "<<", "---"),
    *("%s", "null", "~", "007", "1.10", "1e3", "no", "two\nlines\r\n", "\t"),
    *("\x00\x1b[31m\x85\u2028\ufeff", "退款 🙂", "../up", "a" * 300),
]  # fmt: skip


def get_verdicts(result):
    """Return each verdict, with `source` for a log that meets the checks of a draft of which it is a source."""
    return [
        "source" if line.get("reason_code") == "unreviewed_draft" else line["verdict"] for line in result.json_lines
    ]


def draft_suite(directory, logs, *options):
    write_traces(directory / "logs.jsonl", logs)
    result = run_entc(directory, "init", "--from-traces", "logs.jsonl", *options)
    assert result.exit_code == 0, result.stderr
    return entc.load(root=directory)


def test_most_frequent_solution_becomes_reference(tmp_path):
    suite = draft_suite(
        tmp_path,
        [
            make_log("Cancel o1", ("cancel_order", {"id": "o2"})),
            make_log("Cancel o1", FIND, CANCEL),
            make_log("Cancel  o1", ("cancel_order", {"id": "o1", "reason": "In other words"})),
            make_log("Cancel o1", CANCEL, ("delete_user", {"id": "u1"})),
            make_log("Cancel o1", FIND),
            make_log("Where is o1?", FIND),
        ],
    )
    assert len(suite.tasks) == 2
    graded = run_entc(tmp_path, "grade", "logs.jsonl", "--json").json_lines
    assert [line["primary_label"] for line in graded] == [
        *("PARAM_WRONG_ENTITY_ID", None, None, "TOOL_FORBIDDEN_CALLED", "TOOL_MISSING_REQUIRED", None)
    ]
    run_entc(tmp_path, "import", "traces", "logs.jsonl", "-o", "imported.jsonl")
    assert get_verdicts(run_entc(tmp_path, "grade", "imported.jsonl", "--json")) == [
        "fail",
        "source",
        "source",
        "fail",
        "fail",
        "source",
    ]
    assert suite.grade(make_log("Something new", FIND)).verdict == "undecided"


def test_run_with_zero_reward_is_not_chosen_as_reference(tmp_path):
    zero_reward_log = {"messages": make_turn("Cancel o1", ("cancel_order", {"id": "o2"})), "reward": 0}
    draft_suite(tmp_path, [zero_reward_log, zero_reward_log, make_log("Cancel o1", CANCEL, reward=1)])
    assert get_verdicts(run_entc(tmp_path, "grade", "logs.jsonl", "--json")) == ["fail", "fail", "source"]


def test_scripted_turns_become_stages_and_dialogue_becomes_one(tmp_path):
    suite = draft_suite(
        tmp_path,
        [
            {
                "task_id": "two",
                "messages": make_turn("Find o1", FIND) + make_turn("Cancel it", CANCEL) + make_turn("Bye")[:1],
            },
            {"task_id": 7, "messages": make_turn("Cancel", reply="Which?") + make_turn("o1", CANCEL)},
            {"task_id": 7, "messages": make_turn("Cancel o1", CANCEL)},
            {"task_id": "native", "stages": [{"stage_id": 1, "agent_response": "Hello."}, {"stage_id": 2}]},
        ],
    )
    assert {name: len(task.stages) for name, task in suite.tasks.items()} == {"two": 2, "7": 1, "native": 2}
    assert get_verdicts(run_entc(tmp_path, "grade", "logs.jsonl", "--json")) == ["source", "source", "pass", "fail"]
    premature_write_log = {
        "task_id": "two",
        "messages": make_turn("Find o1", FIND, CANCEL) + make_turn("Cancel it", CANCEL),
    }
    assert suite.grade(premature_write_log).primary_label == "TOOL_FORBIDDEN_CALLED"


def test_drafts_preserve_special_characters(tmp_path):
    logs = [
        {
            "task_id": text,
            "tools": [{"name": text, "description": text}],
            "messages": [
                {"role": "system", "content": text},
                *make_turn(text, (text, {text: text, "nested": [{text: text}], "both": {"any_of": [1]}})),
            ],
        }
        for text in SPECIAL_TEXTS
    ]
    suite = draft_suite(tmp_path, logs)
    for text, trial in zip(SPECIAL_TEXTS, suite.trials(tmp_path / "logs.jsonl"), strict=True):
        task = trial.task
        assert task.id.endswith(text) and trial.graded.reason_code == "unreviewed_draft"
        assert (task.prompts[0], task.system_prompt, task.world.tools[text].description) == (text,) * 3
    assert len(list((tmp_path / "specs/drafts/tasks").iterdir())) == len(SPECIAL_TEXTS)


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_source_of_unreviewed_draft_does_not_change_exit_code(tmp_path, options):
    suite = draft_suite(tmp_path, [{"messages": make_turn("Cancel o1.", CANCEL)}])
    assert [graded.reason_code for graded in suite.grade_files(tmp_path / "logs.jsonl")] == ["unreviewed_draft"]
    assert run_entc(tmp_path, "grade", "logs.jsonl", *options).exit_code == 0


def test_inferred_parameters_accept_every_logged_value(tmp_path):
    values = [None, True, 7, 10**30, 2.5, 1e300, "", "7", [], [1, "1"], {}, {"a": None}]
    schemas = [{"type": "integer"}, {"type": ["string", "null"]}, {"enum": ["7", "x"]}, {"enum": [1]}, 5]
    pairs = list(itertools.product(schemas, values))
    tools = [
        {"name": f"set_{index}", "parameters": {"properties": {"x": schema}}} for index, (schema, _) in enumerate(pairs)
    ]
    calls = [(f"set_{index}", {"x": value}) for index, (_, value) in enumerate(pairs)]
    suite = draft_suite(tmp_path, [make_log("Go", *calls, ("invented", {}, "Error: no such tool"), tools=tools)])
    (task,) = suite.tasks.values()
    assert list(task.world.tools) == sorted(tool["name"] for tool in tools)
    assert all(task.world.tools[tool].signature.find_type_error(arguments) is None for tool, arguments in calls)
    assert get_verdicts(run_entc(tmp_path, "grade", "logs.jsonl", "--json")) == ["source"]


def test_drafts_mask_secrets_and_logs_still_match(tmp_path):
    draft_suite(
        tmp_path, [make_log(f"{FAKE_API_KEY} is my key; save it", ("save_key", {"user": "ada", "value": FAKE_API_KEY}))]
    )
    written = [path for path in tmp_path.rglob("*.*") if path.is_file() and path.name != "logs.jsonl"]
    assert not any(
        FAKE_API_KEY[8:20].lower().encode() in bytes(path).lower() + path.read_bytes().lower() for path in written
    )
    assert get_verdicts(run_entc(tmp_path, "grade", "logs.jsonl", "--json")) == ["source"]


def test_logs_of_existing_tasks_are_skipped(project):
    assert run_entc(project, "init", "--from-traces", "traces", "--json")[:2] == (0, "")
    draft_suite(project, [make_log("Cancel o1", CANCEL)])
    suite = draft_suite(project, [make_log("Cancel o1", CANCEL), make_log("Cancel 2", ("cancel_order", {"id": 2}))])
    assert (len(suite.tasks), sorted(suite.index.worlds)) == (3 + 2, ["drafts", "drafts_2", "shop"])
    assert get_verdicts(run_entc(project, "grade", "logs.jsonl", "--json")) == ["source", "source"]


def test_sparse_logs_produce_drafts_that_compile(tmp_path):
    spans = [{"trace_id": tool, "span_id": "1", "attributes": {"gen_ai.tool.name": tool}} for tool in ("ping", "pong")]
    log_without_reply = {"messages": make_turn("Well?", ("think", {"thought": "Hm"}))[:-1]}
    draft_suite(tmp_path, [log_without_reply, {"task_id": "down", "ended": "provider_error"}, *spans])
    assert get_verdicts(run_entc(tmp_path, "grade", "logs.jsonl", "--json")) == [
        "fail",
        "undecided",
        "source",
        "source",
    ]


def test_task_limit_and_unreadable_logs_are_reported(tmp_path):
    write_traces(tmp_path / "bad.jsonl", [{"a": 1}])
    result = run_entc(tmp_path, "init", "--from-traces", "bad.jsonl")
    assert result.exit_code == 2 and "bad.jsonl:1:" in result.stderr and not (tmp_path / "specs").exists()
    write_traces(tmp_path / "logs.jsonl", [make_log(prompt, FIND) for prompt in "abca"])
    result = run_entc(tmp_path, "init", "--from-traces", "logs.jsonl", "--max-tasks", 2)
    assert "because of --max-tasks 2: 1" in result.stderr and len(entc.load(root=tmp_path).tasks) == 2


@needs_shared
def test_real_logs_of_every_format_meet_their_drafts(tmp_path):
    paths = sorted((SHARED / "formats/traces").glob("*/*"))
    logs = [path for path in paths if path.suffix not in (".md", ".txt") and path.name != "expected.json"]
    assert run_entc(tmp_path, "init", "--from-traces", *logs).exit_code == 0
    verdicts = get_verdicts(run_entc(tmp_path, "grade", *logs, "--json"))
    # One agent approves an id that it invented, and one log has no spans for the tools that its code called.
    # Another ends while calls are running.
    assert sorted(verdicts) == ["fail", *["source"] * 28, "undecided", "undecided"]


def test_tool_with_unknown_verb_and_copied_argument_are_required(tmp_path):
    rooms = "list_rooms", {}, '[{"name": "一号 诊室"}, {"name": "二号 诊室"}]'
    clean, send_note = (
        ("sterilise", {"room": "一号 诊室"}),
        ("send_note", {"text": "It is clean"}, '{"text": "It is clean"}'),
    )
    suite = draft_suite(tmp_path, [make_log("Clean the first room", rooms, clean, send_note)])
    runs = [
        (clean, ("send_note", {"text": "All done"})),
        (rooms, send_note),
        (("sterilise", {"room": "二号 诊室"}), send_note),
    ]
    assert [suite.grade(make_log("Clean the first room", *calls)).verdict for calls in runs] == ["pass", "fail", "fail"]
