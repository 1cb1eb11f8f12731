"""Sorts that are chains or rings, and relations that depend only on offsets along them."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import networkx as nx

from relplan.generators.derived.worlds import Relation, Row, Schema, World, project

# An offset of this much stands for all larger ones, which makes a total order a pattern too.
_FAR = 2
# A grid's pattern may have holes, as long as this share of it is there.
_LEAST_FILL = 0.7

Pair = tuple[int, int]


@dataclass(frozen=True)
class Pattern:
    """A relation that holds at certain offsets, such as `EAST(x, x + 1)`."""

    relation: Relation
    pairs: tuple[Pair, ...]  # the two argument positions of each axis
    others: tuple[int, ...]  # the positions of named objects, such as a direction
    wraps: bool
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
        if self.wraps:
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
    for wraps in (False, True):
        seen: Counter[tuple[Row, Row]] = Counter()
        for world in worlds:
            for row in world.tables[relation]:
                steps = [(row[b] - row[a], world.counts[relation.sorts[a]]) for a, b in pairs]
                offsets = tuple(_offset(step, size, wraps) for step, size in steps)
                seen[project(row, others), offsets] += 1
        reach = {max(map(abs, offsets)) for _, offsets in seen}
        is_complete = len(axes) == 1 and {(-1,), (1,), (-_FAR,), (_FAR,)} <= {o for _, o in seen}
        if max(reach) == 0 or is_complete or (_FAR in reach and (wraps or len(axes) > 1)):
            continue
        pattern = Pattern(relation, pairs, others, wraps, tuple(sorted(seen)), ())
        fills = tuple(
            len(world.tables[relation]) / full if (full := _count(pattern, world)) else 1.0
            for world in worlds
        )
        if min(fills) >= (1.0 if len(axes) == 1 else _LEAST_FILL):
            return Pattern(relation, pairs, others, wraps, pattern.offsets, fills)
    return None


def _count(pattern: Pattern, world: World) -> int:
    return len(set(pattern.rows(world.counts)))


def _offset(step: int, size: int, wraps: bool) -> int:
    if wraps and size > 2 and abs(step) == size - 1:
        return -int(math.copysign(1, step))
    return max(-_FAR, min(_FAR, step))
