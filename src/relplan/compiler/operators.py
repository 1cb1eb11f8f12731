"""What each operator and function computes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from relplan.compiler.lanes import BIT, LONG, REAL, Value
from relplan.model.expressions import Operator

# Adding this rounds a real to an integer, and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2**52
# ln 2 in two parts, the first with enough trailing zeros to multiply exactly.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
_EXP_TERMS = 14
_EXP_RANGE = -708.0, 709.4


def exp(x: Value) -> Value:
    """A Taylor series around the nearest multiple of ln 2, since libm's exp is not SIMD."""
    lanes, x = x.lanes, x.to(REAL)
    shifted = lanes.intrinsic("fmuladd", x, 1 / math.log(2), _ROUNDER)
    power = shifted - _ROUNDER
    rest = lanes.intrinsic("fmuladd", power, -_LN2_HIGH, x)
    rest = lanes.intrinsic("fmuladd", power, -_LN2_LOW, rest)
    series = lanes.constant(1 / math.factorial(_EXP_TERMS - 1))
    for order in reversed(range(_EXP_TERMS - 1)):
        series = lanes.intrinsic("fmuladd", series, rest, 1 / math.factorial(order))
    exponent = (shifted.by("bitcast", shifted.shaped(LONG)) + 1023).combine("shl", 52)
    result = series * exponent.by("bitcast", shifted.raw.type)
    return (x < _EXP_RANGE[0]).choose(0.0, (x > _EXP_RANGE[1]).choose(math.inf, result))


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda x: x.lanes.intrinsic(name, x)


def _from_libm(name: str) -> Callable[..., Value]:
    return lambda *operands: operands[0].lanes.from_libm(name, *operands)


def _comparison(relation: str) -> Callable[..., Value]:
    return lambda left, right: left.compare(relation, right)


floor, sqrt, absolute = map(_intrinsic, ("floor", "sqrt", "fabs"))
ln, ln1p, power, cos, tan = map(_from_libm, ("log", "log1p", "pow", "cos", "tan"))


def minimum(left: Value, right: Value) -> Value:
    """A NaN on either side is kept, so that it is reported."""
    return ((left < right) | left.is_nan()).choose(left, right)


def maximum(left: Value, right: Value) -> Value:
    return ((left > right) | left.is_nan()).choose(left, right)


def _remainder(left: Value, right: Value) -> Value:
    """It has the divisor's sign."""
    rest = left.lanes.from_libm("fmod", left, right)
    return (rest * right < 0).choose(rest + right, rest)


OPERATIONS: dict[Operator, Callable[..., Value]] = {
    Operator.EQUIVALENT: lambda left, right: left.to(BIT).compare("==", right.to(BIT)),
    Operator.NOT: lambda x: ~x,
    Operator.EQUAL: _comparison("=="),
    Operator.UNEQUAL: _comparison("!="),
    Operator.LESS: _comparison("<"),
    Operator.AT_MOST: _comparison("<="),
    Operator.GREATER: _comparison(">"),
    Operator.AT_LEAST: _comparison(">="),
    Operator.ADD: lambda *terms: functools.reduce(Value.__add__, terms),
    Operator.SUBTRACT: Value.__sub__,
    Operator.MULTIPLY: lambda *factors: functools.reduce(Value.__mul__, factors),
    Operator.DIVIDE: Value.__truediv__,
    Operator.NEGATE: Value.__neg__,
    Operator.ABS: absolute,
    Operator.SGN: lambda x: (x > 0) - (x < 0),
    Operator.ROUND: _intrinsic("rint"),
    Operator.FLOOR: floor,
    Operator.CEIL: _intrinsic("ceil"),
    Operator.COS: cos,
    Operator.SIN: _from_libm("sin"),
    Operator.TAN: tan,
    Operator.ACOS: _from_libm("acos"),
    Operator.ASIN: _from_libm("asin"),
    Operator.ATAN: _from_libm("atan"),
    Operator.COSH: _from_libm("cosh"),
    Operator.SINH: _from_libm("sinh"),
    Operator.TANH: _from_libm("tanh"),
    Operator.EXP: exp,
    Operator.LN: ln,
    Operator.SQRT: sqrt,
    Operator.LNGAMMA: _from_libm("lgamma"),
    Operator.GAMMA: _from_libm("tgamma"),
    Operator.DIV: lambda left, right: floor(left / right),
    Operator.MOD: _remainder,
    Operator.FMOD: _remainder,
    Operator.MIN: minimum,
    Operator.MAX: maximum,
    Operator.POW: power,
    Operator.LOG: lambda x, base: ln(x) / ln(base),
    Operator.HYPOT: _from_libm("hypot"),
}
