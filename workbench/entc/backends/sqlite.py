"""The SQLite driver. Triggers in a private copy log the touched rows to a table."""

import hashlib
import json
import math
import re
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, override

from entc.backends.catalog import Column, SqlTable
from entc.backends.database import (
    LOCK_TIMEOUT_SECONDS,
    DatabaseError,
    LogEntry,
    RowWrite,
    Sequences,
    TableSummary,
    quote_name,
)
from entc.backends.json_values import name_infinity, parse_json
from entc.backends.location import SqliteLocation
from entc.backends.scratch import ScratchSpace
from entc.backends.sqlite_conflicts import list_conflict_conditions
from entc.backends.sqlite_keys import prevent_key_reuse
from entc_compiler.build.fingerprints import get_file_status
from entc_runtime.state.tables import Row

LOG_TABLE = "_entc_log"
_HEXADECIMAL_TEXT = re.compile(r"(?:[0-9a-f]{2})*")
_INTEGER_TEXT = re.compile(r"0|-?[1-9][0-9]{0,18}")
_INFINITIES = {"Infinity": math.inf, "-Infinity": -math.inf}
_UNMAINTAINED_SHADOW_TABLE_QUERY = """
    SELECT DISTINCT shadow.name FROM pragma_table_list AS shadow, pragma_table_list AS list
    WHERE shadow.type = 'shadow' AND list.type = 'virtual' AND instr(shadow.name, list.name || '_') = 1
        AND NOT EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND instr(lower(sql), lower(list.name)))
"""
"""The tables that store the virtual tables which no trigger maintains."""


