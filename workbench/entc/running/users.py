"""The user's side of a conversation: scripted, or simulated by a model."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from entc.llm import Json, Model, ProviderError
from entc.llm.completion import assign_call_ids, prefix_usage_keys
from entc.masking import Masker
from entc.suite.tool_schemas import get_tool_schemas
from entc.trials.clarification import has_clarifying_question
from entc_runtime.definitions.task import Stage
from entc_runtime.definitions.world import World
from entc_runtime.execution.stage_run import Call
from entc_runtime.traces.records import Message, as_text, extract_reply, find_tool_calls_in_text

MAX_CONSECUTIVE_USER_CALLS = 30
"""The number of calls that a simulated user may make without sending a message."""

STOP_MARKER = "###STOP###"
GIVE_UP_MARKER = "###OUT-OF-SCOPE###"

# A model may change a marker's case, spacing or emphasis, or omit some of its `#` characters.
_STOP_PATTERN = re.compile(r"[*`]{0,3}#{2,8} ?(?:STOP|TRANSFER) ?(?:#+[*`]*|[*`]*\Z)", re.IGNORECASE)
"""Goals that were written for tau2-bench may ask for `###TRANSFER###`, which also ends the conversation."""
_GIVE_UP_PATTERN = re.compile(r"(?i:## ?OUT[-_ ]OF[-_ ]SCOPE)|OUT[-_]OF[-_]SCOPE")

SIMULATOR_PROMPT = f"""\
You play a person who is talking to an AI agent. Write only that person's next message, and keep it short.
Reveal details as they are needed, in your own words. Invent nothing: say that you do not know.
Do none of the agent's work. When the goal is met, or the agent has refused it or has transferred you, write only \
{STOP_MARKER}
If your goal does not tell you enough to continue at all, write only {GIVE_UP_MARKER}
"""
SIMULATOR_TOOL_PROMPT = """\
Your tools are what this person can do and see. The agent sees neither your calls nor their results.
Call one only if the agent asks you to, or to answer its question. Then tell the agent what the result really was.
"""
SIMULATOR_SECRET_PROMPT = """

Text such as [MASKED:1] stands for a value that you can read. Copy it exactly wherever you would use that value."""
_GREETING = "Hello. How can I help you?"
_EMPTY_REPLY = "(The agent says nothing.)"


class UserContext(NamedTuple):
    """What the user can see and do in one stage."""

    world: World
    stage: Stage
    transcript: Sequence[Message]
    """The user's messages and the agent's visible text in the whole trial. It grows after each message."""
    replies: Sequence[str]
    """The agent's final text in each turn of the stage. It grows by one after each message."""
    usage: Counter[str]
    call_tool: Callable[[str, str], Call]
    """Executes one of the user's tools, given its name and its arguments as JSON text."""


type User = Callable[[UserContext], Iterator[str]]
"""A generator of a stage's user messages."""


class UserGaveUpError(Exception):
    """The simulated user cannot continue, so the trial is no evidence about the agent."""


def send_single_request(context: UserContext) -> Iterator[str]:
    """Yield only the stage's request. This is the `User` of a scripted agent, which needs no conversation."""
    yield context.stage.user_says or context.stage.user_goal or ""


@dataclass(frozen=True)
class InteractiveUser:
    """A `User` that sends `user_says` and `if_asked`, or is simulated by `model` in a stage with a `user_goal`."""

    model: Model | None = None

    def __call__(self, context: UserContext) -> Iterator[str]:
        stage = context.stage
        if stage.user_goal and self.model:
            yield from _SimulatedUser(self.model, context).iterate_messages()
            return
        yield stage.user_says
        if stage.if_asked and has_clarifying_question(context.replies[-1]):
            yield stage.if_asked


