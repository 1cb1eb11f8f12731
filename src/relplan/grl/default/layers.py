"""The loops between a network's matrix products.

Rows come in segments, one for each sort and state: sort s of state b is the rows from
`starts[s * states + b]`. Anything given or returned for each segment is [states, sorts, units].
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from relplan.grl.policy import Reals
from relplan.kernels.cache import fast_kernel

Positions = NDArray[np.int64]
_ZERO = np.float32(0)


@fast_kernel
def activate(rows: Reals, shifts: Reals, starts: Positions, pools: Reals, summing: bool) -> None:
    """Make `rows` relu(rows + shifts), and `pools` each segment's sum or maximum.

    `shifts` may have one state, which stands for all.
    """
    states, sorts, units = pools.shape
    for sort in range(sorts):
        for state in range(states):
            shift, pool = shifts[min(state, len(shifts) - 1), sort], pools[state, sort]
            pool[:] = 0
            for index in range(starts[sort * states + state], starts[sort * states + state + 1]):
                row = rows[index]
                for unit in range(units):
                    value = row[unit] + shift[unit]
                    value = value if value > 0 else _ZERO
                    row[unit] = value
                    highest = value if value > pool[unit] else pool[unit]
                    pool[unit] = pool[unit] + value if summing else highest


@fast_kernel
def deactivate(
    gradients: Reals, rows: Reals, starts: Positions, pools: Reals, pulls: Reals, summing: bool
) -> Reals:
    """Undo `activate`: add the pools' gradients, `pulls`, to the rows', and return the shifts'.

    Of the rows that tie for a maximum, the first takes its gradient. That uses `pulls` up.
    """
    states, sorts, units = pools.shape
    totals = np.zeros_like(pools)
    for sort in range(sorts):
        for state in range(states):
            pool, pull, total = pools[state, sort], pulls[state, sort], totals[state, sort]
            for index in range(starts[sort * states + state], starts[sort * states + state + 1]):
                row, gradient = rows[index], gradients[index]
                if summing:
                    for unit in range(units):
                        gradient[unit] += pull[unit]
                else:
                    for unit in range(units):
                        taken = pull[unit] * np.float32(row[unit] == pool[unit])
                        pull[unit] -= taken
                        gradient[unit] += taken
                for unit in range(units):
                    gradient[unit] *= np.float32(row[unit] > 0)
                    total[unit] += gradient[unit]
    return totals


@fast_kernel
def scatter(targets: Reals, indices: Positions, rows: Reals) -> None:
    """`np.add.at(targets, indices, rows)`, which is slow on rows."""
    for place in range(len(indices)):
        target, row = targets[indices[place]], rows[place]
        for unit in range(len(row)):
            target[unit] += row[unit]
