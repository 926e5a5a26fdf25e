"""Decides whether one clause plainly offers its candidate as the blank's value."""

from enum import IntEnum

from entc_runtime.answers.answer_type import AnswerType
from entc_runtime.answers.numbers import UNIT, find_currencies, find_numbers
from entc_runtime.answers.rules import vocabulary
from entc_runtime.answers.rules.clauses import Clause
from entc_runtime.answers.rules.question import Question
from entc_runtime.answers.rules.vocabulary import split_words
from entc_runtime.answers.text import compile_pattern, replace_matches

_COPULA = r"\b(?:is|are|was|were|be|been|(?:has|have|had)(?! \w+ed\b)|it's)\b|'[rv]e\b|: |[是为]"
_PAYEE = r"(?:(?<=back) on| to) your (?:[a-z]+ ){0,2}(?:card(?: balance)?|account|method)\b(?: immediately)?"
# An idiom, an auxiliary verb, or the preposition of a value or a time.
_FUNCTION_WORD = r"\bin all\b|\bha(?:s|ve) (?=been|\0?\w+ed\b)|(?:\b(?:in|at) (?:the )?|在 ?)(?=\W?[\0\d])"
_COUNT_WORDS = frozenset(split_words("number count total there quantity"))
_LINKING_WORDS = frozenset(split_words("i we you he she is are was were at in on to for by with"))
_DIRECT_LEAD_INS = ("", "it is", "it's", "there are", "the", "是")


class Support(IntEnum):
    """How explicitly a clause connects its one candidate with the blank."""

    NONE = 0
    PLAIN = 1
    """It has no unknown word, as in "There are 3"."""
    ON_TOPIC = 2
    """It also has the request's predicate or, unless it is free text, half of its words."""
    RESTATED = 3
    """It has the blank's name, or so much of the request that it cannot answer a broader one."""
    LABELLED = 4
    """It has the form `name: value`."""


def measure_support(clause: Clause, question: Question, answer_type: AnswerType) -> Support:
    """Return the support of the candidate in `clause`, which is NONE unless it has exactly one."""
    if len(clause.candidates) != 1 or clause.is_question:
        return Support.NONE
    request, candidate = question.request, clause.candidates[0]
    head, tail = clause.text[: candidate.start], clause.text[candidate.end :]
    if answer_type.kind == "number":
        if " your " in tail and not request.names_payee:
            tail = compile_pattern(_PAYEE).sub("", tail)
        if tail and clause.label == "this" and not question.has_unit:
            tail = compile_pattern(rf"\A ?(?:{UNIT})").sub("", tail)
    elif answer_type.is_list:
        # The count in "Two orders are open: A and B" only repeats the length of the list.
        head = replace_matches(head, [m for m in find_numbers(head) if m.value == len(candidate.value)], " ")
    elif request.asks_for_agent and head.endswith("ed by "):
        head = head.removesuffix("by ")
    before, after = question.split_context_words(head), question.split_context_words(tail)
    words = {*before, *after}
    if not words <= question.admitted_words:
        return Support.NONE
    if words and _has_other_role(clause, before, after, question, answer_type):
        return Support.NONE
    if answer_type.kind == "number" and question.is_other_quantity(clause.text, words):
        return Support.NONE
    if clause.label == "this":
        return Support.LABELLED
    # With a verb of the request, word order tells the roles apart: "Ann paid Bo" and "Bo paid Ann".
    is_order_free = request.counted_words or clause.is_item or compile_pattern(_COPULA).search(clause.text)
    if not (is_order_free or request.has_same_order(before + after)) or not question.has_same_relations(head, tail):
        return Support.NONE
    # "Desk 12" only names the value, and states nothing that could differ from the request.
    if request.has_other_subject(words) or (not words <= question.name_words and request.omits_essential_word(words)):
        return Support.NONE
    if _replaces_request_word(f"{head}\0{clause.text[candidate.start :]}", words, question, answer_type):
        return Support.NONE
    if request.has_several_questions and not request.words.isdisjoint(words) and question.name_words.isdisjoint(words):
        return Support.NONE
    if question.is_restated_by(words):
        return Support.RESTATED
    if answer_type.kind == "number" and question.omits_name(words):
        return Support.NONE
    if clause.label == "foreign" and not request.is_chinese:
        return Support.NONE
    if request.has_predicate(words) or (request.is_half_restated_by(words) and not answer_type.is_free_text):
        return Support.ON_TOPIC
    # "I found A" may only repeat a value that the user wrote.
    is_echo = (
        clause.text[candidate.start : candidate.end] in request.text and head.strip("\"' ") not in _DIRECT_LEAD_INS
    )
    is_off_topic = is_echo or clause.label == "foreign" or _has_other_topic(words, question, answer_type)
    return Support.NONE if is_off_topic else Support.PLAIN


