"""Attributes a wrong final state to calls, by aligning the agent's writes with the reference's."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from entc_runtime.checks.calls import evaluate_arguments, explain_missing_call, find_mismatched_arguments, is_retried
from entc_runtime.checks.state_audit import has_changed_field
from entc_runtime.execution.replay import get_reference_run
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.state.tables import Change, RowId
from entc_runtime.values.datatypes import Ref
from entc_runtime.values.equality import is_equal
from entc_runtime.verdicts import Finding, Problem


class _Distance(NamedTuple):
    """How far a call is from a write of the reference. Earlier fields weigh more."""

    is_expected_failure: bool
    targets_other_row: bool
    has_failed: bool
    mismatch_count: int


class WriteAlignment:
    """Explains `state_findings`, the findings on the rows of `run`.

    Equivalent writes are paired first, and then the closest of the others. Unpaired writes are missing or extra.
    Throughout, `write` is a call of the reference and `call` is a call of the agent.
    """

    def __init__(self, run: StageRun, state_findings: Sequence[Finding]) -> None:
        self.run = run
        self.world = run.task.world
        self.findings_by_row: dict[tuple[Any, Any], list[Finding]] = {}
        for finding in state_findings:
            self.findings_by_row.setdefault((finding.table, finding.row), []).append(finding)
        self.incomplete_tables = {finding.table for finding in state_findings if finding.problem != "unexpected_change"}
        """The tables in which an expected change is missing or wrong."""
        self.reference = get_reference_run(run)
        self.reference_writes = [
            write for write in self.reference.calls if self._is_write(write) and _has_taken_effect(write)
        ]
        self.unmatched_calls = list(filter(self._is_write, run.calls))
        self.equivalent_calls: dict[int, Call] = {}
        """The agent's equivalent call, by the index of the reference's write."""

    def find_causes(self) -> list[Finding]:
        """Return the wrong, extra and missing calls, and move each state finding's `step` off correct calls."""
        for write in self.reference_writes:
            if call := next((call for call in self.unmatched_calls if self._is_equivalent(write, call)), None):
                self.equivalent_calls[write.index] = call
                self.unmatched_calls.remove(call)
        candidate_calls = [call for call in self.unmatched_calls if self._get_related_findings(call)]
        missing_writes = [
            write
            for write in self.reference_writes
            if write.index not in self.equivalent_calls and self._is_missing(write, candidate_calls)
        ]
        attempts = self._find_closest_attempts(missing_writes)
        causes = [cause for write in missing_writes for cause in self._explain_write(write, attempts.get(write.index))]
        causes += [
            Finding("reference", "extra_write", call.index, None, call.arguments, call.tool)
            for call in candidate_calls
            if call not in attempts.values()
        ]
        if not causes and self.world.backend and self.incomplete_tables:
            causes = self._find_skipped_memory_writes()
        if not causes:
            return self._find_first_reordering()
        for call in self.equivalent_calls.values():
            for finding in self._get_related_findings(call):
                finding.step = None
        for call in reversed(candidate_calls):
            for finding in self._get_related_findings(call):
                finding.step = call.index
        return causes

    def _find_skipped_memory_writes(self) -> list[Finding]:
        """A call that changes no row may change the server's memory, on which a later write depends."""
        called_tools = {call.tool for call in self.run.calls}
        skipped_calls = [call for call in self.reference.calls if call.success and call.tool not in called_tools]
        return [cause for call in skipped_calls if self._is_write(call) for cause in self._explain_write(call, None)]

    def _is_write(self, call: Call) -> bool:
        return call.tool in self.world.tools and self.world.tools[call.tool].writes

    def _get_related_findings(self, call: Call) -> list[Finding]:
        """Return the state findings on the rows and fields that `call` changed."""
        return [
            finding
            for change in call.changes
            for row in (change.key, None)
            for finding in self.findings_by_row.get((change.table, row), ())
            if not finding.field or has_changed_field(change, _get_root_field(finding.field))
        ]

    def _is_missing(self, write: Call, candidate_calls: Sequence[Call]) -> bool:
        """Return whether the absence of `write` contributes to the wrong state."""
        # Another call on the same row is a wrong attempt, even if it made each change of `write` and more.
        if any(
            not self._targets_other_row(write, self._find_mismatches(write, call))
            for call in candidate_calls
            if call.tool == write.tool
        ):
            return True
        if any(change.before is None and change.table in self.incomplete_tables for change in write.changes):
            return True
        return any(finding.problem != "unexpected_change" for finding in self._get_related_findings(write))

    def _get_expected_arguments(self, write: Call) -> dict[str, Any]:
        """Return the arguments of `write`, with defaults and with the agent's generated keys."""
        reference_arguments = self.world.tools[write.tool].with_defaults(write.arguments)
        arguments: dict[str, Any] = evaluate_arguments(self.run, write.tool, reference_arguments)
        return arguments

    def _find_mismatches(self, write: Call, call: Call) -> list[str]:
        return find_mismatched_arguments(self.run, call, self._get_expected_arguments(write))

    def _is_equivalent(self, write: Call, call: Call) -> bool:
        if call.tool != write.tool or not _has_taken_effect(call):
            return False
        names = self._find_mismatches(write, call)
        return not names or (not self._targets_other_row(write, names) and self._has_same_effect(write, call, names))

    def _targets_other_row(self, write: Call, mismatched_arguments: Sequence[str]) -> bool:
        parameter_types = self.world.tools[write.tool].signature.fields
        return any(isinstance(parameter_types[name], Ref) for name in mismatched_arguments)

    def _has_same_effect(self, write: Call, call: Call, argument_names: Sequence[str]) -> bool:
        """Return whether `write` makes the same changes when it takes `argument_names` from `call`."""
        if self.world.tools[write.tool].is_from_backend:  # Grading must not execute the user's tools.
            return all(
                self._is_unchecked_argument(write, name) or self._is_unchecked_argument(call, name)
                for name in argument_names
            ) or is_equal(self._list_checked_rows(call.changes), self._list_checked_rows(write.changes))
        earlier_changes = [
            change for other in self.reference.all_calls if other.index < write.index for change in other.changes
        ]
        arguments = write.arguments | {name: call.arguments.get(name) for name in argument_names}
        db = self.reference.before.with_changes(earlier_changes) if earlier_changes else self.reference.before
        result = self.world.call_tool(db, write.tool, arguments)
        if result is None:
            return False
        return is_equal(self._list_checked_rows(result.changes), self._list_checked_rows(write.changes))

    def _is_unchecked_argument(self, call: Call, name: str) -> bool:
        """Return whether `call` stored its argument `name`, and only in fields that `may_change` or `volatile` name."""
        # An ignored table, such as an audit log, may copy an argument that has other effects too.
        changes = [change for change in call.changes if not self.run.is_ignored(change.table)]
        ignored_flags = [
            self.run.is_ignored(change.table, field)
            for change in changes
            for field, value in (change.after or {}).items()
            if has_changed_field(change, field) and is_equal(value, call.arguments.get(name))
        ]
        return name in call.arguments and bool(ignored_flags) and all(ignored_flags)

    def _list_checked_rows(self, changes: Sequence[Change]) -> list[Any]:
        """Return the table, key and new row of each of `changes`, without what `may_change` or `volatile` covers."""
        if not self.run.stage.constraints.may_change and not self.world.volatile:
            return [(change.table, change.key, change.after) for change in changes]
        rows = []
        for change in changes:
            if not self.run.is_ignored(change.table):
                row = change.after
                if row:
                    row = {name: value for name, value in row.items() if not self.run.is_ignored(change.table, name)}
                rows.append((change.table, change.key, row))
        return rows

    def _find_closest_attempts(self, missing_writes: Sequence[Call]) -> dict[int, Call]:
        """Return the agent's attempt at each of `missing_writes` that has one, by the write's index."""
        reported_rows = set(self.findings_by_row)
        calls = [
            call
            for call in self.unmatched_calls
            if not call.changes or self._get_related_findings(call) or _get_changed_rows(call) & reported_rows
        ]
        expected_errors = [write.output for write in self.reference.calls if not write.success]

        def measure_distance(write: Call, call: Call) -> _Distance:
            names = self._find_mismatches(write, call)
            has_failed = not _has_taken_effect(call)
            is_expected_failure = has_failed and call.output in expected_errors
            return _Distance(is_expected_failure, self._targets_other_row(write, names), has_failed, len(names))

        pairs = [
            (measure_distance(write, call), write.index, call.index)
            for write in missing_writes
            for call in calls
            if call.tool == write.tool
            and not is_retried(self.run, call, self._get_expected_arguments(write), self.equivalent_calls.values())
        ]
        call_indexes: dict[int, int] = {}
        for _, write_index, call_index in sorted(pairs):
            if write_index not in call_indexes and call_index not in call_indexes.values():
                call_indexes[write_index] = call_index
        return {write_index: self.run.all_calls[call_index] for write_index, call_index in call_indexes.items()}

    def _explain_write(self, write: Call, attempt: Call | None) -> list[Finding]:
        """Return the findings on why `attempt` did not have the effect of `write`."""
        if attempt is None:
            return explain_missing_call("reference", self.run, write.tool, write.arguments, [])
        expected = self._get_expected_arguments(write)
        names = find_mismatched_arguments(self.run, attempt, expected)
        if len(names) > 1:
            names = [name for name in names if not self._has_same_effect(write, attempt, [name])] or names
            # Parallel lists can be reordered only together, which substituting one argument at a time does not show.
            names = [
                name for name in names if not _is_permutation(expected[name], attempt.arguments.get(name))
            ] or names
        relevant_arguments = {name: expected[name] for name in names}
        findings = explain_missing_call("reference", self.run, write.tool, relevant_arguments, [attempt])
        if findings[0].problem == "call_failed" and attempt.unparsed_arguments is None:
            findings += [
                Finding("reference", "out_of_order", call.index, write.tool, call.tool, call.tool)
                for write_index, call in self.equivalent_calls.items()
                if write_index > write.index
                and call.index < attempt.index
                and _get_changed_rows(call) & _get_changed_rows(write)
            ]
        return findings

    def _find_first_reordering(self) -> list[Finding]:
        """Report the first call that the agent made earlier than the reference, given that every write is correct."""
        reference_order = [call for call in self.equivalent_calls.values() if self._get_related_findings(call)]
        actual_order = sorted(reference_order, key=lambda call: call.index)
        for expected, actual in zip(reference_order, actual_order, strict=True):
            if expected is not actual:
                return [Finding("reference", "out_of_order", actual.index, expected.tool, actual.tool, actual.tool)]
        return []


