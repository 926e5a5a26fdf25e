"""The execution of one stage: everything that checks, evaluators and label rules can read."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from types import FunctionType
from typing import Any

from msgspec import UNSET, Struct, structs

from entc_runtime.answers.model_reader import ModelReader
from entc_runtime.definitions.task import BlankSpec, Computed, Evaluator, Fault, Stage, Task
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.events import Event, Timeline
from entc_runtime.execution.model_answers import resolve_judgement
from entc_runtime.execution.timeline import list_events
from entc_runtime.expressions.budget import run_with_budget
from entc_runtime.state.key_mapping import KeyMapping
from entc_runtime.state.tables import Change, Database, Row, RowId
from entc_runtime.traces.conversation import get_role
from entc_runtime.traces.records import Actor, StageLog, as_text, extract_reply, parse_result
from entc_runtime.values.datatypes import ANY, Type, get_element_type
from entc_runtime.values.equality import get_alternatives
from entc_runtime.verdicts import Finding

type Judge = Callable[[Evaluator, StageRun], bool]
"""Decides a `judge` evaluator on a run, or raises `UndecidedError`."""

REPEATED_CALL_WINDOW = 200
"""How many distinct earlier calls of a tool each call is compared with, which keeps the search linear."""
MAX_DIRECTLY_SEARCHED_IDS = 20

_NO_PROBLEMS: frozenset[str] = frozenset()


class Call(Struct, gc=False):
    """A tool call with its outcome, which was either recorded or obtained by replay."""

    index: int
    """The position among the stage's calls of all actors."""
    tool: str
    arguments: dict[str, Any]
    success: bool
    output: Any
    """The result as it was recorded or replayed, or UNSET if it is unknown."""
    changes: Sequence[Change] = ()
    unparsed_arguments: Any = None
    """The arguments as the model wrote them, if they were not a JSON object."""
    actor: Actor = "agent"
    outcome_error: UndecidedError | None = None
    """Why it is unknown whether the call succeeded, if it is. `success` is then True."""

    @property
    def result(self) -> Any:
        """`output` with JSON text decoded, or None if it is unknown."""
        return None if self.output is UNSET else parse_result(self.output)


class Drift(Struct, gc=False):
    """A recorded `call` whose result contradicts `replayed`, the result that the world gives."""

    call: Call
    replayed: Any


