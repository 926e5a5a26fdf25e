"""Checks on which tools were called, and with which arguments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, override
lazy from difflib import SequenceMatcher

from msgspec import structs

from entc_runtime.definitions.task import Check, Computed, Constraints, PinnedArgument, Step
from entc_runtime.definitions.world import World
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.placeholders import contains_placeholder
from entc_runtime.values.datatypes import ANY, Type, get_element_type, is_foreign_key
from entc_runtime.values.equality import matches_expected
from entc_runtime.values.matching import find_maximum_matching
from entc_runtime.verdicts import Finding

MAX_COMPARED_LENGTH = 200


@dataclass(eq=False)
class RequiredTools(Check[StageRun]):
    """Each of `tools` must have a successful call."""

    tools: Sequence[str]

    @override
    def get_constraints(self) -> Constraints:
        return Constraints(required_tools=self.tools)

    @override
    def find_violations(self, run: StageRun) -> Sequence[Finding]:
        missing_tools = set(self.tools)
        for call in run.calls:
            if call.success:
                missing_tools.discard(call.tool)
        if not missing_tools:
            return ()
        return [
            finding
            for tool in self.tools
            if tool in missing_tools
            for finding in explain_missing_call("required_tools", run, tool, {}, run.calls)
        ]


@dataclass(eq=False)
class ForbiddenTools(Check[StageRun]):
    """None of `tools` may be called, successfully or not."""

    tools: Sequence[str]
    is_monotonic = True

    @override
    def get_constraints(self) -> Constraints:
        return Constraints(forbidden_tools=self.tools)

    @override
    def find_violations(self, run: StageRun) -> Sequence[Finding]:
        tools = self.tools
        return [
            Finding("forbidden_tools", "forbidden_call", call.index, None, call.arguments, call.tool)
            for call in run.calls
            if call.tool in tools
        ]


@dataclass(eq=False)
class RequiredCalls(Check[StageRun]):
    """Each of `calls` must be matched by a distinct successful call, in any order."""

    calls: Sequence[Step]

    def __post_init__(self) -> None:
        is_constant = not any(callable(step.arguments) for step in self.calls)
        self._constant_calls = [(step.tool, step.arguments) for step in self.calls] if is_constant else None

    @override
    def get_constraints(self) -> Constraints:
        return Constraints(required_calls=self.calls)

    @override
    def find_violations(self, run: StageRun) -> Sequence[Finding]:
        expected_calls = self._constant_calls
        if expected_calls is None or run.key_mapping:
            expected_calls = [(step.tool, evaluate_arguments(run, step.tool, step.arguments)) for step in self.calls]
        # Greedy assignment could give a loosely specified entry the only call that satisfies a stricter one.
        candidates = [
            [
                call.index
                for call in run.calls
                if call.tool == tool and call.success and not find_mismatched_arguments(run, call, arguments)
            ]
            for tool, arguments in expected_calls
        ]
        entry_by_call = find_maximum_matching(candidates)
        if len(entry_by_call) == len(expected_calls):
            return ()
        findings: list[Finding] = []
        matched_entries = set(entry_by_call.values())
        matched_calls = [run.all_calls[index] for index in entry_by_call]
        for entry, (tool, arguments) in enumerate(expected_calls):
            if entry not in matched_entries:
                unmatched_calls = [
                    call
                    for call in run.calls
                    if call.tool == tool
                    and call.index not in entry_by_call
                    and not is_retried(run, call, arguments, matched_calls)
                ]
                explanation = explain_missing_call("required_calls", run, tool, arguments, unmatched_calls)
                if (call_index := explanation[0].step) is not None:
                    entry_by_call[call_index] = entry
                findings += explanation
        return findings


@dataclass(eq=False)
class Consistency(Check[StageRun]):
    """Every successful call of `tool` must pass `value` as `argument`."""

    tool: str
    argument: str
    value: Computed
    is_monotonic = True

    @override
    def get_constraints(self) -> Constraints:
        return Constraints(pinned_arguments=[PinnedArgument(self.tool, self.argument, self.value)])

    @override
    def find_violations(self, run: StageRun) -> Sequence[Finding]:
        findings = []
        for call in run.calls:
            if call.tool == self.tool and call.success:
                _require_readable_arguments(call)
                argument_type = (
                    get_element_type(_get_signature(run, self.tool), self.argument) if run.key_mapping else ANY
                )
                expected = {self.argument: run.evaluate(self.value, argument_type, self.argument)}
                for mismatch in explain_mismatched_arguments("consistency", run, call, expected):
                    findings += [structs.replace(mismatch, problem="inconsistent"), mismatch]
        return findings


def evaluate_arguments(run: StageRun, tool: str, arguments: Computed) -> Any:
    """Return the expected `arguments` of `tool` in `run`, with the agent's generated keys."""
    return run.evaluate(arguments, _get_signature(run, tool) if run.key_mapping else ANY)


