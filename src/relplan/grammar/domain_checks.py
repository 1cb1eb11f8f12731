"""From a `domain` block to a checked Domain."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from relplan.grammar.document import Block, Definition
from relplan.grammar.expression_builder import UNREADABLE
from relplan.grammar.expression_checks import UNKNOWN_NEED, ExpressionChecker
from relplan.grammar.faults import Faults, at_word, counted
from relplan.grammar.tokens import CONSTANTS
from relplan.grammar.values import member_of, number_in, report_wrong_value
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    DiscreteDraw,
    Distribution,
    Draw,
    Expression,
    FluentRef,
    Parameter,
    walk,
)
from relplan.model.problem import (
    PRIMITIVE_RANGES,
    Cpf,
    Domain,
    Fluent,
    Kind,
    ObjectType,
    ground_name,
)

Declaration = TypeVar("Declaration", ObjectType, Fluent)

_NEXT_STATE = "next-state fluent"
_STATE = frozenset(kind.value for kind in (Kind.NON_FLUENT, Kind.STATE, Kind.DERIVED))
_STEP = _STATE | {Kind.ACTION.value, Kind.INTERMEDIATE.value, _NEXT_STATE}
# Which kinds of fluent each place may read.
_MAY_READ = {
    "a cpf": _STEP,
    "the reward": _STEP,
    "a derived fluent": _STATE,
    "a precondition": _STATE | {Kind.ACTION.value},
    "an invariant": _STATE,
    "a termination condition": _STATE,
}
_DEFINED = (Kind.STATE, Kind.INTERMEDIATE, Kind.DERIVED, Kind.OBSERVATION)


def check_domain(block: Block, faults: Faults) -> Domain:
    """Reports what is wrong. The result is sound only if nothing was."""
    types = _check_types(block["types"], faults)
    fluents = _unique(block["pvariables"], "fluent", CONSTANTS, faults)
    domain = Domain(block.name, types, fluents, (), UNREADABLE, at=block.at)
    checker = ExpressionChecker(domain, faults)
    preconditions, invariants = [*block["action-preconditions"]], [*block["state-invariants"]]
    for constraint in block["state-action-constraints"]:
        acts = any(fluent.kind is Kind.ACTION for _, fluent in reads(constraint, domain))
        (preconditions if acts else invariants).append(constraint)
    return replace(
        domain,
        fluents=tuple(_check_fluent(fluent, checker) for fluent in fluents),
        cpfs=_in_dependency_order(_check_cpfs(block["cpfs"], checker), domain, faults),
        reward=_check_reward(block, checker),
        preconditions=check_conditions(preconditions, "a precondition", checker),
        invariants=check_conditions(invariants, "an invariant", checker),
        terminations=check_conditions(block["termination"], "a termination condition", checker),
    )


def reads(expression: Expression, domain: Domain) -> Iterator[tuple[FluentRef, Fluent]]:
    for node in walk(expression):
        if isinstance(node, FluentRef) and node.name in domain.fluent_named:
            yield node, domain.fluent_named[node.name]


def _unique(
    declarations: Iterable[Declaration], what: str, reserved: Iterable[str], faults: Faults
) -> tuple[Declaration, ...]:
    by_name: dict[str, Declaration] = {}
    for declaration in declarations:
        if declaration.name in reserved:
            faults.error(
                f"'{declaration.name}' is reserved, and cannot name a {what}", declaration.at
            )
        elif (first := by_name.setdefault(declaration.name, declaration)) is not declaration:
            message = f"the {what} {declaration.name} is declared twice"
            faults.error(message, declaration.at, f"the first is at {first.at}")
    return tuple(by_name.values())


def _check_types(written: list[ObjectType], faults: Faults) -> tuple[ObjectType, ...]:
    unique = _unique(written, "type", (*PRIMITIVE_RANGES, "object"), faults)
    types = {declared.name: declared for declared in unique}
    parents = {declared.name: None for declared in unique if not declared.values}
    for declared in unique:
        if declared.parent and declared.parent not in parents:
            at = at_word(declared.at, declared.parent)
            hint = "a type is 'object', an enum {@a, @b}, or a subtype of an object type"
            faults.unknown("object type", declared.parent, at, ["object", *parents], hint)
            types[declared.name] = replace(declared, parent=None)
        seen = set()
        for value in declared.values:
            if value in seen:
                faults.error(f"{value} is listed twice in {declared.name}", declared.at)
            seen.add(value)
    graph = {name: [each.parent] if each.parent else [] for name, each in types.items()}
    for cycle in _cut_cycles(graph):
        faults.error(f"types are subtypes of each other: {' -> '.join(cycle)}", types[cycle[0]].at)
        types[cycle[0]] = replace(types[cycle[0]], parent=None)
    return tuple(types.values())


def _cut_cycles(graph: dict[str, list[str]]) -> Iterator[list[str]]:
    """Yield each cycle, from and to its first member, and take that member's edges away."""
    position = {name: index for index, name in enumerate(graph)}
    while True:
        try:
            return TopologicalSorter(graph).prepare()
        except CycleError as error:
            members: list[str] = error.args[1][:0:-1]
        start = members.index(min(members, key=position.__getitem__))
        graph[members[start]] = []
        yield members[start:] + members[: start + 1]


