"""Faults in users' input, with the place and the cause."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple

_EXCERPT_WIDTH = 160


@dataclass(frozen=True)
class Source:
    """A file's name and text, kept so that a fault can show its line."""

    name: str
    text: str = field(repr=False)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


class Location(NamedTuple):
    """A place in a source. Lines and columns count from 1."""

    source: Source
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, cut to a window if it is long, over a caret."""
        lines = self.source.lines
        text = lines[self.line - 1] if self.line <= len(lines) else ""
        start = max(0, self.column - 1 - _EXCERPT_WIDTH * 3 // 4)
        window = text[start : start + _EXCERPT_WIDTH]
        # Tabs would shift the caret, and control characters would drive the terminal.
        shown = "".join(letter if letter.isprintable() else " " for letter in window)
        return f"    {shown.rstrip()}\n    {' ' * (self.column - 1 - start)}^"


@dataclass(frozen=True)
class Diagnostic:
    message: str
    at: Location | None = None
    hint: str | None = None
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        parts = [f"{self.severity}: {self.message}"]
        if self.at is not None:
            parts = [f"{self.at}: {parts[0]}", self.at.excerpt()]
        if self.hint:
            parts.append(f"  hint: {self.hint}")
        return "\n".join(parts)

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.at and self.at.source.name,
            "line": self.at and self.at.line,
            "column": self.at and self.at.column,
            "severity": self.severity,
            "message": self.message,
            "hint": self.hint,
        }


class RelplanError(Exception):
    """Bad input. The command line prints it and exits with status 1."""

    def __init__(
        self,
        cause: str | Iterable[Diagnostic],
        at: Location | None = None,
        hint: str | None = None,
    ) -> None:
        self.diagnostics = (Diagnostic(cause, at, hint),) if isinstance(cause, str) else (*cause,)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def check_whole(what: str, value: object, least: int = 1, most: int | None = None) -> None:
    """Refuse an argument that is not a whole number in this range."""
    if not isinstance(value, Integral) or int(value) < least or (most and int(value) > most):
        span = f"from {least} to {most:,}" if most else f"from {least}"
        raise RelplanError(f"{what} must be a whole number {span}, not {value!r}")


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the closest known name, if one is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    closest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"did you mean '{by_folded[closest[0]]}'?" if closest else None
