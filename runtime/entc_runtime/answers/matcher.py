"""Grades the answer to one blank: extracts the value that a reply gives, then compares it."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from msgspec import Struct

from entc_runtime.answers.answer_type import AnswerType, find_codes
from entc_runtime.answers.comparison import STATUS_ORDER, Status, compare_match, compare_values
from entc_runtime.answers.mentions import contains_digits, contains_value, normalize_cached
from entc_runtime.answers.model_reader import Extraction, has_verbatim_quote
from entc_runtime.answers.rules import absence
from entc_runtime.answers.rules.clauses import Clause, remove_closing_field, split_clauses
from entc_runtime.answers.rules.question import Question
from entc_runtime.answers.rules.reader import Reading, find_claims, read_clauses, read_json
from entc_runtime.answers.rules.vocabulary import is_qualified_or_modified, split_words
from entc_runtime.answers.text import ValueMatch, compile_pattern, strip_markdown

MAX_REPLY_LENGTH = 100_000
"""The rules read a longer reply only if it is JSON."""
MAX_CACHED_READINGS = 16

_CONDITION = r"(?:\b(?:once|if|when|until|as soon as)\b|如果|一旦)[^,.;\n]*|[^,.;\n]{1,30}(?:之后|后才)"
_PHRASE_END = r"[,;.] |[;\n]| and "


class Answer(Struct, frozen=True, gc=False):
    """The status of an answer, with the accepted value if it is right, and else the agent's value, if known."""

    status: Status
    value: Any = None


MISSING = Answer("missing")
UNCLEAR = Answer("unclear")


def search_reply(reply: str, accepted: Sequence[Any], tolerance: float, *, by_digits: bool) -> Answer:
    """Grade `reply` by whether a value of `accepted` occurs in it, for `match: contains` and `match: digits`."""
    text, contains = normalize_cached(reply), contains_digits if by_digits else contains_value
    return next((Answer("right", value) for value in accepted if contains(text, value, tolerance)), MISSING)


