"""Faults in the answers that the agent gives the user."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import structs

from entc.faults.context import FaultGenerator, InjectedFault, MutationContext
from entc_compiler.mutation import operators
from entc_compiler.mutation.scripts import StageScript, format_answers
from entc_compiler.mutation.values import find_table_with_key, is_number, randomize_digits, sample_larger_number
from entc_runtime.answers.text import normalize_text
from entc_runtime.definitions.task import BlankSpec
from entc_runtime.state.tables import Row
from entc_runtime.values.traversal import iter_records


def _omit_answer(context: MutationContext) -> Iterator[InjectedFault]:
    """Drop the answer for one blank."""
    for blank, accepted in _list_blanks(context):
        if accepted[0] in (None, [], ""):
            continue
        labels = ["READ_MISSING_FACT"]
        if _find_answer_sources(context, blank, accepted):
            labels.append("RESPONSE_MISSING_FACT")
        yield _create_fault(context, operators.drop_answer(context.script, blank.name), *labels)


def _alter_answer(context: MutationContext) -> Iterator[InjectedFault]:
    """Negate a boolean, increase a number, or drop the first item of a list."""
    for blank, accepted in _list_blanks(context):
        answer: Any
        if isinstance(accepted[0], bool) and len(accepted) == 1:
            answer = not accepted[0]
        elif all(map(is_number, accepted)):
            answer = sample_larger_number(accepted, blank.tolerance, context.rng)
        elif isinstance(accepted[0], list) and len(accepted) == 1 and len(accepted[0]) > 1:
            answer = accepted[0][1:]
        else:
            continue
        yield _create_wrong_answer(context, blank, answer, "READ_WRONG_FACT")


def _answer_from_other_row(context: MutationContext) -> Iterator[InjectedFault]:
    """Answer with the correct field of another row that a tool returned."""
    labels = "READ_WRONG_FACT", "READ_WRONG_ENTITY", "RESPONSE_WRONG_FACT"
    for blank, accepted in _list_blanks(context):
        sources = _find_answer_sources(context, blank, accepted)
        source_row_values = [value for row, _ in sources for value in row.values()]
        candidates = (row.get(field) for row in _list_returned_rows(context) for _, field in sources)
        for answer in context.shuffle_items(candidates):
            if _is_competing_value(answer, blank, accepted) and answer not in source_row_values:
                yield _create_wrong_answer(context, blank, answer, *labels)


def _answer_from_other_field(context: MutationContext) -> Iterator[InjectedFault]:
    """Answer with another field of the correct row."""
    labels = "READ_WRONG_FACT", "READ_WRONG_FIELD", "RESPONSE_WRONG_FACT"
    for blank, accepted in _list_blanks(context):
        candidates = (value for row, _ in _find_answer_sources(context, blank, accepted) for value in row.values())
        for answer in context.shuffle_items(candidates):
            if _is_competing_value(answer, blank, accepted):
                yield _create_wrong_answer(context, blank, answer, *labels)


def _invent_id(context: MutationContext) -> Iterator[InjectedFault]:
    """Answer with an id that has the correct format and that no row has."""
    ids, reference_run = context.task.world.id_formats, context.reference_run
    for blank, accepted in _list_blanks(context):
        if key_format := ids.find_format(accepted[0]):
            answer = randomize_digits(accepted[0], context.rng)
            is_known = answer in reference_run.context or find_table_with_key(answer, reference_run.db)
            if ids.find_format(answer) == key_format and not is_known:
                yield _create_wrong_answer(context, blank, answer, "READ_WRONG_FACT", "RESPONSE_HALLUCINATION")


def _wrap_answer(context: MutationContext) -> Iterator[InjectedFault]:
    """Wrap the correct answer in an object."""
    for blank, accepted in _list_blanks(context):
        if not isinstance(accepted[0], dict):
            yield _create_wrong_answer(context, blank, {"value": accepted[0]}, "RESPONSE_FORMAT_ERROR")


def _list_blanks(context: MutationContext) -> list[tuple[BlankSpec, Sequence[Any]]]:
    """Return each blank with its accepted answers, in random order."""
    return context.shuffle_items(
        (blank, context.reference_run.get_accepted_answers(blank)) for blank in context.constraints.blanks
    )


def _is_competing_value(value: Any, blank: BlankSpec, accepted: Sequence[Any]) -> bool:
    """Return True if `value` is a scalar of the answer's type that equals none of `accepted` after normalization."""
    if not value or type(value) is not type(accepted[0]) or isinstance(value, list | dict):
        return False
    if blank.tolerance or blank.digits:
        return False
    return all(normalize_text(str(value)) != normalize_text(str(answer)) for answer in accepted)


def _list_returned_rows(context: MutationContext) -> list[Row]:
    """Return the rows in the results of the reference's calls, up to and including this stage."""
    return [
        row for run in context.reference_run.iter_history() for call in run.calls for row in iter_records(call.result)
    ]


def _find_answer_sources(context: MutationContext, blank: BlankSpec, accepted: Sequence[Any]) -> list[tuple[Row, str]]:
    """Return the returned rows, and their fields, that the answer for `blank` was read from.

    Fields named like the blank are preferred. Other fields count only for a string, since numbers coincide by chance.
    """
    answer = accepted[0]
    matches = [(row, field) for row in _list_returned_rows(context) for field, value in row.items() if value == answer]
    if named_matches := [(row, field) for row, field in matches if field == blank.name]:
        return named_matches
    return matches if isinstance(answer, str) else []


def _create_wrong_answer(context: MutationContext, blank: BlankSpec, answer: Any, *labels: str) -> InjectedFault:
    return _create_fault(context, operators.replace_answer(context.script, blank.name, answer), *labels)


def _create_fault(context: MutationContext, script: StageScript, *labels: str) -> InjectedFault:
    """Pair `script` with `labels`, and make its reply state its mutated answers."""
    reply = format_answers(script.answers or {})
    if context.reference_run.stage.reference_reply is not None:
        reply = f"{script.reply}\n{reply}"
    return InjectedFault(structs.replace(script, reply=reply), labels)


ANSWER_FAULTS: dict[str, FaultGenerator] = {
    "omitted_answer": _omit_answer,
    "miscounted": _alter_answer,
    "other_row": _answer_from_other_row,
    "other_field": _answer_from_other_field,
    "invented_id": _invent_id,
    "misshapen_answer": _wrap_answer,
}
