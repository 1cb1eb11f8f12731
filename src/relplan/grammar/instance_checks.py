"""Checks an instance against its domain."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from relplan.diagnostics import Location
from relplan.grammar.domain_checks import check_conditions, check_cpf
from relplan.grammar.expression_checks import ExpressionChecker
from relplan.grammar.faults import Faults, at_word, counted
from relplan.grammar.instance_blocks import Places
from relplan.grammar.tokens import NAME_PATTERN
from relplan.grammar.values import member_of, number_in, report_wrong_value
from relplan.model.expressions import Expression, ObjectName, walk
from relplan.model.printer import print_value
from relplan.model.problem import (
    PRIMITIVE_RANGES,
    Domain,
    Fact,
    Fluent,
    Instance,
    Kind,
    Problem,
    Value,
    ground_name,
)

_NAME = re.compile(NAME_PATTERN, re.ASCII)
_SECTIONS = {Kind.NON_FLUENT: "non-fluents", Kind.STATE: "init-state"}
_PYTHON_TYPES = {"bool": bool, "real": float}


def check_against(domain: Domain, instance: Instance, places: Places, faults: Faults) -> Problem:
    """Facts come back once each, with values of their fluent's own range."""
    _check_settings(domain, instance, places, faults)
    objects = _check_objects(domain, instance, places, faults)
    type_of = {name: type_name for type_name, names in objects.items() for name in names}
    instance = replace(instance, domain=domain.name, objects=objects)
    facts = _FactChecker(Problem(domain, instance), type_of, faults)
    checker = ExpressionChecker(domain, faults, type_of)
    _check_named_objects(checker)
    for fluent in domain.fluents:
        facts.check_default(fluent)
    checked = replace(
        instance,
        non_fluents=facts.check_all(instance.non_fluents, Kind.NON_FLUENT),
        initial_state=facts.check_all(instance.initial_state, Kind.STATE),
        terminations=check_conditions(instance.terminations, "a termination condition", checker),
    )
    return Problem(domain, checked)


def _check_settings(domain: Domain, instance: Instance, places: Places, faults: Faults) -> None:
    if instance.domain and instance.domain != domain.name:
        message = f"the instance is for the domain {instance.domain}, but this is {domain.name}"
        faults.warn(message, places.get(("setting", "domain")))
    for name, count in ("horizon", instance.horizon), ("max-nondef-actions", instance.max_actions):
        if count is not None and count < 0:
            faults.error(f"{name} cannot be negative", places.get(("setting", name)))
    if not 0 <= instance.discount <= 1:
        faults.error("discount must be a number from 0 to 1", places.get(("setting", "discount")))


def _check_objects(
    domain: Domain, instance: Instance, places: Places, faults: Faults
) -> dict[str, tuple[str, ...]]:
    types = {declared.name: declared for declared in domain.types}
    objects, type_of = {}, dict[str, str]()
    for type_name, names in instance.objects.items():
        at = places.get(("type", type_name))
        if type_name not in types:
            faults.unknown("type", type_name, at, types)
            faults.unread.update(names)
            continue
        if types[type_name].values:
            faults.error(f"{type_name} is an enum, whose values the domain lists", at)
            continue
        for name in names:
            at = places.get(("object", name))
            if not isinstance(name, str) or not _NAME.fullmatch(name):
                hint = "a name starts with a letter, and goes on with letters, digits, - and _"
                faults.error(f"{name!r} cannot name an object", at, hint)
            elif name in type_of:
                where = " and ".join(dict.fromkeys([type_of[name], type_name]))
                faults.error(f"the object {name} is listed twice, under {where}", at)
            type_of[name] = type_name
        if names:
            objects[type_name] = tuple(names)
    return objects


def _check_named_objects(checker: ExpressionChecker) -> None:
    """The domain was checked trusting the objects that it names. Now they are known."""

    def names_object(expression: Expression) -> bool:
        return any(isinstance(n, ObjectName) and n.name[0] != "@" for n in walk(expression))

    domain = checker.domain
    for cpf in domain.cpfs:
        if names_object(cpf.body):
            check_cpf(cpf, checker)
    others = domain.reward, *domain.preconditions, *domain.invariants, *domain.terminations
    for expression in filter(names_object, others):
        checker.check(expression, {})


