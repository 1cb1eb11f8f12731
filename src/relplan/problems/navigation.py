"""A navigation task as an MDP, in the continuous world or on a grid. A state is (x, y)."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.kernels.random import Purpose, derive, episode_streams
from relplan.mdp.interface import (
    MDP,
    NOTHING,
    Actions,
    Bools,
    Floats,
    Indices,
    Outcomes,
    States,
    TooManyOutcomesError,
)
from relplan.problems.grid import MOVES, Grid, directions
from relplan.problems.motion import blocked_moves
from relplan.problems.world import Trip, World

_MAX_START_DRAWS = 10_000


class _Navigation(MDP):
    """Exactly one of eight moves a step. The goal pays 1, and a wall costs 1 and stops the move."""

    choice_count = len(MOVES) + 1
    max_choices = 1
    has_goal = True

    def __init__(self, world: World, trip: Trip) -> None:
        self.world, self.trip = world, trip
        self.name, self.horizon, self.discount = trip.name, world.horizon, world.discount

    @abstractmethod
    def _place(self, states: States) -> Floats:
        """[2, batch] start positions."""

    @abstractmethod
    def _move(self, states: States, moves: Indices) -> tuple[Floats, Floats, Bools]:
        """Positions [2, batch], rewards and arrivals after moves [batch] counted from 0."""

    def choice_name(self, choice: int) -> str:
        return ("noop", *MOVES)[choice]

    def reset(self, episodes: int, seed: int = 0, first_episode: int = 0) -> States:
        states = _at(np.zeros((2, episodes)))
        states.streams[:] = episode_streams(seed, first_episode + np.arange(episodes))
        states.numbers[:] = self._place(states)
        return states

    def step(self, states: States, actions: Actions, check: bool = True) -> Floats:
        choices, running = actions.choices, ~states.done
        if check:
            known = ((choices >= 0) & (choices < self.choice_count)).all(axis=0)
            if (running & ~(known & (np.count_nonzero(choices, axis=0) == 1))).any():
                raise RelplanError(f"a step of '{self.name}' takes exactly one of the eight moves")
        positions, rewards, arrived = self._move(states, _moves(actions))
        np.copyto(states.numbers, positions, where=running)
        states.steps[running] += 1
        states.done[arrived] = True
        return rewards * running

    def legal(self, states: States, chosen: Indices | None = None) -> Bools:
        moved = np.zeros(len(states), bool) if chosen is None else (chosen != NOTHING).any(axis=0)
        return np.vstack([moved, np.tile(~moved, (len(MOVES), 1))])

    def random_actions(self, states: States) -> Actions:
        moves = _uniform(states, Purpose.POLICY) * len(MOVES)
        return Actions(1 + moves.astype(np.int32)[None])


class ContinuousNavigation(_Navigation):
    """The world itself. It can be played, but its outcomes cannot be listed."""

    def __init__(self, world: World, trip: Trip) -> None:
        super().__init__(world, trip)
        self._walls = np.array(world.walls, float).reshape(-1, 4)

    def starts(self) -> Outcomes:
        raise self._continuous()

    def successors(self, states: States, actions: Actions, limit: int) -> Outcomes:
        raise self._continuous()

    def _continuous(self) -> RelplanError:
        return RelplanError(f"'{self.name}' has continuous states", hint="use a GridNavigation")

    def _place(self, states: States) -> Floats:
        x, y, radius = self.world.zones[self.trip.start]
        centre = np.array([[x], [y]])
        low = np.maximum(centre - radius, 0)
        high = np.minimum(centre + radius, np.array(self.world.size)[:, None])
        positions, waiting = np.zeros((2, len(states))), np.arange(len(states))
        for draw in range(_MAX_START_DRAWS):
            batch = states.take(waiting)
            shares = np.stack([_uniform(batch, Purpose.START, 2 * draw + axis) for axis in (0, 1)])
            positions[:, waiting] = drawn = low + shares * (high - low)
            outside = np.hypot(*(drawn - centre)) > radius
            waiting = waiting[outside | self._blocked(drawn, np.zeros_like(drawn))]
            if not len(waiting):
                return positions
        raise RelplanError(f"walls cover nearly all of the zone '{self.trip.start}'")

    def _move(self, states: States, moves: Indices) -> tuple[Floats, Floats, Bools]:
        shifts = self.world.step * directions(moves / len(MOVES))
        shifts += self.world.noise * directions(_uniform(states, Purpose.WORLD))
        stopped = self._blocked(states.numbers, shifts)
        positions = states.numbers + shifts * ~stopped
        x, y, radius = self.world.zones[self.trip.goal]
        arrived = ~stopped & (np.hypot(positions[0] - x, positions[1] - y) <= radius)
        return positions, arrived.astype(float) - stopped, arrived

    def _blocked(self, positions: Floats, shifts: Floats) -> Bools:
        ends = positions + shifts
        outside = ((ends <= 0) | (ends >= np.array(self.world.size)[:, None])).any(axis=0)
        hits: Bools = outside | blocked_moves(self._walls, positions, shifts)
        return hits


class GridNavigation(_Navigation):
    """The discretized task. The agent stands at the centre of a square."""

    def __init__(self, grid: Grid, trip: Trip) -> None:
        super().__init__(grid.world, trip)
        self.grid = grid
        self.table, self._stops = grid.table(trip)

    def starts(self) -> Outcomes:
        squares = np.flatnonzero(self.table.start).astype(np.int32)
        states = _at(self.grid.centres(squares))
        sources = np.zeros(len(squares), np.int64)
        return Outcomes(sources, self.table.start[squares], np.zeros(len(squares)), states)

    def successors(self, states: States, actions: Actions, limit: int) -> Outcomes:
        outcomes = self._outcomes(states, _moves(actions))
        if len(outcomes.sources) > limit:
            raise TooManyOutcomesError(len(outcomes.sources))
        return outcomes

    def _outcomes(self, states: States, moves: Indices) -> Outcomes:
        """In order of episode: moves to other squares, a stop at a wall, and the goal."""
        squares, episodes = self.grid.locate(states.numbers), np.arange(len(states))
        rows = squares * len(MOVES) + moves
        links = self.table.transitions[rows].tocoo()
        stops, ones = self._stops[rows], np.ones(len(states))
        # The table counts a stop at a wall as a move to the same square.
        moving = links.data - stops[links.row] * (links.col == squares[links.row])
        running = ~states.done

        sources = np.concatenate([links.row, episodes, episodes])
        odds = np.concatenate([moving, stops, np.where(running, self.table.endings[rows], 1)])
        odds[: -len(states)] *= running[sources[: -len(states)]]
        rewards = np.concatenate([np.zeros(links.nnz), -ones, ones * running])
        kept = np.flatnonzero(odds > 1e-13)
        kept = kept[np.argsort(sources[kept], kind="stable")]

        after = states.take(sources[kept])
        after.numbers[:] = self.grid.centres(np.concatenate([links.col, squares, squares])[kept])
        after.steps[~after.done] += 1
        after.done[rewards[kept] > 0] = True
        return Outcomes(sources[kept], odds[kept], rewards[kept], after)

    def _place(self, states: States) -> Floats:
        _, odds, _, starts = self.starts()
        picks = odds.cumsum()[:-1].searchsorted(_uniform(states, Purpose.START), "right")
        return starts.numbers[:, picks]

    def _move(self, states: States, moves: Indices) -> tuple[Floats, Floats, Bools]:
        sources, odds, rewards, after = self._outcomes(states, moves)
        # One padded row an episode, so that its draw does not depend on the others.
        firsts = sources.searchsorted(np.arange(len(states)))
        places = np.arange(len(sources)) - firsts[sources]
        padded = np.zeros((len(states), places.max(initial=0) + 1))
        padded[sources, places] = odds
        totals = padded.cumsum(axis=1)
        draws = _uniform(states, Purpose.WORLD) * totals[:, -1]
        picks = firsts + (totals < draws[:, None]).sum(axis=1)
        return after.numbers[:, picks], rewards[picks], after.done[picks]


def _at(positions: Floats) -> States:
    count = positions.shape[1]
    streams, steps = np.zeros(count, np.uint64), np.zeros(count, np.int32)
    return States(np.zeros((0, count), bool), positions, streams, steps, np.zeros(count, bool))


def _moves(actions: Actions) -> Indices:
    """[batch] from 0. Done episodes may carry any choice."""
    moves: Indices = (actions.choices.max(axis=0, initial=NOTHING) - 1) % len(MOVES)
    return moves


def _uniform(states: States, purpose: Purpose, site: int = 0) -> Floats:
    """[batch] `kernels.random.uniform` of each episode's `step_key`, over arrays."""
    keys = derive(states.streams, len(Purpose) * states.steps.astype(np.int64) + purpose)
    return (derive(keys, site) >> np.uint64(11)) * 2.0**-53