class _Connection:
    """The queries that the named database and its copies share."""

    def __init__(self, connection: sqlite3.Connection, description: str) -> None:
        self._connection = connection
        self._description = description
        self._lock = threading.RLock()
        connection.text_factory = lambda data: data.decode(errors="backslashreplace")
        connection.create_function("entc_normalize_json", 1, _normalize_json, deterministic=True)
        query = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND NOT wr"
        self._rowid_tables = {name for (name,) in self._fetch_all(query)}

    def select_rows(self, table: SqlTable, where: Row) -> list[Row]:
        condition, parameters = _build_condition(table, where)
        return self._select(table, f"WHERE {condition} ORDER BY {_list_order(table)}", parameters)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _select(self, table: SqlTable, clauses: str, parameters: Sequence[Any]) -> list[Row]:
        query = f"SELECT {_list_names(table.columns)} FROM {quote_name(table.sql_name)} {clauses}"
        return [_decode_row(table.columns, values) for values in self._fetch_all(query, parameters)]

    def _fetch_all(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._use_connection() as connection:
            return connection.execute(query, parameters).fetchall()

    @contextmanager
    def _use_connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection
            except sqlite3.Error as error:
                raise DatabaseError(f"{self._description}: {error}") from None


class SqliteSeed(_Connection):
    """The `SeedDatabase` of the file at `location`."""

    def __init__(self, location: SqliteLocation) -> None:
        description = f"cannot read the database {location}"
        try:
            super().__init__(location.connect_read_only(), description)
        except sqlite3.Error as error:
            raise DatabaseError(f"{description}: {error}") from None
        self._location = location
        self._data_version = self._fetch_all("PRAGMA data_version")

    def get_signature(self) -> str | None:
        paths = [self._location.path, Path(f"{self._location.path}-wal")]
        statuses = [get_file_status(path) for path in paths if path.exists() and path.stat().st_size]
        return str(statuses) if all(status.is_stable for status in statuses) else None

    def describe_schema(self) -> str:
        definitions = self._fetch_all("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name")
        return str([definitions, sorted(_read_sequences(self._fetch_all).items())])

    def summarize_table(self, table: SqlTable) -> TableSummary:
        digest, row_count = hashlib.sha256(), 0
        with self._use_connection() as connection:
            cursor = connection.execute(f"SELECT * FROM {quote_name(table.sql_name)} ORDER BY {_list_order(table)}")
            while rows := cursor.fetchmany(10_000):
                digest.update(ascii(rows).encode())
                row_count += len(rows)
        return TableSummary(row_count, digest.hexdigest())

    def select_page(self, table: SqlTable, previous_row: Row | None, limit: int) -> list[Row]:
        names = _list_names(table.key_columns)
        key = [_encode_value(column, previous_row[column.name]) for column in table.key_columns if previous_row]
        condition = f"WHERE ({names}) > ({_list_placeholders(key)})" if key else ""
        return self._select(table, f"{condition} ORDER BY {names} LIMIT ?", [*key, limit])

    def select_distinct(self, table: SqlTable, field: str, limit: int) -> list[Any]:
        column = table.get_column(field)
        query = f"SELECT DISTINCT {quote_name(column.sql_name)} FROM {quote_name(table.sql_name)} LIMIT ?"
        return [_decode_value(column, value) for (value,) in self._fetch_all(query, [limit])]

    def read_stored_row(self, table: SqlTable, row: Row) -> dict[str, Any]:
        # The rowid decides the order in which a query without ORDER BY returns the row.
        names = [column.sql_name for column in table.columns] + ["_rowid_"] * (table.sql_name in self._rowid_tables)
        condition, parameters = _build_condition(table, table.get_identity(row))
        query = f"SELECT {', '.join(map(quote_name, names))} FROM {quote_name(table.sql_name)} WHERE {condition}"
        return dict(zip(names, self._fetch_all(query, parameters)[0], strict=True))

    def create_copy(self, tables: Mapping[str, SqlTable], scratch: ScratchSpace) -> SqliteCopy:
        path = scratch.reserve_file(self._location.path.name)
        with self._use_connection() as connection, closing(sqlite3.connect(path)) as destination:
            destination.execute("PRAGMA synchronous = OFF")
            connection.backup(destination)
        return SqliteCopy(path, tables)

    def check_unchanged(self) -> None:
        if self._fetch_all("PRAGMA data_version") != self._data_version:
            raise DatabaseError(
                f"the database {self._location} changed while entc was reading it; if a tool wrote to it, make the "
                "tools open only the path in `{database}` or ENTC_DATABASE"
            )


class SqliteCopy(_Connection):
    """The `PrivateCopy` in the file `path`, which has `tables`."""

    def __init__(self, path: Path, tables: Mapping[str, SqlTable]) -> None:
        connection = sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS, check_same_thread=False, isolation_level=None)
        super().__init__(connection, "cannot use a private copy of the database")
        self.address = str(path)
        self.environment: dict[str, str] = {}
        self.sequence_fields = [
            (table.sql_name, table.name, table.key_columns[0].name)
            for table in tables.values()
            if len(table.key_columns) == 1 and table.key_columns[0].kind == "int"
        ]
        self._tables = list(tables.values())
        self._last_entry_id = 0
        self._schema_version: Any = None
        self._structure = ""
        self._unlogged_tables = [name for (name,) in self._fetch_all(_UNMAINTAINED_SHADOW_TABLE_QUERY)]
        self.has_unlogged_tables = bool(self._unlogged_tables)
        self._data_version: Any = None
        self._unlogged_digest = ""
        with self._use_connection():
            # In WAL mode, a transaction that the server leaves open does not block reads.
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF")
            prevent_key_reuse(connection, self._tables)
            self._keep_index_triggers()
            self._create_log()
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_TRIGGER, False)

    @override
    def close(self) -> None:
        super().close()
        shutil.rmtree(Path(self.address).parent, ignore_errors=True)

    def wait_for_writers(self) -> bool:
        with self._use_connection() as connection:
            try:
                connection.executescript("BEGIN IMMEDIATE; ROLLBACK")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                return False
        return True

    def take_log(self) -> list[LogEntry]:
        entries = []
        query = f"SELECT * FROM {LOG_TABLE} WHERE id > ? ORDER BY id"
        for entry_id, table_index, count_change, *values in self._fetch_all(query, [self._last_entry_id]):
            table = self._tables[table_index]
            _check_key(table, values)
            entries.append(LogEntry(table.name, _decode_row(table.identity_columns, values), count_change))
            self._last_entry_id = entry_id
        return entries

    def describe_structure(self) -> str:
        # The version alone is not enough, because VACUUM and ANALYZE change it too.
        if (version := self._fetch_all("PRAGMA schema_version")) != self._schema_version:
            query = "SELECT sql FROM sqlite_schema WHERE sql NOT LIKE 'CREATE INDEX%' AND name NOT GLOB 'sqlite_*'"
            self._schema_version, self._structure = version, str(sorted(self._fetch_all(query)))
        return self._structure

    def summarize_unlogged_rows(self) -> str:
        if (version := self._fetch_all("PRAGMA data_version")) != self._data_version:
            rows = [self._fetch_all(f"SELECT * FROM {quote_name(name)}") for name in self._unlogged_tables]
            self._data_version, self._unlogged_digest = version, hashlib.sha256(ascii(rows).encode()).hexdigest()
        return self._unlogged_digest

    def read_sequences(self) -> Sequences:
        return _read_sequences(self._fetch_all)

    def write_rows(self, writes: Sequence[RowWrite], sequences: Sequences) -> None:
        with self._use_connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute(f"DELETE FROM {LOG_TABLE} WHERE id < ?", [self._last_entry_id])
            for write in writes:
                if write.old is not None:
                    self._delete_row(write.table, write.old)
            # A new row must not take the rowid of a seed row that is about to be restored.
            for write in sorted(writes, key=lambda write: write.stored_seed is None):
                if write.new is not None:
                    self._insert_row(write, write.new)
            if sequences:
                connection.execute("DELETE FROM sqlite_sequence")
                connection.executemany("INSERT INTO sqlite_sequence VALUES (?, ? - 1)", sequences.items())

    def _delete_row(self, table: SqlTable, row: Row) -> None:
        name = quote_name(table.sql_name)
        condition, parameters = _build_condition(table, table.get_identity(row))
        if not table.key_columns:
            condition = f"_rowid_ = (SELECT _rowid_ FROM {name} WHERE {condition} ORDER BY _rowid_ DESC LIMIT 1)"
        if not self._connection.execute(f"DELETE FROM {name} WHERE {condition}", parameters).rowcount:
            raise DatabaseError(f"a private copy of the database lacks a row of {table.name} that it should have")

    def _insert_row(self, write: RowWrite, row: Row) -> None:
        values = dict(write.stored_seed or {})
        for column in write.table.columns:
            if column.is_computed:
                values.pop(column.sql_name, None)
            elif column.is_overridden(row, write.seed):
                values[column.sql_name] = _encode_value(column, row.get(column.name))
        names, placeholders = ", ".join(map(quote_name, values)), _list_placeholders(values)
        query = f"INSERT OR ABORT INTO {quote_name(write.table.sql_name)} ({names}) VALUES ({placeholders})"
        self._connection.execute(query, list(values.values()))

    def _keep_index_triggers(self) -> None:
        """Repeat, as temporary triggers, those that maintain a virtual table such as a full-text index.

        A virtual table cannot be logged, so it must follow the rows that this connection writes.
        """
        query = """
            SELECT DISTINCT trigger.sql FROM sqlite_schema AS trigger, pragma_table_list AS list
            WHERE trigger.type = 'trigger' AND list.type = 'virtual' AND instr(lower(trigger.sql), lower(list.name))
        """
        for (definition,) in self._fetch_all(query):
            self._connection.execute(definition.replace("CREATE TRIGGER", "CREATE TEMP TRIGGER", 1))

    def _create_log(self) -> None:
        width = max((len(table.identity_columns) for table in self._tables), default=1)
        statements = [f"CREATE TABLE {LOG_TABLE} (id INTEGER PRIMARY KEY, table_index, change, {_list_slots(width)})"]
        for index, table in enumerate(self._tables):
            old, new = _build_log_insert(table, index, "OLD", -1), _build_log_insert(table, index, "NEW", 1)
            bodies = {"AFTER INSERT": f"{new};", "AFTER UPDATE": f"{old}; {new};", "AFTER DELETE": f"{old};"}
            # REPLACE deletes the rows that conflict with the new one, and fires no trigger for them.
            select = f"{_build_log_insert(table, index, 'other', 0)} FROM {quote_name(table.sql_name)} AS other"
            conditions = list_conflict_conditions(self._connection, table)
            if conflicts := "".join(f"{select} WHERE {condition};" for condition in conditions):
                bodies |= {"BEFORE INSERT": conflicts, "BEFORE UPDATE": conflicts}
            statements += [
                f'CREATE TRIGGER "_entc {index} {event}" {event} ON {quote_name(table.sql_name)} BEGIN {body} END'
                for event, body in bodies.items()
            ]
        self._connection.executescript(f"BEGIN; {'; '.join(statements)}; COMMIT")


