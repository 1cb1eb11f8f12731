"""Collects errors and warnings, so that one run reports them all."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice
from typing import Literal

from relplan.diagnostics import Diagnostic, Location, RelplanError, did_you_mean

MAX_REPORTED = 100
_MAX_CANDIDATES = 2000
_MAX_SHOWN_LETTERS = 400


class Faults:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str], Diagnostic] = {}
        self._counts = {"error": 0, "warning": 0}
        # Names in statements skipped for a syntax error. Their absence is no further fault.
        self.unread: set[str] = set()

    @property
    def failed(self) -> bool:
        return self._counts["error"] > 0

    @property
    def full(self) -> bool:
        return self._counts["error"] >= MAX_REPORTED

    def error(self, message: str, at: Location | None, hint: str | None = None) -> None:
        self._add(message, at, hint, "error")

    def warn(self, message: str, at: Location | None, hint: str | None = None) -> None:
        self._add(message, at, hint, "warning")

    def unknown(
        self,
        what: str,
        name: str,
        at: Location | None,
        known: Iterable[str],
        hint: str | None = None,
    ) -> None:
        """Report a name that isn't among `known`. `hint` serves if none of them is close."""
        if name not in self.unread and not self.full:
            close = did_you_mean(name[:_MAX_SHOWN_LETTERS], islice(known, _MAX_CANDIDATES))
            self.error(f"unknown {what} '{name}'", at, close or hint)

    def _add(
        self,
        message: str,
        at: Location | None,
        hint: str | None,
        severity: Literal["error", "warning"],
    ) -> None:
        if len(message) > _MAX_SHOWN_LETTERS:
            message = f"{message[:_MAX_SHOWN_LETTERS]}..."
        if self._counts[severity] < MAX_REPORTED and (message, str(at)) not in self._found:
            self._counts[severity] += 1
            self._found[message, str(at)] = Diagnostic(message, at, hint, severity)

    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """File by file, in the order of the text."""
        files: dict[str, int] = {}

        def place(fault: Diagnostic) -> tuple[int, ...]:
            at = fault.at
            return (files.setdefault(at.source.name, len(files)), *at[1:]) if at else ()

        stop = [Diagnostic(f"stopped after {MAX_REPORTED} errors")] if self.full else []
        return (*sorted(self._found.values(), key=place), *stop)

    def raise_errors(self) -> None:
        if self.failed:
            raise RelplanError(each for each in self.diagnostics() if each.severity == "error")


def at_word(start: Location | None, word: str) -> Location | None:
    """Where `word` next stands on the line of `start`, for parts with no place of their own."""
    if start is None:
        return None
    pattern = re.compile(rf"(?<![\w?-]){re.escape(word)}(?![\w-])")
    found = pattern.search(start.source.lines[start.line - 1], start.column)
    return start._replace(column=found.start() + 1) if found else start


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
