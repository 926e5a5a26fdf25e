"""`python fork_server.py` starts Python tool servers by forking, so that each does not import its libraries again.

It runs in the user's interpreter, which may be older than entc's and lack entc, so it uses only the standard library.
It executes none of the user's code: each child does, from the first line, as a new process would.

Standard input is a socket. A request is a JSON line, and its response is a line with a process id.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import IO, Any

PRELOADED_PACKAGES = {
    *("anyio", "fastmcp", "httpx", "mcp", "mcp_types", "pydantic", "pydantic_core", "rich", "starlette", "uvicorn"),
    *("aiosqlite", "asyncpg", "pg8000", "psycopg", "psycopg2", "sqlalchemy", "sqlmodel"),
    *("entc", "entc_compiler", "entc_runtime"),
    *getattr(sys, "stdlib_module_names", ()),
}
"""Any other package might be the user's, and connect to a database when it is imported."""
MAX_REQUEST_BYTES = 65_536
STANDARD_DESCRIPTORS = (0, 1, 2)


class ImportRecorder:
    """An import hook that finds no module, and appends the name of each one to `log`."""

    def __init__(self, log: IO[bytes]) -> None:
        self._log = log

    def find_spec(self, name: str, *_: object) -> None:
        with suppress(OSError):
            self._log.write(f"{name}\n".encode())


def preload_modules(log: IO[bytes], offset: int, directory: str) -> int:
    """Import the libraries that `log` names after `offset`, except those that `directory` shadows. Return its size."""
    content = os.pread(log.fileno(), os.fstat(log.fileno()).st_size - offset, offset)
    for name in content.decode().split():
        package = name.partition(".")[0]
        if package in PRELOADED_PACKAGES and not PathFinder.find_spec(package, [directory]):
            with suppress(Exception):
                importlib.import_module(name)
    gc.freeze()  # A collection in a child would copy every page.
    return offset + len(content)


def receive_request(channel: socket.socket) -> tuple[Any, list[int]]:
    """Return the next request on `channel` and its file descriptors. Exits if entc has closed `channel`."""
    content, descriptors, _, _ = socket.recv_fds(channel, MAX_REQUEST_BYTES, len(STANDARD_DESCRIPTORS))
    while not content.endswith(b"\n"):
        if not (chunk := channel.recv(MAX_REQUEST_BYTES)):
            os._exit(0)
        content += chunk
    return json.loads(content), descriptors


def serve_requests(channel: socket.socket, log: IO[bytes]) -> Any:
    """Start and reap servers. Returns only in a child, with the request that started it."""
    log_offset = 0
    while True:
        request, descriptors = receive_request(channel)
        if pid := request.get("stop"):
            for send_signal in (os.killpg, os.kill):  # The child may not have its own process group yet.
                with suppress(OSError):
                    send_signal(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        else:
            log_offset = preload_modules(log, log_offset, request["directory"])
            if not (pid := os.fork()):
                os.setsid()
                for target in STANDARD_DESCRIPTORS:
                    os.dup2(descriptors[target], target)
            for descriptor in descriptors:
                os.close(descriptor)
            if not pid:
                return request
        channel.sendall(b"%d\n" % pid)


def main() -> None:
    """Serve requests, and in each child run the script or the module that its request names."""
    has_script_directory = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
    del sys.path[: int(has_script_directory)]
    named_file = runpy.run_path(str(Path(__file__).with_name("named_file.py")))
    log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
    with socket.socket(fileno=os.dup(0)) as channel:
        request = serve_requests(channel, log)
    os.environ.update(request["environment"])
    sys.meta_path.insert(0, ImportRecorder(log))
    named_file["reject_named_file"]()
    if has_script_directory:
        sys.path.insert(0, request["directory"])
    sys.argv = request["arguments"]
    if request["is_module"]:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(str(Path(sys.argv[0]).absolute()), run_name="__main__")


if __name__ == "__main__":
    main()
