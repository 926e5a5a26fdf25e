"""Joins the requests that repeat one conversation's history into one run."""

from collections.abc import Callable, Hashable, Iterable

from msgspec import Struct, json

from entc.traces.formats import openai_chat, sub_agents
from entc.traces.formats.messages import (
    get_unanswered_messages,
    keep_calls_and_results,
    list_calls,
    pair_calls_with_results,
)
from entc.traces.formats.run import Run
from entc.traces.formats.window import SPLIT_MESSAGE, select_expired
from entc_runtime.traces.records import Message

MAX_PENDING_REQUESTS = 1000

_encode_sorted = json.Encoder(order="sorted").encode


class Exchange(Struct):
    """The messages of a request, and the output that they produced."""

    history: list[Message]
    output: Run
    next_history: list[Message] | None = None
    """The messages that the next request will repeat, if they are not `history` followed by the output."""
    previous_id: str = ""
    """The id under which the provider stores the history that the request omits."""
    continuation_ids: tuple[str, ...] = ()
    """The values of `previous_id` by which a later request can continue this one."""
    request_id: str | int | None = None
    """The id that links a request to a response in another record."""
    is_request: bool = False
    """Whether the record is certainly a request, rather than a transcript that ends with the user's message."""


class _Conversation(Struct, eq=False):
    run: Run
    prompt: str
    first_number: int
    """The number of its first exchange among those of the file."""
    last_number: int = 0
    reply: str = ""
    """The latest output, if it is a reply."""
    position: int = 0
    keys: list[Hashable] = []
    last_output_index: int = 0
    """The index in `run.messages` at which the latest output starts."""

    def is_unfinished(self) -> bool:
        return not self.run.ended and bool(self.run.messages and self.run.messages[-1].tool_calls)


