"""The network after its first product, forwards and backwards.

All weights are rows of one matrix, and `at` says where each block starts. Objects' rows come in
segments: sort s of state b is segment s * states + b, and has the rows from `starts` of that.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from relplan.grl.default.rows import (
    UNITS,
    add_to,
    filled,
    load,
    maximum,
    multiply,
    store,
    total,
    where_above,
)
from relplan.grl.policy import Reals
from relplan.kernels.cache import kernel

Positions = NDArray[np.int64]
BLOCKS = (
    "first_bias", "context", "context_bias", "spread", "second", "second_bias",
    "heads", "head_bias", "output",
)  # fmt: skip
FIRST_BIAS, CONTEXT, CONTEXT_BIAS, SPREAD, SECOND, SECOND_BIAS, HEADS, HEAD_BIAS, OUTPUT = range(9)


@kernel
def _square(weights: Reals, first: int, index: int) -> Reals:
    return weights[first + index * UNITS : first + (index + 1) * UNITS]


@kernel
def _reverse(inputs: Reals, pulls: Reals, square: Reals, gradient: Reals, result: Reals) -> None:
    """For `inputs @ square` with the gradient `pulls`: add to the square's and the inputs'."""
    multiply(inputs.T, pulls, gradient, True)
    turned = np.empty_like(square)
    for row in range(UNITS):
        for column in range(UNITS):
            turned[row, column] = square[column, row]
    multiply(pulls, turned, result, True)


@kernel
def trunk(
    weights: Reals, at: Positions, starts: Positions, first: Reals, second: Reals, pools: Reals
) -> None:
    """From `first` before its bias. `pools` gets each segment's maximum, then the contexts."""
    sorts, pooled = at[CONTEXT] - at[FIRST_BIAS], (at[CONTEXT_BIAS] - at[CONTEXT]) // UNITS
    states, zero = (len(starts) - 1) // sorts, filled(0)
    for segment in range(sorts * states):
        bias, top = load(weights, at[FIRST_BIAS] + segment // states), zero
        for index in range(starts[segment], starts[segment + 1]):
            row = maximum(load(first, index) + bias, zero)
            store(first, index, row)
            top = maximum(row, top)
        store(pools, segment, top)

    context, shifts = pools[sorts * states :], np.empty((states, UNITS), np.float32)
    for sort in range(pooled):
        tops = pools[sort * states : (sort + 1) * states]
        multiply(tops, _square(weights, at[CONTEXT], sort), context, sort > 0)
    for state in range(states):
        store(context, state, maximum(load(context, state) + load(weights, at[CONTEXT_BIAS]), zero))

    for sort in range(sorts):
        multiply(context, _square(weights, at[SPREAD], sort), shifts, False)
        begin, end = starts[sort * states], starts[(sort + 1) * states]
        multiply(first[begin:end], _square(weights, at[SECOND], sort), second[begin:end], False)
        for state in range(states):
            shift = load(shifts, state) + load(weights, at[SECOND_BIAS] + sort)
            for index in range(starts[sort * states + state], starts[sort * states + state + 1]):
                store(second, index, maximum(load(second, index) + shift, zero))


@kernel
def trunk_backward(
    weights: Reals,
    at: Positions,
    starts: Positions,
    first: Reals,
    second: Reals,
    pools: Reals,
    pulls: Reals,
    gradient: Reals,
) -> Reals:
    """From the gradient `pulls` at `second`, which is used up, to that at `first` before relu."""
    sorts, pooled = at[CONTEXT] - at[FIRST_BIAS], (at[CONTEXT_BIAS] - at[CONTEXT]) // UNITS
    states, zero = (len(starts) - 1) // sorts, filled(0)
    first_pulls, pool_pulls = np.zeros_like(first), np.zeros_like(pools)
    context, context_pulls = pools[sorts * states :], pool_pulls[sorts * states :]
    shifts = np.empty_like(context)
    for sort in range(sorts):
        for state in range(states):
            shift = zero
            for index in range(starts[sort * states + state], starts[sort * states + state + 1]):
                pull = where_above(load(second, index), zero, load(pulls, index))
                store(pulls, index, pull)
                shift += pull
            store(shifts, state, shift)
            add_to(gradient, at[SECOND_BIAS] + sort, shift)
        square, own = _square(weights, at[SPREAD], sort), _square(gradient, at[SPREAD], sort)
        _reverse(context, shifts, square, own, context_pulls)
        begin, end = starts[sort * states], starts[(sort + 1) * states]
        square, own = _square(weights, at[SECOND], sort), _square(gradient, at[SECOND], sort)
        _reverse(first[begin:end], pulls[begin:end], square, own, first_pulls[begin:end])

    for state in range(states):
        pull = where_above(load(context, state), zero, load(context_pulls, state))
        store(context_pulls, state, pull)
        add_to(gradient, at[CONTEXT_BIAS], pull)
    for sort in range(pooled):
        begin, end = sort * states, (sort + 1) * states
        square, own = _square(weights, at[CONTEXT], sort), _square(gradient, at[CONTEXT], sort)
        _reverse(pools[begin:end], context_pulls, square, own, pool_pulls[begin:end])

    for segment in range(sorts * states):
        top, owed, bias = load(pools, segment), load(pool_pulls, segment), zero
        for index in range(starts[segment], starts[segment + 1]):
            # Of the rows that tie for a maximum, the first takes its gradient.
            row = load(first, index)
            still_owed = where_above(top, row, owed)
            pull = where_above(row, zero, load(first_pulls, index) + (owed - still_owed))
            store(first_pulls, index, pull)
            owed, bias = still_owed, bias + pull
        add_to(gradient, at[FIRST_BIAS] + segment // states, bias)
    return first_pulls


@kernel
def values(weights: Reals, at: Positions, starts: Positions, second: Reals, own: Reals) -> Reals:
    """`own` are the states' inputs, the time to go first."""
    found = np.zeros(len(own), np.float32)
    for segment in range(len(starts) - 1):
        sort, state = divmod(segment, len(own))
        summed, output = filled(0), at[OUTPUT] + 2 * sort
        for index in range(starts[segment], starts[segment + 1]):
            summed += load(second, index)
        worth = load(weights, output) + filled(own[state, 0]) * load(weights, output + 1)
        found[state] += total(summed * worth)
    return found


@kernel
def values_backward(
    weights: Reals,
    at: Positions,
    starts: Positions,
    second: Reals,
    own: Reals,
    slopes: Reals,
    gradient: Reals,
) -> Reals:
    pulls = np.empty_like(second)
    for segment in range(len(starts) - 1):
        sort, state = divmod(segment, len(own))
        summed, output = filled(0), at[OUTPUT] + 2 * sort
        slope, time = filled(slopes[state]), filled(own[state, 0])
        pull = slope * (load(weights, output) + time * load(weights, output + 1))
        for index in range(starts[segment], starts[segment + 1]):
            summed += load(second, index)
            store(pulls, index, pull)
        add_to(gradient, output, slope * summed)
        add_to(gradient, output + 1, slope * time * summed)
    return pulls


@kernel
def _part(
    starts: Positions, second: Reals, options: Positions, members: Positions, part: int, first: int
) -> tuple[Positions, Reals]:
    """The numbers and rows of a part of some options. `first` is its sort's first segment."""
    indices, rows = np.empty_like(members), np.empty((len(members), UNITS), np.float32)
    for place, option in enumerate(members):
        indices[place] = starts[first + options[option, 0]] + options[option, 2 + part]
        store(rows, place, load(second, indices[place]))
    return indices, rows


@kernel
def _members(options: Positions, kind: int) -> Positions:
    members, count = np.empty(len(options), np.int64), 0
    for option in range(len(options)):
        members[count] = option
        count += options[option, 1] == kind
    return members[:count]


@kernel
def scores(
    weights: Reals,
    at: Positions,
    starts: Positions,
    second: Reals,
    heads: Positions,
    options: Positions,
    hidden: Reals,
) -> Reals:
    """`heads` has the sorts that each kind reads, then -1. `hidden` is filled kind by kind."""
    states = (len(starts) - 1) // (at[CONTEXT] - at[FIRST_BIAS])
    found, square, done = np.empty(len(options), np.float32), 0, 0
    for kind in range(len(heads)):
        members = _members(options, kind)
        own = hidden[done : done + len(members)]
        for part, sort in enumerate(heads[kind]):
            if sort >= 0:
                rows = _part(starts, second, options, members, part, sort * states)[1]
                multiply(rows, _square(weights, at[HEADS], square), own, part > 0)
                square += 1
        for place, option in enumerate(members):
            row = maximum(load(own, place) + load(weights, at[HEAD_BIAS] + kind), filled(0))
            store(own, place, row)
            found[option] = total(row * load(weights, at[OUTPUT] + kind))
        done += len(members)
    return found


@kernel
def scores_backward(
    weights: Reals,
    at: Positions,
    starts: Positions,
    second: Reals,
    heads: Positions,
    options: Positions,
    hidden: Reals,
    slopes: Reals,
    gradient: Reals,
) -> Reals:
    states = (len(starts) - 1) // (at[CONTEXT] - at[FIRST_BIAS])
    pulls, square, done = np.zeros_like(second), 0, 0
    for kind in range(len(heads)):
        members = _members(options, kind)
        inner = np.empty((len(members), UNITS), np.float32)
        for place, option in enumerate(members):
            row, slope = load(hidden, done + place), filled(slopes[option])
            add_to(gradient, at[OUTPUT] + kind, slope * row)
            pull = where_above(row, filled(0), slope * load(weights, at[OUTPUT] + kind))
            add_to(gradient, at[HEAD_BIAS] + kind, pull)
            store(inner, place, pull)
        for part, sort in enumerate(heads[kind]):
            if sort >= 0:
                indices, rows = _part(starts, second, options, members, part, sort * states)
                found, own = np.zeros_like(rows), _square(gradient, at[HEADS], square)
                _reverse(rows, inner, _square(weights, at[HEADS], square), own, found)
                for place, index in enumerate(indices):
                    add_to(pulls, index, load(found, place))
                square += 1
        done += len(members)
    return pulls
