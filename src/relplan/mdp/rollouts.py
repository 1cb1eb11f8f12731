"""Playing a policy, and the returns that it earns."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from typing import Any

import numba
import numpy as np

from relplan.diagnostics import check_whole
from relplan.mdp.interface import MDP, Actions, Actor, Bools, Floats, Indices, Policy, States
from relplan.model.notebook import html_table

MAX_EPISODES = 10**7
_MAX_THREADS = 4
# Threads gain only where a step's kernels far outlast its Python, which holds the GIL.
_MIN_BATCH, _MAX_BATCH = 16, 16_384
# Keeps a batch of a large instance, with a policy's features of it, within a few hundred MB.
_BATCH_FACTS = 2**18
# A policy that reads no features takes only a few bytes a fact.
_BARE_BATCH_FACTS = 2**21


@dataclass(frozen=True)
class Evaluation:
    """`ci95` is the half-width of Student's interval. `seconds` leaves out compiling.

    Where there is a goal, `solved` is a fraction, and `plan_length` the mean over those episodes.
    """

    instance: str
    mean: float
    ci95: float | None
    episodes: int
    steps: int
    seconds: float
    solved: float | None
    returns: Floats = field(repr=False, compare=False)
    plan_length: float | None = None

    def to_json(self) -> dict[str, Any]:
        left_out = {"returns", *(("solved", "plan_length") if self.solved is None else ())}
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in left_out}

    def _repr_html_(self) -> str:
        return Evaluations([self])._repr_html_()


class Evaluations(tuple[Evaluation, ...]):
    """One result for each instance."""

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Headers and rows."""
        records = [result.to_json() for result in self]
        keys = dict.fromkeys(key for record in records for key in record)
        headers = [key.replace("_", " ").replace("ci95", "± 95%") for key in keys]
        return headers, [[record.get(key) for key in keys] for record in records]

    def _repr_html_(self) -> str:
        return html_table(*self.table())


class NoopPolicy:
    is_thread_safe = True
    batch_facts = _BARE_BATCH_FACTS

    def actor(self, mdp: MDP) -> Actor:
        return lambda states: Actions(np.zeros((1, len(states)), np.int32))


class RandomPolicy:
    is_thread_safe = True
    batch_facts = _BARE_BATCH_FACTS

    def actor(self, mdp: MDP) -> Actor:
        return mdp.random_actions


def state_size(mdp: MDP) -> int:
    """Its facts and its choices."""
    start = mdp.reset(1)
    return len(start.flags) + len(start.numbers) + mdp.choice_count


def play(
    mdp: MDP, actor: Actor, states: States, check: bool = True, longest: int | None = None
) -> Floats:
    """Run fresh `states` to their end, in place, and return each episode's discounted return."""
    returns = np.zeros(len(states))
    for step in range(mdp.horizon if longest is None else min(mdp.horizon, longest)):
        if states.done.all():
            break
        returns += mdp.discount**step * mdp.step(states, actor(states), check)
    return returns


def measure(
    policy: Policy,
    mdp: MDP,
    episodes: int = 100,
    seed: int = 0,
    report: Callable[[float], None] | None = None,
    threads: int | None = None,
) -> Evaluation:
    """`report` hears the fraction that is done. The batches are the same for any `threads`."""
    check_whole("episodes", episodes, most=MAX_EPISODES)
    if threads is not None:
        check_whole("threads", threads)
    if not (mdp.is_thread_safe and getattr(policy, "is_thread_safe", False)):
        threads = 1
    actor = policy.actor(mdp)
    warm_up = mdp.reset(1, seed)
    if mdp.horizon and not warm_up.done.all():
        mdp.step(warm_up, actor(warm_up))
    batch = _batch_size(episodes, state_size(mdp), getattr(policy, "batch_facts", _BATCH_FACTS))
    firsts = range(0, episodes, batch)
    threads = min(len(firsts), threads or min(_MAX_THREADS, numba.config.NUMBA_NUM_THREADS))
    given_up, played = threading.Event(), 0

    def watched_actor(states: States) -> Actions:
        nonlocal played
        if given_up.is_set():
            raise CancelledError
        if report:
            played += len(states)
            report(played / (episodes * mdp.horizon))
        return actor(states)

    def play_batch(first: int) -> tuple[Floats, Indices, Bools]:
        states = mdp.reset(min(batch, episodes - first), seed, first)
        return play(mdp, watched_actor, states), states.steps, states.done

    started = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        try:
            batches = list(pool.map(play_batch, firsts) if threads > 1 else map(play_batch, firsts))
        finally:
            # After a fault or Ctrl-C, the other threads stop at their next step.
            given_up.set()
    seconds = time.perf_counter() - started
    if report:
        report(1.0)

    returns, lengths, done = map(np.concatenate, zip(*batches, strict=True))
    steps = int(lengths.sum())
    fraction = float(done.mean()) if mdp.has_goal else None
    length = float(lengths[done].mean()) if fraction else None
    mean = float(returns.mean())
    return Evaluation(
        mdp.name, mean, interval(returns), int(episodes), steps, seconds, fraction, returns, length
    )


def _batch_size(episodes: int, size: int, batch_facts: int) -> int:
    """An even number of equal batches keeps two threads busy, if there is work for two."""
    most = min(_MAX_BATCH, max(_MIN_BATCH, batch_facts // size))
    if episodes <= min(most, max(_MIN_BATCH, _BATCH_FACTS // size)):
        return episodes
    return math.ceil(episodes / (2 * math.ceil(episodes / (2 * most))))


def interval(samples: Floats) -> float | None:
    """Half the width of the 95% interval of the mean, which one sample does not have."""
    if len(samples) < 2:
        return None
    from scipy.special import stdtrit

    return float(stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / np.sqrt(len(samples)))
