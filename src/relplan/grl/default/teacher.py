"""Exact values of small problems with a goal, which exploring might never meet."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.grl.default.model import learning_discount
from relplan.mdp.interface import MDP, Floats, States
from relplan.mdp.solvers import optimal_values
from relplan.mdp.tabulation import Tabulation, tabulate

_SHARE = 0.006  # of the exact solver's limits: 6,000 states and 300,000 transitions


class Teacher:
    """It stands in for the critic."""

    def __init__(self, mdp: MDP, tabulation: Tabulation) -> None:
        table, self._numbering = tabulation
        values = optimal_values(replace(table, discount=learning_discount(mdp)))
        self._values = np.append(values, 0)  # The last is for episodes that are over.

    def __call__(self, states: States) -> Floats:
        values: Floats = self._values[self._numbering.find(states)]
        return values

    def scatter(self, states: States, rng: np.random.Generator) -> None:
        """Move every other episode to a random reachable state, but not to one of the worst."""
        values = self._values[:-1]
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
