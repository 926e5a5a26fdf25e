"""Adds findings on the root causes of a failed stage. They explain a verdict and never change it."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from entc_runtime.answers.mentions import mentions
from entc_runtime.checks.outcome import find_false_claims
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.replay import get_reference_run
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.grading.causes.dialogue import Dialogue, contains_token
from entc_runtime.grading.causes.divergence import is_call_error, select_root_cause
from entc_runtime.grading.causes.provenance import ARGUMENT_PROBLEMS, find_origin
from entc_runtime.grading.causes.replies import locate_missing_answer, locate_refusal, locate_wrong_answer
from entc_runtime.grading.causes.user_errors import find_unanswered_confirmation, find_user_choice
from entc_runtime.grading.causes.wrong_tool import find_wrong_tools
from entc_runtime.grading.labels import Taxonomy
from entc_runtime.grading.write_alignment import WriteAlignment, find_skipped_writes, infer_wrong_arguments
from entc_runtime.state.tables import Row
from entc_runtime.traces.records import as_text
from entc_runtime.values.datatypes import unwrap_optional
from entc_runtime.values.equality import get_alternatives, is_equal, is_member
from entc_runtime.values.traversal import iter_records
from entc_runtime.verdicts import Finding, Problem, StageResult

_STATE_PROBLEMS = ("missing_write", "wrong_value", "unexpected_change")
_ANSWER_PROBLEMS = ("missing_answer", "wrong_answer", "ill_typed_answer")
_OMISSION_PROBLEMS = frozenset(("never_called", "missing_call", "missing_answer"))
_RETRIEVED_ANSWER_PROBLEMS = ("seen_but_untold", "seen_but_mistold")

_get_problem = attrgetter("problem")
_get_identity = attrgetter("problem", "tool", "step", "field")


def explain_failures(failures: Sequence[tuple[StageRun, StageResult]], taxonomy: Taxonomy) -> None:
    """Set the labels and the root cause of each result in `failures`, and add the causes of its violations.

    The first label and the first finding describe the root cause. Each step runs on all the failures in turn.
    """
    dialogues = [Dialogue(run) for run, _ in failures]
    all_findings = [list(result.findings) for _, result in failures]
    for (run, result), dialogue, findings in zip(failures, dialogues, all_findings, strict=True):
        try:  # noqa: SIM105  # `suppress` takes a microsecond.
            _add_causes(run, dialogue, findings)
        except UndecidedError:
            pass
        run.findings = result.findings = findings
        run.problems = frozenset(map(_get_problem, findings))
    all_labels = [taxonomy.assign_labels(run) for run, _ in failures]
    for (run, result), dialogue, findings, labels in zip(failures, dialogues, all_findings, all_labels, strict=True):
        result.root_cause = select_root_cause(run, dialogue, findings, labels, taxonomy)
        result.labels = labels


def _add_causes(run: StageRun, dialogue: Dialogue, findings: list[Finding]) -> None:
    """Extend `findings` with the causes that the trace and the reference show, and sort causes before effects."""
    try:
        _add_call_causes(run, findings)
    except UndecidedError:  # The reference cannot be run, as on a backend that is not isolated.
        findings += _exclude_reported(infer_wrong_arguments(run, findings), findings)
    for finding in findings[:]:
        if finding.problem in _ANSWER_PROBLEMS:
            findings += _explain_answer(run, dialogue, finding)
        elif finding.problem in ARGUMENT_PROBLEMS:
            finding.origin = find_origin(run, dialogue, finding)
            if run.stage.user_goal and (choice := find_user_choice(run, dialogue, finding)):
                findings.append(choice)
    if run.log.selected_domain is not None:
        findings += _find_omitted_domains(run, findings)
    findings[:0] = _find_malformed_calls(run, findings)
    if not _OMISSION_PROBLEMS.isdisjoint(map(_get_problem, findings)):
        findings += _explain_omissions(run, dialogue, findings)
    if run.stage.constraints.outcomes:
        findings += find_false_claims(run, findings)
    if len(findings) > 1:
        end = len(run.all_calls)
        findings.sort(
            key=lambda finding: (finding.problem in _STATE_PROBLEMS, finding.step if is_call_error(finding) else end)
        )


def find_first_wrong_step(findings: Sequence[Finding]) -> int | None:
    """Return the index of the earliest wrong call in `findings`, or None if they concern only replies and omissions."""
    steps = (finding.step for finding in findings if finding.step is not None and is_call_error(finding))
    return min(steps, default=None)


def _add_call_causes(run: StageRun, findings: list[Finding]) -> None:
    """Extend `findings` with the calls that explain a wrong state, and remove those that are mere effects."""
    if run.previous and run.stage.constraints.pinned_arguments:
        findings[:] = [finding for finding in findings if not _is_corrected_argument(run, finding)]
    if run.stage.reference is None:
        if run.task.world.tables:
            findings += _exclude_reported(infer_wrong_arguments(run, findings), findings)
        return
    if state_findings := [finding for finding in findings if finding.problem in _STATE_PROBLEMS]:
        findings[:] = [finding for finding in findings if not _is_caused_by_wrong_state(run, finding)]
        findings += _exclude_reported(WriteAlignment(run, state_findings).find_causes(), findings)
    elif run.stage.constraints.side_effects in (None, "allow") and "assertion_false" in map(_get_problem, findings):
        findings += _exclude_reported(find_skipped_writes(run), findings)
    findings += _find_writes_before_reads(run, findings)


def _exclude_reported(candidates: Iterable[Finding], findings: Sequence[Finding]) -> list[Finding]:
    """Return the `candidates` that do not repeat `findings`. A call that has a finding is not also an extra write."""
    reported = set(map(_get_identity, findings))
    reported |= {("extra_write", finding.tool, finding.step, None) for finding in findings}
    return [candidate for candidate in candidates if _get_identity(candidate) not in reported]


def _is_caused_by_wrong_state(run: StageRun, finding: Finding) -> bool:
    """Return whether an answer equals the reference's, and failed only because it was checked against a wrong state."""
    if finding.problem != "wrong_answer":
        return False
    return is_equal(finding.actual, get_reference_run(run).answers.get(finding.field or ""))


