"""The range of an expression: `bool`, `int`, `real`, or the name of a type."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Conditional,
    Constant,
    DiscreteDraw,
    Distribution,
    Draw,
    Expression,
    FluentRef,
    MatrixOperation,
    ObjectName,
    Operation,
    Operator,
    Switch,
    Variable,
)
from relplan.model.problem import PRIMITIVE_RANGES, Domain

LOGICAL = frozenset(map(Operator, ("<=>", "=>", "|", "^", "~")))
COMPARISONS = frozenset(map(Operator, ("==", "~=", "<", "<=", ">", ">=")))
QUANTIFIERS = frozenset({Aggregator.EXISTS, Aggregator.FORALL})
# These give one of the objects that their variable runs over.
SELECTORS = frozenset(map(Aggregator, ("argmin", "argmax", "Discrete", "UnnormDiscrete")))

_WHOLE = frozenset(map(Operator, ("sgn", "round", "floor", "ceil", "div", "mod")))
_WHOLE_IF_OPERANDS_ARE = frozenset(map(Operator, ("+", "-", "*", "unary -", "abs", "min", "max")))
_COUNTS = frozenset(map(Distribution, ("Poisson", "Binomial", "NegativeBinomial", "Geometric")))


def range_of(expression: Expression, scope: Mapping[str, str], domain: Domain) -> str:
    """The range of a checked expression. `scope` gives each free variable's type.

    An object named outright has the range `object`, because only an instance knows its type.
    """
    match expression:
        case Variable(name):
            return scope[name]
        case ObjectName(name):
            return next((enum.name for enum in domain.types if name in enum.values), "object")
        case FluentRef(name):
            return domain.fluent_named[name].range
        case Conditional(_, then, otherwise):
            parts = [then, otherwise]
        case Switch(_, _, results, default):
            parts = [*results] if default is None else [*results, default]
        case Aggregation(aggregator, parameters, body) if aggregator not in QUANTIFIERS:
            parts, scope = [body], {**scope, **dict(parameters)}
        case Operation(operator, operands) if operator in _WHOLE_IF_OPERANDS_ARE:
            parts = [*operands]
        case Draw(Distribution.KRON_DELTA, operands):
            parts = [*operands]
        case _:
            parts = []
    ranges = [range_of(part, scope, domain) for part in parts]
    if isinstance(expression, Conditional | Switch):
        return common_range(ranges, domain) or "object"
    return range_from_operands(expression, ranges)


def range_from_operands(expression: Expression, operands: Sequence[str]) -> str:
    """The range of a constant, operation, aggregation or draw, given those of its operands."""
    number = "real" if "real" in operands else "int"
    match expression:
        case Constant(value):
            return {bool: "bool", int: "int"}.get(type(value), "real")
        case Operation(operator) if operator in LOGICAL or operator in COMPARISONS:
            return "bool"
        case Operation(operator) if operator in _WHOLE_IF_OPERANDS_ARE:
            return number
        case Operation(operator):
            return "int" if operator in _WHOLE else "real"
        case Aggregation(aggregator) if aggregator in QUANTIFIERS:
            return "bool"
        case Aggregation(aggregator, parameters) if aggregator in SELECTORS:
            return parameters[0].type
        case Aggregation(aggregator):
            return "real" if aggregator is Aggregator.AVERAGE else number
        case Draw(Distribution.KRON_DELTA):
            return operands[0]
        case Draw(Distribution.BERNOULLI):
            return "bool"
        case Draw(distribution):
            return "int" if distribution in _COUNTS else "real"
        case DiscreteDraw(type_name):
            return type_name
    assert isinstance(expression, MatrixOperation)
    return "real"


def widenings(range_: str, domain: Domain) -> Iterator[str]:
    """`range_`, then each wider range that holds its values, narrowest first."""
    if range_ in PRIMITIVE_RANGES:
        yield from PRIMITIVE_RANGES[PRIMITIVE_RANGES.index(range_) :]
        return
    while range_ != "object":
        yield range_
        declared = next((each for each in domain.types if each.name == range_), None)
        if declared is None or declared.values:
            return
        range_ = declared.parent or "object"
    yield "object"


def fits(range_: str, wanted: str, domain: Domain) -> bool:
    """Whether every value of `range_` may stand where a value of `wanted` is needed."""
    return range_ == wanted or wanted in widenings(range_, domain)


def common_range(ranges: Iterable[str], domain: Domain) -> str | None:
    """The narrowest range that holds all of `ranges`, if one does."""
    first, *others = dict.fromkeys(ranges)
    candidates = widenings(first, domain)
    return next((each for each in candidates if all(fits(o, each, domain) for o in others)), None)
