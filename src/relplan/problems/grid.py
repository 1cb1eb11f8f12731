"""A world cut into squares, and a task on them as a table."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import Floats, Indices
from relplan.mdp.table import Table, even_rows, sparse_rows
from relplan.mdp.tabulation import MAX_STATES, MAX_TRANSITIONS
from relplan.problems.motion import disc_shares, square_odds
from relplan.problems.world import Trip, World

MOVES = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")
_NOISE_ANGLES = 16


def directions(turns: Floats) -> Floats:
    """[2, ...] unit vectors, for angles in whole turns."""
    return np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])


class Grid:
    """Squares of side at most `resolution`, by default a step.

    Every edge of a wall is a line of the grid. So a square is all wall or all free, and no square
    joins the two sides of a wall, however thin.
    """

    def __init__(self, world: World, resolution: float | None = None) -> None:
        self.world = world
        self.resolution = world.step if resolution is None else resolution
        if not 0 < self.resolution < math.inf:
            raise RelplanError(f"the resolution must be above 0, not {resolution}")
        self.walls = np.array(world.walls, float).reshape(-1, 4)
        self._check_size(math.prod(side / self.resolution for side in world.size))
        self.xs, self.ys = (
            _lines(world.size[axis], self.walls[:, axis::2].flat, self.resolution)
            for axis in (0, 1)
        )
        self._check_size((len(self.xs) - 1) * (len(self.ys) - 1))

        free = np.ones((len(self.ys) - 1, len(self.xs) - 1), bool)
        for left, bottom, right, top in world.walls:
            rows, columns = self.ys.searchsorted([bottom, top]), self.xs.searchsorted([left, right])
            free[slice(*rows), slice(*columns)] = False
        self.squares = np.where(free, free.cumsum().reshape(free.shape) - 1, -1).astype(np.int32)
        j, i = np.nonzero(free)
        # [squares, 4] left, bottom, right, top
        self.boxes = np.stack([self.xs[i], self.ys[j], self.xs[i + 1], self.ys[j + 1]], axis=1)

    def __len__(self) -> int:
        return len(self.boxes)

    def locate(self, positions: Floats) -> Indices:
        """[batch] the square of each position [2, batch]."""
        i = self.xs[1:-1].searchsorted(positions[0], "right")
        j = self.ys[1:-1].searchsorted(positions[1], "right")
        return np.asarray(self.squares[j, i], np.int32)

    def centres(self, squares: Indices) -> Floats:
        """[2, batch]"""
        boxes = self.boxes[squares]
        return np.ascontiguousarray((boxes[:, :2] + boxes[:, 2:]).T / 2)

    def table(self, trip: Trip) -> tuple[Table, Floats]:
        """The task, for an agent that is anywhere in its square, and [rows] the odds of a wall."""
        world, rows = self.world, len(self) * len(MOVES)
        headings = world.step * directions(np.arange(len(MOVES)) / len(MOVES))
        noises = world.noise * directions((np.arange(_NOISE_ANGLES) + 0.5) / _NOISE_ANGLES)
        moves = np.ascontiguousarray((headings[:, :, None] + noises[:, None]).transpose(1, 2, 0))
        goal = np.array(world.zones[trip.goal])

        # Pages that are never written cost no memory.
        room = min(MAX_TRANSITIONS, max(2**20, rows * 128))
        lengths, special = np.empty(rows, np.int32), np.empty((2, rows))
        targets, odds = np.empty(room, np.int32), np.empty(room)
        used = square_odds(
            self.xs, self.ys, self.squares, self.walls, moves, goal, lengths, targets, odds, special
        )
        if used < 0:
            message = (
                f"at resolution {self.resolution:g}, {world.name} has over {room:,} transitions"
            )
            raise RelplanError(message, hint="choose a larger --resolution")
        targets.resize(used, refcheck=False)
        odds.resize(used, refcheck=False)

        areas = np.prod(self.boxes[:, 2:] - self.boxes[:, :2], axis=1)
        start = disc_shares(np.array(world.zones[trip.start]), self.boxes) * areas
        arrivals, stops = special
        table = Table(
            even_rows(len(self), len(MOVES)),
            sparse_rows(lengths, targets, odds, len(self)),
            arrivals - stops,
            arrivals,
            np.tile(np.arange(1, len(MOVES) + 1, dtype=np.int32), (1, len(self))),
            start / (start.sum() or 1),
            world.discount,
        )
        self._check_reachable(table, trip)
        return table, stops

    def _check_reachable(self, table: Table, trip: Trip) -> None:
        matrix = table.transitions
        parts = matrix.data, matrix.indices, matrix.indptr[:: len(MOVES)]
        backward = csr_array(parts, shape=(len(self), len(self))).T
        beside_goal = np.unique(table.owners[table.endings > 0])
        steps = 1 + dijkstra(backward, indices=beside_goal, unweighted=True, min_only=True)
        steps = steps[table.start > 0]
        cause = f"the goal '{trip.goal}' is unreachable from"
        if np.isinf(steps).all():
            cause = f"{cause} '{trip.start}': no way leads there between the walls"
        elif np.isinf(steps).any():
            cause = f"{cause} a part of '{trip.start}', which a wall cuts off"
        elif steps.min() > self.world.horizon:
            cause = f"{cause} '{trip.start}' within the horizon of {self.world.horizon} steps"
        else:
            return
        raise RelplanError(cause, self.world.place_of(trip))

    def _check_size(self, squares: float) -> None:
        if squares > MAX_STATES:
            raise RelplanError(
                f"at resolution {self.resolution:g}, {self.world.name} has {squares:,.0f} squares, "
                f"and the limit is {MAX_STATES:,}",
                hint="choose a larger --resolution, or align the walls: each edge adds a grid line",
            )


def _lines(length: float, edges: Iterable[float], resolution: float) -> Floats:
    fixed = sorted({0.0, length, *(edge for edge in edges if 0 < edge < length)})
    spans = [
        np.linspace(low, high, max(1, math.ceil((high - low) / resolution - 1e-6)), endpoint=False)
        for low, high in itertools.pairwise(fixed)
    ]
    return np.concatenate([*spans, [length]])
