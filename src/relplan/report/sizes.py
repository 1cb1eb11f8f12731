"""What a policy, its rules and the baselines earn as instances grow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from relplan.explain.grounds import Grounds
from relplan.explain.rules.distillation import Return
from relplan.explain.trials import baselines
from relplan.generators.source import state_facts
from relplan.mdp.interface import Policy
from relplan.mdp.rollouts import measure
from relplan.problems.relational import RelationalMDP

_WORK, _MOST_EPISODES = 1.0e6, 100
_MOST_INSTANCES = 4  # of each size


class Rung(NamedTuple):
    """One size, or one given instance. `gains` are over the floor, episode by episode."""

    label: str
    trained: bool  # whether training reached this size
    instances: int
    episodes: int
    returns: dict[str, Return]
    gains: dict[str, Return]


def climb(grounds: Grounds, players: Mapping[str, Policy]) -> list[Rung]:
    if grounds.given:
        given = sorted(grounds.given, key=lambda mdp: state_facts(mdp.problem))
        ladder = [(mdp.name, [mdp]) for mdp in given]
    else:
        ladder = [*_generated(grounds)]
    labels = [label for label, _ in ladder]
    stages = {stage.size for stage in grounds.policy.history.stages}
    reached = max((at for at, label in enumerate(labels) if label in stages), default=-1)

    rungs = []
    for at, (label, problems) in enumerate(ladder):
        episodes = grounds.episodes(problems, _WORK / len(ladder), _MOST_EPISODES)
        measured = [
            {
                name: measure(player, mdp, episodes, seed).returns
                for name, player in {**players, **baselines(mdp)}.items()
            }
            for seed, mdp in enumerate(problems, grounds.seed)
        ]
        floors = np.array(
            [max((row[n] for n in row if n not in players), key=np.mean) for row in measured]
        )
        shared = [name for name in measured[0] if all(name in row for row in measured)]
        returns = {name: np.array([row[name] for row in measured]) for name in shared}
        gains = {name: Return.of(returns[name] - floors) for name in players}
        means = {name: Return.of(each) for name, each in returns.items()}
        rungs.append(Rung(label, at <= reached, len(problems), episodes, means, gains))
    return rungs


def _generated(grounds: Grounds) -> Iterator[tuple[str, list[RelationalMDP]]]:
    """Instances of each stored size, up to one that the network cannot play within its share."""
    share = _WORK / len(grounds.stored)
    for index, (size, problem) in enumerate(grounds.stored.items()):
        cost = 1 + problem.instance.horizon * grounds.cost(RelationalMDP(problem))
        if index and cost > share:
            return
        count = int(np.clip(share / (2 * cost), 2, _MOST_INSTANCES))
        yield size, [grounds.drawn(size, series=3, index=at) for at in range(count)]
