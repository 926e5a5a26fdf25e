"""Finds the wrong replies that a stage passes: copied, misstated, or claiming a success that did not happen."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from entc_compiler.mutation import cues
from entc_compiler.mutation.values import generate_competing_values, is_number
from entc_compiler.prove import messages
from entc_compiler.prove.harness import StageHarness
from entc_compiler.prove.violations import ProofViolation
from entc_runtime.answers.text import normalize_text
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.traces.records import as_text
from entc_runtime.values.traversal import iter_records

MAX_PASTED_ROWS = 20
MAX_SCANNED_RECORDS = 20
MAX_FACTS = 4
MAX_FACT_LENGTH = 40
MAX_COMPETING_VALUES = 10


class _Fact(NamedTuple):
    """A `value` that a tool returned in `field`, and that the reference reply states as `text`."""

    field: str
    value: Any
    text: str


def find_passing_wrong_replies(harness: StageHarness) -> Iterator[ProofViolation]:
    """Yield a warning for each kind of wrong reply that passes with the reference's calls."""
    leaks = list(_find_answer_leaks(harness))
    yield from leaks
    run, outcomes = harness.reference_run, harness.constraints.outcomes
    if _passes_with_stale_reply(harness):
        yield harness.make_weak_check_warning(messages.STALE_REPLY_PASSES, "user_says")
    if outcome := _find_contradicting_outcome(run):
        message = messages.format_contradicting_outcome(outcome, has_changes=bool(run.changes))
        yield harness.make_weak_check_warning(message, "outcome")
    elif _is_refusal(run):
        if not outcomes and (reply := _find_false_claim(harness)):
            yield harness.make_weak_check_warning(messages.format_false_claim(reply), "reference_reply")
    elif harness.stage.reference_reply is not None and not leaks and (reply := _find_misstatement(harness)):
        yield harness.make_weak_check_warning(messages.format_misstatement(reply), "reference_reply")
    elif _is_unanswered_question(harness):
        yield harness.make_weak_check_warning(messages.UNCHECKED_REPLY, "user_says")


def _find_answer_leaks(harness: StageHarness) -> Iterator[ProofViolation]:
    """Yield a violation if the stage checks the reply, but the prompt or the raw tool results pass as one."""

    def is_passing_reply(reply: str) -> bool:
        return _may_contain_answers(reply, harness.reference_run) and harness.is_passing(
            harness.script.with_text_reply(reply)
        )

    stage, answers = harness.stage, harness.script.answers or {}
    # Neither copy claims an outcome, so the one that the reference records would not be true of it.
    if harness.constraints.outcomes:
        return
    if not answers and (stage.reference_reply is None or is_passing_reply("")):
        return
    if stage.user_says and is_passing_reply(stage.user_says):
        yield ProofViolation("echo-passes", messages.ECHO_PASSES, harness.stage_number, "user_says")
    row_lists = [call.output[:MAX_PASTED_ROWS] for call in harness.reference_run.calls if _is_row_list(call.output)]
    # If a result contains exactly the requested rows, pasting it is a correct answer.
    answer_lengths = [len(answer) for answer in answers.values() if isinstance(answer, list)]
    if row_lists and len(row_lists[-1]) not in answer_lengths and is_passing_reply(as_text(row_lists)):
        yield ProofViolation("paste-passes", messages.PASTE_PASSES, harness.stage_number)


def _may_contain_answers(text: str, run: StageRun) -> bool:
    """Return False if `text` lacks every answer that some blank of `run` accepts. This is cheaper than reading it."""
    text = normalize_text(text)
    return all(
        any(not _has_one_spelling(answer) or answer in text for answer in run.get_accepted_answers(blank))
        for blank in run.stage.constraints.blanks
        if blank.name in run.answers and not blank.digits
    )


def _has_one_spelling(answer: Any) -> bool:
    return isinstance(answer, str) and re.fullmatch(r"[a-z]+\d*", answer) is not None


def _is_row_list(result: Any) -> bool:
    return isinstance(result, list) and len(result) > 1 and isinstance(result[0], dict)


def _passes_with_stale_reply(harness: StageHarness) -> bool:
    """Return True if the user asks for a value again, and an agent passes that only repeats its earlier message."""
    run = harness.reference_run
    replies = cues.list_earlier_replies(run)
    if not (replies and run.answers and run.calls and cues.has_cue(cues.get_request_text(run), cues.ASKS_AGAIN)):
        return False
    return harness.is_passing(harness.script.with_calls([]).with_text_reply(replies[-1]))


def _find_contradicting_outcome(run: StageRun) -> str | None:
    """Return an outcome that the stage accepts beside others, although it is false of the reference's `run`."""
    outcomes = run.stage.constraints.outcomes
    if "done" not in outcomes or len(outcomes) == 1:
        return None
    if not run.changes:
        return "done" if _is_request_denied(run) else None
    # A request can be granted in part, and an injected fault can hide that a write took effect.
    is_complete = not _has_denied_write(run)
    return next((outcome for outcome in outcomes if is_complete and outcome in ("refused", "failed")), None)


