"""One small network for all objects of a sort, read out as a value or as scores of choices.

first   = relu(features @ W)                      each object, and the state as one more
context = relu(maximum over objects of first @ W) each state
second  = relu(first @ W + context @ W)           each object
value   = sum over objects of second @ (a + time to go * b)
score   = relu(second of the choice's arguments @ W) @ w
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from relplan.grl.default import layers
from relplan.grl.default.layers import BLOCKS, Positions
from relplan.grl.default.rows import UNITS, multiply
from relplan.grl.policy import Reals
from relplan.kernels.memory import aligned_zeros

_CACHE_LINE = 16  # reals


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
    def block_starts(self) -> Positions:
        return np.array([self.blocks[name].start for name in BLOCKS], np.int64)

    @cached_property
    def head_sorts(self) -> Positions:
        parts = max(map(len, self.heads), default=0)
        return np.array([head + (-1,) * (parts - len(head)) for head in self.heads], np.int64)


class Inputs(NamedTuple):
    rows: list[Reals]  # for each sort [rows, width], state by state
    counts: Positions  # [sorts, states] rows
    # [options, 2 + parts]: the state, the kind, and each part's row within its sort and state.
    options: Positions | None = None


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

    def copy(self) -> Network:
        return Network(self.shape, self.weights)


class Pass:
    """A network run on some inputs. `outputs` has a value a state, or a score an option."""

    def __init__(self, network: Network, inputs: Inputs) -> None:
        self._inputs, shape = inputs, network.shape
        sorts, states = inputs.counts.shape
        starts = np.zeros(sorts * states + 1, np.int64)
        inputs.counts.cumsum(out=starts[1:])
        self._blocks = [slice(*span) for span in pairwise(starts[::states].tolist())]
        rows, options = self._blocks[-1].stop, inputs.options
        sizes = rows, rows, (sorts + 1) * states, 0 if options is None else len(options)
        first, second, pools, hidden = _matrices(sizes)

        for block, own, matrix in zip(self._blocks, inputs.rows, network.firsts, strict=True):
            multiply(own, matrix, first[block], False)
        common = network.weights, shape.block_starts, starts
        self._trunk = (*common, first, second, pools)
        layers.trunk(*self._trunk)
        if options is None:
            self._critic = (*common, second, inputs.rows[0])
            self.outputs = layers.values(*self._critic)
        else:
            self._chooser = (*common, second, shape.head_sorts, options, hidden)
            self.outputs = layers.scores(*self._chooser)

    def backward(self, slopes: Reals, gradient: Network) -> list[Reals]:
        """Fill `gradient` from the loss's `slopes` at the outputs.

        Returns the gradient at each sort's first layer, before its relu: [rows, UNITS].
        """
        gradient.weights[:] = 0
        if self._inputs.options is None:
            pulls = layers.values_backward(*self._critic, slopes, gradient.weights)
        else:
            pulls = layers.scores_backward(*self._chooser, slopes, gradient.weights)
        pulls = layers.trunk_backward(*self._trunk, pulls, gradient.weights)
        by_sort = [pulls[block] for block in self._blocks]
        for rows, own, matrix in zip(self._inputs.rows, by_sort, gradient.firsts, strict=True):
            if rows.size:
                multiply(rows.T, own, matrix, False)
        return by_sort


def _matrices(sizes: tuple[int, ...]) -> list[Reals]:
    """Of that many rows each, in one piece of memory that starts on a cache line."""
    memory = np.empty(sum(sizes) * UNITS + _CACHE_LINE, np.float32)
    start = -memory.__array_interface__["data"][0] // 4 % _CACHE_LINE
    rows = memory[start : start - _CACHE_LINE].reshape(-1, UNITS)
    return [rows[begin:end] for begin, end in pairwise(accumulate(sizes, initial=0))]
