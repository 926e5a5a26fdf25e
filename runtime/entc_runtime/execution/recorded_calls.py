"""Decides the outcome of a recorded call, from its flag, its result and its replay."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from entc_runtime.definitions.tool_backend import BackendError
from entc_runtime.definitions.world import Tool, ToolResult, World, make_error_result
from entc_runtime.errors import SpecError, UndecidedError
from entc_runtime.execution.backend_calls import call_world_tool
from entc_runtime.execution.needed_calls import select_needed_calls
from entc_runtime.execution.recorded_keys import adopt_recorded_keys
from entc_runtime.execution.results import is_bare_error, is_consistent, is_status_report
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.expressions.budget import run_with_budget
from entc_runtime.placeholders import contains_placeholder
from entc_runtime.traces.records import (
    LoggedCall,
    as_text,
    find_tool_calls_in_text,
    is_error,
    parse_arguments,
    parse_result,
)
from entc_runtime.traces.result_evidence import may_have_failed
from entc_runtime.traces.tool_verbs import infer_purpose

MALFORMED_ARGUMENTS_RESULT = make_error_result("The arguments are not a JSON object.")
MAX_QUOTED_RESULT_LENGTH = 200

_DECLARED_TOOL_ADVICE = "set the world's `error_when`, or record `success`"


def build_recorded_call(world: World, index: int, name: str, logged: LoggedCall, is_data: bool = False) -> Call:
    """Return `logged` as a call of the tool `name`, which has failed if its flag or an error form says so.

    `is_data` says that the call has no flag, and that its result is known to be no error form.
    """
    arguments, output = parse_arguments(logged.arguments), logged.result
    success = is_data or (logged.success is not False and not is_error(output))
    call = Call(index, name, arguments or {}, success, output, (), None, logged.actor)
    if arguments is None:
        call.unparsed_arguments = logged.arguments
    elif world.has_lenient_arguments:
        call.arguments = world.coerce_arguments(name, arguments)
    return call


def replay_recorded_call(run: StageRun, call: Call, tool: Tool, flag: bool | None) -> None:
    """Execute `call`, set its outcome, record any drift, and apply its changes to `run` if it took effect.

    Args:
        run: The run that `call` is about to be added to.
        call: The call, with its recorded result. Its `success` is False if `flag` or an error form says so.
        tool: The tool, which has an implementation or writes.
        flag: The success flag in the log, if there is one.
    """
    world = run.task.world
    try:
        replayed = None
        if call.unparsed_arguments is None:
            replayed = call_world_tool(run, call.tool, call.arguments, call.actor)
    except BackendError as error:
        classify_result(run, call, tool, flag)
        if tool.writes:  # Even a call that failed may have committed a change.
            run.state_error = run.state_error or error
        return
    except SpecError as error:
        if call.success:
            run.state_error = run.state_error or error
        return
    if replayed is None:
        replayed = MALFORMED_ARGUMENTS_RESULT
    elif replayed.generated_rows:
        replayed = adopt_recorded_keys(run.db, replayed, call.output)
        if tool.is_from_backend and run.stage.constraints.requires_reference_state:
            _check_keys_are_new(run, call, replayed)
    is_output_missing = call.output is UNSET or (call.output is None and replayed.result is not None)
    if not call.success or world.error_when:
        classify_result(run, call, tool, flag, replayed)
    fault = None if call.success else run.find_active_fault(call.tool)
    if call.success != replayed.success:
        if is_output_missing:
            call.output = UNSET
        if call.success:
            _handle_rejected_call(run, call, tool, flag, replayed)
        elif tool.run and not fault:
            run.add_drift(call, replayed.result)
    elif is_output_missing:
        call.output = replayed.result
    elif call.success and _is_modelled(tool, world) and not _matches_replay(call.output, replayed, world):
        _handle_different_result(run, call, tool, flag, replayed)
    elif call.success and flag is None and not _is_modelled(tool, world):
        check_unconfirmed_write(run, call, tool)
    if replayed.changes and (call.success or not replayed.success or (fault and fault.takes_effect)):
        call.changes = replayed.changes
        run.db = run.db.with_changes(replayed.changes)


def classify_result(
    run: StageRun, call: Call, tool: Tool | None, flag: bool | None, replayed: ToolResult | None = None
) -> None:
    """Set the outcome of `call`, whose result has an error form or is subject to `error_when`.

    `tool` is its tool if the world has it, `flag` is the log's success flag, and `replayed` is the replay's result.
    """
    world = run.task.world
    output = call.output
    if flag is False or output is UNSET:
        return
    expected = replayed.result if replayed and replayed.success else UNSET
    if expected is not UNSET and is_consistent(output, expected, world) and is_consistent(expected, output, world):
        call.success = True
        return
    may_be_read = not (tool and tool.writes) and (replayed is None or replayed.success)
    if not call.success and may_be_read and is_status_report(output):
        call.success = True
        if not world.error_when:
            cause = "its result's `status` may report an error, or be data; set the world's `error_when`"
            _set_unknown_outcome(run, call, f"it is unknown whether {call.tool} succeeded: {cause}")
    if not call.success:
        has_error_field = bool(flag) or world.error_when is not None or is_error(expected)
        call.success = not _is_error_message(output, tool, flag) if has_error_field else False
    if call.success and world.error_when:
        try:
            call.success = not run_with_budget(world.error_when, parse_result(output), step_limit=world.step_limit)
        except SpecError as error:
            if not flag:
                run.set_unknown_outcome(call, error)


def check_unconfirmed_write(run: StageRun, call: Call, tool: Tool) -> None:
    """Make the outcome of `call`, which no flag or replay confirms, unknown if it writes and its result does not."""
    if tool.writes and not run.task.world.error_when and _is_unconfirmed(run, call, tool):
        run.set_unknown_outcome(call, _make_unconfirmed_error(call, _DECLARED_TOOL_ADVICE))


def check_unconfirmed_requirements(run: StageRun, unflagged_calls: Sequence[Call]) -> None:
    """Make the outcome unknown of each of `unflagged_calls` that `run` needs, and whose result does not confirm it.

    `check_unconfirmed_write` has already examined the calls of tools that are declared to write.
    """
    world, constraints = run.task.world, run.stage.constraints
    tools = world.tools
    required_names = constraints.required_tools
    if constraints.required_calls:
        required_names = [*required_names, *(step.tool for step in constraints.required_calls)]
    drifted_indexes = {drift.call.index for drift in run.drifted_calls} if run.drift else ()
    unconfirmed_calls = []
    for call in unflagged_calls:
        if call.tool in required_names and call.success and call.actor == "agent" and not call.outcome_error:
            tool = tools.get(call.tool)
            is_decided = tool and (tool.writes or (_is_modelled(tool, world) and call.index not in drifted_indexes))
            if not is_decided and _is_unconfirmed(run, call, tool):
                unconfirmed_calls.append(call)
    for call in select_needed_calls(run, unconfirmed_calls) if unconfirmed_calls else ():
        if tools:  # The tool does not write, so the state remains known.
            call.outcome_error = _make_unconfirmed_error(call, _DECLARED_TOOL_ADVICE)
            run.has_unknown_outcome = True
        else:
            error = _make_unconfirmed_error(call, "record `success`, or declare the tool in a world with `error_when`")
            run.set_unknown_outcome(call, error)


def _is_unconfirmed(run: StageRun, call: Call, tool: Tool | None) -> bool:
    purpose = infer_purpose(call.tool, tool is not None and tool.writes)
    return may_have_failed(call.output, purpose, call.arguments, needs_confirmation=not run.task.world.ignores_results)


def _make_unconfirmed_error(call: Call, advice: str) -> UndecidedError:
    cause = "its recorded result resembles an error, or does not confirm a success"
    return _make_unknown_outcome_error(call, f"it is unknown whether {call.tool} succeeded: {cause}; {advice}")


def add_text_calls(run: StageRun) -> None:
    """Add a failed call to `run` for each call that its reply has as text, because no server parsed it."""
    for name, text in find_tool_calls_in_text(run.log.agent_response or ""):
        run.add_call(Call(len(run.all_calls), run.task.tool_names[name], {}, False, UNSET, unparsed_arguments=text))


def make_masked_arguments_error(call: Call) -> UndecidedError:
    """Return the error for a `call` that the world rejects, but that has a masked argument."""
    message = f"a call of {call.tool} has a masked argument; import the log with --keep-secrets"
    return UndecidedError(message, kind="masked_value")


def make_unanswered_call_error(call: Call) -> UndecidedError:
    """Return the error for a `call` that a conversation requests, but has no result of."""
    message = f"it is unknown whether {call.tool} succeeded: no tool message answers the call"
    return UndecidedError(message, kind="unknown_outcome")


def make_unknown_tool_error(world: World, call: Call) -> UndecidedError:
    """Return the error for a `call` whose tool `world` lacks, or gives to another actor."""
    if tool := world.tools.get(call.tool):
        message = f"the {call.actor} called {call.tool}, whose `actor` is {tool.actor}; correct the tool or the log"
    else:
        message = f"the {call.actor} called {call.tool}, which the world lacks; declare it, or add it to `aliases`"
    return UndecidedError(message, kind="unknown_tool")


def _check_keys_are_new(run: StageRun, call: Call, replayed: ToolResult) -> None:
    """Mark the state of `run` as unknown if `call` reused a deleted row's key, which makes its insert an update."""
    if any(key in run.before[table] for table, key in replayed.generated_rows):
        message = f"{call.tool} reused the key of a deleted row, so the changes cannot be compared; use `entc run`"
        run.state_error = run.state_error or UndecidedError(message, kind="state_mismatch")


