"""Trials between phases, which decide the stage and the best policy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from relplan.generators.source import Size, show_size
from relplan.grl.default.experience import MAX_STEPS
from relplan.grl.default.model import learning_discount
from relplan.grl.default.stages import Stages
from relplan.grl.default.walks import LONGEST_PLAN, Walk, is_classical, walk
from relplan.grl.history import History, Point, Stage
from relplan.mdp.interface import Floats, Policy
from relplan.problems.relational import RelationalMDP

_INSTANCES = 6  # or twice as many, with nothing left to chance
_LONGEST = 200
# Much further from the goal, a step is lost in the critic's error, and misleads the chooser.
_LONG_PLAN = 40
_EARLY_SHARE = 0.45  # of the budget, at most, for all stages but the last
# In standard errors. A later policy has a better critic too, so only a clear loss counts.
_CLEAR_LOSS, _CLEAR_GAIN = -2.5, 1.0
_LOST_PLAN = 0.02  # of the cost. With no luck in a trial, so much more is a clear loss.
_SPENT = "the budget was spent"


class Judge:
    """It plays the same episodes every time, so that two policies compare pair by pair.

    The history's last stage is the current one, logged as if the budget had just run out.
    """

    def __init__(self, stages: Stages, history: History) -> None:
        self._stages, self._history = stages, history
        self._problems: dict[Size, list[RelationalMDP]] = {}
        self.stage = 0
        # The best policy's returns at the top size and beyond it, and the latest's in this stage.
        self._best, self._latest = list[Floats](), np.zeros(0)

    def trials(self, policy: Policy) -> list[Callable[[], Floats]]:
        """For `is_best`: in this stage, at the top size if that is another, and beyond."""
        stages = self._stages
        sizes = *dict.fromkeys([stages.sizes[self.stage], stages.sizes[-1]]), stages.beyond
        return [partial(_returns, policy, self._held_out(size)) for size in sizes]

    def is_best(self, policy: Policy, found: list[Floats], progress: float, seconds: float) -> bool:
        """Also logs the phase, and moves on a stage when it is time."""
        history, sizes = self._history, self._stages.sizes
        size, returns, (top, beyond) = show_size(sizes[self.stage]), found[0], found[-2:]
        means = float(returns.mean()), float(beyond.mean())
        history.curve.append(Point(history.steps, seconds, size, *means))
        problems = self._held_out(sizes[self.stage])
        reason = self._reason_to_move_on(returns, progress)
        if reason != _SPENT and self._stages.automatic and _has_long_plans(policy, problems):
            reason = _SPENT
        del history.stages[self.stage :]
        steps = history.steps - sum(stage.steps for stage in history.stages)
        history.stages.append(Stage(size, steps, reason))
        self._latest = returns
        if reason != _SPENT:
            self.stage += 1
            self._latest = self.trials(policy)[0]()
        if self._best and self._is_worse(top, beyond, is_classical(problems[0])):
            return False
        self._best = [top, beyond]
        return True

    def _reason_to_move_on(self, returns: Floats, progress: float) -> str:
        last = len(self._stages.sizes) - 1
        if progress < 1 and self.stage < last:
            if len(self._latest) and _gain(returns, self._latest) < _CLEAR_GAIN:
                return "returns on fresh instances stopped rising"
            if progress >= _EARLY_SHARE * (self.stage + 1) / last:
                return "it used its share of the budget"
        return _SPENT

    def _is_worse(self, top: Floats, beyond: Floats, is_exact: bool) -> bool:
        if is_exact:
            best = np.concatenate(self._best).sum()
            return bool(top.sum() + beyond.sum() < best - _LOST_PLAN * abs(best))
        # Where larger instances are hopeless, a policy that never tries looks best on them.
        lost = _gain(beyond, self._best[1]) < _CLEAR_LOSS
        return lost and _gain(top, self._best[0]) < -_CLEAR_LOSS

    def _held_out(self, size: Size) -> list[RelationalMDP]:
        if size not in self._problems:
            certain = self._stages.held_out(size, 1)[0].is_certain
            self._problems[size] = self._stages.held_out(size, _INSTANCES * (1 + certain))
        return self._problems[size]

    def stored(self) -> dict[str, Any]:
        best = [returns.tolist() for returns in self._best]
        return {"stage": self.stage, "best": best, "latest": self._latest.tolist()}

    def restore(self, fields: Mapping[str, Any]) -> None:
        self.stage = fields["stage"]
        self._best, self._latest = [*map(np.array, fields["best"])], np.array(fields["latest"])


def _walks(policy: Policy, problems: list[RelationalMDP]) -> list[Walk]:
    return [
        walk(mdp, policy.actor(mdp), seed, LONGEST_PLAN if mdp.has_goal else _LONGEST)
        for seed, mdp in enumerate(problems)
    ]


def _returns(policy: Policy, problems: list[RelationalMDP]) -> Floats:
    pairs = zip(problems, _walks(policy, problems), strict=True)
    returns = [mdp.discount ** np.arange(len(each.rewards)) @ each.rewards for mdp, each in pairs]
    return np.concatenate(returns)


def _has_long_plans(policy: Policy, problems: list[RelationalMDP]) -> bool:
    if not problems[0].has_goal:
        return False
    lengths = np.concatenate([each.steps[each.ended] for each in _walks(policy, problems)])
    return bool(len(lengths) and lengths.mean() > _LONG_PLAN)


def _gain(returns: Floats, earlier: Floats) -> float:
    """The mean improvement, in standard errors."""
    changes = returns - earlier
    return float(changes.mean() / (changes.std() / np.sqrt(len(changes)) + 1e-12))


def random_unit(mdp: RelationalMDP) -> float:
    """A first guess at the size of an object's value."""
    rewards = np.abs(walk(mdp, mdp.random_actions, 0, MAX_STEPS).rewards)
    total = (learning_discount(mdp) ** np.arange(len(rewards)) @ rewards).mean()
    return float(total / 40) or 1.0