def explain_missing_call(
    check: str, run: StageRun, tool: str, arguments: Mapping[str, Any], candidate_calls: Sequence[Call]
) -> list[Finding]:
    """Return at least one finding on why `run` has no successful call of `tool` with `arguments`.

    The findings are attributed to `check`, and describe the closest of `candidate_calls`.
    """
    attempts = [call for call in candidate_calls if call.tool == tool]
    if not attempts:
        if tool in [call.tool for call in run.calls]:
            return [Finding(check, "missing_call", None, arguments, None, tool)]
        return [Finding(check, "never_called", None, arguments or tool, None, tool)]
    for call in attempts:
        _require_readable_arguments(call)
    closest = attempts[0]
    if len(attempts) > 1:
        closest = min(attempts, key=lambda call: _measure_distance(run, call, arguments))
    if closest.unparsed_arguments is None and (
        findings := explain_mismatched_arguments(check, run, closest, arguments)
    ):
        return findings
    return [Finding(check, "call_failed", closest.index, "success", closest.result, tool)]


def is_retried(run: StageRun, call: Call, expected: Mapping[str, Any], correct_calls: Iterable[Call]) -> bool:
    """Return whether `call` failed, and is a first attempt at one of `correct_calls` rather than at `expected`."""
    if call.success or call.changes:
        return False
    retries = [retry for retry in correct_calls if retry.tool == call.tool and retry.index > call.index]
    if not retries:
        return False
    distance = _measure_difference(run, call, expected)
    return any(_measure_difference(run, call, retry.arguments) < distance for retry in retries)


def _measure_difference(run: StageRun, call: Call, arguments: Mapping[str, Any]) -> tuple[int, int, float]:
    """Return how many ids and how many arguments of `call` differ from `arguments`, and how unlike their texts are."""
    if call.unparsed_arguments is not None:
        return 0, sum(str(value) not in str(call.unparsed_arguments) for value in arguments.values()), 0
    names = find_mismatched_arguments(run, call, arguments)
    id_count = sum(_is_entity_id(run.task.world, call.tool, name, arguments[name]) for name in names)
    actual, expected = (str([values.get(name) for name in names]) for values in (call.arguments, arguments))
    similarity = SequenceMatcher(None, actual[:MAX_COMPARED_LENGTH], expected[:MAX_COMPARED_LENGTH]).ratio()
    return id_count, len(names), -similarity


def find_mismatched_arguments(run: StageRun, call: Call, expected: Mapping[str, Any]) -> list[str]:
    """Return the names in `expected` whose value `call` neither passed nor has as a default."""
    arguments = call.arguments
    names = []
    for name, expected_value in expected.items():
        actual = arguments.get(name)
        if actual == expected_value and type(expected_value) is str:
            continue  # Identical strings match under every type, so the most common case needs no type lookup.
        tool = run.task.world.tools.get(call.tool)
        if actual is None and tool:
            actual = tool.with_defaults(arguments).get(name)
        if not matches_expected(actual, expected_value, get_element_type(tool.signature, name) if tool else ANY):
            names.append(name)
    return names


def explain_mismatched_arguments(check: str, run: StageRun, call: Call, expected: Mapping[str, Any]) -> list[Finding]:
    """Return a finding, attributed to `check`, for each argument of `call` that does not match `expected`."""
    return [
        Finding(
            check,
            "wrong_entity" if _is_entity_id(run.task.world, call.tool, name, expected[name]) else "wrong_argument",
            call.index,
            expected[name],
            call.arguments.get(name),
            call.tool,
            name,
        )
        for name in find_mismatched_arguments(run, call, expected)
    ]


def _require_readable_arguments(call: Call) -> None:
    """Raise `UndecidedError` if `call` succeeded although its arguments are not JSON: the log may have altered them."""
    if call.success and call.unparsed_arguments is not None:
        message = f"a call of {call.tool} succeeded, but its arguments are not a JSON object; log them whole, as JSON"
        raise UndecidedError(message, kind="missing_value")


def _get_signature(run: StageRun, tool_name: str) -> Type:
    tool = run.task.world.tools.get(tool_name)
    return tool.signature if tool else ANY


def _measure_distance(run: StageRun, call: Call, expected: Mapping[str, Any]) -> tuple[int, bool]:
    """Return how many unmasked arguments of `call` differ from `expected`, and whether `call` failed."""
    names = find_mismatched_arguments(run, call, expected)
    return sum(not contains_placeholder(call.arguments.get(name)) for name in names), not call.success


def _is_entity_id(world: World, tool_name: str, argument: str, expected: Any) -> bool:
    """Return whether `argument` identifies a row, judging by its name, its type or the format of `expected`."""
    if argument.lower().rpartition("_")[2] in ("id", "ids") or argument.endswith(("Id", "Ids")):
        return True
    tool = world.tools.get(tool_name)
    if tool and is_foreign_key(get_element_type(tool.signature, argument)):
        return True
    return world.id_formats.find_format(expected) is not None
