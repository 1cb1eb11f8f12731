"""How an agent moves among walls: one step at a time, and as odds between a grid's squares."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from relplan.kernels.cache import kernel
from relplan.mdp.interface import Floats, Indices


@kernel
def blocked(walls: Floats, count: int, x: float, y: float, dx: float, dy: float) -> bool:
    """Whether the move's whole segment touches one of the first `count` walls [walls, 4]."""
    for wall in range(count):
        enter, leave = 0.0, 1.0
        for axis in range(2):
            origin, delta = (x, dx) if axis == 0 else (y, dy)
            low, high = walls[wall, axis] - origin, walls[wall, axis + 2] - origin
            if delta != 0:
                enter = max(enter, min(low / delta, high / delta))
                leave = min(leave, max(low / delta, high / delta))
            elif low > 0 or high < 0:
                leave = -1.0
        if enter <= leave:
            return True
    return False


@kernel
def blocked_moves(walls: Floats, positions: Floats, moves: Floats) -> NDArray[np.bool_]:
    """[batch], for positions and moves [2, batch]."""
    hits = np.empty(positions.shape[1], np.bool_)
    for i in range(len(hits)):
        x, y = positions[0, i], positions[1, i]
        hits[i] = blocked(walls, len(walls), x, y, moves[0, i], moves[1, i])
    return hits


@kernel
def _span(edges: Floats, hint: int, position: float) -> int:
    """The interval that holds `position`, or the nearest one, searched from `hint`."""
    while hint > 0 and edges[hint] > position:
        hint -= 1
    while hint < len(edges) - 2 and edges[hint + 1] <= position:
        hint += 1
    return hint


@kernel
def _goal_share(goal: Floats, left: float, bottom: float, right: float, top: float) -> float:
    """The share of a rectangle that the disc (x, y, radius) covers, by strips."""
    low, high = max(left, goal[0] - goal[2]), min(right, goal[0] + goal[2])
    if low >= high or bottom >= goal[1] + goal[2] or top <= goal[1] - goal[2]:
        return 0.0
    strips, covered = 8, 0.0
    for strip in range(strips):
        x = low + (strip + 0.5) * (high - low) / strips - goal[0]
        half = math.sqrt(max(0.0, goal[2] ** 2 - x * x))
        covered += max(0.0, min(top, goal[1] + half) - max(bottom, goal[1] - half))
    return covered / strips / (top - bottom) * (high - low) / (right - left)


@kernel
def disc_shares(disc: Floats, boxes: Floats) -> Floats:
    """[squares] the share of each box [squares, 4] inside the disc."""
    shares = np.empty(len(boxes))
    for i in range(len(boxes)):
        shares[i] = _goal_share(disc, boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3])
    return shares


@kernel
def square_odds(
    xs: Floats,
    ys: Floats,
    squares: Indices,
    walls: Floats,
    moves: Floats,
    goal: Floats,
    lengths: Indices,
    targets: Indices,
    probabilities: Floats,
    special: Floats,
) -> int:
    """Fill the rows of a table, and return its number of transitions, or -1 if they don't fit.

    `squares` [y, x] numbers the free squares between the edges `xs` and `ys`. `moves` is
    [actions, noise angles, 2]. A square, shifted by a move, is cut by the grid into pieces: each
    lands in one square, and is blocked or not as its centre is. `special` [2, rows] takes the
    odds of the goal and of a wall.
    """
    near = np.empty((len(walls), 4))
    odds = np.zeros(len(lengths) // len(moves))
    reach = 0.0
    for action in range(len(moves)):
        for angle in range(moves.shape[1]):
            reach = max(reach, abs(moves[action, angle, 0]), abs(moves[action, angle, 1]))
    used = 0
    for j in range(len(ys) - 1):
        for i in range(len(xs) - 1):
            source = squares[j, i]
            if source < 0:
                continue
            count = 0
            for wall in range(len(walls)):
                beside = walls[wall, 0] <= xs[i + 1] + reach and walls[wall, 2] >= xs[i] - reach
                if (
                    beside
                    and walls[wall, 1] <= ys[j + 1] + reach
                    and walls[wall, 3] >= ys[j] - reach
                ):
                    for side in range(4):
                        near[count, side] = walls[wall, side]
                    count += 1
            unit = 1 / ((xs[i + 1] - xs[i]) * (ys[j + 1] - ys[j]) * moves.shape[1])
            for action in range(len(moves)):
                first, arrived, moved = used, 0.0, 0.0
                for angle in range(moves.shape[1]):
                    dx, dy = moves[action, angle, 0], moves[action, angle, 1]
                    columns = _span(xs, i, xs[i] + dx), _span(xs, i, xs[i + 1] + dx)
                    for v in range(_span(ys, j, ys[j] + dy), _span(ys, j, ys[j + 1] + dy) + 1):
                        bottom, top = max(ys[v], ys[j] + dy), min(ys[v + 1], ys[j + 1] + dy)
                        for u in range(columns[0], columns[1] + 1):
                            left, right = max(xs[u], xs[i] + dx), min(xs[u + 1], xs[i + 1] + dx)
                            share = max(0.0, right - left) * max(0.0, top - bottom) * unit
                            target = squares[v, u]
                            if share < 1e-12 or target < 0:
                                continue
                            x, y = (left + right) / 2 - dx, (bottom + top) / 2 - dy
                            if count and blocked(near, count, x, y, dx, dy):
                                continue
                            moved += share
                            inside = share * _goal_share(goal, left, bottom, right, top)
                            arrived += inside
                            if share - inside < 1e-12:
                                continue
                            if odds[target] == 0:
                                if used + 2 > len(targets):
                                    return -1
                                targets[used] = target
                                used += 1
                            odds[target] += share - inside
                stopped = 1 - moved if moved < 1 - 1e-9 else 0.0
                if stopped and odds[source] == 0:
                    if used == len(targets):
                        return -1
                    targets[used] = source
                    used += 1
                odds[source] += stopped
                for link in range(first, used):
                    probabilities[link], odds[targets[link]] = odds[targets[link]], 0.0
                row = source * len(moves) + action
                lengths[row], special[0, row], special[1, row] = used - first, arrived, stopped
    return used
