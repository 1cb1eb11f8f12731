"""Playing and fitting, side by side, in short rounds.

In a round, each seat plays on with the models as they were, while the models fit what earlier
rounds played. Every task has its own random numbers, so threads change nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from relplan.generators.source import state_facts
from relplan.grl.default.experience import Episodes
from relplan.grl.default.fitting import BATCH, LESSONS_IN_BATCH, Fitter
from relplan.grl.default.lessons import Lesson, blur, ranking_lesson, value_lesson
from relplan.grl.default.players import Chooser, Critic
from relplan.grl.default.policy import DefaultPolicy
from relplan.grl.default.settings import Settings
from relplan.grl.default.stages import Stages
from relplan.grl.default.teacher import teacher_of

SEATS = 6
STRETCH = 7  # steps that a seat plays in a round
_OBJECTS_IN_PLAY = 1400  # over all the episodes of a seat
_OVERHEAD = 12  # a decision costs as much as this many more objects
_RECENT, _REMEMBERED = 12, 64  # lessons


class Effort(NamedTuple):
    decisions: int
    work: float


@dataclass
class _Seat:
    """Plays one instance after another."""

    rng: np.random.Generator
    episodes: Episodes | None = None


def together(threads: Executor, *tasks: Callable[[], Any]) -> list[Any]:
    return [future.result() for future in [*map(threads.submit, tasks)]]


class Practice:
    """`policy` is the latest, and `rankings` and `values` are the last lessons of each kind."""

    def __init__(
        self,
        policy: DefaultPolicy,
        stages: Stages,
        stage: int,
        most_episodes: int,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.policy, self._settings = policy, settings
        self._stages, self._stage, self._most_episodes = stages, stage, most_episodes
        self._fitters = [
            Fitter(m, settings, *rng.spawn(1)) for m in (policy.chooser, policy.critic)
        ]
        self._seats = [_Seat(own) for own in rng.spawn(SEATS)]
        self.rankings: list[Lesson] = []
        self.values: list[Lesson] = []
        self._updates = 0

    def round(self, threads: Executor, progress: float, playing: bool = True) -> Effort:
        """`progress` through the whole run, from 0 to 1, cools everything down."""
        rate = self._settings.rate * float(np.clip(2 * (1 - progress), 0.05, 1))
        # Early on the policy changes fast, and fresh lessons matter more than many.
        recent, memories = int(_RECENT * 4**progress), (self.rankings, self.values)

        def fit() -> None:
            for fitter, memory in zip(self._fitters, memories, strict=True):
                fitter.fit(memory[-recent:], self._updates, rate)

        # Playing often needs the GIL and fitting doesn't, so one task fits while others play.
        plays = [partial(self._play, seat, progress) for seat in self._seats if playing]
        _, *played = together(threads, fit, *plays)
        chooser, critic = (fitter.model() for fitter in self._fitters)
        self.policy = DefaultPolicy(chooser, critic, self.policy.provenance)
        for index, memory in enumerate(memories):
            memory += [each[index] for each in played if each[index]]
            del memory[:-_REMEMBERED]
        efforts = [each[-1] for each in played]
        effort = Effort(sum(e.decisions for e in efforts), sum(e.work for e in efforts))
        self._updates = -(-effort.decisions // BATCH)
        return effort

    def _play(self, seat: _Seat, progress: float) -> tuple[Lesson | None, Lesson | None, Effort]:
        policy, settings, rng = self.policy, self._settings, seat.rng
        # Seats must not all reach the horizon together.
        steps = STRETCH if seat.episodes else int(rng.integers(1, 4 * STRETCH))
        if seat.episodes is None or not seat.episodes.steps_left:
            seat.episodes = self._episodes(progress, rng)
        chooser, critic = seat.episodes.chooser, seat.episodes.critic
        chooser.model, critic.model = policy.chooser, policy.critic
        cost = critic.encoder.rows + _OVERHEAD
        if not seat.episodes.steps_left:
            return None, None, Effort(1, STRETCH * _OBJECTS_IN_PLAY)
        experience = seat.episodes.play(steps)
        decisions = len(experience.targets)
        doubt = settings.doubt * max(0.05, 1 - progress / 0.7)
        size = max(BATCH // LESSONS_IN_BATCH, decisions)
        ranking = ranking_lesson(experience, policy.chooser, chooser.encoder, size, doubt, rng)
        if ranking:
            blur(ranking, policy.chooser, settings.blur, rng)
        values = value_lesson(experience, policy.critic, critic.encoder, size, rng)
        # A few episodes take about as long as a full seat, and each further round of choice adds.
        work = max(cost * decisions, steps * _OBJECTS_IN_PLAY / 2)
        work += 0.15 * cost * (experience.rounds - decisions)
        return ranking, values, Effort(decisions, work)

    def _episodes(self, progress: float, rng: np.random.Generator) -> Episodes:
        settings, mdp = self._settings, self._stages.fresh(self._stage, rng)
        chooser, critic = Chooser(self.policy.chooser, mdp), Critic(self.policy.critic, mdp)
        count = max(_OBJECTS_IN_PLAY // (critic.encoder.rows + _OVERHEAD), 8)
        spread = 2 ** rng.uniform(-2, 2, min(count, self._most_episodes))
        teachable = settings.teacher and state_facts(mdp.problem) < self._stages.unteachable
        teacher = teacher_of(mdp) if teachable else None
        return Episodes(chooser, critic, teacher, (1 - 2 / 3 * progress) * spread, settings, rng)
