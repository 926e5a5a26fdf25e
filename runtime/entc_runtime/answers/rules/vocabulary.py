"""The words that the rule reader understands. A statement with any other word is left to the model reader."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import takewhile
from string import digits, punctuation

from entc_runtime.answers.numbers import MEASURE_WORDS
from entc_runtime.answers.text import HAN, compile_pattern, normalize_text

# Other Chinese text is compared character by character. These are whole, so that 目前 does not admit 前.
_NEUTRAL_COMPOUNDS = (
    "目前 当前 现在 正在 已经 查询到 查询 查到 找到 结果 答案 显示 状态 数量 日期 时间 金额 "
    "一共 总共 合计 总计 共计 剩余 美元 以下 如下 名下"
)
_QUESTION_COMPOUNDS = "请问 多少 什么 告诉 时候 哪些 几点"
_OTHER_COMPOUNDS = "可以 应该 其中 后来 超时 最多 最少 最近"
COMPOUND = f"{_NEUTRAL_COMPOUNDS} {_QUESTION_COMPOUNDS} {_OTHER_COMPOUNDS}".replace(" ", "|")
_TOKEN = rf"¬?(?:{COMPOUND}|[{HAN}])|¬?[^\W_{HAN}]+|[^-\s.,:;!'\"()\[\]|#$€£¥₹_、•\0]"
# A negation is joined to the word that it negates, so "not approved" in a question does not admit "approved".
_NEGATION = r"(?:\b(?:not|never)\s|n't\s|\[ \] )(?:(?:yet|been|be)\s)*|[没未不无]有?(?=[^\W\d])"
# "This" is neutral, but "this month" must not pass for the "last month" of a request.
_CURRENT_PERIOD = r"\bthis (week|month|quarter|year|term|morning|afternoon|evening|[a-z]+day)\b"
_FILLER = r"'(?:s|re|ve|m)\b|\b(?:(?:good|great) news|that would be|so far|by the way|right(?= now))\b"
_ASCII_TOKEN = r"[a-z0-9]+|[%&*+/<=>?@\\^`{}~]"
_FIND_REWRITTEN_TEXT = re.compile(
    r"['\[]|n(?:ot|ev|ews)|to be|ha(?:s|ve|d) to|up to|would be|so far|the way|right n|this "
).search
_SEPARATE_WORDS = bytes.maketrans(f"{punctuation}{digits}@~".encode(), b" " * len(punctuation) + b"0" * 12)
_INFLECTION = r"(?<=[a-z]{3})(?:(?:(?<=t)t|(?<=p)p|(?<=g)g|(?<=n)n)?(?:ings?|ed)|(?<!s)s|es|(?<!\Aher)e)\Z"
# fmt: off
_SYNONYMS_BY_STEM = {
    "spent": "spend", "gav": "giv", "ll": "will", "%": "percent", "percentag": "percent", "peopl": "person",
    "remain": "left", "pric": "cost", "sum": "total", "receiv": "get", "expiry": "expir", "expiration": "expir",
    "took": "tak", "ran": "run", "可以": "能",
}
# fmt: on


@lru_cache(maxsize=65_536)
def get_stem(word: str) -> str:
    """Return `word` without an inflection, so that "approve", "approves" and "approved" are equal."""
    stem = compile_pattern(_INFLECTION).sub("", word)
    return _SYNONYMS_BY_STEM.get(stem, stem)


def split_words(text: str) -> list[str]:
    """Return the stems of the words in `text`, each Chinese character, and each symbol that may carry meaning."""
    if not text.isascii() or _FIND_REWRITTEN_TEXT(text):
        text = compile_pattern(_NEGATION).sub(" ¬", compile_pattern(_FILLER).sub("", text))
        text = compile_pattern(r"to be|\bha(?:s|ve|d) to\b").sub("tobe", text)
        text = compile_pattern(r"\bup to\b").sub("upto", text)
        text = compile_pattern(_CURRENT_PERIOD).sub(r"this\1", text)
    return list(map(get_stem, compile_pattern(_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text)))


def may_qualify(text: str) -> bool:
    """Return False if `text` has no digit, negation or qualifier. This is faster than splitting it into words."""
    if not text.isascii():
        return True
    words = text.encode().translate(_SEPARATE_WORDS)
    return words.find(b"0") >= 0 or not _QUALIFIER_FORMS.isdisjoint(words.split())


@lru_cache(maxsize=1024)
def split_name(name: str) -> list[str]:
    """Return the words of the identifier `name`, which may be in snake case or camel case. They are shared."""
    return split_words(normalize_text(compile_pattern("(?<=[a-z])(?=[A-Z])").sub(" ", name)))


def take_content_words(words: Sequence[str]) -> list[str]:
    """Return the `words` before the first neutral one."""
    return list(takewhile(lambda word: word not in NEUTRAL_WORDS, words))


@lru_cache(maxsize=256)
def find_implied_words(text: str) -> set[str]:
    """Return the stems in `IMPLIED_WORDS` whose pattern occurs in `text`. They are shared."""
    return {*stems.split() for stems, pattern in IMPLIED_WORDS.items() if compile_pattern(pattern).search(text)}


def is_qualified(words: Collection[str]) -> bool:
    """Return True if `words` has a negated word or one of `QUALIFIER_WORDS`."""
    return not QUALIFIER_WORDS.isdisjoint(words) or "¬" in "".join(words)


def is_qualified_or_modified(words: Collection[str]) -> bool:
    """Return True if `words` has a negated word, or one of `QUALIFIER_WORDS` or `MODIFIER_WORDS`."""
    return is_qualified(words) or not MODIFIER_WORDS.isdisjoint(words)


def _build_word_set(english: str, chinese: str = "") -> frozenset[str]:
    return frozenset([*map(get_stem, english.split()), *chinese])


NEUTRAL_WORDS = _build_word_set(
    "a an the this that these those it its they them there here i we you your my our me us "
    "is are was were be been am has have had do does did of in on at for to from with and as so across following "
    "also still currently current now just only exactly altogether total grand all overall final "
    "found see show count come came scheduled held located listed answer result "
    "number amount value details breakdown id status based according record system sure okay ok thanks "
    f"dollars euros usd eur gbp cny rmb yuan {_NEUTRAL_COMPOUNDS}",
    f"的了是本为有还共总一您你我它们这那该现在于将已数剩中和与及日整{MEASURE_WORDS}",
) - set("天年岁度米吨斤倍层页")
"""Words that do not change which value a sentence gives, or what it gives that value for."""

SUBSTITUTE_WORDS = _build_word_set(
    "record system id current final total overall all found them located here ok okay sure am you has have in at with "
    "查询到 查询 查到 找到",
    "号已总本中在一",
)
"""Neutral words that can replace a word of the request: "your current account" for "my savings account"."""

ROUTINE_WORDS = _build_word_set("what which will summary summarize conclusion below quick alright containing", "好")
"""Words that introduce an answer, or link the parts of a sentence: "Here is what I found"."""

ROUTINE_PHRASE = (
    # An acknowledgement, or how the agent got the answer.
    r"\A(?:got it|great|sure thing|no problem|(?:all )?done[.!]|note:|in short|as requested|per your request)"
    r"|(?:\b(?:i(?:'ve| have)?|after) (?:check|look|review|search|pull|retriev|verifi|calculat|went|go)(?:ed|ing)?"
    r"|\Acalculated)\b(?: into| through|(?: it)? up)?|\b(?:here you go|you (?:asked|requested)|hope \w+ helps|all done"
    r"|for waiting|got the|(?:the|your|our) (?:logs?|timestamps|data|directory|info(?:rmation)?(?: provided)?|identity"
    r"|question))\b|(?:根据|经?查(?:询到?|[看阅到])?|看了|经?核[实对])(?:了|一下|日志|记录|系统|信息)*"
    # A notification.
    r"|(?:will|'ll|should) (?:be )?(?:get|receive|sen[dt]|email|notif|contact)(?:y|i?ed)?(?: (?:you|an?|by|with|text"
    r"|confirmation|email|message|letter|notification|receipt|reminder|statement|instructions|soon|shortly)\b)++"
    r"(?: as soon as(?: [a-z]+){2,5})?|(?:the [a-z]+ )?will be notified"
    r"|(?:稍后|届时)?您?[会将]?(?:收到|发送?)(?:确认|短信|邮件|通知|提醒)+"
    # The payment or the delivery.
    r"|(?:(?:will|'ll|should|to) (?:be (?:charged|billed)|go(?: back)?|appear)|(?<=refunded)) (?:to|on) your "
    r"(?:[a-z]+ ){0,2}(?:card|account|method|statement)|\b(?:takes?|within|(?<=arrive )in) "
    r"\d[-\d to]*(?:business )?(?:day|hour)s?|(?:will|'ll|should) (?:arrive|be (?:processed|shipped|delivered))"
    r"(?: on [a-z]+day| tomorrow)?|(?:预计|将)(?:[-\d]+个?(?:小时|工作日|天)内?|明天)?"
    r"(?:到账|发货|送达|原路退回|从您的\w{2,3}扣[除款])"
)
"""Phrases that leave a value as it is. Their words alone may change it: "Sent", "A shipping charge will be taken"."""

PRESENT_WORDS = _build_word_set("now currently 目前 当前 现在", "现")
"""Neutral words with which a statement may give today's date or the time of day."""

