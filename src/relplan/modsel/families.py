"""Sets of tasks that can share modules: a world's trips, or instances over the same objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import MDP, NOTHING, Actions, Actor, Indices, States
from relplan.mdp.optimum import check_horizon
from relplan.mdp.rollouts import play
from relplan.mdp.solvers import finite_horizon_value
from relplan.mdp.table import Table
from relplan.mdp.tabulation import MAX_TRANSITIONS, tabulate
from relplan.model.problem import Problem
from relplan.modsel.acting import CellPolicy
from relplan.modsel.features import POSITION, StateFeature, observer, relational_features
from relplan.modsel.partition import Partition
from relplan.modsel.task import Task
from relplan.problems.grid import Grid
from relplan.problems.navigation import ContinuousNavigation
from relplan.problems.world import World

# Over all tasks together.
MAX_FAMILY_TRANSITIONS = 2 * MAX_TRANSITIONS
MAX_FAMILY_ROWS = 12_000_000
MAX_FEATURE_VALUES = 50_000_000

_DRAWN_RUNS = 5
_DRAWN_POINTS = 500


class Score(NamedTuple):
    success: float | None
    mean: float
    optimum: float


class Family(Protocol):
    features: tuple[StateFeature, ...]
    tasks: Sequence[Task]
    mdps: Sequence[MDP]

    def score(self, index: int, partition: Partition, actions: Indices) -> Score:
        """How [cells] actions do on a task, by the problem's own measure."""


def cell_policy(family: Family, index: int, partition: Partition, actions: Indices) -> CellPolicy:
    mdp, choices = family.mdps[index], family.tasks[index].actions[actions].tolist()
    named = (tuple(mdp.choice_name(each) for each in row if each != NOTHING) for row in choices)
    return CellPolicy(family.features, partition, tuple(named))


class WorldTasks:
    """Learned on a grid, and scored by playing in the continuous world."""

    features: tuple[StateFeature, ...] = POSITION

    def __init__(self, world: World, resolution: float | None, episodes: int, seed: int) -> None:
        self.grid = Grid(world, resolution)
        self._episodes, self._seed = episodes, seed
        self.mdps: Sequence[MDP] = [ContinuousNavigation(world, trip) for trip in world.tasks]
        tables = _within_limits(
            (self.grid.table(trip)[0] for trip in world.tasks),
            len(world.tasks),
            "choose a larger --resolution, or fewer tasks",
        )
        # A cut at a square's lower edge divides positions exactly as it divides squares.
        corners = np.ascontiguousarray(self.grid.boxes[:, :2])
        self.tasks: Sequence[Task] = [
            Task.of(trip.name, table, corners)
            for trip, table in zip(world.tasks, tables, strict=True)
        ]

    def score(self, index: int, partition: Partition, actions: Indices) -> Score:
        task, mdp = self.tasks[index], self.mdps[index]

        def exact(states: States) -> Actions:
            return Actions(task.actions[task.best_actions[self.grid.locate(states.numbers)]].T)

        actor = cell_policy(self, index, partition, actions).actor(mdp)
        success, mean = self._play(mdp, actor)
        return Score(success, mean, self._play(mdp, exact)[1])

    def trajectories(self, index: int, policy: CellPolicy) -> NDArray[np.float32]:
        """[points, 2, runs] of a few runs."""
        mdp = self.mdps[index]
        actor, states = policy.actor(mdp), mdp.reset(_DRAWN_RUNS, self._seed)
        points = [states.numbers.copy()]
        while len(points) <= mdp.horizon and not states.done.all():
            mdp.step(states, actor(states))
            points.append(states.numbers.copy())
        kept = np.linspace(0, len(points) - 1, min(len(points), _DRAWN_POINTS)).astype(int)
        return np.array([points[step] for step in kept], np.float32)

    def _play(self, mdp: MDP, actor: Actor) -> tuple[float, float]:
        states = mdp.reset(self._episodes, self._seed)
        returns = play(mdp, actor, states)
        return float(states.done.mean()), float(returns.mean())


class InstanceTasks:
    """Learned on the discounted problem, and scored exactly over each instance's own horizon."""

    def __init__(
        self,
        problems: Sequence[Problem],
        discount: float,
        features: tuple[StateFeature, ...] | None = None,
    ) -> None:
        from relplan.problems.relational import RelationalMDP

        mdps = [RelationalMDP(problem) for problem in problems]
        self.mdps: Sequence[MDP] = mdps
        samples = []

        def table_of(mdp: RelationalMDP) -> Table:
            table, numbering = tabulate(mdp)
            check_horizon(mdp, table)
            samples.append((mdp.structure, numbering.states(0, len(numbering))))
            return replace(table, discount=discount)

        hint = "use smaller instances, or fewer"
        tables = _within_limits(map(table_of, mdps), len(mdps), hint)
        self.features = relational_features(samples) if features is None else features
        state_count = sum(table.state_count for table in tables)
        if state_count * len(self.features) > MAX_FEATURE_VALUES:
            size = f"{state_count:,} states with {len(self.features):,} features each"
            message = f"these tasks have {size}, and the limit is {MAX_FEATURE_VALUES:,} values"
            raise RelplanError(message, hint=hint)
        self.tasks: Sequence[Task] = [
            Task.of(mdp.name, table, observer(self.features, mdp)(states))
            for mdp, table, (_, states) in zip(mdps, tables, samples, strict=True)
        ]

    def score(self, index: int, partition: Partition, actions: Indices) -> Score:
        task, mdp = self.tasks[index], self.mdps[index]
        table = replace(task.table, discount=mdp.discount)
        chain = table.keeping(task.rows(actions[partition.locate(task.features)]))
        success = None
        if mdp.has_goal:
            arrivals = replace(chain, rewards=chain.endings, discount=1.0)
            over_at_once = max(0.0, 1 - float(table.start.sum()))
            success = min(1.0, over_at_once + finite_horizon_value(arrivals, mdp.horizon))
        mean, optimum = (finite_horizon_value(each, mdp.horizon) for each in (chain, table))
        return Score(success, mean, optimum)


def _within_limits(tables: Iterable[Table], count: int, hint: str) -> list[Table]:
    """The tables, unless those so far show that all `count` would be too much."""
    kept, transitions, rows = [], 0, 0
    for table in tables:
        kept.append(table)
        transitions, rows = transitions + table.transitions.nnz, rows + len(table.rewards)
        for total, limit, what in (
            (transitions, MAX_FAMILY_TRANSITIONS, "transitions"),
            (rows, MAX_FAMILY_ROWS, "pairs of a state and an action"),
        ):
            if (forecast := total * count // len(kept)) > limit:
                message = f"these {count} tasks have about {forecast:,} {what}"
                raise RelplanError(f"{message}, and the limit is {limit:,}", hint=hint)
    return kept