class ConversationJoiner:
    """The conversations of one file, indexed by the history of their next request so that they can interleave.

    Args:
        on_split: Called when an exchange belongs to a conversation that `pop_expired` has already returned.

    Attributes:
        position: The number of input bytes read so far, which the caller updates.
    """

    def __init__(self, on_split: Callable[[], None]) -> None:
        self._on_split = on_split
        self.position = 0
        self._conversations: dict[_Conversation, None] = {}
        self._conversations_by_key: dict[Hashable, dict[_Conversation, None]] = {}
        self._conversations_by_text: dict[str, dict[_Conversation, None]] = {}
        """By first user message and by final reply, which identify a sub-agent."""
        self._pending_requests: dict[str | int | None, Exchange] = {}
        """The requests whose response may be a later record, by `request_id`."""
        self._exchange_count = 0
        self._expired_hashes: set[int] = set()
        """The hashes of the keys that would have joined an exchange to a conversation outside the window."""
        self._inherited_hashes: set[int] = set()
        """The hashes of the histories that conversations began with, whose own exchanges may still arrive."""
        self._inherited_outputs: set[int] = set()
        """The keys, from `_hash_outputs`, of the outputs that are certainly in one of those histories."""

    def add_logged(self, exchange: Exchange) -> None:
        """Add `exchange` from a log, in which a request and its response may be separate records."""
        pending = self._pending_requests
        has_output = bool(exchange.output.messages or exchange.output.ended)
        if pending and not exchange.history:
            request_id = exchange.request_id if exchange.request_id in pending else next(reversed(pending))
            _attach_request(exchange, pending.pop(request_id))
        else:
            is_concurrent = not has_output and exchange.request_id is not None and exchange.request_id not in pending
            self._add_unanswered_requests(MAX_PENDING_REQUESTS if is_concurrent else 0)
        if not has_output:
            pending[exchange.request_id] = exchange
        elif not self._is_already_inherited(exchange):
            self.add_complete(exchange)

    def _add_unanswered_requests(self, remaining_count: int) -> None:
        """Add the oldest pending requests without a response, until `remaining_count` are left."""
        while len(self._pending_requests) > remaining_count:
            request = self._pending_requests.pop(next(iter(self._pending_requests)))
            conversation = self.add_complete(request)
            if request.is_request or conversation.first_number < conversation.last_number:
                conversation.run.ended, conversation.run.error = "unfinished", "the last request has no response"

    def _is_already_inherited(self, exchange: Exchange) -> bool:
        """Return whether a conversation began with the output of `exchange`, as in a log that lists the newest first.

        A call id is the evidence, because two trials may have the same text. It extends to the messages before it.
        """
        if not self._inherited_outputs:
            return False
        keys = _hash_outputs(exchange.output, exchange.history + exchange.output.messages)
        if not keys or keys[-1][0] not in self._inherited_outputs:
            return False
        self._inherited_outputs.update(key for key, _ in keys)
        return True

    def add_complete(self, exchange: Exchange, *, is_late: bool = False) -> _Conversation:
        """Append `exchange` to the conversation that it continues, or start a new one. Return that conversation.

        `is_late` says that it began before an exchange that has already been added.
        """
        output = exchange.output
        self._exchange_count += 1
        prefix_hashes = _hash_prefixes(output, exchange.history)
        conversation, new_messages = self._find_conversation(exchange, prefix_hashes)
        is_split = False
        if conversation is None:
            run = Run(output.format, task_id=output.task_id, trial=output.trial)
            if inherited_count := len(new_messages) - len(get_unanswered_messages(new_messages)):
                self._inherited_hashes.add(hash(prefix_hashes[inherited_count - 1]))
                self._inherited_outputs.update(key for key, has_id in _hash_outputs(output, new_messages) if has_id)
            is_split = self._continues_expired_conversation(exchange, prefix_hashes)
            conversation = _Conversation(run, sub_agents.get_prompt(new_messages), self._exchange_count)
            self._conversations[conversation] = None
        else:
            self._join_sub_agents(conversation, new_messages)
            self._remove_keys(conversation)
        run = conversation.run
        run.messages += new_messages
        conversation.last_output_index = len(run.messages)
        conversation.last_number, conversation.position = self._exchange_count, self.position
        _append_output(run, output)
        self._add_keys(conversation, exchange)
        if is_split or (is_late and not self._inherited_hashes.isdisjoint(map(hash, conversation.keys))):
            run.read_errors.append(SPLIT_MESSAGE)
            self._on_split()
        return conversation

    def pop_expired(self, window_size: int) -> list[Run]:
        """Return the run of each conversation that has had no exchange in the last `window_size` bytes."""
        conversations = select_expired(self._conversations, self.position, window_size)
        for conversation in conversations:
            self._report_unjoined_sub_agents(conversation)
        for conversation in conversations:
            self._expired_hashes.update(map(hash, conversation.keys))
            self._remove_keys(conversation)
            del self._conversations[conversation]
        return [conversation.run for conversation in conversations]

    def finish_runs(self) -> list[Run]:
        """Return the run of each remaining conversation, including a final request that has no response."""
        self._add_unanswered_requests(0)
        for conversation in self._conversations:
            self._report_unjoined_sub_agents(conversation)
        return [conversation.run for conversation in self._conversations]

    def _add_keys(self, conversation: _Conversation, exchange: Exchange) -> None:
        output = exchange.output
        next_history = exchange.next_history or exchange.history + output.messages
        keys = {*exchange.continuation_ids, _get_suffix_key(output, next_history)}
        if next_history:
            keys.add(_hash_prefixes(output, next_history)[-1])
        conversation.keys = [key for key in keys if key]
        for key in conversation.keys:
            self._conversations_by_key.setdefault(key, {})[conversation] = None
        conversation.reply = sub_agents.get_final_reply(output.messages)
        for text in {conversation.prompt, conversation.reply}:
            self._conversations_by_text.setdefault(text, {})[conversation] = None

    def _remove_keys(self, conversation: _Conversation) -> None:
        _remove_from_index(self._conversations_by_key, conversation.keys, conversation)
        _remove_from_index(self._conversations_by_text, {conversation.prompt, conversation.reply}, conversation)

    def _continues_expired_conversation(self, exchange: Exchange, prefix_hashes: list[int]) -> bool:
        history = exchange.history
        if not self._expired_hashes or not (exchange.previous_id or any(item.role == "assistant" for item in history)):
            return False
        keys = [exchange.previous_id, _get_suffix_key(exchange.output, history), *prefix_hashes[:-1]]
        return not self._expired_hashes.isdisjoint(map(hash, filter(None, keys)))

    def _join_sub_agents(self, parent: _Conversation, new_messages: list[Message]) -> None:
        """Move to `parent` the calls of the sub-agents that produced the results in `new_messages`."""
        if parent.last_number == self._exchange_count - 1:
            return
        run = parent.run
        for call, result in pair_calls_with_results(run.messages[parent.last_output_index :] + new_messages):
            if result is None:
                continue
            texts = sub_agents.list_argument_texts(call) + sub_agents.list_result_texts(result)
            candidates = self._find_sub_agents(parent, texts, parent.last_number)
            confirmed = [item for item in candidates if sub_agents.is_confirmed(call, result, item.prompt, item.reply)]
            if len(confirmed) == 1:
                (child,) = confirmed
                run.messages += keep_calls_and_results(child.run.messages)
                run.usages += [(len(run.messages), usage) for _, usage in child.run.usages]
                run.tools = child.run.tools | run.tools
                self._report_unjoined_sub_agents(child)
                run.read_errors += child.run.read_errors
                self._remove_keys(child)
                del self._conversations[child]
            elif any(list_calls(item.run.messages) for item in confirmed or candidates):
                run.read_errors.append(sub_agents.UNJOINED_MESSAGE.format(tool=call.function.name))

    def _report_unjoined_sub_agents(self, parent: _Conversation) -> None:
        """Mark `parent` as incomplete if a sub-agent made calls, but gave it no result: it ran in the background."""
        run = parent.run
        for call in list_calls(run.messages):
            texts = sub_agents.list_argument_texts(call)
            # An agent may pass the user's own words to a tool, and they are then the prompt of other trials too.
            if texts := [text for text in texts if text in self._conversations_by_text and text != parent.prompt]:
                candidates = self._find_sub_agents(parent, texts, parent.first_number)
                if any(item.prompt in texts and list_calls(item.run.messages) for item in candidates):
                    run.read_errors.append(sub_agents.UNJOINED_MESSAGE.format(tool=call.function.name))

    def _find_sub_agents(self, parent: _Conversation, texts: list[str], after_number: int) -> list[_Conversation]:
        """Return the conversations with one of `texts` as prompt or reply that began after exchange `after_number`."""
        candidates: dict[_Conversation, None] = {}
        for text in texts:
            for other in reversed(self._conversations_by_text.get(text, {})):
                if other.last_number <= after_number:
                    break
                if other.first_number > after_number and _can_be_sub_agent(other, parent):
                    candidates[other] = None
        return list(candidates)

    def _find_conversation(
        self, exchange: Exchange, prefix_hashes: list[int]
    ) -> tuple[_Conversation | None, list[Message]]:
        """Return the conversation that `exchange` continues, or None, and the messages that are new to it."""
        history, output = exchange.history, exchange.output
        if id_matches := self._conversations_by_key.get(exchange.previous_id):
            return next(iter(id_matches)), history
        suffix_matches = self._conversations_by_key.get(_get_suffix_key(output, history), {})
        for length in range(len(history), 0, -1):
            if prefix_matches := self._conversations_by_key.get(prefix_hashes[length - 1]):
                # Trials of one task may differ only in their call ids.
                best_matches = (match for match in suffix_matches if match in prefix_matches)
                conversation = next(best_matches, next(iter(prefix_matches)))
                # An identical request is a retry if the first one failed, and otherwise another trial.
                if length < len(history) or conversation.run.ended:
                    _adopt_call_ids(conversation, history[:length])
                    return conversation, history[length:]
        if suffix_matches and history[-1].role != "assistant" and not self._conversations_by_key.get(prefix_hashes[-1]):
            return next(iter(suffix_matches)), get_unanswered_messages(history)
        return None, history


