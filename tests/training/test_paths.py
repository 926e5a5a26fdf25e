import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entc.paths import ToolGraph
from entc.paths.mining import compute_edit_distance
from support import write_traces
from training.library import (
    HOURS_CALL,
    LIST_CALL,
    SPECS,
    make_close_call,
    make_close_trace,
    make_renew_call,
    make_renewal_trace,
)

FIND_CALL = "find_loan", {"member": "ada"}
TRACES = [
    make_close_trace(LIST_CALL, make_close_call()),
    make_close_trace(LIST_CALL, make_close_call(), trial=1),
    make_close_trace(HOURS_CALL, FIND_CALL, make_close_call(), trial=2),
    make_close_trace(LIST_CALL, make_close_call("loan002"), trial=3),
    make_close_trace(HOURS_CALL, trial=4),
    make_close_trace(LIST_CALL, member="bo"),
]


def filter_lines_by_kind(result, kind):
    return [line for line in result.json_lines if line.pop("kind") == kind]


def test_paths_counts_paths_and_measures_each_trial(run_command):
    result = run_command("paths", [*TRACES, {"task_id": "unknown", "stages": []}], "--json")
    assert result.exit_code == 0 and "undecided trials left out: 1" in result.stderr
    most_frequent_path = {"path": ["list_loans", "close"], "length": 2, "trials": 3, "passed": 2, "tasks": 1}
    assert filter_lines_by_kind(result, "path")[0] == most_frequent_path
    assert [task["successful_paths"] for task in filter_lines_by_kind(result, "task")] == [
        [["list_loans", "close"], ["opening_hours", "find_loan", "close"]],
        [],
    ]
    distances = [(trial["edits"], trial["extra_calls"]) for trial in filter_lines_by_kind(result, "trial")]
    assert distances == [(0, 0), (0, 0), (2, 1), (0, 0), (2, -1), (None, None)]
    pairs = [(*pair["tools"], pair["trials"], pair["lift"]) for pair in filter_lines_by_kind(result, "pair")]
    assert pairs[:2] == [("close", "list_loans", 2, 1), ("find_loan", "opening_hours", 1, 3)]
    assert "opening_hours → find_loan → close" in run_command("paths", TRACES).stdout


def test_history_accumulates_and_counts_repeated_trace_once(run_command):
    run_command("paths", TRACES[:3], "--history", "paths.json")
    second_result = run_command("paths", TRACES[2:], "--history", "paths.json", "--json")
    assert filter_lines_by_kind(second_result, "trial")[0]["shortest"] == ["list_loans", "close"]
    assert (
        run_command("paths", "--history", "paths.json", "--json").stdout
        == run_command("paths", TRACES, "--json").stdout
    )


def test_shortest_path_ignores_earlier_task_version(run_command, project):
    run_command("paths", [make_close_trace(make_close_call())], "--history", "paths.json")
    stricter_specs = SPECS.replace("}}.\n", "}}.\n    required_tools: [list_loans]\n")
    (project / "specs/library.yaml").write_text(stricter_specs)
    result = run_command("paths", [make_close_trace(LIST_CALL, make_close_call())], "--history", "paths.json", "--json")
    assert filter_lines_by_kind(result, "trial")[0]["extra_calls"] == 0


def test_prior_excludes_family_of_task(run_command, project, suite):
    traces = [
        make_close_trace(("invented", {}), LIST_CALL, make_close_call()),
        make_renewal_trace(make_renew_call()),
        make_renewal_trace(HOURS_CALL, trial=1),
    ]
    run_command("paths", traces, "--graph", "graph.json")
    graph = ToolGraph.load_file(project / "graph.json")

    def suggest_tools(task_id):
        return graph.build_prior(task_id, suite.family(task_id)).suggest_tools(["list_loans"])

    assert suggest_tools("renewal") == ["close"]
    assert suggest_tools("close_ada") == suggest_tools("close_bo") == ["renew"]
    assert graph.build_prior("close_ada", "a renamed family").suggest_tools(["list_loans"]) == ["renew"]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (json.dumps({"format": "entc-path-history", "version": 2}), "format version 2"),
        ('{"mine": true}', "not an entc-path-history file"),
        ('{"format": "entc-path-history",\n<<<<<<< HEAD', "paths.json:2"),
    ],
)
def test_paths_does_not_overwrite_invalid_history_file(run_command, project, content, expected_message):
    (project / "paths.json").write_text(content)
    result = run_command("paths", TRACES, "--history", "paths.json")
    assert result.exit_code == 2 and expected_message in result.stderr
    assert run_command("paths", TRACES, "--graph", "paths.json").exit_code == 2
    assert (project / "paths.json").read_text() == content


@settings(derandomize=True, deadline=None)
@given(st.text("abc", max_size=7), st.text("abc", max_size=7))
def test_edit_distance_matches_recursive_definition(left, right):
    @cache
    def compute_recursively(a, b):
        if not a or not b:
            return len(a + b)
        return min(
            compute_recursively(a[1:], b) + 1,
            compute_recursively(a, b[1:]) + 1,
            compute_recursively(a[1:], b[1:]) + (a[0] != b[0]),
        )

    assert compute_edit_distance(tuple(left), tuple(right)) == compute_recursively(left, right)


def test_history_counts_unnumbered_traces_once_regardless_of_other_files(run_command, project):
    for name, trace in (
        ("a", make_close_trace(LIST_CALL, trial=None)),
        ("b", make_close_trace(HOURS_CALL, trial=None)),
    ):
        write_traces(project / f"{name}.jsonl", [trace, trace])
    for files in (["a.jsonl", "b.jsonl"], ["b.jsonl"]):
        assert run_command("paths", *files, "--history", "paths.json").stdout.startswith("4 trials")
