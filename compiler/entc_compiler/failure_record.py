"""The typed form of a failure record, as the index stores it.

`entc_compiler.models.corpus` validates the YAML and documents each field. This module depends only on msgspec, so that
reading the index does not import pydantic.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from msgspec import Struct, ValidationError, convert, field

Severity = Literal["critical", "high", "medium", "low"]
Layer = Literal["input", "context", "model_decision", "tool", "state", "harness", "grader", "environment"]
"""The part of an agent system that contains a root cause."""

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
LAYERS: tuple[Layer, ...] = get_args(Layer)


class Actual(Struct, frozen=True, omit_defaults=True):
    """What the agent did. File paths are relative to the record's file."""

    output: str | None = None
    trace_id: str | None = None
    trace: str | None = None
    task: str | None = None
    artifacts: Sequence[str] = ()


class Expected(Struct, frozen=True, omit_defaults=True):
    """What a correct run does."""

    must_cover: Sequence[str] = ()
    must_call: Sequence[str] = ()
    must_avoid: Sequence[str] = ()
    output: str | None = None


class Symptom(Struct, frozen=True, omit_defaults=True):
    """The type of a failure, and how it was observed."""

    type: str
    evidence: Any
    symptom: str | None = None
    stage: int | None = None
    labels: Sequence[str] = ()


class RootCause(Struct, frozen=True, omit_defaults=True):
    """Where and why a failure originated."""

    layer: Layer | None = None
    description: str | None = None


class Regression(Struct, frozen=True, omit_defaults=True):
    """The link from a record to its regression case."""

    case_id: str | None = None


class FailureRecord(Struct, kw_only=True, omit_defaults=True):
    """The content of one `failure_id` document. An omitted section has its default, empty value."""

    failure_id: str
    recorded: str | None = None
    task_type: str | None = None
    severity: Severity | None = None
    business: Sequence[str] = ()
    complaint: str | None = None
    input: Any
    environment: dict[str, Any] = field(default_factory=dict)
    # `omit_defaults` compares by identity, so a shared default would be written only after a worker has pickled it.
    actual: Actual = field(default_factory=Actual)
    expected: Expected = field(default_factory=Expected)
    failure: Symptom
    root_cause: RootCause = field(default_factory=RootCause)
    fixed_by: str | None = None
    regression: Regression = field(default_factory=Regression)


def convert_record(data: Mapping[str, Any]) -> FailureRecord:
    """Convert the checked document `data` to a record.

    Invalid data, for which the checker has reported an error, gives an empty record. Its id is still indexed, so
    that a reference to it causes no second error.
    """
    try:
        return convert(data, FailureRecord)
    except ValidationError:
        return FailureRecord(failure_id=data["failure_id"], input=None, failure=Symptom(type="", evidence=None))
