"""Preconditions, sorted by what it takes to keep them.

A *guard* says when one Boolean action may be taken, whatever else is, and a *bound* how large one
numeric action may be. The other clauses are *joint*: a *cap* can only be broken by adding choices,
so once broken it stays so, and a *demand* may be mended by them.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from relplan.compiler.bounds import NO_LIMIT, Bound, bounds_in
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
        actions = domain.fluents_of(Kind.ACTION)
        self._numeric = {fluent.name for fluent in actions if fluent.range in ("int", "real")}
        self._acting = self._affected_by({fluent.name for fluent in actions})
        self._choosing = self._affected_by({fluent.name for fluent in actions} - self._numeric)
        self.guard_clauses: dict[str, list[Clause]] = defaultdict(list)
        self._bounds: list[tuple[Clause, Bound]] = []
        self.joint: list[Clause] = []
        for precondition in domain.preconditions:
            for clause in self._split(Clause((), (), normalise(precondition), precondition)):
                self._file(clause)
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
        parameters, (excused,) = self._at_head(clause, action)
        return aggregate(Aggregator.FORALL, parameters, excused)

    def limit(self, fluent: Fluent, sign: int, static: bool) -> Expression:
        """The most that `sign` times a numeric action may be, over its `head_parameters`.

        With `static`, only by the bounds that read no state.
        """
        limits: list[Expression] = []
        for clause, bound in self._bounds:
            if (bound.action.name, bound.sign) == (fluent.name, sign):
                highest = bound.highest(whole=fluent.range == "int")
                parameters, (excused, value) = self._at_head(clause, bound.action, highest)
                limit = Conditional(excused, NO_LIMIT, value)
                if not static or self.is_static(limit):
                    limits.append(aggregate(Aggregator.MINIMUM, parameters, limit))
        return functools.reduce(lambda *pair: Operation(Operator.MIN, pair), limits or [NO_LIMIT])

    def is_static(self, expression: Expression) -> bool:
        """Whether it reads nothing but non-fluents and actions."""
        kinds = {self._domain.fluent_named[name].kind for name in fluents_read(expression)}
        return kinds <= {Kind.NON_FLUENT, Kind.ACTION}

    def _at_head(
        self, clause: Clause, action: FluentRef, *more: Expression
    ) -> tuple[list[Parameter], list[Expression]]:
        """Restate a clause for the action's `head_parameters`.

        Gives the parameters left over, and whether the clause is beside the point, then `more`.
        """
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
        excused = combine(Operator.OR, (*mismatches, *clause.excuses))
        restated = [rename_shadows(part, names) for part in (excused, *more)]
        return [Parameter(*pair) for pair in remaining.items()], restated

    def _affected_by(self, actions: set[str]) -> set[str]:
        """These actions, and the intermediate fluents that depend on them."""
        affected = set(actions)
        for cpf in self._domain.cpfs:
            is_intermediate = self._domain.fluent_named[cpf.fluent].kind is Kind.INTERMEDIATE
            if is_intermediate and affected & fluents_read(cpf.body):
                affected.add(cpf.fluent)
        return affected

    def _file(self, clause: Clause) -> None:
        # Parameters that were bound after an excuse may share a name with a variable inside it.
        names = {name: name for name, _ in clause.parameters}
        clause = replace(clause, excuses=tuple(rename_shadows(e, names) for e in clause.excuses))
        match clause.condition:
            case Operation(Operator.NOT, (FluentRef(name, arguments),)) if self._is_switch(name):
                if not any(map(self.reads_action, arguments)):
                    self.guard_clauses[name].append(clause)
                    return
        found = bounds_in(clause.condition, self.reads_action)
        bounds = [bound for bound in found if bound.action.name in self._numeric]
        self._bounds += [(clause, bound) for bound in bounds]
        if not any(bound.exact for bound in bounds):
            self.joint.append(clause)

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

        match push_negation(clause.condition):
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
                case Aggregation(Aggregator.SUM, _, body):
                    return is_nonnegative(body)
                case Operation(Operator.ADD | Operator.MULTIPLY, parts):
                    return all(map(is_nonnegative, parts))
                case Aggregation(quantifier):
                    return quantifier in _OTHER_QUANTIFIER
            return isinstance(operand, Operation) and operand.operator in _TRUTH_VALUED

        match expression:
            case _ if self._choosing.isdisjoint(fluents_read(expression)):
                return set()
            case FluentRef(name, arguments) if self._is_switch(name) and not of(*arguments):
                return {1}
            case Operation(Operator.AND | Operator.OR | Operator.ADD, operands):
                return of(*operands)
            case Operation(Operator.MULTIPLY, operands) if all(map(is_nonnegative, operands)):
                return of(*operands)
            case Operation(Operator.EQUAL, (total, Constant(0))) if is_nonnegative(total):
                return of(total, sign=-1)
            case Conditional(test, then, otherwise) if not of(test):
                return of(then, otherwise)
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


def push_negation(expression: Expression) -> Expression:
    """Move a negation at the top one level down, where that can be done."""
    match expression:
        case Operation(Operator.NOT, (Operation(Operator.NOT, (inner,)),)):
            return push_negation(inner)
        case Operation(Operator.NOT, (Operation(operator, operands),)) if operator in _OPPOSITE:
            if operator in (Operator.AND, Operator.OR):
                operands = tuple(map(negation, operands))
            return Operation(_OPPOSITE[operator], operands, at=expression.at)
        case Operation(Operator.NOT, (Aggregation(quantifier, parameters, body),)) if (
            quantifier in _OTHER_QUANTIFIER
        ):
            return Aggregation(_OTHER_QUANTIFIER[quantifier], parameters, negation(body))
    return expression
