"""The relational view of an MDP: which objects, facts and actions its arrays stand for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from relplan.mdp.interface import Floats, Indices
from relplan.model.problem import Domain, Fluent, Kind, ObjectType


@dataclass(frozen=True)
class Vocabulary:
    """What all instances of a domain share, and what a policy belongs to.

    It has the types, and the non-fluents, state fluents and action fluents without their defaults.
    """

    types: tuple[ObjectType, ...]
    fluents: tuple[Fluent, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "types": [[each.name, each.parent, each.values] for each in self.types],
            "fluents": [[f.name, f.kind.value, f.parameters, f.range] for f in self.fluents],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        types = (
            ObjectType(name, parent, tuple(values)) for name, parent, values in stored["types"]
        )
        fluents = (
            Fluent(name, Kind(kind), tuple(parameters), value_range)
            for name, kind, parameters, value_range in stored["fluents"]
        )
        return cls(tuple(types), tuple(fluents))


def vocabulary_of(domain: Domain) -> Vocabulary:
    """Sorted by name, so that the order of declarations does not matter."""
    visible = domain.fluents_of(Kind.NON_FLUENT, Kind.STATE, Kind.ACTION)
    types = (replace(declared, at=None) for declared in domain.types)
    fluents = (replace(fluent, at=None, default=None) for fluent in visible)
    return Vocabulary(
        tuple(sorted(types, key=lambda declared: declared.name)),
        tuple(sorted(fluents, key=lambda fluent: fluent.name)),
    )


@dataclass(frozen=True, eq=False)
class StaticTable:
    """A non-fluent, as the tuples whose value is not the default."""

    arguments: Indices  # [tuples, arity] objects
    values: Floats  # [tuples]; a Boolean is 0 or 1, and an object is its index
    default: float


@dataclass(frozen=True, eq=False)
class StateTable:
    """A state fluent. Tuple i is row `first_row + i` of `flags` if Boolean, else of `numbers`.

    Tuples that are left out are always false.
    """

    arguments: Indices  # [tuples, arity] objects
    first_row: int


@dataclass(frozen=True, eq=False)
class ActionTable:
    """The choices of a Boolean or object-valued action fluent that can be legal and matter.

    An object-valued action has its value as one more, last, argument.
    """

    arguments: Indices  # [tuples, arity] objects
    choices: Indices  # [tuples]


@dataclass(frozen=True, eq=False)
class Structure:
    """One instance. Objects and enum values are indices into `objects`."""

    vocabulary: Vocabulary
    objects: tuple[str, ...]
    members: Mapping[str, Indices]  # each type's objects, with those of its subtypes
    static: Mapping[str, StaticTable]
    state: Mapping[str, StateTable]
    actions: Mapping[str, ActionTable]
