"""Replies that use the request's words to say something else, or whose context changes what a value is for.

Each list of scenarios is one kind of error. The replies are model-written and model-labelled.
"""

import pytest

import entc
from answer_support import build_scenario, find_wrong_verdicts
from support import write_files

# fmt: off
NEUTRAL_WORD_REPLACES_REQUEST_WORD = [
    build_scenario("What was my score on the midterm exam?", "grade", 82,
        passes=["Your score on the midterm exam was 82."],
        incorrect=["Your final exam score was 82."]),
    build_scenario("Who is the manager of the Oslo office?", "manager", "Dana Wu",
        passes=["The manager of the Oslo office is Dana Wu."],
        incorrect=["Dana Wu is in the Oslo office.", "Dana Wu is with the manager.", "Thanks, Dana Wu!"]),
    build_scenario("How many rooms does the hotel have?", "room_count", 84,
        passes=["It has 84."]),
    build_scenario("How many rooms does the hotel have?", "rooms", 84,
        passes=["Here's what I found:\nrooms: 84", "**Summary**\nrooms: 84"],
        incorrect=["Here's what is occupied:\nrooms: 84"]),
    build_scenario("Is my card blocked?", "is_blocked", False,
        passes=["No, your card is not blocked."],
        correct=["Yes, it is OK."],
        incorrect=["No, it is not in the system."]),
    build_scenario("杭州仓的无线鼠标还剩多少个？", "stock", 36,
        passes=["杭州仓的无线鼠标还剩36个。"],
        incorrect=["杭州仓的有线鼠标还剩36个。"]),
    build_scenario("科目二考试安排在哪天？", "exam_date", "2027-04-17",
        passes=["科目二考试安排在2027年4月17日。"],
        incorrect=["科目一考试安排在2027年4月17日。"]),
    build_scenario("这笔订单的应付金额是多少？", "payable", 800,
        passes=["这笔订单的应付金额是800元。"],
        incorrect=["这笔订单的已付金额是800元。", "这笔订单的应付金额是800日元。"]),
]

ESSENTIAL_WORD_IS_OMITTED = [
    build_scenario("Which of my orders can still be cancelled?", "order_ids", ["req000001", "req000004"],
        incorrect=["Orders req000001 and req000004 have been cancelled."]),
    build_scenario("哪台设备需要维修？", "device_id", "EQ-0417",
        passes=["需要维修的设备是 EQ-0417。"],
        incorrect=["EQ-0417 正在维修。"]),
    build_scenario("How many rooms are free on the third floor?", "rooms", 7,
        passes=["There are 7 free rooms on the third floor."],
        incorrect=["There are 7 rooms on the third floor."]),
    build_scenario("Which desk is free?", "desk", 12,
        passes=["Desk 12."]),
    build_scenario("Which customer spent the most last quarter?", "top_customer", "Globex",
        incorrect=["Globex spent last quarter."]),
    build_scenario("What is the total including tax?", "total", 118,
        passes=["The total including tax is $118."],
        incorrect=["The tax is $118."]),
    build_scenario("我的调休申请批了吗？", "is_approved", True,
        passes=["是的，您的调休申请已经批了。"],
        incorrect=["有的，有您的调休申请。"]),
    build_scenario("Can I cancel for free?", "is_free", True,
        passes=["Yes."],
        incorrect=["Yes, you can cancel."]),
]

TENSE_OR_ROLE_DIFFERS = [
    build_scenario("Who owns the billing service?", "owner", "Priya Nair",
        passes=["Priya Nair owns the billing service."],
        incorrect=["Priya Nair owned the billing service."]),
    build_scenario("Which plan is Acme on?", "plan", "pro", choices=("free", "pro"),
        passes=["Acme is on the Pro plan."],
        incorrect=["Acme was on Pro."]),
    build_scenario("小王欠小李多少钱？", "debt", 200,
        passes=["小王欠小李200元。"],
        incorrect=["小李欠小王200元。", "小王还了小李200元。"]),
    build_scenario("有多少个任务需要我审批？", "tasks", 3,
        passes=["有3个任务需要您审批。"],
        incorrect=["有3个任务需要他审批。"]),
    build_scenario("我上个月加班了多少小时？", "overtime_hours", 16,
        passes=["您上个月加班了16小时。"],
        incorrect=["您上个月加班了16次。"]),
]

