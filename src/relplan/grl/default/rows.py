"""A layer's units as one value that kernels keep in SIMD registers.

The matrices here are so narrow that calling BLAS costs as much as the arithmetic. With `Row`, a
product and the steps after it are one loop.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from relplan.grl.policy import Reals
from relplan.kernels.cache import lean_kernel

UNITS = 48
_WIDTH = 16
_PART = ir.VectorType(ir.FloatType(), _WIDTH)
_PARTS = UNITS // _WIDTH
# Rows of a product that are worked on at once: as many as fit in the registers.
_TILE = 4 if binding.get_host_cpu_features().get("avx512f") else 2
_DEPTH = 128  # rows of the second factor that stay in the nearest cache

if TYPE_CHECKING:

    class Row:
        def __add__(self, other: Row) -> Row: ...
        def __sub__(self, other: Row) -> Row: ...
        def __mul__(self, other: Row) -> Row: ...

    def load(matrix: Reals, index: int) -> Row: ...
    def store(matrix: Reals, index: int, row: Row) -> None: ...
    def filled(value: float) -> Row: ...
    def maximum(left: Row, right: Row) -> Row: ...
    def where_above(left: Row, right: Row, row: Row) -> Row: ...
    def total(row: Row) -> float: ...

else:

    class Row(types.Type):
        pass

    _ROW = Row("Row")

    @register_model(Row)
    class _Model(models.PrimitiveModel):
        def __init__(self, manager, kind):
            super().__init__(manager, kind, ir.ArrayType(_PART, _PARTS))

    def _parts(builder, row):
        return cgutils.unpack_tuple(builder, row, _PARTS)

    def _addresses(context, builder, kind, matrix, index):
        data = context.make_array(kind)(context, builder, matrix).data
        first = builder.gep(data, [builder.mul(index, index.type(UNITS))])
        parts = (builder.gep(first, [index.type(part * _WIDTH)]) for part in range(_PARTS))
        return [builder.bitcast(part, _PART.as_pointer()) for part in parts]

    def _by_parts(arity, emit_part):
        def emit(context, builder, signature, rows):
            columns = zip(*(_parts(builder, row) for row in rows), strict=True)
            return cgutils.pack_array(builder, [emit_part(builder, *each) for each in columns])

        return _ROW(*[_ROW] * arity), emit

    @intrinsic
    def load(_, matrix, index):
        """Of a C-contiguous float32 matrix with UNITS columns. The index is not checked."""

        def emit(context, builder, signature, values):
            addresses = _addresses(context, builder, matrix, *values)
            return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

        return _ROW(matrix, types.int64), emit

    @intrinsic
    def store(_, matrix, index, row):
        def emit(context, builder, signature, values):
            addresses = _addresses(context, builder, matrix, *values[:2])
            for part, at in zip(_parts(builder, values[2]), addresses, strict=True):
                builder.store(part, at, align=4)

        return types.void(matrix, types.int64, _ROW), emit

    @intrinsic
    def filled(_, value):
        def emit(context, builder, signature, values):
            first = builder.insert_element(_PART(None), values[0], cgutils.int32_t(0))
            part = builder.shuffle_vector(
                first, first, ir.VectorType(cgutils.int32_t, _WIDTH)(None)
            )
            return cgutils.pack_array(builder, [part] * _PARTS)

        return _ROW(types.float32), emit

    @intrinsic
    def maximum(_, left, right):
        return _by_parts(2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))

    @intrinsic
    def where_above(_, left, right, row):
        """`row` where left > right, and 0 elsewhere."""
        return _by_parts(3, lambda b, x, y, z: b.select(b.fcmp_ordered(">", x, y), z, _PART(None)))

    @intrinsic
    def total(_, row):
        def emit(context, builder, signature, values):
            real = ir.FloatType()
            name, kind = (
                f"llvm.vector.reduce.fadd.v{_WIDTH}f32",
                ir.FunctionType(real, [real, _PART]),
            )
            reduce = cgutils.get_or_insert_function(builder.module, kind, name)
            part, *others = _parts(builder, values[0])
            for other in others:
                part = builder.fadd(part, other)
            return builder.call(reduce, [real(0), part], fastmath=("reassoc",))

        return types.float32(_ROW), emit

    def _define(instruction, *operators):
        @intrinsic
        def apply(_, left, right):
            return _by_parts(2, lambda b, x, y: getattr(b, instruction)(x, y, flags=("contract",)))

        def choose(left, right):
            return (lambda left, right: apply(left, right)) if left == right == _ROW else None

        for each in operators:
            overload(each)(choose)

    _define("fadd", operator.add, operator.iadd)
    _define("fsub", operator.sub, operator.isub)
    _define("fmul", operator.mul)


@lean_kernel
def add_to(matrix: Reals, index: int, row: Row) -> None:
    store(matrix, index, load(matrix, index) + row)


@lean_kernel
def multiply(left: Reals, right: Reals, result: Reals, adding: bool) -> None:
    """`result` becomes, or gains, `left` [rows, depth] times `right` [depth, UNITS]."""
    rows, depth = left.shape
    for start in range(0, max(depth, 1), _DEPTH):
        for i in range(0, rows, _TILE):
            # Past the last row, that row is worked out again.
            j, k, m = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            first = second = third = fourth = filled(0)
            if adding or start:
                first, second = load(result, i), load(result, j)
                third, fourth = load(result, k), load(result, m)
            for inner in range(start, min(start + _DEPTH, depth)):
                row, at = load(right, inner), types.uint64(inner)
                first += filled(left[i, at]) * row
                second += filled(left[j, at]) * row
                if _TILE > 2:
                    third += filled(left[k, at]) * row
                    fourth += filled(left[m, at]) * row
            store(result, i, first)
            store(result, j, second)
            if _TILE > 2:
                store(result, k, third)
                store(result, m, fourth)
