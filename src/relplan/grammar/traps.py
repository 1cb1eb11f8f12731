"""Warnings about RDDL that is legal, but seldom means what its author thinks."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator

from relplan.grammar.document import Block
from relplan.grammar.domain_checks import reads
from relplan.grammar.expression_checks import as_subtraction
from relplan.grammar.faults import Faults
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Conditional,
    Constant,
    DiscreteDraw,
    Expression,
    FluentRef,
    Operation,
    Operator,
    Variable,
    children,
    walk,
)
from relplan.model.printer import PRECEDENCE
from relplan.model.problem import Domain, Kind
from relplan.model.ranges import COMPARISONS, LOGICAL, QUANTIFIERS

_SIGNS = frozenset({Operator.ADD, Operator.SUBTRACT})
# The operators that give another value inside an aggregation than after it.
_PLACE_MATTERS = {
    Aggregator.SUM: _SIGNS,
    Aggregator.PRODUCT: _SIGNS | {Operator.MULTIPLY, Operator.DIVIDE},
}
_ORDERINGS = COMPARISONS - {Operator.EQUAL, Operator.UNEQUAL}
_CONDITIONS = (
    "action-preconditions",
    "state-action-constraints",
    "state-invariants",
    "termination",
)


def warn_of_traps(block: Block, bracketed: Container[int], domain: Domain, faults: Faults) -> None:
    """`bracketed` has the identities of the block's expressions that are in brackets."""
    written = [definition.cpf.body for definition in block["cpfs"]]
    written += [each for section in ("reward", *_CONDITIONS) for each in block[section]]
    grouping = _Grouping(bracketed, faults)
    for expression in written:
        for node in walk(expression):
            grouping.inspect(node)
            _warn_of_constants(node, faults)
        _warn_of_hyphens(expression, domain, faults)


class _Grouping:
    def __init__(self, bracketed: Container[int], faults: Faults) -> None:
        self.bracketed, self.faults = bracketed, faults

    def inspect(self, node: Expression) -> None:
        if isinstance(node, Aggregation):
            self._aggregation(node, is_negated=False)
        if not isinstance(node, Operation):
            return
        last = node.operands[-1]
        if id(last) not in self.bracketed:
            if isinstance(last, Aggregation) and node.operator is Operator.NOT:
                self._aggregation(last, is_negated=True)
            if isinstance(last, Conditional) and node.operator in PRECEDENCE:
                self._conditional(last, PRECEDENCE[node.operator])
        first = self._open_infix(node.operands[0])
        if first and {first.operator, node.operator} <= _ORDERINGS:
            message = "this compares the truth of the comparison before it, as 0 or 1"
            self.faults.warn(message, node.at, "for a range, write 'a <= x ^ x <= b'")

    def _open_infix(self, node: Expression) -> Operation | None:
        if isinstance(node, Operation) and node.operator in PRECEDENCE:
            return None if id(node) in self.bracketed else node
        return None

    def _aggregation(self, node: Aggregation, is_negated: bool) -> None:
        body = self._open_infix(node.body)
        if body is None:
            return
        looks_closed = id(body.operands[0]) in self.bracketed
        if node.aggregator in QUANTIFIERS:
            inverts = body.operator in (Operator.IMPLIES, Operator.EQUIVALENT) and looks_closed
            matters = inverts or (is_negated and body.operator in LOGICAL)
        else:
            compares = body.operator in COMPARISONS and looks_closed
            matters = compares or body.operator in _PLACE_MATTERS.get(node.aggregator, ())
        bound = {parameter.name for parameter in node.parameters}
        # What reads the variable is clearly meant to be inside.
        if matters and bound.isdisjoint(_free_variables(body.operands[-1])):
            name = f"{node.aggregator.value}_"
            message = f"the body of {name} swallows the '{body.operator.value}' and what follows it"
            hint = f"to end it sooner write ({name}{{...}} ...), or else bracket the body"
            self.faults.warn(message, body.at, hint)

    def _conditional(self, node: Conditional, outer_level: int) -> None:
        while isinstance(node.otherwise, Conditional) and id(node.otherwise) not in self.bracketed:
            node = node.otherwise
        branch = self._open_infix(node.otherwise)
        if branch and PRECEDENCE[branch.operator] <= outer_level:
            message = f"the else branch swallows the '{branch.operator.value}' and what follows it"
            hint = "to end it sooner write (if ... else ...), or else bracket the branch"
            self.faults.warn(message, branch.at, hint)


def _free_variables(expression: Expression) -> Iterator[str]:
    pending = [(expression, frozenset[str]())]
    while pending:
        node, bound = pending.pop()
        if isinstance(node, Variable) and node.name not in bound:
            yield node.name
        if isinstance(node, Aggregation):
            bound |= {parameter.name for parameter in node.parameters}
        pending += [(child, bound) for child in children(node)]


def _warn_of_constants(node: Expression, faults: Faults) -> None:
    """These are faults only if a run reaches them, so here they are warnings."""
    match node:
        case FluentRef("Bernoulli", (Constant(chance),)) if not 0 <= chance <= 1:
            faults.warn(f"the probability of Bernoulli is {chance}, outside 0 to 1", node.at)
        case Operation(Operator.DIVIDE, (_, Constant(0))):
            faults.warn("this divides by zero", node.at)
        case DiscreteDraw(weights=weights, otherwise=None, normalised=True):
            known = [weight.value for weight in weights if isinstance(weight, Constant)]
            if len(known) == len(weights) and not math.isclose(sum(known), 1, abs_tol=1e-5):
                faults.warn(f"the weights of Discrete sum to {sum(known):g}, not 1", node.at)


def _warn_of_hyphens(expression: Expression, domain: Domain, faults: Faults) -> None:
    fluents = domain.fluent_named
    for node, fluent in reads(expression, domain):
        parts = None if fluent.range == "bool" else as_subtraction(node.name, fluents)
        if parts and not fluents[parts[0]].parameters:
            hint = f"to subtract, write '{' - '.join(parts)}'"
            faults.warn(f"'{node.name}' is one name, not a subtraction", node.at, hint)


def warn_of_idle_fluents(domain: Domain, endings: list[Expression], faults: Faults) -> None:
    """`endings` are the instances' own termination conditions."""

    def names_in(expression: Expression) -> set[str]:
        return {fluent.name for _, fluent in reads(expression, domain)}

    inputs = {cpf.fluent: names_in(cpf.body) - {cpf.fluent} for cpf in domain.cpfs}
    conditions = *domain.preconditions, *domain.invariants, *domain.terminations, *endings
    used = names_in(domain.reward).union(*inputs.values(), *map(names_in, conditions))
    outcomes = (fluent.name for fluent in domain.fluents_of(Kind.STATE, Kind.OBSERVATION))
    pending, effective = [*names_in(domain.reward), *outcomes], set()
    while pending:
        name = pending.pop()
        if name not in effective:
            effective.add(name)
            pending += inputs.get(name, ())
    for fluent in domain.fluents:
        if fluent.kind is Kind.ACTION and fluent.name not in effective:
            hint = "read it in a cpf or in the reward"
            faults.warn(f"the action {fluent.name} changes nothing", fluent.at, hint)
        elif fluent.name not in used and fluent.kind is not Kind.OBSERVATION:
            faults.warn(f"the {fluent.kind.value} {fluent.name} is never used", fluent.at)
