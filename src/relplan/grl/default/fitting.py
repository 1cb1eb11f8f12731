"""Gradient descent on one model, for one phase, by Adam with weight decay."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from relplan.grl.default.batches import Catalogue, batch_of, catalogue_of, slopes_of
from relplan.grl.default.layers import FIRST_BIAS, Positions
from relplan.grl.default.lessons import Lesson
from relplan.grl.default.model import CLOCKS, Model
from relplan.grl.default.passes import Plan, backward, forward
from relplan.grl.default.rows import UNITS, filled, load, store, total
from relplan.grl.default.settings import Settings
from relplan.grl.policy import Reals
from relplan.kernels.cache import kernel, lean_kernel
from relplan.kernels.memory import aligned_zeros

BATCH, _LESSONS_IN_BATCH = 32, 4
SLICE = BATCH // _LESSONS_IN_BATCH  # states in a row from one lesson, which must have that many
_MOMENTUM, _MEMORY, _DECAY = 0.9, 0.99, 0.02
_WARM_UP, _AVERAGED = 12, 25  # updates
AVERAGE = 1


def first_weights(model: Model) -> Reals:
    """[2, rows, UNITS]: the weights that descend, and at AVERAGE their recent average."""
    return np.stack([model.network.weights] * 2)


class Fitter:
    def __init__(self, model: Model, settings: Settings, rng: np.random.Generator) -> None:
        self._plan, self._rng, rows = model.network.shape.plan, rng, len(model.network.weights)
        self._state = aligned_zeros(5 * rows, UNITS, np.float32).reshape(5, rows, UNITS)
        self._updates = 0
        self._sparsity = settings.sparsity * model.anatomy.chooses

    def fitted(self, weights: Reals, lessons: Sequence[Lesson], updates: int, rate: float) -> Reals:
        """From and to weights like `first_weights`."""
        if not lessons:
            return weights
        drawn = self._rng.integers(len(lessons), size=(updates, _LESSONS_IN_BATCH))
        firsts = self._rng.integers(np.array([len(each) - SLICE + 1 for each in lessons])[drawn])
        self._state[:2], batches = weights, (catalogue_of(lessons), drawn, firsts)
        _descend(self._state, self._plan, *batches, self._updates, rate, self._sparsity)
        self._updates += updates
        return self._state[:2].copy()


@kernel
def _descend(
    state: Reals,
    plan: Plan,
    catalogue: Catalogue,
    drawn: Positions,
    firsts: Positions,
    updates: int,
    rate: float,
    sparsity: float,
) -> None:
    """One update for each row of `drawn`, after `updates` earlier ones."""
    weights, gradient, (at, widths, _) = state[0], state[2], plan
    for index in range(len(drawn)):
        inputs, targets = batch_of(catalogue, widths, drawn[index], firsts[index], SLICE)
        outputs, trace = forward(weights, plan, inputs)
        backward(weights, plan, inputs, trace, slopes_of(outputs, targets), gradient)
        updates += 1
        step = rate * min(1, updates / _WARM_UP)
        _shrink(weights[CLOCKS : at[FIRST_BIAS]], step * sparsity)
        _adam(state.reshape((len(state), -1)), updates, step)


@lean_kernel
def _shrink(rows: Reals, amount: float) -> None:
    """Shorten each row by `amount`, so that an input that nothing needs ends at zero."""
    for index in range(len(rows)):
        row = load(rows, index)
        store(rows, index, row * filled(max(0, 1 - amount / np.sqrt(total(row * row) + 1e-12))))


@lean_kernel
def _adam(state: Reals, updates: int, rate: float) -> None:
    weights, average, gradient, means, squares = state[0], state[1], state[2], state[3], state[4]
    real = np.float32
    step = real(rate * np.sqrt(1 - _MEMORY**updates) / (1 - _MOMENTUM**updates))
    kept = real(1 - rate * _DECAY)
    for index in range(len(weights)):
        # The tiny term keeps a dead unit's numbers from going subnormal, which is slow.
        slope = gradient[index] + real(1e-15)
        means[index] += real(1 - _MOMENTUM) * (slope - means[index])
        squares[index] += real(1 - _MEMORY) * (slope * slope - squares[index])
        direction = means[index] / (np.sqrt(squares[index]) + real(1e-4))
        weights[index] = kept * weights[index] - step * direction
        average[index] += real(1 / _AVERAGED) * (weights[index] - average[index])
