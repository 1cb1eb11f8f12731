"""Finding out from the simulator where nothing happens, which a critic is slow to learn."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from relplan.grl.default.model import learning_discount, steps_to_go
from relplan.grl.default.options import UNSCORED
from relplan.grl.default.players import Chooser
from relplan.grl.policy import choose
from relplan.kernels.random import Purpose, derive
from relplan.mdp.interface import NOTHING, Actions, Bools, Floats, Indices, States, side_by_side
from relplan.problems.relational import RelationalMDP

_WITNESSES = 4  # copies of an episode that must stay alike
_WORTH_SCREENING = 0.5  # the share of futile choices


def stalling(
    mdp: RelationalMDP, before: States, sets: Indices, after: States, rewards: Floats
) -> tuple[NDArray[np.int64], Floats]:
    """The steps that were sure to change nothing and to earn nothing, and what they are worth.

    A policy that stalls once stalls for ever, where the critic would see only one step lost.
    """
    found = np.flatnonzero(_same(before, after) & (rewards <= 0) & ~after.done)
    if len(found):
        found = found[mdp.is_sure(before.take(found), Actions(sets[:, found]))]
    return found, rewards[found] * steps_to_go(mdp, before.steps[found])


def futile_choices(chooser: Chooser, states: States) -> Bools | None:
    """[choices, states]: what does just as NOTHING does, under other noise than the episode's.

    Domains without preconditions have many, which would swamp exploration. None if there are few.
    """
    mdp = chooser.mdp
    tried = mdp.legal(states) & (chooser.encoder.kinds != UNSCORED)[:, None]
    if mdp.has_demands or not tried[NOTHING].all():
        return None
    choices, owners = tried.nonzero()
    copies = states.take(owners)
    copies.streams[:] = derive(copies.streams, int(Purpose.LOOKAHEAD))
    rewards = mdp.step(copies, Actions(choices[None].astype(np.int32)), False)
    # NOTHING comes first, so a state's number is also the place of its copy that did nothing.
    same = (rewards == rewards[owners]) & _same(copies, copies.take(owners))
    futile = np.zeros_like(tried)
    futile[choices, owners] = same & (choices != NOTHING)
    return futile if futile.sum() > _WORTH_SCREENING * len(choices) else None


def settled(chooser: Chooser, states: States) -> tuple[Bools, Floats]:
    """Which episodes no action changes any more, and their returns from here on.

    Many domains idle on after a goal or a crash. Playing that out teaches nothing, and a critic
    that only leans on itself there drifts.
    """
    mdp, count = chooser.mdp, len(states)
    originals = np.tile(np.arange(count), _WITNESSES)
    copies, left = states.take(originals), mdp.horizon - states.steps
    alike, returns = np.ones(count, np.bool_), np.zeros(count)
    for step in range(left.max()):
        sets = mdp.random_actions(_with_other_streams(copies)).choices
        if step < 2:  # Random actions may miss what the policy can do.
            own = choose(mdp, copies.take(np.arange(count)), chooser)
            sets = side_by_side([own, sets[:, count:]])
        rewards = mdp.step(copies, Actions(sets), False)
        returns += learning_discount(mdp) ** step * rewards[:count] * (step < left)
        same = (rewards == rewards[originals]) & _same(copies, copies.take(originals))
        alike &= same.reshape(_WITNESSES, count).all(axis=0)
        if not alike.any():
            break
    return alike, returns


def _with_other_streams(states: States) -> States:
    streams = derive(states.streams, np.arange(len(states)))
    return States(states.flags, states.numbers, streams, states.steps, states.done)


def _same(one: States, other: States) -> Bools:
    same: Bools = (one.flags == other.flags).all(axis=0)
    return same & (one.numbers == other.numbers).all(axis=0) if len(one.numbers) else same
