"""The network's input: the global features, the action's name, and each argument's features."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from relplan.dl.evaluator import Evaluator
from relplan.dl.interpretation import ABSENT
from relplan.dl.program import Program
from relplan.dl.sorts import GLOBAL, Sort, Sorts
from relplan.grl.policy import FeatureValues, Reals
from relplan.kernels.cache import kernel

Integers = NDArray[np.int64]
# An argument's place, from 1, and its sort. Place 0 is all the arguments as one tuple or cell.
Slot = tuple[int, Sort]


def slots_of(sorts: Sorts, action: str) -> list[Slot]:
    sort = sorts.of_action[action]
    if len(sort) < 2:
        return [(1, sort)] if sort else []
    return list(enumerate((sort, *sorts.components(sort))))


def all_slots(sorts: Sorts) -> list[Slot]:
    """The state comes first, as an argument of every action."""
    used = {slot for action in sorts.of_action for slot in slots_of(sorts, action)}
    return [(0, GLOBAL), *sorted(used)]


def input_width(program: Program) -> int:
    sorts = program.language.sorts
    features = sum(len(program.by_sort[sort]) for _, sort in all_slots(sorts))
    return features + 1 + len(sorts.of_action)


class Encoder:
    """Bound to one instance. A choice that changes nothing is encoded as doing nothing."""

    def __init__(self, evaluator: Evaluator, choice_count: int) -> None:
        program, world = evaluator.program, evaluator.interpretation
        slots = all_slots(world.sorts)
        self.width = input_width(program)
        self._sorts = list(dict.fromkeys(sort for _, sort in slots))
        self._far = float(max(1, *map(world.size, (GLOBAL, *world.sorts.all))))
        # For each slot: its first row among the stacked values, its features, and its elements.
        shapes = {sort: (len(program.by_sort[sort]), world.size(sort)) for sort in self._sorts}
        starts = np.cumsum([0, *(features * size for features, size in shapes.values())])
        self._blocks = np.array([(starts[self._sorts.index(s)], *shapes[s]) for _, s in slots])
        self._names = np.zeros(choice_count, np.int64)
        self._elements = np.full((choice_count, len(slots)), ABSENT)
        self._elements[:, 0] = 0
        for name, (action, sort) in enumerate(world.sorts.of_action.items(), 1):
            if (table := world.structure.actions.get(action)) is None:
                continue
            self._names[table.choices] = name
            whole = world.action_elements(action)
            parts = (whole, *(part[whole] for part in world.component_elements(sort)))
            for slot, elements in zip(slots_of(world.sorts, action), parts, strict=False):
                self._elements[table.choices, slots.index(slot)] = elements

    def stack(self, values: FeatureValues) -> Reals:
        """[rows, batch]: the values that `inputs` reads."""
        batch = values[GLOBAL].shape[2]
        return np.concatenate([values[sort].reshape(-1, batch) for sort in self._sorts])

    def inputs(self, stacked: Reals, owners: Integers, choices: Integers) -> Reals:
        """[pairs, width], for pairs of a state in the batch and a choice."""
        layout = self._blocks, self._names, self._elements
        return _gather(stacked, owners, choices, *layout, self.width, self._far)


@kernel
def _gather(
    stacked: Reals,
    owners: Integers,
    choices: Integers,
    blocks: Integers,
    names: Integers,
    elements: Integers,
    width: int,
    far: float,
) -> Reals:
    inputs = np.zeros((len(choices), width), np.float32)
    for pair in range(len(choices)):
        column, choice, owner = 0, choices[pair], owners[pair]
        for slot in range(len(blocks)):
            features, size = blocks[slot, 1], blocks[slot, 2]
            if elements[choice, slot] != ABSENT:
                first = blocks[slot, 0] + elements[choice, slot]
                for feature in range(features):
                    value = stacked[np.uint64(first + feature * size), owner]
                    inputs[pair, np.uint64(column + feature)] = value if np.isfinite(value) else far
            column += features
        inputs[pair, column + names[choice]] = 1
    return inputs
