"""Terms for people: in description-logic symbols, in English, and as a notebook's table."""

from __future__ import annotations

from collections.abc import Iterable

from relplan.dl import syntax as dl
from relplan.dl.sorts import GLOBAL, Sort, sort_name
from relplan.dl.syntax import Basis, Term
from relplan.model.notebook import html_table

_SYMBOLS = {
    "and": "⊓",
    "or": "⊔",
    "but not": "∖",
    "exists": "∃",
    "forall": "∀",
    "exactly": "=",
    "at least": "≥",
    "at most": "≤",
    "=": "=",
    "<=": "⊑",
    "+": "⁺",
    "*": "*",
    "sum": "Σ",
    "mean": "mean ",
    "min": "min ",
}


def symbols(term: Term) -> str:
    """`∃CONNECTED⁻.¬running`. For display only: `str(term)` is what parses."""
    inner = [symbols(operand) for operand in term.operands]
    parts = [
        f"({text})" if operand.shape == "infix" or isinstance(operand, dl.Composition) else text
        for operand, text in zip(term.operands, inner, strict=True)
    ]
    match term:
        case dl.Not():
            return f"¬{parts[0]}"
        case dl.Combination(word) | dl.RoleCombination(word) | dl.Comparison(word):
            return f"{parts[0]} {_SYMBOLS[word]} {parts[1]}"
        case dl.Quantified(prefix) | dl.Aggregate(prefix):
            return f"{_SYMBOLS[prefix]}{parts[0]}.{parts[1]}"
        case dl.Bounded(bound, count):
            return f"({_SYMBOLS[bound]}{count} {parts[0]}.{parts[1]})"
        case dl.Holds(_, first, second):
            return f"{parts[0]}(arg{_place(first)}, arg{_place(second)})"
        case dl.Inverse():
            return f"{parts[0]}⁻"
        case dl.Composition():
            return f"{parts[0]} ∘ {parts[1]}"
        case dl.Restriction():
            return f"({parts[0]} ↾ {parts[1]})"
        case dl.Closure(operator):
            return parts[0] + _SYMBOLS[operator]
        case dl.Count():
            return f"#{parts[0]}.{parts[1]}"
        case dl.Size():
            return f"|{inner[0]}|"
        case dl.Nearest() | dl.Distance():
            return f"distance({', '.join(inner)})"
    return term.text


def gloss(term: Term) -> str:
    """The term in English, with the domain's own names."""
    if isinstance(term, dl.Role):
        return f"from each {_noun(term.sort)} to each {_noun(term.target)} {_link(term)}"
    if isinstance(term, dl.Concept):
        return f"whether {_condition(term)}" if term.sort == GLOBAL else f"each {_member(term)}"
    return f"for each {_noun(term.sort)}, {_amount(term)}" if term.sort else _amount(term)


def terms_html(terms: Iterable[Term], caption: str | None = None) -> str:
    rows = (
        (term.complexity, sort_name(term.sort), term.text, symbols(term), gloss(term))
        for term in terms
    )
    return html_table(("complexity", "sort", "expression", "symbols", "meaning"), rows, caption)


def _place(argument: dl.Relation) -> int:
    return argument.origin.places[0] + 1


def _noun(sort: Sort) -> str:
    return sort[0] if len(sort) == 1 else f"({', '.join(sort)})"


def _whole(concept: Term) -> bool:
    return isinstance(concept, dl.Atom) and concept.origin.basis is Basis.EVERY


def _member(concept: Term) -> str:
    """'computer that is running'."""
    noun = _noun(concept.sort)
    return noun if _whole(concept) else f"{noun} that {_condition(concept)}"


def _nested(concept: Term) -> str:
    return _condition(concept) if _is_short(concept) else f"({_condition(concept)})"


def _is_short(concept: Term) -> bool:
    name = concept.concept if isinstance(concept, dl.Not) else concept
    return isinstance(name, dl.Atom)


def _successor(role: dl.Role, concept: Term) -> str:
    """'computer via CONNECTED that is running'."""
    reached = f"{_noun(role.target)} {_link(role)}"
    return reached if _whole(concept) else f"{reached} that {_nested(concept)}"


