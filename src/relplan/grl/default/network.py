"""One small network for all objects of a sort, read out as a value or as scores of choices.

first   = relu(features @ W)                      each object, and the state as one more
context = relu(maximum over objects of first @ W) each state
second  = relu(first @ W + context @ W)           each object
value   = sum over objects of second @ (a + time to go * b)
score   = relu(second of the choice's arguments @ W) @ w
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from relplan.grl.default.layers import Positions, activate, deactivate, scatter
from relplan.grl.policy import Reals


@dataclass(frozen=True)
class Shape:
    """Sort 0 is the state itself. Sorts from `pooled` on have a row for each option instead."""

    widths: tuple[int, ...]  # inputs of each sort
    pooled: int
    heads: tuple[tuple[int, ...], ...]  # for each kind of choice, the sorts that it reads
    units: int

    @cached_property
    def arrays(self) -> dict[str, tuple[int, ...]]:
        sorts, units = len(self.widths), self.units
        return {
            **{f"first{sort}": (width, units) for sort, width in enumerate(self.widths)},
            "first_bias": (1, sorts, units),
            "context": (self.pooled * units, units),
            "context_bias": (units,),
            "spread": (units, sorts * units),
            "second": (sorts, units, units),
            "second_bias": (sorts * units,),
            **{f"head{kind}": (len(head) * units, units) for kind, head in enumerate(self.heads)},
            "head_bias": (len(self.heads), units),
            "output": (len(self.heads), units) if self.heads else (sorts * units, 2),
        }

    @cached_property
    def head_sorts(self) -> Positions:
        """`heads`, padded with sort 0."""
        parts = max(map(len, self.heads), default=0)
        return np.array([head + (0,) * (parts - len(head)) for head in self.heads], np.int64)


class Options(NamedTuple):
    """Choices to score, in the order of their states."""

    owners: Positions  # [options] the state
    kinds: Positions  # [options]
    elements: Positions  # [options, parts] the row of each part, within its sort and state


class Inputs(NamedTuple):
    rows: list[Reals]  # for each sort [rows, width], state by state
    counts: Positions  # [sorts, states] rows
    options: Options | None = None


class Network:
    """`arrays` are views of `weights`."""

    def __init__(self, shape: Shape, weights: Reals | None = None) -> None:
        sizes = [math.prod(dimensions) for dimensions in shape.arrays.values()]
        self.shape = shape
        self.weights = np.zeros(sum(sizes), np.float32) if weights is None else weights
        blocks = np.split(self.weights, [*accumulate(sizes[:-1])])
        self.arrays = {
            name: block.reshape(dimensions)
            for (name, dimensions), block in zip(shape.arrays.items(), blocks, strict=True)
        }
        self.firsts = [self.arrays[f"first{sort}"] for sort in range(len(shape.widths))]

    @staticmethod
    def random(shape: Shape, rng: np.random.Generator) -> Network:
        """Its outputs start at zero."""
        network = Network(shape)
        for name, array in network.arrays.items():
            if name.endswith("bias"):
                array[...] = 0.1
            elif name != "output" and array.size:
                gain = 0.3 if name == "spread" else 1.0
                array[...] = rng.normal(0, gain / math.sqrt(max(array.shape[-2], 8)), array.shape)
        return network

    def copy(self) -> Network:
        return Network(self.shape, self.weights.copy())


class Pass:
    """A network run on some inputs. `outputs` has a value a state, or a score an option."""

    def __init__(self, network: Network, inputs: Inputs) -> None:
        self._network, self._inputs = network, inputs
        weights, shape = network.arrays, network.shape
        sorts, states = inputs.counts.shape
        self._starts = starts = np.zeros(sorts * states + 1, np.int64)
        inputs.counts.cumsum(out=starts[1:])
        ends = starts[::states].tolist()
        self._blocks = [*map(slice, ends, ends[1:])]
        self._first, self._second = np.empty((2, ends[-1], shape.units), np.float32)
        self._tops, self._sums = np.empty((2, states, sorts, shape.units), np.float32)

        for block, rows, matrix in zip(self._blocks, inputs.rows, network.firsts, strict=True):
            np.matmul(rows, matrix, out=self._first[block])
        activate(self._first, weights["first_bias"], starts, self._tops, False)
        self._pooled = self._tops[:, : shape.pooled].reshape(states, -1)
        self._context = np.maximum(self._pooled @ weights["context"] + weights["context_bias"], 0)
        shifts = self._context @ weights["spread"] + weights["second_bias"]
        for block, matrix in zip(self._blocks, weights["second"], strict=True):
            np.matmul(self._first[block], matrix, out=self._second[block])
        activate(self._second, shifts.reshape(self._sums.shape), starts, self._sums, True)
        self.outputs = self._values() if inputs.options is None else self._scores(inputs.options)

    def _values(self) -> Reals:
        terms = self._sums.reshape(len(self._sums), -1) @ self._network.arrays["output"]
        values: Reals = terms[:, 0] + terms[:, 1] * self._inputs.rows[0][:, 0]
        return values

    def _scores(self, options: Options) -> Reals:
        weights, shape = self._network.arrays, self._network.shape
        segments = shape.head_sorts[options.kinds] * len(self._sums) + options.owners[:, None]
        rows = self._starts[segments] + options.elements
        scores = np.empty(len(rows), np.float32)
        self._heads = []
        for kind, head in enumerate(shape.heads):
            (members,) = (options.kinds == kind).nonzero()
            if len(members):
                read = rows[members, : len(head)].ravel()
                joined = self._second.take(read, axis=0).reshape(len(members), -1)
                hidden = joined @ weights[f"head{kind}"]
                hidden += weights["head_bias"][kind]
                scores[members] = np.maximum(hidden, 0, out=hidden) @ weights["output"][kind]
                self._heads.append((kind, members, read, joined, hidden))
        return scores

    def backward(self, slopes: Reals, gradient: Network) -> list[Reals]:
        """Fill `gradient` from the loss's `slopes` at the outputs.

        Returns the gradient at each sort's first layer, before its relu: [rows, units].
        """
        weights, found, starts = self._network.arrays, gradient.arrays, self._starts
        states, pooled = len(self._sums), self._network.shape.pooled
        gradient.weights[:] = 0
        second, pulls = np.zeros_like(self._second), np.zeros_like(self._sums)
        if self._inputs.options is None:
            terms = np.stack([slopes, slopes * self._inputs.rows[0][:, 0]], axis=1)
            found["output"][:] = self._sums.reshape(states, -1).T @ terms
            np.matmul(terms, weights["output"].T, out=pulls.reshape(states, -1))
        else:
            for kind, members, read, joined, hidden in self._heads:
                found["output"][kind] = slopes[members] @ hidden
                inner = slopes[members, None] * weights["output"][kind] * (hidden > 0)
                found["head_bias"][kind] = inner.sum(axis=0)
                np.matmul(joined.T, inner, out=found[f"head{kind}"])
                scatter(second, read, (inner @ weights[f"head{kind}"].T).reshape(len(read), -1))

        shifts = deactivate(second, self._second, starts, self._sums, pulls, True)
        shifts = shifts.reshape(states, -1)
        found["second_bias"][:] = shifts.sum(axis=0)
        np.matmul(self._context.T, shifts, out=found["spread"])
        context = (shifts @ weights["spread"].T) * (self._context > 0)
        found["context_bias"][:] = context.sum(axis=0)
        np.matmul(self._pooled.T, context, out=found["context"])
        pulls[:, :pooled] = (context @ weights["context"].T).reshape(states, pooled, -1)

        first = np.empty_like(second)
        for sort, block in enumerate(self._blocks):
            np.matmul(self._first[block].T, second[block], out=found["second"][sort])
            np.matmul(second[block], weights["second"][sort].T.copy(), out=first[block])
        biases = deactivate(first, self._first, starts, self._tops, pulls, False)
        found["first_bias"][0] = biases.sum(axis=0)
        for block, rows, matrix in zip(
            self._blocks, self._inputs.rows, gradient.firsts, strict=True
        ):
            np.matmul(rows.T, first[block], out=matrix)
        return [first[block] for block in self._blocks]
