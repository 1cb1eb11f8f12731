"""Numeric actions: their bounds, and random legal actions that have them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relplan.compiler.choices import Chooser
from relplan.compiler.completion import padded
from relplan.compiler.layout import Layout
from relplan.compiler.programs import Programs
from relplan.compiler.routine import Routine
from relplan.diagnostics import RelplanError
from relplan.kernels.cache import kernel
from relplan.kernels.random import Purpose, derive, mix, step_key, uniform
from relplan.mdp.interface import Actions, Bools, Floats, Indices, States

# With no bound on a side, random amounts go this far past the resting value.
OPEN_RANGE = 1.0
_SHRINKINGS = 10
# The local search tries this many changes a round, on actions with this many choices at most.
_ROUNDS, _VARIANTS, _SEARCHED_CHOICES = 300, 64, 8
_STUCK_PER_CHUNK = 64
# Salts that keep these draws apart from those of the choices, which count up from 0.
_VALUES, _ORDER, _SEARCH = -2, -3, -4
_POLICY = int(Purpose.POLICY)

Keys = NDArray[np.uint64]


class Amounts:
    """Arrays are [numeric ground actions, batch]. `limit` is max-nondef-actions."""

    def __init__(
        self, programs: Programs, layout: Layout, chooser: Chooser, limit: int | None
    ) -> None:
        self._programs, self._layout, self._chooser = programs, layout, chooser
        count = layout.amount_count
        self._limit = count + chooser.max_choices if limit is None else limit
        self.defaults = layout.defaults()[1][layout.first_amount_slot :][:count, None]
        self.whole = np.zeros((count, 1), np.bool_)
        for fluent in layout.numeric_actions:
            self.whole[layout.amount_rows(fluent)] = fluent.range == "int"

    def bounds(self, states: States, static: bool = False) -> tuple[Floats, Floats]:
        """The lowest and highest values. `static` keeps to the bounds that hold in every state."""
        limits = (self._static_bounds if static else self._bounds)(states)[1]
        if states.done.any():
            limits[:, states.done] = np.inf
        return 0.0 - limits[: len(self.whole)], limits[len(self.whole) :]

    def resting(self, states: States) -> Floats:
        """The values within the bounds that are nearest to the defaults."""
        return np.clip(self.defaults, *self.bounds(states))

    def legal(self, states: States, chosen: Indices | None, amounts: Floats | None) -> Bools:
        if amounts is None:
            amounts = self.defaults.repeat(len(states), axis=1)
        if amounts.shape != (wanted := (len(self.whole), len(states))):
            raise RelplanError(f"amounts must have the shape {wanted}, not {amounts.shape}")
        low, high = self.bounds(states)
        offered = self._chooser.legal(states, chosen, amounts, self._room(amounts))
        offered &= ((low <= amounts) & (amounts <= high)).all(axis=0)
        if (wrong := self.malformed(amounts)) is not None:
            offered &= wrong < 0
        return offered

    def malformed(self, amounts: Floats) -> Indices | None:
        """[batch]: a row that is not finite or not whole, or -1. None if all are well formed."""
        rows = np.empty(amounts.shape[1], np.int32)
        found = _find_malformed(np.ascontiguousarray(amounts, np.float64), self.whole, rows)
        return rows if found else None

    def random(self, states: States) -> tuple[Bools, Actions]:
        """Whether a legal action was found for each episode, and the actions."""
        low, high = self.bounds(states)
        rest = np.minimum(np.maximum(self.defaults, low), high)
        keys = _policy_keys(states.streams, states.steps)
        possible = (low <= high).all(axis=0)
        proposals = self._proposals(keys, low, high, rest)
        amounts = next(proposals)
        found, sets = self._chooser.random(states, amounts, self._room(amounts))
        while len(stuck := np.flatnonzero(~found & possible)):
            if (proposal := next(proposals, None)) is None:
                break
            amounts[:, stuck] = tried = proposal[:, stuck]
            found[stuck], some = self._chooser.random(states.take(stuck), tried, self._room(tried))
            sets = _with(sets, stuck, some)
        for first in range(0, len(stuck), _STUCK_PER_CHUNK):
            part = stuck[first : first + _STUCK_PER_CHUNK]
            found[part], some, amounts[:, part] = self._descend(states.take(part), keys[part])
            sets = _with(sets, part, some)
        return found & possible, Actions(sets, amounts)

    @cached_property
    def _bounds(self) -> Routine:
        return Routine(self._programs.bounds, self._layout)

    @cached_property
    def _static_bounds(self) -> Routine:
        return Routine(self._programs.static_bounds, self._layout)

    @cached_property
    def _shortfall(self) -> Routine:
        return Routine(self._programs.shortfall, self._layout)

    def _room(self, amounts: Floats) -> NDArray[np.int64] | None:
        """How many choices max-nondef-actions leaves, or None if it can't run out."""
        if self._limit >= len(amounts) + self._chooser.max_choices:
            return None
        room: NDArray[np.int64] = self._limit - (amounts != self.defaults).sum(axis=0)
        return room

    def _proposals(self, keys: Keys, low: Floats, high: Floats, rest: Floats) -> Iterator[Floats]:
        """Uniform amounts; then, by turns, smaller ones and fewer; at last the resting values."""
        count = len(rest)
        drawn = _between(_uniforms(keys, _VALUES, count), low, high, rest, self.whole)
        if self._limit >= count + self._chooser.max_choices:
            yield drawn.copy()
        # Amounts that cannot stay at their defaults come first, and the rest in a random order.
        luck = _uniforms(keys, _ORDER, count + 1)
        forced = rest != self.defaults
        ranks = np.where(forced, -1.0, luck[1:]).argsort(axis=0).argsort(axis=0)
        most = np.full(len(keys), min(self._limit, count))
        if self._limit < count + self._chooser.max_choices:
            if self._chooser.max_choices:
                most = (luck[0] * (most + 1)).astype(np.int64)
            drawn = np.where(ranks < most, drawn, rest)
            yield drawn.copy()
        for halvings in range(1, _SHRINKINGS + 1):
            step = (drawn - rest) / 2**halvings
            yield rest + np.where(self.whole, np.trunc(step), step)
            fewer = np.ceil(most / 2**halvings)
            if (fewer < np.ceil(most / 2 ** (halvings - 1))).any():
                yield np.where(ranks < fewer, drawn, rest)
        yield rest

    def _descend(self, states: States, keys: Keys) -> tuple[Bools, Indices, Floats]:
        """A local search down the shortfall, for preconditions that ask for amounts to be set."""
        low, high = self.bounds(states)
        rest, allowed = np.clip(self.defaults, low, high), self._chooser.guarded(states)
        amounts, slots = rest.copy(), self._chooser.slots
        rows = max(1, min(self._chooser.max_choices, _SEARCHED_CHOICES))
        sets, missing = np.zeros((rows, len(keys)), np.int32), np.full(len(keys), 1e300)
        for round_ in range(_ROUNDS):
            if not len(open_ := np.flatnonzero(missing)):
                break
            where, each = open_.repeat(_VARIANTS), np.arange(len(open_) * _VARIANTS)
            variant_keys = derive(derive(keys[where], _SEARCH - round_), each % _VARIANTS)
            place, kind, size, side, choice, row = _uniforms(variant_keys, 0, 6)
            tried, tried_sets = amounts[:, where], sets[:, where]
            at = (place * len(amounts)).astype(np.intp)
            now, whole, sign = tried[at, each], self.whole[at, 0], np.sign(side - 0.5)
            least, most, resting = low[at, where], high[at, where], rest[at, where]
            columns = (part.reshape(-1, 1) for part in (size, least, most, resting, whole))
            moves = (
                _between(*columns)[:, 0],
                now + sign * 2.0 ** (40 * size - 20),
                # One broken comparison falls short by 1 more than its two sides differ.
                now + sign * np.clip(missing[where] - 1, np.abs(np.spacing(now)), 1e12),
                resting,
                now,
            )
            moved = np.choose((kind * len(moves)).astype(np.intp), moves)
            tried[at, each] = np.clip(np.where(whole, np.round(moved), moved), least, most)

            new = (np.maximum(2 * choice - 0.5, 0) * len(slots)).astype(np.int32)
            changed = np.flatnonzero(new < len(slots))
            new = new[changed] * allowed[new[changed], where[changed]]
            tried_sets[:, changed] *= slots[tried_sets[:, changed]] != slots[new]
            tried_sets[(row[changed] * rows).astype(np.intp), changed] = new

            gaps = self._shortfall(states.take(where), Actions(tried_sets, tried))[1][0]
            used = (tried != self.defaults).sum(axis=0) + np.count_nonzero(tried_sets, axis=0)
            gaps[(used > self._limit) | np.isnan(gaps)] = np.inf
            best = gaps.reshape(-1, _VARIANTS).argmin(axis=1) + each[::_VARIANTS]
            best = best[gaps[best] <= missing[open_]]
            winners = where[best]
            amounts[:, winners], sets[:, winners] = tried[:, best], tried_sets[:, best]
            missing[winners] = gaps[best]
        return missing == 0, sets, amounts


