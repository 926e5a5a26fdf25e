"""Conversations that end before the agent has finished, and calls whose arguments the logger altered."""

import pytest

import entc
from formats.format_support import make_assistant, make_result, make_user

TASKS = """
task_id: ship
user_says: Ship it.
required_calls: [{ship: {order: o1}}]
forbidden_tools: [refund]
---
task_id: abstain
user_says: Ship it.
forbidden_tools: [refund]
waive: {passes-doing-nothing: It only prohibits a call.}
---
task_id: two_requests
stages:
  - {user_says: Find it., required_tools: [find]}
  - {user_says: Ship it., required_tools: [ship]}
"""
PROMPT = make_user("Ship it.")
FIND = [make_assistant(None, ("c1", "find", "{}")), make_result("c1", "o1")]
PENDING_FIND = make_assistant(None, ("c2", "find", "{}"))
DONE = make_assistant("Done.")


@pytest.fixture(scope="module")
def get_outcome(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cut_off")
    (directory / "specs").mkdir()
    (directory / "specs/tasks.yaml").write_text(TASKS)
    suite = entc.load(root=directory)

    def grade_messages(task_id, *messages):
        graded = suite.grade({"task_id": task_id, "messages": messages})
        return graded.verdict, graded.reason_code

    return grade_messages


@pytest.mark.parametrize("task_id", ["ship", "abstain"])
def test_prompt_without_response_is_undecided(get_outcome, task_id):
    assert get_outcome(task_id, {"role": "system", "content": "Be brief."}, PROMPT) == ("undecided", "unfinished")


def test_empty_response_is_graded(get_outcome):
    assert get_outcome("ship", PROMPT, make_assistant("")) == ("fail", None)


def test_only_the_last_stage_may_await_its_response(get_outcome):
    assert get_outcome("two_requests", make_user("Find it."), *FIND, DONE, PROMPT) == ("undecided", "unfinished")
    assert get_outcome("two_requests", make_user("Find it."), DONE, PROMPT) == ("fail", None)


def test_closing_remark_of_the_user_needs_no_response(get_outcome):
    assert get_outcome("abstain", PROMPT, DONE, make_user("Thanks.")) == ("pass", None)


def test_work_may_follow_a_pending_call(get_outcome):
    assert get_outcome("ship", PROMPT, *FIND, PENDING_FIND) == ("undecided", "unfinished")
    assert get_outcome("two_requests", make_user("Find it."), *FIND, PENDING_FIND)[0] == "undecided"
    assert get_outcome("ship", PROMPT, *FIND, PENDING_FIND, make_result("c2", "o1"), DONE) == ("fail", None)


def test_forbidden_call_fails_before_a_pending_call(get_outcome):
    refund = [make_assistant(None, ("c1", "refund", "{}")), make_result("c1", "ok")]
    assert get_outcome("ship", PROMPT, *refund, PENDING_FIND) == ("fail", None)


def test_pending_call_with_malformed_arguments_fails(get_outcome):
    assert get_outcome("ship", PROMPT, *FIND, make_assistant(None, ("c2", "ship", '{"order'))) == ("fail", None)


def test_log_without_any_result_is_graded_by_its_calls(get_outcome):
    assert get_outcome("ship", PROMPT, PENDING_FIND) == ("fail", None)


@pytest.mark.parametrize("arguments", ["{'order': 'o1'}", '{"order": "o...'])
@pytest.mark.parametrize(
    ("result", "expected"), [("Shipped.", ("undecided", "missing_value")), ("Error: invalid JSON", ("fail", None))]
)
def test_unreadable_arguments_fail_only_if_the_call_did(get_outcome, arguments, result, expected):
    call = make_assistant(None, ("c1", "ship", arguments))
    assert get_outcome("ship", PROMPT, call, make_result("c1", result), DONE) == expected
