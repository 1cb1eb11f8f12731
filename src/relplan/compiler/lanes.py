"""Arithmetic on LANES episodes at once, written through numba's code builder.

A `Value` is *uniform*, one scalar for all lanes, or *varying*, one SIMD vector. What depends on the
instance alone stays uniform, and so costs once for all the lanes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from relplan.compiler.layout import LANES

BIT, BYTE, INT, LONG, REAL = (*map(ir.IntType, (1, 8, 32, 64)), ir.DoubleType())
_MASK = ir.IntType(LANES)
_WIDENING = (BIT, BYTE, INT, LONG, REAL)
# Larger constants are reals, so that sums of counts and constants can't overflow.
_SMALL = 1024
# `look_up` reads a table of two 256-bit registers.
_REGISTER_WORDS = 8
TABLE_WORDS = 2 * _REGISTER_WORDS


def vector_of(element: Any) -> Any:
    return ir.VectorType(element, LANES)


@dataclass(frozen=True, eq=False)
class Value:
    lanes: Lanes
    raw: Any

    @property
    def varying(self) -> bool:
        return isinstance(self.raw.type, ir.VectorType)

    @property
    def element(self) -> Any:
        return self.raw.type.element if self.varying else self.raw.type

    def by(self, instruction: str, *operands: Any) -> Value:
        return Value(self.lanes, getattr(self.lanes.builder, instruction)(self.raw, *operands))

    def shaped(self, element: Any) -> Any:
        return vector_of(element) if self.varying else element

    def to(self, element: Any) -> Value:
        if self.element == element:
            return self
        if element == BIT:
            zero = Value(self.lanes, ir.Constant(self.element, 0))
            return self.compare("!=", zero)
        if self.element == REAL:
            return self.by("fptosi", self.shaped(element))
        if element == REAL:
            if self.element == BIT:
                return self.choose(1.0, 0.0)
            return self.by("sitofp", self.shaped(REAL))
        widens = element.width > self.element.width
        return self.by("zext" if widens else "trunc", self.shaped(element))

    def spread(self) -> Value:
        if self.varying:
            return self
        vector = vector_of(self.element)
        if isinstance(self.raw, ir.Constant):
            return Value(self.lanes, ir.Constant(vector, [self.raw] * LANES))
        first = self.lanes.builder.insert_element(vector(None), self.raw, INT(0))
        return Value(self.lanes, first).by("shuffle_vector", vector(None), vector_of(INT)(None))

    def any(self) -> Value:
        return self.by("bitcast", _MASK).to(BIT) if self.varying else self

    def is_nan(self) -> Value:
        return self.compare("!=", self)

    def first_lane(self) -> Value:
        return self.by("bitcast", _MASK).by("cttz", BIT(0)).to(INT)

    def lane(self, number: Value) -> Value:
        return self.by("extract_element", number.raw) if self.varying else self

    def choose(self, then: Operand, otherwise: Operand) -> Value:
        pair = self.lanes.unify([then, otherwise], varying=self.varying)
        return self.to(BIT).by("select", *(value.raw for value in pair))

    def compare(self, relation: str, other: Operand) -> Value:
        left, right = self.lanes.unify([self, other])
        builder = self.lanes.builder
        if left.element == REAL:
            test = builder.fcmp_unordered if relation == "!=" else builder.fcmp_ordered
        else:
            test = builder.icmp_unsigned if left.element == BIT else builder.icmp_signed
        return Value(self.lanes, test(relation, left.raw, right.raw))

    def combine(self, instruction: str, other: Operand, at_least: Any = BIT) -> Value:
        left, right = self.lanes.unify([self, other], at_least)
        return left.by("f" + instruction if left.element == REAL else instruction, right.raw)

    def __add__(self, other: Operand) -> Value:
        return self.combine("add", other, INT)

    def __sub__(self, other: Operand) -> Value:
        return self.combine("sub", other, INT)

    def __neg__(self) -> Value:
        return self.lanes.constant(0) - self

    def __mul__(self, other: Operand) -> Value:
        other = self.lanes.value(other)
        for flag, factor in ((self, other), (other, self)):
            if flag.element == BIT:
                return flag & factor if factor.element == BIT else flag.choose(factor, 0)
        return self.combine("mul", other, REAL)

    def __truediv__(self, other: Operand) -> Value:
        return self.combine("div", other, REAL)

    def __and__(self, other: Value) -> Value:
        return self.to(BIT).combine("and_", other.to(BIT))

    def __or__(self, other: Value) -> Value:
        return self.to(BIT).combine("or_", other.to(BIT))

    def __invert__(self) -> Value:
        return self.to(BIT).combine("xor", True)

    def __lt__(self, other: Operand) -> Value:
        return self.compare("<", other)

    def __le__(self, other: Operand) -> Value:
        return self.compare("<=", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare(">", other)

    def __ge__(self, other: Operand) -> Value:
        return self.compare(">=", other)


Operand = Value | bool | int | float


class Cell:
    """A variable that loops and branches may change."""

    def __init__(self, initial: Value, set_in: Any = None) -> None:
        """`set_in` is an earlier block in which to set a constant `initial` value."""
        builder = initial.lanes.builder
        self._like = initial
        self.address = cgutils.alloca_once(builder, initial.raw.type)
        with builder.goto_block(set_in or builder.block):
            self.set(initial)

    def get(self) -> Value:
        return Value(self._like.lanes, self._like.lanes.builder.load(self.address))

    def set(self, value: Value) -> None:
        value = value.to(self._like.element)
        stored = value.spread() if self._like.varying else value
        value.lanes.builder.store(stored.raw, self.address)


class Lanes:
    """Writes one function. `count` is how many lanes hold an episode."""

    def __init__(self, context: Any, builder: Any, count: Any) -> None:
        self.context = context
        self.builder = builder
        self.count = Value(self, count)

    def constant(self, number: bool | int | float, element: Any = None) -> Value:
        if element is None:
            is_small = isinstance(number, int) and abs(number) <= _SMALL
            element = BIT if isinstance(number, bool) else INT if is_small else REAL
        return Value(self, ir.Constant(element, float(number) if element == REAL else int(number)))

    def value(self, operand: Operand) -> Value:
        return operand if isinstance(operand, Value) else self.constant(operand)

    def unify(
        self, operands: Sequence[Operand], at_least: Any = BIT, varying: bool = False
    ) -> list[Value]:
        values = [self.value(operand) for operand in operands]
        element = max(at_least, *(value.element for value in values), key=_WIDENING.index)
        values = [value.to(element) for value in values]
        if varying or any(value.varying for value in values):
            return [value.spread() for value in values]
        return values

    def intrinsic(self, name: str, *operands: Operand) -> Value:
        """One of LLVM's functions on reals, such as `sqrt`."""
        values = self.unify(operands, REAL)
        shape = values[0].raw.type
        suffix = f"v{LANES}f64" if values[0].varying else "f64"
        signature = ir.FunctionType(shape, [shape] * len(values))
        module = self.builder.module
        function = cgutils.get_or_insert_function(module, signature, f"llvm.{name}.{suffix}")
        return Value(self, self.builder.call(function, [value.raw for value in values]))

    def from_libm(self, name: str, *operands: Value) -> Value:
        """One of C's mathematical functions, lane by lane."""
        signature = ir.FunctionType(REAL, [REAL] * len(operands))
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.per_lane(
            lambda *scalars: Value(self, self.builder.call(function, [s.raw for s in scalars])),
            REAL,
            *(operand.to(REAL) for operand in operands),
        )

    def call(self, kernel: Any, *operands: Value) -> Value:
        """Call a kernel that returns a real and raises nothing, on uniform LONGs and REALs."""
        kinds = tuple(types.float64 if part.element == REAL else types.int64 for part in operands)
        kernel.compile(kinds)
        compiled = kernel.overloads[kinds]
        self.context.add_linking_libs([compiled.library])
        _, result = self.context.call_internal_no_propagate(
            self.builder, compiled.fndesc, compiled.signature, [part.raw for part in operands]
        )
        return Value(self, result)

    def per_lane(self, compute: Callable[..., Value], element: Any, *operands: Value) -> Value:
        """`compute` on each lane's scalars, which pass through memory and so can't be BITs."""
        if not any(operand.varying for operand in operands):
            return compute(*operands)
        cells, result = list(map(Cell, operands)), Cell(self.constant(0, element).spread())
        with self.loop(self.constant(0), self.count) as lane:
            scalars = (
                self.load(cell.address, operand.element, lane) if operand.varying else operand
                for cell, operand in zip(cells, operands, strict=True)
            )
            self.store(result.address, lane, compute(*scalars).to(element))
        return result.get()

    def look_up(self, table: Any, places: Value) -> Value:
        """Each lane's entry in a table of TABLE_WORDS integers."""
        if "+avx2" not in self.context.codegen().magic_tuple()[2].split(","):
            return self.per_lane(lambda place: self.load(table, INT, place), INT, places)
        builder, register = self.builder, ir.VectorType(INT, _REGISTER_WORDS)
        signature = ir.FunctionType(register, [register] * 2)
        permute = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx2.permd")
        wanted, found = Cell(places), Cell(places)

        def from_half(half: int) -> Value:
            entries = self.load(table, register, self.constant(half)).raw
            for part in map(self.constant, range(LANES // _REGISTER_WORDS)):
                indices = self.load(wanted.address, register, part).raw
                picked = Value(self, builder.call(permute, [entries, indices]))
                self.store(found.address, part, picked)
            return found.get()

        result, is_high = Cell(from_half(0)), places >= _REGISTER_WORDS
        with self.rarely(is_high):
            result.set(is_high.choose(from_half(1), result.get()))
        return result.get()

    def lane_numbers(self) -> Value:
        return Value(self, ir.Constant(vector_of(INT), list(range(LANES))))

    @contextmanager
    def loop(self, start: Value, stop: Value, step: int = 1) -> Iterator[Value]:
        first, last = start.to(LONG).raw, stop.to(LONG).raw
        with cgutils.for_range_slice(self.builder, first, last, LONG(step), LONG) as (index, _):
            yield Value(self, index)

    @contextmanager
    def rarely(self, condition: Value) -> Iterator[None]:
        """A block that runs if any lane meets the condition."""
        with self.builder.if_then(condition.any().raw, likely=False):
            yield

    def when(self, condition: Value, compute: Callable[[], Value]) -> Value:
        """`compute()` if any lane meets the condition. Else it is skipped, and gives zero."""
        skipping = self.builder.block
        with self.builder.if_then(condition.any().raw):
            computed = compute()
            computing = self.builder.block
        merged = self.builder.phi(computed.raw.type)
        merged.add_incoming(computed.raw, computing)
        merged.add_incoming(computed.raw.type(None), skipping)
        return Value(self, merged)

    def address(self, base: Any, element: Any, index: Value) -> Any:
        typed = self.builder.bitcast(base, element.as_pointer())
        return self.builder.gep(typed, [index.to(LONG).raw], inbounds=True)

    def load(self, base: Any, element: Any, index: Value, constant: bool = False) -> Value:
        loaded = self.builder.load(self.address(base, element, index), align=1)
        if constant:
            loaded.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        return Value(self, loaded)

    def store(self, base: Any, index: Value, value: Value) -> None:
        self.builder.store(value.raw, self.address(base, value.raw.type, index), align=1)
