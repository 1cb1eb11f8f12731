"""The bounds that comparisons put on numeric actions, as expressions."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from relplan.compiler.passes import combine
from relplan.model.expressions import (
    Conditional,
    Constant,
    Expression,
    FluentRef,
    Operation,
    Operator,
)

# For each comparison: the sign that turns it into "at most", and whether it is strict.
_COMPARISONS = {
    Operator.AT_MOST: (1, False),
    Operator.LESS: (1, True),
    Operator.AT_LEAST: (-1, False),
    Operator.GREATER: (-1, True),
}
NO_LIMIT = Constant(math.inf)


class Bound(NamedTuple):
    """`sign * action` is at most `limit`. An `exact` bound says all that its comparison does."""

    action: FluentRef
    sign: int
    limit: Expression
    strict: bool
    exact: bool

    def highest(self, whole: bool) -> Expression:
        """The highest value that `sign * action` may take."""
        if whole and self.strict:
            return _apply(Operator.SUBTRACT, _apply(Operator.CEIL, self.limit), Constant(1))
        if whole:
            return _apply(Operator.FLOOR, self.limit)
        if not self.strict:
            return self.limit
        size = _apply(Operator.MIN, _apply(Operator.ABS, self.limit), Constant(sys.float_info.max))
        step = _apply(Operator.MULTIPLY, size, Constant(sys.float_info.epsilon))
        step = _apply(Operator.MAX, step, Constant(sys.float_info.min))
        return _apply(Operator.SUBTRACT, self.limit, step)


def bounds_in(condition: Expression, acts: Callable[[Expression], bool]) -> list[Bound]:
    """What a comparison says of the one fluent in it that `acts`, if it can be solved for it."""
    if not isinstance(condition, Operation) or condition.operator not in _COMPARISONS:
        return []
    sign, strict = _COMPARISONS[condition.operator]
    side, limit = condition.operands
    if acts(limit):
        side, limit, sign = limit, side, -sign
    if acts(limit) or not acts(side):
        return []
    solved = _solve(side, sign, _signed(sign, limit), acts)
    return [Bound(*parts, strict, isinstance(side, FluentRef)) for parts in solved]


def _solve(
    side: Expression, sign: int, limit: Expression, acts: Callable[[Expression], bool]
) -> Iterator[tuple[FluentRef, int, Expression]]:
    """Solves `sign * side <= limit`."""
    if isinstance(side, FluentRef) and not any(map(acts, side.arguments)):
        yield side, sign, limit
    if not isinstance(side, Operation) or sum(map(acts, side.operands)) != 1:
        return
    *others, inner = sorted(side.operands, key=acts)
    is_first = inner is side.operands[0]
    match side.operator:
        case Operator.NEGATE:
            yield from _solve(inner, -sign, limit, acts)
        case Operator.ABS if sign > 0:
            yield from _solve(inner, 1, limit, acts)
            yield from _solve(inner, -1, limit, acts)
        case Operator.ADD | Operator.SUBTRACT:
            subtracts = side.operator is Operator.SUBTRACT
            rest = _signed(-sign if subtracts and is_first else sign, combine(Operator.ADD, others))
            turned = -sign if subtracts and not is_first else sign
            yield from _solve(inner, turned, _apply(Operator.SUBTRACT, limit, rest), acts)
        case Operator.MULTIPLY:
            factor = combine(Operator.MULTIPLY, others)
            for turn in 1, -1:
                size = _signed(turn, factor)
                applies = _apply(Operator.GREATER, size, Constant(0))
                scaled = Conditional(applies, _apply(Operator.DIVIDE, limit, size), NO_LIMIT)
                yield from _solve(inner, sign * turn, scaled, acts)


def _signed(sign: int, expression: Expression) -> Expression:
    return expression if sign > 0 else _apply(Operator.NEGATE, expression)


def _apply(operator: Operator, *operands: Expression) -> Expression:
    return Operation(operator, operands)
