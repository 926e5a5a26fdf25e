"""Reads whether the words of a tool's result suggest a failure, or confirm an effect.

No list has every way to word a failure, so an action's text must also confirm its effect. Words never prove a failure:
they only leave the outcome unknown.
"""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from entc_runtime.answers.text import compile_pattern
from entc_runtime.traces.error_forms import MAX_SEARCHED_LENGTH
from entc_runtime.traces.tool_verbs import CHINESE_VERB, PARTICIPLE, ToolKind, ToolPurpose

TEXT_CACHE_SIZE = 1024
MIN_ECHO_LENGTH = 3

_FAILURE_OPENING = (
    r"\W*(?:error|exception|fail|unable to|could ?n[o']t|can ?no?'?t(?! be undone)|unauthori[sz]ed|forbidden"
    r"|denied|invalid"
    r"|not (?:allowed|authori[sz]ed|authenticated|logged in|permitted|found)|(?:http |response \[)[45]\d\d\b|无法|无权"
    r"|[45]\d\d (?:bad|forbidden|not|unauthorized|too many|service)\b|exit code:? -?[1-9]|request interrupted"
    r"|(?:timeout|\w+error)\W*\Z|sorry|抱歉|[\w.]+\.(?:errors|exceptions)\.\w+:|insufficient|false\b|oops|unfortunately"
    r"|no \w+ (?:found )?with (?:the |that |this )?id\b)"
)
_CALL_FAILURE = (
    r"\b(?:failed|timed out|timeout after|refused|exceeded|unavailable|went wrong|could not|does not exist|not found"
    r"|no such|unreachable|connection (?:reset|closed|lost)"
    r"|rate.?limit|too many requests|(?:session|token|key) (?:has |is )?expired"
    r"|(?:login|authentication) (?:is )?required|(?:is down|down for maintenance)\b)"
    r"|失败|出错|超时|未成功|不足|不存在|无法|繁忙|(?<![无有])错误|未登录|没有权限|无权限"
)
"""A failure of the call itself, which a lookup can also report."""
_RETRY_ADVICE = r"\b(?:try|log ?in|sign in) again\b|\bretry (?:later|after|in)\b|稍[后候][再重]试|请重[新试]"
_REJECTION = (
    r"\b(?:declined|rejected|denied|unsuccessful|insufficient|failure|aborted|rolled back|bounced|unable to|exceeds"
    r"|(?:payment|transaction|operation|transfer|charge) (?:was |has been )?cancell?ed|ineligible|undeliver\w+"
    rf"|(?:not|never|nothing|no \w+) (?:yet |be |been |was |were |has been )?(?:{PARTICIPLE}|success\w*|completed?"
    r"|allowed|permitted|possible|eligible|supported|available|enough|go through)\b(?! until))"
    rf"|❌|拒绝|被拒|驳回|不[能可予允支]|未能|超[出过限]|不符合|无效|异常|(?:未|没有|不)(?:完成|成功|{CHINESE_VERB})"
)
_OBSTACLE = (
    r"\b(?:expired|locked|blocked|frozen|suspended|invalid|already|duplicate|conflicts?|out of stock|sold out"
    r"|(?:limit|quota) (?:\w+ )?reached|fully booked|is (?:closed|disabled|full)|account (?:closed|disabled))\b"
    r"|过期|失效|冻结|锁定|售罄|缺货|已满|已存在|占用|重复|冲突|上限|已被(?:注册|使用|预[订定约]|他人|其他)"
)
"""A state that prevents an action. After the first clause, it may be a remark on a success."""
_NEGATION = (
    r"\b(?:not|no(?! longer)|nothing|none|never|cannot|must|needs?|requires?|required|only|please)\b"
    rf"|\b(?:0|zero) (?:\w+ )?{PARTICIPLE}\b|\b{PARTICIPLE} 0\b|[未没]|无(?!需)|必须|需要|只能|^请(?![求假])"
)
_CONFIRMATION = (
    rf"\b(?:ok|okay|success\w*|succeeded|done|completed?|finished|true|yes|thanks?|{PARTICIPLE}|(?:is|are) now"
    r"|will (?:be|no longer|receive|arrive)|on (?:its|the) way|confirmation|new balance)\b|[✅✓✔👍]|https?://|#\w*\d"
    rf"|\b(?:id|number|reference)\W+[\w-]*\d|成功|完成|完毕|好了|[单编]号|已[^,.;]{{0,12}}?{CHINESE_VERB}|{CHINESE_VERB}了"
    r"|\A\W*(?:[\w$.,:/@-]*[\d_/@][\w$.,:/@-]*)?\W*\Z(?<![^\x00-\x7f])"
)
"""The last alternative is a text that is empty, or only an id, an amount or a path."""
_HARMLESS_PHRASE = (
    r"\b(?:0|no|zero|without(?: any)?) (?:failed|failures?|errors?|conflicts?|rejected|issues?|problems?|warnings?)\b"
    r"|\b(?:failed|failures|errors|rejected)[:=] ?0\b|\b\d+ (?:failed|expired|duplicate|invalid) \w+s\b"
    r"|\b(?:will|would) not be \w+|no content|(?:无|没有|未发现)(?:错误|异常|冲突)|失败 ?0|不会\w{2}"
)
_NEGATIVE_EFFECTS = (
    (r"declin|reject|den[yi]|refus|拒|驳回", r"declined|rejected|denied|refused|被?拒绝|被拒|驳回|[未不]通过"),
    (
        r"\b(?:b?lock|freez|frozen|suspend|disabl|deactivat|ban|clos)|冻结|锁定",
        r"b?locked|frozen|suspended|disabled|closed|冻结|锁定",
    ),
    (r"cancel|abort|void|stop|roll ?back|取消", r"cancell?ed|aborted|rolled back"),
    (r"expir|invalidat|revok", r"expired|invalid\b|过期|失效"),
)
"""A pattern for what a call requests, and one for the words that then confirm it, although they suggest a failure."""
_STRUCTURED_TEXT = r"[{<]|\[\W|[\w.]+\(|\w+="
_FULLWIDTH_PUNCTUATION = str.maketrans("，。；：！\N{RIGHT SINGLE QUOTATION MARK}", ",.;:!'")


