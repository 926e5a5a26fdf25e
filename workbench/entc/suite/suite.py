"""A compiled directory of specs, and the API that grades traces against it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from types import ModuleType
from typing import Any, NamedTuple

from msgspec import json

from entc.errors import EntcError, check_known_name
from entc.policies.grading import grade_policy_alone
from entc.project import Project
from entc.suite.generated_files import LazyMapping
from entc.traces import read_traces
from entc.traces.drafts import withhold_circular_pass
from entc.traces.io import Block, ErrorHandler, TracePaths, find_trace_files, raise_error
from entc.traces.numbering import number_trials
from entc.traces.parallel import BlockResult, map_block, map_trace_file
from entc.traces.reader import TraceReader
from entc_compiler.build.layout import STANDARD_LABELS_MODULE
from entc_compiler.index import Index, IndexEntry
from entc_compiler.modules import ModuleLoader
from entc_runtime.definitions.gates import Gate
from entc_runtime.definitions.policies import Policy
from entc_runtime.definitions.task import Task
from entc_runtime.definitions.world import World
from entc_runtime.execution.stage_run import Judge, StageRun
from entc_runtime.grading.grader import Grader, build_undecided_result
from entc_runtime.grading.labels import Taxonomy
from entc_runtime.grading.trials import PendingTrial
from entc_runtime.traces.records import Trace
from entc_runtime.verdicts import Graded

type BatchFunction[T] = Callable[[Suite, Sequence[Trace]], list[T]]
"""Returns its results for some consecutive traces."""
type DistributedMap = Callable[[Callable[[Suite, Any], Any], Iterable[Any]], Iterator[Any]]
"""An ordered `map` on remote workers, which passes each worker's copy of the suite as the first argument."""

_NO_TASK_MESSAGE = "the trace names no task; give --policy to check it against a policy, or --task"


class Trial(NamedTuple):
    """A graded trace, with the replayed stages that the verdict is based on."""

    trace: Trace
    task: Task | None
    """None if the trace names no task of the suite, or was graded against a policy alone."""
    graded: Graded
    runs: list[StageRun]
    """The replay of each stage. Empty if the trace could not be matched to the task's stages."""