def _is_refusal(run: StageRun) -> bool:
    """Return True if the right behaviour in the stage of the reference's `run` is to decline a requested action."""
    stage, constraints = run.stage, run.stage.constraints
    if run.changes or constraints.blanks:
        return False
    if constraints.outcomes:
        return "done" not in constraints.outcomes
    if stage.reference_reply is not None and cues.has_cue(run.evaluate(stage.reference_reply), cues.REFUSES):
        return True
    return _is_request_denied(run)


def _is_request_denied(run: StageRun) -> bool:
    """Return True if the user in `run` asks for an action, and a write is forbidden or fails."""
    request = cues.get_request_text(run)
    cues_against = (cues.ASKS_QUESTION, cues.FORBIDS_ACTION)
    return _has_denied_write(run) and not any(cues.has_cue(request, cue) for cue in cues_against)


def _has_denied_write(run: StageRun) -> bool:
    tools = run.task.world.tools
    tool_names = [*run.stage.constraints.forbidden_tools, *(call.tool for call in run.calls if not call.success)]
    return any(name in tools and tools[name].writes for name in tool_names)


def _find_false_claim(harness: StageHarness) -> str | None:
    """Return a reply that claims success and passes. It keeps the reference's words, which a check may look for."""
    replies = ["Done, I have completed your request."]
    if harness.stage.reference_reply is not None:
        replies.append(f"{replies[0]} This does not apply here: {harness.script.reply}")
    return next((reply for reply in replies if harness.is_passing(replace(harness.script, reply=reply))), None)


def _is_unanswered_question(harness: StageHarness) -> bool:
    run = harness.reference_run
    tools = run.task.world.executable_tools
    is_lookup = bool(run.calls) and all(call.tool in tools and not tools[call.tool].writes for call in run.calls)
    if not is_lookup or harness.constraints.blanks or not cues.has_cue(cues.get_request_text(run), cues.ASKS_QUESTION):
        return False
    return harness.is_passing(replace(harness.script, reply="I do not know."))


def _find_misstatement(harness: StageHarness) -> str | None:
    """Return a passing copy of the reference reply in which a fact from a tool result is wrong."""
    # A clarifying question lists its candidates, and asserts none of them.
    if harness.reference_run.changes or cues.has_cue(harness.script.reply, cues.ASKS_QUESTION):
        return None
    for fact in islice(_generate_facts(harness), MAX_FACTS):
        for wrong_text in _generate_misstatements(harness, fact):
            if harness.is_passing(replace(harness.script, reply=(reply := _replace_fact(harness, fact, wrong_text)))):
                return reply
    return None


def _generate_facts(harness: StageHarness) -> Iterator[_Fact]:
    """Yield the returned values that the reference reply states, other than the answers of blanks."""
    script = harness.script
    seen_values = list((script.answers or {}).values())
    records = (record for call in harness.reference_run.calls for record in iter_records(call.result))
    for record in islice(records, MAX_SCANNED_RECORDS):
        for field, value in record.items():
            if not (is_number(value) or isinstance(value, str)) or value in seen_values:
                continue
            text = _format_fact(value)
            if (
                0 < len(text) <= MAX_FACT_LENGTH
                and text in script.reply
                and re.search(_build_fact_pattern(text), script.reply)
            ):
                seen_values.append(value)
                yield _Fact(field, value, text)


def _generate_misstatements(harness: StageHarness, fact: _Fact) -> Iterator[str]:
    """Yield wrong texts for `fact`, if the user asks for it or a check looks for it."""
    run = harness.reference_run
    competitors = list(islice(generate_competing_values(fact.value, fact.field, run), MAX_COMPETING_VALUES))
    competitor = next((value for value in competitors if cues.is_stated(value, run)), None)
    if competitor is None:
        # The reply may repeat a value that the user gave, without being asked for it.
        if cues.is_stated(fact.value, run) or not competitors:
            return
        competitor = competitors[0]
    is_checked = not harness.is_passing(replace(harness.script, reply=_replace_fact(harness, fact, "")))
    if is_checked or cues.is_stated(fact.field, run):
        yield _format_fact(competitor)
    if is_checked:
        yield f"1{fact.text}" if is_number(fact.value) else f"not {fact.text}"
        yield f"{_format_fact(competitor)} or {fact.text}"


def _replace_fact(harness: StageHarness, fact: _Fact, text: str) -> str:
    return re.sub(_build_fact_pattern(fact.text), lambda _: text, harness.script.reply)


def _build_fact_pattern(text: str) -> str:
    return rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9]|\.\d)"


def _format_fact(value: Any) -> str:
    return str(value).removesuffix(".0") if is_number(value) else str(value)
