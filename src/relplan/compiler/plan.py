"""A routine as the emitter reads it: loops and arithmetic over numbered columns, with no names.

A *scope* is a list of variable bindings, and a *column* has one entry for each binding. An instance
supplies both as data, so one compiled plan serves every instance of a domain.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from relplan.model.expressions import Aggregator, Distribution, MatrixOperator, Operator

ROOT = 0  # the scope with one, empty, binding


@dataclass(frozen=True)
class Literal:
    value: bool | int | float


@dataclass(frozen=True)
class Entry:
    """A column's entry for the current binding of `scope`."""

    column: int
    scope: int
    kind: type[bool] | type[int] | type[float] = int


@dataclass(frozen=True)
class Lookup:
    """A column's entry at a computed place, such as an object that a fluent holds."""

    column: int
    place: Code
    kind: type[bool] | type[int] | type[float] = int


@dataclass(frozen=True)
class Load:
    slot: Code
    is_flag: bool
    is_count: bool = False  # it holds a whole number


@dataclass(frozen=True)
class Apply:
    operator: Operator
    operands: tuple[Code, ...]
    fault: int | None = None


@dataclass(frozen=True)
class Branch:
    condition: Code
    then: Code
    otherwise: Code


@dataclass(frozen=True)
class Cases:
    """With no `default`, a subject that matches no label is the `fault`."""

    subject: Code
    labels: tuple[Code, ...]
    results: tuple[Code, ...]
    default: Code | None
    fault: int | None


@dataclass(frozen=True)
class Loop:
    """The bindings of `scope` that extend the current one of `parent`. `starts` is in CSR form."""

    scope: int
    parent: int
    starts: int


@dataclass(frozen=True)
class Reduce:
    """`label` is the object that ARGMIN and ARGMAX give."""

    aggregator: Aggregator
    loop: Loop
    body: Code
    label: Code | None = None
    is_count: bool = False  # a sum of conditions


@dataclass(frozen=True)
class Defined:
    """The value, where NaN is the `fault`."""

    value: Code
    fault: int


@dataclass(frozen=True)
class Quiet:
    """The value, or NaN where it has a fault."""

    value: Code


@dataclass(frozen=True)
class Noise:
    """Random bits for the current binding of `scope`. `first` numbers its first binding's."""

    first: Entry
    scope: int


@dataclass(frozen=True)
class Table:
    """Flag slots from `first` that keep a probability for each binding and each small `count`."""

    SLOTS: ClassVar[int] = 2

    count: Code
    first: Entry
    scope: int


@dataclass(frozen=True)
class Sample:
    """`faults` has one number for each operand."""

    distribution: Distribution
    operands: tuple[Code, ...]
    noises: tuple[Noise, ...]
    faults: tuple[int, ...]
    table: Table | None = None


@dataclass(frozen=True)
class Pick:
    """A discrete draw among `labels`, or, with a `loop`, among its one label's values.

    The faults are a negative weight, and weights with a wrong total.
    """

    labels: tuple[Code, ...]
    weights: tuple[Code, ...]
    otherwise: Code | None
    loop: Loop | None
    normalised: bool
    noise: Noise
    faults: tuple[int, int]


Code = (
    Literal
    | Entry
    | Lookup
    | Load
    | Apply
    | Branch
    | Cases
    | Reduce
    | Defined
    | Quiet
    | Noise
    | Sample
    | Pick
)


@dataclass(frozen=True)
class Store:
    """Each binding's value goes to the next slot from `first`. Ended episodes get `kept`."""

    loop: Loop
    first: Entry
    is_flag: bool
    value: Code
    kept: Code | None = None


@dataclass(frozen=True)
class Require:
    loop: Loop
    value: Code
    fault: int


@dataclass(frozen=True)
class Transform:
    """Replaces the matrices in the slots from `first`, one slot for each binding of the loop."""

    operator: MatrixOperator
    loop: Loop
    first: Entry
    side: Entry


Statement = Store | Require | Transform


def children(code: Code) -> Iterator[Code]:
    for value in vars(code).values():
        inside = value if isinstance(value, tuple) else (value,)
        yield from (part for part in inside if isinstance(part, Code))


def parts(code: Code) -> Iterator[Code]:
    """The code and all inside it."""
    pending = [code]
    while pending:
        yield (current := pending.pop())
        pending.extend(children(current))


def varies(*codes: Code) -> bool:
    """Whether any of them is computed for each lane, and not once for all."""
    return any(
        isinstance(part, Load | Noise) or (isinstance(part, Reduce) and part.label is not None)
        for code in codes
        for part in parts(code)
    )


def has_fault(code: Code) -> bool:
    """Whether this code itself, apart from what is inside it, can fault."""
    if isinstance(code, Apply | Cases):
        return code.fault is not None
    return isinstance(code, Defined | Sample | Pick)
