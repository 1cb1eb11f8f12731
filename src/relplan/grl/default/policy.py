"""The default method's policy: one model that chooses, and one that values states."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from relplan.dl.evaluator import Evaluator
from relplan.dl.syntax import Feature, ValueKind
from relplan.grl.default.layers import Positions
from relplan.grl.default.model import UNSCORED, Anatomy, Encoder, Model
from relplan.grl.default.network import Pass
from relplan.grl.policy import FeatureValues, LearnedPolicy, Provenance, Reals, Scorer, matching
from relplan.mdp.interface import MDP, Bools, Floats, Policy, States
from relplan.mdp.structure import Vocabulary
from relplan.problems.relational import RelationalMDP

# The score of a legal choice that changes nothing.
LAST_RESORT = -1e30
_NEAR = 4


class DefaultPolicy(LearnedPolicy):
    """`features` are the chooser's. The critic has its own, and serves only to look ahead."""

    method = "default"

    def __init__(self, chooser: Model, critic: Model, provenance: Provenance) -> None:
        super().__init__(chooser.anatomy.vocabulary, chooser.all_features, provenance)
        self.chooser, self.critic, self.program = chooser, critic, chooser.program

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        chooser, critic = self.chooser.stored("chooser"), self.critic.stored("critic")
        return chooser[0] | critic[0], chooser[1] | critic[1]

    @classmethod
    def restored(
        cls,
        vocabulary: Vocabulary,
        features: tuple[Feature, ...],
        provenance: Provenance,
        fields: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
    ) -> Self:
        chooser = Model.restored(Anatomy(vocabulary, chooses=True), "chooser", fields, arrays)
        critic = Model.restored(Anatomy(vocabulary, chooses=False), "critic", fields, arrays)
        return cls(chooser, critic, provenance)

    def _bind(self, mdp: RelationalMDP) -> Chooser:
        return Chooser(self, mdp)

    def valuer(self, mdp: MDP) -> Critic:
        """The estimated discounted return of each of a batch of states."""
        return Critic(self.critic, matching(self.vocabulary, mdp))

    def thinking(self, seconds: float | None = None, rollouts: int | None = None) -> Policy:
        from relplan.grl.default.lookahead import Thinking

        return Thinking(self, seconds, rollouts)


class Chooser(Scorer):
    def __init__(self, policy: DefaultPolicy, mdp: RelationalMDP) -> None:
        super().__init__(policy, mdp)
        self.model = policy.chooser
        self.encoder = Encoder(self.model.anatomy, mdp, self.evaluator)
        self._distances = {
            index: rows
            for index, group in enumerate(self.model.features[: self.model.anatomy.pooled])
            if index and (rows := [i for i, f in enumerate(group) if f.kind is ValueKind.DISTANCE])
        }
        self.scored = (self.encoder.kinds != UNSCORED)[:, None]

    def score(self, values: FeatureValues, states: States, legal: Bools) -> Reals:
        owners, choices = (legal & self.scored).T.nonzero()
        if 2 * len(owners) < legal.size:
            values = self._brought_near(values, owners, choices)
        inputs = self.encoder.inputs(self.model.scales, values, states, owners, choices)
        scores = np.where(legal, np.float32(LAST_RESORT), np.float32(-np.inf))
        scores[choices, owners] = Pass(self.model.network, inputs).outputs
        return scores

    def _brought_near(
        self, values: FeatureValues, owners: Positions, choices: Positions
    ) -> FeatureValues:
        """Shorten distances that are long from all that the legal choices mention.

        Which neighbour is closer matters as much at 40 steps as at 6, but as inputs 40 and 41 are
        nearly equal, and training never met them.
        """
        values = dict(values)
        for index, rows in self._distances.items():
            sort = self.model.anatomy.sorts[index]
            states, elements = self.encoder.arguments(index, owners, choices)
            distances = values[sort][rows]
            least = np.full((len(rows), distances.shape[2]), np.inf, np.float32)
            np.minimum.at(least.T, states, distances[:, elements, states].T)
            excess = np.where(least < np.inf, least - _NEAR, 0).clip(0)[:, None]
            if excess.any():
                values[sort] = values[sort].copy()
                values[sort][rows] = np.maximum(distances - excess, distances.clip(max=_NEAR - 1))
        return values


class Critic:
    def __init__(self, model: Model, mdp: RelationalMDP) -> None:
        self.model, self._mdp = model, mdp
        self.encoder = Encoder(model.anatomy, mdp, Evaluator(model.program, mdp.structure))

    def __call__(self, states: States) -> Floats:
        inputs = self.encoder.inputs(self.model.scales, self.encoder.evaluator(states), states)
        values = self.model.unit * Pass(self.model.network, inputs).outputs.astype(np.float64)
        if self._mdp.has_goal:
            return np.where(states.done, 0, values)
        return np.where(states.done | (states.steps >= self._mdp.horizon), 0, values)


POLICY = DefaultPolicy
