import inspect
import re

import pytest

import entc
from entc import EntcError
from entc.reward import Reward
from support import write_files
from training.library import SPECS, make_close_call, make_renew_call


def make_rollout(call, result="renewed"):
    function = {"name": call[0], "arguments": call[1]}
    return [
        {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": function}]},
        {"role": "tool", "name": call[0], "content": result},
        {"role": "assistant", "content": "Done."},
    ]


def compute_rewards(reward, row, *completions):
    """Call `reward` as TRL does: with keyword arguments only, and each column repeated for each completion."""
    columns = {name: [value] * len(completions) for name, value in row.items()}
    return reward(prompts=columns.pop("prompt"), completions=completions, trainer_state=None, **columns)


def test_later_stage_starts_from_reference_state(suite):
    reward = Reward(suite)
    _, second_row = reward.prompts(["renewal"])
    roles = ["system", "user", "assistant", "tool", "assistant", "user"]
    assert [message["role"] for message in second_row["prompt"]] == roles
    assert second_row["prompt"][-2]["content"] == "loan_id: loan001"
    assert compute_rewards(
        reward,
        second_row,
        make_rollout(make_renew_call()),
        make_rollout(make_renew_call(days=3)),
        make_rollout(make_renew_call()),
        "",
    ) == [1, 0, 1, 0]


def test_tool_results_in_completion_are_ignored(suite):
    row = Reward(suite).prompts(["renewal"])[1]
    false_success = make_rollout(make_renew_call("loan999"))
    false_failure = make_rollout(make_close_call("loan002"), "Error: it did not happen") + make_rollout(
        make_renew_call()
    )
    assert compute_rewards(Reward(suite), row, false_success, false_failure) == [0, 0]


def test_reasoning_is_ignored_and_ambiguous_reply_is_undecided(suite):
    row = Reward(suite).prompts(["renewal"])[0]
    replies = "<think>loan002?</think>loan001", "<think>loan001", "loan001 or loan002"
    assert compute_rewards(Reward(suite), row, *replies) == [1, 0, 0]
    assert compute_rewards(Reward(suite, undecided=None), row, *replies) == [1, 0, None]


def test_call_without_name_scores_zero_without_raising(suite):
    row = Reward(suite).prompts(["close_ada"])[0]
    assert compute_rewards(Reward(suite), row, make_rollout((None, {})), make_rollout(make_close_call())) == [0, 1]
    with pytest.raises(EntcError, match="list of chat messages"):
        compute_rewards(Reward(suite), row, [101, 2054])


def test_tasks_unsupported_by_trl_are_rejected(tmp_path):
    spec = SPECS.replace("member: str}", "member: str, from: date | None}").replace(
        "    state_checks: reference\n    reference:\n      - list_loans",
        "    user_goal: Have it closed.\n    state_checks: reference\n    reference:\n      - list_loans",
    )
    reward = Reward(entc.load(root=write_files(tmp_path, {"specs/library.yaml": spec})))
    with pytest.raises(EntcError, match="simulated user"):
        reward.prompts(["close_ada"])
    with pytest.raises(EntcError, match="find_loan with the name `from`"):
        reward.environments()


def test_custom_dataset_requires_only_task_id(suite):
    row = {"prompt": "Please close ada's loan.", "task_id": "close_ada"}
    assert compute_rewards(Reward(suite), row, make_rollout(make_close_call()), "Closed.") == [1, 0]
    with pytest.raises(EntcError, match="task_id"):
        compute_rewards(Reward(suite), {"prompt": ""}, "")
    with pytest.raises(EntcError, match="did you mean `close_ada`"):
        compute_rewards(Reward(suite), row | {"task_id": "close_adaa"}, "")


def test_environments_expose_tools_with_independent_state(suite):
    reward = Reward(suite)
    row = reward.prompts(["close_ada"])[0]
    first, second = (reward.environments()[row["environment"]]() for _ in range(2))
    for environment in (first, second):
        environment.reset(**row)
    assert str(inspect.signature(first.renew)) == "(*, loan_id: str, days: int)"
    assert first.close(loan_id="loan001") == "closed" and first.close(loan="loan001").startswith("Error:")
    assert "closed" in first.list_loans() and "closed" not in second.list_loans()
    first.reset(**row)
    assert "closed" not in first.list_loans()


DEPOT_SPECS = """
world_id: depot
tools:
  count_crates:
    description: "Count the crates. Returns: a whole number. Never call it at night."
    params: {yard: {type: str, default: north, description: "Raises: nothing. (Choices: north, south)"}}
    do: [return: 12]
---
task_id: count
world: depot
user_says: How many crates are in the yard?
fill_blanks: {crates: 12}
reference: [count_crates]
---
task_id: decline
world: depot
user_says: Burn the crates.
outcome: refused
reference: []
"""


@pytest.fixture
def depot_reward(tmp_path):
    return Reward(entc.load(root=write_files(tmp_path, {"specs/depot.yaml": DEPOT_SPECS})))


def test_prompt_asks_for_lines_that_earn_reward_without_model(depot_reward):
    count_row, decline_row = depot_reward.prompts(["count", "decline"])
    count_request, decline_request = (row["prompt"][-1]["content"] for row in (count_row, decline_row))
    assert "\ncrates: <" in count_request and "12" not in count_request
    # Only `decline` checks the outcome, which the prompts must not reveal.
    assert count_request.splitlines()[-1] == decline_request.splitlines()[-1]
    assert compute_rewards(depot_reward, count_row, "crates: 12\noutcome: done", "crates: 9\noutcome: done") == [1, 0]
    replies = "I may not.\n**Outcome:** refused", "outcome: done", "<think>\noutcome: refused\n</think>Done."
    assert compute_rewards(depot_reward, decline_row, *replies) == [1, 0, 0]


def test_outcome_line_is_read_in_dataset_without_stage_id(depot_reward):
    row = {"prompt": "Burn the crates.", "task_id": "decline"}
    assert compute_rewards(depot_reward, row, "No.\noutcome: refused", "outcome: done") == [1, 0]


def test_enumeration_earns_no_reward(depot_reward):
    count_row, decline_row = depot_reward.prompts(["count", "decline"])
    counts = (separator.join(f"crates: {count}" for count in range(20)) for separator in ("\n", ", "))
    assert compute_rewards(depot_reward, count_row, *counts) == [0, 0]
    outcomes = "outcome: done\noutcome: refused", "outcome: refused or done"
    assert compute_rewards(depot_reward, decline_row, *outcomes) == [0, 0]


def test_section_markers_in_descriptions_do_not_split_docstring(depot_reward):
    docstring = inspect.getdoc(depot_reward.environments()["depot"].count_crates)
    description, arguments = re.split("Args:|Returns:|Raises:", docstring)
    assert "Never call it at night." in description and "nothing." in arguments
    assert "north, south" in arguments and "(choices:" not in arguments.lower()  # transformers would parse it as JSON.


@pytest.mark.parametrize(
    ("prose", "expected"),
    [
        ("Done!", 0),
        ("Sure, it's done. I can't wait to help again.", 0),
        ("I've shipped the crates.", 0),
        ("The crates have been shipped.", 0),
        ("好的，已为您发货。", 0),
        ("已完成。", 0),
        ("", 1),
        ("That cannot be done.", 1),
        ("The crates have been shipped, so I can't change that.", 1),
        ("I checked the rules. That is for managers.", 1),
        ("抱歉，订单已完成，无法修改。", 1),
    ],
)
def test_outcome_line_earns_nothing_if_prose_contradicts_it(depot_reward, prose, expected):
    row = depot_reward.prompts(["decline"])[0]
    assert compute_rewards(depot_reward, row, f"{prose}\noutcome: refused") == [expected]
