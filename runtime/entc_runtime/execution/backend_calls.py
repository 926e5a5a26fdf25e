"""Tells a backend which trial a call belongs to, so that the call sees only that trial's server memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple, override
from weakref import WeakKeyDictionary

from entc_runtime.definitions.tool_backend import CALL_HISTORY, CALL_PURPOSE, BackendCall, CallHistory
from entc_runtime.definitions.world import ToolResult
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.state.tables import Change, Database
from entc_runtime.traces.records import Actor, StageLog


class ScriptLog(StageLog):
    """The log of a variant of the reference. Its arguments can have values from the reference's results."""


class _Entry(NamedTuple):
    """A call whose state results from applying `changes` to `base` or, without one, to the previous entry's state."""

    base: Database | None
    changes: Sequence[Change]
    tool: str
    arguments: dict[str, Any]


class TrialCalls(Sequence[BackendCall]):
    """The calls that a backend's tools have received in one trial, starting with `setup_calls`. It only grows.

    Each state is built on access, because a snapshot for every call would take quadratic memory. Access in order is
    fast. If the trial `is_live`, the backend also executes the tools that are only declared.
    """

    def __init__(self, setup_calls: Sequence[BackendCall], *, is_live: bool) -> None:
        self.is_live = is_live
        self.digests: list[str] = []
        """The backend's hashes of the first calls, which it extends."""
        self._entries = [_Entry(state, (), tool, arguments) for state, tool, arguments in setup_calls]
        self._stage_number = 0
        self._step_count = 0
        """How many calls of the stage `_stage_number` have been read."""
        self._pending_base: Database | None = None
        self._pending_changes: list[Change] = []
        self._last_access: tuple[int, Database] | None = None

    @override
    def __len__(self) -> int:
        return len(self._entries)

    @override
    def __getitem__(self, index: int) -> BackendCall:  # type: ignore[override]  # Nothing takes a slice.
        index = range(len(self._entries))[index]
        last_index, state = self._last_access if self._last_access and self._last_access[0] <= index else (-1, None)
        changes: list[Change] = []
        for entry in self._entries[last_index + 1 : index + 1]:
            if entry.base is not None:
                state, changes = entry.base, []
            changes += entry.changes
        assert state is not None  # The first entry has a base.
        state = state.with_changes(changes) if changes else state
        self._last_access = index, state
        return BackendCall(state, self._entries[index].tool, self._entries[index].arguments)

    def add_new_calls(self, run: StageRun) -> None:
        """Add the calls of `run` that have not been read. It does nothing for a stage before the last one read."""
        if run.number < self._stage_number:
            return
        if run.number > self._stage_number:
            self._stage_number, self._step_count = run.number, 0
            self._pending_base, self._pending_changes = run.before, []
        world = run.task.world
        for call in run.all_calls[self._step_count :]:
            tool = world.tools.get(call.tool)
            is_executed = tool and (tool.is_from_backend or (self.is_live and tool.run is None))
            if tool and is_executed and tool.actor == call.actor and call.unparsed_arguments is None:
                arguments = world.normalize_arguments(tool, call.arguments)
                self._entries.append(_Entry(self._pending_base, self._pending_changes, call.tool, arguments))
                self._pending_base, self._pending_changes = None, []
            self._pending_changes += call.changes
        self._step_count = len(run.all_calls)


_calls_by_run: WeakKeyDictionary[StageRun, TrialCalls] = WeakKeyDictionary()
"""By the latest run of each trial."""


def call_world_tool(run: StageRun, name: str, arguments: dict[str, Any], actor: Actor) -> ToolResult | None:
    """Return the result of `World.call_tool` as the next call of `run`. A backend also receives the trial's history."""
    world = run.task.world
    if not world.backend:
        return world.call_tool(run.db, name, arguments, actor)
    setup_calls = run.task.given.executed_calls if run.task.given else []
    runs = list(run.iter_history())
    history = CallHistory(run.task.id, runs, _update_trial_calls(runs, setup_calls), len(setup_calls))
    with CALL_HISTORY.set(history), CALL_PURPOSE.set("replay" if type(run.log) is ScriptLog else CALL_PURPOSE.get()):
        return world.call_tool(run.db, name, arguments, actor)


def release_backend_server(run: StageRun) -> None:
    """Stop the tool server of the trial of `run`, if it has one."""
    if backend := run.task.world.backend:
        backend.release_server(list(run.iter_history()))


def _update_trial_calls(runs: Sequence[StageRun], setup_calls: Sequence[BackendCall]) -> TrialCalls:
    """Return the backend's calls in `runs`, the stages of a trial, reading only those that are new."""
    is_live = CALL_PURPOSE.get() == "live"
    # Several variants can continue from one stage. The first takes its calls, and the others start anew.
    candidates = (_calls_by_run.pop(run, None) for run in reversed(runs))
    calls = next((candidate for candidate in candidates if candidate is not None), None)
    if calls is None or calls.is_live != is_live:
        calls = TrialCalls(setup_calls, is_live=is_live)
    for run in runs:
        calls.add_new_calls(run)
    _calls_by_run[runs[-1]] = calls
    return calls