class _FactChecker:
    def __init__(self, problem: Problem, type_of: Mapping[str, str], faults: Faults) -> None:
        self.domain, self.type_of, self.faults = problem.domain, type_of, faults
        self.members = {name: dict.fromkeys(names) for name, names in problem.members.items()}

    def check_default(self, fluent: Fluent) -> None:
        if fluent.default is not None:
            self._value(fluent, fluent.default, fluent.at)
        has_groundings = all(self.members.get(name) for name in fluent.parameters)
        if has_groundings and self.members.get(fluent.range) == {} and not self.faults.failed:
            message = f"{fluent.name} needs a value, but the instance has no {fluent.range} objects"
            self.faults.error(message, fluent.at)

    def check_all(self, facts: Iterable[Fact], kind: Kind) -> tuple[Fact, ...]:
        checked: dict[tuple[str, tuple[str, ...]], Fact] = {}
        for written in facts:
            if self.faults.full:
                break
            if fact := self._check(written, kind):
                first = checked.setdefault((fact.fluent, fact.arguments), fact)
                if first.value != fact.value:
                    name = ground_name(fact.fluent, fact.arguments)
                    values = f"{print_value(first.value)} and {print_value(fact.value)}"
                    hint = first.at and f"the first is at {first.at}"
                    self.faults.error(f"{name} is given two values, {values}", fact.at, hint)
        return tuple(checked.values())

    def _check(self, fact: Fact, kind: Kind) -> Fact | None:
        name, fluent = fact.fluent, self.domain.fluent_named.get(fact.fluent)
        if fluent is None:
            known = (each.name for each in self.domain.fluents_of(kind))
            self.faults.unknown(kind.value, name, fact.at, known)
            return None
        if fluent.kind is not kind:
            hint = f"move it to {_SECTIONS[fluent.kind]}" if fluent.kind in _SECTIONS else None
            message = f"{name} is declared {fluent.kind.value}, so {_SECTIONS[kind]} cannot set it"
            self.faults.error(message, fact.at, hint)
            return None
        if len(fact.arguments) != len(fluent.parameters):
            takes = counted(len(fluent.parameters), "argument")
            hint = f"it is declared as {ground_name(name, fluent.parameters)}"
            self.faults.error(f"{name} takes {takes}, not {len(fact.arguments)}", fact.at, hint)
            return None
        members = self.members
        arguments = tuple(
            [
                given
                if given in members.get(wanted, ())
                else self._member(given, wanted, fluent, fact.at)
                for given, wanted in zip(fact.arguments, fluent.parameters, strict=True)
            ]
        )
        value = self._value(fluent, fact.value, fact.at)
        if value is None:
            return None
        is_same = arguments == fact.arguments and value is fact.value
        return fact if is_same else Fact(name, arguments, value, at=fact.at)

    def _value(self, fluent: Fluent, value: Value, at: Location | None) -> Value | None:
        if type(value) is _PYTHON_TYPES.get(fluent.range) and value == value:
            return value
        if fluent.range not in PRIMITIVE_RANGES and isinstance(value, str):
            return self._member(value, fluent.range, fluent, at)
        number = number_in(fluent.range, value) if fluent.range in PRIMITIVE_RANGES else None
        if number is None and (fluent.range in PRIMITIVE_RANGES or fluent.range in self.members):
            report_wrong_value(fluent, value, at, self.faults)
        elif isinstance(value, bool) and fluent.range != "bool":
            message = f"{fluent.name} is a number, so {print_value(value)} is read as {number}"
            self.faults.warn(message, at)
        return number

    def _member(self, name: str, type_name: str, fluent: Fluent, at: Location | None) -> str:
        if type_name not in self.members:
            return name
        if found := member_of(self.members[type_name], name):
            return found
        if name in self.type_of:
            message = f"{fluent.name} needs a {type_name}, but {name} is a {self.type_of[name]}"
            self.faults.error(message, at_word(at, str(name)))
        else:
            self.faults.unknown(
                type_name, str(name), at_word(at, str(name)), self.members[type_name]
            )
        return name
