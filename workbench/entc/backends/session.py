"""The connections, copies and processes that one process holds for a backend."""

import atexit
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from entc.backends.copy_state import CopyState
from entc.backends.environment import redirect_environment
from entc.backends.launcher import ServerLauncher
from entc.backends.location import PostgresLocation, SqliteLocation
from entc.backends.named_file import NAMED_FILE_VARIABLE, get_file_id
from entc.backends.pool import SandboxPool
from entc.backends.sandbox import Sandbox
from entc.backends.scratch import ScratchSpace, remove_abandoned_spaces
from entc.backends.seed import Seed
from entc.backends.seed_rows import SeedRows
from entc.backends.settings import ENVIRONMENT_REFERENCE, PORT_PLACEHOLDER, BackendSettings
from entc.backends.sqlite_lock import SqliteWriteLock
from entc.backends.store import STORE_DIRECTORY, STORE_FORMAT, ResponseStore
from entc.backends.trial_servers import TrialServers
from entc.backends.write_guard import WriteGuard
from entc.errors import EntcError
from entc_compiler.util.hashing import hash_json_to_hex
lazy from entc.backends.client import ToolClient
lazy from entc.backends.postgresql import drop_database
lazy from entc.backends.postgresql_lock import PostgresWriteLock
lazy from entc.backends.write_detection import WriteDetector


class Session:
    """Opens resources on demand, and releases them on `close` or at exit. A forked process needs its own session.

    Args:
        settings: The backend's settings.
        root: The project root.
        get_seed_rows: Returns the rows of each table of the database.
    """

    def __init__(
        self, settings: BackendSettings, root: Path, get_seed_rows: Callable[[], Mapping[str, SeedRows]]
    ) -> None:
        self._settings = settings
        self._root = root
        self._get_seed_rows = get_seed_rows
        self._scratch: ScratchSpace | None = None
        self._scratch_lock = threading.Lock()
        self._is_closed = False
        self._write_detector: WriteDetector | None = None
        self._write_guard: WriteGuard | None = None
        store_name = hash_json_to_hex([STORE_FORMAT, settings.database, settings.mcp, settings.tools])
        self.store = ResponseStore(root / STORE_DIRECTORY / f"{store_name}.sqlite")
        self.seed = Seed(settings.database, root, self.store) if settings.database else None
        self.pool = SandboxPool(self._create_sandbox, settings.copies)
        self.trial_servers = TrialServers(self._create_trial_sandbox)
        self._launcher = ServerLauncher(root)
        remove_abandoned_spaces(self._drop_database)
        atexit.register(self.close)

    def close(self) -> None:
        """Stop the servers, remove the copies, and close every connection."""
        atexit.unregister(self.close)
        with self._scratch_lock:
            self._is_closed = True
        if self._write_guard:
            self._write_guard.stop_pending_writes()
        if self._scratch:
            self._scratch.remove()  # This kills the servers, so the pool does not wait for them.
        self.pool.close()
        self.trial_servers.close()
        self._launcher.close()
        if self._write_guard:
            self._write_guard.close()
        if self._write_detector:
            self._write_detector.close()
        if self.seed:
            self.seed.close()
        self.store.close()

    @contextmanager
    def protect_seed(self, tool_name: str) -> Iterator[None]:
        """Guard the named database while the block calls the tool `tool_name`. Raises `EntcError` if it has changed."""
        if self.seed is None or self._write_guard is None:
            yield
            return
        self.seed.connect().check_unchanged()
        if self._write_detector:
            self._write_detector.check_unchanged()
        with self._write_guard.block_writes(f"call {tool_name}"):
            yield
        self.seed.connect().check_unchanged()
        if self._write_detector:
            self._write_detector.check_after_call(tool_name)

    def _create_trial_sandbox(self) -> Sandbox:
        if self._settings.url and PORT_PLACEHOLDER not in self._settings.url:
            raise EntcError("each trial has its own tool server, so `mcp` and `url` need `{port}` in place of a port")
        return self._create_sandbox()

    def _create_sandbox(self) -> Sandbox:
        with self._scratch_lock:
            if self._is_closed:
                raise EntcError("the backend is closed")
            scratch = self._scratch = self._scratch or ScratchSpace(self._drop_database)
            if self.seed is None:
                return Sandbox(None, partial(self._start_server, "", scratch.environment))
            database, seed_rows = self.seed.connect(), self._get_seed_rows()
            location, tables = self.seed.location, {name: rows.table for name, rows in seed_rows.items()}
            if isinstance(location, PostgresLocation) and not self._write_detector:
                self._write_detector = WriteDetector(location, database, tables.values())
            if not self._write_guard:
                lock = (
                    SqliteWriteLock(location) if isinstance(location, SqliteLocation) else PostgresWriteLock(location)
                )
                self._write_guard = WriteGuard(lock, scratch.list_processes)
        copy = database.create_copy(tables, scratch)
        try:
            # A server that read a variable with the named database's address would write to that database.
            environment = redirect_environment(location, copy.address, self._root)
            environment |= {**copy.environment, **scratch.environment}
            if reference := ENVIRONMENT_REFERENCE.fullmatch(self._settings.database or ""):
                environment[reference[1]] = copy.address
            if isinstance(location, SqliteLocation):
                environment[NAMED_FILE_VARIABLE] = get_file_id(str(location.path)) or ""
            return Sandbox(CopyState(copy, database, seed_rows), partial(self._start_server, copy.address, environment))
        except BaseException:
            copy.close()
            raise

    def _start_server(self, address: str, environment: Mapping[str, str]) -> ToolClient:
        if self._is_closed:
            raise EntcError("the backend is closed")
        with ExitStack() as on_error:
            with self._write_guard.block_writes("start") if self._write_guard else nullcontext():
                client = on_error.enter_context(ToolClient(self._settings, self._launcher, address, environment))
            on_error.pop_all()
        return client

    def _drop_database(self, server: str, name: str) -> bool:
        location = self.seed.location if self.seed else None
        if not isinstance(location, PostgresLocation) or location.server != server:
            return False
        drop_database(location, name)
        return True
