"""Facts copied from look-alikes: each new unit takes those of an example's unit with its traits."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from relplan.diagnostics import RelplanError
from relplan.generators.derived.traits import (
    Signature,
    Split,
    Trait,
    Traits,
    explaining,
    nearest,
    telling,
)
from relplan.generators.derived.worlds import Relation, Row, World, project
from relplan.generators.source import MAX_FACTS
from relplan.model.problem import Value

Units = Callable[[World], list[Row]]

# How far past two examples' values a setting of the whole instance may go, as a share of their gap.
_BEYOND = 0.25
_TRIES = 8


def all_units(signature: Signature) -> Units:
    def units(world: World) -> list[Row]:
        counts = [world.counts[sort] for sort in signature]
        if math.prod(counts) > MAX_FACTS:
            raise RelplanError(f"the instance passes the limit of {MAX_FACTS:,} facts")
        return list(itertools.product(*map(range, counts)))

    return units


class Entry(NamedTuple):
    """One fact of a unit."""

    split: int
    fixed: Row
    target: Row  # the target's traits
    value: Value


Record = list[Entry]


@dataclass(frozen=True)
class Lens:
    """The traits that matter, and how much each does."""

    signature: Signature
    traits: list[Trait]
    weights: list[int]
    rules: int  # how many of the first traits decide which facts there are, and not just numbers

    def read(self, known: Traits, units: list[Row]) -> list[Row]:
        return known.read(self.signature, self.traits, units)


def _lens(
    signature: Signature,
    known: Sequence[Traits],
    units: Sequence[list[Row]],
    outcomes: Sequence[set[tuple[int, Row]]],
    numbers: Sequence[dict[int, float]] = (),
) -> Lens:
    """`outcomes` and the keys of each of `numbers` run over all the examples' units."""
    traits = list(dict.fromkeys(trait for each in known for trait in each.of(signature)))
    pairs = zip(known, units, strict=True)
    values = [row for each, members in pairs for row in each.read(signature, traits, members)]
    # A rule about which facts there are outweighs all trends in their numbers.
    rules = telling(values, outcomes, len(traits))
    weights = {trait: support * len(traits) for trait, support in rules.items()}
    for column in numbers:
        for trait in explaining([values[i] for i in column], [*column.values()], len(traits)):
            weights.setdefault(trait, 1)
    # `Traits.read` ends with one more value, the count of distinct objects, if some may repeat.
    repeats = [len(values) * (len(traits) + 1)] * (len(set(signature)) < len(signature))
    return Lens(signature, [traits[i] for i in weights], [*weights.values(), *repeats], len(rules))


