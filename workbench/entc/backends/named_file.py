"""Stops a Python tool server that connects to the named SQLite file. Like `fork_server`, it needs no other module."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

NAMED_FILE_VARIABLE = "ENTC_NAMED_FILE_ID"
"""Has the result of `get_file_id` for a named SQLite database, which a process can compare but cannot open."""
SQLITE_ADDRESS_PATTERN = re.compile(r"(sqlite[\w+]*:///|file:(?://)?)?([^?]*)(.*)", re.DOTALL)


def get_file_id(address: str) -> str | None:
    """Return text that identifies the file at `address`, a path or a SQLite URI, or None if there is no such file."""
    match = SQLITE_ADDRESS_PATTERN.fullmatch(address)
    with suppress(OSError, ValueError):
        status = Path(unquote(match[2]) if match and match[1] else address).stat()
        return f"{status.st_dev}:{status.st_ino}"
    return None


def reject_named_file() -> None:
    """Make this process exit before it connects to the named file. An exception would only be a tool error."""

    def check_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "sqlite3.connect" and get_file_id(os.fsdecode(arguments[0])) == file_id:
            message = f"a tool connects to {arguments[0]}, not to its private copy; use the path in ENTC_DATABASE"
            print(message, file=sys.stderr, flush=True)
            os._exit(1)

    # The variable is removed, so that a process has at most one hook.
    if file_id := os.environ.pop(NAMED_FILE_VARIABLE, None):
        sys.addaudithook(check_event)
