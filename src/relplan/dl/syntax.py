"""Concepts, roles and numbers, as frozen trees whose `str` parses back.

A `Concept` has a bit for each element of its sort, and a `Number` a value. Either one on the sort
GLOBAL is a global feature. A `Role` leads from its sort to its `target`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import ClassVar, Literal, NamedTuple, TypeVar, dataclass_transform

from relplan.diagnostics import RelplanError
from relplan.dl.sorts import GLOBAL, Sort, sort_name
from relplan.model.notebook import html_table

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, eq_default=False)
def node(cls: Class) -> Class:
    return dataclass(frozen=True, eq=False, repr=False)(cls)  # type: ignore[return-value]


class ValueKind(StrEnum):
    BIT = "bit"
    COUNT = "count"
    DISTANCE = "distance"  # inf where unreachable, except in `Distance`
    NUMBER = "number"


class Term:
    """`complexity` counts constructors and names. No state changes a `static` term."""

    text: str
    sort: Sort
    complexity: int
    static: bool
    operands: tuple[Term, ...]
    # How the text holds together: an operand looser than its place allows gets brackets.
    shape: ClassVar[Literal["closed", "prefix", "infix"]] = "closed"

    def _define(self, text: str, sort: Sort, *operands: Term, **more: object) -> None:
        complexity, static = 1, True
        for operand in operands:
            complexity += operand.complexity
            static &= operand.static
        vars(self).update(
            {"complexity": complexity, "static": static, **more},
            text=text,
            sort=sort,
            operands=operands,
        )

    @property
    def closed(self) -> str:
        return self.text if self.shape == "closed" else f"({self.text})"

    @property
    def side(self) -> str:
        return f"({self.text})" if self.shape == "infix" else self.text

    def walk(self) -> Iterator[Term]:
        """This term and all those inside it."""
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.text}>"

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        same_class = isinstance(other, Term) and type(other) is type(self)
        return same_class and (self.text, self.sort) == (other.text, other.sort)  # type: ignore[attr-defined]

    def _repr_html_(self) -> str:
        row = self.complexity, sort_name(self.sort), self.text
        return html_table(("complexity", "sort", "expression"), [row])


class Concept(Term):
    kind = ValueKind.BIT


class Number(Term):
    kind: ValueKind


class Role(Term):
    target: Sort


Feature = Concept | Number


def _agree(term: Term, found: Sort, wanted: Sort) -> None:
    if found != wanted:
        sorts = f"{sort_name(found)} where {sort_name(wanted)} is needed"
        raise RelplanError(f"'{term}' has the sort {sorts}")


class Basis(Enum):
    FLUENT = auto()  # `name`; with `value`, where it has that enum value
    CHOSEN = auto()  # the arguments of the action `name` that were already chosen this step
    EVERY = auto()  # the whole sort
    TYPE = auto()  # the subtype `name`, or its enum `value`
    PARTS = auto()  # the predicate `name`, from part `places[0]` to part `places[1]`
    ARGUMENT = auto()  # from a tuple to its component `places[0]`
    LIFTED = auto()  # the predicate `name`, moving a grid's component `places[0]`
    ADJACENT = auto()  # the union of the static roles within a sort
    SAME = auto()  # identity


class Origin(NamedTuple):
    """What a name stands for."""

    basis: Basis
    name: str = ""
    value: str = ""
    places: tuple[int, ...] = ()


@node
class Primitive(Term):
    """A name. `Language` makes them all."""

    text: str
    sort: Sort
    static: bool
    origin: Origin

    def __post_init__(self) -> None:
        self._define(self.text, self.sort, static=self.static)


@node
class Atom(Primitive, Concept):
    pass


@node
class Quantity(Primitive, Number):
    kind = ValueKind.NUMBER


@node
class Relation(Primitive, Role):
    target: Sort

    @property
    def place(self) -> int:
        """For a role to a tuple's component: which one, from 1."""
        return self.origin.places[0] + 1


@node
class Not(Concept):
    concept: Concept
    shape = "prefix"

    def __post_init__(self) -> None:
        self._define(f"not {self.concept.closed}", self.concept.sort, self.concept)


Connective = Literal["and", "or", "but not"]


@node
class Combination(Concept):
    connective: Connective
    left: Concept
    right: Concept
    shape = "infix"

    def __post_init__(self) -> None:
        _agree(self.right, self.right.sort, self.left.sort)
        text = f"{self.left.side} {self.connective} {self.right.side}"
        self._define(text, self.left.sort, self.left, self.right)


@node
class Quantified(Concept):
    quantifier: Literal["exists", "forall"]
    role: Role
    concept: Concept
    shape = "prefix"

    def __post_init__(self) -> None:
        _agree(self.concept, self.concept.sort, self.role.target)
        text = f"{self.quantifier} {self.role.closed}.{self.concept.closed}"
        self._define(text, self.role.sort, self.role, self.concept)


@node
class Bounded(Concept):
    """A number restriction."""

    bound: Literal["exactly", "at least", "at most"]
    count: int
    role: Role
    concept: Concept
    shape = "prefix"

    def __post_init__(self) -> None:
        _agree(self.concept, self.concept.sort, self.role.target)
        text = f"{self.bound} {self.count} {self.role.closed}.{self.concept.closed}"
        self._define(text, self.role.sort, self.role, self.concept)


