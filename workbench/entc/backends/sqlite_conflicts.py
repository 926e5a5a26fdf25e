"""Finds the rows that SQLite's REPLACE may delete, for which it fires no trigger."""

import re
import sqlite3
from collections.abc import Iterator

from entc.backends.catalog import SqlTable
from entc.backends.database import quote_name

_SQL_TOKEN = re.compile(r"""(?s)'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/|\w+|.""")


def list_conflict_conditions(connection: sqlite3.Connection, table: SqlTable) -> Iterator[str]:
    """Yield, for each unique index of `table`, a condition that holds if the row `other` conflicts with `NEW`."""
    index_query = """
        SELECT name, sql FROM pragma_index_list(?) LEFT JOIN sqlite_schema USING (name)
        WHERE `unique` AND origin != 'pk'
    """
    for index_name, definition in connection.execute(index_query, [table.sql_name]).fetchall():
        parts = connection.execute("SELECT name, coll FROM pragma_index_xinfo(?) WHERE key", [index_name]).fetchall()
        if all(name is not None for name, _ in parts):
            yield " AND ".join(
                f"other.{quote_name(name)} = NEW.{quote_name(name)} COLLATE {quote_name(collation)}"
                for name, collation in parts
            )
        else:
            names = [quote_name(column.sql_name) for column in table.columns]
            new_row = f"SELECT {', '.join(f'NEW.{name} AS {name}' for name in names)}"
            expressions = _parse_index_expressions(definition)
            yield f"({expressions}) = (SELECT {expressions} FROM ({new_row}))"


def _parse_index_expressions(definition: str) -> str:
    """Return the text in the first parentheses of the CREATE INDEX statement `definition`, without sort orders."""
    tokens = _SQL_TOKEN.findall(definition)
    start = end = tokens.index("(")
    depth = 1
    while depth:
        end += 1
        depth += (tokens[end] == "(") - (tokens[end] == ")")
    return "".join(token for token in tokens[start + 1 : end] if token.upper() not in ("ASC", "DESC"))