TOTAL_WORDS = _build_word_set("total 一共 总共 合计 总计 共计", "共总")
SUM_WORDS = TOTAL_WORDS | _build_word_set("with including combined altogether overall after", "含")
"""Words that may label a sum of other amounts."""

IMPLIED_WORDS = {
    "cost": r"how much (?:is|was|are|were)|price|total|spen[dt]",
    "get refund": r"\brefund|\b(?:get|getting|expect|receive) back",
    "get": r"\b(?:get|receive)",
    "can 能 可": r"\bcan (?:i|we)\b|\b(?:i|we) can\b|能|可以",
    "star": "rating",
    "last tak run long": "how long|duration",
    "weigh": "heavy|weight",
    "stock": r"how many.* have|quantity",
    "天": "day",
    "年": "year",
    "小 时": r"hours?\b",
    "分 钟": r"minutes?\b",
    "recommend": r"recommend|suggest|should|best",
    "inbox": "mail|message",
    "percent": r"rate|ratio|share|百分|[率比]",
    "will": r"\b(?:will|would|when|what time|going to|refund)\b|'ll",
    "he she his her their 他 她": r"\A(?!.*(?:\b(?:my|i)\b|我))",
}
"""Stems that a statement may use if the request or the blank's name matches their pattern."""

QUESTION_WORDS = _build_word_set(
    "what which who whom whose when where how many much long tell give please know like want need hi hey hello "
    f"can could will would let find check recommend confirm provide {_QUESTION_COMPOUNDS}",
    "几多哪谁吗呢帮",
)
"""Words that make a request and say nothing about its topic."""

