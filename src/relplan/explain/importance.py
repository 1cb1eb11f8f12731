"""Ranking a policy's features by what happens when they are hidden from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from relplan.dl.english import gloss
from relplan.dl.sorts import sort_name
from relplan.dl.syntax import Feature
from relplan.dl.wording import symbols
from relplan.explain.grounds import Grounds, Instances, learned
from relplan.explain.scrambling import TIE, Group, Scrambler, batches
from relplan.explain.trials import floor, in_lockstep, side_by_side
from relplan.grl.policy import LearnedPolicy, Scorer
from relplan.mdp.interface import Actor, Bools, Floats, Indices, States
from relplan.mdp.rollouts import interval
from relplan.model.notebook import html_table

_INSTANCES = 8
_PLAYED_GROUPS = 16
_DECIDING_WORK, _PLAYING_WORK = 0.8e6, 2.0e6
_MOST_EPISODES = 32


@dataclass(frozen=True)
class FeatureEffect:
    """What hiding a feature and those `alike` does.

    `decisions` is the share that change. `return_lost` is a mean with the interval `ci95`, and
    `gain_lost` is its share of the policy's gain over the floor. Only leading groups are played.
    """

    feature: Feature
    alike: tuple[Feature, ...]
    decisions: float
    return_lost: float | None = None
    ci95: float | None = None
    gain_lost: float | None = None

    @property
    def importance(self) -> float:
        """From 0 to 1: the mean of the two shares."""
        return (self.decisions + min(max(self.gain_lost or 0, 0), 1)) / 2

    def to_json(self) -> dict[str, Any]:
        return {
            "expression": str(self.feature),
            "gloss": gloss(self.feature),
            "importance": self.importance,
            "symbols": symbols(self.feature),
            "sort": sort_name(self.feature.sort),
            "alike": [*map(str, self.alike)],
            "decisions": self.decisions,
            "return_lost": self.return_lost,
            "ci95": self.ci95,
            "gain_lost": self.gain_lost,
        }


@dataclass(frozen=True)
class Explanation:
    """`features` come most important first. `mean` and `floor` are returns over `instances`."""

    features: tuple[FeatureEffect, ...]
    instances: tuple[str, ...]
    mean: float
    floor: float

    @property
    def summary(self) -> str:
        count = len(self.instances)
        where = self.instances[0] if count == 1 else f"{count} instances"
        return f"On {where} the policy earns {self.mean:.5g}, and the floor is {self.floor:.5g}."

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Headers and rows."""
        rows: list[list[object]] = [
            [
                f"{each.importance:.3f}",
                f"{each.decisions:.0%}",
                "" if each.return_lost is None else with_interval(each.return_lost, each.ci95),
                str(each.feature) + f" (and {len(each.alike)} alike)" * bool(each.alike),
                gloss(each.feature),
            ]
            for each in self.features
        ]
        return ["importance", "decisions changed", "return lost", "feature", "meaning"], rows

    def _repr_html_(self) -> str:
        return html_table(*self.table(), self.summary)


def with_interval(mean: float, ci95: float | None) -> str:
    digits = 0 if (ci95 or abs(mean) / 10) >= 10 else 1 if (ci95 or abs(mean) / 10) >= 0.5 else 2
    return f"{mean:z,.{digits}f}" + (f" ± {ci95:,.{digits}f}" if ci95 else "")


def explain_features(
    run: LearnedPolicy | str | Path,
    instances: Instances = None,
    *,
    domain: str | Path | None = None,
    seed: int = 0,
) -> Explanation:
    """Rank the features, on the `instances` given or else on some like those of training.

    `domain` is the one that the instances belong to, if that is not the run's own.
    """
    grounds = Grounds(learned(run), instances, domain, seed)
    return rank_features(grounds, scrambler_for(grounds))


def scrambler_for(grounds: Grounds) -> Scrambler:
    if grounds.given:
        return Scrambler(grounds, grounds.given)
    count = grounds.affordable(_PLAYING_WORK / (2 * _PLAYED_GROUPS), _INSTANCES)
    return Scrambler(grounds, grounds.fresh(count, series=1))


