"""Specs that use initial state, actors, keys, times and inline evaluators compile, and grade as they say."""

from pathlib import Path

import pytest

import entc
from entc_compiler.load.times import parse_datetime, parse_time
from support import run_entc, write_files

PHONE_WORLD = (Path(__file__).parent / "phone.yaml").read_bytes()
NO_SIGNAL_TASK = """
    task_id: no_signal
    world: phone
    let:
      line_id: L7
      line: =Line[line_id]
    given:
      rows:
        Line: [{line_id: =line_id, status: suspended}]
        device: {line_id: =line_id}
      calls: [enable_airplane_mode: {}]
    history: [{user: Hello.}, {assistant: "Is {{ line_id }} your line?"}]
    user_says: My {{ line.plan }} line {{ line_id }} is {{ line.status }}; signal is {{ device.has_signal }}.
    state_checks: reference
    assert: device.has_signal and not before.device.has_signal
    reference:
      - resume_line: {line_id: L7}
      - toggle_airplane_mode: {}
        actor: user
"""


@pytest.fixture
def load_suite(tmp_path):
    """A function that compiles `spec` and `other_files` with the phone world, and returns the suite."""

    def compile_suite(spec, other_files=None):
        write_files(tmp_path, {"specs/phone.yaml": PHONE_WORLD, "specs/spec.yaml": spec, **(other_files or {})})
        result = run_entc(tmp_path, "compile")
        assert result.exit_code == 0, result.stdout + result.stderr
        return entc.load(tmp_path, root=tmp_path)

    return compile_suite


def grade_calls(suite, task_id, *calls, response=""):
    logged_calls = [dict(zip(("tool", "arguments", "actor"), call, strict=False)) for call in calls]
    stage = {"stage_id": 1, "tool_calls_detail": logged_calls, "agent_response": response}
    return suite.grade({"task_id": task_id, "stages": [stage]}).verdict


def test_given_sets_initial_state_for_prompts_and_grading(load_suite):
    suite = load_suite(NO_SIGNAL_TASK)
    task = suite.tasks["no_signal"]
    assert task.prompts == ["My basic line L7 is suspended; signal is False."]
    assert [(message.role, message.content) for message in task.history] == [
        ("user", "Hello."),
        ("assistant", "Is L7 your line?"),
    ]
    resume = ("resume_line", {"line_id": "L7"})
    assert grade_calls(suite, "no_signal", resume, ("toggle_airplane_mode", {}, "user")) == "pass"
    assert grade_calls(suite, "no_signal", resume) == "fail"


def test_given_changes_only_its_own_task_version(load_suite):
    def get_versions(status):
        spec = f"""
            defaults: {{world: phone, must_include: [mentions: Hello]}}
            ---
            task_id: plain
            user_says: Greet me.
            ---
            task_id: with_rows
            given: {{rows: {{Line: [{{line_id: L9, status: {status}}}]}}}}
            user_says: Greet me.
        """
        return {task_id: entry.version for task_id, entry in load_suite(spec).index.tasks.items()}

    first, second = get_versions("active"), get_versions("suspended")
    assert first["plain"] == second["plain"]
    assert first["with_rows"] != second["with_rows"]


def test_composite_key_identifies_one_row(load_suite):
    spec = """
        task_id: quantity
        world: phone
        given: {rows: {Item: [{order_id: 1003, line_no: 1, quantity: 2}]}}
        user_says: On order 1002, make line 1 four pieces.
        state_checks: reference
        assert: Item[1002, 1].quantity == 4 and Item[1003, 1].quantity == 2
        reference: [set_quantity: {order_id: 1002, line_no: 1, quantity: 4}]
    """
    load_suite(spec)
    suite = load_suite(spec + "# The second build reads the world's rows from the output of the first.\n")
    for line_no, verdict in ((1, "pass"), (2, "fail")):
        call = ("set_quantity", {"order_id": 1002, "line_no": line_no, "quantity": 4})
        assert grade_calls(suite, "quantity", call) == verdict


