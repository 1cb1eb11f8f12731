"""Gradient descent on one model, for one phase.

It is Adam in the eigenbasis of each matrix's input side (one-sided SOAP; Vyas and others, 2024).
Features overlap and hidden units share a large mean, so plain Adam spends its steps on a few
directions, and units die.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relplan.grl.default.layers import Positions
from relplan.grl.default.lessons import Lesson, batch_of
from relplan.grl.default.model import Model
from relplan.grl.default.network import Network, Pass
from relplan.grl.default.rows import UNITS, multiply
from relplan.grl.default.settings import Settings
from relplan.grl.policy import Reals
from relplan.kernels.cache import fast_kernel, kernel

BATCH, LESSONS_IN_BATCH = 64, 8
_MOMENTUM, _MEMORY, _DECAY = 0.9, 0.99, 0.02
# In updates.
_WARM_UP, _AVERAGED, _FIRST_BASIS, _BASIS_LIFE = 12, 25, 8, 160


class Fitter:
    """The model that it gives has the average of recent weights."""

    def __init__(self, model: Model, settings: Settings, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        shape = model.network.shape
        self._network, self._gradient = model.network.copy(), Network(shape)
        self._average = model.network.weights.copy()
        self._moments = np.zeros((2, *self._average.shape), np.float32)
        self._updates = 0
        self._spans = np.array(
            [
                (start, min(start + UNITS, rows.stop))
                for name, rows in shape.blocks.items()
                if not name.endswith(("bias", "output")) and settings.rotate
                for start in range(rows.start, rows.stop, UNITS)
            ],
            np.int64,
        ).reshape(-1, 2)
        self._bases = np.tile(np.eye(UNITS, dtype=np.float32), (len(self._spans), 1, 1))
        self._scatters = np.zeros_like(self._bases)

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
            _add_scatters(gradient, self._spans, self._scatters)
            if self._updates % _BASIS_LIFE == _FIRST_BASIS or self._updates == 5 * _FIRST_BASIS:
                self._renew_bases()
            _turn(gradient, self._spans, self._bases, False)
            _adam(gradient.ravel(), self._moments.reshape(2, -1), self._updates)
            _turn(gradient, self._spans, self._bases, True)
            weights, average = network.weights.ravel(), self._average.ravel()
            _descend(weights, gradient.ravel(), average, step)

    def _renew_bases(self) -> None:
        for index, (start, stop) in enumerate(self._spans):
            own = index, slice(stop - start), slice(stop - start)
            basis = np.linalg.eigh(self._scatters[own].astype(np.float64))[1].astype(np.float32)
            change, (means, squares) = basis.T @ self._bases[own], self._moments[:, start:stop]
            means[:], squares[:], self._bases[own] = change @ means, change**2 @ squares, basis
        self._scatters *= 0.3


@kernel
def _add_scatters(gradient: Reals, spans: Positions, scatters: Reals) -> None:
    turned = np.zeros((UNITS, UNITS), np.float32)
    for index in range(len(spans)):
        block = gradient[spans[index, 0] : spans[index, 1]]
        for row in range(len(block)):
            for unit in range(UNITS):
                turned[unit, row] = block[row, unit]
        multiply(block, turned, scatters[index], True)


@kernel
def _turn(gradient: Reals, spans: Positions, bases: Reals, back: bool) -> None:
    """Into each span's basis, or back out of it."""
    for index in range(len(spans)):
        block = gradient[spans[index, 0] : spans[index, 1]]
        basis = bases[index, : len(block), : len(block)]
        multiply(basis if back else basis.T, block.copy(), block, False)


@fast_kernel
def _adam(gradient: Reals, moments: Reals, updates: int) -> None:
    """Replace the gradient with the direction to move against."""
    real = np.float32
    scale = real(np.sqrt(1 - _MEMORY**updates) / (1 - _MOMENTUM**updates))
    means, squares = moments[0], moments[1]
    for index in range(len(gradient)):
        # The tiny term keeps a dead unit's numbers from going subnormal, which is slow.
        slope = gradient[index] + real(1e-15)
        means[index] += real(1 - _MOMENTUM) * (slope - means[index])
        squares[index] += real(1 - _MEMORY) * (slope * slope - squares[index])
        gradient[index] = scale * means[index] / (np.sqrt(squares[index]) + real(1e-4))


@fast_kernel
def _descend(weights: Reals, direction: Reals, average: Reals, rate: float) -> None:
    step, kept, share = np.float32(rate), np.float32(1 - rate * _DECAY), np.float32(1 / _AVERAGED)
    for index in range(len(weights)):
        weights[index] = kept * weights[index] - step * direction[index]
        average[index] += share * (weights[index] - average[index])
