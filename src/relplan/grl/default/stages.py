"""The sizes to climb, and fresh instances of them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.dl.interpretation import Interpretation
from relplan.generators.source import InstanceSource, Size, state_facts
from relplan.grl.default.costs import levelled
from relplan.grl.default.teacher import teacher_of
from relplan.mdp.interface import Floats
from relplan.model.problem import Problem
from relplan.problems.relational import RelationalMDP

_MOST_STAGES = 5
# Training ends near the first that it meets of so many facts and so many objects.
_TOP = np.array([56, np.inf])
_TOP_IN_EXAMPLES = np.array([3, 2])  # times the largest example's, within these:
_LEAST_TOP, _MOST_TOP = np.array([24, 8]), np.array([400, 400])
_TOP_CLASSICAL_SIZE = 11  # of a generator's problems, whose facts are few for their difficulty
_MOST_ELEMENTS = 10_000  # objects and tuples, in an instance to train or validate on
_TEACHING_TRIALS = 16
_EARLIER_SHARE, _EXAMPLE_SHARE = 0.6, 0.15
# Seeds from here up give the instances that measure progress, and are never trained on.
_HELD_OUT = 2**31


class Stages:
    """`sizes` are the stages, and `beyond` is a larger size to validate on, if there is one."""

    def __init__(self, source: InstanceSource, sizes: Sequence[Size] | None) -> None:
        self._source, self.automatic = source, sizes is None
        top = _TOP
        if source.examples:
            largest = np.max([*map(_extent, source.examples)], axis=0)
            top = np.clip(_TOP_IN_EXAMPLES * largest, _LEAST_TOP, _MOST_TOP)
        extents = {size: self._mean_extent(size) for size in sizes or ()}
        ladder: list[Size] = []
        for size in source.ladder():
            if ladder and not self._is_workable(size):
                break
            ladder.append(size)
            extents[size] = self._mean_extent(size)
        self._facts = {size: extent[0] for size, extent in extents.items()}
        if sizes is None:
            misses = [abs(np.log(max(extents[size] / top))) for size in ladder[:-1] or ladder]
            if source.domain.classical and not source.examples:
                misses = [abs(np.log(size[0] / _TOP_CLASSICAL_SIZE)) for size in ladder]
            places = np.linspace(0, np.argmin(misses), _MOST_STAGES).round()
            sizes = [ladder[int(place)] for place in np.unique(places)]
        self.sizes = tuple(sizes)
        most = max(self._facts[size] for size in self.sizes)
        self.beyond = next((s for s in ladder if self._facts[s] > most), self.sizes[-1])
        self.unteachable = self._first_unteachable(ladder[0][0]) if source.domain.classical else 0

    def _is_workable(self, size: Size) -> bool:
        """A state may be small while the tuples that its dynamics or actions need are not."""
        try:
            world = Interpretation(self.held_out(size, 1)[0].structure)
        except RelplanError:
            return False
        return sum(map(world.size, world.sorts.all)) <= _MOST_ELEMENTS

    def _first_unteachable(self, least: int) -> int:
        """From this many facts on, it is not worth trying to solve a problem exactly."""
        taught = 0
        for count in range(least, least + _TEACHING_TRIALS):
            with contextlib.suppress(RelplanError):
                problems = self.held_out((count,), 2)
                facts = [state_facts(mdp.problem) for mdp in problems]
                if not any(map(teacher_of, problems)):
                    return min(facts)
                taught = max(taught, *facts)
        return taught + 1

    def _mean_extent(self, size: Size) -> Floats:
        drawn = (self._source.draw(size, _HELD_OUT + seed) for seed in range(4))
        mean: Floats = np.mean([*map(_extent, drawn)], axis=0)
        return mean

    def fresh(self, stage: int, rng: np.random.Generator) -> RelationalMDP:
        """An instance of this stage or, at times, of an earlier one, or an example."""
        if stage and rng.random() < _EARLIER_SHARE:
            stage = int(rng.integers(stage))
        size, seed = self.sizes[stage], int(rng.integers(_HELD_OUT))
        if self.automatic:
            fitting = [e for e in self._source.examples if state_facts(e) <= self._facts[size]]
            if fitting and rng.random() < _EXAMPLE_SHARE:
                return _compiled(fitting[rng.integers(len(fitting))])
            # A stage has all the sizes since the last one, but a generator may refuse some.
            between = int(rng.integers(self.sizes[stage - 1][0], size[0])) + 1 if stage else size[0]
            with contextlib.suppress(RelplanError):
                return _compiled(self._source.draw((between,), seed))
        return _compiled(self._source.draw(size, seed))

    def held_out(self, size: Size, count: int, first: int = 0) -> list[RelationalMDP]:
        seeds = range(_HELD_OUT + first, _HELD_OUT + first + count)
        return [_compiled(self._source.draw(size, seed)) for seed in seeds]


def _compiled(problem: Problem) -> RelationalMDP:
    return levelled(RelationalMDP(problem))


def _extent(problem: Problem) -> tuple[int, int]:
    return max(1, state_facts(problem)), max(1, len(problem.members["object"]))
