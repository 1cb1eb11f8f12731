"""The default learner. A phase is practice, then a revision of the features, then a trial."""

from __future__ import annotations

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from numpy.typing import NDArray

from relplan.generators.source import Size
from relplan.grl.default.fitting import first_weights
from relplan.grl.default.halves import Halves
from relplan.grl.default.model import Model, Models
from relplan.grl.default.policy import DefaultPolicy
from relplan.grl.default.practice import SEATS, STRETCH, averaged
from relplan.grl.default.school import School
from relplan.grl.default.settings import Settings
from relplan.grl.default.trials import Judge, Trial
from relplan.grl.learner import Job, Learner
from relplan.grl.policy import Provenance

_MOST_EPISODES = 64  # at a seat
_LEAST_ROUNDS = 8  # in a phase
_LEAST_PHASE_STEPS, _LEAST_PHASE_SECONDS = 10_000, 1.5
_MOST_PHASE_WORK = 6e6  # so that a large budget still has frequent checkpoints
_LAST_REVISION = 0.85  # later features would have no time to settle
_APART_STEPS, _APART_SECONDS = 50_000, 5  # In less, a second process would not repay its start.


class DefaultLearner(Learner):
    def __init__(self, job: Job, provenance: Provenance) -> None:
        super().__init__(job, provenance)
        self._settings = settings = job.altered(Settings(), "default")
        is_short = 0 < (job.steps or 0) < _APART_STEPS or 0 < (job.seconds or 0) < _APART_SECONDS
        self._halves = Halves(partial(School, job, settings), job.threads > 1 and not is_short)
        stages, self._latest = self._halves.own.stages, self._halves.own.first_models
        self._best = self._latest
        self._judge = Judge(stages, self.history)
        self._phase = 0
        self._work = self._phase_seconds = 0.0

        self._phases, self._most_episodes = settings.phases, _MOST_EPISODES
        if job.steps or job.seconds:  # A small budget has fewer phases, but some for each stage.
            fitting = (job.steps or 0) // _LEAST_PHASE_STEPS
            fitting += int((job.seconds or 0) / _LEAST_PHASE_SECONDS)
            self._phases = max(min(settings.phases, fitting), len(stages.sizes) + 1)
        if job.steps:
            each = job.steps // (self._phases * _LEAST_ROUNDS * 2 * SEATS * STRETCH)
            self._most_episodes = min(max(each, 1), _MOST_EPISODES)

    def close(self) -> None:
        self._halves.close()

    @property
    def progress(self) -> float:
        if self.job.seconds is not None:
            return (self.history.seconds + self._phase_seconds) / self.job.seconds
        if self.job.steps is not None:
            return self.history.steps / self.job.steps
        return self._work / (self._settings.work * 1e6)

    def policy(self) -> DefaultPolicy:
        return DefaultPolicy(*self._best, provenance=self.provenance)

    def advance(self) -> None:
        models = self._practised()
        progress, seconds = self.progress, self.history.seconds + self._phase_seconds
        revising = self._settings.select and progress < _LAST_REVISION
        self._latest = self._halves.both(School.end, models, revising)

        def play(size: Size) -> Trial:
            return Trial.joined(*self._halves.both(School.trial, models[0], size))

        if self._judge.is_best(play, progress, seconds):
            self._best = models
        self._phase, self._phase_seconds = self._phase + 1, 0.0

    def _practised(self) -> Models:
        """After each round, both halves go on from the mean of their weights."""
        started, most_work = time.perf_counter(), self._work + _MOST_PHASE_WORK
        end = min(1.0, (int(self.progress * self._phases) + 1) / self._phases)
        models, weights = self._latest, [*map(first_weights, self._latest)]
        self._halves.both(School.begin, models, self._phase, self._judge.stage, self._most_episodes)
        while True:
            one, other = self._halves.both(School.round, weights, min(self.progress, 1))
            weights = [(a + b) / 2 for a, b in zip(one.weights, other.weights, strict=True)]
            self.history.steps += one.decisions + other.decisions
            self._work += one.work + other.work
            self._phase_seconds = time.perf_counter() - started
            if self.progress >= end or self._work >= most_work:
                return averaged(models, weights)

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        fields: dict[str, Any] = {"phase": self._phase, "work": self._work}
        fields["judge"], arrays = self._judge.stored(), dict[str, NDArray[Any]]()
        for name, models in (("latest", self._latest), ("best", self._best)):
            for model in models:
                own_fields, own_arrays = model.stored(f"{name}-{model.anatomy.role}")
                fields, arrays = fields | own_fields, arrays | own_arrays
        return fields, arrays

    def restore(self, fields: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        def models(name: str) -> Models:
            chooser, critic = (
                Model.restored(model.anatomy, f"{name}-{model.anatomy.role}", fields, arrays)
                for model in self._latest
            )
            return chooser, critic

        self._latest, self._best = models("latest"), models("best")
        self._phase, self._work = fields["phase"], fields["work"]
        self._judge.restore(fields["judge"])


LEARNER = DefaultLearner
