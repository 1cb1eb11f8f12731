"""The published method (algorithm 4), with the sound form of its error bound as the distance."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from relplan.mdp.interface import Floats
from relplan.modsel.aggregation import Aggregate, aggregate
from relplan.modsel.clustering import Clusterer, Clustering
from relplan.modsel.method import Module, Plan
from relplan.modsel.partition import Cut, Partition
from relplan.modsel.task import Task

_ROUNDS = 20
_REMEMBERED = 128  # aggregate MDPs
_LESSONS = 48  # Learn steps that grow a module to its budget; a larger budget takes larger steps
_PICKS_PER_MODULE = 4  # in a round: enough to grow the modules, and then to move some cells


class PaperMethod:
    iterations = _ROUNDS + 1

    def __init__(self, cells: int, rng: np.random.Generator) -> None:
        self._cells, self._rng = cells, rng
        self._aggregate = functools.lru_cache(_REMEMBERED)(_aggregate)

    def plan(self, module: Module, task: Task) -> Plan:
        actions = self._aggregate(module.partition, task).solution[1]
        return Plan(actions, self.distance(module, task))

    def distance(self, kernel: Module, datum: Task) -> float:
        return self._aggregate(kernel.partition, datum).error

    def improve(self, kernel: Module, data: Sequence[Task]) -> Module:
        """Learn: halve the cells with most at stake. At the budget, merge those with least."""
        partition = kernel.partition
        coarse = [self._aggregate(partition, task) for task in data]
        stakes = np.sum([each.influence * each.interpolation for each in coarse], axis=0)
        features = np.vstack([task.features for task in data])
        cells, extents = partition.locate(features), np.ptp(features, axis=0)
        chosen = np.argsort(-stakes, kind="stable")[: math.ceil(self._cells / _LESSONS)].tolist()
        cuts = [cut for cell in chosen if (cut := _halve(cell, features[cells == cell], extents))]

        merges = sorted(
            (stakes[partition.cuts[twig].cell] + stakes[twig + 1], twig)
            for twig in partition.twigs()
            if not {partition.cuts[twig].cell, twig + 1} & {*chosen}
        )
        room = self._cells - len(partition)
        undone = [
            twig
            for cut, (cost, twig) in zip(cuts[room:], merges, strict=False)
            if cost < stakes[cut.cell]
        ]
        cuts = cuts[: room + len(undone)]
        return Module(partition.split(*cuts).merge(undone)) if cuts else kernel

    def route(self, modules: Sequence[Module], task: Task) -> tuple[int, Plan]:
        best = int(np.argmin([self.distance(module, task) for module in modules]))
        return best, self.plan(modules[best], task)

    def organize(
        self, tasks: Sequence[Task], count: int, cap: int | None
    ) -> Iterator[Clustering[Module]]:
        # The bound rises with the first cuts, so it cannot say when to stop; a count does.
        picks = _PICKS_PER_MODULE * count
        blank = [Module() for _ in range(count)]
        rounds = Clusterer(self, tasks, cap).online(blank, self._rng, picks, _ROUNDS)
        for clustering in itertools.islice(rounds, self.iterations):
            for task, own in zip(tasks, clustering.assignment, strict=True):
                module = clustering.kernels[own]
                module.plans[task] = self.plan(module, task)
            yield clustering


def _aggregate(partition: Partition, task: Task) -> Aggregate:
    return aggregate(task.table, partition.locate(task.features), len(partition))


def _halve(cell: int, features: Floats, extents: Floats) -> Cut | None:
    """Across the feature of which the cell's states [states, features] span the largest share."""
    if not features.size:
        return None
    shares = np.ptp(features, axis=0) / np.where(extents > 0, extents, 1)
    feature = int(shares.argmax())
    levels = np.unique(features[:, feature])
    return Cut(cell, feature, float(levels[len(levels) // 2])) if len(levels) > 1 else None
