"""What the verb in a tool's name says about the tool, and the words in which such a tool confirms its effect."""

import re
from enum import Enum, auto
from functools import lru_cache

from msgspec import Struct

_LOOKUP_VERBS = (
    "get|list|find|search|lookup|look|read|fetch|query|retrieve|show|view|describe|count|grep|check|browse|inspect"
    "|calculate|think|is|has"
)
_REGULAR_VERBS = (
    "accept|acknowledg|activat|add|adjust|append|appli|apply|approv|archiv|assign|attach|authoriz|block|book|cancel"
    "|captur|chang|charg|clear|clos|commit|confirm|copi|copy|creat|credit|deactivat|debit|declin|delet|deliver|deny"
    "|deploy|deposit|disabl|dispatch|drop|edit|enabl|enroll|escalat|exchang|forward|grant|import|insert|install|invit"
    "|issu|lock|mark|merg|modifi|modify|mov|notifi|notify|plac|post|publish|purchas|push|redeem|refund|register"
    "|reject|remov|renam|renew|reopen|replac|repli|reply|reschedul|reserv|resolv|restart|restor|return|revok|sav"
    "|schedul|shar|ship|start|stop|stor|submit|subscrib|suspend|terminat|transfer|turn|unblock|unlock|unsubscrib"
    "|updat|upgrad|upload|wir"
)
"""Verbs that change something, without a final `e`."""
_IRREGULAR_VERBS = "buy|checkout|freeze|pay|put|reset|sell|send|set|withdraw|write"
_OTHER_PARTICIPLES = (
    "bought|paid|put|reset|sold|sent|set|withdrawn|withdrew|written|wrote|made|affected|checked|emailed|executed|filed"
    "|generated|initiated|logged|noted|opened|ordered|processed|queued|received|recorded|requested|triggered|verified"
)
PARTICIPLE = rf"(?:(?:{_REGULAR_VERBS})[dlprt]?ed|{_OTHER_PARTICIPLES})"
"""A pattern for the past participle of a verb that changes something."""
CHINESE_VERB = (
    "(?:创建|新建|添加|新增|加入|保存|写入|记录|登记|更新|修改|更改|变更|调整|设[置为定]|重置|删除|移除|清[空除]|取消|撤[销回]"
    "|提交|发[送出布起放货]|送达|寄出|通知|回复|转[账出入发接交]|支付|付款|扣[款除费]|退[款回还订货]|到账|充值|下单|购买|出票"
    "|预[订定约]|安排|分配|指派|批准|通过|确认|受理|处理|执行|办理|生成|生效|开[启通具]|启[用动]|打开|关闭|停止|上传|导[入出]"
    "|绑定|解[锁绑冻除]|注册|订阅|归档|标记|恢复|应用|收到)"
)


class ToolKind(Enum):
    """What a tool does."""

    LOOKUP = auto()
    """It returns data, which may describe a failure of something else."""
    ACTION = auto()
    UNKNOWN = auto()


class ToolPurpose(Struct, frozen=True, cache_hash=True):
    """The `kind` of a tool, and the lowercase `words` of its name."""

    kind: ToolKind
    words: tuple[str, ...]


@lru_cache(4096)
def infer_purpose(tool_name: str, writes: bool = False) -> ToolPurpose:
    """Return the purpose of the tool `tool_name`. Unless it `writes`, the first verb in its name gives its kind."""
    name = tool_name.rpartition("__")[2]
    words = tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+", name))
    return ToolPurpose(ToolKind.ACTION if writes else _classify_words(words), words)


@lru_cache(4096)
def can_return_rows(tool_name: str, is_declared: bool) -> bool:
    """Return whether the tool `tool_name` is taken for a lookup. If it `is_declared`, its world says if it writes."""
    kind = infer_purpose(tool_name).kind
    return kind is ToolKind.LOOKUP or (is_declared and kind is ToolKind.UNKNOWN)


def _classify_words(words: tuple[str, ...]) -> ToolKind:
    text = re.sub(r"\bcheck (?:in|out)\b", "checkout", " ".join(words))
    if text.endswith((" get", " search", " lookup")):  # The first word is then a noun, as in `book_search`.
        return ToolKind.LOOKUP
    lookup = rf"\b(?:{_LOOKUP_VERBS})\b|查|搜索|获取"
    action = rf"\b(?:(?:{_REGULAR_VERBS})e?|{_IRREGULAR_VERBS})\b|{CHINESE_VERB}"
    if match := re.search(f"({lookup})|{action}", text):
        return ToolKind.LOOKUP if match[1] else ToolKind.ACTION
    return ToolKind.UNKNOWN
