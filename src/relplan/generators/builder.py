"""A short way for a generator to write down an instance."""

from __future__ import annotations

import functools
import linecache
import sys
from collections import Counter

import numpy as np

from relplan.diagnostics import Location, RelplanError, Source
from relplan.generators.source import MAX_FACTS
from relplan.model.problem import Fact, Instance, Value


@functools.lru_cache(maxsize=1024)
def _locate(path: str, line: int, text: str) -> Location:
    column = len(text) - len(text.lstrip()) + 1
    return Location(Source(path, "".join(linecache.getlines(path))), line, column)


def python_line(path: str, line: int) -> Location:
    return _locate(path, line, linecache.getline(path, line))


class InstanceBuilder:
    """Collects objects and facts. Each fact remembers the line that stated it, for errors."""

    def __init__(self) -> None:
        self._objects: dict[str, list[str]] = {}
        self._counts = Counter[tuple[str, str]]()
        self._non_fluents: list[Fact] = []
        self._initial_state: list[Fact] = []

    def objects(self, type_name: str, count: int, prefix: str | None = None) -> list[str]:
        """Add `count` objects to a type and return their names: `computer1`, `computer2`, ..."""
        prefix = prefix or type_name
        first = self._counts[type_name, prefix] + 1
        names = [f"{prefix}{number}" for number in range(first, first + count)]
        self._counts[type_name, prefix] += len(names)
        self._objects.setdefault(type_name, []).extend(names)
        return names

    def non_fluent(self, fluent: str, *arguments: str, value: Value | np.generic = True) -> None:
        """State a fact that never changes."""
        self._add(self._non_fluents, fluent, arguments, value)

    def initially(self, fluent: str, *arguments: str, value: Value | np.generic = True) -> None:
        """State a fact of the start state."""
        self._add(self._initial_state, fluent, arguments, value)

    def instance(
        self, *, max_actions: int | None = 1, horizon: int = 40, discount: float = 1.0
    ) -> Instance:
        """The finished instance. With `max_actions=None` a step takes any number of actions."""
        caller = sys._getframe(1)
        return Instance(
            name="generated",
            domain="",
            objects={name: tuple(members) for name, members in self._objects.items()},
            non_fluents=tuple(self._non_fluents),
            initial_state=tuple(self._initial_state),
            max_actions=max_actions,
            horizon=horizon,
            discount=discount,
            at=python_line(caller.f_code.co_filename, caller.f_lineno),
        )

    def _add(
        self, facts: list[Fact], fluent: str, arguments: tuple[str, ...], value: Value | np.generic
    ) -> None:
        caller = sys._getframe(2)
        at = python_line(caller.f_code.co_filename, caller.f_lineno)
        plain = value.item() if isinstance(value, np.generic) else value
        if not isinstance(plain, Value):
            raise RelplanError(f"{fluent} is given a {type(plain).__name__}, not one value", at)
        if len(facts) == MAX_FACTS:
            raise RelplanError(f"the instance passes the limit of {MAX_FACTS:,} facts", at)
        facts.append(Fact(str(fluent), tuple(map(str, arguments)), plain, at=at))
