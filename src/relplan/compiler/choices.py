"""Which choices are legal, and random legal ones, without ever listing action sets."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relplan.compiler.completion import Completer, Setting, padded, withdraw
from relplan.compiler.joins import Rows
from relplan.compiler.layout import Layout
from relplan.compiler.programs import Programs
from relplan.compiler.routine import Routine
from relplan.diagnostics import RelplanError
from relplan.kernels.cache import kernel
from relplan.kernels.random import Purpose, step_key, uniform
from relplan.mdp.interface import NOTHING, Bools, Floats, Indices, States

# Random actions under joint preconditions start from at most this many proposals.
_PROPOSALS = 8
# Up to this many choices, joint preconditions that read no state are judged once for all pairs.
_MAX_TABLED = 128
_POLICY = int(Purpose.POLICY)
_ALL = np.zeros((0, 0), np.bool_)


class Chooser:
    """`amounts` are the numeric actions, and `room` [batch] the number of choices left by them."""

    def __init__(self, programs: Programs, layout: Layout, max_choices: int) -> None:
        self._programs, self._layout, self.max_choices = programs, layout, max_choices
        constraints = programs.schema.constraints
        self._has_guards, self._has_joint = bool(constraints.guards), bool(constraints.joint)
        self._classical = programs.schema.domain.classical
        self.slots = np.ascontiguousarray(layout.choice_settings[:, 0])
        self._room = np.array([max_choices], np.int64)
        self.is_tabled = (
            self._has_joint
            and not (self._has_guards or layout.amount_count)
            and len(self.slots) <= _MAX_TABLED
            and all(constraints.is_static(clause.formula()) for clause in constraints.joint)
        )
        self._pairs: Bools | None = None

    def legal(
        self,
        states: States,
        chosen: Indices | None,
        amounts: Floats | None = None,
        room: Rows | None = None,
    ) -> Bools:
        if chosen is not None and len(chosen):
            chosen = np.ascontiguousarray(chosen, np.int32)
            if chosen.shape[1:] != (len(states),):
                raise RelplanError(
                    f"chosen must have the shape (any, {len(states)}), not {chosen.shape}"
                )
        else:
            chosen = None
        if self.is_tabled and (chosen is None or len(chosen) == 1 or not chosen[1:].any()):
            offered = self._look_up(states, chosen)
        elif self._has_joint:
            offered = self._jointly_legal(self._setting(states, amounts, room), chosen)
        else:
            offered = self.guarded(states)
            if chosen is not None or room is not None or not self.max_choices:
                chosen = np.zeros((0, len(states)), np.int32) if chosen is None else chosen
                withdraw(offered, chosen, self.slots, self._room if room is None else room)
        if self._classical and offered[NOTHING].any():
            # Only at a dead end may a step pass with no action.
            offered[NOTHING] &= _count_offers(offered) == 1
        return offered

    def random(
        self, states: States, amounts: Floats | None = None, room: Rows | None = None
    ) -> tuple[Bools, Indices]:
        """Whether a legal set was found for each episode, and the sets."""
        if self.max_choices <= 1 and (self._has_joint or self._classical):
            return _draw_one(states.streams, states.steps, self.legal(states, None, amounts, room))
        if self._has_joint:
            return self._jointly_random(self._setting(states, amounts, room))
        allowed = self.guarded(states) if self._has_guards else _ALL
        sets = self._draw(states, allowed, self.max_choices)
        if room is None:
            return np.ones(len(states), np.bool_), sets
        return room >= 0, sets * (np.arange(len(sets))[:, None] < room)

    def guarded(self, states: States) -> Bools:
        """[choices, batch]: what the guards allow."""
        if not self._has_guards:
            return np.ones((len(self.slots), len(states)), np.bool_)
        flags = self._guards(states)[0]
        if unguarded := len(self.slots) - len(flags):
            return np.vstack([flags, np.ones((unguarded, len(states)), np.bool_)])
        return flags

    @cached_property
    def completer(self) -> Completer:
        return Completer(self._programs, self._layout, self.slots)

    @cached_property
    def _guards(self) -> Routine:
        return Routine(self._programs.guards, self._layout)

    def _setting(self, states: States, amounts: Floats | None, room: Rows | None) -> Setting:
        room = self._room.repeat(len(states)) if room is None else room
        return Setting(states, self.guarded(states), amounts, room)

    def _look_up(self, states: States, chosen: Indices | None) -> Bools:
        if self._pairs is None:
            if not len(states):
                return self.guarded(states)
            copies = states.take(np.zeros(len(self.slots) + 1, np.intp))
            copies.done[:] = False
            # The last column stands for every choice that does not exist.
            each = np.arange(len(copies), dtype=np.int32)[None]
            self._pairs = self._jointly_legal(self._setting(copies, None, None), each)
        if chosen is None:
            return self._pairs[:, :1].repeat(len(states), axis=1)
        offered: Bools = self._pairs.take(chosen[0].view(np.uint32), axis=1, mode="clip")
        return offered

    def _jointly_legal(self, setting: Setting, chosen: Indices | None) -> Bools:
        chosen = np.zeros((0, len(setting.room)), np.int32) if chosen is None else chosen
        offered = setting.allowed.copy()
        withdraw(offered, chosen, self.slots, setting.room)
        choices, episodes = offered.nonzero()
        sets = np.vstack([chosen[:, episodes], choices.astype(np.int32)])
        holds, missing = self.completer.judge(setting, episodes, sets)
        legal = holds & (missing[0] == 0)
        if self.completer.has_demands and self.max_choices > 1:
            has_room = np.count_nonzero(sets, axis=0) < setting.room[episodes]
            if len(open_ := np.flatnonzero(holds & ~legal & has_room & (choices != NOTHING))):
                tasks = episodes[open_], sets[:, open_]
                legal[open_] = self.completer.completable(setting, chosen, *tasks)
        offered[choices, episodes] = legal
        return offered

    def _jointly_random(self, setting: Setting) -> tuple[Bools, Indices]:
        completer = self.completer
        allowed = setting.allowed if self._has_guards else _ALL
        proposals = self._draw(setting.states, allowed, min(self.max_choices, _PROPOSALS))
        found, sets = completer.proposed(setting, proposals)
        attempts = (completer.mend, None), (completer.complete, None), (completer.complete, 0)
        for grow, kept in attempts if completer.has_demands else ():
            if len(stuck := np.flatnonzero(~found)):
                found[stuck], whole = grow(setting, stuck, sets[:kept, stuck])
                sets = padded(sets, len(whole))
                sets[:, stuck] = padded(whole, len(sets))
        return found & (setting.room >= 0), sets

    def _draw(self, states: States, allowed: Bools, most: int) -> Indices:
        sets = np.zeros((max(most, 1), len(states)), np.int32)
        options = np.arange(len(self.slots), dtype=np.int32)
        used = _draw_sets(states.streams, states.steps, allowed, self.slots, options, sets[:most])
        return sets[: max(used, 1)]


@kernel
def _count_offers(offered: Bools) -> Indices:
    """numpy takes many times as long to sum many short rows."""
    counts = np.zeros(offered.shape[1], np.int32)
    for choice in range(len(offered)):
        for episode in range(len(counts)):
            counts[episode] += offered[choice, episode]
    return counts


@kernel
def _draw_one(streams: NDArray[np.uint64], steps: Indices, offered: Bools) -> tuple[Bools, Indices]:
    """Whether anything is on offer, and the first draw of `_draw_sets`, made a row at a time."""
    to_pass = _count_offers(offered)
    found, picks = to_pass > 0, np.zeros(len(steps), np.int32)
    for episode in range(len(steps)):
        key = step_key(streams[episode], steps[episode], _POLICY)
        to_pass[episode] = uniform(key, 0) * to_pass[episode] if found[episode] else -1
    for choice in range(len(offered)):
        for episode in range(len(steps)):
            left = np.int32(to_pass[episode] - offered[choice, episode])
            to_pass[episode] = left
            picks[episode] += left >= 0
    return found, picks.reshape(1, len(steps))


@kernel
def _draw_sets(
    streams: NDArray[np.uint64],
    steps: Indices,
    allowed: Bools,
    slots: Indices,
    options: Indices,
    sets: Indices,
) -> int:
    """Draw uniformly among the allowed choices until NOTHING comes up or the set is full.

    An empty `allowed` allows all. A choice whose action is already set is passed over. Returns the
    number of rows used. `options` lists all the choices, and is overwritten.
    """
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
