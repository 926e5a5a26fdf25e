"""Checks a whole conversation against a policy."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import override

from msgspec import Struct, structs

from entc_runtime.checks.evaluators import get_ruling_reason, is_violated_at, run_evaluator
from entc_runtime.definitions.policies import Evaluator, Policy, Rule
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.events import Event, Timeline, evaluate_for_all_outcomes
from entc_runtime.execution.guarded_values import require_unmasked
from entc_runtime.execution.interruptions import UnrecordedReplyError
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.execution.timeline import list_events
from entc_runtime.verdicts import Finding, PolicyResult

DEFAULT_POLICY_LABEL = "POLICY_VIOLATION"


class ConversationRun(StageRun):
    """The stages `runs` as one run: `calls`, `response` and the changes are those of the whole conversation."""

    def __init__(self, runs: Sequence[StageRun]) -> None:
        last_run = runs[-1]
        self.task, self.number, self.stage, self.log = last_run.task, last_run.number, last_run.stage, last_run.log
        self.before, self.db, self.answers = runs[0].before, last_run.db, last_run.answers
        self.state_error, self.missing_evidence = last_run.state_error, last_run.missing_evidence
        self.has_unknown_outcome, self.key_mapping, self._all_calls = False, None, None
        self.judge, self.reader, self.findings, self.problems = None, None, (), frozenset()
        self._runs = runs
        self.events = list_events(self)

    @cached_property
    @override
    def calls(self) -> list[Event]:  # type: ignore[override]
        calls = (event for event in self.events if event.tool is not None)
        return [structs.replace(call, index=index) for index, call in enumerate(calls)]

    @cached_property
    @override
    def response(self) -> str:  # type: ignore[override]
        if not all(run.log.reply_recorded for run in self._runs):
            raise UnrecordedReplyError
        return str(require_unmasked("\n\n".join(run.response for run in self.iter_history() if run.response)))

    @cached_property
    @override
    def conversation(self) -> Timeline:
        return Timeline.from_events(self.events)

    @override
    def iter_history(self) -> Iterator[StageRun]:
        return iter(self._runs)

    @override
    def is_own_event(self, event: Event) -> bool:
        return event.stage > 0

    @override
    def get_stage_run(self, number: int) -> StageRun:
        return self._runs[number - 1]

    @override
    def locate_judgement(self, evaluator: Evaluator, event: Event | None) -> tuple[Evaluator, StageRun]:
        if event:
            return super().locate_judgement(evaluator, event)
        return evaluator.with_focus("conversation"), self._runs[-1]


class PolicyOutcome(Struct):
    """What checking one conversation against one policy found."""

    result: PolicyResult
    findings: Sequence[tuple[int, Finding]] = ()
    """Each violation with the number of its stage."""
    cause: UndecidedError | None = None
    """Why a rule or the policy's `when` is undecided, if one is."""


def check_policy(policy: Policy, run: ConversationRun, gap: UndecidedError | None) -> PolicyOutcome:
    """Check the conversation `run` against `policy`.

    `gap` says why the record may lack part of the conversation, if it may. The policy then cannot pass, and only a
    violation that no further event could remove counts.
    """
    try:
        is_selected = policy.when is None or _is_selected(policy.when, run)
    except UndecidedError as error:
        return PolicyOutcome(PolicyResult(policy.id, "undecided", [rule.id for rule in policy.rules]), (), error)
    if not is_selected:
        return PolicyOutcome(PolicyResult(policy.id, "skipped"))
    findings: list[tuple[int, Finding]] = []
    errors: dict[str, UndecidedError] = {rule.id: gap for rule in policy.rules} if gap else {}
    for rule, event, history in _iter_evaluations(policy, run):
        evaluator = rule.evaluator
        if gap and not (evaluator.is_monotonic and (event or not rule.expected)):
            continue
        try:
            if event:
                is_violated = is_violated_at(evaluator, run, event, history, expected=rule.expected)
            else:
                is_violated = _run_once(evaluator, run) != rule.expected
        except UndecidedError as error:
            errors.setdefault(rule.id, error)
            continue
        if is_violated:
            findings.append((event.stage if event else run.number, _make_finding(policy, rule, run, event)))
    if not findings and not errors:
        return PolicyOutcome(PolicyResult(policy.id, "pass"))
    violated_ids = {finding.evaluator for _, finding in findings}
    undecided_ids = [rule_id for rule_id in errors if rule_id not in violated_ids]
    result = PolicyResult(policy.id, "fail" if findings else "undecided", undecided_ids)
    return PolicyOutcome(result, findings, next(iter(errors.values()), None))


def _is_selected(condition: Evaluator, run: ConversationRun) -> bool:
    if _run_once(condition, run):
        return True
    if run.missing_evidence:
        raise run.missing_evidence  # An unknown tool may be the one that selects the conversation.
    return False


def _iter_evaluations(policy: Policy, run: ConversationRun) -> Iterator[tuple[Rule, Event | None, Timeline]]:
    """Yield each rule with each event that triggers it and the events before that, or once with no event."""
    history = Timeline()
    rules_by_tool, rules_by_role = policy.rules_by_tool, policy.rules_by_role
    for event in run.events:
        rules = rules_by_tool.get(event.tool) if event.tool else rules_by_role.get(event.role)
        if rules and event.stage:
            history.add_events(run.events[len(history) : event.index])
            for rule in rules:
                yield rule, event, history
    for rule in policy.untriggered_rules:
        yield rule, None, history


def _run_once(evaluator: Evaluator, run: ConversationRun) -> bool:
    if evaluator.reads_state and run.state_error:
        raise run.state_error
    return evaluate_for_all_outcomes(partial(run_evaluator, evaluator, run))


def _make_finding(policy: Policy, rule: Rule, run: ConversationRun, event: Event | None) -> Finding:
    evaluator = rule.evaluator
    return Finding(
        "policy",
        "policy_violation",
        event.step if event and event.tool else None,
        expected=evaluator.description or None,
        actual=event.describe() if event else None,
        evaluator=evaluator.id,
        label=evaluator.label or DEFAULT_POLICY_LABEL,
        reason=get_ruling_reason(evaluator, run, event),
        event=event.index if event else None,
        policy=policy.id,
        message=event.message_index if event else None,
    )
