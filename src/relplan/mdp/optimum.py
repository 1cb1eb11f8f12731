"""The exact optimum of a small problem, over its own horizon."""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import MDP, Actions, Actor, States
from relplan.mdp.solvers import finite_horizon_value, induction
from relplan.mdp.table import Table
from relplan.mdp.tabulation import tabulate
from relplan.model.notebook import html_table

MAX_BACKUPS = 5 * 10**10  # transitions times steps


@dataclass(frozen=True)
class Solution:
    """`states` counts those in which an episode can act. `seconds` includes any compiling."""

    instance: str
    value: float
    states: int
    transitions: int
    seconds: float

    def _repr_html_(self) -> str:
        return html_table(list(vars(self)), [list(vars(self).values())])


def solve(mdp: MDP) -> Solution:
    """The best expected return, with the problem's own horizon and discount."""
    if not isinstance(mdp, MDP):
        raise RelplanError(f"solve takes an MDP, not {mdp!r}", hint="make one with relplan.load")
    started = time.perf_counter()
    table = tabulate(mdp, mdp.horizon).table
    check_horizon(mdp, table)
    value = finite_horizon_value(table, mdp.horizon)
    if not np.isfinite(value):
        raise RelplanError(f"some rewards of {mdp.name} are not finite numbers")
    seconds = time.perf_counter() - started
    return Solution(mdp.name, value, table.state_count, int(table.transitions.nnz), seconds)


def check_horizon(mdp: MDP, table: Table) -> None:
    # A step has a fixed cost too, however small the table.
    if max(table.transitions.nnz, 10**4) * mdp.horizon > MAX_BACKUPS:
        raise RelplanError(
            f"{mdp.name} is too large to solve exactly: it has {table.transitions.nnz:,} "
            f"transitions and a horizon of {mdp.horizon:,}, and the limit on their product "
            f"is {MAX_BACKUPS:.0e}",
            hint="shorten the horizon",
        )


class OptimalPolicy:
    """Solves the problem that it is bound to. Its action depends on the steps that are left."""

    def actor(self, mdp: MDP) -> Actor:
        table, numbering = tabulate(mdp, mdp.horizon)
        check_horizon(mdp, table)
        stages = [table.best_rows(worth) for _, worth in induction(table, max(1, mdp.horizon))]
        rows = np.array(stages, np.int32)

        def act(states: States) -> Actions:
            stage = np.clip(mdp.horizon - states.steps, 1, len(rows)) - 1
            return Actions(table.choices.take(rows[stage, numbering.find(states)], axis=1))

        return act
