"""Stores reproductions and verifications: the runs of a failure, and a sealed summary of their results."""

import datetime
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import comb
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field, json

from entc import storage
from entc.corpus.records import Failure, get_record_directory, read_original_trace, sanitize_file_name, to_json_data
from entc.errors import EntcError
from entc.masking import Masker, mask_data
from entc.storage import VersionedDocument
from entc.suite import Suite, Trial
from entc.trials.masking import mask_trace
from entc.trials.sets import TRIAL_ID_KEY
from entc_compiler.util.hashing import hash_json_to_letters
from entc_runtime.checks.evaluators import run_evaluator
from entc_runtime.errors import UndecidedError
from entc_runtime.placeholders import PLACEHOLDER_PATTERN
from entc_runtime.traces.records import Trace, as_text
from entc_runtime.verdicts import Verdict

type EvidenceKind = Literal["reproduction", "verification"]
type EvidenceResult = Literal["verified", "not verified", "steady", "occasional", "undecided", "not reproduced"]
type VerificationResults = dict[str, bool | None]
"""The value of each `verification` evaluator, by id. None means undecided."""

SIGNIFICANCE_LEVEL = 0.05
_SCRIPTED_AGENTS = ("reference", "faulty")


class TrialRecord(Struct, omit_defaults=True):
    """The result of one stored run. The seal covers its encoded keys and their order."""

    verdict: Verdict
    labels: Sequence[str]
    verification: VerificationResults
    reason: str | None
    is_another_failure: bool = False
    """Whether the trial failed with none of the failure record's labels."""


class Evidence(VersionedDocument, tag="entc-evidence", kw_only=True):
    """The summary of one reproduction or verification."""

    kind: EvidenceKind
    failure_id: str
    time: datetime.datetime
    record_digest: str
    task_id: str
    task_version: str
    fixed_by: str | None
    versions: dict[str, Any]
    trace_file: str = field(name="traces")
    """The name of the file, in the same directory, that contains the runs."""
    trials: list[TrialRecord]
    seal: str = ""
    """A checksum of `trials` and the runs, so that editing either invalidates the evidence."""

    def count_trials(self, verdict: Verdict) -> int:
        """Return the number of trials with `verdict`."""
        return sum(trial.verdict == verdict for trial in self.trials)

    @property
    def failure_count(self) -> int:
        """The number of trials in which the recorded failure occurred."""
        return self.count_trials("fail") - self.other_failure_count

    @property
    def other_failure_count(self) -> int:
        """The number of trials that failed with none of the failure record's labels."""
        return sum(trial.is_another_failure for trial in self.trials)

    @property
    def is_scripted(self) -> bool:
        """Whether a scripted agent produced any of the runs."""
        return has_scripted_agent(self.versions)

    @property
    def failed_evaluator_ids(self) -> list[str]:
        """The `verification` evaluators that were false in any trial."""
        results = (result for trial in self.trials for result in trial.verification.items())
        return list(dict.fromkeys(evaluator_id for evaluator_id, value in results if value is False))

    @property
    def is_verified(self) -> bool:
        """Whether a real agent passed the case and all of its `verification` evaluators in every trial."""
        return not self.is_scripted and all(
            trial.verdict == "pass" and set(trial.verification.values()) == {True} for trial in self.trials
        )

    @property
    def result(self) -> EvidenceResult:
        """The overall result. `steady` means a deterministic failure, and `occasional` an intermittent one."""
        if self.kind == "verification":
            return "verified" if self.is_verified else "not verified"
        if self.failure_count:
            return "occasional" if self.count_trials("pass") else "steady"
        return "undecided" if self.count_trials("undecided") else "not reproduced"

    @property
    def summary(self) -> str:
        """The trial counts and the result, on one line."""
        text = f"{self.count_trials('fail')} of {len(self.trials)} failed"
        if self.other_failure_count:
            text += f", {self.other_failure_count} with different labels"
        if undecided_count := self.count_trials("undecided"):
            text += f", {undecided_count} undecided"
        text += f": {self.result}"
        if self.kind == "verification" and self.failed_evaluator_ids:
            text += f" (false: {', '.join(self.failed_evaluator_ids)})"
        return text


class _ActualIdentity(Struct):
    """The fields of a record's `actual` that stored digests cover, in the order in which they are hashed."""

    output: str | None
    trace: str | None
    task: str | None


