"""Finds the calls without which a stage would lack a call that it requires."""

from collections.abc import Sequence

from entc_runtime.definitions.task import Step
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.values.equality import matches_expected
from entc_runtime.values.matching import find_maximum_matching


def select_needed_calls(run: StageRun, candidates: Sequence[Call]) -> list[Call]:
    """Return the `candidates` of each tool whose other successful calls may not meet the requirements of `run`."""
    indexes = {call.index for call in candidates}
    other_calls = [call for call in run.calls if call.success and call.index not in indexes]
    tools = {call.tool for call in candidates}
    satisfied_tools = {
        tool for tool in tools if _meets_requirements(run, tool, [call for call in other_calls if call.tool == tool])
    }
    return [call for call in candidates if call.tool not in satisfied_tools]


def _meets_requirements(run: StageRun, tool: str, calls: Sequence[Call]) -> bool:
    """Return True if `calls` certainly include each call of `tool` that `run` requires."""
    steps = [step for step in run.stage.constraints.required_calls if step.tool == tool]
    matches = [_list_matching_indexes(run, step, calls) for step in steps]
    return bool(calls) and len(find_maximum_matching(matches)) == len(steps)


def _list_matching_indexes(run: StageRun, step: Step, calls: Sequence[Call]) -> list[int]:
    try:
        expected = run.evaluate(step.arguments)
    except UndecidedError:
        return []
    return [
        call.index
        for call in calls
        if all(matches_expected(call.arguments.get(name), value) for name, value in expected.items())
    ]
