"""A compiled task: its stages, their checks, and the constraints that the checks describe."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple

from entc_runtime.definitions.given import Given
from entc_runtime.definitions.policies import Evaluator as Evaluator
from entc_runtime.definitions.policies import Policy
from entc_runtime.definitions.tool_names import ToolNames
from entc_runtime.definitions.world import EMPTY_WORLD, World
from entc_runtime.errors import DuplicateTaskIdError, LimitError
from entc_runtime.expressions.budget import run_with_budget
from entc_runtime.state.tables import Database, Row
from entc_runtime.traces.records import Actor, Message, Outcome
from entc_runtime.verdicts import Finding

type Computed = Any
"""A constant, or a generated function of the stage's run. `StageRun.evaluate` resolves either."""
type Condition = Callable[[Any], Any]
"""A generated predicate of the stage's run."""
type SideEffects = Literal["forbid", "net", "allow"]
"""Which changes must be allowed: those of every call, those that remain at the end, or none."""

MAX_FAMILY_SIZE = 10_000


@dataclass(eq=False)
class Step:
    """One call of a reference solution, or one required call."""

    tool: str
    arguments: Computed
    fails: bool = False
    actor: Actor = "agent"


@dataclass(eq=False)
class Fault:
    """An error that is injected into calls of `tool`."""

    tool: str
    error: str
    on_calls: Sequence[int] = (1,)
    """Which of the stage's calls of `tool` fail, counted from 1."""
    takes_effect: bool = False
    """Whether the write is applied despite the error, as when only the response is lost."""


@dataclass(eq=False)
class RowCheck:
    """The requirement that exactly `count` rows of `table` have the values in `where` and satisfy `test`."""

    table: str
    where: Computed = field(default_factory=dict)
    """The expected values by field, or `AnyOf` several such mappings."""
    count: Computed = 1
    test: Callable[[Any, Row], Any] | None = None
    """A generated predicate of the stage's run and a row."""
    fields: Sequence[str] = ()
    """The fields that `test` reads."""
    source: str = ""
    """The source text of `test`."""


@dataclass(eq=False)
class BlankSpec:
    """A value that the agent must report, and the options for comparing it."""

    name: str
    value: Computed
    """The expected answer, or `AnyOf` the accepted answers."""
    tolerance: float = 0.0
    digits: bool = False
    contains: bool = False
    ordered: bool = False
    choices: Sequence[str] = ()
    """The values of the answer's enum type."""
    description: str = ""


class PinnedArgument(NamedTuple):
    """The requirement that every successful call of `tool` passes `value` as `argument`."""

    tool: str
    argument: str
    value: Computed


@dataclass(frozen=True, eq=False, kw_only=True)
class Constraints:
    """What a check, or all checks of a stage, require and allow. Each sequence is in the order of the checks."""

    required_tools: Sequence[str] = ()
    """The tools that need a successful call, with any arguments."""
    forbidden_tools: Sequence[str] = ()
    required_calls: Sequence[Step] = ()
    pinned_arguments: Sequence[PinnedArgument] = ()
    audits_state: bool = False
    """Whether a state change fails the stage unless the reference, `row_checks` or `may_change` allows it."""
    requires_reference_state: bool = False
    """Whether every state change of the reference is required."""
    row_checks: Sequence[RowCheck] = ()
    may_change: Sequence[str] = ()
    """`Table` frees a whole table. `Table.field` frees the field in the rows that the stage may change anyway."""
    side_effects: SideEffects | None = None
    """None if the state is not checked."""
    blanks: Sequence[BlankSpec] = ()
    outcomes: Sequence[Outcome] = ()
    """The outcomes that the reply may claim. Empty if the stage does not check that."""
    required_evaluators: Sequence[Evaluator] = ()
    forbidden_evaluators: Sequence[Evaluator] = ()
    conditions: Sequence[Condition] = ()
    """The conditions that the checks evaluate on the run: those of assertions and of evaluators."""

    @classmethod
    def merge(cls, parts: Sequence[Constraints]) -> Constraints:
        """Return the conjunction of `parts`: sequences are concatenated, and an option is set if any part sets it."""
        merged: dict[str, Any] = {}
        for part in parts:
            for name, value in vars(part).items():
                if value and type(value) in (bool, str):
                    merged.setdefault(name, value)
                elif value:
                    merged[name] = (*merged.get(name, ()), *value)
        return cls(**merged)

    @property
    def expected_values(self) -> list[Computed]:
        """The expected rows and arguments. The `AnyOf` values inside them list the accepted alternatives."""
        return [
            *(row_check.where for row_check in self.row_checks),
            *(step.arguments for step in self.required_calls),
            *(pinned.value for pinned in self.pinned_arguments),
        ]


