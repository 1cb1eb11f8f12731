"""Trials between phases, which decide the stage and the best policy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from relplan.generators.source import Size, show_size
from relplan.grl.default.experience import MAX_STEPS
from relplan.grl.default.model import learning_discount
from relplan.grl.default.stages import Stages
from relplan.grl.default.walks import LONGEST_PLAN, is_classical, walk
from relplan.grl.history import History, Point, Stage
from relplan.mdp.interface import Actor, Floats, Indices
from relplan.problems.relational import RelationalMDP

_INSTANCES = 3  # in each half, or twice as many, with nothing left to chance
_LONGEST = 200
# Much further from the goal, a step is lost in the critic's error, and misleads the chooser.
_LONG_PLAN = 40
_EARLY_SHARE = 0.45  # of the budget, at most, for all stages but the last
# In standard errors. A later policy has a better critic too, so only a clear loss counts.
_CLEAR_LOSS, _CLEAR_GAIN = -2.5, 1.0
_LOST_PLAN = 0.02  # of the cost. With no luck in a trial, so much more is a clear loss.
_SPENT = "the budget was spent"


class Trial(NamedTuple):
    returns: Floats
    plans: Indices  # the steps of each episode that reached a goal
    is_exact: bool

    def joined(self, other: Trial) -> Trial:
        returns, plans = np.append(self.returns, other.returns), np.append(self.plans, other.plans)
        return Trial(returns, plans, self.is_exact)


def trial_problems(stages: Stages, size: Size, half: int) -> dict[int, RelationalMDP]:
    """By their seeds. Episodes are the same every time, so that two policies compare in pairs."""
    count = _INSTANCES * (1 + stages.held_out(size, 1)[0].is_certain)
    return dict(enumerate(stages.held_out(size, count, half * count), half * count))


def trial_of(
    actor: Callable[[RelationalMDP], Actor], problems: Mapping[int, RelationalMDP]
) -> Trial:
    returns, plans = [], []
    for seed, mdp in problems.items():
        found = walk(mdp, actor(mdp), seed, LONGEST_PLAN if mdp.has_goal else _LONGEST)
        returns.append(mdp.discount ** np.arange(len(found.rewards)) @ found.rewards)
        plans.append(found.steps[found.ended & mdp.has_goal])
    return Trial(np.concatenate(returns), np.concatenate(plans), is_classical(mdp))


class Judge:
    """The history's last stage is the current one, logged as if the budget had just run out."""

    def __init__(self, stages: Stages, history: History) -> None:
        self._stages, self._history = stages, history
        self.stage = 0
        # The best policy's returns at the top size and beyond it, and the latest's in this stage.
        self._best, self._latest = list[Floats](), np.zeros(0)

    def is_best(self, play: Callable[[Size], Trial], progress: float, seconds: float) -> bool:
        """Of the policy that `play` tries. Also logs the phase, and moves on a stage in time."""
        history, sizes, play = self._history, self._stages.sizes, cache(play)
        size, (returns, plans, is_exact) = show_size(sizes[self.stage]), play(sizes[self.stage])
        top, beyond = play(sizes[-1]).returns, play(self._stages.beyond).returns
        means = float(returns.mean()), float(beyond.mean())
        history.curve.append(Point(history.steps, seconds, size, *means))
        reason = self._reason_to_move_on(returns, progress)
        if self._stages.automatic and len(plans) and plans.mean() > _LONG_PLAN:
            reason = _SPENT
        del history.stages[self.stage :]
        steps = history.steps - sum(stage.steps for stage in history.stages)
        history.stages.append(Stage(size, steps, reason))
        self._latest = returns
        if reason != _SPENT:
            self.stage += 1
            self._latest = play(sizes[self.stage]).returns
        if self._best and self._is_worse(top, beyond, is_exact):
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

    def stored(self) -> dict[str, Any]:
        best = [returns.tolist() for returns in self._best]
        return {"stage": self.stage, "best": best, "latest": self._latest.tolist()}

    def restore(self, fields: Mapping[str, Any]) -> None:
        self.stage = fields["stage"]
        self._best, self._latest = [*map(np.array, fields["best"])], np.array(fields["latest"])


def _gain(returns: Floats, earlier: Floats) -> float:
    """The mean improvement, in standard errors."""
    changes = returns - earlier
    return float(changes.mean() / (changes.std() / np.sqrt(len(changes)) + 1e-12))


def random_unit(mdp: RelationalMDP) -> float:
    """A first guess at the size of an object's value."""
    states, total = mdp.reset(12), 0.0
    for step in range(min(mdp.horizon, MAX_STEPS)):
        rewards = mdp.step(states, mdp.random_actions(states), False)
        total += learning_discount(mdp) ** step * np.abs(rewards).mean()
    return float(total / 40) or 1.0