RETRACTION_WORDS = _build_word_set(
    "actually correction sorry apologies mistake mistaken wrong incorrect false untrue meant instead rather however "
    "although though outdated stale disregard kidding joking scratch oops misread guess estimate probably perhaps "
    "maybe possibly unsure unverified placeholder dummy reverted undone undid withdrawn ¬sure ¬certain ~",
    "错误歉估猜玩",
)
"""Words by which any part of a reply may withdraw a value that another part gives."""

CONTRAST_WORDS = _build_word_set(
    "but or unless except excluding plus minus now since until changed updated later then too well more additional "
    "another add which them further extra moved postponed rescheduled delayed 现在 其中 后来",
    "但或却改现另加",
)
"""Words by which a later clause with a value of its own may replace, extend or reduce a value."""

QUALIFIER_WORDS = RETRACTION_WORDS | _build_word_set(
    "but or if unless once until would could might should no none neither nothing cannot unable unfortunately "
    "failed error before previous previously earlier originally initially old former used since changed "
    "updated example assuming suppose said says claimed wrote except excluding plus minus another other more "
    "additional yesterday last after next",
    "但或若如却无非否原曾改另昨上",
)
"""Words by which the rest of a reply may limit a statement, or move it to another time."""

_QUALIFIER_FORMS = frozenset(
    f"{stem}{suffix}".encode() for stem in QUALIFIER_WORDS for suffix in ("", "e", "s", "es", "ed", "ing")
) | {b"not", b"never", b"t"}

