"""Tool servers that keep a cart, a login, a counter or a cache of rows in memory."""

import json
import sys
from unittest.mock import Mock

import psutil
import pytest

import entc
from backends.bike_project import SHOP_DIRECTORY, edit_file, execute_script, read_server_log
from backends.test_schema_features import list_verdicts
from entc.backends import call_executor
from support import run_entc, write_files, write_traces

SCHEMA = """
    CREATE TABLE products (name TEXT PRIMARY KEY, price INT NOT NULL);
    CREATE TABLE orders (number INT PRIMARY KEY, item TEXT NOT NULL, price INT NOT NULL);
    INSERT INTO products VALUES ('lamp', 10), ('desk', 90);
"""
TOOLS = """
    import itertools, os, secrets, sqlite3
    from contextlib import closing
    lazy import psycopg

    _address = os.environ["ENTC_DATABASE"]
    with closing((psycopg if "://" in _address else sqlite3).connect(_address)) as _connection:
        _prices = dict(_connection.execute("SELECT name, price FROM products").fetchall())
    _cart, _tokens, _numbers = [], set(), itertools.count(1)

    def log_in(db):
        _tokens.add(token := secrets.token_urlsafe())
        return {"token": token}

    def add_to_cart(db, item: str):
        _cart.append((item, _prices[item]))
        return {"count": len(_cart)}

    def check_out(db):
        if not _tokens:
            raise ValueError("log in first")
        for item, price in _cart:
            db.execute(f"INSERT INTO orders VALUES ({next(_numbers)}, '{item}', {price})")
        _cart.clear()
        return "ok"

    def order_now(db, token: str, item: str):
        if token not in _tokens:
            raise ValueError("invalid token")
        db.execute(f"INSERT INTO orders VALUES ({next(_numbers)}, '{item}', {_prices[item]})")

    def insert_twice(db):
        db.execute("INSERT INTO products VALUES ('lamp', 1)")
"""
TASKS = """
    task_id: buy
    world: shop
    user_says: Buy a lamp.
    state_checks: reference
    reference: [log_in, add_to_cart: {item: lamp}, check_out]
"""
AGENT = """
    CALLS = [
        ["log_in", "lamp", "check_out"],
        ["log_in", "lamp"],  # This leaves a lamp in the cart,
        ["log_in", "check_out"],  # which this must not buy.
        ["lamp", "check_out"],
        ["log_in", "desk"],
        ["lamp", "log_in", "check_out"],
    ]

    def run_agent(turn):
        for name in CALLS[turn.trial % len(CALLS)]:
            turn.call(*(("add_to_cart", {"item": name}) if name in ("lamp", "desk") else (name, {})))
        return "Done."
"""
EXPECTED_VERDICTS = ["pass", "fail", "fail", "fail", "fail", "pass"]
RUN = ("run", "--agent", "python:shop_agent:run_agent", "--json", "--out", "run.jsonl")
FORKED_SERVER = f"{sys.executable} server.py {{database}}"
SPAWNED_SERVER = f"nice {FORKED_SERVER}"


def create_shop(root, database, tasks=TASKS, command=FORKED_SERVER, options=("--isolated",)):
    execute_script(database, SCHEMA)
    server = (SHOP_DIRECTORY / "rental_server.py").read_text()
    write_files(root, {"server.py": server, "rental_tools.py": TOOLS, "shop_agent.py": AGENT})
    result = run_entc(root, "init", "--world", "shop", "--database", database, "--mcp", command, *options)
    assert result.exit_code == 0, result.stderr
    return write_files(root, {"specs/tasks.yaml": tasks})


@pytest.fixture(autouse=True)
def forget_agent_module():
    """Commands run in this process, and each test has its own `shop_agent`."""
    sys.modules.pop("shop_agent", None)


@pytest.fixture
def sqlite_file(tmp_path):
    return str(tmp_path / "seed.db")


def test_concurrent_trials_do_not_share_server_memory(tmp_path, database):
    root = create_shop(tmp_path, database)
    assert list_verdicts(run_entc(root, *RUN, "--trials", 12, "--concurrency", 3)) == EXPECTED_VERDICTS * 2
    assert list_verdicts(run_entc(root, "grade", "run.jsonl", "--json")) == EXPECTED_VERDICTS * 2


