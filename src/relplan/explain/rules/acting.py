"""Acting on decision lists. Several lists can share a batch, which makes comparing them cheap."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from relplan.dl.evaluator import Evaluator
from relplan.dl.interpretation import ABSENT
from relplan.dl.program import Program
from relplan.explain.arguments import Integers, choices_of, elements_of
from relplan.explain.rules.syntax import Condition, Probe, Rule, features_of
from relplan.explain.trials import in_lockstep
from relplan.grl.policy import Reals
from relplan.kernels.cache import kernel
from relplan.mdp.interface import NOTHING, Actions, Bools, Indices, States
from relplan.mdp.structure import Vocabulary
from relplan.problems.relational import RelationalMDP

# How many of a state's choices `rank` puts in order.
_RANKED = 12
_UNMATCHED = -1


def interval(condition: Condition) -> tuple[np.float32, np.float32]:
    """The least and the greatest value that pass, in the precision that features have."""
    with np.errstate(over="ignore"):
        bound, far = np.float32(condition.bound), np.float32(np.inf)
        return {
            "<": (-far, np.nextafter(bound, -far)),
            "<=": (-far, bound),
            "=": (bound, bound),
            ">=": (bound, far),
            ">": (np.nextafter(bound, far), far),
        }[condition.operator]


class Lists:
    """Decision lists compiled together, once for all instances."""

    def __init__(self, lists: Sequence[Sequence[Rule]], vocabulary: Vocabulary) -> None:
        self.count = len(lists)
        self.rules = [*dict.fromkeys(rule for rules in lists for rule in rules)]
        self.program = Program(features_of(self.rules), vocabulary)
        self.members = np.array([self.rules.index(r) for rules in lists for r in rules], np.int64)
        self.starts = np.cumsum([0, *map(len, lists)])
        # A condition's pair is its interval, and a preference's starts with its sign.
        pairs: list[tuple[float | np.float32, float | np.float32]] = []
        spans = []
        for rule in self.rules:
            first = len(pairs)
            pairs += map(interval, rule.conditions)
            pairs += [(1 if preference.highest else -1, 0) for preference in rule.preferences]
            spans.append((first, first + len(rule.conditions), len(pairs)))
        self.pairs = np.array(pairs, np.float32).reshape(-1, 2)
        self.spans = np.array(spans, np.int64).reshape(-1, 3)


class Player:
    """Lists bound to one problem. Each list plays an equal run of the batch's episodes."""

    def __init__(self, lists: Lists, mdp: RelationalMDP) -> None:
        self._lists, self._mdp = lists, mdp
        self._evaluator = Evaluator(lists.program, mdp.structure)
        world = self._evaluator.interpretation
        first_rows, row = {}, 0
        for sort, features in lists.program.by_sort.items():
            for feature in features:
                first_rows[feature], row = row, row + world.size(sort)

        found: dict[tuple[str | None, tuple[int, ...]], Integers] = {}

        def rows(action: str | None, probe: Probe) -> Integers:
            if (key := (action, probe.places)) not in found:
                found[key] = elements_of(world, *key)
            first = first_rows[probe.feature] if probe.feature else row
            return np.where(found[key] == ABSENT, ABSENT, first + found[key])

        # For each rule and each choice of its action: the choice, and the row of each probe.
        tables = [
            np.stack([choices_of(world, r.action), *(rows(r.action, p) for p in r.probes)], axis=1)
            for r in lists.rules
        ]
        self._table = np.concatenate([np.zeros(0, np.int64), *(each.ravel() for each in tables)])
        self._offsets = np.cumsum([0, *(each.size for each in tables)])

    def act(self, states: States) -> Actions:
        return in_lockstep(self._mdp, states, self.pick)

    def pick(self, states: States, chosen: Indices, legal: Bools) -> Indices:
        """Where no rule applies: nothing or, if that is illegal, the first legal choice."""
        picks = self._matches(self._values(states, chosen), legal)
        stuck = np.flatnonzero((picks == _UNMATCHED) & ~legal[NOTHING])
        picks[stuck] = legal[:, stuck].argmax(axis=0)
        return np.maximum(picks, NOTHING)

    def rank(self, states: States, chosen: Indices, legal: Bools) -> Reals:
        """[choices, batch]: the best first, then what the rules would take without it."""
        values, left = self._values(states, chosen), legal.copy()
        scores = np.where(legal, np.float32(0), np.float32(-np.inf))
        for score in range(_RANKED, 0, -1):
            picks = self._matches(values, left)
            if not len(episodes := np.flatnonzero(picks != _UNMATCHED)):
                break
            scores[picks[episodes], episodes], left[picks[episodes], episodes] = score, False
        return scores

    def _values(self, states: States, chosen: Indices) -> Reals:
        values = self._evaluator(states, chosen).values()
        blocks = [block.reshape(-1, len(states)) for block in values]
        return np.concatenate([*blocks, [self._mdp.horizon - states.steps]], dtype=np.float32)

    def _matches(self, values: Reals, legal: Bools) -> Indices:
        lists, picks = self._lists, np.full(legal.shape[1], _UNMATCHED, np.int32)
        program = lists.starts, lists.members, lists.spans, lists.pairs
        _match(*program, self._offsets, self._table, values, np.ascontiguousarray(legal), picks)
        return picks


@kernel
def _match(
    starts: Integers,
    members: Integers,
    spans: Integers,
    pairs: Reals,
    offsets: Integers,
    table: Integers,
    values: Reals,
    legal: Bools,
    picks: Indices,
) -> None:
    """An element that the instance does not have is in no concept, and its numbers are 0."""
    for episode in range(len(picks)):
        own = episode * (len(starts) - 1) // len(picks)
        for member in range(starts[own], starts[own + 1]):
            rule = members[member]
            first, middle, last = spans[rule, 0], spans[rule, 1], spans[rule, 2]
            best = -1
            for at in range(offsets[rule], offsets[rule + 1], 1 + last - first):
                wins = legal[table[at], episode]
                term = first
                while wins and term < last and (term < middle or best >= 0):
                    row = table[at + 1 + term - first]
                    value = values[row, episode] if row != ABSENT else np.float32(0)
                    if term < middle:
                        wins = pairs[term, 0] <= value <= pairs[term, 1]
                    else:
                        row = table[best + 1 + term - first]
                        rival = values[row, episode] if row != ABSENT else np.float32(0)
                        if value != rival:
                            wins = (value > rival) == (pairs[term, 0] > 0)
                            break
                    term += 1
                if wins and (best < 0 or term < last):
                    best = at
            if best >= 0:
                picks[episode] = table[best]
                break