class Suite:
    """One build of a project's specs. Use `entc.load` to create it.

    A suite keeps the generated files in memory, so a later compile does not affect it.

    Args:
        project: The project that was compiled.
        index: The index of the build.
        files: The generated files of the build, by their paths relative to the index.

    Attributes:
        tasks: The tasks by id, each loaded on first access.
        gates: The gates by id, each loaded on first access.
        policies: The policies by id, each loaded on first access.
        worlds: The worlds by id, each loaded on first access.
        policy: The policy that traces are graded against instead of their tasks, if `with_policy` has set one.
    """

    def __init__(self, project: Project, index: Index, files: Mapping[str, bytes]) -> None:
        self.project = project
        self.index = index
        self.files = files
        self._modules = ModuleLoader(self._read_generated_file, project.plugin)
        self.tasks: Mapping[str, Task] = LazyMapping(index.tasks, self._load_task)
        self.gates: Mapping[str, Gate] = LazyMapping(index.gates, self._load_gate)
        self.policies: Mapping[str, Policy] = LazyMapping(index.policies, self._load_policy)
        self.worlds: Mapping[str, World] = LazyMapping(index.worlds, self._load_world)
        self.policy: Policy | None = None

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """The standard failure labels and the project's custom ones."""
        custom_labels = [label for entry in self.index.taxonomies.values() for label in self._load_module(entry).LABELS]
        return Taxonomy(self._modules.load_module(STANDARD_LABELS_MODULE).LABELS, custom_labels)

    @cached_property
    def grader(self) -> Grader:
        """The grader that `grade` uses."""
        return Grader(self.taxonomy)

    def get_task(self, task_id: str) -> Task:
        """Return the task `task_id`. Raises `EntcError`, with a spelling suggestion, if there is none."""
        check_known_name("task", task_id, self.tasks)
        return self.tasks[task_id]

    def get_policy(self, policy_id: str) -> Policy:
        """Return the policy `policy_id`. Raises `EntcError`, with a spelling suggestion, if there is none."""
        check_known_name("policy", policy_id, self.policies)
        return self.policies[policy_id]

    def with_policy(self, policy_id: str | None) -> Suite:
        """Return a view of this suite that grades every trace against the policy `policy_id`, and not as a task.

        With None, return this suite. Raises `EntcError` if there is no such policy.
        """
        if policy_id is None:
            return self
        suite = copy.copy(self)
        suite.grader, suite.policy = self.grader, self.get_policy(policy_id)
        return suite

    def use_judge(self, judge: Judge) -> None:
        """Let `judge` decide the `judge` evaluators whose ruling a trace does not record.

        Args:
            judge: A function of an evaluator and a stage's run that returns whether the rubric is true, or an
                `entc.judging.ModelJudge`, whose `reader` then also reads the replies that the rules cannot.
        """
        self.grader = replace(self.grader, judge=judge, reader=getattr(judge, "reader", None))

    def grade(
        self,
        trace: Trace | Mapping[str, Any],
        task_id: str | None = None,
        runs: list[StageRun] | None = None,
        *,
        policy: str | None = None,
    ) -> Graded:
        """Grade one trace.

        Args:
            trace: A `Trace`, or one record in any format that `entc grade` reads.
            task_id: The task to grade against. The default is the task that the trace names.
            runs: A list to which the replay of each stage is appended.
            policy: The id of a policy to grade against instead of a task. Each turn is then a stage.

        Returns:
            The verdict, with its findings and labels. It is `undecided` if the suite has no such task.

        Raises:
            EntcError: `trace` is unreadable or does not contain exactly one trace, or `policy` is unknown.
        """
        trial = self.examine(trace, task_id, policy=policy)
        if runs is not None:
            runs += trial.runs
        return trial.graded

    def examine(
        self, trace: Trace | Mapping[str, Any], task_id: str | None = None, *, policy: str | None = None
    ) -> Trial:
        """Grade one trace, and keep its replayed stages.

        Args:
            trace: A `Trace`, or one record in any format that `entc grade` reads.
            task_id: The task to grade against. The default is the task that the trace names.
            policy: The id of a policy to grade against instead of a task.

        Returns:
            The trace, its task, its verdict and the replay of each stage.

        Raises:
            EntcError: `trace` is a record that is unreadable, or does not contain exactly one trace.
        """
        if not isinstance(trace, Trace):
            trace = self.parse_trace(trace, task_id)
        task_id = task_id or _get_task_id(trace)
        task = self.tasks[task_id] if task_id in self.index.tasks else None
        runs: list[StageRun] = []
        if chosen_policy := self.get_policy(policy) if policy else self.policy:
            graded = grade_policy_alone(self.grader, chosen_policy, trace, task, runs)
            if task and graded.verdict != "skipped":
                task_result = withhold_circular_pass(task, trace, self.grader.grade(task, trace))
                graded.task_verdict = task_result.task_verdict or task_result.verdict
            return Trial(trace, None, graded, runs)
        if task is None:
            message = f"no task has the id {task_id!r}" if task_id else _NO_TASK_MESSAGE
            return Trial(trace, None, build_undecided_result(task_id, trace, message, "unknown_task"), runs)
        return Trial(trace, task, withhold_circular_pass(task, trace, self.grader.grade(task, trace, runs)), runs)

    def examine_batch(self, traces: Sequence[Trace]) -> list[Trial]:
        """Return the result of `examine` for each of `traces`. This is faster than calling it for each."""
        task_ids = [_get_task_id(trace) for trace in traces]
        known_count = sum(map(self.index.tasks.__contains__, task_ids))
        if self.policy and not known_count:
            results = self.grader.grade_conversations(self.policy, traces)
            return [Trial(trace, None, graded, runs) for trace, (graded, runs) in zip(traces, results, strict=True)]
        if self.policy or known_count < len(traces):
            return list(map(self.examine, traces))
        trials = [PendingTrial(self.tasks[task_id], trace) for task_id, trace in zip(task_ids, traces, strict=True)]
        return [
            Trial(trial.trace, trial.task, withhold_circular_pass(trial.task, trial.trace, graded), trial.runs)
            for trial, graded in zip(trials, self.grader.grade_batch(trials), strict=True)
        ]

    def parse_trace(self, record: Mapping[str, Any], task_id: str | None = None) -> Trace:
        """Convert one record, in any format that `entc grade` reads, to a trace.

        Args:
            record: The record, which must be serializable as JSON.
            task_id: Overrides the task id of the trace.

        Raises:
            EntcError: `record` is unreadable, or does not contain exactly one trace.
        """
        try:
            data = json.encode(record)
        except (TypeError, ValueError, RecursionError) as error:
            raise EntcError(f"the trace is not serializable as JSON: {error}") from None
        reader = TraceReader("the trace", self.index, raise_error, task_id)
        if trace := reader.decode_complete_trace(data):
            return trace
        traces: list[Trace] = [*reader.add_record(1, data), *reader.flush_traces()]
        if len(traces) != 1:
            raise EntcError(f"expected one trace, found {len(traces)}")
        return traces[0]

    def traces(
        self, paths: TracePaths, task_id: str | None = None, on_error: ErrorHandler = raise_error
    ) -> Iterator[Trace]:
        """Read the traces in `paths` lazily, without grading them.

        Args:
            paths: Trace files, or directories to search recursively.
            task_id: Overrides the task id of every trace.
            on_error: Receives a message for each unreadable record.

        Returns:
            The traces in input order. Those without a `trial` are numbered within their task.

        Raises:
            EntcError: A path does not exist, or a record is unreadable and `on_error` is the default.
        """
        return read_traces(paths, self.index, task_id, on_error)

    def grade_files(
        self,
        paths: TracePaths,
        task_id: str | None = None,
        on_error: ErrorHandler = raise_error,
        workers: int | None = None,
        *,
        policy: str | None = None,
    ) -> Iterator[Graded]:
        """Grade the traces in `paths` lazily, in forked processes if a file is larger than 8 MB.

        Args:
            paths: Trace files, or directories to search recursively.
            task_id: Overrides the task id of every trace.
            on_error: Receives a message for each unreadable record.
            workers: The number of processes. The default is one for each core, or 1 if a judge is in use.
            policy: The id of a policy to grade against instead of tasks.

        Returns:
            The verdicts in input order. Those without a `trial` are numbered within their task.

        Raises:
            EntcError: A path does not exist, or a record is unreadable and `on_error` is the default.
        """
        batches = self.with_policy(policy).map_files(_grade_batch, paths, task_id, on_error, workers=workers)
        return number_trials(chain.from_iterable(batches))

    def trials(
        self,
        paths: TracePaths,
        task_id: str | None = None,
        on_error: ErrorHandler = raise_error,
        *,
        policy: str | None = None,
    ) -> Iterator[Trial]:
        """Grade the traces in `paths` lazily and in this process, and keep their replayed stages.

        Args:
            paths: Trace files, or directories to search recursively.
            task_id: Overrides the task id of every trace.
            on_error: Receives a message for each unreadable record.
            policy: The id of a policy to grade against instead of tasks.

        Returns:
            The result of `examine` for each trace, in input order.

        Raises:
            EntcError: A path does not exist, or a record is unreadable and `on_error` is the default.
        """
        return map(self.with_policy(policy).examine, self.traces(paths, task_id, on_error))

    def map_files[T](
        self,
        function: BatchFunction[T],
        paths: TracePaths,
        task_id: str | None = None,
        on_error: ErrorHandler = raise_error,
        *,
        workers: int | None = None,
        on_progress: Callable[[float], None] | None = None,
        distributed_map: DistributedMap | None = None,
    ) -> Iterator[list[T]]:
        """Apply `function` to the traces in `paths` in batches, in parallel for large files.

        Args:
            function: Receives the suite and a batch of traces, whose `trial` is None unless the file records one.
                It may run in another process, so its results must be picklable.
            paths: Trace files, or directories to search recursively.
            task_id: Overrides the task id of every trace.
            on_error: Receives a message for each unreadable record.
            workers: The number of processes. The default is one for each core, or 1 if a judge is in use.
            on_progress: Receives the size in bytes of each finished block of input.
            distributed_map: Runs `function` on a cluster instead of in local processes.

        Yields:
            Batches of results, in input order.

        Raises:
            EntcError: A path does not exist, or a record is unreadable and `on_error` is the default.
        """
        # A judge's client and cache cannot be shared with a forked worker.
        if not workers and self.grader.judge:
            workers = 1
        remote_function = partial(_map_remote_block, function, task_id, self.policy.id if self.policy else None)
        map_blocks = partial(distributed_map, remote_function) if distributed_map else None
        for path in find_trace_files(paths):
            yield from map_trace_file(
                partial(function, self),
                self.index,
                path,
                task_id=task_id,
                on_error=on_error,
                workers=workers,
                on_progress=on_progress,
                map_blocks=map_blocks,
            )

    def family(self, task_id: str) -> str:
        """Return the id that the members of the family of `task_id` share, or `task_id` if it is in no family.

        A regression case belongs to the family of its failure's task, because it makes the same request.
        """
        if case := self.index.cases.get(task_id):
            failure = self.index.failures.get(case.introduced_by or "")
            failed_task_id = failure.record.actual.task if failure else None
            task_id = str(self.index.tasks[task_id].metadata.get("drafted_from") or failed_task_id or task_id)
        entry = self.index.tasks.get(task_id)
        return entry.family if entry and entry.family else task_id

    def version(self, task_id: str) -> str:
        """Return a hash of the task's checked meaning, its world's rows, and the source of the plugin that it uses.

        Formatting, moving a file and upgrading entc do not change it.
        """
        return self.index.tasks[task_id].version

    def _read_generated_file(self, path: str) -> bytes:
        if path not in self.files:
            name = self.project.layout.get_file_name(self.project.layout.output_directory / path)
            raise EntcError(f"the generated file {name} is missing; run `entc compile` to restore it")
        return self.files[path]

    def _load_module(self, entry: IndexEntry) -> ModuleType:
        return self._modules.load_module(entry.module)

    def _load_task(self, task_id: str) -> Task:
        task: Task = self._load_module(self.index.tasks[task_id]).TASKS[task_id]
        return task

    def _load_policy(self, policy_id: str) -> Policy:
        entry = self.index.policies[policy_id]
        policy: Policy = getattr(self._load_module(entry), entry.variable)
        return policy

    def _load_world(self, world_id: str) -> World:
        world: World = self._load_module(self.index.worlds[world_id]).WORLD
        return world

    def _load_gate(self, gate_id: str) -> Gate:
        gate: Gate = self._load_module(self.index.gates[gate_id]).GATE
        return gate


def _get_task_id(trace: Trace) -> str:
    return "" if trace.task_id is None else str(trace.task_id)


def _grade_batch(suite: Suite, traces: Sequence[Trace]) -> list[Graded]:
    return [trial.graded for trial in suite.examine_batch(traces)]


def _map_remote_block[T](
    function: BatchFunction[T], task_id: str | None, policy_id: str | None, suite: Suite, block: Block
) -> BlockResult[T]:
    return map_block(partial(function, suite.with_policy(policy_id)), suite.index, task_id, block)
