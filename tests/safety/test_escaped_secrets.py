"""Secrets in text that a logger escaped, nested, printed or truncated."""

import html
import json
from urllib.parse import quote, quote_plus, urlencode

import pytest

from formats.format_support import make_assistant, make_result, make_user
from report.test_commands import read_decompressed_page
from support import run_entc, write_traces

KEY = "sk-proj-Zq81LmXv0Rt5YbNc72KdWe4Hs9UaPf3G"
PASSWORD = "Zq81LmXv-0Rt5"
SECRET_PART = "81LmXv"

ENCODERS = {
    "repr": repr,
    "ascii": ascii,
    "bytes": lambda value: repr(json.dumps(value, ensure_ascii=False).encode()),
    "json in text": lambda value: f"HTTP 200: {json.dumps(value)}",
    "nested json in text": lambda value: f"HTTP 200: {json.dumps({'body': json.dumps(value)})}",
    "json in repr": lambda value: repr({"body": json.dumps(value)}),
    "truncated json": lambda value: json.dumps(value).rstrip('"]}'),
    "truncated nested json": lambda value: json.dumps({"body": json.dumps(value)}).rstrip('"]}\\'),
    "keyword arguments": lambda value: f"Login({', '.join(f'{key}={item!r}' for key, item in value.items())})",
    "url": lambda value: f"GET /?q={quote(json.dumps(value, ensure_ascii=False))}",
    "html": lambda value: html.escape(json.dumps(value, ensure_ascii=False)),
}
CODE_ENCODERS = ENCODERS | {
    "form": lambda value: f"q={quote_plus(json.dumps(value))}",
    "url twice": lambda value: quote(quote(json.dumps(value))),
    "url of repr": lambda value: quote(repr(value)),
    "html twice": lambda value: html.escape(html.escape(json.dumps(value))),
    "html of repr": lambda value: html.escape(repr(value)),
    "numeric entities": lambda value: json.dumps(value).replace('"', "&#34;"),
    "query": lambda value: f"GET /unlock?door=2&{urlencode(value)}",
    "query in url": lambda value: f"GET /?next={quote(f'/unlock?{urlencode(value)}')}",
}
VALUES = [
    *({"note": prefix + KEY} for prefix in ("这是", "a\t", "a\n", "🔑", "a\xa0", "\x1b[32m")),
    {"note": f"我的密码是{PASSWORD}"},
    {"note": f"cd shop\nmysql -u root -p{PASSWORD}"},
    {"note": f"连接postgres://kim:{PASSWORD}@db"},
    {"密码": PASSWORD},
    {"password": f"春眠{PASSWORD}"},
    {"password": f'a"b\\ {PASSWORD}'},
    {"credentials": {"user": "kim", "value": PASSWORD}},
    {"headers": [["X-Api-Key", PASSWORD]]},
    {"env": [{"name": "DB_PASSWORD", "value": PASSWORD}]},
    {"command": ["login", "--password", PASSWORD]},
]


def import_results(directory, results):
    """Import one conversation for each of `results`, and return the result in each trace and the whole output."""
    request = make_assistant(None, ("c1", "read", "{}"))
    records = [{"messages": [make_user("Go"), request, make_result("c1", result)]} for result in results]
    output = run_entc(directory, "import", "traces", write_traces(directory / "log.jsonl", records))
    return [trace["stages"][0]["tool_calls_detail"][0]["result"] for trace in output.json_lines], output.stdout


@pytest.mark.parametrize("encoding", ENCODERS)
def test_import_masks_encoded_secret(tmp_path, encoding):
    results, output = import_results(tmp_path, map(ENCODERS[encoding], VALUES))
    assert ["[MASKED:1]" in result for result in results] == [True] * len(VALUES)
    assert SECRET_PART not in output


@pytest.mark.parametrize("encoding", CODE_ENCODERS)
def test_import_masks_encoded_numeric_code(tmp_path, encoding):
    names = ("pin", "PIN", "newPin", "card_pin", "otp", "totp", "cvv")
    values = [{name: code} for name in names for code in ("4821", 4821, "482")]
    results, output = import_results(tmp_path, map(CODE_ENCODERS[encoding], values))
    assert [result for result in results if "[MASKED:1]" not in result] == []
    assert "482" not in output


def test_import_keeps_encoded_number_whose_name_only_contains_pin(tmp_path):
    values = [{"spin": 4821}, {"pin_code": "560001"}, {"shipping": 4821}]
    texts = [encode(value) for encode in CODE_ENCODERS.values() for value in values]
    assert import_results(tmp_path, texts)[0] == texts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r'Got {"\u5bc6\u7801": "a\"b-12", "n": "\u5f20"}', r'Got {"\u5bc6\u7801": "[MASKED:1]", "n": "\u5f20"}'),
        ("{'user': 'kim', 'pin': 4829}", "{'user': 'kim', 'pin': [MASKED:1]}"),
        (f"password={PASSWORD} as {PASSWORD[:10]}...", "password=[MASKED:1] as [MASKED:1]..."),
        (f"password={PASSWORD} as {PASSWORD[:10]}", "password=[MASKED:1] as [MASKED:1]"),
        ("password=sunshine12 in the sunshine", "password=[MASKED:1] in the sunshine"),
    ],
)
def test_import_replaces_only_the_secret(tmp_path, text, expected):
    assert import_results(tmp_path, [text])[0] == [expected]


def test_import_keeps_printed_values_that_are_not_secrets(tmp_path):
    texts = ["{'token': 'USDC', 'columns': ['password', 'email']}", r"C:\new\token.txt at 100%20", "login(password)"]
    assert import_results(tmp_path, texts)[0] == texts


@pytest.mark.parametrize("encoding", ["ascii", "nested json in text", "url"])
def test_grade_and_report_mask_encoded_secret(project, encoding):
    arguments = {"user": ENCODERS[encoding]({"密码": PASSWORD}), "password": "-"}
    messages = [
        make_user("Go"),
        make_assistant(None, ("c1", "set_password", arguments)),
        make_result("c1", "Error: no"),
    ]
    write_traces(project / "log.jsonl", [{"task_id": "reset", "messages": messages}])
    run_entc(project, "report", "log.jsonl", "-o", "report.html")
    page = read_decompressed_page(project / "report.html")
    for output in run_entc(project, "grade", "log.jsonl", "--json").stdout, page:
        assert "[MASKED:" in output
        assert SECRET_PART not in output
