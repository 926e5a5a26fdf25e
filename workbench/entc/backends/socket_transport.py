"""MCP's stdio transport on sockets. The SDK's transport cannot attach to a process that it did not start."""

import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import types
from mcp.shared.message import SessionMessage

_DISCONNECTIONS = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError)


@asynccontextmanager
async def open_socket_transport(server_input: socket.socket, server_output: socket.socket) -> AsyncIterator[Any]:
    """Yield the streams of an MCP client that writes to `server_input` and reads from `server_output`."""
    response_sender, responses = anyio.create_memory_object_stream[SessionMessage | Exception]()
    requests, request_receiver = anyio.create_memory_object_stream[SessionMessage]()

    async def read_messages(stream: SocketStream) -> None:
        lines = BufferedByteReceiveStream(stream)
        with response_sender, suppress(*_DISCONNECTIONS):
            while True:
                await response_sender.send(_parse_message(await lines.receive_until(b"\n", sys.maxsize)))

    async def write_messages(stream: SocketStream) -> None:
        with response_sender, suppress(*_DISCONNECTIONS):
            async for request in request_receiver:
                await stream.send(f"{request.message.model_dump_json(by_alias=True, exclude_unset=True)}\n".encode())

    with responses, requests, request_receiver:
        async with (
            await SocketStream.from_socket(server_input) as input_stream,
            await SocketStream.from_socket(server_output) as output_stream,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(read_messages, output_stream)
            tasks.start_soon(write_messages, input_stream)
            yield responses, requests
            tasks.cancel_scope.cancel()


def _parse_message(line: bytes) -> SessionMessage | Exception:
    try:
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False))
    except ValueError as error:
        return error
