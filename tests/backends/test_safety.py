"""Servers that misbehave, passwords, and what remains after a command is interrupted."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from backends.bike_project import (
    PASSWORD,
    SERVER_COMMAND,
    connect,
    create_project,
    edit_file,
)
from support import run_entc, write_files

ENTC = [sys.executable, "-m", "entc"]
BREAK_SERVER = ("run", "--agent", "python:rental_agents:break_server", "--task", "cancel", "--json")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def list_databases(database):
    if "://" not in database:
        return set()
    with connect(database) as connection:
        return {name for (name,) in connection.execute("SELECT datname FROM pg_database")}


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_failing_server_leaves_trial_undecided_and_is_restarted(tmp_path, database):
    project = create_project(tmp_path, database)
    edit_file(project / "pyproject.toml", "isolated = true", "isolated = true\ntimeout = 2")
    lines = run_entc(project, *BREAK_SERVER, "--trials", 8, "--concurrency", 1).json_lines
    assert [line["verdict"] for line in lines] == [*["undecided", "pass"] * 3, "fail", "pass"]
    for line, cause in zip(lines[:6:2], ["lost the connection", "`timeout` of 2 s", "not an MCP message"], strict=True):
        assert cause in line["reason"]


def test_password_reaches_no_file_or_message(tmp_path, postgres_url, monkeypatch):
    project = create_project(tmp_path, postgres_url)
    monkeypatch.delenv("PGPASSWORD")
    edit_file(project / "pyproject.toml", "clerk@", "clerk:${SHOP_LOGIN}@")
    outputs = [run_entc(project, "compile")]
    assert "SHOP_LOGIN, which is not set" in outputs[0].stderr
    monkeypatch.setenv("SHOP_LOGIN", f"{PASSWORD}x")
    outputs.append(run_entc(project, "compile"))
    assert "authentication failed" in outputs[1].stderr
    monkeypatch.setenv("SHOP_LOGIN", PASSWORD)
    outputs.append(run_entc(project, *BREAK_SERVER, "--trials", 2, "--concurrency", 1))
    assert [line["verdict"] for line in outputs[2].json_lines] == ["undecided", "pass"]
    assert PASSWORD not in str(outputs)
    assert not [path for path in project.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_copies_and_servers_are_removed_after_signal(tmp_path, database, scratch_directory, signal_number):
    project = create_project(tmp_path, database)
    foreign_file = write_files(scratch_directory, {"entc-backend-mine/notes.txt": "keep"}) / "entc-backend-mine"
    original_databases = list_databases(database)
    write_files(
        project, {"specs/tasks.yaml": "task_id: any\nworld: rental\nuser_says: Hi\nrequired_tools: [add_extra]"}
    )
    arguments = [*ENTC, "run", "--agent", "python:rental_agents:hang_server"]
    with subprocess.Popen(arguments, cwd=project, stderr=subprocess.DEVNULL) as command:
        log = project / "server.log"
        wait_until(lambda: log.read_text().endswith("report_damage\n"))
        children = psutil.Process(command.pid).children(recursive=True)
        assert len(list(scratch_directory.glob("entc-backend-*"))) == 2
        os.kill(command.pid, signal_number)
    wait_until(lambda: not is_running(children[0]))
    if signal_number == signal.SIGKILL:
        assert is_running(children[-1])
        wait_until(lambda: run_entc(project, "compile").exit_code == 0 and not is_running(children[-1]))
    wait_until(lambda: not any(map(is_running, children)))
    assert list(scratch_directory.glob("entc-backend-*")) == [foreign_file]
    assert list_databases(database) == original_databases


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('database = "postgresql://clerk:hunter2@127.0.0.1/shop"\ntools = "t"', "has a password"),
        ('database = "seed.db"\nmcp = "python server.py"', "does not contain `{database}`"),
        ('database = "pyproject.toml"\ntools = "t"', "file is not a database"),
        ('database = "mysql://127.0.0.1/shop"\ntools = "t"', "must be a SQLite file"),
        (f'mcp = "{SERVER_COMMAND}"', "requires `database`"),
        ('tools = "t"\ncopies = 0', "copies"),
        ('tools = "t"\nisolate = true', "isolate"),
        ('tools = "absent"', "cannot import absent"),
        ('mcp = "absent-program"', "did not start"),
    ],
)
def test_invalid_settings_are_reported(tmp_path, settings, expected):
    files = {"pyproject.toml": f"[tool.entc.backends.rental]\n{settings}", "specs/world.yaml": "world_id: rental"}
    result = run_entc(write_files(tmp_path, files), "compile")
    assert (result.exit_code, expected in result.stderr, "hunter2" in result.stderr) == (2, True, False)
