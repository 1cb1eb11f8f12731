"""Where examples cannot be resized: the examples themselves, with other starts and numbers."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.generators.derived.trials import is_unsolvable, walk
from relplan.generators.source import InstanceSource, Size, check_invariants, state_facts
from relplan.model.problem import Fact, Instance, Problem
from relplan.problems.relational import RelationalMDP

_LONGEST_WALK = 10
_ATTEMPTS = 4
_SEARCH_STATES = 500


def _objects(problem: Problem) -> int:
    return max(1, len(problem.members["object"]))


def _outline(instance: Instance) -> object:
    """All that is static about an instance, except the values of its real numbers."""
    facts = {replace(f, value=0.0) if _is_blendable(f) else f for f in instance.non_fluents}
    return {name: set(objects) for name, objects in instance.objects.items()}, facts


def _is_blendable(fact: Fact) -> bool:
    return isinstance(fact.value, float) and math.isfinite(fact.value)


class VariedSource(InstanceSource):
    """A size counts all objects, and picks the examples nearest to it."""

    size_names = ("objects",)

    def __init__(self, examples: tuple[Problem, ...], reason: str) -> None:
        self.domain, self.examples = examples[0].domain, examples
        self.note = (
            f"the examples keep their size, and only their starts and numbers vary: {reason}"
        )
        self._mdps: dict[int, RelationalMDP] = {}
        outlines = [_outline(example.instance) for example in examples]
        self._twins = [[i for i, each in enumerate(outlines) if each == own] for own in outlines]

    def ladder(self) -> list[Size]:
        ordered = sorted(self.examples, key=state_facts)
        return list(dict.fromkeys((_objects(example),) for example in ordered))

    def _draw(self, size: Size, rng: np.random.Generator) -> Instance:
        gaps = np.array([abs(_objects(example) - size[0]) for example in self.examples])
        index = int(rng.choice(np.flatnonzero(gaps == gaps.min())))
        if index not in self._mdps:
            self._mdps[index] = RelationalMDP(self.examples[index])
        example, mdp = self.examples[index].instance, self._mdps[index]
        for _ in range(_ATTEMPTS):
            twin = self.examples[rng.choice(self._twins[index])].instance
            steps = int(rng.integers(min(_LONGEST_WALK, example.horizon // 4) + 1))
            try:
                varied = replace(
                    example,
                    non_fluents=_blend(example, twin, round(rng.random(), 2)),
                    initial_state=walk(mdp, steps, int(rng.integers(2**32))),
                )
                check_invariants(Problem(self.domain, varied))
            except RelplanError:
                continue  # Random actions can run into a fault that a good policy avoids.
            problem = Problem(self.domain, varied)
            if not (self.domain.classical and is_unsolvable(problem, _SEARCH_STATES)):
                return varied
        return example


def _blend(instance: Instance, twin: Instance, weight: float) -> tuple[Fact, ...]:
    """One weight for all numbers keeps sums and inequalities. Whole numbers may be codes."""
    theirs = {(fact.fluent, fact.arguments): fact.value for fact in twin.non_fluents}
    facts = []
    for fact in instance.non_fluents:
        mine, other = fact.value, theirs[fact.fluent, fact.arguments]
        if _is_blendable(fact) and mine != other and (float(mine) % 1 or float(other) % 1):
            mine = round(float(mine) + weight * (float(other) - float(mine)), 12)
        facts.append(Fact(fact.fluent, fact.arguments, mine))
    return tuple(facts)
