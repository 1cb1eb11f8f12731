"""What is known about objects so far, and which of it matters for the next relation.

A *unit* is an object, or a tuple of them such as a cell (x, y). A *trait* of a unit is its place on
an axis (first, inner, last), or how many facts of an earlier relation it is in.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from relplan.generators.derived.worlds import Relation, Row, World, project

Signature = tuple[str, ...]

# The share of a number's variance that a trait must account for to matter.
_EXPLAINED = 0.6


class Trait(NamedTuple):
    part: int | None  # the object of the unit that has it; None for the whole unit
    name: Hashable


class Split(NamedTuple):
    """A relation's argument positions: each *key* unit has facts about some *target* units.

    The other arguments are *fixed* objects, which are the same at every size.
    """

    relation: Relation
    key: tuple[int, ...]
    target: tuple[int, ...]
    fixed: tuple[int, ...]

    def signature(self, side: Iterable[int]) -> Signature:
        return tuple(self.relation.sorts[position] for position in side)


class Traits:
    """The traits of one world's units."""

    def __init__(self, world: World, chains: Iterable[str]) -> None:
        self.tables: defaultdict[Signature, dict[Hashable, Counter[Row]]] = defaultdict(dict)
        for sort in chains:
            ends = Counter[Row]({(world.counts[sort] - 1,): 1})
            ends[0,] = -1
            self.tables[sort,]["place"] = ends

    def record(self, world: World, split: Split) -> None:
        """Count each unit's facts, apart for each combination of fixed objects."""
        for side in (split.key, split.target):
            tables = self.tables[split.signature(side)]
            for row in world.tables[split.relation] if side else ():
                name = split.relation, side, project(row, split.fixed)
                if name not in tables:
                    tables[name] = Counter()
                tables[name][project(row, side)] += 1

    def of(self, signature: Signature) -> list[Trait]:
        traits = [Trait(None, name) for name in self.tables[signature]]
        if len(signature) > 1:
            traits += [Trait(i, name) for i, s in enumerate(signature) for name in self.tables[s,]]
        return traits

    def read(self, signature: Signature, traits: Iterable[Trait], units: list[Row]) -> list[Row]:
        """Each unit's values of these traits."""
        columns = []
        for part, name in traits:
            owner = signature if part is None else (signature[part],)
            table: Mapping[Row, int] = self.tables[owner].get(name, {})
            columns.append([table.get(u if part is None else (u[part],), 0) for u in units])
        if len(set(signature)) < len(signature):
            columns.append([len(set(unit)) for unit in units])
        return list(zip(*columns, strict=True)) if columns else [()] * len(units)


def telling(
    values: Sequence[Row], outcomes: Sequence[Collection[Hashable]], count: int
) -> dict[int, int]:
    """Which of the first `count` traits constrain the outcomes, and for how many units.

    A trait constrains if, at one of its values, something that varies is always or never there.
    Traits that settle the outcome by themselves make the others needless.
    """
    totals = Counter(part for outcome in outcomes for part in outcome)
    varying = [part for part, total in totals.items() if total < len(outcomes)]
    constraining, settling = {}, {}
    for trait in range(count if varying else 0):
        sizes = Counter(row[trait] for row in values)
        pairs = zip(values, outcomes, strict=True)
        hits = Counter((row[trait], part) for row, outcome in pairs for part in outcome)
        pure = {v: [hits[v, part] in (0, size) for part in varying] for v, size in sizes.items()}
        if support := sum(sizes[value] for value, parts in pure.items() if any(parts)):
            constraining[trait] = support
        if all(map(all, pure.values())):
            settling[trait] = support
    return settling or constraining


def explaining(values: Sequence[Row], numbers: Sequence[float], count: int) -> list[int]:
    """Which of the first `count` traits account for most of a number's spread."""
    sample = np.nan_to_num(np.array(numbers, float), posinf=0, neginf=0)
    spread = sample.var()
    found = []
    for trait in range(count if spread else 0):
        groups = np.unique([row[trait] for row in values], return_inverse=True)[1]
        means = np.bincount(groups, sample) / np.bincount(groups)
        left = ((sample - means[groups]) ** 2).sum()
        if left < (1 - _EXPLAINED) * spread * (len(sample) - len(means)):
            found.append(trait)
    return found


def nearest(values: Row, known: Collection[Row], weights: Sequence[int]) -> Row:
    """The known trait values that differ least from these."""
    if values in known:
        return values

    def distance(other: Row) -> float:
        triples = zip(values, other, weights, strict=True)
        # A larger degree is the safer model: chances that are summed over links stay below 1.
        return sum(w * (1 + (b < a) / 4 + abs(a - b) / 100) for a, b, w in triples if a != b)

    return min(known, key=distance)
