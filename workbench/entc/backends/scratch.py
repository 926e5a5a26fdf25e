"""A temporary directory that records what a process made for a backend, so that any process can remove it."""

import itertools
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

lazy import psutil

from entc.backends.location import PostgresLocation
from entc.errors import EntcError
from entc_compiler.util.files import LockUnavailableError, lock_path

DIRECTORY_PREFIX = "entc-backend-"
MANIFEST_NAME = "entc-manifest"
"""Marks the directory as entc's. Each line has the server and the name of a database that entc created."""
SCRATCH_VARIABLE = "ENTC_SCRATCH"
"""Has the directory's path in every process that was started for it, and so in their descendants too."""

type DatabaseDropper = Callable[[str, str], bool]
"""Takes a server and a database name, and drops that database. Returns False if it cannot connect to that server."""


class ScratchSpace:
    """A new directory, which stays locked until `remove` is called or this process dies."""

    def __init__(self, drop_database: DatabaseDropper) -> None:
        self._drop_database = drop_database
        self._directory = Path(tempfile.mkdtemp(prefix=DIRECTORY_PREFIX))
        self._directory_lock = ExitStack()
        self._directory_lock.enter_context(lock_path(self._directory))
        (self._directory / MANIFEST_NAME).touch()
        self._copy_numbers = itertools.count()
        self._manifest_lock = threading.Lock()
        self.environment = {SCRATCH_VARIABLE: str(self._directory)}
        """The variables that a child process needs in order to be found again."""

    def reserve_file(self, name: str) -> Path:
        """Return an unused path with the file name `name`."""
        directory = self._directory / str(next(self._copy_numbers))
        directory.mkdir()
        return directory / name

    def reserve_database(self, location: PostgresLocation) -> str:
        """Return an unused database name for the server of `location`, and record it before the database exists."""
        name = f"entc_{uuid.uuid4().hex}"
        with self._manifest_lock, (self._directory / MANIFEST_NAME).open("a") as manifest:
            manifest.write(f"{location.server} {name}\n")
        return name

    def list_processes(self) -> list[psutil.Process]:
        """Return the descendants of this process that were started for this space."""
        return _select_processes(psutil.Process().children(recursive=True), self._directory)

    def remove(self) -> None:
        """Kill the processes, drop the databases, and delete the files."""
        with self._directory_lock:
            _remove_directory(self._directory, self._drop_database)


def remove_abandoned_spaces(drop_database: DatabaseDropper) -> None:
    """Remove what this user's killed processes left behind. A space whose process is running is locked, and stays."""
    for manifest in Path(tempfile.gettempdir()).glob(f"{DIRECTORY_PREFIX}*/{MANIFEST_NAME}"):
        with suppress(LockUnavailableError, OSError):
            is_own = not hasattr(os, "getuid") or manifest.parent.lstat().st_uid == os.getuid()
            if is_own:
                with lock_path(manifest.parent, blocking=False):
                    _remove_directory(manifest.parent, drop_database)


def kill_processes(processes: Iterable[psutil.Process]) -> None:
    """Kill those of `processes` that are still running."""
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _select_processes(processes: Iterable[psutil.Process], directory: Path) -> list[psutil.Process]:
    selected_processes = []
    for process in processes:
        with suppress(psutil.Error):
            if process.environ().get(SCRATCH_VARIABLE) == str(directory):
                selected_processes.append(process)
    return selected_processes


def _remove_directory(directory: Path, drop_database: DatabaseDropper) -> None:
    kill_processes(_select_processes(psutil.process_iter(), directory))
    # If a database remains, so does the manifest, for a later command.
    with suppress(EntcError, OSError):
        lines = (directory / MANIFEST_NAME).read_text().splitlines()
        were_dropped = [drop_database(*line.rsplit(" ", 1)) for line in lines]
        if all(were_dropped):
            shutil.rmtree(directory)
