"""The PostgreSQL driver. A private copy is a database on the same server, in which triggers log the touched rows.

Rows travel as JSON, so that the server converts every type in both directions.
"""

import os
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any, override

import psycopg
from msgspec import json

from entc.backends import postgresql_catalog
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
from entc.backends.environment import COPY_MARKER, build_guard_options
from entc.backends.location import PostgresLocation
from entc.backends.scratch import ScratchSpace
from entc_runtime.state.tables import Row
from entc_runtime.values.times import NORMALIZERS

_POLL_SECONDS = 0.02


class _Connection:
    """The queries that the named database and its copies share."""

    def __init__(self, location: PostgresLocation, description: str, *, is_read_only: bool) -> None:
        self._location = location
        self._description = description
        self._lock = threading.RLock()
        with self._translate_errors():
            self._connection = location.connect_read_only() if is_read_only else location.connect()
        self._fetch_all("; ".join(postgresql_catalog.FORMAT_SETTINGS))

    def select_rows(self, table: SqlTable, where: Row) -> list[Row]:
        condition, parameters = _build_condition(table, where)
        return self._select(table, f"WHERE {condition} ORDER BY {_list_key_names(table) or '(t.*)::text'}", parameters)

    def close(self) -> None:
        self._connection.close()

    def _select(self, table: SqlTable, clauses: str, parameters: Sequence[Any]) -> list[Row]:
        query = f"SELECT to_jsonb(t.*)::text FROM {_quote_table(table)} t {clauses}"
        return [_decode_row(table.columns, text) for (text,) in self._fetch_all(query, parameters)]

    def _fetch_all(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._translate_errors():
            return self._execute(query, parameters)

    def _execute(self, query: str, parameters: Sequence[Any]) -> list[Any]:
        # A raw cursor uses `$1` placeholders, so a name can contain `%`.
        cursor = psycopg.RawCursor(self._connection).execute(query.encode(), parameters or None)
        return cursor.fetchall() if cursor.description else []

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except psycopg.Error as error:
                raise DatabaseError(f"{self._description}: {str(error).partition('\n')[0]}") from None


class PostgresReader(_Connection):
    """A read-only connection to the named database at `location`."""

    def __init__(self, location: PostgresLocation) -> None:
        super().__init__(location, f"cannot read the database {location}", is_read_only=True)

    def summarize_table(self, table: SqlTable) -> TableSummary:
        query = f"SELECT count(*), sum(hashtextextended((t.*)::text, 0))::text FROM {_quote_table(table)} t"
        [(row_count, digest)] = self._fetch_all(query)
        return TableSummary(row_count, digest or "")

    def read_transaction_state(self) -> str:
        """Return text that changes whenever a writing transaction ends in any database of the server."""
        return str(self._fetch_all("SELECT pg_current_snapshot()::text"))


class PostgresSeed(PostgresReader):
    """The `SeedDatabase` at `location`. Every query and every copy sees one snapshot of it."""

    def __init__(self, location: PostgresLocation) -> None:
        self._snapshot = ""
        super().__init__(location)
        self._fetch_all("SET idle_in_transaction_session_timeout = 0")
        self._fetch_all("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        [(self._snapshot,)] = self._fetch_all("SELECT pg_export_snapshot()")

    def get_signature(self) -> None:
        return None

    def describe_schema(self) -> str:
        return str(sorted(self._fetch_all(postgresql_catalog.SCHEMA_QUERY)))

    def select_page(self, table: SqlTable, previous_row: Row | None, limit: int) -> list[Row]:
        names = _list_key_names(table)
        key = [_encode_text(column, previous_row[column.name]) for column in table.key_columns if previous_row]
        condition = f"WHERE ({names}) > ({', '.join(f'${index + 1}' for index in range(len(key)))})" if key else ""
        return self._select(table, f"{condition} ORDER BY {names} LIMIT {limit}", key)

    def select_distinct(self, table: SqlTable, field: str, limit: int) -> list[Any]:
        column = table.get_column(field)
        query = (
            f"SELECT DISTINCT to_jsonb({quote_name(column.sql_name)})::text FROM {_quote_table(table)} LIMIT {limit}"
        )
        return [_decode_value(column, _decode_json(text)) for (text,) in self._fetch_all(query) if text]

    def read_stored_row(self, table: SqlTable, row: Row) -> Any:
        condition, parameters = _build_condition(table, table.get_identity(row))
        return self._fetch_all(f"SELECT (t.*)::text FROM {_quote_table(table)} t WHERE {condition}", parameters)[0][0]

    def create_copy(self, tables: Mapping[str, SqlTable], scratch: ScratchSpace) -> PostgresCopy:
        query = "SELECT pg_encoding_to_char(encoding), datcollate, datctype FROM pg_database"
        [options] = self._fetch_all(f"{query} WHERE datname = current_database()")
        location = self._location.with_database(scratch.reserve_database(self._location))
        statement = psycopg.sql.SQL("CREATE DATABASE {} TEMPLATE template0 ENCODING {} LC_COLLATE {} LC_CTYPE {}")
        _execute_on_server(self._location, statement.format(psycopg.sql.Identifier(location.name), *options))
        self._dump_into(location)
        return PostgresCopy(location, self._location, tables)

    def check_unchanged(self) -> None:
        """The snapshot never changes. `WriteDetector` finds the writes that follow it."""

    def _dump_into(self, destination: PostgresLocation) -> None:
        """Copy the snapshot to `destination`. Using the database as a template would lock its other users out."""
        omissions = ["--no-owner", "--no-acl", "--no-comments", "--no-publications", "--no-subscriptions"]
        dump = ["pg_dump", "-w", "-Fc", "-Z0", f"--snapshot={self._snapshot}", *omissions, self._location.libpq_url]
        restore = ["pg_restore", "-w", "--exit-on-error", *omissions, "-d", destination.libpq_url]
        environment = {**os.environ, **self._location.environment}
        try:
            with subprocess.Popen(dump, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as dumper:
                result = subprocess.run(restore, stdin=dumper.stdout, capture_output=True, env=environment)
                _, dump_errors = dumper.communicate()
        except FileNotFoundError as error:
            raise DatabaseError(f"copying a database requires {error.filename}, a PostgreSQL client program") from None
        if dumper.returncode or result.returncode:
            cause = (dump_errors + result.stderr).decode(errors="replace").partition("\n")[0]
            raise DatabaseError(f"cannot copy the database {self._location}: {cause}")

    def _execute(self, query: str, parameters: Sequence[Any]) -> list[Any]:
        if not self._snapshot:
            return super()._execute(query, parameters)
        # Rolling back to the savepoint releases the query's locks, and lets the transaction survive an error.
        with self._connection.transaction(force_rollback=True):
            try:
                return super()._execute(query, parameters)
            except psycopg.DataError:
                if not parameters:
                    raise
                return []  # No row has a value that is invalid for the column, such as a malformed UUID.


class PostgresCopy(_Connection):
    """The `PrivateCopy` at `location` of the database at `seed_location`, which has `tables`."""

    def __init__(
        self, location: PostgresLocation, seed_location: PostgresLocation, tables: Mapping[str, SqlTable]
    ) -> None:
        super().__init__(location, "cannot use a private copy of the database", is_read_only=False)
        self.address = str(location)
        self.environment = {**location.environment, "PGOPTIONS": build_guard_options()}
        self.has_unlogged_tables = False
        self._seed_location = seed_location
        self._tables = tables
        self._disable_triggers()
        self._copy_settings()
        self._fetch_all(f"SET lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'; SET synchronous_commit = off")
        sequences = self._fetch_all(postgresql_catalog.SEQUENCE_QUERY)
        fields = {
            (table.schema, table.sql_name, column.sql_name): (table.name, column.name)
            for table in tables.values()
            for column in table.columns
        }
        sequence_columns = self._fetch_all(postgresql_catalog.SEQUENCE_COLUMN_QUERY)
        self.sequence_fields = [(row[0], *fields[row[1:]]) for row in sequence_columns if row[1:] in fields]
        self._sequence_query = " UNION ALL ".join(
            f"SELECT {_quote_text(name)}, last_value + is_called::int * {increment} FROM {name}"
            for name, increment in sequences
        )
        [(text_search_configuration,)] = self._fetch_all("SELECT get_current_ts_config()::text")
        statements = [
            postgresql_catalog.LOG_DEFINITION,
            f"CREATE TEXT SEARCH CONFIGURATION {COPY_MARKER} (COPY = {text_search_configuration})",
            # A session that caches values would not notice that the sequence was reset.
            *(f"ALTER SEQUENCE {name} CACHE 1" for name, _ in sequences),
        ]
        for table in tables.values():
            target, action = _quote_table(table), f"EXECUTE FUNCTION _entc.log_rows({_quote_text(table.name)})"
            # A tool can turn triggers off as entc does, so another setting tells their connections apart.
            action = f"WHEN (current_setting('entc.is_own_connection', true) IS NULL) {action}"
            statements += [
                f"CREATE TRIGGER _entc_rows AFTER INSERT OR UPDATE OR DELETE ON {target} FOR EACH ROW {action}",
                f"ALTER TABLE {target} ENABLE ALWAYS TRIGGER _entc_rows",
            ]
            # A partition inherits only row triggers.
            for (name,) in self._fetch_all(postgresql_catalog.PARTITION_QUERY, [target]) or [(target,)]:
                statements += [
                    f"CREATE TRIGGER _entc_truncate BEFORE TRUNCATE ON {name} {action}",
                    f"ALTER TABLE {name} ENABLE ALWAYS TRIGGER _entc_truncate",
                ]
        self._fetch_all("; ".join([*statements, "ANALYZE"]))

    @override
    def close(self) -> None:
        super().close()
        with suppress(DatabaseError):
            drop_database(self._seed_location, self._location.name)

    def wait_for_writers(self) -> bool:
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while (has_writers := bool(self._fetch_all(postgresql_catalog.WRITER_QUERY))) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return not has_writers

    def take_log(self) -> list[LogEntry]:
        query = "DELETE FROM _entc.log RETURNING id, table_name, content::text, change"
        return [
            LogEntry(name, _decode_row(self._tables[name].identity_columns, text), count_change)
            for _, name, text, count_change in sorted(self._fetch_all(query))
        ]

    def describe_structure(self) -> str:
        return str(self._fetch_all(postgresql_catalog.STRUCTURE_QUERY))

    def summarize_unlogged_rows(self) -> str:
        names = self._fetch_all(postgresql_catalog.MATERIALIZED_VIEW_QUERY)
        return str([self._fetch_all(f"SELECT sum(hashtext((t.*)::text)) FROM {name} t") for (name,) in names])

    def read_sequences(self) -> Sequences:
        return dict(self._fetch_all(self._sequence_query)) if self._sequence_query else {}

    def write_rows(self, writes: Sequence[RowWrite], sequences: Sequences) -> None:
        with self._translate_errors(), self._connection.transaction():
            for write in writes:
                if write.old is not None:
                    self._delete_row(write.table, write.old)
            for write in writes:
                if write.new is not None:
                    self._insert_row(write, write.new)
            query = "SELECT setval(key, value::bigint, false) FROM jsonb_each_text($1)"
            self._execute(query, [json.encode(sequences).decode()])

    def _copy_settings(self) -> None:
        for name, value in self._fetch_all(postgresql_catalog.SETTING_QUERY, [self._seed_location.name]):
            self._fetch_all("SELECT set_config($1, $2, false)", [name, value])
            self._fetch_all(f"ALTER DATABASE {quote_name(self._location.name)} SET {quote_name(name)} FROM CURRENT")
        self._fetch_all("; ".join(postgresql_catalog.FORMAT_SETTINGS))

    def _disable_triggers(self) -> None:
        try:
            self._connection.execute("SET session_replication_role = replica; SET entc.is_own_connection = on")
        except psycopg.errors.InsufficientPrivilege:
            grant = f"GRANT SET ON PARAMETER session_replication_role TO {quote_name(self._connection.info.user)}"
            self.close()
            raise DatabaseError(
                f"resetting a private copy requires a privilege; as a superuser, run: {grant}"
            ) from None

    def _delete_row(self, table: SqlTable, row: Row) -> None:
        name = _quote_table(table)
        condition, parameters = _build_condition(table, table.get_identity(row))
        if not table.key_columns:
            condition = f"(tableoid, ctid) = (SELECT tableoid, ctid FROM {name} t WHERE {condition} LIMIT 1)"
        if not self._execute(f"DELETE FROM {name} t WHERE {condition} RETURNING 1", parameters):
            raise DatabaseError(f"a private copy of the database lacks a row of {table.name} that it should have")

    def _insert_row(self, write: RowWrite, row: Row) -> None:
        name = _quote_table(write.table)
        columns = [column for column in write.table.columns if not column.is_computed]
        overrides = [column for column in columns if column.is_overridden(row, write.seed)]
        names = ", ".join(quote_name(column.sql_name) for column in (columns if write.seed else overrides))
        values = {column.sql_name: _encode_value(column, row.get(column.name)) for column in overrides}
        source = f"SELECT {names} FROM jsonb_populate_record($1::{name}, $2)"
        query = f"INSERT INTO {name} ({names}) OVERRIDING SYSTEM VALUE {source}"
        self._execute(query, [write.stored_seed, json.encode(values).decode()])


def drop_database(server: PostgresLocation, name: str) -> None:
    """Drop the database `name` on the server of `server`, if it exists. Raises `DatabaseError`."""
    statement = psycopg.sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)")
    _execute_on_server(server, statement.format(psycopg.sql.Identifier(name)))


def _execute_on_server(server: PostgresLocation, statement: psycopg.sql.Composed) -> None:
    try:
        with server.connect(options="-c default_transaction_read_only=off") as connection:
            connection.execute(statement)
    except psycopg.Error as error:
        message = f"cannot manage a private copy of {server}: {str(error).partition('\n')[0]}"
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            message += "; as a superuser, give your role the privilege: ALTER ROLE ... CREATEDB"
        raise DatabaseError(message) from None


def _build_condition(table: SqlTable, where: Row) -> tuple[str, list[Any]]:
    conditions = ["true"]
    parameters: list[str] = []
    for name, value in where.items():
        column = table.get_column(name)
        sql_name, placeholder = f"t.{quote_name(column.sql_name)}", f"${len(parameters) + 1}"
        if column.kind in ("json", "array", "any") and not column.is_key:  # The type may have no equality operator.
            conditions.append(f"coalesce(to_jsonb({sql_name}), 'null') = {placeholder}")
            parameters.append(json.encode(value).decode())
        elif value is None:
            conditions.append(f"{sql_name} IS NULL")
        else:
            conditions.append(f"{sql_name} = {placeholder}")
            parameters.append(_encode_text(column, value))
    return " AND ".join(conditions), parameters


def _parse_decimal(text: str) -> float | str:
    """Return the number `text` as a float, or as it is if a float would lose digits."""
    number = float(text)
    return number if len(text) <= 15 or Decimal(repr(number)) == Decimal(text) else text


_decode_json = json.Decoder(float_hook=_parse_decimal).decode


def _decode_row(columns: Sequence[Column], text: str) -> Row:
    values = _decode_json(text)
    return {column.name: _decode_value(column, values[column.sql_name]) for column in columns}


def _decode_value(column: Column, value: Any) -> Any:
    if value is None:
        return None
    if column.kind == "binary":
        return value.removeprefix("\\x")
    if normalize := NORMALIZERS.get(column.kind):
        return normalize(value) or value
    return str(value) if column.is_key and column.kind != "int" else value


def _encode_value(column: Column, value: Any) -> Any:
    return f"\\x{value}" if column.kind == "binary" and value is not None else value


def _encode_text(column: Column, value: Any) -> str:
    """Return `value` as a parameter without a type, which the server parses as the type of `column`."""
    return str(_encode_value(column, value))


def _quote_table(table: SqlTable) -> str:
    return ".".join(quote_name(name) for name in (table.schema, table.sql_name) if name)


def _quote_text(text: str) -> str:
    return psycopg.sql.quote(text)


def _list_key_names(table: SqlTable) -> str:
    return ", ".join(f"t.{quote_name(column.sql_name)}" for column in table.key_columns)
