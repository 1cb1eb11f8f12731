"""The order and the manner in which a new world's relations are made."""

from __future__ import annotations

import math
from collections import Counter
from random import Random

from relplan.compiler.passes import fluents_read
from relplan.generators.derived.axes import find_patterns
from relplan.generators.derived.codes import refuse_codes
from relplan.generators.derived.copies import Copy, Units, all_units
from relplan.generators.derived.graphs import RandomGraph
from relplan.generators.derived.layouts import Layout, find_grid, find_lanes, is_graph
from relplan.generators.derived.routes import find_route
from relplan.generators.derived.traits import Split, Traits
from relplan.generators.derived.worlds import (
    CannotResizeError,
    Relation,
    Row,
    Schema,
    World,
    project,
)

# With no trend to go by, a sort this small is taken as part of the domain, like two hands.
FEW = 2


class Recipe:
    """First the map (patterns, a layout), then static facts, the start state and the goal.

    Each relation is made in the light of those before it, which keeps what they have in common.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema, self.worlds = schema, schema.worlds
        self._find_map()
        self.fixed = self._find_fixed()
        refuse_codes(schema, self.fixed)
        self._made = [pattern.relation for pattern in self.patterns]
        self._made += self.layout.relations if self.layout else ()
        self.splits = {r: self._split(r) for r in schema.relations if r not in self._made}
        self.steps: list[Copy | RandomGraph] = []
        known = [self._map_traits(world) for world in self.worlds]
        pending = sorted(self.splits, key=self._turn)
        while pending:
            step = self._step(pending, known)
            self.steps.append(step)
            for split in self._splits_of(step):
                pending.remove(split.relation)
                self._made.append(split.relation)
                for world, traits in zip(self.worlds, known, strict=True):
                    traits.record(world, split)

    def make(self, counts: dict[str, int], template: int, rng: Random) -> World:
        """A world with about these counts, after the manner of one example."""
        world = World(dict(counts))
        if self.layout:
            self.layout.apply(world, template, rng)
        for pattern in self.patterns:
            pattern.apply(world, template, rng)
        known = self._map_traits(world)
        for step in self.steps:
            if isinstance(step, Copy):
                step.apply(world, known, template, rng)
            else:
                step.apply(world, template, rng)
            for split in self._splits_of(step):
                known.record(world, split)
        return world

    def _find_map(self) -> None:
        schema = self.schema
        static = [r for r in schema.relations if schema.is_static(r) and not schema.is_numeric(r)]
        graphs = [r for r in static if is_graph(r) and r.sorts[0] not in schema.named]
        self.layout: Layout | None = next(
            filter(None, (find_grid(schema, r) for r in graphs)), None
        )
        mapped = self.layout.relations[0].sorts[0] if self.layout else None
        self.patterns = find_patterns(schema, [r for r in static if mapped not in r.sorts])
        self.axes = {
            p.relation.sorts[a]: p.edge == "wraps" for p in self.patterns for a, _ in p.pairs
        }
        for graph in graphs:
            if not self.layout and not self.axes:
                self.layout = find_route(schema, graph) or find_lanes(schema, graph, static)

    def _find_fixed(self) -> list[str]:
        """The sorts whose objects are the same at every size."""
        free = [sort for sort in self.schema.types if sort not in self.schema.named]
        if not free:
            raise CannotResizeError("they have no objects that could be more or fewer")
        for sort, names in self.schema.named.items():
            if not all(world.counts[sort] for world in self.worlds):
                raise CannotResizeError(f"a goal formula names {names[0]}, which others do not")
        counts = {sort: {world.counts[sort] for world in self.worlds} for sort in free}
        growing = {sort for sort in free if len(counts[sort]) > 1}
        if self.schema.domain.classical:
            # Such as spanners, which must keep up with the nuts though the examples had enough.
            most = min((max(counts[sort]) for sort in growing), default=math.inf)
            growing |= {sort for sort in free if min(counts[sort]) >= max(FEW + 1, most)}
        growing = growing or {sort for sort in free if max(counts[sort]) > FEW}
        growing |= {*self.axes, *(self.layout.relations[0].sorts if self.layout else ())}
        growing = growing or {max(free, key=lambda sort: max(counts[sort]))}
        return [sort for sort in self.schema.types if sort not in growing]

    def _map_traits(self, world: World) -> Traits:
        traits = Traits(world, [sort for sort, wraps in self.axes.items() if not wraps])
        for relation in self.layout.relations if self.layout else ():
            free = [i for i, sort in enumerate(relation.sorts) if sort not in self.fixed]
            for position in free:
                traits.record(world, Split(relation, (position,), (), ()))
        return traits

    def _splits_of(self, step: Copy | RandomGraph) -> list[Split]:
        return list(step.splits) if isinstance(step, Copy) else [self.splits[step.relation]]

    def _loads(self, relation: Relation, positions: Row) -> list[Counter[Row]]:
        tables = (world.tables[relation] for world in self.worlds)
        return [Counter(project(row, positions) for row in table) for table in tables]

    def once_each(self, relation: Relation, position: int) -> bool:
        """Whether every object of a sort is in exactly one fact."""
        return all(
            len(loads) == loads.total() == world.counts[relation.sorts[position]]
            for world, loads in zip(self.worlds, self._loads(relation, (position,)), strict=True)
        )

    def evenly(self, relation: Relation, position: int) -> bool:
        """Whether, in each example, all objects of a sort are in equally many facts."""
        return all(
            len(loads) == world.counts[relation.sorts[position]] and len({*loads.values()}) == 1
            for world, loads in zip(self.worlds, self._loads(relation, (position,)), strict=True)
        )

    def _split(self, relation: Relation) -> Split:
        fixed = tuple(i for i, sort in enumerate(relation.sorts) if sort in self.fixed)
        free = tuple(i for i, sort in enumerate(relation.sorts) if sort not in self.fixed)
        return Split(relation, key := self._key(relation, free, fixed), _less(free, key), fixed)

    def _key(self, relation: Relation, free: Row, fixed: Row) -> Row:
        sorts = [relation.sorts[position] for position in free]
        repeats = len(set(sorts)) < len(sorts)
        if not free:
            return ()
        if not repeats:
            for position in sorted(free, key=lambda i: relation.sorts[i] in self.axes):
                if self.once_each(relation, position):
                    return (position,)
            # Such as an agent's position: one fact, wherever it is.
            is_marker = all({*loads.values()} == {1} for loads in self._loads(relation, fixed))
            if is_marker and not self.schema.is_numeric(relation):
                return ()
        is_full = all(
            len(loads)
            >= math.prod(world.counts[s] for s in sorts) - repeats * world.counts[sorts[0]]
            for world, loads in zip(self.worlds, self._loads(relation, free), strict=True)
        )
        if is_full or (not repeats and all(sort in self.axes for sort in sorts)):
            return free
        if repeats and not is_graph(relation) and not self._parent(relation, free):
            raise CannotResizeError(
                f"{relation.fluent} links several objects of one sort in no regular pattern"
            )

        def crowding(position: int) -> tuple[bool, int]:
            loads = self._loads(relation, (position,))
            most = max(load for each in loads for load in each.values())
            return relation.sorts[position] in self.axes, most

        return (min(free, key=crowding),)

    def _turn(self, relation: Relation) -> tuple[bool, bool, bool, int, int]:
        split, schema = self.splits[relation], self.schema
        rank = 0 if is_graph(relation) else 1 if split.target else 2
        facts = sum(len(world.tables[relation]) for world in self.worlds)
        return (
            not schema.is_static(relation),
            schema.is_goal(relation),
            schema.is_numeric(relation),
            rank,
            -facts if rank == 0 else 0,
        )

    def _go_together(self, numbers: Relation, other: Relation) -> bool:
        """Numbers of one turn do, and a start value goes with the limits that invariants set it."""
        if self._turn(other)[:3] == self._turn(numbers)[:3]:
            return True
        limits = {r.fluent for r in self.splits if self._turn(r)[:3] == self._turn(numbers)[:3]}
        read = map(fluents_read, self.schema.domain.invariants)
        return self.schema.is_numeric(other) and any(other.fluent in r and limits & r for r in read)

    def _parent(self, relation: Relation, free: Row) -> Units | None:
        """The rows of a static relation within which this one always lies, in either direction."""
        sorts = tuple(relation.sorts[position] for position in free)
        repeats = len(set(sorts)) < len(sorts)
        for parent in filter(self.schema.is_static, self._made):
            for order in (range(len(parent.sorts)), range(len(parent.sorts))[::-1]):
                if tuple(parent.sorts[i] for i in order) != sorts:
                    continue

                def rows(
                    world: World, parent: Relation = parent, order: range = order
                ) -> list[Row]:
                    return [project(row, order) for row in world.tables[parent]]

                pairs = zip(self.worlds, self._loads(relation, free), strict=True)
                if all(
                    loads.keys() <= {*rows(world)} if repeats else loads.keys() == {*rows(world)}
                    for world, loads in pairs
                ):
                    return rows
        return None

    def _step(self, pending: list[Relation], known: list[Traits]) -> Copy | RandomGraph:
        schema, relation = self.schema, pending[0]
        split = self.splits[relation]
        free = tuple(sorted(split.key + split.target))
        if len(free) > 1 and split.key and (parent := self._parent(relation, free)):
            self.splits[relation] = split = Split(relation, free, (), split.fixed)
            return Copy([split], parent, self.worlds, known)
        if is_graph(relation) and split.target:
            static = schema.is_static(relation)
            for other in self._made if static else ():
                if other.sorts.count(relation.sorts[0]) > 1 and schema.is_static(other):
                    raise CannotResizeError(
                        f"{other.fluent} and {relation.fluent} together draw a map of "
                        f"{relation.sorts[0]} that follows no regular pattern"
                    )
            return RandomGraph(relation, self.worlds, in_order=static)
        keys = all_units(split.signature(split.key))
        if schema.is_numeric(relation) and not split.target:
            together = [
                other
                for other in map(self.splits.__getitem__, pending)
                if self._go_together(relation, other.relation)
                and (other.signature(other.key), other.target) == (split.signature(split.key), ())
            ]
            return Copy(together, keys, self.worlds, known)
        apart_from = [
            other
            for other in self._made
            if split.key and split.target and other.sorts == relation.sorts
            if not any(w.tables[other].keys() & w.tables[relation].keys() for w in self.worlds)
        ]
        return Copy([split], keys, self.worlds, known, apart_from)


def _less(positions: Row, others: Row) -> Row:
    return tuple(position for position in positions if position not in others)
