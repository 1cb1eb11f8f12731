"""Bindings of variables to objects, made by joining tables and never by trying every tuple."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relplan.compiler.support import All, Either, Listed, Same, Some, Support, Term, variables_of
from relplan.diagnostics import RelplanError
from relplan.mdp.interface import Indices
from relplan.model.expressions import Parameter, Variable
from relplan.model.problem import Problem

MAX_BINDINGS = 30_000_000

Rows = NDArray[np.int64]


def refuse_past_limit(
    count: int, what: str = "combinations of objects in one expression", limit: int = MAX_BINDINGS
) -> None:
    if count > limit:
        message = f"the problem is too large: {count:,} {what}, and the limit is {limit:,}"
        raise RelplanError(message, hint="use fewer objects, or fewer variables at once")


class Objects:
    """Enum values, then objects, each with one index whatever types it has."""

    def __init__(self, problem: Problem) -> None:
        values = (value for declared in problem.domain.types for value in declared.values)
        self.names = tuple(dict.fromkeys([*values, *problem.members["object"]]))
        self.index = {name: number for number, name in enumerate(self.names)}
        self.members = {
            name: np.array([self.index[member] for member in members], np.int32)
            for name, members in problem.members.items()
        }

    @cached_property
    def positions(self) -> dict[str, Indices]:
        """For each type, every object's place among its members, or -1."""
        positions = {name: np.full(len(self.names), -1, np.int32) for name in self.members}
        for name, members in self.members.items():
            positions[name][members] = np.arange(len(members))
        return positions

    def shape(self, types: Iterable[str]) -> tuple[int, ...]:
        return tuple(len(self.members[name]) for name in types)

    def strides(self, types: Sequence[str]) -> list[int]:
        shape = self.shape(types)
        return [math.prod(shape[place + 1 :]) for place in range(len(shape))]


@dataclass(frozen=True)
class Frame:
    """A list of bindings. Each extends the row `origins[i]` of the frame that it grew from."""

    origins: Rows
    columns: Mapping[str, Indices]

    @staticmethod
    def unit() -> Frame:
        return Frame(np.zeros(1, np.int64), {})

    @staticmethod
    def of(names: Iterable[str], tuples: Indices) -> Frame:
        return Frame(np.zeros(len(tuples), np.int64), dict(zip(names, tuples.T, strict=True)))

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, rows: Rows, added: Mapping[str, Indices] | None = None) -> Frame:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Frame(self.origins[rows], {**columns, **(added or {})})

    def tuples(self, names: Sequence[str]) -> Indices:
        """[rows, names]"""
        columns = [self.columns[name] for name in names]
        return np.array(columns, np.int32).reshape(len(names), len(self)).T


def row_keys(columns: Iterable[NDArray[np.integer]], count: int) -> Rows:
    """One integer a row, which sorts as the rows do."""
    keys, bound = np.zeros(count, np.int64), 1
    for column in columns:
        radix = int(column.max(initial=0)) + 1
        if bound * radix >= 2**62:
            keys, bound = np.unique(keys, return_inverse=True)[1], count
        keys, bound = keys * radix + column, bound * radix
    return keys


def match_rows(wanted: Indices, table: Indices) -> tuple[Rows, Rows]:
    """Every pair of a row of `wanted` and an equal row of `table`, in the order of `wanted`."""
    both = np.concatenate([wanted, table])
    keys = row_keys(both.T, len(both))
    order = np.argsort(keys[len(wanted) :], kind="stable")
    wanted_keys, table_keys = keys[: len(wanted)], keys[len(wanted) :][order]
    first = table_keys.searchsorted(wanted_keys)
    counts = table_keys.searchsorted(wanted_keys, side="right") - first
    refuse_past_limit(int(counts.sum()))
    left = np.arange(len(wanted)).repeat(counts)
    return left, order[np.arange(len(left)) + (first + counts - counts.cumsum())[left]]


def find_rows(wanted: Indices, table: Indices) -> Rows:
    """The place of each wanted row in a table of distinct rows, or -1."""
    found = np.full(len(wanted), -1)
    left, right = match_rows(wanted, table)
    found[left] = right
    return found