class Check[Run]:
    """One requirement of a stage.

    `Run` is `StageRun` in every subclass. It is a type parameter because `execution` imports this module.
    """

    is_monotonic = False
    """Whether a failure is final whatever the agent does next, and so counts in a stage that was interrupted."""
    reads_state = False
    """Whether the check reads the tables, and so is unreliable after a write that could not be replayed."""

    def find_violations(self, run: Run) -> Sequence[Finding]:
        """Return the violations in `run`, or raise `UndecidedError` if they cannot be determined."""
        raise NotImplementedError

    def get_constraints(self) -> Constraints:
        """Describe what this check requires and allows, for the proof, fault injection, exports and reports."""
        raise NotImplementedError


class _HasCachedProperties:
    """Provides the `__dict__` for `cached_property`. Once that exists, only attributes in slots are fast to read."""


@dataclass(eq=False, slots=True)
class Stage(_HasCachedProperties):
    """One user request, and the checks on the agent's handling of it."""

    user_says: str
    checks: Sequence[Check[Any]]
    reference: Sequence[Step] | None = None
    reference_reply: Computed = None
    user_goal: str | None = None
    """The instruction for a simulated user."""
    if_asked: str | None = None
    """The user's scripted answer to a clarifying question."""
    faults: Sequence[Fault] = ()

    @cached_property
    def constraints(self) -> Constraints:
        """The merged constraints of `checks`."""
        return Constraints.merge([check.get_constraints() for check in self.checks])

    @cached_property
    def reference_length(self) -> int | None:
        """The number of the agent's calls in `reference`, or None if there is no reference."""
        return None if self.reference is None else sum(step.actor == "agent" for step in self.reference)

    @cached_property
    def has_negative_checks(self) -> bool:
        """Whether a check can pass because a value differs from the one that it looks for."""
        constraints = self.constraints
        return bool(constraints.conditions) or any(check.test or check.count != 1 for check in constraints.row_checks)


@dataclass(eq=False, slots=True)
class Task(_HasCachedProperties):
    """A sequence of stages in one world."""

    id: str
    stages: Sequence[Stage]
    world: World = EMPTY_WORLD
    description: str = ""
    system: str = ""
    difficulty: str | None = None
    domains: Sequence[str] = ()
    verification: Sequence[Evaluator] = ()
    waivers: Mapping[str, str] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    bindings: Mapping[str, Any] = field(default_factory=dict)
    """In a family, this member's value of each `for_each` variable."""
    given: Given | None = None
    history: Sequence[Message] = ()
    """The conversation before the first stage."""
    policies: Sequence[Policy] = ()
    """The policies of the task and of its world."""

    def __post_init__(self) -> None:
        self.prompts = [stage.user_says for stage in self.stages]
        self.cached_reference_runs: list[Any] | None = None
        """The result of `run_reference`. Setting it to None makes the reference run again."""

    @cached_property
    def tool_names(self) -> ToolNames:
        """Resolves logged names to the world's tools or, if it has none, to the tools that the stages name."""
        if self.world.tools:
            return self.world.tool_names
        names = [step.tool for stage in self.stages for step in stage.reference or ()]
        for constraints in (stage.constraints for stage in self.stages):
            names += [*constraints.required_tools, *constraints.forbidden_tools]
            names += [step.tool for step in constraints.required_calls]
            names += [pinned.tool for pinned in constraints.pinned_arguments]
            for evaluator in (*constraints.required_evaluators, *constraints.forbidden_evaluators):
                names += evaluator.tool_names
        names += [name for policy in self.policies for name in policy.tool_names]
        return ToolNames(names, aliases={}, server=self.world.id)

    @property
    def initial_state(self) -> Database:
        """The state before the first stage. Raises `SpecError` if `given` cannot be applied."""
        return self.given.state if self.given else self.world.seed

    @property
    def system_prompt(self) -> str:
        """The world's system prompt, followed by the task's."""
        return "\n\n".join(filter(None, (self.world.system, self.system)))


def build_tasks(
    build_task: Callable[..., Task],
    list_members: Callable[[], Iterable[tuple[Any, ...]]] | None = None,
    world: World = EMPTY_WORLD,
) -> dict[str, Task]:
    """Return a generated module's tasks by id.

    Args:
        build_task: Builds one task from the values of the `for_each` variables.
        list_members: Yields those values for each member of the family. Without it, one task is built.
        world: Supplies the step budget.

    Raises:
        SpecError: An expression raised an error, or the family has more than `MAX_FAMILY_SIZE` members.
        DuplicateTaskIdError: Two members have the same id.
    """
    members: list[tuple[Any, ...]] = [()]
    if list_members:
        members = run_with_budget(
            lambda: list(islice(list_members(), MAX_FAMILY_SIZE + 1)), step_limit=world.step_limit
        )
    if len(members) > MAX_FAMILY_SIZE:
        raise LimitError(f"this family has more than the limit of {MAX_FAMILY_SIZE:,} tasks")
    tasks: dict[str, Task] = {}
    for member in members:
        task = run_with_budget(build_task, *member, step_limit=world.step_limit)
        if task.id in tasks:
            raise DuplicateTaskIdError(f"two members of this family have the task id `{task.id}`")
        tasks[task.id] = task
    return tasks
