"""Judging sets of choices against the joint preconditions, and growing them into legal ones."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relplan.compiler.joins import Rows
from relplan.compiler.layout import FIRST_STATE_SLOT, Layout
from relplan.compiler.programs import Programs
from relplan.compiler.routine import Routine
from relplan.kernels.cache import kernel
from relplan.kernels.random import derive
from relplan.mdp.interface import NOTHING, Actions, Bools, Floats, Indices, States

# The search keeps this many sets: first greedily, then, if stuck, widely.
_BEAM_WIDTHS = (1, 64)
# A set is given up after this many choices that bring it no closer to a legal one. A choice that
# does not even move the fault counts several times.
_PATIENCE, _IDLE_COST = 12, 4
_FACTS_PER_CHUNK = 2**22


class Setting(NamedTuple):
    """What is fixed while choices are picked."""

    states: States
    allowed: Bools  # [choices, batch] by the guards
    amounts: Floats | None  # [numeric ground actions, batch]
    room: Rows  # [batch] how many choices a set may have


class Completer:
    """A *task* is a set of choices, a column of `sets`, in the episode that `episodes` names."""

    def __init__(self, programs: Programs, layout: Layout, slots: Indices) -> None:
        self._layout, self._slots = layout, slots
        constraints, static = programs.schema.constraints, layout.tables.static
        read = constraints.read_jointly & static.keys()
        signs = frozenset(n for n in read if static[n].values.min(initial=static[n].default) >= 0)
        self.has_demands = bool(constraints.caps_and_demands(signs)[1])
        self.routine = Routine(programs.joint(signs), layout)

    @cached_property
    def _read_rows(self) -> Rows:
        return np.flatnonzero(self.routine.read_flags[FIRST_STATE_SLOT:][: self._layout.flag_rows])

    def judge(self, setting: Setting, episodes: Rows, sets: Indices) -> tuple[Bools, Floats]:
        """Whether the caps hold, and [2, tasks]: the demands' shortfall and its fingerprint."""
        holds, missing = np.empty(len(episodes), np.bool_), np.empty((2, len(episodes)))
        for part, copies, amounts in self._gathered(setting, episodes):
            caps, gaps = self.routine(copies, Actions(sets[:, part], amounts))
            holds[part], missing[:, part] = caps[0] | copies.done, np.where(copies.done, 0.0, gaps)
        return holds, missing

    def proposed(self, setting: Setting, proposals: Indices) -> tuple[Bools, Indices]:
        """`extend` from the empty set in every episode, which spares copying the states."""
        actions = Actions(proposals, setting.amounts)
        return self.routine.grow(setting.states, actions, 0, setting.room, False), _cut(proposals)

    def extend(
        self, setting: Setting, episodes: Rows, sets: Indices, more: Indices, mending: bool = False
    ) -> tuple[Bools, Indices]:
        """Add, in turn, each row of `more` that fits and keeps the caps. Says which are legal.

        With `mending`, only choices that bring the set closer to a legal one are added.
        """
        legal, grown = np.empty(len(episodes), np.bool_), np.vstack([sets, more], dtype=np.int32)
        for part, copies, amounts in self._gathered(setting, episodes):
            actions, room = Actions(grown[:, part].copy(), amounts), setting.room[episodes[part]]
            legal[part] = self.routine.grow(copies, actions, len(sets), room, mending)
            grown[:, part] = actions.choices
        return legal, _cut(grown)

    def mend(self, setting: Setting, episodes: Rows, sets: Indices) -> tuple[Bools, Indices]:
        """One pass over the choices in a random order, which settles most demands at once."""
        states, choices = setting.states, np.arange(len(self._slots), dtype=np.int32)[:, None]
        keys = derive(states.streams[episodes], ~states.steps[episodes])
        offered = choices * setting.allowed.take(episodes, axis=1)
        shuffled = np.take_along_axis(offered, derive(keys, choices).argsort(axis=0), axis=0)
        return self.extend(setting, episodes, sets, shuffled, mending=True)

    def _gathered(
        self, setting: Setting, episodes: Rows
    ) -> Iterator[tuple[slice, States, Floats | None]]:
        """The tasks' states and amounts, a chunk at a time. Only flags that are read are copied."""
        states, rows = setting.states, self._read_rows
        read = states.flags[rows]
        for part in _chunks(len(episodes), len(states.flags) + 8 * len(states.numbers)):
            where = episodes[part]
            flags = np.zeros((len(states.flags), len(where)), np.bool_)
            flags[rows] = read.take(where, axis=1)
            numbers, done = states.numbers.take(where, axis=1), states.done[where]
            copies = States(flags, numbers, states.streams[where], states.steps[where], done)
            amounts = None if setting.amounts is None else setting.amounts.take(where, axis=1)
            yield part, copies, amounts

    def completable(
        self, setting: Setting, chosen: Indices, episodes: Rows, sets: Indices
    ) -> Bools:
        """For sets that are `chosen` and one more choice: whether a legal set contains them.

        One legal set for each episode usually has what all the others lack, which spares searches.
        """
        distinct, places = np.unique(episodes, return_inverse=True)
        witnesses = self.complete(setting, distinct, chosen[:, distinct])[1][len(chosen) :]
        found = self.extend(setting, episodes, sets, witnesses[:, places])[0]
        if len(rest := np.flatnonzero(~found)):
            found[rest] = self.complete(setting, episodes[rest], sets[:, rest])[0]
        return found

    def complete(self, setting: Setting, episodes: Rows, sets: Indices) -> tuple[Bools, Indices]:
        """Grow each set into a legal one, if a bounded search can."""
        found, whole = np.zeros(len(episodes), np.bool_), sets.copy()
        cut_short = np.ones(len(episodes), np.bool_)
        for width in _BEAM_WIDTHS:
            waiting = np.flatnonzero(~found & cut_short)
            cut_short[:] = False
            for part in _chunks(len(waiting), width * len(self._slots) * 8):
                search = self._search(setting, episodes, sets, waiting[part], width)
                for solved, legal_sets, dropped in search:
                    found[solved], cut_short[dropped] = True, True
                    whole = padded(whole, len(legal_sets))
                    whole[:, solved] = padded(legal_sets, len(whole))
        return found, whole

    def _search(
        self, setting: Setting, episodes: Rows, starts: Indices, tasks: Rows, width: int
    ) -> Iterator[tuple[Rows, Indices, Rows]]:
        """A beam search. Yields solved tasks, their sets, and tasks that lost sets to `width`."""
        sets, states = starts[:, tasks], setting.states
        holds, (closest, marks) = self.judge(setting, episodes[tasks], sets)
        yield tasks[holds & (closest == 0)], sets[:, holds & (closest == 0)], tasks[:0]
        stalled, luck = np.zeros(len(tasks), np.int64), np.zeros(len(tasks), np.uint64)
        kept = np.flatnonzero(holds & (closest > 0))
        while len(kept):
            where = episodes[tasks[kept]]
            offered = setting.allowed.take(where, axis=1)
            withdraw(offered, sets.take(kept, axis=1), self._slots, setting.room[where])
            offered[NOTHING] = False
            choices, places = offered.nonzero()
            parents, where = kept[places], where[places]
            sets, tasks = np.vstack([sets[:, parents], choices.astype(np.int32)]), tasks[parents]
            holds, (missing, moved) = self.judge(setting, where, sets)
            idle, marks = (moved == marks[parents]) & (missing > 0), moved
            waited = stalled[parents] + np.where(idle, _IDLE_COST, 1)
            stalled = np.where(missing < closest[parents], 0, waited)
            closest = np.minimum(missing, closest[parents])

            # A sum is the same in any order, so it also finds sets that were reached twice.
            keys = derive(states.streams[where], ~states.steps[where])
            luck = luck[parents] + derive(keys, choices)
            order = np.flatnonzero(holds & (stalled <= _PATIENCE))
            order = order[np.lexsort([key[order] for key in (luck, missing, idle, tasks)])]
            repeats = (np.diff(luck[order]) == 0) & (np.diff(tasks[order]) == 0)
            order = np.delete(order, np.flatnonzero(repeats) + 1)
            leaders = tasks[order].searchsorted(tasks[order])
            rank, solved = np.arange(len(order)) - leaders, missing[order[leaders]] == 0
            winners = order[solved & (rank == 0)]
            yield tasks[winners], sets[:, winners], tasks[order[rank == width]]
            kept = order[~solved & (rank < width)]


