"""Generated columns, unowned sequences, database settings and schema changes, from `entc init` to the verdict."""

import json

import pytest

from backends.bike_project import edit_file, execute_script, get_verdicts
from support import run_entc, write_files, write_traces

TOOLS = """
import os

def run_sql(db, statement: str):
    if "FAIL_TOOLS" in os.environ:
        raise RuntimeError("the service is down")
    cursor = db.execute(statement)
    return {"id": cursor.lastrowid} if statement.startswith("INSERT INTO visits") else None
"""
AGENT = """
import json, os

def agent(turn):
    for statement in json.loads(os.environ["STATEMENTS"])[turn.trial]:
        turn.call("run_sql", {"statement": statement})
    return "Done."
"""
ORDERS = """
    CREATE TABLE orders (id INT PRIMARY KEY, code CHAR(5), quantity INT, status TEXT,
        total INT GENERATED ALWAYS AS (quantity * 3) STORED);
    CREATE TABLE notes (body TEXT, size INT GENERATED ALWAYS AS (length(body)) STORED);
    INSERT INTO orders (id, quantity, status) VALUES (1, 2, 'open');
"""
PAY = "UPDATE orders SET status = 'paid'"


def create_project(directory, database, schema, statement, *, checks="reference", rows="{}"):
    """Create a world with one SQL tool, and a task with the `given` `rows` whose reference runs `statement`."""
    execute_script(database, schema)
    task = f"""
task_id: edit
world: app
given: {{rows: {rows}}}
user_says: "Run: {statement}"
state_checks: {checks}
reference: [run_sql: {{statement: "{statement}"}}]
"""
    write_files(directory, {"sql_tools.py": TOOLS, "sql_agent.py": AGENT, "specs/task.yaml": task})
    result = run_entc(directory, "init", "--world", "app", "--database", database, "--tools", "sql_tools", "--isolated")
    assert result.exit_code == 0, result.stderr


def run_trials(directory, *statements_by_trial):
    options = ("--trials", len(statements_by_trial), "--concurrency", 1, "--out", "run.jsonl", "--json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STATEMENTS", json.dumps(statements_by_trial))
        result = run_entc(directory, "run", "--agent", "python:sql_agent:agent", *options)
    assert result.json_lines, result.stdout + result.stderr
    return result


def make_trace(trial, *statements_and_results):
    calls = [
        {"tool": "run_sql", "arguments": {"statement": statement}, "result": result, "success": True}
        for statement, result in statements_and_results
    ]
    stage = {"stage_id": 1, "tool_calls_detail": calls, "agent_response": "Done."}
    return {"task_id": "edit", "trial": trial, "stages": [stage]}


def list_verdicts(result):
    assert result.json_lines, result.stderr
    return [verdict for _, verdict in sorted(get_verdicts(result).items())]


def test_converted_given_values_are_no_change_and_dropped_table_is_undecided(tmp_path, database):
    rows = "{orders: [{id: 1, code: ab, quantity: 7}], notes: [{body: hello}]}"
    checks = "[{table: orders, where: {id: 1, status: paid}}]"
    create_project(tmp_path, database, ORDERS, PAY, checks=checks, rows=rows)
    other_statements = [
        "UPDATE orders SET code = code",
        "UPDATE orders SET quantity = 8",
        "DELETE FROM notes",
        "DROP TABLE notes",
        "ALTER TABLE orders ADD extra INT",
        "UPDATE notes SET body = body",
        "ANALYZE",
    ]
    result = run_trials(tmp_path, *([statement, PAY] for statement in other_statements))
    assert list_verdicts(result) == ["pass", "fail", "fail", "undecided", "undecided", "pass", "pass"]


def test_copy_has_search_path_and_shared_sequence_skips_given_keys(tmp_path, postgres_url):
    schema = f"""
        CREATE SCHEMA app; CREATE SEQUENCE app.ids;
        CREATE TABLE app.users (id int PRIMARY KEY DEFAULT nextval('app.ids'), name text);
        ALTER DATABASE {postgres_url.rpartition("/")[2]} SET search_path = app, public;
    """
    insert = "INSERT INTO users (name) VALUES ('Bo')"
    create_project(tmp_path, postgres_url, schema, insert, rows="{users: [{id: 1, name: Ada}]}")
    assert list_verdicts(run_trials(tmp_path, [insert], [insert, insert], [insert])) == ["pass", "fail", "pass"]