def _check_fluent(fluent: Fluent, checker: ExpressionChecker) -> Fluent:
    for type_name in fluent.parameters:
        checker.check_type(type_name, fluent.at)
    range_, default = fluent.range, fluent.default
    if range_ not in PRIMITIVE_RANGES and range_ not in checker.types:
        known = [*PRIMITIVE_RANGES, *checker.types]
        hint = "a range is bool, int, real or a type"
        checker.faults.unknown("range", range_, at_word(fluent.at, range_), known, hint)
        return fluent
    if default is None:
        return fluent
    if range_ in PRIMITIVE_RANGES:
        value = number_in(range_, default)
    elif checker.types[range_]:
        value = member_of(checker.types[range_], default)
    else:
        value = default.removeprefix("@") if isinstance(default, str) else None
    if value is None:
        report_wrong_value(fluent, default, fluent.at, checker.faults)
    return replace(fluent, default=value)


def _check_cpfs(definitions: list[Definition], checker: ExpressionChecker) -> dict[str, Cpf]:
    domain, faults = checker.domain, checker.faults
    cpfs: dict[str, Cpf] = {}
    undefined = {fluent.name: fluent for fluent in domain.fluents_of(*_DEFINED)}
    for cpf, primed in definitions:
        undefined.pop(cpf.fluent, None)
        name, fluent = cpf.fluent, domain.fluent_named.get(cpf.fluent)
        if fluent is None:
            faults.unknown("fluent", name, cpf.at, domain.fluent_named, "declare it in pvariables")
        elif fluent.kind not in _DEFINED:
            faults.error(f"{name} is declared {fluent.kind.value}, so it has no cpf", cpf.at)
        elif name in cpfs:
            faults.error(f"{name} has a second cpf", cpf.at, f"the first is at {cpfs[name].at}")
        elif len(cpf.variables) != len(fluent.parameters):
            takes = counted(len(fluent.parameters), "argument")
            hint = f"it is declared as {ground_name(name, fluent.parameters)}"
            faults.error(f"{name} takes {takes}, not {len(cpf.variables)}", cpf.at, hint)
        else:
            if primed and fluent.kind is not Kind.STATE:
                faults.error(f"{name} is declared {fluent.kind.value}: it takes no prime", cpf.at)
            if not primed and fluent.kind is Kind.STATE:
                message = f"the cpf of the state fluent {name} defines its next value"
                faults.error(message, cpf.at, f"write {name}'")
            cpfs[name] = check_cpf(cpf, checker)
            continue
        checker.check(cpf.body, dict.fromkeys(cpf.variables, ""), UNKNOWN_NEED)
    for name, fluent in undefined.items():
        if name not in faults.unread:
            faults.error(f"the {fluent.kind.value} {name} has no cpf", fluent.at, _stub(fluent))
    return cpfs


