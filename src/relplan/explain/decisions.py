"""Why a policy acts as it does in one state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from relplan.diagnostics import RelplanError, check_whole
from relplan.dl.english import gloss
from relplan.dl.interpretation import Interpretation
from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import Concept, Feature
from relplan.explain.arguments import choices_of, elements_of, subjects
from relplan.explain.episodes import Stepper
from relplan.explain.grounds import Grounds, Instances, learned
from relplan.explain.rules.lessons import UNSCORED
from relplan.explain.scrambling import TIE, Group, Scrambler, batches
from relplan.grl.policy import FeatureValues, LearnedPolicy, Round, Scorer, rounds_of_choice
from relplan.mdp.interface import NOTHING, Floats, States
from relplan.model.notebook import html_table
from relplan.problems.settings import Settings

_DRAWS = 8
_REASONS = 3
_LEAST_SHARE = 0.05  # of the lead, for a reason


@dataclass(frozen=True)
class Reason:
    """`effect` is how much of the best action's lead goes when the feature is hidden.

    `best` and `other` are its values for the two actions' arguments, or for the whole state.
    """

    feature: Feature
    effect: float
    best: tuple[float, ...]
    other: tuple[float, ...]

    @property
    def contrast(self) -> str:
        sides = [self._shown(side) for side in (self.best, self.other) if side]
        if len(sides) == 2 and sides[0] != sides[1]:
            return f"{sides[1]} here, {sides[0]} for the best"
        if self.feature.sort == GLOBAL:
            return sides[0]
        if len(sides) == 1:
            return f"{sides[0]} {'here' if self.other else 'for the best'}"
        return f"{sides[0]} for both" if sides else "of other objects"

    def _shown(self, values: tuple[float, ...]) -> str:
        is_bit = isinstance(self.feature, Concept)
        words = [("yes" if value else "no") if is_bit else f"{value:.4g}" for value in values]
        return words[0] if len(words) == 1 else f"({', '.join(words)})"


@dataclass(frozen=True)
class Option:
    """`reasons` set the round's best action above this one."""

    action: str
    choice: int
    score: float
    reasons: tuple[Reason, ...] = ()

    def to_json(self) -> dict[str, Any]:
        reasons = [
            {
                "expression": str(reason.feature),
                "gloss": gloss(reason.feature),
                "effect": reason.effect,
                "values": reason.contrast,
            }
            for reason in self.reasons
        ]
        return {"action": self.action, "score": self.score, "reasons": reasons}


