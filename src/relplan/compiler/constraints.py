"""Preconditions, sorted by what it takes to keep them.

A *guard* says when one Boolean action may be taken, whatever else is. A *cap* can only be broken by
adding choices, so once broken it stays so. A *demand* is any other clause: choices may mend it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from relplan.compiler.passes import (
    RENAMED,
    aggregate,
    combine,
    fluents_read,
    negation,
    normalise,
    rename_shadows,
)
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Conditional,
    Constant,
    Expression,
    FluentRef,
    Operation,
    Operator,
    Parameter,
    Variable,
)
from relplan.model.problem import Domain, Fluent, Kind

_OPPOSITE = {
    Operator.AT_MOST: Operator.GREATER,
    Operator.LESS: Operator.AT_LEAST,
    Operator.EQUAL: Operator.UNEQUAL,
    Operator.AND: Operator.OR,
}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}
_OTHER_QUANTIFIER = {Aggregator.EXISTS: Aggregator.FORALL, Aggregator.FORALL: Aggregator.EXISTS}


@dataclass(frozen=True)
class Clause:
    """For all `parameters`: one of the `excuses`, which read no action, or the `condition`."""

    parameters: tuple[Parameter, ...]
    excuses: tuple[Expression, ...]
    condition: Expression
    precondition: Expression  # as the author wrote it

    def formula(self) -> Expression:
        body = combine(Operator.OR, (*self.excuses, self.condition))
        return aggregate(Aggregator.FORALL, self.parameters, body)


def head_parameters(fluent: Fluent) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(f"{RENAMED}head{place}", name) for place, name in enumerate(fluent.parameters)
    )


class Constraints:
    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._acting = {fluent.name for fluent in domain.fluents_of(Kind.ACTION)}
        for cpf in domain.cpfs:
            is_intermediate = domain.fluent_named[cpf.fluent].kind is Kind.INTERMEDIATE
            if is_intermediate and self.reads_action(cpf.body):
                self._acting.add(cpf.fluent)
        self.guard_clauses: dict[str, list[Clause]] = defaultdict(list)
        self.joint: list[Clause] = []
        for precondition in domain.preconditions:
            for clause in self._split(Clause((), (), normalise(precondition), precondition)):
                match clause.condition:
                    case Operation(Operator.NOT, (FluentRef(name),)) if self._is_switch(name):
                        self.guard_clauses[name].append(clause)
                    case _:
                        self.joint.append(clause)
        self.read_jointly = {name for c in self.joint for name in fluents_read(c.condition)}
        self.guards = {
            name: combine(Operator.AND, map(self.guard, clauses))
            for name, clauses in self.guard_clauses.items()
        }

    def reads_action(self, expression: Expression) -> bool:
        return not self._acting.isdisjoint(fluents_read(expression))

    def guard(self, clause: Clause) -> Expression:
        """A guard clause as a condition on the action's `head_parameters`."""
        assert isinstance(clause.condition, Operation)
        action = clause.condition.operands[0]
        assert isinstance(action, FluentRef)
        heads = head_parameters(self._domain.fluent_named[action.name])
        remaining = dict(clause.parameters)
        names = {name: name for name in (*remaining, *dict(heads))}
        mismatches: list[Expression] = []
        for head, argument in zip(heads, action.arguments, strict=True):
            if isinstance(argument, Variable) and remaining.get(argument.name) == head.type:
                names[argument.name] = head.name
                del remaining[argument.name]
            else:
                mismatches.append(Operation(Operator.UNEQUAL, (Variable(head.name), argument)))
        body = rename_shadows(combine(Operator.OR, (*mismatches, *clause.excuses)), names)
        return aggregate(Aggregator.FORALL, (Parameter(*pair) for pair in remaining.items()), body)

    def caps_and_demands(self, nonnegative: Collection[str]) -> tuple[list[Clause], list[Clause]]:
        """`nonnegative` names the non-fluents that have no negative value in this instance."""
        caps: list[Clause] = []
        demands: list[Clause] = []
        for clause in self.joint:
            can_mend = 1 in self._trends(clause.condition, nonnegative)
            (demands if can_mend else caps).append(clause)
        return caps, demands

    def _is_switch(self, name: str) -> bool:
        fluent = self._domain.fluent_named[name]
        return fluent.kind is Kind.ACTION and fluent.range == "bool" and not fluent.default

    def _split(self, clause: Clause) -> Iterator[Clause]:
        def part(condition: Expression, **changes: object) -> Iterator[Clause]:
            return self._split(replace(clause, condition=condition, **changes))  # type: ignore[arg-type]

        match _push_negation(clause.condition):
            case Operation(Operator.AND, operands):
                for operand in operands:
                    yield from part(operand)
            case Aggregation(Aggregator.FORALL, parameters, body):
                yield from part(body, parameters=(*clause.parameters, *parameters))
            case Operation(Operator.OR, operands) if sum(map(self.reads_action, operands)) == 1:
                *excuses, acting = sorted(operands, key=self.reads_action)
                yield from part(acting, excuses=(*clause.excuses, *excuses))
            case Conditional(test, then, otherwise) if not self.reads_action(test):
                yield from part(then, excuses=(*clause.excuses, negation(test)))
                yield from part(otherwise, excuses=(*clause.excuses, test))
            case Operation(Operator.EQUAL, pair) if any(map(self._is_arithmetic, pair)):
                yield from part(Operation(Operator.AT_MOST, pair))
                yield from part(Operation(Operator.AT_LEAST, pair))
            case Constant(True):
                pass
            case condition:
                yield replace(clause, condition=condition)

    def _is_arithmetic(self, expression: Expression) -> bool:
        match expression:
            case FluentRef(name):
                return self._domain.fluent_named[name].range in ("int", "real")
            case Constant() | Operation() | Aggregation(Aggregator.SUM):
                return True
        return False

    def _trends(self, expression: Expression, nonnegative: Collection[str]) -> set[int]:
        """Whether adding a choice can raise the expression (1), lower it (-1), or both."""

        def of(*operands: Expression, sign: int = 1) -> set[int]:
            return {sign * trend for part in operands for trend in self._trends(part, nonnegative)}

        def is_nonnegative(operand: Expression) -> bool:
            match operand:
                case Constant(value):
                    return value >= 0
                case FluentRef(name):
                    return name in nonnegative or self._domain.fluent_named[name].range == "bool"
            return isinstance(operand, Operation) and operand.operator in _TRUTH_VALUED

        match expression:
            case _ if not self.reads_action(expression):
                return set()
            case FluentRef(name, arguments) if self._is_switch(name) and not of(*arguments):
                return {1}
            case Operation(Operator.AND | Operator.OR | Operator.ADD, operands):
                return of(*operands)
            case Operation(Operator.MULTIPLY, operands) if all(map(is_nonnegative, operands)):
                return of(*operands)
            case Operation(Operator.NOT | Operator.NEGATE, operands):
                return of(*operands, sign=-1)
            case Operation(
                Operator.SUBTRACT | Operator.GREATER | Operator.AT_LEAST, (high, low)
            ) | Operation(Operator.LESS | Operator.AT_MOST, (low, high)):
                return of(high) | of(low, sign=-1)
            case Aggregation(Aggregator.SUM | Aggregator.EXISTS | Aggregator.FORALL, _, body):
                return of(body)
        return {1, -1}


