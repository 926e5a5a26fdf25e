"""The interface of the user's own database and tools. Its implementations are in the workbench."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from entc_runtime.errors import ReasonCode, SpecError
from entc_runtime.state.queried_rows import QueriedRows
from entc_runtime.state.tables import Change, Database, RowId

type CallPurpose = Literal["live", "fresh", "recorded", "replay", "reference"]

CALL_PURPOSE: ContextVar[CallPurpose] = ContextVar("call_purpose", default="recorded")
"""Why tools are being called. A backend that is not replayable executes only a `live` call, which is an agent's.

A `live` or `fresh` call is always executed. A `recorded` call, such as one from a log, may reuse the result of an equal
call with an equal state and history. So may a `reference` call, whose result is also stored, so that another process
can grade without the tools. A `replay` is a call of a script that was derived from the reference. It also ignores the
history, unless `ToolBackend.has_server_state`.
"""


class BackendCall(NamedTuple):
    """A call of `tool` with `arguments` on `state`."""

    state: Database
    tool: str
    arguments: dict[str, Any]


class CallHistory(NamedTuple):
    """What precedes a call in its trial, and so determines what the tool server has in memory."""

    scope: str
    """Only calls with equal scopes, such as those of one task, share cached results."""
    owners: Sequence[object]
    """The runs of the trial's stages so far. The trial's server stops once they have been garbage collected."""
    calls: Sequence[BackendCall]
    setup_count: int = 0
    """How many of `calls`, from the first, are the task's `given.calls`."""


CALL_HISTORY: ContextVar[CallHistory | None] = ContextVar("call_history", default=None)
"""None for a call that belongs to no trial and decides no verdict, such as one that explores the tools."""


class BackendError(SpecError):
    """A backend could not execute a call or a query, or is not allowed to."""

    kind: ReasonCode = "backend_error"


class BackendResult(Struct):
    """The outcome of a call of a backend's tool. Even one that `is_error` can have `changes`."""

    value: Any
    is_error: bool
    changes: Sequence[Change] = ()
    generated_rows: Sequence[RowId] = ()
    """The inserted rows whose key the caller did not choose."""


class ToolBackend(Protocol):
    """Supplies the seed rows of one world, and executes its tools."""

    @property
    def is_replayable(self) -> bool:
        """Whether the tools have no effect outside the database, so that calls which no agent made are harmless."""

    @property
    def captures_changes(self) -> bool:
        """Whether a call's effects are known as row changes. If not, the world treats the tools as only declared."""

    def get_rows(self, table: str) -> QueriedRows:
        """Return the seed rows of `table`, without querying them."""

    def call_tool(self, state: Database, name: str, arguments: dict[str, Any]) -> BackendResult:
        """Call the tool `name` with `arguments` on `state`, as `CALL_PURPOSE` allows, or raise `BackendError`."""

    def has_server_state(self) -> bool:
        """Return whether a reference's call was found to depend on the server's memory."""

    def release_server(self, owners: Sequence[object]) -> None:
        """Stop the server of the trial that has `owners`. A later call repeats its history on a new one."""

    def expire_results(self, day: str) -> None:
        """Stop reusing the results of other processes, and of another day than `day`: they can depend on the date."""

    def get_fingerprint(self) -> str:
        """Return a hash of the schema, the seed rows and the tools' code."""
