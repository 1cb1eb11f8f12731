"""Short plays of a policy, for comparing variants of it and for sampling its states."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from relplan.mdp.interface import (
    MDP,
    NOTHING,
    Actions,
    Actor,
    Bools,
    Floats,
    Indices,
    Policy,
    States,
)
from relplan.mdp.rollouts import NoopPolicy, RandomPolicy, play, state_size

# Longer episodes are cut here, except where a return is given as the instance defines it.
LONGEST = 200
# A network takes a few hundred bytes for each fact and choice of a batch.
_BATCH_FACTS = 2**19


def widest_batch(mdp: MDP) -> int:
    """The most states to show a network at once."""
    return max(16, _BATCH_FACTS // state_size(mdp))


def in_lockstep(
    mdp: MDP, states: States, pick: Callable[[States, Indices, Bools], Indices]
) -> Actions:
    """Build each episode's set of choices. The batch stays whole, so each keeps its place in it."""
    chosen = np.zeros((0, len(states)), np.int32)
    going = np.ones(len(states), np.bool_)
    while going.any() and len(chosen) < max(1, mdp.max_choices):
        picks = pick(states, chosen, mdp.legal(states, chosen)) * going
        chosen, going = np.vstack([chosen, picks]), picks != NOTHING
    return Actions(chosen)


def side_by_side(mdp: MDP, actor: Actor, players: int, episodes: int, seed: int) -> Floats:
    """[players, episodes] returns. Each player has a run of the batch, and all meet one noise."""
    states = mdp.reset(episodes, seed).take(np.tile(np.arange(episodes), players))
    return play(mdp, actor, states, check=False, longest=LONGEST).reshape(players, episodes)


def visits(mdp: MDP, actor: Actor, episodes: int, seed: int) -> tuple[States, Floats]:
    """The distinct states in which `actor` decides, each where it first came, and its returns."""
    seen = [mdp.reset(1, seed)]

    def watched(states: States) -> Actions:
        seen.append(states.take(np.flatnonzero(~states.done)))
        return actor(states)

    returns = side_by_side(mdp, watched, 1, episodes, seed)[0]
    states = States.concatenate(seen)
    facts = np.vstack([np.packbits(states.flags, axis=0), states.numbers]).T
    firsts = {row.tobytes(): index for index, row in reversed([*enumerate(facts)])}
    return states.take(np.sort([*firsts.values()])), returns


def baselines(mdp: MDP) -> dict[str, Policy]:
    """Acting at random and, where a whole episode allows it, doing nothing."""
    found: dict[str, Policy] = {"random": RandomPolicy()}
    idle, states = NoopPolicy().actor(mdp), mdp.reset(32)
    for _ in range(min(mdp.horizon, LONGEST)):
        if not (mdp.legal(states)[NOTHING] | states.done).all():
            return found
        mdp.step(states, idle(states), False)
    return found | {"noop": NoopPolicy()}


def floor(mdp: MDP, episodes: int, seed: int) -> float:
    """The better baseline's mean, on the episodes of `side_by_side`."""
    actors = (policy.actor(mdp) for policy in baselines(mdp).values())
    return max(float(side_by_side(mdp, actor, 1, episodes, seed).mean()) for actor in actors)