def _remove_from_index[K](index: dict[K, dict[_Conversation, None]], keys: Iterable[K], item: _Conversation) -> None:
    for key in keys:
        del index[key][item]
        if not index[key]:
            del index[key]


def _can_be_sub_agent(other: _Conversation, parent: _Conversation) -> bool:
    """Return False if `other` is labelled as another trial, or has the same prompt and tools as `parent`."""
    labels = (other.run.task_id, other.run.trial)
    if labels not in ((None, None), (parent.run.task_id, None), (parent.run.task_id, parent.run.trial)):
        return False
    return other.prompt != parent.prompt or other.run.tools.keys() != parent.run.tools.keys()


def _attach_request(exchange: Exchange, request: Exchange) -> None:
    """Complete `exchange`, which is only a response, with its `request`."""
    exchange.history = request.history
    exchange.previous_id = request.previous_id or exchange.previous_id
    output = exchange.output
    output.tools = request.output.tools | output.tools
    if output.task_id is None:
        output.task_id, output.trial = request.output.task_id, request.output.trial


def _hash_outputs(output: Run, messages: list[Message]) -> list[tuple[int, bool]]:
    """Hash each prefix of `messages` that ends with an output, with its last call id, and tell whether it has one."""
    call_id = None
    keys = []
    for message, prefix_hash in zip(messages, _hash_prefixes(output, messages), strict=True):
        if message.role == "assistant":
            call_id = message.tool_calls[-1].id if message.tool_calls else call_id
            keys.append((hash((prefix_hash, call_id)), bool(call_id)))
    return keys


