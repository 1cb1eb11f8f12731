"""The rules of a decision list, as frozen records."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from relplan.dl.syntax import Concept, Feature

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


def features_of(rules: Iterable[Rule]) -> tuple[Feature, ...]:
    probes = (probe for rule in rules for probe in rule.probes)
    return tuple(dict.fromkeys(probe.feature for probe in probes if probe.feature))
