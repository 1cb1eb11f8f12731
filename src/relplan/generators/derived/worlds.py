"""Instances as tables of numbered objects, the form in which structure is found and copied.

A *sort* is a set of interchangeable objects: a type, a kind within an untyped PDDL domain, or one
object that the domain names. A fluent splits into one *relation* for each combination of sorts.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from relplan.model.expressions import Expression, ObjectName, walk
from relplan.model.problem import (
    GOAL,
    PRIMITIVE_RANGES,
    Domain,
    Fact,
    Instance,
    Kind,
    Problem,
    Value,
)

Row = tuple[int, ...]
Table = dict[Row, Value]


class CannotResizeError(Exception):
    """The examples have a structure that new instances would not keep. The message says which."""


class Relation(NamedTuple):
    """An object-valued fluent has its value as one more, last, argument."""

    fluent: str
    sorts: tuple[str, ...]


@dataclass
class World:
    counts: dict[str, int]
    # Tables hold what differs from the default, and every number that was stated.
    tables: defaultdict[Relation, Table] = field(default_factory=lambda: defaultdict(dict))

    def renumber(self, sort: str, order: Sequence[int]) -> None:
        """Make `order[i]` object i."""
        place = {old: new for new, old in enumerate(order)}
        for relation, table in self.tables.items():
            moved = [name == sort for name in relation.sorts]
            self.tables[relation] = {
                tuple(place[a] if move else a for a, move in zip(row, moved, strict=True)): value
                for row, value in table.items()
            }


def project(row: Row, positions: Iterable[int]) -> Row:
    return tuple([row[position] for position in positions])


def expressions_of(domain: Domain) -> tuple[Expression, ...]:
    conditions = (*domain.preconditions, *domain.invariants, *domain.terminations)
    return (*(cpf.body for cpf in domain.cpfs), domain.reward, *conditions)


class Schema:
    """The sorts and relations of some examples, and the way between instances and worlds."""

    def __init__(self, examples: Sequence[Problem]) -> None:
        self.domain = domain = examples[0].domain
        self.types = {declared.name: declared.name for declared in domain.types if declared.values}
        # The sorts whose objects the domain itself names.
        self.named = {each.name: each.values for each in domain.types if each.values}
        grouped = [self._group(example) for example in examples]
        self.names: dict[str, tuple[str, ...]] = {}
        for groups in grouped:
            for sort, objects in groups.items():
                # Examples that name the same objects number them alike.
                if set(self.names.setdefault(sort, objects)) == set(objects):
                    groups[sort] = self.names[sort]
        self.worlds = [self._encode(*pair) for pair in zip(examples, grouped, strict=True)]
        order = {fluent.name: index for index, fluent in enumerate(domain.fluents)}
        found = {relation for world in self.worlds for relation in world.tables}
        self.relations = sorted(found, key=lambda each: (order[each.fluent], each.sorts))

    def is_goal(self, relation: Relation) -> bool:
        return self.domain.classical and relation.fluent.startswith(GOAL)

    def is_static(self, relation: Relation) -> bool:
        static = self.domain.fluent_named[relation.fluent].kind is Kind.NON_FLUENT
        return static and not self.is_goal(relation)

    def is_numeric(self, relation: Relation) -> bool:
        return self.domain.fluent_named[relation.fluent].range in ("int", "real")

    def _group(self, example: Problem) -> dict[str, tuple[str, ...]]:
        domain, instance = example.domain, example.instance
        expressions = (*expressions_of(domain), *instance.terminations)
        named: set[Value | None] = {fluent.default for fluent in domain.fluents}
        named |= {n.name for each in expressions for n in walk(each) if isinstance(n, ObjectName)}
        kinds = defaultdict(set)
        for fact in instance.non_fluents if domain.classical else ():
            is_kind = domain.fluent_named[fact.fluent].range == "bool" and len(fact.arguments) == 1
            if is_kind and not fact.fluent.startswith(GOAL):
                kinds[fact.arguments[0]].add(fact.fluent)
        groups = defaultdict(list)
        for type_name, objects in instance.objects.items():
            has_kinds = all(kinds[name] or name in named for name in objects)
            for name in objects:
                sort = "-".join(sorted(kinds[name])) if has_kinds else type_name
                if name in named:
                    sort = f"${name}"
                    self.named[sort] = (name,)
                if self.types.setdefault(sort, type_name) != type_name:
                    sort = f"{sort}-{type_name}"
                    self.types[sort] = type_name
                groups[sort].append(name)
        enums = {each.name: each.values for each in domain.types if each.values}
        return enums | {sort: tuple(objects) for sort, objects in groups.items()}

    def _encode(self, example: Problem, groups: dict[str, tuple[str, ...]]) -> World:
        place = {name: (sort, i) for sort, names in groups.items() for i, name in enumerate(names)}
        world = World({sort: len(groups.get(sort, ())) for sort in self.types})
        for fact in (*example.instance.non_fluents, *example.instance.initial_state):
            fluent = self.domain.fluent_named[fact.fluent]
            arguments, value = fact.arguments, fact.value
            if fluent.range == "bool" and bool(value) == bool(fluent.default):
                continue
            if fluent.range not in PRIMITIVE_RANGES:
                arguments, value = (*arguments, str(value)), True
            relation = Relation(fact.fluent, tuple(place[name][0] for name in arguments))
            world.tables[relation][tuple(place[name][1] for name in arguments)] = value
        return world

    def decode(self, world: World, kept: Iterable[str], like: Instance) -> Instance:
        """The instance of a world. Objects of the `kept` sorts have their names in the examples."""
        names = {sort: self.names[sort][: world.counts[sort]] for sort in kept}
        taken = {name for objects in names.values() for name in objects}
        taken |= self.domain.fluent_named.keys() | self.types.keys()
        objects: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
        for sort, count in world.counts.items():
            if sort not in names:
                prefix = re.sub(r"[\d_-]+$", "", sort)
                while taken & {*(new := [f"{prefix}{i + 1}" for i in range(count)])}:
                    prefix += "x"
                names[sort] = tuple(new)
                taken.update(new)
            if count and not names[sort][0].startswith("@"):
                objects[self.types[sort]] += names[sort]
        facts: dict[Kind, list[Fact]] = {Kind.NON_FLUENT: [], Kind.STATE: []}
        for relation in self.relations:
            fluent = self.domain.fluent_named[relation.fluent]
            columns = [names[sort] for sort in relation.sorts]
            for row, value in sorted(world.tables[relation].items()):
                arguments = tuple([column[a] for column, a in zip(columns, row, strict=True)])
                if fluent.range not in PRIMITIVE_RANGES:
                    arguments, value = arguments[:-1], arguments[-1]
                facts[fluent.kind].append(Fact(fluent.name, arguments, value))
        return replace(
            like,
            objects=dict(objects),
            non_fluents=tuple(facts[Kind.NON_FLUENT]),
            initial_state=tuple(facts[Kind.STATE]),
            at=None,
        )
