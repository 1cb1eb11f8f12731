"""Which choices are legal, and random legal ones, without ever listing action sets."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relplan.compiler.joins import Rows
from relplan.compiler.layout import Layout
from relplan.compiler.programs import Programs
from relplan.compiler.routine import Routine
from relplan.kernels.cache import kernel
from relplan.kernels.random import Purpose, derive, step_key, uniform
from relplan.mdp.interface import NOTHING, Actions, Bools, Floats, Indices, States

# The search for a legal completion keeps this many sets: first greedily, then, if stuck, widely.
_BEAM_WIDTHS = (1, 32)
# How many choices in a row may be added without getting closer to a legal set.
_PATIENCE = 3
# Random actions under joint preconditions start from at most this many proposals.
_PROPOSALS = 8
_FACTS_PER_CHUNK = 2**22
_POLICY = int(Purpose.POLICY)


class Chooser:
    def __init__(self, programs: Programs, layout: Layout, max_choices: int) -> None:
        self._programs, self._layout, self.max_choices = programs, layout, max_choices
        self._constraints = programs.schema.constraints
        self._slots = np.ascontiguousarray(layout.choice_settings[:, 0])

    def legal(self, states: States, chosen: Indices | None, amounts: Floats | None = None) -> Bools:
        offered = self._guarded(states)
        if chosen is None:
            chosen = np.zeros((0, len(states)), np.int32)
        allowed = offered.copy() if self._constraints.joint else offered
        if len(chosen) or not self.max_choices:
            _withdraw(offered, np.asarray(chosen, np.int32), self._slots, self.max_choices)
        if self._constraints.joint:
            choices, episodes = offered.nonzero()
            sets = np.vstack([chosen[:, episodes], choices.astype(np.int32)])
            holds, missing = self._judge(states, episodes, sets, amounts)
            unfinished = np.flatnonzero(holds & (missing > 0) & (choices != NOTHING))
            offered[choices, episodes] = holds & (missing == 0)
            if len(unfinished):
                choices, episodes = choices[unfinished], episodes[unfinished]
                found, _ = self._complete(states, episodes, sets[:, unfinished], allowed, amounts)
                offered[choices, episodes] = found
        if self._programs.schema.domain.classical:
            # Only at a dead end may a step pass with no action.
            offered[NOTHING] = ~offered[1:].any(axis=0)
        return offered

    def random(self, states: States, amounts: Floats | None = None) -> tuple[Bools, Indices]:
        """Whether a legal set was found for each episode, and the sets."""
        batch, joint = len(states), bool(self._constraints.joint)
        if self.max_choices <= 1 and (joint or self._programs.schema.domain.classical):
            offered = self.legal(states, None, amounts)
            return offered.any(axis=0), self._draw(states, offered, 1)
        allowed = self._guarded(states) if self._constraints.guards or joint else _ALL
        if not joint:
            return np.ones(batch, np.bool_), self._draw(states, allowed, self.max_choices)

        everyone = np.arange(batch)
        sets = self._draw(states, allowed, min(self.max_choices, _PROPOSALS))
        for row in range(len(sets)):
            holds, missing = self._judge(states, everyone, sets[: row + 1], amounts)
            sets[row, ~holds] = NOTHING
        holds, missing = self._judge(states, everyone, sets, amounts)
        found = holds & (missing == 0)
        for kept in (len(sets), 0):
            if len(stuck := np.flatnonzero(~found)):
                found[stuck], whole = self._complete(
                    states, stuck, sets[:kept, stuck], allowed, amounts
                )
                sets = _padded(sets, len(whole))
                sets[:, stuck] = _padded(whole, len(sets))
        return found, sets

    @cached_property
    def joint(self) -> Routine:
        static = self._layout.tables.static
        read = self._constraints.read_jointly & static.keys()
        signs = (n for n in read if static[n].values.min(initial=static[n].default) >= 0)
        return Routine(self._programs.joint(frozenset(signs)), self._layout)

    @cached_property
    def _guards(self) -> Routine:
        return Routine(self._programs.guards, self._layout)

    def _guarded(self, states: States) -> Bools:
        if not self._constraints.guards:
            return np.ones((len(self._slots), len(states)), np.bool_)
        flags = self._guards(states)[0]
        if unguarded := len(self._slots) - len(flags):
            return np.vstack([flags, np.ones((unguarded, len(states)), np.bool_)])
        return flags

    def _draw(self, states: States, allowed: Bools, most: int) -> Indices:
        sets = np.zeros((max(most, 1), len(states)), np.int32)
        used = _draw_sets(states.streams, states.steps, allowed, self._slots, sets[:most])
        return sets[: max(used, 1)]

    def _judge(
        self, states: States, episodes: Rows, sets: Indices, amounts: Floats | None
    ) -> tuple[Bools, Floats]:
        """For each set, taken in its episode: whether the caps hold, and the shortfall."""
        holds, missing = np.empty(len(episodes), np.bool_), np.empty(len(episodes))
        for part in _chunks(len(episodes), len(states.flags) + 8 * len(states.numbers)):
            copies = states.take(episodes[part])
            given = None if amounts is None else amounts[:, episodes[part]]
            (holds[part],), (missing[part],) = self.joint(copies, Actions(sets[:, part], given))
            holds[part] |= copies.done
            missing[part] *= ~copies.done
        return holds, missing

    def _complete(
        self, states: States, episodes: Rows, sets: Indices, allowed: Bools, amounts: Floats | None
    ) -> tuple[Bools, Indices]:
        """Grow each set into a legal one, if a bounded search can."""
        found, whole = np.zeros(len(episodes), np.bool_), sets.copy()
        for width in _BEAM_WIDTHS:
            waiting = np.flatnonzero(~found)
            for part in _chunks(len(waiting), width * len(self._slots) * 8):
                search = self._search(
                    states, episodes, sets, waiting[part], allowed, amounts, width
                )
                for tasks, legal_sets in search:
                    found[tasks] = True
                    whole = _padded(whole, len(legal_sets))
                    whole[:, tasks] = _padded(legal_sets, len(whole))
        return found, whole

    def _search(
        self,
        states: States,
        episodes: Rows,
        starts: Indices,
        tasks: Rows,
        allowed: Bools,
        amounts: Floats | None,
        width: int,
    ) -> Iterator[tuple[Rows, Indices]]:
        """A beam search down the shortfall. Yields the tasks that it solves, with their sets."""
        sets = starts[:, tasks]
        closest, stalled = np.full(len(tasks), np.inf), np.zeros(len(tasks), np.int64)
        while len(tasks):
            offered = allowed.take(episodes[tasks], axis=1)
            _withdraw(offered, np.ascontiguousarray(sets), self._slots, self.max_choices)
            # Adding nothing tries a start as it stands.
            offered[NOTHING] = np.isinf(closest)
            choices, parents = offered.nonzero()
            sets, tasks = np.vstack([sets[:, parents], choices.astype(np.int32)]), tasks[parents]
            where = episodes[tasks]
            holds, missing = self._judge(states, where, sets, amounts)
            stalled = np.where(missing < closest[parents], 0, stalled[parents] + 1)
            closest = np.minimum(missing, closest[parents])

            luck = derive(derive(states.streams[where], ~states.steps[where]), choices)
            order = np.lexsort((luck, missing, tasks))
            order = order[(holds & (stalled <= _PATIENCE))[order]]
            leaders = tasks[order].searchsorted(tasks[order])
            rank, solved = np.arange(len(order)) - leaders, missing[order[leaders]] == 0
            winners = order[solved & (rank == 0)]
            yield tasks[winners], sets[:, winners]
            kept = order[~solved & (rank < width)]
            sets, tasks, closest, stalled = sets[:, kept], tasks[kept], closest[kept], stalled[kept]


_ALL = np.zeros((0, 0), np.bool_)


def _chunks(count: int, facts_each: int) -> Iterator[slice]:
    size = max(16, _FACTS_PER_CHUNK // max(facts_each, 1))
    return (slice(first, first + size) for first in range(0, count, size))


def _padded(sets: Indices, rows: int) -> Indices:
    return np.pad(sets, ((0, max(0, rows - len(sets))), (0, 0)))


@kernel
def _withdraw(offered: Bools, chosen: Indices, slots: Indices, most: int) -> None:
    """Stop offering what sets an action already set, and everything once a set is full."""
    for episode in range(offered.shape[1]):
        taken = 0
        for row in range(len(chosen)):
            choice = chosen[row, episode]
            if 0 < choice < len(slots):
                taken += 1
                other = choice
                while slots[other - 1] == slots[choice]:
                    other -= 1
                while other < len(slots) and slots[other] == slots[choice]:
                    offered[other, episode] = False
                    other += 1
        if taken >= most:
            for other in range(1, len(slots)):
                offered[other, episode] = False


@kernel
def _draw_sets(
    streams: NDArray[np.uint64], steps: Indices, allowed: Bools, slots: Indices, sets: Indices
) -> int:
    """Draw uniformly among the allowed choices until NOTHING comes up or the set is full.

    An empty `allowed` allows all. A choice whose action is already set is passed over. Returns the
    number of rows used.
    """
    options = np.arange(len(slots))
    count, used = len(slots), 0
    for episode in range(len(steps)):
        if len(allowed):
            count = 0
            for choice in range(len(slots)):
                options[count] = choice
                count += allowed[choice, episode]
        key, size = step_key(streams[episode], steps[episode], _POLICY), 0
        for draw in range(len(sets) if count else 0):
            choice = options[np.uint32(uniform(key, draw) * count)]
            if choice == NOTHING:
                break
            is_new = True
            for row in range(size):
                is_new &= slots[sets[row, episode]] != slots[choice]
            sets[size, episode] = choice * is_new
            size += is_new
        used = max(used, size)
    return used
