"""One exploring decision for each of a batch of states."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from relplan.grl.default.options import LAST_RESORT
from relplan.grl.default.players import Chooser
from relplan.grl.policy import Reals, Round, rounds_of_choice, sets_of
from relplan.kernels.cache import kernel
from relplan.kernels.random import mix, uniform
from relplan.mdp.interface import NOTHING, Bools, Floats, Indices, States

CANDIDATES = 4  # choices compared at each decision
ABSENT = -1  # a candidate, where too few choices are legal
# Values are those of the policy at this temperature. Unlike the greedy one, it never just loops.
_TARGET_TEMPERATURE = 0.2
_WILD_TEMPERATURE = 4.0  # of the last candidate, so that no choice is written off for good
_FUTILITY = 4.0  # a futile choice is drawn e to this power times less often


class Decision:
    """An exploring action for each state, and rivals to its choice in one round.

    `sets` has the action itself, then the `chosen` with each of the `candidates` in turn. With one
    choice a step, the first candidate is the action.
    """

    def __init__(
        self,
        chooser: Chooser,
        states: States,
        futile: Bools | None,
        temperatures: Floats,
        rng: np.random.Generator,
    ) -> None:
        mdp, size, count = chooser.mdp, len(states), CANDIDATES

        def score(states: States, chosen: Indices, legal: Bools) -> Reals:
            legal[NOTHING] |= ~legal.any(axis=0)
            return chooser(states, chosen, legal)

        def perturb(scores: Reals, episodes: NDArray[np.int64]) -> Reals:
            noisy = perturbed(scores, temperatures[episodes], np.uint64(rng.integers(2**62)))
            if futile is not None and not rounds:
                noisy -= (futile * (_FUTILITY * temperatures)).astype(np.float32)
            return noisy

        rounds: list[Round] = []
        compared, self.rounds = np.zeros(size, np.int64), np.zeros(size)
        for index, each in enumerate(rounds_of_choice(mdp, states, score, perturb=perturb)):
            rounds.append(each)
            self.rounds[each.episodes] += 1
            if index:  # Each round is as likely as another to be the one compared.
                later = rng.random(len(each.episodes)) * (index + 1) < 1
                rounds[0].scores[:, each.episodes[later]] = each.scores[:, later]
                compared[each.episodes[later]] = index
        action, scores = sets_of(rounds, size), rounds[0].scores

        everyone = np.arange(size)
        self.chosen = action[:-1] * (np.arange(len(action) - 1)[:, None] < compared)
        self.candidates = np.empty((count, size), np.int32)
        self.candidates[0] = action[compared, everyone]
        futile = np.zeros(scores.shape, np.bool_) if futile is None else futile & (compared == 0)
        _draw_rivals(scores, futile, self.candidates, np.uint64(rng.integers(2**62)))
        present = self.candidates != ABSENT
        filled = np.where(present, self.candidates, self.candidates[0])
        self._scores = np.where(present, scores[filled, everyone], -np.inf)
        self._futile = futile[filled, everyone]
        self.sets = filled.reshape(1, -1)
        if mdp.max_choices > 1:
            self.sets = np.hstack([action, np.vstack([np.tile(self.chosen, count), self.sets])])

    def chances(self) -> Floats:
        """[candidates, states] under the policy whose values are learned."""
        weights = np.exp(
            (self._scores - self._scores.max(axis=0)) / _TARGET_TEMPERATURE
            - _FUTILITY * self._futile
        )
        chances: Floats = weights / weights.sum(axis=0)
        return chances


@kernel
def _gumbel(key: np.uint64, site: int) -> float:
    return float(-np.log(-np.log(uniform(key, site) + 1e-17)))


@kernel
def perturbed(scores: Reals, temperatures: Floats, key: np.uint64) -> Reals:
    """Scores whose maximum is a draw from the softmax."""
    noisy = scores.copy()
    for choice in range(len(scores)):
        for state in range(len(temperatures)):
            if scores[choice, state] > LAST_RESORT / 2:
                site = choice * len(temperatures) + state
                noisy[choice, state] += temperatures[state] * _gumbel(key, site)
    return noisy


@kernel
def _draw_rivals(
    scores: Reals, futile: Bools, candidates: NDArray[np.int32], key: np.uint64
) -> None:
    """Fill all but the first row: the best other choice, then ever less likely ones."""
    count, states = candidates.shape
    choices, noise = np.empty(len(scores), np.int32), np.empty(len(scores))
    for state in range(states):
        own, left = mix(key, state), 0
        for choice in range(len(scores)):
            if scores[choice, state] > LAST_RESORT / 2 and choice != candidates[0, state]:
                choices[left], noise[left] = (
                    choice,
                    _gumbel(own, choice) - _FUTILITY * futile[choice, state],
                )
                left += 1
        for slot in range(1, count):
            temperature = _WILD_TEMPERATURE * (max(slot - 1, 0.1) / max(count - 2, 1)) ** 2
            best, highest = -1, -np.inf
            for place in range(left):
                value = scores[choices[place], state] + temperature * noise[place]
                if value > highest:
                    best, highest = place, value
            candidates[slot, state] = choices[best] if left else ABSENT
            if left:
                left -= 1
                choices[best], noise[best] = choices[left], noise[left]
