"""How far a clause is from holding, which gives a search for legal actions a slope to follow."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from relplan.compiler.constraints import Clause, push_negation
from relplan.compiler.passes import aggregate, combine, negation
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Conditional,
    Constant,
    Expression,
    Operation,
    Operator,
    Variable,
)


def shortfall(clauses: Sequence[Clause]) -> Expression:
    """0 if all the clauses hold, and else at least 1."""
    sums = (aggregate(Aggregator.SUM, clause.parameters, _excused(clause)) for clause in clauses)
    return combine(Operator.ADD, sums)


def fingerprint(clauses: Sequence[Clause]) -> Expression:
    """The shortfall with a weight for each ground clause: it changes when the fault moves."""
    sums = []
    for number, clause in enumerate(clauses):
        terms = (
            Operation(Operator.MULTIPLY, (Constant(math.pi**-place), Variable(name)))
            for place, (name, _) in enumerate(clause.parameters)
        )
        weight = combine(Operator.ADD, (Constant(math.log(number + 2)), *terms))
        body = Operation(Operator.MULTIPLY, (_excused(clause), weight))
        sums.append(aggregate(Aggregator.SUM, clause.parameters, body))
    return combine(Operator.ADD, sums)


def _excused(clause: Clause) -> Expression:
    return Conditional(combine(Operator.OR, clause.excuses), Constant(0), _gap(clause.condition))


def _gap(condition: Expression) -> Expression:
    match push_negation(condition):
        case Operation(Operator.AND, operands):
            return combine(Operator.ADD, map(_gap, operands))
        case Operation(Operator.OR, operands):
            gaps = map(_gap, operands)
            least = functools.reduce(lambda *pair: Operation(Operator.MIN, pair), gaps)
            return Conditional(condition, Constant(0), least)
        case Aggregation(Aggregator.FORALL, parameters, body):
            return Aggregation(Aggregator.SUM, parameters, _gap(body))
        case Operation(Operator.AT_LEAST | Operator.GREATER, (high, low)) | Operation(
            Operator.AT_MOST | Operator.LESS, (low, high)
        ):
            distance = Operation(Operator.SUBTRACT, (low, high))
            penalty = Operation(Operator.ADD, (Constant(1), distance))
            return Conditional(condition, Constant(0), penalty)
    return negation(condition)
