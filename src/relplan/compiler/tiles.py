"""The drivers of kernels, which feed them a batch, a tile of LANES episodes at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from relplan.compiler.layout import ALIVE_SLOT, KEY_SLOT, LANES
from relplan.kernels.cache import kernel
from relplan.kernels.memory import copy_bytes, pointer
from relplan.kernels.random import Purpose, step_key
from relplan.mdp.interface import Bools, Floats, Indices

# The addresses of the data, the flags, the numbers and the fault record, and the number of lanes.
KERNEL_SIGNATURE = types.int32(*[types.int64] * 5)
# The arrays that `run_tiles` copies in and out.
FLAGS, NUMBERS, AMOUNTS, PATHS, FLAG_OUTPUTS, NUMBER_OUTPUTS = range(6)
# What `run_tiles` returns, other than the first episode of the tile that has a fault.
FINISHED, UNKNOWN_CHOICE = -1, -2

_WORLD = int(Purpose.WORLD)
# Rows of `setup`: the arrays that are copied in, in their order, and the two kinds of output.
_FIRST_TRANSFER, _FLAG_OUTPUT_ROW, _NUMBER_OUTPUT_ROW = 2, 7, 8


@intrinsic  # type: ignore[untyped-decorator]
def _call_kernel(_: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = cgutils.unpack_tuple(builder, values[1])
        function = ir.FunctionType(ir.IntType(32), [word.type for word in words])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), words)

    return types.int32(address, arguments), emit


@kernel
def run_tiles(
    address: int,
    setup: NDArray[np.int64],
    flags: Bools,
    numbers: Floats,
    streams: NDArray[np.uint64],
    steps: Indices,
    done: Bools,
    choices: Indices,
    amounts: Floats,
    paths: Floats,
    flag_outputs: Bools,
    number_outputs: Floats,
) -> int:
    """Arrays are C-contiguous. If the kernel advances, its outputs are termination and the reward.

    What no call changes comes in one array, since each argument costs time. Row 0 of `setup` has
    the kernel's four addresses. Row 1 has the address and length of the choices' settings, and
    whether the kernel advances. Each later row is a transfer: an array, the address of its first
    slot, the bytes of an entry, and whether it is copied out after the kernel and not in before it.
    """
    batch = len(steps)
    arrays = (
        (flags.ctypes.data, len(flags)),
        (numbers.ctypes.data, len(numbers)),
        (amounts.ctypes.data, len(amounts)),
        (paths.ctypes.data, len(paths)),
        (flag_outputs.ctypes.data, len(flag_outputs)),
        (number_outputs.ctypes.data, len(number_outputs)),
    )
    flag_slots, number_slots = pointer(setup[0, 1], np.uint8), pointer(setup[0, 2], np.float64)
    keys = pointer(setup[0, 2] + KEY_SLOT * LANES * 8, np.uint32)
    settings, chosen = pointer(setup[1, 0], np.int32), pointer(choices.ctypes.data, np.uint32)
    largest = np.uint32(0)
    for place in range(choices.size):
        largest = max(largest, chosen[place])
    if largest >= setup[1, 1]:
        return UNKNOWN_CHOICE

    status, finished = FINISHED, 0
    for first in range(0, batch, LANES):
        count = min(LANES, batch - first)
        for lane in range(count):
            episode = np.uint64(first + lane)
            flag_slots[ALIVE_SLOT * LANES + lane] = not done[episode]
            key = step_key(streams[episode], steps[episode], _WORLD)
            keys[lane], keys[LANES + lane] = key, key >> np.uint64(32)
        for lane in range(count, LANES):
            flag_slots[ALIVE_SLOT * LANES + lane] = False

        for after in range(2):
            # Choices are set before the kernel, and set back to their defaults after it.
            for row in range(len(choices)):
                for lane in range(count):
                    setting = 3 * chosen[row * batch + first + lane]
                    slot, value = settings[setting], settings[setting + 1 + after]
                    if slot >= 0:
                        flag_slots[slot * LANES + lane] = value
                    else:
                        number_slots[~slot * LANES + lane] = value
            if status != FINISHED:
                break
            for transfer in range(_FIRST_TRANSFER, len(setup)):
                (start, rows), size = arrays[setup[transfer, 0]], setup[transfer, 2]
                if setup[transfer, 3] == after and rows:
                    inside = setup[transfer, 1], LANES * size
                    outside = np.int64(start) + first * size, batch * size
                    to, source = (outside, inside) if after else (inside, outside)
                    _copy_rows(to[0], to[1], source[0], source[1], rows, count * size)
            memory = setup[0, 0], setup[0, 1], setup[0, 2], setup[0, 3], count
            if not after and _call_kernel(address, memory):
                status = first
        if status != FINISHED:
            break
        finished += count

    if setup[1, 2]:
        ended = pointer(flag_outputs.ctypes.data, np.uint8)
        rewards = pointer(number_outputs.ctypes.data, np.float64)
        for place in range(finished):
            running = not done[place]
            steps[place] += running
            done[place] |= ended[place] != 0
            rewards[place] = rewards[place] if running else 0.0
    return status


@kernel
def grow_tiles(
    address: int,
    setup: NDArray[np.int64],
    flags: Bools,
    numbers: Floats,
    amounts: Floats,
    done: Bools,
    sets: Indices,
    given: int,
    room: NDArray[np.int64],
    mending: bool,
    legal: Bools,
    sizes: Indices,
    tried: Indices,
    short: Floats,
) -> int:
    """Keep each set's first `given` rows, and each later choice that fits and keeps the caps.

    The kernel outputs whether the caps hold, and the shortfall. With `mending`, a choice must also
    lessen that. What is kept moves to the top of `sets`, and `legal` says if nothing is short.
    The last three arrays are working space, with an entry for each lane.
    """
    batch = len(done)
    arrays = (
        (flags.ctypes.data, len(flags)),
        (numbers.ctypes.data, len(numbers)),
        (amounts.ctypes.data, len(amounts)),
    )
    flag_slots, places = pointer(setup[0, 1], np.uint8), (setup[1, 0], setup[0, 1], setup[0, 2])
    holds = pointer(setup[_FLAG_OUTPUT_ROW, 1], np.uint8)
    shortfall = pointer(setup[_NUMBER_OUTPUT_ROW, 1], np.float64)
    for first in range(0, batch, LANES):
        count, faulty = min(LANES, batch - first), False
        for array in range(len(arrays)):
            (start, rows), inside = arrays[array], setup[_FIRST_TRANSFER + array]
            size = inside[2]
            outside = np.int64(start) + first * size
            _copy_rows(inside[1], LANES * size, outside, batch * size, rows, count * size)
        for lane in range(LANES):
            flag_slots[ALIVE_SLOT * LANES + lane] = lane < count and not done[first + lane]
            sizes[lane], tried[lane] = 0, 0
        memory = setup[0, 0], setup[0, 1], setup[0, 2], setup[0, 3], count

        # The turn between the given rows and the others judges the given sets as they stand.
        for turn in range(len(sets) + 1):
            row, changed = turn - (turn > given), turn == given
            for lane in range(count if turn != given else 0):
                choice, sets[row, first + lane] = sets[row, first + lane], 0
                wanted = turn < given or (
                    sizes[lane] < room[first + lane] and not (mending and short[lane] == 0)
                )
                tried[lane] = (
                    choice if choice and wanted and _put(places, choice, lane, False) else 0
                )
                changed |= tried[lane] != 0
            if not changed:
                continue
            faulty = turn >= given and _call_kernel(address, memory) != 0
            for lane in range(count):
                missing = shortfall[lane] if holds[lane] else np.inf
                missing = 0.0 if done[first + lane] else missing
                if turn == given:
                    short[lane] = missing
                elif not tried[lane]:
                    pass
                elif turn < given or missing < (short[lane] if mending else np.inf):
                    sets[sizes[lane], first + lane], short[lane] = tried[lane], missing
                    sizes[lane] += 1
                else:
                    _put(places, tried[lane], lane, True)
            if faulty:
                break
        for lane in range(count):
            legal[first + lane] = short[lane] == 0
            for row in range(sizes[lane]):
                _put(places, sets[row, first + lane], lane, True)
        if faulty:
            return first
    return FINISHED


@kernel
def _put(places: tuple[int, int, int], choice: int, lane: int, undoing: bool) -> bool:
    """Set a choice's slot if that is at its default, or set it back. Says whether it did."""
    settings = pointer(places[0] + 12 * choice, np.int32)
    slot, default, value = settings[0], settings[2], settings[1 + undoing]
    if slot >= 0:
        flag = pointer(places[1] + slot * LANES + lane, np.uint8)
        is_free = undoing or flag[0] == default
        flag[0] = value if is_free else flag[0]
    else:
        number = pointer(places[2] + 8 * (~slot * LANES + lane), np.float64)
        is_free = undoing or number[0] == default
        number[0] = value if is_free else number[0]
    return is_free


@kernel
def _copy_rows(target: int, target_step: int, source: int, step: int, rows: int, size: int) -> None:
    """Copy `size` bytes a row, with loops of their own for a full tile and a lone episode."""
    if size == LANES:
        for row in range(rows):
            copy_bytes(target + row * target_step, source + row * step, LANES)
    elif size == 1:
        for row in range(rows):
            copy_bytes(target + row * target_step, source + row * step, 1)
    else:
        for row in range(rows):
            copy_bytes(target + row * target_step, source + row * step, size)
