"""The constraints with which the checks of a stage describe themselves."""

import pytest

import entc_runtime as runtime
from entc_runtime.definitions.task import Check, PinnedArgument
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.traces.records import StageLog

ROW_CHECK = runtime.RowCheck("Order", {"status": runtime.AnyOf(["paid", "sent"])})
REQUIRED_CALL = runtime.Step("pay", {"order_id": "o1"})
IS_POLITE = runtime.Evaluator("is_polite", when=lambda run: "please" in run.response)
IS_RUDE = runtime.Evaluator("is_rude", when=lambda run: "!" in run.response)


@pytest.fixture
def stage():
    checks = [
        runtime.StateChecks([ROW_CHECK], as_reference=True, may_change=["Log", "Order.note"]),
        runtime.RequiredTools(["find"]),
        runtime.RequiredTools(["verify"]),
        runtime.ForbiddenTools(["delete"]),
        runtime.RequiredCalls([REQUIRED_CALL]),
        runtime.Consistency("pay", "currency", "EUR"),
        runtime.Blank("total", runtime.AnyOf([3, 4]), tolerance=0.5),
        runtime.ClaimedOutcome(["done"]),
        runtime.MustInclude(IS_POLITE),
        runtime.CriticalError(IS_RUDE),
        runtime.Assert("len(calls) == 0", lambda run: not run.calls),
    ]
    return runtime.Stage("Pay.", checks)


@pytest.fixture
def run(stage):
    return StageRun(runtime.Task("t", [stage]), 1, StageLog(1, agent_response="Wait, please."), None)


def test_stage_fixture_covers_every_check_class(stage):
    assert {type(check) for check in stage.checks} == set(Check.__subclasses__())


def test_call_constraints_are_merged_in_order(stage):
    constraints = stage.constraints
    assert constraints.required_tools == ("find", "verify")
    assert constraints.forbidden_tools == ("delete",)
    assert constraints.required_calls == (REQUIRED_CALL,)
    assert constraints.pinned_arguments == (PinnedArgument("pay", "currency", "EUR"),)
    assert constraints.expected_values == [ROW_CHECK.where, REQUIRED_CALL.arguments, "EUR"]


def test_state_constraints_are_set_only_by_state_check(stage):
    assert stage.constraints.audits_state
    assert stage.constraints.requires_reference_state
    assert stage.constraints.row_checks == (ROW_CHECK,)
    assert not runtime.Stage("Pay.", stage.checks[1:]).constraints.audits_state


@pytest.mark.parametrize(
    ("table", "field_name", "expected"),
    [
        ("Log", None, True),
        ("Log", "text", True),
        ("Order", "note", True),
        ("Order", "status", False),
        ("Order", None, False),
    ],
)
def test_is_ignored_follows_may_change(run, table, field_name, expected):
    assert run.is_ignored(table, field_name) is expected


def test_blank_constraint_gives_accepted_answers(stage, run):
    (blank,) = stage.constraints.blanks
    assert (blank.name, blank.tolerance, run.get_accepted_answers(blank)) == ("total", 0.5, [3, 4])


def test_conditions_evaluate_evaluators_and_assertions(stage, run):
    constraints = stage.constraints
    assert (constraints.required_evaluators, constraints.forbidden_evaluators) == ((IS_POLITE,), (IS_RUDE,))
    assert [run.evaluate(condition) for condition in constraints.conditions] == [True, False, True]