def has_scripted_agent(versions: Mapping[str, Any] | None) -> bool:
    """Return True if `versions` names an agent that follows the specs' references, and so tests no real agent."""
    agent = (versions or {}).get("agent")
    return any(name in _SCRIPTED_AGENTS for name in (agent if isinstance(agent, list) else [agent]))


def is_statistically_inconclusive(passing: Evidence, earlier: Iterable[Evidence]) -> bool:
    """Return True if `earlier` runs with the same fix and versions failed, and `passing` could be due to chance.

    This is Fisher's exact test. Without it, repeating a verification until it passes would close an intermittent
    failure.
    """
    comparable = [
        evidence
        for evidence in earlier
        if evidence.fixed_by == passing.fixed_by
        and diff_versions(evidence.versions, passing.versions).keys() <= {"spec"}
    ]
    failure_count = sum(evidence.failure_count for evidence in comparable)
    if not passing.versions or not failure_count:
        return False
    trial_count = sum(len(evidence.trials) for evidence in comparable)
    p_value = comb(trial_count, failure_count) / comb(trial_count + len(passing.trials), failure_count)
    return p_value > SIGNIFICANCE_LEVEL


def evaluate_verification(failure: Failure, trial: Trial) -> VerificationResults:
    """Evaluate the `verification` evaluators of the task of `trial`, on the stage in which `failure` occurred."""
    if not trial.task or not trial.runs:
        return {}
    stage_count = len(trial.runs)
    run = trial.runs[min(failure.stage_number or stage_count, stage_count) - 1]
    results: VerificationResults = {}
    for evaluator in trial.task.verification:
        is_undecided = trial.graded.verdict == "undecided" or (run.state_error and evaluator.reads_state)
        try:
            results[evaluator.id] = None if is_undecided else run_evaluator(evaluator, run)
        except UndecidedError:
            results[evaluator.id] = None
    return results


def save_evidence(
    suite: Suite,
    failure: Failure,
    kind: EvidenceKind,
    trials: Sequence[Trial],
    versions: Mapping[str, Any] | None = None,
) -> Evidence:
    """Store `trials`, new runs of one task, as evidence for `failure`, with secrets masked.

    `versions` extends and overrides the versions that the traces record, except that it cannot hide a scripted agent.
    Raises `EntcError` if `trials` is empty.
    """
    if not trials:
        raise EntcError(f"there are no new runs of {failure.failure_id} to grade")
    task_id = trials[0].graded.task_id
    traces = [trial.trace for trial in trials]
    recorded_versions = _merge_versions(traces)
    all_versions = recorded_versions | dict(versions or {})
    if has_scripted_agent(recorded_versions):
        all_versions["agent"] = recorded_versions["agent"]
    now = datetime.datetime.now(datetime.UTC)
    file_stem = f"{kind}-{now:%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
    evidence = Evidence(
        kind=kind,
        failure_id=failure.failure_id,
        time=now,
        record_digest=compute_record_digest(failure),
        task_id=task_id,
        task_version=suite.version(task_id),
        fixed_by=failure.fixed_by,
        versions=all_versions,
        trace_file=f"{file_stem}.jsonl",
        trials=[_build_trial_record(failure, trial) for trial in trials],
    )
    evidence = Masker(traces, worlds=[suite.tasks[task_id].world]).mask(evidence)
    masked_traces = [mask_trace(suite, trace, task_id=task_id, context=all_versions) for trace in traces]
    directory = _get_evidence_directory(suite, failure)
    storage.write_output(directory / evidence.trace_file, json.Encoder().encode_lines(masked_traces))
    evidence.seal = _compute_seal(evidence, directory)
    evidence.save(directory / f"{file_stem}.json")
    return evidence


def load_evidence(suite: Suite, failure: Failure) -> list[Evidence]:
    """Load the evidence of `failure`, oldest first. A summary whose runs are missing or modified is ignored."""
    directory = _get_evidence_directory(suite, failure)
    file_names = {path.name for path in directory.iterdir()} if directory.is_dir() else set()
    summaries = [
        Evidence.load_file(directory / name)
        for name in file_names
        if name.endswith(".json") and name.removesuffix(".json") + ".jsonl" in file_names
    ]
    valid_summaries = (
        evidence
        for evidence in summaries
        if evidence.failure_id == failure.failure_id and evidence.seal == _compute_seal(evidence, directory)
    )
    return sorted(valid_summaries, key=lambda evidence: evidence.time.timestamp())


