"""What the SQLite and PostgreSQL drivers implement: reading the named database, and editing a private copy of it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from entc.backends.catalog import SqlTable
from entc.backends.scratch import ScratchSpace
from entc.errors import EntcError
from entc_runtime.state.tables import Row

LOCK_TIMEOUT_SECONDS = 1

type Sequences = dict[str, int]
"""The next value of each sequence, by name."""


class DatabaseError(EntcError):
    """The database rejected a connection or a statement."""


class TableSummary(NamedTuple):
    """The number of rows of a table, and a hash of them."""

    row_count: int
    digest: str


class LogEntry(NamedTuple):
    """A row of `table` that a tool touched. `row` has its key or, if the table has none, every field."""

    table: str
    row: Row
    count_change: int
    """1 for a row's new version, -1 for its old version, and 0 if the database may have deleted it silently."""


class RowWrite(NamedTuple):
    """Deletes the row `old` of `table`, and inserts `new`. Either may be None."""

    table: SqlTable
    old: Row | None
    new: Row | None
    seed: Row | None
    """The seed row with the same key. Fields that equal it are restored from `stored_seed`, without conversion."""
    stored_seed: Any
    """The result of `SeedDatabase.read_stored_row` for `seed`."""


class PrivateCopy(Protocol):
    """A copy of the named database that logs the rows which other connections touch. Methods raise `DatabaseError`."""

    address: str
    """The path or URL that replaces `{database}`."""
    environment: dict[str, str]
    """The variables that the tool server needs in order to connect."""
    sequence_fields: list[tuple[str, str, str]]
    """The name of a sequence, a table and a field, for each field that a sequence is known to number."""
    has_unlogged_tables: bool
    """Whether `summarize_unlogged_rows` covers data that may exist nowhere else, unlike a materialized view's."""

    def wait_for_writers(self) -> bool:
        """Return whether all other connections end their writing transactions within `LOCK_TIMEOUT_SECONDS`."""

    def take_log(self) -> list[LogEntry]:
        """Return the entries that were committed since the last call."""

    def select_rows(self, table: SqlTable, where: Row) -> list[Row]:
        """Return the rows of `table` that have the values in `where`."""

    def describe_structure(self) -> str:
        """Return text that changes when a table, a view, a trigger or a unique index is created, altered or dropped."""

    def summarize_unlogged_rows(self) -> str:
        """Return text that changes with the rows that are neither logged nor reset, such as a materialized view's."""

    def read_sequences(self) -> Sequences:
        """Return the current state of the sequences."""

    def write_rows(self, writes: Sequence[RowWrite], sequences: Sequences) -> None:
        """Apply `writes` and set `sequences`, without logging, triggers or foreign key actions."""

    def close(self) -> None:
        """Close the connection and delete the copy. If that fails, the `ScratchSpace` deletes it later."""


class SeedDatabase(Protocol):
    """A read-only connection to the named database, for any thread. Methods raise `DatabaseError`."""

    def get_signature(self) -> str | None:
        """Return text that changes whenever the database does, or None if only its content can tell."""

    def describe_schema(self) -> str:
        """Return the definitions that can affect a tool, such as constraints, triggers and sequences."""

    def summarize_table(self, table: SqlTable) -> TableSummary:
        """Read all of `table`."""

    def select_rows(self, table: SqlTable, where: Row) -> list[Row]:
        """Return the rows of `table` that have the values in `where`, in table order."""

    def select_page(self, table: SqlTable, previous_row: Row | None, limit: int) -> list[Row]:
        """Return `limit` rows of `table`, which has a key: those that follow `previous_row` in key order."""

    def select_distinct(self, table: SqlTable, field: str, limit: int) -> list[Any]:
        """Return at most `limit` distinct values of `field` in `table`."""

    def read_stored_row(self, table: SqlTable, row: Row) -> Any:
        """Return the seed row `row` of `table`, which has a key, exactly as the database stores it."""

    def create_copy(self, tables: Mapping[str, SqlTable], scratch: ScratchSpace) -> PrivateCopy:
        """Copy the database into `scratch`, and log changes to `tables` there."""

    def check_unchanged(self) -> None:
        """Raise `DatabaseError` if queries would no longer agree with the earlier ones."""

    def close(self) -> None:
        """Close the connection."""


def quote_name(name: str) -> str:
    """Return `name` as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'
