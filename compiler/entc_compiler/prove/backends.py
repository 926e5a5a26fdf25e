"""The parts of the proof that concern a world on the user's own tools."""

import re
import time
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from entc_compiler.mutation.scripts import StageScript
from entc_compiler.mutation.state_differences import compare_end_states
from entc_compiler.prove.harness import IDLE_AGENT_GRADER
from entc_compiler.prove.violations import ProofViolation
from entc_runtime.definitions.task import Task
from entc_runtime.definitions.world import World
from entc_runtime.execution.replay import execute_reference_stage, run_reference
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.traces.records import as_text

CLOCK_TICK_SECONDS = 1.0
"""The resolution of the coarsest common timestamps, such as SQLite's `CURRENT_TIMESTAMP`."""

_TIMESTAMP = re.compile(r"\d\d:\d\d:\d\d(?![.\d])|^\d{10}$")
_delayed_fields: WeakKeyDictionary[World, set[tuple[str, str]]] = WeakKeyDictionary()
"""The tool and the field of each timestamp for which a second run has been delayed."""


def check_unisolated_task(task: Task) -> Iterator[ProofViolation]:
    """Yield what cannot be proved of `task`, whose backend is not isolated, and whether an idle agent passes it."""
    message = (
        "the backend is not `isolated`, so no tool was called: nothing shows that the reference passes, or that wrong "
        "variants fail"
    )
    advice = f"if the tools affect only their database, set `isolated = true` in [tool.entc.backends.{task.world.id}]"
    if any(stage.constraints.requires_reference_state and stage.reference for stage in task.stages):
        message += "\n`state_checks: reference` needs the reference's changes, so trials will be undecided"
        advice += "; otherwise list the expected rows in `state_checks`"
    yield ProofViolation("not-proved", f"{message}\n{advice}", 0)
    if task.given and task.given.calls:
        yield ProofViolation("contradiction", "`given.calls` requires an `isolated` backend; use `given.rows`", 0)
    elif IDLE_AGENT_GRADER.grade_stage(StageRun(task, 1, StageScript().build_log(1), None)).verdict == "pass":
        yield ProofViolation("passes-doing-nothing", "an agent that calls no tool and says nothing passes", 1)


def find_volatile_fields(task: Task) -> Iterator[ProofViolation]:
    """Run the reference of `task` again, and yield a violation for the first stage whose changes then differ."""
    first_runs = run_reference(task)
    if not any(run.changes for run in first_runs):
        return
    _wait_for_clock_tick(task.world, first_runs)
    for first_run in first_runs:
        # Both runs start from one state, in which the rows that earlier stages inserted have the same keys.
        second_run = execute_reference_stage(task, first_run.previous, "fresh")
        for first, second in zip(first_run.all_calls, second_run.all_calls, strict=True):
            if first.success != second.success:
                message = (
                    f"`{first.tool}` succeeds in only one of two runs of the reference on the same rows\n"
                    "entc resets only the database and the server's memory, so the tools must keep no state elsewhere"
                )
                yield ProofViolation("nondeterministic-reference", message, first_run.number, "reference")
                return
        names = {
            f"{difference.table}.{difference.field}" if difference.field else difference.table
            for difference in compare_end_states(second_run, first_run)
            if not first_run.is_ignored(difference.table, difference.field)
        }
        if names:
            message = (
                f"two runs of the reference differ in {', '.join(sorted(names))}, so a correct agent would fail\n"
                f"if no check should compare these values, add this line to the world `{task.world.id}`:\n"
                f"volatile: [{', '.join(sorted(names))}]"
            )
            yield ProofViolation("nondeterministic-reference", message, first_run.number, "reference")
            return


def _wait_for_clock_tick(world: World, runs: list[StageRun]) -> None:
    """Sleep if a call in `runs` wrote what may be the time in whole seconds. Each tool and field causes one delay."""
    fields = {
        (call.tool, f"{change.table}.{name}")
        for run in runs
        for call in run.all_calls
        for change in call.changes
        for name, value in (change.after or {}).items()
        if value != (change.before or {}).get(name) and _TIMESTAMP.search(as_text(value))
        if not run.is_ignored(change.table, name)
    }
    delayed_fields = _delayed_fields.setdefault(world, set())
    if not fields <= delayed_fields:
        delayed_fields |= fields
        time.sleep(CLOCK_TICK_SECONDS)
