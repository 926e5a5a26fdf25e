import json

import pytest
from msgspec import json as msgspec_json

import entc
from entc.masking import Masker, mask_data, mask_secrets
from entc.trials.masking import mask_graded, mask_trace
from entc_runtime.answers.model_reader import Extraction
from entc_runtime.execution.model_answers import record_ruling
from entc_runtime.grading.grader import Grader
from entc_runtime.traces.records import Ruling
from support import run_entc, write_files


def make_reset_trace(suite, password):
    calls = [{"tool": "set_password", "arguments": {"user": "u001", "password": password}}]
    return suite.parse_trace({"task_id": "reset", "stages": [{"stage_id": 1, "tool_calls_detail": calls}]})


@pytest.mark.parametrize(
    "template",
    [
        '{"SecretString": "%s"}',
        '{"db_pass": "%s"}',
        '{"headers": [["x-api-key", "%s"]]}',
        '["login", "--token", "%s"]',
        '{"credentials": {"user": "kim", "key": "%s"}}',
        '{"field": "password", "actual": "%s"}',
        '{"password_confirmation": "%s"}',
        '{"newPwd": "%s"}',
        '{"newPin": "%s"}',
        '{"totp": "%s"}',
        '{"appKey": "%s"}',
        '{"privateKeyPem": "%s"}',
        '{"seed_phrase": "%s"}',
        '"mysql -u root -p%s shop"',
        '"sshpass -p %s ssh db"',
        '"| password | %s |"',
        '"temporary password for kim: %s"',
        '"password: %s"',
        '"the password for kim is %s."',
    ],
)
def test_named_value_is_masked_whole(template):
    assert mask_data(json.loads(template % "pä-ss-1111")) == json.loads(template % "[MASKED:1]")


@pytest.mark.parametrize("template", ["My PIN is %s.", "OTP: %s", "支付密码 %s"])
def test_named_number_is_masked(template):
    assert mask_secrets(template % "482913") == template % "[MASKED:1]"


@pytest.mark.parametrize(
    "value",
    [
        {"authorization": "approved", "token": "USDC", "cookie": "chocolate chip"},
        {"columns": ["password", "email"], "password": "********"},
        {"password_policy": "min-12-chars", "pin_code": "560001", "command": "mysql --port 3306 -p shop"},
        "Authorization: pending. Use api_key=$OPENAI_API_KEY, or password: [MASKED]",
    ],
)
def test_ordinary_value_of_sensitive_name_is_kept(value):
    assert mask_data(value) is value


def test_placeholders_are_distinct_and_independent_of_the_secrets():
    def mask_passwords(old, new):
        return mask_data({"password": old, "new_password": new, "reply": f"{new} replaces {old}. See [MASKED:1]."})

    reply = "[MASKED:3] replaces [MASKED:2]. See [MASKED:1]."
    expected = {"password": "[MASKED:2]", "new_password": "[MASKED:3]", "reply": reply}
    assert mask_passwords("4821", "swordfish") == mask_passwords("tr0ub4dor", "9177") == expected


def test_short_secret_is_not_masked_inside_an_id_a_date_or_a_count():
    data = {"pin": "2024", "text": "W20245 on 2024-05-01", "count": 2024}
    assert mask_data(data) == data | {"pin": "[MASKED:1]"}


def test_long_code_is_masked_as_an_unnamed_integer():
    data = {"otp": "482913", "actual": 482913, "total": 1482913}
    assert mask_data(data) == data | {"otp": "[MASKED:1]", "actual": "[MASKED:1]"}


def test_escaped_and_truncated_secrets_are_masked():
    masker = Masker({"password": 'a"b-1234567890'})
    assert masker.mask('got "a\\"b-1234567890", then a"b-12345…') == 'got "[MASKED:1]", then [MASKED:1]…'
    assert masker.restore({"quote": "[MASKED:1]!"}) == {"quote": 'a"b-1234567890!'}


@pytest.mark.parametrize(
    "secret", ["sk-abcDEF1234567890123456", "AKIA" + "ABCD1234" * 2, "eyJhbGciOiJ9.eyJzdWIiOiJ9.c2ln"]
)
@pytest.mark.parametrize("prefix", ["", "Result: "])
def test_key_after_escaped_chinese_text_is_masked(secret, prefix):
    assert secret not in mask_data({"result": prefix + json.dumps({"note": f"这是{secret}"})})["result"]


