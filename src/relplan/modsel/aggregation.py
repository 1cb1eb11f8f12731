"""The small MDP whose states are cells, its published error bound, and cells' influence on it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relplan.kernels.cache import kernel
from relplan.mdp.interface import Floats, Indices
from relplan.mdp.solvers import occupancy, policy_iteration, value_range
from relplan.mdp.table import Rows, Table, even_rows, sparse_rows


@dataclass(frozen=True, eq=False)
class Aggregate:
    table: Table  # means over each cell's states; its `start` is each cell's share of the states
    interpolation: Floats  # [cells] the paper's e(c), in its sound form

    @cached_property
    def solution(self) -> tuple[Floats, Indices]:
        """[cells] the paper's V^, and the action that attains it."""
        values, rows = policy_iteration(self.table)
        return values, (rows - self.table.first_rows[:-1]).astype(np.int32)

    @cached_property
    def errors(self) -> Floats:
        """[cells] E(c): no state of c has an optimal value further than this from V^(c)."""
        return self._propagation[0]

    @cached_property
    def influence(self) -> Floats:
        """[cells] the derivative of `error` by each e(c)."""
        return occupancy(self.table, self._propagation[1], self._weights)

    @property
    def error(self) -> float:
        """The mean of E over the paper's S0, which here is every cell that has a state."""
        return float(self._weights @ self.errors)

    @property
    def _weights(self) -> Floats:
        filled: Floats = np.sign(self.table.start)
        return filled / np.count_nonzero(filled)

    @cached_property
    def _propagation(self) -> tuple[Floats, Rows]:
        rewards = self.interpolation[self.table.owners]
        return policy_iteration(replace(self.table, rewards=rewards))


def aggregate(table: Table, cells: Indices, count: int) -> Aggregate:
    """`table` has the same actions in each state, and `cells` [states] are below `count`.

    A cell with no states ends at once, with no reward.
    """
    actions = len(table.rewards) // table.state_count
    sizes = np.bincount(cells, minlength=count)
    order, firsts = np.argsort(cells, kind="stable"), np.concatenate([[0], sizes.cumsum()])
    room = min(table.transitions.nnz, count * actions * count)
    lengths, targets, odds = (
        np.zeros(count * actions, np.int32),
        np.empty(room, np.int32),
        np.empty(room),
    )
    spreads = np.zeros(count * actions)
    used = _pool(*table.links, cells, order, firsts, lengths, targets, odds, spreads)

    def summarize(of_rows: Floats) -> tuple[Floats, Floats]:
        """[cells, actions] means and ranges."""
        ordered, at = of_rows.reshape(-1, actions)[order], firsts[:-1][sizes > 0]
        means, ranges = np.zeros((2, count, actions))
        means[sizes > 0] = np.add.reduceat(ordered, at) / sizes[sizes > 0, None]
        ranges[sizes > 0] = np.maximum.reduceat(ordered, at) - np.minimum.reduceat(ordered, at)
        return means, ranges

    rewards, reward_ranges = summarize(table.rewards)
    endings, ending_ranges = summarize(table.endings)
    endings[sizes == 0] = 1
    coarse = Table(
        even_rows(count, actions),
        sparse_rows(lengths, targets[:used].copy(), odds[:used].copy(), count),
        rewards.ravel(),
        endings.ravel(),
        np.zeros((1, count * actions), np.int32),
        sizes / table.state_count,
        table.discount,
    )
    low, high = value_range(table)
    if table.endings.any():
        low, high = min(low, 0), max(high, 0)
    variation = (spreads.reshape(count, actions) + ending_ranges).max(axis=1)
    interpolation = reward_ranges.max(axis=1) + table.discount * (high - low) / 2 * variation
    return Aggregate(coarse, interpolation)


@kernel
def _pool(
    offsets: NDArray[np.uint32],
    targets: NDArray[np.uint32],
    probabilities: Floats,
    cells: Indices,
    order: Rows,
    firsts: Rows,
    lengths: Indices,
    pooled_targets: Indices,
    pooled_odds: Floats,
    spreads: Floats,
) -> int:
    """For each (cell, action): the mean odds of each cell, and the sum of their ranges."""
    count = len(firsts) - 1
    actions = len(lengths) // count
    odds, total, low, high = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    seen = np.zeros(count, np.int64)
    used = 0
    for pooled_row in range(len(lengths)):
        cell, action = divmod(pooled_row, actions)
        first, size = used, firsts[cell + 1] - firsts[cell]
        for place in range(firsts[cell], firsts[cell + 1]):
            row = order[place] * actions + action
            for link in range(offsets[row], offsets[row + 1]):
                odds[cells[targets[link]]] += probabilities[link]
            for link in range(offsets[row], offsets[row + 1]):
                target = cells[targets[link]]
                share, odds[target] = odds[target], 0.0
                if share == 0:
                    continue
                if seen[target] == 0:
                    pooled_targets[used] = target
                    used += 1
                    total[target], low[target], high[target] = 0.0, share, share
                seen[target] += 1
                total[target] += share
                low[target], high[target] = min(low[target], share), max(high[target], share)
        for link in range(first, used):
            target = pooled_targets[link]
            pooled_odds[link] = total[target] / size
            spreads[pooled_row] += high[target] - (low[target] if seen[target] == size else 0.0)
            seen[target] = 0
        lengths[pooled_row] = used - first
    return used
