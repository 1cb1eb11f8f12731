"""Places for a graph's nodes, about one unit apart."""

from __future__ import annotations

from collections.abc import Iterable

import networkx as nx
import numpy as np

from relplan.mdp.interface import Floats

_ASPECT = 1.5
_GAP = 1.35


def graph_layout(count: int, edges: Iterable[tuple[int, int]], may_layer: bool) -> Floats:
    """[count, 2]. With `may_layer`, a shallow graph with no cycle runs from left to right."""
    graph = nx.DiGraph()
    graph.add_nodes_from(range(count))
    graph.add_edges_from((source, target) for source, target in edges if source != target)
    if not graph.number_of_edges():
        return rows(count, int(np.ceil(np.sqrt(count * _ASPECT))))
    if may_layer and nx.is_directed_acyclic_graph(graph):
        layers = [*map(sorted, nx.topological_generations(graph))]
        if max(len(layers) / 2, *map(len, layers)) <= 2 * np.sqrt(count):
            return _layered(graph, layers)
    return _stretched(graph.to_undirected())


def rows(count: int, across: int) -> Floats:
    down, along = np.divmod(np.arange(count), max(1, across))
    return np.array([along, down], np.float64).T * _GAP


def _layered(graph: nx.DiGraph, layers: list[list[int]]) -> Floats:
    places = np.zeros((len(graph), 2))
    height = _GAP * max(*map(len, layers), len(layers) / _ASPECT)
    for depth, layer in enumerate(layers):
        if depth:
            layer.sort(key=lambda node: places[[*graph.predecessors(node)], 1].mean())
        places[layer, 0] = depth * max(1.2 * _GAP, _ASPECT * height / len(layers))
        # Every other layer is shifted, so that long links miss the nodes between.
        places[layer, 1] = (np.arange(len(layer)) + 0.3 + 0.4 * (depth % 2)) * height / len(layer)
    return places


def _stretched(graph: nx.Graph) -> Floats:
    steps = nx.floyd_warshall_numpy(graph)
    steps[np.isinf(steps)] = steps[np.isfinite(steps)].max() * 0.7 + 1
    distances = {node: dict(enumerate(row)) for node, row in enumerate(steps)}
    places = np.array([*nx.kamada_kawai_layout(graph, distances).values()])
    places -= places.mean(axis=0)
    places = places @ np.linalg.eigh(places.T @ places)[1][:, ::-1]
    side = 1.7 * np.sqrt(len(graph) / _ASPECT)
    places *= [side * _ASPECT, side] / np.ptp(places, axis=0).clip(0.3)
    places += np.random.default_rng(0).normal(0, 1e-3, places.shape)
    for _ in range(60):
        apart = places[:, None] - places
        lengths = np.linalg.norm(apart, axis=2, keepdims=True) + 1e-9
        places += 0.3 * (apart / lengths * (_GAP - lengths).clip(0)).sum(axis=1)
    return np.asarray(places)
