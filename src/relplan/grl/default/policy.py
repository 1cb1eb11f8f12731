"""The default method's policy: one model that chooses, and one that values states."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import NDArray

from relplan.dl.syntax import Feature
from relplan.grl.default.lookahead import Thinking
from relplan.grl.default.model import Anatomy, Model
from relplan.grl.default.players import Chooser, Critic
from relplan.grl.policy import LearnedPolicy, Provenance, matching
from relplan.mdp.interface import MDP, Policy
from relplan.mdp.structure import Vocabulary
from relplan.problems.relational import RelationalMDP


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
        return Chooser(self.chooser, mdp)

    def valuer(self, mdp: MDP) -> Critic:
        """The estimated discounted return of each of a batch of states."""
        return Critic(self.critic, matching(self.vocabulary, mdp))

    def thinking(self, seconds: float | None = None, rollouts: int | None = None) -> Policy:
        return Thinking(self.chooser, self.critic, seconds, rollouts)


POLICY = DefaultPolicy
