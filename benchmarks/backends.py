"""Measures the proof and trials on a SQLite backend of three sizes, beside copying the database for each trial."""

import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path

import entc
from entc.project import Project
from entc.running import RealBenchmark

ROW_COUNTS = (400, 100_000, 1_000_000)
TASK_COUNT = 20
TRIALS_PER_TASK = 20
COPYING_TRIALS_PER_TASK = 5

SCHEMA = """
CREATE TABLE accounts (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, balance INTEGER NOT NULL);
CREATE TABLE transfers (id INTEGER PRIMARY KEY AUTOINCREMENT, source INTEGER NOT NULL REFERENCES accounts,
    target INTEGER NOT NULL REFERENCES accounts, amount INTEGER NOT NULL, memo TEXT NOT NULL);
"""
TOOLS = '''
def get_account(db, account_id: int):
    """Get an account."""
    return db.execute("SELECT * FROM accounts WHERE id = ?", [account_id]).fetchone()


def transfer(db, source: int, target: int, amount: int):
    """Move money between accounts."""
    db.executemany("UPDATE accounts SET balance = balance + ? WHERE id = ?", [(-amount, source), (amount, target)])
    return db.execute("INSERT INTO transfers VALUES (NULL, ?, ?, ?, '')", [source, target, amount]).lastrowid
'''
TASKS = """
task_id: NAME_{{ source }}
world: bank
for_each: {source: SOURCES}
user_says: Move 5 from account {{ source }} to account 1.
state_checks: reference
reference:
  - get_account: {account_id: =source}
  - transfer: {source: =source, target: 1, amount: 5}
"""


def main(directory: Path, scale: float) -> None:
    print("| rows | `stateless` | first compile, s | proof, ms a task | trials a second | with a copy for each trial |")
    print("|--:|---|--:|--:|--:|--:|")
    for index, (is_stateless, full_row_count) in enumerate(product((False, True), ROW_COUNTS)):
        row_count = max(int(full_row_count * scale), ROW_COUNTS[0])
        root = directory / str(index)
        create_project(root, row_count, is_stateless)
        project = Project.find(root=root)
        first_seconds = measure_compile(project, "first", [2])  # This copies the database and starts the server.
        proof_seconds = measure_compile(project, "move", list(range(3, 3 + TASK_COUNT))) / TASK_COUNT
        trial_rate = measure_trial_rate(project, solve_task, max(int(TRIALS_PER_TASK * scale), 1))
        copying_agent = partial(copy_database_and_solve_task, root)
        copying_rate = measure_trial_rate(project, copying_agent, max(int(COPYING_TRIALS_PER_TASK * scale), 1))
        project.backends["bank"].close()
        figures = f"{first_seconds:.1f} | {1000 * proof_seconds:.0f} | {trial_rate:.0f} | {copying_rate:.0f}"
        print(f"| {row_count:,} | {'yes' if is_stateless else 'no'} | {figures} |")
    print("\nA trial makes two calls over MCP and is graded. The last column adds a file copy.\n")


def create_project(root: Path, row_count: int, is_stateless: bool) -> None:
    root.mkdir()
    account_count = row_count // 4
    with closing(sqlite3.connect(root / "bank.db")) as db, db:
        db.executescript(SCHEMA)
        db.executemany("INSERT INTO accounts VALUES (NULL, ?, 100)", ([f"owner {n}"] for n in range(account_count)))
        transfers = ((1 + n % account_count, 1, 1, f"payment {n}") for n in range(row_count - account_count))
        db.executemany("INSERT INTO transfers VALUES (NULL, ?, ?, ?, ?)", transfers)
    (root / "bank_tools.py").write_text(TOOLS)
    options = ["--world", "bank", "--database", "bank.db", "--tools", "bank_tools", "--isolated"]
    subprocess.run([sys.executable, "-m", "entc", "init", *options], cwd=root, check=True, stdout=subprocess.DEVNULL)
    if is_stateless:
        settings = root / "pyproject.toml"
        settings.write_text(settings.read_text().replace("isolated = true", "isolated = true\nstateless = true"))


def measure_compile(project: Project, name: str, sources: list[int]) -> float:
    """Add a family with one task for each of `sources`, and return the seconds that compiling it takes."""
    (project.specs / f"{name}.yaml").write_text(TASKS.replace("NAME", name).replace("SOURCES", str(sources)))
    start = time.perf_counter()
    build = project.compile()
    assert not build.failed, build.diagnostics
    return time.perf_counter() - start


def solve_task(turn) -> str:
    source = turn.task.bindings["source"]
    turn.call("get_account", {"account_id": source})
    turn.call("transfer", {"source": source, "target": 1, "amount": 5})
    return "Done."


def copy_database_and_solve_task(root: Path, turn) -> str:
    shutil.copyfile(root / "bank.db", root / f"{turn.task.id}-{turn.trial}.db").unlink()
    return solve_task(turn)


def measure_trial_rate(project: Project, agent: Callable[..., str], trial_count: int) -> float:
    build = project.compile()
    benchmark = RealBenchmark(entc.Suite(project, build.index, build.files), agent)
    list(benchmark.run(trials=1))  # This runs each reference.
    start = time.perf_counter()
    verdicts = [trial.graded.verdict for trial in benchmark.run(trials=trial_count)]
    assert set(verdicts) == {"pass"}
    return len(verdicts) / (time.perf_counter() - start)
