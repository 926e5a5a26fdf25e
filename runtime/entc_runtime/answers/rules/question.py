"""What the rule reader knows about the question that a blank answers: the request, and the names of the blanks."""

from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from typing import Literal

from entc_runtime.answers.answer_type import find_codes
from entc_runtime.answers.dates import find_calendar_text
from entc_runtime.answers.numbers import UNIT, find_currencies
from entc_runtime.answers.rules.request import parse_request
from entc_runtime.answers.rules.vocabulary import (
    COMPOUND,
    NEUTRAL_WORDS,
    ROUTINE_PHRASE,
    ROUTINE_WORDS,
    SUBSTITUTE_WORDS,
    TOTAL_WORDS,
    find_implied_words,
    split_name,
    split_words,
    take_content_words,
)
from entc_runtime.answers.text import compile_pattern, replace_matches

type Label = Literal["this", "other", "foreign"] | None
"""Whether a sentence starts with `name:` for this blank or another one, with some other label, or with none."""

_OPTIONAL_IN_LABEL = frozenset(
    split_words("the your current final grand total id ids name number count amount of is are 的")
)
_CHINESE_PERIOD = r"[上下本这]个?(?:(?:周|星期)[一二三四五六日]?|月|季度)"
_QUANTITY_WORDS = frozenset(split_words("total amount count"))


