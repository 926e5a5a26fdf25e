"""The progress of one trial through the grader: which stage is next, and whether it was interrupted."""

from collections.abc import Sequence

from msgspec import UNSET, Struct, field

from entc_runtime.definitions.task import Task
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.interruptions import INTERRUPTIONS, make_interruption_error
from entc_runtime.execution.replay import check_write_limit, replay_stage
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.grading.policies import PolicyCheck, check_policies
from entc_runtime.traces.conversation import get_role, get_stage_logs
from entc_runtime.traces.records import StageLog, Trace, parse_arguments
from entc_runtime.verdicts import StageResult, Verdict


class PendingTrial(Struct, gc=False):
    """A `trace` that is being graded as a trial of `task`."""

    task: Task
    trace: Trace
    runs: list[StageRun] = field(default_factory=list)
    """The stages that have been replayed."""
    results: list[StageResult] = field(default_factory=list)
    """The results of the stages that have been checked."""
    logs: Sequence[StageLog | None] = ()
    """The log of each stage, or None if it was not reached. Empty if there is an `error`."""
    error: UndecidedError | None = None
    """Why no stage can be graded."""
    ended: str | None = None
    """The `ended` or `stop_reason` that interrupted the last of `runs`."""
    stop_reason: str | None = None
    """Why a generation in one of `runs` was cut off."""
    policy_check: PolicyCheck | None = None
    """The outcome of the task's policies, if it has any."""
    task_verdict: Verdict | None = None
    """The verdict of the task's own checks, if `results` also has that of its policies."""

    def split_stages(self) -> None:
        """Set `logs`, or else `error`."""
        task = self.task
        try:
            logs = get_stage_logs(self.trace, task.prompts, task.history)
            if task.world.tables:
                check_write_limit(task, logs)
            if task.given:
                _ = task.initial_state
        except UndecidedError as error:
            self.error = error
        else:
            self.logs = logs

    def replay_next_stage(self) -> None:
        """Append the run of the next stage to `runs`, and set `ended`."""
        runs = self.runs
        number = len(runs) + 1
        run = replay_stage(self.task, self.logs[number - 1] or StageLog(number), runs[-1] if runs else None)
        runs.append(run)
        if self.stop_reason:
            # The agent may be finishing the work of the stage that was cut off.
            run.state_error = run.state_error or make_interruption_error(self.stop_reason)
        elif run.log.stop_reason in INTERRUPTIONS:
            self.ended = self.stop_reason = run.log.stop_reason
        elif self.trace.ended:
            if _is_interrupted(self.logs, number):
                self.ended = self.trace.ended
        elif not run.response and not run.calls and self._awaits_agent(run):
            self.ended = "unfinished"

    def ends_at_pending_call(self) -> bool:
        """Return whether nothing else ended the conversation, and it ends with a pending call in the last of `runs`."""
        log = self.runs[-1].log
        return _has_pending_call(log) and not self.ended and not any(self.logs[log.stage_id :])

    def apply_policies(self) -> None:
        """Check the stages that were reached against the task's policies, and add the violations to `results`."""
        verdicts = {result.verdict for result in self.results}
        self.task_verdict = "fail" if "fail" in verdicts else "undecided" if "undecided" in verdicts else "pass"
        reached_count = max((number for number, log in enumerate(self.logs, 1) if log), default=0)
        self.policy_check = check = check_policies(self.task.policies, self.trace, self.runs[:reached_count])
        self.results = list(map(check.add_violations, self.runs, self.results, strict=True))

    def _awaits_agent(self, run: StageRun) -> bool:
        """Return whether the conversation ends at the prompt of `run`, or at a pending call of the stage before."""
        log = run.log
        if any(self.logs[log.stage_id :]):
            return False
        if not log.messages:
            return run.previous is not None and _has_pending_call(run.previous.log)
        is_conversation = self.trace.by_turn or bool(self.trace.messages)
        has_only_prompts = all(get_role(message) in ("system", "user") for message in log.messages)
        return is_conversation and has_only_prompts and not log.stop_reason


def _has_pending_call(log: StageLog) -> bool:
    """Return whether `log` records results, but ends with a call that has none."""
    if not log.messages or not log.messages[-1].tool_calls:
        return False
    calls = log.tool_calls_detail or []
    # A harness that stops at arguments that are not JSON has recorded the whole run.
    is_pending = bool(calls) and not calls[-1].answered and parse_arguments(calls[-1].arguments) is not None
    return is_pending and any(call.result is not UNSET for call in calls)


def _is_interrupted(logs: Sequence[StageLog | None], stage_number: int) -> bool:
    """Return whether a trial that ended early did so during or before stage `stage_number`."""
    if any(logs[stage_number:]):
        return False
    log = logs[stage_number - 1]
    if log is None or stage_number == len(logs):
        return True
    if log.cut_short is not None:
        return log.cut_short
    if log.messages:
        last_message = log.messages[-1]
        return get_role(last_message) != "assistant" or bool(last_message.tool_calls) or not last_message.content
    return not log.agent_response
