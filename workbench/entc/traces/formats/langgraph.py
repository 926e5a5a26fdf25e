"""LangGraph's state snapshots: a `StateSnapshot`, and the server API's `ThreadState` and `Thread`."""

from itertools import takewhile
from typing import Any, NamedTuple

from entc.traces.formats import api_logs
from entc.traces.formats.fields import Json, UnknownFormatError, as_object, as_string, filter_objects, get_first
from entc.traces.formats.run import Run

type _CheckpointId = tuple[str, str]
"""The ids of a thread and of a checkpoint in it."""

NAME = "langgraph"

_TUPLE_FIELDS = ("values", "next", "config", "metadata", "created_at", "parent_config", "tasks", "interrupts")
"""`StateSnapshot` is a named tuple, which `json.dumps` writes as a list."""
_CONFIG_INDEX = _TUPLE_FIELDS.index("config")
_CHECKPOINT_KEYS = ("checkpoint", "config")
_PARENT_KEYS = ("parent_checkpoint", "parent_config", "parentConfig")


def can_read(record: Any) -> bool:
    """Return True if `record` is a snapshot, as an object or as the list of its fields."""
    if type(record) is list:
        return (
            _CONFIG_INDEX < len(record) <= len(_TUPLE_FIELDS)
            and type(record[1]) is list
            and "configurable" in as_object(record[_CONFIG_INDEX])
        )
    if type(record) is not dict or "values" not in record or "messages" in record or "stages" in record:
        return False
    return "next" in record or ("thread_id" in record and "status" in record)


class Snapshot(NamedTuple):
    """The `fields` of a snapshot that starts on `line`, and ends at the byte offset `position` of its file."""

    fields: Json
    line: int
    position: int


class SnapshotBuffer:
    """Keeps the snapshots that have no descendant in the file, because the others are earlier states of those runs."""

    def __init__(self) -> None:
        self._snapshots: dict[_CheckpointId, Snapshot] = {}
        self._parent_ids: set[_CheckpointId] = set()

    def add_record(self, record: Any, line: int, position: int) -> list[Snapshot]:
        """Buffer the snapshot `record`, or return it if it has no checkpoint id, and so cannot have a descendant."""
        fields = dict(zip(_TUPLE_FIELDS, record, strict=False)) if type(record) is list else record
        if parent_id := _get_checkpoint_id(_get_checkpoint(fields, *_PARENT_KEYS)):
            self._parent_ids.add(parent_id)
            self._snapshots.pop(parent_id, None)
        checkpoint_id = _get_checkpoint_id(_get_checkpoint(fields, *_CHECKPOINT_KEYS))
        if checkpoint_id is None:
            return [Snapshot(fields, line, position)]
        if checkpoint_id not in self._parent_ids:
            self._snapshots[checkpoint_id] = Snapshot(fields, line, position)
        return []

    def pop_until(self, position: int) -> list[Snapshot]:
        """Remove and return the snapshots that end at or before the byte offset `position`."""
        checkpoint_ids = list(takewhile(lambda key: self._snapshots[key].position <= position, self._snapshots))
        return list(map(self._snapshots.pop, checkpoint_ids))


def read_snapshot(snapshot: Json) -> Run:
    """Convert `snapshot` to a run. Raises `UnknownFormatError` if it has no messages, or a malformed one."""
    values = snapshot["values"]
    # The state of a `MessageGraph` is the list itself.
    messages = values if type(values) is list else as_object(values).get("messages")
    labels = _get_checkpoint(snapshot, *_CHECKPOINT_KEYS) | as_object(snapshot.get("metadata")) | snapshot
    ids = {"task_id": labels.get("task_id"), "trial": labels.get("trial"), "trace_id": labels.get("thread_id")}
    run = api_logs.read_record({"messages": messages, **ids}) if messages else None
    if not isinstance(run, Run):
        raise UnknownFormatError("the LangGraph snapshot has no messages; expected a list under `values.messages`")
    run.format = NAME
    # `next` omits a task that has written its result, although the graph has not yet chosen the step after it.
    if any(snapshot.get(key) for key in ("next", "tasks", "interrupts")) or snapshot.get("status", "idle") != "idle":
        run.ended = "unfinished"
        errors = (as_string(task.get("error")) for task in filter_objects(snapshot.get("tasks")))
        run.error = next(filter(None, errors), None)
    return run


def _get_checkpoint(snapshot: Json, *keys: str) -> Json:
    """Return the ids under the first of `keys` in `snapshot`. A `RunnableConfig` has them under `configurable`."""
    fields = as_object(get_first(snapshot, *keys))
    return as_object(fields.get("configurable", fields))


def _get_checkpoint_id(checkpoint: Json) -> _CheckpointId | None:
    checkpoint_id = as_string(checkpoint.get("checkpoint_id"))
    return (str(checkpoint.get("thread_id")), checkpoint_id) if checkpoint_id else None