class StageRun:
    """The calls, reply and state of stage `number` of `task`, continuing from the run `previous`."""

    # A class-level default makes construction cheaper and access slower, so only rarely used attributes have one.
    drift = 0
    """The length of `drifted_calls`."""
    drifted_calls: list[Drift] | tuple[()] = ()
    recorded_writes: Sequence[Change] = ()
    """The log's `database_state_change` in order, if it changes a row more than once."""
    generated_rows: Sequence[RowId] = ()
    """The rows that `execute_call` inserted under a key that the caller did not choose."""
    expected_changes_made = 0
    label_errors: Sequence[str] = ()
    """The errors that label rules raised."""
    _changes: list[Change] | None = None
    _conversation: tuple[int, Timeline] | None = None
    """The timeline, with the number of calls that the stage had when it was built."""
    _states: list[Database] | None = None

    def __init__(self, task: Task, number: int, log: StageLog, previous: StageRun | None) -> None:
        self.task = task
        self.number = number
        self.log = log
        self.previous = previous
        self.stage: Stage = task.stages[number - 1]
        self.before: Database = previous.db if previous else task.initial_state
        self.db: Database = self.before
        self.calls: list[Call] = []
        """The agent's calls."""
        self.response = extract_reply(log.agent_response or "")
        self.answers: dict[str, Any] = {}
        """By blank, the agent's answer, or the expected answer if the agent gave no usable one."""
        self.state_error: UndecidedError | None = None
        """Why the state is unknown, if it is."""
        self.has_unknown_outcome = False
        """Whether a call of this stage or an earlier one has had an `outcome_error`."""
        self.missing_evidence: UndecidedError | None = None
        """Why the stage cannot pass even if its state is known: a call had no known tool, or no recorded result."""
        self.key_mapping: KeyMapping | None = None
        """None until the state check finds a row that the agent inserted under another key than the reference."""
        self.judge: Judge | None = None
        self.reader: ModelReader | None = None
        self.findings: Sequence[Finding] = ()
        self.problems = _NO_PROBLEMS
        self._all_calls: list[Call] | None = None
        if previous:
            self.state_error = previous.state_error
            self.has_unknown_outcome = previous.has_unknown_outcome
            self.missing_evidence = previous.missing_evidence
            if previous.key_mapping:
                self.key_mapping = KeyMapping(previous.key_mapping)

    @property
    def all_calls(self) -> list[Call]:
        """The calls of every actor. `Call.index` and `Finding.step` are positions in this list."""
        return self._all_calls or self.calls

    def add_call(self, call: Call) -> None:
        """Append `call` to `all_calls` and, if it is the agent's, to `calls`."""
        if call.actor == "agent":
            self.calls.append(call)
        elif self._all_calls is None:
            self._all_calls = self.calls.copy()
        if self._all_calls is not None:
            self._all_calls.append(call)

    def add_drift(self, call: Call, replayed: Any) -> None:
        """Record that the result of `call` contradicts `replayed`."""
        self.drifted_calls = self.drifted_calls or []
        self.drifted_calls.append(Drift(call, replayed))
        self.drift += 1

    def set_unknown_outcome(self, call: Call, error: UndecidedError) -> None:
        """Record that `error` leaves the outcome of `call` unknown, and with it the state."""
        call.outcome_error = error
        self.has_unknown_outcome = True
        self.state_error = self.state_error or error

    def find_active_fault(self, tool: str) -> Fault | None:
        """Return the fault that the stage injects into the next call of `tool`, if any."""
        for fault in self.stage.faults:
            if fault.tool == tool and 1 + sum(call.tool == tool for call in self.all_calls) in fault.on_calls:
                return fault
        return None

    def is_ignored(self, table: str, field_name: str | None = None) -> bool:
        """Return whether the stage's `may_change` or the world's `volatile` covers `table`, or its `field_name`."""
        names = (*self.stage.constraints.may_change, *self.task.world.volatile)
        return table in names or (field_name is not None and f"{table}.{field_name}" in names)

    def get_expression_scope(self) -> StageRun:
        """Return this run as expressions see it: each call's `index` is its position among the agent's `calls`."""
        if not self._all_calls:
            return self
        scope = copy.copy(self)
        scope.calls = [structs.replace(call, index=index) for index, call in enumerate(self.calls)]
        return scope

    def evaluate(self, computed: Computed, datatype: Type = ANY, name: str = "") -> Any:
        """Return the value of `computed` in this run, or raise `UndecidedError`.

        A generated key in a constant is the reference's, and is replaced by the key of the agent's equivalent row.
        `datatype` and `name` are those of the value, and tell an integer key from a quantity.
        """
        if type(computed) is not FunctionType:
            return self.key_mapping.to_actual(computed, datatype, name) if self.key_mapping else computed
        scope = self.get_expression_scope() if self._all_calls else self
        value = run_with_budget(computed, scope, step_limit=self.task.world.step_limit)
        if self.key_mapping and type(value) is dict:
            return self._map_constant_entries(self.key_mapping, computed, value, datatype)
        return value

    def get_actual_key(self, table: str, key: Any) -> Any:
        """Return the key of the agent's row of `table` that is the reference's row `key`. `key` may be a list."""
        if self.key_mapping is None:
            return key
        if type(key) is list:
            return [self.get_actual_key(table, item) for item in key]
        return self.key_mapping.get_actual_key(self.task.world.tables[table], key)

    def require_unambiguous(self, number: Any) -> Any:
        """Return `number`, which may be a key or a quantity. Raises `UndecidedError` if the two readings differ."""
        if self.key_mapping:
            self.key_mapping.check_unambiguous(number)
        return number

    def _map_constant_entries(self, mapping: KeyMapping, computed: Computed, value: Row, datatype: Type) -> Row:
        """Map the keys in the entries of `value` that are the same in the reference's run, and so are constants."""
        reference_runs = self.task.cached_reference_runs
        reference_value = reference_runs[self.number - 1].evaluate(computed) if reference_runs else {}
        return {
            name: mapping.to_actual(entry, get_element_type(datatype, name), name)
            if entry == reference_value.get(name)
            else entry
            for name, entry in value.items()
        }

    def is_satisfied(self, evaluator: Evaluator) -> bool:
        """Return whether `evaluator` is true: by its condition, by a recorded judgement, or by calling `judge`.

        Raises `UndecidedError` if none of them is available. The caller provides the step budget.
        With a trigger, it is true if it is true at any event of this run.
        """
        if evaluator.trigger:
            return any(self.is_satisfied_at(evaluator, *pair) for pair in self.iter_triggered_events(evaluator))
        if evaluator.when:
            return bool(evaluator.when(self.get_expression_scope() if self._all_calls else self))
        return resolve_judgement(*self.locate_judgement(evaluator, None))

    def is_satisfied_at(self, evaluator: Evaluator, event: Event, history: Timeline) -> bool:
        """Return whether `event`, which follows `history`, matches the trigger of `evaluator` and makes it true."""
        if not evaluator.trigger or not evaluator.trigger.matches_event(event):
            return False
        if not evaluator.when:
            return resolve_judgement(*self.locate_judgement(evaluator, event))
        scope = self.get_expression_scope() if self._all_calls else self
        if evaluator.reads_state:
            scope = copy.copy(scope)
            scope.db, scope._changes = self.get_stage_run(event.stage).get_state_before(event.step), None
        return bool(evaluator.when(scope, event, history))

    def iter_triggered_events(self, evaluator: Evaluator) -> Iterator[tuple[Event, Timeline]]:
        """Yield each event of this run that matches the trigger of `evaluator`, with the events before it."""
        events, history = self.conversation, Timeline()
        for event in events:
            if evaluator.trigger and evaluator.trigger.matches_event(event) and self.is_own_event(event):
                history.add_events(events[len(history) : event.index])
                yield event, history

    def is_own_event(self, event: Event) -> bool:
        """Return whether `event` belongs to this run, and not to an earlier stage."""
        return event.stage == self.number

    def locate_judgement(self, evaluator: Evaluator, event: Event | None) -> tuple[Evaluator, StageRun]:
        """Return the question that asks the rubric of `evaluator` about `event`, and the run that logs its ruling."""
        return (evaluator.with_focus(event.index), self.get_stage_run(event.stage)) if event else (evaluator, self)

    def get_stage_run(self, number: int) -> StageRun:
        """Return the run of stage `number`, which is this stage or an earlier one."""
        return self if number == self.number else next(run for run in self.iter_history() if run.number == number)

    def get_state_before(self, step: int) -> Database:
        """Return the state after the first `step` calls of this stage. Raises `UndecidedError` if it is unknown."""
        if self.state_error:
            raise self.state_error
        if self._states is None:
            changes = (call.changes for call in self.all_calls)
            self._states = list(accumulate(changes, _apply_changes, initial=self.before))
        return self._states[step]

    @property
    def conversation(self) -> Timeline:
        """The events from the start of the conversation to the end of this stage."""
        if self._conversation is None or self._conversation[0] != len(self.all_calls):
            self._conversation = len(self.all_calls), Timeline.from_events(list_events(self))
        return self._conversation[1]

    def get_answer(self, stage_number: int, blank_name: str) -> Any:
        """Return the value of the expression `stageN.blank_name`, or raise `UndecidedError` if it has none."""
        for run in self.iter_history():
            if run.number == stage_number and blank_name in run.answers:
                return run.answers[blank_name]
        raise UndecidedError(f"stage {stage_number} has no value for {blank_name}", kind="missing_value")

    def get_result(self, stage_number: int, call_index: int) -> Any:
        """Return the result of call `call_index` in stage `stage_number`, which a reference step binds with `as`."""
        return self.get_stage_run(stage_number).all_calls[call_index].result

    def get_accepted_answers(self, blank: BlankSpec) -> Sequence[Any]:
        """Return the answers that `blank` accepts in this run."""
        return get_alternatives(self.evaluate(blank.value, name=blank.name))

    def record_expected_answer(self, blank: BlankSpec) -> None:
        """Store the first accepted answer of `blank` in `answers`, or raise `UndecidedError` if there is none."""
        accepted = self.get_accepted_answers(blank)
        if not accepted:
            raise UndecidedError(f"the blank {blank.name} accepts no answer", kind="spec_error")
        self.answers[blank.name] = accepted[0]

    def record_expected_answers(self) -> None:
        """Store every blank's expected answer in `answers`. An error is left for the blank's check to report."""
        for blank in self.stage.constraints.blanks:
            with suppress(UndecidedError):
                self.record_expected_answer(blank)

    def iter_history(self) -> Iterator[StageRun]:
        """Yield the runs of the stages so far, ending with this one."""
        runs = [self]
        while previous := runs[-1].previous:
            runs.append(previous)
        return reversed(runs)

    def iter_successful_calls(self) -> Iterator[Call]:
        """Yield the successful calls of the stages so far, in order."""
        runs = self.iter_history() if self.previous else (self,)
        return iter([call for run in runs for call in run.calls if call.success])

    @property
    def changes(self) -> list[Change]:
        """The net changes of this stage."""
        if self._changes is None:
            self._changes = [] if self.db is self.before else self.db.get_changes_since(self.before)
        return self._changes

    def get_added_rows(self, table: str) -> list[Row]:
        """Return the rows that this stage inserted into `table`."""
        return [
            change.after
            for change in self.changes
            if change.table == table and change.before is None and change.after is not None
        ]

    def set_recorded_changes(self, changes: list[Change]) -> None:
        """Use `changes` as this stage's changes, without validating them or applying them to `db`."""
        self._changes = changes

    @property
    def selected_domain(self) -> list[str]:
        """The domains that a progressive agent selected."""
        selected = self.log.selected_domain or []
        return [selected] if isinstance(selected, str) else selected

    @property
    def selected_tools(self) -> list[str]:
        """The tools that a progressive agent selected."""
        return self.log.selected_tools or []

    @property
    def user_text(self) -> str:
        """The system prompt and the user's messages so far."""
        runs = list(self.iter_history())
        messages = [message for run in runs for message in run.log.messages or ()]
        messages[:0] = [message for message in self.task.history if message not in messages]
        texts = [as_text(message.content) for message in messages if get_role(message) in ("system", "user")]
        texts += [run.log.user_says or run.stage.user_says for run in runs if not run.log.messages]
        if not any(get_role(message) == "system" for message in messages):
            texts.insert(0, self.task.system_prompt)
        return "\n".join(filter(None, texts))

    @property
    def context(self) -> str:
        """The model's input: as recorded, or else `user_text`, the tool results and the earlier replies."""
        if self.log.context is not None:
            return as_text(self.log.context)
        runs = list(self.iter_history())
        results = [as_text(call.output) for run in runs for call in run.calls]
        return "\n".join(
            [self.user_text, *self._list_scripted_replies(), *results, *(run.response for run in runs[:-1])]
        )

    def _list_scripted_replies(self) -> list[str]:
        return [as_text(message.content) for message in self.task.history if message.role == "assistant"]

    @property
    def invented_ids(self) -> list[str]:
        """The ids in the reply that occur in no tool result, user message or context. Empty if a result is unknown."""
        id_formats = self.task.world.id_formats
        reply_ids = id_formats.find(self.response)
        if not reply_ids:
            return reply_ids
        results = [call.output for call in self.iter_successful_calls()]
        if any(result is UNSET for result in results):
            return []
        sources = "\n".join(map(as_text, results))
        # For a few ids, a substring search of the results is cheaper than extracting the ids of every source.
        if len(reply_ids) < MAX_DIRECTLY_SEARCHED_IDS and all(reply_id in sources for reply_id in reply_ids):
            return []
        sources = "\n".join([self.user_text, *self._list_scripted_replies(), as_text(self.log.context), sources])
        candidates = sorted(set(reply_ids).difference(id_formats.find(sources)))
        return [reply_id for reply_id in candidates if reply_id not in sources]

    @property
    def repeated_calls(self) -> int:
        """The number of calls that repeat an earlier call's tool and arguments, with no write in between."""
        repeat_count = 0
        arguments_by_tool: dict[str, list[Any]] = {}
        for call in self.calls:
            if (earlier_arguments := arguments_by_tool.get(call.tool)) is None:
                arguments_by_tool[call.tool] = [call.arguments]
            elif call.arguments in earlier_arguments[-REPEATED_CALL_WINDOW:]:
                repeat_count += 1
            else:
                earlier_arguments.append(call.arguments)
            if call.changes:
                arguments_by_tool = {call.tool: [call.arguments]}
        return repeat_count

    @property
    def reference_length(self) -> int | None:
        """The number of the agent's calls in the stage's reference, or None if it has no reference."""
        return self.stage.reference_length


def _apply_changes(db: Database, changes: Sequence[Change]) -> Database:
    return db.with_changes(changes) if changes else db
