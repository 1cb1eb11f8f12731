"""The one driver of all kernels: it feeds them a batch, a tile of LANES episodes at a time."""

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
from relplan.kernels.random import Purpose, step_key
from relplan.mdp.interface import Bools, Floats, Indices

# The addresses of the data, the flags, the numbers and the fault record, and the number of lanes.
KERNEL_SIGNATURE = types.int32(*[types.int64] * 5)
# The arrays that `run_tiles` copies in and out.
FLAGS, NUMBERS, AMOUNTS, PATHS, FLAG_OUTPUTS, NUMBER_OUTPUTS = range(6)
# What `run_tiles` returns, other than the first episode of the tile that has a fault.
FINISHED, UNKNOWN_CHOICE = -1, -2

_WORLD = int(Purpose.WORLD)


@intrinsic
def _call_kernel(_: Any, address: Any, arguments: Any) -> Any:  # type: ignore[misc]
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = cgutils.unpack_tuple(builder, values[1])
        function = ir.FunctionType(ir.IntType(32), [word.type for word in words])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), words)

    return types.int32(address, arguments), emit


@intrinsic
def _move(_: Any, target: Any, source: Any, size: Any) -> Any:  # type: ignore[misc]
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = (builder.inttoptr(value, cgutils.voidptr_t) for value in values[:2])
        cgutils.raw_memcpy(builder, *pointers, values[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


@kernel
def _copy_rows(target: int, target_step: int, source: int, step: int, rows: int, size: int) -> None:
    """Copy `size` bytes a row. Constant sizes become single instructions."""
    for row in range(rows):
        if size == LANES:
            _move(target + row * target_step, source + row * step, LANES)
        elif size == 1:
            _move(target + row * target_step, source + row * step, 1)
        else:
            _move(target + row * target_step, source + row * step, size)


@kernel
def run_tiles(
    address: int,
    advances: bool,
    transfers: NDArray[np.int64],
    data: Indices,
    choice_settings: Indices,
    flag_slots: Bools,
    number_slots: Floats,
    fault: Floats,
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

    Each row of `transfers` is one of those arrays, its first slot, the bytes of an entry, and
    whether it is copied out after the kernel and not in before it.
    """
    batch = len(steps)
    addresses = (
        flags.ctypes.data,
        numbers.ctypes.data,
        amounts.ctypes.data,
        paths.ctypes.data,
        flag_outputs.ctypes.data,
        number_outputs.ctypes.data,
    )
    rows = (
        len(flags),
        len(numbers),
        len(amounts),
        len(paths),
        len(flag_outputs),
        len(number_outputs),
    )
    flag_base, number_base = np.int64(flag_slots.ctypes.data), np.int64(number_slots.ctypes.data)
    data_base, fault_base = np.int64(data.ctypes.data), np.int64(fault.ctypes.data)
    keys = number_slots[KEY_SLOT].view(np.uint32)
    for row in range(len(choices)):
        for episode in range(batch):
            if not 0 <= choices[row, episode] < len(choice_settings):
                return UNKNOWN_CHOICE

    for first in range(0, batch, LANES):
        count = min(LANES, batch - first)
        for lane in range(LANES):
            flag_slots[ALIVE_SLOT, lane] = lane < count and not done[first + lane]
        for lane in range(count):
            key = step_key(streams[first + lane], steps[first + lane], _WORLD)
            keys[lane], keys[LANES + lane] = key, key >> np.uint64(32)

        failed = 0
        for after in range(2):
            # Choices are set before the kernel, and set back to their defaults after it.
            for row in range(len(choices)):
                for lane in range(count):
                    choice = np.uint32(choices[row, first + lane])
                    slot, value = choice_settings[choice, 0], choice_settings[choice, 1 + after]
                    if slot >= 0:
                        flag_slots[np.uint32(slot), lane] = value
                    else:
                        number_slots[~slot, lane] = value
            if failed:
                return first
            for transfer in range(len(transfers)):
                array, size = transfers[transfer, 0], transfers[transfer, 2]
                if transfers[transfer, 3] == after and rows[array]:
                    base = flag_base if size == 1 else number_base
                    inside = base + transfers[transfer, 1] * LANES * size, LANES * size
                    outside = np.int64(addresses[array]) + first * size, batch * size
                    to, source = (outside, inside) if after else (inside, outside)
                    _copy_rows(to[0], to[1], source[0], source[1], rows[array], count * size)
            if not after:
                failed = _call_kernel(
                    address, (data_base, flag_base, number_base, fault_base, count)
                )

        if advances:
            for episode in range(first, first + count):
                running = not done[episode]
                steps[episode] += running
                done[episode] |= flag_outputs[0, episode]
                number_outputs[0, episode] = number_outputs[0, episode] if running else 0.0
    return FINISHED
