"""The frozen network, acting greedily."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from relplan.dl.syntax import Feature
from relplan.grl.paper.encoding import Encoder, input_width
from relplan.grl.paper.network import parameter_count, predict
from relplan.grl.policy import FeatureValues, LearnedPolicy, Provenance, Reals, Scorer
from relplan.mdp.interface import Bools, States
from relplan.mdp.structure import Vocabulary
from relplan.problems.relational import RelationalMDP

# Pairs of a state and a choice whose inputs fit the processor's cache together.
_PAIRS = 256


class PaperPolicy(LearnedPolicy):
    method = "paper"

    def __init__(
        self,
        vocabulary: Vocabulary,
        features: tuple[Feature, ...],
        provenance: Provenance,
        parameters: Reals,
    ) -> None:
        super().__init__(vocabulary, features, provenance)
        self.parameters = parameters

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return {}, {"parameters": self.parameters}

    @classmethod
    def restored(
        cls,
        vocabulary: Vocabulary,
        features: tuple[Feature, ...],
        provenance: Provenance,
        fields: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
    ) -> Self:
        policy = cls(vocabulary, features, provenance, arrays["parameters"].astype(np.float32))
        if policy.parameters.shape != (parameter_count(input_width(policy.program)),):
            raise ValueError("the network does not fit the features")
        return policy

    def _bind(self, mdp: RelationalMDP) -> QNetwork:
        return QNetwork(self, mdp)


class QNetwork(Scorer):
    def __init__(self, policy: PaperPolicy, mdp: RelationalMDP) -> None:
        super().__init__(policy.program, mdp)
        self.parameters = policy.parameters
        self.encoder = Encoder(self.evaluator, mdp.choice_count)

    def score(self, values: FeatureValues, states: States, legal: Bools) -> Reals:
        stacked = self.encoder.stack(values)
        scores = np.full(legal.shape, -np.inf, np.float32)
        pairs = np.flatnonzero(legal.T)
        for first in range(0, len(pairs), _PAIRS):
            owners, choices = np.divmod(pairs[first : first + _PAIRS], len(legal))
            inputs = self.encoder.inputs(stacked, owners, choices)
            scores[choices, owners] = predict(self.parameters, inputs)
        return scores


POLICY = PaperPolicy
