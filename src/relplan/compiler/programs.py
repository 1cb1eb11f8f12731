"""The routines that a domain needs, each made when it is first used."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from relplan.compiler.constraints import head_parameters
from relplan.compiler.lowering import Lowering
from relplan.compiler.passes import combine, fluents_read, in_next_state, normalise
from relplan.compiler.routine import Program
from relplan.compiler.schema import Schema
from relplan.compiler.slopes import fingerprint, shortfall
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Constant,
    Expression,
    FluentRef,
    Operation,
    Operator,
    Parameter,
)
from relplan.model.problem import Domain, Kind


class Output(NamedTuple):
    """Rows of a routine's result: one for each tuple of the fluent `over`, or of the types."""

    name: str
    body: Expression  # normalised
    is_flag: bool
    parameters: tuple[Parameter, ...] = ()
    over: str | None = None


class Programs:
    def __init__(self, domain: Domain, terminations: Sequence[Expression]) -> None:
        self.schema = Schema(domain)
        self._domain = domain
        self._ending = combine(Operator.OR, map(normalise, (*domain.terminations, *terminations)))
        self._joint: dict[frozenset[str], Program] = {}

    @cached_property
    def step(self) -> Program:
        domain = self._domain
        reward, ending = normalise(domain.reward), in_next_state(self._ending, domain)
        static = {fluent.name for fluent in domain.fluents_of(Kind.NON_FLUENT)}
        invariants = [
            in_next_state(normalise(invariant), domain)
            for invariant in domain.invariants
            if not fluents_read(invariant) <= static
        ]
        carried = domain.fluents_of(Kind.STATE, Kind.OBSERVATION)
        results = (FluentRef(fluent.name, primed=True) for fluent in carried)
        lowering = self._lowering([*results, reward, ending, *invariants])
        lowering.output("the reward", reward, flag=False)
        lowering.output("the termination", ending, flag=True)
        for invariant in invariants:
            kept = _unless(ending, invariant)
            lowering.require("the new state", kept, "this invariant is broken", kept.at, invariant)
        return Program(lowering, advances=True)

    @cached_property
    def start(self) -> Program | None:
        """Checks the invariants, and outputs whether the episode is over before it starts."""
        invariants = [normalise(invariant) for invariant in self._domain.invariants]
        if not invariants and self._ending == Constant(False):
            return None
        lowering = self._lowering([*invariants, self._ending])
        for invariant in invariants:
            lowering.require("the start state", invariant, "this invariant is broken", invariant.at)
        lowering.output("the termination", self._ending, flag=True)
        return Program(lowering)

    @cached_property
    def preconditions(self) -> Program:
        """Faults at the first precondition that an action breaks."""
        conditions = [normalise(precondition) for precondition in self._domain.preconditions]
        lowering = self._lowering(conditions)
        for condition, written in zip(conditions, self._domain.preconditions, strict=True):
            lowering.require("the action", condition, "this precondition is broken", written.at)
        return Program(lowering)

    @cached_property
    def permitted(self) -> Program:
        """Outputs whether all the preconditions hold."""
        holding = combine(Operator.AND, map(normalise, self._domain.preconditions))
        return self.computing([Output("the preconditions", holding, True)])

    @cached_property
    def shortfall(self) -> Program:
        """Outputs how far the joint clauses are from holding."""
        missing = shortfall(self.schema.constraints.joint)
        return self.computing([Output("the preconditions", missing, False)])

    @cached_property
    def bounds(self) -> Program:
        """Outputs each numeric action's lowest value, negated, and then each one's highest."""
        return self._bounds(static=False)

    @cached_property
    def static_bounds(self) -> Program:
        return self._bounds(static=True)

    @cached_property
    def guards(self) -> Program:
        """Outputs a flag for NOTHING and for each choice of a Boolean action."""
        outputs = [Output("the guard", Constant(True), True)]
        for fluent in self._domain.fluents_of(Kind.ACTION):
            if fluent.range == "bool":
                guard = self.schema.constraints.guards.get(fluent.name, Constant(True))
                outputs.append(
                    Output(fluent.name, guard, True, head_parameters(fluent), fluent.name)
                )
        return self.computing(outputs)

    def joint(self, nonnegative: frozenset[str]) -> Program:
        """Outputs whether the caps hold, then the demands' shortfall and its fingerprint."""
        if nonnegative not in self._joint:
            caps, demands = self.schema.constraints.caps_and_demands(nonnegative)
            holding = combine(Operator.AND, (clause.formula() for clause in caps))
            name = "the preconditions"
            slopes = (Output(name, slope(demands), False) for slope in (shortfall, fingerprint))
            outputs = Output(name, holding, True), *slopes
            self._joint[nonnegative] = self.computing(outputs)
        return self._joint[nonnegative]

    def computing(self, outputs: Sequence[Output]) -> Program:
        lowering = self._lowering(output.body for output in outputs)
        for output in outputs:
            lowering.output(*output)
        return Program(lowering)

    def _bounds(self, static: bool) -> Program:
        numeric = [f for f in self._domain.fluents_of(Kind.ACTION) if f.range in ("int", "real")]
        limit = self.schema.constraints.limit
        return self.computing(
            [
                Output(f.name, limit(f, sign, static), False, head_parameters(f), f.name)
                for sign in (-1, 1)
                for f in numeric
            ]
        )

    def _lowering(self, expressions: Iterable[Expression]) -> Lowering:
        lowering = Lowering(self.schema)
        for assignment in self.schema.needed_by(expressions):
            lowering.assign(assignment)
        return lowering


def _unless(ending: Expression, invariant: Expression) -> Expression:
    """Authors end episodes on leaving the invariants' bounds, so a final state may break them."""
    if ending == Constant(False):
        return invariant
    if isinstance(invariant, Aggregation) and invariant.aggregator is Aggregator.FORALL:
        names = (parameter.name for parameter in invariant.parameters)
        body = _unless(normalise(ending, names), invariant.body)
        return Aggregation(Aggregator.FORALL, invariant.parameters, body, at=invariant.at)
    return Operation(Operator.OR, (invariant, ending), at=invariant.at)
