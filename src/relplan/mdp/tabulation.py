"""Any small MDP as a table, found breadth first from its start states."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import (
    MDP,
    NOTHING,
    Actions,
    Floats,
    Indices,
    Outcomes,
    States,
    TooManyOutcomesError,
    side_by_side,
)
from relplan.mdp.numbering import UNKNOWN, Numbering
from relplan.mdp.table import Rows, Table, sparse_rows

MAX_STATES = 1_000_000
MAX_TRANSITIONS = 50_000_000
MAX_ACTIONS = 10_000  # action sets of one state
MAX_OUTCOMES = 2**18  # of one action
# Wide states lower the limit on their number, since each costs its width to expand.
MAX_FACTS = 2**27

_BATCH_BYTES = 2**25
_OUTCOME_BYTES = 40


class Tabulation(NamedTuple):
    table: Table
    numbering: Numbering


class _Block(NamedTuple):
    """Consecutive rows of a table."""

    lengths: Rows
    targets: Indices
    probabilities: Floats
    rewards: Floats
    endings: Floats
    choices: Indices


def tabulate(mdp: MDP, depth: int | None = None, share: float = 1.0) -> Tabulation:
    """The states in which an episode can act, within its first `depth` steps if that is given.

    Only `share` of the limits on states and transitions may be used.
    """
    return _Search(mdp, share).run(depth)


def action_sets(mdp: MDP, states: States) -> tuple[Rows, Indices]:
    """Every legal action, by state: its state [rows], and its choices [any number, rows]."""
    owners, chosen = np.arange(len(states)), np.zeros((0, len(states)), np.int32)
    found, total = [], 0
    while len(owners):
        legal = mdp.legal(states.take(owners), chosen if len(chosen) else None)
        # In a dead end, time passes with nothing done.
        complete = legal[NOTHING] if len(chosen) else legal[NOTHING] | ~legal.any(axis=0)
        found.append((owners[complete], chosen[:, complete]))
        total += int(complete.sum())
        if len(chosen) >= mdp.max_choices:
            break
        # Each set is met once, in ascending order.
        later = np.arange(len(legal))[:, None] > (chosen[-1] if len(chosen) else NOTHING)
        parents, added = np.nonzero((legal & later).T)
        if total + len(parents) > MAX_ACTIONS * len(states):
            cause = f"a state has more than {MAX_ACTIONS:,} sets of actions, which is the limit"
            raise _refusal(mdp, cause)
        owners = owners[parents]
        chosen = np.ascontiguousarray(np.vstack([chosen[:, parents], added]), np.int32)
        if len(chosen) == mdp.max_choices:
            # A full set that can be completed is complete.
            found.append((owners, chosen))
            break
    owners = np.concatenate([part for part, _ in found])
    order = np.argsort(owners, kind="stable")
    return owners[order], side_by_side([part for _, part in found]).take(order, axis=1)


class _Search:
    def __init__(self, mdp: MDP, share: float) -> None:
        self._mdp = mdp
        sample = mdp.reset(1)
        flags, numbers = len(sample.flags), len(sample.numbers)
        self._width = flags + 8 * numbers + _OUTCOME_BYTES
        self._max_states = min(int(share * MAX_STATES), MAX_FACTS // max(1, flags + numbers))
        self._max_transitions = int(share * MAX_TRANSITIONS)
        self._max_outcomes = min(MAX_OUTCOMES, self._max_states)
        self._numbering = Numbering(sample)
        self._blocks: list[_Block] = []
        self._transitions = 0

    def run(self, depth: int | None) -> Tabulation:
        if self._mdp.amount_count:
            message = f"{self._mdp.name} has numeric actions, so its actions cannot be listed"
            raise RelplanError(message, hint="exact solving needs discrete states and actions")
        try:
            starts = self._mdp.starts()
        except TooManyOutcomesError as error:
            raise _refusal(self._mdp, f"it has at least {error.at_least:,} start states") from None
        # An episode that is over at once still needs a state to carry its value of 0.
        over = starts.states.done.copy()
        starts.states.done[:] = False
        numbers = self._numbering.add(starts.states)
        action_counts = self._explore(depth)

        count = len(self._numbering)
        lengths, targets, probabilities, rewards, endings, choices = self._joined()
        table = Table(
            np.concatenate([[0], np.cumsum(action_counts)]),
            sparse_rows(lengths, targets, probabilities, count),
            rewards,
            endings,
            choices,
            _sums(numbers, starts.probabilities * ~over, count),
            self._mdp.discount,
        )
        return Tabulation(table, self._numbering)

    def _explore(self, depth: int | None) -> Rows:
        """Expand every state, and return [states] the number of rows of each."""
        action_counts = []
        expanded, level, level_end, batch = 0, 1, len(self._numbering), 1
        while expanded < len(self._numbering):
            if expanded == level_end:
                level, level_end = level + 1, len(self._numbering)
            states = self._numbering.states(expanded, min(level_end, expanded + batch))
            owners, choices = action_sets(self._mdp, states)
            action_counts.append(np.bincount(owners, minlength=len(states)))
            before = self._transitions
            for part, outcomes in self._outcomes(states.take(owners), choices):
                self._record(part, outcomes, depth is None or level < depth)
            each = (self._transitions - before) / len(states)
            expanded += len(states)
            self._check_forecast(expanded, each)
            state_bytes = each * self._width + self._mdp.choice_count * len(owners) / len(states)
            batch = max(1, min(4 * batch, int(_BATCH_BYTES / state_bytes)))
        return np.concatenate(action_counts)

    def _outcomes(self, states: States, choices: Indices) -> Iterator[tuple[Indices, Outcomes]]:
        """The outcomes of these rows, in parts that fit in memory."""
        limit = self._max_outcomes if len(states) == 1 else 2 * _BATCH_BYTES // self._width
        try:
            outcomes = self._mdp.successors(states, Actions(choices), limit)
        except TooManyOutcomesError as error:
            if len(states) == 1:
                cause = f"one step has at least {_amount(error.at_least)} outcomes"
                raise _refusal(self._mdp, f"{cause}, and the limit is {limit:,}") from None
            for half in np.array_split(np.arange(len(states)), 2):
                yield from self._outcomes(states.take(half), choices.take(half, axis=1))
        else:
            yield choices, outcomes

    def _record(self, choices: Indices, outcomes: Outcomes, growing: bool) -> None:
        rows = choices.shape[1]
        sources, probabilities, rewards, states = outcomes
        targets = self._numbering.add(states) if growing else self._numbering.find(states)
        kept = np.flatnonzero((targets != UNKNOWN) & (probabilities > 0))
        kept = kept[np.argsort(sources[kept], kind="stable")]
        self._blocks.append(
            _Block(
                np.bincount(sources[kept], minlength=rows),
                targets[kept],
                probabilities[kept],
                _sums(sources, probabilities * rewards, rows),
                _sums(sources, probabilities * states.done, rows),
                choices,
            )
        )
        self._transitions += len(sources)
        if len(self._numbering) > self._max_states:
            cause = f"it has at least {len(self._numbering):,} reachable states"
            raise _refusal(self._mdp, f"{cause}, and the limit is {self._max_states:,}")
        if self._transitions > self._max_transitions:
            raise self._too_many_transitions("at least", self._transitions)

    def _check_forecast(self, expanded: int, each: float) -> None:
        """Refuse early if the states that wait, like those just expanded, would be far too much."""
        forecast = self._transitions + each * (len(self._numbering) - expanded)
        # The first state alone says little: it may only draw the real start.
        if expanded > 1 and forecast > 2 * self._max_transitions:
            raise self._too_many_transitions("about", int(forecast))

    def _too_many_transitions(self, qualifier: str, count: int) -> RelplanError:
        return _refusal(
            self._mdp,
            f"its first {len(self._numbering):,} states have {qualifier} {_amount(count)} "
            f"transitions, and the limit is {self._max_transitions:,}",
        )

    def _joined(self) -> _Block:
        *columns, choices = zip(*self._blocks, strict=True)
        return _Block._make([*map(np.concatenate, columns), side_by_side(list(choices))])


def _refusal(mdp: MDP, cause: str) -> RelplanError:
    sample = mdp.reset(1)
    flags, numbers = len(sample.flags), len(sample.numbers)
    size = f"{flags:,} Boolean facts (up to 2^{flags} states)"
    if numbers:
        size = f"{flags:,} Boolean and {numbers:,} other facts"
    return RelplanError(
        f"{mdp.name} is too large to solve exactly: a state has {size}; {cause}",
        hint="use a smaller instance, or learn a policy with `relplan train`",
    )


def _sums(groups: Rows | Indices, values: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(groups, values, count), np.float64)


def _amount(count: int) -> str:
    return f"{count:,}" if count < 10**12 else f"2^{int(count).bit_length() - 1}"
