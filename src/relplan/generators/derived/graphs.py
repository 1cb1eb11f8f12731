"""Random graphs with the degrees and the shape of the examples'."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from random import Random

import networkx as nx

from relplan.generators.derived.layouts import digraph
from relplan.generators.derived.worlds import Relation, World

Links = list[tuple[int, int]]

SHAPES: dict[str, Callable[[nx.DiGraph], bool]] = {
    "symmetric": lambda graph: all(graph.has_edge(b, a) for a, b in graph.edges),
    "acyclic": nx.is_directed_acyclic_graph,
    "connected": lambda graph: not graph or nx.is_weakly_connected(graph),
    "strongly connected": lambda graph: not graph or nx.is_strongly_connected(graph),
    "fed by one source": lambda graph: [n for _, n in graph.in_degree].count(0) == 1,
    "drained by one sink": lambda graph: [n for _, n in graph.out_degree].count(0) == 1,
    "free of self-links": lambda graph: not nx.number_of_selfloops(graph),
    "reflexive": lambda graph: nx.number_of_selfloops(graph) == len(graph),
}
_SINGLE_ENDS = "fed by one source", "drained by one sink"


class RandomGraph:
    """Each object takes the degree of one in an example, and picks that many others."""

    def __init__(self, relation: Relation, worlds: Sequence[World], in_order: bool) -> None:
        """With `in_order`, the links of an acyclic graph follow the objects' numbers."""
        self.relation, self.in_order = relation, in_order
        graphs = [digraph(world, relation) for world in worlds]
        self.shapes = [name for name, holds in SHAPES.items() if all(map(holds, graphs))]
        if "acyclic" not in self.shapes:
            self.shapes = [name for name in self.shapes if name not in _SINGLE_ENDS]
        self.single_ends = [name for name in _SINGLE_ENDS if name in self.shapes]
        self.values = [list(world.tables[relation].values()) or [True] for world in worlds]
        for graph in graphs:
            graph.remove_edges_from(list(nx.selfloop_edges(graph)))
        most_out = max(degree for graph in graphs for _, degree in graph.out_degree)
        most_in = max(degree for graph in graphs for _, degree in graph.in_degree)
        # Links are picked from the end that has fewer, and a dependant picks what it depends on.
        self.backwards = most_out > 1 if "acyclic" in self.shapes else most_in < most_out
        if self.single_ends:
            self.backwards = "fed by one source" in self.single_ends
        self.most_picked = max(1, most_out if self.backwards else most_in)
        self.degrees = []
        for graph in graphs:
            picks = graph.reverse() if self.backwards else graph
            order = nx.topological_sort(picks.reverse()) if "acyclic" in self.shapes else picks
            self.degrees.append([picks.out_degree[node] for node in order] or [0])

    def apply(self, world: World, template: int, rng: Random) -> None:
        count, seen = world.counts[self.relation.sorts[0]], self.degrees[template]
        names = list(range(count))
        if "acyclic" in self.shapes:
            links = self._acyclic(count, seen, rng)
        else:
            degrees = rng.choices(seen, k=count)
            wire = self._symmetric if "symmetric" in self.shapes else self._directed
            links = wire(degrees, rng)
        if not (self.in_order and "acyclic" in self.shapes):
            rng.shuffle(names)
        if "reflexive" in self.shapes:
            links += [(a, a) for a in range(count)]
        table = world.tables[self.relation]
        for a, b in links:
            row = (names[b], names[a]) if self.backwards else (names[a], names[b])
            table[row] = rng.choice(self.values[template])
            if "symmetric" in self.shapes:
                table[row[::-1]] = table[row]

    def _acyclic(self, count: int, seen: list[int], rng: Random) -> Links:
        """Objects pick earlier ones. A large graph has as many roots as the example, or more."""
        connected, in_line = "connected" in self.shapes, len(self.single_ends) == 2
        roots = seen.count(0)
        share = roots * count / len(seen)
        roots = round(share if count < len(seen) else rng.uniform(roots, share))
        later = [degree for degree in seen if degree] or [0]
        if connected:
            roots = min(roots, 1 + int((count - roots) * (sum(later) / len(later) - 1) / 2))
        roots = 1 if self.single_ends else max(1, min(roots, count - 1))
        loose = list(range(1, roots)) if connected else []
        deck = _Deck(range(0 if in_line else roots - len(loose)), self.most_picked, rng)
        links = []
        for node in range(roots, count):
            degree = rng.choice(later)
            joined = [loose.pop() for _ in range(min(degree - 1, len(loose)))]
            if in_line:
                joined = [node - 1]  # So that only the last object is picked by none.
            links += [(node, other) for other in deck.pick(degree - len(joined)) + joined]
            for other in joined:
                deck.add(other, picked=1)
            if not in_line:
                deck.add(node)
        return links

    def _directed(self, degrees: list[int], rng: Random) -> Links:
        count = len(degrees)
        degrees.sort()
        backbone: dict[int, int] = {}
        if "strongly connected" in self.shapes or "connected" in self.shapes:
            backbone = {a: a - 1 for a in range(1, count)}
        if "strongly connected" in self.shapes and count > 1:
            backbone[0] = count - 1
        deck = _Deck((), self.most_picked, rng)
        picked = Counter(backbone.values())
        for node in range(count):
            deck.add(node, picked[node])
        links = list(backbone.items())
        for node, degree in enumerate(degrees):
            others = deck.pick(degree - (node in backbone), {node, backbone.get(node, node)})
            links += [(node, other) for other in others]
        return links

    def _symmetric(self, degrees: list[int], rng: Random) -> Links:
        degrees.sort(reverse=True)
        links: Links = []
        ends: list[int] = []
        for node, degree in enumerate(degrees):
            if node and "connected" in self.shapes:
                links.append((node, _pop_any(ends, rng) if ends else node - 1))
                degree -= 1
            ends += [node] * degree
        rng.shuffle(ends)
        return links + [(a, b) for a, b in zip(ends[::2], ends[1::2], strict=False) if a != b]


def _pop_any(items: list[int], rng: Random) -> int:
    index = rng.randrange(len(items))
    items[index], items[-1] = items[-1], items[index]
    return items.pop()


class _Deck:
    """Objects that can each be picked a limited number of times."""

    def __init__(self, objects: Sequence[int], limit: int, rng: Random) -> None:
        self.open, self.limit, self.rng = list(objects), limit, rng
        self.picked: Counter[int] = Counter()

    def add(self, node: int, picked: int = 0) -> None:
        self.picked[node] = picked
        if picked < self.limit:
            self.open.append(node)

    def pick(self, count: int, avoid: frozenset[int] | set[int] = frozenset()) -> list[int]:
        chosen: list[int] = []
        passed: list[int] = []
        while self.open and len(chosen) < count:
            node = _pop_any(self.open, self.rng)
            (passed if node in avoid else chosen).append(node)
        self.open += passed
        for node in chosen:
            self.add(node, self.picked[node] + 1)
        return chosen
