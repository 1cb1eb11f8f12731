"""Action costs as the learner sees them.

Under a discount, going round and round by free or cheap actions beats a dear plan. So each step
costs 1, and up to about 1 more by its own cost.
"""

from __future__ import annotations

from relplan.mdp.interface import Actions, Floats, Outcomes, States
from relplan.model.expressions import Constant
from relplan.problems.relational import RelationalMDP

_EPISODES, _STEPS = 16, 20  # of random play, to find the dearest action


def levelled(mdp: RelationalMDP) -> RelationalMDP:
    """The problem itself, unless it has a goal and action costs."""
    has_costs = mdp.has_goal and not isinstance(mdp.problem.domain.reward, Constant)
    return _Levelled(mdp) if has_costs else mdp


class _Levelled(RelationalMDP):
    def __init__(self, mdp: RelationalMDP) -> None:
        vars(self).update(vars(mdp))
        states = mdp.reset(_EPISODES)
        costs = [-mdp.step(states, mdp.random_actions(states), False).min() for _ in range(_STEPS)]
        self._dearest = float(max(costs)) or 1.0

    def step(self, states: States, actions: Actions, check: bool = True) -> Floats:
        running = ~states.done
        return super().step(states, actions, check) / self._dearest - running

    def successors(self, states: States, actions: Actions, limit: int) -> Outcomes:
        outcomes = super().successors(states, actions, limit)
        return outcomes._replace(rewards=outcomes.rewards / self._dearest - 1)
