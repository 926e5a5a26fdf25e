"""One trial in progress: the world's state, the conversation and the step limit."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from contextvars import copy_context
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from entc.llm import Json
from entc.llm.completion import assign_call_ids
from entc.llm.reasoning import extract_reasoning
from entc.running.live_stage import LiveStage, format_log_text
from entc.running.users import User, UserContext, send_single_request
from entc_runtime.definitions.task import Task
from entc_runtime.definitions.tool_backend import CALL_PURPOSE, BackendError, CallPurpose, ToolBackend
from entc_runtime.errors import SpecError, UndecidedError
from entc_runtime.execution.backend_calls import release_backend_server
from entc_runtime.execution.replay import execute_call
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.traces.records import (
    Actor,
    EndReason,
    LoggedCall,
    Message,
    StageLog,
    Trace,
    as_text,
    extract_reply,
    strip_reasoning,
)

DEFAULT_EXTRA_STEPS = 30
"""The number of steps that a stage may take beyond those of its reference, unless `max_steps` is set."""
EXTRA_STEPS_WITH_USER_TOOLS = 100
"""The same in a world with tools for the user, where each of the user's checks and actions takes a message."""

_reference_days: WeakKeyDictionary[Task, str] = WeakKeyDictionary()
"""The day of the latest trial of each task that has a backend."""


class EpisodeAborted(BaseException):
    """Unwinds the agent of an aborted episode. As a `BaseException`, it passes an agent's `except Exception`."""