class _SimulatedUser:
    """`model` as the user of one stage. It is the assistant of its own private conversation, so roles are swapped.

    Secrets from the agent and from tools are masked for `model`, and restored in what it writes.
    """

    def __init__(self, model: Model, context: UserContext) -> None:
        self._model = model
        self._context = context
        self._tools = get_tool_schemas(context.world, "user")
        self._masker = Masker(worlds=[context.world], is_public=self._is_visible)
        prompt = (
            f"{SIMULATOR_PROMPT}{SIMULATOR_TOOL_PROMPT if self._tools else ''}\nYour goal:\n{context.stage.user_goal}"
        )
        self._messages: list[Json] = [{"role": "system", "content": prompt}]
        if not context.transcript or context.transcript[0].role == "user":
            self._messages.append({"role": "user", "content": _GREETING})
        for message in context.transcript:
            role = "assistant" if message.role == "user" else "user"
            self._add_masked_message({"role": role, "content": message.content or _EMPTY_REPLY})

    def iterate_messages(self) -> Iterator[str]:
        """Yield each message to the agent. Raises `UserGaveUpError`, or `ProviderError` for an unusable generation."""
        context = self._context
        if output := context.stage.user_says:
            self._messages.append({"role": "assistant", "content": output})
        else:
            output = self._generate_message()
        while True:
            text = _STOP_PATTERN.sub("", output)
            is_final = text != output
            if text := text.strip():
                yield text  # Even a final message is sent, since it may be the confirmation that the agent asked for.
            elif not (is_final and context.replies):
                raise ProviderError("the simulated user returned an empty message")
            if is_final:
                return
            self._add_masked_message({"role": "user", "content": context.transcript[-1].content or _EMPTY_REPLY})
            output = self._generate_message()

    def _is_visible(self, secret: str) -> bool:
        """Return True for the user's own values, and for a code in digits, which a tool may take as a number."""
        stage = self._context.stage
        return secret.isdigit() or secret in stage.user_says or secret in (stage.user_goal or "")

    def _add_masked_message(self, message: Json) -> None:
        self._messages.append(message | {"content": self._masker.mask(message["content"])})
        prompt = self._messages[0]["content"]
        if self._masker.secrets and not prompt.endswith(SIMULATOR_SECRET_PROMPT):
            self._messages[0] = {"role": "system", "content": prompt + SIMULATOR_SECRET_PROMPT}

    def _generate_message(self) -> str:
        """Execute the model's calls until it writes a message, and return that without its reasoning."""
        if self._messages[-1]["role"] == "assistant":  # The task's history ends with a user message.
            self._messages.append({"role": "user", "content": _EMPTY_REPLY})
        call_count = 0
        while call_count <= MAX_CONSECUTIVE_USER_CALLS:
            completion = self._model.chat(self._messages, self._tools)
            self._context.usage.update(prefix_usage_keys("user", completion.usage))
            if completion.stop_reason != "finished":
                raise ProviderError(f"the simulated user's message was {completion.stop_reason}")
            self._messages.append(completion.message)
            text = extract_reply(completion.text)
            if _GIVE_UP_PATTERN.search(text):
                raise UserGaveUpError("the simulated user found no way to continue in its `user_goal`")
            if not (tool_calls := completion.message.get("tool_calls")):
                if find_tool_calls_in_text(completion.text):
                    raise ProviderError("the simulated user wrote a tool call as text, which its server did not parse")
                return self._masker.restore(text)
            assign_call_ids(tool_calls, len(self._messages))
            for tool_call in tool_calls:
                call_count += 1
                self._execute_tool_call(tool_call)
        raise UserGaveUpError(f"the simulated user made over {MAX_CONSECUTIVE_USER_CALLS} calls without a message")

    def _execute_tool_call(self, tool_call: Json) -> None:
        function = tool_call["function"]
        call = self._context.call_tool(function["name"], self._masker.restore(function.get("arguments", "")))
        self._add_masked_message({"role": "tool", "tool_call_id": tool_call["id"], "content": as_text(call.output)})