def _fact(atom: dl.Atom, negation: str) -> str:
    basis, name, value, _ = atom.origin
    if atom.sort == GLOBAL:
        state = "already chosen" if basis is Basis.CHOSEN else value or "true"
        return f"{name} is {negation}{state}"
    if basis is Basis.CHOSEN:
        return f"is {negation}already chosen for {name}"
    if basis is Basis.FLUENT:
        return f"has {name} {negation}equal to {value}" if value else f"is {negation}{name}"
    return f"is {negation}{value or 'of type ' + (name or _noun(atom.sort))}"


def _condition(term: Term) -> str:
    """What is said of a member: 'is not running'."""
    match term:
        case dl.Atom():
            return _fact(term, "")
        case dl.Not(dl.Atom() as atom):
            return _fact(atom, "not ")
        case dl.Not(dl.Quantified("exists", role, concept)):
            return f"has no {_successor(role, concept)}"
        case dl.Not(concept):
            return f"is not one that {_nested(concept)}"
        case dl.Combination("but not", left, right):
            return f"{_nested(left)} but {_nested(dl.Not(right))}"
        case dl.Combination(connective, left, right):
            return f"{_nested(left)} {connective} {_nested(right)}"
        case dl.Quantified("exists", role, concept):
            return f"has some {_successor(role, concept)}"
        case dl.Quantified(_, role, concept):
            denial = concept.concept if isinstance(concept, dl.Not) else dl.Not(concept)
            return f"has no {_successor(role, denial)}"
        case dl.Bounded(bound, count, role, concept):
            return f"has {bound} {count} {_successor(role, concept)}"
        case dl.Comparison("=", left, right):
            return f"has the same {_noun(left.target)} {_link(left)} as {_link(right)}"
        case dl.Comparison(_, left, right):
            return f"has every {_noun(left.target)} {_link(left)} also {_link(right)}"
    assert isinstance(term, dl.Holds)
    first, second = _place(term.first), _place(term.second)
    if isinstance(term.role, dl.Relation) and term.role.origin.basis is Basis.SAME:
        return f"has argument {first} equal to argument {second}"
    return f"leads from argument {first} to argument {second} {_link(term.role)}"


def _link(role: Term) -> str:
    return f"via {_path(role)}"


def _path(role: Term) -> str:
    parts = [
        _path(part) if isinstance(part, dl.Relation) else f"({_path(part)})"
        for part in role.operands
        if isinstance(part, dl.Role)
    ]
    match role:
        case dl.Inverse():
            return f"{parts[0]} backwards"
        case dl.RoleCombination(connective):
            return f"{parts[0]} {connective} {parts[1]}"
        case dl.Composition():
            return f"{parts[0]} then {parts[1]}"
        case dl.Restriction(_, concept):
            return f"{parts[0]} into a {_member(concept)}"
        case dl.Closure(operator):
            return f"{'one' if operator == '+' else 'zero'} or more steps of {parts[0]}"
    assert isinstance(role, dl.Relation)
    if role.origin.basis is Basis.ARGUMENT:
        return f"argument {_place(role)}"
    fixed = {
        Basis.ADJACENT: "any fixed link",
        Basis.SAME: "identity",
        Basis.LIFTED: role.origin.name,
    }
    return fixed.get(role.origin.basis, role.text)


def _amount(term: Term) -> str:
    match term:
        case dl.Count(role, concept):
            return f"the count of each {_successor(role, concept)}"
        case dl.Size(concept):
            return f"the count of each {_member(concept)}"
        case dl.Aggregate(operator, role, number):
            word = "least" if operator == "min" else operator
            return f"the {word}, over each {_noun(role.target)} {_link(role)}, of {_amount(number)}"
        case dl.Nearest(role, concept):
            return f"the fewest steps {_link(role)} to a {_member(concept)}"
        case dl.Distance(start, role, concept):
            return f"the fewest steps {_link(role)} from a {_member(start)} to a {_member(concept)}"
    assert isinstance(term, dl.Quantity)
    return f"{'its' if term.sort else 'the value of'} {term.origin.name}"
