"""The default method. A module's error on a task is the share of the return that it loses.

That loss is the sum over states of visits times regret. With visits held fixed, the best action of
a cell and the best cut of a cell can be found exactly. Visits do move, so each such proposal is
played on the fine model, kept only if it is better, and its visits inform the next one.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from relplan.mdp.interface import Floats
from relplan.modsel.clustering import Clusterer, Clustering, fit_one
from relplan.modsel.cutting import Sample, cell_costs, recut
from relplan.modsel.method import Module, Plan
from relplan.modsel.partition import Partition
from relplan.modsel.task import Task

_ITERATIONS = 5
_PROPOSALS = 4  # of a new partition, each time that a module is improved
_OVERGROWTH = 1.5  # growing past the budget and merging back finds cuts that pay only in pairs
# Choices of the cells' actions: for a proposal or another module's task, and for a new task.
_TRIES, _ROUTING_TRIES = 2, 30
_MIXING = 0.3  # the weight of the latest visits
_DISASTER = 3.0  # a policy that loses more times the least loss than this is given less weight
# The weight of all states together, visited or not. It makes cuts that other tasks can use.
_BACKGROUND, _ROUTING_BACKGROUND = 0.1, 0.01


class _Attention:
    """How much each state of a task matters: a running mean of recent policies' visits."""

    def __init__(self, task: Task, background: float = _BACKGROUND) -> None:
        self.task, self._background = task, background
        self._visits = task.best_visits.copy()
        self._least = np.inf

    def costs(self) -> Floats:
        """[states, actions]"""
        costs: Floats = self.task.regrets * (self._visits / self.task.stake)[:, None]
        costs += self.task.relative_regrets * (self._background / len(costs))
        return costs

    def plan(self, partition: Partition, tries: int) -> Plan:
        """The best of a few choices of the cells' actions, each informed by the last."""
        cells = partition.locate(self.task.features)
        plans: list[Plan] = []
        for _ in range(tries):
            sums = cell_costs(cells, self.costs(), len(partition))
            actions = np.asarray(sums.argmin(axis=1), np.int32)
            if not plans or not np.array_equal(actions, plans[-1].actions):
                loss, visits = self.task.play(actions[cells])
                plans.append(Plan(actions, loss / self.task.stake))
                self._least = min(self._least, loss)
            if loss > 0:
                weight = _MIXING * min(1.0, _DISASTER * self._least / loss)
                self._visits += weight * (visits - self._visits)
        return min(plans, key=lambda plan: plan.error)


class RegretMethod:
    iterations = _ITERATIONS + 2

    def __init__(self, cells: int, rng: np.random.Generator) -> None:
        self._cells, self._rng = cells, rng
        self._attention: dict[Task, _Attention] = {}

    def plan(self, module: Module, task: Task) -> Plan:
        if task not in module.plans:
            module.plans[task] = _Attention(task).plan(module.partition, _TRIES)
        return module.plans[task]

    def distance(self, kernel: Module, datum: Task) -> float:
        return self.plan(kernel, datum).error

    def improve(self, kernel: Module, data: Sequence[Task]) -> Module:
        """Merge a random branch, regrow, and keep the result if the summed error falls."""
        attentions = [self._attention.setdefault(task, _Attention(task)) for task in data]
        sample = Sample.of([task.features for task in data])
        least = sum(self.distance(kernel, task) for task in data)
        for _ in range(_PROPOSALS):
            costs = [attention.costs() for attention in attentions]
            partition = kernel.partition
            if partition.cuts:
                partition = partition.merge([int(self._rng.integers(len(partition.cuts)))])
            partition = recut(partition, sample, costs, int(_OVERGROWTH * self._cells), self._cells)
            plans = {each.task: each.plan(partition, _TRIES) for each in attentions}
            error = sum(plan.error for plan in plans.values())
            if error < least:
                kernel, least = Module(partition, plans), error
        return kernel

    def route(self, modules: Sequence[Module], task: Task) -> tuple[int, Plan]:
        plans = [
            _Attention(task, _ROUTING_BACKGROUND).plan(module.partition, _ROUTING_TRIES)
            for module in modules
        ]
        best = int(np.argmin([plan.error for plan in plans]))
        return best, plans[best]

    def organize(
        self, tasks: Sequence[Task], count: int, cap: int | None
    ) -> Iterator[Clustering[Module]]:
        clusterer = Clusterer(self, tasks, cap)
        yield clusterer.assign([Module()] * count)
        clustering = clusterer.assign(self._seeds(tasks, count))
        yield clustering
        for _ in range(_ITERATIONS):
            clustering = self._transfer(clusterer, clusterer.refit(clustering))
            yield clustering

    def _seeds(self, tasks: Sequence[Task], count: int) -> list[Module]:
        """Modules grown on one task each, farthest first. Of blank ones, one would take all."""
        blank = Module()
        seeds: list[Module] = []
        task = tasks[int(self._rng.integers(len(tasks)))]
        for _ in range(count):
            seeds.append(fit_one(self, blank, task, rounds=1))
            task = tasks[int(np.argmax(Clusterer(self, tasks).assign(seeds).distances))]
        # Finer cells can always copy a blank module's plan, so seeding raises no error.
        for seed, task in itertools.product(seeds, tasks):
            actions, error = self.plan(blank, task)
            if error < self.distance(seed, task):
                seed.plans[task] = Plan(actions.repeat(len(seed.partition)), error)
        return seeds

    def _transfer(
        self, clusterer: Clusterer[Module, Task], clustering: Clustering[Module]
    ) -> Clustering[Module]:
        """Try a task of the most strained module in the least strained, refitting both.

        Reassignment alone seldom moves a task, whose own module was cut to fit it.
        """
        kernels = list(clustering.kernels)
        loads = np.bincount(clustering.assignment, minlength=len(kernels))
        strains = np.bincount(clustering.assignment, clustering.distances, len(kernels))
        giver, taker = int(np.argmax(np.where(loads > 1, strains, -1))), int(strains.argmin())
        if giver == taker or loads[giver] < 2 or loads[taker] == clusterer.cap:
            return clustering
        left, taken = (clustering.members(each, clusterer.data) for each in (giver, taker))
        taken.append(left.pop(self._rng.integers(len(left))))
        kernels[giver] = self.improve(kernels[giver], left)
        kernels[taker] = self.improve(kernels[taker], taken)
        return min(clustering, clusterer.assign(kernels), key=lambda each: each.distortion)