def padded(sets: Indices, rows: int) -> Indices:
    if len(sets) >= rows:
        return sets
    return np.vstack([sets, np.zeros((rows - len(sets), sets.shape[1]), np.int32)])


def _cut(sets: Indices) -> Indices:
    """Without the empty rows at the end, but for one."""
    return sets[: max(1, int(np.count_nonzero(sets.any(axis=1))))]


def _chunks(count: int, facts_each: int) -> Iterator[slice]:
    size = max(16, _FACTS_PER_CHUNK // max(facts_each, 1))
    return (slice(first, first + size) for first in range(0, count, size))


@kernel
def withdraw(offered: Bools, chosen: Indices, slots: Indices, room: Rows) -> None:
    """Stop offering what sets an action already set, and all but NOTHING once a set is full.

    A set that is too large, or has a choice that was not on offer, is offered nothing at all.
    `room` has an entry for each episode, or one for all.
    """
    for episode in range(offered.shape[1]):
        left = room[episode if len(room) > 1 else 0]
        for row in range(len(chosen)):
            choice = chosen[row, episode]
            if choice == NOTHING:
                continue
            if 0 < choice < len(slots) and offered[choice, episode]:
                left -= 1
                other = choice
                while slots[other - 1] == slots[choice]:
                    other -= 1
                while other < len(slots) and slots[other] == slots[choice]:
                    offered[other, episode] = False
                    other += 1
            else:
                is_repeat = False
                for earlier in range(row):
                    is_repeat |= chosen[earlier, episode] == choice
                left = left if is_repeat else -1
        if left <= 0:
            for other in range(1 if left == 0 else 0, len(slots)):
                offered[other, episode] = False
