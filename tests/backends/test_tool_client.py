"""How the client reads the responses of a tool server."""

import json
import sys
from contextlib import closing

import pytest

from entc.backends.client import ServerError, ToolClient
from entc.backends.launcher import ServerLauncher
from entc.backends.settings import BackendSettings
from support import write_files

SERVER = """
import json, sys

for request in map(json.loads, sys.stdin):
    response = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "initialize":
        server = {"name": "echo", "version": "1"}
        response = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
    elif request["method"] == "tools/call":
        response = request["params"]["arguments"]
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
"""


@pytest.fixture
def client(tmp_path):
    """A client of a server that responds to each call with the call's arguments."""
    write_files(tmp_path, {"echo_server.py": SERVER})
    settings = BackendSettings(mcp=f"{sys.executable} echo_server.py")
    with ToolClient(settings, ServerLauncher(tmp_path), environment={"PGPASSWORD": "hunter2"}) as client:
        yield client


def test_text_of_embedded_resource_is_the_result(client):
    block = {"type": "resource", "resource": {"uri": "shop://orders/1", "text": json.dumps({"total": 5})}}
    assert client.call_tool("echo", {"result": {"content": [block]}}) == ({"total": 5}, False)


def test_password_is_masked_in_tool_error(client):
    result = {"content": [{"type": "text", "text": "cannot log in with hunter2"}], "isError": True}
    assert client.call_tool("echo", {"result": result}) == ("cannot log in with ***", True)


def test_long_password_is_masked_in_successful_result(tmp_path):
    write_files(tmp_path, {"echo_server.py": SERVER})
    settings = BackendSettings(mcp=f"{sys.executable} echo_server.py")
    result = {"content": [], "structuredContent": {"settings": ["correct-horse-battery", 5]}}
    with ToolClient(settings, ServerLauncher(tmp_path), environment={"PGPASSWORD": "correct-horse-battery"}) as client:
        assert client.call_tool("echo", {"result": result}) == ({"settings": ["***", 5]}, False)


def test_only_invalid_parameters_are_a_tool_error(client):
    assert client.call_tool("echo", {"error": {"code": -32602, "message": "no such id"}}) == ("no such id", True)
    with pytest.raises(ServerError, match="Not Found"):
        client.call_tool("echo", {"error": {"code": -32601, "message": "Not Found"}})


@pytest.mark.parametrize("target", ["tools/echo_server.py", "-m tools.echo_server"])
def test_forked_server_starts_like_a_new_process(tmp_path, target):
    prelude = """
import io, os, sys
sys.stdout = io.TextIOWrapper(output := sys.stdout.buffer, encoding="utf-8")
facts = [__name__, sys.argv[1:], sys.path[0], os.environ["MODE"], os.getcwd(), output.seekable(), sys.flags.optimize]
"""
    server = prelude + SERVER.replace(
        'request["params"]["arguments"]', '{"result": {"content": [], "structuredContent": {"facts": facts}}}'
    )
    write_files(tmp_path, {"tools/echo_server.py": server})
    command = f"env MODE=test {sys.executable} -O {target} 'a b'"
    replies = []
    with closing(ServerLauncher(tmp_path)) as launcher:
        for prefix in ("nice ", "", ""):
            with ToolClient(BackendSettings(mcp=prefix + command), launcher) as client:
                replies.append(client.call_tool("echo", {}).value["facts"])
    assert replies[0][:2] == ["__main__", ["a b"]]
    assert replies == [replies[0]] * 3