@pytest.mark.parametrize("ensure_ascii", [True, False])
@pytest.mark.parametrize(
    "prompt", ["密码是Real-2222", "口令：Real-2222", "postgres://kim:Real-2222@db", "请用PASSWORD=Real-2222"]
)
def test_grade_masks_finding_whose_secret_is_named_elsewhere_in_the_file(project, prompt, ensure_ascii):
    calls = [{"tool": "set_password", "arguments": {"user": "Real-2222"}, "success": False, "result": "Real-2222"}]
    trace = {"task_id": "reset", "stages": [{"stage_id": 1, "user_says": prompt, "tool_calls_detail": calls}]}
    write_files(project, {"log.jsonl": json.dumps(trace, ensure_ascii=ensure_ascii)})
    result = run_entc(project, "grade", "log.jsonl", "--json")
    assert result.exit_code == 1
    assert "[MASKED:1]" in result.stdout
    assert "Real-2222" not in result.stdout


@pytest.mark.parametrize(
    "unit", ["password=", "password ", "sk-", "://a:", "-----BEGIN ", "token: *", "eyJa.", "--", "密码是", "mysql "]
)
def test_repeated_keyword_terminates(unit):
    """A quadratic pattern would stall on this text."""
    assert mask_secrets(unit * 10_000 + " \n password: hunter22").endswith("]")


def test_thousands_of_secrets_are_all_masked():
    passwords = [f"pw-{index}" for index in range(5000)]
    masked = mask_data({"passwords": passwords, "reply": " ".join(passwords)})
    assert masked["reply"].split() == masked["passwords"] == [f"[MASKED:{index + 1}]" for index in range(5000)]


def test_enum_values_and_ids_of_the_world_are_kept(project):
    data = {"token": "grant_level_2", "secret": "u007", "password": "hunter22"}
    assert mask_data(data, entc.load(root=project).tasks["reset"].world) == data | {"password": "[MASKED:1]"}


@pytest.mark.parametrize(("password", "verdict"), [("Fixture-1111", "pass"), ("Real-2222", "fail")])
def test_stored_trace_keeps_its_verdict_and_labels(project, password, verdict):
    suite = entc.load(root=project)
    trace = make_reset_trace(suite, password)
    masked_trace = mask_trace(suite, trace)
    assert b"Real-2222" not in msgspec_json.encode(masked_trace)
    assert (suite.grade(masked_trace).verdict, suite.grade(masked_trace).labels) == (verdict, suite.grade(trace).labels)


def test_check_on_an_imported_secret_is_undecided(project):
    suite = entc.load(root=project)
    masked_trace = mask_trace(suite, make_reset_trace(suite, "Fixture-1111"), keep_task_values=False)
    assert suite.grade(masked_trace).reason_code == "masked_value"


def test_finding_distinguishes_expected_and_actual_secrets(project):
    suite = entc.load(root=project)
    trace = make_reset_trace(suite, "Real-2222")
    finding = mask_graded(suite, trace, suite.grade(trace)).stages[0].findings[0]
    assert {finding.expected, finding.actual} == {"[MASKED:1]", "[MASKED:2]"}


def test_recorded_model_answers_apply_to_the_masked_trace(project):
    spec = "task_id: judged\nuser_says: How many?\nfill_blanks: {count: 84}\nmust_include: [{judge: It is polite.}]"
    suite = entc.load(root=write_files(project, {"specs/judged.yaml": spec + "\nreference: []"}))
    reply = "I guessed 12 at first. With password: hunter22 it came to 84, though some say 90."
    trace = suite.parse_trace({"task_id": "judged", "stages": [{"stage_id": 1, "agent_response": reply}]})

    def judge(evaluator, run):
        record_ruling(evaluator, run, Ruling(holds=True, reason="It says hunter22 politely."))
        return True

    grader = Grader(judge=judge, reader=lambda _: Extraction(84, "hunter22 it came to 84"))
    assert suite.grade(trace).verdict == "undecided"
    assert grader.grade(suite.tasks["judged"], trace).verdict == "pass"
    masked_trace = mask_trace(suite, trace)
    assert suite.grade(masked_trace).verdict == "pass"
    assert b"hunter22" not in msgspec_json.encode(masked_trace)
    assert masked_trace.stages[0].extractions.keys().isdisjoint(trace.stages[0].extractions)


def test_deeply_nested_secret_is_masked():
    value = {"password": "hunter22"}
    for _ in range(5000):
        value = [value]
    assert json.dumps(mask_data(value)).strip("[]") == '"[MASKED]"'
