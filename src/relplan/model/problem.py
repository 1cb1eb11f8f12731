"""A domain, an instance, and the two together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from relplan.model.expressions import Expression, Node

# A string is an object's name or an enum value.
Value = bool | int | float | str

PRIMITIVE_RANGES = ("bool", "int", "real")
# The goal atoms of a PDDL predicate are a non-fluent, whose name starts with this.
GOAL = "goal-"


class Kind(Enum):
    NON_FLUENT = "non-fluent"
    STATE = "state-fluent"
    ACTION = "action-fluent"
    INTERMEDIATE = "interm-fluent"
    DERIVED = "derived-fluent"
    OBSERVATION = "observ-fluent"


@dataclass(frozen=True)
class ObjectType(Node):
    """`parent` is None directly under `object`. An enum lists its `values`, each with its `@`."""

    name: str
    parent: str | None = None
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fluent(Node):
    """`range` is a primitive range or a type. With no default: false, 0 or the first object."""

    name: str
    kind: Kind
    parameters: tuple[str, ...]
    range: str
    default: Value | None = None


@dataclass(frozen=True)
class Cpf(Node):
    """Defines a state fluent's next value, or an intermediate, derived or observation fluent."""

    fluent: str
    variables: tuple[str, ...]
    body: Expression


@dataclass(frozen=True)
class Domain(Node):
    """Once checked, `cpfs` are in an order in which each reads only those before it.

    `state-action-constraints` are among the preconditions if they read an action, and else among
    the invariants. A `classical` domain comes from PDDL: it takes exactly one action a step, and
    its terminations are goals.
    """

    name: str
    types: tuple[ObjectType, ...]
    fluents: tuple[Fluent, ...]
    cpfs: tuple[Cpf, ...]
    reward: Expression
    preconditions: tuple[Expression, ...] = ()
    invariants: tuple[Expression, ...] = ()
    terminations: tuple[Expression, ...] = ()
    classical: bool = False

    @cached_property
    def fluent_named(self) -> dict[str, Fluent]:
        return {fluent.name: fluent for fluent in self.fluents}

    def fluents_of(self, *kinds: Kind) -> tuple[Fluent, ...]:
        return tuple(fluent for fluent in self.fluents if fluent.kind in kinds)


@dataclass(frozen=True)
class Fact(Node):
    fluent: str
    arguments: tuple[str, ...] = ()
    value: Value = True


@dataclass(frozen=True)
class Instance(Node):
    """`objects` lists each object under its own type only. No `max_actions` means no limit."""

    name: str
    domain: str
    objects: Mapping[str, tuple[str, ...]] = field(hash=False)
    non_fluents: tuple[Fact, ...] = ()
    initial_state: tuple[Fact, ...] = ()
    max_actions: int | None = None
    horizon: int = 40
    discount: float = 1.0
    terminations: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Problem:
    domain: Domain
    instance: Instance

    @cached_property
    def members(self) -> dict[str, tuple[str, ...]]:
        """Each type's objects or enum values, with those of its subtypes. `object` has all."""
        parents = {declared.name: declared.parent for declared in self.domain.types}
        members = {declared.name: [*declared.values] for declared in self.domain.types}
        members["object"] = []
        for name, objects in self.instance.objects.items():
            members["object"] += objects
            ancestor: str | None = name
            while ancestor is not None and ancestor != "object":
                members[ancestor] += objects
                ancestor = parents[ancestor]
        return {name: tuple(objects) for name, objects in members.items()}


def ground_name(fluent: str, arguments: tuple[str, ...]) -> str:
    """How facts and actions are shown to users: `running(c1)`."""
    return f"{fluent}({', '.join(arguments)})" if arguments else fluent


def setting_text(name: str, value: Value) -> str:
    """As an instance file has it: `running(c1)`, `~running(c1)` or `level(t1) = 2.5`."""
    if isinstance(value, bool):
        return name if value else f"~{name}"
    return f"{name} = {value:.10g}" if isinstance(value, float) else f"{name} = {value}"
