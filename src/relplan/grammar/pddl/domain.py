"""A PDDL domain as a classical `Domain`, which is the same for all of its problems."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from relplan.diagnostics import Source
from relplan.grammar.faults import Faults
from relplan.grammar.pddl.actions import Action, Change
from relplan.grammar.pddl.declarations import Declarations, Signature
from relplan.grammar.pddl.formulas import (
    FormulaReader,
    all_of,
    applied,
    joined,
    negated,
    over,
    substituted,
)
from relplan.grammar.pddl.names import HAS_GOAL_FORMULA, NEGATED_GOAL, ROOT_TYPE, TOTAL_COST
from relplan.grammar.pddl.syntax import Form, locate, parts, sections
from relplan.model.expressions import (
    Aggregator,
    Constant,
    Expression,
    FluentRef,
    Operation,
    Operator,
    Parameter,
    Variable,
    walk,
)
from relplan.model.problem import GOAL, Cpf, Domain, Fluent, Kind, ObjectType


@dataclass(frozen=True)
class PddlDomain(Domain):
    """`constants` pairs each constant with its type. They are objects of every instance."""

    constants: tuple[tuple[str, str], ...] = ()
    has_costs: bool = False


def build_domain(
    form: Form, declared: Declarations, source: Source, faults: Faults
) -> PddlDomain | None:
    """None after a fault."""
    name = parts(sections(form, "domain_def")[0])[1]
    actions = _actions(form, declared, source, faults)
    if not actions:
        faults.error(f"the domain {name} has no actions", locate(source, name))
    if faults.failed:
        return None
    changes: dict[str, list[Change]] = {}
    for change in (change for action in actions for change in action.changes):
        changes.setdefault(change.atom.name, []).append(change)
    predicates = [
        _fluent(each, Kind.STATE if each.name in changes else Kind.NON_FLUENT)
        for each in declared.predicates.values()
    ]
    changing = [fluent for fluent in predicates if fluent.kind is Kind.STATE]
    outcomes = [outcome for action in actions for outcome in action.outcomes]
    fluents = (
        *predicates,
        *(
            Fluent(each.name, Kind.NON_FLUENT, tuple(each.types), "real", 0.0, at=each.at)
            for each in declared.functions.values()
            if each.name != TOTAL_COST
        ),
        *(
            Fluent(prefix + fluent.name, Kind.NON_FLUENT, fluent.parameters, "bool", False)
            for prefix in (GOAL, NEGATED_GOAL)
            for fluent in changing
        ),
        Fluent(HAS_GOAL_FORMULA, Kind.NON_FLUENT, (), "bool", False),
        *(action.fluent for action in actions),
        *(fluent for fluent, _ in outcomes),
    )
    cpfs = (*(cpf for _, cpf in outcomes), *(_cpf(f, changes[f.name], declared) for f in changing))
    preconditions = tuple(action.precondition for action in actions)
    reward = _reward(actions)
    used = {
        *declared.constants.values(),
        *(type_name for fluent in fluents for type_name in fluent.parameters),
        *_quantified_types([reward, *preconditions, *(cpf.body for cpf in cpfs)]),
    }
    return PddlDomain(
        name=str(name),
        types=_types(declared, with_root=ROOT_TYPE in used or len(declared.parents) == 1),
        fluents=fluents,
        cpfs=cpfs,
        reward=reward,
        preconditions=preconditions,
        # Any termination ends an episode, so this one gives way to an instance's own.
        terminations=(all_of(negated(FluentRef(HAS_GOAL_FORMULA)), goal_literals_hold(changing)),),
        classical=True,
        constants=tuple(declared.constants.items()),
        has_costs=any(action.costs for action in actions),
        at=locate(source, name),
    )


def goal_literals_hold(changing: Iterable[Fluent]) -> Expression:
    demands = []
    for fluent in changing:
        heads = _heads(fluent)
        fact = applied(fluent.name, heads)
        for prefix, literal in (GOAL, fact), (NEGATED_GOAL, negated(fact)):
            demand = Operation(Operator.IMPLIES, (applied(prefix + fluent.name, heads), literal))
            demands.append(over(Aggregator.FORALL, heads, demand))
    return all_of(*demands)


def _actions(form: Form, declared: Declarations, source: Source, faults: Faults) -> list[Action]:
    actions: dict[str, Action] = {}
    for section in sections(form, "action_def"):
        action = Action(section, FormulaReader(declared, declared.constants, source, faults))
        if (first := actions.setdefault(action.fluent.name, action)) is not action:
            message = f"the action {action.fluent.name.lower()} is declared twice"
            faults.error(message, action.fluent.at, f"the first is at {first.fluent.at}")
    return list(actions.values())


def _fluent(predicate: Signature, kind: Kind) -> Fluent:
    return Fluent(predicate.name, kind, tuple(predicate.types), "bool", False, at=predicate.at)


def _quantified_types(expressions: Iterable[Expression]) -> Iterator[str]:
    for expression in expressions:
        for node in walk(expression):
            yield from (parameter.type for parameter in getattr(node, "parameters", ()))


def _types(declared: Declarations, with_root: bool) -> tuple[ObjectType, ...]:
    """`object` is a type only where the domain uses it, since it merges all sorts into one."""
    return tuple(
        ObjectType(name, parent if with_root or parent != ROOT_TYPE else None)
        for name, parent in declared.parents.items()
        if with_root or name != ROOT_TYPE
    )


def _heads(fluent: Fluent) -> list[Parameter]:
    return [Parameter(f"?X{place}", name) for place, name in enumerate(fluent.parameters, 1)]


def _cpf(fluent: Fluent, changes: Sequence[Change], declared: Declarations) -> Cpf:
    """`added | (old ^ ~deleted)`: deletes apply before adds."""
    heads = _heads(fluent)
    added = [_happens(change, heads, declared) for change in changes if change.adds]
    deleted = [_happens(change, heads, declared) for change in changes if not change.adds]
    kept = all_of(applied(fluent.name, heads), *map(negated, deleted))
    body = joined(Operator.OR, [*added, kept])
    return Cpf(fluent.name, tuple(head.name for head in heads), body, at=fluent.at)


def _happens(change: Change, heads: Sequence[Parameter], declared: Declarations) -> Expression:
    """Whether the change reaches the fact over `heads` in this step."""
    trigger = change.trigger
    free, quantified = dict(trigger.parameters + trigger.quantified), dict(trigger.quantified)
    values: dict[str, Expression] = {}
    equalities = []
    for head, term in zip(heads, change.atom.arguments, strict=True):
        name = term.name if isinstance(term, Variable) else ""
        # An action is false outside its own types. A `forall` needs the equality to keep to its.
        if name in free and (name not in quantified or declared.covers(free[name], head.type)):
            values[name] = Variable(head.name)
            del free[name]
        else:
            equalities.append(Operation(Operator.EQUAL, (Variable(head.name), term)))
    body = substituted(all_of(trigger.condition, *equalities), values)
    return over(Aggregator.EXISTS, (Parameter(*pair) for pair in free.items()), body)


def _reward(actions: Sequence[Action]) -> Expression:
    """Where some action has a cost, those without one are free. A step at a dead end costs 1."""
    costs = [cost for action in actions for cost in action.costs]
    if not costs:
        return Constant(-1.0)
    idle = negated(joined(Operator.OR, (action.taken for action in actions)))
    return Operation(Operator.SUBTRACT, (Constant(0.0), joined(Operator.ADD, [*costs, idle])))