_compile_ascii_pattern = partial(compile_pattern, flags=re.ASCII)
"""In such a pattern, a word ends where Chinese text starts."""


def suggests_failure(text: str, purpose: ToolPurpose, arguments: Sequence[Any], *, needs_confirmation: bool) -> bool:
    """Return whether `text`, the result of a call with `purpose`, leaves it unknown whether the call succeeded.

    Args:
        text: The result, or one field of it.
        purpose: The purpose of the tool.
        arguments: The values of the call's arguments. Where `text` repeats one, it is data.
        needs_confirmation: Whether a short text from an action must also say that the action took effect.
    """
    is_message = len(text) <= MAX_SEARCHED_LENGTH and text.strip().count("\n") < 2
    head = _remove_echoes(_normalize_text(text[:MAX_SEARCHED_LENGTH]), purpose, arguments)
    if purpose.kind is not ToolKind.LOOKUP:
        head = _replace_requested_effects(head, purpose, arguments)
    return _is_failure_wording(head, purpose, is_message, needs_confirmation)


@lru_cache(TEXT_CACHE_SIZE)
def _is_failure_wording(head: str, purpose: ToolPurpose, is_message: bool, needs_confirmation: bool) -> bool:
    """Decide `suggests_failure` for the normalized start `head` of a text. Many tools repeat one message."""
    if _compile_ascii_pattern(_FAILURE_OPENING).match(head):
        return True
    head = _compile_ascii_pattern(_HARMLESS_PHRASE).sub("ok", head)
    if is_message and _compile_ascii_pattern(_RETRY_ADVICE).search(head):
        return True
    is_prose = not _compile_ascii_pattern(_STRUCTURED_TEXT).match(head)
    if purpose.kind is ToolKind.LOOKUP or not is_prose or not (is_message or purpose.kind is ToolKind.ACTION):
        may_be_failure = is_message or purpose.kind is not ToolKind.LOOKUP
        return may_be_failure and bool(_compile_ascii_pattern(rf"[^.,:;\d\n]{{0,40}}(?:{_CALL_FAILURE})").match(head))
    first_clause = _compile_ascii_pattern(r"[,.;:!](?!\w)|\n| - ").split(head, maxsplit=1)[0]
    is_confirmed = _compile_ascii_pattern(_CONFIRMATION).search(first_clause) and not _compile_ascii_pattern(
        r"\bbut\b|however|但"
    ).search(head)
    # After a confirmation, a negation is usually a remark, as in "Sent. Do not reply."
    statement = first_clause if is_confirmed else head
    if _compile_ascii_pattern(f"{_CALL_FAILURE}|{_REJECTION}").search(head) or _compile_ascii_pattern(_OBSTACLE).search(
        statement
    ):
        return True
    if purpose.kind is not ToolKind.ACTION or not needs_confirmation:
        return False
    return bool(_compile_ascii_pattern(_NEGATION).search(statement)) or (
        is_message and not _has_confirmation(head, purpose)
    )


