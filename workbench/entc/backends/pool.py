"""The tool servers that calls share, if their results do not depend on a server's memory."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from entc.backends.sandbox import Sandbox

GROWTH_DELAY_SECONDS = 0.5
"""How long a call waits for a free sandbox before it considers starting another."""
MAX_CALLS_FOR_GROWTH = 10
"""If more calls than this end during that wait, they are so fast that another server would not repay its start."""


class SandboxPool:
    """Up to `max_size` results of `create_sandbox`, each of which serves one call at a time.

    A trial owns no sandbox between its calls, because each call brings its whole state.
    """

    def __init__(self, create_sandbox: Callable[[], Sandbox], max_size: int) -> None:
        self._create_sandbox = create_sandbox
        self._max_size = max_size
        self._sandboxes: list[Sandbox] = []
        self._free_sandboxes: queue.LifoQueue[Sandbox] = queue.LifoQueue()
        self._creation_lock = threading.Lock()
        self._finished_call_count = 0

    @contextmanager
    def acquire_sandbox(self) -> Iterator[Sandbox]:
        """Yield a sandbox for exclusive use. If the block raises, its state is unknown, so it is discarded."""
        sandbox = self._wait_for_sandbox()
        try:
            yield sandbox
        except BaseException as error:
            if not isinstance(error, KeyboardInterrupt):  # `close` follows, and does not wait for a running call.
                self.discard_sandbox(sandbox)
            raise
        self._finished_call_count += 1
        if sandbox in self._sandboxes:
            self._free_sandboxes.put(sandbox)

    def discard_sandbox(self, sandbox: Sandbox) -> None:
        """Close `sandbox`, which the caller has acquired. A later call gets a new one."""
        self._sandboxes.remove(sandbox)
        sandbox.close()

    def close(self) -> None:
        """Close every sandbox."""
        for sandbox in self._sandboxes.copy():
            sandbox.close()

    def _wait_for_sandbox(self) -> Sandbox:
        while True:
            was_growing, earlier_call_count = self._creation_lock.locked(), self._finished_call_count
            with suppress(queue.Empty):
                return self._free_sandboxes.get(timeout=GROWTH_DELAY_SECONDS * (was_growing or bool(self._sandboxes)))
            is_slow = self._finished_call_count - earlier_call_count <= MAX_CALLS_FOR_GROWTH
            if is_slow and not was_growing and self._creation_lock.acquire(blocking=False):
                try:
                    if len(self._sandboxes) < self._max_size:
                        self._sandboxes.append(sandbox := self._create_sandbox())
                        return sandbox
                finally:
                    self._creation_lock.release()
