"""Generates the modules of evaluators, policies, taxonomies and gates."""

import ast
from collections.abc import Sequence

from entc_compiler.emit.names import mangle_definition
from entc_compiler.emit.nodes import (
    RUN,
    WORLD,
    Commented,
    make_bool_operation,
    make_call,
    make_constant,
    make_evaluator_reference,
    make_lambda,
    make_list,
    make_options,
)
from entc_compiler.emit.references import EVENT_PARAMETERS, translate_generated_key
from entc_compiler.emit.rendering import ModulePaths, render_module
from entc_compiler.emit.values import lower_commented, lower_value
from entc_compiler.emit.writer import CodeWriter
from entc_compiler.ir.corpus import CheckedGate
from entc_compiler.ir.rules import CheckedEvaluator, CheckedLabel, CheckedPolicy, CheckedTaxonomy, CheckedTrigger
from entc_compiler.ir.values import CheckedAssertion, Constant, Identifier, Value
from entc_compiler.source import Span


def emit_evaluator(evaluator: CheckedEvaluator, paths: ModulePaths) -> bytes:
    """Return the module that defines `evaluator` under the name that `get_evaluator_variable` returns."""
    return _render_assignment(get_evaluator_variable(evaluator), build_evaluator(evaluator), paths, evaluator.span)


def build_evaluator(evaluator: CheckedEvaluator) -> ast.expr:
    """Return the expression that constructs `evaluator`."""
    return make_call(
        "Evaluator",
        Commented(make_constant(evaluator.id), evaluator.span),
        trigger=_build_trigger(evaluator.trigger) if evaluator.trigger else None,
        when=_build_predicate(evaluator),
        **make_options(description=evaluator.description),
        judge=lower_commented(evaluator.rubric) or (make_constant(evaluator.judge) if evaluator.judge else None),
        **make_options(
            label=evaluator.label,
            is_monotonic=evaluator.is_monotonic,
            reads_state=evaluator.reads_state,
            tool_names=list(dict.fromkeys(tool.name for tool in evaluator.unverified_tools)),
        ),
    )


def get_evaluator_variable(evaluator: CheckedEvaluator) -> str:
    """Return the name of the variable that holds `evaluator` in its module."""
    return mangle_definition("evaluator", evaluator.id)


def emit_policy(policy: CheckedPolicy, paths: ModulePaths) -> bytes:
    """Return the module that defines `policy` under the name that `get_policy_variable` returns."""
    writer = CodeWriter()
    for evaluator in policy.inline_evaluators.values():
        writer.start_section()
        writer.write_statement(f"{get_evaluator_variable(evaluator)} = ", build_evaluator(evaluator))
    call = make_call(
        "Policy",
        Commented(make_constant(policy.id), policy.span),
        **make_options(description=policy.description),
        world=WORLD if policy.world else None,
        when=build_evaluator(policy.selector) if policy.selector else None,
        critical_error=_build_rules(policy.critical_errors),
        must_include=_build_rules(policy.must_include),
    )
    writer.start_section()
    writer.write_statement(f"{get_policy_variable(policy.id)} = ", call)
    return render_module(writer, paths, [policy.span])


def get_policy_variable(policy_id: str) -> str:
    """Return the name of the variable that holds the policy `policy_id` in its module."""
    return mangle_definition("policy", policy_id)


def emit_taxonomy(taxonomy: CheckedTaxonomy, paths: ModulePaths) -> bytes:
    """Return the module that defines the rules of `taxonomy` in the list `LABELS`."""
    world_id = taxonomy.world.id if taxonomy.world else None
    labels = make_list(_build_label(label, world_id) for label in taxonomy.labels)
    return _render_assignment("LABELS", labels, paths, taxonomy.span)


def emit_gate(gate: CheckedGate, paths: ModulePaths) -> bytes:
    """Return the module that defines `gate` as `GATE`."""
    call = make_call(
        "Gate",
        Commented(make_constant(gate.id), gate.span),
        **make_options(
            description=gate.description,
            cases=gate.case_patterns,
            tasks=gate.task_patterns,
            severity=gate.severities,
            business=gate.business_areas,
            policies=gate.policy_ids,
        ),
        require=make_list(map(_build_requirement, gate.requirements)),
    )
    return _render_assignment("GATE", call, paths, gate.span)


def _render_assignment(variable: str, value: ast.expr, paths: ModulePaths, origin_span: Span) -> bytes:
    writer = CodeWriter()
    writer.start_section()
    writer.write_statement(f"{variable} = ", value)
    return render_module(writer, paths, [origin_span])


def _build_rules(rules: Sequence[Identifier]) -> ast.expr | None:
    return make_list(Commented(make_evaluator_reference(rule.name), rule.span) for rule in rules) if rules else None


def _build_trigger(trigger: CheckedTrigger) -> ast.expr:
    return Commented(
        make_call("Trigger", **make_options(tools=list(trigger.tool_names), role=trigger.role)), trigger.span
    )


def _build_predicate(evaluator: CheckedEvaluator) -> ast.expr | None:
    parameters = ("run", *EVENT_PARAMETERS) if evaluator.trigger else ("run",)
    if evaluator.condition:
        return Commented(make_lambda(lower_value(evaluator.condition), *parameters), evaluator.condition.span)
    if not evaluator.mentions:
        return None
    response = ast.Attribute(ast.Name("event"), "text") if evaluator.trigger else ast.Attribute(RUN, "response")
    tests: list[ast.expr] = []
    for value in evaluator.mentions:
        lowered = lower_value(value)
        if value in evaluator.mentioned_keys:
            lowered = translate_generated_key(lowered, evaluator.mentioned_keys[value])
        tests.append(make_call("mentions", response, lowered))
    return Commented(make_lambda(make_bool_operation(ast.Or(), tests), *parameters), evaluator.mentions[0].span)


def _build_label(label: CheckedLabel, world_id: str | None) -> ast.expr:
    condition = None if label.tests_only_problems and not world_id else label.condition
    call = make_call(
        "Label",
        make_constant(label.name),
        level=make_constant(label.level),
        type=make_constant(label.failure_type),
        **({"when": _build_label_condition(condition, world_id)} if condition else {}),
        **make_options(needs=label.required_problems),
        diagnosis=_build_label_text(label.diagnosis),
        repair=_build_label_text(label.repair),
        **make_options(fallback=label.is_fallback),
    )
    return Commented(call, label.span)


def _build_label_condition(condition: Value, world_id: str | None) -> ast.expr:
    test = lower_value(condition)
    if world_id:
        task_world_id = ast.Attribute(ast.Attribute(ast.Attribute(RUN, "task"), "world"), "id")
        test = ast.BoolOp(ast.And(), [ast.Compare(task_world_id, [ast.Eq()], [make_constant(world_id)]), test])
    return Commented(make_lambda(test, "run"), condition.span)


def _build_label_text(text: Value | None) -> ast.expr:
    if text is None:
        return make_constant(None)
    if isinstance(text, Constant):
        return lower_value(text)
    return Commented(make_lambda(lower_value(text), "run"), text.span)


def _build_requirement(requirement: CheckedAssertion) -> ast.expr:
    test = make_lambda(lower_value(requirement.condition), "results")
    return Commented(make_call("Requirement", make_constant(requirement.text), test), requirement.condition.span)
