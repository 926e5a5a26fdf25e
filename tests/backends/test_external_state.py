"""Tools whose effect depends on more than the database: the date, or their own files."""

import time

import pytest

import entc
from backends.bike_project import execute_script
from support import run_entc, write_files

FILES = {
    "loan_tools.py": """
from pathlib import Path

def lend_book(db, title: str):
    db.execute("INSERT INTO loans VALUES (?, date(?, '+14 days'))", [title, Path.cwd().joinpath("today").read_text()])

def sign_book(db, title: str):
    Path(title).touch(exist_ok=False)
    db.execute("INSERT INTO loans VALUES (?, NULL)", [title])
""",
    "loan_agent.py": "def agent(turn):\n    turn.call('lend_book', {'title': 'Dune'})\n    return 'Done.'\n",
    "today": "2026-03-01",
}
TASK = "{{task_id: dune, world: app, user_says: Dune., state_checks: reference, reference: [{}: {{title: Dune}}]}}"


@pytest.fixture
def root(tmp_path):
    execute_script(str(tmp_path / "seed.db"), "CREATE TABLE loans (title TEXT, due DATE)")
    write_files(tmp_path, FILES | {"specs/task.yaml": TASK.format("lend_book")})
    run_entc(tmp_path, "init", "--world", "app", "--database", "seed.db", "--tools", "loan_tools", "--isolated")
    return tmp_path


def test_trial_from_earlier_day_is_undecided_until_its_date_is_volatile(root):
    for day in ("2026-03-01", "2026-03-02"):
        write_files(root, {"today": day})
        assert run_entc(root, "run", "--agent", "python:loan_agent:agent", "--out", f"{day}.jsonl").exit_code == 0
    earlier, later = run_entc(root, "grade", "2026-03-01.jsonl", "2026-03-02.jsonl", "--json").json_lines
    assert (earlier["verdict"], earlier["reason_code"], later["verdict"]) == ("undecided", "backend_error", "pass")
    assert "then 2026-03-15, now 2026-03-16" in earlier["reason"]
    write_files(root, {"specs/volatile.yaml": "{world_id: app, volatile: [loans.due]}"})
    assert run_entc(root, "grade", "2026-03-01.jsonl").exit_code == 0


def test_reference_runs_again_after_midnight(root, monkeypatch):
    benchmark = entc.RealBenchmark(entc.load(root=root), lambda turn: str(turn.call("lend_book", {"title": "Dune"})))
    assert [trial.graded.verdict for trial in benchmark.run()] == ["pass"]
    write_files(root, {"today": "2026-03-02"})
    tomorrow = time.gmtime(time.time() + 24 * 60 * 60)
    monkeypatch.setattr(time, "gmtime", lambda *_: tomorrow)
    assert [trial.graded.verdict for trial in benchmark.run()] == ["pass"]


def test_state_in_a_file_is_reported_without_volatile_advice(root):
    write_files(root, {"specs/task.yaml": TASK.format("sign_book")})
    [diagnostic] = run_entc(root, "compile", "--json").json_lines
    assert diagnostic["code"] == "nondeterministic-reference"
    assert "no state elsewhere" in diagnostic["message"]
