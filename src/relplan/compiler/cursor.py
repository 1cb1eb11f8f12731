"""The place in a statement where code is being written: its open loops, and its active lanes."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from relplan.compiler import plan
from relplan.compiler.lanes import BIT, BYTE, INT, LONG, REAL, Cell, Lanes, Value, vector_of
from relplan.compiler.layout import ALIVE_SLOT, LANES


class Memory(NamedTuple):
    """A kernel's pointers."""

    data: Any  # the packed columns
    flags: Any
    numbers: Any
    fault: Any  # four reals: the fault's number, its scope's binding, the lane, and the value


class Cursor:
    def __init__(self, lanes: Lanes, memory: Memory, fault_scopes: Sequence[int]) -> None:
        self.lanes, self.memory, self._fault_scopes = lanes, memory, fault_scopes
        self.bindings = {plan.ROOT: lanes.constant(0, LONG)}
        self.known: ChainMap[plan.Code, Value] = ChainMap()
        self.alive = self.load(lanes.constant(ALIVE_SLOT), is_flag=True)
        # The lanes for which the code being written is really evaluated.
        self.active = self.alive
        self._faulted: Cell | None = None

    def length(self, column: int) -> Value:
        return self._word(2 * column + 1)

    def entry(self, column: int, place: Value, kind: type = int) -> Value:
        start = self.lanes.address(self.memory.data, INT, self._word(2 * column))
        entry = self.lanes.load(start, REAL if kind is float else INT, place, constant=True)
        return entry.to(BIT) if kind is bool else entry

    def load(self, slot: Value, is_flag: bool) -> Value:
        lanes = self.lanes
        base, element = (self.memory.flags, BYTE) if is_flag else (self.memory.numbers, REAL)
        if slot.varying:
            places = slot.combine("mul", LANES) + lanes.lane_numbers()
            loaded = lanes.per_lane(lambda at: lanes.load(base, element, at), element, places)
        else:
            loaded = lanes.load(base, vector_of(element), slot)
        # SIMD has an instruction for "greater", and none for "unequal".
        return loaded > lanes.constant(0, BYTE) if is_flag else loaded

    def store(self, slot: Value, value: Value) -> None:
        if value.element == BIT:
            self.lanes.store(self.memory.flags, slot, value.to(BYTE).spread())
        else:
            self.lanes.store(self.memory.numbers, slot, value.spread())

    def bounds(self, loop: plan.Loop) -> tuple[Value, Value]:
        parent = self.bindings[loop.parent]
        return self.entry(loop.starts, parent), self.entry(loop.starts, parent + 1)

    @contextmanager
    def loop(self, loop: plan.Loop, bounds: tuple[Value, Value] | None = None) -> Iterator[Value]:
        with self.lanes.loop(*(bounds or self.bounds(loop))) as binding, self.block():
            self.bindings[loop.scope] = binding
            yield binding
        del self.bindings[loop.scope]

    @contextmanager
    def block(self, active: Value | None = None) -> Iterator[None]:
        """What is computed in a block is not there after it."""
        outside = self.known, self.active
        self.known, self.active = self.known.new_child(), active or self.active
        yield
        self.known, self.active = outside

    def remember(self, code: plan.Code, compute: Callable[[], Value]) -> Value:
        return self.known.get(code) or self.known.setdefault(code, compute())

    def fail(self, broken: Value, fault: int, value: Value) -> None:
        """Record a fault, and return 1 from the function, if an active lane is broken."""
        lanes = self.lanes
        if self._faulted is not None:
            self._faulted.set(self._faulted.get() | (broken & self.active))
            return
        # One test for all lanes spares working out which are active.
        suspect = lanes.constant(True) if broken.varying else broken
        with lanes.rarely(suspect), lanes.rarely(broken := broken & self.active):
            lane = broken.first_lane()
            binding = self.bindings[self._fault_scopes[fault]]
            for place, part in enumerate((lanes.constant(fault), binding, lane, value.lane(lane))):
                lanes.store(self.memory.fault, lanes.constant(place), part.to(REAL))
            lanes.builder.ret(INT(1))

    def quietly(self, compute: Callable[[], Value]) -> Value:
        """`compute()`, with NaN in place of a fault."""
        outside, none = self._faulted, self.lanes.constant(False)
        faulted = self._faulted = Cell(none.spread() if self.active.varying else none)
        value = compute()
        self._faulted = outside
        return faulted.get().choose(math.nan, value)

    def _word(self, place: int) -> Value:
        return self.lanes.load(self.memory.data, INT, self.lanes.constant(place, LONG), True)
