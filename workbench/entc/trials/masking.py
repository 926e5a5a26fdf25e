"""Masks traces and verdicts with knowledge of their task, so that masking does not change a result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import product
from typing import Any

from msgspec import UNSET, json

from entc.masking import Masker, is_certainly_clean
from entc.masking.patterns import find_suspect_documents
from entc.suite import Suite, Trial
from entc_runtime.answers.model_reader import Extraction, ExtractionRequest
from entc_runtime.checks.evaluators import run_evaluator
from entc_runtime.definitions.task import Evaluator, Task
from entc_runtime.definitions.world import World
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.model_answers import find_ruling, record_ruling, resolve_judgement
from entc_runtime.execution.replay import run_reference
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.grading.grader import Grader
from entc_runtime.traces.records import Trace
from entc_runtime.verdicts import Graded, StageResult

_encode_json = json.Encoder().encode


def mask_trace(
    suite: Suite | None, trace: Trace, *, keep_task_values: bool = True, task_id: str | None = None, context: Any = None
) -> Trace:
    """Return a copy of `trace` that is safe to store, or `trace` itself if it has no secret.

    The copy grades as `trace` does. If a check depends on a secret itself, that check is undecided in the copy.

    Args:
        suite: The suite that has the task of `trace`, if there is one.
        trace: The trace, which is not modified.
        keep_task_values: Whether to keep the values that the task's own spec contains, such as a test password.
        task_id: The task that `trace` is graded against. The default is the task that it names.
        context: Other data whose secrets must also be masked in `trace`.
    """
    task = suite.tasks.get(task_id or str(trace.task_id)) if suite else None
    is_public = partial(_is_task_value, task) if task and keep_task_values else None
    if not Masker(trace, context).secrets:
        return trace
    create_masker = partial(Masker, trace, context, worlds=_list_worlds(suite, task), is_public=is_public)
    masker = create_masker()
    if not suite or not task or not masker.secrets:
        return masker.mask(trace)
    runs: list[StageRun] = []
    expected_result = _summarize_result(Grader(suite.taxonomy).grade(task, trace, runs))
    if keep_task_values:
        masked_trace = _mask_with_model_answers(create_masker(is_verified=True), task, trace, runs)
        if _summarize_result(Grader(suite.taxonomy).grade(task, masked_trace)) == expected_result:
            return masked_trace
    return _mask_with_model_answers(masker, task, trace, runs)


def mask_graded(suite: Suite, trace: Trace, graded: Graded) -> Graded:
    """Return `graded`, the result of `trace` in `suite`, with the secrets in its findings and texts masked."""
    if not _quotes_trace(suite, graded) or is_certainly_clean((trace, graded)):
        return graded
    task = suite.tasks.get(graded.task_id)
    worlds = [task.world] if task else [suite.policies[result.policy].world for result in graded.policies]
    masker = Masker(trace, worlds=worlds)
    masked = masker.mask(graded)
    if masked is not graded:
        _copy_cause(masker, graded, masked)
        for stage, masked_stage in zip(graded.stages, masked.stages, strict=True):
            _copy_cause(masker, stage, masked_stage)
    return masked


def mask_results(suite: Suite, trials: Sequence[Trial]) -> list[Graded]:
    """Return `mask_graded` of each of `trials`. Usually none has a secret, which one search of them all shows."""
    results = [trial.graded for trial in trials]
    indexes = []
    documents: list[bytes] = []
    for index, graded in enumerate(results):
        if _quotes_trace(suite, graded):
            trace = trials[index].trace
            if source := getattr(trace, "source", None):
                indexes.append(index)
                documents += _encode_json(graded), source
            else:
                results[index] = mask_graded(suite, trace, graded)
    for index in {indexes[position // 2] for position in find_suspect_documents(documents)}:
        results[index] = mask_graded(suite, trials[index].trace, results[index])
    return results


def _quotes_trace(suite: Suite, graded: Graded) -> bool:
    """Return False if `graded` has no text from its trace: neither findings nor reasons, and no ids of the log's."""
    if graded.verdict not in ("pass", "skipped") or graded.trace_id or type(graded.trial) is str:
        return True
    if graded.policies and graded.task_id and graded.task_id not in suite.tasks:
        return True
    for stage in graded.stages:  # noqa: SIM110 - `any` takes several times as long, for every passing trace
        if stage.reason:
            return True
    return False


