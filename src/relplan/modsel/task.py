"""A task as modules see it: a table with the same actions in every state, and state features."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import Floats, Indices
from relplan.mdp.solvers import occupancy, optimal_values
from relplan.mdp.table import Rows, Table
from relplan.mdp.tabulation import MAX_TRANSITIONS


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    table: Table  # row `state * len(actions) + action`
    actions: Indices  # [actions, choices a step]
    features: Floats  # [states, features] what cells are cut on

    @staticmethod
    def of(name: str, table: Table, features: Floats) -> Task:
        """Where an action is not legal, the state's first legal action stands in for it."""
        actions, action_of_row = _distinct_actions(table.choices)
        pairs = table.state_count * len(actions)
        if pairs != len(table.rewards) or (action_of_row != np.arange(pairs) % len(actions)).any():
            if pairs * table.transitions.nnz / len(table.rewards) > MAX_TRANSITIONS:
                size = f"{table.state_count:,} states and {len(actions):,} actions"
                raise RelplanError(f"{name} is too large for modules: it has {size}")
            rows = np.repeat(table.first_rows[:-1, None], len(actions), axis=1)
            rows[table.owners, action_of_row] = np.arange(len(table.rewards))
            table = table.keeping(rows)
        return Task(name, table, actions, np.ascontiguousarray(features, float))

    def rows(self, actions: Indices) -> Rows:
        """A table's policy, from [states] actions."""
        return self.table.first_rows[:-1] + actions

    @cached_property
    def values(self) -> Floats:
        """[states] optimal."""
        return optimal_values(self.table)

    @cached_property
    def regrets(self) -> Floats:
        """[states, actions] what each action loses, if the best ones follow."""
        action_values = self.table.action_values(self.values).reshape(-1, len(self.actions))
        regrets: Floats = action_values.max(axis=1, keepdims=True) - action_values
        return regrets

    @cached_property
    def relative_regrets(self) -> Floats:
        """[states, actions] from 0 to 2, where 1 is a middling action of that state."""
        typical = np.median(self.regrets, axis=1, keepdims=True)
        floor = 1e-6 * self.stake
        capped: Floats = np.minimum(self.regrets / np.maximum(typical, floor), 2)
        return capped

    @cached_property
    def best_actions(self) -> Indices:
        """[states]"""
        return np.asarray(self.regrets.argmin(axis=1), np.int32)

    @cached_property
    def best_visits(self) -> Floats:
        """[states] the optimal policy's occupancy."""
        return occupancy(self.table, self.rows(self.best_actions), self.table.start, 1e-14)

    @cached_property
    def optimum(self) -> float:
        return float(self.table.start @ self.values)

    @cached_property
    def stake(self) -> float:
        """The size of the optimum, with no cancelling of gains and costs. It scales errors."""
        rewards = self.table.rewards[self.rows(self.best_actions)]
        return float(self.best_visits @ np.abs(rewards)) or 1.0

    def play(self, actions: Indices) -> tuple[float, Floats]:
        """What [states] actions lose from the start against the optimum, and their occupancy.

        The loss is the sum of the regrets met on the way (the performance difference lemma).
        """
        rows = self.rows(actions)
        visits = occupancy(self.table, rows, self.table.start, 1e-8 * min(1.0, self.stake))
        return float(visits @ self.regrets.ravel()[rows]), visits


def _distinct_actions(choices: Indices) -> tuple[Indices, Rows]:
    """[actions, choices a step] in order, and [rows] each row's action."""
    codes = np.zeros(choices.shape[1], np.int64)
    for level in choices:
        _, firsts, codes = np.unique(codes << 32 | level, return_index=True, return_inverse=True)
    return np.ascontiguousarray(choices[:, firsts].T), codes
