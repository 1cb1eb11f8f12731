"""Compiling with numba, through one disk cache that survives damage and concurrent writers."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, ccallback, compiler, serialize

from relplan.diagnostics import RelplanError
from relplan.store import write_atomically

Function = TypeVar("Function", bound=Callable[..., Any])

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    if chosen := os.environ.get("RELPLAN_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "relplan"


def kernel(function: Function, *, fastmath: bool = False) -> Function:
    """Compile `function` on first use, free of the GIL, and cache it on disk."""
    flags = {"contract", "reassoc", "nsz", "arcp"} if fastmath else False
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=flags)(function)
    dispatcher._cache = _SealedCache(function)
    return cast(Function, dispatcher)


def fast_kernel(function: Function) -> Function:
    """A kernel that may reorder float arithmetic, which lets sums use SIMD."""
    return kernel(function, fastmath=True)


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
        identity = (
            self._function.__qualname__,
            sorted(_ingredients(self._function)),
            str(signature),
            context.codegen().magic_tuple(),
            numba.__version__,
            sys.version,
        )
        return cache_folder() / f"{hashlib.sha256(repr(identity).encode()).hexdigest()}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            entry = self._path(signature, context).read_bytes()
        except OSError:
            return None
        digest, payload = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
        if hashlib.sha256(payload).digest() != digest:
            return None
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        payload = serialize.dumps(result._reduce())
        # A cache that can't be written only costs time.
        with contextlib.suppress(RelplanError):
            path = self._path(signature, result.target_context)
            write_atomically(path, hashlib.sha256(payload).digest() + payload)
