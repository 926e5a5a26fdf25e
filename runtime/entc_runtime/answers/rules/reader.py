"""Extracts the value that a reply gives, if the reply is JSON, a `name: value` line or a plain statement.

A plain statement is a clause with one candidate of the blank's type, whose other words are neutral or come from the
question. Nothing here sees the expected value.
"""

import re
from typing import Any

from msgspec import DecodeError, Struct, json

from entc_runtime.answers.answer_type import AnswerType
from entc_runtime.answers.rules.claims import Support, measure_support
from entc_runtime.answers.rules.clauses import Clause
from entc_runtime.answers.rules.context import Claim, is_comment
from entc_runtime.answers.rules.question import Question
from entc_runtime.answers.rules.vocabulary import RETRACTION_WORDS, split_words
from entc_runtime.answers.text import compile_pattern, strip_markdown

MAX_LEAD_INS = 8
"""The most clauses that may precede a claim in its sentence. It keeps the time linear in the sentence's length."""

_JSON_BLOCK = r"(?s)\s*(?:```(?:json)?\s*)?([\[{].*[\]}])\s*(?:```\s*)?"
_REVISION_WORDS = RETRACTION_WORDS | set(split_words("also too well plus error unit 还另"))


class Reading(Struct, frozen=True, gc=False):
    """The value that a reply gives."""

    value: Any
    is_certain: bool = True
    alternative: Any = None
    is_verbatim: bool = False
    """Whether `value` is JSON or text as the agent wrote it, which is yet to be parsed as the blank's type."""


def read_json(reply: str, question: Question, answer_type: AnswerType) -> Reading | None:
    """Return the value in a `reply` that is JSON, or whose only line with the blank's name is `name: JSON`."""
    name, is_only_blank = question.name, not question.other_names
    block = compile_pattern(_JSON_BLOCK).fullmatch(reply)
    parts = compile_pattern(rf"(?m)^{re.escape(name)}: *(.*)").split(reply)
    try:
        value = json.decode(block[1] if block else parts[1] if len(parts) == 3 else "")
    except DecodeError, RecursionError, UnicodeError:
        return None
    if not block:
        is_certain = isinstance(value, list | dict) and not _may_revise(parts[2], question, answer_type)
        is_certain = is_certain and not _has_unknown_title(parts[0], question)
        return Reading(value, is_verbatim=True) if is_certain else None
    if isinstance(value, dict) and name in value:
        notes = "\n".join(f"{key}: {item}" for key, item in value.items() if key != name and item)
        is_certain = reply.count(f'"{name}"') == 1 and not _may_revise(notes, question, answer_type)
        return Reading(value[name], is_verbatim=True) if is_certain else None
    if isinstance(value, dict) and list(value) == ["answer"] and is_only_blank:
        return Reading(value["answer"], is_verbatim=True)
    has_expected_shape = answer_type.is_list if type(value) is list else answer_type.kind == "record"
    return Reading(value, is_verbatim=True) if has_expected_shape and is_only_blank else None


def read_clauses(
    clauses: list[Clause], question: Question, answer_type: AnswerType, has_exact_label: bool
) -> Reading | None:
    """Return the value that `clauses` give, or None unless one of them claims it and all others leave it certain.

    `has_exact_label` means that a line starts with the blank's name in the spec's spelling, as a prompt asks.
    """
    claims = find_claims(clauses, question, answer_type)
    if not claims:
        return None
    if len(clauses) == 1:
        return _get_reading(claims[0])
    claim_index = max(claims, key=lambda index: claims[index].support)
    claim = claims[claim_index]
    reading = _get_reading(claim)
    has_exact_label = has_exact_label and claim.is_labelled
    if claim_index and claim.may_describe_other_record(clauses[:claim_index], has_exact_label):
        return None
    if claim.clause is not clauses[-1] and claim.may_be_revised(clauses[claim_index + 1 :], has_exact_label):
        return None
    # The options of "A or B?" are not known as candidates of free text, so no other clause can be checked for them.
    is_option = not (answer_type.is_closed or reading.is_verbatim) and any(
        claim.clause.text[match.start : match.end] in question.request.text for match in claim.clause.candidates
    )
    for index, clause in enumerate(clauses):
        if index == claim_index:
            continue
        is_adjacent = abs(index - claim_index) == 1
        if index in claims and not claim.is_superset_count(clause):
            is_allowed = _get_reading(claims[index]).value == reading.value
        elif is_option or (clause.label == "this" and _may_give_value(clause, answer_type)):
            is_allowed = False
        elif index > claim_index:
            is_allowed = claim.allows_later(clause, is_adjacent)
        else:
            is_lead_in = clause.sentence_index == claim.clause.sentence_index
            is_allowed = is_lead_in or claim.allows_earlier(clause, is_adjacent, claim.clause is clauses[-1])
        if not is_allowed:
            return None
    return reading


def find_claims(clauses: list[Clause], question: Question, answer_type: AnswerType) -> dict[int, Claim]:
    """Return the clauses that offer a value as the answer, by their index."""
    claims = {}
    sentence_start = 0
    for index, clause in enumerate(clauses):
        if clause.sentence_index != clauses[sentence_start].sentence_index:
            sentence_start = index
        if clause.label == "this" and clause.text and answer_type.is_free_text:
            claims[index] = Claim(clause, Support.LABELLED, question, answer_type)
        elif clause.candidates and (support := measure_support(clause, question, answer_type)):
            claim = Claim(clause, support, question, answer_type)
            if index - sentence_start <= MAX_LEAD_INS and all(map(claim.allows_lead_in, clauses[sentence_start:index])):
                claims[index] = claim
    return claims


def _may_revise(text: str, question: Question, answer_type: AnswerType) -> bool:
    """Return True if a line of `text`, other than another blank's, may withdraw or extend a JSON value."""
    lines = [strip_markdown(line) for line in text.splitlines() if line.partition(":")[0] not in question.other_names]
    has_comment = any(is_comment(line, answer_type) and not question.is_harmless(line) for line in lines)
    return has_comment or any(not _REVISION_WORDS.isdisjoint(split_words(line)) for line in lines)


def _has_unknown_title(text: str, question: Question) -> bool:
    """Return True if `text` ends in a title, such as "Removed", that may change what the value below it means."""
    title = strip_markdown(text).rstrip().rpartition("\n")[2]
    is_title = not title.endswith((".", "!")) and ":" not in title.rstrip(":")
    return is_title and not question.is_harmless(title)


def _may_give_value(clause: Clause, answer_type: AnswerType) -> bool:
    """An id of an unexpected form is no candidate, but it has a digit."""
    return bool(clause.candidates) or (answer_type.is_identifier and any(map(str.isdigit, clause.text)))


def _get_reading(claim: Claim) -> Reading:
    clause, answer_type = claim.clause, claim.answer_type
    is_verbatim = clause.label == "this" and answer_type.is_free_text
    if is_verbatim and not (answer_type.is_list and measure_support(clause, claim.question, answer_type)):
        return Reading(clause.text, is_verbatim=True)
    candidate = clause.candidates[0]
    return Reading(candidate.value, candidate.is_certain, candidate.alternative)
