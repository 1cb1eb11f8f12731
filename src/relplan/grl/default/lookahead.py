"""Acting with lookahead: the policy proposes actions, and rollouts decide among them.

All proposals get a glance: one step, then the critic. The best few also get long rollouts of the
policy, which depend less on the critic and more on luck. Rivals always meet the same noise, which
is never that of the episode being played.
"""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relplan.grl.default.costs import levelled
from relplan.grl.default.exploring import perturbed
from relplan.grl.default.idling import stalling
from relplan.grl.default.model import Model, learning_discount
from relplan.grl.default.options import LAST_RESORT
from relplan.grl.default.players import Chooser, Critic
from relplan.grl.policy import Reals, matching, rounds_of_choice, sets_of
from relplan.kernels.random import Purpose, derive, step_key
from relplan.mdp.interface import (
    MDP,
    Actions,
    Actor,
    Floats,
    Indices,
    States,
    side_by_side,
)
from relplan.mdp.numbering import distinct

_PROPOSALS, _FINALISTS = 16, 5
_FIRST_GLANCES, _SECOND_GLANCES, _LONG = 0.3, 0.15, 0.55  # shares of the rollouts
# A proposal that the policy scores lower by 1 must win by this many standard errors.
_TRUST = 0.15
_MOST_DISTRUST = 6  # in scores
_LUCKY = 1.5  # standard errors
_CLOSE_CALL = 0.5  # in scores
# Rollouts deepen while they differ from the glances by this many times their own variance.
_TELLING, _DEEPER, _SHALLOWER = 3, 1.08, 0.89
_FORGETTING = 0.1  # in a decision
_MOST_FACTS = 2**18  # in one batch of rollouts
_TIME_USED = 0.93


@dataclass(frozen=True)
class Thinking:
    """Each decision has `seconds`, or else that many `rollouts`."""

    chooser: Model
    critic: Model
    seconds: float | None
    rollouts: int | None

    def actor(self, mdp: MDP) -> Actor:
        search = _Search(self, mdp)

        def act(states: States) -> Actions:
            alone = (states.take(np.array([episode])) for episode in range(len(states)))
            return Actions(side_by_side([search.decide(state) for state in alone]))

        return act


