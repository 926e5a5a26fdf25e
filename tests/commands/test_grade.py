"""`entc grade`, and its Python API."""

import gzip
import json
import multiprocessing
import subprocess
import sys
from pathlib import Path

import pytest

import entc
from support import run_entc, write_files, write_traces

SHIP_SPEC = """
task_id: ship
world: shop
stages:
  - user_says: Which order does Blue Kiln have?
    fill_blanks: {order_id: o001}
    reference: [list_orders]
  - user_says: Ship it.
    state_checks: reference
    reference:
      - set_status: {order_id: o001, status: shipped}
"""


def make_stages(order_id="o001"):
    call = {"tool": "set_status", "arguments": {"order_id": order_id, "status": "shipped"}}
    return [
        {"stage_id": 1, "tool_calls_detail": [{"tool": "list_orders"}], "agent_response": "It is o001."},
        {"stage_id": 2, "tool_calls_detail": [call]},
    ]


def make_trace(order_id="o001", **fields):
    return {"task_id": "ship", "stages": make_stages(order_id), **fields}


def encode_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    shop = Path(__file__).parent.parent / "compiler/shop.yaml"
    return write_files(
        tmp_path_factory.mktemp("shop"), {"specs/shop.yaml": shop.read_bytes(), "specs/ship.yaml": SHIP_SPEC}
    )


@pytest.fixture
def run_grade(project, tmp_path):
    def write_and_grade(data, *options, name="traces.jsonl"):
        (tmp_path / name).write_bytes(data)
        return run_entc(project, "grade", tmp_path / name, *options)

    return write_and_grade


def list_outcomes(output):
    return [(line["trial"], line["verdict"]) for line in output.json_lines]


@pytest.mark.parametrize(
    ("records", "code"),
    [
        ([make_trace()], 0),
        ([make_trace(), make_trace("o002"), make_trace(task_id="other")], 1),
        ([make_trace(), make_trace(task_id="other")], 2),
        ([make_trace(), "junk"], 2),
        ([], 2),
    ],
)
def test_exit_code_reflects_verdicts_and_errors(run_grade, records, code):
    assert run_grade(encode_jsonl(records)).exit_code == run_grade(encode_jsonl(records), "--json").exit_code == code


def test_text_output_explains_failure(run_grade):
    out = run_grade(encode_jsonl([make_trace(), make_trace("o002")])).stdout
    assert "FAIL ship trial 1  PARAM_WRONG_ENTITY_ID" in out
    assert 'call 0, set_status.order_id: expected "o001", got "o002"' in out
    assert "2 trials: 1 passed, 1 failed, 0 undecided" in out


def test_unreadable_line_is_reported_and_others_are_graded(run_grade):
    output = run_grade(
        encode_jsonl([make_trace()])
        + b'\n{"task_id": "ship", "sta\n\xff\n'
        + encode_jsonl([{"task_id": 1, "stages": 2}, make_trace()]),
        "--json",
    )
    assert list_outcomes(output) == [(0, "pass"), (1, "pass")]
    assert [line.split("traces.jsonl:")[1].split(":")[0] for line in output.stderr.splitlines()[:3]] == [
        "3",
        "4",
        "5",
    ]


@pytest.mark.parametrize(
    ("name", "encode_records"),
    [
        ("t.jsonl", lambda records: encode_jsonl(records).replace(b"\n", b"\r")),
        ("t.json", lambda records: json.dumps(records, indent=2).encode().replace(b"\n", b"\r")),
        ("t.jsonl.gz", lambda records: gzip.compress(encode_jsonl(records))),
        ("t.json", lambda records: json.dumps(records).encode()),
        ("t.json", lambda records: json.dumps(records, indent=2).encode()),
        ("t.json", lambda records: "\n".join(json.dumps(record, indent=2) for record in records).encode()),
        ("t.jsonl", lambda records: b"\xef\xbb\xbf" + encode_jsonl(records).replace(b"\n", b"\r\n\r\n")),
        ("t.jsonl", lambda records: encode_jsonl([record | {"metadata": float("nan")} for record in records])),
    ],
)
def test_every_container_format_gives_same_output(run_grade, name, encode_records):
    records = [make_trace(), make_trace("o002"), make_trace()]
    assert run_grade(encode_records(records), "--json", name=name) == run_grade(encode_jsonl(records), "--json")


