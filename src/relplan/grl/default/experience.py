"""Playing episodes, and comparing a few choices at each decision under the same noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relplan.grl.default.model import learning_discount
from relplan.grl.default.policy import LAST_RESORT, Chooser, Critic
from relplan.grl.default.settings import Settings
from relplan.grl.policy import Reals, rounds_of_choice
from relplan.kernels.cache import kernel
from relplan.kernels.random import derive, mix, uniform
from relplan.mdp.interface import NOTHING, Actions, Bools, Floats, Indices, States
from relplan.problems.relational import RelationalMDP

MAX_STEPS = 120  # of a training episode; the critic stands in for the rest
ABSENT = -1  # a candidate, where too few choices are legal
# Values are those of the policy at this temperature. Unlike the greedy one, it never just loops.
_TARGET_TEMPERATURE = 0.2
_WILD_TEMPERATURE = 4.0  # of the last candidate, so that no choice is written off for good


@dataclass(frozen=True)
class Experience:
    """Decisions in one instance. Where a step has several rounds of choice, one stands for all."""

    mdp: RelationalMDP
    states: States
    chosen: Indices  # [earlier rounds, decisions]
    candidates: Indices  # [candidates, decisions]
    worths: Floats  # [candidates, decisions] reward plus the next state's discounted value
    targets: Floats  # [decisions] for the critic
    surprise: float  # how far the critic was from them
    rounds: int  # of choice, over all decisions


def explore(
    chooser: Chooser,
    critic: Critic,
    episodes: int,
    temperature: float,
    settings: Settings,
    rng: np.random.Generator,
) -> Experience:
    mdp, discount = chooser.mdp, learning_discount(chooser.mdp)
    states = mdp.reset(episodes, int(rng.integers(2**62)))
    if mdp.horizon > MAX_STEPS and not mdp.has_goal:
        states.steps[::3] = mdp.horizon - MAX_STEPS  # Some episodes must meet the horizon.
    temperatures = temperature * 2 ** rng.uniform(-2, 0.5, episodes)
    lanes, values = np.arange(episodes), critic(states)
    played, rounds = [], 0
    for _ in range(min(mdp.horizon, MAX_STEPS)):
        if states.done.any():
            (going,) = (~states.done).nonzero()
            lanes, values, states = lanes[going], values[going], states.take(going)
        if not len(lanes):
            break
        decision = _Decision(chooser, states, temperatures[lanes], settings.candidates, rng)
        count, rounds = len(states), rounds + decision.rounds
        after = states.take(np.arange(decision.sets.shape[1]) % count)
        if not settings.shared_noise:
            after.streams[count:] = derive(after.streams[count:], np.arange(len(after) - count))
        rewards = mdp.step(after, Actions(completed(chooser, after, decision.sets)), False)
        following = critic(after)
        worths = (rewards + discount * following).reshape(-1, count)
        taken, worths = worths[0], worths[-settings.candidates :]
        # The choices made in exploring are swapped for the policy's own, by the critic's measure.
        backup = taken - worths[0] + (decision.chances() * worths).sum(axis=0)
        played.append((lanes, values, backup, states, decision, worths))
        values, states = following[:count], after.take(np.arange(count))

    ahead, errors = np.zeros(episodes), []
    for lanes, values, backup, *_ in reversed(played):
        ahead[lanes] = backup - values + discount * settings.trace * ahead[lanes]
        errors.append(ahead[lanes])
    _, estimates, _, visited, decisions, all_worths = zip(*played, strict=True)
    error = np.concatenate(errors[::-1])
    return Experience(
        mdp,
        States.concatenate(visited),
        side_by_side([decision.chosen for decision in decisions]),
        np.hstack([decision.candidates for decision in decisions]),
        np.hstack(all_worths),
        np.concatenate(estimates) + error,
        float(np.sqrt(np.mean(error**2))),
        rounds,
    )


class _Decision:
    """An exploring action for each state, and rivals to its choice in one round.

    `sets` has the action itself, then the `chosen` with each of the `candidates` in turn. With one
    choice a step, the first candidate is the action.
    """

    def __init__(
        self,
        chooser: Chooser,
        states: States,
        temperatures: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        mdp, size = chooser.mdp, len(states)
        plain = np.empty((0, 0), np.float32)
        episodes = np.arange(size)

        def remembering(states: States, chosen: Indices, legal: Bools) -> Reals:
            nonlocal plain
            legal[NOTHING] |= ~legal.any(axis=0)
            plain = chooser(states, chosen, legal)
            return _perturbed(plain, temperatures[episodes], np.uint64(rng.integers(2**62)))

        action, compared = np.zeros((0, size), np.int32), np.zeros(size, np.int64)
        self.rounds = 0
        for index, (_, _, _, picks) in enumerate(rounds_of_choice(mdp, states, remembering)):
            action = np.vstack([action, np.zeros((1, size), np.int32)])
            action[-1, episodes] = picks
            self.rounds += len(episodes)
            if index == 0:
                scores = plain
            else:  # Each round is as likely as another to be the one compared.
                later = rng.random(len(episodes)) * (index + 1) < 1
                scores[:, episodes[later]], compared[episodes[later]] = plain[:, later], index
            episodes = episodes[picks != NOTHING]

        everyone = np.arange(size)
        self.chosen = action[:-1] * (np.arange(len(action) - 1)[:, None] < compared)
        self.candidates = np.empty((count, size), np.int32)
        self.candidates[0] = action[compared, everyone]
        _draw_rivals(scores, self.candidates, np.uint64(rng.integers(2**62)))
        present = self.candidates != ABSENT
        filled = np.where(present, self.candidates, self.candidates[0])
        self._scores = np.where(present, scores[filled, everyone], -np.inf)
        self.sets = filled.reshape(1, -1)
        if mdp.max_choices > 1:
            self.sets = np.hstack([action, np.vstack([np.tile(self.chosen, count), self.sets])])

    def chances(self) -> Floats:
        """[candidates, states] under the policy whose values are learned."""
        weights = np.exp((self._scores - self._scores.max(axis=0)) / _TARGET_TEMPERATURE)
        chances: Floats = weights / weights.sum(axis=0)
        return chances


def completed(chooser: Chooser, states: States, sets: Indices) -> Indices:
    """`sets`, with the policy's best choices added to those that preconditions ask more of."""
    mdp = chooser.mdp
    if not mdp.has_demands:
        return sets
    short = np.arange(len(states))
    for _ in range(mdp.max_choices):
        legal = mdp.legal(states.take(short), sets[:, short])
        wanting = ~legal[NOTHING] & legal.any(axis=0)
        if not len(short := short[wanting]):
            break
        scores = chooser(states.take(short), sets[:, short], legal[:, wanting])
        sets = np.vstack([sets, np.zeros((1, len(states)), np.int32)])
        sets[-1, short] = scores.argmax(axis=0)
    return sets


