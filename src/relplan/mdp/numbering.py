"""Numbering distinct states in the order in which they are met."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from relplan.kernels.cache import kernel
from relplan.kernels.random import mix
from relplan.mdp.interface import Bools, Indices, States

Words = NDArray[np.uint64]

UNKNOWN = -1


class Numbering:
    """A hash set of states, each packed into 64-bit words."""

    def __init__(self, like: States) -> None:
        self._flag_count = len(like.flags)
        self._flag_words = -(-self._flag_count // 64)
        self._keys = np.empty((0, self._flag_words + len(like.numbers)), np.uint64)
        self._slots = np.full(1, UNKNOWN, np.int32)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, states: States) -> Indices:
        """[batch] each state's number, new where need be. Done states are UNKNOWN."""
        if self._count + len(states) > len(self._keys):
            self._reserve(self._count + len(states))
        numbers, self._count = _look_up(
            self._pack(states), states.done, self._keys, self._slots, self._count, True
        )
        return numbers

    def find(self, states: States) -> Indices:
        """[batch] each state's number, or UNKNOWN."""
        keys = self._pack(states)
        return _look_up(keys, states.done, self._keys, self._slots, self._count, False)[0]

    def states(self, first: int, last: int) -> States:
        keys = self._keys[first:last]
        packed = np.ascontiguousarray(keys[:, : self._flag_words]).view(np.uint8)
        flags = np.unpackbits(packed, axis=1, count=self._flag_count, bitorder="little")
        return States(
            np.ascontiguousarray(flags.T).view(np.bool_),
            keys[:, self._flag_words :].T.copy().view(np.float64),
            np.zeros(len(keys), np.uint64),
            np.zeros(len(keys), np.int32),
            np.zeros(len(keys), np.bool_),
        )

    def _pack(self, states: States) -> Words:
        keys = np.zeros((self._keys.shape[1], len(states)), np.uint64)
        _pack_flags(states.flags, keys)
        # Adding zero makes -0.0 and 0.0 one state.
        keys[self._flag_words :] = (states.numbers + 0.0).view(np.uint64)
        return keys

    def _reserve(self, needed: int) -> None:
        known = self._keys[: self._count].T.copy()
        capacity = 1 << needed.bit_length()
        self._keys = np.empty((capacity, len(known)), np.uint64)
        self._slots = np.full(2 * capacity, UNKNOWN, np.int32)
        _look_up(known, np.zeros(self._count, np.bool_), self._keys, self._slots, 0, True)


def distinct(states: States) -> tuple[States, Indices]:
    """One of each state, and where each episode's is among them. Done states count as one."""
    numbers = Numbering(states).add(states)
    numbers -= numbers.min()
    places = np.empty(numbers.max() + 1, np.intp)
    places[numbers] = np.arange(len(states))
    return states.take(places), numbers


@kernel
def _pack_flags(flags: Bools, keys: Words) -> None:
    for fact in range(flags.shape[0]):
        word, bit = keys[fact // 64], np.uint64(fact % 64)
        for episode in range(flags.shape[1]):
            word[episode] |= np.uint64(flags[fact, episode]) << bit


@kernel
def _look_up(
    queries: Words, skipped: Bools, keys: Words, slots: Indices, count: int, insert: bool
) -> tuple[Indices, int]:
    """Open addressing. `queries` is [words, batch], and `keys` is [capacity, words]."""
    words, batch = queries.shape
    numbers = np.empty(batch, np.int32)
    last_slot = len(slots) - 1
    for query in range(batch):
        numbers[query] = UNKNOWN
        if skipped[query]:
            continue
        digest = np.uint64(0)
        for word in range(words):
            digest = mix(digest ^ queries[word, query], 0)
        slot = np.int64(digest) & last_slot
        while slots[slot] != UNKNOWN:
            word = 0
            while word < words and keys[slots[slot], word] == queries[word, query]:
                word += 1
            if word == words:
                break
            slot = (slot + 1) & last_slot
        if insert and slots[slot] == UNKNOWN:
            for word in range(words):
                keys[count, word] = queries[word, query]
            slots[slot] = count
            count += 1
        numbers[query] = slots[slot]
    return numbers, count
