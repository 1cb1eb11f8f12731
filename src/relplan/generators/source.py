"""What a learner draws its training problems from."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from numbers import Integral

import numpy as np

from relplan.diagnostics import RelplanError, check_whole
from relplan.model.problem import Domain, Instance, Kind, Problem

Size = tuple[int, ...]

MAX_SIZE = 100_000
MAX_FACTS = 2_000_000

_RUNG_RATIO = 1.45
_LADDER_FACTS = 300
_LADDER_EXAMPLES = 4
# Where static facts grow with the square of the size, they end the ladder first.
_LADDER_STATIC_FACTS = 16  # for each state fact at the top


def show_size(size: Size) -> str:
    return "x".join(map(str, size))


def state_facts(problem: Problem) -> int:
    """How large a state is. A classical state holds only a few of the facts that it could."""
    if problem.domain.classical:
        return len(problem.instance.initial_state) + len(problem.members["object"])
    facts = sum(
        math.prod(len(problem.members[name]) for name in fluent.parameters)
        for fluent in problem.domain.fluents_of(Kind.STATE)
    )
    return max(facts, len(problem.members["object"]))


def check_invariants(problem: Problem) -> None:
    """Raise if the start state breaks one of the domain's invariants."""
    if problem.domain.invariants:
        from relplan.problems.relational import RelationalMDP  # Brings in numba, which is slow.

        RelationalMDP(problem).reset(1)


class InstanceSource(ABC):
    """Instances of one domain, by size and seed."""

    domain: Domain
    examples: tuple[Problem, ...] = ()
    note: str | None = None  # why instances cannot be resized
    size_names: tuple[str, ...]  # what each number of a size sets
    smallest: int = 2  # where the ladder starts
    least: int = 1  # a size below this gives an instance of this size

    def draw(self, size: Size, seed: int) -> Problem:
        """A checked problem, fixed by the size and the seed."""
        self.check_size(size)
        check_whole("a seed", seed, 0)
        instance = self._draw(tuple(map(int, size)), np.random.default_rng([seed, *size]))
        name = f"{self.domain.name}_{show_size(size)}_{seed}"
        return Problem(self.domain, replace(instance, name=name, domain=self.domain.name))

    def check_size(self, size: Size) -> None:
        if not isinstance(size, tuple) or not all(isinstance(part, Integral) for part in size):
            raise RelplanError(f"a size is a tuple of whole numbers, such as (4,), not {size!r}")
        if not 1 <= len(size) <= len(self.size_names):
            raise RelplanError(
                f"size {show_size(size)} has {len(size)} numbers",
                hint=f"a size here is one number, or sets {' x '.join(self.size_names)}",
            )
        if min(size) < 1 or max(size) > MAX_SIZE:
            raise RelplanError(f"size {show_size(size)} is not between 1 and {MAX_SIZE:,}")

    @abstractmethod
    def _draw(self, size: Size, rng: np.random.Generator) -> Instance: ...

    def ladder(self) -> list[Size]:
        """Sizes whose states grow by about half each, to well beyond the examples."""
        return [*self._rungs]

    @cached_property
    def _rungs(self) -> list[Size]:
        top = max([_LADDER_FACTS, *(_LADDER_EXAMPLES * state_facts(e) for e in self.examples)])
        rungs: list[Size] = []
        refusals: list[RelplanError] = []
        count, wanted = self.smallest, 3.0
        while count <= top:
            try:
                # The same random numbers at every size keep the growth smooth.
                drawn = [self._draw((count,), np.random.default_rng(seed)) for seed in range(3)]
            except RelplanError as refusal:  # A generator may take only some sizes.
                refusals.append(refusal)
            else:
                facts = np.mean([state_facts(Problem(self.domain, each)) for each in drawn])
                if facts >= wanted:
                    rungs.append((count,))
                    wanted = float(facts) * _RUNG_RATIO
                if wanted > top or len(drawn[0].non_fluents) > _LADDER_STATIC_FACTS * top:
                    break
            count += max(1, count // 8)
        if not rungs and refusals:
            raise refusals[-1]
        return rungs or [(self.smallest,)]
