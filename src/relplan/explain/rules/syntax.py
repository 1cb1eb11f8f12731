"""A decision list as frozen records, whose text reads back."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from relplan.dl.english import gloss
from relplan.dl.language import language_of
from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import Concept, Feature, Not
from relplan.mdp.interface import MDP, Actor
from relplan.mdp.structure import Vocabulary
from relplan.model.notebook import html_table
from relplan.store import refuse_overwrite, write_atomically

if TYPE_CHECKING:
    from relplan.grl.policy import ScoreFunction

VERSION = 1
NOTHING_WORD, CLOCK_WORDS = "nothing", "steps left"
Operator = Literal["<", "<=", "=", ">=", ">"]


class Probe(NamedTuple):
    """A feature of the arguments at `places`, or of the state. With no feature, the steps left."""

    feature: Feature | None
    places: tuple[int, ...] = ()

    @property
    def is_bit(self) -> bool:
        return isinstance(self.feature, Concept)


class Condition(NamedTuple):
    """A concept holds at `>= 1`, and fails at `<= 0`."""

    probe: Probe
    operator: Operator
    bound: float


class Preference(NamedTuple):
    probe: Probe
    highest: bool


class Rule(NamedTuple):
    """With no `action`, the rule does nothing, or nothing more this step."""

    action: str | None
    conditions: tuple[Condition, ...] = ()
    preferences: tuple[Preference, ...] = ()

    @property
    def probes(self) -> list[Probe]:
        return [each.probe for each in self.conditions] + [each.probe for each in self.preferences]


class Line(NamedTuple):
    keyword: str
    text: str
    meaning: str = ""


@dataclass(frozen=True)
class Rules:
    """A policy: the first rule that some legal choice satisfies takes the one that it prefers."""

    vocabulary: Vocabulary
    rules: tuple[Rule, ...]

    def __len__(self) -> int:
        return len(self.rules)

    @property
    def features(self) -> tuple[Feature, ...]:
        probes = (probe for rule in self.rules for probe in rule.probes)
        return tuple(dict.fromkeys(probe.feature for probe in probes if probe.feature))

    def actor(self, mdp: MDP) -> Actor:
        from relplan.explain.rules.acting import Player

        return Player.of(self, mdp).act

    def scorer(self, mdp: MDP) -> ScoreFunction:
        from relplan.explain.rules.acting import Player

        return Player.of(self, mdp).rank

    def lines(self) -> list[list[Line]]:
        """For each rule: its action, its conditions and its preferences."""
        sorts = language_of(self.vocabulary).sorts.of_action
        return [_lines(rule, len(sorts[rule.action]) if rule.action else 0) for rule in self.rules]

    def sentences(self) -> list[str]:
        """Each rule on one line."""
        return ["; ".join(f"{kind} {text}" for kind, text, _ in lines) for lines in self.lines()]

    def text(self, remarks: str = "") -> str:
        """The content of a rules file. `remarks` become its opening comment."""
        heading = "".join(f"// {line}".rstrip() + "\n" for line in remarks.splitlines())
        blocks = ["\n".join(map(_written, lines)) for lines in self.lines()]
        return heading + "\n\n".join([f"rules version {VERSION}", *blocks, "otherwise nothing\n"])

    def save(self, path: str | Path, force: bool = False) -> None:
        refuse_overwrite(path, force)
        write_atomically(path, self.text())

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<rules: {', '.join(rule.action or NOTHING_WORD for rule in self.rules)}>"

    def _repr_html_(self) -> str:
        rows = [
            (number if line.keyword == "do" else None, *line)
            for number, lines in enumerate(self.lines(), 1)
            for line in lines
        ]
        last = None, "otherwise", NOTHING_WORD, None
        return html_table(("rule", "", "", "the feature's meaning"), [*rows, last])


def _written(line: Line) -> str:
    text = f"{'' if line.keyword == 'do' else '  '}{line.keyword} {line.text}"
    return f"{text}\n      // {line.meaning}" if line.meaning else text


def _lines(rule: Rule, arity: int) -> list[Line]:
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
