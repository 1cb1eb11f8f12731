"""All the work of a phase, in two halves that share nothing but the models.

Each half practises on its own instances and plays its share of the trials. Half 0 revises the
chooser's features, and half 1 the critic's. A half has its own random numbers, so it doesn't matter
which process runs it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relplan.generators.source import Size
from relplan.grl.default.candidates import Candidates
from relplan.grl.default.fitting import first_weights
from relplan.grl.default.lessons import Lesson
from relplan.grl.default.model import Anatomy, Model, Models
from relplan.grl.default.players import Chooser
from relplan.grl.default.practice import Practice, Report
from relplan.grl.default.selection import revised
from relplan.grl.default.settings import Settings
from relplan.grl.default.stages import Stages
from relplan.grl.default.trials import Trial, random_unit, trial_of, trial_problems
from relplan.grl.learner import Job
from relplan.grl.policy import Reals
from relplan.problems.relational import RelationalMDP


class School:
    def __init__(self, job: Job, settings: Settings) -> None:
        self._job, self._settings = job, settings
        self.stages = stages = Stages(job.source, job.sizes)
        problems = [mdp for size in stages.sizes[-4:] for mdp in stages.held_out(size, 2)]
        self._candidates = candidates = Candidates(problems, settings)
        rng = np.random.default_rng([job.seed])
        chooser = candidates.first_model(Anatomy(job.vocabulary, True), job.features, rng)
        critic = candidates.first_model(Anatomy(job.vocabulary, False), job.features, rng)
        self.first_models = chooser, replace(critic, unit=random_unit(problems[0]))
        self._practices: dict[int, Practice] = {}
        self._held_out: dict[tuple[int, Size], dict[int, RelationalMDP]] = {}
        if job.seconds:  # Compile the kernels now, and not in the user's seconds.
            self.begin(0, self.first_models, 0, 0, 1)
            self.round(0, [*map(first_weights, self.first_models)], 0)

    def begin(self, half: int, models: Models, phase: int, stage: int, most_episodes: int) -> None:
        rng = np.random.default_rng([self._job.seed, phase, half])
        setting = self.stages, stage, most_episodes, self._settings
        self._practices[half] = Practice(models, *setting, rng)

    def round(self, half: int, weights: Sequence[Reals], progress: float) -> Report:
        return self._practices[half].round(weights, progress)

    def trial(self, half: int, chooser: Model, size: Size) -> Trial:
        if (half, size) not in self._held_out:
            self._held_out[half, size] = trial_problems(self.stages, size, half)
        return trial_of(lambda mdp: Chooser(chooser, mdp).act, self._held_out[half, size])

    def end(self, half: int, models: Models, revising: bool) -> Model:
        """This half's model, for the next phase."""
        practice, model = self._practices.pop(half), models[half]
        rankings, values = practice.memories
        if revising:
            offered = self._candidates.draw(models, rankings or values, practice.rng)
            kept = frozenset(self._job.features if model.anatomy.chooses else ())
            model = revised(model, practice.memories[half], offered, kept, self._settings)
        return model if model.anatomy.chooses else _rescaled(model, values)


def _rescaled(critic: Model, lessons: Sequence[Lesson]) -> Model:
    """The same values, in a unit that suits what the policy now earns for each object."""
    sizes = [np.abs(lesson.wanted).mean() / lesson.encoder.rows for lesson in lessons]
    ratio = float(np.clip(np.mean(sizes) / 4, 0.5, 2)) if sizes else 1.0
    network = critic.network.copy()
    network.arrays["output"] /= ratio
    return replace(critic, network=network, unit=critic.unit * ratio)
