"""Decides whether the other clauses of a reply leave a claim certain."""

from dataclasses import dataclass
from itertools import groupby

from entc_runtime.answers.answer_type import AnswerType, find_codes
from entc_runtime.answers.numbers import MEASURE_WORDS, UNIT, find_currencies
from entc_runtime.answers.rules import vocabulary
from entc_runtime.answers.rules.claims import Support
from entc_runtime.answers.rules.clauses import Clause
from entc_runtime.answers.rules.question import Question
from entc_runtime.answers.rules.vocabulary import CONTRAST_WORDS, NEUTRAL_WORDS, is_qualified, split_words
from entc_runtime.answers.text import ValueMatch, compile_pattern, replace_matches

_DENIED_VALUE = r"(?:and )?(?:not|rather than|而?不是|而非) ?[$€£¥]?"
# "Ann's", 您朋友的 and 查了李娜的 name the owner of a record, and "options" introduces several records.
_OWNER = (
    r"\b(?:option|alternative)s\b|\b(?!(?:here|that|it|there|what)'s)[a-z]+(?='s )|(?<=[您你了])[^\W的您你]{1,3}(?=的)"
)
_NAME_FIELD = r"[^:]+: ?[^\W\d]+(?: [^\W\d]+){0,2}"
_THIRD_PERSON = r"\b(?:he|she|his|her|its?|they|their)\b|[他她它]"
_SECOND_PERSON = frozenset(("you", "your", "您", "你"))
_BACK_REFERENCE = r"\b(?:it|they|them|s?he)\b|(?:\A|see |confirm )th(?:is|at|ese|ose)\b|[它这该此]|确认已|以上|上述"
_FORWARD_REFERENCE = r"these\b|following\b|below\b|here\b(?<!\where)|以下|下面"
_EVENT_DETAIL = rf"{vocabulary.DETAIL}|(?:with|at) (?!(?:the )?[a-z]+st\b)"  # Not "at the earliest".
_ACTION_REPORT = r"(?:[^,]*, )?(?:(?:i|we|you)\b|[我已])|.*\bha(?:s|ve) been "
_COMMENT_FIELD = (
    r"(?:status|state|notes?|remarks?|comments?|unit|per|状态|备注|说明|注意?) ?:"
    r"(?! ?(?:ok|success|active|confirmed|completed))|[^:]+: ?(?:yes|true|是)\W*\Z"
)


def is_comment(field: str, answer_type: AnswerType) -> bool:
    """Return True if `field` is a note, a status or a flag ("Waived: yes"). None changes an id or a name."""
    return not answer_type.is_name and bool(compile_pattern(_COMMENT_FIELD).match(field))


