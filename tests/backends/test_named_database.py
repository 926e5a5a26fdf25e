"""A tool that does not use the address in `{database}`."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import entc
from backends.bike_project import (
    SERVER_COMMAND,
    connect,
    create_project,
    dump_tables,
    edit_file,
    execute_script,
    read_server_log,
)
from entc.backends.environment import redirect_environment
from entc.backends.location import resolve_location
from support import run_entc, write_files

SPAWNED_SERVER_COMMAND = f"nice {SERVER_COMMAND}"
"""entc does not recognize this as a Python command, so it treats the server like one in any other language."""


def test_server_cannot_connect_to_named_postgresql_database(tmp_path, postgres_url):
    project = create_project(tmp_path, postgres_url)
    expected_tables = dump_tables(postgres_url)
    edit_file(project / "rental_server.py", "main(sys.argv[1])", f"main({postgres_url!r})")
    result = run_entc(project, "compile")
    assert result.exit_code
    assert "other than its private copy" in result.stdout + result.stderr
    assert dump_tables(postgres_url) == expected_tables


def test_rejected_connection_of_python_tool_is_not_blamed_on_agent(tmp_path, postgres_url):
    execute_script(postgres_url, "CREATE TABLE notes (text TEXT)")
    module = f"""import psycopg
def add_note():
    psycopg.connect({postgres_url!r}, autocommit=True).execute("INSERT INTO notes VALUES ('a')")
def _run_agent(turn):
    turn.call("add_note", {{}})
    return "Done."
