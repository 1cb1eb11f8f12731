"""Interval iteration: guaranteed bounds on the optimal values inside each cell."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from relplan.mdp.interface import Floats, Indices
from relplan.mdp.solvers import value_range
from relplan.mdp.table import Table
from relplan.modsel.aggregation import aggregate

_MAX_SWEEPS = 300
_SETTLED = 1e-5
# Covers the tolerance of the solver that found the aggregate values.
_ROUNDING = 1e-6


def value_intervals(table: Table, cells: Indices, count: int) -> tuple[Floats, Floats]:
    """[cells] each: L and U, with L(c) <= V*(s) <= U(c) for every state s of c.

    They start as bounds and each sweep keeps them so, so stopping early only loosens them.
    """
    states = table.state_count
    membership = csr_array((np.ones(states), cells, np.arange(states + 1)), shape=(states, count))
    to_cells = table.transitions @ membership
    order = np.argsort(cells, kind="stable")
    filled, firsts = np.unique(cells[order], return_index=True)

    def tighten(start: float, extreme: np.ufunc) -> Floats:
        bounds = np.full(count, start)
        for _ in range(_MAX_SWEEPS):
            backed_up = table.best(table.rewards + table.discount * (to_cells @ bounds))
            before = bounds[filled]
            bounds[filled] = extreme.reduceat(backed_up[order], firsts)
            if np.abs(bounds[filled] - before).max() <= _SETTLED * (high - low):
                break
        return bounds

    low, high = value_range(table)
    return tighten(low, np.minimum), tighten(high, np.maximum)


def value_bound(table: Table, cells: Indices, count: int) -> float:
    """No state's optimal value is further than this from its cell's aggregate value."""
    lower, upper = value_intervals(table, cells, count)
    values = aggregate(table, cells, count).solution[0]
    bound = np.maximum(upper - values, values - lower)[cells].max()
    return float(bound + _ROUNDING * max(1.0, np.abs(values).max()))
