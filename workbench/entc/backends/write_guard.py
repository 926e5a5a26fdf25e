"""Keeps tool servers from writing to the named database, whatever driver and address they use."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Protocol

lazy import psutil

from entc.backends.database import DatabaseError

INSPECTION_INTERVAL_SECONDS = 0.5


class WriteLock(Protocol):
    """A shared lock on the named database, which blocks every writer and changes nothing."""

    def acquire(self) -> None:
        """Take the lock, or raise `DatabaseError`."""

    def release(self) -> None:
        """Release the lock."""

    def has_waiter(self) -> bool:
        """Return whether a writer is known to be waiting for the lock."""

    def stop_intruders(self, servers: Sequence[psutil.Process]) -> str | None:
        """If one of `servers` is connected, kill them all, abort their pending writes, and return a message."""

    def close(self) -> None:
        """Close the connection."""


class WriteGuard:
    """Holds `lock` while a tool server starts or executes a call. `list_servers` returns the servers' processes."""

    def __init__(self, lock: WriteLock, list_servers: Callable[[], Sequence[psutil.Process]]) -> None:
        self._write_lock = lock
        self._list_servers = list_servers
        self._mutex = threading.RLock()
        self._holder_count = 0
        self._inspected_operations: set[str] = set()
        self._violation: str | None = None

    @contextmanager
    def block_writes(self, operation: str) -> Iterator[None]:
        """Block writes during the block. Raises `DatabaseError` once a server has connected to the named database.

        The processes are inspected while the block is slow, and when the first block named `operation` ends.
        """
        with self._mutex:
            self._raise_violation()
            if not self._holder_count:
                self._write_lock.acquire()
            self._holder_count += 1
        has_ended = threading.Event()
        try:
            threading.Thread(target=self._inspect_until, args=[has_ended], daemon=True).start()
            yield
        except BaseException as error:
            self.stop_pending_writes()
            if isinstance(error, Exception):
                self._raise_violation()  # The error may only be the exit of a server that was killed.
            raise
        finally:
            with self._mutex:
                has_ended.set()
                try:
                    if operation not in self._inspected_operations or self._write_lock.has_waiter():
                        self._inspected_operations.add(operation)
                        self._inspect_servers()
                finally:
                    self._holder_count -= 1
                    if not self._holder_count:
                        self._write_lock.release()
        self._raise_violation()

    def stop_pending_writes(self) -> None:
        """Abort the writes that wait for the lock. Call it before the servers are stopped, which hides their origin."""
        with self._mutex, suppress(DatabaseError):
            if self._holder_count:
                self._inspect_servers()

    def close(self) -> None:
        """Close the connection."""
        with self._mutex:
            self._write_lock.close()

    def _inspect_until(self, has_ended: threading.Event) -> None:
        while not has_ended.wait(INSPECTION_INTERVAL_SECONDS):
            with self._mutex, suppress(DatabaseError):
                if not has_ended.is_set():
                    self._inspect_servers()

    def _inspect_servers(self) -> None:
        violation = self._write_lock.stop_intruders(self._list_servers())
        self._violation = self._violation or violation

    def _raise_violation(self) -> None:
        with self._mutex:
            if self._violation:
                raise DatabaseError(self._violation) from None
