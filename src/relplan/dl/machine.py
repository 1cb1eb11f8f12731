"""The kernel that runs a program of terms on a batch of states.

It takes 64 states at a time, one in each *lane*. A concept is a word for each element, so one
machine instruction serves 64 states; a number is a row of lanes for each element. Lanes past the
end of the batch hold anything, and `live` masks them where that matters.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from relplan.dl.role_kernels import (
    FULL,
    Positions,
    RoleOp,
    Values,
    Words,
    build_role,
    invert,
    pack,
    word_at,
)
from relplan.kernels.cache import lean_kernel
from relplan.mdp.interface import Bools, Floats, Indices

LANES = 64
SCRATCH_ROWS = 5


class Op(IntEnum):
    """An instruction is (op, result, three operands, mode). A mode of -1 complements bits."""

    WRITE_BITS = 0
    WRITE_VALUES = 1
    AND = 2  # a and (b ^ mode)
    OR = 3
    NOT = 4
    SOME = 5  # role, concept; with the mode -1, all
    INCLUDED = 6  # role, role
    HOLDS = 7  # role, the inverse of the first component, the second component
    BETWEEN = 8  # number, table of the least and the most
    COUNT = 9  # role, concept
    SUM = 10  # role, number
    MIN = 11
    DIVIDE = 12
    CAP = 13  # number, table of what replaces inf
    REACH = 14  # inverse role, concept
    NEAREST = 15
    READ_FLAGS = 16  # table of rows
    READ_NUMBERS = 17  # table of rows; the mode is the value where there is none
    READ_CHOSEN = 18  # table of each choice's element


@lean_kernel
def _search(
    out: int,
    size: int,
    role: int,
    concept: int,
    measure: bool,
    bits: Words,
    values: Values,
    starts: Positions,
    targets: Positions,
    words: Words,
    scratch: Words,
    live: int,
) -> None:
    """Breadth first from a concept in all lanes at once, leaving what was reached in scratch[0].

    Rows 1 and 2 take turns as the lanes in which an element is on the frontier; 3 and 4 list them.
    """
    queued = 0
    for x in range(size):
        scratch[0, x] = scratch[1, x] = bits[concept + x] & live
        scratch[2, x], scratch[3, queued] = 0, x
        queued += scratch[0, x] != 0
    depth = 0
    while queued:
        now, then, waiting, queued = depth & 1, ~depth & 1, queued, 0
        for place in range(waiting):
            x = scratch[3 + now, place]
            word, scratch[1 + now, x] = scratch[1 + now, x], 0
            for edge in range(starts[role + x], starts[role + x + 1]):
                y = targets[edge]
                fresh = word & words[edge] & ~scratch[0, y]
                # No branch, because whether an edge brings news cannot be predicted.
                scratch[3 + then, queued] = y
                queued += (fresh != 0) & (scratch[1 + then, y] == 0)
                scratch[0, y] |= fresh
                scratch[1 + then, y] |= fresh
            if measure:
                level = np.float32(depth)
                for lane in range(values.shape[1]):
                    known = values[out + x, lane]
                    values[out + x, lane] = level if (word >> lane) & 1 else known
        depth += 1


@lean_kernel
def execute(
    code: Indices,
    offsets: Words,
    sizes: Words,
    tables: Indices,
    bits: Words,
    values: Values,
    starts: Positions,
    targets: Positions,
    words: Words,
    used: int,
    scratch: Words,
    flags: Bools,
    numbers: Floats,
    chosen: Indices,
    output: Values,
) -> int:
    """Returns the number of edges in use, or FULL if `targets` and `words` need more room.

    Register r has `sizes[r]` elements from `offsets[r]` on, in the array for its kind of content.
    The first `used` edges are static.
    """
    slots, top = scratch[0], used
    zero, one, far = np.float32(0), np.float32(1), np.float32(np.inf)
    for first in range(0, flags.shape[1], LANES):
        lanes = min(LANES, flags.shape[1] - first)
        live, top = ~(-2 << (lanes - 1)), used
        for line in range(len(code)):
            op, mode, size = code[line, 0], np.int64(code[line, 5]), sizes[code[line, 1]]
            out, a = offsets[code[line, 1]], offsets[code[line, 2]]
            b, c = offsets[code[line, 3]], offsets[code[line, 4]]
            # For one state, setting up the loops over lanes would take most of the time.
            if op == Op.WRITE_BITS and lanes == 1:
                for x in range(size):
                    output[np.uint64(out + x), first] = np.int32(bits[np.uint64(a + x)] & 1)
            elif op == Op.WRITE_VALUES and lanes == 1:
                for x in range(size):
                    output[np.uint64(out + x), first] = values[np.uint64(a + x), 0]
            elif op == Op.BETWEEN and lanes == 1:
                least, most = np.float32(tables[b]), np.float32(tables[b + 1])
                for x in range(size):
                    value = values[np.uint64(a + x), 0]
                    bits[np.uint64(out + x)] = (least <= value) & (value <= most)
            elif op == Op.WRITE_BITS:
                for x in range(size):
                    word = bits[a + x]
                    for lane in range(lanes):
                        output[out + x, np.uint64(first + lane)] = np.int32((word >> lane) & 1)
            elif op == Op.WRITE_VALUES:
                for x in range(size):
                    for lane in range(lanes):
                        output[out + x, np.uint64(first + lane)] = values[a + x, lane]
            elif op == Op.AND:
                for x in range(size):
                    bits[out + x] = bits[a + x] & (bits[b + x] ^ mode)
            elif op == Op.OR:
                for x in range(size):
                    bits[out + x] = bits[a + x] | bits[b + x]
            elif op == Op.NOT:
                for x in range(size):
                    bits[out + x] = ~bits[a + x]
            elif op == Op.SOME:
                for x in range(size):
                    word = 0
                    for edge in range(starts[a + x], starts[a + x + 1]):
                        word |= words[edge] & (bits[b + targets[edge]] ^ mode)
                    bits[out + x] = word ^ mode
            elif op == Op.INCLUDED:
                for x in range(size):
                    low, high = np.int64(starts[b + x]), np.int64(starts[b + x + 1])
                    for edge in range(low, high):
                        slots[targets[edge]] = edge
                    word = -1
                    for edge in range(starts[a + x], starts[a + x + 1]):
                        y = np.int64(targets[edge])
                        word &= ~words[edge] | word_at(targets, words, slots, low, high, y)  # type: ignore[arg-type]
                    bits[out + x] = word
            elif op == Op.HOLDS:
                for x in range(sizes[code[line, 2]]):
                    low, high = np.int64(starts[a + x]), np.int64(starts[a + x + 1])
                    for edge in range(low, high):
                        slots[targets[edge]] = edge
                    for edge in range(starts[b + x], starts[b + x + 1]):
                        y = np.int64(targets[starts[c + targets[edge]]])
                        bits[out + targets[edge]] = word_at(targets, words, slots, low, high, y)  # type: ignore[arg-type]
            elif op == Op.BETWEEN:
                least, most = np.float32(tables[b]), np.float32(tables[b + 1])
                for x in range(size):
                    word = 0
                    for lane in range(lanes):
                        value = values[a + x, lane]
                        word |= np.int64((least <= value) & (value <= most)) << lane
                    bits[out + x] = word
            elif op == Op.COUNT and lanes == 1:
                for x in range(size):
                    word = 0
                    for edge in range(starts[a + x], starts[a + x + 1]):
                        word += words[edge] & bits[b + targets[edge]] & 1
                    values[out + x, 0] = word
            elif op == Op.COUNT:
                # A binary counter for each lane, with digit d of them all in slots[d].
                for x in range(size):
                    digits = 0
                    for edge in range(starts[a + x], starts[a + x + 1]):
                        word = words[edge] & bits[b + targets[edge]] & live
                        for digit in range(digits):
                            slots[digit], word = slots[digit] ^ word, slots[digit] & word
                        slots[digits] = word
                        digits += word != 0
                    for lane in range(lanes):
                        values[out + x, lane] = zero
                    for digit in range(digits):
                        word, weight = slots[digit], np.float32(1 << digit)
                        for lane in range(lanes):
                            values[out + x, lane] += weight if (word >> lane) & 1 else zero
            elif op == Op.SUM or op == Op.MIN:
                neutral = zero if op == Op.SUM else far
                for x in range(size):
                    for lane in range(lanes):
                        values[out + x, lane] = neutral
                    for edge in range(starts[a + x], starts[a + x + 1]):
                        word, y = words[edge], b + targets[edge]
                        for lane in range(lanes):
                            value, total = values[y, lane], values[out + x, lane]
                            value = value if (word >> lane) & 1 else neutral
                            least = value if value < total else total
                            values[out + x, lane] = least if neutral else total + value
            elif op == Op.DIVIDE:
                for x in range(size):
                    for lane in range(lanes):
                        values[out + x, lane] = values[a + x, lane] / max(one, values[b + x, lane])
            elif op == Op.CAP:
                for lane in range(lanes):
                    values[out, lane] = min(values[a, lane], np.float32(tables[b]))
            elif op == Op.REACH or op == Op.NEAREST:
                measure = op == Op.NEAREST
                for x in range(size if measure else 0):
                    for lane in range(lanes):
                        values[out + x, lane] = far
                _search(
                    out, size, a, b, measure, bits, values, starts, targets, words, scratch, live
                )
                for x in range(0 if measure else size):
                    bits[out + x] = scratch[0, x]
            elif op == Op.READ_FLAGS:
                for x in range(size):
                    row = tables[a + x]
                    bits[out + x] = pack(flags, row, first, lanes) if row >= 0 else 0
            elif op == Op.READ_NUMBERS:
                for x in range(size):
                    row = tables[a + x]
                    for lane in range(lanes):
                        values[out + x, lane] = numbers[row, first + lane] if row >= 0 else mode
            elif op == Op.READ_CHOSEN:
                for x in range(size):
                    bits[out + x] = 0
                for turn in range(len(chosen)):
                    for lane in range(lanes):
                        choice = chosen[turn, first + lane]
                        if 0 <= choice < sizes[code[line, 2]] and tables[a + choice] >= 0:
                            bits[out + tables[a + choice]] |= 1 << lane
            elif op == RoleOp.INVERT:
                top = invert(out, size, a, sizes[code[line, 2]], starts, targets, words, top)
            else:
                top = build_role(
                    op, out, size, a, b, mode, tables, bits, values, starts, targets, words,  # type: ignore[arg-type]
                    slots, flags, first, lanes, live, top,
                )  # fmt: skip
            if top == FULL:
                return FULL
    return top
