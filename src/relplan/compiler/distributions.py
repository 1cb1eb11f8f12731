"""Random bits, and each distribution as a function of uniform numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from relplan.compiler import samplers
from relplan.compiler.lanes import BIT, BYTE, INT, LONG, REAL, Value
from relplan.compiler.operators import absolute, cos, exp, floor, ln, ln1p, power, sqrt, tan
from relplan.model.expressions import Distribution

NOISE_RANGE = 2.0**31
# Any large odd number makes a second key from the first.
_NEXT_KEY = 0x2545F4914F6CDD1D


def noise(keys: tuple[Value, Value], site: Value) -> Value:
    """31 random bits a lane: a Weyl sequence through Wellons's `lowbias32` hash, keyed twice.

    The hash's last round only stirs the low bits, which hardly move a draw, and is left out.
    """

    def times(bits: Value, factor: int) -> Value:
        return bits.combine("mul", bits.lanes.constant(factor, INT))

    def folded(bits: Value, shift: int) -> Value:
        return bits.combine("xor", bits.combine("lshr", shift))

    bits = keys[0] + times(site.to(INT), 0x9E3779B9)
    bits = times(folded(bits, 16), 0x7FEB352D).combine("xor", keys[1])
    return times(folded(bits, 15), 0x846CA68B).combine("lshr", 1)


def open_uniform(bits: Value) -> Value:
    """Strictly between 0 and 1."""
    return (bits.to(REAL) + 0.5) * (1 / NOISE_RANGE)


def bernoulli(bits: Value, probability: Value) -> Value:
    if probability.varying:
        return bits.to(REAL) < probability * NOISE_RANGE
    return bits <= threshold(probability)


def threshold(probability: Value) -> Value:
    """The largest noise that comes up true. A probability out of range is never used."""
    in_range = (probability > 0).choose((probability < 1).choose(probability, 1.0), 0.0)
    return (probability.lanes.intrinsic("ceil", in_range * NOISE_RANGE) - 1).to(INT)


def sample(
    distribution: Distribution, noises: Sequence[Value], operands: Sequence[Value], wanted: Value
) -> Value:
    """Only the `wanted` lanes are sure to have operands with which a search ends."""
    if distribution in _FORMULAS:
        return _FORMULAS[distribution](*map(open_uniform, noises), *operands)
    lanes = wanted.lanes
    high, low = (bits.to(LONG) for bits in noises)
    key = high.combine("shl", 32).combine("or_", low)

    def draw(sampler: Callable[..., float], *values: Value) -> Value:
        nonlocal key
        key = key.combine("mul", lanes.constant(_NEXT_KEY, LONG))

        def in_lane(is_wanted: Value, *scalars: Value) -> Value:
            return lanes.when(is_wanted.to(BIT), lambda: lanes.call(sampler, *scalars))

        return lanes.per_lane(in_lane, REAL, wanted.to(BYTE), key, *values)

    return _SEARCHES[distribution](draw, *operands)


def _inverse(x: Value) -> Value:
    return x.lanes.constant(1.0) / x


def _laplace(u: Value, location: Value, scale: Value) -> Value:
    distance = -ln(-absolute(u - 0.5) * 2 + 1) * scale
    return location + (u < 0.5).choose(-distance, distance)


# Each takes its uniform numbers, then its operands.
_FORMULAS: dict[Distribution, Callable[..., Value]] = {
    Distribution.UNIFORM: lambda u, low, high: low + (high - low) * u,
    Distribution.NORMAL: lambda u, v, mean, variance: (
        mean + sqrt(ln(u) * variance * -2) * cos(v * math.tau)
    ),
    Distribution.EXPONENTIAL: lambda u, mean: -ln(u) * mean,
    Distribution.WEIBULL: lambda u, shape, scale: power(-ln(u), _inverse(shape)) * scale,
    Distribution.GEOMETRIC: lambda u, chance: floor(ln(u) / ln1p(-chance)) + 1,
    Distribution.PARETO: lambda u, shape, scale: (power(u, -_inverse(shape)) - 1) * scale,
    Distribution.GUMBEL: lambda u, location, scale: location - ln(-ln(u)) * scale,
    Distribution.LAPLACE: _laplace,
    Distribution.CAUCHY: lambda u, location, scale: location + tan((u - 0.5) * math.pi) * scale,
    Distribution.GOMPERTZ: lambda u, shape, scale: ln(-ln(u) / shape + 1) / scale,
    Distribution.KUMARASWAMY: lambda u, a, b: power(-power(u, _inverse(b)) + 1, _inverse(a)),
}


def _gamma(draw: Callable[..., Value], shape: Value, scale: Value | float) -> Value:
    return exp(draw(samplers.log_gamma, shape)) * scale


def _student(draw: Callable[..., Value], freedom: Value) -> Value:
    """Its square is a ratio of two chi-squares, and a fair coin gives its sign."""
    half, one = freedom.lanes.constant(0.5), freedom.lanes.constant(1.0)
    log_ratio = draw(samplers.log_gamma, half) - draw(samplers.log_gamma, freedom * 0.5)
    return exp(log_ratio * 0.5) * sqrt(freedom) * (draw(samplers.binomial, one, half) * 2 - 1)


# Each takes a function that calls a sampler with a fresh key, then its operands.
_SEARCHES: dict[Distribution, Callable[..., Value]] = {
    Distribution.GAMMA: _gamma,
    Distribution.CHI_SQUARE: lambda draw, freedom: _gamma(draw, freedom * 0.5, 2.0),
    Distribution.STUDENT: _student,
    Distribution.BETA: lambda draw, first, second: draw(samplers.beta, first, second),
    Distribution.BINOMIAL: lambda draw, count, chance: draw(samplers.binomial, count, chance),
    Distribution.POISSON: lambda draw, rate: draw(samplers.poisson, rate),
    Distribution.NEGATIVE_BINOMIAL: lambda draw, count, chance: draw(
        samplers.poisson, _gamma(draw, count, _inverse(chance) - 1)
    ),
}


def noise_count(distribution: Distribution) -> int:
    return 2 if distribution is Distribution.NORMAL or distribution in _SEARCHES else 1
