"""Computes the verdict of a trace. Live runs, recorded traces, proofs and gates all use `Grader`."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from entc_runtime.answers.model_reader import ModelReader
from entc_runtime.definitions.policies import Policy
from entc_runtime.definitions.task import Check, Task
from entc_runtime.errors import Reason, ReasonCode, UndecidedError
from entc_runtime.execution.interruptions import INTERRUPTIONS, make_interruption_error
from entc_runtime.execution.stage_run import Judge, StageRun
from entc_runtime.grading.certainty import filter_certain_violations
from entc_runtime.grading.labels import Taxonomy
from entc_runtime.grading.masked_values import filter_masked_violations, has_masked_values
from entc_runtime.grading.policies import Conversation, PolicyCheck
from entc_runtime.grading.root_cause import explain_failures
from entc_runtime.grading.trials import PendingTrial
from entc_runtime.grading.unrecorded_reply import select_decidable_checks
from entc_runtime.traces.records import Trace, as_text
from entc_runtime.verdicts import Finding, Graded, StageResult

MAX_QUOTED_ERROR_LENGTH = 300

_FAILED_ENDINGS: dict[str | None, tuple[Literal["step_limit", "invalid_message"], str]] = {
    "step_limit": ("step_limit", "step limit"),
    "invalid_message": ("invalid_message", "invalid message"),
}
"""The problem and the reason for each value of `Trace.ended` that is the agent's failure."""