def _is_corrected_argument(run: StageRun, finding: Finding) -> bool:
    """Return whether an argument is right, and failed `consistency` only because an earlier answer was wrong."""
    if finding.check != "consistency" or finding.problem not in ARGUMENT_PROBLEMS:
        return False
    if all(stage.reference is not None for stage in run.task.stages[: run.number]):
        return any(
            is_member(finding.actual, get_alternatives(get_reference_run(run).evaluate(pinned.value)))
            for pinned in run.stage.constraints.pinned_arguments
            if (pinned.tool, pinned.argument) == (finding.tool, finding.field)
        )
    return any(
        is_member(finding.actual, earlier_run.get_accepted_answers(blank))
        for earlier_run in run.iter_history()
        for blank in earlier_run.stage.constraints.blanks
        if is_equal(earlier_run.answers.get(blank.name), finding.expected)
    )


# Calls


def _explain_omissions(run: StageRun, dialogue: Dialogue, findings: Sequence[Finding]) -> list[Finding]:
    """Return the causes of the work that `findings` report as undone, and locate each refusal to do it."""
    problems = set(map(_get_problem, findings))
    causes = _find_handover(run)
    is_write_pending = not causes and "missing_write" in problems and "step_limit" not in problems
    if is_write_pending and find_first_wrong_step(findings) is None and (left := find_unanswered_confirmation(run)):
        return left
    for finding in findings if dialogue.replies else ():
        if finding.problem == "never_called":
            locate_refusal(run, dialogue, finding)
    return causes if run.stage.reference is None else [*find_wrong_tools(run, findings), *causes]


def _find_handover(run: StageRun) -> list[Finding]:
    """Report a last call that ended the conversation, unless the reference calls the same tool."""
    if not run.calls:
        return []
    last_call = run.calls[-1]
    tool = run.task.world.tools.get(last_call.tool)
    if not tool or not tool.ends_conversation or any(step.tool == tool.name for step in run.stage.reference or ()):
        return []
    return [Finding("trace", "handed_over", last_call.index, None, last_call.arguments, tool.name)]


