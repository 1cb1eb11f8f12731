"""Maps drawn on a single sort, each with its own way to grow: grids and lanes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

import networkx as nx

from relplan.generators.derived.worlds import Relation, Row, Schema, World


class Layout(Protocol):
    @property
    def relations(self) -> tuple[Relation, ...]:
        """What it lays out. The first is the map itself."""

    @property
    def least(self) -> int:
        """The fewest objects that it can have."""

    def apply(self, world: World, template: int, rng: Random) -> None:
        """Lay out about as many objects as `world` counts, and correct that count."""


def digraph(world: World, relation: Relation) -> nx.DiGraph:
    graph = nx.DiGraph()
    graph.add_nodes_from(range(world.counts[relation.sorts[0]]))
    graph.add_edges_from(world.tables[relation].keys())
    return graph


def is_graph(relation: Relation) -> bool:
    return len(relation.sorts) == 2 and relation.sorts[0] == relation.sorts[1]


@dataclass(frozen=True)
class Grid:
    """Cells that are linked both ways to those beside them."""

    relations: tuple[Relation, ...]
    aspects: tuple[float, ...]
    least: int = 4

    def apply(self, world: World, template: int, rng: Random) -> None:
        sort = self.relations[0].sorts[0]
        height = max(2, round(math.sqrt(world.counts[sort] / self.aspects[template])))
        width = max(2, round(world.counts[sort] / height))
        world.counts[sort] = count = width * height
        links = [(a - 1, a) for a in range(count) if a % width]
        links += [(a - width, a) for a in range(width, count)]
        world.tables[self.relations[0]] = {row: True for a, b in links for row in ((a, b), (b, a))}


def find_grid(schema: Schema, relation: Relation) -> Grid | None:
    graphs = [digraph(world, relation) for world in schema.worlds]
    aspects = [_grid_aspect(graph) for graph in graphs]
    # Beside real grids, a row of cells is a grid that was too small for a second row.
    if any(aspects) and all(a or _is_row(g) for a, g in zip(aspects, graphs, strict=True)):
        return Grid((relation,), tuple(aspect or 1.0 for aspect in aspects))
    return None


def _is_row(graph: nx.DiGraph) -> bool:
    return bool(nx.is_isomorphic(graph, nx.path_graph(len(graph)).to_directed()))


def _grid_aspect(graph: nx.DiGraph) -> float:
    """Width over height, or 0 if the graph is no grid. Two corners' distances place each cell."""
    corners = [node for node, degree in graph.out_degree if degree == 2]
    if len(corners) != 4 or not nx.is_strongly_connected(graph):
        return 0
    near = nx.single_source_shortest_path_length(graph, corners[0])
    _, below, beside, _ = sorted(corners, key=near.get)
    far = nx.single_source_shortest_path_length(graph, beside)
    column = {node: (near[node] - far[node] + near[beside]) // 2 for node in graph}
    placed = nx.relabel_nodes(graph, {node: (x, near[node] - x) for node, x in column.items()})
    width, height = near[beside] + 1, near[below] + 1
    grid = nx.grid_2d_graph(width, height).to_directed()
    return width / height if len(graph) == len(grid) and {*placed.edges} == {*grid.edges} else 0


@dataclass(frozen=True)
class Lanes:
    """Several one-way paths past landmarks. They grow longer between the landmarks."""

    relations: tuple[Relation, ...]
    worlds: Sequence[World]
    gaps: tuple[tuple[Row, ...], ...]  # in each example, the links that lead into a landmark
    least: int

    def apply(self, world: World, template: int, rng: Random) -> None:
        lanes, sort = self.relations[0], self.relations[0].sorts[0]
        wanted = world.counts[sort]
        if self.worlds[template].counts[sort] > wanted:
            fitting = [i for i, each in enumerate(self.worlds) if each.counts[sort] <= wanted]
            template = rng.choice(fitting)
        example, gaps = self.worlds[template], list(self.gaps[template])
        world.counts.update(example.counts | {sort: wanted})
        world.tables.update({each: dict(example.tables[each]) for each in self.relations})
        rng.shuffle(gaps)
        for new in range(example.counts[sort], wanted):
            before, landmark = gaps[new % len(gaps)]
            del world.tables[lanes][before, landmark]
            world.tables[lanes].update({(before, new): True, (new, landmark): True})
            gaps[new % len(gaps)] = new, landmark


def find_lanes(schema: Schema, relation: Relation, static: Sequence[Relation]) -> Lanes | None:
    sort, gaps = relation.sorts[0], []
    others = [each for each in static if each != relation]
    for world in schema.worlds:
        graph = digraph(world, relation)
        is_paths = len(graph) and nx.is_branching(graph) and nx.is_branching(graph.reverse())
        if not is_paths or min(map(len, nx.weakly_connected_components(graph))) < 3:
            return None
        landmarks = {node for node, degree in graph.degree if degree == 1}
        for other in others:
            places = [i for i, each in enumerate(other.sorts) if each == sort]
            landmarks |= {row[i] for row in world.tables[other] for i in places}
        if len(landmarks) == len(graph):
            return None
        gaps.append(tuple(link for link in graph.edges if link[1] in landmarks))
    least = min(world.counts[sort] for world in schema.worlds)
    return Lanes((relation, *others), schema.worlds, tuple(gaps), least)
