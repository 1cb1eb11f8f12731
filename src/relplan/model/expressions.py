"""Expression trees. Equality and hashing ignore locations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from relplan.diagnostics import Location


class Operator(Enum):
    """Operators and built-in functions, by their RDDL spelling."""

    EQUIVALENT = "<=>"
    IMPLIES = "=>"
    OR = "|"
    AND = "^"
    NOT = "~"
    EQUAL = "=="
    UNEQUAL = "~="
    LESS = "<"
    AT_MOST = "<="
    GREATER = ">"
    AT_LEAST = ">="
    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    NEGATE = "unary -"
    ABS = "abs"
    SGN = "sgn"
    ROUND = "round"
    FLOOR = "floor"
    CEIL = "ceil"
    COS = "cos"
    SIN = "sin"
    TAN = "tan"
    ACOS = "acos"
    ASIN = "asin"
    ATAN = "atan"
    COSH = "cosh"
    SINH = "sinh"
    TANH = "tanh"
    EXP = "exp"
    LN = "ln"
    SQRT = "sqrt"
    LNGAMMA = "lngamma"
    GAMMA = "gamma"
    DIV = "div"
    MOD = "mod"
    FMOD = "fmod"
    MIN = "min"
    MAX = "max"
    POW = "pow"
    LOG = "log"
    HYPOT = "hypot"


class Aggregator(Enum):
    """What may stand before `_{?x : type}`."""

    EXISTS = "exists"
    FORALL = "forall"
    SUM = "sum"
    PRODUCT = "prod"
    AVERAGE = "avg"
    MINIMUM = "min"
    MAXIMUM = "max"
    ARGMIN = "argmin"
    ARGMAX = "argmax"
    DISCRETE = "Discrete"
    UNNORMALISED_DISCRETE = "UnnormDiscrete"


class Distribution(Enum):
    KRON_DELTA = "KronDelta"
    DIRAC_DELTA = "DiracDelta"
    BERNOULLI = "Bernoulli"
    UNIFORM = "Uniform"
    NORMAL = "Normal"
    EXPONENTIAL = "Exponential"
    WEIBULL = "Weibull"
    GAMMA = "Gamma"
    POISSON = "Poisson"
    BINOMIAL = "Binomial"
    NEGATIVE_BINOMIAL = "NegativeBinomial"
    BETA = "Beta"
    GEOMETRIC = "Geometric"
    PARETO = "Pareto"
    STUDENT = "Student"
    GUMBEL = "Gumbel"
    LAPLACE = "Laplace"
    CAUCHY = "Cauchy"
    GOMPERTZ = "Gompertz"
    CHI_SQUARE = "ChiSquare"
    KUMARASWAMY = "Kumaraswamy"


class MatrixOperator(Enum):
    DETERMINANT = "det"
    INVERSE = "inverse"
    PSEUDO_INVERSE = "pinverse"
    CHOLESKY = "cholesky"


class Parameter(NamedTuple):
    """A typed variable. Its name includes the question mark."""

    name: str
    type: str


@dataclass(frozen=True)
class Node:
    at: Location | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Constant(Node):
    value: bool | int | float


@dataclass(frozen=True)
class Variable(Node):
    name: str


@dataclass(frozen=True)
class ObjectName(Node):
    """An object (`c1`, with no `$`) or an enum value (`@early`, with its `@`)."""

    name: str


@dataclass(frozen=True)
class FluentRef(Node):
    name: str
    arguments: tuple[Expression, ...] = ()
    primed: bool = False


@dataclass(frozen=True)
class Operation(Node):
    """AND, OR, ADD and MULTIPLY take two or more operands, folded from the left."""

    operator: Operator
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Conditional(Node):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Switch(Node):
    """`results[i]` is the value where `subject` equals `labels[i]`."""

    subject: Expression
    labels: tuple[Expression, ...]
    results: tuple[Expression, ...]
    default: Expression | None = None


@dataclass(frozen=True)
class Aggregation(Node):
    """ARGMIN, ARGMAX and the two DISCRETEs bind one variable, and give an object."""

    aggregator: Aggregator
    parameters: tuple[Parameter, ...]
    body: Expression


@dataclass(frozen=True)
class Draw(Node):
    distribution: Distribution
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class DiscreteDraw(Node):
    """`Discrete(type, label : weight, ...)`. The label `otherwise` takes the weight that's left."""

    type: str
    labels: tuple[ObjectName, ...]
    weights: tuple[Expression, ...]
    otherwise: ObjectName | None = None
    normalised: bool = True


@dataclass(frozen=True)
class MatrixOperation(Node):
    """DETERMINANT binds `row` and `column`. For the others they are variables already in scope."""

    operator: MatrixOperator
    row: Parameter
    column: Parameter
    body: Expression


Expression = (
    Constant
    | Variable
    | ObjectName
    | FluentRef
    | Operation
    | Conditional
    | Switch
    | Aggregation
    | Draw
    | DiscreteDraw
    | MatrixOperation
)

_CHILD_FIELDS: dict[type, tuple[str, ...]] = {
    FluentRef: ("arguments",),
    Operation: ("operands",),
    Conditional: ("condition", "then", "otherwise"),
    Switch: ("subject", "labels", "results", "default"),
    Aggregation: ("body",),
    Draw: ("operands",),
    DiscreteDraw: ("weights",),
    MatrixOperation: ("body",),
}


def children(expression: Expression) -> Iterator[Expression]:
    for name in _CHILD_FIELDS.get(type(expression), ()):
        child = getattr(expression, name)
        if isinstance(child, tuple):
            yield from child
        elif child is not None:
            yield child


def map_children(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    changed = {}
    for name in _CHILD_FIELDS.get(type(expression), ()):
        child = getattr(expression, name)
        if child is not None:
            changed[name] = tuple(map(change, child)) if isinstance(child, tuple) else change(child)
    return replace(expression, **changed) if changed else expression  # type: ignore[arg-type]


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and everything inside it, parents first."""
    pending = [expression]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(list(children(node))))
