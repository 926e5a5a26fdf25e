"""Executes a call on the right server: its trial's own, or one that calls share."""

from collections.abc import Callable

from msgspec import json

from entc.backends.copy_state import list_generated_rows
from entc.backends.database import Sequences
from entc.backends.random_values import pair_tokens, replace_tokens
from entc.backends.sandbox import Sandbox
from entc.backends.seed import DIGEST_LENGTH
from entc.backends.session import Session
from entc.backends.trial_servers import TrialServer
from entc.errors import EntcError
from entc_compiler.util.hashing import hash_json_to_hex
from entc_runtime.definitions.tool_backend import CALL_PURPOSE, BackendCall, BackendResult, CallHistory
from entc_runtime.execution.backend_calls import TrialCalls
from entc_runtime.state.tables import Database

MAX_CACHED_STATES = 20_000
"""The size at which the results and the sequence values that are kept in memory are discarded."""

type ResultFinder = Callable[[BackendCall, str], BackendResult | None]
"""Takes a call and its entry in `list_history_digests`, and returns the cached result that the caller has for it."""


class CallExecutor:
    """Executes calls in `session`. `get_fingerprint` returns the backend's. Methods raise `EntcError`."""

    def __init__(self, session: Session, get_fingerprint: Callable[[], str]) -> None:
        self.session = session
        self._get_fingerprint = get_fingerprint
        self._sequences_by_state: dict[str, Sequences] = {}

    def execute_on_shared_server(self, call: BackendCall) -> BackendResult:
        """Return the result of `call` on a server that has executed any other calls before."""
        with self.session.pool.acquire_sandbox() as sandbox:
            result = self._execute_call(sandbox, call)
            if sandbox.has_open_transaction:  # Another trial's call would commit it.
                self.session.pool.discard_sandbox(sandbox)
        return result

    def execute_on_own_server(
        self, call: BackendCall, history: CallHistory, find_result: ResultFinder
    ) -> BackendResult:
        """Return the result of `call` on a server that has executed exactly the calls of `history` before.

        A new server executes those first, unless they are an agent's.
        """
        digests = list_history_digests(history)
        with self.session.trial_servers.acquire_server(history.owners, digests) as server:
            if CALL_PURPOSE.get() == "live" and max(server.call_count, history.setup_count) < len(digests):
                raise EntcError("the trial's tool server was stopped, because too many trials were running at once")
            for index in range(server.call_count, len(digests)):
                self._execute_next_call(server, history.calls[index], digests[index], find_result)
            return self._execute_next_call(server, call, hash_next_call(history, call), find_result)

    def _execute_next_call(
        self, server: TrialServer, call: BackendCall, digest: str, find_result: ResultFinder
    ) -> BackendResult:
        result = self._execute_call(server.sandbox, _replace_stale_tokens(call, server))
        server.call_count += 1
        server.history_digest = digest
        if cached_result := find_result(call, digest):
            server.replacements.update(pair_tokens(cached_result.value, result.value))
        return result

    def save_sequences(self, state: Database) -> None:
        """Store the sequences after the call that led to `state`, for a process that loads that call's result."""
        key = self._build_sequences_key(state)
        if sequences := self._sequences_by_state.get(key):
            self.session.store.save_value(key, sequences)

    def _execute_call(self, sandbox: Sandbox, call: BackendCall) -> BackendResult:
        state, name, arguments = call
        key = self._build_sequences_key(state)
        sequences = self._sequences_by_state.get(key) or self.session.store.load_value(key, dict[str, int])
        with self.session.protect_seed(name):
            reply, changes = sandbox.call_tool(state, sequences, name, arguments)
        if changes and sandbox.state:
            if len(self._sequences_by_state) >= MAX_CACHED_STATES:
                self._sequences_by_state.clear()
            self._sequences_by_state[self._build_sequences_key(state.with_changes(changes))] = sandbox.state.sequences
        return BackendResult(reply.value, reply.is_error, changes, list_generated_rows(changes, state, arguments))

    def _build_sequences_key(self, state: Database) -> str:
        return f"calls {self._get_fingerprint()} sequences {hash_state(state)}"


def list_history_digests(history: CallHistory) -> list[str]:
    """Return, for each call of `history`, a hash of its scope and of the tools and arguments up to that call."""
    calls = history.calls
    digests = calls.digests if isinstance(calls, TrialCalls) else []
    for index in range(len(digests), len(calls)):
        digests.append(_hash_call(digests[-1] if digests else history.scope, calls[index]))
    return digests


def hash_next_call(history: CallHistory, call: BackendCall) -> str:
    """Return the entry that `list_history_digests` has for `call` once it follows `history`."""
    digests = list_history_digests(history)
    return _hash_call(digests[-1] if digests else history.scope, call)


def _hash_call(previous_digest: str, call: BackendCall) -> str:
    return hash_json_to_hex([previous_digest, call.tool, call.arguments], DIGEST_LENGTH)


def hash_state(state: Database) -> str:
    """Return a hash of the rows in which `state` differs from the seed."""
    overlays = {name: sorted(map(json.encode, overlay.items())) for name, overlay in state.writes.items()}
    return hash_json_to_hex(overlays, DIGEST_LENGTH)


def _replace_stale_tokens(call: BackendCall, server: TrialServer) -> BackendCall:
    """Return `call` with the tokens that `server` issued in place of cached ones, unless its rows have those."""
    if not server.replacements:
        return call
    rows_text = json.encode([list(overlay.values()) for overlay in call.state.writes.values()]).decode()
    replacements = {old: new for old, new in server.replacements.items() if old not in rows_text}
    return call._replace(arguments=replace_tokens(call.arguments, replacements))
