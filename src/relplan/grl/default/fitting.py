"""Gradient descent on one model, for one phase."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relplan.grl.default.lessons import Lesson, batch_of
from relplan.grl.default.model import Model
from relplan.grl.default.network import Network, Pass
from relplan.grl.default.settings import Settings
from relplan.grl.policy import Reals
from relplan.kernels.cache import fast_kernel

LESSONS_IN_BATCH = 8
_MOMENTUM, _MEMORY = 0.9, 0.99
_WARM_UP = 12  # updates
_AVERAGED = 25  # updates


class Fitter:
    """Adam with weight decay. The model that it gives has the average of recent weights."""

    def __init__(self, model: Model, settings: Settings, rng: np.random.Generator) -> None:
        self._model, self._settings, self._rng = model, settings, rng
        self._network, self._gradient = model.network.copy(), Network(model.network.shape)
        self._average = model.network.weights.copy()
        self._moments = np.zeros((2, len(self._average)), np.float32)
        self._updates = 0

    def model(self) -> Model:
        return replace(self._model, network=Network(self._network.shape, self._average.copy()))

    def fit(self, lessons: Sequence[Lesson], updates: int, rate: float) -> None:
        settings, rng, network = self._settings, self._rng, self._network
        each = settings.batch // LESSONS_IN_BATCH
        spare = np.array([len(lesson) - each + 1 for lesson in lessons])
        for _ in range(updates if lessons else 0):
            drawn = rng.integers(len(lessons), size=LESSONS_IN_BATCH)
            batch = batch_of([lessons[i] for i in drawn], rng.integers(spare[drawn]).tolist(), each)
            forward = Pass(network, batch.inputs)
            forward.backward(batch.slopes(forward.outputs), self._gradient)
            self._updates += 1
            step = rate * min(1, self._updates / _WARM_UP)
            for matrix in network.firsts:
                _shrink(matrix, step * settings.shrinkage)
            _descend(
                network.weights, self._gradient.weights, self._moments, self._average,
                self._updates, step, settings.decay,
            )  # fmt: skip


@fast_kernel
def _descend(
    weights: Reals,
    gradient: Reals,
    moments: Reals,
    average: Reals,
    updates: int,
    rate: float,
    decay: float,
) -> None:
    real = np.float32
    step = real(rate * np.sqrt(1 - _MEMORY**updates) / (1 - _MOMENTUM**updates))
    kept, share = real(1 - rate * decay), real(1 / _AVERAGED)
    means, squares = moments[0], moments[1]
    for index in range(len(weights)):
        # The tiny terms keep a dead unit's numbers from going subnormal, which is slow.
        slope = gradient[index] + real(1e-15)
        means[index] += real(1 - _MOMENTUM) * (slope - means[index])
        squares[index] += real(1 - _MEMORY) * (slope * slope - squares[index])
        move = step * means[index] / (np.sqrt(squares[index]) + real(1e-6))
        weights[index] = kept * weights[index] - move
        average[index] += share * (weights[index] - average[index])


@fast_kernel
def _shrink(matrix: Reals, amount: float) -> None:
    """Shorten each feature's row by `amount` for each unit's share, as the group lasso does."""
    for row in matrix:
        size = np.sqrt((row * row).sum() / len(row))
        row *= np.float32(max(0.0, 1 - amount / (size + 1e-12)))
