"""Where an expression can matter, as a formula over tables that no step changes.

`sum_{?y} [CONNECTED(?y, ?x) ^ running(?y)]` can be non-zero only on CONNECTED's tuples, so only
those are visited. A support may admit too many bindings, never too few.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Conditional,
    Constant,
    Expression,
    FluentRef,
    ObjectName,
    Operation,
    Operator,
    Parameter,
    Variable,
    walk,
)

Term = Variable | ObjectName


@dataclass(frozen=True)
class Listed:
    """The tuple is in the fluent's table."""

    fluent: str
    arguments: tuple[Term, ...]


@dataclass(frozen=True)
class Same:
    arguments: tuple[Term, ...]


@dataclass(frozen=True)
class All:
    parts: tuple[Support, ...] = ()


@dataclass(frozen=True)
class Either:
    parts: tuple[Support, ...] = ()


@dataclass(frozen=True)
class Some:
    parameters: tuple[Parameter, ...]
    body: Support


Support = Listed | Same | All | Either | Some

EVERYWHERE = All()
NOWHERE = Either()


def plain_terms(arguments: Iterable[Expression]) -> tuple[Term, ...] | None:
    """The arguments, if each is a variable or an object and not a fluent's value."""
    given = tuple(arguments)
    terms = tuple(argument for argument in given if isinstance(argument, Term))
    return terms if len(terms) == len(given) else None


def variables_of(support: Support) -> set[str]:
    match support:
        case Listed(_, arguments) | Same(arguments):
            return {term.name for term in arguments if isinstance(term, Variable)}
        case All(parts) | Either(parts):
            return set().union(*map(variables_of, parts))
        case Some(parameters, body):
            return variables_of(body) - {parameter.name for parameter in parameters}


def _joined(kind: type[All] | type[Either], parts: Iterable[Support]) -> Support:
    absorbing = NOWHERE if kind is All else EVERYWHERE
    flat: dict[Support, None] = {}
    for part in parts:
        if part == absorbing:
            return absorbing
        same_kind = isinstance(part, All | Either) and type(part) is kind
        flat |= dict.fromkeys(part.parts if same_kind else [part])  # type: ignore[union-attr]
    return next(iter(flat)) if len(flat) == 1 else kind(tuple(flat))


@dataclass(frozen=True)
class Supports:
    """`sparse` names the fluents that are zero outside their tables."""

    sparse: Collection[str]

    def of_body(self, aggregator: Aggregator, body: Expression) -> Support:
        """Where the body can change the aggregate."""
        match aggregator:
            case Aggregator.SUM | Aggregator.EXISTS:
                return self.unlike(body, 0)
            case Aggregator.FORALL | Aggregator.PRODUCT:
                return self.unlike(body, 1)
        return EVERYWHERE

    def unlike(self, expression: Expression, value: int) -> Support:
        """Where the expression can differ from `value`, which is 0 or 1."""

        def each(kind: type[All] | type[Either], operands: Iterable[Expression]) -> Support:
            return _joined(kind, (self.unlike(operand, value) for operand in operands))

        match expression, value:
            case Constant(constant), _:
                return NOWHERE if constant == value else EVERYWHERE
            case FluentRef(name, arguments), 0 if name in self.sparse:
                terms = plain_terms(arguments)
                return EVERYWHERE if terms is None else Listed(name, terms)
            case (Operation(Operator.EQUAL, pair), 0) | (Operation(Operator.UNEQUAL, pair), 1):
                terms = plain_terms(pair)
                return EVERYWHERE if terms is None else Same(terms)
            case Operation(Operator.NOT, (operand,)), _:
                return self.unlike(operand, 1 - value)
            case (Operation(Operator.AND | Operator.MULTIPLY, operands), 0) | (
                Operation(Operator.OR, operands),
                1,
            ):
                return each(All, operands)
            case (Operation(Operator.AND | Operator.MULTIPLY, operands), 1) | (
                Operation(
                    Operator.OR | Operator.ADD | Operator.SUBTRACT | Operator.NEGATE, operands
                ),
                0,
            ):
                return each(Either, operands)
            case (
                (Operation(Operator.DIVIDE, (operand, _)), 0)
                | (Operation(Operator.ADD | Operator.SUBTRACT, (Constant(1), operand)), 1)
                | (Operation(Operator.POW, (_, operand)), 1)
            ):
                return self.unlike(operand, 0)
            case Conditional(condition, then, otherwise), _:
                taken = self.unlike(then, value), self.unlike(otherwise, value)
                if EVERYWHERE not in taken and NOWHERE not in taken:
                    return _joined(Either, taken)
                if NOWHERE not in taken and any(
                    isinstance(n, Conditional) for n in walk(condition)
                ):
                    # Reading both sides of conditions within conditions takes exponential time.
                    return EVERYWHERE
                # Only here is the condition worth its cost, and only its needed sides are read.
                sides = (
                    _joined(All, (self.unlike(condition, side), branch))
                    for side, branch in enumerate(taken)
                    if branch != NOWHERE
                )
                return EVERYWHERE if taken[0] == taken[1] == EVERYWHERE else _joined(Either, sides)
            case (Aggregation(Aggregator.EXISTS | Aggregator.SUM, parameters, body), 0) | (
                Aggregation(Aggregator.FORALL | Aggregator.PRODUCT, parameters, body),
                1,
            ):
                inner = self.unlike(body, value)
                return inner if inner in (EVERYWHERE, NOWHERE) else Some(parameters, inner)
        return EVERYWHERE
