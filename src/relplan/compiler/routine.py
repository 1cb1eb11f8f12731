"""A compiled list of statements, bound to an instance and run on batches."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relplan.compiler import tiles
from relplan.compiler.grounding import Grounding
from relplan.compiler.layout import FIRST_STATE_SLOT, LANES, PATH_SLOT, Layout
from relplan.compiler.lowering import Lowering
from relplan.compiler.machine_code import kernel_address
from relplan.compiler.passes import RENAMED
from relplan.compiler.witnesses import witnesses
from relplan.diagnostics import RelplanError
from relplan.kernels.memory import aligned_zeros
from relplan.mdp.interface import Actions, Bools, Floats, Indices, States
from relplan.model.problem import ground_name

NO_ACTIONS = Actions(np.zeros((0, 0), np.int32))
_NO_ROWS = np.zeros((0, 0))


class SimulationError(RelplanError):
    """A fault at run time, or an illegal action, in one episode of a batch."""

    episode = 0


class Program:
    """A routine for any instance. One that `advances` outputs termination and the reward."""

    def __init__(self, lowering: Lowering, advances: bool = False) -> None:
        self.lowering = lowering
        self.advances = advances

    @cached_property
    def sampling_address(self) -> int:
        return self._address(exact=False)

    @cached_property
    def exact_address(self) -> int:
        return self._address(exact=True)

    def _address(self, exact: bool) -> int:
        fault_scopes = [fault.scope for fault in self.lowering.faults]
        return kernel_address(self.lowering.statements, fault_scopes, exact)


class _Scratch(NamedTuple):
    """One thread's working memory. `setup` is for `run_tiles`, and points into the rest."""

    setup: NDArray[np.int64]
    flags: Bools
    numbers: Floats
    fault: Floats