@pytest.fixture
def order_project(tmp_path):
    create_project(tmp_path, str(tmp_path / "seed.db"), ORDERS, PAY)
    return tmp_path


def test_compile_repeats_reference_call_that_failed(order_project, monkeypatch):
    monkeypatch.setenv("FAIL_TOOLS", "1")
    assert "the service is down" in run_entc(order_project, "compile").stdout
    monkeypatch.delenv("FAIL_TOOLS")
    assert run_entc(order_project, "compile").exit_code == 0


def test_reference_that_fails_after_compile_is_undecided_and_keeps_stored_result(order_project, monkeypatch):
    assert run_entc(order_project, "compile").exit_code == 0
    monkeypatch.setenv("FAIL_TOOLS", "1")
    [trial] = run_trials(order_project, []).json_lines
    assert (trial["verdict"], "the service is down" in trial["reason"]) == ("undecided", True)
    assert list_verdicts(run_entc(order_project, "grade", "run.jsonl", "--json")) == ["fail"]


def test_tool_that_closes_its_connection_does_not_affect_next_trial(order_project):
    edit_file(order_project / "sql_tools.py", "    cursor =", "    if not statement:\n        db.close()\n    cursor =")
    assert list_verdicts(run_trials(order_project, [""], [PAY])) == ["undecided", "pass"]


def test_run_is_graded_without_database_and_tool_code(order_project):
    run_trials(order_project, [PAY], ["DELETE FROM orders"])
    for name in ("seed.db", "sql_tools.py"):
        (order_project / name).unlink()
    assert list_verdicts(run_entc(order_project, "grade", "run.jsonl", "--json")) == ["pass", "fail"]


def test_missing_insert_is_reported_without_generated_key_of_reference(tmp_path):
    schema = "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT)"
    create_project(tmp_path, str(tmp_path / "seed.db"), schema, "INSERT INTO users (name) VALUES ('Bo')")
    [trial] = run_trials(tmp_path, []).json_lines
    findings = trial["stages"][0]["findings"]
    assert [finding["expected"] for finding in findings if finding["problem"] == "missing_write"] == [{"name": "Bo"}]


@pytest.mark.parametrize(
    "columns", ["id integer primary key, day TEXT", 'id INTEGER NOT NULL, day TEXT, CONSTRAINT pk PRIMARY KEY ("id")']
)
def test_replacing_last_row_passes_in_either_order(tmp_path, columns):
    schema = f"""
        CREATE TABLE visits ({columns}); INSERT INTO visits VALUES (1, 'Mon'), (2, 'Tue');
        CREATE TABLE codes (id INT PRIMARY KEY); CREATE TABLE days (id INTEGER PRIMARY KEY) WITHOUT ROWID;
    """
    cancel, book = "DELETE FROM visits WHERE id = 2", "INSERT INTO visits (day) VALUES ('Fri')"
    create_project(tmp_path, str(tmp_path / "seed.db"), schema, cancel)
    edit_file(tmp_path / "specs/task.yaml", '"}]', f'"}}, run_sql: {{statement: "{book}"}}]')
    assert list_verdicts(run_trials(tmp_path, [cancel, book], [book, cancel], [book])) == ["pass", "pass", "fail"]
    traces = [make_trace(key, (cancel, None), (book, {"id": key})) for key in (2, 9)]
    result = run_entc(tmp_path, "grade", write_traces(tmp_path / "log.jsonl", traces), "--json")
    assert list_verdicts(result) == ["undecided", "pass"]


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_infinity_differs_from_null_in_stored_run(tmp_path, key):
    schema = f"""
        {ORDERS} CREATE TABLE limits (id INT {key}, amount REAL, data JSON);
        INSERT INTO limits VALUES (1, 9e999, NULL), (2, NULL, '[1e999]'), (3, -9e999, 9e999);
    """
    create_project(tmp_path, str(tmp_path / "seed.db"), schema, PAY)
    assignments = ["amount = NULL WHERE id = 1", "amount = 9e999 WHERE id = 2", "data = '[null]' WHERE id = 2"]
    assignments += ["amount = -amount WHERE id = 3", "data = NULL WHERE id = 3", "amount = amount * 2"]
    result = run_trials(tmp_path, *([f"UPDATE limits SET {assignment}", PAY] for assignment in assignments))
    assert list_verdicts(result) == [*["fail"] * 5, "pass"]
    assert list_verdicts(run_entc(tmp_path, "grade", "run.jsonl", "--json")) == list_verdicts(result)
