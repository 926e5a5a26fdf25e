"""Decides whether a stage left a wrong state: one that differs from the reference's in a way the task does not accept.

The proof and the property tests use this to test the task's checks, so it calls none of them.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from entc_compiler.mutation.read_tracking import evaluate_row_tests, find_read_paths, is_covered_by_reads
from entc_compiler.mutation.state_differences import StateDifference, compare_end_states, find_undone_changes
from entc_runtime.definitions.task import Computed, RowCheck
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.replay import get_reference_run
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.expressions.budget import run_with_budget
from entc_runtime.state.tables import Row
from entc_runtime.values.equality import AnyOf, get_alternatives, is_equal, is_member, matches_expected


def find_state_differences(run: StageRun) -> list[StateDifference]:
    """Return what is wrong in the state that `run` leaves. The result is empty if the stage has no reference."""
    return [difference for difference in classify_differences(run) if not difference.tolerated_by]


def classify_differences(run: StageRun) -> list[StateDifference]:
    """Return the differences between `run` and the reference, except those that the task declares to be right.

    Those are the values in an `any_of`, and the side effects that `side_effects` permits. A difference that only
    `may_change`, `volatile` or an expression lets pass is returned, with `tolerated_by` set.
    """
    if run.stage.reference is None or not run.task.world.tables:
        return []
    reference_run = get_reference_run(run)
    differences = list(_find_compared_differences(run, reference_run))
    if not differences:
        return []
    alternatives = list(_find_accepted_alternatives(run))
    if _has_written_alternative(run, reference_run, alternatives):
        return []
    has_equivalent_row = _has_updated_equivalent_row(run, reference_run)
    read_paths = find_read_paths(run, [(difference.table, difference.key) for difference in differences])

    def classify_difference(difference: StateDifference) -> StateDifference:
        if {difference.table, f"{difference.table}.{difference.field}"}.intersection(run.task.world.volatile):
            return difference._replace(tolerated_by="volatile")
        path = (difference.table, difference.key, difference.field)
        if has_equivalent_row or is_covered_by_reads(path, difference.expected, difference.actual, read_paths):
            return difference._replace(tolerated_by="expression")
        return difference._replace(tolerated_by="may_change") if _is_freed(difference, run) else difference

    return [
        classify_difference(difference)
        for difference in differences
        if not (difference.field and is_member(difference.actual, alternatives))
    ]


def is_side_effect(difference: StateDifference, run: StageRun) -> bool:
    """Return True if `difference` in `run` is in a row or a field that the reference leaves unchanged."""
    if difference.is_inserted:
        return difference.reference_row is None
    initial_row = run.before[difference.table].get(difference.key)
    if difference.field and initial_row is not None:
        return is_equal(initial_row.get(difference.field), difference.expected)
    return is_equal(initial_row, difference.expected)


def _find_compared_differences(run: StageRun, reference_run: StageRun) -> Iterator[StateDifference]:
    """Yield the differences that count under the stage's `side_effects`."""
    side_effects = run.stage.constraints.side_effects or "allow"
    differences = list(compare_end_states(run, reference_run))
    if side_effects == "forbid":
        undone_changes = find_undone_changes(run, reference_run)
        differences += [difference for difference in undone_changes if not _is_row_checked(difference, run)]
    yield from (item for item in differences if not (side_effects == "allow" and is_side_effect(item, run)))


def _is_freed(difference: StateDifference, run: StageRun) -> bool:
    """Return True if `may_change` covers `difference`, or `side_effects: allow` leaves it to the row checks."""
    constraints = run.stage.constraints
    if difference.table in constraints.may_change:
        return True
    if constraints.side_effects in ("allow", None) and not constraints.requires_reference_state:
        return True
    if f"{difference.table}.{difference.field}" not in constraints.may_change:
        return False
    row_id = difference.table, difference.key
    reference_changes = (change for call in get_reference_run(run).all_calls for change in call.changes)
    is_reference_row = any((change.table, change.key) == row_id for change in reference_changes)
    return difference.is_inserted or is_reference_row or _is_row_checked(difference, run)


def _is_row_checked(difference: StateDifference, run: StageRun) -> bool:
    """Return True if an entry of `state_checks` matches the row of `difference` at some point in `run`."""
    row_id = difference.table, difference.key
    changes = (change for call in run.all_calls for change in call.changes if (change.table, change.key) == row_id)
    rows = [run.before[difference.table].get(difference.key), run.db[difference.table].get(difference.key)]
    rows += [change.after for change in changes]
    row_checks = [row_check for row_check in run.stage.constraints.row_checks if row_check.table == difference.table]
    return any(_is_match(row_check, row, run) for row_check in row_checks for row in rows if row is not None)


def _is_match(row_check: RowCheck, row: Row, run: StageRun) -> bool:
    try:
        alternatives = get_alternatives(_evaluate_unmapped(run, row_check.where))
        if not any(all(matches_expected(row.get(name), where[name]) for name in where) for where in alternatives):
            return False
        return not row_check.test or bool(run_with_budget(row_check.test, run, row))
    except UndecidedError:
        return False


def _evaluate_unmapped(run: StageRun, computed: Computed) -> Any:
    """Evaluate `computed` without the key mapping that the grader may have left in `run`."""
    unmapped_run = copy.copy(run)
    unmapped_run.key_mapping = None
    return unmapped_run.evaluate(computed)


def _find_accepted_alternatives(run: StageRun) -> Iterator[Any]:
    """Yield the values that an `any_of` lists in the stage's checks."""
    for expected in run.stage.constraints.expected_values:
        with suppress(UndecidedError):
            yield from _flatten_alternatives(_evaluate_unmapped(run, expected))


def _flatten_alternatives(expected: Any, *, is_inside_any_of: bool = False) -> Iterator[Any]:
    if isinstance(expected, AnyOf):
        for alternative in expected.any_of:
            yield from _flatten_alternatives(alternative, is_inside_any_of=True)
    elif isinstance(expected, dict):
        for value in expected.values():
            yield from _flatten_alternatives(value, is_inside_any_of=is_inside_any_of)
    if is_inside_any_of:
        yield expected


def _has_written_alternative(run: StageRun, reference_run: StageRun, alternatives: Sequence[Any]) -> bool:
    """Return True if a write in `run` has an argument that is in `alternatives` and that the reference does not use.

    All consequences of such a write are accepted.
    """
    reference_arguments = _list_write_arguments(reference_run)
    return any(
        is_member(value, alternatives) and not is_member(value, reference_arguments)
        for value in _list_write_arguments(run)
    )


def _list_write_arguments(run: StageRun) -> list[Any]:
    return [value for call in run.all_calls if call.changes for value in call.arguments.values()]


def _has_updated_equivalent_row(run: StageRun, reference_run: StageRun) -> bool:
    """Return True if `run` updates a row that the reference does not, and the row satisfies a `where` expression."""
    reference_rows = {(change.table, change.key) for change in reference_run.changes}
    return any(
        change.before
        and change.after
        and (change.table, change.key) not in reference_rows
        and any(evaluate_row_tests(run, change.table, change.after))
        for change in run.changes
    )
