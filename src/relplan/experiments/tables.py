"""The tables of a TOML file, whose faults name their key and line."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from relplan.diagnostics import Location, RelplanError, Source, did_you_mean
from relplan.grammar.toml import locate, parse_toml

# Names become folders, and cells of CSV and Markdown tables.
_NAME = re.compile(r"[^\W_][\w.+ -]{0,63}")


@dataclass(frozen=True)
class Table:
    source: Source
    path: tuple[str, ...]
    entries: dict[str, Any]

    @staticmethod
    def parse(source: Source) -> Table:
        return Table(source, (), parse_toml(source))

    def at(self, *keys: str) -> Location:
        return locate(self.source, (*self.path, *keys))

    def fault(self, key: str, cause: str, hint: str | None = None) -> RelplanError:
        return RelplanError(f"{'.'.join((*self.path, key))!r:.200} {cause}", self.at(key), hint)

    @contextmanager
    def blamed(self, *keys: str) -> Iterator[None]:
        """Faults with no place of their own get this key's."""
        try:
            yield
        except RelplanError as error:
            placed = (replace(each, at=each.at or self.at(*keys)) for each in error.diagnostics)
            raise RelplanError(placed) from None

    def allow(self, known: Iterable[str]) -> None:
        known = tuple(known)
        for key in self.entries:
            if key not in known:
                hint = did_you_mean(key, known) or f"the keys here are {', '.join(known)}"
                raise self.fault(key, "is not a known key", hint)

    def get(self, key: str, wanted: str, *kinds: type) -> Any:
        """None if it is absent."""
        value = self.entries.get(key)
        if value is not None and type(value) not in kinds:
            raise self.fault(key, f"must be {wanted}, not {value!r:.40}")
        return value

    def text(self, key: str) -> str | None:
        found: str | None = self.get(key, "text in quotes", str)
        if found is not None and not found.isprintable():
            raise self.fault(key, "has a character that is not printable UTF-8")
        return found

    def amount(self, key: str, *kinds: type) -> Any:
        wanted = f"a {'' if float in kinds else 'whole '}number above 0"
        value = self.get(key, wanted, *kinds)
        if value is not None and not 0 < value < math.inf:
            raise self.fault(key, f"must be {wanted}, not {value}")
        return value

    def items(self, key: str, wanted: str, *kinds: type) -> list[Any]:
        """A list, for which one item may stand."""
        value = self.get(key, wanted, list, *kinds)
        listed = value if isinstance(value, list) else [] if value is None else [value]
        for item in listed:
            if type(item) not in kinds or not str(item).isprintable():
                raise self.fault(key, f"must be {wanted}, and has {item!r:.40}")
        return listed

    def table(self, key: str) -> Table:
        entries = self.get(key, "a table", dict)
        return Table(self.source, (*self.path, key), entries or {})

    def named_tables(self, key: str, known: Iterable[str]) -> dict[str, Table]:
        parent = self.table(key)
        tables = {name: parent.table(name) for name in parent.entries}
        for name, table in tables.items():
            if not _NAME.fullmatch(name):
                hint = "a name has up to 64 letters, digits, spaces and _ . + -"
                raise parent.fault(name, "cannot be a name", hint)
            table.allow(known)
        return tables