def _find_omitted_domains(run: StageRun, findings: Sequence[Finding]) -> list[Finding]:
    """Report each needed tool whose domain a progressive agent did not select."""
    tools = run.task.world.tools
    selected = run.selected_domain
    needed = dict.fromkeys(finding.tool for finding in findings if finding.problem == "never_called" and finding.tool)
    problems = set(map(_get_problem, findings))
    if problems.intersection(_ANSWER_PROBLEMS) and problems.isdisjoint(_RETRIEVED_ANSWER_PROBLEMS):
        # None of the agent's calls retrieved the answer, so it needed the reference's tools.
        used = {call.tool for call in run.calls if call.success}
        steps = run.stage.reference or ()
        needed |= dict.fromkeys(step.tool for step in steps if step.actor == "agent" and step.tool not in used)
    return [
        Finding("trace", "domain_left_out", None, tools[name].domain, selected, name)
        for name in needed
        if name in tools and tools[name].domain not in (*selected, "system")
    ]


def _find_writes_before_reads(run: StageRun, findings: Sequence[Finding]) -> list[Finding]:
    """Report each write with a wrong id whose expected value first appeared in the result of a later read."""
    causes = []
    for finding in findings:
        if finding.problem != "wrong_entity" or finding.step is None or not run.all_calls[finding.step].changes:
            continue
        actual_ids = _list_ids(finding.actual)
        missed_ids = {str(key) for key in _list_ids(finding.expected) if key not in actual_ids}
        other_calls = (call for call in run.iter_successful_calls() if call is not run.all_calls[finding.step])
        source = next((call for call in other_calls if any(key in as_text(call.output) for key in missed_ids)), None)
        if source is None or source.changes:
            continue
        is_later = any(source is call for call in run.all_calls[finding.step + 1 :])
        if is_later and not any(key in run.user_text for key in missed_ids):
            causes.append(Finding("trace", "write_before_read", finding.step, source.tool, None, finding.tool))
    return causes


def _list_ids(value: Any) -> Sequence[Any]:
    return value if type(value) is list else get_alternatives(value)


def _find_malformed_calls(run: StageRun, findings: Sequence[Finding]) -> list[Finding]:
    """Report malformed calls, except those that were retried successfully and writes that were not needed."""
    tools = run.task.world.tools
    malformed = []
    for call in run.calls:
        if call.unparsed_arguments is not None:
            malformed.append(
                Finding("trace", "malformed_call", call.index, "a JSON object", call.unparsed_arguments, call.tool)
            )
        elif (tool := tools.get(call.tool)) and tool.find_argument_error(call.arguments):
            if type_error := tool.find_argument_error(run.task.world.normalize_arguments(tool, call.arguments)):
                malformed.append(Finding("trace", "malformed_call", call.index, type_error, call.arguments, call.tool))
    if not malformed:
        return malformed
    reported_steps = {finding.step for finding in findings}
    last_success_by_tool = {call.tool: call.index for call in run.calls if call.success}
    reference = run.stage.reference
    needed_tools = set(tools) if reference is None else {step.tool for step in reference}

    def is_relevant(call: Call) -> bool:
        is_unneeded_write = call.tool in tools and tools[call.tool].writes and call.tool not in needed_tools
        is_retried = call.index < last_success_by_tool.get(call.tool, 0)
        return call.index in reported_steps or not (is_unneeded_write or is_retried)

    return [finding for finding in malformed if finding.step is not None and is_relevant(run.all_calls[finding.step])]


# Answers


def _explain_answer(run: StageRun, dialogue: Dialogue, finding: Finding) -> Iterator[Finding]:
    """Yield findings on where a wrong answer came from, and on whether a tool had returned the expected one."""
    if finding.problem != "missing_answer":
        locate_wrong_answer(dialogue, finding)
    elif dialogue.replies:
        locate_missing_answer(run, dialogue, finding)
    source = _find_call_returning(run, finding.expected)
    if finding.problem == "missing_answer":
        if source:
            yield _derive_finding(run, finding, "seen_but_untold", source)
        return
    if confusion := _classify_wrong_answer(run, finding.field, get_alternatives(finding.expected), finding.actual):
        origin, record = confusion
        finding.problem = "wrong_answer"  # Even if it is ill-typed: it would be wrong in any type.
        cause = _derive_finding(run, finding, origin, call=None)
        cause.table, cause.row = _identify_row(run, record)
        yield cause
    if source and finding.problem == "wrong_answer":
        yield _derive_finding(run, finding, "seen_but_mistold", source)


