"""Gradient descent on one model, for one phase, by Adam with weight decay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relplan.grl.default.batches import Catalogue, batch_of, catalogue_of, slopes_of
from relplan.grl.default.layers import FIRST_BIAS, Positions
from relplan.grl.default.lessons import Lesson
from relplan.grl.default.model import CLOCKS, Model
from relplan.grl.default.network import Network
from relplan.grl.default.passes import Plan, backward, forward
from relplan.grl.default.rows import filled, load, store, total
from relplan.grl.default.settings import Settings
from relplan.grl.policy import Reals
from relplan.kernels.cache import kernel, lean_kernel

BATCH, LESSONS_IN_BATCH = 64, 8
_EACH = BATCH // LESSONS_IN_BATCH
_MOMENTUM, _MEMORY, _DECAY = 0.9, 0.99, 0.02
_WARM_UP, _AVERAGED = 12, 25  # updates


class Fitter:
    """The model that it gives has the average of recent weights."""

    def __init__(self, model: Model, settings: Settings, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        self._weights, self._gradient = model.network.copy().weights, model.network.copy().weights
        self._average = model.network.weights.copy()
        self._moments = np.zeros((2, self._average.size), np.float32)
        self._updates = 0
        self._sparsity = settings.sparsity * model.anatomy.chooses

    def model(self) -> Model:
        return replace(self._model, network=Network(self._model.network.shape, self._average))

    def fit(self, lessons: Sequence[Lesson], updates: int, rate: float) -> None:
        if not lessons:
            return
        drawn = self._rng.integers(len(lessons), size=(updates, LESSONS_IN_BATCH))
        firsts = self._rng.integers(np.array([len(each) - _EACH + 1 for each in lessons])[drawn])
        state = self._weights, self._gradient, self._average, self._moments
        batches, plan = (catalogue_of(lessons), drawn, firsts), self._model.network.shape.plan
        _descend(state, plan, *batches, self._updates, rate, self._sparsity)
        self._updates += updates


@kernel
def _descend(
    state: tuple[Reals, Reals, Reals, Reals],
    plan: Plan,
    catalogue: Catalogue,
    drawn: Positions,
    firsts: Positions,
    updates: int,
    rate: float,
    sparsity: float,
) -> None:
    """One update for each row of `drawn`, after `updates` earlier ones."""
    (weights, gradient, average, moments), (at, widths, _) = state, plan
    for index in range(len(drawn)):
        inputs, targets = batch_of(catalogue, widths, drawn[index], firsts[index], np.int64(_EACH))
        outputs, trace = forward(weights, plan, inputs)
        backward(weights, plan, inputs, trace, slopes_of(outputs, targets), gradient)
        updates += 1
        step = rate * min(1, updates / _WARM_UP)
        _shrink(weights[CLOCKS : at[FIRST_BIAS]], step * sparsity)
        _adam(weights.ravel(), gradient.ravel(), average.ravel(), moments, updates, step)


@lean_kernel
def _shrink(rows: Reals, amount: float) -> None:
    """Shorten each row by `amount`, so that an input that nothing needs ends at zero."""
    for index in range(len(rows)):
        row = load(rows, index)
        store(rows, index, row * filled(max(0, 1 - amount / np.sqrt(total(row * row) + 1e-12))))


@lean_kernel
def _adam(
    weights: Reals, gradient: Reals, average: Reals, moments: Reals, updates: int, rate: float
) -> None:
    real = np.float32
    step = real(rate * np.sqrt(1 - _MEMORY**updates) / (1 - _MOMENTUM**updates))
    kept, means, squares = real(1 - rate * _DECAY), moments[0], moments[1]
    for index in range(len(weights)):
        # The tiny term keeps a dead unit's numbers from going subnormal, which is slow.
        slope = gradient[index] + real(1e-15)
        means[index] += real(1 - _MOMENTUM) * (slope - means[index])
        squares[index] += real(1 - _MEMORY) * (slope * slope - squares[index])
        direction = means[index] / (np.sqrt(squares[index]) + real(1e-4))
        weights[index] = kept * weights[index] - step * direction
        average[index] += real(1 / _AVERAGED) * (weights[index] - average[index])
