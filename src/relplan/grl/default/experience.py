"""Playing episodes, and comparing a few choices at each decision under the same noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relplan.grl.default.model import learning_discount, steps_to_go
from relplan.grl.default.policy import LAST_RESORT, Chooser, Critic
from relplan.grl.default.settings import Settings
from relplan.grl.default.teacher import Teacher
from relplan.grl.policy import Reals, choose, rounds_of_choice
from relplan.kernels.cache import kernel
from relplan.kernels.random import Purpose, derive, mix, uniform
from relplan.mdp.interface import NOTHING, Actions, Bools, Floats, Indices, States, side_by_side
from relplan.problems.relational import RelationalMDP

_GUIDED = 0.6  # the share of certain steps that follow the best candidate
_WORST_MISTAKE = 12  # in rewards of one step
_WITNESSES = 4  # copies of an episode that must agree on its return
_FUTILITY = 4.0  # a futile choice is drawn e to this power times less often
_WORTH_SCREENING = 0.5  # the share of futile choices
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
    futile: Bools  # [candidates, decisions] under other noise, it did no more than NOTHING
    targets: Floats  # [decisions] for the critic
    surprise: float  # how far the critic was from them
    rounds: int  # of choice, over all decisions


class _Step(NamedTuple):
    lanes: NDArray[np.int64]  # the episodes that took it
    states: States
    chosen: Indices
    candidates: Indices
    worths: Floats
    futile: Bools
    values: Floats  # the critic's, of `states`
    backups: Floats  # better ones, from looking one step ahead
    rounds: int


class Episodes:
    """Episodes of one instance, played a stretch at a time. Each has its own temperature."""

    def __init__(
        self,
        chooser: Chooser,
        critic: Critic,
        teacher: Teacher | None,
        temperatures: Floats,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.chooser, self.critic, self._teacher = chooser, critic, teacher
        self._mdp, self._settings, self._rng = chooser.mdp, settings, rng
        self._temperatures, self._states = temperatures, self._starts(len(temperatures))
        mdp = self._mdp
        self._screening = settings.screen and not (mdp.has_goal or mdp.has_demands)
        self.steps_left = 0 if self._states.done.all() else min(self._mdp.horizon, MAX_STEPS)

    def _starts(self, count: int) -> States:
        mdp = self._mdp
        states = mdp.reset(count, int(self._rng.integers(2**62)))
        if mdp.horizon > MAX_STEPS and not mdp.has_goal:
            states.steps[::3] = mdp.horizon - MAX_STEPS  # Some episodes must meet the horizon.
        if self._teacher is not None:
            self._teacher.scatter(states, self._rng)
        return states

    def play(self, length: int) -> Experience:
        states, steps = self._states, []
        lanes, values = np.arange(len(states)), (self._teacher or self.critic)(states)
        while len(steps) < length and self.steps_left:
            step, states, values = self._step(lanes, states, values)
            steps.append(step)
            (going,) = (~states.done).nonzero()
            if len(going) < len(lanes):
                lanes, states, values = lanes[going], states.take(going), values[going]
            self.steps_left = self.steps_left - 1 if len(lanes) else 0

        # How much each episode's future is known to beat the critic's estimate.
        ahead, idle = np.zeros(len(self._states)), np.zeros(len(self._states), np.bool_)
        if self.steps_left and self._settings.settle:
            idle[steps[-1].lanes] = np.ptp(steps[-1].worths, axis=0) == 0
            settled, returns = self._settled(states, np.flatnonzero(idle[lanes]))
            ahead[lanes[settled]] = returns - values[settled]
            states.put(settled, self._starts(len(settled)))
        self._states, self._temperatures = states, self._temperatures[lanes]
        return self._experience(steps, ahead)

    def _step(
        self, lanes: NDArray[np.int64], states: States, values: Floats
    ) -> tuple[_Step, States, Floats]:
        """Also returns the next states, and their values."""
        mdp, settings, count = self._mdp, self._settings, len(states)
        temperatures = self._temperatures[lanes]
        futile = self._futile(states)
        decision = _Decision(
            self.chooser, states, futile, temperatures, settings.candidates, self._rng
        )
        after = states.take(np.arange(decision.sets.shape[1]) % count)
        if not settings.shared_noise:
            after.streams[count:] = derive(after.streams[count:], np.arange(len(after) - count))
        before, sets = after.copy(), completed(self.chooser, after, decision.sets)
        rewards = mdp.step(after, Actions(sets), False)
        following = (self._teacher or self.critic)(after)
        worths = rewards + learning_discount(mdp) * following
        # A policy that stalls once stalls for ever. The critic would see only one step lost.
        stalls = np.flatnonzero(_same(before, after) & (rewards <= 0) & ~after.done)
        if len(stalls) and settings.stall:
            stalls = stalls[mdp.is_sure(before.take(stalls), Actions(sets[:, stalls]))]
            worths[stalls] = rewards[stalls] * steps_to_go(mdp, before.steps[stalls])
        worths = worths.reshape(-1, count)
        own, worths, taken = worths[0], worths[-settings.candidates :], np.arange(count)
        if mdp.is_certain and mdp.max_choices <= 1:
            # With no luck in a step, the best of the candidates is truly so, and can be followed.
            backups, guided = worths.max(axis=0), self._rng.random(count) < _GUIDED
            taken += count * guided * worths.argmax(axis=0)
            # A dead end must not outweigh all the lesser mistakes.
            worths = np.maximum(worths, backups - (_WORST_MISTAKE * abs(rewards).max() or np.inf))
        else:  # By the critic's measure, the exploring choices are swapped for the policy's.
            regrets = (decision.chances(settings.target) * worths).sum(axis=0) - worths[0]
            backups = own + decision.rounds * regrets
        compared = decision.chosen, decision.candidates, worths, decision.futile
        step = _Step(lanes, states, *compared, values, backups, int(decision.rounds.sum()))
        return step, after.take(taken), following[taken]

    def _futile(self, states: States) -> Bools | None:
        """[choices, states]: what does just as NOTHING does, under other noise than the episode's.

        Domains without preconditions have many such choices, which would swamp exploration.
        """
        if not self._screening:
            return None
        mdp = self._mdp
        tried = mdp.legal(states) & self.chooser.scored
        tried[NOTHING] = True
        choices, owners = tried.nonzero()
        copies = states.take(owners)
        copies.streams[:] = derive(copies.streams, int(Purpose.LOOKAHEAD))
        rewards = mdp.step(copies, Actions(choices[None].astype(np.int32)), False)
        same = (rewards == rewards[owners]) & _same(copies, copies.take(owners))
        futile = np.zeros_like(tried)
        futile[choices, owners] = same & (choices != NOTHING)
        self._screening = futile.sum() > _WORTH_SCREENING * len(choices)
        return futile

    def _settled(self, states: States, idle: NDArray[np.int64]) -> tuple[NDArray[np.int64], Floats]:
        """Those of the `idle` episodes whose return no action changes any more, and the returns.

        Many domains idle on after a goal or a crash. Playing that out teaches nothing, and a critic
        that only leans on itself there drifts.
        """
        mdp = self._mdp
        left = mdp.horizon - states.steps[idle]
        if mdp.has_goal or not len(idle) or left.max() > MAX_STEPS:
            return idle[:0], np.zeros(0)
        copies = states.take(np.tile(idle, _WITNESSES))
        copies.streams[:] = derive(copies.streams, np.arange(len(copies)))
        returns = np.zeros((_WITNESSES, len(idle)))
        for step in range(left.max()):
            # The policy takes the first steps of one copy, as random ones may miss what it can do.
            actions = mdp.random_actions(copies).choices
            if step < 2:
                own = choose(mdp, copies.take(np.arange(len(idle))), self.chooser)
                actions = side_by_side([own, actions[:, len(idle) :]])
            rewards = mdp.step(copies, Actions(actions), False).reshape(returns.shape)
            returns += learning_discount(mdp) ** step * rewards * (step < left)
            if not (same := np.ptp(returns, axis=0) == 0).any():
                break
        return idle[same], returns[0, same]

    def _experience(self, steps: list[_Step], ahead: Floats) -> Experience:
        """With lambda-returns as targets. Where no choice mattered, lambda is 1."""
        discount, errors = learning_discount(self._mdp), []
        for step in reversed(steps):
            traces = np.where(np.ptp(step.worths, axis=0) == 0, 1, self._settings.trace)
            ahead[step.lanes] = step.backups - step.values + discount * traces * ahead[step.lanes]
            errors.append(ahead[step.lanes])
        _, states, chosen, *compared, values, _, rounds = zip(*steps, strict=True)
        met, targets = States.concatenate(states), np.concatenate(values)
        error = targets - self.critic(met) if self._teacher else np.concatenate(errors[::-1])
        candidates, worths, futile = map(np.hstack, compared)
        return Experience(
            self._mdp,
            met,
            side_by_side(chosen),
            candidates,
            worths,
            futile,
            targets if self._teacher else targets + error,
            float(np.sqrt(np.mean(error**2))),
            sum(rounds),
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
        futile: Bools | None,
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
            noisy = _perturbed(plain, temperatures[episodes], np.uint64(rng.integers(2**62)))
            if futile is not None and not len(chosen):
                noisy -= (futile * (_FUTILITY * temperatures)).astype(np.float32)
            return noisy

        action, compared = np.zeros((0, size), np.int32), np.zeros(size, np.int64)
        self.rounds = np.zeros(size)
        for index, (_, _, _, picks) in enumerate(rounds_of_choice(mdp, states, remembering)):
            action = np.vstack([action, np.zeros((1, size), np.int32)])
            action[-1, episodes] = picks
            self.rounds[episodes] += 1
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
        futile = np.zeros(scores.shape, np.bool_) if futile is None else futile & (compared == 0)
        _draw_rivals(scores, futile, self.candidates, np.uint64(rng.integers(2**62)))
        present = self.candidates != ABSENT
        filled = np.where(present, self.candidates, self.candidates[0])
        self._scores = np.where(present, scores[filled, everyone], -np.inf)
        self.futile = futile[filled, everyone]
        self.sets = filled.reshape(1, -1)
        if mdp.max_choices > 1:
            self.sets = np.hstack([action, np.vstack([np.tile(self.chosen, count), self.sets])])

    def chances(self, _TARGET_TEMPERATURE) -> Floats:
        """[candidates, states] under the policy whose values are learned."""
        weights = np.exp(
            (self._scores - self._scores.max(axis=0)) / _TARGET_TEMPERATURE
            - _FUTILITY * self.futile
        )
        chances: Floats = weights / weights.sum(axis=0)
        return chances


def _same(one: States, other: States) -> Bools:
    same: Bools = (one.flags == other.flags).all(axis=0)
    return same & (one.numbers == other.numbers).all(axis=0) if len(one.numbers) else same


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
