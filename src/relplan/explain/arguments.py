"""What the choices of an action are about: their arguments, as elements of features' sorts."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from relplan.dl.interpretation import Interpretation
from relplan.dl.sorts import GLOBAL, Sort, Sorts
from relplan.mdp.interface import NOTHING, Indices

Integers = NDArray[np.int64]


def choices_of(world: Interpretation, action: str | None) -> Indices:
    if action is None:
        return np.array([NOTHING], np.int32)
    table = world.structure.actions.get(action)
    return np.zeros(0, np.int32) if table is None else table.choices


def elements_of(world: Interpretation, action: str | None, places: tuple[int, ...]) -> Integers:
    """For each choice of an action: the element that those arguments are, or ABSENT."""
    count = len(choices_of(world, action))
    if action is None or not places or not count:
        return np.zeros(count, np.int64)
    sort = tuple(world.sorts.of_action[action][place] for place in places)
    return world.find(sort, world.structure.actions[action].arguments[:, places]).astype(np.int64)


def subjects(sorts: Sorts, action: str | None) -> list[tuple[Sort, tuple[int, ...]]]:
    """What a distilled rule may speak of: all the arguments, each of them, and the state."""
    sort = sorts.of_action[action] if action else GLOBAL
    places = tuple(range(len(sort)))
    parts = [] if sort in sorts.grids else [places[part] for part in sorts.places(sort)]
    listed = dict.fromkeys([places, *parts, ()])
    return [(tuple(sort[place] for place in each), each) for each in listed]
