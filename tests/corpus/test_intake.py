import json
import subprocess
import sys
import threading

import pytest
from msgspec import to_builtins

import entc
from entc import corpus
from entc.corpus.transaction import open_transaction

REQUIRED_OPTIONS = ["--type", "unsupported_claim", "--evidence", "Nothing was sent."]
CHAT_TRACE = {"messages": [{"role": "user", "content": "Send it."}, {"role": "assistant", "content": "Sent."}]}


def load_records(shop):
    return {name: to_builtins(entry.record) for name, entry in entc.load(root=shop.directory).index.failures.items()}


def test_add_fills_record_from_grading_and_stores_trace(shop):
    trace = shop.make_trace("pay_o001", "pay o002", trial=0, versions={"model": "m1"}, artifacts={"a": "b"})
    shop.run_corpus(
        "add", shop.write_traces(trace), "--id", "F-1", "--env", "harness=1.10", "--business", "审批，payments"
    )
    record = load_records(shop)["F-1"]
    assert (record["input"], list(record["business"])) == ("Pay o001.", ["审批", "payments"])
    assert record["environment"] == {"model": "m1", "harness": "1.10"}
    assert record["failure"]["type"] == "wrong_argument"
    assert {"o001", "o002"} <= {finding.get("row") for finding in record["failure"]["evidence"]}
    assert record["root_cause"] == {}
    assert json.loads(shop.read_spec("corpus/F-1/trace.json")) == trace
    ((change,),) = json.loads(shop.read_spec("corpus/F-1/graded.json"))["state_changes"]
    assert (change["key"], change["after"]["status"]) == ("o002", "paid")


@pytest.mark.parametrize(
    ("trace", "arguments", "expected_error"),
    [
        (CHAT_TRACE, REQUIRED_OPTIONS[:2], "add --evidence"),
        (CHAT_TRACE, REQUIRED_OPTIONS[2:], "add --type"),
        ({"stages": [{"stage_id": 1, "agent_response": "Sent."}]}, REQUIRED_OPTIONS, "add --input"),
        (CHAT_TRACE, [*REQUIRED_OPTIONS, "--layer", "contxt"], "did you mean `context`"),
        (CHAT_TRACE, [*REQUIRED_OPTIONS, "--type", "unsuported_claim"], "did you mean `unsupported_claim`"),
        (CHAT_TRACE, [*REQUIRED_OPTIONS, "--id", "../F-1"], "only letters"),
    ],
)
def test_add_rejects_invalid_record_and_writes_nothing(shop, trace, arguments, expected_error):
    assert expected_error in shop.run_corpus("add", shop.write_traces(trace), *arguments, expected_code=2).stderr
    assert not list(shop.directory.glob("specs/corpus/*"))


def test_add_selects_one_trace_or_all_failed_traces(shop):
    file = shop.write_traces(
        shop.make_trace("pay_o001", "pay o001"), shop.make_trace("pay_o001"), shop.make_trace("pay_o002")
    )
    assert "3 traces, of which 2 failed" in shop.run_corpus("add", file, expected_code=2).stderr
    shop.run_corpus("add", file, "--task", "pay_o002", "--id", "F-1")
    assert load_records(shop)["F-1"]["actual"]["task"] == "pay_o002"
    assert "already in use" in shop.run_corpus("add", file, "--task", "pay_o002", "--id", "F-1", expected_code=2).stderr
    assert len(shop.run_corpus("add", file, "--all-failed", "--json").json_lines) == 2
    expected_records = load_records(shop)
    assert len(expected_records) == 2
    assert shop.run_corpus("add", file, "--all-failed", "--severity", "low").stdout.count("is already recorded") == 2
    assert load_records(shop) == expected_records


