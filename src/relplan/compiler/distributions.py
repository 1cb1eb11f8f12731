"""Random bits, and each distribution as a function of uniform numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

from relplan.compiler.lanes import INT, REAL, Value
from relplan.compiler.operators import absolute, cos, floor, ln, power, sqrt, tan
from relplan.model.expressions import Distribution

NOISE_RANGE = 2.0**31


def noise(keys: tuple[Value, Value], site: Value) -> Value:
    """31 random bits a lane: a Weyl sequence through Wellons's `lowbias32` hash, keyed twice."""

    def times(bits: Value, factor: int) -> Value:
        return bits.combine("mul", bits.lanes.constant(factor, INT))

    def folded(bits: Value, shift: int) -> Value:
        return bits.combine("xor", bits.combine("lshr", shift))

    bits = keys[0] + times(site.to(INT), 0x9E3779B9)
    bits = times(folded(bits, 16), 0x7FEB352D).combine("xor", keys[1])
    return folded(times(folded(bits, 15), 0x846CA68B), 16).combine("lshr", 1)


def open_uniform(bits: Value) -> Value:
    """Strictly between 0 and 1."""
    return (bits.to(REAL) + 0.5) * (1 / NOISE_RANGE)


def bernoulli(bits: Value, probability: Value) -> Value:
    if probability.varying:
        return bits.to(REAL) < probability * NOISE_RANGE
    # The same test, with the lanes left as integers. A probability out of range is never used.
    in_range = (probability > 0).choose((probability < 1).choose(probability, 1.0), 0.0)
    return bits <= (bits.lanes.intrinsic("ceil", in_range * NOISE_RANGE) - 1).to(INT)


def _inverse(x: Value) -> Value:
    return x.lanes.constant(1.0) / x


def _laplace(u: Value, location: Value, scale: Value) -> Value:
    distance = -ln(-absolute(u - 0.5) * 2 + 1) * scale
    return location + (u < 0.5).choose(-distance, distance)


# Each takes its uniform numbers, then its operands.
SAMPLERS: dict[Distribution, Callable[..., Value]] = {
    Distribution.UNIFORM: lambda u, low, high: low + (high - low) * u,
    Distribution.NORMAL: lambda u, v, mean, variance: (
        mean + sqrt(ln(u) * variance * -2) * cos(v * math.tau)
    ),
    Distribution.EXPONENTIAL: lambda u, mean: -ln(u) * mean,
    Distribution.WEIBULL: lambda u, shape, scale: power(-ln(u), _inverse(shape)) * scale,
    Distribution.GEOMETRIC: lambda u, chance: floor(ln(u) / ln(-chance + 1)) + 1,
    Distribution.PARETO: lambda u, shape, scale: (power(u, -_inverse(shape)) - 1) * scale,
    Distribution.GUMBEL: lambda u, location, scale: location - ln(-ln(u)) * scale,
    Distribution.LAPLACE: _laplace,
    Distribution.CAUCHY: lambda u, location, scale: location + tan((u - 0.5) * math.pi) * scale,
    Distribution.GOMPERTZ: lambda u, shape, scale: ln(-ln(u) / shape + 1) / scale,
    Distribution.KUMARASWAMY: lambda u, a, b: power(-power(u, _inverse(b)) + 1, _inverse(a)),
}
