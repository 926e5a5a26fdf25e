"""Determines whether the result of a check depends on a value that a placeholder hides."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, override

from msgspec import json, structs

from entc_runtime.definitions.task import Check, Condition, RowCheck
from entc_runtime.execution.guarded_values import guard_values, make_masked_error, require_unmasked
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.placeholders import PLACEHOLDER_PREFIX, contains_placeholder
from entc_runtime.state.tables import Change
from entc_runtime.values.equality import get_alternatives, matches_expected
from entc_runtime.verdicts import Finding

_ENCODED_PREFIX = PLACEHOLDER_PREFIX.encode()
_PROBLEMS_OF_ANY_VALUE = ("forbidden_call", "critical_error")
_encode_json = json.Encoder(enc_hook=repr).encode


def has_masked_values(run: StageRun) -> bool:
    """Return whether the reply, the answers, an argument or a changed row of `run` has a placeholder."""
    values: list[Any] = [run.response, run.log.answers, [call.arguments for call in run.calls]]
    for overlay in run.db.writes.values():
        values += overlay.values()
    try:
        if _encode_json(values).find(_ENCODED_PREFIX) < 0:
            return False
    except UnicodeError, TypeError:
        pass  # Encoding is only a fast way to rule placeholders out.
    return contains_placeholder(values)


def filter_masked_violations(run: StageRun, check: Check[Any], violations: Sequence[Finding]) -> Sequence[Finding]:
    """Return the `violations` of `check` in `run` that hold whatever the masked values are.

    Raises `UndecidedError` if there is none, unless `check` passed without reading a masked value.
    """
    constraints = check.get_constraints()
    evaluators = [*constraints.required_evaluators, *constraints.forbidden_evaluators]
    if any(evaluator.trigger for evaluator in evaluators):
        return violations  # Events guard their own masked values.
    conditions = (
        [evaluator.when for evaluator in evaluators if evaluator.when] if evaluators else constraints.conditions
    )
    _evaluate_guarded(run, conditions)
    masked_tables = {row_check.table for row_check in constraints.row_checks if _reads_masked_field(run, row_check)}
    certain = [finding for finding in violations if finding.table not in masked_tables and not _is_masked(run, finding)]
    if not certain and (violations or masked_tables):
        raise make_masked_error()
    return certain


def _is_masked(run: StageRun, finding: Finding) -> bool:
    """Return whether `finding` might not exist if the masked values were known."""
    if finding.problem in _PROBLEMS_OF_ANY_VALUE:
        return False
    if finding.problem == "missing_answer":
        return contains_placeholder([run.response, (run.log.answers or {}).get(finding.field or "")])
    if finding.problem == "unexpected_change" and finding.field:
        return contains_placeholder(finding.row) or (contains_placeholder(finding.actual) and finding.step is None)
    if finding.problem == "missing_write" and finding.row is None:
        return any(change.table == finding.table and contains_placeholder(change.after) for change in run.changes)
    if finding.problem == "unexpected_change" and not _expects_inserts(run, finding.table):
        return False
    return contains_placeholder([finding.actual, finding.expected])


def _expects_inserts(run: StageRun, table: str | None) -> bool:
    reference_runs = run.task.cached_reference_runs
    changes = reference_runs[run.number - 1].changes if reference_runs else ()
    return any(change.table == table and change.before is None for change in changes)


def _reads_masked_field(run: StageRun, check: RowCheck) -> bool:
    """Return whether a masked field decides if a changed row of `run` matches `check`."""
    record = run.task.world.tables[check.table].record
    rows = [change.after for change in run.changes if change.table == check.table and change.after]
    for where in get_alternatives(run.evaluate(check.where, record)):
        for row in rows:
            masked = {name for name in (*where, *check.fields) if contains_placeholder(row.get(name))}
            others = where.keys() - masked
            if masked and all(matches_expected(row.get(name), where[name], record.fields[name]) for name in others):
                return True
    return False


class _GuardedRun(StageRun):
    @property
    @override
    def response(self) -> str:  # type: ignore[override]
        return str(require_unmasked(self.__dict__["response"]))


def _evaluate_guarded(run: StageRun, conditions: Iterable[Condition]) -> None:
    """Evaluate `conditions` on a copy of `run` that raises `UndecidedError` when a masked value is read."""
    guarded = copy.copy(run)
    guarded.__class__ = _GuardedRun
    guarded.calls = [structs.replace(call, arguments=guard_values(call.arguments)) for call in run.calls]
    guarded.set_recorded_changes([structs.replace(change, after=guard_values(change.after)) for change in run.changes])
    guarded.db = run.db.with_changes(
        Change(table, key, None, guard_values(row))
        for table, overlay in run.db.writes.items()
        for key, row in overlay.items()
    )
    for condition in conditions:
        guarded.evaluate(condition)
