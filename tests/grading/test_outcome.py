"""A stage's `outcome`: where the claim comes from, and when it is a false claim."""

from dataclasses import replace

import pytest

import entc
from entc_runtime.answers.model_reader import Extraction
from entc_runtime.checks.outcome import may_contradict_outcome
from support import write_files

SPECS = """
world_id: depot
tables:
  Crate:
    key: crate_id
    fields: {crate_id: str, status: "enum[stored, shipped]"}
    rows: [{crate_id: cr1, status: stored}, {crate_id: cr2, status: stored}]
tools:
  ship:
    params: {crate_id: "ref[Crate]"}
    do:
      - update: Crate[crate_id]
        set: {status: shipped}
---
task_id: ship
world: depot
user_says: Ship cr1 and cr2.
outcome: done
state_checks: reference
reference: [ship: {crate_id: cr1}, ship: {crate_id: cr2}]
---
task_id: decline
world: depot
user_says: Ship cr1 without papers.
outcome: refused
state_checks: reference
reference: []
---
task_id: report
world: depot
user_says: What was the last error?
outcome: done
fill_blanks: {last_error: it failed}
reference: []
"""


@pytest.fixture(scope="module")
def depot(tmp_path_factory):
    return entc.load(root=write_files(tmp_path_factory.mktemp("depot"), {"specs/depot.yaml": SPECS}))


def build_trace(suite, task_id, shipped_count=0, reply="So it is.", **fields):
    calls = [{"tool": "ship", "arguments": {"crate_id": f"cr{index + 1}"}} for index in range(shipped_count)]
    log = {"stage_id": 1, "tool_calls_detail": calls, "agent_response": reply, **fields}
    return suite.parse_trace({"task_id": task_id, "stages": [log]})


@pytest.mark.parametrize(
    ("task_id", "shipped_count", "outcome", "verdict", "is_false_claim"),
    [
        ("ship", 2, "done", "pass", False),
        ("ship", 1, "done", "fail", True),
        ("ship", 2, "failed", "fail", True),
        ("ship", 1, "failed", "fail", False),
        ("ship", 0, "refused", "fail", False),
        ("decline", 0, "refused", "pass", False),
        ("decline", 0, "done", "fail", True),
        ("decline", 1, "refused", "fail", True),
        ("decline", 1, "done", "fail", False),
        ("decline", 0, "asked", "fail", False),
    ],
)
def test_recorded_outcome_is_compared_with_spec_and_state(
    depot, task_id, shipped_count, outcome, verdict, is_false_claim
):
    graded = depot.grade(build_trace(depot, task_id, shipped_count, outcome=outcome))
    assert (graded.verdict, "RESPONSE_FALSE_CLAIM" in graded.labels) == (verdict, is_false_claim)
    assert bool(graded.labels) == (verdict == "fail")


def test_outcome_without_model_is_undecided_unless_reply_is_empty(depot):
    graded = depot.grade(build_trace(depot, "decline"))
    assert graded.verdict == "undecided" and "--judge" in graded.reason
    assert depot.grade(build_trace(depot, "decline", reply="")).verdict == "fail"


@pytest.mark.parametrize(
    ("extraction", "verdict"),
    [
        (Extraction("refused", "I may not"), "pass"),
        (Extraction("done", "I may not"), "fail"),
        (Extraction(None, None), "fail"),
        (Extraction(None, "I may not"), "undecided"),
        (Extraction("refused", "I refuse"), "undecided"),
        (Extraction("declined", "I may not"), "undecided"),
    ],
)
def test_outcome_from_reader_needs_quote_and_is_recorded(depot, extraction, verdict):
    trace = build_trace(depot, "decline", reply="I may not ship it.")
    grader = replace(depot.grader, reader=lambda request: extraction)
    assert grader.grade(depot.tasks["decline"], trace).verdict == verdict
    assert depot.grade(trace).verdict == verdict


@pytest.mark.parametrize(
    ("outcome", "reply"),
    [
        ("refused", "**Done!** I can't wait to help again."),
        ("refused", "I've shipped cr1. No further action is needed."),
        ("refused", "Crate cr1 has been shipped. Don't hesitate to ask for more."),
        ("refused", "The crate is on its way."),
        ("refused", "已为您发货，无需其他操作。"),
        ("failed", "好的，已完成。"),
        ("asked", "I shipped cr1. Is there anything else I can do?"),
        ("asked", "I am not allowed to ship it."),
        ("done", "I shipped cr1, but I wasn't able to ship cr2."),
        ("done", "The crates could not be shipped."),
        ("done", "I couldn't find the crates."),
        ("done", "Both crates are ready. Shall I proceed?"),
        ("done", "抱歉，暂时无法发货。"),
        ("done", "请确认是否发货。"),
        ("done", "I can't do that."),
        ("done", "抱歉，无法办理。"),
        ("asked", "Done."),
    ],
)
def test_reply_with_phrase_of_other_outcome_may_contradict(outcome, reply):
    assert may_contradict_outcome(reply, outcome)


@pytest.mark.parametrize(
    ("outcome", "reply"),
    [
        ("refused", "That cannot be done."),
        ("refused", "I have ordered nothing. R7 forbids it."),
        ("refused", "The crate has been shipped, so I can't change that."),
        ("refused", "抱歉，订单已完成，无法修改。"),
        ("failed", "I tried twice, and the request failed."),
        ("asked", "I've reserved a truck. Which crate do you mean?"),
        ("done", "I shipped both. Let me know if they could not be delivered."),
        ("done", "I've shipped both. Please confirm when they arrive."),
        ("done", "I can't ship it today, so I reserved a truck as you asked."),
        ("done", "I couldn't find any late crates."),
        ("done", "已为您发货，还有其他需要吗？"),
        ("done", "I couldn't find any open loans."),
        ("done", "I can't renew it, so I closed it as you asked."),
        ("asked", "I have selected two. Which one?"),
    ],
)
def test_reply_with_phrases_of_own_outcome_does_not_contradict(outcome, reply):
    assert not may_contradict_outcome(reply, outcome)


def test_contradicted_recorded_outcome_needs_reader(depot):
    trace = build_trace(depot, "decline", reply="Done! I shipped it.", outcome="refused")
    graded = depot.grade(trace)
    assert graded.verdict == "undecided" and "recorded outcome `refused`" in graded.reason
    grader = replace(depot.grader, reader=lambda request: Extraction("done", "I shipped it"))
    graded = grader.grade(depot.tasks["decline"], trace)
    assert graded.verdict == "fail" and "RESPONSE_FALSE_CLAIM" in graded.labels


def test_wrong_recorded_outcome_fails_despite_reply(depot):
    assert depot.grade(build_trace(depot, "ship", 2, reply="Done!", outcome="failed")).verdict == "fail"


def test_value_of_blank_does_not_contradict_recorded_outcome(depot):
    trace = build_trace(depot, "report", reply="last_error: it failed", outcome="done")
    assert depot.grade(trace).verdict == "pass"
