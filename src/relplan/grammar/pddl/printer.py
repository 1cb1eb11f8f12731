"""A classical problem as PDDL text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable

import numpy as np

from relplan.grammar.pddl.domain import PddlDomain
from relplan.grammar.pddl.names import HAS_GOAL_FORMULA, NEGATED_GOAL, ROOT_TYPE, TOTAL_COST
from relplan.model.expressions import (
    Aggregation,
    Constant,
    Expression,
    FluentRef,
    ObjectName,
    Operation,
    Operator,
    Variable,
)
from relplan.model.problem import GOAL, Fact, Problem

_CONNECTIVES = {
    Operator.AND: "and",
    Operator.OR: "or",
    Operator.NOT: "not",
    Operator.IMPLIES: "imply",
    Operator.EQUAL: "=",
}


def print_pddl_problem(problem: Problem) -> str:
    """The horizon is left out, as PDDL has none."""
    domain, instance = problem.domain, problem.instance
    constants = dict(domain.constants) if isinstance(domain, PddlDomain) else {}
    has_costs = isinstance(domain, PddlDomain) and domain.has_costs
    objects = []
    # Untyped objects come last, or they would take the type of those after them.
    for type_name in sorted(instance.objects, key=ROOT_TYPE.__eq__):
        if names := " ".join(name for name in instance.objects[type_name] if name not in constants):
            typed = names if type_name == ROOT_TYPE else f"{names} - {type_name}"
            objects += textwrap.wrap(typed, 96, break_long_words=False, break_on_hyphens=False)
    start = [f"(= ({TOTAL_COST}) 0)"] if has_costs else []
    goal = []
    for fact in (*instance.non_fluents, *instance.initial_state):
        if not isinstance(fact.value, bool):
            start.append(
                f"(= {_atom(fact)} {np.format_float_positional(float(fact.value), trim='-')})"
            )
        elif not fact.value or fact.fluent == HAS_GOAL_FORMULA:
            continue
        elif fact.fluent.startswith(NEGATED_GOAL):
            goal.append(f"(not {_atom(fact, NEGATED_GOAL)})")
        elif fact.fluent.startswith(GOAL):
            goal.append(_atom(fact, GOAL))
        else:
            start.append(_atom(fact))
    for termination in instance.terminations:
        # The reader joins the test of the goal's literals with the rest of the goal.
        assert isinstance(termination, Operation)
        goal.append(_formula(termination.operands[-1]))
    lines = [
        f"(define (problem {re.sub('[^A-Za-z0-9_.-]', '-', instance.name)})",
        f"  (:domain {domain.name})",
        _section(":objects", objects) + ")",
        _section(":init", start) + ")",
        _section(":goal (and", goal) + "))",
        *([f"  (:metric minimize ({TOTAL_COST}))"] if has_costs else []),
    ]
    return "\n".join(lines).lower() + ")\n"


def _section(opening: str, lines: Iterable[str]) -> str:
    return "\n    ".join([f"  ({opening}", *lines])


def _listed(*words: str) -> str:
    return f"({' '.join(words)})"


def _atom(fact: Fact, prefix: str = "") -> str:
    return _listed(fact.fluent.removeprefix(prefix), *fact.arguments)


def _formula(expression: Expression) -> str:
    match expression:
        case Constant(value):
            return "(and)" if value else "(or)"
        case Variable(name) | ObjectName(name):
            return name
        case FluentRef(name, arguments):
            return _listed(name, *map(_formula, arguments))
        case Operation(operator, operands):
            return _listed(_CONNECTIVES[operator], *map(_formula, operands))
    assert isinstance(expression, Aggregation)
    variables = _listed(*(f"{name} - {type_name}" for name, type_name in expression.parameters))
    return _listed(expression.aggregator.value, variables, _formula(expression.body))