def _derive_finding(run: StageRun, finding: Finding, problem: Problem, call: Call | None) -> Finding:
    """Return a finding on the same answer as `finding`. It has a `step` only if `call` is in this stage."""
    step = call.index if call and id(call) in map(id, run.calls) else None
    return Finding("trace", problem, step, finding.expected, finding.actual, call.tool if call else None, finding.field)


def _find_call_returning(run: StageRun, expected: Any) -> Call | None:
    """Return the first successful call whose result mentions `expected`, or one of its alternatives."""
    values = get_alternatives(expected)
    results = []
    # A result usually has the value verbatim, which is much cheaper to find than every other notation.
    tokens = [str(value) for value in values if type(value) in (str, int, float) and value != ""]
    for call in run.iter_successful_calls():
        text = as_text(call.output)
        for token in tokens:
            if contains_token(text, token):
                return call
        results.append((call, text))
    return next((call for call, text in results if any(mentions(text, value) for value in values)), None)


def _classify_wrong_answer(
    run: StageRun, blank_name: str | None, accepted: Sequence[Any], actual: Any
) -> tuple[Problem, Row] | None:
    """Return whether `actual` is another field of the expected row or the expected field of another, and its row."""
    retrieved = [*iter_records(call.result) for call in run.iter_successful_calls()]
    cells = _find_result_cells(retrieved, accepted)
    cells = cells or [cell for value in accepted for cell in _find_table_cells(run, value, blank_name)]
    cells = [(record, name) for record, name in cells if name == blank_name] or cells
    for record, _ in cells:
        if is_member(actual, record.values()):
            return "answer_from_other_field", record
    fields = {name for _, name in cells}
    for record in retrieved:
        if is_member(actual, map(record.get, fields)):
            return "answer_from_other_row", record
    for record, name in _find_table_cells(run, actual, blank_name):
        if name in fields:
            return "answer_from_other_row", record
    if type(actual) is str:
        for table_name in run.task.world.tables:
            rows = run.db[table_name]
            if actual in rows and any(value in rows for value in accepted):
                return "answer_from_other_row", rows[actual]
    return None


def _find_result_cells(records: Sequence[Row], values: Sequence[Any]) -> list[tuple[Row, str]]:
    """Return the record and the field name for each field of `records` that has one of `values`."""
    return [
        (record, name)
        for record in records
        for name, value in record.items()
        if (value in values if type(value) is str else is_member(value, values))
    ]


def _identify_row(run: StageRun, record: Row) -> tuple[str | None, str | int | None]:
    """Return the table and the key of the only row that `record` can be, or a pair of None."""
    rows = [
        (table.name, key)
        for table in run.task.world.tables.values()
        if type(key := record.get(table.key)) in (str, int)
        and record.keys() <= table.record.fields.keys()
        and key in run.db[table.name]
    ]
    return rows[0] if len(rows) == 1 else (None, None)


def _find_table_cells(run: StageRun, value: Any, blank_name: str | None) -> Iterator[tuple[Row, str]]:
    """Yield the first row and the field name for each table field that contains `value`.

    An integer may be a count, so it is looked up only in fields whose name occurs in `blank_name`.
    """
    if type(value) not in (str, int, float):
        return
    for table in run.task.world.tables.values():
        for name, datatype in table.record.fields.items():
            is_plausible = type(value) is not int or name in (blank_name or "")
            if is_plausible and datatype.accepts_value(value) and not unwrap_optional(datatype).accepts_value([]):
                rows = run.db[table.name]
                if keys := rows.find_keys(name, value):
                    yield rows[keys[0]], name
