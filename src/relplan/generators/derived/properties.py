"""What all the examples have in common, and every new world must have too."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from relplan.generators.derived.graphs import SHAPES, RandomGraph
from relplan.generators.derived.layouts import digraph
from relplan.generators.derived.recipe import Recipe
from relplan.generators.derived.traits import Split
from relplan.generators.derived.worlds import Relation, Row, World, project
from relplan.model.problem import GOAL

# A rule over three relations could hold by chance, unless the examples show it this often.
_EVIDENCE = 8


class Property(NamedTuple):
    text: str
    holds: Callable[[World], bool]
    needs_room: bool = False  # a tiny world is excused


def shared_properties(recipe: Recipe) -> list[Property]:
    return [each for each in _candidates(recipe) if all(map(each.holds, recipe.worlds))]


def _candidates(recipe: Recipe) -> Iterator[Property]:
    schema = recipe.schema
    for relation, split in recipe.splits.items():
        name = relation.fluent
        yield Property(f"{name} has some facts", partial(_has_facts, relation), needs_room=True)
        if len(split.key) <= 1:
            owner = f" for each {relation.sorts[split.key[0]]}" if split.key else ""
            yield Property(f"{name} has exactly one fact{owner}", partial(_exactly_one, split))
    for step in recipe.steps:
        for shape in step.shapes if isinstance(step, RandomGraph) else ():
            assert isinstance(step, RandomGraph)
            yield Property(f"{step.relation.fluent} is {shape}", partial(_is, shape, step.relation))
    if goals := [relation for relation in schema.relations if schema.is_goal(relation)]:
        yield Property("the goal does not hold at the start", partial(_is_unmet, goals))
    links = [r for r in schema.relations if len(r.sorts) == 2 and not schema.is_numeric(r)]
    links = [r for r in links if r in recipe.splits and not set(r.sorts) <= set(recipe.fixed)]
    for first, second, third in itertools.product(links, repeat=3):
        if first.sorts[1] == second.sorts[0] and third.sorts == (first.sorts[0], second.sorts[1]):
            seen = [_chained(first, second, world) for world in recipe.worlds]
            if sum(map(len, seen)) >= _EVIDENCE and not schema.is_goal(third):
                text = f"{first.fluent}(a, b) and {second.fluent}(b, c) give {third.fluent}(a, c)"
                yield Property(text, partial(_follows, first, second, third))


def _has_facts(relation: Relation, world: World) -> bool:
    return bool(world.tables[relation])


def _exactly_one(split: Split, world: World) -> bool:
    loads = Counter(project(row, split.key) for row in world.tables[split.relation])
    keys = world.counts[split.relation.sorts[split.key[0]]] if split.key else 1
    return len(loads) == loads.total() == keys


def _is(shape: str, relation: Relation, world: World) -> bool:
    return SHAPES[shape](digraph(world, relation))


def _is_unmet(goals: list[Relation], world: World) -> bool:
    return any(
        world.tables[goal].keys()
        - world.tables[Relation(goal.fluent.removeprefix(GOAL), goal.sorts)].keys()
        for goal in goals
    )


def _chained(first: Relation, second: Relation, world: World) -> set[Row]:
    onward = defaultdict(list)
    for b, c in world.tables[second]:
        onward[b].append(c)
    return {(a, c) for a, b in world.tables[first] for c in onward[b]}


def _follows(first: Relation, second: Relation, third: Relation, world: World) -> bool:
    return _chained(first, second, world) <= world.tables[third].keys()
