"""Executes calls on a stage's world: live calls, recorded calls and those of the reference."""

import re
import threading
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from msgspec import UNSET

from entc_runtime.definitions.task import Task
from entc_runtime.definitions.tool_backend import CALL_PURPOSE, BackendError, CallPurpose
from entc_runtime.definitions.world import Tool, ToolResult, make_error_result
from entc_runtime.errors import SpecError, UndecidedError
from entc_runtime.execution.backend_calls import call_world_tool, release_backend_server
from entc_runtime.execution.recorded_calls import (
    MALFORMED_ARGUMENTS_RESULT,
    add_text_calls,
    build_recorded_call,
    check_unconfirmed_requirements,
    classify_result,
    make_masked_arguments_error,
    make_unanswered_call_error,
    make_unknown_tool_error,
    replay_recorded_call,
)
from entc_runtime.execution.recorded_changes import apply_call_changes, apply_recorded_changes
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.placeholders import contains_placeholder
from entc_runtime.traces.error_forms import is_row_data
from entc_runtime.traces.records import Actor, LoggedCall, StageLog, as_text, parse_arguments
from entc_runtime.traces.tool_verbs import can_return_rows

MAX_WRITE_CALLS = 10_000
"""Per stage. Each write copies the earlier ones so that every snapshot stays valid, which takes quadratic time."""

_DATE = re.compile(r"(?<![\w-])\d{4}-\d\d-\d\d(?![\d-])")
_UNKNOWN_RESULT = ToolResult(success=True, result=UNSET)
_backend_reference_lock = threading.RLock()
"""Two concurrent runs of one reference would mix their cached results, which can have random ids."""


def execute_call(run: StageRun, tool: str, arguments: Any, actor: Actor = "agent") -> Call:
    """Call `tool` as `actor` with `arguments`, an object or its JSON text, and add the call and its changes to `run`.

    The stage's faults and the task's recorded results apply. Raises `SpecError` if the tool's implementation is at
    fault.
    """
    world = run.task.world
    call = Call(len(run.all_calls), tool, {}, success=False, output=MALFORMED_ARGUMENTS_RESULT.result, actor=actor)
    parsed = parse_arguments(arguments)
    if parsed is None:
        call.unparsed_arguments = arguments
    else:
        call.arguments = world.coerce_arguments(tool, parsed) if world.has_lenient_arguments else parsed
        result = call_world_tool(run, tool, parsed, actor) or _UNKNOWN_RESULT
        if result.result is UNSET:
            result = _apply_recorded_result(run, call, result)
        if run.stage.faults and (fault := run.find_active_fault(tool)):
            effect = result if fault.takes_effect else _UNKNOWN_RESULT
            result = make_error_result(fault.error)
            result.changes, result.generated_rows = effect.changes, effect.generated_rows
        call.success, call.output, call.changes = result.success, result.result, result.changes
        if result.changes:
            run.db = run.db.with_changes(result.changes)
            run.generated_rows = (*run.generated_rows, *result.generated_rows)
    run.add_call(call)
    return call


