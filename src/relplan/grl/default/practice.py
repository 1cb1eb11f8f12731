"""Playing and fitting in turn, in short rounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relplan.generators.source import state_facts
from relplan.grl.default.experience import Episodes
from relplan.grl.default.fitting import AVERAGE, BATCH, SLICE, Fitter
from relplan.grl.default.lessons import Lesson, ranking_lesson, value_lesson
from relplan.grl.default.model import Models
from relplan.grl.default.players import Chooser, Critic
from relplan.grl.default.settings import Settings
from relplan.grl.default.stages import Stages
from relplan.grl.default.teacher import teacher_of
from relplan.grl.policy import Reals

SEATS = 3
STRETCH = 7  # steps that a seat plays in a round
_OBJECTS_IN_PLAY = 1400  # over all the episodes of a seat
_OVERHEAD = 12  # a decision costs as much as this many more objects
_RECENT, _REMEMBERED = 6, 48  # lessons


class Report(NamedTuple):
    weights: list[Reals]  # of each model, as its fitter left them
    decisions: int
    work: float


def averaged(models: Models, weights: Sequence[Reals]) -> Models:
    return models[0].with_weights(weights[0][AVERAGE]), models[1].with_weights(weights[1][AVERAGE])


class Practice:
    """`memories` are the last lessons of each model: rankings, and values."""

    def __init__(
        self,
        models: Models,
        stages: Stages,
        stage: int,
        most_episodes: int,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self._models, self._settings, self.rng = models, settings, rng
        self._stages, self._stage, self._most_episodes = stages, stage, most_episodes
        self._fitters = [Fitter(model, settings, rng) for model in models]
        self._seats: list[Episodes | None] = [None] * SEATS
        self.memories: tuple[list[Lesson], list[Lesson]] = [], []

    def round(self, weights: Sequence[Reals], progress: float) -> Report:
        """`progress` through the whole run, from 0 to 1, cools everything down."""
        self._models = averaged(self._models, weights)
        efforts = [self._play(seat, progress) for seat in range(SEATS)]
        decisions, work = map(sum, zip(*efforts, strict=True))
        rate = self._settings.rate * float(np.clip(2 * (1 - progress), 0.05, 1))
        # Early on the policy changes fast, and fresh lessons matter more than many.
        recent, updates = int(_RECENT * 4**progress), -(-decisions // BATCH)
        fitted = []
        for fitter, own, memory in zip(self._fitters, weights, self.memories, strict=True):
            del memory[:-_REMEMBERED]
            fitted.append(fitter.fitted(own, memory[-recent:], updates, rate))
        return Report(fitted, decisions, work)

    def _play(self, seat: int, progress: float) -> tuple[int, float]:
        """A seat plays one instance after another. Returns its decisions and its work."""
        episodes, rng = self._seats[seat], self.rng
        # Seats must not all reach the horizon together.
        steps = STRETCH if episodes else int(rng.integers(1, 4 * STRETCH))
        if episodes is None or not episodes.steps_left:
            episodes = self._seats[seat] = self._episodes(progress)
        chooser, critic = episodes.chooser, episodes.critic
        chooser.model, critic.model = self._models
        cost = critic.encoder.rows + _OVERHEAD
        if not episodes.steps_left:
            return 1, STRETCH * _OBJECTS_IN_PLAY
        experience = episodes.play(steps)
        decisions = len(experience.targets)
        size = max(SLICE, decisions)
        rankings, values = self.memories
        if ranking := ranking_lesson(experience, chooser.model, chooser.encoder, size, rng):
            rankings.append(ranking)
        values.append(value_lesson(experience, critic.model, critic.encoder, size, rng))
        # A few episodes take about as long as a full seat, and each further round of choice adds.
        work = max(cost * decisions, steps * _OBJECTS_IN_PLAY / 2)
        return decisions, work + 0.15 * cost * (experience.rounds - decisions)

    def _episodes(self, progress: float) -> Episodes:
        settings, rng = self._settings, self.rng
        mdp = self._stages.fresh(self._stage, rng)
        chooser, critic = Chooser(self._models[0], mdp), Critic(self._models[1], mdp)
        count = max(_OBJECTS_IN_PLAY // (critic.encoder.rows + _OVERHEAD), 8)
        spread = 2 ** rng.uniform(-2, 2, min(count, self._most_episodes))
        teachable = settings.teacher and state_facts(mdp.problem) < self._stages.unteachable
        teacher = teacher_of(mdp) if teachable else None
        return Episodes(chooser, critic, teacher, (1 - 2 / 3 * progress) * spread, settings, rng)