def _append_output(run: Run, output: Run) -> None:
    run.usages += [(len(run.messages) + message_count, usage) for message_count, usage in output.usages]
    run.messages += output.messages
    run.model = output.model or run.model
    run.tools |= output.tools
    run.read_errors += output.read_errors
    run.executed_calls += output.executed_calls
    run.trace_id = run.trace_id or output.trace_id
    run.source_metadata = output.source_metadata | run.source_metadata
    run.ended, run.error = output.ended, output.error
    run.reply_recorded = output.reply_recorded
    if run.format == openai_chat.NAME:  # Text-only messages are identical in every format.
        run.format = output.format


def _hash_prefixes(output: Run, messages: list[Message]) -> list[int]:
    """Hash each prefix of `messages`, ignoring what clients rewrite: system prompts, call ids and results."""
    prefix_hash = hash((output.task_id, output.trial))
    prefix_hashes = []
    for message in messages:
        if message.role != "system":
            prefix_hash = hash((prefix_hash, _get_message_key(message)))
        prefix_hashes.append(prefix_hash)
    return prefix_hashes


def _get_message_key(message: Message) -> Hashable:
    if message.tool_calls:
        return _encode_sorted([call.function for call in message.tool_calls])
    return message.role, "" if message.role == "tool" else (message.content or "").strip()


def _get_suffix_key(output: Run, messages: list[Message]) -> Hashable:
    """Return the last call id and output, which identify a conversation whose history was truncated or summarized."""
    calls = list_calls(messages)
    if not calls or not calls[-1].id:
        return None
    outputs = [message for message in messages if message.role == "assistant" or message.tool_calls]
    return output.task_id, output.trial, calls[-1].id, _get_message_key(outputs[-1])


def _adopt_call_ids(conversation: _Conversation, repeated_history: list[Message]) -> None:
    """Copy the call ids from `repeated_history`: results refer to those, and the client may have generated them."""
    last_output = conversation.run.messages[conversation.last_output_index :]
    if last_output and last_output[-1].tool_calls:
        pairs = zip(reversed(last_output[-1].tool_calls), reversed(list_calls(repeated_history)), strict=False)
        for call, repeated_call in pairs:
            call.id = repeated_call.id
