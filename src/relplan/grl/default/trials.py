"""Short measurements during training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from relplan.grl.default.experience import MAX_STEPS
from relplan.grl.default.model import learning_discount
from relplan.mdp.interface import Actor, Floats, Policy
from relplan.problems.relational import RelationalMDP

_EPISODES = 12
_LONGEST = 200


def trial_returns(policy: Policy, problems: Sequence[RelationalMDP]) -> Floats:
    """The same episodes every time, so that two policies can be compared pair by pair."""
    returns = []
    for seed, mdp in enumerate(problems):
        rewards = _rewards(mdp, policy.actor(mdp), seed, _LONGEST)
        returns.append(mdp.discount ** np.arange(len(rewards)) @ rewards)
    return np.concatenate(returns)


def gain(returns: Floats, earlier: Floats) -> float:
    """The mean improvement, in standard errors."""
    changes = returns - earlier
    return float(changes.mean() / (changes.std() / np.sqrt(len(changes)) + 1e-12))


def random_unit(mdp: RelationalMDP) -> float:
    """A first guess at the size of an object's value."""
    rewards = np.abs(_rewards(mdp, mdp.random_actions, 0, MAX_STEPS))
    total = (learning_discount(mdp) ** np.arange(len(rewards)) @ rewards).mean()
    return float(total / 40) or 1.0


def _rewards(mdp: RelationalMDP, actor: Actor, seed: int, most: int) -> Floats:
    """[steps, episodes]"""
    states, rewards = mdp.reset(1 if mdp.is_certain else _EPISODES, seed), []
    while len(rewards) < min(mdp.horizon, most) and not states.done.all():
        rewards.append(mdp.step(states, actor(states), False))
    return np.reshape(rewards, (len(rewards), len(states)))