class Copy:
    """Makes one relation, or all the numbers of one kind of unit, which belong together."""

    def __init__(
        self,
        splits: Sequence[Split],
        keys: Units,
        worlds: Sequence[World],
        known: Sequence[Traits],
        apart_from: Sequence[Relation] = (),
    ) -> None:
        """The new facts avoid the rows of the relations in `apart_from`."""
        self.splits, self.keys, self.apart_from = splits, keys, apart_from
        first = splits[0]
        targets = self._study_targets(worlds, known)
        units = [keys(world) for world in worlds]
        records: list[list[Record]] = []
        for world, members, traits_of in zip(worlds, units, targets, strict=True):
            facts = defaultdict(list)
            for index, split in enumerate(splits):
                for row, value in sorted(world.tables[split.relation].items()):
                    target = traits_of[project(row, split.target)]
                    entry = Entry(index, project(row, split.fixed), target, value)
                    facts[project(row, split.key)].append(entry)
            records.append([facts[unit] for unit in members])

        pooled = list(itertools.chain(*records))
        numbers: defaultdict[tuple[int, Row], dict[int, float]] = defaultdict(dict)
        for index, record in enumerate(pooled):
            for entry in record:
                if not isinstance(entry.value, bool):
                    numbers[entry.split, entry.fixed][index] = float(entry.value)
        # Whole numbers may be counts or codes, so only fractions are blended.
        self.spans = {
            slot: (min(column.values()), max(column.values()))
            for slot, column in numbers.items()
            if all(map(math.isfinite, column.values())) and any(v % 1 for v in column.values())
        }
        outcomes = [{(entry.split, entry.fixed) for entry in record} for record in pooled]
        self.lens = _lens(first.signature(first.key), known, units, outcomes, [*numbers.values()])
        self.donors: defaultdict[Row, list[list[Record]]] = defaultdict(
            lambda: [[] for _ in worlds]
        )
        self.kinds: defaultdict[Row, set[object]] = defaultdict(set)
        for example, (each, members) in enumerate(zip(known, units, strict=True)):
            for values, record in zip(self.lens.read(each, members), records[example], strict=True):
                self.donors[values][example].append(record)
                self.kinds[values].update(entry[:2] for entry in record)

        # Such as distances, which are the same both ways.
        self.mirrored = [
            (split.relation, swap)
            for split in splits
            if (swap := _swap(split))
            and all(
                world.tables[split.relation].get(project(row, swap)) == value
                for world in worlds
                for row, value in world.tables[split.relation].items()
            )
        ]

    def _study_targets(
        self, worlds: Sequence[World], known: Sequence[Traits]
    ) -> list[dict[Row, Row]]:
        """Learn which units get chosen and how evenly. Returns each example's units' traits."""
        split = self.splits[0]
        self.targets = all_units(split.signature(split.target))
        units = [self.targets(world) for world in worlds]
        outcomes: list[set[tuple[int, Row]]] = []
        covering = single = True
        for world, members in zip(worlds, units, strict=True):
            chosen, loads = defaultdict(set), Counter[Row]()
            for row in world.tables[split.relation]:
                chosen[project(row, split.target)].add((0, project(row, split.fixed)))
                loads[project(row, split.target)] += 1
            outcomes += [chosen[unit] for unit in members]
            covering &= len(loads) == len(members)
            single &= max(loads.values(), default=0) <= 1
        self.single, self.evenly = single, single or covering
        self.target_lens = _lens(split.signature(split.target), known, units, outcomes)
        return [
            dict(zip(members, self.target_lens.read(each, members), strict=True))
            for each, members in zip(known, units, strict=True)
        ]

    def apply(self, world: World, known: Traits, template: int, rng: Random) -> None:
        keys = self.keys(world)
        values = self.lens.read(known, keys)
        partner = rng.random()
        donors = {}
        for row in dict.fromkeys(values):
            by_example = self.donors[self._look_alike(row)]
            offering = [records for records in by_example if records]
            other = offering[int(partner * len(offering))]
            donors[row] = by_example[template] or other, other
        targets = self.targets(world)
        dealer = _Dealer(self, targets, self.target_lens.read(known, targets), rng)
        orders = [
            sorted(range(len(places)), key=places.__getitem__)
            for places in ((*split.key, *split.target, *split.fixed) for split in self.splits)
        ]
        for key, row in zip(keys, values, strict=True):
            record = rng.choice(donors[row][0])
            if self.spans and not self.splits[0].target:
                record = self._blend(record, rng.choice(donors[row][1]), not key, rng)
            for entry in record:
                relation = self.splits[entry.split].relation
                for target in dealer.offers(entry.target):
                    fact = project((*key, *target, *entry.fixed), orders[entry.split])
                    if not any(fact in world.tables[r] for r in (relation, *self.apart_from)):
                        world.tables[relation][fact] = entry.value
                        break
        for relation, swap in self.mirrored:
            half = {r: v for r, v in world.tables[relation].items() if r <= project(r, swap)}
            world.tables[relation] = half | {project(r, swap): v for r, v in half.items()}

    def _look_alike(self, values: Row) -> Row:
        """The nearest donors, preferring those with no fact that one of these values rules out."""
        if values in self.donors:
            return values
        allowed = set().union(*self.kinds.values())
        for trait, value in enumerate(values):
            if self.lens.rules <= trait < len(self.lens.traits):
                continue
            if seen := [kinds for other, kinds in self.kinds.items() if other[trait] == value]:
                allowed &= set().union(*seen)
        safe = [other for other, kinds in self.kinds.items() if kinds <= allowed]
        return nearest(values, safe or self.donors, self.lens.weights)

    def _blend(self, record: Record, other: Record, beyond: bool, rng: Random) -> Record:
        """One weight for all of a unit's numbers keeps sums and inequalities among them."""
        if [entry[:2] for entry in record] != [entry[:2] for entry in other]:
            return record
        pairs = {}
        for index, (mine, theirs) in enumerate(zip(record, other, strict=True)):
            if (mine.split, mine.fixed) in self.spans:
                pairs[index] = float(mine.value), float(theirs.value)
            elif mine.value != theirs.value and not beyond:
                return record
        margin = _BEYOND if beyond else 0
        weight = round(20 * rng.uniform(-margin, 1 + margin)) / 20
        # Going beyond must not change a sign, or take a chance past 1.
        for a, b in pairs.values():
            value = a + weight * (b - a)
            if any(
                (a - edge) * (b - edge) >= 0 > (value - edge) * (a + b - 2 * edge)
                for edge in (0, 1)
            ):
                weight = min(1.0, max(0.0, weight))
        blended = {index: round(a + weight * (b - a), 12) for index, (a, b) in pairs.items()}
        return [entry._replace(value=blended.get(i, entry.value)) for i, entry in enumerate(record)]


def _swap(split: Split) -> Row | None:
    """The order of arguments that exchanges a key's two objects, if they are of one sort."""
    if len(split.key) != 2 or len(set(split.signature(split.key))) != 1:
        return None
    exchange = dict(zip(split.key, split.key[::-1], strict=True))
    return tuple(exchange.get(i, i) for i in range(len(split.relation.sorts)))


class _Dealer:
    """Hands out targets with given traits: at random, or in turn where the examples do."""

    def __init__(self, copy: Copy, units: list[Row], values: list[Row], rng: Random) -> None:
        self.copy, self.rng = copy, rng
        self.groups: defaultdict[Row, list[Row]] = defaultdict(list)
        for unit, row in zip(units, values, strict=True):
            self.groups[row].append(unit)
        self.decks = {row: rng.sample(group, len(group)) for row, group in self.groups.items()}

    def offers(self, wanted: Row) -> Iterator[Row]:
        """Targets to try. The last one that is taken from here counts as used."""
        weights = self.copy.target_lens.weights
        if not self.copy.splits[0].target:
            yield ()
            return
        for _ in range(_TRIES if self.groups else 0):
            row = nearest(wanted, self.groups, weights)
            if not self.copy.evenly:
                yield self.rng.choice(self.groups[row])
                continue
            unused = [other for other, deck in self.decks.items() if deck]
            if self.copy.single and unused:
                row = nearest(wanted, unused, weights)
            elif not self.decks[row]:
                self.decks[row] = self.rng.sample(self.groups[row], len(self.groups[row]))
            deck = self.decks[row]
            target = deck.pop()
            yield target
            deck.insert(0, target)
