"""Recognizes the conversation that a sub-agent had while it executed a call of another conversation.

A request log does not link the two. The evidence is that the call's argument is the sub-agent's prompt, and that the
call's result is its final reply.
"""

import re
from collections.abc import Iterator
from typing import Any

from entc.traces.formats.fields import as_object, as_string
from entc_runtime.traces.records import Message, ToolCall, as_text, decode_result, parse_result

MIN_EVIDENCE_LENGTH = 12
"""A shorter prompt or reply, such as `Done.`, may be equal by chance."""
UNJOINED_MESSAGE = (
    "another conversation in the log may be a sub-agent that a call of `{tool}` started, but it cannot be joined "
    "with certainty; log one trial in each file, or record spans"
)

_HARNESS_NOTE = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)


def get_prompt(messages: list[Message]) -> str:
    """Return the first user message of `messages`, without the notes that Claude Code adds to it."""
    for message in messages:
        if message.role == "user":
            return remove_harness_notes(as_string(message.content))
    return ""


def remove_harness_notes(text: str) -> str:
    """Return the user's own words in `text`, a user message of Claude Code."""
    return (_HARNESS_NOTE.sub("", text) if "<" in text else text).strip()


def get_final_reply(messages: list[Message]) -> str:
    """Return the last of `messages` if it is a reply, and otherwise an empty string."""
    if messages and messages[-1].role == "assistant" and not messages[-1].tool_calls:
        return as_string(messages[-1].content).strip()
    return ""


def is_distinctive(text: str) -> bool:
    """Return whether `text` has `MIN_EVIDENCE_LENGTH` characters, counting a Chinese one as two."""
    return len(text) >= MIN_EVIDENCE_LENGTH or len(text) + len(text.encode(errors="replace")) >= 2 * MIN_EVIDENCE_LENGTH


def list_argument_texts(call: ToolCall) -> list[str]:
    """Return the arguments of `call` that could be a prompt."""
    values = as_object(call.function.arguments).values()
    return [value.strip() for value in values if type(value) is str and is_distinctive(value)]


def list_result_texts(result: Message) -> list[str]:
    """Return the text of `result` and, if it is an object, the text of its fields."""
    return [text.strip() for text in _iter_texts(result.content) if is_distinctive(text)]


def is_confirmed(call: ToolCall, result: Message, prompt: str, reply: str) -> bool:
    """Return True if `prompt` contains an argument of `call`, and `result` contains `reply`."""
    has_argument = any(text in prompt for text in list_argument_texts(call))
    return has_argument and bool(reply) and any(reply in text for text in _iter_texts(result.content))


def _iter_texts(content: Any) -> Iterator[str]:
    yield as_text(content)
    decoded = decode_result(content) if as_string(content).startswith('"') else parse_result(content)
    if decoded != content and type(decoded) is str:
        yield decoded
    yield from filter(None, map(as_string, as_object(decoded).values()))