class Episode:
    """The state of trial number `trial` of `task`, in which `user` supplies the user messages.

    `max_steps` limits the agent's calls and follow-up user messages of each stage.
    """

    def __init__(self, task: Task, trial: int, user: User, max_steps: int | None = None) -> None:
        self.task = task
        self.trial = trial
        self.memory: dict[str, Any] = {}
        self.reported_versions: dict[str, str] = {}
        self.messages: list[Json] = []
        self._logged_messages: list[Json] = []
        """`messages` with what the agent does not see: the user's calls, and each `generation`."""
        self.abort_reason: EndReason | None = None
        self.is_scripted = user is send_single_request
        self._trial_id = uuid.uuid4().hex
        self._user = user
        self._transcript = [Message(message.role, as_text(message.content)) for message in task.history]
        self._context = copy_context()  # A tool runs under the trial's timeout, whichever thread calls it.
        if backend := task.world.backend:
            _expire_reference(task, backend)
            self._context.run(CALL_PURPOSE.set, _choose_script_purpose(task) if self.is_scripted else "live")
        self._resources: dict[str, Any] = {}
        self._resource_stack = ExitStack()
        self._resource_lock = threading.Lock()
        self._is_closed = False
        self._max_steps = max_steps
        self._error_message: str | None = None
        self._stages: list[LiveStage] = []
        self._lock = threading.RLock()  # An agent may call tools from several threads.
        if task.system_prompt:
            self._add_message({"role": "system", "content": task.system_prompt})
        for message in task.history:
            self._add_message({"role": message.role, "content": message.content})

    @property
    def current_stage(self) -> LiveStage:
        """The stage that started last."""
        return self._stages[-1]

    @property
    def missing_evidence(self) -> UndecidedError | None:
        """Why a call of the current stage had no result, if one had none."""
        return self.current_stage.run.missing_evidence if self._stages else None

    def iterate_user_messages(self) -> Iterator[str]:
        """Yield each user message of each stage. Call `add_reply` before advancing to the next message."""
        for stage_number, stage in enumerate(self.task.stages, 1):
            live_stage = self._start_stage(stage_number)
            context = UserContext(
                self.task.world, stage, self._transcript, live_stage.replies, live_stage.usage, self.execute_user_call
            )
            for text in self._user(context):
                if stage.user_goal and not live_stage.remaining_steps:
                    break  # A simulated user that never stops is not the agent's fault, so the checks decide.
                if live_stage.replies:
                    self._consume_step()
                else:
                    live_stage.run.log.user_says = text
                live_stage.start_turn()
                self._add_message({"role": "user", "content": text})
                self._transcript.append(Message("user", text))
                yield text
                if live_stage.is_conversation_ended:
                    break

    def execute_tool_calls(self, message: Json) -> list[Call]:
        """Append the assistant `message` to the conversation, and execute its `tool_calls`.

        Raises `EpisodeAborted` if the episode has been aborted, the agent's generation did not finish, the step limit
        is exceeded, or a tool crashes.
        """
        with self._lock:
            self._abort_if_generation_unfinished()
            self._raise_if_aborted()
            tool_calls = message["tool_calls"]
            assign_call_ids(tool_calls, len(self.messages))
            self._add_agent_message(message)
            self.current_stage.add_visible_text(extract_reply(as_text(message.get("content"))))
            calls = [self._execute_tool_call(tool_call) for tool_call in tool_calls]
            self.current_stage.meter.restart_clock()
            return calls

    def execute_user_call(self, tool_name: str, arguments: str) -> Call:
        """Call the user's tool `tool_name` with the JSON text `arguments`. The agent's conversation is not changed.

        Raises `EpisodeAborted` if the episode has been aborted or the tool crashes.
        """
        with self._lock:
            self._raise_if_aborted()
            # The result is logged only with the call, because a tool message would count as the agent's input.
            request = {"function": {"name": tool_name, "arguments": arguments}}
            self._logged_messages.append({"role": "user", "tool_calls": [request]})
            return self._execute_call(tool_name, arguments, "user")

    def add_reply(self, text: str) -> None:
        """Record `text` as the reply to the latest user message.

        Raises `EpisodeAborted` if the episode has been aborted, or the agent's generation did not finish.
        """
        self._raise_if_aborted()
        stage = self.current_stage
        text = format_log_text(text)
        stage.replies.append(text)
        stage.add_visible_text(strip_reasoning(text))
        self._transcript.append(Message("assistant", stage.get_turn_text()))
        if text or not stage.is_conversation_ended:
            self._add_agent_message({"role": "assistant", "content": text})
        self._abort_if_generation_unfinished()
        self._raise_if_aborted()

    def open_resource[T](self, name: str, create_resource: Callable[[], AbstractContextManager[T]]) -> T:
        """Return the resource `name`, which is entered on first use and exited by `close`."""
        with self._resource_lock:
            self._raise_if_aborted()
            if name not in self._resources:
                self._resources[name] = self._resource_stack.enter_context(create_resource())
            resource: T = self._resources[name]
            return resource

    def close(self) -> None:
        """Release the trial's resources, and reject any later call by a thread that the agent left running."""
        with self._resource_lock:
            self._is_closed = True
            self._resource_stack.close()
        if self._stages:
            release_backend_server(self.current_stage.run)

    def abort_trial(self, reason: EndReason, error_message: str | None = None) -> None:
        """End the trial early for `reason`. Only the first call has an effect."""
        if not self.abort_reason:
            self.abort_reason = reason
            self._error_message = error_message

    def build_trace(self) -> Trace:
        """Return the trace so far. It takes no lock, so that a blocked tool cannot block the run."""
        stages = self._stages.copy()
        messages = msgspec.convert(self._logged_messages.copy(), list[Message])
        # A stage ends where the next one starts.
        boundaries = [(stage.first_message_index, stage.start_time) for stage in stages[1:]]
        boundaries.append((len(messages), time.monotonic()))
        logs = [
            stage.build_log(messages[stage.first_message_index : end_index], end_time)
            for stage, (end_index, end_time) in zip(stages, boundaries, strict=False)
        ]
        if self.abort_reason and logs:
            logs[-1].cut_short = True
        trace = Trace(self.task.id, self.trial, logs, ended=self.abort_reason, error=self._error_message)
        trace.versions = {"trial_id": self._trial_id}
        if reported := list(self.reported_versions.items()):
            trace.versions["reported"] = {format_log_text(name): format_log_text(value) for name, value in reported}
        return trace

    def _add_message(self, message: Json) -> None:
        self.messages.append(message)
        self._logged_messages.append(message)

    def _add_agent_message(self, message: Json) -> None:
        self.messages.append(message)
        if not self.is_scripted:
            message = message | {"generation": self.current_stage.meter.finish_message(extract_reasoning(message))}
        self._logged_messages.append(message)

    def _start_stage(self, stage_number: int) -> LiveStage:
        previous_run = self.current_stage.run if self._stages else None
        run = StageRun(self.task, stage_number, StageLog(stage_number), previous_run)
        has_user_tools = run.stage.user_goal and self.task.world.get_tools("user")
        extra_steps = EXTRA_STEPS_WITH_USER_TOOLS if has_user_tools else DEFAULT_EXTRA_STEPS
        step_limit = self._max_steps or extra_steps + len(run.stage.reference or ())
        first_message_index = len(self._logged_messages) if previous_run else 0  # Stage 1 includes the system message.
        self._stages.append(LiveStage(run, first_message_index, step_limit))
        return self.current_stage

    def _execute_tool_call(self, tool_call: Json) -> Call:
        self._consume_step()
        function = tool_call["function"]
        call = self._execute_call(function["name"], function.setdefault("arguments", ""), "agent")
        self._add_message({"role": "tool", "tool_call_id": tool_call["id"], "content": as_text(call.output)})
        return call

    def _execute_call(self, tool_name: str, arguments: Any, actor: Actor) -> Call:
        stage = self.current_stage
        try:
            call = self._context.run(execute_call, stage.run, tool_name, arguments, actor)
        except BackendError as error:
            self.abort_trial("provider_error", str(error))
            raise EpisodeAborted from None
        except SpecError as error:
            stage.crashed_call = LoggedCall(tool_name, arguments, actor=actor)
            self.abort_trial("provider_error", f"the tool {tool_name} crashed: {error}")
            raise EpisodeAborted from None
        tool = self.task.world.tools.get(tool_name)
        if call.success and tool and tool.ends_conversation:
            stage.is_conversation_ended = True
        return call

    def _abort_if_generation_unfinished(self) -> None:
        stop_reason = self.current_stage.run.log.stop_reason
        if stop_reason and stop_reason != "finished":
            advice = "; raise --max-tokens, or your agent's own token limit" if stop_reason == "truncated" else ""
            self.abort_trial("unfinished", f"the agent's output was {stop_reason}{advice}")

    def _consume_step(self) -> None:
        self.current_stage.remaining_steps -= 1
        if self.current_stage.remaining_steps < 0:
            self.abort_trial("step_limit")
        self._raise_if_aborted()

    def _raise_if_aborted(self) -> None:
        if self.abort_reason or self._is_closed:
            raise EpisodeAborted


def _expire_reference(task: Task, backend: ToolBackend) -> None:
    """Make the reference of `task` run again if its results are from another day, on which it wrote other dates."""
    day = f"{time.strftime('%F')} {time.strftime('%F', time.gmtime())}"  # A tool may read local time or UTC.
    backend.expire_results(day)
    if _reference_days.get(task, day) != day:
        task.cached_reference_runs = None
    _reference_days[task] = day


def _choose_script_purpose(task: Task) -> CallPurpose:
    """Return how a backend must treat the calls of a scripted agent on `task`.

    A script has the values from the reference's results as constants. If it can use one, such as a random id, its calls
    must return the same results again.
    """
    uses_results = any(
        stage.constraints.blanks or any(callable(step.arguments) for step in stage.reference or ())
        for stage in task.stages
    )
    return "replay" if uses_results else "fresh"