def test_time_argument_is_compared_in_any_iso_notation(load_suite):
    suite = load_suite("""
        task_id: visit
        world: phone
        user_says: Book a visit at 9 am.
        state_checks: [{table: Visit, where: {starts: 9 am}}]
        required_calls: [book_visit: {starts: 9:00}]
        assert: any(call.arguments.starts == '09:00' for call in calls if call.tool == 'book_visit')
        reference: [book_visit: {starts: 09:00}]
    """)
    verdicts = [grade_calls(suite, "visit", ("book_visit", {"starts": text})) for text in ("09:00:00", "21:00")]
    assert verdicts == ["pass", "fail"]


@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        (parse_time, "14:30:00", "14:30"),
        (parse_time, "12:05 a.m.", "00:05"),
        (parse_time, "12 PM", "12:00"),
        (parse_time, "下午2：30", "14:30"),
        (parse_time, "9:05:07", "09:05:07"),
        (parse_datetime, "2026-11-01 09:00:00.000", "2026-11-01T09:00:00"),
        (parse_datetime, "2026-11-01T09:00+08:00", "2026-11-01T01:00:00+00:00"),
        (parse_datetime, "March 5, 2026 2:30 PM", "2026-03-05T14:30:00"),
        (parse_datetime, "2026/3/5 9:00", "2026-03-05T09:00:00"),
    ],
)
def test_time_literal_has_canonical_text(parse, text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    ("parse", "text"),
    [(parse_time, "25:00"), (parse_time, "14"), (parse_time, "13 pm"), (parse_datetime, "03/04/2026 09:00")],
)
def test_invalid_or_ambiguous_time_literal_is_rejected(parse, text):
    with pytest.raises(ValueError, match=text[:2]):
        parse(text)


def test_data_files_supply_rows_and_state(load_suite):
    spec = """
        world_id: data
        types: {time: int}
        tables:
          Bill: {key: id, fields: {id: str, due: date, paid: datetime, days: time}, rows_from: db.toml, section: bills}
          User: {key: id, fields: {name: str}, rows_from: db.json, section: users}
          Slot: {key: id, fields: {id: int, starts: datetime}, rows_from: slots.csv}
        state:
          settings: {fields: {rate: float}, values_from: db.toml}
        ---
        task_id: t
        world: data
        user_says: "{{ Bill['B1'].paid }} {{ User['u1'].name }} {{ settings.rate }} {{ Slot[1].starts }}"
        fill_blanks: {days: "=Bill['B1'].days"}
    """
    files = {
        "specs/db.toml": "[settings]\nrate = 1.5\n"
        '[[bills]]\nid = "B1"\ndue = 2026-01-31\npaid = 2026-01-02T08:00:00\ndays = 77',
        "specs/db.json": '{"users": {"u1": {"name": "Ada"}}, "other": []}',
        "specs/slots.csv": "id,starts\n1,03/04/2026 9:00\n2,25/04/2026 10:00\n",
    }
    assert load_suite(spec, files).tasks["t"].prompts == ["2026-01-02T08:00:00 Ada 1.5 2026-04-03T09:00:00"]


def test_state_check_names_calls_of_declared_tool(load_suite):
    suite = load_suite("""
        task_id: text
        world: phone
        user_says: Text Ada a greeting.
        state_checks: [{table: send_text, where: {to: Ada}}]
        may_change: [send_text.text]
        reference: [send_text: {to: Ada, text: Hi}]
    """)
    to_ada, to_ben = (("send_text", {"to": name, "text": "Hello"}) for name in ("Ada", "Ben"))
    assert [grade_calls(suite, "text", *calls) for calls in ([to_ada], [to_ben], [to_ada] * 2)] == [
        "pass",
        "fail",
        "fail",
    ]


