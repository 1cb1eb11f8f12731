"""How each sort's count follows the main sort's."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import numpy as np

from relplan.generators.derived.layouts import Lanes
from relplan.generators.derived.recipe import FEW, Recipe
from relplan.generators.source import Size

_LEAST_CLASSICAL_POWER = 0.5


def trend(sizes: Sequence[int], values: Sequence[int]) -> float | None:
    """The power of the size, from 0 to 1, that values grow with; None if sizes are all equal."""
    if len(set(sizes)) == 1:
        return None
    slope = np.polyfit(np.log(np.maximum(sizes, 1)), np.log(np.maximum(values, 1)), 1)[0]
    return round(float(np.clip(slope, 0, 1)), 6)


class Scaling:
    def __init__(self, recipe: Recipe) -> None:
        self.worlds = recipe.worlds
        counts = {
            sort: [world.counts[sort] for world in self.worlds]
            for sort in recipe.schema.types
            if sort not in recipe.fixed
        }
        # Sorts that come in equal groups, such as slots in a reach, and the sort that holds them.
        self.owners: dict[str, str] = {}
        for split in recipe.splits.values():
            if len(split.key) == len(split.target) == 1 and recipe.schema.is_static(split.relation):
                member, owner = split.signature(split.key + split.target)
                if (
                    member not in (owner, *self.owners.values(), *recipe.axes)
                    and owner not in self.owners
                    and recipe.once_each(split.relation, split.key[0])
                    and recipe.evenly(split.relation, split.target[0])
                ):
                    self.owners[member] = owner
        candidates = [sort for sort in counts if sort not in self.owners]
        in_goals = {r.sorts[0] for r in recipe.splits if r.sorts and recipe.schema.is_goal(r)}

        def claim(sort: str) -> tuple[bool, bool, int]:
            grows = sort in recipe.axes or len({*counts[sort]}) > 1
            return grows, sort in in_goals, sum(counts[sort])

        self.main = max(candidates, key=claim)
        self.least = 1
        if recipe.layout:
            self.main, self.least = recipe.layout.relations[0].sorts[0], recipe.layout.least
            self.owners.pop(self.main, None)
        self.sizes = counts[self.main]
        self.others = [sort for sort in counts if sort != self.main]
        self.powers = {}
        for sort in self.others:
            power = trend(self.sizes, counts[sort])
            self.powers[sort] = float(max(counts[sort]) > FEW) if power is None else power
            if recipe.schema.domain.classical and len(set(counts[sort])) > 1:
                # Larger classical problems have more of everything that varies.
                self.powers[sort] = max(_LEAST_CLASSICAL_POWER, self.powers[sort])
        if isinstance(recipe.layout, Lanes):
            self.others = []
        self.floors = {
            sort: min(*counts[sort], 3 if sort in recipe.axes else 1) for sort in self.others
        }
        # Such as a spanner for each nut.
        self.at_least = [
            (more, fewer)
            for more in (self.main, *self.others)
            for fewer in (self.main, *self.others)
            if more not in self.owners
            and all(a >= b for a, b in zip(counts[more], counts[fewer], strict=True))
        ]

    def template(self, size: Size, rng: Random) -> int:
        """An example to take after. Those near the size are likelier."""
        weights = [(min(size[0], own) / max(size[0], own)) ** 3 + 1e-12 for own in self.sizes]
        return rng.choices(range(len(weights)), weights)[0]

    def counts(self, size: Size, template: int) -> dict[str, int]:
        example = self.worlds[template].counts
        given = dict(zip((self.main, *self.others), size, strict=False))
        given[self.main] = max(self.least, size[0])
        growth = given[self.main] / max(1, example[self.main])
        counts = dict(example)
        for sort in self.others:
            counts[sort] = max(
                self.floors[sort], round(example[sort] * growth ** self.powers[sort])
            )
        counts |= given
        for more, fewer in self.at_least:
            if more not in given:
                counts[more] = max(counts[more], counts[fewer])
        for more, fewer in self.at_least:
            if fewer not in given:
                counts[fewer] = min(counts[more], counts[fewer])
        for member, owner in self.owners.items():
            if member not in given:
                counts[member] = counts[owner] * (example[member] // max(1, example[owner]))
        return counts
