"""The backend that an editor analyzes specs with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Never

from entc.backends.settings import BackendSettings
from entc_runtime.definitions.tool_backend import BackendError
from entc_runtime.state.tables import Database


@dataclass(frozen=True)
class OfflineBackend:
    """A `ToolBackend` that knows only its `settings`, which is all that the checker needs. It contacts nothing."""

    settings: BackendSettings
    is_replayable: bool = False

    @property
    def captures_changes(self) -> bool:
        return self.settings.captures_changes

    def get_rows(self, table: str) -> Never:
        raise BackendError(f"analysis does not read the table {table}")

    def call_tool(self, state: Database, name: str, arguments: dict[str, Any]) -> Never:
        raise BackendError(f"analysis does not call the tool {name}")

    def has_server_state(self) -> bool:
        return False

    def release_server(self, owners: Sequence[object]) -> None:
        """There are no servers."""

    def expire_results(self, day: str) -> None:
        """There are no results."""

    def get_fingerprint(self) -> str:
        return ""