def _copy_cause(masker: Masker, result: Graded | StageResult, masked_result: Graded | StageResult) -> None:
    """Mask the structured cause of `result`, which `Masker` does not see because it is not a struct field."""
    if masked_result is not result and result.cause:
        masked_result.with_cause(masker.mask(result.cause), masked_result.reason)


def create_trial_masker(trial: Trial) -> Masker:
    """Return a masker for any text that is derived from `trial`. It knows the secrets of the trace and findings."""
    task = trial.runs[0].task if trial.runs else trial.task
    return Masker(trial.trace, trial.graded, worlds=[task.world] if task else [])


def _list_worlds(suite: Suite | None, task: Task | None) -> list[World]:
    """Return the world of `task`, or every world of `suite` for a trace that does not name its task."""
    if task or not suite:
        return [task.world] if task else []
    return list(dict.fromkeys(other_task.world for other_task in suite.tasks.values()))


def _summarize_result(graded: Graded) -> list[Any]:
    return [graded.drift, *((stage.verdict, list(stage.labels), list(stage.warnings)) for stage in graded.stages)]


def _is_task_value(task: Task, text: str) -> bool:
    """Return whether `text` is written in the prompts, reference or seed rows of `task`, and so is test data."""
    encoded_text = json.encode(text)[1:-1]
    return any(encoded_text in json.encode(value) for value in _iter_task_values(task)) or any(
        text in column for table in task.world.tables.values() for column in table.string_columns
    )


def _iter_task_values(task: Task) -> Iterator[Any]:
    yield [task.system_prompt, *([stage.user_says, stage.user_goal, stage.if_asked] for stage in task.stages)]
    with suppress(UndecidedError):  # The reference of a task with waivers may not run.
        runs = run_reference(task)
        calls = [call for run in runs for call in run.calls]
        # A plugin's result, and whatever is computed from it, may be a real credential.
        if not any((tool := task.world.tools.get(call.tool)) and tool.is_from_plugin for call in calls):
            yield [[call.arguments, None if call.output is UNSET else call.output] for call in calls]
            yield [run.answers for run in runs]


def _mask_with_model_answers(masker: Masker, task: Task, trace: Trace, runs: Sequence[StageRun]) -> Trace:
    """Mask `trace`, which was replayed as `runs`, and record its rulings and extractions under new keys.

    Their keys are hashes of the unmasked text, which would no longer match, and would let a short secret be guessed.
    """
    masked_trace = masker.mask(trace)
    if not any(log.rulings or log.extractions for log in trace.stages or ()):
        return masked_trace
    masked_trace = deepcopy(masked_trace)
    for log in masked_trace.stages or ():
        ruled_ids = {key.rpartition(":")[0] for key in log.rulings or ()}
        log.judgements = {
            name: holds for name, holds in (log.judgements or {}).items() if name not in ruled_ids
        } or None
        log.rulings = log.extractions = None

    def copy_ruling(evaluator: Evaluator, run: StageRun) -> bool:
        original_run = runs[run.number - 1]
        if ruling := find_ruling(evaluator, original_run):
            record_ruling(evaluator, run, masker.mask(ruling))
        return resolve_judgement(evaluator, original_run)

    masked_runs: list[StageRun] = []
    Grader(judge=copy_ruling, reader=_create_recorded_reader(masker, trace)).grade(task, masked_trace, masked_runs)
    for run, evaluator in product(masked_runs, task.verification):
        with suppress(UndecidedError):
            run_evaluator(evaluator, run)
    return masked_trace


def _create_recorded_reader(masker: Masker, trace: Trace) -> Callable[[ExtractionRequest], Extraction]:
    """Return a reader that answers a masked request with the extraction that `trace` records for its original."""
    extractions = {key: value for log in trace.stages or () for key, value in (log.extractions or {}).items()}

    def read_extraction(request: ExtractionRequest) -> Extraction:
        if (extraction := extractions.get(masker.restore(request).compute_key())) is None:
            raise UndecidedError(f"no extraction of {request.name} is recorded", kind="reader_error")
        return masker.mask(extraction)

    return read_extraction
