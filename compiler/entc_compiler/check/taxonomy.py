"""Checks a taxonomy's label rules."""

import ast
from difflib import SequenceMatcher

from entc_compiler.check.context import Context
from entc_compiler.check.expressions import check_condition
from entc_compiler.check.run_scopes import RunScopes
from entc_compiler.check.values import check_optional_string
from entc_compiler.diagnostics import Correction
from entc_compiler.ir.rules import CheckedLabel, CheckedTaxonomy
from entc_compiler.ir.values import Expression
from entc_compiler.language.scope import Scope
from entc_compiler.load.tree import ScalarNode
from entc_compiler.models.rules import LabelSpec, TaxonomySpec
from entc_compiler.util.text import find_closest_name, quote_value

MIN_TYPO_SIMILARITY = 0.9
"""The similarity ratio from which a new failure type is an error. It corresponds to about one differing character."""


def check_taxonomy(model: TaxonomySpec, context: Context) -> CheckedTaxonomy:
    """Check the taxonomy `model`."""
    scopes = RunScopes(model.world, context)
    checked = CheckedTaxonomy(str(model.taxonomy_id), model.taxonomy_id.span, scopes.world, scopes.evaluators)
    if scopes.is_world_unresolved:
        return checked
    scope = scopes.create_label_scope()
    for name, label in model.labels.items():
        if label.type:
            check_failure_type(label.type, context)
        if standard_label := context.get_standard_labels().get(name):
            if model.world:
                context.report.add_diagnostic(
                    "contradiction", name, "a standard label applies to every world; remove `world`"
                )
            label = standard_label.model_copy(update={key: getattr(label, key) for key in label.model_fields_set})
        checked.labels.append(_check_label(name, label, scope))
    if model.world:
        scopes.check_evaluator_compatibility(model.world)
    return checked


def check_failure_type(name: ScalarNode, context: Context) -> None:
    """Report `name` if it is a probable misspelling of a known failure type. Any other new name defines a type."""
    if name not in context.get_failure_types() and (suggestion := find_closest_name(name, context.get_failure_types())):
        hint = "if not, list it under a taxonomy's `types`"
        message = f"{quote_value(name)} is a new failure type; did you mean {quote_value(suggestion)}?\n{hint}"
        is_typo = SequenceMatcher(None, name, suggestion).ratio() >= MIN_TYPO_SIMILARITY
        context.report.add_diagnostic(
            "unknown-value", name, message, as_warning=not is_typo, correction=Correction(name, suggestion)
        )


def _check_label(name: ScalarNode, label: LabelSpec, scope: Scope) -> CheckedLabel:
    condition = None if label.when is None else check_condition(label.when, scope)
    return CheckedLabel(
        name=str(name),
        span=name.span,
        level=str(label.level or "other"),
        failure_type=str(label.type or ""),
        is_fallback=bool(label.fallback),
        condition=condition,
        diagnosis=check_optional_string(label.diagnosis, scope),
        repair=check_optional_string(label.repair, scope),
        required_problems=_find_required_problems(condition.node) if isinstance(condition, Expression) else [],
        tests_only_problems=isinstance(condition, Expression) and _tests_only_problems(condition.node),
    )


def _tests_only_problems(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
        return all(map(_tests_only_problems, node.values))
    return isinstance(node, ast.Compare) and bool(_find_required_problems(node))


def _find_required_problems(node: ast.expr) -> list[str]:
    """Return problems of which a stage must have one for the condition `node` to be true, or `[]` if unknown."""
    match node:
        case ast.BoolOp(op=ast.And(), values=[first_operand, *_]):
            return _find_required_problems(first_operand)
        case ast.BoolOp(op=ast.Or(), values=operands):
            alternatives = list(map(_find_required_problems, operands))
            return [problem for problems in alternatives for problem in problems] if all(alternatives) else []
        case ast.Compare(left=ast.Constant(value=str(problem)), ops=[ast.In()], comparators=[ast.Name(id="problems")]):
            return [problem]
    return []
