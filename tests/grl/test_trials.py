"""How the default method judges policies between phases, in classical domains."""

from types import SimpleNamespace

import numpy as np
import pytest

from relplan.generators.curriculum import instance_source
from relplan.grl.default import trials
from relplan.grl.default.stages import Stages
from relplan.grl.default.walks import walk
from relplan.grl.history import History
from relplan.mdp.interface import Actions
from relplan.mdp.optimum import OptimalPolicy
from relplan.mdp.rollouts import play
from relplan.problems.relational import RelationalMDP


def first_legal(mdp):
    return lambda states: Actions(mdp.legal(states).argmax(axis=0)[None].astype(np.int32))


def judged(judge, policy):
    def play(size):
        return trials.trial_of(policy.actor, trials.trial_problems(judge._stages, size, 0))

    return judge.is_best(play, 0.9, 0)


def judge_of(*sizes):
    stages = Stages(instance_source("gripper"), [(size,) for size in sizes])
    stages.beyond = stages.sizes[-1]
    return trials.Judge(stages, History())


def test_a_loop_costs_what_playing_it_out_would():
    mdp = RelationalMDP(instance_source("delivery").draw((3,), 0))
    found = walk(mdp, first_legal(mdp), 0, 1000)
    assert found.rewards.sum() == play(mdp, first_legal(mdp), mdp.reset(1))[0] == -mdp.horizon
    assert len(found.path) < 10
    assert not found.ended.any()


def test_one_lost_plan_is_enough_to_keep_the_earlier_policy():
    judge, optimal = judge_of(2), OptimalPolicy()
    spoiled = trials.trial_problems(judge._stages, (2,), 0)[0].name
    worse = SimpleNamespace(
        actor=lambda m: first_legal(m) if m.name == spoiled else optimal.actor(m)
    )
    assert [judged(judge, each) for each in (optimal, worse, optimal)] == [True, False, True]


@pytest.mark.parametrize(("automatic", "reached"), [(True, 1), (False, 2)])
def test_only_automatic_stages_stop_growing_once_plans_are_long(monkeypatch, automatic, reached):
    monkeypatch.setattr(trials, "_LONG_PLAN", 5)
    judge = judge_of(1, 2, 3)
    judge._stages.automatic = automatic
    for _ in range(3):
        judged(judge, OptimalPolicy())
    assert judge.stage == reached
