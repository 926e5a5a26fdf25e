"""A blocking client for a backend's tools. Python tools too run in a child process, behind MCP."""

import asyncio
import logging
import os
import re
import shlex
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any, NamedTuple, Self
from urllib.parse import quote, urlsplit

lazy import psutil

from entc.backends.environment import COPY_MARKER
from entc.backends.json_values import parse_json
from entc.backends.launcher import IS_POSIX, ServerLauncher
from entc.backends.named_file import NAMED_FILE_VARIABLE
from entc.backends.settings import DATABASE_PLACEHOLDER, ENVIRONMENT_REFERENCE, PORT_PLACEHOLDER, BackendSettings
from entc.errors import EntcError
from entc.masking.patterns import MIN_UNMISTAKABLE_LENGTH
from entc_runtime.traces.records import is_error

try:
    import anyio
    import mcp
    from anyio.from_thread import start_blocking_portal
    from mcp import types

    from entc.backends.socket_transport import open_socket_transport
except ImportError:
    raise EntcError("a world on your own tools requires the MCP SDK: pip install 'entc[backends]'") from None

MIN_START_TIMEOUT_SECONDS = 60
"""A short timeout for calls must not reject a server that imports slowly."""
DATABASE_VARIABLE = "ENTC_DATABASE"

_ERROR_OUTPUT_BYTES = 20_000
_MAX_QUOTED_CHARACTERS = 2000
_WRONG_DATABASE_MESSAGE = (
    "the tool server tried to connect to a PostgreSQL database other than its private copy; use the URL in "
    f"`{DATABASE_PLACEHOLDER}` or {DATABASE_VARIABLE}, or add `?options=` to the URL of an unrelated database"
)
_SQLITE_BUSY_PATTERN = re.compile("database is locked|SQLITE_BUSY")
_SQLITE_BUSY_MESSAGE = (
    "a tool found its database locked, as the named database is during a call; it must open only the path in "
    f"`{DATABASE_PLACEHOLDER}` or {DATABASE_VARIABLE}"
)
_PORT_POLL_SECONDS = 0.02

# `ServerError` reports what the SDK would log with a traceback.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())


class ServerError(EntcError):
    """The tool server did not start, exited, exceeded the timeout, or violated the protocol."""


class ToolReply(NamedTuple):
    """A tool's result: its structured content, else its text parsed as JSON, else its text."""

    value: Any
    is_error: bool


