"""Finds the blanks whose options accept a wrong answer, or whose value is only one of several right ones."""

import copy
import dataclasses
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from entc_compiler.mutation import cues, operators
from entc_compiler.mutation.scripts import format_answers
from entc_compiler.mutation.values import generate_competing_values, is_number, list_seed_values
from entc_compiler.prove import messages
from entc_compiler.prove.harness import StageHarness
from entc_compiler.prove.violations import ProofViolation
from entc_runtime.answers.mentions import mentions
from entc_runtime.definitions.task import BlankSpec
from entc_runtime.definitions.world import World
from entc_runtime.errors import UndecidedError
from entc_runtime.state.tables import Database, Table
from entc_runtime.traces.records import as_text
from entc_runtime.values.datatypes import ANY
from entc_runtime.values.traversal import iter_records

MAX_COMPETING_VALUES = 50
ROUNDING_SHARE = 0.01
"""A value that differs from the answer by less than this share of it is taken for a rounding of the answer."""


def find_weak_blanks(harness: StageHarness) -> Iterator[ProofViolation]:
    """Yield at most one warning for each blank of the stage."""
    for blank in harness.constraints.blanks:
        if blank.name not in (harness.script.answers or ()):
            continue
        accepted = list(harness.reference_run.get_accepted_answers(blank))
        if message := _check_competing_values(harness, blank, accepted) or _check_order(harness, blank, accepted):
            yield harness.make_weak_check_warning(message, "fill_blanks")
        elif message := _check_returned_value(harness, blank, accepted) or _check_tie(harness, blank, accepted):
            yield ProofViolation("harmless-variant-fails", message, harness.stage_number, "fill_blanks")


def _check_competing_values(harness: StageHarness, blank: BlankSpec, accepted: list[Any]) -> str | None:
    """Describe another row's value that passes by `tolerance`, or one from the prompt that passes beside the answer."""
    is_search = blank.contains or blank.digits
    if not (is_search or blank.tolerance):
        return None
    run, answer = harness.reference_run, accepted[0]
    competitors = [*blank.choices, *islice(generate_competing_values(answer, blank.name, run), MAX_COMPETING_VALUES)]

    def is_passing_answer(value: Any) -> bool:
        answers = {**(harness.script.answers or {}), blank.name: value}
        return harness.is_passing(harness.script.with_text_reply(format_answers(answers)))

    for competitor in (value for value in competitors if value not in accepted):
        if is_search and cues.is_stated(competitor, run) and is_passing_answer(f"{competitor} or {answer}"):
            return messages.format_ambiguous_choice(blank.name, answer, competitor)
        if is_number(answer) and is_number(competitor):
            is_tolerated = abs(answer) * ROUNDING_SHARE < abs(answer - competitor) <= blank.tolerance
            if is_tolerated and is_passing_answer(competitor):
                return messages.format_wide_tolerance(blank.name, answer, competitor)
    return None


def _check_order(harness: StageHarness, blank: BlankSpec, accepted: list[Any]) -> str | None:
    if blank.ordered or not isinstance(accepted[0], list) or len(accepted[0]) < 2:
        return None
    is_sorted = cues.has_cue(cues.get_request_text(harness.reference_run), cues.ASKS_FOR_SORTING)
    return messages.format_ignored_order(blank.name) if is_sorted else None


def _check_returned_value(harness: StageHarness, blank: BlankSpec, accepted: list[Any]) -> str | None:
    """Describe a constant answer that is not the one value that the reference reads from the field of its name."""
    run, answer = harness.reference_run, accepted[0]
    if callable(blank.value) or len(accepted) > 1 or run.changes or not (is_number(answer) or type(answer) is str):
        return None
    records = (record for call in run.calls if call.success for record in iter_records(call.result))
    returned_values = list(islice((record[blank.name] for record in records if blank.name in record), 2))
    if len(returned_values) != 1 or (returned_value := returned_values[0]) in accepted:
        return None
    # An answer that the agent can read elsewhere, or that no row has, may be derived from the returned value.
    is_readable = cues.is_stated(answer, run) or mentions(as_text([call.result for call in run.calls]), answer)
    if is_readable or answer not in list_seed_values(ANY, blank.name, run.task.world.seed):
        return None
    if harness.is_passing(operators.replace_answer(harness.base_script, blank.name, returned_value)):
        return None
    return messages.format_contradicted_answer(blank.name, answer, returned_value)


def _check_tie(harness: StageHarness, blank: BlankSpec, accepted: list[Any]) -> str | None:
    """Describe the answer that `blank` would expect if the seed rows were in reverse order, unless it accepts that."""
    if not callable(blank.value) or len(accepted) > 1 or isinstance(accepted[0], list | dict | float):
        return None
    request = cues.get_request_text(harness.reference_run)
    if not cues.has_cue(request, cues.ASKS_FOR_EXTREME) or cues.has_cue(request, cues.ASKS_FOR_POSITION):
        return None
    run = copy.copy(harness.reference_run)
    run.db = Database(_get_reversed_tables(run.task.world), run.db.writes)
    try:
        tied_answers = [answer for answer in run.get_accepted_answers(blank) if answer not in (*accepted, None)]
    except UndecidedError:
        return None
    return messages.format_tied_answer(blank.name, tied_answers[0]) if tied_answers else None


@lru_cache(maxsize=1)
def _get_reversed_tables(world: World) -> dict[str, Table]:
    return {
        name: dataclasses.replace(table, load=partial(_reverse_rows, table), source=None)
        for name, table in world.tables.items()
    }


def _reverse_rows(table: Table) -> list[tuple[Any, dict[str, Any]]]:
    return list(reversed(list(table.seed.items())))