def find_skipped_writes(run: StageRun) -> Iterator[Finding]:
    """Yield the reference's writes whose tool `run` never calls, for a stage that checks no rows."""
    called_tools = {call.tool for call in run.all_calls}
    for write in get_reference_run(run).all_calls:
        if write.changes and write.tool not in called_tools:
            called_tools.add(write.tool)
            problem: Problem = "never_called" if write.actor == "agent" else "missing_user_action"
            yield Finding("reference", problem, None, write.arguments or write.tool, None, write.tool)


def infer_wrong_arguments(run: StageRun, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield the arguments that explain `findings` in a stage that has no reference.

    An argument is wrong if it was stored as a wrong value, or if it refers to a wrong row or to none.
    """
    missing_writes = [finding for finding in findings if finding.problem == "missing_write" and finding.row is not None]
    for finding in findings:
        call = None if finding.step is None else run.all_calls[finding.step]
        if call is None or call.actor != "agent" or (tool := run.task.world.tools.get(call.tool)) is None:
            continue
        for name, value in call.arguments.items():
            if finding.problem == "wrong_value" and is_equal(value, finding.actual):
                yield Finding("trace", "wrong_argument", call.index, finding.expected, value, call.tool, name)
            elif isinstance(ref := tool.signature.fields.get(name), Ref) and ref.accepts_value(value):
                intended = [missing for missing in missing_writes if missing.table == ref.table]
                if finding.problem == "unexpected_change" and (finding.table, finding.row) == (ref.table, value):
                    intended = [missing for missing in intended if missing.field == finding.field]
                elif finding.problem != "call_failed" or value in run.db[ref.table]:
                    continue
                if intended and all(missing.row != value for missing in intended):
                    yield Finding("trace", "wrong_entity", call.index, intended[0].row, value, call.tool, name)


def _has_taken_effect(call: Call) -> bool:
    """Return whether `call` succeeded or changed the state, which it can do even if its response is lost."""
    return call.success or bool(call.changes)


def _get_changed_rows(call: Call) -> set[RowId]:
    return {(change.table, change.key) for change in call.changes}


def _get_root_field(path: str) -> str:
    return path.partition(".")[0].partition("[")[0]


def _is_permutation(expected: Any, actual: Any) -> bool:
    return type(expected) is type(actual) is list and sorted(map(repr, expected)) == sorted(map(repr, actual))
