"""The fast search for secrets, and what `entc import traces` keeps."""

import base64
import json
import random

import pytest

import entc
from entc.cli import main
from entc.masking import is_certainly_clean, mask_data
from support import write_files

SPECS = """
    world_id: desk
    tools:
      decide: {description: Decide a request., params: {token: "enum[grant_level_2, deny]"}}
"""
PLUGIN = """
    from pathlib import Path

    Path("plugin_was_loaded").touch()

    def double_number(number: int) -> int:
        return 2 * number

    FUNCTIONS = {"double_number": double_number}
"""


def test_import_keeps_enum_value_of_last_build_without_loading_plugin(tmp_path, monkeypatch):
    settings = '[tool.entc]\nplugin = "desk_plugin.py"\n'
    write_files(tmp_path, {"specs/desk.yaml": SPECS, "desk_plugin.py": PLUGIN, "pyproject.toml": settings})
    monkeypatch.chdir(tmp_path)
    entc.load()
    (tmp_path / "plugin_was_loaded").unlink()
    (tmp_path / "specs/desk.yaml").write_text("not: [valid")
    calls = [{"tool": "decide", "arguments": {"token": token}} for token in ("grant_level_2", "x9Kq27LmPa40")]
    (tmp_path / "log.jsonl").write_text(json.dumps({"stages": [{"stage_id": 1, "tool_calls_detail": calls}]}))
    assert main(["import", "traces", "log.jsonl", "-o", "out.jsonl"]) == 0
    (stage,) = json.loads((tmp_path / "out.jsonl").read_text())["stages"]
    assert [call["arguments"]["token"] for call in stage["tool_calls_detail"]] == ["grant_level_2", "[MASKED:1]"]
    assert not (tmp_path / "plugin_was_loaded").exists()


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_base64_takes_fast_path(encode):
    assert is_certainly_clean({"result": encode(random.Random(1).randbytes(200_000)).decode()})


@pytest.mark.parametrize(
    "value",
    [
        {"rootpassword": "x9Kq27LmPa40"},
        {"card_pin": "x9Kq27LmPa40"},
        {"otp": "x9Kq27LmPa40"},
        {"cvv": "x9Kq27LmPa40"},
        {"auth": "x9Kq27LmPa40"},
        {"Subscription-Key": "x9Kq27LmPa40"},
        {"密码": "x9Kq27LmPa40"},
        {"text": "first line\nsk-x9Kq27LmPa40x9Kq27LmPa40"},
        {"text": "SERVICE_KEY=x9Kq27LmPa40"},
        {"text": "postgres://app:x9Kq27LmPa40@db/shop"},
        {"text": "run --api-key x9Kq27LmPa40"},
    ],
)
@pytest.mark.parametrize("nesting", [0, 1, 2])
def test_secret_is_found_in_nested_json(value, nesting):
    for _ in range(nesting):
        value = {"result": json.dumps(value)}
    assert "x9Kq27LmPa40" not in json.dumps(mask_data(value))


@pytest.mark.parametrize("secret", ["x9Kq27LmPa40", 'x9"Kq27/LmPa40', "x9Kq27éLmPa40"])
def test_variable_that_is_set_later_is_masked(monkeypatch, secret):
    value = {"plain": f"use {secret}"}
    assert mask_data(value) == value
    monkeypatch.setenv("SHOP_API_KEY", secret)
    assert mask_data(value) == {"plain": "use [MASKED:1]"}
    assert "LmPa40" not in mask_data({"result": json.dumps(value)})["result"]