@dataclass(frozen=True)
class Grader:
    """Replays traces, runs their checks, and labels their failures."""

    taxonomy: Taxonomy | None = None
    """Without a taxonomy, a failure has neither root causes nor labels."""
    judge: Judge | None = None
    """Decides the `judge` evaluators that have no recorded judgement."""
    reader: ModelReader | None = None
    """Reads the replies that the rules cannot, unless the trace records the extraction."""
    is_fail_fast: bool = False
    """Whether a stage's checks stop at the first violation. The verdict is the same, but findings are incomplete."""

    def grade(self, task: Task, trace: Trace, runs: list[StageRun] | None = None) -> Graded:
        """Grade `trace` as a trial of `task`. `runs`, an empty list, receives each stage's run before its checks."""
        return self.grade_batch([PendingTrial(task, trace, [] if runs is None else runs)])[0]

    def grade_batch(self, trials: Sequence[PendingTrial]) -> list[Graded]:
        """Return the result of each of `trials`, which do not affect one another.

        Each step runs on all the trials before the next one starts. Its code then stays in the processor's caches,
        which is faster than taking one trial at a time through every step.
        """
        for trial in trials:
            trial.split_stages()
        unfinished = trials
        while unfinished := [trial for trial in unfinished if len(trial.runs) < len(trial.logs)]:
            for trial in unfinished:
                trial.replay_next_stage()
            self._check_latest_stages(unfinished)
        # Failures are explained once the violations are known, because one of those may be the cause.
        for trial in trials:
            if trial.task.policies and not trial.error:
                trial.apply_policies()
        self._explain_results([(run, trial.results[run.number - 1]) for trial in trials for run in trial.runs])
        return [self._complete_trial(trial) for trial in trials]

    def grade_conversation(self, policy: Policy, trace: Trace, runs: list[StageRun] | None = None) -> Graded:
        """Grade `trace` against `policy` alone. Each turn is a stage, whose run is appended to the list `runs`."""
        ((graded, turn_runs),) = self.grade_conversations(policy, (trace,))
        if runs is not None:
            runs += turn_runs
        return graded

    def grade_conversations(self, policy: Policy, traces: Sequence[Trace]) -> list[tuple[Graded, list[StageRun]]]:
        """Return the result of each of `traces` under `policy`, and its runs. It works as `grade_batch` does."""
        conversations = [Conversation.from_trace(policy, trace, self.judge) for trace in traces]
        checks = [conversation.check_policy(policy) for conversation in conversations]
        return [
            (check.annotate_result(self._complete_conversation(conversation, check)), conversation.runs)
            for conversation, check in zip(conversations, checks, strict=True)
        ]

    def grade_stage(
        self, run: StageRun, ended: str | None = None, checks: Sequence[Check[StageRun]] | None = None
    ) -> StageResult:
        """Run `checks`, by default all of the stage's, on `run`, and explain the result.

        `ended` is the `ended` or `stop_reason` that interrupted the stage, if any.
        """
        result = self._check_stage(run, ended, run.stage.checks if checks is None else checks)
        self._explain_results([(run, result)])
        return result

    def _check_latest_stages(self, trials: Sequence[PendingTrial]) -> None:
        """Append the result of the last run of each of `trials` to its `results`."""
        jobs = []
        for trial in trials:
            run = trial.runs[-1]
            if trial.logs[run.number - 1] and trial.trace.ended != "invalidated":
                jobs.append(self._run_checks(run, trial.ended, run.stage.checks, trial.results))
            else:
                run.judge = self.judge
                trial.results.append(_grade_without_checks(trial))
        deque(zip_longest(*jobs), maxlen=0)  # Runs the first check of every trial, then the second, and so on.
        for trial in trials:
            if trial.results[-1].verdict == "fail" and trial.ends_at_pending_call():
                # The agent may have done the missing work after the log ends.
                trial.ended = "unfinished"
                trial.results[-1] = self._check_stage(trial.runs[-1], trial.ended, trial.runs[-1].stage.checks)

    def _check_stage(self, run: StageRun, ended: str | None, checks: Sequence[Check[StageRun]]) -> StageResult:
        results: list[StageResult] = []
        deque(self._run_checks(run, ended, checks, results), maxlen=0)
        return results[0]

    def _run_checks(
        self, run: StageRun, ended: str | None, checks: Sequence[Check[StageRun]], results: list[StageResult]
    ) -> Iterator[None]:
        """Append the verdict and the violations of `run` to `results`. It yields before each of `checks`."""
        run.judge = self.judge
        run.reader = self.reader
        findings: list[Finding] = []
        ended = ended or run.log.stop_reason
        interruption = make_interruption_error(ended) if ended in INTERRUPTIONS else None
        cause = interruption or run.state_error or run.missing_evidence
        if run.has_unknown_outcome:
            cause = cause or next(filter(None, (call.outcome_error for call in run.all_calls)), None)
        is_incomplete = cause is not None
        is_masked = has_masked_values(run) if run.stage.has_negative_checks else None
        if not run.log.reply_recorded:
            checks, reply_error = select_decidable_checks(run, checks)
            cause = cause or reply_error
        for check in checks:
            yield
            try:
                violations = check.find_violations(run)
                if not violations and not is_masked:
                    continue
                if is_masked is None:
                    is_masked = has_masked_values(run)
                if is_masked:
                    violations = filter_masked_violations(run, check, violations)
                if violations and is_incomplete:
                    violations = filter_certain_violations(run, check, violations, is_interrupted=bool(interruption))
            except UndecidedError as error:
                cause = cause or error
                continue
            findings += violations
            if self.is_fail_fast and findings:
                break
        if ended in _FAILED_ENDINGS and not _lacks_recorded_result(run):
            findings.append(_make_ending_finding(ended))
            result = StageResult(run.number, "fail", findings).with_cause(_make_ending_reason(ended, run.number))
        elif findings:
            result = StageResult(run.number, "fail", findings)
        else:
            result = _build_undecided_stage(run, cause) if cause else StageResult(run.number, "pass", ())
        results.append(result)

    def _complete_trial(self, trial: PendingTrial) -> Graded:
        """Return the result of `trial`, whose stages have all been checked."""
        if trial.error:
            return build_undecided_result(trial.task.id, trial.trace, str(trial.error), trial.error.kind)
        graded = self._combine_results(trial.task.id, trial.trace, trial.runs, trial.results)
        if trial.policy_check:
            graded.task_verdict = trial.task_verdict
            trial.policy_check.annotate_result(graded)
        return graded

    def _complete_conversation(self, conversation: Conversation, check: PolicyCheck) -> Graded:
        trace, runs, error = conversation.trace, conversation.runs, conversation.error
        task_id = "" if trace.task_id is None else str(trace.task_id)
        if error:
            return build_undecided_result(task_id, trace, str(error), error.kind)
        if check.results[0].verdict == "skipped":
            return Graded(task_id, trace.trial, "skipped", (), None, 0, (), trace_id=trace.trace_id)
        return self._combine_results(task_id, trace, runs, [check.build_stage_result(run) for run in runs])

    def _explain_results(self, stages: Sequence[tuple[StageRun, StageResult]]) -> None:
        """Add to each result of `stages` the root cause and the labels of a failure, or the warnings of a pass."""
        if self.taxonomy is None:
            return
        if failures := [stage for stage in stages if stage[1].verdict == "fail"]:
            explain_failures(failures, self.taxonomy)
        for run, result in stages:
            if result.verdict == "pass" and (warnings := self.taxonomy.assign_labels(run)):
                result.warnings = warnings
            if run.label_errors and not result.reason:
                result.reason = "; ".join(run.label_errors)

    def _combine_results(self, task_id: str, trace: Trace, runs: list[StageRun], results: list[StageResult]) -> Graded:
        """Return the trial's result: it fails if any stage fails, and is otherwise undecided if any stage is."""
        graded = Graded(task_id, trace.trial, "pass", (), None, 0, results)
        graded.trace_id = trace.trace_id
        first_cause = None
        for result in results:
            run = runs[result.stage_id - 1]
            graded.drift += run.drift
            if result.warnings:
                graded.warnings = _merge_names(graded.warnings, result.warnings)
            if result.verdict == "fail":
                graded.verdict = "fail"
                if result.labels and self.taxonomy and not graded.labels:
                    graded.primary_label = result.labels[0]
                    graded.diagnosis, graded.repair = self.taxonomy.explain_label(result.labels[0], run)
                    if result.root_cause and result.root_cause.blame != "agent":
                        graded.blame = result.root_cause.blame
                graded.labels = _merge_names(graded.labels, result.labels)
            elif result.verdict == "undecided":
                first_cause = first_cause or result.cause
        if graded.verdict == "fail":
            return (
                graded.with_cause(_make_ending_reason(trace.ended, None)) if trace.ended in _FAILED_ENDINGS else graded
            )
        if first_cause is None:
            return graded
        graded.verdict = "undecided"
        text = f"stage {first_cause.stage}: {first_cause}"
        if trace.ended and trace.error:
            text += f": {as_text(trace.error)[:MAX_QUOTED_ERROR_LENGTH]}"
        return graded.with_cause(first_cause, text)


