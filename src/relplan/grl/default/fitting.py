"""Gradient descent on one model, for one phase, by Adam with weight decay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relplan.grl.default.lessons import Lesson, batch_of
from relplan.grl.default.model import CLOCKS, Model
from relplan.grl.default.network import Network, Pass
from relplan.grl.default.settings import Settings
from relplan.grl.policy import Reals
from relplan.kernels.cache import fast_kernel

BATCH, LESSONS_IN_BATCH = 64, 8
_MOMENTUM, _MEMORY, _DECAY = 0.9, 0.99, 0.02
_WARM_UP, _AVERAGED = 12, 25  # updates


class Fitter:
    """The model that it gives has the average of recent weights."""

    def __init__(self, model: Model, settings: Settings, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        shape = model.network.shape
        self._network, self._gradient = model.network.copy(), Network(shape)
        self._average = model.network.weights.copy()
        self._moments = np.zeros((2, self._average.size), np.float32)
        self._updates = 0
        self._sparsity = settings.sparsity * model.anatomy.chooses
        self._firsts = self._network.weights[CLOCKS : shape.blocks["first_bias"].start]

    def model(self) -> Model:
        return replace(self._model, network=Network(self._network.shape, self._average))

    def fit(self, lessons: Sequence[Lesson], updates: int, rate: float) -> None:
        rng, network, gradient = self._rng, self._network, self._gradient.weights
        each = BATCH // LESSONS_IN_BATCH
        spare = np.array([len(lesson) - each + 1 for lesson in lessons])
        for _ in range(updates if lessons else 0):
            drawn = rng.integers(len(lessons), size=LESSONS_IN_BATCH)
            batch = batch_of([lessons[i] for i in drawn], rng.integers(spare[drawn]).tolist(), each)
            forward = Pass(network, batch.inputs)
            forward.backward(batch.slopes(forward.outputs), self._gradient)
            self._updates += 1
            step = rate * min(1, self._updates / _WARM_UP)
            if self._sparsity:
                _shrink(self._firsts, step * self._sparsity)
            arrays = network.weights.ravel(), gradient.ravel(), self._average.ravel()
            _adam(*arrays, self._moments, self._updates, step)


@fast_kernel
def _shrink(rows: Reals, amount: float) -> None:
    """Shorten each row by `amount`, so that an input that nothing needs ends at zero."""
    for row in rows:
        squares = np.float32(1e-12)
        for weight in row:
            squares += weight * weight
        kept = np.float32(max(0, 1 - amount / np.sqrt(squares)))
        for unit in range(len(row)):
            row[unit] *= kept


@fast_kernel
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