def _replaces_request_word(text: str, words: set[str], question: Question, answer_type: AnswerType) -> bool:
    """Return True if `text`, which has `words`, omits a word of the request and has a neutral one in its place.

    Free text has no shape that shows its role, so it may have no such word at all: "Ann is with the manager".
    """
    substitutes = words & question.substitute_words
    if not substitutes or (question.request.is_restated_by(words) and not answer_type.is_free_text):
        return False
    return not substitutes.isdisjoint(split_words(compile_pattern(_FUNCTION_WORD).sub("", text)))


def _has_other_topic(words: set[str], question: Question, answer_type: AnswerType) -> bool:
    """Return True if the `words` of a clause that does not address the request give its value another subject."""
    if answer_type.is_identifier:
        return False
    if answer_type.kind in ("date", "time", "datetime") and not vocabulary.PRESENT_WORDS.isdisjoint(words):
        return True
    if answer_type.kind in ("enum", "text") and not words.isdisjoint(("i", "we", "我")):
        return words.isdisjoint(("recommend", "found"))
    # "The lease is on 1 June" is about the lease, and the request may be about its renewal.
    request_words = words & question.request.words - question.request.counted_words
    return any(word.isascii() or answer_type.kind in ("number", "date", "text") for word in request_words)


def _has_other_role(
    clause: Clause, before: list[str], after: list[str], question: Question, answer_type: AnswerType
) -> bool:
    """Return True if the words `before` and `after` the candidate of `clause` show that it is not the answer."""
    request, candidate, kind = question.request, clause.candidates[0], answer_type.kind
    previous = before[-1] if before else ""
    # In "Room 2" and "Call Ann", the value depends on a word of the request.
    is_object = previous.isascii() and previous in request.words and clause.text[candidate.start - 2].isalpha()
    # "It was approved" and 失败了 give the present state.
    is_participle = kind == "enum" and (clause.text.endswith("ed", 0, candidate.end) or not clause.text.isascii())
    if not is_participle and request.is_outdated(clause.text):
        return True
    if previous == "from" and "from " not in request.text and not question.other_names:
        return True
    if answer_type.is_identifier:
        # In "The outage caused incident INC-7", the id is the object, although the request asks for the subject.
        is_reversed = is_object and _LINKING_WORDS.isdisjoint(before) and len(request.words.intersection(before)) > 1
        return is_reversed or (clause.text[:2] != "i " and clause.text.startswith(request.other_person_prefixes))
    if clause.text.startswith(request.other_person_prefixes):
        return True
    if kind == "number":
        has_unit = find_currencies(clause.text) or compile_pattern(rf" ?(?:{UNIT})").match(clause.text, candidate.end)
        if is_object and previous not in question.name_words and not has_unit:
            return True
        if before[-2:-1] == ["with"] and previous in question.name_words:
            return True  # "The total with tax" is not the tax.
        is_period = previous in ("for", "in") and bool(after) and before[-2:] not in (["run", "for"], ["last", "for"])
        return is_period or _is_other_count(clause, before, after, question)
    if kind == "enum":
        is_adjective = previous in ("a", "the") and not question.has_name_word(after[:1])  # "A low number"
        return is_adjective or previous in ("for", "to", "of", "将") or "will" in before or "get" in before
    if kind == "text":
        # "Ann's manager" and "the manager of Ann" do not say that Ann is the manager.
        is_possessive = clause.text.startswith(("'s", "的"), candidate.end)
        possessed = after[:3] if is_possessive else before[-2:] if previous == "of" else []
        is_owner = question.has_name_word(possessed) or (is_possessive and previous == "是")
        is_option = not answer_type.is_closed and not request.option_words.isdisjoint([*before, *after])
        is_imperative = is_object and len(before) == 1 and not candidate.value[0].isdigit()  # Not "Desk 12".
        return is_owner or is_option or is_imperative or "and" in (previous, *after[:1])
    return previous in ("from", "to")


def _is_other_count(clause: Clause, before: list[str], after: list[str], question: Question) -> bool:
    """Return True if the number in `clause` is a serial number, an earlier count, or a count of something else."""
    request, start = question.request, clause.candidates[0].start
    if clause.text.startswith(("no ", "没", "未", "暂"), start):
        # "No results" may report a failed search, and not a count of zero.
        is_counting = request.counted_words and not request.is_chinese
        nouns = request.counted_words | question.name_words if is_counting else question.topic_words
        return bool(after) and nouns.isdisjoint(after)
    if not request.counted_words:
        return False
    # "The open ticket is 4" names a ticket, and "the number of tickets is 4" counts them.
    is_named = (
        before[-1:] == ["is"] and _COUNT_WORDS.isdisjoint(before) and not request.counted_words.isdisjoint(before)
    )
    is_serial = is_named or clause.text.endswith(("#", *(f"{word} " for word in request.counted_words)), 0, start)
    return is_serial or not question.is_counted_by(after)
