"""Random numbers as a pure function of (seed, episode, step, site).

An episode owns a stream, a 64-bit key. Nothing is consumed, so results don't depend on batch size
or threads, and two copies of a state meet the same noise whatever actions they take.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from relplan.kernels.cache import kernel

GOLDEN = 0x9E3779B97F4A7C15
# The SplitMix64 finaliser (Steele, Lea and Flood, 2014) as (shift, multiplier) rounds.
MIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


class Purpose(IntEnum):
    """Who draws. A policy's numbers say nothing of the world's."""

    WORLD = 0
    POLICY = 1
    LOOKAHEAD = 2
    START = 3


@kernel
def mix(key: np.uint64, salt: int) -> np.uint64:
    """A new key from a key and an integer."""
    bits = np.uint64(key) + (np.uint64(salt) + np.uint64(1)) * np.uint64(GOLDEN)
    bits = (bits ^ (bits >> np.uint64(MIX_ROUNDS[0][0]))) * np.uint64(MIX_ROUNDS[0][1])
    bits = (bits ^ (bits >> np.uint64(MIX_ROUNDS[1][0]))) * np.uint64(MIX_ROUNDS[1][1])
    return bits ^ (bits >> np.uint64(MIX_ROUNDS[2][0]))


@kernel
def step_key(stream: np.uint64, step: int, purpose: int) -> np.uint64:
    return mix(stream, 4 * np.int64(step) + purpose)  # type: ignore[arg-type]


@kernel
def uniform(key: np.uint64, site: int) -> float:
    """A number in [0, 1)."""
    return float(np.int64(mix(key, site) >> np.uint64(11))) * 2.0**-53


def derive(keys: NDArray[np.uint64], salts: NDArray[np.integer] | int) -> NDArray[np.uint64]:
    """`mix` over arrays, with broadcasting. It runs the kernel's own source under numpy."""
    salts = np.atleast_1d(salts)
    derived: NDArray[np.uint64] = mix.py_func(keys, salts)  # type: ignore[attr-defined]
    return derived


def episode_streams(seed: int, episodes: NDArray[np.integer]) -> NDArray[np.uint64]:
    return derive(derive(np.array([seed % 2**64], np.uint64), 0), episodes)
