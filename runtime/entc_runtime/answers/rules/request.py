"""What the rule reader knows about the user's request, which all the blanks of a stage share."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from entc_runtime.answers.answer_type import find_codes
from entc_runtime.answers.dates import find_calendar_text, find_dates
from entc_runtime.answers.numbers import MEASURE_WORDS
from entc_runtime.answers.rules import vocabulary
from entc_runtime.answers.rules.vocabulary import get_stem, split_words, take_content_words
from entc_runtime.answers.text import HAN, ValueMatch, compile_pattern, replace_matches, strip_markdown

_SENTENCE_OR_CONDITION = r"(?:[.?!](?: |\Z)|\n)| if [^.?!]*"
_FRONTED_OBJECT = r"\b(?:which|what) ([a-z]+) d(?:o|oes|id) ([^.?!]+)"
_REPEATED_INTERROGATIVE = (
    r"\b(what|which|who|when|where|how)\b.{0,200}(?:[.?]|\band) \1\b"
    r"|(?:几|多少).{0,50}(?:几|多少)|(哪[^些]|谁|什么).{0,50}\2"
)
_PAST_TENSE = re.compile(r"\b(?:was|were|had|did|took|ran)\b|了")
_PAST_VERB = r"(?<!is )(?<!are )(?<!be )\b[a-z]+ed\b"
# A modal verb that is not only polite, a superlative, or a preposition.
_ESSENTIAL_WORD = (
    r"(?<=\w )(?:can|should|must|(?<!i )need)(?=s? (?!you))|(?:需要|可以|应该|能)(?![告帮查])|最[多少近]?"
    r"|\b(?:most|least|(?:in|ex)cluding|without|before|after)\b"
)
_PREDICATE = r"\b(?:which|how m\w+) [^,.?]{1,40}? (?:is|are|was|were|has|have) (?:(?:i|we|been|still) )*+(\w+)"
_MEASURE_WORD_IN_COMPOUND = rf"(?<![\d一两这那哪几少些每该上下])[{MEASURE_WORDS}]"
_NON_TOPIC_WORDS = vocabulary.NEUTRAL_WORDS | vocabulary.QUESTION_WORDS | vocabulary.MODIFIER_WORDS
_PERSONAL_WORDS = frozenset(split_words("your my our 您 你"))
# A pronoun and the start of the word that it governs, which an irregular verb keeps: "I pay", "I paid".
_PRONOUN_PHRASE = r"(\b(?:i|my|you) |我)(?!have|查)([a-z]{2,}(?=[a-z])|\w)"
_OTHER_PERSONS = {"i ": "i |we |we will |they ", "my ": "my |our |their ", "you ": "you |they ", "我": "我"}
_COUNTED = rf"(?:how many (?:of )?(?:my |our |the )?|what (?=percent))([^?.,]+)|(?:几|多少)([{MEASURE_WORDS}小分秒周])"


class Request:
    """The words, ids and dates in the `text` of a request."""

    def __init__(self, text: str) -> None:
        self.text = text = strip_markdown(text)
        self.is_chinese = not text.isascii() and bool(compile_pattern(f"[{HAN}]").search(text))
        self.is_personal = bool(compile_pattern(r"\b(?:i|me|my|we|us|our|you|your)\b|[我你您]").search(text))
        self.names_payee = bool(compile_pattern(r"\b(?:to|on|onto) my\b").search(text))
        self.asks_for_agent = bool(compile_pattern(r"\b(?:who|which \w+) \w+ed\b").search(text))
        """Whether the answer may follow "by", as for "Who approved it?"."""
        self._is_about_past = self.asks_for_agent or bool(_PAST_TENSE.search(text))
        self.calendar_values = find_calendar_text(text)
        self._days = {match.value[-5:] for match in self.calendar_values if "-" in match.value}
        self.codes = set() if " or " in text or "还是" in text else {code.value for code in find_codes(text)}
        """The ids that the request is about. Those in a request with options may be the answer instead."""
        # A number is an id only after a word or a sign, as in "order 7" and "#7".
        self.has_record_id = any(not code.isdigit() or re.search(rf"\w ?{code}", text) for code in self.codes)

        all_words = split_words(replace_matches(text, self.calendar_values, " "))
        words = {word for word in all_words if word[-1].isalnum()}
        # Without a numeral or a demonstrative before it, a measure word is a part of another word: 批 of 审批.
        compound_parts = compile_pattern(_MEASURE_WORD_IN_COMPOUND).findall(text) if self.is_chinese else ()
        self.duration_words = set("用花耗久长" if self.is_chinese and re.search("[用花]了?多[久长]", text) else "")
        """The words of the Chinese for "How long did it take?", which say nothing about the topic."""
        self.words = (words - _NON_TOPIC_WORDS - self.duration_words) | words.intersection(compound_parts)
        """The words that say what the request is about."""
        self.implied_words = vocabulary.find_implied_words(text) | (words & {"check", "giv"}) | self.duration_words
        self.used_words = words.union(["you"] * self.is_personal, ["has", "hav"] * (" have" in text or " has" in text))
        """All the words of the request, with the forms that a reply gives them."""
        self._modifier_by_noun = {pair[1]: pair[0] for pair in pairwise(all_words) if self.words.issuperset(pair)}
        keys = compile_pattern(r"\b(([a-z]+(?:[-_]| #?)?)\d+)").findall(text)  # INV-22 and "order 7", but not "for 7".
        self._keys = [key for key in keys if " " not in key[0] or get_stem(key[1].rstrip(" #")) in self.words]
        self.has_several_questions = bool(compile_pattern(_REPEATED_INTERROGATIVE).search(text))
        """Whether the request asks for two values in the same way, so that a statement could answer either."""

        sentences = map(split_words, compile_pattern(_SENTENCE_OR_CONDITION).split(text))
        word_lists = [[word for word in sentence if word in self.words] for sentence in sentences]
        self._words_by_sentence = [set(word_list) for word_list in word_lists if word_list]
        # A predicate is usually last: "Which of my orders is the largest?". A Chinese one has two characters.
        self._predicates = [set(words[-1 if words[-1].isascii() else -2 :]) for words in word_lists if words]

        self.option_words = self._find_joined_words("or", "还是|或者?")
        """The words beside the "or" of a request that names its options."""
        self.operand_words = self._find_joined_words("and|plus", "加上?|[和与及跟]")
        """The words beside the "and" of a request that may ask for a sum."""

        phrases = (split_words(english or chinese) for english, chinese in compile_pattern(_COUNTED).findall(text))
        self.counted_words = {*(take_content_words(phrase) or phrase[:1]) for phrase in phrases}
        """What a request for a count is to count."""

    def measure_coverage(self, words: Collection[str]) -> float:
        """Return the largest share that `words` has of the words of one sentence of the request."""
        shares = [len(sentence.intersection(words)) / len(sentence) for sentence in self._words_by_sentence]
        return max(shares, default=0)

    def is_restated_by(self, words: Collection[str]) -> bool:
        """Return True if `words` omits no word of one sentence of the request."""
        return not self.words or self.measure_coverage(words) == 1

    def has_predicate(self, words: Collection[str]) -> bool:
        """Return True if `words` has the predicate of a sentence of the request."""
        return any(predicate.issubset(words) for predicate in self._predicates)

    def is_half_restated_by(self, words: Collection[str]) -> bool:
        """Return True if `words` has half of a sentence of the request, or more if a Chinese subject may be half."""
        coverage = self.measure_coverage(words)
        return "最" in words or coverage > 0.5 or (coverage == 0.5 and not self.is_chinese)

    def has_other_subject(self, words: Collection[str]) -> bool:
        """Return True if `words` replaces a part of the request: "Your email" for Leo's, or 那 for 这."""
        if not self.is_personal and not _PERSONAL_WORDS.isdisjoint(words) and not self.words.issubset(words):
            return True
        return "那" in words and "这" in self.text

    @cached_property
    def other_person_prefixes(self) -> tuple[str, ...]:
        """How a statement about another person starts: "We paid" or "They paid", for "How much did I pay?"."""
        phrases = compile_pattern(_PRONOUN_PHRASE).findall(self.text)
        return tuple(other + word for pronoun, word in phrases for other in _OTHER_PERSONS[pronoun].split("|"))

    def omits_essential_word(self, words: Collection[str]) -> bool:
        """Return True if `words` has "cancelled" for "can be cancelled", or "tax" for "the total including tax"."""
        return any(essential.difference(words) and rest.intersection(words) for essential, rest in self._essentials)

    @cached_property
    def _essentials(self) -> list[tuple[set[str], set[str]]]:
        """For each sentence, the words that a statement about it may not omit, and all its words."""
        essentials = []
        for sentence in compile_pattern(_SENTENCE_OR_CONDITION).split(self.text):
            essential = {*split_words(" ".join(compile_pattern(_ESSENTIAL_WORD).findall(sentence)))}
            essential |= self.words.intersection(map(get_stem, compile_pattern(_PREDICATE).findall(sentence)))
            essentials += [(essential, self.words.intersection(split_words(sentence)))] if essential else []
        return essentials

    def has_other_key(self, text: str) -> bool:
        """Return True if `text` has an id like the request's, or a date, but not the request's own."""
        if self._days and (dates := find_dates(text)):
            return self._days.isdisjoint(date.value[-5:] for date in dates)
        # A pattern that starts with a literal is searched many times as fast as one that starts with `\b`.
        return any(
            key not in text and compile_pattern(rf"{prefix}(?<!\w{prefix})\d").search(text)
            for key, prefix in self._keys
            if prefix in text
        )

    def may_be_replaced_in(self, text: str) -> bool:
        """Return True if `text` may turn to another record: "a checking account", for "my savings account"."""
        if any(phrase not in self.text for phrase in filter(text.__contains__, vocabulary.UNAVAILABILITY)):
            return True
        for line in text.split("\n") if any(map(text.__contains__, self._modifier_by_noun)) else ():
            # "Account: checking" has its modifier last.
            words = split_words(" ".join(reversed(line.split(":", 1))))
            for modifier, noun in pairwise(words):
                is_new = modifier not in self.words and modifier not in vocabulary.NEUTRAL_WORDS
                if is_new and self._modifier_by_noun.get(noun, noun) not in words:
                    return True
        return False

    def is_outdated(self, text: str) -> bool:
        """Return True if `text` is in the past tense and the request is not: "was open", or "owned" for "owns"."""
        if self._is_about_past:
            return False
        verbs = compile_pattern(_PAST_VERB).findall(text) if "ed" in text and "?" in self.text else ()
        return bool(_PAST_TENSE.search(text)) or any(v not in self.text and get_stem(v) in self.words for v in verbs)

    def has_same_order(self, words: Sequence[str]) -> bool:
        """Return True if the request's words among `words` are in the order of the request.

        The object that a question starts with may come last: "Which desk does Ann use?", "Ann uses desk 4".
        """
        request_words = [word for word in words if word in self.words]
        return any(_is_subsequence(request_words, word_order) for word_order in self._word_orders)

    @cached_property
    def _word_orders(self) -> list[list[str]]:
        statement = compile_pattern(_FRONTED_OBJECT).sub(r"\2 \1", self.text)
        return [split_words(text) for text in {self.text, statement}]

    def is_repeated_number(self, text: str, match: ValueMatch) -> bool:
        """Return True if the number at `match` belongs to a phrase of the request, such as "Year 9" or 二班."""
        previous_word = compile_pattern(r"[a-z]{3,} \Z").search(text, max(match.start - 20, 0), match.start)
        if previous_word and get_stem(previous_word[0].rstrip()) in self.words:
            return f"{text[previous_word.start() : match.end]} " in self.text.replace("?", " ")
        next_character = text[match.end : match.end + 1]
        is_chinese_phrase = not next_character.isascii() and next_character not in self.counted_words
        return is_chinese_phrase and text[match.start : match.end + 1] in self.text

    def _find_joined_words(self, english: str, chinese: str) -> set[str]:
        """Return the words on both sides of each conjunction that matches the pattern `english` or `chinese`."""
        pattern = compile_pattern(rf"(\w+),? (?:{english}) (?:the |an? )?(\w+)|(\w)(?:{chinese})(\w)")
        return {*split_words(" ".join(pair)) for pair in pattern.findall(self.text)} & self.words


def _is_subsequence(words: Sequence[str], all_words: Sequence[str]) -> bool:
    remaining_words = iter(all_words)
    return all(word in remaining_words for word in words)


parse_request = lru_cache(maxsize=8)(Request)
