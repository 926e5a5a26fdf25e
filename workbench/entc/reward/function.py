"""Adapts a compiled suite to TRL's GRPO trainer: prompts, tool environments and a reward function."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from keyword import iskeyword
from typing import Any, Literal

from msgspec import ValidationError, convert

from entc.errors import EntcError
from entc.suite import Suite
from entc.suite.tool_schemas import JsonSchema, build_tool_schema
from entc.traces.transcript import TranscriptTurn, build_chat_messages, format_answers, get_reference_runs, list_turns
from entc_compiler.util.text import quote_value
from entc_runtime.checks.outcome import OUTCOMES
from entc_runtime.definitions.task import Stage, Task
from entc_runtime.definitions.world import Tool, World
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.replay import execute_call, replay_stage
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.grading.policies import grade_stage_by_policies
from entc_runtime.traces.conversation import get_role, get_stage_logs, read_messages
from entc_runtime.traces.records import Message, StageLog, Trace, as_text, extract_reply
from entc_runtime.verdicts import Verdict

type Chat = str | Sequence[Mapping[str, Any]]
"""A prompt or a completion as TRL passes it: text, or chat messages."""

_PYTHON_TYPES_BY_JSON_TYPE = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict}
_RESERVED_METHOD_NAMES = ("reset", "get_reward")
_DOCSTRING_SECTION_PATTERN = re.compile(r"(Args|Returns|Raises|\((?i:choices)):")
_OUTCOME_LINE_PATTERN = re.compile(r"(?im)^[ *_`-]*outcome[ *_`]*[:：](.*)$")
_OUTCOME_TEMPLATE = "outcome: <done, refused, asked (you need more from me) or failed>"


class _MessageWithUncheckedCalls(Message, gc=False):
    tool_calls: list[Any] | None = None


@dataclass(frozen=True)
class Reward:
    """A reward function that scores a pass as 1 and a failure as 0.

    Tool calls are replayed, and the tool results in a completion are ignored.
    """

    suite: Suite
    undecided: float | None = 0.0
    """The score of an undecided completion. TRL gives None no gradient, which lets a policy hedge without penalty."""
    __name__ = "entc"  # TRL logs a reward under its function's name.

    def __call__(
        self,
        prompts: Sequence[Chat],
        completions: Sequence[Chat],
        task_id: Sequence[str] | None = None,
        stage_id: Sequence[int | None] | None = None,
        **_: Any,
    ) -> list[float | None]:
        """Return the score of each completion.

        Args:
            prompts: The prompt of each completion.
            completions: The policy's outputs.
            task_id: The task of each completion.
            stage_id: The stage of each completion. Without one, prompt and completion are graded as a complete trial.

        Raises:
            EntcError: `task_id` is missing, a task or a stage is unknown, or a completion is not text or messages.
        """
        if task_id is None:
            raise EntcError("the dataset requires a `task_id` column; `Reward.prompts()` returns rows that have one")
        scores = {"pass": 1.0, "fail": 0.0, "undecided": self.undecided}
        rollouts = zip(prompts, completions, task_id, stage_id or [None] * len(task_id), strict=True)
        return [scores[self._grade_rollout(*rollout)] for rollout in rollouts]

    def prompts(self, task_ids: Iterable[str] | None = None) -> list[dict[str, Any]]:
        """Return a dataset row for each stage of `task_ids`, by default of every task.

        A row's prompt contains the earlier stages as the reference solution executes them. A rollout has no simulated
        user, so a task's rows end before its first stage with a `user_goal`. Each request asks for `name: value`
        lines, which are graded without a model.

        Raises:
            EntcError: A task is unknown, or there are no rows.
        """
        tasks = map(self.suite.get_task, self.suite.tasks if task_ids is None else task_ids)
        rows = [row for task in tasks for row in _build_prompt_rows(task, self._has_outcomes)]
        if not rows:
            raise EntcError("there are no prompts: no selected task can run without a simulated user")
        return rows

    def environments(self) -> dict[str, Callable[[], object]]:
        """Return TRL's `environment_factory`: for each world id, a class whose methods are the world's tools.

        Raises:
            EntcError: The name of a tool or of a parameter is not valid for a method.
        """
        worlds = {task.world.id: task.world for task in self.suite.tasks.values()}
        return {world_id: _build_environment_class(self.suite, world) for world_id, world in worlds.items()}

    @cached_property
    def _has_outcomes(self) -> bool:
        """Whether any stage checks `outcome`. Then every prompt asks for it, so that asking reveals no refusal."""
        return any(stage.constraints.outcomes for task in self.suite.tasks.values() for stage in task.stages)

    def _grade_rollout(self, prompt: Chat, completion: Chat, task_id: str, stage_id: int | None) -> Verdict:
        task = self.suite.get_task(task_id)
        try:
            messages = _parse_messages(completion, "assistant")
        except ValidationError as error:
            if _is_valid_except_for_tool_calls(completion):
                return "fail"  # A malformed call, such as one without a name, must not abort the training.
            raise EntcError(f"a completion must be text or a list of chat messages: {error}") from None
        if stage_id is None:
            return self._grade_trial(task, _parse_messages(prompt, "user") + messages)
        previous_run = _get_previous_reference_run(task, stage_id)
        log = read_messages(stage_id, [Message("user", task.stages[stage_id - 1].user_says), *messages])
        self._move_outcome_line(task, log)
        run = replay_stage(task, log, previous_run)
        verdict = self.suite.grader.grade_stage(run).verdict
        return grade_stage_by_policies(run) if verdict == "pass" and task.policies else verdict

    def _grade_trial(self, task: Task, messages: list[Message]) -> Verdict:
        try:
            logs = [log for log in get_stage_logs(Trace(messages=messages), task.prompts, task.history) if log]
        except UndecidedError:
            return "undecided"
        for log in logs:
            self._move_outcome_line(task, log)
        return self.suite.grade(Trace(task.id, stages=logs)).verdict

    def _move_outcome_line(self, task: Task, log: StageLog) -> None:
        """Move the `outcome:` line of the reply in `log` to `log.outcome`.

        No outcome is recorded if the lines conflict.
        """
        stage = task.stages[log.stage_id - 1]
        # A reader is preferred, because it notices a reply that contradicts its own line.
        if not _can_report_outcome(stage) or (self.suite.grader.reader and stage.constraints.outcomes):
            return
        reply = extract_reply(log.agent_response or "")
        claims = {claim.strip(" *_`.\r").lower() for claim in _OUTCOME_LINE_PATTERN.findall(reply)}
        if len(claims) == 1 and claims.issubset(OUTCOMES):
            log.outcome = next(outcome for outcome in OUTCOMES if outcome in claims)
            log.agent_response = _OUTCOME_LINE_PATTERN.sub("", reply).strip()


def _build_prompt_rows(task: Task, has_outcomes: bool) -> Iterator[dict[str, Any]]:
    history = [
        TranscriptTurn("user" if message.role == "user" else "assistant", as_text(message.content))
        for message in task.history
    ]
    for run in get_reference_runs(task):
        if run.stage.user_goal:
            return
        asks_for_outcome = has_outcomes and _can_report_outcome(run.stage)
        request = TranscriptTurn("user", _format_request(run.stage, asks_for_outcome))
        prompt = build_chat_messages([*history, request], task.system_prompt)
        yield {"prompt": prompt, "task_id": task.id, "stage_id": run.number, "environment": task.world.id}
        if run.stage.reference is None:
            return
        outcome = {"outcome": next(iter(run.stage.constraints.outcomes), "done")} if asks_for_outcome else {}
        lines = filter(None, (run.evaluate(run.stage.reference_reply), format_answers(run.answers | outcome)))
        history += [request, *list_turns(run)[1:], TranscriptTurn("assistant", "\n".join(lines) or "Done.")]


def _format_request(stage: Stage, asks_for_outcome: bool) -> str:
    """Return the request of `stage`, followed by the lines that the reply should end with."""
    lines = [f"{blank.name}: <{blank.description or 'value'}>" for blank in stage.constraints.blanks]
    if asks_for_outcome:
        lines.append(_OUTCOME_TEMPLATE)
    if not lines:
        return stage.user_says
    # Prose can make an answer unclear to the rules, so it is allowed only where a check may need it.
    is_prose_unchecked = stage.constraints.blanks and not stage.constraints.conditions
    instruction = "Reply with only these lines" if is_prose_unchecked else "End your reply with these lines"
    return "\n".join([f"{stage.user_says}\n\n{instruction}, replacing each <...> with one value:", *lines])


def _can_report_outcome(stage: Stage) -> bool:
    return all(blank.name.lower() != "outcome" for blank in stage.constraints.blanks)


def _get_previous_reference_run(task: Task, stage_id: int) -> StageRun | None:
    if stage_id == 1:
        return None
    reference_runs = get_reference_runs(task)
    if not 1 < stage_id <= len(reference_runs):
        raise EntcError(f"invalid `stage_id` {stage_id}: the reference of {task.id} does not reach that stage")
    return reference_runs[stage_id - 2]


def _parse_messages(chat: Chat, default_role: str) -> list[Message]:
    """Return the messages of `chat` without tool results. Text becomes one message from `default_role`."""
    messages = [Message(default_role, chat)] if isinstance(chat, str) else convert(chat, list[Message])
    return [message for message in messages if get_role(message) != "tool"]


def _is_valid_except_for_tool_calls(completion: Chat) -> bool:
    try:
        convert(completion, list[_MessageWithUncheckedCalls])
    except ValidationError:
        return False
    return True


def _build_environment_class(suite: Suite, world: World) -> type:
    def reset(self: Any, task_id: str, stage_id: int | None = None, **_: Any) -> None:
        task = suite.get_task(task_id)
        stage_number = stage_id or 1
        previous_run = _get_previous_reference_run(task, stage_number)
        self._run = StageRun(task, stage_number, StageLog(stage_number), previous_run)

    tools = [tool for tool in world.tools.values() if tool.actor == "agent"]
    for tool in tools:
        if (name := _find_unsupported_name(tool)) is not None:
            raise EntcError(f"TRL cannot expose {tool.name} with the name {quote_value(name)}; rename it in {world.id}")
    tool_methods = {tool.name: _build_tool_method(tool) for tool in tools}
    return type("Environment", (), {"reset": reset} | tool_methods)


def _find_unsupported_name(tool: Tool) -> str | None:
    """Return the name of `tool`, or of one of its parameters, that an environment's method cannot have."""
    if tool.name in _RESERVED_METHOD_NAMES or tool.name.startswith("_"):
        return tool.name
    parameter_names = (parameter.name for parameter in tool.params)
    return next(
        (name for name in parameter_names if not name.isidentifier() or iskeyword(name) or name == "self"), None
    )