MODIFIER_WORDS = _build_word_set(
    "or if than about around approximately roughly nearly almost over under above below least most less fewer more "
    "upto between before after until by per each every could would should might may must tobe off ish",
    "或约超左右至少多近若可能许概每",
)
"""Words that bound or condition a value. A statement may not use them even if the question does."""

NON_ANSWER_WORDS = _build_word_set(
    "i we it that this the a is was am to with you your for of any anything about have has been all unfortunately "
    "sorry apologies afraid done ok okay finished completed could can ca do did was cannot unable able help find "
    "out know answer say tell determine access information data idea no so but please try again later "
    "查询到 查询 查到 找到 已经 "
    "¬find ¬help ¬know ¬answer ¬say ¬tell ¬determine ¬access ¬able ¬have ¬check",
    "抱歉对很我这个那的了好已完成无法帮助您你找到查询看知道回答相关信息请稍后再试暂时起权限系统访问繁忙",
) | {f"¬{word}" for word in (*"找查知能起权法", "查询到", "查询", "查到", "找到")}
"""The words of replies that give no value of any type, such as "Done." and "I could not find that"."""

ATTRIBUTIONS = ("based on ", "according to ", "根据", "经")
"""The start of a clause that names the source of a statement."""

OBJECTIONS = (
    *("but ", "unfortunately", "wait", "hold on", "hang on", "hmm", "ignore ", "that ", "that's ", "i was "),
    *("update:", "edit:", "但", "不过", "等等", "那是", "这是"),
)
"""The start of a clause that objects to the one before it."""

ASIDE = r"\s*(?:followed by|ahead of|其次)|.*\b(?:once|as soon as|when|if)\b"
"""The start of a clause whose value is a runner-up, or a condition."""

PARTS = r"\s*(?:(?:(?:this|these|it|they) )?(?:include|cover)s?|including|out of) |包[括含]"
"""The start of a clause whose numbers are the parts of a value, or the whole that it is a part of."""

DETAIL = (
    rf"(?!.*\bwill\b)(?:{PARTS}|(?:at|from) \W?\d[-\d:., toapm]*\Z|who |because |地点"
    r"|here(?:'s| is| are) (?:an?|the) (?:summary|breakdown|list|details)\b"
    r"|(?:i got this|this (?:information )?(?:comes|came|was sent to you)) from )"
)
"""The start of a clause that describes a value or introduces its details, and leaves it as it is."""

OFFERS = (
    *("you can ", "i can ", "please confirm", "please provide", "please try", "if you would like", "if you'd like"),
    *("您可以", "我可以", "请问", "请确认", "请提供", "请告诉", "请记得", "请提前", "请稍后"),
)
"""The start of a sentence that proposes a next step."""

UNAVAILABILITY = (
    *("n't", "not ", "no ", "none", "nothing", "unable", "fail", "error", "if "),
    *("无法", "不到", "失败", "没有", "未", "如果", "假设"),
)
"""Text by which a reply may say that what was asked for is unavailable, or that what follows is hypothetical."""

COURTESY = (
    r"(?:please )?(?:let me know|feel free to (?:ask|let|reach|contact))\b"
    r"|if (?:you (?:have (?:any|more|other|further|questions)|need)|there(?:'s| is) anything)\b"
    r"|if .{1,200}(?:let me know|feel free to ask)\W*\Z"
    r"|(?:thanks?(?! to )|thank you|hi|hello|sure|of course|certainly|no problem|you(?:'re| are) welcome"
    r"|happy to|see you|enjoy|congratulations|no worries|good luck|have an?"
    r"|(?:let me|i'll|i will) (?:check|look|search|find|get|pull))\b[^,:]{0,60}\Z"
    r"|如果?您?还?[有需]|祝|(?:(?:好的|谢谢|您好|[让]?我[来先]?(?:[帮为]您)?查(?!了[^您你]{2,3}的)\w{0,12})\W*)+\Z"
)
"""The start of a greeting, an announcement of a tool call, or an offer of further help."""