def test_skipped_call_that_changes_only_memory_is_the_cause(tmp_path, sqlite_file):
    result = run_entc(create_shop(tmp_path, sqlite_file), *RUN, "--trials", 3)
    empty_check_out = next(graded for graded in map(json.loads, result.stdout.splitlines()) if graded["trial"] == 2)
    assert empty_check_out["primary_label"] == "TOOL_MISSING_REQUIRED"
    assert empty_check_out["stages"][0]["findings"][0]["tool"] == "add_to_cart"


def test_server_that_is_not_forked_or_isolated_executes_each_call_once(tmp_path, sqlite_file):
    tasks = TASKS.replace("checks: reference", "checks: [{table: orders, where: {number: 1, item: lamp}}]")
    root = create_shop(tmp_path, sqlite_file, tasks, SPAWNED_SERVER, options=())
    assert list_verdicts(run_entc(root, *RUN, "--trials", 6, "--concurrency", 1)) == EXPECTED_VERDICTS
    assert read_server_log(root).count("check_out") == 4


def test_server_without_database_keeps_memory_within_each_trial(tmp_path):
    def run_agent(turn):
        counts.append([turn.call("count_calls", {}) for _ in range(3)])
        return "Done."

    counts = []
    tools = "calls = []\ndef count_calls():\n    calls.append(None)\n    return len(calls)"
    task = "{task_id: count, world: app, user_says: Count., required_tools: [count_calls]}"
    write_files(tmp_path, {"count_tools.py": tools, "specs/task.yaml": task})
    run_entc(tmp_path, "init", "--world", "app", "--tools", "count_tools")
    list(entc.RealBenchmark(entc.load(root=tmp_path), run_agent).run(trials=3))
    assert counts == [[1, 2, 3]] * 3


def test_replayed_logs_do_not_share_server_memory(tmp_path, sqlite_file):
    root = create_shop(tmp_path, sqlite_file)
    log_in, check_out = {"tool": "log_in"}, {"tool": "check_out", "result": "ok", "success": True}
    add = {"tool": "add_to_cart", "arguments": {"item": "lamp"}}
    logs = [[log_in, add], [log_in, check_out], [add, log_in, check_out], [log_in, add, add, check_out]]
    traces = [
        {"task_id": "buy", "trial": index, "stages": [{"stage_id": 1, "tool_calls_detail": calls}]}
        for index, calls in enumerate(logs)
    ]
    write_traces(root / "log.jsonl", traces)
    assert list_verdicts(run_entc(root, "grade", "log.jsonl", "--json")) == ["fail", "fail", "pass", "fail"]


def test_server_memory_has_given_rows_and_calls_and_earlier_stages(tmp_path, sqlite_file):
    tasks = """
        task_id: buy
        world: shop
        given: {rows: {products: [{name: lamp, price: 7}]}, calls: [log_in: {}]}
        stages:
          - {user_says: Add a lamp., required_tools: [add_to_cart], reference: [add_to_cart: {item: lamp}]}
          - {user_says: Pay., state_checks: reference, assert: "orders[1].price == 7", reference: [check_out]}
    """
    agent = """
        def run_agent(turn):
            turn.call(*(("check_out", {}) if turn.stage_id == 2 else ("add_to_cart", {"item": "lamp"})))
            return "Done."
    """
    root = write_files(create_shop(tmp_path, sqlite_file, tasks), {"shop_agent.py": agent})
    assert list_verdicts(run_entc(root, *RUN, "--trials", 3)) == ["pass"] * 3


def test_proof_finds_weak_check_behind_server_memory(tmp_path, sqlite_file):
    root = create_shop(
        tmp_path, sqlite_file, TASKS.replace("checks: reference", "checks: [{table: orders, where: {number: 1}}]")
    )
    assert [line["code"] for line in run_entc(root, "compile", "--json").json_lines] == ["wrong-variant-passes"]


