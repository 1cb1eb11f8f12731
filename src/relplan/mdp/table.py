"""The sparse tabular form of an MDP: one row for each legal action of each state."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from relplan.mdp.interface import Floats, Indices

Rows = NDArray[np.int64]

# Above this many outcomes a row, chains mix fast and sweeps are dear, so other methods win.
_DENSE_ROW = 32


@dataclass(frozen=True, eq=False)
class Table:
    """Every state has a row. What a row's probabilities lack of 1 goes to an end worth 0."""

    first_rows: Rows  # [states + 1] state s owns rows first_rows[s] to first_rows[s + 1]
    transitions: csr_array  # [rows, states]
    rewards: Floats  # [rows] expected
    endings: Floats  # [rows] the chance that the episode terminates
    choices: Indices  # [choices a step, rows] each row's action
    start: Floats  # [states]
    discount: float

    @property
    def state_count(self) -> int:
        return len(self.start)

    @property
    def dense(self) -> bool:
        return bool(self.transitions.nnz > _DENSE_ROW * len(self.rewards))

    @cached_property
    def owners(self) -> Rows:
        """[rows] each row's state."""
        return np.repeat(np.arange(self.state_count), np.diff(self.first_rows))

    @property
    def links(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], Floats]:
        """`transitions` for kernels: offsets, targets, probabilities. Unsigned indexes faster."""
        matrix = self.transitions
        offsets, targets = (
            array.astype(np.int32, copy=False).view(np.uint32)
            for array in (matrix.indptr, matrix.indices)
        )
        return offsets, targets, matrix.data

    def action_values(self, values: Floats) -> Floats:
        """[rows] the worth of each row, if `values` [states] follow."""
        following: Floats = self.transitions @ values
        return self.rewards + self.discount * following

    def best(self, action_values: Floats) -> Floats:
        """[states] the greatest of each state's `action_values` [rows]."""
        return np.maximum.reduceat(action_values, self.first_rows[:-1])

    def best_rows(self, action_values: Floats) -> Rows:
        """[states] the first row that attains `best`."""
        attaining = np.flatnonzero(action_values >= self.best(action_values)[self.owners])
        return attaining[np.searchsorted(attaining, self.first_rows[:-1])]

    def keeping(self, rows: Rows) -> Table:
        """The table in which each state has just these rows: [states], or [states, actions]."""
        flat = rows.ravel()
        return Table(
            even_rows(self.state_count, len(flat) // self.state_count),
            self.transitions[flat],
            self.rewards[flat],
            self.endings[flat],
            self.choices[:, flat],
            self.start,
            self.discount,
        )


def even_rows(states: int, actions: int) -> Rows:
    """`first_rows` where all states have the same number of actions."""
    return np.arange(states + 1) * actions


def sparse_rows(
    lengths: NDArray[Any], targets: NDArray[Any], probabilities: Floats, states: int
) -> csr_array:
    """A matrix from its rows, laid end to end."""
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    parts = probabilities, targets.astype(np.int32, copy=False), offsets
    return csr_array(parts, shape=(len(lengths), states))
