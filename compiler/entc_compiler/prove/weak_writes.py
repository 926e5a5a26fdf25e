"""Finds the mutants of a stage's writes and answers that pass although they are wrong, or probably wrong."""

from collections.abc import Iterator
from typing import Any

from entc_compiler.mutation import cues
from entc_compiler.mutation.mutants import Mutant, generate_wrong_mutants
from entc_compiler.mutation.oracle import classify_differences, is_side_effect
from entc_compiler.mutation.state_differences import StateDifference
from entc_compiler.prove import messages
from entc_compiler.prove.harness import LENIENT_GRADER, StageHarness
from entc_compiler.prove.violations import ProofViolation
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.values.datatypes import ANY, STR, Type, get_element_type, unwrap_optional


def find_surviving_mutants(harness: StageHarness) -> Iterator[ProofViolation]:
    """Yield at most one violation per reference step or blank for which a wrong mutant passes.

    The check that one violation suggests usually fails the other mutants of that step or blank too. For the same
    reason, warnings are reported only for a stage without errors.
    """
    errors: dict[tuple[int | None, str | None], ProofViolation] = {}
    warnings: dict[int | None, ProofViolation] = {}
    for mutant in generate_wrong_mutants(harness.executor, harness.base_script):
        target = (mutant.step_index, mutant.blank_name)
        if target in errors or (errors and (target == (None, None) or mutant.is_advisory)):
            continue
        violation = _grade_mutant(harness, mutant)
        if violation is None:
            continue
        if violation.code == "wrong-variant-passes":
            if harness.can_pass_later_stages(mutant.script):
                errors[target] = violation
        elif mutant.step_index not in warnings and harness.can_pass_later_stages(mutant.script):
            warnings[mutant.step_index] = violation
    if len(warnings) > 1:
        warnings.pop(None, None)
    yield from (errors or warnings).values()


def _grade_mutant(harness: StageHarness, mutant: Mutant) -> ProofViolation | None:
    result, run = harness.grade_variant(mutant.script)
    if not mutant.blank_name and harness.has_reference_writes(run):
        return None
    needs_judge = result.verdict == "undecided" and result.reason_code == "needs_judge" and not mutant.blank_name
    if needs_judge:
        result, run = harness.grade_variant(mutant.script, LENIENT_GRADER)
    if result.verdict != "pass":
        return None
    differences = [] if mutant.blank_name else classify_differences(run)
    wrong_differences = [difference for difference in differences if not difference.tolerated_by]
    if needs_judge:
        # Judging free text is what a rubric is for.
        wrong_differences = [difference for difference in wrong_differences if not is_text_difference(difference, run)]
        message = wrong_differences and messages.format_judged_mutant(mutant, wrong_differences, run)
    elif mutant.blank_name or wrong_differences:
        message = messages.format_surviving_mutant(mutant, wrong_differences, run)
        if not mutant.is_advisory:
            key = "fill_blanks" if mutant.blank_name else None
            return ProofViolation("wrong-variant-passes", message, harness.stage_number, key, mutant.step_index)
    elif mutant.is_repeat and _is_allowed_duplicate(mutant, harness, run):
        message = messages.format_allowed_duplicate(mutant)
    else:
        requested = [difference for difference in differences if _contradicts_request(difference, mutant, harness)]
        message = requested and messages.format_tolerated_mutant(mutant, requested, run)
    return harness.make_weak_check_warning(message, step_index=mutant.step_index) if message else None


def _is_allowed_duplicate(mutant: Mutant, harness: StageHarness, run: StageRun) -> bool:
    """Return True if `run` passes only by `side_effects: allow`, with a second copy of the rows of a pure insert."""
    reference_run, constraints = harness.reference_run, harness.constraints
    call = reference_run.all_calls[mutant.step_index or 0]
    if constraints.side_effects != "allow" or cues.is_named_like_read(call.tool):
        return False
    changes = [change for change in call.changes if not run.is_ignored(change.table)]
    is_insert = bool(changes) and all(change.before is None for change in changes)
    return is_insert and len(run.changes) > len(reference_run.changes)


def _contradicts_request(difference: StateDifference, mutant: Mutant, harness: StageHarness) -> bool:
    """Return True if the tolerated `difference` seems to be in something that the user asked for."""
    run = harness.reference_run
    is_freed = difference.tolerated_by == "may_change"
    if mutant.step_index is None or is_side_effect(difference, run):
        return False
    expected, _, _ = _find_unequal_part(difference, run)
    is_text = is_text_difference(difference, run)
    if difference.tolerated_by == "volatile":
        # The world computes most volatile values, and an audit table repeats those that other tables hold.
        is_argument = expected in run.all_calls[mutant.step_index].arguments.values()
        is_field = f"{difference.table}.{difference.field}" in run.task.world.volatile
        return is_field and is_argument and (cues.is_dictated if is_text else cues.is_stated)(expected, run)
    if mutant.is_omission:
        # A lookup that only writes an audit record is not the change that was asked for.
        return not cues.is_named_like_read(run.all_calls[mutant.step_index].tool)
    if cues.has_cue(cues.get_request_text(run), cues.ALLOWS_CHOICE):
        return False
    if not difference.field:
        return not difference.is_inserted
    if is_text:
        initial_row = run.before[difference.table].get(difference.key)
        is_unchanged = initial_row is not None and initial_row.get(difference.field) == difference.actual
        return is_unchanged or (cues.is_dictated(expected, run) if is_freed else cues.is_stated(expected, run))
    if not is_freed or cues.is_stated(expected, run):
        return True
    return not difference.is_inserted and _is_only_change(difference, run)


def _is_only_change(difference: StateDifference, run: StageRun) -> bool:
    """Return True if the reference's `run` changes no other field than that of `difference`."""
    return all(
        change.table == difference.table
        and change.before is not None
        and change.after is not None
        and _omit_field(change.before, difference.field) == _omit_field(change.after, difference.field)
        for change in run.changes
    )


def _omit_field(row: dict[str, Any], field: str) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name != field}


def is_text_difference(difference: StateDifference, run: StageRun) -> bool:
    """Return True if `difference` replaces one text with another, in a field whose type allows any wording."""
    expected, actual, datatype = _find_unequal_part(difference, run)
    return isinstance(expected, str) and isinstance(actual, str) and unwrap_optional(datatype) in (STR, ANY)


def _find_unequal_part(difference: StateDifference, run: StageRun) -> tuple[Any, Any, Type]:
    """Return the expected value, the actual value and the type of the first unequal field nested in `difference`."""
    expected, actual = difference.expected, difference.actual
    datatype = get_element_type(run.task.world.tables[difference.table].record, difference.field)
    while difference.field and isinstance(expected, dict) and isinstance(actual, dict):
        names = [name for name in expected | actual if expected.get(name) != actual.get(name)]
        if not names:
            break
        expected, actual, datatype = expected.get(names[0]), actual.get(names[0]), get_element_type(datatype, names[0])
    return expected, actual, datatype
