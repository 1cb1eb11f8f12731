"""A module at work on a task: find the state's cell, and take that cell's action."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import MDP, NOTHING, Actions, Actor, Indices, States
from relplan.mdp.tabulation import action_sets
from relplan.modsel.features import StateFeature, observer
from relplan.modsel.partition import Partition

# A step's choices, by name: their numbers differ between instances.
NamedAction = tuple[str, ...]


@dataclass(frozen=True)
class CellPolicy:
    """Where a cell's action is not legal, the state's first legal action stands in for it."""

    features: tuple[StateFeature, ...]
    partition: Partition
    actions: tuple[NamedAction, ...]  # [cells]

    def actor(self, mdp: MDP) -> Actor:
        observe = observer(self.features, mdp)
        numbers = {mdp.choice_name(choice): choice for choice in range(mdp.choice_count)}
        choices = np.zeros((max(1, *map(len, self.actions)), len(self.actions)), np.int32)
        for cell, action in enumerate(self.actions):
            if unknown := [name for name in action if name not in numbers]:
                raise RelplanError(f"{mdp.name} has no action {unknown[0]}")
            choices[: len(action), cell] = [numbers[name] for name in action]

        def act(states: States) -> Actions:
            wanted = choices.take(self.partition.locate(observe(states)), axis=1)
            return Actions(_made_legal(mdp, states, wanted))

        return act


def _made_legal(mdp: MDP, states: States, wanted: Indices) -> Indices:
    episodes = np.arange(len(states))
    legal = mdp.legal(states, wanted)[NOTHING].copy()
    for count, added in enumerate(wanted):
        allowed = mdp.legal(states, wanted[:count] if count else None)
        legal &= (added == NOTHING) | allowed[added, episodes]
    stuck = np.flatnonzero(~legal & ~states.done)
    if not len(stuck):
        return wanted
    owners, sets = action_sets(mdp, states.take(stuck))
    choices = np.zeros((max(len(wanted), len(sets)), len(states)), np.int32)
    choices[: len(wanted), legal] = wanted[:, legal]
    choices[: len(sets), stuck] = sets[:, owners.searchsorted(np.arange(len(stuck)))]
    return choices
