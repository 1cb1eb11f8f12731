"""Feature values as inputs that stay bounded, however large the instance.

With u = value - centre, the input is (u / (|u| + knee) - mean) * gain. It never stops rising with
the value, and an infinite distance is its limit. Scales are [4, features], in that order.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import Feature, ValueKind
from relplan.grl.policy import Reals
from relplan.kernels.cache import fast_kernel

_HUGE = np.float32(1e15)
_KNEES = {ValueKind.BIT: 1.0, ValueKind.COUNT: 4.0, ValueKind.DISTANCE: 5.0}
_GLOBAL_COUNT_KNEE = 8.0
_NUMBER_KNEE = 3.0  # standard deviations
# A rare fact would otherwise be a huge input.
_LEAST_SPREAD = 0.12


def fit_scales(features: Sequence[Feature], samples: Sequence[Reals]) -> Reals:
    """Each sample is [features, elements, states]."""
    values = np.hstack([each.reshape(len(each), math.prod(each.shape[1:])) for each in samples])
    scales = np.zeros((4, len(features)), np.float32)
    scales[1], scales[3] = [_knee(feature) for feature in features], 1
    if not values.shape[1]:
        return scales
    numbers = [feature.kind is ValueKind.NUMBER for feature in features]
    finite = np.nan_to_num(values[numbers].astype(np.float64), posinf=0, neginf=0)
    finite = finite.clip(-_HUGE, _HUGE)
    centres, spreads = finite.mean(axis=1), finite.std(axis=1)
    scales[0, numbers] = centres
    # One that is constant here may vary elsewhere, and then its own size is the best guess.
    varies = spreads > 1e-6 * np.abs(centres)
    scales[1, numbers] = np.where(varies, _NUMBER_KNEE * spreads, np.abs(centres) + 1e-6)
    squashed = scaled(values[:, :, None].copy(), scales)
    scales[2], scales[3] = squashed.mean(axis=0), 1 / squashed.std(axis=0).clip(_LEAST_SPREAD)
    return scales


def _knee(feature: Feature) -> float:
    if feature.sort == GLOBAL and feature.kind is ValueKind.COUNT:
        return _GLOBAL_COUNT_KNEE
    return _KNEES.get(feature.kind, 1.0)


def scaled(values: Reals, scales: Reals) -> Reals:
    """From [features, elements, states] to [states * elements, features]."""
    rows = np.empty((math.prod(values.shape[1:]), len(values)), np.float32)
    scale_into(rows, values, scales)
    return rows


@fast_kernel
def scale_into(rows: Reals, values: Reals, scales: Reals) -> None:
    """As `scaled`, into the last columns of `rows`."""
    features, elements, states = values.shape
    centres, knees, means, gains = scales[0], scales[1], scales[2], scales[3]
    for element in range(elements):
        for state in range(states):
            row = rows[state * elements + element, rows.shape[1] - features :]
            for feature in range(features):
                row[feature] = values[feature, element, state]
            for feature in range(features):
                shifted = row[feature] - centres[feature]
                shifted = shifted if shifted < _HUGE else _HUGE
                shifted = shifted if shifted > -_HUGE else -_HUGE
                squashed = shifted / (abs(shifted) + knees[feature])
                row[feature] = (squashed - means[feature]) * gains[feature]
