"""Normalised expressions to a plan, and the recipes for its data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from relplan.compiler import plan, recipes
from relplan.compiler.counting import as_counts, factored, is_condition, only_count
from relplan.compiler.distributions import noise_count
from relplan.compiler.layout import is_flag
from relplan.compiler.passes import free_variables
from relplan.compiler.ranges import OPERAND_RANGES, fault_of, is_random, may_fault
from relplan.compiler.schema import Assignment, Schema
from relplan.compiler.support import EVERYWHERE, All, Listed, Support, Term, plain_terms
from relplan.diagnostics import Location
from relplan.model import expressions as model
from relplan.model.expressions import Aggregator, Expression, Operator, Parameter
from relplan.model.problem import Kind

REWARD = "the reward"

_NOT_A_NUMBER = "the value is not a number (NaN), as from infinity minus infinity"
_PICKS = (Aggregator.DISCRETE, Aggregator.UNNORMALISED_DISCRETE)


@dataclass(frozen=True)
class _Context:
    subject: recipes.Subject
    # The open scopes, outermost first, each with all the variables bound by then.
    scopes: tuple[tuple[int, frozenset[str]], ...] = ((plan.ROOT, frozenset()),)
    known: frozenset[Support] = frozenset()  # what holds of every binding
    guarded: bool = False  # inside a branch that may not be taken

    @property
    def scope(self) -> int:
        return self.scopes[-1][0]

    def owner(self, terms: Sequence[Term | None]) -> int:
        """The outermost scope that binds these terms, since it has the shortest columns."""
        needed = {term.name for term in terms if isinstance(term, model.Variable)}
        return next(scope for scope, bound in self.scopes if needed <= bound)


class Lowering:
    """Builds one routine, statement by statement."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.statements: list[plan.Statement] = []
        self.scopes: dict[recipes.Scope, int] = {}
        # Where the aggregations that open scopes are written.
        self.places: dict[int, Location | None] = {}
        self.columns: dict[recipes.Column, int] = {}
        self.faults: list[recipes.Fault] = []
        # For each distribution with no finite list of outcomes, where it is.
        self.unlistable: list[model.Draw] = []
        self._hoisted: dict[tuple[plan.Loop, plan.Code], recipes.Area] = {}
        self._sites = 0

    def assign(self, assignment: Assignment) -> None:
        fluent = self.schema.domain.fluent_named[assignment.fluent]
        variables = tuple(parameter.name for parameter in assignment.parameters)
        subject = recipes.Subject(fluent.name + "'" * (fluent.kind is Kind.STATE), variables)
        scope = recipes.TuplesOf(fluent.name, assignment.parameters)
        loop, context = self._open(_Context(subject), scope, variables)
        value = self._lower(assignment.body, context)
        if fluent.range in ("int", "real"):
            value = plan.Defined(value, self._fault(_NOT_A_NUMBER, assignment.body.at, context))
        kept = None
        if fluent.kind in (Kind.STATE, Kind.OBSERVATION):
            before = model.FluentRef(fluent.name, tuple(map(model.Variable, variables)))
            kept = self._lower(before, context)
        first = self._entry(recipes.FirstSlot(fluent.name, assignment.primed), plan.ROOT)
        self.statements.append(plan.Store(loop, first, is_flag(fluent), value, kept))

    def output(
        self,
        name: str,
        body: Expression,
        flag: bool,
        parameters: tuple[Parameter, ...] = (),
        over: str | None = None,
    ) -> None:
        """Add rows to the results: one for each tuple of the fluent `over`, or of the types."""
        scope: recipes.Scope = recipes.Extension(plan.ROOT, parameters, EVERYWHERE)
        if over is not None:
            scope = recipes.TuplesOf(over, parameters)
        variables = tuple(parameter.name for parameter in parameters)
        subject = recipes.Subject(name, variables if over else ())
        loop, context = self._open(_Context(subject), scope, variables)
        value = self._lower(body, context)
        if name == REWARD:
            value = plan.Defined(value, self._fault(_NOT_A_NUMBER, body.at, context))
        self._store_in_area(loop, value, flag, is_output=True)

    def require(
        self,
        name: str,
        body: Expression,
        cause: str,
        at: Location | None,
        shown: Expression | None = None,
    ) -> None:
        """Fault unless `body` holds. Its outer `forall`s become the loop, to name the objects.

        The message has the facts that `shown`, a part of the body, reads.
        """
        parameters: tuple[Parameter, ...] = ()
        while isinstance(body, model.Aggregation) and body.aggregator is Aggregator.FORALL:
            parameters, body = (*parameters, *body.parameters), body.body
        outside = _Context(recipes.Subject(name))
        loop, context = self._extend(outside, parameters, self.schema.supports.unlike(body, 1))
        self.places.setdefault(loop.scope, at)
        value = self._lower(body, context)
        fault = self._fault(cause, at, context, shown or body)
        self.statements.append(plan.Require(loop, value, fault))

    def _lower(self, expression: Expression, context: _Context) -> plan.Code:
        def here(part: Expression) -> plan.Code:
            return self._lower(part, context)

        guarded = replace(context, guarded=True)
        at = expression.at
        match expression:
            case model.Constant(value):
                return plan.Literal(value)
            case model.Variable() | model.ObjectName():
                owner = context.owner([expression])
                return self._entry(recipes.ObjectsOf(owner, expression), owner)
            case model.FluentRef():
                return self._read(expression, context)
            case model.Operation(Operator.AND | Operator.OR as operator, (first, *rest)):
                operands = (here(first), *(self._lower(part, guarded) for part in rest))
                return plan.Apply(operator, operands)
            case model.Operation(operator, parts):
                cause = fault_of(expression)
                fault = None if cause is None else self._fault(cause, at, context)
                return plan.Apply(operator, tuple(map(here, parts)), fault)
            case model.Conditional(condition, then, otherwise):
                return plan.Branch(here(condition), *self._exclusive((then, otherwise), guarded))
            case model.Switch(subject, labels, results, default):
                tested, cases = here(subject), tuple(map(here, labels))
                if default is not None:
                    *lowered, rest_of_cases = self._exclusive((*results, default), guarded)
                    return plan.Cases(tested, cases, tuple(lowered), rest_of_cases, None)
                fault = self._fault("the switch has no case for {object}", at, context)
                return plan.Cases(tested, cases, self._exclusive(results, guarded), None, fault)
            case model.Draw():
                return self._draw(expression, context)
            case model.DiscreteDraw(_, names, weights, otherwise_name, normalised):
                last = None if otherwise_name is None else here(otherwise_name)
                chances = tuple(map(here, weights))
                pick = self._picker(normalised, at, context)
                return pick(tuple(map(here, names)), chances, last, None)
            case model.Aggregation():
                return self._aggregation(expression, context)
            case model.MatrixOperation():
                return self._matrix(expression, context)

    def _draw(self, draw: model.Draw, context: _Context) -> plan.Code:
        distribution, table = draw.distribution, None
        causes = (allowed.cause(distribution) for allowed in OPERAND_RANGES[distribution])
        faults = tuple(self._fault(cause, draw.at, context) for cause in causes)
        noises = tuple(self._noise(context) for _ in range(noise_count(distribution)))
        operands = tuple(self._lower(part, context) for part in draw.operands)
        if distribution is not model.Distribution.BERNOULLI:
            self.unlistable.append(draw)
        elif (count := only_count(operands[0])) is not None:
            area = recipes.Area(len(self.columns), context.scope, True, width=plan.Table.SLOTS)
            table = plan.Table(count, self._entry(area, plan.ROOT), context.scope)
        return plan.Sample(distribution, operands, noises, faults, table)

    def _matrix(self, operation: model.MatrixOperation, context: _Context) -> plan.Code:
        """Compute whole matrices beforehand. One with no result is a fault only where read."""
        axes, at = (operation.row, operation.column), operation.at
        names = [axis.name for axis in axes]
        free = context.scopes[-1][1] if is_random(operation) else free_variables(operation)
        others = tuple(sorted(free.difference(names)))
        outside = _Context(context.subject, guarded=True)
        each, _ = self._open(outside, recipes.Projection(context.scope, others), others)
        matrices = recipes.Matrices(each.scope, *axes, at)
        loop, inside = self._open(outside, matrices, (*others, *names))
        entries = plan.Quiet(self._lower(operation.body, inside))
        area = recipes.Area(len(self.columns), loop.scope, is_flag=False)
        first, side = self._entry(area, plan.ROOT), self._entry(recipes.Side(loop.scope), plan.ROOT)
        self.statements.append(plan.Store(loop, first, False, entries))
        self.statements.append(plan.Transform(operation.operator, loop, first, side))

        is_entry = operation.operator is not model.MatrixOperator.DETERMINANT
        slot = self._entry(recipes.MatrixSlots(area, context.scope, is_entry), context.scope)
        cause = f"{operation.operator.value} is not defined for this matrix"
        return plan.Defined(plan.Load(slot, is_flag=False), self._fault(cause, at, context))

    def _exclusive(self, results: Sequence[Expression], context: _Context) -> tuple[plan.Code, ...]:
        """Only one result is taken, so they share their random numbers."""
        first = most = self._sites
        lowered = []
        for result in results:
            self._sites = first
            lowered.append(self._lower(result, context))
            most = max(most, self._sites)
        self._sites = most
        return tuple(lowered)

    def _read(self, reference: model.FluentRef, context: _Context) -> plan.Code:
        fluent = self.schema.domain.fluent_named[reference.name]
        is_static = fluent.kind is Kind.NON_FLUENT
        kind = bool if is_flag(fluent) else float
        given = tuple(part if isinstance(part, Term) else None for part in reference.arguments)
        owner = context.owner(given)
        if is_static and (terms := plain_terms(reference.arguments)) is not None:
            if is_flag(fluent) and Listed(fluent.name, terms) in context.known:
                return plan.Literal(True)
            column = self._column(recipes.StaticValues(owner, fluent.name, terms))
            return plan.Entry(column, owner, kind)

        slots = recipes.Slots(owner, fluent.name, reference.primed, given)
        slot: plan.Code = self._entry(slots, owner)
        for place, argument in enumerate(reference.arguments):
            if given[place] is None:
                strides = self._column(recipes.Strides(fluent.name, place))
                step = plan.Lookup(strides, self._lower(argument, context))
                slot = plan.Apply(Operator.ADD, (slot, step))
        if is_static:
            return plan.Lookup(self._column(recipes.AllValues(fluent.name)), slot, kind)
        return plan.Load(slot, is_flag(fluent), is_count=fluent.range == "int")

    def _aggregation(self, aggregation: model.Aggregation, context: _Context) -> plan.Code:
        free = free_variables(aggregation)
        is_repeated = free < context.scopes[-1][1]
        if is_repeated and not (
            is_random(aggregation) or (context.guarded and may_fault(aggregation))
        ):
            return self._hoist(aggregation, tuple(sorted(free)), context)

        if (counts := as_counts(aggregation, self.schema.domain)) is not None:
            return self._lower(counts, context)

        aggregator, parameters = aggregation.aggregator, aggregation.parameters
        support = self.schema.supports.of_body(aggregator, aggregation.body)
        # A join on static facts already visits few bindings.
        if support == EVERYWHERE and (nested := factored(aggregation)) is not None:
            return self._lower(nested, context)
        loop, inside = self._extend(context, parameters, support)
        self.places.setdefault(loop.scope, aggregation.at)
        body = self._lower(aggregation.body, inside)
        if aggregator not in (*_PICKS, Aggregator.ARGMIN, Aggregator.ARGMAX):
            return plan.Reduce(aggregator, loop, body, is_count=self._is_count(aggregation))
        label = self._lower(model.Variable(parameters[0].name), inside)
        if aggregator in _PICKS:
            # The weights are computed twice, so a path through draws among them would fork twice.
            inner = model.walk(aggregation.body)
            self.unlistable += (node for node in inner if isinstance(node, model.Draw))
            pick = self._picker(aggregator is Aggregator.DISCRETE, aggregation.at, context)
            return pick((label,), (body,), None, loop)
        return plan.Reduce(aggregator, loop, body, label)

    def _hoist(
        self, aggregation: model.Aggregation, free: tuple[str, ...], context: _Context
    ) -> plan.Code:
        """Compute an aggregation beforehand, once for each value of the variables that it has."""
        source = context.owner([model.Variable(name) for name in free])
        if may_fault(aggregation):
            # An outer scope may have bindings that never reach this aggregation.
            source = context.scope
        outside = _Context(context.subject, known=context.known, guarded=context.guarded)
        loop, inside = self._open(outside, recipes.Projection(source, free), free)
        flag = aggregation.aggregator in (Aggregator.EXISTS, Aggregator.FORALL)
        area = self._store_in_area(loop, self._aggregation(aggregation, inside), flag, False)
        slot = self._entry(recipes.AreaSlots(area), source)
        return plan.Load(slot, flag, self._is_count(aggregation))

    def _is_count(self, aggregation: model.Aggregation) -> bool:
        is_sum = aggregation.aggregator is Aggregator.SUM
        return is_sum and is_condition(aggregation.body, self.schema.domain)

    def _store_in_area(
        self, loop: plan.Loop, value: plan.Code, flag: bool, is_output: bool
    ) -> recipes.Area:
        area = recipes.Area(len(self.columns), loop.scope, flag, is_output)
        if not is_output and (earlier := self._hoisted.setdefault((loop, value), area)) is not area:
            return earlier
        self.statements.append(plan.Store(loop, self._entry(area, plan.ROOT), flag, value))
        return area

    def _picker(self, normalised: bool, at: Location | None, context: _Context) -> _Picker:
        total = "the weights sum to {value}" + (", not to 1" if normalised else "")
        faults = (
            self._fault("a weight is {value}, and must not be negative", at, context),
            self._fault(total, at, context),
        )
        noise = self._noise(context)
        return partial(plan.Pick, normalised=normalised, noise=noise, faults=faults)

    def _extend(
        self, context: _Context, parameters: tuple[Parameter, ...], support: Support
    ) -> tuple[plan.Loop, _Context]:
        scope = recipes.Extension(context.scope, parameters, support)
        loop, inside = self._open(context, scope, [parameter.name for parameter in parameters])
        holding = support.parts if isinstance(support, All) else (support,)
        return loop, replace(inside, known=context.known.union(holding))

    def _open(
        self, context: _Context, scope: recipes.Scope, variables: Sequence[str]
    ) -> tuple[plan.Loop, _Context]:
        number = self.scopes.setdefault(scope, len(self.scopes) + 1)
        loop = plan.Loop(number, context.scope, self._column(recipes.Starts(number)))
        bound = context.scopes[-1][1].union(variables)
        return loop, replace(context, scopes=(*context.scopes, (number, bound)))

    def _column(self, column: recipes.Column) -> int:
        return self.columns.setdefault(column, len(self.columns))

    def _entry(self, column: recipes.Column, scope: int) -> plan.Entry:
        return plan.Entry(self._column(column), scope)

    def _noise(self, context: _Context) -> plan.Noise:
        self._sites += 1
        first = self._entry(recipes.FirstNoise(context.scope, self._sites), plan.ROOT)
        return plan.Noise(first, context.scope)

    def _fault(
        self, cause: str, at: Location | None, context: _Context, broken: Expression | None = None
    ) -> int:
        self.faults.append(recipes.Fault(cause, at, context.scope, context.subject, broken))
        return len(self.faults) - 1


_Picker = Callable[
    [tuple[plan.Code, ...], tuple[plan.Code, ...], plan.Code | None, plan.Loop | None], plan.Pick
]