@node
class Comparison(Concept):
    """Elements whose `left` successors are the same as, or among, their `right` ones."""

    operator: Literal["=", "<="]
    left: Role
    right: Role
    shape = "infix"

    def __post_init__(self) -> None:
        _agree(self.right, self.right.sort, self.left.sort)
        _agree(self.right, self.right.target, self.left.target)
        text = f"{self.left.side} {self.operator} {self.right.side}"
        self._define(text, self.left.sort, self.left, self.right)


@node
class Holds(Concept):
    """Tuples in which `role` leads from one component to another, each given by its role."""

    role: Role
    first: Relation
    second: Relation

    def __post_init__(self) -> None:
        _agree(self.role, self.role.sort, self.first.target)
        _agree(self.role, self.role.target, self.second.target)
        places = f"{self.first.place}, {self.second.place}"
        text = f"holds[{sort_name(self.first.sort)}]({self.role}, {places})"
        self._define(text, self.first.sort, self.role)


@node
class Inverse(Role):
    role: Role

    def __post_init__(self) -> None:
        self._define(f"inverse({self.role})", self.role.target, self.role, target=self.role.sort)


@node
class RoleCombination(Role):
    connective: Connective
    left: Role
    right: Role
    shape = "infix"

    def __post_init__(self) -> None:
        _agree(self.right, self.right.sort, self.left.sort)
        _agree(self.right, self.right.target, self.left.target)
        text = f"{self.left.side} {self.connective} {self.right.side}"
        self._define(text, self.left.sort, self.left, self.right, target=self.left.target)


@node
class Composition(Role):
    left: Role
    right: Role

    def __post_init__(self) -> None:
        _agree(self.right, self.right.sort, self.left.target)
        text = f"compose({self.left}, {self.right})"
        self._define(text, self.left.sort, self.left, self.right, target=self.right.target)


@node
class Restriction(Role):
    """The steps of `role` that end in `concept`."""

    role: Role
    concept: Concept

    def __post_init__(self) -> None:
        _agree(self.concept, self.concept.sort, self.role.target)
        text = f"restrict({self.role}, {self.concept})"
        self._define(text, self.role.sort, self.role, self.concept, target=self.role.target)


@node
class Towards(Role):
    """The steps of `role` that start a shortest path to `concept`, however long that is."""

    role: Role
    concept: Concept

    def __post_init__(self) -> None:
        _agree(self.role, self.role.target, self.role.sort)
        _agree(self.concept, self.concept.sort, self.role.target)
        text = f"towards({self.role}, {self.concept})"
        self._define(text, self.role.sort, self.role, self.concept, target=self.role.target)


@node
class Closure(Role):
    """One or more steps, or with `*` none or more."""

    operator: Literal["+", "*"]
    role: Role

    def __post_init__(self) -> None:
        _agree(self.role, self.role.target, self.role.sort)
        text = self.role.closed + self.operator
        self._define(text, self.role.sort, self.role, target=self.role.sort)


@node
class Count(Number):
    role: Role
    concept: Concept
    kind = ValueKind.COUNT
    shape = "prefix"

    def __post_init__(self) -> None:
        _agree(self.concept, self.concept.sort, self.role.target)
        text = f"#{self.role.closed}.{self.concept.closed}"
        self._define(text, self.role.sort, self.role, self.concept)


@node
class Aggregate(Number):
    """Over no successors, `sum` and `mean` are 0 and `min` is inf."""

    operator: Literal["sum", "mean", "min"]
    role: Role
    number: Number
    shape = "prefix"

    def __post_init__(self) -> None:
        _agree(self.number, self.number.sort, self.role.target)
        text = f"{self.operator} {self.role.closed}.{self.number.closed}"
        kind = ValueKind.DISTANCE if self.number.kind is ValueKind.DISTANCE else ValueKind.NUMBER
        self._define(text, self.role.sort, self.role, self.number, kind=kind)


@node
class Nearest(Number):
    """Each element's fewest steps to a member of `concept`; inf if it can reach none."""

    role: Role
    concept: Concept
    kind = ValueKind.DISTANCE

    def __post_init__(self) -> None:
        _agree(self.role, self.role.target, self.role.sort)
        _agree(self.concept, self.concept.sort, self.role.target)
        text = f"distance({self.role}, {self.concept})"
        self._define(text, self.role.sort, self.role, self.concept)


@node
class Size(Number):
    """A concept's value in the paper, so it has the concept's complexity."""

    concept: Concept
    kind = ValueKind.COUNT

    def __post_init__(self) -> None:
        complexity = self.concept.complexity
        self._define(f"count({self.concept})", GLOBAL, self.concept, complexity=complexity)


@node
class Distance(Number):
    """The fewest steps from `start` to `concept`; the number of objects if there is no way."""

    start: Concept
    role: Role
    concept: Concept
    kind = ValueKind.DISTANCE

    def __post_init__(self) -> None:
        _agree(self.role, self.role.target, self.role.sort)
        _agree(self.start, self.start.sort, self.role.sort)
        _agree(self.concept, self.concept.sort, self.role.target)
        text = f"distance({self.start}, {self.role}, {self.concept})"
        self._define(text, GLOBAL, self.start, self.role, self.concept)
