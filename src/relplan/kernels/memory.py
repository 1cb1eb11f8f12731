"""Raw memory, for kernels whose callers have already checked every index."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64

if TYPE_CHECKING:

    def pointer(address: int, dtype: type[np.generic]) -> Any: ...
    def copy_bytes(target: int, source: int, size: int) -> None: ...

else:

    @intrinsic
    def pointer(_, address, dtype):
        """What is at `address`, to be indexed with no test for negative indices."""
        result = types.CPointer(dtype.dtype)

        def emit(context, builder, signature, values):
            return builder.inttoptr(values[0], context.get_value_type(result))

        return result(types.int64, dtype), emit

    @intrinsic
    def copy_bytes(_, target, source, size):
        """A constant `size` compiles to plain moves."""

        def emit(context, builder, signature, values):
            pointers = (builder.inttoptr(value, cgutils.voidptr_t) for value in values[:2])
            cgutils.raw_memcpy(builder, *pointers, values[2], 1)

        return types.void(types.int64, types.int64, types.int64), emit


def aligned_zeros(rows: int, columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """Starts on a cache line, so that no SIMD load straddles two."""
    size = rows * columns * np.dtype(dtype).itemsize
    padded = np.zeros(size + CACHE_LINE, np.uint8)
    start = -padded.ctypes.data % CACHE_LINE
    return padded[start : start + size].view(dtype).reshape(rows, columns)