class AnswerMatcher:
    """Grades answers to one blank. Build it once, and use it for many traces.

    Args:
        accepted: The right answers.
        question: The request, and the blank's name.
        answer_type: The type of `accepted`.
        tolerance: How far a number may be from an accepted one.
        is_ordered: Whether the order of a list's items counts.
    """

    def __init__(
        self,
        accepted: Sequence[Any],
        question: Question,
        answer_type: AnswerType,
        tolerance: float = 0.0,
        is_ordered: bool = False,
    ) -> None:
        self.accepted = accepted
        self.answer_type = answer_type
        self._question = question
        self._tolerance = tolerance
        self._is_ordered = is_ordered
        # The trials of one task often give the answer in the same words, above all as `name: value`.
        self._read_text = lru_cache(MAX_CACHED_READINGS)(self._read_uncached_text)
        self._is_single_id = answer_type.is_identifier and not answer_type.is_list and bool(accepted)

    def grade_value(self, actual: Any) -> Answer:
        """Grade the structured answer `actual`."""
        if type(actual) is str and actual in self.accepted:
            return Answer("right", actual)
        if actual in (None, [], {}) or (isinstance(actual, str) and not actual.strip()):
            return Answer("right", actual) if actual in self.accepted else MISSING
        statuses = [compare_values(actual, value, self._tolerance, self._is_ordered) for value in self.accepted]
        return self._select_best(statuses, actual)

    def grade_reply(self, reply: str) -> Answer:
        """Grade `reply` by the rules alone. The status is "unclear" unless they are certain."""
        question, answer_type = self._question, self.answer_type
        text = strip_markdown(reply)
        if ("{" in reply or "[" in reply) and (reading := read_json(reply, question, answer_type)):
            return self._grade_reading(reading, text)
        if len(text) > MAX_REPLY_LENGTH:
            return UNCLEAR
        # If the reply has no id, or only another one, its wording does not matter.
        if self._is_single_id and self.accepted[0] not in text and self._is_absent(text):
            answer = self._report_only_candidate(text)
            if answer.status == "wrong" or not answer_type.find_candidates(text):
                return answer
        # A pasted list of rows has no sentences, and the value of any row may be the intended one.
        if text.startswith(("[{", "[[")) and any(type(v) is str and v.lower() in text for v in self.accepted):
            return UNCLEAR
        has_exact_label = question.name in reply and question.has_exact_label(reply)
        body = remove_closing_field(text, question) if self._is_single_id else text
        _, reading = self._read_text(body, has_exact_label)
        if reading is not None and (answer := self._grade_reading(reading, text)).status != "unclear":
            return answer
        clauses, _ = self._read_text(text, has_exact_label)
        if self._is_absent(text):
            return self._report_only_candidate("\n".join(clause.text for clause in clauses))
        if not absence.is_non_answer(text, clauses, answer_type, may_be_empty=not all(self.accepted)):
            return UNCLEAR
        is_mentioned = any(self._contains(text, value) for value in self.accepted if isinstance(value, str))
        return UNCLEAR if is_mentioned and clauses else MISSING

    def grade_reply_with_answer(self, reply: str, value: Any, other_answers: Collection[Any] = ()) -> Answer:
        """Grade `reply`, given that the structured answer was the accepted `value`.

        `other_answers` are the structured answers to the stage's other blanks, which do not compete with `value`.
        If `reply` has one that could be swapped with `value`, the blank's name must be beside `value`.
        """
        answer = self.grade_reply(reply)
        if answer.status != "unclear" or len(reply) > MAX_REPLY_LENGTH:
            return answer
        return Answer("right", value) if self._is_only_value(strip_markdown(reply), value, other_answers) else answer

    def grade_extraction(self, extraction: Extraction, reply: str) -> Answer:
        """Grade what a model read from `reply`. It is "unclear" unless the reply bears it out."""
        value, text = extraction.value, strip_markdown(reply)
        if value is None:
            # A reader may report "there are none" as no answer.
            may_be_empty = any(v is None or (v in (0, []) and self._contains(text, v)) for v in self.accepted)
            # A weak reader may quote the answer, and still return no value.
            may_be_answer = extraction.quote and self.grade_reply(extraction.quote).status != "missing"
            return UNCLEAR if may_be_empty or may_be_answer else MISSING
        if not has_verbatim_quote(extraction, reply):
            return UNCLEAR
        answer = self._grade_parsed_value(value)
        if answer.status in ("ill_typed", "missing"):
            return UNCLEAR  # The reader chose the form of the value, and the agent did not.
        if self.answer_type.kind == "text" and answer.status == "wrong":
            return UNCLEAR if any(absence.is_variant_spelling(value, other) for other in self.accepted) else answer
        is_supported = self._is_supported(value, strip_markdown(extraction.quote or ""), text)
        return answer if is_supported and not (answer.status == "right" and self._is_hedged(text)) else UNCLEAR

    def _read_uncached_text(self, text: str, has_exact_label: bool) -> tuple[list[Clause], Reading | None]:
        clauses = split_clauses(text, self._question, self.answer_type)
        return clauses, read_clauses(clauses, self._question, self.answer_type, has_exact_label)

    def _is_absent(self, text: str) -> bool:
        question, answer_type, tolerance = self._question, self.answer_type, self._tolerance
        return all(absence.is_value_absent(text, value, question, answer_type, tolerance) for value in self.accepted)

    def _grade_reading(self, reading: Reading, text: str) -> Answer:
        actual, kind = reading.value, self.answer_type.kind
        if reading.is_certain and self._is_single_id:
            answer = self.grade_value(actual)
            may_be_regrouped = answer.status == "wrong" and kind == "code" and not reading.is_verbatim
            is_regrouped = may_be_regrouped and any(absence.has_regrouped_code(actual, v) for v in self.accepted)
            return UNCLEAR if is_regrouped else answer
        if reading.is_verbatim:
            answer = self.grade_value(actual)
            if answer.status == "right" or not isinstance(actual, str) or kind not in ("text", "enum"):
                return answer
            known_values = self.answer_type.find_candidates(strip_markdown(actual))
            # Any other text may be a paraphrase, a nickname or a translation.
            return answer if any(self._is_same(actual, match.value) for match in known_values) else UNCLEAR
        answer = self._grade_match(ValueMatch(0, 0, actual, reading.is_certain, reading.alternative))
        is_wrong_number = answer.status == "wrong" and kind == "number" and not self.answer_type.is_list
        if is_wrong_number and any(absence.may_be_other_unit(text, actual, v, self._question) for v in self.accepted):
            return UNCLEAR
        return answer

    def _grade_parsed_value(self, actual: Any) -> Answer:
        """Grade a value that a reader found. Unlike an empty structured answer, an empty list was stated."""
        return Answer("wrong", []) if actual == [] and [] not in self.accepted else self.grade_value(actual)

    def _grade_match(self, match: ValueMatch) -> Answer:
        if isinstance(match.value, list) or self.answer_type.kind in ("id", "code", "enum", "text"):
            return self._grade_parsed_value(match.value) if match.is_certain else UNCLEAR
        return self._select_best([compare_match(match, value, self._tolerance) for value in self.accepted], match.value)

    def _report_only_candidate(self, text: str) -> Answer:
        """Report the candidate in `text` as the agent's answer, if there is just one that the user did not write."""
        matches = (match for match in self.answer_type.find_candidates(text) if match.value and match.is_certain)
        values = {str(match.value).lower(): match.value for match in matches}
        new_values = [value for notation, value in values.items() if notation not in self._question.request.text]
        return Answer("wrong", new_values[0]) if len(new_values) == 1 else MISSING

    def _is_only_value(self, text: str, value: Any, other_answers: Collection[Any]) -> bool:
        """Return True if `text` states `value` without a negation or condition, and has no value that competes."""
        question, answer_type = self._question, self.answer_type
        clauses, _ = self._read_text(text, False)
        claims = find_claims(clauses, question, answer_type)
        items = value if isinstance(value, list) and value else [value]
        other_answers = [other for other in other_answers if other != value]
        # Free text from another column is no candidate, but the reply may still give it for this blank.
        has_other_answer = answer_type.is_free_text and any(
            type(other) is str and not find_codes(other.lower()) and self._contains(text, other)
            for other in other_answers
        )
        is_stated = False
        for index, clause in enumerate(clauses):
            values = [*(m.value if answer_type.is_list and m.value else [m.value]) for m in clause.candidates]
            own_values = [v for v in values if v in items or self.grade_value(v).status == "right"]
            competitors = [v for v in values if v not in own_values and (index in claims or v not in other_answers)]
            has_other_answer = has_other_answer or any(v in other_answers for v in values)
            words = set(split_words(clause.text))
            # An id that is dismissed beforehand, in none of the request's words, is not offered as the answer.
            is_preamble = answer_type.is_identifier and not (answer_type.is_list or is_stated or own_values)
            if competitors and not (is_preamble and index not in claims and question.topic_words.isdisjoint(words)):
                return False
            if clause.is_question and not own_values:
                continue
            if clause.is_question or is_qualified_or_modified(words - question.topic_words - {"no", "none"}):
                return False
            is_stated = is_stated or bool(own_values)
        if has_other_answer and not self._is_beside_name(text, value, other_answers):
            return False
        # Other free text is not recognized as a candidate, so it could be in any further clause.
        return is_stated and self._contains(text, value) and (answer_type.is_closed or len(clauses) == 1)

    def _is_beside_name(self, text: str, value: Any, other_answers: Collection[Any]) -> bool:
        """Return True if a phrase of `text` has `value` and the blank's name, but none of `other_answers`."""
        return any(
            self._question.is_only_blank_named(split_words(phrase))
            and self._contains(phrase, value)
            and not any(self._contains(phrase, other) for other in other_answers)
            for phrase in compile_pattern(_PHRASE_END).split(text)
        )

    def _is_supported(self, value: Any, quote: str, text: str) -> bool:
        """Return True if `quote` gives `value` within the reply `text`, or if it can only be a paraphrase of it."""
        if compile_pattern(r"(?:[^.。!]|\.\d)*\?").fullmatch(quote.strip()):
            return False  # A question asserts nothing.
        if self._contains(quote, value):
            return self._contains(text, value)  # The quote may be cut from "12" or "not 2".
        candidates = [match for match in self.answer_type.find_candidates(quote) if match.is_certain]
        if any(match.alternative is not None and self._is_same(match.alternative, value) for match in candidates):
            return True
        kind = self.answer_type.kind
        has_paraphrases = kind in ("bool", "enum", "date", "time", "datetime", "record") or value in (0, [])
        return has_paraphrases and not candidates

    def _is_same(self, actual: Any, expected: Any) -> bool:
        return compare_values(actual, expected, self._tolerance, self._is_ordered) == "right"

    def _is_hedged(self, text: str) -> bool:
        """Return True if `text` has a right value only as an alternative or a condition, as in "3 or 4"."""
        candidates = self.answer_type.find_candidates(text)
        is_alternative = compile_pattern(r",? or (?:maybe )?[$€£¥]?|\w?或者?是?").fullmatch
        pairs = [pair for pair in pairwise(candidates) if is_alternative(text, pair[0].end, pair[1].start)]
        hedged_starts = {match.start for pair in pairs for match in pair}
        if self.answer_type.kind == "enum":
            conditions = [range(*match.span()) for match in compile_pattern(_CONDITION).finditer(text)]
            hedged_starts |= {match.start for match in candidates if any(match.start in span for span in conditions)}
        right_starts = {match.start for match in candidates if self._grade_match(match).status == "right"}
        # Alternatives that are all accepted are no hedge.
        is_choice_free = bool(pairs) and right_starts == hedged_starts
        return bool(right_starts) and right_starts <= hedged_starts and not is_choice_free

    def _contains(self, text: str, value: Any) -> bool:
        if value in (0, []) and value is not False:
            return any(match.value == value for match in self.answer_type.find_candidates(text))
        return value is not None and contains_value(text, value, self._tolerance)

    def _select_best(self, statuses: list[Status], actual: Any) -> Answer:
        if "right" in statuses:
            return Answer("right", self.accepted[statuses.index("right")])
        return Answer(max(statuses, key=STATUS_ORDER.index, default="wrong"), actual)
