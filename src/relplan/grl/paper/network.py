"""The Q-network: ReLU layers of one width and one output, fitted by Adam to the squared error.

All parameters are one vector: each layer's weights [inputs, outputs], then its biases. A run takes
over 100,000 minibatches of 32, where a framework's overhead would be ten times the arithmetic.
"""

from __future__ import annotations

import math

import numpy as np
import scipy.linalg  # noqa: F401  (numba's BLAS, loaded now so that thread limits reach it)
from numpy.typing import NDArray

from relplan.grl.policy import Reals
from relplan.kernels.cache import fast_kernel, fast_part, kernel

LAYERS, UNITS = 3, 64
# Adam's defaults (Kingma and Ba, 2015).
_RATE, _BETA1, _BETA2, _EPSILON = 1e-3, 0.9, 0.999, 1e-8
# The moments of an idle weight decay into subnormal numbers, which are very slow to compute with.
_NEGLIGIBLE = 1e-30


def parameter_count(width: int) -> int:
    return (width + 1) * UNITS + (LAYERS - 1) * (UNITS + 1) * UNITS + UNITS + 1


def initial_parameters(width: int, rng: np.random.Generator) -> Reals:
    """Uniform within 1 / sqrt(inputs), as in torch."""
    parameters = rng.uniform(-1, 1, parameter_count(width)).astype(np.float32)
    first = (width + 1) * UNITS
    parameters[:first] /= math.sqrt(width)
    parameters[first:] /= math.sqrt(UNITS)
    return parameters


@kernel
def layer(parameters: Reals, width: int, depth: int) -> tuple[Reals, Reals]:
    """Views of the weights and the biases. Depth LAYERS is the output."""
    inputs, outputs = UNITS if depth else width, UNITS if depth < LAYERS else 1
    start = (width + 1 + (depth - 1) * (UNITS + 1)) * UNITS if depth else 0
    end = start + inputs * outputs
    return parameters[start:end].reshape(inputs, outputs), parameters[end : end + outputs]


@fast_kernel
def predict(parameters: Reals, inputs: Reals) -> Reals:
    """[rows] from [rows, width]. Unlike with BLAS, equal rows tie exactly in any batch."""
    rows, width = inputs.shape
    below = inputs
    for depth in range(LAYERS):
        weights, biases = layer(parameters, width, depth)
        above = np.empty((rows, UNITS), np.float32)
        sums = np.empty(UNITS, np.float32)
        active = np.empty(len(weights), np.uint32)
        for row in range(rows):
            count = 0
            for source in range(len(weights)):
                active[count] = source
                count += below[row, source] != 0
            for unit in range(UNITS):
                sums[unit] = biases[unit]
            for index in range(count):
                value, origin = below[row, active[index]], active[index]
                for unit in range(UNITS):
                    sums[unit] += value * weights[origin, unit]
            for unit in range(UNITS):
                above[row, unit] = max(sums[unit], np.float32(0))
        below = above
    weights, biases = layer(parameters, width, LAYERS)
    outputs = np.empty(rows, np.float32)
    for row in range(rows):
        total = biases[0]
        for unit in range(UNITS):
            total += below[row, unit] * weights[unit, 0]
        outputs[row] = total
    return outputs


@fast_kernel
def fit(
    parameters: Reals,
    moments: Reals,
    updates: int,
    inputs: Reals,
    targets: Reals,
    minibatches: NDArray[np.int64],
) -> None:
    """One Adam update for each row of `minibatches`, which index `inputs` and `targets`.

    `moments` is [2, parameters], and `updates` counts those made before.
    """
    size, width = minibatches.shape[1], inputs.shape[1]
    batch = np.empty((size, width), np.float32)
    wanted = np.empty(size, np.float32)
    hidden = np.empty((LAYERS, size, UNITS), np.float32)
    errors = np.empty((LAYERS, size, UNITS), np.float32)
    gradient = np.empty_like(parameters)
    for number in range(len(minibatches)):
        for row in range(size):
            drawn = minibatches[number, row]
            wanted[row] = targets[drawn]
            for column in range(width):
                batch[row, column] = inputs[drawn, column]
        _forward(parameters, batch, hidden)
        _backward(parameters, batch, wanted, hidden, errors, gradient)
        _adam(parameters, moments[0], moments[1], gradient, updates + number + 1)


@fast_part
def _forward(parameters: Reals, batch: Reals, hidden: Reals) -> None:
    for depth in range(LAYERS):
        weights, biases = layer(parameters, batch.shape[1], depth)
        above = hidden[depth]
        np.dot(hidden[depth - 1] if depth else batch, weights, above)
        for row in range(len(batch)):
            for unit in range(UNITS):
                above[row, unit] = max(above[row, unit] + biases[unit], np.float32(0))


@fast_part
def _backward(
    parameters: Reals, batch: Reals, wanted: Reals, hidden: Reals, errors: Reals, gradient: Reals
) -> None:
    size, width = batch.shape
    weights, biases = layer(parameters, width, LAYERS)
    weight_slopes, bias_slopes = layer(gradient, width, LAYERS)
    weight_slopes[:], bias_slopes[:] = 0, 0
    top, top_errors = hidden[LAYERS - 1], errors[LAYERS - 1]
    last, last_slopes = weights.reshape(UNITS), weight_slopes.reshape(UNITS)
    for row in range(size):
        miss = biases[0] - wanted[row]
        for unit in range(UNITS):
            miss += top[row, unit] * last[unit]
        miss *= np.float32(2 / size)
        bias_slopes[0] += miss
        for unit in range(UNITS):
            last_slopes[unit] += miss * top[row, unit]
            top_errors[row, unit] = miss * last[unit]
    for depth in range(LAYERS - 1, -1, -1):
        weight_slopes, bias_slopes = layer(gradient, width, depth)
        bias_slopes[:] = 0
        error, above = errors[depth], hidden[depth]
        for row in range(size):
            for unit in range(UNITS):
                error[row, unit] *= np.float32(above[row, unit] > 0)
                bias_slopes[unit] += error[row, unit]
        np.dot((hidden[depth - 1] if depth else batch).T, error, weight_slopes)
        if depth:
            np.dot(error, layer(parameters, width, depth)[0].T, errors[depth - 1])


@fast_part
def _adam(parameters: Reals, means: Reals, squares: Reals, gradient: Reals, update: int) -> None:
    real = np.float32
    rate = real(_RATE / (1 - _BETA1**update))
    unbias = real(1 / math.sqrt(1 - _BETA2**update))
    for index in range(len(parameters)):
        slope = gradient[index]
        mean = real(_BETA1) * means[index] + real(1 - _BETA1) * slope
        square = real(_BETA2) * squares[index] + real(1 - _BETA2) * slope * slope
        means[index] = mean if abs(mean) > real(_NEGLIGIBLE) else real(0)
        squares[index] = square if square > real(_NEGLIGIBLE) else real(0)
        parameters[index] -= rate * mean / (np.sqrt(square) * unbias + real(_EPSILON))
