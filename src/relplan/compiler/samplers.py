"""Distributions that take many uniform numbers for one draw, and so run lane by lane.

Each kernel draws from a key of its own. The methods are in Knuth, *Seminumerical Algorithms*,
3.4.1, and for the gamma distribution in Marsaglia and Tsang (2000).
"""

from __future__ import annotations

import math

import numpy as np

from relplan.kernels.cache import kernel
from relplan.kernels.random import mix, uniform

# Counts with a larger mean are first cut down to this size.
_FEW = 16


@kernel
def log_gamma(key: np.uint64, shape: float) -> float:
    """The logarithm of a draw with scale 1, since the draw itself underflows at small shapes."""
    boost = 0.0
    if shape < 1:
        boost, shape = math.log(1 - uniform(key, 0)) / shape, shape + 1
    centre = shape - 1 / 3
    site = 1
    while True:
        radius = math.sqrt(-2 * math.log(1 - uniform(key, site)))
        normal = radius * math.cos(math.tau * uniform(key, site + 1))
        shift = normal / math.sqrt(9 * centre)
        if shift > -1:
            log_cube = 3 * math.log1p(shift)
            bound = normal * normal / 2 + centre * (log_cube - math.expm1(log_cube))
            if math.log(1 - uniform(key, site + 2)) < bound:
                return math.log(centre) + log_cube + boost
        site += 3


@kernel
def beta(key: np.uint64, first: float, second: float) -> float:
    return 1 / (1 + math.exp(log_gamma(mix(key, 1), second) - log_gamma(mix(key, 0), first)))


@kernel
def binomial(key: np.uint64, count: float, chance: float) -> float:
    """The median of `count` uniform numbers settles half of the trials."""
    successes, site = 0.0, 0
    while count > _FEW:
        rank = np.floor(count / 2) + 1
        median = beta(mix(key, site), rank, count + 1 - rank)
        if median >= chance:
            count, chance = rank - 1, chance / median
        else:
            successes += rank
            count, chance = count - rank, (chance - median) / (1 - median)
        site += 1
    for trial in range(int(count)):
        successes += uniform(key, site + trial) < chance
    return successes


@kernel
def poisson(key: np.uint64, rate: float) -> float:
    """Counts arrivals up to the time `rate`, most of them in a few leaps."""
    arrivals, site = 0.0, 0
    while rate > _FEW:
        if math.isinf(rate):
            return rate
        leap = np.floor(rate * 0.875)
        time = math.exp(log_gamma(mix(key, site), leap))
        if time >= rate:
            return float(arrivals + binomial(mix(key, site + 1), leap - 1, rate / time))
        arrivals, rate, site = arrivals + leap, rate - time, site + 1
    product, floor = uniform(key, site), math.exp(-rate)
    while product > floor:
        site += 1
        arrivals, product = arrivals + 1, product * uniform(key, site)
    return arrivals
