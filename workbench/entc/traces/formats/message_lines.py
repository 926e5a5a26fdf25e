"""Groups the messages of a log that has one message in each record into conversations."""

from collections.abc import Callable

from msgspec import Struct

from entc.traces.formats import claude_code
from entc.traces.formats.fields import Json, as_identifier, get_first
from entc.traces.formats.window import select_expired

_CONVERSATION_KEYS = ("session_id", "sessionId", "conversation_id", "conversationId", "thread_id", "chat_id")
_RUN_KEYS = ("trace_id", "run_id")
"""Ids that some loggers renew for each request, so that only a prompt can start a conversation with one."""

type _Labels = tuple[str | int | None, str | int | None, str | int | None]
"""The trace id, the task id and the trial."""
_NO_LABELS: _Labels = (None, None, None)


class MessageGroup(Struct, eq=False):
    """The messages of one conversation, the first of which is on `line`."""

    line: int
    labels: _Labels
    messages: list[Json] = []
    position: int = 0
    has_user_message: bool = False

    def is_unfinished(self) -> bool:
        """Return True if the last message is a call or a result."""
        return bool(self.messages[-1].get("tool_calls")) or self.messages[-1].get("role") == "tool"

    def build_record(self) -> Json:
        """Return the conversation as one record."""
        labels = zip(("trace_id", "task_id", "trial"), self.labels, strict=True)
        return {"messages": self.messages} | {key: label for key, label in labels if label is not None}


class MessageGrouper:
    """The open conversations of one file, which may be interleaved if their messages have ids.

    Args:
        on_split: Called when a message belongs to a conversation that `pop_expired` has already returned.

    Attributes:
        current: The group of the latest message.
    """

    def __init__(self, on_split: Callable[[], None]) -> None:
        self.current: MessageGroup | None = None
        self._on_split = on_split
        self._groups: dict[_Labels, MessageGroup] = {}
        self._expired_hashes: set[int] = set()

    def add_message(self, line: int, message: Json, position: int) -> MessageGroup | None:
        """Add `message`, which ends at byte `position`. Return the group that it ends by being a new system prompt."""
        labels = self._find_labels(message)
        group = self._groups.get(labels)
        ended_group = None
        if group and group.has_user_message and message.get("role") == "system":
            ended_group, group = self._groups.pop(labels), None
        if group is None:
            if self.current and self.current.labels == _NO_LABELS and not self.current.has_user_message:
                group = self._groups.pop(_NO_LABELS, None)  # A preamble, such as a summary, has no id.
            if hash(labels) in self._expired_hashes:
                self._on_split()
            group = self._groups[labels] = group or MessageGroup(line, labels)
            group.labels = labels
        group.messages.append(message)
        group.position = position
        group.has_user_message |= message.get("role") == "user"
        self.current = group
        return ended_group

    def pop_expired(self, position: int, window_size: int) -> list[MessageGroup]:
        """Return the groups, except `current`, that have had no message within `window_size` bytes of `position`."""
        others = (group for group in self._groups.values() if group is not self.current)
        groups = select_expired(others, position, window_size)
        self._expired_hashes.update(hash(group.labels) for group in groups)
        return [self._groups.pop(group.labels) for group in groups]

    def pop_all(self) -> list[MessageGroup]:
        """Return every remaining group, at the end of the file."""
        groups, self._groups, self.current = list(self._groups.values()), {}, None
        return groups

    def _find_labels(self, message: Json) -> _Labels:
        """Return the labels of the conversation of `message`. Without an id, it continues the latest one."""
        current_labels = self.current.labels if self.current else _NO_LABELS
        if "role" not in message:
            session_id = claude_code.get_session_id(message)
            return current_labels if session_id is None else (session_id, None, None)
        trace_id = as_identifier(get_first(message, *_CONVERSATION_KEYS))
        task_labels = as_identifier(message.get("task_id")), as_identifier(message.get("trial"))
        if trace_id is None:
            run_id = as_identifier(get_first(message, *_RUN_KEYS))
            if (run_id, *task_labels) not in self._groups and message["role"] not in ("system", "user"):
                return current_labels
            trace_id = run_id
        labels = (trace_id, *task_labels)
        if labels[0] == current_labels[0] and task_labels == (None, None):
            return current_labels
        return current_labels if labels == _NO_LABELS else labels
