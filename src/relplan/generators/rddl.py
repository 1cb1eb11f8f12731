"""Generators for the bundled RDDL domains. Whatever is left unset is drawn afresh each time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from relplan.generators.builder import InstanceBuilder
from relplan.model.problem import Instance

Network = Literal["random", "ring", "line", "tree", "grid"]
Neighborhood = Literal["grid", "torus", "cross"]


def sysadmin(
    rng: np.random.Generator,
    computers: int,
    links: int | None = None,
    *,
    topology: Network = "random",
) -> Instance:
    """`links` is how many others depend on each computer (random, ring) or parent (tree)."""
    build = InstanceBuilder()
    names = build.objects("computer", computers, "c")
    for source, dependant in sorted(set(_network(rng, computers, links, topology))):
        if source != dependant:
            build.non_fluent("CONNECTED", names[source], names[dependant])
    build.non_fluent("REBOOT-PROB", value=round(rng.uniform(0.01, 0.1), 3))
    share_running = 1.0 if rng.random() < 0.7 else rng.uniform(0.3, 1.0)
    for name in itertools.compress(names, rng.random(computers) < share_running):
        build.initially("running", name)
    return build.instance()


def _network(
    rng: np.random.Generator, count: int, links: int | None, topology: Network
) -> Iterator[tuple[int, int]]:
    if topology == "random":
        others = rng.integers(count, size=(count, links or rng.integers(2, 5)))
        yield from ((source, other) for source, row in enumerate(others.tolist()) for other in row)
    elif topology == "ring":
        yield from ((a, (a + 1 + hop) % count) for a in range(count) for hop in range(links or 1))
    else:
        width = math.isqrt(count) if topology == "grid" else count
        if topology == "tree":
            pairs = [((child - 1) // (links or 2), child) for child in range(1, count)]
        else:
            pairs = [(a - 1, a) for a in range(count) if a % width]
            pairs += [(a - width, a) for a in range(width, count)]
        yield from pairs
        yield from ((b, a) for a, b in pairs)


def academic_advising(
    rng: np.random.Generator,
    size: int,
    per_level: int | None = None,
    prerequisites: int | None = None,
    *,
    topology: Literal["random", "layered"] = "random",
    max_actions: int | None = None,
) -> Instance:
    """`size` counts courses or, with `per_level`, levels. The first level has no prerequisites.

    A course builds on any earlier ones (random), or on the level just below (layered).
    """
    courses = size * (per_level or 1)
    width = per_level or max(1, round(courses / rng.uniform(3, 7)), min(2, courses - 1))
    most = prerequisites or int(rng.integers(2, 5))
    build = InstanceBuilder()
    names = build.objects("course", courses)
    for course in range(width, courses):
        # Drawing from recent levels only keeps each course's dependants few.
        first, end = max(0, course - max(30, 5 * width)), course
        if topology == "layered":
            end = course - course % width
            first = end - width
        count = prerequisites or int(rng.integers(max(1, most - 2), most + 1))
        for earlier in sorted(rng.choice(end - first, min(count, end - first), replace=False)):
            build.non_fluent("PREREQ", names[first + earlier], names[course])
    required = max(1, round(courses * rng.uniform(0.15, 0.7)))
    for course in sorted(rng.choice(courses, required, replace=False)):
        build.non_fluent("PROGRAM_REQUIREMENT", names[course])
    return build.instance(max_actions=max_actions or int(rng.integers(1, 3)))


def game_of_life(
    rng: np.random.Generator,
    width: int,
    height: int | None = None,
    *,
    topology: Neighborhood = "grid",
) -> Instance:
    """Noise differs from cell to cell, around a level drawn for the instance."""
    build = InstanceBuilder()
    cells = _cells(build, rng, width, height, topology, missing=0.0)
    quietest, share_alive = rng.uniform(0.01, 0.11), rng.uniform(0.1, 0.7)
    for cell in cells:
        build.non_fluent("NOISE-PROB", *cell, value=round(quietest + rng.uniform(0, 0.045), 4))
        if rng.random() < share_alive:
            build.initially("alive", *cell)
    return build.instance()


def wildfire(
    rng: np.random.Generator,
    width: int,
    height: int | None = None,
    *,
    topology: Neighborhood = "grid",
) -> Instance:
    """At least one target and one fire. Some links are missing, as if a firebreak stood there."""
    build = InstanceBuilder()
    cells = _cells(build, rng, width, height, topology, missing=rng.uniform(0, 0.2))
    targets = max(1, round(len(cells) * rng.uniform(0.15, 0.55)))
    for index in sorted(rng.choice(len(cells), targets, replace=False)):
        build.non_fluent("TARGET", *cells[index])
    fires = rng.integers(1, max(2, round(1.25 * math.sqrt(len(cells))) + 1))
    for index in sorted(rng.choice(len(cells), fires, replace=False)):
        build.initially("burning", *cells[index])
    return build.instance()


def _cells(
    build: InstanceBuilder,
    rng: np.random.Generator,
    width: int,
    height: int | None,
    topology: Neighborhood,
    missing: float,
) -> list[tuple[str, str]]:
    """Lay out a grid, less a `missing` share of its links. With no height, most are square."""
    if height is None:
        height = width if rng.random() < 0.7 else max(min(width, 2), round(width * rng.random()))
    xs, ys = build.objects("x_pos", width, "x"), build.objects("y_pos", height, "y")
    steps = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)]
    if topology == "cross":
        steps = [(dx, dy) for dx, dy in steps if not (dx and dy)]
    for x, y in itertools.product(range(width), range(height)):
        near = {(x + dx, y + dy) for dx, dy in steps}
        if topology == "torus":
            near = {(u % width, v % height) for u, v in near}
        for u, v in sorted(near - {(x, y)}):
            if 0 <= u < width and 0 <= v < height and rng.random() >= missing:
                build.non_fluent("NEIGHBOR", xs[x], ys[y], xs[u], ys[v])
    return list(itertools.product(xs, ys))