def replay_stage(task: Task, log: StageLog, previous: StageRun | None) -> StageRun:
    """Return the run that results from executing the calls in `log` on the state that `previous` left.

    A recorded outcome takes precedence over the replayed one, and each disagreement counts as drift. Raises
    `SpecError` if the task's initial state cannot be built.
    """
    run = StageRun(task, log.stage_id, log, previous)
    world = task.world
    tools, tool_names = world.tools, task.tool_names
    logged_calls = log.tool_calls_detail or ()
    has_results = None
    unflagged_calls = []
    for index, logged in enumerate(logged_calls):
        name, output, flag = tool_names[logged.tool], logged.result, logged.success
        if flag is None and (output is UNSET or output is None):
            if has_results is None:
                has_results = any(other.result is not UNSET for other in logged_calls)
            _execute_unrecorded_call(run, name, logged, has_results)
            continue
        tool = tools.get(name)
        is_data = flag is None and is_row_data(output, can_return_rows(name, tool is not None))
        call = build_recorded_call(world, index, name, logged, is_data)
        if not is_data and flag is None:
            unflagged_calls.append(call)
        if tool is None or tool.actor != call.actor:
            _read_undeclared_call(run, call, flag)
        elif tool.is_from_backend and logged.changes is not None:
            call.success = call.success if flag is None else flag
            apply_call_changes(run, call, logged.changes)
        elif tool.run or tool.writes:
            replay_recorded_call(run, call, tool, flag)
        elif not call.success or world.error_when:
            classify_result(run, call, tool, flag)
        if task.given and call.success and (call.output is UNSET or call.output is None):
            call.output = _apply_recorded_result(run, call, ToolResult(success=True, result=call.output)).result
        run.add_call(call)
    if unflagged_calls and not world.error_when:
        check_unconfirmed_requirements(run, unflagged_calls)
    if world.backend:
        release_backend_server(run)
    add_text_calls(run)
    if log.database_state_change is not None:
        apply_recorded_changes(run, log.database_state_change)
    if log.reference_dates:
        _check_reference_dates(run, log.reference_dates)
    return run


def check_write_limit(task: Task, logs: Iterable[StageLog | None]) -> None:
    """Raise `UndecidedError` if one of `logs` has more than `MAX_WRITE_CALLS` calls of the writing tools of `task`."""
    for log in logs:
        if log and len(calls := log.tool_calls_detail or ()) > MAX_WRITE_CALLS:
            writing_tools = {name for name, tool in task.world.tools.items() if tool.writes}
            if sum(task.tool_names[call.tool] in writing_tools for call in calls) > MAX_WRITE_CALLS:
                message = f"stage {log.stage_id} has over {MAX_WRITE_CALLS:,} writing calls, which is the limit"
                raise UndecidedError(message, kind="invalid_trace")


def run_reference(task: Task) -> list[StageRun]:
    """Return the reference's run of each stage of `task`, with the expected answers as its answers.

    The result is cached. Raises `UndecidedError` if a step cannot be executed.
    """
    runs = task.cached_reference_runs
    if runs is None:
        runs = []
        with _backend_reference_lock if task.world.backend else nullcontext():
            for _ in task.stages:
                runs.append(execute_reference_stage(task, runs[-1] if runs else None, "reference"))
        if runs:
            release_backend_server(runs[-1])
        task.cached_reference_runs = runs
    return runs


def execute_reference_stage(task: Task, previous: StageRun | None, purpose: CallPurpose) -> StageRun:
    """Return a new run of the reference of the stage after `previous`. A backend receives the calls with `purpose`."""
    number = previous.number + 1 if previous else 1
    with CALL_PURPOSE.set(purpose):
        run = StageRun(task, number, StageLog(number), previous)
        for step in run.stage.reference or ():
            execute_call(run, step.tool, run.evaluate(step.arguments), step.actor)
        run.record_expected_answers()
    return run


def get_reference_run(run: StageRun) -> StageRun:
    """Return the reference's run of the same stage as `run`.

    Raises `BackendError` if a backend has failed a call that the reference needs, which is no fault of the agent.
    """
    runs = run_reference(run.task)
    if run.task.world.backend and "reference-tool-error" not in run.task.waivers:
        for reference in runs[: run.number]:
            for step, call in zip(reference.stage.reference or (), reference.all_calls, strict=True):
                if not call.success and not step.fails:
                    message = f"the reference's call of {call.tool} failed on the backend"
                    raise BackendError(message, detail=as_text(call.output))
    return runs[run.number - 1]