def test_cached_token_is_replaced_by_the_token_of_a_new_server(tmp_path, sqlite_file):
    tasks = """
        task_id: buy
        world: shop
        user_says: Buy a lamp or a desk.
        state_checks: reference
        reference:
          - {log_in: {}, as: login}
          - order_now: {token: =login.token, item: lamp}
    """
    root = create_shop(tmp_path, sqlite_file, tasks)
    assert run_entc(root, "compile", "--strict").exit_code == 0
    edit_file(root / "specs/tasks.yaml", "item: lamp", "item: desk")  # The result of `log_in` is now a stored one.
    assert run_entc(root, "compile", "--strict").exit_code == 0
    assert list_verdicts(run_entc(root, "run", "--agent", "reference", "--trials", 2, "--json")) == ["pass"] * 2
    edit_file(root / "specs/tasks.yaml", "checks: reference", "checks: [{table: orders, where: {number: 1}}]")
    assert [line["code"] for line in run_entc(root, "compile", "--json").json_lines] == ["wrong-variant-passes"]


def test_open_transaction_of_failed_call_keeps_server_memory(tmp_path, sqlite_file):
    root = create_shop(tmp_path, sqlite_file)
    edit_file(root / "server.py", "        db.rollback()\n", "")
    edit_file(
        root / "shop_agent.py", '["log_in", "lamp", "check_out"]', '["log_in", "lamp", "insert_twice", "check_out"]'
    )
    assert list_verdicts(run_entc(root, *RUN)) == ["pass"]


def test_table_that_server_creates_is_not_shared(tmp_path, sqlite_file):
    root = create_shop(tmp_path, sqlite_file)
    edit_file(
        root / "server.py",
        "    for request in",
        "    db.execute('CREATE TABLE IF NOT EXISTS cart (item, price)')\n    for request in",
    )
    edit_file(
        root / "rental_tools.py",
        "_cart.append((item, _prices[item]))",
        "db.execute('INSERT INTO cart VALUES (?, 1)', [item])",
    )
    edit_file(root / "rental_tools.py", "in _cart:", "in db.execute('DELETE FROM cart RETURNING *').fetchall():")
    assert list_verdicts(run_entc(root, *RUN, "--trials", 6, "--concurrency", 1)) == EXPECTED_VERDICTS


def test_finished_trials_leave_no_servers_or_copies(tmp_path, sqlite_file, scratch_directory):
    def run_agent(turn):
        turn.call("log_in", {})
        process_counts.append(len(psutil.Process().children(recursive=True)))
        return "Done."

    process_counts = []
    suite = entc.load(root=create_shop(tmp_path, sqlite_file))
    trials = list(entc.RealBenchmark(suite, run_agent, entc.Settings(concurrency=1)).run(trials=12))
    assert (len(trials), len(process_counts)) == (12, 12)
    assert max(process_counts) <= process_counts[0] + 1
    assert len(list(scratch_directory.glob("*/*/seed.db"))) <= 4


def test_trials_share_a_server_that_is_declared_stateless(project):
    edit_file(project / "pyproject.toml", "isolated = true", "isolated = true\nstateless = true\ncopies = 1")
    read_server_log(project)
    arguments = ("run", "--agent", "python:rental_agents:solve_even_trials", "--trials", 2, "--json")
    assert list_verdicts(run_entc(project, *arguments)) == ["pass", "fail"] * 4
    assert read_server_log(project).count("start") == 1


def test_each_call_is_hashed_a_constant_number_of_times(tmp_path, sqlite_file, monkeypatch):
    def run_agent(turn):
        results.extend(turn.call("add_to_cart", {"item": "lamp"}) for _ in range(calls_per_stage))
        return "Done."

    calls_per_stage, results = 30, []
    stage = {"user_says": "Add a lamp.", "required_tools": ["add_to_cart"]}
    tasks = json.dumps({"task_id": "fill", "world": "shop", "stages": [stage] * 3})
    suite = entc.load(root=create_shop(tmp_path, sqlite_file, tasks))
    monkeypatch.setattr(call_executor, "_hash_call", hash_call := Mock(wraps=call_executor._hash_call))
    list(entc.RealBenchmark(suite, run_agent, entc.Settings(max_steps=100)).run(trials=1))
    assert results == [{"count": index + 1} for index in range(3 * calls_per_stage)]
    assert hash_call.call_count <= 2 * len(results)
