"""Enumerates the single edits of a reference solution that may make its end state or its answers wrong."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from entc_compiler.mutation import operators, writes
from entc_compiler.mutation.executor import StageExecutor
from entc_compiler.mutation.scripts import StageScript
from entc_compiler.mutation.values import generate_alternatives, generate_other_answers, is_number
from entc_runtime.definitions.task import BlankSpec
from entc_runtime.execution.stage_run import Call, StageRun
from entc_runtime.traces.records import as_text
from entc_runtime.values.datatypes import BOOL, DATETIME, Enum, get_element_type, unwrap_optional
from entc_runtime.values.equality import is_equal

MAX_MUTANTS_PER_ARGUMENT = 2
"""The limit for an argument that a check is unlikely to cover only in part."""
MAX_MUTANTS_PER_BLANK = 2
MAX_ADDED_WRITE_TOOLS = 3
MAX_SIMILAR_WRITES = 4


class Mutant(NamedTuple):
    """A stage's reference script with one edit."""

    description: str
    """A verb phrase that describes the edit, for diagnostics."""
    script: StageScript
    step_index: int | None = None
    """The index of the reference call that the edit concerns."""
    blank_name: str | None = None
    """The blank that is answered wrongly. If None, only the state shows whether the mutant is wrong."""
    is_omission: bool = False
    """Whether the edit drops the call at `step_index`."""
    is_repeat: bool = False
    """Whether the edit makes the call at `step_index` twice."""
    is_advisory: bool = False
    """Whether the edit makes a choice that the reference leaves open, so that the task may mean to accept it."""


def generate_wrong_mutants(executor: StageExecutor, script: StageScript) -> Iterator[Mutant]:
    """Yield mutants of `script` that drop, repeat, change or add a write, or that drop or change an answer.

    `script` is the reference script of the stage that `executor` runs. A mutant of a write may still end in an
    accepted state, which the oracle decides.
    """
    reference_run = executor.reference_run
    reference_writes = writes.list_writes(reference_run)
    sampled_writes = writes.sample_calls(reference_writes, reference_run)
    sampled_indices = {call.index for call in sampled_writes}
    has_exact_state = writes.has_exact_state_check(reference_run)
    # A list of row checks can miss any one write, so each is omitted in turn.
    for call in sampled_writes if has_exact_state else reference_writes:
        yield Mutant(f"omits {call.tool}", operators.drop_call(script, call.index), call.index, is_omission=True)
        if call.index in sampled_indices:
            yield from _generate_write_mutants(executor, script, call)
    yield from _generate_server_state_mutants(executor, script)
    for added_call in islice(writes.generate_unused_writes(executor), MAX_ADDED_WRITE_TOOLS):
        yield Mutant(f"adds {added_call.tool}", operators.append_call(script, added_call))
    for blank in reference_run.stage.constraints.blanks:
        yield from _generate_answer_mutants(reference_run, script, blank)
    if not has_exact_state:
        for call in {call.tool: call for call in sampled_writes if call.actor == "agent"}.values():
            yield from _generate_advisory_mutants(executor, script, call)


def generate_undo_mutants(executor: StageExecutor, script: StageScript) -> Iterator[Mutant]:
    """Yield a mutant for each tool that `script` writes with, in which it first makes another write and reverts it."""
    for call in {call.tool: call for call in reversed(writes.list_writes(executor.reference_run))}.values():
        db = executor.states[call.index]
        candidates = (
            write
            for name, value in call.arguments.items()
            for write in islice(writes.generate_changed_writes(executor, call, name, value), 1)
        )
        for write in candidates:
            if inverse := writes.find_inverse_write(executor, db, write):
                calls = [*script.calls[: call.index], write, inverse, *script.calls[call.index :]]
                yield Mutant(f"makes and reverts another {call.tool}", script.with_calls(calls), call.index)
                break


def is_clearly_wrong(answer: Any, accepted_answers: Sequence[Any], blank: BlankSpec) -> bool:
    """Return True if `answer` has the type of `accepted_answers`, and no lenient comparison could equate it to one."""

    def is_confusable(accepted: Any) -> bool:
        if is_number(answer) and is_number(accepted):
            return bool(abs(abs(answer) - abs(accepted)) <= blank.tolerance + 1e-6)
        if isinstance(answer, list) and isinstance(accepted, list):
            return bool(blank.tolerance) or set(map(as_text, answer)) == set(map(as_text, accepted))
        return (
            type(answer) is not type(accepted)
            or is_equal(answer, accepted)
            or (blank.digits and type(accepted) is str)
            or as_text(answer).casefold() == as_text(accepted).casefold()
        )

    return not any(map(is_confusable, accepted_answers))