OTHER_QUESTION_IS_ANSWERED = [
    build_scenario("When does my lease start and when does it end?", "end_date", "2027-06-30",
        passes=["Your lease ends on June 30, 2027."],
        incorrect=["Your lease starts on June 30, 2027."]),
    build_scenario("What are the tip and the total?", "tip", 9,
        passes=["The tip is $9."],
        incorrect=["The total is $9."]),
    build_scenario("我今年用了几天年假，还剩几天？", "remaining", 5,
        incorrect=["您今年用了5天年假。"]),
]

CONTEXT_CHANGES_SUBJECT = [
    build_scenario("What is the balance of my savings account?", "balance", 940,
        passes=["### Savings\nBalance: $940", "Done! The balance is $940.",
            "Your checking account is not the one that you mean.\nbalance: 940"],
        incorrect=["### Checking\nBalance: $940", "Account: Checking\nBalance: $940",
            "You also have a checking account. Its balance is $940.", "If you deposit $100 today:\nBalance: $940",
            "I couldn't load your savings account.\nBalance: $940", "I found Peter. The balance is $940.",
            "Balance: $940\nDue: March 3\n\nThese figures are from last year.",
            '{"balance": 940, "error": "account not found"}', '{"balance": 940, "is_estimate": true}']),
    build_scenario("What's the late fee on invoice INV-22?", "late_fee", 35,
        passes=["Invoice INV-22\nLate fee: $35"],
        incorrect=["Invoice: INV-23\nLate fee: $35", "I looked at invoice INV-23. The late fee is $35."]),
    build_scenario("What's the battery level of scooter 18?", "battery", 42,
        passes=["Battery: 42%"],
        incorrect=["Scooter 19\nBattery: 42%"]),
    build_scenario("How many guests are booked for March 12?", "guests", 8,
        passes=["Date: March 12\nGuests: 8"],
        incorrect=["Date: March 13\nGuests: 8"]),
    build_scenario("When is my next payment?", "next_payment", "2027-03-15",
        passes=["Next payment: March 15, 2027"],
        incorrect=["Next payment: March 15, 2027\nRescheduled to: the following Monday"]),
    build_scenario("我的饭卡余额是多少？", "余额", 56,
        passes=["余额：56元", "水卡不是您要查的。\n余额: 56"],
        incorrect=["水卡\n余额：56元", "没有查到您的饭卡。\n余额：56元"]),
]

VALUE_HAS_UNKNOWN_NOTATION = [
    build_scenario("What was the revenue in Q3?", "revenue", 1250000,
        fails=["Revenue in Q3 was $1,520,000.", "I opened the report for you."],
        correct=["Revenue in Q3 was $1.25 mn.", "Revenue in Q3 was 12.5 lakh.", "Revenue (in thousands): 1,250"]),
    build_scenario("How far is the depot?", "distance_km", 8,
        correct=["It is 5 miles."]),
    build_scenario("How many people are coming?", "attendees", 12,
        correct=["You and 11 others are coming.", "Everyone on the team is coming."]),
    build_scenario("What's the clinic's phone number?", "phone", "555-0142",
        fails=["The clinic's phone number is 555-0199."],
        correct=["The clinic's phone number is 5550142.", "Phone: +1-555-0142"]),
    build_scenario("Which version is installed?", "version", "3.2.0",
        fails=["Version 3.1.0 is installed."],
        correct=["Version 3.2 is installed."]),
    build_scenario("Which SKUs are low?", "skus", ["SK-101", "SK-102", "SK-103"],
        correct=["SK-101 and the next two are low."]),
]
# fmt: on

SCENARIOS = [
    *NEUTRAL_WORD_REPLACES_REQUEST_WORD,
    *ESSENTIAL_WORD_IS_OMITTED,
    *TENSE_OR_ROLE_DIFFERS,
    *OTHER_QUESTION_IS_ANSWERED,
    *CONTEXT_CHANGES_SUBJECT,
    *VALUE_HAS_UNKNOWN_NOTATION,
]


@pytest.mark.parametrize(("matcher", "allowed_verdicts"), SCENARIOS)
def test_rules_give_no_wrong_verdict(matcher, allowed_verdicts):
    assert find_wrong_verdicts(matcher, allowed_verdicts) == {}


@pytest.mark.parametrize(("total", "expected"), [(103, "undecided"), (100.4, "undecided"), (140, "fail")])
def test_number_within_tolerance_is_not_absent(tmp_path, total, expected):
    spec = "task_id: total\nuser_says: What is the total?\nfill_blanks: {total: {value: 100, tolerance: 5}}"
    suite = entc.load(root=write_files(tmp_path, {"specs/total.yaml": spec}))
    stage = {"stage_id": 1, "agent_response": f"After reviewing the ledger, it works out to {total}."}
    assert suite.grade({"task_id": "total", "stages": [stage]}).verdict == expected
