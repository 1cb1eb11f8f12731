"""Playing a policy, and the returns that it earns."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import MDP, Actions, Actor, Floats, Policy, States

_MAX_BATCH = 1024
# Keeps a batch of a large instance, with a policy's features of it, within a few hundred MB.
_MAX_BATCH_FACTS = 2**18


@dataclass(frozen=True)
class Evaluation:
    """`ci95` is the half-width of Student's interval. `seconds` leaves out compiling."""

    instance: str
    mean: float
    ci95: float | None
    episodes: int
    steps: int
    seconds: float
    solved: float | None
    returns: Floats = field(repr=False, compare=False)


class NoopPolicy:
    def actor(self, mdp: MDP) -> Actor:
        return lambda states: Actions(np.zeros((1, len(states)), np.int32))


class RandomPolicy:
    def actor(self, mdp: MDP) -> Actor:
        return mdp.random_actions


def play(mdp: MDP, actor: Actor, states: States, check: bool = True) -> Floats:
    """Run fresh `states` to their end, in place, and return each episode's discounted return."""
    returns = np.zeros(len(states))
    for step in range(mdp.horizon):
        if states.done.all():
            break
        returns += mdp.discount**step * mdp.step(states, actor(states), check)
    return returns


def measure(policy: Policy, mdp: MDP, episodes: int = 100, seed: int = 0) -> Evaluation:
    if episodes < 1:
        raise RelplanError(f"the number of episodes must be at least 1, not {episodes}")
    actor = policy.actor(mdp)
    warm_up = mdp.reset(1, seed)
    if mdp.horizon:
        mdp.step(warm_up, actor(warm_up))
    facts = len(warm_up.flags) + len(warm_up.numbers) + mdp.choice_count
    batch = min(_MAX_BATCH, max(16, _MAX_BATCH_FACTS // facts))

    started = time.perf_counter()
    batches, steps, solved = [], 0, 0
    for first in range(0, episodes, batch):
        states = mdp.reset(min(batch, episodes - first), seed, first)
        batches.append(play(mdp, actor, states))
        steps += int(states.steps.sum())
        solved += int(states.done.sum())
    seconds = time.perf_counter() - started

    returns = np.concatenate(batches)
    fraction = solved / episodes if mdp.has_goal else None
    mean = float(returns.mean())
    return Evaluation(
        mdp.name, mean, interval(returns), episodes, steps, seconds, fraction, returns
    )


def interval(samples: Floats) -> float | None:
    """Half the width of the 95% interval of the mean, which one sample does not have."""
    from scipy.special import stdtrit

    if len(samples) < 2:
        return None
    return float(stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / np.sqrt(len(samples)))