@dataclass(frozen=True)
class Joiner:
    objects: Objects
    tables: Mapping[str, Indices]  # a fluent's tuples, [tuples, arity]

    def extend(self, frame: Frame, parameters: Sequence[Parameter], support: Support) -> Frame:
        """Each row of `frame` with each supported binding of `parameters`, in their order."""
        types = dict(parameters)
        start = Frame(np.arange(len(frame)), frame.columns)
        grown = self._fill(self._satisfy(start, support, types), types, types)
        if support == All():
            return grown
        places = (self.objects.positions[types[name]][grown.columns[name]] for name in types)
        return grown.take(row_keys([grown.origins, *places], len(grown)).argsort())

    def values(self, frame: Frame, terms: Sequence[Term]) -> Indices:
        """[rows, terms]"""
        values = np.empty((len(frame), len(terms)), np.int32)
        for place, term in enumerate(terms):
            known = frame.columns if isinstance(term, Variable) else self.objects.index
            values[:, place] = known[term.name]
        return values

    def _satisfy(self, frame: Frame, support: Support, types: Mapping[str, str]) -> Frame:
        """Keep the rows that satisfy `support`, binding every variable that it has."""
        match support:
            case Listed(fluent, arguments):
                return self._join(frame, arguments, self.tables[fluent], types)
            case Same(arguments):
                everything = np.arange(len(self.objects.names), dtype=np.int32)
                return self._join(frame, arguments, np.stack([everything] * 2, axis=1), types)
            case All(parts):
                waiting = list(parts)
                while waiting:
                    part = min(waiting, key=lambda part: _join_order(part, frame))
                    waiting.remove(part)
                    frame = self._satisfy(frame, part, types)
                return frame
            case Either(parts):
                fresh = sorted(variables_of(support) - set(frame.columns))
                found = (self._satisfy(frame, part, types) for part in parts)
                filled = [self._fill(part, fresh, types) for part in found]
                return _union(filled, [*frame.columns, *fresh]) if parts else frame.take(_NO_ROWS)
            case Some(parameters, body):
                found_inside = self._satisfy(frame, body, {**types, **dict(parameters)})
                kept = [name for name in found_inside.columns if name not in dict(parameters)]
                return _union([found_inside], kept)

    def _join(
        self, frame: Frame, arguments: Sequence[Term], table: Indices, types: Mapping[str, str]
    ) -> Frame:
        fresh: dict[str, int] = {}
        known = []
        for place, term in enumerate(arguments):
            if not isinstance(term, Variable) or term.name in frame.columns:
                known.append(place)
            elif term.name in fresh:
                table = table[table[:, place] == table[:, fresh[term.name]]]
            else:
                fresh[term.name] = place
                table = table[self.objects.positions[types[term.name]][table[:, place]] >= 0]
        wanted = self.values(frame, [arguments[place] for place in known])
        left, right = match_rows(wanted, table[:, known])
        return frame.take(left, {name: table[right, place] for name, place in fresh.items()})

    def _fill(self, frame: Frame, names: Iterable[str], types: Mapping[str, str]) -> Frame:
        """Let the variables that no table bound range over their types."""
        unbound = [name for name in names if name not in frame.columns]
        refuse_past_limit(len(frame) * math.prod(self.objects.shape(types[n] for n in unbound)))
        for name in unbound:
            members = self.objects.members[types[name]]
            rows = np.arange(len(frame)).repeat(len(members))
            frame = frame.take(rows, {name: np.tile(members, len(frame))})
        return frame


_NO_ROWS = np.zeros(0, np.int64)


def _join_order(part: Support, frame: Frame) -> tuple[bool, bool, bool, int]:
    """Filters first, then joins on a bound variable, and products last."""
    variables = variables_of(part)
    fresh = variables - set(frame.columns)
    return bool(fresh), fresh == variables, not isinstance(part, Listed | Same), len(fresh)


def _union(frames: Sequence[Frame], names: Sequence[str]) -> Frame:
    origins = np.concatenate([frame.origins for frame in frames])
    columns = {name: np.concatenate([frame.columns[name] for frame in frames]) for name in names}
    keys = row_keys([origins, *columns.values()], len(origins))
    return Frame(origins, columns).take(np.unique(keys, return_index=True)[1])
