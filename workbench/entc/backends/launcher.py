"""Starts and stops the processes of tool servers. A Python server is forked from `fork_server`, which is faster."""

import json
import os
import re
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from entc.isolation.termination import TERMINATION_TIMEOUT_SECONDS, terminate_descendants

IS_POSIX = os.name == "posix"

_FORK_SERVER_PATH = Path(__file__).with_name("fork_server.py")
_INTERPRETER_NAME = re.compile(r"python[\d.]*")
_INTERPRETER_FLAGS = re.compile(r"-[BEIOPsu]+")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)


class PythonCommand(NamedTuple):
    """A command of the form `[env NAME=VALUE...] python [FLAGS] (SCRIPT | -m MODULE) [ARGUMENTS]`."""

    variables: dict[str, str]
    interpreter: list[str]
    is_module: bool
    arguments: list[str]
    """The script or the module, and its arguments."""


class ServerLauncher:
    """Starts the servers of one backend in the directory `root`, from any thread."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._fork_server: _ForkServer | None = None
        self._lock = threading.Lock()

    @contextmanager
    def run_process(
        self, command: Sequence[str], environment: Mapping[str, str], descriptors: Sequence[int]
    ) -> Iterator[int]:
        """Run `command` with `descriptors` as its standard streams, and yield its process id. Raises `OSError`.

        The end of the block kills the process and its descendants.
        """
        python_command = parse_python_command(command) if IS_POSIX else None
        if python_command is None:
            process = _start_process(command, environment, descriptors, self.root)
            try:
                yield process.pid
            finally:
                _stop_process(process)
            return
        environment = {**environment, **python_command.variables}
        with self._lock:
            if self._fork_server is None or not self._fork_server.is_running:
                self._fork_server = _ForkServer(python_command.interpreter, environment, descriptors[-1], self.root)
            fork_server = self._fork_server
        pid = fork_server.start_child(python_command, environment, descriptors)
        try:
            yield pid
        finally:
            fork_server.stop_child(pid)

    def close(self) -> None:
        """Stop the fork server."""
        if self._fork_server:
            self._fork_server.close()


class _ForkServer:
    """A process of `interpreter` that runs `fork_server`, and writes its own errors to `error_descriptor`."""

    def __init__(
        self, interpreter: list[str], environment: Mapping[str, str], error_descriptor: int, root: Path
    ) -> None:
        self._environment = environment
        self._root = root
        self._lock = threading.Lock()
        self._channel, child_channel = socket.socketpair()
        with child_channel:
            # Python caches whether a stream is seekable, so standard output must not start as a file.
            descriptors = [child_channel.fileno(), subprocess.PIPE, error_descriptor]
            self._process = _start_process([*interpreter, str(_FORK_SERVER_PATH)], environment, descriptors, root)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def start_child(self, command: PythonCommand, environment: Mapping[str, str], descriptors: Sequence[int]) -> int:
        directory = self._root if command.is_module else (self._root / command.arguments[0]).resolve().parent
        request = {
            "is_module": command.is_module,
            "arguments": command.arguments,
            "directory": str(directory.absolute()),
            # The other variables keep what a wrapper of the interpreter, such as a pyenv shim, has set.
            "environment": {name: value for name, value in environment.items() if self._environment.get(name) != value},
        }
        return self._send_request(request, descriptors)

    def stop_child(self, pid: int) -> None:
        try:
            self._send_request({"stop": pid}, [])
        except OSError:
            _signal_group(pid, signal.SIGKILL)

    def close(self) -> None:
        with self._process:
            self._process.kill()
        self._channel.close()

    def _send_request(self, request: Mapping[str, object], descriptors: Sequence[int]) -> int:
        content = json.dumps(request).encode() + b"\n"
        with self._lock, self._channel.makefile("rb") as responses:
            sent_count = socket.send_fds(self._channel, [content], descriptors) if descriptors else 0
            self._channel.sendall(content[sent_count:])
            if not (response := responses.readline()):
                raise ChildProcessError("its Python interpreter exited")
        return int(response)


def parse_python_command(command: Sequence[str]) -> PythonCommand | None:
    """Return the parts of `command`, or None if it has another form than a `PythonCommand`."""
    words, variables = list(command), {}
    if words[0] == "env":
        del words[0]
        while words and (match := _ASSIGNMENT.fullmatch(words[0])):
            variables[match[1]] = match[2]
            del words[0]
    if not words or not _INTERPRETER_NAME.fullmatch(Path(words[0]).name):
        return None
    interpreter = [words.pop(0)]
    while words and _INTERPRETER_FLAGS.fullmatch(words[0]):
        interpreter.append(words.pop(0))
    match words:
        case ["-m", _, *_]:
            return PythonCommand(variables, interpreter, True, words[1:])
        case [script, *_] if script.endswith(".py"):
            return PythonCommand(variables, interpreter, False, words)
    return None


def _start_process(
    command: Sequence[str], environment: Mapping[str, str], descriptors: Sequence[int], root: Path
) -> subprocess.Popen[bytes]:
    stdin, stdout, stderr = descriptors
    return subprocess.Popen(
        command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=root, env=environment, start_new_session=True
    )


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    if IS_POSIX:
        _signal_group(process.pid, signal.SIGTERM)  # A wrapper, such as `docker run`, can forward this signal.
        with suppress(subprocess.TimeoutExpired):
            process.wait(TERMINATION_TIMEOUT_SECONDS)
        _signal_group(process.pid, signal.SIGKILL)
    else:
        terminate_descendants(process.pid, include_root=True)
    process.wait()


def _signal_group(pid: int, signal_number: int) -> None:
    with suppress(OSError):
        os.killpg(pid, signal_number)
