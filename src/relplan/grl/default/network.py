"""One small network for all objects of a sort, read out as a value or as scores of choices.

first   = relu(features @ W)                      each object, and the state as one more
context = relu(maximum over objects of first @ W) each state
second  = relu(first @ W + context @ W)           each object
value   = sum over objects of second @ (a + time to go * b)
score   = relu(second of the choice's arguments @ W) @ w
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from relplan.grl.default.layers import BLOCKS
from relplan.grl.default.passes import Inputs, Plan, forward
from relplan.grl.default.rows import UNITS
from relplan.grl.policy import Reals
from relplan.kernels.memory import aligned_zeros


@dataclass(frozen=True)
class Shape:
    """Sort 0 is the state itself. Sorts from `pooled` on have a row for each option instead."""

    widths: tuple[int, ...]  # inputs of each sort
    pooled: int
    heads: tuple[tuple[int, ...], ...]  # for each kind of choice, the sorts that it reads

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """The rows of each matrix and bias among the weights."""
        sorts, kinds = len(self.widths), len(self.heads)
        rows = {
            **{f"first{sort}": width for sort, width in enumerate(self.widths)},
            "first_bias": sorts,
            "context": self.pooled * UNITS,
            "context_bias": 1,
            "spread": sorts * UNITS,
            "second": sorts * UNITS,
            "second_bias": sorts,
            "heads": sum(map(len, self.heads)) * UNITS,
            "head_bias": kinds,
            "output": kinds or 2 * sorts,
        }
        spans = pairwise(accumulate(rows.values(), initial=0))
        return {name: slice(*span) for name, span in zip(rows, spans, strict=True)}

    @cached_property
    def plan(self) -> Plan:
        """For kernels: where each of `BLOCKS` starts, the widths, and the heads padded with -1."""
        parts = max(map(len, self.heads), default=0)
        heads = np.array([head + (-1,) * (parts - len(head)) for head in self.heads], np.int64)
        starts = np.array([self.blocks[name].start for name in BLOCKS], np.int64)
        return starts, np.array(self.widths, np.int64), heads.reshape(len(self.heads), parts)

    def by_sort(self, rows: Reals, sizes: Sequence[int]) -> list[Reals]:
        """Views [size, width] of `Inputs.rows`, given how many each sort has."""
        views, start = [], 0
        for size, width in zip(sizes, self.widths, strict=True):
            views.append(rows[start : start + size * width].reshape(size, width))
            start += size * width
        return views


class Network:
    """`arrays` are views of `weights`, of which it keeps a copy."""

    def __init__(self, shape: Shape, weights: Reals | float = 0) -> None:
        self.shape = shape
        self.weights: Reals = aligned_zeros(shape.blocks["output"].stop, UNITS, np.float32)
        self.weights[:] = weights
        self.arrays = {name: self.weights[rows] for name, rows in shape.blocks.items()}
        self.firsts = [self.arrays[f"first{sort}"] for sort in range(len(shape.widths))]

    @staticmethod
    def random(shape: Shape, rng: np.random.Generator) -> Network:
        """Its outputs start at zero."""
        network = Network(shape)
        fans = {"spread": 10 * UNITS, "second": UNITS, "heads": 2 * UNITS}
        for name, array in network.arrays.items():
            if name.endswith("bias"):
                array[:] = 0.1
            elif name != "output":
                array[:] = rng.normal(
                    0, fans.get(name, max(2 * len(array), 16)) ** -0.5, array.shape
                )
        return network

    def __reduce__(self) -> tuple[type[Network], tuple[Shape, Reals]]:
        return Network, (self.shape, self.weights)

    def copy(self) -> Network:
        return Network(self.shape, self.weights)

    def __call__(self, inputs: Inputs) -> Reals:
        """A value for each state, or a score for each option."""
        return forward(self.weights, self.shape.plan, inputs)[0]
