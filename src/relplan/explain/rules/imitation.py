"""Local search for a decision list whose picks lose little by the network's scores."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from relplan.explain.rules.lessons import Lessons
from relplan.explain.rules.syntax import Probe, Rule

DecisionList = tuple[Rule, ...]

_MOST_CONDITIONS, _MOST_PREFERENCES = 5, 2
# A rule may need several conditions before it does any good, so at first its harm counts less.
_GROWTH = (0.1, 0.3, 1.0, 1.0), (0.5, 1.0, 1.0)


def length(rules: DecisionList) -> float:
    """What there is to read. A condition on a bare name counts about 1."""
    return sum(1 + sum(map(_length, rule.probes)) for rule in rules)


def _length(probe: Probe) -> float:
    # A bound on the whole state seldom carries over to other sizes.
    return (
        0.7 + 0.25 * (probe.feature.complexity if probe.feature else 1) + 0.7 * (not probe.places)
    )


class Imitation:
    """`price` is that of a unit of length, as a share of the loss with no rules."""

    def __init__(self, lessons: Lessons, most_rules: int, price: float) -> None:
        self.lessons, self._most_rules = lessons, most_rules
        self._unit = max(float(lessons.unmatched.sum()), 1e-9)
        self._price = price * self._unit
        self._prices = {
            action: [
                self._price * np.array([_length(term.probe) for term in terms])
                for terms in (options.conditions, options.preferences)
            ]
            for action, options in lessons.options.items()
        }

    def cost(self, rules: DecisionList) -> float:
        return float(self.lessons.losses(rules).sum() + self._price * length(rules)) / self._unit

    def improve(self, rules: DecisionList, sweeps: int) -> Iterator[DecisionList]:
        """Better and better lists, one for each sweep that finds any."""
        for _ in range(sweeps):
            before = rules
            rules = min([rules, *self.insertions(rules)], key=self.cost)
            for index in range(len(rules)):
                for _ in range(2):
                    edited = min([rules, *self.edits(rules, index, 1)], key=self.cost)
                    if edited is rules:
                        break
                    rules = edited
            while (tidier := min([rules, *rearrangements(rules)], key=self.cost)) is not rules:
                rules = tidier
            if rules == before:
                return
            yield rules

    def insertions(self, rules: DecisionList) -> Iterator[DecisionList]:
        """With one more rule, first or last."""
        if len(rules) >= self._most_rules:
            return
        for action in self.lessons.options:
            for index in dict.fromkeys((0, len(rules))):
                for harms in _GROWTH:
                    grown = [(*rules[:index], Rule(action), *rules[index:])]
                    for harm in harms:
                        grown += self._extensions(grown[-1], index, 1, harm)[:1]
                    yield min(grown, key=self.cost)

    def edits(self, rules: DecisionList, index: int, count: int) -> Iterator[DecisionList]:
        """With a term added to one rule or replaced in it: the best `count` for each place."""
        for rule in (rules[index], *_shortened(rules[index])):
            yield from self._extensions(_replaced(rules, index, rule), index, count)[:count]

    def _extensions(
        self, rules: DecisionList, index: int, count: int, harm: float = 1.0
    ) -> list[DecisionList]:
        """With one more condition or preference in a rule, best first."""
        lessons, rule = self.lessons, rules[index]
        options = lessons.options[rule.action]
        undecided, later = lessons.undecided(rules[:index]), lessons.losses(rules[index + 1 :])
        rows = options.ranked(rule)
        rows = rows[undecided[options.owners[rows]]]
        changes = options.losses - later[options.owners]
        changes = np.where(changes > 0, harm * changes, changes)
        condition_prices, preference_prices = self._prices[rule.action]
        action, conditions, preferences = rule

        found: list[tuple[float, Rule]] = []
        if len(conditions) < _MOST_CONDITIONS:
            costs = options.with_each_condition(rows, changes[rows]) + condition_prices
            for best in _best_distinct(costs - condition_prices, costs, count):
                longer = (*conditions, options.conditions[best])
                found.append((costs[best], Rule(action, longer, preferences)))
        if len(preferences) < _MOST_PREFERENCES:
            for first in (True, False)[: 1 + bool(preferences)]:
                among = rows if first else options.tied(rule, rows)
                costs = options.with_each_preference(among, changes[among]) + preference_prices
                for best in _best_distinct(costs - preference_prices, costs, count):
                    new = (options.preferences[best],)
                    order = new + preferences if first else preferences + new
                    found.append((costs[best], Rule(action, conditions, order)))
        found.sort(key=lambda entry: entry[0])
        new_rules = (each for _, each in found if _says_nothing_twice(each))
        return [_replaced(rules, index, each) for each in new_rules]


def _best_distinct(effects: np.ndarray, costs: np.ndarray, count: int) -> list[int]:
    """The cheapest terms, with one for each effect."""
    found: dict[float, int] = {}
    for index in np.argsort(costs, kind="stable")[: 20 * count].tolist():
        found.setdefault(round(float(effects[index]), 6), index)
    return [*found.values()][:count]


def _says_nothing_twice(rule: Rule) -> bool:
    said = [(each.probe, each.operator) for each in rule.conditions]
    preferred = {each.probe for each in rule.preferences}
    return len({*said}) == len(said) and len(preferred) == len(rule.preferences)


def rearrangements(rules: DecisionList) -> Iterator[DecisionList]:
    """With a term or a rule left out, or two neighbours swapped."""
    for index, rule in enumerate(rules):
        yield rules[:index] + rules[index + 1 :]
        yield from (_replaced(rules, index, shorter) for shorter in _shortened(rule))
        if index:
            yield (*rules[: index - 1], rule, rules[index - 1], *rules[index + 1 :])


def _shortened(rule: Rule) -> Iterator[Rule]:
    action, conditions, preferences = rule
    for at in range(len(conditions)):
        yield Rule(action, conditions[:at] + conditions[at + 1 :], preferences)
    for at in range(len(preferences)):
        yield Rule(action, conditions, preferences[:at] + preferences[at + 1 :])


def _replaced(rules: DecisionList, index: int, rule: Rule) -> DecisionList:
    return (*rules[:index], rule, *rules[index + 1 :])