def _stub(fluent: Fluent) -> str | None:
    if fluent.kind is not Kind.STATE:
        return None
    variables = tuple(f"?x{number + 1}" for number in range(len(fluent.parameters)))
    after, before = (ground_name(fluent.name + prime, variables) for prime in ("'", ""))
    return f"to keep its value, write {after} = {before};"


def check_cpf(cpf: Cpf, checker: ExpressionChecker) -> Cpf:
    fluent = checker.domain.fluent_named[cpf.fluent]
    scope = checker.bind(list(map(Parameter, cpf.variables, fluent.parameters)), {}, cpf.at)
    body, _ = checker.check(cpf.body, scope, (fluent.range, f"the value of {fluent.name}"))
    check_reads(body, "a derived fluent" if fluent.kind is Kind.DERIVED else "a cpf", checker)
    return replace(cpf, body=body)


def _in_dependency_order(cpfs: dict[str, Cpf], domain: Domain, faults: Faults) -> tuple[Cpf, ...]:
    graph = {
        name: [
            fluent.name
            for node, fluent in reads(cpf.body, domain)
            if fluent.name in cpfs and node.primed == (fluent.kind is Kind.STATE)
        ]
        for name, cpf in cpfs.items()
    }
    for cycle in _cut_cycles(graph):
        names = (name + "'" * (domain.fluent_named[name].kind is Kind.STATE) for name in cycle)
        message = f"cpfs read each other in a cycle: {' -> '.join(names)}"
        faults.error(message, cpfs[cycle[0]].at, "read a state fluent's current value instead")
        if faults.full:
            return ()
    # Written order, where the dependencies allow it, so that a printed domain reads back equal.
    ordered: dict[str, Cpf] = {}
    pending = [(name, False) for name in reversed(cpfs)]
    while pending:
        name, is_ready = pending.pop()
        if is_ready:
            ordered[name] = cpfs[name]
        elif name not in ordered:
            pending += [(name, True), *((needed, False) for needed in reversed(graph[name]))]
    return tuple(ordered.values())


def _check_reward(block: Block, checker: ExpressionChecker) -> Expression:
    rewards = [checker.check(each, {}, ("real", "the reward"))[0] for each in block["reward"]]
    for reward in rewards:
        check_reads(reward, "the reward", checker)
    for extra in rewards[1:]:
        checker.faults.error("the domain has a second reward", extra.at)
    if not rewards and "reward" not in checker.faults.unread:
        checker.faults.error(
            f"the domain {block.name} has no reward", block.at, "add 'reward = 0;'"
        )
    return rewards[0] if rewards else UNREADABLE


def check_conditions(
    conditions: Iterable[Expression], place: str, checker: ExpressionChecker
) -> tuple[Expression, ...]:
    checked = tuple(checker.check(condition, {}, ("bool", place))[0] for condition in conditions)
    for condition in checked:
        check_reads(condition, place, checker)
        for node in filter(_is_random, walk(condition)):
            checker.faults.error(f"{place} cannot be random", node.at)
    return checked


def _is_random(node: Expression) -> bool:
    if isinstance(node, Draw):
        return node.distribution not in (Distribution.KRON_DELTA, Distribution.DIRAC_DELTA)
    if isinstance(node, Aggregation):
        return node.aggregator in (Aggregator.DISCRETE, Aggregator.UNNORMALISED_DISCRETE)
    return isinstance(node, DiscreteDraw)


def check_reads(expression: Expression, place: str, checker: ExpressionChecker) -> None:
    for node, fluent in reads(expression, checker.domain):
        kind = _NEXT_STATE if node.primed and fluent.kind is Kind.STATE else fluent.kind.value
        if kind not in _MAY_READ[place]:
            hint = f"it may read: {', '.join(sorted(_MAY_READ[place]))}"
            checker.faults.error(f"{place} cannot read the {kind} {node.name}", node.at, hint)