class _Search:
    def __init__(self, thinking: Thinking, mdp: MDP) -> None:
        self._mdp = mdp = levelled(matching(thinking.chooser.anatomy.vocabulary, mdp))
        self._chooser, self._critic = Chooser(thinking.chooser, mdp), Critic(thinking.critic, mdp)
        self._seconds = thinking.seconds
        self._discount = learning_discount(mdp)
        self._rollouts = float(thinking.rollouts or 64)
        self._most_lanes = max(_PROPOSALS, _MOST_FACTS // self._critic.encoder.rows // 8)
        self._deadline = math.inf
        self._depth, self._drift = 4.0, _Drift()

    def decide(self, state: States) -> Indices:
        """[any number, 1]"""
        if state.done[0]:
            return np.zeros((1, 1), np.int32)
        started = time.perf_counter()
        if self._seconds is not None:
            self._deadline = started + _TIME_USED * self._seconds
        key = step_key(state.streams[0], state.steps[0], int(Purpose.LOOKAHEAD))
        self._keys, self._drawn = np.array([key], np.uint64), 0
        sets, scores = self._proposals(state)
        if len(scores) == 1:
            return sets
        best = self._best(state, sets, scores)
        if self._seconds is not None:  # Learn how many rollouts fit.
            spare = 0.97 * _TIME_USED * self._seconds / (time.perf_counter() - started)
            self._rollouts = max(2.0, self._rollouts * (spare if spare > 2 else spare**0.5))
        return sets[:, [best]]

    def _proposals(self, state: States) -> tuple[Indices, Floats]:
        """Distinct actions, the policy's own first, and how far each one scores below that."""
        mdp, count = self._mdp, int(np.clip(self._rollouts / 4, 2, _PROPOSALS))
        if mdp.max_choices <= 1:
            scores = self._chooser(state, np.zeros((0, 1), np.int32), mdp.legal(state))[:, 0]
            best = np.argsort(-scores, kind="stable")[:count]
            best = best[: max(1, (scores[best] > LAST_RESORT / 2).sum())]
            return best[None].astype(np.int32), np.nan_to_num(scores[best] - scores[best[0]])

        lanes = 2 * count
        temperatures, losses = np.linspace(0, 1, lanes) ** 0.5 * 2.5, np.zeros(lanes)
        rng, copies = np.random.default_rng(self._keys), state.take(np.zeros(lanes, np.intp))

        def perturb(scores: Reals, episodes: NDArray[np.int64]) -> Reals:
            return perturbed(scores, temperatures[episodes], np.uint64(rng.integers(2**62)))

        rounds = [*rounds_of_choice(mdp, copies, self._chooser, perturb=perturb)]
        for episodes, _, scores, picks in rounds:
            losses[episodes] += scores[picks, np.arange(len(picks))] - scores.max(axis=0)
        order = np.argsort(-losses, kind="stable")
        sets = np.sort(sets_of(rounds, lanes), axis=0)[::-1]
        firsts = np.unique(sets[:, order], axis=1, return_index=True)[1]
        kept = order[np.sort(firsts)[:count]]
        return sets[:, kept], losses[kept]

    def _best(self, state: States, sets: Indices, scores: Floats) -> int:
        doubts = _TRUST * np.minimum(-scores, _MOST_DISTRUST) + 1e-3 * np.arange(len(scores))
        glances = self._worths(state, sets, _FIRST_GLANCES, depth=1)
        means, errors = _advantages(glances)
        order = np.argsort(doubts * errors - means - errors, kind="stable")
        finalists = np.array([0, *order[order != 0][: _FINALISTS - 1]])
        sets, doubts, glances = sets[:, finalists], doubts[finalists], glances[finalists]
        long_share = _LONG
        if errors.max() > 1e-4 * np.abs(means).max():
            glances = np.hstack([glances, self._worths(state, sets, _SECOND_GLANCES, depth=1)])
        else:  # The step is certain, so more glances would see the same.
            long_share *= 1.5
        means, errors = _advantages(glances)

        deepest = math.sqrt(self._rollouts) / 2
        if deepest > 1.5 and time.perf_counter() < self._deadline:
            self._depth = min(max(self._depth, 2), deepest)
            returns = self._worths(state, sets, long_share, round(self._depth))
            long_means, long_errors = _advantages(returns)
            # What luck does not explain of their disagreement is taken to be the critic's error.
            luck, disagreement = np.mean(long_errors**2), np.var(long_means - means, ddof=1)
            self._depth *= _DEEPER if disagreement >= _TELLING * luck else _SHALLOWER
            bias = max(disagreement - luck, 0.1 * luck)
            share = (bias + errors**2) / (bias + errors**2 + luck + 1e-30)
            means, errors = means + share * (long_means - means), np.sqrt(share * luck)
            # Where the critic is out of its depth, the policy's choice stands unless well beaten.
            firmness = np.minimum(-scores[finalists] / _CLOSE_CALL, 1)
            means -= firmness * self._drift.after(glances[0], returns[0])
        return int(finalists[np.argmax(means - doubts * (errors + 1e-6 * np.abs(glances).max()))])

    def _worths(self, state: States, sets: Indices, share: float, depth: int) -> Floats:
        """[sets, samples] returns, from `share` of the rollouts."""
        count = sets.shape[1]
        wanted = max(1, round(share * self._rollouts / count))
        parts: list[Floats] = []
        while wanted and not (parts and time.perf_counter() > self._deadline):
            samples = min(wanted, max(1, self._most_lanes // count))
            states = state.take(np.zeros(count * samples, np.intp))
            streams = derive(self._keys, self._drawn + np.arange(samples))
            states.streams[:] = np.tile(streams, count)
            returns = self._roll_out(states, sets.repeat(samples, axis=1), depth)
            parts.append(returns.reshape(count, samples))
            wanted, self._drawn = wanted - samples, self._drawn + samples
        return np.hstack(parts)

    def _roll_out(self, states: States, sets: Indices, depth: int) -> Floats:
        mdp, weight = self._mdp, self._discount
        left = mdp.horizon - int(states.steps[0])
        before = states.copy()
        returns = mdp.step(states, Actions(sets), False).copy()
        # Lookahead would put the matter off again at the next step, and so for ever.
        stalls, for_ever = stalling(mdp, before, sets, states, returns)
        # The networks cost far more than the simulator, and rollouts often meet in one state.
        met, places = distinct(states)
        for _ in range(min(depth, left) - 1):
            if time.perf_counter() > self._deadline or met.done.all():
                break
            choices = self._chooser.act(met).choices.take(places, axis=1)
            returns += weight * mdp.step(states, Actions(choices), False)
            weight *= self._discount
            met, places = distinct(states)
        returns += weight * self._critic(met)[places]
        returns[stalls] = for_ever
        return returns


class _Drift:
    """How far, beyond luck, the critic's values move as the policy plays. True ones would not."""

    def __init__(self) -> None:
        self._mean = self._variance = self._weight = 0.0

    def after(self, glances: Floats, returns: Floats) -> float:
        """In this decision or, if that is more, on average in the recent ones."""
        change = float(returns.mean() - glances.mean())
        variance = float(glances.var() / len(glances) + returns.var() / len(returns))
        kept = 1 - _FORGETTING
        self._mean, self._weight = kept * self._mean + change, kept * self._weight + 1
        self._variance = kept**2 * self._variance + variance
        recent = (abs(self._mean) - _LUCKY * math.sqrt(self._variance)) / self._weight
        return max(0.0, recent, abs(change) - _LUCKY * math.sqrt(variance))


def _advantages(worths: Floats) -> tuple[Floats, Floats]:
    """Each row's mean, with the luck that all rows share taken out, and its standard error."""
    relative = worths - worths.mean(axis=0)
    samples = relative.shape[1]
    if samples == 1:
        return relative[:, 0], np.full(len(relative), relative.std())
    variances = relative.var(axis=1, ddof=1)
    # A few samples say little of one row's variance.
    return relative.mean(axis=1), np.sqrt((variances + variances.mean()) / (2 * samples))
