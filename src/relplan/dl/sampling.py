"""States on which to tell features apart."""

from __future__ import annotations

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import MDP, Actor, States

_WALKS, _LONGEST = 32, 1000


def sample_states(mdp: MDP, count: int = 64, seed: int = 0, actor: Actor | None = None) -> States:
    """At most `count` distinct states, the start first, from random walks or those of `actor`."""
    if count < 1:
        raise RelplanError(f"the number of states must be at least 1, not {count}")
    random = np.random.default_rng(seed)
    states = mdp.reset(max(_WALKS, count // 8), seed)
    visited = [states.copy()]
    # Thinning keeps memory from growing with the horizon.
    steps = min(mdp.horizon, _LONGEST)
    stride = max(1, steps // 40)
    for step in range(steps):
        if states.done.all():
            break
        mdp.step(states, (actor or mdp.random_actions)(states), False)
        if step % stride == 0:
            visited.append(states.copy())
    found = States.concatenate(visited)
    distinct: dict[bytes, int] = {}
    for index in (0, *random.permutation(len(found))):
        key = found.flags[:, index].tobytes() + found.numbers[:, index].tobytes()
        distinct.setdefault(key, index)
        if len(distinct) == count:
            break
    return found.take(np.array([*distinct.values()]))