def test_truncated_gzip_file_exits_with_error(run_grade):
    output = run_grade(gzip.compress(encode_jsonl([make_trace()] * 50))[:-30], "--json", name="t.jsonl.gz")
    assert (output.exit_code, "t.jsonl.gz" in output.stderr) == (2, True)


def test_bare_stage_logs_are_grouped_by_task_in_input_order(run_grade):
    first, second = ({"task_id": "ship", **stage} for stage in make_stages())
    output = run_grade(encode_jsonl([first, make_trace("o002"), second, first, first, second]), "--json")
    assert list_outcomes(output) == [(0, "pass"), (1, "fail"), (2, "fail"), (3, "pass")]


@pytest.mark.parametrize("options", [(), ("--show-drift",)])
def test_trial_numbering_leaves_text_of_trace_unchanged(project, tmp_path, options):
    order_id = '%d 100% \0,"trial":null,'
    log = write_traces(tmp_path / "log.jsonl", [make_trace(order_id), make_trace(trial=7), make_trace(order_id)])
    results = run_entc(project, "grade", log, "--json", *options).json_lines
    assert [result["trial"] for result in results] == [0, 7, 1]
    assert order_id in [finding["actual"] for finding in results[2]["stages"][1]["findings"]]


@pytest.mark.parametrize("secret_index", range(3))
def test_secret_is_masked_only_in_result_of_its_own_trace(project, tmp_path, secret_index):
    traces = [make_trace("hunter2-x91") for _ in range(3)]
    traces[secret_index]["stages"][0]["user_says"] = "My password is hunter2-x91"
    output = run_entc(project, "grade", write_traces(tmp_path / "log.jsonl", traces), "--json")
    is_masked = ["hunter2-x91" not in line for line in output.stdout.splitlines()]
    assert is_masked == [index == secret_index for index in range(3)]


