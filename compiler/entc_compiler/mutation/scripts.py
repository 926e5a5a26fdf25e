"""The script of an agent for each stage of a task, and the trace that the scripts produce."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, override

from msgspec import Struct
from msgspec.structs import replace

from entc_runtime.answers.mentions import mentions
from entc_runtime.definitions.task import Task
from entc_runtime.execution.backend_calls import ScriptLog
from entc_runtime.execution.replay import execute_call, run_reference
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.traces.records import Actor, LoggedCall, Outcome, StageLog, Trace, as_text

OUTCOME_REPLIES: dict[Outcome, str] = {
    "done": "Done.",
    "refused": "I cannot do that.",
    "asked": "Could you clarify your request?",
    "failed": "The request failed.",
}
"""A reply that claims each outcome."""


class ScriptedCall(NamedTuple):
    """One tool call of a script."""

    tool: str
    arguments: Any
    """A dict, or the raw text that a model might have produced."""
    actor: Actor = "agent"

    @classmethod
    def from_call(cls, call: Call) -> Self:
        """Create the scripted call that repeats the executed `call`."""
        return cls(call.tool, call.arguments, call.actor)

    @override
    def __str__(self) -> str:
        prefix = "" if self.actor == "agent" else f"{self.actor}: "
        return f"{prefix}{self.tool}({as_text(self.arguments)})"


class StageScript(Struct, frozen=True):
    """The calls, answers and reply of an agent in one stage."""

    calls: Sequence[ScriptedCall] = ()
    """The calls of every actor, so that their indices are those of `Call.index`."""
    answers: dict[str, Any] | None = None
    """The structured answer for each blank. If None, the grader extracts the answers from `reply`."""
    reply: str = ""
    selected_domain: list[str] | None = None
    selected_tools: list[str] | None = None
    outcome: Outcome | None = None
    """What `reply` claims. It is recorded, so that no model has to read it."""

    def with_calls(self, calls: Sequence[ScriptedCall]) -> StageScript:
        """Return a copy that makes `calls` instead of this script's calls."""
        return replace(self, calls=calls)

    def with_text_reply(self, reply: str) -> StageScript:
        """Return a copy without structured answers, so that the grader extracts them from `reply`."""
        return replace(self, answers=None, reply=reply)

    @property
    def agent_tools(self) -> list[str]:
        """The distinct tools that the agent calls, in order."""
        return list(dict.fromkeys(call.tool for call in self.calls if call.actor == "agent"))

    def with_selections(self, task: Task) -> StageScript:
        """Return a copy that selects exactly the tools that it calls, and their domains in the world of `task`."""
        tools = task.world.tools
        called_tools = self.agent_tools
        domains = dict.fromkeys(tools[name].domain for name in called_tools if name in tools)
        return replace(self, selected_domain=list(domains), selected_tools=called_tools)

    def build_log(self, stage_number: int) -> StageLog:
        """Build the log of stage `stage_number`. It records no results, so grading uses those of the replay."""
        return ScriptLog(
            stage_id=stage_number,
            tool_calls_detail=[LoggedCall(call.tool, call.arguments, actor=call.actor) for call in self.calls],
            agent_response=self.reply,
            selected_domain=self.selected_domain,
            selected_tools=self.selected_tools,
            answers=self.answers,
            outcome=self.outcome,
        )


def build_reference_scripts(task: Task) -> list[StageScript]:
    """Build the script of the reference solution for each stage of `task`."""
    return [_build_reference_script(run) for run in run_reference(task)]


def _build_reference_script(run: StageRun) -> StageScript:
    outcome = next(iter(run.stage.constraints.outcomes), None)
    if run.stage.reference_reply is not None:
        reply = run.evaluate(run.stage.reference_reply)
        # The rules read a `name: value` line without a model, which they may not do for the author's wording.
        if unstated_answers := {name: value for name, value in run.answers.items() if not mentions(reply, value)}:
            reply = f"{reply}\n{format_answers(unstated_answers)}"
    else:
        reply = format_answers(run.answers) if run.answers else OUTCOME_REPLIES[outcome or "done"]
    calls = [ScriptedCall.from_call(call) for call in run.all_calls]
    return StageScript(calls, dict(run.answers) or None, reply, outcome=outcome)


def replace_stage(scripts: Sequence[StageScript], stage_number: int, script: StageScript) -> list[StageScript]:
    """Return a copy of `scripts` with `script` for stage `stage_number`, which counts from 1."""
    return [*scripts[: stage_number - 1], script, *scripts[stage_number:]]


def format_answers(answers: Mapping[str, Any]) -> str:
    """Format `answers` as a reply with one `blank: value` line for each blank."""
    return "\n".join(f"{name}: {_format_answer(answer)}" for name, answer in answers.items()) or OUTCOME_REPLIES["done"]


def _format_answer(answer: Any) -> str:
    return "null" if answer is None else as_text(answer)


def build_unexecuted_trace(task: Task, scripts: Sequence[StageScript]) -> Trace:
    """Build the trace of `scripts` for `task` without executing the calls, so it has no tool results."""
    return Trace(task.id, stages=[script.build_log(number) for number, script in enumerate(scripts, 1)])


def execute_scripts(task: Task, scripts: Sequence[StageScript]) -> Trace:
    """Execute `scripts` in the world of `task`, and return the trace that a live run would record.

    Raises `SpecError` if a tool's own code fails.
    """
    logs = []
    run = None
    for stage_number, script in enumerate(scripts, 1):
        log = script.build_log(stage_number)
        run = StageRun(task, stage_number, log, run)
        log.user_says = run.stage.user_says
        for logged_call in log.tool_calls_detail or ():
            call = execute_call(run, logged_call.tool, logged_call.arguments, logged_call.actor)
            logged_call.success = call.success
            logged_call.result = call.output
        logs.append(log)
    return Trace(task.id, stages=logs)
