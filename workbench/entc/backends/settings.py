"""The `[tool.entc.backends.WORLD]` table of `pyproject.toml`."""

import re
import shlex
from typing import Annotated, Any
lazy from urllib.parse import parse_qs, urlsplit

import msgspec

from entc.errors import EntcError

DATABASE_PLACEHOLDER = "{database}"
PORT_PLACEHOLDER = "{port}"
ENVIRONMENT_REFERENCE = re.compile(r"\$\{(\w+)\}")


class BackendSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a world's rows and tools are. The constructor raises `ValueError` for an invalid combination."""

    database: str | None = None
    """A SQLite file, relative to the project root, or a PostgreSQL URL. `${NAME}` is an environment variable."""
    mcp: str | None = None
    """The command that starts an MCP server, or the URL of one. `{database}` in it names a private copy."""
    url: str | None = None
    """The URL at which the command `mcp` serves streamable HTTP. `{port}`, here and in `mcp`, is a free port."""
    tools: str | None = None
    """The dotted name or `.py` path of a module of Python tools, in place of `mcp`."""
    isolated: bool = False
    """The user's statement that the tools have no effect outside the database."""
    timeout: Annotated[float, msgspec.Meta(gt=0)] = 30
    """The seconds that one tool call may take."""
    copies: Annotated[int, msgspec.Meta(ge=1)] = 4
    """The maximum number of shared servers, each with a private copy. A trial's own server does not count."""
    sources: tuple[str, ...] = ()
    """Glob patterns for the files of the tools' code that entc cannot find from `mcp` or `tools`."""
    stateless: bool = False
    """The user's statement that the server keeps no state in memory, so that trials can share it."""

    def __post_init__(self) -> None:
        if bool(self.mcp) == bool(self.tools):
            raise ValueError("exactly one of `mcp` and `tools` is required")
        if self.mcp and not self.is_remote and not shlex.split(self.mcp):
            raise ValueError("`mcp` is blank")
        if self.url and (self.tools or self.is_remote):
            raise ValueError("`url` requires a command in `mcp`")
        if self.database and _has_literal_password(self.database):
            raise ValueError("the database URL has a password; write `${NAME}` in its place, or set PGPASSWORD")
        names_database = DATABASE_PLACEHOLDER in f"{self.mcp} {self.url}"
        if self.mcp and self.database and not names_database:
            raise ValueError(
                "`mcp` does not contain `{database}`, so the tools would write to their own database and not to a "
                "private copy; add it, as in `env DATABASE_URL={database} COMMAND`, or omit `database`"
            )
        if names_database and not self.database:
            raise ValueError("`{database}` requires `database`")

    @property
    def captures_changes(self) -> bool:
        """Whether the effects of a call are known: as row changes, or because there are none."""
        return self.isolated or self.database is not None

    @property
    def is_remote(self) -> bool:
        """Whether `mcp` is the URL of a server that entc does not start."""
        return (self.mcp or "").startswith(("http://", "https://"))


def parse_backend_settings(world_id: str, table: Any) -> BackendSettings:
    """Return the settings in the TOML `table` of the world `world_id`. Raises `EntcError` if they are invalid."""
    try:
        return msgspec.convert(table, BackendSettings)
    except msgspec.ValidationError as error:
        raise EntcError(f"pyproject.toml: [tool.entc.backends.{world_id}]: {error}") from None


def _has_literal_password(database: str) -> bool:
    if "://" not in database:
        return False
    user_information = database.partition("://")[2].rpartition("@")[0]
    passwords = [user_information.partition(":")[2], *parse_qs(urlsplit(database).query).get("password", ())]
    return any(password and not ENVIRONMENT_REFERENCE.fullmatch(password) for password in passwords)
