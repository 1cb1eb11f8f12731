"""Rewrites that bring an expression to the small form that the rest of the compiler reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Constant,
    Distribution,
    Draw,
    Expression,
    FluentRef,
    MatrixOperation,
    MatrixOperator,
    Operation,
    Operator,
    Parameter,
    Variable,
    children,
    map_children,
    walk,
)
from relplan.model.problem import Domain, Kind

# No RDDL name has this character, so a renamed variable clashes with none.
RENAMED = "#"


def normalise(expression: Expression, bound: Iterable[str] = ()) -> Expression:
    return remove_sugar(rename_shadows(expression, {name: name for name in bound}))


def rename_shadows(expression: Expression, names: Mapping[str, str]) -> Expression:
    """Rename free variables by `names`, and give each inner variable a name not yet in scope."""
    if isinstance(expression, Variable):
        return replace(expression, name=names[expression.name])
    inner = dict(names)
    for parameter in _bound_by(expression):
        name = parameter.name
        while name in inner.values():
            name += RENAMED
        # The shadowed variable is still in scope for whoever made `names`.
        inner[f"{RENAMED}{len(inner)}"] = inner.get(parameter.name, name)
        inner[parameter.name] = name

    def renamed(parameter: Parameter) -> Parameter:
        return Parameter(inner[parameter.name], parameter.type)

    if isinstance(expression, Aggregation):
        expression = replace(expression, parameters=tuple(map(renamed, expression.parameters)))
    elif isinstance(expression, MatrixOperation):
        row, column = renamed(expression.row), renamed(expression.column)
        expression = replace(expression, row=row, column=column)
    return map_children(expression, lambda child: rename_shadows(child, inner))


def remove_sugar(expression: Expression) -> Expression:
    """Spell out implication, averages and the two deterministic distributions."""
    expression = map_children(expression, remove_sugar)
    at = expression.at
    match expression:
        case Operation(Operator.IMPLIES, (premise, conclusion)):
            return Operation(Operator.OR, (negation(premise), conclusion), at=at)
        case Draw(Distribution.KRON_DELTA | Distribution.DIRAC_DELTA, (value,)):
            return value
        case Aggregation(Aggregator.AVERAGE, parameters, body):
            total = Aggregation(Aggregator.SUM, parameters, body, at=at)
            count = Aggregation(Aggregator.SUM, parameters, Constant(True), at=at)
            return Operation(Operator.DIVIDE, (total, count), at=at)
    return expression


def in_next_state(expression: Expression, domain: Domain) -> Expression:
    """The same condition, read after the step."""
    expression = map_children(expression, lambda child: in_next_state(child, domain))
    if isinstance(expression, FluentRef):
        return replace(expression, primed=domain.fluent_named[expression.name].kind in _PRIMABLE)
    return expression


_PRIMABLE = (Kind.STATE, Kind.DERIVED)


def negation(expression: Expression) -> Expression:
    return Operation(Operator.NOT, (expression,), at=expression.at)


def combine(operator: Operator, operands: Iterable[Expression]) -> Expression:
    """AND, OR or ADD of any number of operands."""
    parts = tuple(operands)
    if not parts:
        return Constant(operator is Operator.AND)
    return parts[0] if len(parts) == 1 else Operation(operator, parts)


def aggregate(
    aggregator: Aggregator, parameters: Iterable[Parameter], body: Expression
) -> Expression:
    bound = tuple(parameters)
    return Aggregation(aggregator, bound, body) if bound else body


def free_variables(expression: Expression) -> set[str]:
    if isinstance(expression, Variable):
        return {expression.name}
    free = set().union(*map(free_variables, children(expression)))
    if isinstance(expression, MatrixOperation):
        free |= {expression.row.name, expression.column.name}
    return free - {parameter.name for parameter in _bound_by(expression)}


def fluents_read(expression: Expression) -> set[str]:
    return {node.name for node in walk(expression) if isinstance(node, FluentRef)}


def _bound_by(expression: Expression) -> tuple[Parameter, ...]:
    match expression:
        case Aggregation(_, parameters):
            return parameters
        case MatrixOperation(MatrixOperator.DETERMINANT, row, column):
            return row, column
    return ()
