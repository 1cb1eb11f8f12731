"""The default learner, phase by phase.

In a phase, playing and fitting go on side by side: each round plays fresh instances with the models
as they were, while the models fit what earlier rounds played. Every task has its own random numbers,
so threads change nothing. Then the features are revised, the policy is measured, and the stage may end.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from relplan.generators.source import Size, show_size, state_facts
from relplan.grl.default.candidates import Candidates
from relplan.grl.default.experience import Episodes
from relplan.grl.default.fitting import LESSONS_IN_BATCH, Fitter
from relplan.grl.default.lessons import Lesson, ranking_lesson, value_lesson
from relplan.grl.default.model import Anatomy, Model
from relplan.grl.default.policy import Chooser, Critic, DefaultPolicy
from relplan.grl.default.selection import revised
from relplan.grl.default.settings import Settings
from relplan.grl.default.stages import Stages
from relplan.grl.default.teacher import teacher_of
from relplan.grl.default.trials import gain, random_unit, trial_returns
from relplan.grl.history import Point, Stage
from relplan.grl.learner import Job, Learner
from relplan.grl.policy import Provenance
from relplan.mdp.interface import Floats

Result = TypeVar("Result")

_REMEMBERED = 64  # lessons
_OVERHEAD = 12  # a decision costs this many objects more than it has
_OBJECTS_IN_PLAY = 1400  # over all episodes of an instance
_EARLY_SHARE = 0.45  # of the budget, at most, for all stages but the last
_LAST_REVISION = 0.85  # later features would have no time to settle
_TRIAL_INSTANCES = 6


class _Played(NamedTuple):
    ranking: Lesson | None
    values: Lesson | None
    decisions: int
    work: float


@dataclass
class _Seat:
    """Plays one instance after another."""

    rng: np.random.Generator
    episodes: Episodes | None = None


class DefaultLearner(Learner):
    def __init__(self, job: Job, provenance: Provenance) -> None:
        super().__init__(job, provenance)
        self._settings = settings = Settings.altered(job.settings)
        self._stages = stages = Stages(job.source, job.sizes)
        problems = [mdp for size in stages.sizes[-4:] for mdp in stages.held_out(size, 2)]
        self._candidates = Candidates(problems, settings)
        rng = np.random.default_rng([job.seed])
        chooser, critic = (
            self._candidates.first_model(Anatomy(job.vocabulary, chooses), job.features, rng)
            for chooses in (True, False)
        )
        self._latest = self._best = DefaultPolicy(
            chooser, replace(critic, unit=random_unit(problems[0])), provenance
        )
        self._phase = self._stage = 0
        self._work = self._phase_seconds = 0.0
        # Returns in the trials: the best policy's beyond the stages, the latest's in this stage.
        self._best_returns = self._stage_returns = np.zeros(0)
        self._trials: dict[Size, Any] = {}

    @property
    def progress(self) -> float:
        if self.job.seconds is not None:
            return (self.history.seconds + self._phase_seconds) / self.job.seconds
        if self.job.steps is not None:
            return self.history.steps / self.job.steps
        return self._work / self._settings.work

    def policy(self) -> DefaultPolicy:
        return self._best

    def advance(self) -> None:
        rng = np.random.default_rng([self.job.seed, self._phase])
        with ThreadPoolExecutor(self.job.threads) as threads:

            def together(*tasks: Callable[[], Result]) -> list[Result]:
                return [future.result() for future in [*map(threads.submit, tasks)]]

            policy, rankings, values = self._practise(together, rng)
            trials = [partial(self._trial, policy, size) for size in self._trial_sizes()]
            if self._settings.select and self.progress < _LAST_REVISION:
                models = policy.chooser, policy.critic
                draw = partial(self._candidates.draw, models, rankings or values, rng)
                offered, *returns = together(draw, *trials)
                revise = partial(revised, candidates=offered, settings=self._settings)
                chooser, critic = together(
                    partial(revise, policy.chooser, rankings, kept=frozenset(self.job.features)),
                    partial(revise, policy.critic, values, kept=frozenset()),
                )
            else:
                chooser, critic, returns = policy.chooser, policy.critic, together(*trials)
        self._latest = DefaultPolicy(chooser, _in_new_unit(critic, values), self.provenance)
        self._judge(policy, *returns)
        self._phase, self._phase_seconds = self._phase + 1, 0.0

    def _practise(
        self, together: Callable[..., list[Any]], rng: np.random.Generator
    ) -> tuple[DefaultPolicy, list[Lesson], list[Lesson]]:
        """Play and fit for one phase. Returns the policy, and the last lessons of each kind."""
        settings, policy, started = self._settings, self._latest, time.perf_counter()
        end = min(1.0, (int(self.progress * settings.phases) + 1) / settings.phases)
        most_work = self._work + 3 * settings.work / settings.phases
        fitters = [Fitter(m, settings, *rng.spawn(1)) for m in (policy.chooser, policy.critic)]
        memories: list[list[Lesson]] = [[], []]
        seats = [_Seat(own) for own in rng.spawn(settings.seats)]
        updates, playing = 0, True
        while playing or updates:
            rate = settings.rate * np.clip(2 * (1 - self.progress), 0.05, 1)
            # Early on, fresh lessons matter most, and later many.
            recent = int(settings.recent * 4 ** min(self.progress, 1))
            fits = [
                partial(fitter.fit, memory[-recent:], updates, rate)
                for fitter, memory in zip(fitters, memories, strict=True)
            ]
            plays = [partial(self._play, policy, seat) for seat in seats if playing]
            played: list[_Played] = together(*fits, *plays)[len(fits) :]
            policy = DefaultPolicy(fitters[0].model(), fitters[1].model(), self.provenance)
            for each in played:
                for memory, lesson in zip(memories, each, strict=False):
                    memory[:] = [*memory[-_REMEMBERED:], lesson] if lesson else memory
                self._work += each.work
            decisions = sum(each.decisions for each in played)
            self.history.steps += decisions
            updates = -(-int(decisions * settings.reuse) // settings.batch)
            self._phase_seconds = time.perf_counter() - started
            playing &= self.progress < end and self._work < most_work
        return policy, memories[0], memories[1]

    def _play(self, policy: DefaultPolicy, seat: _Seat) -> _Played:
        settings, rng, steps = self._settings, seat.rng, self._settings.stretch
        if seat.episodes is None:  # Seats must not all reach the horizon together.
            steps = int(rng.integers(1, 4 * steps))
        if seat.episodes is None or not seat.episodes.steps_left:
            seat.episodes = self._episodes(policy, rng)
        chooser, critic = seat.episodes.chooser, seat.episodes.critic
        chooser.model, critic.model = policy.chooser, policy.critic
        cost = critic.encoder.rows + _OVERHEAD
        if not seat.episodes.steps_left:
            return _Played(None, None, 1, settings.batch * cost)
        experience = seat.episodes.play(steps)
        decisions = len(experience.targets)
        doubt = settings.doubt * max(0.05, 1 - self.progress / 0.7)
        size = max(settings.batch // LESSONS_IN_BATCH, decisions)
        return _Played(
            ranking_lesson(experience, policy.chooser, chooser.encoder, size, doubt, rng),
            value_lesson(experience, policy.critic, critic.encoder, size, rng),
            decisions,
            cost * (0.9 * decisions + 0.1 * experience.rounds),
        )

    def _episodes(self, policy: DefaultPolicy, rng: np.random.Generator) -> Episodes:
        settings = self._settings
        mdp = self._stages.fresh(self._stage, settings.earlier_sizes, rng)
        chooser, critic = Chooser(policy, mdp), Critic(policy.critic, mdp)
        count = np.clip(_OBJECTS_IN_PLAY // (critic.encoder.rows + _OVERHEAD), 8, 64)
        if self.job.steps is not None:  # A small budget must not go in one round.
            count = np.clip(self.job.steps // (200 * settings.seats), 1, count)
        temperature = settings.temperature * (1 - 2 / 3 * min(self.progress, 1))
        teachable = (
            settings.teacher
            and (mdp.has_goal or settings.taught)
            and state_facts(mdp.problem) < self._stages.unteachable
        )
        teacher = teacher_of(mdp) if teachable else None
        return Episodes(
            chooser,
            critic,
            teacher,
            temperature * 2 ** rng.uniform(-2, settings.hot, count),
            settings,
            rng,
        )

    def _trial_sizes(self) -> tuple[Size, Size]:
        return self._stages.sizes[self._stage], self._stages.beyond

    def _trial(self, policy: DefaultPolicy, size: Size) -> Floats:
        if size not in self._trials:
            self._trials[size] = self._stages.held_out(
                size, _TRIAL_INSTANCES * (1 + self.job.source.domain.classical)
            )
        return trial_returns(policy, self._trials[size])

    def _judge(self, policy: DefaultPolicy, returns: Floats, beyond: Floats) -> None:
        """Keep the best policy, and move on a stage when it is time."""
        history, sizes = self.history, self._stages.sizes
        size, seconds = show_size(sizes[self._stage]), history.seconds + self._phase_seconds
        point = Point(history.steps, seconds, size, float(returns.mean()), float(beyond.mean()))
        history.curve.append(point)
        # A later policy has a better critic too, so only a clear loss counts against it.
        if not len(self._best_returns) or gain(beyond, self._best_returns) > -2.5:
            self._best, self._best_returns = policy, beyond

        reason = None
        if self.progress >= 1:
            reason = "the budget was spent"
        elif self._stage < len(sizes) - 1:
            if len(self._stage_returns) and gain(returns, self._stage_returns) < 1:
                reason = "returns on fresh instances stopped rising"
            elif self.progress >= _EARLY_SHARE * (self._stage + 1) / (len(sizes) - 1):
                reason = "it used its share of the budget"
        self._stage_returns = returns
        if reason:
            steps = history.steps - sum(stage.steps for stage in history.stages)
            history.stages.append(Stage(size, steps, reason))
            if self.progress < 1:
                self._stage += 1
                self._stage_returns = self._trial(policy, sizes[self._stage])

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        fields: dict[str, Any] = {"phase": self._phase, "stage": self._stage, "work": self._work}
        arrays = {"best_returns": self._best_returns, "stage_returns": self._stage_returns}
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
        self._phase, self._stage, self._work = fields["phase"], fields["stage"], fields["work"]
        self._best_returns, self._stage_returns = arrays["best_returns"], arrays["stage_returns"]


def _in_new_unit(critic: Model, lessons: Sequence[Lesson]) -> Model:
    """The same values, in a unit that suits what the policy now earns for each object."""
    sizes = [np.abs(lesson.wanted).mean() / lesson.encoder.rows for lesson in lessons]
    ratio = float(np.clip(np.mean(sizes) / 4, 0.5, 2)) if sizes else 1.0
    network = critic.network.copy()
    network.arrays["output"] /= ratio
    return replace(critic, network=network, unit=critic.unit * ratio)


LEARNER = DefaultLearner
