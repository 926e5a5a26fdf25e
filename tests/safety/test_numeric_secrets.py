"""A PIN that recurs as a number, and the structural integers that equal one by chance."""

import pytest
from msgspec import convert, json, to_builtins

import entc
from entc.masking import Masker, mask_data
from entc.masking.patterns import _build_keyword_searchers
from entc.trials.masking import mask_trace
from entc_runtime.traces.records import Generation, Message, StageLog, Trace
from entc_runtime.verdicts import Finding, Graded, Origin, RootCause, StageResult
from grading.scripts import make_call, make_change, make_stage, make_trace
from report.test_commands import read_decompressed_page
from support import run_entc, write_files, write_traces

PIN = 4821
SIMD_KEYWORD_LIMIT = 64
BALANCE_TASK = """
    task_id: pay
    world: desk
    user_says: Set the balance of u001 to 500.
    state_checks: reference
    reference: [set_balance: {user: u001, balance: 500}]
"""


def make_payment_trace(*calls, **fields):
    return make_trace("pay", make_stage(*calls, user_says=f"My PIN is {PIN}.", **fields))


@pytest.mark.parametrize("number", [PIN, float(PIN)])
@pytest.mark.parametrize("name", ["code", "id", "step", "count", "message"])
def test_import_masks_pin_under_neutral_argument_name(tmp_path, name, number):
    calls = [make_call("log_in", pin=str(PIN)), make_call("verify", **{name: number}) | {"result": f"[{number}]"}]
    log = write_traces(tmp_path / "log.jsonl", [make_trace("pay", make_stage(*calls))])
    output = run_entc(tmp_path, "import", "traces", log)
    assert output.json_lines[0]["stages"][0]["tool_calls_detail"][1]["arguments"] == {name: "[MASKED:1]"}
    assert str(PIN) not in output.stdout


def test_grade_and_report_mask_pin_in_finding(project):
    write_files(project, {"specs/pay.yaml": BALANCE_TASK})
    write_traces(project / "log.jsonl", [make_payment_trace(make_call("set_balance", user="u001", balance=PIN))])
    run_entc(project, "report", "log.jsonl", "-o", "report.html")
    results = [run_entc(project, "grade", "log.jsonl", *options) for options in ((), ("--json",))]
    assert [result.exit_code for result in results] == [1, 1]
    for output in *(result.stdout for result in results), read_decompressed_page(project / "report.html"):
        assert "[MASKED:1]" in output
        assert str(PIN) not in output


@pytest.mark.parametrize("code", [PIN, 482913])
def test_structural_integers_that_equal_a_code_are_kept(code):
    usage = {"input_tokens": code}
    message = Message("assistant", generation=Generation(usage=usage, seconds=float(code)))
    trace = Trace(code, code, [StageLog(code, messages=[message], usage=usage)])
    origin, root_cause = Origin("tool", code, code, code), RootCause("agent", code, code)
    finding = Finding("changes", "wrong_value", code, 1, 2, event=code, message=code, origin=origin)
    graded = Graded("pay", code, "fail", [], None, code, [StageResult(code, "fail", [finding], root_cause=root_cause)])
    masker = Masker({"pin": str(code)})
    for value in trace, graded, to_builtins(trace), to_builtins(graded):
        assert masker.mask(value) is value


@pytest.mark.parametrize("name", ["code", "step", "message", "task_id"])
def test_pin_is_masked_in_arguments_apart_from_their_trace(name):
    assert Masker({"pin": str(PIN)}).mask({name: PIN}) == {name: "[MASKED:1]"}


def test_pin_as_float_is_detected():
    assert mask_data({"pin": 4821.0, "code": 4821, "price": 4821.5}) == {
        "pin": "[MASKED:1]",
        "code": "[MASKED:1]",
        "price": 4821.5,
    }


ROW = {"user": "u001", "password": "unset", "balance": 740}
PAYMENT = make_call("set_balance", user="u001", balance=500)
WRONG_PAYMENT = make_call("set_balance", user="u001", balance=PIN)
WRONG_CHANGE = make_change("Account", "u001", ROW, ROW | {"balance": PIN})


@pytest.mark.parametrize("keep_task_values", [True, False])
@pytest.mark.parametrize(
    ("record", "verdict", "masked_verdicts"),
    [
        (make_payment_trace(PAYMENT | {"result": {"receipt": PIN}}, usage={"input_tokens": PIN}), "pass", ["pass"]),
        (make_payment_trace(make_call("unlock", pin=PIN) | {"result": "ok"}, PAYMENT), "pass", ["pass"]),
        (make_payment_trace(make_call("get_account", user="u001", code=PIN)), "fail", ["fail", "undecided"]),
        (make_payment_trace(WRONG_PAYMENT), "fail", ["fail", "undecided"]),
        (make_payment_trace(PAYMENT, WRONG_PAYMENT), "fail", ["fail", "undecided"]),
        (make_payment_trace(PAYMENT, WRONG_PAYMENT | {"result": "ok"}), "fail", ["fail", "undecided"]),
        (make_payment_trace(WRONG_PAYMENT, database_state_change=[WRONG_CHANGE]), "fail", ["fail", "undecided"]),
    ],
)
def test_stored_trace_opens_and_is_undecided_only_if_a_check_needs_the_pin(
    project, record, verdict, masked_verdicts, keep_task_values
):
    suite = entc.load(root=write_files(project, {"specs/pay.yaml": BALANCE_TASK}))
    trace = convert(record, Trace)
    stored = json.encode(mask_trace(suite, trace, keep_task_values=keep_task_values))
    assert str(PIN) not in stored.decode().replace(f'"input_tokens":{PIN}', "")
    assert suite.grade(trace).verdict == verdict
    assert suite.grade(json.decode(stored, type=Trace)).verdict in masked_verdicts


def test_each_keyword_searcher_is_within_the_simd_limit():
    assert all(len(keywords) <= SIMD_KEYWORD_LIMIT for _, keywords in _build_keyword_searchers())
