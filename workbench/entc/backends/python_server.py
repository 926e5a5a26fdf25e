"""`python -m entc.backends.python_server MODULE` serves the functions of a user's module as MCP tools."""

import inspect
import os
import sqlite3
import sys
from collections.abc import Callable, Mapping
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import pydantic_core
from mcp import types
from mcp.server.mcpserver import MCPServer
lazy import psycopg

from entc.backends.client import DATABASE_VARIABLE
from entc.backends.named_file import reject_named_file
from entc.errors import EntcError
from entc.plugins import import_user_module

CONNECTION_PARAMETERS = ("db", "conn", "connection")
"""A first parameter with one of these names receives a connection to the private copy."""


def find_tools(module: ModuleType) -> dict[str, Callable[..., Any]]:
    """Return the functions in the `TOOLS` of `module` or, without that, the public ones that it defines."""
    tools = getattr(module, "TOOLS", None)
    if tools is not None:
        return dict(tools) if isinstance(tools, Mapping) else {tool.__name__: tool for tool in tools}
    return {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__
        if not name.startswith("_") and name != "connect"
    }


def connect_to_copy(database: str) -> Any:
    """Return a DB-API connection to `database`, a SQLite path or a PostgreSQL URL."""
    if "://" in database:
        return psycopg.connect(f"postgresql://{database.partition('://')[2]}")
    connection = sqlite3.connect(database)
    connection.row_factory = sqlite3.Row
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def adapt_tool(function: Callable[..., Any], get_connection: Callable[[], Any]) -> Callable[..., Any]:
    """Return `function` as an MCP tool, which commits if it returns and rolls back if it raises."""
    signature = inspect.signature(function, eval_str=True)
    parameters = list(signature.parameters.values())
    takes_connection = bool(parameters) and parameters[0].name in CONNECTION_PARAMETERS

    @wraps(function)
    async def call_tool(**arguments: Any) -> types.CallToolResult:
        connections = [get_connection()] if takes_connection else []
        try:
            value = function(*connections, **arguments)
            value = await value if inspect.isawaitable(value) else value
            text = pydantic_core.to_json(value, bytes_mode="hex", fallback=_convert_object).decode()
            for connection in connections:
                connection.commit()
        except Exception as error:
            for connection in connections:
                _roll_back(connection)
            return types.CallToolResult(content=[types.TextContent(text=str(error) or repr(error))], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    tool_signature = signature.replace(parameters=parameters[takes_connection:], return_annotation=signature.empty)
    vars(call_tool)["__signature__"] = tool_signature
    return call_tool


def _roll_back(connection: Any) -> None:
    """Roll back, or exit if `connection` is unusable, because every later call would fail as a tool error."""
    try:
        connection.rollback()
    except Exception as error:
        _exit_server(f"the connection is unusable, and a tool must not close it: {error}")


def _exit_server(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
    os._exit(1)


def _convert_object(value: Any) -> Any:
    return dict(value) if isinstance(value, sqlite3.Row | Mapping) else str(value)


def main(module_name: str) -> None:
    """Serve the tools of the module `module_name` on standard input and output."""
    reject_named_file()
    try:
        module = import_user_module(Path.cwd(), module_name, float("inf"), "timeout")
    except EntcError as error:
        sys.exit(str(error))
    connect = getattr(module, "connect", connect_to_copy)
    get_connection = cache(lambda: connect(os.environ[DATABASE_VARIABLE]))
    server = MCPServer(module_name, log_level="CRITICAL")
    for name, function in find_tools(module).items():
        server.add_tool(adapt_tool(function, get_connection), name, structured_output=False)
    server.run()


if __name__ == "__main__":
    main(sys.argv[1])
