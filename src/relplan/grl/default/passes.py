"""A whole pass through the network as one kernel, so that other kernels can run it.

`plan` is a `Shape.plan`, and `trace` is what `forward` leaves for `backward`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from relplan.grl.default import layers
from relplan.grl.default.layers import Positions
from relplan.grl.default.rows import UNITS, multiply
from relplan.grl.policy import Reals
from relplan.kernels.cache import kernel
from relplan.kernels.memory import CACHE_LINE

Plan = tuple[Positions, Positions, Positions]
Trace = tuple[Positions, Reals, Reals, Reals, Reals]


class Inputs(NamedTuple):
    rows: Reals  # flat: sort by sort, and then state by state
    counts: Positions  # [sorts, states] rows
    # [options, 2 + parts]: the state, the kind, and each part's row within its sort and state.
    options: Positions


@kernel
def _matrix(rows: int) -> Reals:
    """It starts on a cache line."""
    memory = np.empty(rows * UNITS + CACHE_LINE // 4, np.float32)
    start = -np.int64(memory.ctypes.data) % CACHE_LINE // 4
    return memory[start : start + rows * UNITS].reshape((rows, UNITS))


@kernel
def _rows_of(sort: int, rows: Reals, widths: Positions, bounds: Positions) -> Reals:
    start = 0
    for earlier in range(sort):
        start += (bounds[earlier + 1] - bounds[earlier]) * widths[earlier]
    count, width = bounds[sort + 1] - bounds[sort], widths[sort]
    return rows[start : start + count * width].reshape((count, width))


@kernel
def forward(weights: Reals, plan: Plan, inputs: Inputs) -> tuple[Reals, Trace]:
    (at, widths, heads), (rows, counts, options) = plan, inputs
    sorts, states = counts.shape
    starts = np.zeros(sorts * states + 1, np.int64)
    for segment in range(sorts * states):
        starts[segment + 1] = starts[segment] + counts[divmod(segment, states)]
    first, second = _matrix(starts[-1]), _matrix(starts[-1])
    pools, hidden = _matrix((sorts + 1) * states), _matrix(len(options))

    bounds, top = starts[::states], 0
    for sort, width in enumerate(widths):
        own = first[bounds[sort] : bounds[sort + 1]]
        multiply(_rows_of(sort, rows, widths, bounds), weights[top : top + width], own, False)
        top += width
    layers.trunk(weights, at, starts, first, second, pools)
    if len(heads):
        outputs = layers.scores(weights, at, starts, second, heads, options, hidden)
    else:
        outputs = layers.values(weights, at, starts, second, _rows_of(0, rows, widths, bounds))
    return outputs, (starts, first, second, pools, hidden)


@kernel
def backward(
    weights: Reals, plan: Plan, inputs: Inputs, trace: Trace, slopes: Reals, gradient: Reals
) -> Reals:
    """Fill `gradient` from the loss's `slopes` at the outputs.

    Returns the gradient at the first layer, before its relu: [rows of all sorts, UNITS].
    """
    (at, widths, heads), (rows, counts, options) = plan, inputs
    starts, first, second, pools, hidden = trace
    bounds, top = starts[:: counts.shape[1]], 0
    gradient.fill(0)
    if len(heads):
        pulls = layers.scores_backward(
            weights, at, starts, second, heads, options, hidden, slopes, gradient
        )
    else:
        clocks = _rows_of(0, rows, widths, bounds)
        pulls = layers.values_backward(weights, at, starts, second, clocks, slopes, gradient)
    pulls = layers.trunk_backward(weights, at, starts, first, second, pools, pulls, gradient)
    for sort, width in enumerate(widths):
        own = pulls[bounds[sort] : bounds[sort + 1]]
        multiply(_rows_of(sort, rows, widths, bounds).T, own, gradient[top : top + width], False)
        top += width
    return pulls
