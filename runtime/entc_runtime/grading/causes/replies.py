"""Locates the reply in which the agent gave a wrong answer, left a question unanswered or declined a request."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from entc_runtime.answers.mentions import mentions
from entc_runtime.definitions.world import World
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.grading.causes.dialogue import Dialogue, Utterance, contains_token, to_lowercase
from entc_runtime.traces.records import as_text
from entc_runtime.values.equality import get_alternatives
from entc_runtime.values.names import split_identifier
from entc_runtime.values.traversal import iter_records, iter_scalars
from entc_runtime.verdicts import Finding

MIN_IDENTIFIER_DIGITS = 6
"""An integer with this many digits is compared with others by its length, and a shorter one by its magnitude."""
MAX_QUANTITY_RATIO = 2
MIN_TOPIC_WORD_LENGTH = 4
NAME_CACHE_SIZE = 1024

_NUMBER_PATTERN = r"(?<![A-Za-z0-9_#.,:/-])[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?(?![A-Za-z0-9_:/-]|[.,][0-9])"
_LIST_MARKER_PATTERN = r"(?m)^\W*[0-9]+[.)]\s"
_QUANTITY_QUESTION_PATTERN = r"(?i)\bhow (?:many|much)\b|\b(?:total|sum|balance|amount)\b|多少|几个|总共|合计"
_REFUSAL_PATTERN = (
    r"(?i)\b(?:cannot|can['\u2019]t|unable to|not (?:able to|allowed|permitted|possible|eligible))\b|无法|不能"
)
_SENTENCE_END_PATTERN = r"[.!?]\s|[\n。]"


def locate_wrong_answer(dialogue: Dialogue, finding: Finding) -> None:
    """Set the `message` of `finding` to the first reply that gives its wrong answer."""
    if len(dialogue.replies) > 1 and finding.actual is not None:
        replies = (reply for reply in dialogue.replies if mentions(reply.text, finding.actual))
        finding.message = next((reply.message for reply in replies), None)


def locate_missing_answer(run: StageRun, dialogue: Dialogue, finding: Finding) -> None:
    """Set the `message` of `finding` to the reply that should have given the answer, if the user's question is found.

    `match: digits` and `match: contains` only search for the expected value. If such a reply gives a competing number,
    `finding` becomes a wrong answer.
    """
    blank, *_ = [blank for blank in run.stage.constraints.blanks if blank.name == finding.field]
    is_searched = blank.digits or blank.contains
    if len(dialogue.replies) == 1 and not is_searched:
        return  # There is no other reply that could have given the answer.
    expected = next(iter(get_alternatives(finding.expected)), None)
    topic_words = _list_topic_words(run, finding, expected)
    questions = [request for request in dialogue.requests if _has_any_word(request.text, topic_words)]
    if is_searched and re.fullmatch(_NUMBER_PATTERN, str(expected)):
        if competitor := _find_competing_number(run, dialogue, str(expected).replace(",", ""), questions):
            finding.problem = "wrong_answer"
            finding.message, finding.actual = competitor
            return
    if questions:
        for reply in dialogue.list_replies_after(questions[-1].message):
            if _has_any_word(reply.text, topic_words):
                finding.message = reply.message
                return


def locate_refusal(run: StageRun, dialogue: Dialogue, finding: Finding) -> None:
    """Set the `message` of `finding` to the first reply that declines a request for what its uncalled tool does."""
    words = _list_rarest_words(run.task.world, finding.tool or "")
    for reply in dialogue.replies:
        if _has_any_word(reply.text, words) and _is_requested_before(dialogue, reply.message, words):
            sentences = (text for text in re.split(_SENTENCE_END_PATTERN, reply.text) if _has_any_word(text, words))
            if any(re.search(_REFUSAL_PATTERN, sentence) for sentence in sentences):
                finding.message = reply.message
                return


def _is_requested_before(dialogue: Dialogue, message: int, words: Sequence[str]) -> bool:
    return any(request.message < message and _has_any_word(request.text, words) for request in dialogue.requests)


def _find_competing_number(
    run: StageRun, dialogue: Dialogue, numeral: str, questions: Sequence[Utterance]
) -> tuple[int, str] | None:
    """Return the message index and the text of the number that the agent gave instead of `numeral`."""
    is_identifier = _is_identifier(numeral)
    if not is_identifier:
        questions = [request for request in dialogue.requests if re.search(_QUANTITY_QUESTION_PATTERN, request.text)]
    if not questions:
        return None
    other_answers = {str(answer) for answer in run.answers.values()}
    candidates = []
    for reply in dialogue.list_replies_after(questions[0].message):
        numbers = _list_numbers(reply.text)
        competitors = [number for number in numbers if number not in other_answers and _is_similar(number, numeral)]
        if competitors and is_identifier:
            return reply.message, competitors[0]
        # A reply that answers another blank, or that has several such numbers, may be about something else.
        if competitors and other_answers.isdisjoint(numbers) and len(derived := _exclude_quoted(run, competitors)) == 1:
            candidates.append((reply.message, derived[0]))
    return min(candidates, key=lambda candidate: abs(float(candidate[1]) - float(numeral)), default=None)


def _is_identifier(numeral: str) -> bool:
    return numeral.isdigit() and len(numeral) >= MIN_IDENTIFIER_DIGITS


def _is_similar(number: str, expected: str) -> bool:
    if _is_identifier(expected):
        return number.isdigit() and len(number) == len(expected)
    minimum, maximum = float(expected) / MAX_QUANTITY_RATIO, float(expected) * MAX_QUANTITY_RATIO
    return ("." in number) == ("." in expected) and minimum <= float(number) <= maximum


def _exclude_quoted(run: StageRun, numbers: Sequence[str]) -> list[str]:
    """Return the `numbers` that are in no prompt and no structured result. A calculator's result is not structured."""
    results = [text for call in run.iter_successful_calls() if (text := as_text(call.output))[:1] in "[{"]
    sources = "\n".join([run.user_text, *results])
    return [number for number in numbers if not contains_token(sources, number)]


