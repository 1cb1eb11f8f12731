"""An instance as a drawing: a grid or a graph, with its facts as marks and links."""

from __future__ import annotations

from typing import Any

import numpy as np

from relplan.dl.interpretation import Interpretation
from relplan.dl.sorts import GLOBAL, Sort
from relplan.dl.syntax import Atom, Basis, Relation
from relplan.mdp.interface import Floats, States
from relplan.report.layout import graph_layout, rows

# A relation with more links than this for each node would hide the rest.
_MOST_LINKS = 5


class Scene:
    """A node is a grid's cell, or an object that is not on one of its axes."""

    def __init__(self, world: Interpretation) -> None:
        self.world, sorts = world, world.sorts
        self.grid = next(
            (grid for grid in sorts.grids if len(grid) == 2 and world.size(grid)), None
        )
        axes = sorts.components(self.grid) if self.grid else ()
        enums = {(each.name,) for each in world.structure.vocabulary.types if each.values}
        acted_on = {(name,) for sort in sorts.of_action.values() for name in sort}
        objects = [s for s in sorts.all if len(s) == 1 and s not in (*axes, *(enums - acted_on))]
        self._first: dict[Sort, int] = {}
        self.names: list[str] = []
        for sort in [self.grid, *objects] if self.grid else objects:
            self._first[sort] = len(self.names)
            self.names += world.element_names(sort)
        self.marks: list[Atom] = [
            atom
            for atom in world.language.concepts.values()
            if atom.origin.basis is Basis.FLUENT and atom.sort in self._first
        ]

    def nodes(self, sort: Sort) -> list[list[int]]:
        """For each element: itself, its components, or the cells of a row or a column."""
        elements = range(self.world.size(sort))
        if sort in self._first:
            return [[self._first[sort] + element] for element in elements]
        found: list[list[int]] = [[] for _ in elements]
        if len(sort) > 1:
            parts = self.world.sorts.components(sort), self.world.component_elements(sort)
            for part, components in zip(*parts, strict=True):
                nodes = self.nodes(part)
                for element, component in enumerate(components.tolist()):
                    found[element] += nodes[component]
        elif self.grid and sort != GLOBAL and sort[0] in self.grid:
            along = self.world.component_elements(self.grid)[self.grid.index(sort[0])]
            for cell, element in enumerate(along.tolist()):
                found[element].append(cell)
        return found

    def to_json(self, states: States) -> dict[str, Any]:
        """`states` are the episode's, in order."""
        roles = [
            role
            for role in self.world.language.roles.values()
            if role.origin.basis is Basis.PARTS and {role.sort, role.target} <= {*self._first}
            if not (role.static and role.sort == role.target == self.grid)
        ]
        drawn, hidden, edges = [], [], set()
        for role in roles:
            frames = self._links(role, states)
            if max(map(len, frames)) > _MOST_LINKS * len(self.names):
                hidden.append(role.text)
            elif any(frames):
                drawn.append({"name": role.text, "frames": frames})
                edges |= {(source, target) for frame in frames for source, target in frame}
        places = self._places(sorted(edges), may_layer=all(role.static for role in roles))
        cells = self.world.size(self.grid) if self.grid else 0
        nodes = [
            {"name": name, "x": x, "y": y, "cell": index < cells}
            for index, (name, (x, y)) in enumerate(
                zip(self.names, places.round(3).tolist(), strict=True)
            )
        ]
        axes = self.world.sorts.components(self.grid) if self.grid else ()
        names = [self.world.element_names(axis) for axis in axes]
        return {"nodes": nodes, "links": drawn, "hidden": hidden, "axes": names}

    def _links(self, role: Relation, states: States) -> list[list[list[int]]]:
        """Pairs of nodes in each state, or once if they never change."""
        count = self.world.size(role.sort)
        if role.static:
            starts, targets = self.world.static_edges(role)
            present = np.ones((len(targets), 1), np.bool_)
        else:
            table = self.world.state_edges(role)
            starts, (targets, flags) = table[: count + 1], table[count + 1 :].reshape(-1, 2).T
            present = states.flags[flags]
        sources = np.arange(count).repeat(np.diff(starts))
        pairs = np.stack([sources + self._first[role.sort], targets + self._first[role.target]], 1)
        return [pairs[column].tolist() for column in present.T]

    def _places(self, edges: list[tuple[int, int]], may_layer: bool) -> Floats:
        if not self.grid:
            return graph_layout(len(self.names), edges, may_layer)
        cells = np.stack(self.world.component_elements(self.grid), axis=1)
        width, height = cells.max(axis=0) + 1
        beside = rows(len(self.names) - len(cells), int(height / 1.3))[:, ::-1]
        return np.vstack([cells, beside + np.array([width + 0.7, 0])])
