"""Resuming an interrupted run: the same command completes it, and records each trial exactly once."""

import json
import random
import signal
import subprocess
import sys
import time

import pytest

from entc.running.store import RunFile
from support import run_entc, write_files

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, limits and locks")

AGENT_SOURCE = """
    import os, random, time

    def agent(turn):
        with open("started.txt", "a") as log:
            log.write(f"{turn.task.id} {turn.trial}\\n")
        if os.environ.get("FAILING_TASK") == turn.task.id:
            raise ConnectionError
        time.sleep(float(os.environ.get("MAX_DELAY", 0)) * random.random())
        return "x" * 9000 + ".\\nhours: 3"
"""
RUN_ARGUMENTS = ["run", "--agent", "python:custom:agent", "--task", "hours_*", "--out", "out.jsonl"]


@pytest.fixture
def run_path(project):
    return write_files(project, {"custom.py": AGENT_SOURCE}) / "out.jsonl"


def start_run(run_path, *arguments, **options):
    command = [sys.executable, "-m", "entc", *RUN_ARGUMENTS, *map(str, arguments)]
    return subprocess.Popen(command, cwd=run_path.parent, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)


def complete_run(run_path, *arguments):
    """Run the command to completion, and return the trials that it started."""
    start_log = run_path.with_name("started.txt")
    start_log.write_text("")
    result = run_entc(run_path.parent, *RUN_ARGUMENTS, *arguments)
    assert result.exit_code == 1, result.stderr
    return sorted(start_log.read_text().splitlines())


def list_recorded_trials(run_path):
    complete_lines = run_path.read_bytes().split(b"\n")[:-1] if run_path.exists() else []
    return sorted("{task_id} {trial}".format(**json.loads(line)) for line in complete_lines)


def list_expected_trials(trial_count):
    return sorted(f"hours_tkt00{task_number} {trial}" for task_number in (1, 2, 3) for trial in range(trial_count))


@posix_only
def test_run_killed_at_random_times_records_each_trial_once(run_path, monkeypatch):
    rng = random.Random(4)
    preserved_content = b""
    monkeypatch.setenv("MAX_DELAY", "0.05")
    for signal_number in [signal.SIGKILL] * 4 + [signal.SIGINT]:
        target_size = len(preserved_content) + rng.randrange(1, 200_000)
        process = start_run(run_path, "--trials", 300, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        while process.poll() is None and (not run_path.exists() or run_path.stat().st_size < target_size):
            time.sleep(0.001)
        process.send_signal(signal_number)
        stderr = process.communicate()[1]
        assert process.returncode in (-signal.SIGKILL, 130) and b"Traceback" not in stderr
        assert run_path.read_bytes().startswith(preserved_content)
        preserved_content = run_path.read_bytes().rpartition(b"\n")[0]
    monkeypatch.delenv("MAX_DELAY")
    recorded_before = list_recorded_trials(run_path)
    assert (
        sorted(recorded_before + complete_run(run_path, "--trials", 300))
        == list_recorded_trials(run_path)
        == list_expected_trials(300)
    )


@posix_only
def test_full_disk_preserves_recorded_trials(run_path):
    import resource

    process = start_run(
        run_path, "--trials", 3, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (70_000,) * 2)
    )
    stderr = process.communicate()[1]
    assert process.returncode == 2 and b"rerun the same command to resume" in stderr
    recorded_before = list_recorded_trials(run_path)
    assert recorded_before and run_path.read_bytes().endswith(b"\n")
    assert (
        sorted(recorded_before + complete_run(run_path, "--trials", 3))
        == list_recorded_trials(run_path)
        == list_expected_trials(3)
    )


@pytest.mark.parametrize("cut_offset", [1, 7, 40, 5000, -2, -1])
@pytest.mark.parametrize("padding", [b"", b"\0" * 9])
def test_partial_last_line_is_truncated_at_any_offset(run_path, cut_offset, padding):
    complete_run(run_path)
    *complete_lines, last_line = run_path.read_bytes().splitlines(keepends=True)
    run_path.write_bytes(b"".join(complete_lines) + last_line[:cut_offset] + padding)
    assert len(complete_run(run_path, "--trials", 2)) == (3 if cut_offset == -1 and not padding else 4)
    assert list_recorded_trials(run_path) == list_expected_trials(2)


