"""Label rules, and the order that determines the primary label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from entc_runtime.definitions.task import Computed, Condition
from entc_runtime.errors import UndecidedError
from entc_runtime.execution.stage_run import StageRun
from entc_runtime.expressions.budget import run_with_budget
from entc_runtime.verdicts import Finding

RULE_CACHE_SIZE = 1024

type _Rule = tuple[str, Condition | None]
"""A label's name, and the condition that remains to be evaluated."""


@dataclass(eq=False)
class Label:
    """A class of failure, with the rule that detects it and the texts that explain it."""

    name: str
    level: str
    type: str
    diagnosis: Computed
    repair: Computed
    when: Condition | None = None
    needs: Sequence[str] = ()
    """The problems of which a stage must have one. Without `when`, that is the whole rule.

    A label that has neither is assigned only by an evaluator, a model or a reviewer.
    """
    fallback: bool = False
    """Whether the label only identifies the failed check, and so ranks after every label that identifies a cause."""


class Taxonomy:
    """The `standard` and the `custom` labels, in rank order. A custom label replaces a standard one of its name."""

    def __init__(self, standard: Iterable[Label] = (), custom: Iterable[Label] = ()) -> None:
        merged = {label.name: label for label in standard}
        self._standard_names = frozenset(merged)
        merged.update((label.name, label) for label in custom)
        self.labels = {label.name: label for label in sorted(merged.values(), key=lambda label: label.fallback)}
        self._get_rules = lru_cache(maxsize=RULE_CACHE_SIZE)(self._select_rules)

    def assign_labels(self, run: StageRun) -> list[str]:
        """Return the labels of `run`, in rank order. For a passing stage, they are its warnings."""
        rule_labels = _evaluate_rules(self._get_rules(run.problems), run)
        if not run.findings:
            return rule_labels
        evaluator_labels = [finding.label for finding in run.findings if finding.label]
        if not evaluator_labels:
            return rule_labels
        # A custom label that an evaluator names is the most specific, so it ranks first.
        names = [name for name in evaluator_labels if name not in self._standard_names]
        names += [name for name in self.labels if name in rule_labels or name in evaluator_labels]
        return list(dict.fromkeys(names))

    def match_label(self, names: Sequence[str], findings: Sequence[Finding]) -> tuple[str, Finding] | None:
        """Return the first of the labels `names` that describes one of `findings`, and that finding.

        A custom rule that requires no particular problem may describe any finding.
        """
        for name in names:
            label = self.labels.get(name)
            for finding in findings:
                if finding.label == name or (label and not finding.label and finding.problem in label.needs):
                    return name, finding
            if label and label.when and not label.needs and name not in self._standard_names:
                return name, findings[0]
        return None

    def explain_label(self, name: str, run: StageRun) -> tuple[str | None, str | None]:
        """Return the diagnosis and the repair of the label `name` for `run`. An error's text replaces the diagnosis."""
        label = self.labels.get(name)
        try:
            return (run.evaluate(label.diagnosis), run.evaluate(label.repair)) if label else (None, None)
        except UndecidedError as error:
            return str(error), None

    def _select_rules(self, problems: frozenset[str]) -> list[_Rule]:
        return [
            (label.name, label.when)
            for label in self.labels.values()
            if problems.intersection(label.needs) or (label.when and not label.needs)
        ]


def _evaluate_rules(rules: Sequence[_Rule], run: StageRun) -> list[str]:
    """Return the names of the `rules` that are true in `run`."""
    names = []
    step_limit = run.task.world.step_limit
    scope = run.get_expression_scope()
    for name, condition in rules:
        try:
            if condition is None or run_with_budget(condition, scope, step_limit=step_limit):
                names.append(name)
        except UndecidedError as error:
            # Labels only explain a verdict, so an error in a rule must neither change it nor suppress other labels.
            run.label_errors = (*run.label_errors, f"the rule for {name} could not be evaluated: {error}")
    return names