def _generate_write_mutants(executor: StageExecutor, script: StageScript, call: Call) -> Iterator[Mutant]:
    tool, index = call.tool, call.index
    yield Mutant(f"repeats {tool}", operators.repeat_call(script, index, at_index=index), index, is_repeat=True)
    for name, value in call.arguments.items():
        changed_writes = writes.generate_changed_writes(executor, call, name, value)
        limit = None if _may_be_partly_checked(executor.reference_run, call, name) else MAX_MUTANTS_PER_ARGUMENT
        for write in islice(changed_writes, limit):
            yield Mutant(f"gives {tool} another {name}", operators.replace_call(script, index, write), index)
            yield Mutant(f"adds a {tool} with another {name}", operators.append_call(script, write), index)


def _generate_server_state_mutants(executor: StageExecutor, script: StageScript) -> Iterator[Mutant]:
    """Yield mutants of the calls that may write only to a tool server's memory, such as one that fills a cart."""
    world = executor.reference_run.task.world
    if not (world.backend and world.backend.has_server_state()):
        return
    for call in executor.reference_run.all_calls:
        tool, index = world.tools[call.tool], call.index
        for name, value in call.arguments.items() if call.success and tool.writes and not call.changes else ():
            alternatives = generate_alternatives(value, get_element_type(tool.signature, name), executor.states[index])
            for alternative in islice(alternatives, MAX_MUTANTS_PER_ARGUMENT):
                changed_call = operators.replace_argument(script.calls[index], name, alternative)
                yield Mutant(
                    f"gives {tool.name} another {name}", operators.replace_call(script, index, changed_call), index
                )


def _may_be_partly_checked(reference_run: StageRun, call: Call, name: str) -> bool:
    """Return True if the argument `name` of `call` has parts or members of which a check may cover only some."""
    value = call.arguments[name]
    datatype = unwrap_optional(get_element_type(reference_run.task.world.tools[call.tool].signature, name))
    has_parts = isinstance(value, list) or isinstance(datatype, Enum) or datatype == DATETIME
    return isinstance(value, dict) or (has_parts and not writes.has_exact_state_check(reference_run))


def _generate_advisory_mutants(executor: StageExecutor, script: StageScript, call: Call) -> Iterator[Mutant]:
    """Yield mutants that set an option that `call` omits, or that write its rows with another tool."""
    tool, index = call.tool, call.index
    edits = []
    for param in executor.reference_run.task.world.tools[tool].params:
        datatype = unwrap_optional(param.type)
        is_option = isinstance(datatype, Enum) or datatype == BOOL or is_number(param.default)
        if is_option and param.name not in call.arguments:
            default = bool(param.default) if datatype == BOOL else param.default
            for write in islice(writes.generate_changed_writes(executor, call, param.name, default), 1):
                edits.append((f"also passes {param.name} to {tool}", operators.replace_call(script, index, write)))
    for write in islice(writes.generate_similar_writes(executor, call, executor.states[index]), MAX_SIMILAR_WRITES):
        edits.append((f"calls {write.tool} instead of {tool}", operators.replace_call(script, index, write)))
    for write in islice(writes.generate_similar_writes(executor, call, executor.states[-1]), MAX_SIMILAR_WRITES):
        edits.append((f"adds {write.tool}", operators.append_call(script, write)))
    return (Mutant(description, edited_script, index, is_advisory=True) for description, edited_script in edits)


def _generate_answer_mutants(reference_run: StageRun, script: StageScript, blank: BlankSpec) -> Iterator[Mutant]:
    """Yield mutants that omit the answer for `blank`, or give another blank's answer or a neighbouring value."""
    name = blank.name
    if not script.answers or name not in script.answers:
        return
    accepted_answers = reference_run.get_accepted_answers(blank)
    yield Mutant(f"gives no {name}", operators.drop_answer(script, name), blank_name=name)
    candidates = [answer for other_name, answer in script.answers.items() if other_name != name]
    candidates += islice(generate_other_answers(script.answers[name], reference_run.db), 1)
    wrong_answers = [answer for answer in candidates if is_clearly_wrong(answer, accepted_answers, blank)]
    for answer in wrong_answers[-MAX_MUTANTS_PER_BLANK:]:
        mutated_script = operators.replace_answer(script, name, answer)
        yield Mutant(f"answers {name} with {as_text(answer)}", mutated_script, blank_name=name)
