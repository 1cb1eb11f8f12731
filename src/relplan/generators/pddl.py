"""Generators for the bundled PDDL domains. Every problem has a plan, and none starts solved."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.generators.builder import InstanceBuilder
from relplan.model.problem import Instance

Item = TypeVar("Item")


def gripper(rng: np.random.Generator, balls: int, rooms: int = 2, hands: int = 2) -> Instance:
    """All balls cross together, as in the competition, or start apart, or also end apart."""
    build = InstanceBuilder()
    places = build.objects("object", max(rooms, 2), "room")
    for place in places:
        build.non_fluent("room", place)
    for hand in build.objects("object", hands, "hand"):
        build.non_fluent("gripper", hand)
        build.initially("free", hand)
    build.initially("at-robby", _one_of(rng, places))
    start, goal = _two_of(rng, places)
    spread = rng.random()
    for ball in build.objects("object", balls, "ball"):
        build.non_fluent("ball", ball)
        build.initially("at", ball, start)
        build.non_fluent("goal-at", ball, goal)
        if spread > 0.75:
            start, goal = _two_of(rng, places)
        elif spread > 0.5:
            start = _one_of(rng, places)
    return build.instance()


def blocksworld(rng: np.random.Generator, blocks: int) -> Instance:
    """Any towers to any others. A third of the goals also say which blocks are on the table."""
    build = InstanceBuilder()
    names = build.objects("object", max(blocks, 2), "b")
    start = _towers(rng, names)
    build.initially("handempty")
    for tower in start:
        build.initially("clear", tower[0])
    standing = list(_supports(start, with_table=True))
    for atom in standing:
        build.initially(*atom)
    with_table = rng.random() < 1 / 3
    goal = standing
    while set(goal) <= set(standing):
        goal = list(_supports(_towers(rng, names), with_table))
    for predicate, *arguments in goal:
        build.non_fluent(f"goal-{predicate}", *arguments)
    return build.instance()


def _towers(rng: np.random.Generator, blocks: list[str]) -> list[list[str]]:
    """Each from the top down: mostly uniform over all arrangements, else of any count, or one."""
    count, style = len(blocks), rng.random()
    towers = 1 if style < 0.15 else int(rng.integers(1, count + 1))
    if style >= 0.4:
        # The Lah number L(n, k) counts the arrangements with k towers. These are their ratios.
        k = np.arange(1, count)
        logarithms = np.append(0, np.log((count - k) / (k * (k + 1))).cumsum())
        towers = 1 + int(np.argmax(logarithms + rng.gumbel(size=count)))
    order = [blocks[index] for index in rng.permutation(count)]
    cuts = sorted(1 + rng.choice(count - 1, towers - 1, replace=False))
    return [order[top:end] for top, end in itertools.pairwise([0, *cuts, count])]


def _supports(towers: list[list[str]], with_table: bool) -> Iterator[tuple[str, ...]]:
    for tower in towers:
        yield from (("on", upper, lower) for upper, lower in itertools.pairwise(tower))
        if with_table:
            yield "ontable", tower[-1]


def miconic(rng: np.random.Generator, passengers: int, floors: int | None = None) -> Instance:
    """By default there are one to two floors for each passenger."""
    build = InstanceBuilder()
    floors = floors or int(rng.integers(passengers, 2 * passengers + 1))
    levels = build.objects("floor", max(floors, 2), "f")
    for lower, higher in itertools.combinations(levels, 2):
        build.non_fluent("above", lower, higher)
    build.initially("lift-at", _one_of(rng, levels))
    for rider in build.objects("passenger", passengers, "p"):
        origin, destination = _two_of(rng, levels)
        build.non_fluent("origin", rider, origin)
        build.non_fluent("destin", rider, destination)
        build.non_fluent("goal-served", rider)
    return build.instance()


def visitall(rng: np.random.Generator, places: int, columns: int | None = None) -> Instance:
    """The goal names every place or, one time in four, about half of them."""
    build = InstanceBuilder()
    names = build.objects("place", max(places, 2), "p")
    for here, there in _grid(rng, names, columns):
        build.non_fluent("connected", here, there)
    start, elsewhere = _two_of(rng, names)
    build.initially("at-robot", start)
    build.initially("visited", start)
    share = 0.5 if rng.random() < 0.25 else 1.0
    for name in names:
        if name == elsewhere or rng.random() < share:
            build.non_fluent("goal-visited", name)
    return build.instance()


def spanner(
    rng: np.random.Generator, nuts: int, spanners: int | None = None, locations: int | None = None
) -> Instance:
    """`locations` lie between the shed and the gate. By default few spanners are spare."""
    if spanners is None:
        spanners = nuts + (int(rng.integers(2 + nuts // 4)) if rng.random() < 0.5 else 0)
    if spanners < nuts:
        raise RelplanError(f"{nuts} nuts need at least {nuts} spanners, not {spanners}")
    build = InstanceBuilder()
    (shed,) = build.objects("location", 1, "shed")
    path = build.objects("location", locations or int(rng.integers(1, nuts + 3)))
    (gate,) = build.objects("location", 1, "gate")
    for here, there in itertools.pairwise([shed, *path, gate]):
        build.non_fluent("link", here, there)
    build.initially("at", *build.objects("man", 1), shed)
    for tool in build.objects("spanner", spanners):
        build.initially("at", tool, _one_of(rng, path))
        build.initially("useable", tool)
    for nut in build.objects("nut", nuts):
        build.initially("at", nut, gate)
        build.initially("loose", nut)
        build.non_fluent("goal-tightened", nut)
    return build.instance()


def delivery(
    rng: np.random.Generator, packages: int, cells: int | None = None, *, depots: int = 1
) -> Instance:
    """Each package goes to one of the `depots`. By default there are 2 to 4 cells a package."""
    if depots < 1:
        raise RelplanError(f"there must be at least one depot, not {depots}")
    build = InstanceBuilder()
    cells = cells or int(rng.integers(2 * packages, 4 * packages + 3))
    names = build.objects("cell", max(cells, 2), "c")
    for here, there in _grid(rng, names, None):
        build.non_fluent("adjacent", here, there)
    (truck,) = build.objects("truck", 1)
    build.initially("at", truck, _one_of(rng, names))
    build.initially("empty", truck)
    targets = rng.permutation(len(names))[:depots].tolist()
    for package in build.objects("package", packages):
        target = _one_of(rng, targets)
        build.initially("at", package, names[(target + rng.integers(1, len(names))) % len(names)])
        build.non_fluent("goal-at", package, names[target])
    return build.instance()


def _grid(
    rng: np.random.Generator, cells: list[str], columns: int | None
) -> Iterator[tuple[str, str]]:
    """Neighbours both ways, in rows that are filled in turn. The last row may be short."""
    side = math.isqrt(len(cells))
    columns = columns or int(rng.integers(side, side + side // 2 + 2))
    for index, cell in enumerate(cells):
        for step in (1,) * (index % columns > 0) + (columns,) * (index >= columns):
            yield cell, cells[index - step]
            yield cells[index - step], cell


def _one_of(rng: np.random.Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def _two_of(rng: np.random.Generator, items: Sequence[Item]) -> tuple[Item, Item]:
    first, second = rng.choice(len(items), 2, replace=False)
    return items[first], items[second]
