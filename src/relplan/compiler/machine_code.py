"""A plan compiled by numba, once for all instances and processes."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from relplan.compiler import plan
from relplan.compiler.cursor import Cursor, Memory
from relplan.compiler.emitter import Emitter
from relplan.compiler.lanes import INT, Lanes
from relplan.compiler.tiles import KERNEL_SIGNATURE
from relplan.kernels.cache import callback, source_digest

# Compiled code must outlive its address.
_compiled: dict[str, Any] = {}


def kernel_address(
    statements: Sequence[plan.Statement], fault_scopes: Sequence[int], exact: bool
) -> int:
    key = hashlib.sha256(
        repr((statements, fault_scopes, exact, _own_source())).encode()
    ).hexdigest()
    if key not in _compiled:

        @intrinsic  # type: ignore[untyped-decorator]
        def body(_: Any, data: Any, flags: Any, numbers: Any, fault: Any, count: Any) -> Any:
            return KERNEL_SIGNATURE, functools.partial(_emit, statements, fault_scopes, exact)

        def tile(data: int, flags: int, numbers: int, fault: int, count: int) -> Any:
            return body(data, flags, numbers, fault, count)

        # numba names the symbol after the function, and two cached kernels must not share one.
        tile.__name__ = tile.__qualname__ = f"tile_{key}"
        _compiled.setdefault(key, callback(tile, KERNEL_SIGNATURE))
    address: int = _compiled[key].address
    return address


@functools.cache
def _own_source() -> str:
    package = Path(__file__).parents[1]
    return source_digest(*sorted([*package.glob("compiler/*.py"), *package.glob("kernels/*.py")]))


def _emit(
    statements: Sequence[plan.Statement],
    fault_scopes: Sequence[int],
    exact: bool,
    context: Any,
    builder: Any,
    _: Any,
    arguments: Sequence[Any],
) -> Any:
    """One function a statement, which keeps the time to compile linear in the domain's size."""
    *addresses, count = arguments
    passed = [*(builder.inttoptr(address, cgutils.voidptr_t) for address in addresses), count]
    signature = ir.FunctionType(INT, [value.type for value in passed])
    status = cgutils.alloca_once_value(builder, INT(0))
    for number, statement in enumerate(statements):
        function = ir.Function(builder.module, signature, f"statement_{number}")
        function.linkage = "internal"
        function.attributes.add("noinline")
        # Unrolling loops that are already SIMD only costs time to compile.
        function.attributes.add("optsize")
        for pointer in function.args[:-1]:
            pointer.add_attribute("noalias")
        inner = ir.IRBuilder(function.append_basic_block())
        lanes = Lanes(context, inner, function.args[-1])
        Emitter(Cursor(lanes, Memory(*function.args[:-1]), fault_scopes), exact).statement(
            statement
        )
        inner.ret(INT(0))
        with builder.if_then(builder.icmp_signed("==", builder.load(status), INT(0))):
            builder.store(builder.call(function, passed), status)
    return builder.load(status)
