"""The one MDP interface. Every array has the batch of episodes as its last axis."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.int32]

# Choice 0 of every MDP: take no action, or no further one this step.
NOTHING = 0


@dataclass(frozen=True, slots=True)
class States:
    """A batch of episodes. All arrays are C-contiguous."""

    flags: Bools  # [Boolean facts, batch]
    numbers: Floats  # [other facts, batch]; an object is its index in `Structure.objects`
    streams: NDArray[np.uint64]  # [batch] the key of each episode's random numbers
    steps: Indices  # [batch] steps taken so far
    done: Bools  # [batch] has terminated; reaching the horizon does not set it

    def __len__(self) -> int:
        return len(self.steps)

    def _arrays(self) -> tuple[NDArray[np.generic], ...]:
        return self.flags, self.numbers, self.streams, self.steps, self.done

    def take(self, episodes: NDArray[np.integer]) -> States:
        """A copy of these episodes, which may repeat. Copies meet the same noise."""
        return States(*(array.take(episodes, axis=-1) for array in self._arrays()))  # type: ignore[arg-type]

    def put(self, episodes: NDArray[np.integer], source: States) -> None:
        for array, values in zip(self._arrays(), source._arrays(), strict=True):
            array[..., episodes] = values

    def copy(self) -> States:
        return States(*(array.copy() for array in self._arrays()))  # type: ignore[arg-type]

    @staticmethod
    def concatenate(batches: Sequence[States]) -> States:
        columns = zip(*(batch._arrays() for batch in batches), strict=True)
        return States(*(np.concatenate(arrays, axis=-1) for arrays in columns))


class Actions(NamedTuple):
    """One step's action for each episode: a set of choices, and the numeric action fluents."""

    choices: Indices  # [any number, batch], padded with NOTHING
    amounts: Floats | None = None  # [numeric ground actions, batch]; None leaves their defaults


def side_by_side(sets: Sequence[Indices]) -> Indices:
    """Several sets of choices [any number, batch] as one, padded with NOTHING."""
    joined = np.zeros((max(1, *map(len, sets)), sum(part.shape[1] for part in sets)), np.int32)
    start = 0
    for part in sets:
        joined[: len(part), start : start + part.shape[1]] = part
        start += part.shape[1]
    return joined


class Outcomes(NamedTuple):
    """Exact distributions over states, one for each episode of a batch. A state may repeat."""

    sources: NDArray[np.int64]  # [outcomes] the episode that each one follows from
    probabilities: Floats  # [outcomes]
    rewards: Floats  # [outcomes]
    states: States  # a batch of outcomes


class MDP(ABC):
    """A problem that runs many episodes at once.

    A *choice* is one discrete thing to do, such as `reboot(c1)`. A step takes a set of at most
    `max_choices` of them, so action sets are built choice by choice and never listed.
    """

    name: str
    horizon: int
    discount: float
    choice_count: int  # NOTHING included
    max_choices: int
    amount_count: int = 0
    has_goal: bool = False  # terminating means success
    is_thread_safe: bool = False  # threads may each play their own states at once

    @abstractmethod
    def choice_name(self, choice: int) -> str: ...

    @abstractmethod
    def reset(self, episodes: int, seed: int = 0, first_episode: int = 0) -> States:
        """Start states. An episode's course depends on the seed and its number alone."""

    @abstractmethod
    def step(self, states: States, actions: Actions, check: bool = True) -> Floats:
        """Advance `states` in place and return the rewards. Done episodes stay, and earn 0.

        An illegal action is refused. Callers that chose from `legal` may skip the `check`.
        """

    @abstractmethod
    def legal(self, states: States, chosen: Indices | None = None) -> Bools:
        """[choices, batch]: what may be added to `chosen` [any number, batch] this step.

        NOTHING is set where `chosen` is a legal action as it stands, and another choice where the
        set can still be completed to one.
        """

    @abstractmethod
    def random_actions(self, states: States) -> Actions:
        """Legal actions, drawn from each episode's own stream."""

    @abstractmethod
    def starts(self) -> Outcomes:
        """The exact distribution of start states."""

    @abstractmethod
    def successors(self, states: States, actions: Actions, limit: int) -> Outcomes:
        """Every outcome of a step, exactly. Raises `TooManyOutcomesError` past `limit` in all."""


class TooManyOutcomesError(Exception):
    def __init__(self, at_least: int) -> None:
        super().__init__(at_least)
        self.at_least = at_least


Actor = Callable[[States], Actions]


class Policy(Protocol):
    """One whose actors keep no state may set `is_thread_safe = True`, to be measured on threads."""

    def actor(self, mdp: MDP) -> Actor:
        """Bind to one problem, doing there all the work that no state changes."""