_TRUTH_VALUED = {*_OPPOSITE, Operator.NOT, Operator.EQUIVALENT}


def shortfall(clause: Clause) -> Expression:
    """How far a clause is from holding: 0 if it holds. It gives a search a slope to follow."""

    def gap(condition: Expression) -> Expression:
        match _push_negation(condition):
            case Operation(Operator.AND, operands):
                return combine(Operator.ADD, map(gap, operands))
            case Aggregation(Aggregator.FORALL, parameters, body):
                return Aggregation(Aggregator.SUM, parameters, gap(body))
            case Operation(Operator.AT_LEAST | Operator.GREATER, (high, low)) | Operation(
                Operator.AT_MOST | Operator.LESS, (low, high)
            ):
                distance = Operation(Operator.SUBTRACT, (low, high))
                penalty = Operation(Operator.ADD, (Constant(1), distance))
                return Conditional(condition, Constant(0), penalty)
        return negation(condition)

    body = Conditional(combine(Operator.OR, clause.excuses), Constant(0), gap(clause.condition))
    return aggregate(Aggregator.SUM, clause.parameters, body)


def _push_negation(expression: Expression) -> Expression:
    """Move a negation at the top one level down, where that can be done."""
    match expression:
        case Operation(Operator.NOT, (Operation(Operator.NOT, (inner,)),)):
            return _push_negation(inner)
        case Operation(Operator.NOT, (Operation(operator, operands),)) if operator in _OPPOSITE:
            if operator in (Operator.AND, Operator.OR):
                operands = tuple(map(negation, operands))
            return Operation(_OPPOSITE[operator], operands, at=expression.at)
        case Operation(Operator.NOT, (Aggregation(quantifier, parameters, body),)) if (
            quantifier in _OTHER_QUANTIFIER
        ):
            return Aggregation(_OTHER_QUANTIFIER[quantifier], parameters, negation(body))
    return expression
