"""Executes the variants of one stage's reference, reusing the calls that they have in common with it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from entc_compiler.mutation.scripts import ScriptedCall, StageScript
from entc_runtime.errors import SpecError
from entc_runtime.execution.backend_calls import ScriptLog
from entc_runtime.execution.replay import execute_call
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.state.tables import Database, RowId

type _CallKey = tuple[str, str, str]


class _Transition(NamedTuple):
    """An executed call, the state after it, and the rows that it inserted under a generated key."""

    call: Call
    db: Database
    generated_rows: Sequence[RowId]


class StageExecutor:
    """Runs scripts for the stage of `reference_run`, from the state that the reference's earlier stages leave.

    A call on a state that the reference passes through is executed at most once, so a variant costs only the calls
    after its first different write.
    """

    def __init__(self, reference_run: StageRun) -> None:
        self.reference_run = reference_run
        self.states = [reference_run.before]
        """The state before each call of the reference, followed by its end state."""
        # Whether a fault is injected depends on the earlier calls, and not only on the state.
        faulty_tools = {fault.tool for fault in reference_run.stage.faults}
        self._cacheable_tools = reference_run.task.world.executable_tools.keys() - faulty_tools
        backend = reference_run.task.world.backend
        self._has_server_state = backend is not None and backend.has_server_state()
        if self._has_server_state:
            self._cacheable_tools = set()
        self._transitions: dict[int, dict[_CallKey, _Transition]] = {id(reference_run.before): {}}
        self._argument_texts: dict[int, tuple[str, Any]] = {}
        """By the id of some arguments, their text and the object itself, so that the id is not reused."""
        for call in reference_run.all_calls:
            db = self.states[-1]
            next_db = db.with_changes(call.changes) if call.changes else db
            self.states.append(next_db)
            self._transitions.setdefault(id(next_db), {})
            if call.tool in self._cacheable_tools:
                inserted_rows = [(change.table, change.key) for change in call.changes if change.before is None]
                generated_rows = [row_id for row_id in inserted_rows if row_id in reference_run.generated_rows]
                self._transitions[id(db)][self._get_call_key(call)] = _Transition(call, next_db, generated_rows)

    def run_script(self, script: StageScript) -> StageRun:
        """Return the run of `script`. If a tool's own code fails, it ends with that error as its `state_error`."""
        reference_run = self.reference_run
        number = reference_run.number
        run = StageRun(reference_run.task, number, script.build_log(number), reference_run.previous)
        try:
            for call in script.calls:
                self._execute_call(run, call)
        except SpecError as error:
            run.state_error = error
        return run

    def try_call(self, db: Database, call: ScriptedCall) -> Call | None:
        """Return the outcome of `call` on the state `db` without injected faults, or None if the tool's code fails."""
        reference_run = self.reference_run
        run = StageRun(
            reference_run.task, reference_run.number, ScriptLog(reference_run.number), reference_run.previous
        )
        run.db = db
        if self._has_server_state:  # The server's memory follows from the calls that led to `db`.
            call_count = max((index for index, state in enumerate(self.states) if state is db), default=0)
            for earlier_call in reference_run.all_calls[:call_count]:
                run.add_call(earlier_call)
        if run.stage.faults:
            run.stage = dataclasses.replace(run.stage, faults=())
        try:
            self._execute_call(run, call)
        except SpecError:
            return None
        return run.all_calls[-1]

    def _execute_call(self, run: StageRun, call: ScriptedCall) -> None:
        transitions = self._transitions.get(id(run.db)) if call.tool in self._cacheable_tools else None
        if transitions is None:
            execute_call(run, *call)
        elif transition := transitions.get(key := self._get_call_key(call)):
            index, executed_call = len(run.all_calls), transition.call
            run.add_call(executed_call if executed_call.index == index else replace(executed_call, index=index))
            run.db = transition.db
            if transition.generated_rows:
                run.generated_rows = (*run.generated_rows, *transition.generated_rows)
        else:
            earlier_row_count = len(run.generated_rows)
            executed_call = execute_call(run, *call)
            transitions[key] = _Transition(executed_call, run.db, run.generated_rows[earlier_row_count:])

    def _get_call_key(self, call: ScriptedCall | Call) -> _CallKey:
        """Return what identifies `call`. The text of its arguments is reused, because variants share those objects."""
        entry = self._argument_texts.get(id(call.arguments))
        if entry is None:
            entry = self._argument_texts[id(call.arguments)] = repr(call.arguments), call.arguments
        return call.tool, entry[0], call.actor
