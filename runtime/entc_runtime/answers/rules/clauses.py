"""Splits a reply into clauses, and finds the candidates for one blank in each."""

import re
from collections.abc import Iterator

from msgspec import Struct, structs

from entc_runtime.answers.answer_type import AnswerType, find_codes, has_code_character
from entc_runtime.answers.rules.layout import iter_lines
from entc_runtime.answers.rules.question import Label, Question
from entc_runtime.answers.rules.vocabulary import COURTESY, OBJECTIONS, PARTS, may_qualify
from entc_runtime.answers.text import ValueMatch, compile_pattern, select_outermost

_LABEL = re.compile(r"""["']?([^:=|"]{1,60}?)["']?\s*+(?::(?!//)(?!(?<=\d:)\d\d\b)|=|\|)\s*+""")
_SENTENCE_END = re.compile(
    r" (?<=[.!?\"',;] )(?:(?<=[.!?] )(?<!\b[a-z]\. )(?<!\b[dm]r\. )"
    r"(?!(?<=\b(?:jan|feb|mar|apr|aug|sep|oct|nov|dec)\. )\d)"
    r"|(?<=[.!?][\"'] )|(?<=[,;] )(?=so |and (?:its|your|the) |所以|因此)) *+"
)
_CLAUSE_END = re.compile(
    r"[,;](?!(?<=[\dtdh],) (?:19|20)\d\d\b)(?: |(?!\d))|[()]|:(?!\d|//)"
    r"| (?:- |(?=because )|(?<=[a-z] )and (?=\d++ [a-z]))"
)
_PREPOSITIONS = ("for ", "from ", "by ", "of ", "in ", "on ", "at ", "to ", "with ")


class Clause(Struct, gc=False):
    """A part of a sentence, between commas, semicolons, dashes or parentheses."""

    text: str
    candidates: list[ValueMatch]
    sentence_index: int
    label: Label
    is_question: bool
    is_item: bool
    """Whether the clause is in a list item, a table, a field or a breakdown, rather than in prose."""
    is_heading: bool = False
    """Whether the clause is a title, or ends in a colon."""


def remove_closing_field(text: str, question: Question) -> str:
    """Return `text` without a last sentence such as "Notes: see the mail", which cannot change an id before it."""
    label_end = text.rfind(": ")
    start = max(text.rfind(". ", 0, label_end), text.rfind("\n", 0, label_end)) + 1
    field = text[start:].lstrip()
    if label_end < 0 or not start or ". " in field or "\n" in field or field.startswith(OBJECTIONS):
        return text
    is_foreign = question.classify_label(text[start:label_end]) == "foreign"
    return text[:start] if is_foreign and not may_qualify(field) else text


def split_clauses(text: str, question: Question, answer_type: AnswerType) -> list[Clause]:
    """Return the clauses of the normalized `text`, without courtesies and the lines of other blanks."""
    clauses: list[Clause] = []
    for index, (sentence, label, is_item) in enumerate(_iter_sentences(text, question, answer_type)):
        candidates = _find_candidates(sentence, question, answer_type)
        clause = Clause(sentence, candidates, index, label, sentence.endswith("?"), is_item or label == "foreign")
        if candidates and not (label == "this" and answer_type.is_free_text) and _CLAUSE_END.search(sentence):
            clauses += _split_sentence(clause)
        elif candidates or label or not compile_pattern(COURTESY).match(sentence):
            clause.is_heading = sentence.endswith(":") or not (is_item or label or sentence[-1] in ".!?,;\"'")
            clauses.append(clause)
    return clauses


def _iter_sentences(text: str, question: Question, answer_type: AnswerType) -> Iterator[tuple[str, Label, bool]]:
    """Yield each sentence, what its label names, and whether its line had a bullet."""
    for line, has_bullet in iter_lines(text, question, answer_type):
        # Free text may have periods of its own, so it runs to the end of the line.
        is_free_value = answer_type.is_free_text and _parse_label(line, question)[0] == "this"
        for whole_sentence in (line,) if is_free_value else _SENTENCE_END.split(line):
            label, sentence = _parse_label(whole_sentence.rstrip(), question)
            if label != "other" and (sentence or label):
                yield sentence, label, has_bullet


def _parse_label(sentence: str, question: Question) -> tuple[Label, str]:
    """Return what the label of `sentence` names, and the sentence, without its label if that names the blank."""
    match = _LABEL.match(sentence) if ":" in sentence or "|" in sentence or "=" in sentence else None
    if match is None:
        return None, sentence
    label, value = question.classify_label(match[1]), sentence[match.end() :].rstrip("| ")
    if label == "other" and compile_pattern(rf"\b{re.escape(question.name.lower())} ?[:=]").search(value):
        return "foreign", sentence
    return label, value if label == "this" else sentence


def _find_candidates(sentence: str, question: Question, answer_type: AnswerType) -> list[ValueMatch]:
    """Return the values in `sentence` that could be the answer, which those that repeat the request could not."""
    if answer_type.is_identifier and not answer_type.is_list and not has_code_character(sentence):
        return []
    request, candidates = question.request, answer_type.find_candidates(sentence)
    if answer_type.kind == "number":
        return [match for match in candidates if not request.is_repeated_number(sentence, match)]
    if answer_type.kind == "code" and len(candidates) > 1:
        candidates = [match for match in candidates if str(match.value) not in request.codes]
    if not answer_type.is_identifier or answer_type.is_list or question.other_names:
        return candidates
    spans = [(match.start, match.end) for match in candidates]
    if not (codes := [code for code in find_codes(sentence) if (code.start, code.end) not in spans]):
        return candidates
    # An id of another format competes too, unless it only describes a candidate: "req1 is for doc2".
    may_describe = candidates and not any(sentence.endswith(_PREPOSITIONS, 0, match.start) for match in candidates)
    other_ids = [
        structs.replace(code, is_certain=False)
        for code in codes
        if code.value == sentence.rstrip(".") or (code.value[0].isalpha() and code.value not in request.codes)
        if not (may_describe and sentence.endswith(_PREPOSITIONS, 0, code.start))
    ]
    return select_outermost([*candidates, *other_ids]) if other_ids else candidates


def _split_sentence(sentence: Clause) -> Iterator[Clause]:
    """Yield the clauses of `sentence`. A colon that leads to a clause's first candidate does not end the clause."""
    text, candidates = f"{sentence.text};", sentence.candidates
    start = first = count = depth = 0
    is_item = sentence.is_item and sentence.label != "this"
    for boundary in _CLAUSE_END.finditer(text):
        while count < len(candidates) and candidates[count].start <= boundary.start():
            count += 1
        if candidates[count - 1].end > boundary.start() if count > first else boundary[0] == ":":
            continue
        if part := text[start : boundary.start()].rstrip():
            is_item = is_item or (depth > 0 and ": " in part) or bool(compile_pattern(PARTS).match(part))
            matches = [structs.replace(m, start=m.start - start, end=m.end - start) for m in candidates[first:count]]
            label = None if start and sentence.label == "this" else sentence.label
            yield Clause(part, matches, sentence.sentence_index, label, sentence.is_question, is_item)
        start, first, depth = boundary.end(), count, depth + (boundary[0] == "(") - (boundary[0] == ")")