@kernel
def _policy_keys(streams: Keys, steps: Indices) -> Keys:
    keys = np.empty_like(streams)
    for episode in range(len(keys)):
        keys[episode] = step_key(streams[episode], steps[episode], _POLICY)
    return keys


@kernel
def _uniforms(keys: Keys, salt: int, rows: int) -> Floats:
    """[rows, keys] numbers in [0, 1)."""
    numbers = np.empty((rows, len(keys)))
    for episode in range(len(keys)):
        key = mix(keys[episode], salt)
        for row in range(rows):
            numbers[row, episode] = uniform(key, row)
    return numbers


@kernel
def _between(uniforms: Floats, lows: Floats, highs: Floats, rest: Floats, whole: Bools) -> Floats:
    """Uniform within the bounds. `whole` has one column."""
    values = np.empty_like(uniforms)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            low, high, share = lows[row, column], highs[row, column], uniforms[row, column]
            low = rest[row, column] - OPEN_RANGE if np.isinf(low) else low
            high = rest[row, column] + OPEN_RANGE if np.isinf(high) else high
            value = low * (1 - share) + (high + whole[row, 0]) * share
            values[row, column] = min(max(np.floor(value) if whole[row, 0] else value, low), high)
    return values


@kernel
def _find_malformed(amounts: Floats, whole: Bools, rows: Indices) -> bool:
    found = False
    rows.fill(-1)
    for row in range(amounts.shape[0]):
        for episode in range(amounts.shape[1]):
            value = amounts[row, episode]
            if not np.isfinite(value) or (whole[row, 0] and value != np.floor(value)):
                rows[episode], found = row, True
    return found


def _with(sets: Indices, episodes: NDArray[np.intp], some: Indices) -> Indices:
    sets = padded(sets, len(some))
    sets[:, episodes] = padded(some, len(sets))
    return sets
