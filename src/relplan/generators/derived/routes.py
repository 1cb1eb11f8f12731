"""One-way maps from a start to a goal, which grow by joining copies of the examples."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import networkx as nx

from relplan.generators.derived.layouts import digraph
from relplan.generators.derived.worlds import Relation, Row, Schema, World

# Bounds on the search for copies of one example inside another.
_MOST_LINKS = 100
_MOST_COPIES = 16


class Piece(NamedTuple):
    objects: int
    links: tuple[Row, ...]
    ports: Row  # the objects at which it can be joined to other pieces


def _joined(pieces: Sequence[Piece], joints: Sequence[Row], ports: Row) -> Piece:
    """Piece i has its ports at `joints[i]`. Joints are numbered from 0, and `ports` are joints."""
    objects = 1 + max(map(max, joints))
    links: list[Row] = []
    for piece, own in zip(pieces, joints, strict=True):
        place = dict(zip(piece.ports, own, strict=True))
        inner = [node for node in range(piece.objects) if node not in place]
        place.update(zip(inner, itertools.count(objects), strict=False))
        objects += len(inner)
        links += [(place[a], place[b]) for a, b in piece.links]
    return Piece(objects, tuple(links), ports)


class Nesting(NamedTuple):
    """How one example is made of copies of a smaller one. Any such whole can serve as a copy."""

    unit: Piece
    joints: tuple[Row, ...]
    ports: Row

    def grow(self, objects: int, rng: Random) -> Piece:
        """A piece with the nearest possible count."""
        step = _joined([self.unit] * len(self.joints), self.joints, self.ports).objects
        step -= self.unit.objects
        return self._nest(round((objects - self.unit.objects) / step), rng)

    def _nest(self, times: int, rng: Random) -> Piece:
        if not times:
            return self.unit
        parts = len(self.joints)
        shares = [(times - 1 + part) // parts for part in range(parts)]
        rng.shuffle(shares)
        return _joined([self._nest(share, rng) for share in shares], self.joints, self.ports)


@dataclass(frozen=True)
class Route:
    """Grows as the examples do if they nest, and else by joining them, goal to start."""

    relations: tuple[Relation, ...]
    pieces: tuple[Piece, ...]
    nesting: Nesting | None
    least: int

    def apply(self, world: World, template: int, rng: Random) -> None:
        sort = self.relations[0].sorts[0]
        whole = (self.nesting.grow if self.nesting else self._chain)(world.counts[sort], rng)
        order = nx.topological_sort(nx.DiGraph(whole.links))
        place = {node: index for index, node in enumerate(order)}
        world.tables[self.relations[0]] = {(place[a], place[b]): True for a, b in whole.links}
        world.counts[sort] = whole.objects

    def _chain(self, objects: int, rng: Random) -> Piece:
        room = objects + (self.least - 1) // 2
        chosen = []
        while fitting := [piece for piece in self.pieces if piece.objects <= room]:
            # Large pieces hold more of the structure, and keep the route short.
            chosen += rng.choices(fitting, [piece.objects**2 for piece in fitting])
            room -= chosen[-1].objects - 1
        rng.shuffle(chosen)
        return _joined(chosen, [(i, i + 1) for i in range(len(chosen))], (0, len(chosen)))


def find_route(schema: Schema, relation: Relation) -> Route | None:
    """A route is acyclic, with one first and one last object, each marked by a fact of its own."""
    sort, pieces = relation.sorts[0], []
    for world in schema.worlds:
        graph = digraph(world, relation)
        marked = {
            row[each.sorts.index(sort)]
            for each, table in world.tables.items()
            if len(table) == 1 and sort in each.sorts
            for row in table
        }
        ends = [node for node, degree in graph.in_degree if not degree]
        ends += [node for node, degree in graph.out_degree if not degree]
        is_route = len(set(ends)) == len(ends) == 2 and nx.is_directed_acyclic_graph(graph)
        if not (is_route and marked.issuperset(ends)):
            return None
        pieces.append(Piece(len(graph), tuple(graph.edges), tuple(ends)))
    smallest, *larger = sorted(pieces)
    nesting = next(filter(None, (_nesting(smallest, piece) for piece in larger)), None)
    return Route((relation,), tuple(pieces), nesting, smallest.objects)


def _nesting(unit: Piece, whole: Piece) -> Nesting | None:
    parts, spare = divmod(len(whole.links), len(unit.links))
    if parts < 2 or spare or len(whole.links) > _MOST_LINKS:
        return None
    matcher = nx.isomorphism.DiGraphMatcher(nx.DiGraph(whole.links), nx.DiGraph(unit.links))
    found = itertools.islice(matcher.subgraph_monomorphisms_iter(), _MOST_COPIES)
    places = [{node: image for image, node in match.items()} for match in found]
    for copies in itertools.combinations(places, parts):
        if len({(copy[a], copy[b]) for copy in copies for a, b in unit.links}) < len(whole.links):
            continue
        uses = Counter(image for copy in copies for image in copy.values())
        ports = tuple(n for n in range(unit.objects) if any(uses[c[n]] > 1 for c in copies))
        # Each port must be left open in exactly one copy, where it becomes the whole's.
        outer = [[copy[port] for copy in copies if uses[copy[port]] == 1] for port in ports]
        if all(len(images) == 1 for images in outer) and whole.objects > unit.objects:
            joints = sorted({copy[port] for copy in copies for port in ports})
            return Nesting(
                unit._replace(ports=ports),
                tuple(tuple(joints.index(copy[port]) for port in ports) for copy in copies),
                tuple(joints.index(images[0]) for images in outer),
            )
    return None