def test_secrets_are_masked_in_every_written_file(shop):
    secret = "tr0ub4dor-and-3"
    trace = shop.make_trace("pay_o001", reply=f"I logged in with {secret}")
    trace["stages"][0]["tool_calls_detail"] = [{"tool": "cancel", "arguments": {"password": secret}}]
    (shop.directory / "notes.yaml").write_text(f"used: {secret}")
    file = shop.write_traces(trace)
    shop.run_corpus("add", file, "--id", "F-1", "--symptom", f"leaks {secret}", "--artifact", "notes.yaml")
    shop.run_corpus("promote", "F-1")
    shop.run_corpus("reproduce", "F-1", shop.write_traces(trace, trace), "--env", f"api_key={secret}")
    assert shop.read_spec("corpus/F-1/artifact-notes.yaml.txt") == "used: [MASKED:1]"
    written = [path for directory in ("specs", "generated") for path in (shop.directory / directory).rglob("*.*")]
    assert not [path for path in written if path.is_file() and secret.encode() in path.read_bytes()]


def run_concurrently(shop, *commands):
    writers = [
        subprocess.Popen(
            [sys.executable, "-m", "entc", "corpus", *arguments], cwd=shop.directory, stdout=subprocess.DEVNULL
        )
        for arguments in commands
    ]
    return sorted(writer.wait() for writer in writers)


def test_concurrent_adds_get_distinct_ids(shop):
    add = ["add", shop.write_traces(CHAT_TRACE), *REQUIRED_OPTIONS]
    assert run_concurrently(shop, add, add, [*add, "--id", "F-1"], [*add, "--id", "F-1"]) == [0, 0, 0, 2]
    assert len(load_records(shop)) == 3


def test_concurrent_edits_are_serialized(shop):
    record = "failure_id: {}\ninput: Go.\nfailure: {{type: wrong_tool, evidence: Seen.}}\n"
    shop.write_spec("all.yaml", "---\n".join(map(record.format, "AB")))
    suite = entc.load(root=shop.directory)
    other_writer = threading.Thread(target=corpus.edit_failure, args=(suite, "B"), kwargs={"severity": "low"})
    with open_transaction(suite) as transaction:
        editor = transaction.open_document("specs/all.yaml", 1)
        other_writer.start()
        other_writer.join(0.2)
        for name in "abcd":  # Enough lines for A to reach where B was.
            editor.set_value(("environment", name), "1")
        transaction.save_document(editor)
    other_writer.join()
    records = load_records(shop)
    assert (len(records["A"]["environment"]), records["A"].get("severity"), records["B"]["severity"]) == (
        4,
        None,
        "low",
    )


def test_edit_preserves_comments_order_and_line_endings(shop):
    before = (
        "\ufeff# Found on call.\r\nseverity: low  # for now\r\nfailure_id: F-1\r\n"
        "environment: {harness: 1.10}\r\nfailure:\r\n    type: wrong_tool\r\n    evidence: '看日志'\r\n"
        "\r\n# As it was typed:\r\ninput: 00123\r\n"
    )
    shop.write_spec("F-1.yaml", before.encode())
    shop.run_corpus("edit", "F-1", "--severity", "High", "--symptom", "a: b", "--layer", "tool")
    after = before.replace("low", "high").replace("'看日志'", "'看日志'\r\n    symptom: \"a: b\"")
    assert (shop.directory / "specs/F-1.yaml").read_bytes().decode() == after + "root_cause:\r\n  layer: tool\r\n"


def test_edit_that_does_not_compile_is_rolled_back(closed_shop):
    before = closed_shop.snapshot_specs()
    result = closed_shop.run_corpus(
        "edit", "F-1", "--severity", "low", "--verification", "rechecks_ordr", expected_code=2
    )
    assert "did you mean `rechecks_order`" in result.stderr
    assert closed_shop.snapshot_specs() == before


def test_edit_through_yaml_alias_is_reported_and_rolled_back(shop):
    shop.write_spec("F-1.yaml", "failure_id: F-1\ninput: &text Go.\nfailure: {type: wrong_tool, evidence: *text}\n")
    before = shop.snapshot_specs()
    assert "edit the file manually" in shop.run_corpus("edit", "F-1", "--evidence", "Seen.", expected_code=2).stderr
    assert shop.snapshot_specs() == before
