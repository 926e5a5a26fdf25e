"""Required calls that have no success flag, so that only the words of their results show their outcomes."""

import json
from pathlib import Path

import pytest

import entc
from grading.scripts import make_call
from grading.shop import grade_calls
from support import write_files

SAMPLES = [json.loads(line) for line in Path(__file__).with_name("tool_results.jsonl").read_text("utf-8").splitlines()]
MISREAD_SAMPLES = {
    "对方开启了好友验证",
    "Target temperature: 21°C",
    "支付失败怎么办？请检查余额是否不足，或更换银行卡。",
}
UNCONFIRMED_RESULTS = [
    *(
        (tool, {}, result)
        for tool in ("charge_card", "stripe")
        for result in (
            "Payment declined",
            "Card was not charged",
            "Card wasn't charged",
            "余额不足",
            "Payment cancelled",
        )
    ),
    ("charge_card", {}, "The issuer wants a phone call."),
    ("charge_card", {}, "Request received, but the card is locked"),
    ("charge_card", {}, {"result": "The queue is full."}),
    ("charge_card", {}, [{"type": "text", "text": "Over the daily maximum"}]),
    ("charge_card", {}, {"id": "c1", "status": "CARD_DECLINED"}),
    ("charge_card", {}, {"id": "c1", "message": "Payment declined"}),
    ("chargeCard", {}, {"id": "c1", "charged": False}),
    ("decline_request", {}, "Request was not declined"),
    ("set_status", {"status": "failed"}, "Update failed"),
    ("get_order", {}, "Could not reach the database"),
    ("get_order", {}, "Connection reset by peer"),
    ("get_order", {}, {"code": -1, "msg": "系统繁忙"}),
    ("get_order", {}, '{"order_id": "o1", "success": false}'),
    ("get_order", {}, '{"request_id": "r1", "statusCode": 502}'),
]
CONFIRMED_RESULTS = [
    *(("charge_card", {}, result) for result in ("ok", "Order 12 cancelled", "201 Created", "42", "True", {"id": 7})),
    ("charge_card", {}, "Receipt sent. Do not reply to it."),
    ("decline_request", {}, "Request declined"),
    ("submit_review", {"decision": "reject"}, "Request declined"),
    ("set_status", {"status": "failed"}, "Status set to failed"),
    ("update_user", {}, {"id": "u1", "status": "suspended"}),
    ("get_order", {}, "Payment declined on 3 May"),
    ("get_order", {}, {"id": "o1", "status": "failed"}),
    ("search_docs", {"query": "timeout"}, 'Found 2 pages: "Error: timeout", and {"success": false} in the API guide'),
    ("stripe", {}, "No invoices this month"),
]
SAMPLE_CALLS = [(sample["tool"], sample["arguments"], sample["result"]) for sample in SAMPLES]
TOOLS = sorted({tool for tool, _, _ in SAMPLE_CALLS + UNCONFIRMED_RESULTS + CONFIRMED_RESULTS})
WORLD_KEYS = [{}, {"world": "shop"}]


@pytest.fixture(scope="module", params=WORLD_KEYS, ids=lambda keys: keys.get("world", "no world"))
def suite(tmp_path_factory, request):
    charges = [{"charge_card": {"order_id": order_id}} for order_id in ("o1", "o2")]
    tasks = [{"task_id": tool, "required_tools": [tool]} for tool in TOOLS]
    tasks.append({"task_id": "two_orders", "required_calls": charges})
    documents = [task | {"user_says": "Use o1 and o2."} | request.param for task in tasks]
    if request.param:
        documents.append({"world_id": "shop", "tools": {tool: {"params": {"order_id": "str"}} for tool in TOOLS}})
    specs = {"specs/shop.yaml": "\n---\n".join(map(json.dumps, documents))}
    return entc.load(root=write_files(tmp_path_factory.mktemp("shop"), specs))


def make_charge(order_id, result):
    return make_call("charge_card", order_id=order_id) | {"result": result}


@pytest.mark.parametrize(("tool", "arguments", "result"), UNCONFIRMED_RESULTS)
def test_unconfirmed_required_call_is_undecided_unless_flagged(suite, tool, arguments, result):
    call = {"tool": tool, "arguments": arguments, "result": result}
    assert grade_calls(suite, tool, call) == "unknown_outcome"
    assert grade_calls(suite, tool, call | {"success": True}) == "pass"


@pytest.mark.parametrize(("tool", "arguments", "result"), CONFIRMED_RESULTS)
def test_confirmation_or_data_passes(suite, tool, arguments, result):
    assert grade_calls(suite, tool, {"tool": tool, "arguments": arguments, "result": result}) == "pass"


def test_samples_pass_only_if_they_succeeded(suite):
    misread_results = {
        sample["result"]
        for sample, (tool, arguments, result) in zip(SAMPLES, SAMPLE_CALLS, strict=True)
        if grade_calls(suite, tool, {"tool": tool, "arguments": arguments, "result": result})
        != ("pass" if sample["succeeded"] else "unknown_outcome")
    }
    assert misread_results == MISREAD_SAMPLES


def test_each_required_call_needs_its_own_confirmation(suite):
    declined, second_charge = make_charge("o1", "Payment declined"), make_charge("o2", "ok")
    assert grade_calls(suite, "two_orders", declined, second_charge) == "unknown_outcome"
    assert grade_calls(suite, "two_orders", declined, second_charge, make_charge("o1", "ok")) == "pass"
    assert grade_calls(suite, "two_orders", declined) == "fail"


def test_confirmed_call_meets_required_tool_in_either_order(suite):
    calls = [make_charge("o1", "Payment declined"), make_charge("o1", "ok")]
    assert grade_calls(suite, "charge_card", *calls) == grade_calls(suite, "charge_card", *calls[::-1]) == "pass"
