"""Sorts that are chains or rings, and relations that depend only on offsets along them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Literal, get_args

import networkx as nx

from relplan.generators.derived.worlds import Relation, Row, Schema, World, project

# An offset of this much stands for all larger ones, which makes a total order a pattern too.
_FAR = 2
# A grid's pattern may have holes, as long as this share of it is there.
_LEAST_FILL = 0.7

Pair = tuple[int, int]
# Where a step off the end of an axis leads: nowhere, to the other end, or back to itself.
Edge = Literal["ends", "wraps", "stays"]


@dataclass(frozen=True)
class Pattern:
    """A relation that holds at certain offsets, such as `EAST(x, x + 1)`."""

    relation: Relation
    pairs: tuple[Pair, ...]  # the two argument positions of each axis
    others: tuple[int, ...]  # the positions of named objects, such as a direction
    edge: Edge
    offsets: tuple[tuple[Row, Row], ...]  # (the named objects, an offset for each axis)
    fills: tuple[float, ...]  # the share of the pattern that each example has

    def rows(self, counts: Mapping[str, int]) -> Iterator[Row]:
        positions = [*self.others, *itertools.chain(*self.pairs)]
        order = [positions.index(position) for position in range(len(positions))]
        sizes = [counts[self.relation.sorts[first]] for first, _ in self.pairs]
        for named, offsets in self.offsets:
            for ends in itertools.product(*map(self._ends, sizes, offsets)):
                yield project((*named, *itertools.chain(*ends)), order)

    def _ends(self, size: int, offset: int) -> list[Pair]:
        if self.edge == "stays":
            return [(a, min(size - 1, max(0, a + offset))) for a in range(size)]
        if self.edge == "wraps":
            return [(a, (a + offset) % size) for a in range(size)]
        if abs(offset) < _FAR:
            return [(a, a + offset) for a in range(size) if 0 <= a + offset < size]
        ahead = [(a, b) for a in range(size) for b in range(a + _FAR, size)]
        return ahead if offset > 0 else [(b, a) for a, b in ahead]

    def apply(self, world: World, template: int, rng: Random) -> None:
        fill = self.fills[template]
        rows = self.rows(world.counts)
        world.tables[self.relation] = {row: True for row in rows if rng.random() < fill}


def find_patterns(schema: Schema, relations: Sequence[Relation]) -> list[Pattern]:
    """The patterns among static Boolean relations. Renumbers each axis to run in its order."""
    patterns: list[Pattern] = []
    for relation in relations:
        places = [
            tuple(i for i, each in enumerate(relation.sorts) if each == sort)
            for sort in dict.fromkeys(relation.sorts)
            if sort not in schema.named
        ]
        if not places or any(len(pair) != 2 for pair in places):
            continue
        pairs = tuple((pair[0], pair[1]) for pair in places)
        pattern = _fit(relation, pairs, schema.worlds)
        sort = relation.sorts[pairs[0][0]]
        if not pattern and len(pairs) == 1 and not any(sort in p.relation.sorts for p in patterns):
            orders = [_order(world, relation, pairs[0]) for world in schema.worlds]
            if all(orders):
                for world, order in zip(schema.worlds, orders, strict=True):
                    world.renumber(sort, order)
                pattern = _fit(relation, pairs, schema.worlds)
        if pattern:
            patterns.append(pattern)
    return patterns


def _order(world: World, relation: Relation, pair: Pair) -> list[int]:
    """The objects along a chain, a total order or a ring; nothing if the relation is none."""
    graph = nx.DiGraph()
    graph.add_nodes_from(range(world.counts[relation.sorts[pair[0]]]))
    graph.add_edges_from(project(row, pair) for row in world.tables[relation])
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    if nx.is_directed_acyclic_graph(graph):
        order = list(nx.topological_sort(graph))
    else:
        order = list(nx.dfs_preorder_nodes(graph, min(graph, key=graph.degree)))
    return order if len(order) == len(graph) and nx.is_path(graph, order) else []


def _fit(relation: Relation, pairs: tuple[Pair, ...], worlds: Sequence[World]) -> Pattern | None:
    axes = [relation.sorts[first] for first, _ in pairs]
    others = tuple(i for i, sort in enumerate(relation.sorts) if sort not in axes)
    longest = max(world.counts[axis] for world in worlds for axis in axes)
    if longest < 3 and len(axes) == 1:
        return None
    for edge in get_args(Edge):
        seen = set()
        for world in worlds:
            for row in world.tables[relation]:
                steps = [(row[b] - row[a], world.counts[relation.sorts[a]]) for a, b in pairs]
                offsets = tuple(_offset(step, size, edge) for step, size in steps)
                if any(offsets) or edge != "stays":
                    seen.add((project(row, others), offsets))
        reach = max((abs(offset) for _, offsets in seen for offset in offsets), default=0)
        is_complete = {(-1,), (1,), (-_FAR,), (_FAR,)} <= {offsets for _, offsets in seen}
        if not reach or is_complete or (reach == _FAR and (edge != "ends" or len(axes) > 1)):
            continue
        pattern = Pattern(relation, pairs, others, edge, tuple(sorted(seen)), ())
        fills = tuple(_fill(pattern, world) for world in worlds)
        if min(fills) >= (1.0 if len(axes) == 1 else _LEAST_FILL):
            return replace(pattern, fills=fills)
    return None


def _fill(pattern: Pattern, world: World) -> float:
    rows, table = set(pattern.rows(world.counts)), world.tables[pattern.relation]
    if not rows.issuperset(table):
        return 0.0
    return len(table) / len(rows) if rows else 1.0


def _offset(step: int, size: int, edge: Edge) -> int:
    if edge == "wraps" and size > 2 and abs(step) == size - 1:
        return -1 if step > 0 else 1
    return max(-_FAR, min(_FAR, step))
