"""The order of a stage's messages relative to its calls."""

from functools import lru_cache

from msgspec import Struct

from entc_runtime.execution.stage_run import StageRun
from entc_runtime.traces.conversation import get_role
from entc_runtime.traces.records import as_text, extract_reply

to_lowercase = lru_cache(maxsize=32)(str.lower)
"""Cached, because each utterance is searched for many terms, and lowering text that is not ASCII is slow."""


class Utterance(Struct, gc=False):
    """The text of a user's or the agent's message."""

    message: int
    """The index in the stage's `messages`."""
    text: str


class Dialogue:
    """The utterances of `run`. It is empty if the log has no messages, or if they do not request the logged calls."""

    def __init__(self, run: StageRun) -> None:
        requests, replies = [], []
        message_by_step: list[int] = []
        for index, message in enumerate(run.log.messages or ()):
            if message.role == "tool":
                continue
            if message.tool_calls:
                message_by_step += [index] * len(message.tool_calls)
            elif message.function_call:
                message_by_step.append(index)
            if content := message.content:
                role, text = get_role(message), content if type(content) is str else as_text(content)
                if role == "user":
                    requests.append(Utterance(index, text))
                elif role == "assistant" and (reply := extract_reply(text)):
                    replies.append(Utterance(index, reply))
        if len(message_by_step) != len(run.all_calls):
            requests, replies, message_by_step = [], [], []
        self.requests: list[Utterance] = requests
        """What the user said."""
        self.replies: list[Utterance] = replies
        """What the agent said."""
        self.message_by_step: list[int] = message_by_step
        """The index of the message that requests each of `run.all_calls`."""

    def get_call_message(self, step: int) -> int | None:
        """Return the index of the message that requests the call `step`, or None if it is unknown."""
        return self.message_by_step[step] if self.message_by_step else None

    def list_requests_before(self, step: int) -> list[Utterance]:
        """Return what the user said before the call `step`."""
        return [request for request in self.requests if request.message < self.message_by_step[step]]

    def list_replies_after(self, message: int) -> list[Utterance]:
        """Return what the agent said after the message with the index `message`."""
        return [reply for reply in self.replies if reply.message > message]


def contains_token(text: str, token: str) -> bool:
    """Return whether `token` occurs in `text` other than as part of a longer word or number.

    Unlike `mentions`, this compiles no pattern and does not normalize `text`, so it is cheap on large tool results.
    """
    start = text.find(token)
    while start >= 0:
        end = start + len(token)
        if text[start - 1 : start] == '"' == text[end : end + 1]:
            return True
        before, after = text[max(start - 2, 0) : start][::-1], text[end : end + 2]
        if not _is_continuation(token[0], before) and not _is_continuation(token[-1], after):
            return True
        start = text.find(token, start + 1)
    return False


def _is_continuation(edge: str, neighbors: str) -> bool:
    """Return whether `neighbors`, nearest first, extend a token whose outermost character is `edge`."""
    if not (neighbors and edge.isascii() and edge.isalnum()):
        return False
    if neighbors[0] == ".":
        return edge.isdigit() and neighbors[1:].isdigit()
    return neighbors[0] == "_" or (neighbors[0].isascii() and neighbors[0].isalnum())
