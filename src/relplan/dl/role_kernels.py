"""Kernels that build and compare roles.

A role is a run of `starts`, one for each element and one more, into the shared `targets` and
`words`. An edge's word has a bit for each of up to 64 states. `slots` remembers where in one row
each target is; an entry counts only if it points into that row at that target, so it is never
cleared.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from relplan.kernels.cache import lean_kernel
from relplan.mdp.interface import Bools, Indices

Words = NDArray[np.int64]
Values = NDArray[np.float32]
Positions = NDArray[np.uint32]
FULL = -1


class RoleOp(IntEnum):
    READ = 100  # a table of possible steps
    POINT = 101  # a number that is an object, and the table of each object's element
    UNITE = 102
    INTERSECT = 103  # with the mode -1, subtract
    COMPOSE = 104
    RESTRICT = 105
    CLOSE = 106
    INVERT = 107
    DESCEND = 108  # a role, and a number that its steps must lower


@lean_kernel
def pack(flags: Bools, row: int, first: int, lanes: int) -> int:
    """`lanes` states' values of one fact, as a word."""
    word = 0
    for lane in range(lanes):
        word |= np.int64(flags[row, np.uint64(first + lane)]) << lane  # type: ignore[assignment]
    return word


@lean_kernel
def word_at(
    targets: Positions, words: Words, slots: Words, begin: int, end: int, target: int
) -> int:
    slot = slots[target]
    return words[slot] if begin <= slot < end and targets[slot] == target else 0


@lean_kernel
def _add(
    targets: Positions, words: Words, slots: Words, begin: int, end: int, target: int, word: int
) -> int:
    """Add an edge to the row being built, and return the row's new end."""
    if word:
        slot = slots[target]
        if begin <= slot < end and targets[slot] == target:
            words[slot] |= word
        else:
            slots[target], targets[end], words[end] = end, target, word
            end += 1
    return end


@lean_kernel
def invert(
    out: int,
    size: int,
    role: int,
    rows: int,
    starts: Positions,
    targets: Positions,
    words: Words,
    top: int,
) -> int:
    """A counting sort of the edges by target. Returns the new top, or FULL."""
    if top + starts[role + rows] - starts[role] > len(targets):
        return FULL
    for y in range(size + 1):
        starts[out + y] = 0
    for edge in range(starts[role], starts[role + rows]):
        starts[out + targets[edge]] += 1
    for y in range(size + 1):
        top += starts[out + y]
        starts[out + y] = top
    for x in range(rows):
        for edge in range(starts[role + x], starts[role + x + 1]):
            row = out + targets[edge]
            starts[row] -= 1
            targets[starts[row]], words[starts[row]] = x, words[edge]
    return top


@lean_kernel
def build_role(
    op: int,
    out: int,
    size: int,
    a: int,
    b: int,
    mode: int,
    tables: Indices,
    bits: Words,
    values: Values,
    starts: Positions,
    targets: Positions,
    words: Words,
    slots: Words,
    flags: Bools,
    first: int,
    lanes: int,
    live: int,
    top: int,
) -> int:
    """Write a role's edges from `top` on, row by row. Returns the new top, or FULL."""
    for x in range(size):
        if top + len(slots) > len(targets):
            return FULL
        begin = top
        starts[out + x] = begin
        if op == RoleOp.READ:
            for step in range(tables[a + x], tables[a + x + 1]):
                pair = a + size + 1 + 2 * step
                word = pack(flags, tables[pair + 1], first, lanes)
                top = _add(targets, words, slots, begin, top, np.int64(tables[pair]), word)  # type: ignore[arg-type]
        elif op == RoleOp.POINT:
            for lane in range(lanes):
                if values[a + x, lane] >= 0:
                    element = np.int64(tables[b + int(values[a + x, lane])])
                    if element >= 0:
                        top = _add(targets, words, slots, begin, top, element, 1 << lane)  # type: ignore[arg-type]
        elif op == RoleOp.INTERSECT:
            low, high = np.int64(starts[b + x]), np.int64(starts[b + x + 1])
            for edge in range(low, high):
                slots[targets[edge]] = edge
            for edge in range(starts[a + x], starts[a + x + 1]):
                other = word_at(targets, words, slots, low, high, np.int64(targets[edge]))  # type: ignore[arg-type]
                targets[top], words[top] = targets[edge], words[edge] & (other ^ mode) & live
                top += words[top] != 0
        elif op == RoleOp.DESCEND:
            for edge in range(starts[a + x], starts[a + x + 1]):
                word, y = 0, b + targets[edge]
                for lane in range(lanes):
                    word |= np.int64(values[y, lane] < values[b + x, lane]) << lane  # type: ignore[assignment]
                targets[top], words[top] = targets[edge], words[edge] & word
                top += words[top] != 0
        elif op == RoleOp.COMPOSE:
            for edge in range(starts[a + x], starts[a + x + 1]):
                middle = b + targets[edge]
                for onward in range(starts[middle], starts[middle + 1]):
                    word = words[edge] & words[onward] & live
                    top = _add(targets, words, slots, begin, top, np.int64(targets[onward]), word)  # type: ignore[arg-type]
        else:
            for side in range(2 if op == RoleOp.UNITE else 1):
                row = (b if side else a) + x
                for edge in range(starts[row], starts[row + 1]):
                    word = words[edge] & live
                    if op == RoleOp.RESTRICT:
                        word &= bits[b + targets[edge]]
                    top = _add(targets, words, slots, begin, top, np.int64(targets[edge]), word)  # type: ignore[arg-type]
            # The row is its own queue. An edge that gains states after its turn forces a rescan.
            turn = begin if op == RoleOp.CLOSE else top
            while turn < top:
                middle, following = a + targets[turn], turn + 1
                for onward in range(starts[middle], starts[middle + 1]):
                    target, word = np.int64(targets[onward]), words[turn] & words[onward]
                    if word & ~word_at(targets, words, slots, begin, top, target):  # type: ignore[arg-type]
                        top = _add(targets, words, slots, begin, top, target, word)  # type: ignore[arg-type]
                        following = min(following, slots[target])
                turn = following
    starts[out + size] = top
    return top
