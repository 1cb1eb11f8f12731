"""Symbolic relational planning. Names load on first use, so that importing is instant."""

from importlib import import_module
from typing import Any

_HOMES = {
    "RelplanError": "diagnostics",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'relplan' has no attribute {name!r}")
    return getattr(import_module(f"relplan.{_HOMES[name]}"), name)