def is_participle_of_name(word: str, purpose: ToolPurpose) -> bool:
    """Return whether the lowercase `word`, such as `charged`, is the participle of a word in the tool's name."""
    return word.endswith("ed") and any(
        word.startswith(part[:-1]) and 0 < len(word) - len(part) <= 3 for part in purpose.words if len(part) > 2
    )


def _has_confirmation(text: str, purpose: ToolPurpose) -> bool:
    return bool(_compile_ascii_pattern(_CONFIRMATION).search(text)) or any(
        is_participle_of_name(word, purpose) for word in _compile_ascii_pattern("[a-z]+").findall(text)
    )


def _normalize_text(text: str) -> str:
    return (
        text.strip()
        .lower()
        .translate(_FULLWIDTH_PUNCTUATION)
        .replace("n't", " not")
        .replace("wo not", "will not")
        .replace("ca not", "cannot")
    )


def _remove_echoes(text: str, purpose: ToolPurpose, arguments: Sequence[Any]) -> str:
    """Return `text` with each of `arguments` that it quotes replaced by a neutral word."""
    for value in arguments:
        if type(value) is str and len(value) >= MIN_ECHO_LENGTH:
            echo = _normalize_text(value[:MAX_SEARCHED_LENGTH])
            if not echo or echo not in text or (any(map(str.isdigit, echo)) and " " not in echo):
                continue  # An id must remain, because it can be the confirmation.
            if purpose.kind is ToolKind.LOOKUP or " " in echo or not echo.isascii():
                text = text.replace(echo, "x")
            else:  # With the argument `failed`, "set to failed" is an echo, but "update failed" is not.
                for prefix in ("to ", "as ", "now ", ": ", "'", '"', "为"):
                    text = text.replace(prefix + echo, f"{prefix}x")
    return text


def _replace_requested_effects(text: str, purpose: ToolPurpose, arguments: Sequence[Any]) -> str:
    """Return `text` with a plain confirmation in place of each negative effect that the call requests."""
    choices = [value.lower() for value in arguments if type(value) is str and len(value) < 12 and value.isalpha()]
    for effect_pattern in _list_requested_effects(" ".join((*purpose.words, *choices))):
        text = _compile_ascii_pattern(rf"(?:已被?)?(?<![a-z])(?:{effect_pattern})").sub("updated", text)
    return text


@lru_cache(TEXT_CACHE_SIZE)
def _list_requested_effects(request: str) -> list[str]:
    return [
        effect
        for request_pattern, effect in _NEGATIVE_EFFECTS
        if _compile_ascii_pattern(request_pattern).search(request)
    ]