class ToolClient:
    """A running tool server, which `close` or the end of a `with` block stops.

    Args:
        settings: The backend's settings.
        launcher: Starts the server's process.
        database: The path or URL of the private copy that the tools use.
        environment: Variables for the server, in addition to those of this process.

    Raises:
        ServerError: The server did not start.
    """

    def __init__(
        self,
        settings: BackendSettings,
        launcher: ServerLauncher,
        database: str = "",
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._settings = settings
        self._launcher = launcher
        self._environment = {**os.environ, **(environment or {}), DATABASE_VARIABLE: database}
        self._command, self._url = _build_address(settings, database, self._environment)
        self._has_invalid_output = False
        self._call_scope: anyio.CancelScope | None = None
        self._resources = ExitStack()
        self._error_output = self._resources.enter_context(tempfile.TemporaryFile("a+"))  # noqa: SIM115
        self._portal = self._resources.enter_context(start_blocking_portal())
        try:
            connection = self._portal.wrap_async_context_manager(self._connect())
            self._client = self._resources.enter_context(connection)
        except BaseException as error:
            failure = self._build_error("did not start", error) if isinstance(error, Exception) else error
            self._resources.__exit__(type(error), error, None)
            raise failure from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel a running call, and stop the server."""
        with suppress(Exception):  # The SDK raises the failure of a connection again when it closes.
            self._portal.call(self._cancel_call)
        with suppress(Exception):
            self._resources.close()

    def list_tools(self) -> list[types.Tool]:
        """Return the tools from every page of the server's list. Raises `ServerError`."""
        tools: list[types.Tool] = self._run_request("did not list its tools", self._list_tools)
        return tools

    def call_tool(self, name: str, arguments: dict[str, Any]) -> ToolReply:
        """Call the tool `name` with `arguments`. After a `ServerError`, the client must be closed."""
        reply: ToolReply = self._run_request(f"failed in `{name}`", lambda: self._call_tool(name, arguments))
        # A rejected connection is a fault of the server, and must not count against the agent as a tool error.
        if COPY_MARKER in self._environment.get("PGOPTIONS", ""):
            if COPY_MARKER in str(reply.value) or (reply.is_error and COPY_MARKER in self._read_error_output()):
                raise ServerError(_WRONG_DATABASE_MESSAGE)
        if NAMED_FILE_VARIABLE in self._environment and (reply.is_error or is_error(reply.value)):
            if _SQLITE_BUSY_PATTERN.search(f"{reply.value} {self._read_error_output()}"):
                raise ServerError(_SQLITE_BUSY_MESSAGE)
        # A short password can equal the data that is graded, so in a successful result it stays.
        if reply.is_error or len(self._environment.get("PGPASSWORD", "")) >= MIN_UNMISTAKABLE_LENGTH:
            return ToolReply(self._mask_password(reply.value), reply.is_error)
        return reply

    def _run_request(self, failure: str, request: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        async def run_with_timeout() -> Any:
            with anyio.move_on_after(self._settings.timeout) as self._call_scope:
                if not self._has_invalid_output:
                    return await request()
            if self._has_invalid_output:
                raise ValueError("it wrote text that is not an MCP message to standard output")
            raise TimeoutError(f"no response within the `timeout` of {self._settings.timeout:g} s")

        try:
            return self._portal.call(run_with_timeout)
        except Exception as error:
            raise self._build_error(failure, error) from None

    async def _list_tools(self) -> list[types.Tool]:
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> ToolReply:
        try:
            result = await self._client.call_tool(name, arguments)
        except mcp.MCPError as error:
            # Only listed tools are called, so even METHOD_NOT_FOUND, as which HTTP 404 arrives, is the server's fault.
            if error.code != types.INVALID_PARAMS:
                raise
            return ToolReply(error.message, is_error=True)
        return ToolReply(_read_result(result), bool(result.is_error))

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[mcp.Client]:
        timeout = max(self._settings.timeout, MIN_START_TIMEOUT_SECONDS)
        with anyio.fail_after(timeout) as start_scope:
            async with (
                self._open_transport() as transport,
                mcp.Client(transport, message_handler=self._handle_message, validate_tool_results=False) as client,
            ):
                start_scope.deadline = float("inf")
                self._has_invalid_output = False  # A banner before the handshake is harmless.
                yield client

    @asynccontextmanager
    async def _open_transport(self) -> AsyncIterator[Any]:
        output = self._error_output.fileno()
        if not self._command:
            yield self._url
        elif self._url:
            with self._launcher.run_process(self._command, self._environment, [output] * 3) as pid:
                await _wait_for_port(self._url, pid)
                yield self._url
        elif IS_POSIX:
            with ExitStack() as resources:
                input_socket, stdin = map(resources.enter_context, socket.socketpair())
                output_socket, stdout = map(resources.enter_context, socket.socketpair())
                with stdin, stdout:
                    descriptors = [stdin.fileno(), stdout.fileno(), output]
                    resources.enter_context(self._launcher.run_process(self._command, self._environment, descriptors))
                yield open_socket_transport(input_socket, output_socket)
        else:
            program, *arguments = self._command
            parameters = mcp.StdioServerParameters(
                command=program, args=arguments, env=self._environment, cwd=self._launcher.root
            )
            yield mcp.stdio_client(parameters, self._error_output)

    async def _handle_message(self, message: object) -> None:
        if isinstance(message, Exception):
            self._has_invalid_output = True
            self._cancel_call()

    def _cancel_call(self) -> None:
        if self._call_scope:
            self._call_scope.cancel()

    def _build_error(self, failure: str, error: BaseException) -> ServerError:
        """Return an error with the `failure`, its cause `error`, and the last line of the server's standard error."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        message = f"the tool server {failure}: {str(error).partition('\n')[0] or type(error).__name__}"
        output = self._read_error_output()
        if COPY_MARKER in message + output:
            return ServerError(_WRONG_DATABASE_MESSAGE)
        if lines := output.strip().splitlines():
            message += f"; its last output: {lines[-1][-_MAX_QUOTED_CHARACTERS:]}"
        return ServerError(self._mask_password(message))

    def _mask_password(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._mask_password(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._mask_password, value))
        password = self._environment.get("PGPASSWORD")
        return value.replace(password, "***") if password and isinstance(value, str) else value

    def _read_error_output(self) -> str:
        if self._error_output.closed:
            return ""
        descriptor = self._error_output.fileno()
        os.lseek(descriptor, max(0, os.fstat(descriptor).st_size - _ERROR_OUTPUT_BYTES), os.SEEK_SET)
        return os.read(descriptor, _ERROR_OUTPUT_BYTES).decode(errors="replace")


def load_tools(dumped_tools: list[Any]) -> list[types.Tool]:
    """Return the tools whose JSON data is `dumped_tools`."""
    return list(map(types.Tool.model_validate, dumped_tools))


def _build_address(settings: BackendSettings, database: str, environment: Mapping[str, str]) -> tuple[list[str], str]:
    """Return the command that starts the server and the URL that it serves. Either may be empty."""
    if settings.tools:
        return [sys.executable, "-P", "-m", "entc.backends.python_server", settings.tools], ""
    command_text, url = ("", settings.mcp) if settings.is_remote else (settings.mcp, settings.url)
    port = str(_find_free_port()) if PORT_PLACEHOLDER in f"{command_text} {url}" else ""

    def fill_placeholders(text: str, database_text: str) -> str:
        text = ENVIRONMENT_REFERENCE.sub(lambda match: environment.get(match[1], match[0]), text)
        return text.replace(PORT_PLACEHOLDER, port).replace(DATABASE_PLACEHOLDER, database_text)

    command = [fill_placeholders(word, database) for word in shlex.split(command_text or "")]
    return command, fill_placeholders(url or "", quote(database, safe=""))


def _find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def _wait_for_port(url: str, pid: int) -> None:
    address, process = urlsplit(url), psutil.Process(pid)
    while process.status() != psutil.STATUS_ZOMBIE:
        with suppress(OSError):
            async with await anyio.connect_tcp(address.hostname or "", address.port or 80):
                return
        await asyncio.sleep(_PORT_POLL_SECONDS)
    raise ChildProcessError("it exited before it opened its port")


def _read_result(result: types.CallToolResult) -> Any:
    if result.structured_content is not None:
        return result.structured_content
    blocks = [block.resource if isinstance(block, types.EmbeddedResource) else block for block in result.content]
    texts = [block.text for block in blocks if isinstance(block, types.TextContent | types.TextResourceContents)]
    if result.is_error:
        return "\n".join(texts)
    values = list(map(_parse_text, texts))
    return values[0] if len(values) == 1 else values or None


def _parse_text(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError, RecursionError:
        return text
