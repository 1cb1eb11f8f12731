"""What the compiler works out once for a domain, whatever the instance."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from relplan.compiler.constraints import Constraints
from relplan.compiler.passes import in_next_state, normalise
from relplan.compiler.support import Supports, plain_terms
from relplan.mdp.structure import vocabulary_of
from relplan.model.expressions import Expression, FluentRef, Parameter, walk
from relplan.model.problem import Domain, Kind


@dataclass(frozen=True)
class Assignment:
    """Computes a fluent, or its primed copy, for each of its tuples."""

    fluent: str
    primed: bool
    parameters: tuple[Parameter, ...]
    body: Expression


class Schema:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.constraints = Constraints(domain)
        self.assignments = tuple(self._assignments())
        self.vocabulary = vocabulary_of(domain)
        self.sparse_statics = frozenset(
            fluent.name
            for fluent in domain.fluents_of(Kind.NON_FLUENT)
            if fluent.range in ("bool", "int", "real") and not fluent.default
        )
        # Only these have tuples left out: actions that a guard rules out for good, and the facts
        # that a classical problem can never reach.
        reachable = domain.fluents_of(Kind.STATE) if domain.classical else ()
        self.pruned = (
            frozenset([*self.constraints.guards, *(fluent.name for fluent in reachable)])
            - self._indexed_by_value()
        )
        self.supports = Supports(self.sparse_statics | self.pruned)

    def needed_by(self, expressions: Iterable[Expression]) -> list[Assignment]:
        """The assignments that these expressions depend on, in order."""
        wanted = {key for expression in expressions for key in _keys_read(expression)}
        needed = []
        for assignment in reversed(self.assignments):
            if (assignment.fluent, assignment.primed) in wanted:
                needed.append(assignment)
                wanted |= _keys_read(assignment.body)
        return needed[::-1]

    def _assignments(self) -> Iterable[Assignment]:
        after_step = []
        for cpf in self.domain.cpfs:
            fluent = self.domain.fluent_named[cpf.fluent]
            parameters = tuple(map(Parameter, cpf.variables, fluent.parameters))
            body = normalise(cpf.body, cpf.variables)
            primed = fluent.kind in (Kind.STATE, Kind.OBSERVATION)
            yield Assignment(cpf.fluent, primed, parameters, body)
            if fluent.kind is Kind.DERIVED:
                body = in_next_state(body, self.domain)
                after_step.append(Assignment(cpf.fluent, True, parameters, body))
        yield from after_step

    def _indexed_by_value(self) -> set[str]:
        """Fluents with another's value as an argument. Finding their tuples takes a full table."""
        domain = self.domain
        bodies = (*(cpf.body for cpf in domain.cpfs), domain.reward, *domain.preconditions)
        return {
            node.name
            for body in bodies
            for node in walk(body)
            if isinstance(node, FluentRef) and plain_terms(node.arguments) is None
        }


def _keys_read(expression: Expression) -> set[tuple[str, bool]]:
    return {(node.name, node.primed) for node in walk(expression) if isinstance(node, FluentRef)}
