"""The `ToolBackend` of a world on the user's own database and tools."""

import os
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

lazy from mcp import types

from entc.backends.call_executor import MAX_CACHED_STATES, CallExecutor, hash_next_call, hash_state
from entc.backends.location import DatabaseLocation, open_read_only
from entc.backends.random_values import is_equivalent
from entc.backends.seed import DIGEST_LENGTH, SeedSummary
from entc.backends.seed_rows import SeedRows
from entc.backends.session import Session
from entc.backends.settings import BackendSettings
from entc.backends.tool_sources import list_tool_sources
from entc.errors import EntcError
from entc_compiler.util.hashing import hash_bytes, hash_json_to_hex
from entc_runtime.definitions.tool_backend import (
    CALL_HISTORY,
    CALL_PURPOSE,
    BackendCall,
    BackendError,
    BackendResult,
    CallHistory,
)
from entc_runtime.state.tables import Database
lazy from entc.backends.client import load_tools
lazy from entc.backends.world_comparison import find_differences
lazy from entc_compiler.diagnostics import Located
lazy from entc_compiler.models.world import WorldSpec


class Backend:
    """The backend that `settings` describe in the project at `root`. Nothing is opened or started until it is needed.

    `close`, the end of a `with` block or the exit of the process releases everything.
    """

    def __init__(self, settings: BackendSettings, root: Path) -> None:
        self.settings = settings
        self.is_replayable = settings.isolated
        self.captures_changes = settings.captures_changes
        self._root = root
        self._executors: dict[int, CallExecutor] = {}
        """By process id. A forked process keeps its parent's, because finalizing them would close the connections."""
        self._session_lock = threading.Lock()
        self._results: dict[str, BackendResult] = {}
        """By state, call and history. The results that scripts reuse also have a key without the history."""
        self._unchecked_calls: dict[str, tuple[BackendCall, BackendResult]] = {}
        """The references' calls that `has_server_state` has not repeated yet."""
        self._has_server_state = False
        self._check_lock = threading.Lock()
        self._results_day: str | None = None
        """The argument of the last `expire_results`. Stored results are used only until its first call."""
        self._uses_stored_errors = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the servers and remove the copies. A later call starts new ones."""
        if executor := self._executors.pop(os.getpid(), None):
            executor.session.close()

    @property
    def location(self) -> DatabaseLocation | None:
        """The named database, or None if there is none. Raises `EntcError` if the setting is invalid."""
        return self._session.seed.location if self._session.seed else None

    def get_fingerprint(self) -> str:
        """Return a hash of the schema, the seed rows and the tools' code. Raises `EntcError`."""
        return self._fingerprint

    def get_rows(self, table: str) -> SeedRows:
        """Return the seed rows of `table`, or raise `EntcError` if the database lacks it."""
        if table not in self._seed_rows:
            raise EntcError(f"the backend's database has no table {table}; run `entc init --refresh`")
        return self._seed_rows[table]

    def check_connection(self) -> None:
        """Raise `EntcError` unless the database is reachable. If the tools' code is unknown, list them again.

        From now on a call whose stored result is an error runs again, since its cause may be outside the fingerprint.
        """
        self._uses_stored_errors = False
        if self._session.seed:
            self._session.seed.connect()
        if not list_tool_sources(self.settings, self._root):
            self.list_tools()

    def list_tools(self) -> list[types.Tool]:
        """Ask the server for its tools, and store the list. No tool is called. Raises `EntcError`."""
        with self._session.pool.acquire_sandbox() as sandbox:
            tools = sandbox.get_client().list_tools()
        self._session.store.delete_stale_values("tools ", self._tools_key)
        self._session.store.save_value(self._tools_key, _dump_tools(tools))
        return tools

    def find_differences(self, documents: Sequence[WorldSpec]) -> Iterable[tuple[Located, str]]:
        """Return a location and a message for each difference from the world in `documents`. Raises `EntcError`."""
        tools = load_tools(self._dumped_tools)
        if not self._session.seed:
            return find_differences(documents, None, tools, self._root)
        with open_read_only(self._session.seed.location) as connection:
            return find_differences(documents, connection, tools, self._root)

    def expire_results(self, day: str) -> None:
        """Stop reusing the results that other processes stored, and those from another day than `day`."""
        if self._results_day != day:
            self._results_day = day
            self._results.clear()

    def call_tool(self, state: Database, name: str, arguments: dict[str, Any]) -> BackendResult:
        """Call the tool `name` with `arguments` on `state`, as `CALL_PURPOSE` allows, or raise `BackendError`."""
        purpose = CALL_PURPOSE.get()
        if purpose != "live" and not self.is_replayable:
            raise BackendError(
                "grading must execute a tool, but the backend is not `isolated`; if its tools affect only their "
                "database, set `isolated = true` in pyproject.toml. Tool",
                detail=name,
            )
        call, history = BackendCall(state, name, arguments), CALL_HISTORY.get()
        if purpose in ("live", "fresh"):
            return self._execute_call(call, history)
        scope = history.scope if history else ""
        script_key = key = self._build_key(call, scope)
        if history:
            key = self._build_key(call, hash_next_call(history, call))
        result = self._find_result(key)
        if result is None and purpose == "replay" and not self.has_server_state():
            key, history = script_key, None
            result = self._results.get(key)
        if result is None:
            result = self._execute_call(call, history)
        if purpose == "reference" or len(self._results) < MAX_CACHED_STATES:
            # Concurrent trials must agree on one result, which may have a random id.
            result = self._results.setdefault(key, result)
        if purpose == "reference":
            self._results.setdefault(script_key, result)
            if not self.settings.stateless:
                with self._check_lock:
                    self._unchecked_calls[key] = call, result
            # A transient error must not replace the result with which recorded runs are graded.
            if not result.is_error or self._session.store.load_value(key, object) is None:
                self._session.store.save_value(key, result)
                self._executor.save_sequences(state.with_changes(result.changes))
        return result

    def has_server_state(self) -> bool:
        """Return whether a reference's call has another result on a shared server than it had on its own.

        The calls are repeated in reverse, which reveals a call that needs an earlier one, such as a login, and then in
        order, which reveals a counter. No trial relies on this test: only scripts use the shared servers after it.
        """
        with self._check_lock:
            checked_calls, self._unchecked_calls = list(self._unchecked_calls.values()), {}
            try:
                self._has_server_state = self._has_server_state or not all(
                    is_equivalent(self._execute_call(call, None), result)
                    for call, result in [*reversed(checked_calls), *checked_calls]
                )
            except BackendError:  # The server may be down, or may exit on a call that is out of order.
                self._has_server_state = True
            return self._has_server_state

    def release_server(self, owners: Sequence[object]) -> None:
        """Stop the server of the trial that has `owners`. A later call repeats its history on a new one."""
        if executor := self._executors.get(os.getpid()):
            executor.session.trial_servers.release_server(owners)

    def _build_key(self, call: BackendCall, context: str) -> str:
        digest = hash_json_to_hex([context, hash_state(call.state), call.tool, call.arguments], DIGEST_LENGTH)
        return f"calls {self._fingerprint} {digest}"

    def _find_result(self, key: str) -> BackendResult | None:
        result = self._results.get(key)
        if result is None and self._results_day is None:
            result = self._session.store.load_value(key, BackendResult)
            if result is not None and result.is_error and not self._uses_stored_errors:
                return None
        return result

    def _execute_call(self, call: BackendCall, history: CallHistory | None) -> BackendResult:
        try:
            if history is None or self.settings.stateless:
                return self._executor.execute_on_shared_server(call)
            with CALL_HISTORY.set(None):  # The client's tasks copy the context, and would keep the trial alive.
                find_result = partial(self._find_cached_result, history.scope, call)
                return self._executor.execute_on_own_server(call, history, find_result)
        except EntcError as error:
            raise BackendError(str(error)) from None

    def _find_cached_result(
        self, scope: str, new_call: BackendCall, call: BackendCall, digest: str
    ) -> BackendResult | None:
        """Return the result whose tokens the calls after `call` may have. It is `new_call`, or one in its history."""
        match CALL_PURPOSE.get():
            case "live" | "fresh" if call is new_call:
                return None
            case "replay" if result := self._results.get(self._build_key(call, scope)):
                return result
        return self._results.get(self._build_key(call, digest))

    @property
    def _session(self) -> Session:
        return self._executor.session

    @property
    def _executor(self) -> CallExecutor:
        if (pid := os.getpid()) not in self._executors:
            with self._session_lock:
                if pid not in self._executors:
                    session = Session(self.settings, self._root, lambda: self._seed_rows)
                    self._executors[pid] = CallExecutor(session, self.get_fingerprint)
        return self._executors[pid]

    @cached_property
    def _summary(self) -> SeedSummary:
        return self._session.seed.read_summary() if self._session.seed else SeedSummary({}, {}, "", None)

    @cached_property
    def _seed_rows(self) -> dict[str, SeedRows]:
        def run_query(*arguments: Any) -> list[Any]:
            return self._session.seed.run_query(summary.fingerprint, *arguments) if self._session.seed else []

        summary = self._summary
        return {name: SeedRows(table, summary.row_counts[name], run_query) for name, table in summary.tables.items()}

    @cached_property
    def _sources(self) -> list[tuple[str, str]]:
        """The name and hash of each file of the tools' code. If all are absent, those that were last found."""
        sources = [(source.name, hash_bytes(source.content)) for source in list_tool_sources(self.settings, self._root)]
        if sources:
            self._session.store.save_value("sources", sources)
        return sources or self._session.store.load_value("sources", list[tuple[str, str]]) or []

    @property
    def _tools_key(self) -> str:
        return f"tools {hash_json_to_hex(self._sources, DIGEST_LENGTH)}"

    @cached_property
    def _dumped_tools(self) -> list[Any]:
        return self._session.store.load_value(self._tools_key, list[Any]) or _dump_tools(self.list_tools())

    @cached_property
    def _fingerprint(self) -> str:
        settings = self.settings
        parts = [self._summary.fingerprint, self._sources, self._dumped_tools, settings.mcp, settings.tools]
        fingerprint = hash_json_to_hex([*parts, settings.isolated], DIGEST_LENGTH)
        self._session.store.delete_stale_values("calls ", f"calls {fingerprint}")
        return fingerprint


def _dump_tools(tools: Iterable[types.Tool]) -> list[dict[str, Any]]:
    return [
        tool.model_dump(mode="json", by_alias=True, exclude_none=True)
        for tool in sorted(tools, key=lambda tool: tool.name)
    ]
