"""Detects the format of each record in a file, and dispatches it to that format's reader."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import batched, chain
from pathlib import Path
from typing import Any

import msgspec

from entc.traces.formats import api_logs, atif, claude_code, dialects, inspect_log, langgraph, spans, tau2_bench
from entc.traces.formats.claude_code_files import add_sub_agent_entries
from entc.traces.formats.exchanges import ConversationJoiner, Exchange
from entc.traces.formats.fields import (
    Json,
    UnknownFormatError,
    as_object,
    as_string,
    describe_type,
    get_first,
    require_objects,
)
from entc.traces.formats.message_lines import MessageGroup, MessageGrouper
from entc.traces.formats.run import Run, build_trace
from entc.traces.formats.span_buffer import SpanBuffer, TimedExchange
from entc.traces.formats.tracers import find_tracer
from entc.traces.formats.window import BATCH_SIZE, SPLIT_MESSAGE, get_window_size
from entc.traces.key_validation import MisnamedKeyError
from entc_runtime.traces.records import Trace

_WRAPPER_KEYS = ("traces", "runs", "results", "records", "logs", "data", "conversations")
_MAX_REPORTED_KEYS = 8
_SWEEPS_PER_WINDOW = 8
_RECORD_ERRORS = (UnknownFormatError, MisnamedKeyError, msgspec.ValidationError, UnicodeError, RecursionError)
_EXPECTED_FORMATS = (
    "expected an entc trace (`stages`), OpenAI Chat or Anthropic Messages (`messages`, `choices`), "
    "OpenAI Responses (`input`, `output`), OpenTelemetry GenAI or OpenInference spans "
    "(`resourceSpans`, `span_id`), an Inspect log (`eval`, `samples`), or another format in docs/importing.md"
)


class RecordConverter:
    """The converter of one file's records, which buffers the runs that later records may extend.

    Args:
        on_error: Receives the line number and the cause of each record that cannot be converted.
        path: The file, beside which the files of its sub-agents are searched.
    """

    def __init__(self, on_error: Callable[[int, str], None], path: Path | None = None) -> None:
        self._on_error = on_error
        self._path = path
        self._joiner = ConversationJoiner(lambda: on_error(self._last_line, SPLIT_MESSAGE))
        self._spans = SpanBuffer(self._report_error)
        self._grouper = MessageGrouper(lambda: on_error(self._last_line, SPLIT_MESSAGE))
        self._snapshots = langgraph.SnapshotBuffer()
        self._last_line = 0
        self._latest_start = 0
        self._window_size = get_window_size()
        self._next_sweep_position = self._window_size

    def add_record(self, line: int, record: Any, size: int = 0) -> Iterator[Trace]:
        """Yield the complete runs in `record`, which had `size` bytes, and the buffered runs outside the window."""
        self._last_line = line
        self._joiner.position += size
        is_batch = type(record) is list and record and not _is_transcript(record) and not langgraph.can_read(record)
        for number, item in enumerate(record if is_batch else [record], 1):
            with self._report_errors(line, f"item {number}: " if is_batch else ""):
                yield from self._read_record(line, item)
        yield from self._pop_expired_traces()

    def add_spans(self, line: int, spans_by_trace_id: dict[str, list[spans.Span]], size: int) -> Iterable[Trace]:
        """Buffer the spans of a record of `size` bytes, and return the buffered runs outside the window."""
        self._joiner.position += size
        for trace_id, trace_spans in spans_by_trace_id.items():
            self._get_span_group(trace_id, line).add_spans(trace_spans)
        return self._pop_expired_traces()

    def flush_traces(self) -> Iterator[Trace]:
        """Yield the buffered runs, at the end of the file."""
        yield from self._read_snapshots(self._snapshots.pop_until(self._joiner.position))
        yield from self._read_message_groups(self._grouper.pop_all())
        self._join_exchanges(self._spans.pop_all())
        yield from self._build_traces(self._joiner.finish_runs())

    def _pop_expired_traces(self) -> Iterable[Trace]:
        position = self._joiner.position
        if position < self._next_sweep_position:
            return ()
        self._next_sweep_position = position + self._window_size // _SWEEPS_PER_WINDOW
        self._join_exchanges(self._spans.pop_expired(position, self._window_size))
        return chain(
            self._read_snapshots(self._snapshots.pop_until(position - self._window_size)),
            self._read_message_groups(self._grouper.pop_expired(position, self._window_size)),
            self._build_traces(self._joiner.pop_expired(self._window_size)),
        )

    def _get_span_group(self, trace_id: str, line: int) -> spans.SpanGroup:
        return self._spans.get_group(trace_id, line, self._joiner.position)

    def _join_exchanges(self, timed_exchanges: list[TimedExchange]) -> None:
        for start, line, exchange in timed_exchanges:
            self._last_line = line
            try:
                self._joiner.add_complete(exchange, is_late=start < self._latest_start)
            except _RECORD_ERRORS as error:
                self._report_error(line, "", error)
            self._latest_start = max(start, self._latest_start)

    def _build_traces(self, runs: list[Run]) -> Iterator[Trace]:
        for batch in batched(runs, BATCH_SIZE, strict=False):
            traces = []
            for run in batch:
                try:
                    traces.append(build_trace(run))
                except _RECORD_ERRORS as error:
                    self._report_error(self._last_line, "", error)
            yield from traces

    def _report_error(self, line: int, prefix: str, error: Exception) -> None:
        cause = "the JSON is nested too deeply" if isinstance(error, RecursionError) else error
        self._on_error(line, f"{prefix}{cause}")

    @contextmanager
    def _report_errors(self, line: int, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except _RECORD_ERRORS as error:
            self._report_error(line, prefix, error)

    def _read_record(self, line: int, record: Any) -> Iterator[Trace]:
        if langgraph.can_read(record):
            yield from self._read_snapshots(self._snapshots.add_record(record, line, self._joiner.position))
        elif type(record) is list and _is_transcript(record):
            yield from self._read_api_log({"messages": record})
        elif type(record) is list and record:
            for item in record:
                yield from self._read_record(line, item)
        elif type(record) is not dict:
            description = "an empty list" if record == [] else describe_type(record)
            raise UnknownFormatError(f"found {description}; {_EXPECTED_FORMATS}")
        elif record.get("stages") is not None:
            yield msgspec.convert(record, Trace)
        elif tau2_bench.can_read(record):
            yield from tau2_bench.read_traces(msgspec.convert(record, tau2_bench.Results))
        elif inspect_log.is_log(record):
            yield from self._read_inspect_log(line, record)
        elif inspect_log.is_sample(record):
            yield build_trace(inspect_log.read_sample(record, {}))
        elif atif.can_read(record):
            yield build_trace(atif.read_trajectory(record))
        elif "messages" not in record and (tracer := find_tracer(record)):
            for trace_id, entry in tracer.iter_entries(record):
                self._get_span_group(trace_id, line).add_tracer_entry(entry, tracer.parse_span)
        elif spans.can_read(record) and not {"messages", "request"} & record.keys():
            # MLflow shows its users another id than that of the spans.
            shown_id = as_string(as_object(record.get("info")).get("trace_id"))
            for entry in spans.iter_entries(record):
                self._get_span_group(shown_id or spans.get_trace_id(entry), line).add_entry(entry)
        elif dialects.is_message(record) and (self._grouper.current or "stop_reason" not in record):
            if ended_group := self._grouper.add_message(line, record, self._joiner.position):
                yield from self._read_message_groups([ended_group])
        elif items := len(record) == 1 and require_objects(get_first(record, *_WRAPPER_KEYS), "the list of runs"):
            yield from self._read_record(line, items)
        else:
            yield from self._read_api_log(record)

    def _read_api_log(self, record: Json) -> Iterator[Trace]:
        run_or_exchange = api_logs.read_record(record)
        if run_or_exchange is None:
            raise UnknownFormatError(f"found an object with {_format_keys(record)}; {_EXPECTED_FORMATS}")
        if isinstance(run_or_exchange, Exchange):
            self._joiner.add_logged(run_or_exchange)
        else:
            yield build_trace(run_or_exchange)

    def _read_inspect_log(self, line: int, log: Json) -> Iterator[Trace]:
        samples = require_objects(log.get("samples"), "samples")
        if not samples:
            raise UnknownFormatError("the Inspect log has no samples; run Inspect without --no-log-samples")
        for number, sample in enumerate(samples, 1):
            with self._report_errors(line, f"sample {number}: "):
                yield build_trace(inspect_log.read_sample(sample, log))

    def _read_snapshots(self, snapshots: list[langgraph.Snapshot]) -> Iterator[Trace]:
        for snapshot in snapshots:
            with self._report_errors(snapshot.line):
                yield build_trace(langgraph.read_snapshot(snapshot.fields))

    def _read_message_groups(self, groups: list[MessageGroup]) -> Iterator[Trace]:
        for group in groups:
            with self._report_errors(group.line):
                if self._path and claude_code.can_read(group.messages[-1]):
                    group.messages = add_sub_agent_entries(group.messages, self._path)
                yield from self._read_api_log(group.build_record())


def _is_transcript(items: list[Any]) -> bool:
    return any(dialects.is_message(item) and "stop_reason" not in item for item in items)


def _format_keys(record: Json) -> str:
    names = [f"`{key:.40}`" for key in list(record)[:_MAX_REPORTED_KEYS]]
    if len(record) > _MAX_REPORTED_KEYS:
        names.append("...")
    return ", ".join(names) or "no keys"