@dataclass(frozen=True)
class Decision:
    """Each of `rounds` adds its first option to the step's set of actions."""

    instance: str
    step: int
    facts: dict[str, Any]
    rounds: tuple[tuple[Option, ...], ...]

    @property
    def summary(self) -> str:
        taken = [options[0].action for options in self.rounds if options[0].choice != NOTHING]
        return f"At step {self.step} of {self.instance} the policy takes {_listed(taken)}."

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Headers and rows."""
        rows: list[list[object]] = []
        for number, options in enumerate(self.rounds, 1):
            for option in options:
                head = [number, option.action, f"{option.score:.4g}"]
                said = [[f"{r.effect:.3g}", str(r.feature), r.contrast] for r in option.reasons]
                for reason in said or [["", _note(option, options), ""]]:
                    rows.append([*head, *reason])
                    head = [""] * 3
        headers = ["round", "action", "score", "lower by", "due to", "its value"]
        first = int(len(self.rounds) == 1)
        return headers[first:], [row[first:] for row in rows]

    def __str__(self) -> str:
        lines = [self.summary]
        for number, options in enumerate(self.rounds, 1):
            lines.append(f"\nchoice {number} of the step" if len(self.rounds) > 1 else "")
            for option in options:
                lines.append(
                    f"{option.score:9.4g}  {option.action}{_note(option, options, '  (%s)')}"
                )
                lines += (
                    f"{'':13}{reason.effect:.3g} lower by {reason.feature}: {reason.contrast}"
                    for reason in option.reasons
                )
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        rounds = [[option.to_json() for option in options] for options in self.rounds]
        return {"instance": self.instance, "step": self.step, "facts": self.facts, "rounds": rounds}

    def _repr_html_(self) -> str:
        return html_table(*self.table(), self.summary)


def _note(option: Option, options: Sequence[Option], frame: str = "%s") -> str:
    tied = np.isclose(option.score, options[0].score, rtol=TIE, atol=0)
    return frame % ("taken" if option is options[0] else "tied") if tied else ""


def _listed(actions: list[str]) -> str:
    return ", ".join(actions) or "no action"


def explain_decision(
    run: LearnedPolicy | str | Path,
    instance: Instances = None,
    *,
    step: int = 1,
    facts: Settings = (),
    top: int = 5,
    domain: str | Path | None = None,
    seed: int = 0,
) -> Decision:
    """The decision at a `step` of the episode that `simulate` plays, with some `facts` changed."""
    for name, count in ("step", step), ("top", top):
        check_whole(name, count)
    grounds = Grounds(learned(run), instance, domain, seed)
    if len(grounds.given) > 1:
        raise RelplanError(f"a decision is made in one instance, not in {len(grounds.given)}")
    mdp = grounds.given[0] if grounds.given else grounds.own[0]
    stepper = Stepper(grounds.policy, mdp, seed)
    for taken in range(step):
        if stepper.is_over:
            raise RelplanError(f"the episode has no step {step}: it ends after {taken}")
        if taken < step - 1:
            stepper.take()
    stepper.set_facts(facts)
    # A feature that is fixed in one instance shows its effect only beside other instances.
    scrambler = Scrambler(grounds, [mdp, *grounds.own])
    groups = [group for group in scrambler.groups if scrambler.varies(group)]
    rounds = tuple(best_options(scrambler.scorers[0], stepper.states, scrambler, groups, top))
    return Decision(mdp.name, step, mdp.names.facts(stepper.states, defaults=False), rounds)


def best_options(
    scorer: Scorer, state: States, scrambler: Scrambler, groups: Sequence[Group], top: int
) -> Iterator[tuple[Option, ...]]:
    """For each round: the `top` choices, and doing nothing if that is legal."""
    mdp = scorer.mdp
    for each in rounds_of_choice(mdp, state, scorer):
        scores = each.scores[:, 0].astype(np.float64)
        best = int(each.picks[0])
        if not np.isfinite(scores[best]):
            return
        ranked = [*np.argsort(-scores, kind="stable")[:top].tolist(), NOTHING]
        shown = [
            choice for choice in dict.fromkeys(ranked) if scores[best] - scores[choice] < UNSCORED
        ]
        hidden = _scores_without(scorer, state, each, shown, scrambler, groups)
        effects = (scores[best] - scores[shown]) - (hidden[:, :1] - hidden)
        values = scorer.evaluator(state, each.chosen)
        world = scorer.evaluator.interpretation
        first, options = _Arguments(best, world), []
        for choice, effect in zip(shown, effects.T, strict=True):
            lead, other = scores[best] - scores[choice], _Arguments(choice, world)
            found = (
                Reason(group.features[0], size, first.of(group, values), other.of(group, values))
                for size, group in zip(effect.tolist(), groups, strict=True)
                if lead > TIE * abs(scores[best]) and size > _LEAST_SHARE * lead
            )
            # Two choices of one action are told apart only by what differs between them.
            apart = (r for r in found if first.action != other.action or r.best != r.other)
            reasons = tuple(sorted(apart, key=lambda reason: -reason.effect)[:_REASONS])
            name = "nothing" if choice == NOTHING else mdp.choice_name(choice)
            options.append(Option(name, choice, float(scores[choice]), reasons))
        yield tuple(options)


def _scores_without(
    scorer: Scorer,
    state: States,
    current: Round,
    choices: list[int],
    scrambler: Scrambler,
    groups: Sequence[Group],
) -> Floats:
    """[groups, choices]: mean scores when the group cannot tell objects or states apart."""
    means = [np.zeros((0, len(choices)))]
    for some in batches(scorer.mdp, groups, _DRAWS):
        copies = np.zeros(len(some) * _DRAWS, np.intp)
        states = state.take(copies)
        values = scorer.evaluator(states, current.chosen[:, copies])
        scrambler.scramble(values, some, evenly=True)
        wanted = np.zeros((len(current.scores), len(copies)), np.bool_)
        wanted[choices] = True
        scores = scorer.score(values, states, wanted)[choices]
        means.append(scores.reshape(len(choices), len(some), _DRAWS).mean(axis=2, dtype="f8").T)
    return np.vstack(means)


class _Arguments:
    """The elements that one choice is about."""

    def __init__(self, choice: int, world: Interpretation) -> None:
        self.action: str | None = None
        self._elements = [(GLOBAL, 0)]
        for action in world.sorts.of_action:
            for at in np.flatnonzero(choices_of(world, action) == choice):
                self.action = action
                self._elements = [
                    (sort, elements_of(world, action, places)[at])
                    for sort, places in subjects(world.sorts, action)
                ]

    def of(self, group: Group, values: FeatureValues) -> tuple[float, ...]:
        own = values[group.sort][group.rows[0], :, 0]
        return tuple(float(own[at]) for sort, at in self._elements if sort == group.sort)
