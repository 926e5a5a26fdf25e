"""The tables and columns of a database, with the names and types that they have in a world."""

import keyword
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

lazy import sqlalchemy
lazy from sqlalchemy import types

from entc_runtime.state.queried_rows import ROW_KEY as ROW_KEY
from entc_runtime.state.tables import Key, Row

type ColumnKind = Literal["int", "float", "bool", "str", "date", "time", "datetime", "binary", "json", "array", "any"]

_TYPE_NAMES = {"binary": "str", "json": "any", "array": "list[any]"}
_HIDDEN_TABLE_QUERIES = {
    "sqlite": "SELECT NULL, name FROM pragma_table_list WHERE type IN ('virtual', 'shadow')",
    "postgresql": "SELECT nullif(nspname, current_schema), relname FROM pg_class"
    " JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE relispartition",
}


@dataclass(frozen=True)
class Column:
    """A column, which is the field `name` in a world."""

    name: str
    sql_name: str
    kind: ColumnKind
    is_nullable: bool
    is_key: bool
    is_computed: bool
    """Whether the database derives the value from other columns, so that it cannot be written."""

    @property
    def type_name(self) -> str:
        """The field's type, without `| None`. A key is `int` or `str`, and a binary value is hexadecimal text."""
        if self.is_key:
            return "int" if self.kind == "int" else "str"
        return _TYPE_NAMES.get(self.kind, self.kind)

    def is_overridden(self, row: Row, seed_row: Row | None) -> bool:
        """Return whether an insert must take this column from `row`, and not from `seed_row` or its SQL default."""
        if seed_row is not None:
            return repr(row.get(self.name)) != repr(seed_row.get(self.name))  # In Python, `[True] == [1]`.
        return self.is_nullable or row.get(self.name) is not None


@dataclass(frozen=True)
class SqlTable:
    """A table, which has the name `name` in a world."""

    name: str
    sql_name: str
    schema: str | None
    """None for the default schema."""
    columns: tuple[Column, ...]
    key_columns: tuple[Column, ...]
    """In the order of the primary key. Empty if the table has none."""

    @property
    def identity_columns(self) -> tuple[Column, ...]:
        """The columns that identify a row: the key or, without one, all of them."""
        return self.key_columns or self.columns

    def get_column(self, name: str) -> Column:
        """Return the column that is the field `name`."""
        return next(column for column in self.columns if column.name == name)

    def get_identity(self, row: Row) -> Row:
        """Return the values that `row` has in `identity_columns`."""
        return {column.name: row.get(column.name) for column in self.identity_columns}

    def get_key(self, row: Row) -> Key:
        """Return the key of `row` in a world, which is a tuple if it is composite. The table must have a key."""
        key = tuple(row[column.name] for column in self.key_columns)
        return key[0] if len(key) == 1 else key


def read_catalog(connection: sqlalchemy.Connection) -> dict[str, SqlTable]:
    """Return the tables of the database, by their names in a world, without views, virtual tables and partitions."""
    inspector = sqlalchemy.inspect(connection)
    is_sqlite = connection.dialect.name == "sqlite"
    hidden_tables = set(map(tuple, connection.exec_driver_sql(_HIDDEN_TABLE_QUERIES[connection.dialect.name])))
    other_schemas = set(inspector.get_schema_names()) - {inspector.default_schema_name, "information_schema"}
    columns: dict[tuple[str | None, str], Any] = {}
    keys: dict[tuple[str | None, str], Any] = {}
    with warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning):  # An unknown type becomes `any`.
        for schema in (None, *sorted(other_schemas)):
            columns |= dict(sorted(inspector.get_multi_columns(schema).items()))
            keys |= inspector.get_multi_pk_constraint(schema)
    table_ids = [table_id for table_id in columns if table_id not in hidden_tables]
    names = map_to_identifiers((".".join(filter(None, table_id)) for table_id in table_ids), allows_keywords=False)
    return {
        name: _build_table(name, table_id, columns[table_id], keys[table_id]["constrained_columns"], is_sqlite)
        for name, table_id in zip(names, table_ids, strict=True)
    }


def map_to_identifiers(sql_names: Iterable[str], *, allows_keywords: bool = True) -> list[str]:
    """Return a distinct identifier for each of `sql_names`. A name that already is one keeps its spelling."""
    sql_names = list(sql_names)
    identifiers: list[str] = []
    for sql_name in sql_names:
        identifier = re.sub(r"^(?=\d|$)", "_", re.sub(r"\W", "_", sql_name))
        if keyword.iskeyword(identifier) and (not allows_keywords or identifier[0].isupper()):
            identifier += "_"
        while identifier in identifiers or (identifier != sql_name and identifier in sql_names):
            identifier += "_"
        identifiers.append(identifier)
    return identifiers


def _build_table(
    name: str, table_id: tuple[str | None, str], columns: list[Any], key_names: list[str], is_sqlite: bool
) -> SqlTable:
    field_names = map_to_identifiers(column["name"] for column in columns)
    by_sql_name = {
        column["name"]: Column(
            name=field_name,
            sql_name=column["name"],
            kind=_get_kind(column["type"], is_sqlite),
            is_nullable=column["nullable"] and column["name"] not in key_names,
            is_key=column["name"] in key_names,
            is_computed="computed" in column,
        )
        for field_name, column in zip(field_names, columns, strict=True)
    }
    schema, sql_name = table_id
    return SqlTable(name, sql_name, schema, tuple(by_sql_name.values()), tuple(by_sql_name[key] for key in key_names))


def _get_kind(sql_type: Any, is_sqlite: bool) -> ColumnKind:
    kinds: list[tuple[type[Any] | tuple[type[Any], ...], ColumnKind]] = [
        (types.Boolean, "bool"),
        (types.Integer, "int"),
        ((types.Numeric, types.Float), "float"),
        ((types.String, types.Uuid), "str"),
        (types.DateTime, "datetime"),
        (types.Date, "date"),
        (types.Time, "time"),
        ((types.LargeBinary, types.BINARY, types.VARBINARY), "binary"),
        (types.JSON, "json"),
        (types.ARRAY, "array"),
    ]
    sql_type = getattr(sql_type, "data_type", sql_type)  # The base type of a PostgreSQL domain.
    kind: ColumnKind = next((kind for classes, kind in kinds if isinstance(sql_type, classes)), "any")
    if is_sqlite and kind in ("time", "datetime"):
        return "str"  # SQLite stores the text that a tool wrote, and tools compare it as text.
    if is_sqlite and type(sql_type) is types.NUMERIC and sql_type.precision is None:
        return "any"  # SQLAlchemy reports this for every type name that it does not know, such as UUID.
    return kind
