"""LangGraph's state snapshots."""

import json

import pytest

from support import run_entc, write_files, write_traces

MESSAGES = [
    {"type": "human", "content": "Approve r1"},
    {"type": "ai", "content": "", "tool_calls": [{"name": "approve", "args": {"id": "r1"}, "id": "c1"}]},
    {"type": "tool", "content": "ok", "tool_call_id": "c1", "status": "success"},
    {"type": "ai", "content": "Approved."},
]
FINAL_STEP = len(MESSAGES)
LABELS = {"task_id": "approve"}


def make_config(step, thread_id):
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": f"step-{step}"}}


def make_snapshot(step=FINAL_STEP, thread_id="t1", **fields):
    """Return `StateSnapshot._asdict()` after the first `step` messages."""
    return {
        "values": {"messages": MESSAGES[:step]},
        "next": [] if step == FINAL_STEP else ["agent"],
        "config": make_config(step, thread_id),
        "metadata": {"source": "loop", "step": step, **LABELS},
        "created_at": "2026-03-16T10:00:00+00:00",
        "parent_config": make_config(step - 1, thread_id) if step else None,
        "tasks": [],
        "interrupts": [],
    } | fields


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    task = "{task_id: approve, user_says: Approve r1, required_calls: [approve: {id: r1}]}"
    return write_files(tmp_path_factory.mktemp("graph"), {"specs/task.yaml": task})


def grade_records(project, *records):
    output = run_entc(project, "grade", write_traces(project / "log.jsonl", records), "--json")
    assert "log.jsonl:" not in output.stderr
    return [line["verdict"] for line in output.json_lines]


@pytest.mark.parametrize(
    "record",
    [
        make_snapshot(),
        make_snapshot(values=MESSAGES),
        list(make_snapshot().values()),
        {"values": {"messages": MESSAGES}, "next": [], **LABELS},
        {"values": {"messages": MESSAGES}, "thread_id": "t1", "status": "idle", "metadata": LABELS},
    ],
)
def test_finished_snapshot_is_graded(project, record):
    assert grade_records(project, record, make_snapshot(thread_id="t2")) == ["pass", "pass"]


@pytest.mark.parametrize(
    "record",
    [
        make_snapshot(1),
        make_snapshot(next=["review"]),
        make_snapshot(tasks=[{"id": "1", "name": "agent", "result": {}}]),
        list(make_snapshot(3).values()),
        {"values": {"messages": MESSAGES}, "thread_id": "t1", "status": "interrupted", "metadata": LABELS},
    ],
)
def test_unfinished_snapshot_is_undecided(project, record):
    assert grade_records(project, record, make_snapshot(thread_id="t2")) == ["undecided", "pass"]


@pytest.mark.parametrize("order", [list, reversed])
def test_history_is_one_trial_for_each_thread(project, order):
    history = [make_snapshot(step, thread_id) for thread_id in ("t1", "t2") for step in order(range(FINAL_STEP + 1))]
    assert grade_records(project, *history) == ["pass", "pass"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "convert",
    [dict, lambda fields: list(fields.values()), lambda fields: [list(fields.values())], lambda fields: [fields]],
)
def test_import_reads_file_with_one_snapshot(tmp_path, convert, indent):
    write_files(tmp_path, {"state.json": json.dumps(convert(make_snapshot(3)), indent=indent)})
    output = run_entc(tmp_path, "import", "traces", "state.json")
    assert output.exit_code == 0, output.stderr
    (trace,) = output.json_lines
    assert (trace["trace_id"], trace["ended"], trace["metadata"]["format"]) == ("t1", "unfinished", "langgraph")


def test_snapshot_without_messages_is_reported(tmp_path):
    log = write_traces(tmp_path / "log.jsonl", [make_snapshot(values={"chat": MESSAGES})])
    output = run_entc(tmp_path, "import", "traces", log)
    assert output.exit_code == 2
    assert "expected a list under `values.messages`" in output.stderr
