"""The operands for which functions and distributions are defined."""

from __future__ import annotations

import sys
from typing import NamedTuple

from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Constant,
    DiscreteDraw,
    Distribution,
    Draw,
    Expression,
    MatrixOperation,
    Operation,
    Operator,
    Switch,
    walk,
)

# Rounding may push a probability this far outside 0 to 1.
PROBABILITY_SLACK = 1e-9
# Authors write thirds as 0.33333.
TOTAL_SLACK = 2e-5


class Range(NamedTuple):
    operand: str
    lowest: float = -sys.float_info.max
    highest: float = sys.float_info.max
    wording: str = "a finite number"
    is_whole: bool = False

    def cause(self, distribution: Distribution) -> str:
        return f"{distribution.value}'s {self.operand} is {{value}}, and must be {self.wording}"


def _positive(operand: str) -> Range:
    return Range(operand, sys.float_info.min, wording="finite and above 0")


def _nonnegative(operand: str) -> Range:
    return Range(operand, 0.0, wording="finite and at least 0")


_PROBABILITY = Range("probability", -PROBABILITY_SLACK, 1 + PROBABILITY_SLACK, "from 0 to 1")
_CHANCE = Range("probability", sys.float_info.min, 1.0, "above 0 and at most 1")
_SHAPE_AND_SCALE = _positive("shape"), _positive("scale")
_LOCATION_AND_SCALE = Range("location"), _positive("scale")
_TWO_SHAPES = _positive("first shape"), _positive("second shape")

OPERAND_RANGES: dict[Distribution, tuple[Range, ...]] = {
    Distribution.BERNOULLI: (_PROBABILITY,),
    Distribution.UNIFORM: (
        Range("lower bound"),
        Range("upper bound", wording="finite and at least its lower bound"),
    ),
    Distribution.NORMAL: (Range("mean"), _nonnegative("variance")),
    Distribution.EXPONENTIAL: (_positive("mean"),),
    Distribution.WEIBULL: _SHAPE_AND_SCALE,
    Distribution.GAMMA: _SHAPE_AND_SCALE,
    Distribution.POISSON: (_nonnegative("rate"),),
    Distribution.BINOMIAL: (
        Range("count", 0, wording="a whole number from 0", is_whole=True),
        _PROBABILITY,
    ),
    Distribution.NEGATIVE_BINOMIAL: (_positive("count"), _CHANCE),
    Distribution.BETA: _TWO_SHAPES,
    Distribution.GEOMETRIC: (_CHANCE,),
    Distribution.PARETO: _SHAPE_AND_SCALE,
    Distribution.STUDENT: (_positive("degrees of freedom"),),
    Distribution.GUMBEL: _LOCATION_AND_SCALE,
    Distribution.LAPLACE: _LOCATION_AND_SCALE,
    Distribution.CAUCHY: _LOCATION_AND_SCALE,
    Distribution.GOMPERTZ: _SHAPE_AND_SCALE,
    Distribution.CHI_SQUARE: (_positive("degrees of freedom"),),
    Distribution.KUMARASWAMY: _TWO_SHAPES,
}

DIVISIONS = (Operator.DIVIDE, Operator.DIV, Operator.MOD, Operator.FMOD)
_PARTIAL = (Operator.SQRT, Operator.LN, Operator.LOG, Operator.ACOS, Operator.ASIN, Operator.POW)


def fault_of(operation: Operation) -> str | None:
    """What can go wrong in this operation itself, if anything."""
    last = operation.operands[-1]
    constant = last.value if isinstance(last, Constant) else None
    if operation.operator in DIVISIONS:
        return None if constant else "{value} is divided by zero"
    if operation.operator is Operator.POW and constant is not None and constant % 1 == 0:
        return None
    if operation.operator in _PARTIAL:
        return f"{operation.operator.value} is not defined at {{value}}"
    return None


def is_random(expression: Expression) -> bool:
    picks = Aggregator.DISCRETE, Aggregator.UNNORMALISED_DISCRETE
    return any(
        isinstance(node, Draw | DiscreteDraw)
        or (isinstance(node, Aggregation) and node.aggregator in picks)
        for node in walk(expression)
    )


def may_fault(expression: Expression) -> bool:
    return is_random(expression) or any(
        (isinstance(node, Operation) and fault_of(node) is not None)
        or (isinstance(node, Switch) and node.default is None)
        or isinstance(node, MatrixOperation)
        for node in walk(expression)
    )
