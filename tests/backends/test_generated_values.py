"""A backend whose tools generate UUIDs, and store free text that no check compares."""

import pytest

from backends.bike_project import execute_script
from support import run_entc, write_files

SCHEMA = """
CREATE TABLE visits (id UUID PRIMARY KEY, room TEXT NOT NULL, note TEXT NOT NULL, is_cancelled BOOLEAN NOT NULL);
CREATE TABLE history (visit_id UUID REFERENCES visits, action TEXT NOT NULL);
CREATE TRIGGER record_insert AFTER INSERT ON visits BEGIN INSERT INTO history VALUES (NEW.id, 'book'); END;
CREATE TRIGGER record_update AFTER UPDATE ON visits BEGIN INSERT INTO history VALUES (NEW.id, 'cancel'); END;
"""
FILES = {
    "visit_tools.py": """
import uuid

def book_visit(db, room: str, note: str = ""):
    visit_id = str(uuid.uuid4())
    db.execute("INSERT INTO visits VALUES (?, ?, ?, 0)", [visit_id, room, note])
    return {"id": visit_id}

def cancel_visit(db, visit_id: str):
    db.execute("UPDATE visits SET is_cancelled = 1 WHERE id = ?", [visit_id])
""",
    "visit_agent.py": """
def agent(turn):
    if turn.stage_id == 1:
        room = "Elm" if turn.trial == 1 else "Oak"
        turn.memory["id"] = turn.call("book_visit", {"room": room, "note": "Urgent"})["id"]
    elif turn.trial != 2:
        turn.call("cancel_visit", {"visit_id": turn.memory["id"]})
    return "Done."
""",
    "specs/tasks.yaml": """
task_id: book_and_cancel
world: clinic
may_change: [visits.note]
stages:
  - user_says: Book the room Oak.
    state_checks: reference
    reference: [{book_visit: {room: Oak}, as: visit}]
  - user_says: Cancel that.
    state_checks: reference
    reference: [cancel_visit: {visit_id: =visit.id}]
""",
}


@pytest.fixture
def trials(tmp_path):
    """The graded trials: a correct one, one that books a wrong room, and one that does not cancel."""
    execute_script(str(tmp_path / "seed.db"), SCHEMA)
    write_files(tmp_path, FILES)
    run_entc(tmp_path, "init", "--world", "clinic", "--database", "seed.db", "--tools", "visit_tools", "--isolated")
    result = run_entc(tmp_path, "run", "--agent", "python:visit_agent:agent", "--trials", 3, "--json")
    assert result.exit_code == 1, result.stderr
    return sorted(result.json_lines, key=lambda line: line["trial"])


def test_later_stage_updates_row_with_generated_key_and_free_text_is_not_blamed(trials):
    assert [trial["verdict"] for trial in trials] == ["pass", "fail", "fail"]
    findings = trials[1]["stages"][0]["findings"]
    assert [finding["field"] for finding in findings if finding["problem"] == "wrong_argument"] == ["room"]