def _build_log_insert(table: SqlTable, table_index: int, row_name: str, count_change: int) -> str:
    columns = table.identity_columns
    values = ", ".join(f"{row_name}.{quote_name(column.sql_name)}" for column in columns)
    target = f"{LOG_TABLE} (table_index, change, {_list_slots(len(columns))})"
    return f"INSERT INTO {target} SELECT {table_index}, {count_change}, {values}"


def _check_key(table: SqlTable, values: Sequence[Any]) -> None:
    """Raise `DatabaseError` unless the first of `values` are a valid key of `table`. SQLite accepts any value."""
    for column, value in zip(table.key_columns, values, strict=False):
        if value is None or (column.kind == "int" and type(value) not in (int, str)):
            raise DatabaseError(
                f"a tool wrote a row whose key {table.name}.{column.name} is {value!r}, so entc cannot identify it; "
                "declare the column NOT NULL, in a STRICT table"
            )


def _read_sequences(fetch_all: Any) -> Sequences:
    query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%AUTOINCREMENT%'"
    sequences = {name: 1 for (name,) in fetch_all(query)}
    if fetch_all("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_sequence'"):
        return sequences | dict(fetch_all("SELECT name, max(seq) + 1 FROM sqlite_sequence GROUP BY name"))
    return {}


