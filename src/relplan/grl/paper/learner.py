"""Leapfrogging: one generated problem a stage, each learned from the network of the last."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relplan.diagnostics import RelplanError
from relplan.dl import syntax as dl
from relplan.dl.pool import enumerate_pool
from relplan.dl.program import Program
from relplan.dl.rules import PAPER
from relplan.dl.sampling import sample_states
from relplan.dl.sorts import GLOBAL, Sorts
from relplan.generators.source import Size, show_size
from relplan.grl.history import Point, Stage
from relplan.grl.learner import Job, Learner
from relplan.grl.paper.encoding import all_slots, input_width
from relplan.grl.paper.network import initial_parameters
from relplan.grl.paper.policy import PaperPolicy
from relplan.grl.paper.qlearning import QLearning, Student
from relplan.grl.paper.settings import FOR_COSTS, FOR_REWARDS, TABLE, Row, Settings
from relplan.grl.policy import Provenance
from relplan.mdp.rollouts import play
from relplan.model.problem import Problem
from relplan.problems.relational import RelationalMDP

_STAGES = 3
_SAMPLED_STATES = 256
_DRAWS = 20
_POINT_EPISODES = 50
# A phase ends between episodes, so where it ends changes nothing that is learned.
PHASE_SECONDS = 3.0


class PaperLearner(Learner):
    def __init__(self, job: Job, provenance: Provenance) -> None:
        super().__init__(job, provenance)
        self._rng = np.random.default_rng(job.seed)
        row = TABLE.get(job.source.domain.name)
        staging = row if row and getattr(job.source, "function", None) is row.generator else None
        self._sizes = job.sizes or (staging.sizes if staging else job.source.ladder()[:_STAGES])
        self._mdps = [self._draw(size, staging) for size in self._sizes]
        self.settings = job.altered(row.settings if row else self._by_rewards(), "paper")
        self._program = Program(self._features(), job.vocabulary)
        parameters = initial_parameters(input_width(self._program), self._rng)
        self._student = Student(parameters, np.zeros((2, len(parameters)), np.float32))
        self._begin_stage()

    def _draw(self, size: Size, row: Row | None) -> RelationalMDP:
        """The problems of the paper's table allow one action a step."""
        for tries, seed in enumerate(self._rng.integers(2**32, size=2 * _DRAWS).tolist()):
            problem = self.job.source.draw(size, seed)
            if row is not None:
                if tries < _DRAWS and not row.prefers(problem.instance):
                    continue
                problem = Problem(problem.domain, replace(problem.instance, max_actions=1))
            mdp = RelationalMDP(problem)
            if mdp.horizon and not mdp.reset(1).done[0]:
                return mdp
        cause = f"the instances of size {show_size(size)} are over before their first step"
        raise RelplanError(cause, hint="choose other sizes")

    def _by_rewards(self) -> Settings:
        mdp = self._mdps[0]
        returns = play(mdp, mdp.random_actions, mdp.reset(64, self.job.seed), check=False)
        return FOR_REWARDS if returns.mean() > 0 else FOR_COSTS

    def _features(self) -> tuple[dl.Feature, ...]:
        """The user's, and those of the first problem's pool that reach the network."""
        mdp, settings = self._mdps[0], self.settings
        states = sample_states(mdp, _SAMPLED_STATES, self.job.seed)
        grammar, sample = PAPER.adding("nullary", "enums"), (mdp.structure, states)
        chosen = np.zeros((0, len(states)), np.int32)
        if any(each.max_choices > 1 for each in self._mdps):
            grammar, chosen = grammar.adding("chosen"), mdp.random_actions(states).choices[:1]
        pool = enumerate_pool(
            [(*sample, chosen)], grammar, settings.complexity, settings.pool_limit
        )
        if pool.warning and pool.warning not in self.history.notes:
            self.history.notes.append(pool.warning)
        read = {sort for _, sort in all_slots(Sorts(self.job.vocabulary))}
        own = self.job.features
        counts = [dl.Size(f) for f in own if isinstance(f, dl.Concept) and f.sort != GLOBAL]
        return tuple(dict.fromkeys([*own, *counts, *(f for f in pool if f.sort in read)]))

    def _begin_stage(self) -> None:
        mdp = self._mdps[min(len(self.history.stages), len(self._mdps) - 1)]
        self.stage = QLearning(mdp, self._program, self._student, self.settings, self._rng)
        self._returns: list[float] = []

    @property
    def progress(self) -> float:
        # Short of 1, so that `advance` closes a stage whose time ran out between two phases.
        within = min(0.999, max(0, self._stage_progress(self.history.seconds)))
        return min(1, (len(self.history.stages) + within) / len(self._sizes))

    def _stage_progress(self, seconds: float) -> float:
        """A budget in steps or seconds is shared equally among the stages."""
        job, earlier = self.job, len(self.history.stages)
        if job.seconds:
            return seconds / job.seconds * len(self._sizes) - earlier
        if job.steps:
            return 1 - self._steps_left() * len(self._sizes) / job.steps
        return len(self._returns) / self.settings.episodes

    def _steps_left(self) -> int:
        if not self.job.steps:
            return self.settings.episode_steps
        end = self.job.steps * (len(self.history.stages) + 1) // len(self._sizes)
        return int(end) - self.history.steps

    def advance(self) -> None:
        history, started, elapsed = self.history, time.perf_counter(), 0.0
        while self._stage_progress(history.seconds + elapsed) < 1:
            states = self.stage.mdp.reset(1, int(self._rng.integers(2**63)))
            self._returns.append(self.stage.episode(states, self._steps_left()))
            history.steps += int(states.steps[0])
            elapsed = time.perf_counter() - started
            if len(self._returns) % _POINT_EPISODES == 0:
                self._log(_POINT_EPISODES, elapsed)
            if elapsed > PHASE_SECONDS:
                return
        if unlogged := len(self._returns) % _POINT_EPISODES:
            self._log(unlogged, elapsed)
        steps = history.steps - sum(stage.steps for stage in history.stages)
        budgeted = self.job.steps or self.job.seconds
        reason = "its share of the budget" if budgeted else f"{len(self._returns):,} episodes"
        history.stages.append(Stage(self._size(), steps, reason))
        self._begin_stage()

    def _size(self) -> str:
        return show_size(self._sizes[len(self.history.stages)])

    def _log(self, episodes: int, elapsed: float) -> None:
        history, mean = self.history, float(np.mean(self._returns[-episodes:]))
        history.curve.append(Point(history.steps, history.seconds + elapsed, self._size(), mean))

    def policy(self) -> PaperPolicy:
        parameters = self._student.parameters.copy()
        return PaperPolicy(self.job.vocabulary, self._program.terms, self.provenance, parameters)

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        student = self._student
        fields = {"rng": self._rng.bit_generator.state, "updates": student.updates}
        network = {"parameters": student.parameters, "moments": student.moments}
        return fields, {**network, "returns": np.array(self._returns), **self.stage.stored()}

    def restore(self, fields: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        """The problems and the features follow from the seed, and are as they were."""
        self._rng.bit_generator.state = fields["rng"]
        self._student.parameters[:] = arrays["parameters"]
        self._student.moments[:] = arrays["moments"]
        self._student.updates = fields["updates"]
        self._returns = arrays["returns"].tolist()
        self.stage.restore(arrays)


LEARNER = PaperLearner
