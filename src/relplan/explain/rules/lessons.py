"""A network's decisions as tables: what each option loses, and what each probe says of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from relplan.dl.evaluator import Evaluator
from relplan.dl.program import Program
from relplan.dl.syntax import Feature, ValueKind
from relplan.explain.arguments import Integers, choices_of, elements_of, subjects
from relplan.explain.rules.acting import interval
from relplan.explain.rules.syntax import Condition, Preference, Probe, Rule
from relplan.grl.policy import Reals, Scorer, rounds_of_choice
from relplan.kernels.cache import kernel
from relplan.mdp.interface import NOTHING, Bools, Floats, Indices, States
from relplan.problems.relational import RelationalMDP

_MOST_OPTIONS = 128  # of one decision
_CUTS = 6  # of one number
_SAMPLED_ROWS = 1500
_CLOCK_CUTS = 2, 3, 5, 9
# A score this far below the best marks a choice that the network does not score at all.
UNSCORED = 1e20


class Lesson(NamedTuple):
    """Decisions in one instance. Each is one round of choice."""

    mdp: RelationalMDP
    states: States
    chosen: Indices
    losses: Reals  # [choices, decisions] from 0 for the network's own to 1; nan if left out


def lesson(scorer: Scorer, states: States, options: int, rng: np.random.Generator) -> Lesson:
    """Some of these states, with about so many `options` in all."""
    mdp = scorer.mdp
    states = states.take(rng.permutation(len(states)))
    widths = mdp.legal(states).sum(axis=0).clip(4, _MOST_OPTIONS) * min(mdp.max_choices, 2)
    states = states.take(np.arange(max(1, int(np.sum(widths.cumsum() <= options)))))
    rounds = [*rounds_of_choice(mdp, states, scorer)]
    chosen = [np.pad(r.chosen, ((0, len(rounds) - 1 - len(r.chosen)), (0, 0))) for r in rounds]
    owners = np.concatenate([each.episodes for each in rounds])
    scores = np.hstack([each.scores for each in rounds])
    real = np.flatnonzero(np.isfinite(scores).sum(axis=0) > 1)
    kept = rng.permutation(real)[: 2 * len(states)]
    losses = _losses(scores[:, kept], rng)
    return Lesson(mdp, states.take(owners[kept]), np.hstack(chosen).take(kept, axis=1), losses)


def _losses(scores: Reals, rng: np.random.Generator) -> Reals:
    """Regrets in units of the instance's typical one, squashed so that none rules the rest."""
    regrets = scores.max(axis=0) - scores
    typical = regrets[(regrets > 0) & (regrets < UNSCORED)]
    unit = np.median(typical) if len(typical) else 1
    losses: Reals = np.where(np.isfinite(scores), -np.expm1(-regrets / unit), np.nan).astype("f4")
    if len(losses) > _MOST_OPTIONS:
        draws = rng.random(losses.shape) + np.isnan(losses)
        draws[NOTHING] = draws[scores.argmax(axis=0), np.arange(scores.shape[1])] = -1
        losses[draws > np.sort(draws, axis=0)[_MOST_OPTIONS]] = np.nan
    return losses