"""
    task = "{task_id: add, world: app, user_says: Add it., required_tools: [add_note]}"
    write_files(tmp_path, {"note_tools.py": module, "specs/add.yaml": task})
    run_entc(tmp_path, "init", "--world", "app", "--database", postgres_url, "--tools", "note_tools")
    [trial] = run_entc(tmp_path, "run", "--agent", "python:note_tools:_run_agent", "--json").json_lines
    assert (trial["verdict"], "other than its private copy" in trial["reason"]) == ("undecided", True)
    with connect(postgres_url) as connection:
        assert not connection.execute("TABLE notes").fetchall()


@pytest.mark.parametrize("is_connection_per_call", [False, True])
def test_driver_that_ignores_pgoptions_cannot_write(tmp_path, postgres_url, is_connection_per_call):
    project = create_project(tmp_path, postgres_url)
    expected_tables = dump_tables(postgres_url)
    # In autocommit mode, a blocked statement would commit after its client was killed.
    connection = f"psycopg.connect({postgres_url!r}, options='', autocommit=True)"
    if is_connection_per_call:
        edit_file(project / "rental_server.py", "call_tool(db, parameters", f"call_tool({connection}, parameters")
    else:
        edit_file(project / "rental_server.py", "psycopg.connect(database)", connection)
    result = run_entc(project, "compile")
    assert result.exit_code
    assert "not to its private copy" in result.stdout + result.stderr
    assert len(set(read_server_log(project)) - {"start"}) == int(is_connection_per_call)
    execute_script(postgres_url, "BEGIN; LOCK bikes; COMMIT")  # This waits for any write that is still pending.
    assert dump_tables(postgres_url) == expected_tables


def test_write_of_another_postgresql_client_is_delayed_but_not_aborted(tmp_path, postgres_url):
    def run_agent(turn):
        with ThreadPoolExecutor() as threads:
            call = threads.submit(turn.call, "report_damage", {"code": "hang"})
            while "report_damage" not in (project / "server.log").read_text():
                time.sleep(0.05)
            execute_script(postgres_url, "DELETE FROM history")
            return call.result()

    project = create_project(tmp_path, postgres_url, ["--mcp", SERVER_COMMAND])
    write_files(
        project, {"specs/tasks.yaml": "{task_id: any, world: rental, user_says: Hi, required_tools: [add_extra]}"}
    )
    [trial] = entc.RealBenchmark(entc.load(root=project), run_agent).run()
    assert (trial.graded.verdict, "a client writes to the database" in trial.graded.reason) == ("undecided", True)
    assert dump_tables(postgres_url)["history"] == []


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
@pytest.mark.parametrize(("timeout", "expected"), [(0, "found its database locked"), (60, "server opened seed.db")])
def test_server_that_opens_named_sqlite_file_in_each_call_cannot_write(tmp_path, journal_mode, timeout, expected):
    database = str(tmp_path / "seed.db")
    execute_script(database, f"PRAGMA journal_mode = {journal_mode}")
    project = create_project(tmp_path, database, ["--mcp", SPAWNED_SERVER_COMMAND])
    connection = f"sqlite3.connect('seed.db', timeout={timeout})"
    edit_file(project / "rental_server.py", "    log_event(name)\n", f"    db = {connection}\n")
    edit_file(project / "rental_server.py", "db.rollback()", "db.close()")
    expected_tables = dump_tables(database)
    result = run_entc(project, "run", "--agent", "python:rental_agents:solve_even_trials", "--task", "cancel", "--json")
    [trial] = result.json_lines
    assert (trial["verdict"], expected in trial["reason"]) == ("undecided", True)
    assert not (tmp_path / "seed.db-journal").exists()
    assert dump_tables(database) == expected_tables
    execute_script(database, "DELETE FROM history")  # The lock has been released.


def test_python_server_cannot_read_named_sqlite_file(project):
    edit_file(project / "rental_server.py", "call_tool(db, param", "call_tool(sqlite3.connect('seed.db'), param")
    assert "not to its private copy" in run_entc(project, "compile").stdout
    assert set(read_server_log(project)) == {"start"}


def test_variable_with_named_database_gives_the_copy(tmp_path, database, monkeypatch):
    project = create_project(tmp_path, database)
    monkeypatch.setenv("SHOP_DATABASE_URL", database)
    edit_file(project / "rental_server.py", "main(sys.argv[1])", "main(os.environ['SHOP_DATABASE_URL'])")
    expected_tables = dump_tables(database)
    result = run_entc(project, "run", "--agent", "reference")
    assert result.exit_code == 0, result.stdout + result.stderr
    assert dump_tables(database) == expected_tables


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("DSN", "postgresql+asyncpg://u:p@localhost/shop?ssl=off", "postgresql+asyncpg://u:p@localhost/copy?ssl=off"),
        ("DSN", "host=localhost dbname=shop user=shop", "host=localhost dbname=copy user=shop"),
        ("DB_NAME", "shop", "copy"),
        ("POSTGRES_DB", "shop", "copy"),
        ("PGDATABASE", "other", "copy"),
        ("DB_USER", "shop", None),
        ("DSN", "postgresql://localhost/shop_logs", None),
        ("API", "http://localhost/shop", None),
    ],
)
def test_postgresql_address_is_redirected_in_its_own_form(tmp_path, monkeypatch, name, value, expected):
    monkeypatch.setenv(name, value)
    location = resolve_location("postgresql://u@127.0.0.1/shop", tmp_path)
    assert redirect_environment(location, "postgresql://u@127.0.0.1/copy", tmp_path).get(name) == expected


def test_server_that_opens_named_sqlite_file_is_stopped_before_any_call(project):
    edit_file(project / "pyproject.toml", SERVER_COMMAND, SPAWNED_SERVER_COMMAND)
    edit_file(project / "rental_server.py", "main(sys.argv[1])", "main('seed.db')")
    expected_tables = dump_tables(str(project / "seed.db"))
    result = run_entc(project, "compile")
    assert result.exit_code
    assert "the tool server opened seed.db" in result.stdout + result.stderr
    assert dump_tables(str(project / "seed.db")) == expected_tables


@pytest.mark.parametrize("address", ["'seed.db'", "'file:./seed.db?mode=rw', uri=True"])
def test_python_tool_cannot_connect_to_named_sqlite_file(tmp_path, address):
    database = str(tmp_path / "seed.db")
    execute_script(database, "CREATE TABLE notes (text TEXT)")
    module = f"""import sqlite3
def add_note():
    sqlite3.connect({address}, autocommit=True).execute("INSERT INTO notes VALUES ('a')")
"""
    task = "{task_id: add, world: app, user_says: Add it., state_checks: reference, reference: [add_note]}"
    write_files(tmp_path, {"note_tools.py": module, "specs/add.yaml": task})
    run_entc(tmp_path, "init", "--world", "app", "--database", "seed.db", "--tools", "note_tools", "--isolated")
    expected_content = (tmp_path / "seed.db").read_bytes()
    assert "not to its private copy; use the path in ENTC_DATABASE" in run_entc(tmp_path, "compile").stdout
    assert (tmp_path / "seed.db").read_bytes() == expected_content
