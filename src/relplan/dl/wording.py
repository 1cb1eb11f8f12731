"""Terms for people: in description-logic symbols, and as a notebook's table."""

from __future__ import annotations

from collections.abc import Iterable

from relplan.dl import syntax as dl
from relplan.dl.english import gloss
from relplan.dl.sorts import sort_name
from relplan.dl.syntax import Term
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
            return f"{parts[0]}(arg{first.place}, arg{second.place})"
        case dl.Inverse():
            return f"{parts[0]}⁻"
        case dl.Composition():
            return f"{parts[0]} ∘ {parts[1]}"
        case dl.Restriction():
            return f"({parts[0]} ↾ {parts[1]})"
        case dl.Towards():
            return f"({parts[0]} ⇝ {parts[1]})"
        case dl.Closure(operator):
            return parts[0] + _SYMBOLS[operator]
        case dl.Count():
            return f"#{parts[0]}.{parts[1]}"
        case dl.Size():
            return f"|{inner[0]}|"
        case dl.Nearest() | dl.Distance():
            return f"distance({', '.join(inner)})"
    return term.text


def terms_html(terms: Iterable[Term], caption: str | None = None) -> str:
    rows = (
        (term.complexity, sort_name(term.sort), term.text, symbols(term), gloss(term))
        for term in terms
    )
    return html_table(("complexity", "sort", "expression", "symbols", "meaning"), rows, caption)