class Routine:
    def __init__(self, program: Program, layout: Layout) -> None:
        self._program, self._layout = program, layout
        grounding = Grounding(program.lowering, layout)
        self.read_flags = grounding.read_flags
        self._data = grounding.data
        self._slot_counts = grounding.slot_counts
        self._number_outputs, self._flag_outputs = grounding.output_counts
        amounts = layout.defaults()[1][layout.first_amount_slot :][: layout.amount_count]
        self._default_amounts = amounts[:, None].copy()
        self._local = threading.local()

    def __call__(
        self, states: States, actions: Actions = NO_ACTIONS, paths: Floats = _NO_ROWS
    ) -> tuple[Bools, Floats]:
        """The flag outputs and the number outputs, each [rows, batch].

        With `paths` [3, batch], draws follow the bits of the first row instead of chance. The
        second is multiplied by their probability, and the third counts the bits used.
        """
        layout, program, batch = self._layout, self._program, len(states.steps)
        scratch, choices, amounts = self._inputs(states, actions)
        flag_outputs = np.empty((self._flag_outputs, batch), np.bool_)
        number_outputs = np.empty((self._number_outputs, batch))
        status = tiles.run_tiles(
            program.sampling_address if paths is _NO_ROWS else program.exact_address,
            scratch.setup,
            states.flags,
            states.numbers,
            states.streams,
            states.steps,
            states.done,
            choices,
            amounts,
            paths,
            flag_outputs,
            number_outputs,
        )
        if status == tiles.UNKNOWN_CHOICE:
            raise RelplanError(f"choices must be from 0 to {len(layout.choice_settings) - 1}")
        if status != tiles.FINISHED:
            raise self._error(scratch, states, status)
        return flag_outputs, number_outputs

    def grow(
        self, states: States, actions: Actions, given: int, room: NDArray[np.int64], mending: bool
    ) -> Bools:
        """`grow_tiles` on the choices, which must exist and be C-contiguous, in place."""
        scratch, sets, amounts = self._inputs(states, actions)
        legal = np.empty(len(states), np.bool_)
        arrays = scratch.setup, states.flags, states.numbers, amounts, states.done, sets
        address = self._program.sampling_address
        work = np.empty(LANES, np.int32), np.empty(LANES, np.int32), np.empty(LANES)
        status = tiles.grow_tiles(address, *arrays, given, room, mending, legal, *work)
        if status != tiles.FINISHED:
            raise self._error(scratch, states, status)
        return legal

    def _inputs(self, states: States, actions: Actions) -> tuple[_Scratch, Indices, Floats]:
        """Kernels trust their addresses, so a wrong shape must stop here."""
        layout, flags, numbers = self._layout, states.flags, states.numbers
        batch, (choices, amounts) = len(states.steps), actions
        choices = np.ascontiguousarray(choices, np.int32)
        if amounts is not None:
            amounts = np.ascontiguousarray(amounts, np.float64)
        elif layout.amount_count:
            amounts = self._default_amounts.repeat(batch, axis=1)
        else:
            amounts = _NO_ROWS
        if not (
            flags.shape == (layout.flag_rows, batch)
            and numbers.shape == (layout.number_rows, batch)
            and flags.itemsize == 1
            and numbers.dtype.char == "d"
            and flags.flags.c_contiguous
            and numbers.flags.c_contiguous
            and len(states.streams) == len(states.done) == batch
        ):
            raise RelplanError("these states are not contiguous arrays of this problem's facts")
        if choices.ndim != 2 or (len(choices) and choices.shape[1] != batch):
            raise RelplanError(f"choices must have the shape (any, {batch}), not {choices.shape}")
        if (layout.amount_count or len(amounts)) and amounts.shape != (layout.amount_count, batch):
            wanted = layout.amount_count, batch
            raise RelplanError(f"amounts must have the shape {wanted}, not {amounts.shape}")
        try:
            return self._local.scratch, choices, amounts
        except AttributeError:
            self._local.scratch = self._scratch()
            return self._local.scratch, choices, amounts

    def _scratch(self) -> _Scratch:
        layout, fault = self._layout, np.zeros(4)
        # A spare slot lets a fluent with no tuples be read.
        flags = aligned_zeros(self._slot_counts[True] + 1, LANES, np.bool_)
        numbers = aligned_zeros(self._slot_counts[False] + 1, LANES, np.float64)
        for slots, defaults in zip((flags, numbers), layout.defaults(), strict=True):
            slots[: len(defaults)] = defaults[:, None]
        transfers = [
            (tiles.FLAGS, flags[FIRST_STATE_SLOT], False),
            (tiles.NUMBERS, numbers[FIRST_STATE_SLOT], False),
            (tiles.AMOUNTS, numbers[layout.first_amount_slot], False),
            (tiles.PATHS, numbers[PATH_SLOT], False),
            (tiles.PATHS, numbers[PATH_SLOT], True),
            (tiles.FLAG_OUTPUTS, flags[layout.flag_slots], True),
            (tiles.NUMBER_OUTPUTS, numbers[layout.number_slots], True),
        ]
        if self._program.advances:
            transfers.append((tiles.FLAGS, flags[FIRST_STATE_SLOT + layout.flag_rows], True))
            transfers.append((tiles.NUMBERS, numbers[FIRST_STATE_SLOT + layout.number_rows], True))
        settings = layout.choice_settings
        setup = [
            [array.ctypes.data for array in (self._data, flags, numbers, fault)],
            [settings.ctypes.data, len(settings), self._program.advances, 0],
            *([array, slot.ctypes.data, slot.itemsize, out] for array, slot, out in transfers),
        ]
        return _Scratch(np.array(setup, np.int64), flags, numbers, fault)

    def _error(self, scratch: _Scratch, states: States, first: int) -> SimulationError:
        number, binding, lane = map(int, scratch.fault[:3])
        lowering, names = self._program.lowering, self._layout.tables.objects.names
        fault, value = lowering.faults[number], float(scratch.fault[3])
        frame = Grounding(lowering, self._layout).frames[fault.scope]
        bound = {name: names[column[binding]] for name, column in frame.columns.items()}
        slots = scratch.flags[:, lane], scratch.numbers[:, lane]
        hint = fault.condition and witnesses(fault.condition, bound, self._layout, *slots)
        held = names[int(value)] if "{object}" in fault.cause else None
        arguments = tuple(bound.pop(name, name) for name in fault.subject.variables)
        place = f"in {ground_name(fault.subject.name, arguments)}"
        if bound:
            pairs = (f"{name.rstrip(RENAMED)} = {value}" for name, value in bound.items())
            place += f" with {', '.join(pairs)}"
        cause = fault.cause.format(value=f"{value:.10g}", object=held)
        step = states.steps[first + lane] + 1
        error = SimulationError(f"{cause}, {place}, at step {step}", fault.at, hint or None)
        error.episode = first + lane
        return error
