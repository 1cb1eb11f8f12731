"""Rules distilled from a policy, with their measured return beside the network's."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from relplan.diagnostics import check_whole
from relplan.explain.grounds import Grounds, Instances, learned
from relplan.explain.importance import with_interval
from relplan.explain.rules.acting import Player
from relplan.explain.rules.policy import Rules
from relplan.explain.rules.search import search
from relplan.explain.scrambling import TIE
from relplan.explain.trials import baselines, visits
from relplan.grammar.faults import counted
from relplan.grl.policy import LearnedPolicy, Scorer, rounds_of_choice
from relplan.mdp.interface import MDP, Actor, Floats, Policy
from relplan.mdp.rollouts import interval, measure
from relplan.model.notebook import html_table
from relplan.store import refuse_overwrite, write_atomically

MOST_RULES = 8
_INSTANCES, _WORK, _MOST_EPISODES = 12, 6e5, 100
_AGREEMENT_STATES = 48


@dataclass(frozen=True)
class Return:
    mean: float
    ci95: float | None

    @staticmethod
    def of(returns: Floats) -> Return:
        """From [instances, episodes]. The interval is for these instances, not for others."""
        spread = interval((returns - returns.mean(axis=1, keepdims=True)).ravel())
        episodes = returns.shape[1]
        ci95 = spread * (episodes / (episodes - 1)) ** 0.5 if spread and episodes > 1 else None
        return Return(float(returns.mean()), ci95)

    def __str__(self) -> str:
        return with_interval(self.mean, self.ci95)


@dataclass(frozen=True)
class Distillation:
    """A policy. Its returns are means over `instances`, none of which it was fitted to.

    The floor is the better of doing nothing and acting at random, on each instance. `agreement`
    is the share of the network's decisions in which the rules take a choice that it scores best.
    """

    rules: Rules
    instances: tuple[str, ...]
    episodes: int
    own: Return
    network: Return
    floor: Return
    agreement: float

    @property
    def kept(self) -> float | None:
        """The share of the network's gain over the floor, if it has any."""
        gain = self.network.mean - self.floor.mean
        return (self.own.mean - self.floor.mean) / gain if gain > 0 else None

    @property
    def verdict(self) -> str:
        count = counted(len(self.rules), "rule")
        if self.kept is None:
            return f"{count}; the network itself gains nothing over the floor"
        verb = "keeps" if len(self.rules) == 1 else "keep"
        return f"{count} {verb} {self.kept:z.0%} of the network's gain over the floor"

    @property
    def method(self) -> str:
        episodes = counted(self.episodes, "episode")
        if len(self.instances) == 1:
            return f"{episodes} of {self.instances[0]}"
        return f"{episodes} of each of {len(self.instances)} instances"

    def actor(self, mdp: MDP) -> Actor:
        return self.rules.actor(mdp)

    def text(self) -> str:
        """The rules file, with the measurements as its opening comment."""
        return self.rules.text(
            f"As distilled, {self.verdict}.\n"
            f"Mean return, over {self.method}:\n"
            f"  rules    {self.own}\n  network  {self.network}\n  floor    {self.floor}\n"
            f"They take the network's own choice in {self.agreement:.0%} of its decisions.\n"
            "Edit freely, and measure again with: relplan evaluate DOMAIN INSTANCE --policy FILE"
        )

    def save(self, path: str | Path, force: bool = False) -> None:
        refuse_overwrite(path, force)
        write_atomically(path, self.text())

    def to_json(self) -> dict[str, Any]:
        returns = {"rules": self.own, "network": self.network, "floor": self.floor}
        return {
            "rules": self.rules.sentences(),
            "returns": {name: vars(each) for name, each in returns.items()},
            "kept": self.kept,
            "agreement": self.agreement,
            "rules_text": self.text(),
        }

    def __str__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        row = self.own, self.network, self.floor, f"{self.agreement:.0%}"
        headers = "rules", "network", "floor", "agreement"
        return html_table(headers, [row], self.verdict) + self.rules._repr_html_()


def distill(
    run: LearnedPolicy | str | Path,
    instances: Instances = None,
    *,
    max_rules: int = MOST_RULES,
    domain: str | Path | None = None,
    seed: int = 0,
) -> Distillation:
    """Fit rules on instances like those of training. `instances` are only measured on."""
    check_whole("max_rules", max_rules)
    grounds = Grounds(learned(run), instances, domain, seed)
    return compare(grounds, search(grounds, max_rules))


def compare(grounds: Grounds, rules: Rules) -> Distillation:
    problems = grounds.given or grounds.fresh(grounds.affordable(_WORK / 4, _INSTANCES), series=2)
    episodes = grounds.episodes(problems, _WORK * (3 if grounds.given else 1), _MOST_EPISODES)
    returns, agreed = [], []
    for index, mdp in enumerate(problems):
        seed = grounds.seed + index * (not grounds.given)
        players: list[Policy] = [rules, grounds.policy, *baselines(mdp).values()]
        own, network, *others = (measure(each, mdp, episodes, seed).returns for each in players)
        returns.append([own, network, max(others, key=np.mean)])
        agreed += _agreements(grounds.policy.scorer(mdp), rules.player(mdp), seed)
    of_rules, of_network, floor = map(Return.of, np.transpose(returns, (1, 0, 2)))
    names, agreement = tuple(mdp.name for mdp in problems), sum(agreed) / max(1, len(agreed))
    return Distillation(rules, names, episodes, of_rules, of_network, floor, agreement)


def _agreements(scorer: Scorer, player: Player, seed: int) -> list[bool]:
    mdp = scorer.mdp
    states = visits(mdp, scorer.act, 1, seed)[0]
    states = states.take(np.arange(0, len(states), 1 + len(states) // _AGREEMENT_STATES))
    agreed = []
    for episodes, chosen, scores, _ in rounds_of_choice(mdp, states, scorer):
        picks = player.pick(states.take(episodes), chosen, scores > -np.inf)
        own = scores[picks, np.arange(len(picks))]
        agreed += np.isclose(own, scores.max(axis=0), rtol=TIE, atol=0).tolist()
    return agreed
