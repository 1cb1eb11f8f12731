"""Which tuples each fluent has in one instance, and the values that the instance gives them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from relplan.compiler.constraints import head_parameters
from relplan.compiler.joins import Frame, Joiner, Objects, Rows, find_rows, row_keys
from relplan.compiler.schema import Schema
from relplan.compiler.support import EVERYWHERE, Support, Supports
from relplan.diagnostics import RelplanError
from relplan.mdp.interface import Floats, Indices
from relplan.mdp.structure import StaticTable
from relplan.model.expressions import Parameter
from relplan.model.problem import PRIMITIVE_RANGES, Fact, Fluent, Kind, Problem, Value

MAX_GROUND_FLUENTS = 5_000_000


class Tables:
    def __init__(self, schema: Schema, problem: Problem) -> None:
        self.schema = schema
        self.objects = Objects(problem)
        domain, instance = schema.domain, problem.instance
        self.static = self._given(domain.fluents_of(Kind.NON_FLUENT), instance.non_fluents)
        self.initial = self._given(domain.fluents_of(Kind.STATE), instance.initial_state)
        # [tuples, arity] for each fluent; a non-fluent lists only what is not its default.
        self.tuples = {name: table.arguments for name, table in self.static.items()}
        self.joiner = Joiner(self.objects, self.tuples)

        full = [f for f in domain.fluents if f.name not in (*self.static, *schema.pruned)]
        self._refuse_too_many(full)
        for fluent in full:
            self.tuples[fluent.name] = self._supported(head_parameters(fluent), EVERYWHERE)
        if domain.classical:
            self._reach()
        else:
            self._prune_actions(Supports(schema.sparse_statics))

    def encode(self, value: Value) -> float:
        return float(self.objects.index[value] if isinstance(value, str) else value)

    def decode(self, range_: str, number: float) -> Value:
        if range_ not in PRIMITIVE_RANGES:
            return self.objects.names[int(number)]
        if range_ == "bool":
            return bool(number)
        return int(number) if range_ == "int" and float(number).is_integer() else float(number)

    def default(self, fluent: Fluent) -> float:
        if fluent.default is not None:
            return self.encode(fluent.default)
        if fluent.range in PRIMITIVE_RANGES:
            return 0.0
        return float(next(iter(self.objects.members[fluent.range]), 0))

    def rows(self, fluent: str, arguments: Indices) -> Rows:
        """Where each tuple stands in the fluent's table, or -1."""
        if fluent in self.schema.pruned or fluent in self.static:
            return find_rows(arguments, self.tuples[fluent])
        return self.dense_rows(fluent, arguments, range(arguments.shape[1]))

    def dense_rows(self, fluent: str, arguments: Indices, places: Iterable[int]) -> Rows:
        """What the arguments at `places` add to a tuple's row among all of the fluent's tuples."""
        types = self.schema.domain.fluent_named[fluent].parameters
        strides = self.objects.strides(types)
        rows = np.zeros(len(arguments), np.int64)
        for column, place in zip(arguments.T, places, strict=True):
            positions = self.objects.positions[types[place]][column].clip(min=0)
            rows += positions.astype(np.int64) * strides[place]
        return rows

    def dense_values(self, fluent: Fluent, table: StaticTable) -> Floats:
        self._refuse_too_many([fluent])
        values = np.full(math.prod(self.objects.shape(fluent.parameters)), table.default)
        places = range(len(fluent.parameters))
        values[self.dense_rows(fluent.name, table.arguments, places)] = table.values
        return values

    def _given(self, fluents: Sequence[Fluent], facts: Iterable[Fact]) -> dict[str, StaticTable]:
        by_fluent: dict[str, dict[tuple[str, ...], Value]] = defaultdict(dict)
        for fact in facts:
            by_fluent[fact.fluent][fact.arguments] = fact.value
        index, tables = self.objects.index, {}
        for fluent in fluents:
            given, default = by_fluent[fluent.name], self.default(fluent)
            flat = np.array([index[name] for names in given for name in names], np.int32)
            arguments = flat.reshape(len(given), len(fluent.parameters))
            values = np.array([self.encode(value) for value in given.values()], np.float64)
            kept = values != default
            tables[fluent.name] = StaticTable(arguments[kept], values[kept], default)
        return tables

    def _supported(self, parameters: Sequence[Parameter], support: Support) -> Indices:
        frame = self.joiner.extend(Frame.unit(), parameters, support)
        return frame.tuples([parameter.name for parameter in parameters])

    def _prune_actions(self, supports: Supports) -> None:
        for name, guard in self.schema.constraints.guards.items():
            if name in self.schema.pruned:
                parameters = head_parameters(self.schema.domain.fluent_named[name])
                self.tuples[name] = self._supported(parameters, supports.unlike(guard, 0))

    def _reach(self) -> None:
        """Grow facts and actions from the start state until nothing new can be made true."""
        supports = self.schema.supports
        effects = [
            (assignment, supports.unlike(assignment.body, 0))
            for assignment in self.schema.assignments
            if assignment.fluent in self.initial
        ]
        self.tuples |= {name: table.arguments for name, table in self.initial.items()}
        growing = True
        while growing:
            self._prune_actions(supports)
            growing = False
            for assignment, support in effects:
                known = self.tuples[assignment.fluent]
                both = np.concatenate([known, self._supported(assignment.parameters, support)])
                distinct = np.unique(row_keys(both.T, len(both)), return_index=True)[1]
                self.tuples[assignment.fluent] = both[distinct]
                growing |= len(distinct) > len(known)

    def _refuse_too_many(self, fluents: Sequence[Fluent]) -> None:
        sizes = {fluent: math.prod(self.objects.shape(fluent.parameters)) for fluent in fluents}
        if sum(sizes.values()) > MAX_GROUND_FLUENTS:
            largest = max(sizes, key=sizes.__getitem__)
            raise RelplanError(
                f"the problem is too large: {sum(sizes.values()):,} ground fluents, "
                f"{sizes[largest]:,} of them from '{largest.name}', "
                f"and the limit is {MAX_GROUND_FLUENTS:,}",
                largest.at,
                "use fewer objects, or give this fluent fewer arguments",
            )
