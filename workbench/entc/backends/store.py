"""What a backend has answered, kept on disk so that grading works while its tools or its database are unavailable."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import json

STORE_DIRECTORY = ".entc-backends"
STORE_FORMAT = 2
"""Part of the name of a store's file. It changes whenever stored values would be misread."""


class ResponseStore:
    """A key-value cache in the file `path`. If that cannot be read or written, the store is empty."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        with suppress(OSError, sqlite3.Error):
            if not path.parent.is_dir():
                path.parent.mkdir(mode=0o700)
                (path.parent / ".gitignore").write_text("*\n")
            self._connection = sqlite3.connect(os.fspath(path), check_same_thread=False, isolation_level=None)
        self._execute("PRAGMA synchronous = OFF")
        self._execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)")

    def load_value[T](self, key: str, value_type: type[T]) -> T | None:
        """Return the value of `key` as a `value_type`, or None if there is no such value."""
        for (data,) in self._execute("SELECT value FROM entries WHERE key = ?", key):
            with suppress(ValueError):
                return json.decode(data, type=value_type)
        return None

    def iterate_lists(self, prefix: str) -> Iterator[list[Any]]:
        """Yield the value of each key that starts with `prefix`. All of them must be lists."""
        for (data,) in self._execute("SELECT value FROM entries WHERE instr(key, ?) = 1", prefix):
            yield json.decode(data)

    def save_value(self, key: str, value: Any) -> None:
        """Store `value`, which must be serializable as JSON, under `key`."""
        self._execute("REPLACE INTO entries VALUES (?, ?)", key, json.encode(value))

    def delete_stale_values(self, namespace: str, current_prefix: str) -> None:
        """Delete the keys that start with `namespace`, except those that start with `current_prefix`."""
        self._execute("DELETE FROM entries WHERE instr(key, ?) = 1 AND instr(key, ?) != 1", namespace, current_prefix)

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            self._connection.close()

    def _execute(self, statement: str, *parameters: Any) -> list[Any]:
        with self._lock, suppress(sqlite3.Error):
            return self._connection.execute(statement, parameters).fetchall()
        return []
