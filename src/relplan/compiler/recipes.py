"""How to make a plan's scopes and columns from an instance, and what to say at each fault."""

from __future__ import annotations

from dataclasses import dataclass

from relplan.compiler.support import Support, Term
from relplan.diagnostics import Location
from relplan.model.expressions import Expression, Parameter


@dataclass(frozen=True)
class Extension:
    """The bindings of `parent`, each with the supported values of more variables."""

    parent: int
    parameters: tuple[Parameter, ...]
    support: Support


@dataclass(frozen=True)
class TuplesOf:
    fluent: str
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Projection:
    """The distinct values that some variables take in `source`."""

    source: int
    variables: tuple[str, ...]


@dataclass(frozen=True)
class Matrices:
    """Each binding of a projection with each row and each column."""

    projection: int
    row: Parameter
    column: Parameter
    at: Location | None


Scope = Extension | TuplesOf | Projection | Matrices


@dataclass(frozen=True)
class Starts:
    scope: int


@dataclass(frozen=True)
class ObjectsOf:
    scope: int
    term: Term


@dataclass(frozen=True)
class StaticValues:
    scope: int
    fluent: str
    arguments: tuple[Term, ...]


@dataclass(frozen=True)
class Slots:
    """Where a fluent's tuples are. An argument that is None is added at run time.

    For a non-fluent these are places in its `AllValues`.
    """

    scope: int
    fluent: str
    primed: bool
    arguments: tuple[Term | None, ...]


@dataclass(frozen=True)
class Strides:
    """What each object adds to a slot as the fluent's argument at `place`."""

    fluent: str
    place: int


@dataclass(frozen=True)
class AllValues:
    fluent: str


@dataclass(frozen=True)
class FirstSlot:
    fluent: str
    primed: bool


@dataclass(frozen=True)
class Area:
    """Slots past the layout's, `width` for each binding of `scope`. Its column is the first."""

    number: int
    scope: int
    is_flag: bool
    is_output: bool = False
    width: int = 1


@dataclass(frozen=True)
class AreaSlots:
    """For each binding of a projection's source, its slot in the projection's area."""

    area: Area


@dataclass(frozen=True)
class MatrixSlots:
    """For each binding of `scope`, its entry in an area of matrices, or else its matrix's first."""

    area: Area
    scope: int
    is_entry: bool


@dataclass(frozen=True)
class Side:
    """The number of rows in each matrix of `scope`."""

    scope: int


@dataclass(frozen=True)
class FirstNoise:
    scope: int
    site: int


Column = (
    Starts
    | ObjectsOf
    | StaticValues
    | Slots
    | Strides
    | AllValues
    | FirstSlot
    | Area
    | AreaSlots
    | MatrixSlots
    | Side
    | FirstNoise
)


@dataclass(frozen=True)
class Subject:
    """What a statement computes, for messages: a fluent with its variables, or `the reward`."""

    name: str
    variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fault:
    """`cause` is our own text, and may have a `{value}` field."""

    cause: str
    at: Location | None
    scope: int
    subject: Subject
    condition: Expression | None = None  # what is broken, if it is a rule that the author states