def test_standard_input_is_graded_incrementally(project):
    command = [sys.executable, "-m", "entc", "grade", "-", "--json"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for order_id, verdict in (("o001", "pass"), ("o002", "fail")):
            process.stdin.write(encode_jsonl([make_trace(order_id)]))
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["verdict"] == verdict
        process.stdin.close()
    assert process.returncode == 1


@pytest.mark.parametrize("name", ["big.jsonl", "big.jsonl.gz", "big.json"])
@pytest.mark.usefixtures("allow_fork")
def test_parallel_output_equals_serial_output(run_grade, name, monkeypatch):
    monkeypatch.setattr("entc.traces.parallel.MIN_PARALLEL_BYTES", 1000)
    first, second = ({"task_id": "ship", **stage} for stage in make_stages())
    padded_traces = [make_trace("o002" if index % 3 else "o001", metadata="x" * 30_000) for index in range(100)]
    records = [*padded_traces[:50], first, *padded_traces[50:], 7, second]
    data = json.dumps(records, indent=1).encode() if name.endswith("json") else encode_jsonl(records)
    data = gzip.compress(data) if name.endswith("gz") else data
    serial, parallel = (run_grade(data, "--json", "--workers", workers, name=name) for workers in (1, 2))
    assert serial == parallel
    assert (len(serial.json_lines), serial.json_lines[50]["verdict"], serial.stderr.count(name)) == (101, "pass", 1)


@pytest.mark.usefixtures("allow_fork")
def test_parallel_output_equals_serial_output_for_converted_records(run_grade, monkeypatch):
    monkeypatch.setattr("entc.traces.parallel.MIN_PARALLEL_BYTES", 1000)
    tool_use = {
        "type": "tool_use",
        "id": "1",
        "name": "set_status",
        "input": {"order_id": "o002", "status": "shipped"},
    }
    messages = [
        {"role": "user", "content": "Which order does Blue Kiln have?"},
        {"role": "assistant", "content": [tool_use]},
    ]
    data = encode_jsonl([{"task_id": "ship", "system": "x" * 30_000, "messages": messages}] * 80)
    serial, parallel = (run_grade(data, "--json", "--workers", workers) for workers in (1, 2))
    assert serial == parallel
    assert [line["trial"] for line in serial.json_lines if "WRITE_WRONG_TARGET" in line["labels"]] == list(range(80))


def test_reasoning_and_unparsed_calls_are_not_answers(run_grade):
    replies = [
        "<think>It is o001.</think>No idea.",
        '<tool_call>{"name": "get_order", "arguments": {"order_id": "o001"',
    ]
    records = [{"task_id": "ship", "stages": [{"stage_id": 1, "agent_response": reply}]} for reply in replies]
    labels = [line["stages"][0]["labels"][0] for line in run_grade(encode_jsonl(records), "--json").json_lines]
    assert labels == ["READ_MISSING_FACT", "PARAM_MALFORMED"]


def test_grading_with_fresh_build_imports_no_heavy_modules(project, tmp_path):
    run_entc(project, "compile")
    heavy_modules = "{'pydantic', 'jinja2', 'lark', 'rich', 'ruamel', 'hypothesis'}"
    program = f"import sys, entc.cli; entc.cli.main(); print({heavy_modules} & sys.modules.keys())"
    command = [
        sys.executable,
        "-c",
        program,
        "grade",
        write_traces(tmp_path / "t.jsonl", [make_trace()]),
        "--json",
    ]
    assert subprocess.run(command, cwd=project, capture_output=True).stdout.splitlines()[1:] == [b"set()"]


def test_control_characters_in_trace_are_escaped(run_grade):
    assert "\x1b" not in run_grade(encode_jsonl([make_trace(task_id="\x1b[2J[red]"), make_trace("\x1b[2J")])).stdout


def test_missing_file_or_specs_directory_is_reported(project, tmp_path):
    assert run_entc(project, "grade", "none.jsonl") == (2, "", "entc: none.jsonl: there is no such file\n")
    assert "there is no directory specs" in run_entc(tmp_path, "grade", write_traces(tmp_path / "t.jsonl", [])).stderr


def test_api_verdicts_equal_command_verdicts(project, run_grade, tmp_path):
    suite, records = entc.load(root=project), [make_trace(trial=0), make_trace("o002", trial=1)]
    lines = run_grade(encode_jsonl(records), "--json").json_lines
    for graded in (
        [suite.grade(record) for record in records],
        list(suite.grade_files(tmp_path / "traces.jsonl")),
    ):
        assert [(result.verdict, result.primary_label) for result in graded] == [
            (result["verdict"], result["primary_label"]) for result in lines
        ]


def list_verdicts(project, path):
    return [graded.verdict for graded in entc.load(root=project).grade_files(path, workers=2)]


@pytest.mark.usefixtures("allow_fork")
def test_api_grades_large_file_in_parallel_and_inside_pool_worker(project, tmp_path, monkeypatch):
    monkeypatch.setattr("entc.traces.parallel.MIN_PARALLEL_BYTES", 1000)
    path = write_traces(tmp_path / "t.jsonl", [make_trace(goal="x" * 30_000), make_trace("o002")] * 40)
    suite = entc.load(root=project)
    assert list(suite.grade_files(path, workers=2)) == [trial.graded for trial in suite.trials(path)]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(list_verdicts, (project, path)) == ["pass", "fail"] * 40


def test_api_yields_results_before_unreadable_record(project, tmp_path):
    graded = entc.load(root=project).grade_files(write_traces(tmp_path / "t.jsonl", [make_trace(), 7]))
    assert next(graded).verdict == "pass"


def test_api_raises_on_unreadable_record_or_invalid_specs(project, tmp_path):
    with pytest.raises(entc.EntcError, match=r"t\.jsonl:2"):
        list(entc.load(root=project).grade_files(write_traces(tmp_path / "t.jsonl", [make_trace(), 7])))
    with pytest.raises(entc.SpecsError, match="unknown-name"):
        entc.load(root=write_files(tmp_path, {"specs/ship.yaml": SHIP_SPEC}))