class Lessons:
    """`unmatched` [decisions] is the loss where no rule applies."""

    def __init__(self, lessons: Sequence[Lesson], program: Program, seed: int) -> None:
        rng, sorts = np.random.default_rng(seed), program.language.sorts
        lessons = [each for each in lessons if len(each.states)]
        blind = [np.nanmean(each.losses, axis=0) for each in lessons]
        idle = [each.losses[NOTHING] for each in lessons]
        # The loss of choosing at random, or of doing nothing, is what losses are measured by.
        self.unmatched = np.concatenate([np.zeros(0), *idle])
        forced = np.isnan(self.unmatched)
        self.unmatched[forced] = np.concatenate([np.zeros(0), *blind])[forced]
        parts: dict[str | None, list[_Part]] = {action: [] for action in (*sorts.of_action, None)}
        first = 0
        for mdp, states, chosen, losses in lessons:
            evaluator = Evaluator(program, mdp.structure)
            values, world = evaluator(states, chosen), evaluator.interpretation
            for action, found in parts.items():
                own = losses[choices_of(world, action)]
                options, owners = np.nonzero(~np.isnan(own))
                # Ties go to the first option, so a random order keeps chance out of their loss.
                order = np.lexsort((rng.random(len(owners)), owners))
                options, owners = options[order], owners[order]
                columns = [
                    values[sort][:, elements_of(world, action, places)[options], owners].T
                    for sort, places in subjects(sorts, action)
                ]
                columns.append((mdp.horizon - states.steps)[owners, None].astype(np.float32))
                found.append(_Part(first + owners, own[options, owners], columns))
            first += len(states)
        self.options = {
            action: Options(_probes(program, action), found, rng)
            for action, found in parts.items()
            if any(len(part.owners) for part in found)
        }
        self._outcomes: dict[Rule, Floats] = {}

    def outcome(self, rule: Rule) -> Floats:
        """[decisions]: the loss of the rule's pick, or nan where it does not apply."""
        if rule not in self._outcomes:
            self._outcomes[rule] = losses = np.full(len(self.unmatched), np.nan)
            options = self.options[rule.action]
            rows = options.ranked(rule)[::-1]
            losses[options.owners[rows]] = options.losses[rows]
        return self._outcomes[rule]

    def losses(self, rules: Sequence[Rule]) -> Floats:
        losses = self.unmatched
        for outcome in map(self.outcome, reversed(rules)):
            losses = np.where(np.isnan(outcome), losses, outcome)
        return losses

    def undecided(self, rules: Sequence[Rule]) -> Bools:
        left = np.ones(len(self.unmatched), np.bool_)
        for rule in rules:
            left &= np.isnan(self.outcome(rule))
        return left


@dataclass(frozen=True)
class _Part:
    owners: Integers
    losses: Reals
    columns: list[Reals]


def _probes(program: Program, action: str | None) -> list[Probe]:
    about = subjects(program.language.sorts, action)
    return [
        *(Probe(f, places) for sort, places in about for f in program.by_sort[sort]),
        Probe(None),
    ]


