"""Reads the turns of a conversation whose initial state is unknown, so that no call can be replayed."""

from msgspec import UNSET

from entc_runtime.definitions.task import Task
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.recorded_calls import (
    add_text_calls,
    build_recorded_call,
    check_unconfirmed_write,
    classify_result,
    make_unanswered_call_error,
    make_unknown_tool_error,
)
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.traces.records import StageLog

_NO_STATE_ERROR = UndecidedError(
    "a rule reads the tables, which a log without a task does not have; read the results in `history.calls` instead",
    kind="missing_value",
)


def observe_stage(task: Task, number: int, log: StageLog, previous: StageRun | None) -> StageRun:
    """Return the run of `log`, as stage `number` of `task`, with the outcomes that it records. No tool is executed."""
    run = StageRun(task, number, log, previous)
    run.state_error = _NO_STATE_ERROR
    world, tool_names = task.world, task.tool_names
    for index, logged in enumerate(log.tool_calls_detail or ()):
        name, flag = tool_names[logged.tool], logged.success
        call = build_recorded_call(world, index, name, logged)
        if flag is None and call.output is UNSET:
            _read_unanswered_call(run, call)
        elif not call.success or world.error_when:
            classify_result(run, call, world.tools.get(name), flag)
        elif flag is None and name in world.tools:
            check_unconfirmed_write(run, call, world.tools[name])
        if world.tools and call.success and name not in world.tools:
            run.missing_evidence = run.missing_evidence or make_unknown_tool_error(world, call)
        run.add_call(call)
    add_text_calls(run)
    return run


def _read_unanswered_call(run: StageRun, call: Call) -> None:
    """Set the outcome of `call`, which has no flag and no result. A list of calls need not record any result."""
    if call.unparsed_arguments is not None:
        call.success = False
    elif run.log.messages:
        run.set_unknown_outcome(call, make_unanswered_call_error(call))
