"""A tool server together with the private copy that only it uses."""

from collections.abc import Callable
from typing import Any

from entc.backends.copy_state import CopyState
from entc.backends.database import Sequences
from entc.errors import EntcError
from entc_runtime.state.tables import Change, Database
lazy from entc.backends.client import ToolClient, ToolReply


class Sandbox:
    """The private copy `state`, if the backend has a database, and a server on it that starts on demand.

    Args:
        state: The private copy.
        create_client: Starts a server on that copy.
    """

    def __init__(self, state: CopyState | None, create_client: Callable[[], ToolClient]) -> None:
        self.state = state
        self.has_open_transaction = False
        """Whether a failed call has left a writing transaction open."""
        self._create_client = create_client
        self._client: ToolClient | None = None
        self._structure = self._describe_structure()
        self._original_summary = self._summarize_unresettable_state()

    def get_client(self) -> ToolClient:
        """Return the client of the server, which is started if it is not running. Raises `EntcError`."""
        if self._client is None:
            self._client = self._create_client()
            self._structure = self._describe_structure()  # A server may create its own tables when it starts.
        return self._client

    def call_tool(
        self, state: Database, sequences: Sequences | None, name: str, arguments: dict[str, Any]
    ) -> tuple[ToolReply, list[Change]]:
        """Call the tool `name` on `state` and `sequences`, and return its reply and what it has committed.

        After an `EntcError`, the sandbox must be closed.
        """
        if self.state is None:
            return self.get_client().call_tool(name, arguments), []
        if self._client is None:
            self.state.forget_stored_forms()
            self.state.apply_state(state, sequences)  # A server may cache rows when it starts.
        client = self.get_client()
        self.state.apply_state(state, sequences)
        copy = self.state.copy
        unlogged_summary = copy.summarize_unlogged_rows() if copy.has_unlogged_tables else None
        reply = client.call_tool(name, arguments)
        had_open_transaction = self.has_open_transaction
        self.has_open_transaction = not copy.wait_for_writers()
        if self.has_open_transaction and not (reply.is_error or had_open_transaction):
            raise EntcError(f"the tool `{name}` returned without committing or rolling back its transaction")
        if self._describe_structure() != self._structure:
            raise EntcError(
                f"the tool `{name}` changed the database's schema, which entc can neither grade nor undo; if the "
                "tools need that change, apply it to the named database and run `entc init --refresh`"
            )
        changes = self.state.capture_changes()
        # Together with other changes, such a write is taken for the maintenance of an index.
        if unlogged_summary and not changes and unlogged_summary != copy.summarize_unlogged_rows():
            raise EntcError(
                f"the tool `{name}` wrote only to a virtual table, which entc cannot grade; keep those rows in an "
                "ordinary table, and index that"
            )
        return reply, changes

    def stop_server(self) -> bool:
        """Stop the server, and return whether the copy can be reset for another one."""
        if self._client:
            self._client.close()
            self._client = None
        try:
            return not self.has_open_transaction and self._summarize_unresettable_state() == self._original_summary
        except EntcError:
            return False

    def close(self) -> None:
        """Stop the server, and remove the copy."""
        if self._client:
            self._client.close()
        if self.state:
            self.state.copy.close()

    def _summarize_unresettable_state(self) -> str:
        return self._describe_structure() + self.state.copy.summarize_unlogged_rows() if self.state else ""

    def _describe_structure(self) -> str:
        return self.state.copy.describe_structure() if self.state else ""
