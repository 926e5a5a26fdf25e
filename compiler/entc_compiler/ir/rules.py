"""Checked evaluators, policies and taxonomies."""

from dataclasses import dataclass, field

from entc_compiler.ir.values import Identifier, KeyTable, Value
from entc_compiler.ir.world import CheckedWorld
from entc_compiler.source import Span
from entc_runtime.traces.records import StageLog


@dataclass(eq=False)
class CheckedExample:
    """A stage log on which an evaluator must return `expected`: with a trigger, true at any event or at none."""

    span: Span
    response_span: Span | None
    log: StageLog
    expected: bool


@dataclass(eq=False)
class CheckedTrigger:
    """The events at which an evaluator is evaluated: the calls of `tools`, or the messages of `role`."""

    span: Span
    tools: list[Identifier]
    role: str

    @property
    def tool_names(self) -> tuple[str, ...]:
        """The distinct names in `tools`."""
        return tuple(dict.fromkeys(tool.name for tool in self.tools))


@dataclass(eq=False)
class CheckedEvaluator:
    """A predicate over a stage or an event. A valid one has at most one of `condition`, `mentions` and `judge`."""

    id: str
    span: Span
    description: str
    label: str
    world: CheckedWorld | None
    evaluators: dict[str, CheckedEvaluator]
    """The evaluators that this one refers to directly."""
    required_world_id: str | None
    """The id of `world`, or else of the world that an evaluator in `evaluators` requires."""
    judge: str
    """The rubric as it is written."""
    rubric: Value | None = None
    """The rubric of an inline judge, which can read the task's variables."""
    trigger: CheckedTrigger | None = None
    condition: Value | None = None
    mentions: list[Value] = field(default_factory=list)
    mentioned_keys: dict[Value, KeyTable] = field(default_factory=dict)
    """The table of each of `mentions` that may be the key of a row that the reference inserts."""
    is_monotonic: bool = False
    """Whether no further call or reply can make a true result false."""
    unverified_tools: list[Identifier] = field(default_factory=list)
    """The tool names in expressions that were checked without a world. A document that has one verifies them."""
    examples: list[CheckedExample] = field(default_factory=list)

    @property
    def reads_state(self) -> bool:
        """Whether the result depends on the tables."""
        return any(value.from_tables for value in (self.condition, *self.mentions) if value)


@dataclass(eq=False)
class CheckedPolicy:
    """Rules for the conversations that `selector` selects."""

    id: str
    span: Span
    description: str
    world: CheckedWorld | None
    evaluators: dict[str, CheckedEvaluator]
    """The evaluator documents that the policy refers to directly."""
    inline_evaluators: dict[str, CheckedEvaluator]
    selector: CheckedEvaluator | None = None
    """The policy's `when`."""
    critical_errors: list[Identifier] = field(default_factory=list)
    must_include: list[Identifier] = field(default_factory=list)

    @property
    def rules(self) -> dict[str, CheckedEvaluator]:
        """The evaluator of each rule by id, without those that are undefined."""
        evaluators = self.evaluators | self.inline_evaluators
        names = (rule.name for rule in (*self.critical_errors, *self.must_include))
        return {name: evaluators[name] for name in names if name in evaluators}


@dataclass(eq=False)
class CheckedLabel:
    """A label rule, merged with the standard rule of the same name if there is one."""

    name: str
    span: Span
    level: str
    failure_type: str
    is_fallback: bool
    condition: Value | None
    diagnosis: Value | None
    repair: Value | None
    required_problems: list[str]
    """`condition` is false for a stage that has none of these problems. Empty if no such set is known."""
    tests_only_problems: bool
    """Whether `condition` is true for every stage that has one of `required_problems`."""


@dataclass(eq=False)
class CheckedTaxonomy:
    """Label rules. If there is a `world`, they apply only to its tasks."""

    id: str
    span: Span
    world: CheckedWorld | None
    evaluators: dict[str, CheckedEvaluator]
    """The evaluators that the rules refer to directly."""
    labels: list[CheckedLabel] = field(default_factory=list)