def list_reference_dates(task: Task, stage_number: int) -> list[str]:
    """Return the dates that a backend's tools compute for the rows that stage `stage_number` of `task` requires.

    Such a date, like a due date, can depend on the day on which the reference runs. The list is empty if the reference
    cannot run.
    """
    constraints = task.stages[stage_number - 1].constraints
    if not task.world.backend or not constraints.requires_reference_state:
        return []
    try:
        reference = run_reference(task)[stage_number - 1]
    except UndecidedError:
        return []
    values = [
        value
        for change in reference.changes
        for name, value in (change.after or {}).items()
        if value != (change.before or {}).get(name) and not reference.is_ignored(change.table, name)
    ]
    arguments = [call.arguments for call in reference.all_calls]
    return sorted(set(_DATE.findall(as_text(values))).difference(_DATE.findall(as_text(arguments))))


def _check_reference_dates(run: StageRun, recorded_dates: list[str]) -> None:
    """Mark the state of `run` as unknown if its reference now writes other dates than `recorded_dates`."""
    if (dates := list_reference_dates(run.task, run.number)) and dates != recorded_dates:
        message = (
            "the reference writes other dates than on the day of this trial; run the trial again, or add their "
            "fields to the world's `volatile`"
        )
        detail = f"then {', '.join(recorded_dates)}, now {', '.join(dates)}"
        run.state_error = run.state_error or UndecidedError(message, kind="backend_error", detail=detail)


def _apply_recorded_result(run: StageRun, call: Call, result: ToolResult) -> ToolResult:
    """Return `result` with the task's recorded result for `call`, if the task has any and the tool is only declared."""
    given = run.task.given
    tool = run.task.world.tools.get(call.tool)
    if not given or not given.results or (tool and tool.run):
        return result
    earlier_calls = (other for stage_run in run.iter_history() for other in stage_run.all_calls)
    recorded = given.find_result(call.tool, call.arguments, ((other.tool, other.arguments) for other in earlier_calls))
    if recorded is None:
        message = f"no recorded result answers a call of {call.tool}; add one to the task's `given.results`"
        run.missing_evidence = run.missing_evidence or UndecidedError(
            message, kind="unknown_outcome", detail=str(call.arguments)
        )
        return result
    if not recorded.success:
        return ToolResult(success=False, result=recorded.result)
    return ToolResult(result.success, recorded.result, result.changes, result.generated_rows)


def _execute_unrecorded_call(run: StageRun, name: str, logged: LoggedCall, has_results: bool) -> None:
    try:
        call = execute_call(run, name, logged.arguments, logged.actor)
    except SpecError as error:
        run.state_error = run.state_error or error
        arguments = parse_arguments(logged.arguments) or {}
        run.add_call(Call(len(run.all_calls), name, arguments, success=True, output=UNSET, actor=logged.actor))
        return
    tool = run.task.world.tools.get(name)
    if call.success:
        if not logged.answered and _requires_result(tool, has_results):
            run.set_unknown_outcome(call, make_unanswered_call_error(call))
    elif call.actor != "agent" and (tool is None or tool.actor != call.actor):
        _report_undeclared_tool(run, call)
    elif tool and contains_placeholder(call.arguments):
        call.success = True
        run.set_unknown_outcome(call, make_masked_arguments_error(call))


def _requires_result(tool: Tool | None, has_results: bool) -> bool:
    """Return whether only a result can show that a call of `tool` was executed. `has_results` describes its log.

    A log with no result at all records only the model's choice of calls, which suffices unless the tool writes.
    """
    if tool and (tool.run or tool.writes):
        return tool.run is None
    return has_results


def _read_undeclared_call(run: StageRun, call: Call, flag: bool | None) -> None:
    """Set the outcome of the recorded `call`, whose tool the world lacks or gives to another actor."""
    world = run.task.world
    if not call.success or world.error_when:
        classify_result(run, call, None, flag)
    if call.success and world.tools:
        _report_undeclared_tool(run, call)
        run.add_drift(call, make_error_result(f"There is no tool named {call.tool!r}.").result)


def _report_undeclared_tool(run: StageRun, call: Call) -> None:
    """Mark the state of `run` as unknown, because `call` may have done anything."""
    error = make_unknown_tool_error(run.task.world, call)
    run.state_error = run.state_error or error
    run.missing_evidence = run.missing_evidence or error
