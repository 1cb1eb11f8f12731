"""Running instances: random walks, and a search for a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import Actions, States
from relplan.mdp.numbering import Numbering
from relplan.mdp.rollouts import state_size
from relplan.model.problem import GOAL, Fact, Instance, Problem, Value
from relplan.problems.relational import RelationalMDP

_BATCH_FACTS = 2**21


def walk(mdp: RelationalMDP, steps: int, seed: int) -> tuple[Fact, ...]:
    """The state after up to `steps` random actions. The walk stops short of an episode's end."""
    states = mdp.reset(1, seed)
    for _ in range(steps):
        ahead = states.copy()
        mdp.step(ahead, mdp.random_actions(ahead), check=False)
        if ahead.done[0]:
            break
        states = ahead
        states.steps[:] = 0  # A walk may be longer than the horizon,
        states.streams[:] += np.uint64(1)  # and each of its steps needs noise of its own.
    objects, facts = mdp.structure.objects, []
    for name, table in mdp.structure.state.items():
        fluent = mdp.problem.domain.fluent_named[name]
        array = states.flags if fluent.range == "bool" else states.numbers
        values = array[table.first_row : table.first_row + len(table.arguments), 0].tolist()
        for row, number in zip(table.arguments.tolist(), values, strict=True):
            value: Value = number
            if fluent.range not in ("bool", "real"):
                value = int(number) if fluent.range == "int" else objects[int(number)]
            if value != (fluent.default or False):
                facts.append(Fact(name, tuple(objects[index] for index in row), value))
    return tuple(facts)


def fault_in(problem: Problem) -> str | None:
    """What goes wrong in a few random episodes, such as an invariant or a probability."""
    try:
        mdp = RelationalMDP(problem)
        states = mdp.reset(8)
        for _ in range(min(mdp.horizon, 20)):
            mdp.step(states, mdp.random_actions(states), check=False)
    except RelplanError as error:
        return error.diagnostics[0].message
    return None


def is_unsolvable(problem: Problem, budget: int = 10_000) -> bool:
    """Whether a breadth-first search runs out of states before the goal, within its budget."""
    mdp = RelationalMDP(problem)
    start = mdp.reset(1)
    seen, expanded = Numbering(start), 0
    seen.add(start)
    while expanded < len(seen):
        level, expanded, moves = range(expanded, len(seen)), len(seen), 0
        for states in _successors(mdp, seen, level):
            seen.add(states)
            moves += len(states)
            if states.done.any() or len(seen) >= budget or moves > 10 * budget:
                return False
    return not start.done[0]


def _successors(mdp: RelationalMDP, seen: Numbering, numbers: range) -> Iterator[States]:
    """What each legal choice makes of each of these states, a small batch at a time."""
    batch, stream = max(32, _BATCH_FACTS // state_size(mdp)), mdp.reset(1).streams
    for first in numbers[::batch]:
        states = seen.states(first, min(first + batch, numbers.stop))
        states.streams[:] = stream
        choices, sources = np.nonzero(mdp.legal(states))
        for at in range(0, len(sources), batch):
            after = states.take(sources[at : at + batch])
            mdp.step(after, Actions(choices[None, at : at + batch].astype(np.int32)), check=False)
            yield after


def with_reachable_goal(problem: Problem, rng: Random) -> Instance | None:
    """The problem with as many goal atoms, taken from where a random walk ends. None if trivial."""
    instance = problem.instance
    type_of = {name: kind for kind, objects in instance.objects.items() for name in objects}

    def kind(fact: Fact) -> tuple[str, ...]:
        return fact.fluent.removeprefix(GOAL), *map(type_of.__getitem__, fact.arguments)

    wanted = defaultdict(list)
    for fact in instance.non_fluents:
        wanted[kind(fact) if fact.fluent.startswith(GOAL) else ()].append(fact)
    others = wanted.pop((), [])
    reached = defaultdict(list)
    for fact in walk(RelationalMDP(problem), 10 * len(type_of), rng.getrandbits(32)):
        reached[kind(fact)].append(fact)
    goals: list[Fact] = []
    for name, atoms in wanted.items():
        # Prefer facts about the objects that the goal was about: packages, say, and not trucks.
        subjects = {atom.arguments[:1] for atom in atoms}
        rng.shuffle(reached[name])
        reached[name].sort(key=lambda fact: fact.arguments[:1] not in subjects)
        goals += reached[name][: len(atoms)]
    if set(goals) <= set(instance.initial_state):
        return None
    atoms = [replace(fact, fluent=GOAL + fact.fluent) for fact in goals]
    return replace(instance, non_fluents=(*others, *atoms))