def rank_features(grounds: Grounds, scrambler: Scrambler) -> Explanation:
    groups = [group for group in scrambler.groups if scrambler.varies(group)]
    changed = dict.fromkeys(scrambler.groups, 0.0)
    # Where there are many groups, the leaders are measured again on more decisions.
    for _ in range(2):
        changed |= zip(groups, _changed(grounds, scrambler, groups), strict=True)
        if len(groups) <= 2 * _PLAYED_GROUPS:
            break
        groups = sorted(groups, key=changed.__getitem__, reverse=True)[: 2 * _PLAYED_GROUPS]
    played = sorted(groups, key=changed.__getitem__, reverse=True)[:_PLAYED_GROUPS]

    problems = [scorer.mdp for scorer in scrambler.scorers]
    episodes = grounds.episodes(problems, _PLAYING_WORK / (1 + len(played)), _MOST_EPISODES)
    own, hidden, floors = [], [], []
    for seed, scorer in enumerate(scrambler.scorers, grounds.seed):
        mdp = scorer.mdp
        own.append(side_by_side(mdp, scorer.act, 1, episodes, seed)[0])
        floors.append(floor(mdp, episodes, seed))
        returns = [
            side_by_side(mdp, _blinded(scorer, scrambler, some), len(some), episodes, seed)
            for some in batches(mdp, played, episodes)
        ]
        hidden.append(np.vstack([np.zeros((0, episodes)), *returns]))
    mean, lowest = float(np.mean(own)), float(np.mean(floors))
    losses = dict(zip(played, np.concatenate(own) - np.hstack(hidden), strict=True))

    def effect(group: Group) -> FeatureEffect:
        known = group.features[0], group.features[1:], float(changed[group])
        if group not in losses:
            return FeatureEffect(*known)
        lost = float(losses[group].mean())
        share = lost / (mean - lowest) if mean > lowest else None
        return FeatureEffect(*known, lost, interval(losses[group]), share)

    effects = sorted(map(effect, changed), key=lambda e: (-e.importance, e.feature.complexity))
    return Explanation(tuple(effects), tuple(mdp.name for mdp in problems), mean, lowest)


def _changed(grounds: Grounds, scrambler: Scrambler, groups: Sequence[Group]) -> Floats:
    """For each group: the share of decisions that go to a choice which the policy scores lower."""
    work = sum(len(each.states) * grounds.cost(each.scorer.mdp) for each in scrambler.decisions)
    share = min(1.0, _DECIDING_WORK / max(1, work * len(groups)))
    counts, total = np.zeros(len(groups)), 0
    for scorer, states, (_, chosen, scores, _) in scrambler.decisions:
        width = min(len(states), int(share * len(states) + scrambler.rng.random()))
        if not width:
            continue
        total, first = total + width, 0
        for some in batches(scorer.mdp, groups, width):
            copies = np.tile(np.arange(width), len(some))
            batch, own = states.take(copies), scores[:, copies]
            values = scorer.evaluator(batch, chosen[:, copies])
            scrambler.scramble(values, some)
            picks = scorer.score(values, batch, own > -np.inf).argmax(axis=0)
            best = own.max(axis=0)
            worse = own[picks, np.arange(len(picks))] < best - TIE * np.abs(best)
            counts[first : first + len(some)] += worse.reshape(len(some), width).sum(axis=1)
            first += len(some)
    return counts / max(total, 1)


def _blinded(scorer: Scorer, scrambler: Scrambler, groups: Sequence[Group]) -> Actor:
    """The policy, with each group hidden from an equal run of the batch."""

    def pick(states: States, chosen: Indices, legal: Bools) -> Indices:
        values = scorer.evaluator(states, chosen)
        scrambler.scramble(values, groups)
        return np.asarray(scorer.score(values, states, legal).argmax(axis=0), np.int32)

    return lambda states: in_lockstep(scorer.mdp, states, pick)
