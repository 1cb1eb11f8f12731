"""Playing episodes, and comparing a few choices at each decision under the same noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relplan.grl.default.exploring import CANDIDATES, Decision
from relplan.grl.default.idling import futile_choices, settled, stalling
from relplan.grl.default.model import learning_discount
from relplan.grl.default.players import Chooser, Critic
from relplan.grl.default.settings import Settings
from relplan.grl.default.teacher import Teacher
from relplan.grl.default.walks import LONGEST_PLAN, is_classical, walk
from relplan.kernels.random import derive
from relplan.mdp.interface import NOTHING, Actions, Floats, Indices, States, side_by_side
from relplan.problems.relational import RelationalMDP

MAX_STEPS = 120  # of a training episode; the critic stands in for the rest
_GUIDED = 0.6  # the share of certain steps that follow the best candidate
_WORST_MISTAKE = 12  # in rewards of one step


@dataclass(frozen=True)
class Experience:
    """Decisions in one instance. Where a step has several rounds of choice, one stands for all."""

    mdp: RelationalMDP
    states: States
    # [decisions] the episode of each where the targets have no luck in them, and else all 0.
    strands: NDArray[np.int64]
    chosen: Indices  # [earlier rounds, decisions]
    candidates: Indices  # [candidates, decisions]
    worths: Floats  # [candidates, decisions] reward plus the next state's discounted value
    targets: Floats  # [decisions] for the critic
    slips: Floats  # [decisions] the critic's error, as one step shows it
    surprise: float  # how far the critic was from the targets
    rounds: int  # of choice, over all decisions


class _Step(NamedTuple):
    lanes: NDArray[np.int64]  # the episodes that took it
    states: States
    chosen: Indices
    candidates: Indices
    worths: Floats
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
        self._screening = settings.idling
        self.steps_left = 0 if self._states.done.all() else min(self._mdp.horizon, MAX_STEPS)

    def _starts(self, count: int) -> States:
        mdp = self._mdp
        states = mdp.reset(count, int(self._rng.integers(2**62)))
        if mdp.horizon > MAX_STEPS and not mdp.has_goal:
            states.steps[::3] = mdp.horizon - MAX_STEPS  # Some episodes must meet the horizon.
        if self._teacher is not None:
            self._teacher.scatter(states, self._rng)
        elif is_classical(mdp) and not states.done.all():
            # Else a plan's last steps are seldom met. Where it loops, a third start in the loop.
            found = walk(mdp, self.chooser.act, 0, LONGEST_PLAN)
            places = np.linspace(0, len(found.path) * (1 if found.ended.all() else 1.5), count)
            places = places.astype(int).clip(max=len(found.path) - 1)
            states.flags[:] = States.concatenate([found.path[at] for at in places]).flags
        return states

    def play(self, length: int) -> Experience:
        states, steps = self._states, list[_Step]()
        lanes, values = np.arange(len(states)), (self._teacher or self.critic)(states)
        while len(steps) < length and self.steps_left:
            step, states, values = self._step(lanes, states, values)
            steps.append(step)
            (going,) = (~states.done).nonzero()
            if len(going) < len(lanes):
                lanes, states, values = lanes[going], states.take(going), values[going]
            self.steps_left = self.steps_left - 1 if len(lanes) else 0

        # How much each episode's future is known to beat the critic's estimate.
        ahead = np.zeros(len(self._states))
        if self.steps_left and self._settings.idling and not self._mdp.has_goal:
            unmoved = (np.ptp(steps[-1].worths, axis=0) == 0)[going]
            (idle,) = (unmoved & (self._mdp.horizon - states.steps <= MAX_STEPS)).nonzero()
            if len(idle):
                over, returns = settled(self.chooser, states.take(idle))
                ahead[lanes[idle[over]]] = (returns - values[idle])[over]
                states.put(idle[over], self._starts(int(over.sum())))
        self._states, self._temperatures = states, self._temperatures[lanes]
        return self._experience(steps, ahead)

    def _step(
        self, lanes: NDArray[np.int64], states: States, values: Floats
    ) -> tuple[_Step, States, Floats]:
        """Also returns the next states, and their values."""
        mdp, settings, count = self._mdp, self._settings, len(states)
        futile = futile_choices(self.chooser, states) if self._screening else None
        self._screening = futile is not None
        decision = Decision(self.chooser, states, futile, self._temperatures[lanes], self._rng)
        after = states.take(np.arange(decision.sets.shape[1]) % count)
        if not settings.shared_noise:
            after.streams[count:] = derive(after.streams[count:], np.arange(len(after) - count))
        before, sets = after.copy(), _completed(self.chooser, after, decision.sets)
        rewards = mdp.step(after, Actions(sets), False)
        following = (self._teacher or self.critic)(after)
        worths = rewards + learning_discount(mdp) * following
        if settings.idling:
            stalls, for_ever = stalling(mdp, before, sets, after, rewards)
            worths[stalls] = for_ever
        worths = worths.reshape(-1, count)
        own, worths, taken = worths[0], worths[-CANDIDATES:], np.arange(count)
        if mdp.is_certain and mdp.max_choices <= 1:
            # With no luck in a step, the best of the candidates is truly so, and can be followed.
            backups, guided = worths.max(axis=0), self._rng.random(count) < _GUIDED
            taken += count * guided * worths.argmax(axis=0)
            # A dead end must not outweigh all the lesser mistakes.
            worths = np.maximum(worths, backups - (_WORST_MISTAKE * abs(rewards).max() or np.inf))
        else:  # By the critic's measure, the exploring choices are swapped for the policy's.
            regrets = (decision.chances() * worths).sum(axis=0) - worths[0]
            backups = own + decision.rounds * regrets
        compared = decision.chosen, decision.candidates, worths
        step = _Step(lanes, states, *compared, values, backups, int(decision.rounds.sum()))
        return step, after.take(taken), following[taken]

    def _experience(self, steps: list[_Step], ahead: Floats) -> Experience:
        """With lambda-returns as targets. Where no choice mattered, lambda is 1."""
        discount, errors = learning_discount(self._mdp), []
        for step in reversed(steps):
            traces = np.where(np.ptp(step.worths, axis=0) == 0, 1, self._settings.trace)
            ahead[step.lanes] = step.backups - step.values + discount * traces * ahead[step.lanes]
            errors.append(ahead[step.lanes])
        lanes, states, chosen, *compared, each_values, backups, rounds = zip(*steps, strict=True)
        met, values = States.concatenate(states), np.concatenate(each_values)
        if self._teacher:
            targets = values
            error = slips = values - self.critic(met)
        else:
            error = np.concatenate(errors[::-1])
            targets, slips = values + error, np.concatenate(backups) - values
        candidates, worths = map(np.hstack, compared)
        surprise = float(np.sqrt(np.mean(error**2)))
        strands = np.concatenate(lanes) * bool(self._teacher or self._mdp.is_certain)
        decisions = met, strands, side_by_side(chosen), candidates, worths
        return Experience(self._mdp, *decisions, targets, slips, surprise, sum(rounds))


def _completed(chooser: Chooser, states: States, sets: Indices) -> Indices:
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
