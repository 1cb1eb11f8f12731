"""The sizes to climb, and fresh instances of them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.generators.source import InstanceSource, Size, state_facts
from relplan.problems.relational import RelationalMDP

_MOST_STAGES = 5
# Training ends near this many facts, or at a multiple of the largest example's.
_TOP_FACTS, _TOP_EXAMPLES = 64, 3
_EXAMPLE_SHARE = 0.15
# Seeds from here up give the instances that measure progress, and are never trained on.
_HELD_OUT = 2**31


class Stages:
    """`sizes` are the stages, and `beyond` is a larger size to validate on, if there is one."""

    def __init__(self, source: InstanceSource, sizes: Sequence[Size] | None) -> None:
        self._source, self._automatic = source, sizes is None
        ladder = source.ladder()
        self._facts = {size: self._mean_facts(size) for size in [*ladder, *(sizes or ())]}
        if sizes is None:
            examples = [_TOP_EXAMPLES * state_facts(example) for example in source.examples]
            top = max(examples, default=_TOP_FACTS)
            misses = [abs(np.log(self._facts[size] / top)) for size in ladder[:-1] or ladder]
            places = np.linspace(0, np.argmin(misses), _MOST_STAGES).round()
            sizes = [ladder[int(place)] for place in np.unique(places)]
        self.sizes = tuple(sizes)
        largest = max(self._facts[size] for size in self.sizes)
        self.beyond = next((s for s in ladder if self._facts[s] > largest), self.sizes[-1])

    def _mean_facts(self, size: Size) -> float:
        drawn = (self._source.draw(size, _HELD_OUT + seed) for seed in range(4))
        return float(np.mean([max(1, state_facts(problem)) for problem in drawn]))

    def fresh(self, stage: int, earlier_share: float, rng: np.random.Generator) -> RelationalMDP:
        """An instance of this stage or, at times, of an earlier one, or an example."""
        if stage and rng.random() < earlier_share:
            stage = int(rng.integers(stage))
        size, seed = self.sizes[stage], int(rng.integers(_HELD_OUT))
        if self._automatic:
            fitting = [e for e in self._source.examples if state_facts(e) <= self._facts[size]]
            if fitting and rng.random() < _EXAMPLE_SHARE:
                return RelationalMDP(fitting[rng.integers(len(fitting))])
            # A stage has all the sizes since the last one, but a generator may refuse some.
            between = int(rng.integers(self.sizes[stage - 1][0], size[0])) + 1 if stage else size[0]
            with contextlib.suppress(RelplanError):
                return RelationalMDP(self._source.draw((between,), seed))
        return RelationalMDP(self._source.draw(size, seed))

    def held_out(self, size: Size, count: int) -> list[RelationalMDP]:
        return [RelationalMDP(self._source.draw(size, _HELD_OUT + seed)) for seed in range(count)]