def read_stored_runs(suite: Suite, failure: Failure, evidence: Evidence) -> Iterator[Trace]:
    """Read the masked traces that `evidence` summarizes, in the order of `evidence.trials`."""
    return suite.traces(_get_evidence_directory(suite, failure) / evidence.trace_file)


def grade_new_runs(
    suite: Suite, failure: Failure, kind: EvidenceKind, task_id: str, traces: Iterable[Trace]
) -> list[Trial]:
    """Select the new runs of `failure` from `traces`, and grade them as runs of `task_id`.

    Raises `EntcError` if `kind` is "verification" and any of the runs is already stored.
    """
    original_trace = read_original_trace(suite, failure) or Trace()
    related_task_ids = {task_id, failure.actual.task or task_id, str(original_trace.task_id)}
    runs = [trace for trace in traces if trace.task_id is None or str(trace.task_id) in related_task_ids]
    run_keys = list(map(_compute_run_key, runs))
    if kind == "verification":
        stored_runs = [original_trace]
        for evidence in load_evidence(suite, failure):
            stored_runs += read_stored_runs(suite, failure, evidence)
        if not set(run_keys).isdisjoint(map(_compute_run_key, stored_runs)):
            raise EntcError(
                f"verification requires fresh runs, and some of these are already stored for {failure.failure_id}; "
                "if they are new but identical, log a distinguishing value, such as `versions` or a time in `metadata`"
            )
    elif (original_key := _compute_run_key(original_trace)) in run_keys:
        # Remove only one copy, because a deterministic failure produces the same trace again.
        del runs[run_keys.index(original_key)]
    return [suite.examine(trace, task_id) for trace in runs]


def compute_record_digest(failure: Failure) -> str:
    """Hash the fields that identify `failure`. Its symptom and root cause can change without affecting the digest."""
    actual = failure.actual
    return hash_json_to_letters([failure.input, _ActualIdentity(actual.output, actual.trace, actual.task)])


def diff_versions(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return the value in `before` and in `after` of each version that differs, with None for a missing value.

    The suffix `_version` is ignored, so `tools_version` is compared with `tools`.
    """
    old, new = ({name.removesuffix("_version"): value for name, value in side.items()} for side in (before, after))
    return {
        name: (old.get(name), new.get(name)) for name in old | new if as_text(old.get(name)) != as_text(new.get(name))
    }


def _build_trial_record(failure: Failure, trial: Trial) -> TrialRecord:
    graded = trial.graded
    # With `expected`, the user has specified what failed, and the labels from grading may not cover it.
    is_identified_by_labels = bool(failure.labels) and not failure.has_expectations
    is_another_failure = (
        graded.verdict == "fail" and is_identified_by_labels and set(failure.labels).isdisjoint(graded.labels)
    )
    verification = evaluate_verification(failure, trial)
    return TrialRecord(graded.verdict, graded.labels, verification, graded.reason, is_another_failure)


def _merge_versions(traces: Iterable[Trace]) -> dict[str, Any]:
    """Merge the `versions` of `traces`. A version that differs between them becomes the list of its values."""
    values_by_name: dict[str, list[Any]] = {}
    for trace in traces:
        for name, value in (trace.versions or {}).items():
            if name != TRIAL_ID_KEY and value not in values_by_name.setdefault(name, []):
                values_by_name[name].append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in values_by_name.items()}


def _get_evidence_directory(suite: Suite, failure: Failure) -> Path:
    return get_record_directory(suite, failure) / sanitize_file_name(failure.failure_id)


def _compute_seal(evidence: Evidence, directory: Path) -> str:
    path = directory / evidence.trace_file
    # The runs are hashed line by line, because git may convert line endings.
    return hash_json_to_letters([evidence.kind, evidence.trials, path.is_file() and path.read_bytes().splitlines()])


def _compute_run_key(trace: Trace) -> str:
    """Encode `trace` for comparison, without its trial number, which may be only its index in the input files."""
    if trial_id := (trace.versions or {}).get(TRIAL_ID_KEY):
        return as_text(trial_id)
    data = mask_data(to_json_data(trace)) | {"task_id": None, "trial": None}
    return PLACEHOLDER_PATTERN.sub("", json.encode(data, order="sorted").decode())
