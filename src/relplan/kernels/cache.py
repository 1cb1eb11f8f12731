"""Compiling with numba, through one disk cache that survives damage and concurrent writers."""

from __future__ import annotations

import functools
import hashlib
import inspect
import pickle
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, ccallback, compiler, serialize
from numba.core.runtime import rtsys

from relplan.kernels.shelf import entry_path, read_entry, write_entry

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, *, fastmath: bool = False, allocates: bool = True) -> Function:
    """Compile `function` on first use, free of the GIL, and cache it on disk."""
    flags = {"contract", "reassoc", "nsz", "arcp"} if fastmath else False
    options = {"nogil": True, "error_model": "numpy", "fastmath": flags, "_nrt": allocates}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = _SealedCache(function)
    return cast(Function, dispatcher)


def fast_kernel(function: Function) -> Function:
    """It may reorder float arithmetic, which lets sums use SIMD. No other kernel may call it."""
    return kernel(function, fastmath=True)


def fast_part(function: Function) -> Function:
    """A part of a fast kernel, compiled into it.

    As a kernel it would have two copies that round differently, and a run that compiles them would
    call the one that a run from the cache does not.
    """
    return cast(Function, numba.njit(inline="always")(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that makes no array, and so counts no references, which is slow in inner calls."""
    return kernel(function, allocates=False)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile `function` now, for kernels to call by its `.address`. Its name is its cache key."""
    options = {"error_model": "numpy"}
    compiled = ccallback.CFunc(function, (signature.args, signature.return_type), {}, options)
    compiled._cache = _SealedCache(function)
    compiled.compile()
    return compiled


@functools.cache
def source_digest(*paths: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _ingredients(function: Callable[..., Any]) -> set[str]:
    """What numba compiles into a kernel: its file, the constants that it names, and its callees."""
    found, seen, pending = set(), {function}, [function]
    while pending:
        current = pending.pop()
        found.add(source_digest(Path(inspect.getfile(current))))
        names = current.__code__.co_names
        modules = filter(inspect.ismodule, map(current.__globals__.get, names))
        own = (vars(module) for module in modules if module.__name__.startswith("relplan."))
        for namespace in (current.__globals__, *own):
            for name in namespace.keys() & names:
                value = namespace[name]
                if isinstance(value, int | float):
                    found.add(f"{name} = {value}")
                # Kernels and intrinsics wrap their Python functions.
                callee = getattr(value, "__wrapped__", None)
                if type(value).__module__.startswith("numba.") and callee not in (None, *seen):
                    seen.add(value.__wrapped__)
                    pending.append(value.__wrapped__)
    return found


class _SealedCache(caching.NullCache):  # type: ignore[misc]
    """One checksummed file an entry.

    numba's own cache writes beside the source, misses edits to a callee's file, and crashes on a
    damaged entry.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, signature: Any, context: Any) -> Path:
        function, machine = self._function, context.codegen().magic_tuple()
        identity = function.__qualname__, sorted(_ingredients(function)), str(signature)
        return entry_path("kernel", *identity, machine, numba.__version__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (payload := read_entry(self._path(signature, context))) is None:
            return None
        # These two register the symbols that machine code may name. numba's own cache refreshes
        # the whole context instead, which imports half a second of what only compiling needs.
        import_module("numba.cpython.hashing")
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        write_entry(self._path(signature, result.target_context), serialize.dumps(result._reduce()))
