"""Models as RDDL text, which reads back as an equal model."""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import Decimal

from relplan.model.expressions import (
    Aggregation,
    Conditional,
    Constant,
    DiscreteDraw,
    Draw,
    Expression,
    FluentRef,
    MatrixOperation,
    MatrixOperator,
    ObjectName,
    Operation,
    Operator,
    Parameter,
    Switch,
    Variable,
)
from relplan.model.problem import Cpf, Domain, Fact, Fluent, Instance, Kind, Value, ground_name

# How tightly each infix operator binds. All associate to the left.
PRECEDENCE = {
    Operator(spelling): level
    for level, spellings in enumerate(("<=>", "=>", "|", "^", "== ~= < <= > >=", "+ -", "* /"), 1)
    for spelling in spellings.split()
}
N_ARY = frozenset({Operator.AND, Operator.OR, Operator.ADD, Operator.MULTIPLY})
_PREFIXES = {Operator.NOT: "~", Operator.NEGATE: "-"}
_GREEDY, _TIGHTEST = 0, 8
_INDENT = "    "


def print_value(value: Value) -> str:
    """Numbers have no exponent, which other RDDL readers refuse."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    if math.isinf(value):
        return "pos-inf" if value > 0 else "neg-inf"
    digits = format(Decimal(str(value)), "f")
    return digits if "." in digits else f"{digits}.0"


def print_expression(expression: Expression) -> str:
    match expression:
        case Constant(value):
            return print_value(value)
        case Variable(name):
            return name
        case ObjectName(name):
            return name if name.startswith("@") else f"${name}"
        case FluentRef(name, arguments, primed):
            return ground_name(name + "'" * primed, tuple(map(print_expression, arguments)))
        case Operation():
            return _operation(expression)
        case Conditional(condition, then, otherwise):
            start = f"if ({print_expression(condition)}) then {_operand(then, _GREEDY + 1)}"
            return f"{start} else {print_expression(otherwise)}"
        case Switch(subject, labels, results, default):
            cases = [f"case {case}" for case in _cases(labels, results)]
            cases += [] if default is None else [f"default : {print_expression(default)}"]
            return f"switch ({print_expression(subject)}) {{{', '.join(cases)}}}"
        case Aggregation(aggregator, parameters, body):
            return _binder(aggregator.value, parameters, body)
        case Draw(distribution, operands):
            return f"{distribution.value}({_listed(operands)})"
        case DiscreteDraw(type_name, labels, weights, rest, normalised):
            cases = _cases(labels, weights)
            cases += [] if rest is None else [f"{print_expression(rest)} : otherwise"]
            return f"{'' if normalised else 'Unnorm'}Discrete({type_name}, {', '.join(cases)})"
        case MatrixOperation(operator, row, column, body):
            if operator is MatrixOperator.DETERMINANT:
                return _binder(operator.value, (row, column), body)
            return f"{operator.value}[row={row.name}, col={column.name}][{print_expression(body)}]"


def _listed(expressions: Iterable[Expression]) -> str:
    return ", ".join(map(print_expression, expressions))


def _cases(labels: Iterable[Expression], results: Iterable[Expression]) -> list[str]:
    pairs = zip(labels, results, strict=True)
    return [f"{print_expression(label)} : {print_expression(result)}" for label, result in pairs]


def _binder(name: str, parameters: Iterable[Parameter], body: Expression) -> str:
    variables = ", ".join(f"{variable} : {type_name}" for variable, type_name in parameters)
    return f"{name}_{{{variables}}} [{print_expression(body)}]"


def _operation(operation: Operation) -> str:
    operator, (first, *others) = operation.operator, operation.operands
    if operator in _PREFIXES:
        return _PREFIXES[operator] + _operand(first, _TIGHTEST)
    if operator not in PRECEDENCE:
        return f"{operator.value}[{_listed(operation.operands)}]"
    level = PRECEDENCE[operator]
    would_merge = operator in N_ARY and isinstance(first, Operation) and first.operator is operator
    parts = [_operand(first, level + would_merge), *(_operand(each, level + 1) for each in others)]
    return f" {operator.value} ".join(parts)


def _operand(expression: Expression, at_least: int) -> str:
    """In brackets, unless it binds at least so tightly."""
    match expression:
        case Conditional() | Aggregation() | MatrixOperation(MatrixOperator.DETERMINANT):
            level = _GREEDY
        case Operation(operator):
            level = PRECEDENCE.get(operator, _TIGHTEST)
        case _:
            level = _TIGHTEST
    text = print_expression(expression)
    return text if level >= at_least else f"({text})"


def print_domain(domain: Domain) -> str:
    types = (
        f"{each.name} : " + (_braced(each.values) if each.values else each.parent or "object")
        for each in domain.types
    )
    return _block(
        f"domain {domain.name}",
        *_section("types", types),
        *_section("pvariables", map(_declaration, domain.fluents)),
        *_section("cpfs", (_definition(cpf, domain) for cpf in domain.cpfs)),
        f"reward = {print_expression(domain.reward)};",
        *_section("action-preconditions", map(print_expression, domain.preconditions)),
        *_section("state-invariants", map(print_expression, domain.invariants)),
        *_section("termination", map(print_expression, domain.terminations)),
    )


def _declaration(fluent: Fluent) -> str:
    default = [] if fluent.default is None else [f"default = {print_value(fluent.default)}"]
    details = _braced([fluent.kind.value, fluent.range, *default])
    return f"{ground_name(fluent.name, fluent.parameters)} : {details}"


def _definition(cpf: Cpf, domain: Domain) -> str:
    prime = "'" * (domain.fluent_named[cpf.fluent].kind is Kind.STATE)
    return f"{ground_name(cpf.fluent + prime, cpf.variables)} = {print_expression(cpf.body)}"


def print_instance(instance: Instance) -> str:
    """A `non-fluents` block and an `instance` block, as the competitions' files have."""
    objects = (f"{name} : {_braced(names)}" for name, names in instance.objects.items() if names)
    limit = math.inf if instance.max_actions is None else instance.max_actions
    horizon = str(instance.horizon)
    if instance.terminations:
        ends = instance.terminations
        either = ends[0] if len(ends) == 1 else Operation(Operator.OR, ends)
        horizon = f"terminate-when ({print_expression(either)})"
    facts = _block(
        f"non-fluents nf_{instance.name}",
        f"domain = {instance.domain};",
        *_section("objects", objects),
        *_section("non-fluents", map(_fact, instance.non_fluents)),
    )
    start = _block(
        f"instance {instance.name}",
        f"domain = {instance.domain};",
        f"non-fluents = nf_{instance.name};",
        *_section("init-state", map(_fact, instance.initial_state)),
        f"max-nondef-actions = {print_value(limit)};",
        f"horizon = {horizon};",
        f"discount = {print_value(float(instance.discount))};",
    )
    return f"{facts}\n{start}"


def _fact(fact: Fact) -> str:
    name = ground_name(fact.fluent, fact.arguments)
    return name if fact.value is True else f"{name} = {print_value(fact.value)}"


def _braced(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"


def _section(name: str, statements: Iterable[str]) -> list[str]:
    """No lines if there are no statements: other readers refuse an empty section."""
    lines = [f"{_INDENT}{statement};" for statement in statements]
    return [f"{name} {{", *lines, "};"] if lines else []


def _block(heading: str, *lines: str) -> str:
    return "\n".join([f"{heading} {{", *(_INDENT + line for line in lines), "}\n"])
