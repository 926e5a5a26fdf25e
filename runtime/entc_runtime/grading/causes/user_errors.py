"""Detects failures that the simulated user caused."""

import re
from collections.abc import Sequence
from typing import Any

from entc_runtime.execution.stage_run import StageRun
from entc_runtime.grading.causes.dialogue import Dialogue, Utterance
from entc_runtime.grading.causes.provenance import split_difference, states_value
from entc_runtime.traces.conversation import get_role
from entc_runtime.traces.records import as_text
from entc_runtime.values.traversal import iter_records, iter_scalars
from entc_runtime.verdicts import Finding, Problem

MAX_ATTRIBUTES = 12
"""A record with more values, such as an order with its items, shares too many with others to be identified by one."""
MIN_ATTRIBUTE_LENGTH = 3

_AMBIGUOUS_WORDS = frozenset(("yes", "no", "none"))
_CLAUSE_END_PATTERN = r"[.,;!?]\s|[\n—。\N{FULLWIDTH COMMA}]"
_NEGATION_PATTERN = r"(?i)\b(?:not|never|except|instead of|rather than)\b|n['\u2019]t\b|不|别"
_OPTION_NUMBER_PATTERN = r"(?i)(?:option|choice|number|#|第) ?[0-9]"
_AGREEMENT_PATTERN = r"(?i)\W*(?:(?:yes|yep|yeah|ok|okay|sure)\b|是|好|确认)"
_CONFIRMATION_PATTERN = (
    r"(?i)^(?:yes|ok|是的?|好的?|确认)\W*(?:STOP\W*)?$|^yes\W+(?:please|I confirm)|^yes\b.*\bproceed"
    r"|(?:please|just|then|[,.!—])\s*go ahead|^(?:是的?|好的?|确认)\W+请"
)


def find_unanswered_confirmation(run: StageRun) -> list[Finding]:
    """Report that the conversation ended on the user's confirmation, before the agent could act on it."""
    messages = run.log.messages or []
    if [get_role(message) for message in messages[-2:]] != ["assistant", "user"]:
        return []
    user_text = as_text(messages[-1].content)
    if not re.search(_CONFIRMATION_PATTERN, user_text):
        return []
    return [Finding("trace", "user_left", None, "a turn for the agent", user_text, message=len(messages) - 1)]


def find_user_choice(run: StageRun, dialogue: Dialogue, finding: Finding) -> Finding | None:
    """Return a finding on the message in which the simulated user chose the wrong argument of `finding`.

    A user names a value directly, or names an id by an attribute that distinguishes its record from the expected one.
    The result is None, which leaves the blame with the agent, if the goal has the wrong value, if the user named the
    expected value too or later, or if the agent led the user to the wrong value.
    """
    wrong_values, expected_values = split_difference(finding)
    if finding.step is None or not wrong_values or not expected_values:
        return None
    call = run.all_calls[finding.step]
    tool = run.task.world.tools.get(call.tool)
    if tool and not call.success and tool.find_argument_error(call.arguments):
        return None  # The call was malformed, so it would have failed with the expected value too.
    wrong_terms, expected_terms = _list_distinguishing_terms(run, finding, wrong_values, expected_values)
    goal = "\n".join(filter(None, (run.stage.user_goal, run.stage.user_says, run.stage.if_asked)))
    if _has_any_term(goal, wrong_terms):
        return None
    requests = dialogue.list_requests_before(finding.step)
    choices = [request for request in requests if _is_affirmed(request.text, wrong_terms)]
    if not choices:
        return None
    corrections = (request.message for request in reversed(requests) if _has_any_term(request.text, expected_terms))
    last_correction = next(corrections, -1)
    choice = next((choice for choice in choices if choice.message > last_correction), None)
    if choice is None or _is_led_by_agent(dialogue, choice, wrong_terms, expected_terms):
        return None
    problem: Problem = "user_contradicted_goal" if _has_any_term(goal, expected_terms) else "user_chose_without_goal"
    return Finding(
        "trace", problem, None, finding.expected, finding.actual, finding.tool, finding.field, message=choice.message
    )


def _list_distinguishing_terms(
    run: StageRun, finding: Finding, wrong_values: Sequence[Any], expected_values: Sequence[Any]
) -> tuple[list[Any], list[Any]]:
    """Return the terms that identify only `wrong_values`, and those that identify only `expected_values`."""
    wrong_terms, expected_terms = set(wrong_values), set(expected_values)
    if finding.problem == "wrong_entity":
        wrong_terms |= _collect_attributes(run, wrong_values)
        expected_terms |= _collect_attributes(run, expected_values)
    return (
        [term for term in wrong_terms - expected_terms if term not in _AMBIGUOUS_WORDS],
        [term for term in expected_terms - wrong_terms if term not in _AMBIGUOUS_WORDS],
    )


def _collect_attributes(run: StageRun, ids: Sequence[Any]) -> set[str]:
    """Return, as text, the values of the small records in the tool results that have one of `ids`."""
    attributes: set[str] = set()
    for call in run.iter_successful_calls():
        text = as_text(call.output)
        if call.changes or not any(str(key) in text for key in ids):
            continue
        for record in iter_records(call.result):
            if any(key in record.values() for key in ids) and len(values := [*iter_scalars(record)]) <= MAX_ATTRIBUTES:
                attributes.update(map(str, values))
    return {attribute for attribute in attributes if len(attribute) >= MIN_ATTRIBUTE_LENGTH}


def _is_led_by_agent(
    dialogue: Dialogue, choice: Utterance, wrong_terms: Sequence[Any], expected_terms: Sequence[Any]
) -> bool:
    """Return whether `choice` accepts the agent's proposal, or follows an offer that lacks the expected value."""
    replies = [reply.text for reply in dialogue.replies if reply.message < choice.message]
    if replies and re.match(_AGREEMENT_PATTERN, choice.text) and _has_any_term(replies[-1], wrong_terms):
        return True
    reply_text = "\n".join(replies)
    # An offer rarely spells out an id, so half of the terms suffice.
    return _has_any_term(reply_text, wrong_terms) and 2 * _count_terms(reply_text, expected_terms) < len(expected_terms)


def _is_affirmed(text: str, terms: Sequence[Any]) -> bool:
    """Return whether `text` has one of `terms` outside a negated clause. A small number must be its only number."""
    if any(map(_is_small_number, terms)) and (
        len(re.findall("[0-9]+", text)) > 1 or re.search(_OPTION_NUMBER_PATTERN, text)
    ):
        terms = [term for term in terms if not _is_small_number(term)]
    if not _has_any_term(text, terms):
        return False
    clauses = (clause for clause in re.split(_CLAUSE_END_PATTERN, text) if not re.search(_NEGATION_PATTERN, clause))
    return _has_any_term("\n".join(clauses), terms)


def _is_small_number(term: Any) -> bool:
    return not isinstance(term, str) and len(str(term)) < MIN_ATTRIBUTE_LENGTH


def _has_any_term(text: str, terms: Sequence[Any]) -> bool:
    return any(states_value(text, term) for term in terms)


def _count_terms(text: str, terms: Sequence[Any]) -> int:
    return sum(states_value(text, term) for term in terms)
