"""Terms in plain English, with the domain's own names."""

from __future__ import annotations

import re

from relplan.dl import syntax as dl
from relplan.dl.sorts import GLOBAL, Sort
from relplan.dl.syntax import Basis, Concept, Role, Term


def gloss(term: Term) -> str:
    """'computers that have some CONNECTED predecessor that is not running'."""
    if isinstance(term, Role):
        return f"from each {_noun(term.sort)} to its {_successors(term, True)}"
    if isinstance(term, Concept):
        return f"whether {_condition(term)}" if term.sort == GLOBAL else _members(term, True)
    return f"for each {_noun(term.sort)}, {_amount(term)}" if term.sort else _amount(term)


def _noun(sort: Sort, many: bool = False) -> str:
    if len(sort) != 1:
        return f"({', '.join(sort)}) {'pair' if len(sort) == 2 else 'tuple'}{'s' * many}"
    regular = not re.search(r"([sxzy]|[cs]h|[^a-z])$", sort[0])
    return sort[0] + ("s" if regular else " objects") * many


def _that(noun: str, concept: Concept, many: bool) -> str:
    if isinstance(concept, dl.Atom) and concept.origin.basis is Basis.EVERY:
        return noun
    condition = _condition(concept, many)
    return f"{noun} that ({condition})" if concept.shape == "infix" else f"{noun} that {condition}"


def _members(concept: Concept, many: bool = False) -> str:
    return _that(_noun(concept.sort, many), concept, many)


def _successors(role: Role, many: bool = False) -> str:
    named = role.role if isinstance(role, dl.Inverse) else role
    if not isinstance(named, dl.Relation) or named.origin.basis not in (Basis.PARTS, Basis.LIFTED):
        return f"{_noun(role.target, many)} reached by {_path(role)}"
    if role.sort != role.target:
        return f"{_path(named)} {_noun(role.target, many)}"
    return f"{_path(named)} {'successor' if named is role else 'predecessor'}{'s' * many}"


def _fact(atom: dl.Atom, many: bool, denied: bool) -> str:
    basis, name, value, _ = atom.origin
    be = ("are" if many else "is") + " not" * denied
    if atom.sort == GLOBAL:
        return f"{name} {be} {'already chosen' if basis is Basis.CHOSEN else value or 'true'}"
    if basis is Basis.CHOSEN:
        return f"{be} already chosen for {name}"
    if basis is Basis.FLUENT:
        return f"{_have(many, denied)} {name} {value}" if value else f"{be} {name}"
    return f"{be} {value or 'of type ' + (name or _noun(atom.sort))}"


def _have(many: bool, denied: bool = False) -> str:
    if denied:
        return "do not have" if many else "does not have"
    return "have" if many else "has"


def _condition(term: Concept, many: bool = False, denied: bool = False) -> str:
    """What is said of the members: 'are not running'."""
    have = _have(many, denied)
    match term:
        case dl.Atom():
            return _fact(term, many, denied)
        case dl.Not(concept):
            return _condition(concept, many, not denied)
        case dl.Combination(connective, left, right):
            joint = "or" if (connective == "or") != denied else "and"
            first = _clause(left, many, denied)
            return f"{first} {joint} {_clause(right, many, denied != (connective == 'but not'))}"
        case dl.Quantified(quantifier, role, concept):
            # "All are C" reads badly where there are none, so say "none is not C".
            witness = concept if quantifier == "exists" else dl.Not(concept)
            amount = "some" if (quantifier == "exists") != denied else "no"
            return f"{_have(many)} {amount} {_that(_successors(role), witness, False)}"
        case dl.Bounded(bound, count, role, concept):
            several = count != 1
            return f"{have} {bound} {count} {_that(_successors(role, several), concept, several)}"
        case dl.Comparison(operator, left, right):
            relation = "exactly" if operator == "=" else "at least"
            these, those = _successors(left, True), _successors(right, True)
            return f"{have}, as {those}, {relation} {'their' if many else 'its'} {these}"
    assert isinstance(term, dl.Holds)
    same = isinstance(term.role, dl.Relation) and term.role.origin.basis is Basis.SAME
    link = "equal to" if same else f"leading by {_path(term.role)} to"
    return f"{have} argument {term.first.place} {link} argument {term.second.place}"


def _clause(term: Concept, many: bool, denied: bool) -> str:
    inner = term.concept if isinstance(term, dl.Not) else term
    condition = _condition(term, many, denied)
    return condition if isinstance(inner, dl.Atom) else f"({condition})"


def _path(role: Role) -> str:
    parts = [
        _path(part) if isinstance(part, dl.Relation) else f"({_path(part)})"
        for part in role.operands
        if isinstance(part, Role)
    ]
    match role:
        case dl.Inverse():
            return f"{parts[0]} backwards"
        case dl.RoleCombination(connective):
            return f"{parts[0]} {connective} {parts[1]}"
        case dl.Composition():
            return f"{parts[0]} then {parts[1]}"
        case dl.Restriction(_, concept):
            return f"{parts[0]} into {_members(concept, True)}"
        case dl.Towards(_, concept):
            return f"{parts[0]} towards the nearest {_members(concept)}"
        case dl.Closure(operator):
            return f"{'one' if operator == '+' else 'zero'} or more steps of {parts[0]}"
    assert isinstance(role, dl.Relation)
    if role.origin.basis is Basis.ARGUMENT:
        return f"argument {role.place}"
    plain = {Basis.ADJACENT: "any fixed link", Basis.SAME: "identity", Basis.PARTS: role.text}
    return plain.get(role.origin.basis, role.origin.name)


def _amount(term: Term) -> str:
    match term:
        case dl.Count(role, concept):
            return f"the number of its {_that(_successors(role, True), concept, True)}"
        case dl.Size(concept):
            return f"the number of {_members(concept, True)}"
        case dl.Aggregate(operator, role, number):
            word = "least" if operator == "min" else operator
            return f"the {word}, over its {_successors(role, True)}, of {_amount(number)}"
        case dl.Nearest(role, concept):
            return f"the fewest steps of {_path(role)} to any {_members(concept)}"
        case dl.Distance(start, role, concept):
            ends = f"from any {_members(start)} to any {_members(concept)}"
            return f"the fewest steps of {_path(role)} {ends}"
    assert isinstance(term, dl.Quantity)
    return f"the value of {term.origin.name}"