def _build_tool_method(tool: Tool) -> Callable[..., str]:
    """Return a method that calls `tool`. TRL derives the tool's schema from the signature and the docstring."""

    def call_tool(self: Any, /, **arguments: Any) -> str:
        return as_text(execute_call(self._run, tool.name, arguments).output)

    schema = build_tool_schema(tool)["function"]["parameters"]
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    annotations = {}
    docstring_lines = [_escape_section_markers(tool.description or tool.name), "", "Args:"]
    for name, parameter_schema in schema["properties"].items():
        annotations[name] = _build_annotation(parameter_schema)
        default = inspect.Parameter.empty if name in schema["required"] else None
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotations[name])
        )
        docstring_lines.append(f"    {name}: {_escape_section_markers(_describe_parameter(name, parameter_schema))}")
    call_tool.__name__ = tool.name
    call_tool.__doc__ = "\n".join(docstring_lines)
    call_tool.__annotations__ = annotations
    call_tool.__dict__["__signature__"] = inspect.Signature(parameters)
    return call_tool


def _escape_section_markers(text: str) -> str:
    """Return `text` with a dash for the colon of each marker that transformers parses, such as `Returns:`."""
    return _DOCSTRING_SECTION_PATTERN.sub(r"\1 -", text)


def _describe_parameter(name: str, schema: JsonSchema) -> str:
    description = " ".join(schema.get("description", name).split())
    if "properties" in schema.get("items", schema):
        return f"{description} Schema: {as_text(schema)}"  # An annotation cannot list a record's fields.
    return description


def _build_annotation(schema: JsonSchema) -> Any:
    # mypy rejects a subscript that is computed at run time, unless the generic is typed `Any`.
    literal_type: Any = Literal
    list_type: Any = list
    if "enum" in schema:
        return literal_type[tuple(schema["enum"])]
    if "items" in schema:
        return list_type[_build_annotation(schema["items"])]
    return _PYTHON_TYPES_BY_JSON_TYPE.get(schema.get("type", ""), Any)
