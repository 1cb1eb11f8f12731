"""A PDDL problem as an `Instance`, with its goal's literals as non-fluents."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from lark import Token

from relplan.diagnostics import Location, Source
from relplan.grammar.faults import Faults
from relplan.grammar.pddl.declarations import Declarations
from relplan.grammar.pddl.domain import PddlDomain, goal_literals_hold
from relplan.grammar.pddl.formulas import FormulaReader, all_of, substituted
from relplan.grammar.pddl.names import HAS_GOAL_FORMULA, NEGATED_GOAL, TOTAL_COST
from relplan.grammar.pddl.syntax import Form, parts, sections, unfolded
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Constant,
    Expression,
    FluentRef,
    ObjectName,
    Operation,
    Operator,
)
from relplan.model.problem import GOAL, Domain, Fact, Instance, Kind, Problem, Value

# A `forall` goal with more literals than this stays a formula.
_MAX_SPELLED_OUT = 100_000


def completed(domain: Domain, instance: Instance) -> Instance:
    """Adds what a PDDL problem leaves unsaid: the domain's constants, and a horizon.

    The horizon allows four steps an object, and a walk across a grid of them for each goal literal.
    """
    objects = dict(instance.objects)
    for name, type_name in reversed(domain.constants if isinstance(domain, PddlDomain) else ()):
        if name not in objects.get(type_name, ()):
            objects[type_name] = (name, *objects.get(type_name, ()))
    count = sum(map(len, objects.values()))
    goals = sum(fact.fluent.startswith(GOAL) for fact in instance.non_fluents)
    # A domain with few or no objects keeps its size in its actions.
    size = max(count, len(domain.fluents_of(Kind.ACTION)))
    goals += size * len(instance.terminations)
    horizon = 20 + 4 * size + goals * math.isqrt(size)
    return replace(instance, objects=objects, horizon=horizon, max_actions=1, discount=1.0)


def build_problem(
    form: Form, domain: PddlDomain, declared: Declarations, source: Source, faults: Faults
) -> Problem | None:
    """None after a fault."""
    type_of = dict(declared.constants)
    for section in sections(form, "objects"):
        declared.add_objects(parts(section)[1], type_of, source)
    reader = FormulaReader(declared, type_of, source, faults)
    name = parts(sections(form, "problem_def")[0])[1]
    _check_headings(form, domain, reader)
    start = _start(form, reader)
    goals = [reader.condition(parts(section)[1], {}) for section in sections(form, "goal")]
    if len(goals) != 1:
        faults.error(f"a problem needs one (:goal ...), not {len(goals)}", reader.at(name))
    if faults.failed:
        return None

    objects: dict[str, list[str]] = {each.name: [] for each in domain.types}
    for object_name, type_name in type_of.items():
        if type_name in objects:
            objects[type_name].append(object_name)
        else:
            message = f"{object_name} has no type, so no predicate or action can take it"
            faults.warn(message, reader.at(sections(form, "objects")[0]))
    listed = {type_name: tuple(names) for type_name, names in objects.items() if names}
    instance = Instance(str(name), domain.name, listed, at=reader.at(name))
    changing = {fluent.name: fluent for fluent in domain.fluents_of(Kind.STATE)}
    static = dict.fromkeys(fact for fact in start if fact.fluent not in changing)
    formulas = []
    for part in _conjuncts(goals[0], Problem(domain, instance).members):
        fact, is_positive = _literal(part)
        if fact and fact.fluent in changing:
            prefix = GOAL if is_positive else NEGATED_GOAL
            static[replace(fact, fluent=prefix + fact.fluent)] = None
        elif not fact or (fact in static) != is_positive:
            formulas.append(part)
    if formulas:
        static[Fact(HAS_GOAL_FORMULA)] = None
        whole = goal_literals_hold(changing.values()), all_of(*formulas)
        instance = replace(instance, terminations=(Operation(Operator.AND, whole),))
    initial_state = tuple(fact for fact in start if fact.fluent in changing)
    instance = replace(instance, non_fluents=tuple(static), initial_state=initial_state)
    return Problem(domain, completed(domain, instance))


def _check_headings(form: Form, domain: PddlDomain, reader: FormulaReader) -> None:
    for section in sections(form, "problem_domain"):
        if (word := parts(section)[1]) != domain.name:
            message = f"the problem is for the domain {word}, but this is {domain.name}"
            reader.faults.warn(message, reader.at(word))
    for section in sections(form, "metric_spec"):
        words = list(section.scan_values(lambda word: word not in ("(", ")", ":metric")))
        if words not in (["minimize", TOTAL_COST], ["minimize", "total-time"]):
            message = f"metrics other than (minimize ({TOTAL_COST})) are not supported"
            reader.faults.error(message, reader.at(section))


def _start(form: Form, reader: FormulaReader) -> list[Fact]:
    """Each fact that holds, once."""
    stated: dict[tuple[str, tuple[str, ...]], Fact] = {}
    for element in (each for part in sections(form, "init") for each in parts(part)[1:]):
        if reader.faults.full:
            break
        if (fact := _stated(element, reader)) is None:
            continue
        first = stated.setdefault((fact.fluent, fact.arguments), fact)
        if first.value != fact.value and first.at:
            message = f"({' '.join([fact.fluent.lower(), *fact.arguments])}) is given two values"
            reader.faults.error(message, fact.at, f"the first is at {first.at}")
    return [fact for fact in stated.values() if fact.value]


def _stated(element: Form | Token, reader: FormulaReader) -> Fact | None:
    """None for the total cost, whose start is ignored."""
    value: Value
    if isinstance(element, Token):
        if fact := _sound_fact(element, reader):
            return fact
        reference, value = reader.atom(unfolded(element), {}), True
    elif len(inside := parts(element)) == 1:
        *negation, atom = parts(inside[0])
        reference, value = reader.atom(atom, {}), not negation
    elif parts(inside[1]) == [TOTAL_COST]:
        return None
    else:
        reference, value = reader.function(inside[1], {}), reader.number(inside[2])
    return Fact(reference.name, _names(reference.arguments), value, at=reference.at)


def _sound_fact(token: Token, reader: FormulaReader) -> Fact | None:
    """The quick way to read a FACT token. None leaves it to the way that names its fault."""
    name, *objects = token[1:-1].split()
    signature = reader.declared.predicates.get(name)
    if signature is None or len(objects) != len(signature.types):
        return None
    for each, wanted in zip(objects, signature.types, strict=True):
        if each not in reader.objects or not reader.declared.covers(wanted, reader.objects[each]):
            return None
    at = Location(reader.source, token.line or 1, (token.column or 1) + 1)
    return Fact(signature.name, tuple(objects), at=at)


def _names(terms: Iterable[Expression]) -> tuple[str, ...]:
    return tuple(term.name for term in terms if isinstance(term, ObjectName))


def _literal(expression: Expression) -> tuple[Fact | None, bool]:
    match expression:
        case FluentRef(name, arguments):
            return Fact(name, _names(arguments), at=expression.at), True
        case Operation(Operator.NOT, (FluentRef() as atom,)):
            return _literal(atom)[0], False
    return None, True


def _conjuncts(goal: Expression, members: Mapping[str, tuple[str, ...]]) -> Iterator[Expression]:
    """A `forall` over literals is spelled out, so that features can see its atoms."""
    match goal:
        case Constant(True):
            pass
        case Operation(Operator.AND, operands):
            for operand in operands:
                yield from _conjuncts(operand, members)
        case Aggregation(Aggregator.FORALL, parameters, body):
            inner = list(_conjuncts(body, members)) if _has_only_literals(body) else []
            choices = [members[parameter.type] for parameter in parameters]
            if not 0 < len(inner) * math.prod(map(len, choices)) <= _MAX_SPELLED_OUT:
                yield goal
                return
            for names in itertools.product(*choices):
                values = dict(zip(dict(parameters), map(ObjectName, names), strict=True))
                yield from (substituted(part, values) for part in inner)
        case _:
            yield goal


def _has_only_literals(formula: Expression) -> bool:
    match formula:
        case Operation(Operator.AND, operands):
            return all(map(_has_only_literals, operands))
        case Aggregation(Aggregator.FORALL, _, body):
            return _has_only_literals(body)
    return _literal(formula)[0] is not None
