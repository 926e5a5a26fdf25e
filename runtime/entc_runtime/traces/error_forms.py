"""The forms in which frameworks and web APIs report that a tool call failed."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

ENVELOPE_KEYS = frozenset((
    "success", "ok", "status", "code", "status_code", "statusCode", "error", "errors", "error_code", "error_message",
    "errorCode", "errorMessage", "errorType", "errcode", "errmsg", "message", "msg", "reason", "detail", "details",
    "data", "result", "body", "type", "错误",
))  # fmt: skip
"""The keys of a response envelope. An object with any other key may be a row, whose `status` is data."""
MAX_SEARCHED_LENGTH = 200
"""An error says so at the start of its text."""
MAX_ENVELOPE_LENGTH = 1000
"""A longer envelope that has no error field and no false flag carries data."""
FALSE_VALUES = (False, "false", "False")
"""The spellings of a flag that is not set. 0 equals False."""

_FIRST_ENVELOPE_KEYS = frozenset((
    *ENVELOPE_KEYS, "content", "output", "response", "text", "state", "ret", "exit_code", "returncode", "request_id",
    "requestId", "Success", "Status", "Code", "Message", "状态", "结果",
))  # fmt: skip
"""An object that starts with another key, and has no error field and no false flag, is a row."""
_FLAG_KEYS = frozenset(("error", "errors", "isError", "is_error", "success", "ok", "content", "text"))
_EXPLANATION_KEYS = frozenset(("message", "msg", "reason", "detail", "error_code", "error_message"))
_ERROR_TEXT = "|".join((
    r"(?:Error|ERROR|error|Exception|错误|異常|异常)\** ?[:\N{FULLWIDTH COLON}]",
    r"(?:Error|ERROR)(?:\Z| - | (?:[45]\d\d\b|while|when|during|occurred|executing|calling|invoking|running))",
    r"(?:\w+\.)*[A-Z]\w*(?:Error|Exception)[:(]|Traceback \(most recent call last\)|An error occurred|Failed to ",
    r"(?:Permission|Access) denied|(?:HTTP )?[45]\d\d (?:Client|Server|Internal Server) Error|Internal Server Error",
    r"Unknown tool:|Input validation error:|MCP error |Invalid arguments for ",  # MCP
    r"\d+ validation errors? for ",  # pydantic
    r"(?:The t|T)ool (?:call )?(?:\S+ )?(?:with id \S+ )?(?:was |could )?"
    r"(?:failed|denied|rejected|cancelled|raised|not approved|not found|not (?:be )?executed|timed out)",
    r"\S+ is not a valid tool",  # LangChain
    r"(?:The u|U)ser (?:denied|rejected|declined) (?:the|this) tool",
    r"<(?:tool_use_)?error>|The user doesn't want to proceed with this tool use|Permission to use ",  # Claude Code
    r"(?:操作|执行|请求|调用|调用工具|工具调用|工具执行)(?:失败|出错|超时)|权限不足",
))  # fmt: skip
_FAILURE_STATUSES = ("error", "fail", "failed", "failure", "denied", "forbidden", "unauthorized", "timeout")
_CALL_FAILURE_STATUSES = (*_FAILURE_STATUSES, "rejected", "cancelled", "canceled")
_STATUS_CODE_KEYS = ("status", "code", "status_code", "statusCode")
_ERROR_KEY = r"(?i)exception|err(?:ors?)?(?:_?(?:code|message|msg))?|错误"
_NO_ERROR_VALUES = ("0", "ok", "success", "none")


@cache
def _compile_error_text() -> re.Pattern[str]:
    return re.compile(rf"[\s\"*❌⚠\N{{VARIATION SELECTOR-16}}]*+(?:{_ERROR_TEXT})")


def is_error_text(text: str) -> bool:
    """Return whether `text` starts as the error or denial message of a common framework does."""
    return _compile_error_text().match(text, 0, MAX_SEARCHED_LENGTH) is not None


def may_be_error_json(text: str) -> bool:
    """Return False if the object or list that `text` encodes is data, so that it need not be decoded."""
    if text[0] == "[":
        return '"type"' in text[:20] or text[2:8] == '"text"'  # Only a list of content parts can be one.
    if "rror" in text or ("alse" in text and ("success" in text or "ok" in text[:40])):
        return True
    if len(text) >= MAX_ENVELOPE_LENGTH:
        return False
    if text[1:2] == '"':
        return text[2 : text.find('"', 2)] in _FIRST_ENVELOPE_KEYS
    head = text[1:40].lstrip()
    return bool(head) and head[1:].partition(head[0])[0] in _FIRST_ENVELOPE_KEYS


def is_row_data(result: Any, may_be_one_row: bool) -> bool:
    """Return True if `result` is rows, or their JSON text, with no sign of an error. It is then no error form either.

    A single row counts only if it `may_be_one_row`. Nothing is decoded, because this runs for most calls of a log.
    """
    if type(result) is str:
        if not result.startswith(("{", "[{", "[]")) or may_be_error_json(result):
            return False
        if may_be_one_row:
            return True
        first_end = result.find("}")
        return result.startswith(('}, {"', '},{"'), first_end) and result.rfind("{", 0, first_end) == 1
    if type(result) is dict:
        is_row = _FLAG_KEYS.isdisjoint(result) and next(iter(result), None) not in _FIRST_ENVELOPE_KEYS
        return is_row and may_be_one_row
    if type(result) is not list or (len(result) < 2 and not may_be_one_row):
        return False
    return not result or (type(result[0]) is dict and "text" not in result[0])


def is_error_object(fields: dict[str, Any]) -> bool:
    """Return whether `fields` has an error flag, a false success flag with a reason, or is an envelope that failed."""
    if (
        ("error" in fields and _is_error_value(fields["error"]))
        or fields.get("isError") is True
        or fields.get("is_error") is True
    ):
        return True
    is_envelope = fields.keys() <= ENVELOPE_KEYS
    if fields.get("success") is False or fields.get("ok") is False:
        return is_envelope or not _EXPLANATION_KEYS.isdisjoint(fields)
    return is_envelope and has_failure_field(fields, ())


def is_failure_status(status: Any) -> bool:
    """Return whether `status`, which a log gives a call itself rather than its result, reports a failure."""
    if type(status) is str:
        return status.lower() in _CALL_FAILURE_STATUSES
    return type(status) is int and 400 <= status < 600


def _is_error_value(value: Any) -> bool:
    """Return whether `value`, of a field such as `error`, is one. Some APIs fill that field on success too."""
    if type(value) is dict and value.get("code") in (0, "0"):
        value = value.get("message", value.get("msg"))
    return bool(value) and not (type(value) is str and value.lower() in _NO_ERROR_VALUES)


def has_failure_field(fields: dict[str, Any], written_values: Sequence[Any]) -> bool:
    """Return whether `fields` has an error field, or a failure status that is not one of `written_values`."""
    for key, value in fields.items():
        if type(value) is int and key in _STATUS_CODE_KEYS:
            if 400 <= value < 600:
                return True
        elif key == "status" and type(value) is str:
            if value.lower() in _FAILURE_STATUSES and value not in written_values:
                return True
        elif value and _is_error_key(key) and _is_error_value(value):
            return True
    return False


def is_failure_key(key: str) -> bool:
    """Return whether `has_failure_field` reads the field `key`."""
    return key in _STATUS_CODE_KEYS or _is_error_key(key)


@lru_cache(4096)
def _is_error_key(key: str) -> bool:
    return re.fullmatch(_ERROR_KEY, key) is not None
