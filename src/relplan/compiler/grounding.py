"""Following a routine's recipes on one instance, to make the data that its kernel reads."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from relplan.compiler import recipes
from relplan.compiler.joins import Frame, Rows, refuse_past_limit, row_keys
from relplan.compiler.layout import FALSE_SLOT, Layout, is_flag, refuse_large_scratch
from relplan.compiler.lowering import Lowering
from relplan.compiler.support import EVERYWHERE
from relplan.diagnostics import RelplanError
from relplan.mdp.interface import Indices

# Each takes 4 or 8 bytes.
MAX_COLUMN_ENTRIES = 100_000_000


class Grounding:
    def __init__(self, lowering: Lowering, layout: Layout) -> None:
        self._layout, self._tables = layout, layout.tables
        self._scopes = [None, *lowering.scopes]
        self.frames = [Frame.unit()]
        self._projected: dict[int, Rows] = {}
        total = 0
        for scope, number in lowering.scopes.items():
            try:
                self.frames.append(self._frame(scope))
            except RelplanError as error:
                (fault,), at = error.diagnostics, lowering.places.get(number)
                raise RelplanError(fault.message, fault.at or at, fault.hint) from None
            total += len(self.frames[-1])
            refuse_past_limit(total, "combinations of objects in all")
        per_binding = recipes.ObjectsOf | recipes.StaticValues | recipes.Slots
        entries = sum(
            len(self.frames[c.scope]) for c in lowering.columns if isinstance(c, per_binding)
        )
        refuse_past_limit(entries, "ground reads of fluents", MAX_COLUMN_ENTRIES)

        # Indexed by `is_flag`. Outputs come first, so that they can be copied out together.
        self.slot_counts = [layout.number_slots, layout.flag_slots]
        self.output_counts = [0, 0]
        self._first_slots = {}
        areas = [column for column in lowering.columns if isinstance(column, recipes.Area)]
        for area in sorted(areas, key=lambda area: not area.is_output):
            self._first_slots[area] = self.slot_counts[area.is_flag]
            self.slot_counts[area.is_flag] += len(self.frames[area.scope]) * area.width
            self.output_counts[area.is_flag] += len(self.frames[area.scope]) * area.is_output
        refuse_large_scratch(*self.slot_counts)

        self.read_flags = np.zeros(layout.flag_slots, np.bool_)
        self._noises = 0
        self.data = _pack([self._column(column) for column in lowering.columns])

    def _frame(self, scope: recipes.Scope) -> Frame:
        match scope:
            case recipes.Extension(parent, parameters, support):
                return self._tables.joiner.extend(self.frames[parent], parameters, support)
            case recipes.TuplesOf(fluent, parameters):
                return Frame.of((name for name, _ in parameters), self._tables.tuples[fluent])
            case recipes.Projection(source, variables):
                tuples = self.frames[source].tuples(variables)
                keys = row_keys(tuples.T, len(tuples))
                _, distinct, places = np.unique(keys, return_index=True, return_inverse=True)
                self._projected[len(self.frames)] = places
                return Frame.of(variables, tuples[distinct])
            case recipes.Matrices(projection, row, column, at):
                rows, columns = self._tables.objects.shape((row.type, column.type))
                if rows != columns or not rows:
                    shape = f"{rows} rows ({row.type}) and {columns} columns ({column.type})"
                    raise RelplanError(f"this matrix must be square and not empty: {shape}", at)
                grid = self._tables.joiner.extend(
                    self.frames[projection], (row, column), EVERYWHERE
                )
                return Frame(np.zeros_like(grid.origins), grid.columns)

    def _column(self, column: recipes.Column) -> NDArray[Any]:
        tables, fluents = self._tables, self._tables.schema.domain.fluent_named
        match column:
            case recipes.Starts(scope):
                recipe = self._scopes[scope]
                parent = recipe.parent if isinstance(recipe, recipes.Extension) else 0
                ends = np.arange(len(self.frames[parent]) + 1)
                return self.frames[scope].origins.searchsorted(ends)
            case recipes.ObjectsOf(scope, term):
                return tables.joiner.values(self.frames[scope], [term])[:, 0]
            case recipes.StaticValues(scope, fluent, arguments):
                table = tables.static[fluent]
                rows = tables.rows(fluent, tables.joiner.values(self.frames[scope], arguments))
                return self._typed(fluent, np.append(table.values, table.default)[rows])
            case recipes.AllValues(fluent):
                values = tables.dense_values(fluents[fluent], tables.static[fluent])
                return self._typed(fluent, values)
            case recipes.Slots():
                return self._slots(column)
            case recipes.Strides(fluent, place):
                everything = np.arange(len(tables.objects.names), dtype=np.int32)
                return tables.dense_rows(fluent, everything[:, None], [place])
            case recipes.FirstSlot(fluent, primed):
                return np.array([self._layout.first_slot[fluent, primed]])
            case recipes.Area():
                return np.array([self._first_slots[column]])
            case recipes.AreaSlots(area):
                return self._first_slots[area] + self._projected[area.scope]
            case recipes.MatrixSlots():
                return self._matrix_slots(column)
            case recipes.Side(scope):
                return np.array(tables.objects.shape([self._matrices(scope).row.type]))
            case recipes.FirstNoise(scope, _):
                self._noises += len(self.frames[scope])
                return np.array([self._noises - len(self.frames[scope])])

    def _matrices(self, scope: int) -> recipes.Matrices:
        recipe = self._scopes[scope]
        assert isinstance(recipe, recipes.Matrices)
        return recipe

    def _matrix_slots(self, column: recipes.MatrixSlots) -> Rows:
        matrices, objects = self._matrices(column.area.scope), self._tables.objects
        places = self._projected[matrices.projection]
        for name, type_name in (matrices.row, matrices.column):
            places = places * len(objects.members[type_name])
            if column.is_entry:
                places += objects.positions[type_name][self.frames[column.scope].columns[name]]
        return self._first_slots[column.area] + places

    def _typed(self, fluent: str, values: NDArray[np.float64]) -> NDArray[Any]:
        flag = is_flag(self._tables.schema.domain.fluent_named[fluent])
        return values.astype(np.int32) if flag else values

    def _slots(self, column: recipes.Slots) -> Rows:
        tables, fluent = self._tables, self._tables.schema.domain.fluent_named[column.fluent]
        given = {place: term for place, term in enumerate(column.arguments) if term is not None}
        arguments = tables.joiner.values(self.frames[column.scope], list(given.values()))
        first = self._layout.first_slot.get((fluent.name, column.primed), 0)
        is_read = is_flag(fluent) and fluent.name not in tables.static
        if len(given) < len(column.arguments):
            if is_read:
                self.read_flags[self._layout.slots(fluent)] = True
            return first + tables.dense_rows(fluent.name, arguments, given)
        rows = tables.rows(fluent.name, arguments)
        slots = np.where(rows < 0, FALSE_SLOT, first + rows)
        if is_read:
            self.read_flags[slots] = True
        return slots


def _pack(columns: list[NDArray[Any]]) -> Indices:
    """One array of 32-bit words: each column's start and length, then the columns."""
    words = [
        np.ascontiguousarray(column, np.float64 if column.dtype.kind == "f" else np.int32).view(
            np.int32
        )
        for column in columns
    ]
    # Even sizes keep floats aligned, and the spare words let an empty column be read.
    sizes = np.array([2 * len(columns), *(len(part) // 2 * 2 + 2 for part in words)])
    starts = sizes.cumsum()
    data = np.zeros(starts[-1], np.int32)
    for number, (column, part) in enumerate(zip(columns, words, strict=True)):
        data[2 * number : 2 * number + 2] = starts[number], len(column)
        data[starts[number] : starts[number] + len(part)] = part
    return data