class Question:
    """The user's request `text`, as it bears on the blank `name` of a stage that also has the blanks `other_names`."""

    def __init__(self, name: str, text: str, other_names: Sequence[str]) -> None:
        self.name = name
        self.other_names = other_names
        self.request = request = parse_request(text)
        self._source = f"{request.text} {name.lower().replace('_', ' ')}"

        name_words = set(split_name(name)) - _OPTIONAL_IN_LABEL - {"has"}
        self.topic_words = request.words | name_words
        # "My" keeps the name from implying third-person pronouns, which depend on the request alone.
        implied_words = request.implied_words | find_implied_words(f"my {name}")
        self.admitted_words = self.topic_words | NEUTRAL_WORDS | implied_words
        """The words that a plain statement may use."""
        self.substitute_words = SUBSTITUTE_WORDS.difference(request.used_words, split_name(name))
        """The neutral words that a statement could use in place of one of the request's."""
        self.lead_in_words = {"unfortunately", "if"} if " if " in request.text else {"unfortunately"}
        """The further words that may precede a statement in its sentence."""
        self._optional_words = _OPTIONAL_IN_LABEL | (implied_words & {"recommend"})

        self.name_words = name_words - request.counted_words or name_words
        self.is_name_ambiguous = len(name_words) == 1 and name_words <= request.counted_words
        """Whether the name only says what is counted, as `tickets` does for a request for the open ones."""
        self.classify_label = lru_cache(maxsize=256)(self._classify_label)

    @cached_property
    def has_unit(self) -> bool:
        """Whether the request or the name has a unit, such as minutes, or a scale, such as thousands."""
        return bool(compile_pattern(rf"{UNIT}|thousands|[mb]illions|万").search(self._source))

    def has_exact_label(self, reply: str) -> bool:
        """Return whether a line of `reply` starts with `name:`, in the spec's spelling."""
        lines, name = f"\n{reply}".replace("*", ""), f"\n{self.name}"
        # A Chinese name with a full-width colon is an ordinary label of Chinese prose.
        return f"{name}:" in lines or (name.isascii() and f"{name}：" in lines)

    def split_context_words(self, text: str) -> list[str]:
        """Return the words of `text`, without the ids, dates and times that only add detail.

        One that differs from those in the request stays, as an unknown word: it may be about another record.
        """
        request = self.request
        if compile_pattern("[0-9@月点]").search(text):
            requested = {match.value[-5:] for match in request.calendar_values}
            dates = [match for match in find_calendar_text(text) if not requested or match.value[-5:] in requested]
            are_codes_details = self.other_names or not request.has_record_id
            codes = [
                code
                for code in find_codes(text)
                if code.value in request.codes or (are_codes_details and code.value.lstrip("#")[0].isalpha())
            ]
            text = replace_matches(text, [*dates, *codes], "\0")
        return split_words(text)

    def is_harmless(self, text: str) -> bool:
        """Return True if `text` has only routine phrases and words, digits, and words that a statement may use."""
        # A credit settles a refund, but it cancels a fee. "It is on us" and "We will pay it" have no unknown word.
        remainder = compile_pattern(ROUTINE_PHRASE).sub(" ", text.replace("credited", "refunded"))
        words = set(self.split_context_words(remainder))
        is_other_party = "us" in words or text.startswith(self.request.other_person_prefixes)
        return not is_other_party and all(map(str.isdigit, words - self.admitted_words - ROUTINE_WORDS))

    def _classify_label(self, label: str) -> Label:
        """Return what `label` names. "Total refund" names `refund`, unless it is the name of another blank."""
        words = split_words(label)
        names = {name: split_name(name) for name in (self.name, *self.other_names)}
        required_words = self._list_required_words(words)
        owners = (
            [name for name in names if name.lower() == label]
            or [name for name in names if names[name] == words]
            or [name for name in names if required_words and self._list_required_words(names[name]) == required_words]
        )
        if owners == [self.name]:
            is_serial = words != names[self.name] and self._is_serial_number(f"{label}:")
            return "foreign" if is_serial or self._may_count_superset(words) else "this"
        if len(owners) == 1:
            return "other"
        if required_words in (["answer"], ["答案"]) and not self.other_names:
            return "this"
        return None if self.has_name_word(words) or NEUTRAL_WORDS.issuperset(words) else "foreign"

    def _list_required_words(self, words: list[str]) -> list[str]:
        return [word for word in words if word not in self._optional_words]

    def is_other_quantity(self, text: str, words: set[str]) -> bool:
        """Return True if the number in `text` may be a part or a superset of the requested one, or another quantity."""
        operands = self.request.operand_words
        is_part = not self.other_names and set() < words & operands < operands  # "The rent", for "rent and fees"
        is_unrequested_sum = "and" in words and not text.startswith("and ") and len(operands) < 2
        is_other_currency = bool(self._currencies) and not find_currencies(text) <= self._currencies
        is_superset = is_unrequested_sum or self._may_count_superset(words) or self._confuses_remainder(text, words)
        is_other_expense = self.request.duration_words & words and not compile_pattern(UNIT).search(text)  # 花了40元
        return bool(is_part or is_superset or is_other_currency or is_other_expense or self._is_serial_number(text))

    def _confuses_remainder(self, text: str, words: set[str]) -> bool:
        """Return True if `text` gives a total when the request is for what remains, or a remainder for an amount."""
        if "剩" in self._source:
            return "剩" not in text and not TOTAL_WORDS.isdisjoint(words)
        return "剩" in text and not self.request.counted_words and not compile_pattern("[还余]").search(self._source)

    def _is_serial_number(self, text: str) -> bool:
        """Return True if `text` has "order number:" or "order id is", when the blank is a count or an amount."""
        is_quantity = self.request.counted_words or not _QUANTITY_WORDS.isdisjoint(split_name(self.name))
        return bool(is_quantity and compile_pattern(r"(?<!total)(?<!the) (?:number|id)(?::| is )").search(text))

    @cached_property
    def _currencies(self) -> set[str | None]:
        """A Chinese request that names no currency is about yuan."""
        return find_currencies(self._source) or find_currencies("元" * self.request.is_chinese)

    def _may_count_superset(self, words: Collection[str]) -> bool:
        """Return True for the `words` of "12 rooms in total", when the request counts only the vacant rooms."""
        if TOTAL_WORDS.isdisjoint(words) or self.request.counted_words.isdisjoint(words):
            return False
        is_unrestricted = self.topic_words.intersection(words) <= self.request.counted_words
        return is_unrestricted and TOTAL_WORDS.isdisjoint(split_words(self._source))

    def has_name_word(self, words: Collection[str]) -> bool:
        """Return True if `words` has a word of the blank's name, or the predicate of a Chinese request."""
        return not self.name_words.isdisjoint(words) or (self.request.is_chinese and self.request.has_predicate(words))

    def has_whole_name(self, words: Collection[str]) -> bool:
        """Return True if `words` has every word of the blank's name."""
        return bool(self.name_words) and self.name_words.issubset(words)

    def omits_name(self, words: Collection[str]) -> bool:
        """Return True if `words` repeats the request without its name for the blank: "the order", for its fee."""
        if self.name_words < self.request.counted_words and not self.request.counted_words.isdisjoint(words):
            return not self.has_whole_name(words)
        request_words = (self.request.words | (self.request.used_words & TOTAL_WORDS)) - self.request.counted_words
        return not (request_words.isdisjoint(words) or (self.name_words & request_words).issubset(words))

    def is_only_blank_named(self, words: Collection[str]) -> bool:
        """Return True if `words` has more of the blank's name than of the name of any other blank."""
        own_count, *other_counts = (len({*split_name(name)} & {*words}) for name in (self.name, *self.other_names))
        return own_count > max(other_counts, default=0)

    def is_restated_by(self, words: Collection[str]) -> bool:
        """Return True if `words` has the blank's name, or a whole sentence of the request."""
        if self.has_whole_name(words):
            return not self.is_name_ambiguous or self.request.measure_coverage(words) > 0.5
        return len(self.request.words.intersection(words)) > 1 and self.request.measure_coverage(words) == 1

    def has_same_relations(self, head: str, tail: str) -> bool:
        """Return False if the text around a value recombines the request's words, as in "from Oslo" for "to Oslo"."""
        text = f" {head} {tail} "
        for preposition, noun in compile_pattern(r" (from|to|for) (?:the )?([a-z]+)").findall(text):
            if noun == "you" and compile_pattern(rf"\b{preposition} (?!me\b|us\b)").search(self.request.text):
                return False
            opposite = {"from": "to", "to": "from", "for": r"from|leaves?"}[preposition]
            if compile_pattern(rf"\b(?:{opposite}) (?:the )?{noun}\b").search(self.request.text):
                return False
        if text.isascii():
            return True
        if any(period not in self._source for period in compile_pattern(_CHINESE_PERIOD).findall(text)):
            return False
        # The 报 of 周报 is not that of 报销.
        text = compile_pattern(COMPOUND).sub(lambda word: word[0] if word[0] in self._source else " ", text)
        return all(
            text[index - 1 : index + 1] in self._source or text[index : index + 2] in self._source
            for index, character in enumerate(text)
            if not character.isascii() and character in self.topic_words and character not in self.request.counted_words
        )

    def is_counted_by(self, words: Sequence[str]) -> bool:
        """Return True if a number that `words` follow counts what was asked: not "in 2 rooms" for meetings."""
        if not self.request.counted_words:
            return True
        if self.request.is_chinese and words:
            return (words[0] == "个" and not self.has_unit) or words[0] in self.request.counted_words
        nouns = [word for word in take_content_words(words) if word.isascii()]
        return not nouns or not self.request.counted_words.isdisjoint(nouns)
