"""Gives each trial a server process of its own, so that no trial sees what another has left in memory."""

import gc
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from entc.backends.sandbox import Sandbox

MAX_TRIAL_SERVERS = 256
"""Bounds the processes and copies of a program that keeps references to its finished trials."""


@dataclass
class TrialServer:
    """The `sandbox` of the trial whose latest stage is `owner`."""

    sandbox: Sandbox
    owner: weakref.ref[object]
    call_count: int = 0
    history_digest: str = ""
    """A hash of all the calls that the server has executed."""
    replacements: dict[str, str] = field(default_factory=dict)
    """By a random value in a cached result, the value that this server returned in its place."""


class TrialServers:
    """Lends the results of `create_sandbox` to trials. A copy is used again by a later trial, but a server never is.

    A trial has ended when `release_server` is called for it, or when its owner has been garbage collected.
    """

    def __init__(self, create_sandbox: Callable[[], Sandbox]) -> None:
        self._create_sandbox = create_sandbox
        self._sandboxes: set[Sandbox] = set()
        self._free_sandboxes: list[Sandbox] = []
        self._idle_servers: list[TrialServer] = []
        """The servers of trials that are between two calls, the least recently used first."""
        self._lock = threading.Lock()

    @contextmanager
    def acquire_server(self, owners: Sequence[object], history_digests: list[str]) -> Iterator[TrialServer]:
        """Yield the server of one of `owners` that has executed a prefix of `history_digests`, or else a new one.

        It then belongs to the last of `owners`. If the block raises, its state is unknown, so it is closed.
        """
        server = self._take_server(
            lambda server: (
                any(server.owner() is owner for owner in owners)
                and server.call_count <= len(history_digests)
                and (not server.call_count or server.history_digest == history_digests[server.call_count - 1])
            )
        )
        server = server or TrialServer(self._get_free_sandbox(), weakref.ref(owners[-1]))
        server.owner = weakref.ref(owners[-1])
        try:
            yield server
        except BaseException as error:
            if not isinstance(error, KeyboardInterrupt):  # `close` follows, and does not wait for a running call.
                self._close_sandbox(server.sandbox)
            raise
        with self._lock:
            self._idle_servers.append(server)

    def release_server(self, owners: Sequence[object]) -> None:
        """Stop the servers of `owners`."""
        while server := self._take_server(lambda server: any(server.owner() is owner for owner in owners)):
            self._stop_server(server)

    def close(self) -> None:
        """Close every sandbox."""
        for sandbox in self._sandboxes.copy():
            self._close_sandbox(sandbox)

    def _get_free_sandbox(self) -> Sandbox:
        self.release_server([None])
        if not self._free_sandboxes and self._idle_servers:
            gc.collect()  # A finished trial can be in a reference cycle.
            self.release_server([None])
        if not self._free_sandboxes and len(self._sandboxes) >= MAX_TRIAL_SERVERS:
            if server := self._take_server(lambda _: True):
                self._stop_server(server)
        with self._lock:
            if self._free_sandboxes:
                return self._free_sandboxes.pop()
        self._sandboxes.add(sandbox := self._create_sandbox())
        return sandbox

    def _take_server(self, is_match: Callable[[TrialServer], bool]) -> TrialServer | None:
        with self._lock:
            index = next((index for index, server in enumerate(self._idle_servers) if is_match(server)), None)
            return None if index is None else self._idle_servers.pop(index)

    def _stop_server(self, server: TrialServer) -> None:
        if server.sandbox.stop_server():
            self._free_sandboxes.append(server.sandbox)
        else:
            self._close_sandbox(server.sandbox)

    def _close_sandbox(self, sandbox: Sandbox) -> None:
        self._sandboxes.discard(sandbox)
        sandbox.close()
