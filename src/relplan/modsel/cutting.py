"""Splitting and merging cells so that one action a cell costs as little as it can."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relplan.kernels.cache import fast_kernel, kernel
from relplan.mdp.interface import Floats, Indices
from relplan.mdp.table import Rows
from relplan.modsel.partition import Cut, Partition


class Sample(NamedTuple):
    """The states of several tasks, end to end."""

    features: Floats  # [states, features]
    ranks: Indices  # [states, features] the place of each value among its feature's `levels`
    levels: Sequence[Floats]  # each feature's values, in order
    tasks: Indices  # [states] from 0, in order

    @staticmethod
    def of(features_by_task: Sequence[Floats]) -> Sample:
        features = np.vstack(features_by_task)
        ranks, levels = np.empty(features.shape, np.int32), []
        for index, column in enumerate(features.T):
            values, ranks[:, index] = np.unique(column, return_inverse=True)
            levels.append(values)
        sizes = [len(each) for each in features_by_task]
        return Sample(features, ranks, levels, np.arange(len(sizes), dtype=np.int32).repeat(sizes))


def recut(
    partition: Partition, sample: Sample, costs: Sequence[Floats], most: int, count: int
) -> Partition:
    """Split up to `most` cells, then merge to `count`. A task's costs are [states, actions]."""
    # Where a task has fewer actions than another, its last one is repeated.
    columns = np.arange(max(each.shape[1] for each in costs))
    joined = np.vstack([each.take(columns, axis=1, mode="clip") for each in costs])
    return _merge(_split(partition, sample, joined, most), sample, joined, count)


@kernel
def cell_costs(cells: NDArray[np.integer], costs: Floats, count: int) -> Floats:
    """[cells, actions] sums of `costs` [states, actions]."""
    sums = np.zeros((count, costs.shape[1]))
    for state in range(len(cells)):
        for action in range(costs.shape[1]):
            sums[cells[state], action] += costs[state, action]
    return sums


def _split(partition: Partition, sample: Sample, costs: Floats, count: int) -> Partition:
    """Make the best cut, of any cell, on any feature, at any threshold, up to `count` cells."""
    cells = partition.locate(sample.features)
    order = np.argsort(cells, kind="stable")
    members = np.split(order, np.bincount(cells, minlength=len(partition)).cumsum()[:-1])
    offers: list[tuple[float, int, int, int]] = []

    def offer(cell: int) -> None:
        gain, feature, rank = _best_cut(members[cell], sample.ranks, sample.tasks, costs)
        if gain > 0:
            heapq.heappush(offers, (-gain, cell, feature, rank))

    for cell in range(len(partition)):
        offer(cell)
    cuts = []
    while offers and len(members) < count:
        _, cell, feature, rank = heapq.heappop(offers)
        cuts.append(Cut(cell, feature, float(sample.levels[feature][rank])))
        above = sample.ranks[members[cell], feature] >= rank
        members.append(members[cell][above])
        members[cell] = members[cell][~above]
        offer(cell)
        offer(len(members) - 1)
    return partition.split(*cuts)


def _merge(partition: Partition, sample: Sample, costs: Floats, count: int) -> Partition:
    """Make the cheapest merge of two sibling cells, down to `count` cells."""
    task_count = int(sample.tasks[-1]) + 1
    slots = partition.locate(sample.features) * np.int32(task_count) + sample.tasks
    sums = cell_costs(slots, costs, len(partition) * task_count)
    parents = np.array([cut.cell for cut in partition.cuts], np.int32)
    undone = _cheapest_merges(parents, sums.reshape(len(partition), task_count, -1), count)
    return partition.merge(set(np.flatnonzero(undone).tolist()))


@fast_kernel
def _best_cut(
    members: Rows, ranks: Indices, tasks: Indices, costs: Floats
) -> tuple[float, int, int]:
    """The gain, feature and rank of the cut after which each task's two actions cost least."""
    actions = costs.shape[1]
    best, best_feature, best_rank = 0.0, 0, 0
    below, whole = np.empty(actions), np.empty(actions)
    for feature in range(ranks.shape[1]):
        low, high = 1 << 30, -1
        for state in members:
            low, high = min(low, ranks[state, feature]), max(high, ranks[state, feature])
        if low >= high:
            continue
        bins, gains = np.zeros((high - low + 1, actions)), np.zeros(high - low)
        place = 0
        while place < len(members):
            task = tasks[members[place]]
            for action in range(actions):
                below[action], whole[action] = 0.0, 0.0
            while place < len(members) and tasks[members[place]] == task:
                state = members[place]
                level = ranks[state, feature] - low
                for action in range(actions):
                    bins[level, action] += costs[state, action]
                    whole[action] += costs[state, action]
                place += 1
            uncut = 1e300
            for action in range(actions):
                uncut = min(uncut, whole[action])
                bins[-1, action] = 0.0
            for level in range(len(gains)):
                lower, upper = 1e300, 1e300
                for action in range(actions):
                    below[action] += bins[level, action]
                    bins[level, action] = 0.0
                    lower = min(lower, below[action])
                    upper = min(upper, whole[action] - below[action])
                # The factor keeps rounding from passing for a gain.
                gains[level] += uncut * (1 - 1e-9) - 1e-15 - lower - upper
        for level in range(len(gains)):
            if gains[level] > best:
                best, best_feature, best_rank = gains[level], feature, low + level + 1
    return best, best_feature, best_rank


@kernel
def _cheapest_merges(parents: Indices, sums: Floats, count: int) -> NDArray[np.bool_]:
    """[cuts] which to undo. `sums` is [cells, tasks, actions], and is merged in place."""
    undone = np.zeros(len(parents), np.bool_)
    for _ in range(len(sums) - count):
        divided = np.zeros(len(sums), np.bool_)
        least, cheapest = np.inf, 0
        for cut in range(len(parents) - 1, -1, -1):
            if undone[cut]:
                continue
            if not divided[parents[cut]] and not divided[cut + 1]:
                cost = 0.0
                for task in range(sums.shape[1]):
                    lower, upper, joint = np.inf, np.inf, np.inf
                    for action in range(sums.shape[2]):
                        one, other = sums[parents[cut], task, action], sums[cut + 1, task, action]
                        lower, upper = min(lower, one), min(upper, other)
                        joint = min(joint, one + other)
                    cost += joint - lower - upper
                if cost < least:
                    least, cheapest = cost, cut
            divided[parents[cut]] = True
        undone[cheapest] = True
        for task in range(sums.shape[1]):
            for action in range(sums.shape[2]):
                sums[parents[cheapest], task, action] += sums[cheapest + 1, task, action]
    return undone