def _list_numbers(text: str) -> list[str]:
    numbers = re.findall(_NUMBER_PATTERN, re.sub(_LIST_MARKER_PATTERN, " ", text))
    return list(dict.fromkeys(number.replace(",", "") for number in numbers))


def _list_topic_words(run: StageRun, finding: Finding, expected: Any) -> list[str]:
    """Return the words in the name of the blank, and in the names of the result fields that have `expected`."""
    names = {finding.field or ""}
    token = str(expected)
    for call in run.iter_successful_calls() if token else ():
        if contains_token(as_text(call.output), token):
            for record in iter_records(call.result):
                for name, value in record.items():
                    if value == token if type(value) is str else _equals_or_contains(value, token):
                        names.add(name)
    return [word for name in names for word in _list_long_words(name)]


def _equals_or_contains(value: Any, token: str) -> bool:
    if type(value) is dict:
        return False
    items = value if type(value) is list else [value]
    return token in map(str, iter_scalars([item for item in items if type(item) is not dict]))


@lru_cache(NAME_CACHE_SIZE)
def _list_rarest_words(world: World, tool_name: str) -> Sequence[str]:
    """Return the words of `tool_name` that the fewest other tools have in their names, in the singular."""
    counts = Counter(word for name in world.tools for word in _list_long_words(name))
    words = _list_long_words(tool_name)
    return [word.removesuffix("s") for word in words if counts[word] == min(counts[other] for other in words)]


@lru_cache(NAME_CACHE_SIZE)
def _list_long_words(name: str) -> Sequence[str]:
    return [word for word in split_identifier(name) if len(word) >= MIN_TOPIC_WORD_LENGTH]


def _has_any_word(text: str, words: Sequence[str]) -> bool:
    return any(map(to_lowercase(text).__contains__, words))
