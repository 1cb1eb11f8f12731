"""New instances, of any size, with the structure of the examples."""

from __future__ import annotations

import math
from dataclasses import replace
from random import Random

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.generators.derived.properties import shared_properties
from relplan.generators.derived.recipe import Recipe
from relplan.generators.derived.scaling import Scaling, trend
from relplan.generators.derived.trials import fault_in, is_unsolvable, with_reachable_goal
from relplan.generators.derived.worlds import CannotResizeError, Schema, World
from relplan.generators.source import InstanceSource, Size, check_invariants, show_size
from relplan.grammar.pddl.problem import completed
from relplan.model.problem import Instance, Problem

_ATTEMPTS = 60
_TRIAL_SEEDS = 4


class ResizedSource(InstanceSource):
    """Raises `CannotResizeError` unless trial instances keep what the examples share, and run."""

    def __init__(self, examples: tuple[Problem, ...]) -> None:
        self.domain, self.examples = examples[0].domain, examples
        self.schema = Schema(examples)
        self.recipe = Recipe(self.schema)
        self.scaling = scaling = Scaling(self.recipe)
        self.properties = shared_properties(self.recipe)
        self.size_names = (scaling.main, *scaling.others)
        self.least = scaling.least
        self.smallest = max(self.least, min(3, *scaling.sizes))
        self._walks_to_goals = False
        self._try_out()

    def _try_out(self) -> None:
        sizes = self.scaling.sizes
        try:
            trials = [
                self.draw((size,), seed)
                for size in (min(sizes), max(sizes), math.ceil(1.5 * max(sizes)))
                for seed in range(_TRIAL_SEEDS)
            ]
        except RelplanError as error:
            raise CannotResizeError(error.diagnostics[0].message) from None
        fault = next(filter(None, map(fault_in, trials)), None)
        # A fault that the examples have too is not the fault of resizing.
        if fault and not any(map(fault_in, self.examples)):
            raise CannotResizeError(f"in a new instance, {fault}")
        if self.domain.classical:
            self._walks_to_goals = any(map(is_unsolvable, trials))
        if self._walks_to_goals and any(each.instance.terminations for each in self.examples):
            raise CannotResizeError("their goals are formulas, which new instances may not reach")

    def _draw(self, size: Size, rng: np.random.Generator) -> Instance:
        random = Random(int(rng.integers(2**63)))
        failure = ""
        has_room = size[0] >= self.smallest
        properties = [each for each in self.properties if has_room or not each.needs_room]
        for _ in range(_ATTEMPTS):
            template = self.scaling.template(size, random)
            world = self.recipe.make(self.scaling.counts(size, template), template, random)
            if lost := next((each for each in properties if not each.holds(world)), None):
                failure = f"in every example {lost.text}, which new instances do not keep"
                continue
            like = self.examples[template].instance
            instance: Instance | None = replace(
                self.schema.decode(world, self.recipe.fixed, like),
                max_actions=self._max_actions(world, like),
                horizon=self._horizon(world, template),
            )
            if instance and self._walks_to_goals:
                instance = with_reachable_goal(Problem(self.domain, instance), random)
            if instance is None:
                failure = "no goal could be found that is reachable and not met already"
                continue
            try:
                check_invariants(Problem(self.domain, instance))
            except RelplanError as error:
                failure = error.diagnostics[0].message
                continue
            return completed(self.domain, instance) if self.domain.classical else instance
        raise RelplanError(f"at size {show_size(size)}, {failure}")

    def _max_actions(self, world: World, like: Instance) -> int | None:
        """One action for each object of a sort, if the examples have that."""
        limits = [example.instance.max_actions for example in self.examples]
        for sort in self.size_names if set(limits) != {1} else ():
            if limits == [each.counts[sort] for each in self.schema.worlds]:
                return world.counts[sort]
        return like.max_actions

    def _horizon(self, world: World, template: int) -> int:
        horizons = [example.instance.horizon for example in self.examples]
        growth = world.counts[self.scaling.main] / max(1, self.scaling.sizes[template])
        power = trend(self.scaling.sizes, horizons) or 0.0
        return max(min(horizons), round(horizons[template] * growth**power))
