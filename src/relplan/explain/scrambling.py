"""Groups of near-duplicate features, and hiding a group from the network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from relplan.dl.sorts import Sort
from relplan.dl.syntax import Feature
from relplan.explain.grounds import Grounds
from relplan.explain.trials import visits, widest_batch
from relplan.grl.policy import FeatureValues, Reals, Round, Scorer, rounds_of_choice
from relplan.mdp.interface import MDP, States
from relplan.problems.relational import RelationalMDP

TIE = 1e-5  # scores this close, for their size, are equal
_ALIKE = 0.9  # rank correlation, of either sign
_DONORS = 4096
_VISITING_WORK = 3e5
_STATES = 400
_BATCH = 256


class Group(NamedTuple):
    """`rows` are the features' places among those of their sort. The simplest comes first."""

    features: tuple[Feature, ...]
    rows: tuple[int, ...]

    @property
    def sort(self) -> Sort:
        return self.features[0].sort


class Decisions(NamedTuple):
    """Some of the policy's own, in one instance and in the same round of choice."""

    scorer: Scorer
    states: States
    round: Round


class Scrambler:
    """Gives a group the values that it had for other objects, in other states of the policy's."""

    def __init__(self, grounds: Grounds, problems: Sequence[RelationalMDP]) -> None:
        policy = grounds.policy
        self.rng = np.random.default_rng(grounds.seed)
        self.scorers = [policy.scorer(mdp) for mdp in problems]
        self.decisions: list[Decisions] = []
        episodes = grounds.episodes(problems, _VISITING_WORK, 8)
        seen: dict[Sort, list[Reals]] = {sort: [] for sort in policy.program.by_sort}
        for index, (mdp, scorer) in enumerate(zip(problems, self.scorers, strict=True)):
            visited = visits(mdp, scorer.act, episodes, grounds.seed + index)[0]
            kept = min(1 + _STATES // len(problems), widest_batch(mdp))
            visited = visited.take(self.rng.permutation(len(visited))[:kept])
            for each in rounds_of_choice(mdp, visited, scorer):
                states = visited.take(each.episodes)
                self.decisions.append(Decisions(scorer, states, each))
                for sort, block in scorer.evaluator(states, each.chosen).items():
                    seen[sort].append(block.reshape(len(block), block.shape[1] * len(states)))
        self._donors = {sort: self._some(np.hstack(blocks)) for sort, blocks in seen.items()}
        self.groups = [
            group
            for sort, features in policy.program.by_sort.items()
            for group in _groups(features, self._donors[sort])
        ]

    def _some(self, values: Reals) -> Reals:
        if not values.shape[1]:
            return np.zeros((len(values), 1), np.float32)
        return values[:, self.rng.permutation(values.shape[1])[:_DONORS]]

    def varies(self, group: Group) -> bool:
        seen = self._donors[group.sort][group.rows[0]]
        return bool(seen.min() != seen.max())

    def scramble(
        self, values: FeatureValues, groups: Sequence[Group], evenly: bool = False
    ) -> None:
        """Each group in an equal run of the batch. `evenly`, a state's objects share one donor."""
        for index, group in enumerate(groups):
            block, donors = values[group.sort], self._donors[group.sort][[*group.rows]]
            width = block.shape[2] // len(groups)
            if evenly:
                order = np.argsort(donors[0], kind="stable")
                drawn = order[(2 * np.arange(width) + 1) * len(order) // (2 * width)][None]
            else:
                drawn = self.rng.integers(donors.shape[1], size=(block.shape[1], width))
            block[[*group.rows], :, index * width : (index + 1) * width] = donors[:, drawn]


def batches(mdp: MDP, groups: Sequence[Group], width: int) -> Iterator[Sequence[Group]]:
    """As many groups at a time as fit in a batch, when each takes `width` states."""
    step = max(1, min(_BATCH, widest_batch(mdp)) // width)
    return (groups[first : first + step] for first in range(0, len(groups), step))


def _groups(features: Sequence[Feature], values: Reals) -> list[Group]:
    """From the simplest feature on, each takes those that are like it, so that none chains."""
    ordered = np.sort(values, axis=1)
    ranks = np.array(
        [
            known.searchsorted(own) + known.searchsorted(own, "right")
            for known, own in zip(ordered, values, strict=True)
        ],
        np.float32,
    ).reshape(values.shape)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-9
    alike = np.abs(ranks @ ranks.T) >= _ALIKE
    left = sorted(range(len(features)), key=lambda row: features[row].complexity)
    groups = []
    while left:
        rows = (left[0], *(row for row in left[1:] if alike[left[0], row]))
        groups.append(Group(tuple(features[row] for row in rows), rows))
        left = [row for row in left if row not in rows]
    return groups
