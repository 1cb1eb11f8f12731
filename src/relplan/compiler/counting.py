"""Finding counts, which are the cheapest sums, and probabilities that depend on one count alone."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from relplan.compiler import plan
from relplan.compiler.passes import combine, free_variables
from relplan.compiler.ranges import is_random, may_fault
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Constant,
    Expression,
    Operation,
    Operator,
)
from relplan.model.problem import Domain
from relplan.model.ranges import range_of


class _Term(NamedTuple):
    """A product of numbers that have no variable, and of conditions."""

    weights: tuple[Expression, ...]
    conditions: tuple[Expression, ...]


def is_condition(expression: Expression, domain: Domain) -> bool:
    scope = dict.fromkeys(free_variables(expression), "object")
    return range_of(expression, scope, domain) == "bool"


def as_counts(aggregation: Aggregation, domain: Domain) -> Expression | None:
    """A sum such as `sum [a(?x) - COST * b(?x)]` as `[sum a(?x)] + -1 * COST * [sum b(?x)]`."""
    body = aggregation.body
    if aggregation.aggregator is not Aggregator.SUM or is_condition(body, domain):
        return None
    if may_fault(body) or (terms := _terms(body, domain)) is None:
        return None
    products = []
    for weights, conditions in terms:
        condition = combine(Operator.AND, conditions)
        count = Aggregation(Aggregator.SUM, aggregation.parameters, condition, at=aggregation.at)
        products.append(combine(Operator.MULTIPLY, (*weights, count)))
    return combine(Operator.ADD, products)


def factored(aggregation: Aggregation) -> Expression | None:
    """`sum_{c, i} [a(c, i) * b(p, i)]` as `sum_{i} [b(p, i) * sum_{c} a(c, i)]`.

    The inner sum is the same for every `p`, so it is computed once.
    """
    body, own = aggregation.body, {parameter.name for parameter in aggregation.parameters}
    is_product = isinstance(body, Operation) and body.operator in (Operator.AND, Operator.MULTIPLY)
    if aggregation.aggregator is not Aggregator.SUM or len(own) < 2 or not is_product:
        return None
    assert isinstance(body, Operation)
    if free_variables(body) <= own or may_fault(body) or is_random(body):
        return None
    for parameter in aggregation.parameters:
        inner = [part for part in body.operands if parameter.name in free_variables(part)]
        if inner and all(free_variables(part) <= own for part in inner):
            outer = (part for part in body.operands if part not in inner)
            total = replace(
                aggregation, parameters=(parameter,), body=combine(body.operator, inner)
            )
            product = Operation(Operator.MULTIPLY, (combine(body.operator, outer), total))
            others = tuple(each for each in aggregation.parameters if each != parameter)
            return replace(aggregation, parameters=others, body=product)
    return None


def _terms(expression: Expression, domain: Domain) -> list[_Term] | None:
    if is_condition(expression, domain):
        return [_Term((), (expression,))]
    if not free_variables(expression):
        return [_Term((expression,), ())]
    if not (isinstance(expression, Operation) and expression.operator in _LINEAR):
        return None
    parts = []
    for operand in expression.operands:
        if (part := _terms(operand, domain)) is None:
            return None
        parts.append(part)
    if expression.operator in (Operator.SUBTRACT, Operator.NEGATE):
        parts[-1] = [term._replace(weights=(Constant(-1), *term.weights)) for term in parts[-1]]
    terms = [term for part in parts for term in part]
    if expression.operator is not Operator.MULTIPLY:
        return terms
    if len(terms) > len(parts):
        return None
    weights = tuple(weight for term in terms for weight in term.weights)
    return [_Term(weights, tuple(condition for term in terms for condition in term.conditions))]


_LINEAR = (Operator.ADD, Operator.SUBTRACT, Operator.NEGATE, Operator.MULTIPLY)


def only_count(code: plan.Code) -> plan.Code | None:
    """The count through which alone the code depends on the episode, if there is one."""
    inputs, pending = set(), [code]
    while pending:
        part = pending.pop()
        if isinstance(part, plan.Load | plan.Reduce | plan.Sample | plan.Pick):
            if plan.varies(part):
                inputs.add(part)
        else:
            pending.extend(plan.children(part))
    match list(inputs):
        case [plan.Load(is_count=True) | plan.Reduce(is_count=True) as count]:
            # It will be computed first, outside any branch that guards it.
            return None if any(map(plan.has_fault, plan.parts(count))) else count
    return None
