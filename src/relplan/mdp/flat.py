"""An environment with one array for its observation and one for its action."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation, TransformAction
from numpy.typing import NDArray

# Stable-Baselines3 takes only finite bounds.
_FAR = 1e6


def flattened(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    """For libraries that take no dicts. Actions are `Discrete`, `MultiDiscrete`, or else a `Box`.

    Entries follow the dict spaces' order, and whole numbers in a `Box` are rounded.
    """
    env = FlattenObservation(env)
    if not isinstance(parts := env.action_space, spaces.Dict):
        return env
    lows, highs = zip(*map(_bounds, parts.values()), strict=True)
    low, high = np.concatenate(lows).clip(-_FAR, _FAR), np.concatenate(highs).clip(-_FAR, _FAR)
    ends = np.cumsum([len(each) for each in lows])[:-1]

    def as_dict(action: Any) -> dict[str, NDArray[Any]]:
        pieces = zip(parts.items(), np.split(np.clip(action, low, high), ends), strict=True)
        return {
            name: piece if part.dtype == np.float64 else piece.round().astype(np.int64)
            for (name, part), piece in pieces
        }

    flat: gymnasium.Space[Any]
    if any(isinstance(part, spaces.Box) for part in parts.values()):
        flat = spaces.Box(low.astype(np.float32), high.astype(np.float32))
    else:
        flat = spaces.MultiDiscrete(high.astype(np.int64) + 1)
    return TransformAction(env, as_dict, flat)


def _bounds(part: gymnasium.Space[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if isinstance(part, spaces.Box):
        return part.low.ravel(), part.high.ravel()
    high = part.nvec - 1 if isinstance(part, spaces.MultiDiscrete) else np.ones(part.shape or ())
    return np.zeros(high.size), high.ravel()
