"""Files in format version 1, whose task versions are 12-character hashes of generated code, remain valid.

Commit dbc88c5 wrote every file in `release_1/` except the specs. Do not regenerate them with a later version.

- `runs.jsonl`: four trials of each task by the faulty agent. `outage.jsonl`: one trial that ended in a provider error.
- `unjudged.jsonl`: one trial that is undecided because it ran without a judge.
- `paths.json` and `graph.json`: one trial of `brighten` with an earlier wording, followed by `runs.jsonl`.
- `labels/`: a mock model's diagnoses of two trials, and scripted judgements of every sampled label.
- `diagnoses.jsonl` and its `.sources`: the `diagnoses` export of `runs.jsonl`.
"""

import json
import shutil
from pathlib import Path

import pytest

import entc
from entc.labelling import LabelStore, draw
from entc.paths import ToolGraph
from entc.trials.task_versions import is_code_hash
from running.provider import make_json_reply

RELEASE_DIRECTORY = Path(__file__).with_name("release_1")


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(RELEASE_DIRECTORY, tmp_path, dirs_exist_ok=True)


def replace_in_specs(project, old_text, new_text):
    path = project / "specs/lamps.yaml"
    path.write_text(path.read_text("utf-8").replace(old_text, new_text), "utf-8")


def make_trace(*tool_names, task_id="identify"):
    calls = [{"tool": name, "arguments": {}} for name in tool_names]
    return {"task_id": task_id, "stages": [{"stage_id": 1, "tool_calls_detail": calls, "agent_response": "lamp02"}]}


def count_trials_by_version(result):
    """Return (task id, whether the version is a code hash, trial count) for each task version of `entc paths`."""
    tasks = [line for line in result.json_lines if line["kind"] == "task"]
    return sorted((task["task_id"], is_code_hash(task["task_version"]), task["trials"]) for task in tasks)


def test_history_merges_latest_code_hash_when_only_new_trials_are_added(run_command):
    result = run_command("paths", [make_trace("list_lamps", "list_lamps")], "--history", "paths.json", "--json")
    expected_counts = [("brighten", False, 4), ("brighten", True, 1), ("identify", False, 5)]
    assert count_trials_by_version(result) == expected_counts
    assert [line["shortest"] for line in result.json_lines if line["kind"] == "trial"] == [["list_lamps"]]
    assert count_trials_by_version(run_command("paths", "--history", "paths.json", "--json")) == expected_counts


def test_history_counts_readded_trials_once_and_never_merges_earlier_code_hash(run_command):
    for _ in range(2):
        result = run_command("paths", "runs.jsonl", "--history", "paths.json", "--json")
        assert count_trials_by_version(result) == [
            ("brighten", False, 4),
            ("brighten", True, 1),
            ("identify", False, 4),
        ]


def test_history_does_not_merge_code_hash_whose_paths_use_removed_tool(run_command, project):
    replace_in_specs(project, "list_lamps", "find_lamps")
    result = run_command("paths", [make_trace("find_lamps")], "--history", "paths.json", "--json")
    assert count_trials_by_version(result)[-2:] == [("identify", False, 1), ("identify", True, 4)]


def test_history_merges_code_hash_despite_failed_call_of_unknown_tool(run_command, project):
    document = json.loads((project / "paths.json").read_text("utf-8"))
    list(document["visits"].values())[-1].update(path=["no_such_tool"], refused=[0])
    (project / "paths.json").write_text(json.dumps(document, indent=1), "utf-8")
    result = run_command("paths", [make_trace("list_lamps")], "--history", "paths.json", "--json")
    assert count_trials_by_version(result)[-1] == ("identify", False, 5)


def test_history_retains_trials_of_removed_task(run_command, project):
    replace_in_specs(project, "task_id: identify", "task_id: locate")
    result = run_command("paths", [make_trace("list_lamps", task_id="locate")], "--history", "paths.json", "--json")
    assert ("identify", True, 4) in count_trials_by_version(result)


def test_migrated_history_yields_same_graph_and_prior(run_command, project):
    assert run_command("paths", "runs.jsonl", "--history", "paths.json", "--graph", "new.json").exit_code == 0
    assert (project / "new.json").read_bytes() == (project / "graph.json").read_bytes()
    graph = ToolGraph.load_file(project / "graph.json")
    prior = graph.build_prior("identify", entc.load(root=project).family("identify"))
    assert prior.suggest_tools(["list_lamps"]) == ["set_level"]


def test_report_counts_release_trials_as_outdated_only_after_task_change(run_command, project):
    def count_outdated_trials():
        return run_command("report", "runs.jsonl", "outage.jsonl", "--json").json_lines[0]["outdated_trials"]

    assert count_outdated_trials() == 0
    replace_in_specs(project, "Set the hall lamp", "Turn the hall lamp")
    assert count_outdated_trials() == 4


def test_report_with_judge_does_not_count_unjudged_release_trial_as_outdated(run_command, provider):
    provider.script = [make_json_reply(reason="It greets the user.", holds=True)]
    judge_options = "--judge", "openai:test", "--base-url", provider.url
    [summary] = run_command("report", "unjudged.jsonl", *judge_options, "--json").json_lines
    assert (summary["overall"]["passed"], summary["outdated_trials"]) == (1, 0)


def test_compare_finds_no_change_between_release_run_and_new_run(run_command):
    agent_options = "--agent", "faulty", "--fault-rate", 0.7, "--trials", 4
    run_command("run", *agent_options, "--task", "brighten", "identify", "--out", "new.jsonl")
    [comparison] = run_command("compare", "runs.jsonl", "new.jsonl", "--json").json_lines
    assert (comparison["test"]["tasks"], comparison["broke"], comparison["fixed"]) == (2, [], [])
    assert run_command("report", "runs.jsonl", "new.jsonl", "--json").json_lines[0]["outdated_trials"] == 0


def test_sample_has_review_ids_of_release(project):
    suite = entc.load(root=project)
    assert draw(suite, suite.trials(project / "runs.jsonl"), LabelStore(project / "labels")) == []
    assert (project / "labels/reviews.json").read_bytes() == (RELEASE_DIRECTORY / "labels/reviews.json").read_bytes()


def test_diagnoses_have_failure_ids_of_release(run_diagnose, provider, project):
    stored_diagnoses = list(json.loads((project / "labels/diagnoses.json").read_text("utf-8"))["diagnoses"].values())
    answer = {key: stored_diagnoses[0][key] for key in ("diagnosis", "blame", "step", "layer", "repair")}
    provider.script = [make_json_reply(label="CONTEXT_LOSS", **answer)]
    assert run_diagnose("runs.jsonl", "--limit", 2).json_lines == stored_diagnoses


def test_export_overwrites_release_export_with_same_rows_and_sources(run_command, project):
    assert run_command("export", "diagnoses", "runs.jsonl", "--out", "diagnoses.jsonl").exit_code == 0
    for name in ("diagnoses.jsonl", "diagnoses.jsonl.sources"):
        assert (project / name).read_bytes() == (RELEASE_DIRECTORY / name).read_bytes()
