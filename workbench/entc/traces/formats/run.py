"""The intermediate form that every reader produces, and its conversion to a trace."""

from itertools import accumulate
from typing import Any

from msgspec import Struct, structs

from entc.traces.formats.fields import Json, as_object, as_string
from entc.traces.formats.generations import TokenUsage
from entc.traces.formats.normalization import extract_submitted_answer, normalize_conversation
from entc_runtime.traces.records import EndReason, Message, StageLog, ToolCall, Trace, as_text


class Run(Struct):
    """A conversation, or a part of one."""

    format: str
    messages: list[Message] = []
    usages: list[tuple[int, TokenUsage]] = []
    """Each usage, with the length of `messages` at the time of its request."""
    model: str = ""
    tools: dict[str, Json] = {}
    task_id: str | int | None = None
    trial: str | int | None = None
    ended: EndReason | None = None
    error: str | None = None
    source_metadata: Json = {}
    """The ids and scores that the source assigned."""
    trace_id: str | int | None = None
    read_errors: list[str] = []
    """Evidence that the source lacks some of the calls."""
    reply_recorded: bool = True
    """False if the source does not have the model's output in the last turn, as tool spans alone do not."""
    trace_fields: Json = {}
    """The fields of a `Trace` that the source has verbatim."""
    executed_calls: list[ToolCall] = []
    """The calls that have no result, but a span that shows that they ran. Tracers record results only on request."""

    def add_usage(self, usage: TokenUsage | None) -> None:
        """Record `usage`, unless it is None, at the current end of the conversation."""
        if usage:
            self.usages.append((len(self.messages), usage))

    def add_tools(self, schemas: list[Json]) -> None:
        """Record the tool `schemas`, replacing earlier ones of the same name."""
        for schema in schemas:
            self.tools[schema["name"]] = schema

    def set_provider_error(self, error: Any) -> None:
        """Mark the run as ended by `error`, which is a text or an object with a `message`."""
        self.ended = "provider_error"
        self.error = as_string(as_object(error).get("message")) or as_text(error) or None


def build_trace(run: Run) -> Trace:
    """Convert `run` to a trace with one stage log for each user turn."""
    turns = normalize_conversation(run.messages, run.executed_calls, sums_usage=not run.usages)
    _distribute_usage(run, turns)
    turns[0].read_errors = [*run.read_errors, *(turns[0].read_errors or ())] or None
    if not run.reply_recorded and not extract_submitted_answer(turns[-1]):
        turns[-1].reply_recorded = False
    metadata = {"format": run.format, **run.source_metadata}
    if run.tools:
        metadata["tools"] = list(run.tools.values())
    trace = Trace(
        task_id=run.task_id,
        trial=run.trial,
        stages=turns,
        by_turn=True,
        ended=run.ended,
        error=run.error,
        versions={"model": run.model} if run.model else None,
        metadata=metadata,
        trace_id=run.trace_id,
    )
    return structs.replace(trace, **run.trace_fields) if run.trace_fields else trace


def _distribute_usage(run: Run, turns: list[StageLog]) -> None:
    """Replace the usage of `turns` by that in `run.usages`, which also has the requests that produced no message."""
    if not run.usages:
        return
    if len(turns) == 1:
        turns[0].usage = _sum_usages([usage for _, usage in run.usages])
        return
    turn_index_by_message = {id(message): index for index, turn in enumerate(turns) for message in turn.messages or ()}
    # A late result has been moved to an earlier turn, so the running maximum is the turn of each position.
    turn_indexes = list(accumulate((turn_index_by_message.get(id(item), 0) for item in run.messages), max, initial=0))
    usages_by_turn: list[list[TokenUsage]] = [[] for _ in turns]
    for message_count, usage in run.usages:
        usages_by_turn[turn_indexes[message_count]].append(usage)
    for turn, usages in zip(turns, usages_by_turn, strict=True):
        turn.usage = _sum_usages(usages) if usages else None


def _sum_usages(usages: list[TokenUsage]) -> dict[str, int]:
    input_tokens = output_tokens = 0
    for usage in usages:
        input_tokens += usage.input_tokens
        output_tokens += usage.output_tokens
    return {"input_tokens": input_tokens, "output_tokens": output_tokens}
