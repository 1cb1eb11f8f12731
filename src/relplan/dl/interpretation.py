"""One instance as arrays: the elements of each sort, and what each primitive denotes on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relplan.dl.language import language_of
from relplan.dl.sorts import GLOBAL, Sort
from relplan.dl.syntax import Atom, Basis, Origin, Relation
from relplan.mdp.interface import Bools, Floats, Indices
from relplan.mdp.structure import Structure
from relplan.model.problem import PRIMITIVE_RANGES, Fluent, Kind

Integers = NDArray[np.integer]
ABSENT = -1
# A function of an `Interpretation`, and its further arguments.
Recipe = tuple[Callable[..., Any], tuple[Any, ...]]


class Edges(NamedTuple):
    """Compressed rows: element x leads to `targets[starts[x] : starts[x + 1]]`."""

    starts: Integers
    targets: Integers


class Interpretation:
    """Elements are numbered within their sort, in the order of their objects' indices."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.language = language_of(structure.vocabulary)
        self.sorts = self.language.sorts
        self._elements: dict[Sort, tuple[Indices, NDArray[np.uint64]]] = {}
        self._made: dict[Recipe, Any] = {}

    def make(self, recipe: Recipe) -> Any:
        if recipe not in self._made:
            self._made[recipe] = recipe[0](self, *recipe[1])
        return self._made[recipe]

    def state_shape(self) -> tuple[int, int]:
        """How many rows of flags and of numbers the state fluents reach."""
        rows = [0, 0]
        for name, table in self.structure.state.items():
            numeric = self.language.fluents[name].range != "bool"
            rows[numeric] = max(rows[numeric], table.first_row + len(table.arguments))
        return rows[0], rows[1]

    def elements(self, sort: Sort) -> Indices:
        """[elements, places] objects. A tuple sort has those that a fact or an action mentions."""
        return self._keyed_elements(sort)[0]

    def size(self, sort: Sort) -> int:
        return len(self.elements(sort))

    def element_names(self, sort: Sort) -> list[str]:
        names = [[self.structure.objects[i] for i in row] for row in self.elements(sort).tolist()]
        return [row[0] if len(row) == 1 else f"({', '.join(row)})" for row in names]

    def find(self, sort: Sort, tuples: Integers) -> Integers:
        """The element that each of [tuples, places] is, or ABSENT."""
        known, keys = self._keyed_elements(sort)[1], self._keys(tuples)
        if not len(known):
            return np.full(len(keys), ABSENT)
        found = np.minimum(known.searchsorted(keys), len(known) - 1)
        return np.where(known[found] == keys, found, ABSENT)

    def component_elements(self, sort: Sort) -> tuple[Integers, ...]:
        """For each of `sorts.components(sort)`, [elements]: the component, within its own sort."""
        tuples = self.elements(sort)
        return tuple(self.find(sort[place], tuples[:, place]) for place in self.sorts.places(sort))

    def action_elements(self, action: str) -> Integers:
        """The element of `sorts.of_action[action]` for each of the action's `choices`."""
        return self.find(self.sorts.of_action[action], self._mentioned(action))

    def choice_elements(self, action: str) -> Integers:
        """`action_elements` indexed by choice, as far as the action's last choice."""
        if action not in self.structure.actions:
            return np.zeros(0, np.int32)
        choices = self.structure.actions[action].choices
        elements = np.full(choices.max(initial=0) + 1, ABSENT)
        elements[choices] = self.action_elements(action)
        return elements

    def object_elements(self, sort: Sort) -> Integers:
        return self.find(sort, np.arange(len(self.structure.objects))[:, None])

    def state_rows(self, name: str) -> Integers:
        """The row of a state fluent for each element of its sort, or ABSENT."""
        sort, table = self.sorts.signature(self.language.fluents[name]), self.structure.state[name]
        rows = np.full(self.size(sort), ABSENT)
        rows[self.find(sort, table.arguments)] = table.first_row + np.arange(len(table.arguments))
        return rows

    def static_values(self, name: str) -> Floats:
        """A non-fluent on each element of its sort. Outside its own types: 0, or no object."""
        fluent, table = self.language.fluents[name], self.structure.static[name]
        sort = self.sorts.signature(fluent)
        values = np.full(self.size(sort), float(table.default))
        for place, parameter in enumerate(fluent.parameters):
            if parameter != sort[place]:
                outside = ~np.isin(self.elements(sort)[:, place], self.structure.members[parameter])
                values[outside] = 0 if fluent.range in PRIMITIVE_RANGES else ABSENT
        found = self.find(sort, table.arguments)
        values[found[found != ABSENT]] = table.values[found != ABSENT]
        return values

    def object_index(self, type_name: str, value: str) -> list[int]:
        members = self.structure.members[type_name].tolist()
        return [index for index in members if self.structure.objects[index] == value]

    def unreachable(self, sort: Sort) -> list[int]:
        """The number of objects, or of cells if a path could be longer than that."""
        return [max(len(self.structure.objects), self.size(sort))]

    def members(self, atom: Atom) -> Bools:
        """A concept that names a sort, a type, an enum value or a Boolean non-fluent."""
        basis, name, value, _ = atom.origin
        if basis is Basis.FLUENT:
            return np.not_equal(self.static_values(name), 0)
        if basis is Basis.EVERY:
            return np.ones(self.size(atom.sort), np.bool_)
        objects = self.object_index(name, value) if value else self.structure.members[name]
        return np.isin(self.elements(atom.sort)[:, 0], objects)

    def everything(self, sort: Sort) -> Edges:
        """The role from GLOBAL to each element."""
        return Edges(np.array([0, self.size(sort)]), np.arange(self.size(sort)))

    def identity(self, sort: Sort) -> Edges:
        return Edges(np.arange(self.size(sort) + 1), np.arange(self.size(sort)))

    def static_edges(self, role: Relation) -> Edges:
        if role.origin.basis is Basis.ARGUMENT:
            targets = self.component_elements(role.sort)[role.origin.places[0]]
            return Edges(np.arange(len(targets) + 1), targets)
        lifted = role.origin.basis is Basis.LIFTED
        sources, targets = self._lifted(role) if lifted else self._pairs(role.origin)
        width = max(1, self.size(role.target))
        sources, targets = np.divmod(np.unique(sources * width + targets), width)
        return Edges(sources.searchsorted(np.arange(self.size(role.sort) + 1)), targets)

    def state_edges(self, role: Relation) -> Integers:
        """A state predicate's possible steps: its starts, then (target, row of flags) pairs."""
        sources, targets = self._pairs(role.origin)
        order = sources.argsort(kind="stable")
        starts = sources[order].searchsorted(np.arange(self.size(role.sort) + 1))
        rows = self.structure.state[role.origin.name].first_row + order
        return np.concatenate([starts, np.stack([targets[order], rows], axis=1).ravel()])

    def _pairs(self, origin: Origin) -> tuple[Integers, Integers]:
        sort = self.sorts.signature(self.language.fluents[origin.name])
        places, tuples = self.sorts.places(sort), self._mentioned(origin.name)
        source, target = (self.find(sort[places[i]], tuples[:, places[i]]) for i in origin.places)
        return source, target

    def _lifted(self, role: Relation) -> tuple[Integers, Integers]:
        steps, cells = self._mentioned(role.origin.name), self.elements(role.sort)
        steps, place = steps[steps[:, 0].argsort()], role.origin.places[0]
        first = steps[:, 0].searchsorted(cells[:, place])
        degrees = steps[:, 0].searchsorted(cells[:, place], "right") - first
        sources = np.arange(len(cells)).repeat(degrees)
        taken = np.arange(len(sources)) + (first + degrees - degrees.cumsum())[sources]
        moved = cells[sources]
        moved[:, place] = steps[taken, 1]
        targets = self.find(role.sort, moved)
        return sources[targets != ABSENT], targets[targets != ABSENT]

    def _mentioned(self, name: str) -> Indices:
        """The tuples of a fluent that can matter. For a static predicate, the true ones."""
        fluent = self.language.fluents[name]
        if fluent.kind is Kind.STATE:
            return self.structure.state[name].arguments
        if fluent.kind is Kind.ACTION:
            if name in self.structure.actions:
                return self.structure.actions[name].arguments
            return np.zeros((0, len(self.sorts.signature(fluent))), np.int32)
        table = self.structure.static[name]
        if fluent.range not in PRIMITIVE_RANGES:
            return self._product(fluent)
        if fluent.range != "bool":
            return table.arguments
        if not table.default:
            return table.arguments.compress(table.values != 0, axis=0)
        tuples = self._product(fluent)
        false = np.isin(self._keys(tuples), self._keys(table.arguments[table.values == 0]))
        return tuples.compress(~false, axis=0)

    def _product(self, fluent: Fluent) -> Indices:
        axes = [self.structure.members[parameter] for parameter in fluent.parameters]
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))

    def _keys(self, tuples: Integers) -> NDArray[np.uint64]:
        """Tuples as numerals. Past 64 bits they wrap into a hash, which an odd base keeps sound."""
        keys = np.zeros(len(tuples), np.uint64)
        for column in tuples.T.astype(np.uint64):
            keys = keys * np.uint64(len(self.structure.objects) | 1) + column
        return keys

    def _keyed_elements(self, sort: Sort) -> tuple[Indices, NDArray[np.uint64]]:
        if sort not in self._elements:
            if sort == GLOBAL:
                tuples = np.zeros((1, 0), np.int32)
            elif len(sort) == 1:
                tuples = self.structure.members[sort[0]][:, None]
            else:
                tuples = np.concatenate(self._occurrences(sort))
            keys, first = np.unique(self._keys(tuples), return_index=True)
            self._elements[sort] = tuples[first], keys
        return self._elements[sort]

    def _occurrences(self, sort: Sort) -> list[Indices]:
        found = [np.zeros((0, len(sort)), np.int32)]
        for name, fluent in self.language.fluents.items():
            signature = self.sorts.signature(fluent)
            if signature == sort:
                if fluent.kind is Kind.ACTION or self.sorts.lives_on_sort(fluent):
                    found.append(self._mentioned(name))
            elif sort in self.sorts.grids:
                places = (at for at in self.sorts.split(signature) if signature[at] == sort)
                found += [self._mentioned(name)[:, place] for place in places]
        return found
