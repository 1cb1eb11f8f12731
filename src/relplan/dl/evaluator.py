"""Evaluating terms on batches of one instance's states."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.dl.interpretation import Interpretation
from relplan.dl.machine import LANES, SCRATCH_ROWS, execute
from relplan.dl.program import Content, Listing, Program
from relplan.dl.role_kernels import FULL, Positions, Values, Words
from relplan.dl.sorts import Sort
from relplan.dl.syntax import Feature
from relplan.mdp.interface import Bools, Floats, Indices, States
from relplan.mdp.structure import Structure

MAX_EDGES = 2**26
_NONE_CHOSEN = np.zeros((0, 0), np.int32)
_NO_OUTPUT = np.zeros((0, 0), np.float32)


class Evaluator:
    """Terms bound to one instance, with their static parts worked out. Threads may share one.

    `evaluator(states)[sort]` is float32 [terms, elements, batch], for the terms in
    `program.by_sort[sort]`. Every sort has an entry. GLOBAL has one element, so the global features
    are `evaluator(states)[GLOBAL][:, 0]`. `interpretation` says which elements those are, and
    gives `action_elements` and `component_elements`.
    """

    def __init__(self, terms: Program | Iterable[Feature], structure: Structure) -> None:
        self.program = terms if isinstance(terms, Program) else Program(terms, structure.vocabulary)
        if self.program.language.vocabulary != structure.vocabulary:
            raise RelplanError("these features were compiled for another domain")
        self.interpretation = Interpretation(structure)
        self._machine = Machine(self.program.listing, self.interpretation)
        self._blocks = []
        self._rows = 0
        for sort, found in self.program.by_sort.items():
            shape = len(found), self.interpretation.size(sort)
            rows = slice(self._rows, self._rows + shape[0] * shape[1])
            self._blocks.append((sort, rows, shape))
            self._rows = rows.stop

    def __call__(self, states: States, chosen: Indices | None = None) -> dict[Sort, Values]:
        """`chosen` [any number, batch] are the choices made so far this step."""
        batch = states.flags.shape[1]
        output = np.empty((self._rows, batch), np.float32)
        self._machine.run(states.flags, states.numbers, chosen, output)
        return {sort: output[rows].reshape(*shape, batch) for sort, rows, shape in self._blocks}


class Memory(NamedTuple):
    """The registers' content, in the order in which `execute` takes it."""

    bits: Words
    values: Values
    starts: Positions
    targets: Positions
    words: Words


class Machine:
    """A listing laid out for one instance. Each thread works on its own copy of the memory."""

    def __init__(self, listing: Listing, interpretation: Interpretation) -> None:
        self._code = listing.code
        self._state_shape = interpretation.state_shape()
        constants = {at: interpretation.make(recipe) for at, recipe in listing.constants.items()}
        self.sizes = np.array([interpretation.size(sort) for sort in listing.sorts], np.int64)
        self.sizes = self.sizes[listing.sort_of]
        # Room for a row that holds all of any sort, and for the digits of a count.
        self._widest = 1 + max([LANES, *map(interpretation.size, interpretation.sorts.all)])
        tables = [constants[register] for register in listing.registers_of[Content.TABLE]]
        self.sizes[listing.registers_of[Content.TABLE]] = [len(table) for table in tables]
        self._tables = np.concatenate([[0], *tables]).astype(np.int32)[1:]

        self.offsets = np.zeros_like(self.sizes)
        totals = []
        for content, registers in enumerate(listing.registers_of):
            widths = self.sizes[registers] + (content == Content.ROLE)
            self.offsets[registers] = widths.cumsum() - widths
            totals.append(int(widths.sum()))
        self._value_rows = totals[Content.VALUES]
        static_rows = self.sizes[listing.static & (listing.contents == Content.VALUES)].sum()

        bits = np.zeros(totals[Content.BITS], np.int64)
        values = np.zeros((static_rows, 1), np.float32)
        starts = np.zeros(totals[Content.ROLE], np.uint32)
        rows, edges = [np.zeros(0, np.uint32)], 0
        for register, constant in constants.items():
            content, at = listing.contents[register], self.offsets[register]
            if content == Content.ROLE:
                starts[at : at + len(constant.starts)] = constant.starts + edges
                rows.append(constant.targets.astype(np.uint32))
                edges += len(constant.targets)
            elif content != Content.TABLE:
                (bits if content == Content.BITS else values[:, 0])[at:][: len(constant)] = constant
        self._static = Memory(bits, values, starts, np.concatenate(rows), np.full(edges, -1))
        self._room, self._local = 2 * edges + 4 * self._widest, threading.local()

        flags, numbers = np.zeros((0, 1), np.bool_), np.zeros((0, 1))
        memory, edges = self._execute(listing.static_code, flags, numbers, _NONE_CHOSEN, _NO_OUTPUT)
        # What held in the one lane holds in all.
        self._static = Memory(
            -(memory.bits & 1),
            memory.values[:static_rows].copy(),
            memory.starts,
            memory.targets[:edges].copy(),
            np.full(edges, -1),
        )
        self._room, self._local = 4 * self._widest, threading.local()

    def run(
        self,
        flags: Bools,
        numbers: Floats,
        chosen: Indices | None = None,
        output: Values = _NO_OUTPUT,
    ) -> Memory:
        """Returns the registers as the last 64 states left them, until this thread runs again."""
        batch = flags.shape[1]
        short = len(flags) < self._state_shape[0] or len(numbers) < self._state_shape[1]
        if short or numbers.shape[1] != batch:
            raise RelplanError("these states are not of the instance that the features are for")
        if chosen is None:
            chosen = _NONE_CHOSEN
        elif chosen.ndim != 2 or chosen.shape[1] != batch:
            raise RelplanError(f"chosen must have the shape [any, {batch}], not {chosen.shape}")
        chosen = np.ascontiguousarray(chosen, np.int32)
        flags, numbers = np.ascontiguousarray(flags), np.ascontiguousarray(numbers)
        return self._execute(self._code, flags, numbers, chosen, output)[0]

    def _execute(
        self, code: Indices, flags: Bools, numbers: Floats, chosen: Indices, output: Values
    ) -> tuple[Memory, int]:
        static, used = self._static, len(self._static.targets)
        values = np.empty((self._value_rows, min(LANES, flags.shape[1])), np.float32)
        values[: len(static.values)] = static.values
        scratch = np.empty((SCRATCH_ROWS, self._widest), np.int64)
        while True:
            room = self._room
            if getattr(self._local, "room", None) != room:
                targets, words = np.empty(used + room, np.uint32), np.empty(used + room, np.int64)
                targets[:used], words[:used] = static.targets, static.words
                # No run writes to the static part, so the copy serves the next ones too.
                self._local.copies = static.bits.copy(), static.starts.copy(), targets, words
                self._local.room = room
            bits, *roles = self._local.copies
            memory = Memory(bits, values, *roles)
            edges = execute(
                code, self.offsets, self.sizes, self._tables, *memory, used, scratch,
                flags, numbers, chosen, output,
            )  # fmt: skip
            if edges != FULL:
                return memory, edges
            if room >= MAX_EDGES:
                raise RelplanError(
                    f"these features need more than {MAX_EDGES:,} pairs of objects",
                    hint="closures and compositions are listed, except under exists and forall",
                )
            self._room = min(MAX_EDGES, 4 * room)
