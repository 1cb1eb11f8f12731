"""Following a policy for a while, without learning."""

from __future__ import annotations

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from relplan.mdp.interface import Actor, Bools, Floats, Indices, States
from relplan.problems.relational import RelationalMDP

LONGEST_PLAN = 1000
_EPISODES = 12


class Walk(NamedTuple):
    rewards: Floats  # [steps, episodes]
    ended: Bools  # [episodes]
    steps: Indices  # [episodes] taken
    path: list[States]  # of a classical problem: each state in which it acted, once


def walk(mdp: RelationalMDP, actor: Actor, seed: int, most: int) -> Walk:
    """A few episodes, or one if nothing is left to chance. A plan that loops is not played out."""
    states = mdp.reset(1 if mdp.is_certain else _EPISODES, seed)
    steps, rewards, path = min(mdp.horizon, most), list[Floats](), list[States]()
    met = dict[bytes, int]()
    while len(rewards) < steps and not states.done.all():
        if is_classical(mdp):
            first = met.setdefault(states.flags.tobytes(), len(rewards))
            if first < len(rewards):
                rewards += islice(cycle(rewards[first:]), steps - len(rewards))
                break
            path.append(states.copy())
        rewards.append(mdp.step(states, actor(states), False))
    return Walk(np.reshape(rewards, (len(rewards), len(states))), states.done, states.steps, path)


def is_classical(mdp: RelationalMDP) -> bool:
    """Whether a policy that ignores the clock comes down to one plan."""
    return mdp.has_goal and mdp.is_certain
