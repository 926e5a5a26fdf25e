"""The `WriteLock` of a named SQLite file."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
lazy import fcntl

lazy import psutil

from entc.backends.database import DatabaseError
from entc.backends.launcher import IS_POSIX
from entc.backends.location import SqliteLocation
from entc.backends.named_file import get_file_id
from entc.backends.scratch import kill_processes

# SQLite's file formats fix the bytes that a writer locks first: in the database, or in WAL mode in its `-shm` file.
RESERVED_LOCK_OFFSET = 0x40000001
WAL_WRITE_LOCK_OFFSET = 120


class SqliteWriteLock:
    """A read transaction on the file at `location`, and a read lock on the byte that a writer must lock.

    The transaction alone blocks no writer in WAL mode, and in other modes lets one create a journal file.
    """

    def __init__(self, location: SqliteLocation) -> None:
        self._location = location
        self._path = location.path.resolve()
        self._connection = location.connect_read_only()
        self._held_locks = ExitStack()

    def acquire(self) -> None:
        try:
            self._connection.execute("BEGIN")
            self._held_locks.callback(self._connection.rollback)
            self._connection.execute("PRAGMA schema_version").fetchall()
            if IS_POSIX:
                self._lock_writer_byte()
        except (sqlite3.Error, OSError) as error:
            self.release()
            raise DatabaseError(
                f"cannot lock the database {self._location}: {error}; if another client writes to it, name a copy of it"
            ) from None

    def release(self) -> None:
        with suppress(sqlite3.Error):
            self._held_locks.close()

    def has_waiter(self) -> bool:
        return False  # A writer polls the lock, and leaves no trace.

    def stop_intruders(self, servers: Sequence[psutil.Process]) -> str | None:
        if not any(map(self._is_open_in, servers)):
            return None
        kill_processes(servers)
        return f"the tool server opened {self._location}; it must open only the path in `{{database}}`"

    def close(self) -> None:
        self.release()
        self._connection.close()

    def _lock_writer_byte(self) -> None:
        is_wal = self._connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        path, offset = (f"{self._path}-shm", WAL_WRITE_LOCK_OFFSET) if is_wal else (self._path, RESERVED_LOCK_OFFSET)
        descriptor = _open_permanently(Path(path), get_file_id(str(path)))
        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, offset)
        self._held_locks.callback(fcntl.lockf, descriptor, fcntl.LOCK_UN, 1, offset)

    def _is_open_in(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return any(file.path == str(self._path) for file in process.open_files())
        return False


@cache
def _open_permanently(path: Path, file_id: str | None) -> int:
    """Return a descriptor of `path`. Closing it would release every lock that SQLite holds there in this process."""
    return os.open(path, os.O_RDONLY)