def _is_error_message(output: Any, tool: Tool | None, flag: bool | None) -> bool:
    """Return whether `output`, which has an error form, is an error despite other evidence of success.

    Many clients flag every call that returns as successful. A read, however, can return text such as a log's lines.
    """
    is_flagged_read = flag and not (tool and tool.writes)
    if is_flagged_read and type(parse_result(output)) is str:
        return bool(output.lstrip().startswith("Error:"))
    return is_bare_error(output)


def _matches_replay(output: Any, replayed: ToolResult, world: World) -> bool:
    """Return whether the recorded `output` is consistent with `replayed`. Text that was is not decoded again."""
    is_text = type(output) is str
    if is_text and output == replayed.consistent_text:
        return True
    is_match = is_consistent(output, replayed.result, world)
    if is_match and is_text:
        replayed.consistent_text = output
    return is_match


def _is_modelled(tool: Tool, world: World) -> bool:
    return tool.has_return and tool.run is not None and not world.ignores_results


def _handle_rejected_call(run: StageRun, call: Call, tool: Tool, flag: bool | None, replayed: ToolResult) -> None:
    """Handle a call that the replay rejects, and whose record shows no failure."""
    rejection = str(replayed.result).removeprefix("Error: ")
    if not flag and rejection == as_text(call.output).strip():
        call.success = False
    elif contains_placeholder(call.arguments):
        if tool.writes:
            run.set_unknown_outcome(call, make_masked_arguments_error(call))
    else:
        run.add_drift(call, replayed.result)
        if tool.writes:
            message = f"call {call.index} ({call.tool}) is recorded as successful, but the world refuses it"
            error = UndecidedError(message, kind="state_mismatch", detail=str(replayed.result))
            if flag:
                run.state_error = run.state_error or error
            else:
                run.set_unknown_outcome(call, error)


def _handle_different_result(run: StageRun, call: Call, tool: Tool, flag: bool | None, replayed: ToolResult) -> None:
    """Handle a call that the replay accepts, but with a result that the recorded one contradicts."""
    if not tool.writes and contains_placeholder(call.arguments):
        return
    run.add_drift(call, replayed.result)
    if tool.writes and not flag:
        message = (
            f"it is unknown whether {call.tool} succeeded: its recorded result is not the world's, and is not a known"
            " error; see --show-drift, then correct the tool or set the world's `error_when` or `results: ignore`"
        )
        _set_unknown_outcome(run, call, message)


def _set_unknown_outcome(run: StageRun, call: Call, message: str) -> None:
    run.set_unknown_outcome(call, _make_unknown_outcome_error(call, message))


def _make_unknown_outcome_error(call: Call, message: str) -> UndecidedError:
    return UndecidedError(message, kind="unknown_outcome", detail=as_text(call.output)[:MAX_QUOTED_RESULT_LENGTH])
