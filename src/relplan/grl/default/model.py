"""A network with the features that it reads, and how it meets one instance."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relplan.dl.evaluator import Evaluator
from relplan.dl.language import language_of
from relplan.dl.parser import parse_feature
from relplan.dl.program import Program
from relplan.dl.sorts import GLOBAL, Sort
from relplan.dl.syntax import Basis, Feature, Primitive
from relplan.grl.default.layers import Positions
from relplan.grl.default.network import Network, Shape
from relplan.grl.default.options import UNSCORED, described, gathered
from relplan.grl.default.passes import Inputs
from relplan.grl.default.rows import UNITS
from relplan.grl.default.scales import scale_into
from relplan.grl.policy import FeatureValues, Reals
from relplan.mdp.interface import MDP, NOTHING, Floats, States
from relplan.mdp.structure import Vocabulary

CLOCKS = 2  # inputs of the state that come before its features
_MAX_DISCOUNT = 0.99
_TYPICAL_STEPS = 20
# Weights change far more often than features.
_program = lru_cache(maxsize=8)(Program)


def learning_discount(mdp: MDP) -> float:
    return min(mdp.discount, _MAX_DISCOUNT)


def steps_to_go(mdp: MDP, steps: NDArray[np.integer]) -> Floats:
    """What a reward of 1 in each step that is left would be worth."""
    discount = learning_discount(mdp)
    beyond = np.zeros(len(steps)) if mdp.has_goal else discount ** (mdp.horizon - steps)
    return (1 - beyond) / (1 - discount)


class Anatomy:
    """The sorts that a network has rows for, and what each kind of choice reads."""

    def __init__(self, vocabulary: Vocabulary, chooses: bool) -> None:
        self.vocabulary, self.chooses = vocabulary, chooses
        self.role = "chooser" if chooses else "critic"
        sorts = language_of(vocabulary).sorts
        objects = [GLOBAL, *(sort for sort in sorts.all if sort not in sorts.action_only)]
        self.pooled = len(objects)
        self.sorts = [*objects, *(s for s in sorts.all if s in sorts.action_only and chooses)]
        self.actions = dict(sorts.of_action) if chooses else {}
        self.parts = {
            sort: (sort, *(() if sort in sorts.grids else sorts.components(sort)))
            for sort in (GLOBAL, *self.actions.values())
        }

    def can_read(self, feature: Feature) -> bool:
        """A critic values states before any choice is made."""
        names = (part.origin.basis for part in feature.walk() if isinstance(part, Primitive))
        return feature.sort in self.sorts and (self.chooses or Basis.CHOSEN not in names)

    def shape(self, counts: Sequence[int]) -> Shape:
        """For `counts` features of each sort. The first kind of choice is NOTHING."""
        kinds = (GLOBAL, *self.actions.values()) if self.chooses else ()
        heads = tuple(tuple(map(self.sorts.index, self.parts[sort])) for sort in kinds)
        return Shape((CLOCKS + counts[0], *counts[1:]), self.pooled, heads)


@dataclass(frozen=True)
class Model:
    """`features` and `scales` have an entry for each of the anatomy's sorts."""

    anatomy: Anatomy
    features: tuple[tuple[Feature, ...], ...]
    scales: tuple[Reals, ...]
    network: Network
    unit: float = 1.0  # what an output of 1 stands for

    @property
    def all_features(self) -> tuple[Feature, ...]:
        return tuple(feature for group in self.features for feature in group)

    @property
    def program(self) -> Program:
        return _program(self.all_features, self.anatomy.vocabulary)

    def with_weights(self, weights: Reals) -> Model:
        return replace(self, network=Network(self.network.shape, weights))

    def first_rows(self) -> Iterator[tuple[tuple[Feature, ...], Reals]]:
        """Each sort's features, and the weights that read each of them."""
        for group, matrix in zip(self.features, self.network.firsts, strict=True):
            yield group, matrix[len(matrix) - len(group) :]

    def stored(self, name: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        features = [[*map(str, group)] for group in self.features]
        fields = {"features": features, "unit": self.unit}
        arrays = {f"{name}.{key}": array for key, array in self.network.arrays.items()}
        arrays |= {f"{name}.scales{sort}": scales for sort, scales in enumerate(self.scales)}
        return {name: fields}, arrays

    @staticmethod
    def restored(
        anatomy: Anatomy, name: str, fields: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> Model:
        own = fields[name]
        features = tuple(
            tuple(parse_feature(text, anatomy.vocabulary) for text in group)
            for group in own["features"]
        )
        for sort, group in zip(anatomy.sorts, features, strict=True):
            if any(feature.sort != sort for feature in group):
                raise ValueError("a feature is filed under another sort")

        def array(key: str, shape: tuple[int, ...]) -> Reals:
            return np.array(arrays[f"{name}.{key}"], np.float32).reshape(shape)

        shape = anatomy.shape([*map(len, features)])
        blocks = shape.blocks.items()
        weights = np.vstack([array(key, (rows.stop - rows.start, UNITS)) for key, rows in blocks])
        scales = tuple(array(f"scales{s}", (4, len(group))) for s, group in enumerate(features))
        return Model(anatomy, features, scales, Network(shape, weights), float(own["unit"]))


Models = tuple[Model, Model]  # the chooser and the critic


class Encoder:
    """Turns an instance's feature values and choices into a network's inputs."""

    def __init__(self, anatomy: Anatomy, mdp: MDP, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._anatomy, self._mdp = anatomy, mdp
        world = evaluator.interpretation
        self._counts = np.array([[world.size(sort)] for sort in anatomy.sorts])
        self.rows = int(self._counts[: anatomy.pooled].sum())
        self._clocks = _clocks(mdp)

        # Each choice as one of `Inputs.options`.
        parts = max(map(len, anatomy.parts.values()))
        self._options = np.zeros((mdp.choice_count, 2 + parts), np.int64)
        self.kinds, elements = self._options[:, 1], self._options[:, 2]
        self.kinds[NOTHING + 1 :] = UNSCORED
        sorts = np.zeros(mdp.choice_count, int)
        for kind, (action, sort) in enumerate(anatomy.actions.items(), 1):
            if action in world.structure.actions:
                choices = world.structure.actions[action].choices
                self.kinds[choices], sorts[choices] = kind, anatomy.sorts.index(sort)
                elements[choices] = own = world.action_elements(action)
                if len(anatomy.parts[sort]) > 1:
                    for column, components in enumerate(world.component_elements(sort), 3):
                        self._options[choices, column] = components[own]
        self._has_own_row = sorts >= anatomy.pooled
        self._elements = {
            index: np.where(sorts == index, elements, -1)
            for index in range(anatomy.pooled, len(anatomy.sorts))
        }

    def inputs(
        self,
        model: Model,
        values: FeatureValues,
        states: States,
        owners: Positions | None = None,
        choices: Positions | None = None,
    ) -> Inputs:
        """The options are `choices` in the states `owners`, which must be in order."""
        pooled, shape = self._anatomy.pooled, model.network.shape
        counts, options = self._counts.repeat(len(states), axis=1), self._options[:0]
        if owners is not None and choices is not None:
            each = np.zeros(len(states), np.int64)
            options = described(self._options, self._has_own_row, owners, choices, each)
            counts[pooled:] = each
        blocks = [self.of_sort(index, values, owners, choices) for index in range(len(counts))]
        sizes = [block.shape[1] * block.shape[2] for block in blocks]
        rows = np.empty(sum(map(mul, sizes, shape.widths)), np.float32)
        views = shape.by_sort(rows, sizes)
        for view, block, scales in zip(views, blocks, model.scales, strict=True):
            scale_into(view, block, scales)
        left = self._mdp.horizon - states.steps
        views[0][:, :CLOCKS] = self._clocks.take(left, axis=0, mode="clip")
        return Inputs(rows, counts, options)

    def of_sort(
        self, index: int, values: FeatureValues, owners: Positions | None, choices: Positions | None
    ) -> Reals:
        """[features, elements, states], or [features, options, 1] for a sort of actions alone."""
        sort: Sort = self._anatomy.sorts[index]
        if index < self._anatomy.pooled:
            return np.ascontiguousarray(values[sort], np.float32)
        assert owners is not None and choices is not None
        return gathered(values[sort], self._elements[index], owners, choices)


def _clocks(mdp: MDP) -> Reals:
    """[steps left, CLOCKS]: the discounted time to go, and how near the end is.

    Where the goal ends an episode, the horizon is only a cut, and the clocks stand still.
    """
    if mdp.has_goal:
        return np.zeros((1, CLOCKS), np.float32)
    left = np.arange(min(mdp.horizon, 1000) + 1)
    to_go = steps_to_go(mdp, mdp.horizon - left) / _TYPICAL_STEPS
    return np.stack([to_go, 4 / (2 + left)], axis=1, dtype=np.float32)
