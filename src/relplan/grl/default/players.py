"""The two models, each bound to one problem."""

from __future__ import annotations

import numpy as np

from relplan.dl.evaluator import Evaluator
from relplan.grl.default.model import Encoder, Model
from relplan.grl.default.options import listed, scattered
from relplan.grl.policy import FeatureValues, Reals, Scorer
from relplan.mdp.interface import Bools, Floats, States
from relplan.problems.relational import RelationalMDP


class Chooser(Scorer):
    def __init__(self, model: Model, mdp: RelationalMDP) -> None:
        super().__init__(model.program, mdp)
        self.model = model
        self.encoder = Encoder(self.model.anatomy, mdp, self.evaluator)

    def score(self, values: FeatureValues, states: States, legal: Bools) -> Reals:
        owners, choices = listed(legal, self.encoder.kinds)
        inputs = self.encoder.inputs(self.model, values, states, owners, choices)
        return scattered(self.model.network(inputs), legal, owners, choices)


class Critic:
    def __init__(self, model: Model, mdp: RelationalMDP) -> None:
        self.model, self._mdp = model, mdp
        self.encoder = Encoder(model.anatomy, mdp, Evaluator(model.program, mdp.structure))

    def __call__(self, states: States) -> Floats:
        inputs = self.encoder.inputs(self.model, self.encoder.evaluator(states), states)
        values = self.model.unit * self.model.network(inputs).astype(np.float64)
        if self._mdp.has_goal:
            return np.where(states.done, 0, values)
        return np.where(states.done | (states.steps >= self._mdp.horizon), 0, values)
