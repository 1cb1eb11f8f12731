"""A rule as lines of text, which read back."""

from __future__ import annotations

from typing import NamedTuple

from relplan.dl.english import gloss
from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import Concept, Not
from relplan.explain.rules.syntax import CLOCK_WORDS, NOTHING_WORD, Probe, Rule


class Line(NamedTuple):
    keyword: str
    text: str
    meaning: str = ""

    def __str__(self) -> str:
        text = f"{'' if self.keyword == 'do' else '  '}{self.keyword} {self.text}"
        return f"{text}\n      // {self.meaning}" if self.meaning else text


def lines_of(rule: Rule, arity: int) -> list[Line]:
    names = [*"xyz"[:arity]] if arity <= 3 else [f"x{place + 1}" for place in range(arity)]
    head = rule.action or NOTHING_WORD
    if names or rule.action == NOTHING_WORD:
        head += f"({', '.join(names)})"
    lines = [Line("do", head)]
    for index, (probe, operator, bound) in enumerate(rule.conditions):
        if probe.is_bit:
            text = _membership(probe, operator == ">=", names)
        else:
            text = f"{_amount(probe, names)} {operator} {bound:.9g}"
        lines.append(Line("and" if index else "where", text, _meaning(probe)))
    for index, (probe, highest) in enumerate(rule.preferences):
        if probe.is_bit:
            text = _membership(probe, highest, names)
        else:
            text = f"{'highest' if highest else 'lowest'} {_amount(probe, names)}"
        lines.append(Line("then" if index else "prefer", text, _meaning(probe)))
    return lines


def _subject(probe: Probe, names: list[str]) -> str:
    listed = ", ".join(names[place] for place in probe.places)
    return listed if len(probe.places) == 1 else f"({listed})"


def _membership(probe: Probe, holds: bool, names: list[str]) -> str:
    concept = probe.feature
    assert isinstance(concept, Concept)
    if not holds:
        concept = concept.concept if isinstance(concept, Not) else Not(concept)
    return str(concept) if concept.sort == GLOBAL else f"{_subject(probe, names)} is {concept}"


def _amount(probe: Probe, names: list[str]) -> str:
    if probe.feature is None:
        return CLOCK_WORDS
    return f"{probe.feature} of {_subject(probe, names)}" if probe.places else str(probe.feature)


def _meaning(probe: Probe) -> str:
    """A bare name needs no gloss, and a negation is glossed by what it denies."""
    feature = probe.feature.concept if isinstance(probe.feature, Not) else probe.feature
    return gloss(feature) if feature and feature.operands else ""