@dataclass(slots=True)
class Claim:
    """The `clause` that gives the blank's value, with its `support`."""

    clause: Clause
    support: Support
    question: Question
    answer_type: AnswerType

    @property
    def is_specific(self) -> bool:
        """Whether the clause says what its value is for. A count is easily confused with that of a superset."""
        return self.support >= (Support.RESTATED if self.question.request.counted_words else Support.ON_TOPIC)

    @property
    def is_labelled(self) -> bool:
        """Whether the clause has the form `name: value`."""
        return self.support == Support.LABELLED

    def allows_lead_in(self, clause: Clause) -> bool:
        """Return True if `clause`, which precedes the claim in its sentence, does not change what is claimed."""
        if self.support == Support.PLAIN and self.answer_type.is_free_text:
            return False  # "Thanks, Ann" addresses Ann.
        words = self._list_words(clause) - self.question.lead_in_words
        if clause.text.startswith(vocabulary.ATTRIBUTIONS):
            is_other_source = self._has_other_owner(clause.text) or clause.candidates
            return not (is_other_source or is_qualified(words - self.question.topic_words))
        is_plain = words <= self.question.admitted_words and not self._list_competitors(clause)
        return is_plain or self.is_superset_count(clause)

    def is_superset_count(self, clause: Clause) -> bool:
        """Return True for the first clause of "You have 11 in total, and 4 are open", when the open ones are asked."""
        is_total = " in total" in clause.text and not self.question.has_name_word(split_words(clause.text))
        return is_total and self.support == Support.RESTATED and bool(self.question.request.counted_words)

    def may_describe_other_record(self, earlier_clauses: list[Clause], has_exact_label: bool) -> bool:
        """Return True if `earlier_clauses` may give the claim another subject than the request's.

        With `has_exact_label`, the prose among them is reasoning, which may discuss any record.
        """
        question, request = self.question, self.question.request
        has_other_owner = any(self._has_other_owner(clause.text) for clause in earlier_clauses if clause.is_heading)
        if has_other_owner or self._is_unknown_title(earlier_clauses[-1], has_exact_label):
            return True
        if not has_exact_label and self._has_unknown_antecedent(earlier_clauses):
            return True
        titles = "\n".join(clause.text for clause in earlier_clauses if self._may_name_record(clause, has_exact_label))
        text = titles if has_exact_label else "\n".join([clause.text for clause in earlier_clauses])
        is_replaced = bool(text) and request.may_be_replaced_in(text)
        if text and request.has_other_key(f"{text}\n{self.clause.text}"):
            return True
        if not (titles or is_replaced):
            return False
        # A claim that does not restate the request, such as "Balance: $5", takes its subject from what precedes it.
        words = self._list_words(self.clause) | (question.name_words if self.is_labelled else set())
        new_words = set(question.split_context_words(titles)) - question.admitted_words - vocabulary.NON_ANSWER_WORDS
        is_replaced = is_replaced or (bool(new_words) and (request.words - words).isdisjoint(split_words(text)))
        return is_replaced and not request.is_restated_by(words)

    def _has_other_owner(self, text: str) -> bool:
        return any(owner not in self.question.request.text for owner in compile_pattern(_OWNER).findall(text))

    def _is_unknown_title(self, clause: Clause, has_exact_label: bool) -> bool:
        """Return True if `clause` is a title that may limit the claim below it: "Occupied", or "Per guest:"."""
        is_strict = self.question.is_name_ambiguous or self.answer_type.is_list
        is_quantity = self.is_labelled and not self.answer_type.is_name
        may_limit = clause.text.endswith(":") or (has_exact_label and not clause.candidates)
        return clause.is_heading and (is_strict or (is_quantity and may_limit)) and not self._is_harmless(clause)

    def _has_unknown_antecedent(self, earlier_clauses: list[Clause]) -> bool:
        """Return True if the claim may take its subject from prose that is not recognized as harmless."""
        request, is_id = self.question.request, self.answer_type.is_identifier
        has_pronoun = compile_pattern(_THIRD_PERSON).search(self.clause.text)
        is_dependent = bool(has_pronoun)
        if not (is_dependent or is_id):
            words = self._list_words(self.clause)
            is_dependent = not (words & _SECOND_PERSON if request.is_personal else request.is_restated_by(words))
        find_forward_reference = compile_pattern(_FORWARD_REFERENCE).search
        if not is_dependent and not find_forward_reference("\n".join([clause.text for clause in earlier_clauses])):
            return False
        prose = (clause for clause in earlier_clauses if has_pronoun or not (clause.is_item or clause.is_heading))
        for index, clauses in groupby(prose, lambda clause: clause.sentence_index):
            text = ", ".join(replace_matches(clause.text, clause.candidates, "0") for clause in clauses)
            if not (is_dependent or find_forward_reference(text)):
                continue
            # A report of the agent's actions has no new subject, but a pronoun may refer to its object.
            is_report = compile_pattern(_ACTION_REPORT).match(text) and not self._has_other_owner(text)
            is_exempt = index == self.clause.sentence_index or (is_report and (is_id or not has_pronoun))
            if not is_exempt and not self.question.is_harmless(text):
                return True
        return False

    def _may_name_record(self, clause: Clause, has_exact_label: bool) -> bool:
        """Prose before an id is exempt, because it usually reports the actions that produced the id."""
        if ":" in clause.text and compile_pattern(_NAME_FIELD).fullmatch(clause.text):
            return True
        is_prose = not (clause.label or clause.candidates or self.answer_type.is_identifier)
        may_name = not has_exact_label and (clause.is_heading or is_prose)
        return may_name and (any(map(str.isdigit, clause.text)) or not self._is_harmless(clause))

    def may_be_revised(self, later_clauses: list[Clause], has_exact_label: bool) -> bool:
        """Return True if one of `later_clauses` may be a remark on the claim, and is not recognized as harmless."""
        is_direct, is_amount = True, bool(find_currencies(self.clause.text))
        is_name = self.is_labelled and self.answer_type.is_name
        # A sentence that has an id names a subject of its own.
        sentences_with_id = {clause.sentence_index for clause in later_clauses if is_name and find_codes(clause.text)}
        for clause in later_clauses:
            is_other_question = clause.is_question and clause.sentence_index != self.clause.sentence_index
            if not (is_other_question or self._is_harmless(clause)):
                may_omit_subject = is_direct and clause.sentence_index not in sentences_with_id
                if self._is_remark(clause, may_omit_subject, has_exact_label) and not self._is_detail(clause):
                    return True
                if is_name and not clause.is_item:
                    return False  # The prose has turned to another subject, and a name takes no qualifier.
            # A discount or a surcharge need not refer to the amount that it changes.
            is_direct = is_amount or (is_direct and not clause.is_item)
        return False

    def _is_remark(self, clause: Clause, is_direct: bool, has_exact_label: bool) -> bool:
        """Return True if the later `clause` may be about the claim. With `is_direct`, it need not refer to it."""
        question, text, words = self.question, clause.text, self._list_words(clause)
        has_reference = bool(compile_pattern(_BACK_REFERENCE).search(text)) or question.has_name_word(words)
        if is_comment(text, self.answer_type):
            return True
        if clause.is_item or self.answer_type.kind == "bool":
            # The bullets below a count are what it counts. A field such as "Billing: per day" limits a number.
            is_limiting = text.endswith(":") or vocabulary.is_qualified_or_modified(words)
            may_describe = is_direct and clause.is_item and not (clause.candidates or question.request.counted_words)
            return may_describe and (":" not in text or (is_limiting and self.answer_type.kind == "number"))
        if text.startswith(vocabulary.OFFERS):
            return has_reference or "¬" in "".join(words)
        is_limiting = is_qualified(words - question.admitted_words) or not CONTRAST_WORDS.isdisjoint(words)
        if self.is_labelled and not has_exact_label and (is_limiting or (is_direct and words & question.topic_words)):
            return True
        if self._list_competitors(clause):
            # The number in "They expire in 2 days" is no value of another subject.
            return has_reference and bool(compile_pattern(UNIT).search(text))
        return is_direct or has_reference

    def _is_harmless(self, clause: Clause) -> bool:
        # "It will arrive tomorrow" may give another date.
        may_give_date = "date" in self.answer_type.kind and compile_pattern("day|tomorrow|天").search(clause.text)
        return not may_give_date and self.question.is_harmless(replace_matches(clause.text, clause.candidates, "0"))

    def _is_detail(self, clause: Clause) -> bool:
        is_event = self.answer_type.kind in ("date", "time", "datetime")
        return bool(compile_pattern(_EVENT_DETAIL if is_event else vocabulary.DETAIL).match(clause.text))

    def allows_earlier(self, clause: Clause, is_adjacent: bool, is_conclusion: bool) -> bool:
        """Return True if the claim supersedes `clause`, of an earlier sentence. `is_conclusion` means it is last."""
        answer_type, competitors = self.answer_type, clause.candidates and self._list_competitors(clause)
        if not (competitors or (clause.is_heading and not self._is_harmless(clause)) or self.support == Support.PLAIN):
            return True
        words = self._list_words(clause)
        is_limiting = is_qualified(words - self.question.topic_words)
        if clause.is_heading and is_limiting and (is_adjacent or self.clause.is_item):
            return False
        if self.support == Support.PLAIN:
            # A plain claim takes its subject from what precedes it.
            is_known = words <= self.question.admitted_words or (answer_type.is_identifier and not clause.is_heading)
            return is_known and not competitors and not is_limiting
        # Reasoning before a closing `name: value` line may mention any value.
        if not competitors or (is_conclusion and self.is_labelled):
            return True
        if self.support == Support.ON_TOPIC and (answer_type.kind == "number" or not answer_type.is_closed):
            return False
        return not self._may_give_value(words)

    def allows_later(self, clause: Clause, is_adjacent: bool) -> bool:
        """Return True if `clause`, which follows the claim, neither withdraws, limits nor replaces its value."""
        is_same_sentence = clause.sentence_index == self.clause.sentence_index
        competitors, is_plain_claim = self._list_competitors(clause), self.support == Support.PLAIN
        if clause.is_question and not is_same_sentence:
            is_doubt = is_adjacent and clause.text.startswith(("or ", "还是", "is that the ", "is this the "))
            return not is_doubt and not (competitors and is_plain_claim)
        words = self._list_words(clause)
        new_words = words - self.question.topic_words
        if self.answer_type.kind == "bool":
            is_other_field = clause.is_item and self.is_labelled
            return not competitors and (is_other_field or self._is_repeated_boolean(clause.text, words))
        if len(clause.candidates) == len(competitors) == 1 and self._is_denial(clause, competitors[0]):
            return True
        if not vocabulary.RETRACTION_WORDS.isdisjoint(new_words):
            return False
        if is_adjacent and clause.text.startswith(vocabulary.OBJECTIONS):
            return False
        is_routine = compile_pattern(vocabulary.ROUTINE_PHRASE).search(clause.text) and self._is_harmless(clause)
        if not competitors and (is_routine or (clause.text.startswith(vocabulary.OFFERS) and not is_plain_claim)):
            return True
        if is_qualified(new_words) and (is_plain_claim or (is_adjacent and words != new_words)):
            return False
        has_value = any(match.value for match in competitors or clause.candidates)
        if (has_value or (is_adjacent and clause.label)) and not CONTRAST_WORDS.isdisjoint(new_words):
            return False  # "HR has 2 as well", "Moved to: Monday"
        if competitors:
            return self.is_specific and not self._may_give_value(words) and self._has_other_subject(clause, competitors)
        if clause.is_item and not is_same_sentence:
            return self.answer_type.is_identifier or not is_plain_claim
        if words <= self.question.admitted_words:
            # A title made of the request's words starts the record that was asked for.
            return not (clause.is_heading and self.is_labelled) or clause.text.endswith(":")
        return not is_plain_claim and self._is_addition(clause, new_words, is_same_sentence)

    def _may_give_value(self, words: set[str]) -> bool:
        """Return True if a competitor in a clause with `words` may be the blank's value, or a further item of it."""
        return self.question.has_name_word(words) or (self.answer_type.is_list and not self.is_labelled)

    def _is_addition(self, clause: Clause, new_words: set[str], is_same_sentence: bool) -> bool:
        """Return True if the later `clause`, with `new_words`, cannot paraphrase another value or a change."""
        is_list, kind = self.answer_type.is_list, self.answer_type.kind
        has_contrast = not CONTRAST_WORDS.isdisjoint(new_words - {"which"})
        if not is_same_sentence and clause.text.endswith(":"):
            return True
        if not is_same_sentence and self.is_labelled:
            is_anaphoric = compile_pattern(_BACK_REFERENCE).match(clause.text) and not self._is_detail(clause)
            return not (is_anaphoric or has_contrast) if is_list else not (is_anaphoric and kind in ("enum", "text"))
        is_blocked = is_list or has_contrast or is_qualified(new_words) or not self.is_specific
        return not is_blocked and (self._is_detail(clause) or self._is_harmless(clause))

    def _has_other_subject(self, clause: Clause, competitors: list[ValueMatch]) -> bool:
        """Return True if the `competitors` in `clause` are plainly values of something other than the blank."""
        is_number = self.answer_type.kind == "number" and not self.answer_type.is_list
        if is_number and find_currencies(self.clause.text):
            # A larger amount may be a total that includes the claim, and a negative one may be deducted from it.
            words, amounts = self._list_words(clause), [match.value for match in competitors]
            is_named = not words <= self.question.admitted_words and vocabulary.SUM_WORDS.isdisjoint(words)
            return clause.is_item and min(amounts) >= 0 and (is_named or max(amounts) < self.clause.candidates[0].value)
        is_count = is_number and bool(self.question.request.counted_words)
        if clause.is_item and is_count and self._is_narrower_count(clause, competitors):
            return False
        if clause.is_item or compile_pattern(vocabulary.ASIDE).match(clause.text, 0, competitors[0].start):
            return True
        if is_number:
            return all(self._has_other_unit(clause, match) for match in competitors)
        is_separate = self.answer_type.is_identifier and clause.sentence_index != self.clause.sentence_index
        return is_separate and self.is_labelled and self.question.topic_words.isdisjoint(self._list_words(clause))

    def _is_narrower_count(self, clause: Clause, competitors: list[ValueMatch]) -> bool:
        """Return True for "From Dana: 3" after "Unread: 11": it has only the request's words, and one that is new."""
        words = set(split_words(replace_matches(clause.text, competitors, " ")))
        new_words = (words & self.question.request.words) - self.question.name_words - self._list_words(self.clause)
        return bool(new_words) and words <= self.question.admitted_words

    def _has_other_unit(self, clause: Clause, number: ValueMatch) -> bool:
        """Return True if `number` is no amount of money, and words that the request lacks say what it counts."""
        if find_currencies(clause.text[max(number.start - 1, 0) : number.end + 8]):
            return False
        if number.start == 0 and compile_pattern(rf" ?(?:{UNIT})").match(clause.text, number.end):
            return False  # The second part of "2 hours and 15 minutes".
        words = split_words(clause.text[number.end : number.end + 40])
        known_words = self.question.topic_words | self.question.request.counted_words
        return not known_words.issuperset(word for word in words if word not in NEUTRAL_WORDS or word in MEASURE_WORDS)

    def _is_denial(self, clause: Clause, competitor: ValueMatch) -> bool:
        """Return True for the second clause of "It is 3, not 2"."""
        is_denied = compile_pattern(_DENIED_VALUE).fullmatch(clause.text, 0, competitor.start)
        return bool(is_denied) and self.question.admitted_words.issuperset(split_words(clause.text[competitor.end :]))

    def _is_repeated_boolean(self, text: str, words: set[str]) -> bool:
        """Return True for the rest of "Yes, it is" and "No, the invoice is not paid", but not of "No, it is free"."""
        unnegated = {word.lstrip("¬") for word in words} - {"not"}
        if "i" in words or self.question.request.is_outdated(text) or not unnegated <= self.question.admitted_words:
            return False
        is_bare = unnegated.isdisjoint(self.question.topic_words | self.question.substitute_words)
        is_on_topic = is_bare or self.question.is_restated_by(unnegated)
        return is_on_topic and (unnegated == words) == self.clause.candidates[0].value

    def _list_words(self, clause: Clause) -> set[str]:
        return set(self.question.split_context_words(replace_matches(clause.text, clause.candidates, " ")))

    def _list_competitors(self, clause: Clause) -> list[ValueMatch]:
        """Return the other values in `clause`. With an amount of money, "5 days" does not compete, and "5%" does."""
        claimed_values = [match.value for match in self.clause.candidates]
        competitors = [match for match in clause.candidates if match.value not in claimed_values]
        if competitors and self.answer_type.kind == "number" and find_currencies(self.clause.text):
            return [match for match in competitors if match.alternative or not self._has_other_unit(clause, match)]
        return competitors