def test_inline_evaluators_read_family_variables_and_keep_ids_when_moved(load_suite):
    def load_evaluators(*entries):
        suite = load_suite(f"""
            task_id: greet_{{{{ name }}}}
            for_each: {{name: [Ada, Ben]}}
            user_says: Greet my friend.
            must_include: [{", ".join(entries)}]
        """)
        return {item.id: item.judge for item in suite.tasks["greet_Ben"].stages[0].constraints.required_evaluators}

    entries = ['{judge: "The reply greets {{ name }}."}', "{mentions: =name, examples: {holds: Hi Ada., fails: Hi.}}"]
    evaluators = load_evaluators(*entries)
    assert list(evaluators.values()) == ["The reply greets Ben.", None]
    assert load_evaluators(*reversed(entries)) == evaluators


def test_task_keys_replace_file_defaults(load_suite):
    suite = load_suite("""
        defaults:
          difficulty: L1
          must_include: [{when: "len(response) > 0"}]
          critical_error: [{when: "'sorry' in response"}]
        ---
        task_id: inherits
        user_says: Hello.
        ---
        task_id: overrides
        user_says: Hello.
        critical_error: [{mentions: no way}]
    """)
    assert [task.difficulty for task in suite.tasks.values()] == ["L1", "L1"]
    verdicts = [grade_calls(suite, task_id, response="sorry") for task_id in ("inherits", "overrides")]
    assert verdicts == ["fail", "pass"]


def test_file_defaults_take_policies(load_suite):
    suite = load_suite("""
        policy_id: tone
        critical_error: [{when: "'sorry' in response"}]
        ---
        defaults: {policies: tone}
        ---
        task_id: greet
        user_says: Hello.
        must_include: [mentions: Hello]
    """)
    assert [grade_calls(suite, "greet", response=text) for text in ("Hello", "Hello, sorry")] == ["pass", "fail"]


@pytest.mark.filterwarnings("error::SyntaxWarning")
def test_identity_comparison_of_literal_compiles_without_python_warning(load_suite):
    suite = load_suite("""
        task_id: t
        user_says: "{{ 'a' if 1 is None or (1, 2) is None or -1.5 is None or 1 is True else 'b' }}"
        must_include: [when: "'x' is not None and 'Hi' in response"]
    """)
    assert (suite.tasks["t"].prompts, grade_calls(suite, "t", response="Hi")) == (["b"], "pass")


def test_lookup_guarded_by_in_may_name_absent_row(load_suite):
    suite = load_suite("""
        task_id: t
        world: phone
        user_says: "{{ Line['L9'].plan if 'L9' in Line else 'none' }} {{ Item[1, 1] if (1, 1) in Item else 0 }}"
        required_tools: get_balance
    """)
    assert suite.tasks["t"].prompts == ["none 0"]


def test_chain_of_doubling_templates_exceeds_budget(tmp_path):
    chain = "".join(f'  v{index + 1}: "{{{{ v{index} }}}}{{{{ v{index} }}}}"\n' for index in range(29))
    spec = f"task_id: t\nuser_says: Hi.\nfill_blanks: {{n: 7}}\nlet:\n  v0: ab\n{chain}"
    result = run_entc(write_files(tmp_path, {"specs/t.yaml": spec}), "compile", "--json")
    assert [diagnostic["code"] for diagnostic in result.json_lines] == ["limit-exceeded"]


@pytest.mark.parametrize(
    ("tools", "expected_codes"),
    [("[get_stock]", ["duplicate-id"]), ('{"north": [get_stock]}', [])],
    ids=["unbound", "bound"],
)
def test_plugin_tool_that_two_worlds_declare_must_be_bound(tools, expected_codes, tmp_path):
    module_name = f"stock_plugin_{len(expected_codes)}"
    files = {
        "specs/worlds.yaml": "---\n".join(
            f"world_id: {name}\ntools: {{get_stock: {{}}}}\n" for name in ("north", "south")
        ),
        f"{module_name}.py": f"def get_stock(db):\n    return 3\nTOOLS = {tools}\n",
    }
    result = run_entc(write_files(tmp_path, files), "compile", "--json", "--plugin", module_name)
    assert [diagnostic["code"] for diagnostic in result.json_lines] == expected_codes
    assert result.exit_code == len(expected_codes)
