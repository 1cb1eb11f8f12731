"""Between masks of choices [choices, states] and lists of options, which networks score."""

from __future__ import annotations

import numpy as np

from relplan.grl.default.layers import Positions
from relplan.grl.policy import Reals
from relplan.kernels.cache import kernel
from relplan.mdp.interface import Bools

UNSCORED = -1  # the kind of a choice that changes nothing
LAST_RESORT = -1e30  # its score, where it is legal


@kernel
def listed(legal: Bools, kinds: Positions) -> tuple[Positions, Positions]:
    """The state and the choice of each legal option that is scored, state by state."""
    ends = np.zeros(legal.shape[1] + 1, np.int64)
    for choice in range(len(legal)):
        for state in range(legal.shape[1] if kinds[choice] != UNSCORED else 0):
            ends[state + 1] += legal[choice, state]
    for state in range(legal.shape[1]):
        ends[state + 1] += ends[state]
    owners, choices = np.empty(ends[-1], np.int64), np.empty(ends[-1], np.int64)
    for choice in range(len(legal)):
        for state in range(legal.shape[1] if kinds[choice] != UNSCORED else 0):
            if legal[choice, state]:
                owners[ends[state]], choices[ends[state]] = state, choice
                ends[state] += 1
    return owners, choices


@kernel
def described(
    table: Positions, has_own_row: Bools, owners: Positions, choices: Positions, counts: Positions
) -> Positions:
    """`Inputs.options`, from each choice's row of `table`. It adds each state's to `counts`."""
    options = np.empty((len(choices), table.shape[1]), np.int64)
    for option, choice in enumerate(choices):
        for column in range(table.shape[1]):
            options[option, column] = table[choice, column]
        options[option, 0] = state = owners[option]
        if has_own_row[choice]:
            options[option, 2] = counts[state]
        counts[state] += 1
    return options


@kernel
def gathered(values: Reals, elements: Positions, owners: Positions, choices: Positions) -> Reals:
    """[features, options, 1]: the values of each choice's element, or 0 where it has none."""
    picked = np.zeros((len(values), len(choices), 1), np.float32)
    for feature in range(len(values)):
        for option, choice in enumerate(choices):
            if elements[choice] >= 0:
                picked[feature, option, 0] = values[feature, elements[choice], owners[option]]
    return picked


@kernel
def scattered(found: Reals, legal: Bools, owners: Positions, choices: Positions) -> Reals:
    """[choices, states] scores, from those of the options."""
    scores = np.empty(legal.shape, np.float32)
    for choice in range(len(legal)):
        for state in range(legal.shape[1]):
            scores[choice, state] = LAST_RESORT if legal[choice, state] else -np.inf
    for option, choice in enumerate(choices):
        scores[choice, owners[option]] = found[option]
    return scores
