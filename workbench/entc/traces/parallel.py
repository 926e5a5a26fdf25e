"""Applies a function to every trace in a file, in worker processes or on a cluster, preserving input order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

from entc.traces.io import (
    BLOCK_BYTES,
    MAX_RECORD_BYTES,
    Block,
    ErrorHandler,
    LineBlock,
    Record,
    is_compressed,
    read_blocks,
)
from entc.traces.reader import TraceReader
from entc_compiler.index import Index
from entc_runtime.traces.records import Trace
lazy from entc.traces.formats.tau2_bench import may_be_result_file
lazy from entc_compiler.util.concurrency import get_cpu_count, map_in_processes

type _BatchFunction[T] = Callable[[Sequence[Trace]], list[T]]

MAX_BATCH_SIZE = 48
"""Few enough traces to stay in the processor's cache from one step of grading to the next."""
MIN_PARALLEL_BYTES = 8 * 2**20
_ESTIMATED_GZIP_RATIO = 10


class _FileRange(NamedTuple):
    """Lines that a worker reads from the file itself, which is cheaper than a pipe. They are numbered from 1."""

    path: str
    offset: int
    size: int

    def iter_records(self) -> Iterable[Record]:
        with Path(self.path).open("rb", buffering=0) as file:
            file.seek(self.offset)
            return LineBlock(1, file.read(self.size)).iter_records()


class _Segment[T](NamedTuple):
    """The results of consecutive records of a block."""

    results: list[T]
    deferred_record: Record | None
    """The record after them, which needs the state of the reader of the entire file."""


class BlockResult[T](NamedTuple):
    """The output of a worker for one block."""

    size: int
    relative_line_count: int
    """The number of lines in the block if they were numbered from 1, otherwise 0."""
    segments: list[_Segment[T]]


def map_trace_file[T](
    function: _BatchFunction[T],
    index: Index,
    path: str,
    *,
    task_id: str | None,
    on_error: ErrorHandler,
    workers: int | None,
    on_progress: Callable[[float], None] | None = None,
    map_blocks: Callable[[Iterable[Block]], Iterator[BlockResult[T]]] | None = None,
) -> Iterator[list[T]]:
    """Yield the results of `function` on the traces in the file `path`, in batches. Trials are not numbered.

    Args:
        function: Takes consecutive traces. It may run in a forked process, so its results must be picklable.
        index: The index of the suite whose tasks the traces refer to.
        path: The trace file, or `-` for standard input.
        task_id: Overrides the task id of every trace.
        on_error: Receives a message for each unreadable record.
        workers: The number of processes for a file larger than `MIN_PARALLEL_BYTES`, or None for one for each core.
        on_progress: Receives the size in bytes of each finished block.
        map_blocks: Replaces the local workers. It must apply `map_block` to each block, in order.
    """
    reader = TraceReader(path, index, on_error, task_id)
    if reader.is_archive:
        yield from (function([trace]) for trace in reader.read_archive())
        return
    file_blocks = read_blocks(path, on_error)
    process_block = partial(map_block, function, index, task_id)
    if map_blocks:
        block_results = map_blocks(file_blocks)
    elif _estimate_uncompressed_size(path) > MIN_PARALLEL_BYTES and (worker_count := workers or get_cpu_count()) > 1:
        block_results = _map_in_workers(process_block, path, file_blocks, worker_count)
    else:
        block_results = map(process_block, file_blocks)

    def complete_batch(items: Iterable[Any]) -> list[T]:
        """Replace the traces among `items`, which the workers deferred, with their results."""
        results: list[Any] = []
        for item_type, group in groupby(items, type):
            if issubclass(item_type, Trace):
                results += [*function(traces) for traces in batched(group, MAX_BATCH_SIZE, strict=False)]
            else:
                results += group
        return results

    line_offset = 0
    for block_result in block_results:
        if on_progress:
            on_progress(block_result.size)
        batch: list[T | Trace] = []
        for results, deferred_record in block_result.segments:
            batch += reader.emit_in_input_order(results)
            # Yield first: reading the deferred record may raise, which must not discard earlier results.
            if results or not deferred_record:
                yield complete_batch(batch)
                batch = []
            if deferred_record:
                line, data = deferred_record
                # Adding 0 would convert an `ItemLineNumber` to an `int`.
                batch += reader.add_record(line_offset + line if line_offset else line, data)
        line_offset += block_result.relative_line_count
    yield complete_batch(reader.flush_traces())


def map_block[T](
    function: _BatchFunction[T], index: Index, task_id: str | None, block: Block | _FileRange
) -> BlockResult[T]:
    """Apply `function` to the self-contained traces in `block`, and defer the other records to the caller."""
    errors: list[str] = []
    reader = TraceReader("", index, errors.append, task_id)
    is_self_contained = True
    segments: list[_Segment[T]] = []
    results: list[T] = []
    traces: list[Trace] = []
    line = 0
    for line, data in block.iter_records():
        # A large file of many runs is deferred at once, since reading it here as well would double its cost.
        has_many_runs = len(data) > BLOCK_BYTES and may_be_result_file(data)
        trace = None if has_many_runs else reader.decode_complete_trace(data)
        if trace is not None:
            trace.source = data
        elif is_self_contained and not has_many_runs and not data.isspace():
            # A record in another format may be a complete run too. After one that is not, the rest may depend on it.
            converted_traces = list(reader.add_record(line, data))
            is_self_contained = len(converted_traces) == 1 and not errors
            trace = converted_traces[0] if is_self_contained else None
        if trace is not None:
            traces.append(trace)
        if traces and (trace is None or len(traces) == MAX_BATCH_SIZE):
            results += function(traces)
            traces = []
        if trace is None:
            segments.append(_Segment(results, (line, data)))
            results = []
    segments.append(_Segment(results + function(traces), None))
    return BlockResult(block.size, line if isinstance(block, _FileRange) else 0, segments)


def _estimate_uncompressed_size(path: str) -> int:
    size = Path(path).stat().st_size if Path(path).is_file() else 0
    return size * _ESTIMATED_GZIP_RATIO if is_compressed(path) else size


def _map_in_workers[R](
    process_block: Callable[[Block | _FileRange], R], path: str, file_blocks: Iterator[Block], worker_count: int
) -> Iterator[R]:
    """Apply `process_block` to `file_blocks` in workers, and send the data through a pipe only if that is necessary."""
    first_block = next(file_blocks, None)
    if first_block is None:
        return iter(())
    if not isinstance(first_block, LineBlock):  # A document is already in memory, which forked workers inherit.
        blocks = [first_block, *file_blocks]
        return map_in_processes(lambda index: process_block(blocks[index]), range(len(blocks)), worker_count)
    if first_block.offset is None:
        return map_in_processes(process_block, chain([first_block], file_blocks), worker_count)
    return map_in_processes(process_block, _split_into_ranges(path, first_block.offset), worker_count)


def _split_into_ranges(path: str, start: int) -> Iterator[_FileRange]:
    """Yield the blocks of an uncompressed JSON Lines file from the offset `start`, located by seeking."""
    size = Path(path).stat().st_size
    with Path(path).open("rb") as file:
        while start < size:
            file.seek(start + BLOCK_BYTES)
            file.readline(MAX_RECORD_BYTES)
            yield _FileRange(path, start, file.tell() - start)
            start = file.tell()