class Options:
    """One action's options, a row each, in the order of their decisions."""

    def __init__(self, probes: list[Probe], parts: list[_Part], rng: np.random.Generator) -> None:
        self.owners = np.concatenate([part.owners for part in parts])
        self.losses = np.concatenate([part.losses for part in parts]).astype(np.float64)
        self.values = np.empty((len(self.owners), len(probes)), np.float32)
        row = 0
        for part in parts:
            np.concatenate(part.columns, axis=1, out=self.values[row : row + len(part.owners)])
            row += len(part.owners)
        self._column = {probe: column for column, probe in enumerate(probes)}
        own = [probe for probe in probes if probe.places]
        self.preferences = [
            Preference(probe, highest) for highest in (True, False) for probe in own
        ]

        # Good options are rare, and cuts are needed among them too.
        good = np.flatnonzero(self.losses <= np.quantile(self.losses, 0.05))
        drawn = [*rng.choice(good, _SAMPLED_ROWS), *rng.integers(row, size=_SAMPLED_ROWS)]
        sample = np.sort(self.values[drawn].T)
        cuts = [
            pair for probe, seen in zip(probes, sample, strict=True) for pair in _cuts(probe, seen)
        ]
        self.conditions = [pair[side] for side in (0, 1) for pair in cuts]
        columns = np.array([self._column[above.probe] for above, _ in cuts], np.int64)
        bounds = np.array([interval(above)[0] for above, _ in cuts], np.float32)
        self._above = _packed(self.values, columns, bounds)
        self._passing: dict[Condition, Bools] = {}

    def ranked(self, rule: Rule) -> Integers:
        """The rows that meet the conditions, by decision and then from the most preferred."""
        passing = np.ones(len(self.owners), np.bool_)
        for condition in rule.conditions:
            if condition not in self._passing:
                column, (low, high) = (
                    self.values[:, self._column[condition.probe]],
                    interval(condition),
                )
                self._passing[condition] = (low <= column) & (column <= high)
            passing &= self._passing[condition]
        rows = np.flatnonzero(passing)
        if not rule.preferences:
            return rows
        return rows[np.lexsort((*self._keys(rule, rows)[::-1], self.owners[rows]))]

    def tied(self, rule: Rule, rows: Integers) -> Integers:
        """Of `ranked` rows, those that the preferences cannot tell from their decision's first."""
        firsts = self.owners[rows].searchsorted(self.owners[rows])
        same = np.ones(len(rows), np.bool_)
        for key in self._keys(rule, rows):
            same &= key == key[firsts]
        return rows[same]

    def _keys(self, rule: Rule, rows: Integers) -> list[Reals]:
        return [
            self.values[rows, self._column[probe]] * np.float32(-1 if highest else 1)
            for probe, highest in rule.preferences
        ]

    def with_each_condition(self, rows: Integers, changes: Floats) -> Floats:
        """For each of `conditions`: the sum of `changes` over each decision's first passing row."""
        totals = _first_passing(self._above, self.owners, rows, changes)
        return totals[:, : len(self.conditions) // 2].ravel()

    def with_each_preference(self, rows: Integers, changes: Floats) -> Floats:
        """For each of `preferences`: the sum of `changes` over each decision's preferred row."""
        width = len(self.preferences) // 2
        return _extremes(self.values, width, self.owners, rows, changes.astype(np.float32)).ravel()


def _cuts(probe: Probe, seen: Reals) -> list[tuple[Condition, Condition]]:
    """Pairs of a condition and its opposite, from sorted values."""
    feature: Feature | None = probe.feature
    if seen[0] == seen[-1]:
        return []
    if probe.is_bit:
        return [(Condition(probe, ">=", 1), Condition(probe, "<=", 0))]
    if feature is None:
        bounds = [*map(float, _CLOCK_CUTS)]
    else:
        higher = seen[seen.searchsorted(seen[0], "right") :]
        bounds = higher[np.arange(_CUTS) * len(higher) // _CUTS].tolist()
        bounds += [np.inf] * bool(seen[-1] == np.inf)
    whole = feature is None or feature.kind is not ValueKind.NUMBER
    if feature is not None and feature.kind is ValueKind.DISTANCE:
        whole = bool((seen == seen.round()).all())
    return [
        (
            Condition(probe, ">=" if bound < np.inf else "=", bound),
            Condition(probe, "<=", bound - 1)
            if whole and bound < np.inf
            else Condition(probe, "<", bound),
        )
        for bound in sorted({bound if whole else float(f"{bound:.2g}") for bound in bounds})
    ]


@kernel
def _packed(values: Reals, columns: Integers, bounds: Reals) -> Integers:
    """[rows, words]: a bit for each cut, set at or above its bound."""
    words = np.zeros((len(values), (len(columns) + 63) // 64), np.int64)
    for row in range(len(values)):
        for at in range(words.shape[1]):
            word = np.int64(0)
            for cut in range(64 * at, min(64 * at + 64, len(columns))):
                word |= np.int64(values[row, np.uint64(columns[cut])] >= bounds[cut]) << (cut & 63)
            words[row, at] = word
    return words


@kernel
def _first_passing(above: Integers, owners: Integers, rows: Integers, changes: Floats) -> Floats:
    totals = np.zeros((2, 64 * above.shape[1]))
    unmet = np.empty((2, above.shape[1]), np.int64)
    for index, row in enumerate(rows):
        if index == 0 or owners[row] != owners[rows[index - 1]]:
            unmet[:] = -1
        for side in range(2):
            for at in range(above.shape[1]):
                met = unmet[side, at] & (above[row, at] ^ -side)
                unmet[side, at] ^= met
                while met:
                    totals[side, 64 * at + trailing_zeros(met)] += changes[index]
                    met &= met - 1
    return totals


@kernel
def _extremes(
    values: Reals, width: int, owners: Integers, rows: Integers, changes: Reals
) -> Floats:
    totals = np.zeros((2, width))
    high, low = np.empty(width, np.float32), np.empty(width, np.float32)
    at_high, at_low = np.empty(width, np.float32), np.empty(width, np.float32)
    for index, row in enumerate(rows):
        own, change = values[row], changes[index]
        if index == 0 or owners[row] != owners[rows[index - 1]]:
            for column in range(width):
                high[column] = low[column] = own[column]
                at_high[column] = at_low[column] = change
        for column in range(width):
            at_high[column] = change if own[column] > high[column] else at_high[column]
            high[column] = max(high[column], own[column])
        for column in range(width):
            at_low[column] = change if own[column] < low[column] else at_low[column]
            low[column] = min(low[column], own[column])
        if index + 1 == len(rows) or owners[row] != owners[rows[index + 1]]:
            for column in range(width):
                totals[0, column] += at_high[column]
                totals[1, column] += at_low[column]
    return totals
