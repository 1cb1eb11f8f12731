"""Exact values of small instances. They stand in for the critic, and so no reward is too sparse."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.grl.default.model import learning_discount
from relplan.mdp.interface import MDP, Floats, States
from relplan.mdp.solvers import induction, optimal_values
from relplan.mdp.tabulation import Tabulation, tabulate

_LONGEST = 300  # more steps to go than this change discounted values little
_SHARE = 0.006  # of the exact solver's limits: 6,000 states and 300,000 transitions


class Teacher:
    def __init__(self, mdp: MDP, tabulation: Tabulation) -> None:
        table, self._numbering = tabulation
        table, self._horizon = replace(table, discount=learning_discount(mdp)), mdp.horizon
        # [steps left, states + 1], with a last column for episodes that are over.
        if mdp.has_goal:
            values = [optimal_values(table)]
        else:
            found = induction(table, min(mdp.horizon, _LONGEST))
            values = [np.zeros(table.state_count), *(each for each, _ in found)]
        self._values = np.pad(values, ((0, 0), (0, 1)))

    def __call__(self, states: States) -> Floats:
        left = (self._horizon - states.steps).clip(0, len(self._values) - 1)
        values: Floats = self._values[left, self._numbering.find(states)]
        return values

    def scatter(self, states: States, rng: np.random.Generator) -> None:
        """Move every other episode to a random reachable state, but not to one of the worst."""
        values = self._values[-1, :-1]
        hopeful = np.flatnonzero(values > values.min() + 0.01 * np.ptp(values))
        for episode in range(1, len(states) if len(hopeful) else 0, 2):
            number = int(rng.choice(hopeful))
            found = self._numbering.states(number, number + 1)
            states.flags[:, episode], states.numbers[:, episode] = found.flags.T, found.numbers.T


def teacher_of(mdp: MDP) -> Teacher | None:
    """None if the problem is too large."""
    try:
        return Teacher(mdp, tabulate(mdp, share=_SHARE))
    except RelplanError:
        return None
