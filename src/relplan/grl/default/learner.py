"""The default learner. A phase is practice, then a revision of the features, then a trial."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relplan.grl.default.candidates import Candidates
from relplan.grl.default.lessons import Lesson
from relplan.grl.default.model import Anatomy, Model
from relplan.grl.default.policy import DefaultPolicy
from relplan.grl.default.practice import SEATS, STRETCH, Practice, together
from relplan.grl.default.selection import revised
from relplan.grl.default.settings import Settings
from relplan.grl.default.stages import Stages
from relplan.grl.default.trials import Judge, random_unit
from relplan.grl.learner import Job, Learner
from relplan.grl.policy import Provenance

_MOST_EPISODES = 64  # at a seat
_LEAST_ROUNDS = 8  # in a phase
_LEAST_PHASE_STEPS, _LEAST_PHASE_SECONDS = 10_000, 1.5
_MOST_PHASE_WORK = 6e6  # so that a large budget still has frequent checkpoints
_LAST_REVISION = 0.85  # later features would have no time to settle


class DefaultLearner(Learner):
    def __init__(self, job: Job, provenance: Provenance) -> None:
        super().__init__(job, provenance)
        self._settings = settings = job.altered(Settings(), "default")
        self._stages = stages = Stages(job.source, job.sizes)
        problems = [mdp for size in stages.sizes[-4:] for mdp in stages.held_out(size, 2)]
        self._candidates = Candidates(problems, settings)
        rng = np.random.default_rng([job.seed])
        chooser = self._candidates.first_model(Anatomy(job.vocabulary, True), job.features, rng)
        critic = self._candidates.first_model(Anatomy(job.vocabulary, False), job.features, rng)
        critic = replace(critic, unit=random_unit(problems[0]))
        self._latest = self._best = DefaultPolicy(chooser, critic, provenance)
        self._judge = Judge(stages, self.history)
        self._phase = 0
        self._work = self._phase_seconds = 0.0

        self._phases, self._most_episodes = settings.phases, _MOST_EPISODES
        if job.steps or job.seconds:  # A small budget has fewer phases, but some for each stage.
            fitting = (job.steps or 0) // _LEAST_PHASE_STEPS
            fitting += int((job.seconds or 0) / _LEAST_PHASE_SECONDS)
            self._phases = max(min(settings.phases, fitting), len(stages.sizes) + 1)
        if job.steps:
            each = job.steps // (self._phases * _LEAST_ROUNDS * SEATS * STRETCH)
            self._most_episodes = min(max(each, 1), _MOST_EPISODES)
        if job.seconds:
            self._warm_up(rng)

    def _warm_up(self, rng: np.random.Generator) -> None:
        """Compile the kernels now, and not in the user's seconds."""
        practice = Practice(self._latest, self._stages, 0, 1, self._settings, rng)
        with ThreadPoolExecutor(1) as threads:
            practice.round(threads, 0)
            practice.round(threads, 0, playing=False)

    @property
    def progress(self) -> float:
        if self.job.seconds is not None:
            return (self.history.seconds + self._phase_seconds) / self.job.seconds
        if self.job.steps is not None:
            return self.history.steps / self.job.steps
        return self._work / (self._settings.work * 1e6)

    def policy(self) -> DefaultPolicy:
        return self._best

    def advance(self) -> None:
        rng = np.random.default_rng([self.job.seed, self._phase])
        with ThreadPoolExecutor(self.job.threads) as threads:
            practice = self._practise(threads, rng)
            policy, progress = practice.policy, self.progress
            chooser, critic, trials = policy.chooser, policy.critic, self._judge.trials(policy)
            if self._settings.select and progress < _LAST_REVISION:
                lessons = practice.rankings or practice.values
                draw = partial(self._candidates.draw, (chooser, critic), lessons, rng)
                offered, *returns = together(threads, draw, *trials)
                revise = partial(revised, candidates=offered, settings=self._settings)
                chooser, critic = together(
                    threads,
                    partial(revise, chooser, practice.rankings, kept=frozenset(self.job.features)),
                    partial(revise, critic, practice.values, kept=frozenset()),
                )
            else:
                returns = together(threads, *trials)
        self._latest = DefaultPolicy(chooser, _rescaled(critic, practice.values), self.provenance)
        seconds = self.history.seconds + self._phase_seconds
        if self._judge.is_best(policy, returns, progress, seconds):
            self._best = policy
        self._phase, self._phase_seconds = self._phase + 1, 0.0

    def _practise(self, threads: Executor, rng: np.random.Generator) -> Practice:
        started, most_work = time.perf_counter(), self._work + _MOST_PHASE_WORK
        end = min(1.0, (int(self.progress * self._phases) + 1) / self._phases)
        setting = self._stages, self._judge.stage, self._most_episodes, self._settings
        practice = Practice(self._latest, *setting, rng)
        while True:
            effort = practice.round(threads, min(self.progress, 1))
            self.history.steps += effort.decisions
            self._work += effort.work
            self._phase_seconds = time.perf_counter() - started
            if self.progress >= end or self._work >= most_work:
                break
        practice.round(threads, min(self.progress, 1), playing=False)
        return practice

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        fields: dict[str, Any] = {"phase": self._phase, "work": self._work}
        fields["judge"], arrays = self._judge.stored(), dict[str, NDArray[Any]]()
        for name, policy in (("latest", self._latest), ("best", self._best)):
            for model in (policy.chooser, policy.critic):
                own_fields, own_arrays = model.stored(f"{name}-{model.anatomy.role}")
                fields, arrays = fields | own_fields, arrays | own_arrays
        return fields, arrays

    def restore(self, fields: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        def policy(name: str) -> DefaultPolicy:
            chooser, critic = (
                Model.restored(model.anatomy, f"{name}-{model.anatomy.role}", fields, arrays)
                for model in (self._latest.chooser, self._latest.critic)
            )
            return DefaultPolicy(chooser, critic, self.provenance)

        self._latest, self._best = policy("latest"), policy("best")
        self._phase, self._work = fields["phase"], fields["work"]
        self._judge.restore(fields["judge"])


def _rescaled(critic: Model, lessons: Sequence[Lesson]) -> Model:
    """The same values, in a unit that suits what the policy now earns for each object."""
    sizes = [np.abs(lesson.wanted).mean() / lesson.encoder.rows for lesson in lessons]
    ratio = float(np.clip(np.mean(sizes) / 4, 0.5, 2)) if sizes else 1.0
    network = critic.network.copy()
    network.arrays["output"] /= ratio
    return replace(critic, network=network, unit=critic.unit * ratio)


LEARNER = DefaultLearner
