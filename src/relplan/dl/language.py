"""The primitive concepts, roles and numbers of a vocabulary, and their names."""

from __future__ import annotations

import functools
import re
from itertools import combinations

from relplan.dl.sorts import GLOBAL, Sort, Sorts, is_map, sort_name
from relplan.dl.syntax import Atom, Basis, Origin, Quantity, Relation
from relplan.mdp.structure import Vocabulary
from relplan.model.problem import Fluent, Kind

KEYWORDS = frozenset(
    ("not", "and", "or", "but", "exists", "forall", "exactly", "sum", "mean", "min")
) | {"inverse", "compose", "restrict", "count", "distance"}


def quoted(name: str) -> str:
    """A user's name as features spell it: in quotes if it would read as something else."""
    plain = re.fullmatch(r"[^\W\d][\w-]*", name) and name not in KEYWORDS
    return name if plain else f'"{name}"'


class Language:
    """What features over one vocabulary are built from. Get it with `language_of`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.sorts = Sorts(vocabulary)
        self.fluents = {fluent.name: fluent for fluent in vocabulary.fluents}
        self.concepts: dict[str, Atom] = {}
        self.numbers: dict[str, Quantity] = {}
        self.roles: dict[str, Relation] = {}
        self.every: dict[Sort, Atom] = {}
        self.same: dict[Sort, Relation] = {}
        self.arguments: dict[Sort, list[Relation]] = {}
        self._enums = {declared.name: declared.values for declared in vocabulary.types}

        for sort in self.sorts.all:
            self._add_sort(sort)
        self._add_types()
        for fluent in vocabulary.fluents:
            if fluent.kind is not Kind.ACTION:
                self._add_fluent(fluent)
        for action, sort in self.sorts.of_action.items():
            self._concept(f"chosen[{action}]", sort, False, Origin(Basis.CHOSEN, action))
        for grid in self.sorts.grids:
            self._add_lifted(grid)
        for sort in self.sorts.all:
            if len(self.moves(sort)) > 1:
                self._role(f"adjacent[{sort_name(sort)}]", sort, sort, True, Origin(Basis.ADJACENT))

    def moves(self, sort: Sort) -> list[Relation]:
        """The static roles within a sort."""
        return [
            role
            for role in self.roles.values()
            if role.sort == role.target == sort
            and role.origin.basis in (Basis.PARTS, Basis.LIFTED)
            and is_map(self.fluents[role.origin.name])
        ]

    def _concept(self, text: str, sort: Sort, static: bool, origin: Origin) -> Atom:
        return self.concepts.setdefault(text, Atom(text, sort, static, origin))

    def _role(self, text: str, sort: Sort, target: Sort, static: bool, origin: Origin) -> Relation:
        return self.roles.setdefault(text, Relation(text, sort, static, origin, target))

    def _type_text(self, name: str) -> str:
        return f"all[{name}]" if name in self.fluents else quoted(name)

    def _add_sort(self, sort: Sort) -> None:
        name = sort_name(sort)
        text = self._type_text(name) if len(sort) == 1 else f"all[{name}]"
        self.every[sort] = self._concept(text, sort, True, Origin(Basis.EVERY))
        self.same[sort] = self._role(f"same[{name}]", sort, sort, True, Origin(Basis.SAME))
        self.arguments[sort] = [
            self._role(f"arg{i + 1}[{name}]", sort, part, True, Origin(Basis.ARGUMENT, places=(i,)))
            for i, part in enumerate(self.sorts.components(sort))
        ]

    def _add_types(self) -> None:
        for declared in self.vocabulary.types:
            name, sort = declared.name, (self.sorts.root[declared.name],)
            if sort != (name,):
                self._concept(self._type_text(name), sort, True, Origin(Basis.TYPE, name))
            for value in declared.values:
                self._concept(f"is[{name},{value}]", sort, True, Origin(Basis.TYPE, name, value))

    def _add_fluent(self, fluent: Fluent) -> None:
        text, sort = quoted(fluent.name), self.sorts.signature(fluent)
        static, origin = fluent.kind is Kind.NON_FLUENT, Origin(Basis.FLUENT, fluent.name)
        if fluent.range in ("int", "real"):
            self.numbers[text] = Quantity(text, sort, static, origin)
        elif fluent.range != "bool":
            for value in self._enums.get(fluent.range, ()):
                self._concept(f"{text}[{value}]", sort, static, origin._replace(value=value))
            target = (self.sorts.root[fluent.range],)
            if sort == GLOBAL:
                self._concept(text, target, static, origin)
            else:
                self._role(text, sort, target, static, origin)
        else:
            if self.sorts.lives_on_sort(fluent):
                self._concept(text, sort, static, origin)
            parts = self.sorts.components(sort)
            for i, j in combinations(range(len(parts)), 2):
                name = text if len(parts) == 2 else f"{text}[{i + 1},{j + 1}]"
                pair = Origin(Basis.PARTS, fluent.name, places=(i, j))
                self._role(name, parts[i], parts[j], static, pair)

    def _add_lifted(self, grid: Sort) -> None:
        for place, axis in enumerate(grid):
            moving = sort_name((*grid[:place], "*", *grid[place + 1 :]))
            for fluent in self.vocabulary.fluents:
                on_axis = fluent.range == "bool" and self.sorts.signature(fluent) == (axis, axis)
                if on_axis and is_map(fluent):
                    origin = Origin(Basis.LIFTED, fluent.name, places=(place,))
                    self._role(f"{quoted(fluent.name)}[{moving}]", grid, grid, True, origin)


@functools.lru_cache(maxsize=64)
def language_of(vocabulary: Vocabulary) -> Language:
    return Language(vocabulary)