def side_by_side(sets: list[Indices]) -> Indices:
    """Several [any number, batch] as one, padded with NOTHING."""
    joined = np.zeros((max(map(len, sets)), sum(part.shape[1] for part in sets)), np.int32)
    start = 0
    for part in sets:
        joined[: len(part), start : start + part.shape[1]] = part
        start += part.shape[1]
    return joined


@kernel
def _gumbel(key: np.uint64, site: int) -> float:
    return float(-np.log(-np.log(uniform(key, site) + 1e-17)))


@kernel
def _perturbed(scores: Reals, temperatures: Floats, key: np.uint64) -> Reals:
    """Scores whose maximum is a draw from the softmax."""
    noisy = scores.copy()
    for choice in range(len(scores)):
        for state in range(len(temperatures)):
            if scores[choice, state] > LAST_RESORT / 2:
                site = choice * len(temperatures) + state
                noisy[choice, state] += temperatures[state] * _gumbel(key, site)
    return noisy


@kernel
def _draw_rivals(scores: Reals, candidates: NDArray[np.int32], key: np.uint64) -> None:
    """Fill all but the first row: the best other choice, then ever less likely ones."""
    count, states = candidates.shape
    choices, noise = np.empty(len(scores), np.int32), np.empty(len(scores))
    for state in range(states):
        own, left = mix(key, state), 0
        for choice in range(len(scores)):
            if scores[choice, state] > LAST_RESORT / 2 and choice != candidates[0, state]:
                choices[left], noise[left] = choice, _gumbel(own, choice)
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
