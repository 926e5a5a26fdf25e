"""Applies a state to a private copy, and captures what a call changes there."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from entc.backends.catalog import SqlTable
from entc.backends.database import DatabaseError, LogEntry, PrivateCopy, RowWrite, SeedDatabase, Sequences
from entc.backends.seed_rows import SeedRows, encode_row
from entc_runtime.state.key_mapping import is_key_name
from entc_runtime.state.tables import Change, Database, Row, RowId, Table
from entc_runtime.values.datatypes import Ref, get_element_type
from entc_runtime.values.equality import is_equal

MIN_EMBEDDED_ARGUMENT_LENGTH = 3
MAX_RELATIVE_ROUNDING_ERROR = 1e-6
MAX_ABSOLUTE_ROUNDING_ERROR = 1e-3


class CopyState:
    """Moves `copy` between states, at a cost that follows the rows in which they differ from the seed.

    Args:
        copy: A copy that equals the seed.
        seed: The named database.
        seed_rows: The rows of each table of `seed`.
    """

    def __init__(self, copy: PrivateCopy, seed: SeedDatabase, seed_rows: Mapping[str, SeedRows]) -> None:
        self.copy = copy
        self._seed = seed
        self._seed_rows = seed_rows
        self._seed_sequences = copy.read_sequences()
        self.sequences = self._seed_sequences
        """The sequences as of the last `apply_state` or `capture_changes`."""
        self._rows: dict[RowId, Row | None] = {}
        """The rows of the copy that may differ from the seed."""
        self._converted_rows: dict[RowId, Row] = {}
        """Those of `_rows` that the copy has in another form, such as with a generated column or padded text."""
        self._stored_rows: dict[RowId, Any] = {}
        self._touched_rows: set[RowId] = set()
        """The rows that a tool has written. One can equal its old version and yet be stored in another form."""
        self._stale_rows: set[RowId] = set()
        """The rows that the next `apply_state` rewrites even if they seem to be equal."""

    def forget_stored_forms(self) -> None:
        """Make the next `apply_state` also undo what no row shows, such as JSON `null` in place of SQL NULL."""
        self.capture_changes()
        self._stale_rows, self._touched_rows = self._touched_rows, set()

    def apply_state(self, state: Database, sequences: Sequences | None) -> None:
        """Make the copy equal `state`. Without `sequences`, each continues after the values that `state` has."""
        self.capture_changes()  # The server may have written after its last response.
        target = {
            (name, key): row
            for name, overlay in state.writes.items()
            if name in self._seed_rows
            for key, row in overlay.items()
        }
        writes: dict[RowId, RowWrite] = {}
        for row_id in dict.fromkeys([*self._rows, *target, *self._stale_rows]):
            old = self._get_row(row_id)
            new = target[row_id] if row_id in target else self._get_seed_row(row_id)
            if (old is not new and _encode_optional(old) != _encode_optional(new)) or row_id in self._stale_rows:
                writes[row_id] = self._build_write(row_id, self._converted_rows.pop(row_id, old), new)
        sequences = sequences or self._derive_sequences(state)
        if writes or sequences != self.sequences:
            self.copy.write_rows(list(writes.values()), sequences)
        for row_id, write in writes.items():
            if write.new is not None and row_id in target:
                self._record_conversion(row_id, write.table, write.new)
        self._rows, self.sequences, self._stale_rows = target, sequences, set()

    def capture_changes(self) -> list[Change]:
        """Return the net changes that other connections have committed since the last capture."""
        entries_by_table: dict[str, list[LogEntry]] = {}
        for entry in self.copy.take_log():
            entries_by_table.setdefault(entry.table, []).append(entry)
        changes: list[Change] = []
        for name, entries in entries_by_table.items():
            rows = self._seed_rows[name]
            for change in (self._compare_by_key if rows.table.key_columns else self._compare_by_content)(rows, entries):
                self._rows[name, change.key] = change.after
                changes.append(change)
        self.sequences = self.copy.read_sequences()
        return changes

    def _compare_by_key(self, rows: SeedRows, entries: list[LogEntry]) -> Iterator[Change]:
        table = rows.table
        for key, identity in {table.get_key(entry.row): entry.row for entry in entries}.items():
            self._touched_rows.add((table.name, key))
            before = self._get_row((table.name, key))
            after = next((row for row in self.copy.select_rows(table, identity) if table.get_key(row) == key), None)
            converted_row = self._converted_rows.pop((table.name, key), None)
            if converted_row and before and after:
                # A field that the call left alone keeps its value in the state.
                self._converted_rows[table.name, key] = after
                after = after | {name: before.get(name) for name in after if after[name] == converted_row[name]}
            if before is None or after is None or encode_row(before) != encode_row(after):
                if before is not after:
                    _check_change_is_visible(table, before or {}, after or {})
                    yield Change(table.name, key, before, after)

    def _compare_by_content(self, rows: SeedRows, entries: list[LogEntry]) -> Iterator[Change]:
        """Yield the deletions and insertions in a table without a key, in which an update is one of each."""
        name = rows.table.name
        contents = {encode_row(entry.row): entry.row for entry in entries}
        counts: Counter[bytes] = Counter()
        for entry in entries:
            counts[encode_row(entry.row)] += entry.count_change
        for content in {encode_row(entry.row) for entry in entries if not entry.count_change}:
            actual_count = len(self.copy.select_rows(rows.table, contents[content]))
            counts[content] = actual_count - len(self._find_equal_rows(rows, content))
        last_key = max([len(rows), *(key for table, key in self._rows if table == name)])
        for content, count in counts.items():
            for key in self._find_equal_rows(rows, content)[count:] if count < 0 else ():
                self._converted_rows.pop((name, key), None)
                yield Change(name, key, self._get_row((name, key)), None)
            for _ in range(count):
                last_key += 1
                yield Change(name, last_key, None, contents[content])

    def _find_equal_rows(self, rows: SeedRows, content: bytes) -> list[int]:
        name = rows.table.name
        seed_keys = [key for key in rows.keys_by_content.get(content, ()) if (name, key) not in self._rows]
        own_rows = [(key, row) for (table, key), row in self._rows.items() if table == name and row is not None]
        return seed_keys + [
            key for key, row in own_rows if encode_row(self._converted_rows.get((name, key), row)) == content
        ]

    def _record_conversion(self, row_id: RowId, table: SqlTable, row: Row) -> None:
        """Read back `row`, which was just written, and record its form in the copy if that differs."""
        if not table.key_columns and not any(column.is_computed for column in table.columns):
            return  # The query would scan the table.
        columns = table.key_columns or [column for column in table.columns if not column.is_computed]
        actual_rows = self.copy.select_rows(table, {column.name: row.get(column.name) for column in columns})
        if actual_rows and encode_row(actual_rows[0]) != encode_row(row):
            self._converted_rows[row_id] = actual_rows[0]

    def _get_row(self, row_id: RowId) -> Row | None:
        return self._rows[row_id] if row_id in self._rows else self._get_seed_row(row_id)

    def _get_seed_row(self, row_id: RowId) -> Row | None:
        row: Row | None = self._seed_rows[row_id[0]].get(row_id[1])
        return row

    def _build_write(self, row_id: RowId, old: Row | None, new: Row | None) -> RowWrite:
        table = self._seed_rows[row_id[0]].table
        seed_row = self._get_seed_row(row_id) if table.key_columns else None
        if seed_row is not None and row_id not in self._stored_rows:
            self._stored_rows[row_id] = self._seed.read_stored_row(table, seed_row)
        return RowWrite(table, old, new, seed_row, self._stored_rows.get(row_id))

    def _derive_sequences(self, state: Database) -> Sequences:
        sequences = dict(self._seed_sequences)
        for name, table, field in self.copy.sequence_fields:
            if name not in sequences:
                continue  # A SQLite key without AUTOINCREMENT.
            is_key = state.tables[table].key == field
            values = [key if is_key else row and row.get(field) for key, row in state.writes.get(table, {}).items()]
            sequences[name] = max([sequences[name], *(value + 1 for value in values if type(value) is int)])
        return sequences


def list_generated_rows(changes: Iterable[Change], state: Database, arguments: dict[str, Any]) -> list[RowId]:
    """Return the rows that `changes` insert into `state` under a key that does not come from `arguments`."""
    return [
        (change.table, change.key)
        for change in changes
        if change.before is None and not _is_chosen_key(change, state.tables[change.table], arguments)
    ]


def _encode_optional(row: Row | None) -> bytes | None:
    return None if row is None else encode_row(row)


def _check_change_is_visible(table: SqlTable, before: Row, after: Row) -> None:
    """Raise `DatabaseError` if a number has changed by more than a rounding error, but checks would find it equal."""
    for name, old in before.items():
        new = after.get(name)
        if type(old) is type(new) is float and old and new and is_equal(old, new):
            if abs(new - old) > min(abs(old) * MAX_RELATIVE_ROUNDING_ERROR, MAX_ABSOLUTE_ROUNDING_ERROR):
                raise DatabaseError(
                    f"{table.name}.{name} changed from {old} to {new}, which is too little for a check to compare; "
                    "store it as an integer, in a smaller unit"
                )


def _is_chosen_key(change: Change, table: Table, arguments: dict[str, Any]) -> bool:
    key_type = get_element_type(table.record, table.key)
    if not table.key or (isinstance(key_type, Ref) and key_type.table != table.name):
        return True
    values = list(_iterate_scalars(arguments, ""))
    if type(change.key) is int:  # Any other integer argument can equal a serial number by coincidence.
        return any(
            is_equal(value, change.key) for name, value in values if name == table.key or is_key_name(name, table)
        )
    key_text = _normalize_text(change.key)
    texts = [_normalize_text(value) for _, value in values if type(value) is str]
    return any(text == key_text or (len(text) >= MIN_EMBEDDED_ARGUMENT_LENGTH and text in key_text) for text in texts)


def _iterate_scalars(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for field, element in value.items():
            yield from _iterate_scalars(element, field)
    elif isinstance(value, list):
        for item in value:
            yield from _iterate_scalars(item, name)
    else:
        yield name, value


def _normalize_text(value: Any) -> str:
    return re.sub(r"[\W_]", "", str(value).casefold())
