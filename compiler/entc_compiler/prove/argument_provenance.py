"""Finds the arguments of a reference solution that an agent has no way to learn."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import UNSET

from entc_compiler.mutation.values import find_table_with_key
from entc_runtime.answers.text import normalize_text
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.traces.records import as_text
from entc_runtime.values.datatypes import Enum, Ref, Type, get_element_type, unwrap_optional

MIN_CODE_DIGITS = 5

_COMPUTABLE_PATTERN = re.compile(r"[\d\s:/.,+*()%TZ-]*")
"""A number, a date, a time or an arithmetic expression, which an agent may have computed."""


class UnlearnableArgument(NamedTuple):
    """A value in an argument of a reference call that no prompt, tool description or earlier result contains."""

    call: Call
    parameter_name: str
    value: Any


def find_unlearnable_arguments(reference_run: StageRun) -> Iterator[UnlearnableArgument]:
    """Yield the unlearnable arguments of the successful calls in `reference_run`."""
    sources = [reference_run.task.system_prompt, *(as_text(message.content) for message in reference_run.task.history)]
    for run in reference_run.iter_history():
        sources += [run.stage.user_says, run.stage.user_goal or "", run.stage.if_asked or ""]
        # The user can tell the agent the results of the user's own calls.
        for call in run.all_calls:
            if run is reference_run and call.success and call.actor == "agent":
                yield from _check_call(run, call, sources)
            if call.output is UNSET:
                return  # The result of a tool without an implementation is unknown, and could contain any value.
            if run is not reference_run or call is not run.all_calls[-1]:  # No call can use the last result.
                sources.append(as_text(call.output))


def _check_call(run: StageRun, call: Call, earlier_sources: Sequence[str]) -> Iterator[UnlearnableArgument]:
    tool = run.task.world.tools.get(call.tool)
    if tool is None:
        return
    sources = [*earlier_sources, tool.description, *(param.description for param in tool.params)]
    for param in tool.params:
        argument = call.arguments.get(param.name)
        if argument == param.default:
            continue
        for value in _find_values_to_learn(argument, param.type, call, run):
            if not _is_in_sources(value, sources) and not _is_free_text(value, call, run):
                yield UnlearnableArgument(call, param.name, value)


def _find_values_to_learn(value: Any, datatype: Type, call: Call, run: StageRun) -> Iterator[Any]:
    """Yield the keys and strings nested in `value` that an agent cannot compute or take from the tool's schema."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find_values_to_learn(item, get_element_type(datatype, key), call, run)
    elif isinstance(unwrap_optional(datatype), Ref) and value is not None:
        yield value
    elif isinstance(value, str) and not isinstance(unwrap_optional(datatype), Enum):
        # A phrase that is not stored is a search query or a thought, which the agent composes itself.
        is_unstored_phrase = " " in value and not call.changes
        if not _COMPUTABLE_PATTERN.fullmatch(value):
            if not is_unstored_phrase:
                yield value
        elif value.isdecimal() and _is_numeric_id(value, call, run):
            yield value


def _is_numeric_id(digits: str, call: Call, run: StageRun) -> bool:
    """Return True if the text `digits` is a row's key, or is stored by `call` and too long to be a quantity."""
    is_stored_code = len(digits) >= MIN_CODE_DIGITS and bool(call.changes)
    return is_stored_code or find_table_with_key(digits, run.before) is not None


def _is_in_sources(value: Any, sources: Sequence[str]) -> bool:
    spellings = {str(value).lstrip("#")}
    if isinstance(value, str):
        # A tool's result is JSON, in which the string is escaped.
        spellings.add(as_text([value]).removeprefix('["').removesuffix('"]'))
    # Normalization is slow, so the exact spellings are searched first.
    if any(spelling in source for source in sources for spelling in spellings):
        return True
    return any(normalize_text(spelling) in source for source in map(normalize_text, sources) for spelling in spellings)


def _is_free_text(value: Any, call: Call, run: StageRun) -> bool:
    """Return True if `call` stores `value` only in fields under `may_change`, or is a write that discards a phrase."""
    if not isinstance(value, str):
        return False
    storing_fields = [
        (change.table, name)
        for change in call.changes
        for name, stored_value in (change.after or {}).items()
        if value in as_text(stored_value)
    ]
    if not storing_fields:
        return bool(call.changes) and " " in value
    return all(run.is_ignored(table, name) for table, name in storing_fields)
