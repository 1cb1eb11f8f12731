"""A partition of states into cells: a decision tree, kept as the list of its cuts."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relplan.kernels.cache import kernel
from relplan.mdp.interface import Floats, Indices


class Cut(NamedTuple):
    """The states of `cell` whose `feature` is at least `threshold` become a new cell."""

    cell: int
    feature: int
    threshold: float


# The half-open range of each feature that a cell restricts.
Box = dict[int, tuple[float, float]]


@dataclass(frozen=True)
class Partition:
    """Cut i makes cell i + 1. With no cuts, cell 0 holds every state."""

    cuts: tuple[Cut, ...] = ()

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def locate(self, features: Floats) -> Indices:
        """[states] the cell of each row of `features` [states, features]."""
        return _descend(*self._tree, features)

    def split(self, *cuts: Cut) -> Partition:
        return Partition(self.cuts + cuts)

    def merge(self, undone: Collection[int]) -> Partition:
        """Without the cuts of these indices, and all later cuts inside what they divided."""
        kept: list[Cut] = []
        numbers: list[int | None] = [0]  # each old cell's new number, until it is merged
        for index, cut in enumerate(self.cuts):
            cell = numbers[cut.cell]
            if cell is None or index in undone:
                numbers[cut.cell] = None
                numbers.append(None)
            else:
                kept.append(cut._replace(cell=cell))
                numbers.append(len(kept))
        return Partition(tuple(kept))

    def twigs(self) -> list[int]:
        """The cuts that only divide two final cells: `cuts[i].cell` and `i + 1`."""
        children = self._tree[2][: len(self.cuts)]
        return [int(index) for index in np.flatnonzero((children < 0).all(axis=1))]

    def boxes(self) -> list[Box]:
        boxes: list[Box] = [{}]
        for cell, feature, threshold in self.cuts:
            low, high = boxes[cell].get(feature, (-np.inf, np.inf))
            boxes.append(boxes[cell] | {feature: (max(low, threshold), high)})
            boxes[cell] = boxes[cell] | {feature: (low, min(high, threshold))}
        return boxes

    @cached_property
    def _tree(self) -> tuple[Indices, Floats, Indices]:
        """Each cut's feature, threshold and [cuts, 2] children: a cut, or ~cell."""
        children = []
        next_cut: dict[int, int] = {}
        for index in reversed(range(len(self.cuts))):
            cell = self.cuts[index].cell
            children.append([next_cut.get(side, ~side) for side in (cell, index + 1)])
            next_cut[cell] = index
        return (
            np.array([cut.feature for cut in self.cuts], np.int32),
            np.array([cut.threshold for cut in self.cuts], float),
            np.array(children[::-1], np.int32).reshape(-1, 2),
        )


@kernel
def _descend(tested: Indices, thresholds: Floats, children: Indices, features: Floats) -> Indices:
    cells = np.empty(len(features), np.int32)
    for state in range(len(features)):
        node = 0 if len(tested) else -1
        while node >= 0:
            node = children[node, int(features[state, tested[node]] >= thresholds[node])]
        cells[state] = ~node
    return cells