def _build_condition(table: SqlTable, where: Row) -> tuple[str, list[Any]]:
    conditions, parameters = ["1"], []
    for name, value in where.items():
        column = table.get_column(name)
        sql_name, stored_value = quote_name(column.sql_name), _encode_value(column, value)
        if column.kind == "json" and not column.is_key:
            conditions.append(f"entc_normalize_json({sql_name}) = ?")
            parameters.append(json.dumps(value, sort_keys=True))
        else:
            # A column without a type can hold a number or a blob, which a key or a field represents as text.
            forms = [
                stored_value,
                *(_list_other_forms(value) if column.kind == "any" or value in (*_INFINITIES,) else ()),
            ]
            conditions.append(f"({' OR '.join([f'{sql_name} IS ?'] * len(forms))})")
            parameters += forms
    return " AND ".join(conditions), parameters


def _normalize_json(stored_value: Any) -> str:
    """Return one text for all spellings of a JSON value. SQLite's `json` keeps escapes, key order and exponents."""
    return json.dumps(_decode_json(stored_value), sort_keys=True)


def _list_other_forms(value: Any) -> Iterator[Any]:
    """Yield the blob and the number that `_decode_value` would turn into the text `value`."""
    if type(value) is not str:
        return
    if _HEXADECIMAL_TEXT.fullmatch(value):
        yield bytes.fromhex(value)
    if _INTEGER_TEXT.fullmatch(value) and -(2**63) <= int(value) < 2**63:
        yield int(value)
    if value in _INFINITIES:
        yield from (value, _INFINITIES[value])


def _decode_row(columns: Sequence[Column], values: Sequence[Any]) -> Row:
    return {column.name: _decode_value(column, value) for column, value in zip(columns, values, strict=False)}


def _decode_value(column: Column, value: Any) -> Any:
    if type(value) is bytes:
        return value.hex()
    if type(value) is float and math.isinf(value):
        return name_infinity(value)
    if column.is_key and column.kind != "int":
        return str(value)
    if column.kind == "bool" and value in (0, 1):
        return bool(value)
    return _decode_json(value) if column.kind == "json" else value


def _decode_json(value: Any) -> Any:
    if type(value) is str:
        with suppress(ValueError, RecursionError):
            return parse_json(value)
    return value.hex() if type(value) is bytes else name_infinity(value)


def _encode_value(column: Column, value: Any) -> Any:
    if value is None:
        return None
    if (column.kind == "json" and not column.is_key) or type(value) in (list, dict):
        return json.dumps(value, ensure_ascii=False)
    if column.kind != "str" and value in _INFINITIES:
        return _INFINITIES[value]
    if column.kind == "binary" and type(value) is str:
        with suppress(ValueError):
            return bytes.fromhex(value)
    return str(value) if type(value) is int and value.bit_length() > 63 else value


def _list_names(columns: Iterable[Column]) -> str:
    return ", ".join(quote_name(column.sql_name) for column in columns)


def _list_order(table: SqlTable) -> str:
    return _list_names(table.key_columns) or "_rowid_"


def _list_placeholders(values: Iterable[Any]) -> str:
    return ", ".join("?" for _ in values)


def _list_slots(count: int) -> str:
    return ", ".join(f"value_{index}" for index in range(count))