def test_redo_undecided_reruns_only_trials_with_errors(run_path, monkeypatch):
    monkeypatch.setenv("FAILING_TASK", "hours_tkt001")
    complete_run(run_path)
    monkeypatch.delenv("FAILING_TASK")
    assert complete_run(run_path) == []
    assert complete_run(run_path, "--redo", "undecided") == ["hours_tkt001 0"]
    assert list_recorded_trials(run_path) == list_expected_trials(1)
    assert complete_run(run_path, "--redo", "all") == list_recorded_trials(run_path) == list_expected_trials(1)


@pytest.mark.parametrize(
    ("arguments", "edit", "expected_reason"),
    [
        (["--agent", "reference"], None, "its agent was python:custom:agent, not reference"),
        (["--max-steps", 9], None, "its max_steps"),
        ([], ("custom.py", "hours: 3", "hours: 5"), "its source"),
        ([], ("specs/tasks.yaml", "How many hours", "What time"), "specs have changed"),
        ([], ("specs/desk.yaml", "hours: 41", "hours: 42"), "specs have changed"),
        (["--task", "close"], ("specs/tasks.yaml", "hours_{{ ticket", "hours_of_{{ ticket"), "no longer"),
    ],
)
def test_resume_rejects_file_with_different_versions(run_path, arguments, edit, expected_reason):
    complete_run(run_path)
    original_content = run_path.read_bytes()
    if edit:
        file_name, old_text, new_text = edit
        path = run_path.parent / file_name
        path.write_text(path.read_text("utf-8").replace(old_text, new_text), "utf-8")
    result = run_entc(run_path.parent, *RUN_ARGUMENTS, *arguments)
    assert (result.exit_code, run_path.read_bytes()) == (2, original_content)
    assert "out.jsonl:1:" in result.stderr and expected_reason in result.stderr


def test_redo_all_for_one_task_preserves_other_tasks(run_path):
    complete_run(run_path)
    original_content = run_path.read_bytes()
    arguments = ("--task", "hours_tkt002", "--out", "out.jsonl", "--redo", "all")
    assert run_entc(run_path.parent, "run", "--agent", "reference", *arguments).exit_code == 2
    assert run_path.read_bytes() == original_content
    assert "1 trial: " in run_entc(run_path.parent, *RUN_ARGUMENTS[:3], *arguments).stdout
    assert list_recorded_trials(run_path) == list_expected_trials(1)


def test_resume_ignores_added_spec_comment(run_path):
    complete_run(run_path)
    path = run_path.parent / "specs/tasks.yaml"
    path.write_bytes(b"# A note.\n" + path.read_bytes())
    assert complete_run(run_path) == []


@pytest.mark.parametrize("arguments", [[], ["--redo", "all"]])
@pytest.mark.parametrize("content", [b"my notes", b'{"task_id":"close","stages":[]}', b'{"task_id":"a\nb"\n'])
def test_file_that_is_not_a_run_is_not_modified(run_path, content, arguments):
    run_path.write_bytes(content)
    result = run_entc(run_path.parent, *RUN_ARGUMENTS, *arguments)
    assert (result.exit_code, run_path.read_bytes()) == (2, content)


@posix_only
def test_locked_run_file_is_rejected(run_path):
    with RunFile(run_path):
        assert "another run" in run_entc(run_path.parent, *RUN_ARGUMENTS).stderr


@posix_only
def test_run_file_stays_locked_after_it_is_rewritten(run_path):
    complete_run(run_path)
    with RunFile(run_path) as run_file:
        run_file.retain_traces(lambda trace: True)
        assert "locked by another run" in run_entc(run_path.parent, *RUN_ARGUMENTS).stderr