def build_undecided_result(task_id: str, trace: Trace, message: str, code: ReasonCode = "other") -> Graded:
    """Return the result of a `trace` of which no stage can be graded, with `message` and `code` as its reason."""
    graded = Graded(
        task_id, trace.trial, "undecided", labels=(), primary_label=None, drift=0, stages=(), trace_id=trace.trace_id
    )
    return graded.with_cause(Reason(code, message))


def _grade_without_checks(trial: PendingTrial) -> StageResult:
    """Return the result of the last run of `trial`, if that stage was not reached or the trace is invalidated."""
    run, ended = trial.runs[-1], trial.ended
    if trial.trace.ended == "invalidated":
        return _build_undecided_stage(run, make_interruption_error(trial.trace.ended))
    run.record_expected_answers()
    if ended in INTERRUPTIONS:
        return _build_undecided_stage(run, make_interruption_error(ended))
    if run.missing_evidence and _lacks_recorded_result(run):
        return _build_undecided_stage(run, run.missing_evidence)
    findings = [Finding("trace", "not_reached", None, f"stage {run.number}", None)]
    if not ended:
        return StageResult(run.number, "fail", findings)
    if not any(result.reason_code == ended for result in trial.results):
        findings.append(_make_ending_finding(ended))
    return StageResult(run.number, "fail", findings).with_cause(_make_ending_reason(ended, run.number))


def _build_undecided_stage(run: StageRun, cause: UndecidedError) -> StageResult:
    return StageResult(run.number, "undecided", findings=()).with_cause(cause.to_reason(run.number))


def _lacks_recorded_result(run: StageRun) -> bool:
    """Return whether the agent made a call that the task could not answer, and so may have been unable to finish."""
    return run.missing_evidence is not None and run.missing_evidence.kind == "unknown_outcome"


def _make_ending_finding(ended: str | None) -> Finding:
    problem, message = _FAILED_ENDINGS[ended]
    return Finding("trace", problem, None, expected="a reply", actual=message)


def _make_ending_reason(ended: str | None, stage: int | None) -> Reason:
    code, message = _FAILED_ENDINGS[ended]
    return Reason(code, message, stage=stage)


def _merge_names(names: Sequence[str], new_names: Sequence[str]) -> Sequence[str]:
    return list(dict.fromkeys([*names, *new_names])) if names else new_names
