"""The default method, against exact optima and scripted policies."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import relplan
from relplan.dl.parser import parse_feature
from relplan.dl.syntax import ValueKind
from relplan.generators.builder import InstanceBuilder
from relplan.generators.curriculum import instance_source
from relplan.grl.default.idling import futile_choices, settled, stalling
from relplan.grl.default.options import UNSCORED
from relplan.grl.default.scales import fit_scales, scaled
from relplan.grl.default.stages import Stages
from relplan.grl.default.teacher import teacher_of
from relplan.mdp.interface import NOTHING, Actions
from relplan.mdp.rollouts import interval
from relplan.problems.relational import RelationalMDP

COURIER = Path(__file__).parents[2] / "examples" / "courier"
TOWNS = COURIER / "small.rddl", COURIER / "medium.rddl"
FERRY = COURIER.with_name("ferry")
STORED = Path(__file__).parents[1] / "stored" / "policy-default-1"
QUICK = {"pool": 150}
VAULT = """(define (domain vault) (:requirements :typing :conditional-effects) (:types door key)
  (:predicates (before ?d - door) (next ?d ?e - door) (fits ?k - key ?d - door) (quiet))
  (:action try :parameters (?k - key ?d ?e - door)
    :precondition (and (quiet) (before ?d) (next ?d ?e))
    :effect (and (when (fits ?k ?d) (and (not (before ?d)) (before ?e)))
                 (when (not (fits ?k ?d)) (not (quiet))))))"""


def vault(rng, doors):
    """One wrong key sets off the alarm."""
    build = InstanceBuilder()
    names, keys = build.objects("door", doors + 1), build.objects("key", 4)
    for door, following in pairwise(names):
        build.non_fluent("next", door, following)
        build.non_fluent("fits", keys[rng.integers(4)], door)
    build.initially("quiet")
    build.initially("before", names[0])
    build.non_fluent("goal-before", names[-1])
    return build.instance()


@pytest.fixture(scope="module")
def sysadmin():
    return relplan.train("sysadmin", sizes="4,8,12", steps=60_000, settings=QUICK)


@pytest.fixture(scope="module")
def courier():
    return relplan.train(COURIER / "domain.rddl", TOWNS, steps=60_000, settings=QUICK)


def test_a_short_run_is_near_the_exact_optimum(sysadmin):
    mean = relplan.evaluate(sysadmin, relplan.load("sysadmin", 1), 1000).mean
    assert 0.95 * 342.68 < mean < 1.01 * 342.68


def test_it_carries_over_to_a_network_many_times_larger(sysadmin):
    mdp = RelationalMDP(instance_source("sysadmin").draw((300,), 1))
    learned, random = (relplan.evaluate(each, mdp, 100) for each in (sysadmin, "random"))
    gains = learned.returns - random.returns
    assert gains.mean() > 2 * interval(gains)


def test_it_learns_to_move_on_a_graph_from_two_examples(courier):
    mdp = RelationalMDP(instance_source(COURIER / "domain.rddl", TOWNS).draw((14,), 2**33))
    learned, script, floor = (
        relplan.evaluate(each, mdp, 200).mean for each in (courier, COURIER / "script.txt", "noop")
    )
    assert (learned - floor) / (script - floor) > 0.85


def test_it_plans_in_a_classical_domain_at_ten_times_the_size():
    policy = relplan.train("gripper", sizes="2,4,6", steps=25_000, settings=QUICK)
    found = relplan.plan(policy, RelationalMDP(instance_source("gripper").draw((60, 2, 2), 1)))
    assert found.solved
    assert len(found.actions) <= 4 * 60


def test_a_users_own_pddl_domain_is_learned_from_three_small_problems():
    domain, *examples = (FERRY / f"{name}.pddl" for name in ("domain", "two", "three", "four"))
    policy = relplan.train(domain, examples, steps=120_000)
    found = relplan.plan(policy, relplan.load(domain, FERRY / "forty.pddl"), horizon=5 * 40)
    assert found.solved


def test_free_actions_do_not_tempt_it_from_a_dear_plan(tmp_path):
    text = (FERRY / "domain.pddl").read_text("utf-8")
    text = text.replace("(moored ?there))", "(moored ?there) (increase (total-cost) 30))")
    text = text.replace("(:action sail", "(:functions (total-cost)) (:action sail")
    (domain := tmp_path / "domain.pddl").write_text(text, "utf-8")
    examples = FERRY / "two.pddl", FERRY / "three.pddl"
    policy = relplan.train(domain, examples, sizes="2,3", steps=20_000, settings=QUICK)
    mdp = relplan.load(domain, FERRY / "four.pddl")
    for options in {}, {"rollouts": 50}:
        result = relplan.evaluate(policy, mdp, 1, **options)
        assert result.solved == 1
        assert result.mean in range(-30 * 8, -30 * 3, 30)


def test_a_users_feature_is_kept_even_if_useless():
    useless = "forall inverse(CONNECTED).(running or not running)"
    settings = {"room": 3, **QUICK}
    policy = relplan.train("sysadmin", sizes="4", steps=3000, features=[useless], settings=settings)
    assert parse_feature(useless, policy.vocabulary) in policy.features
    assert len(policy.features) < 15


def test_the_log_says_why_each_stage_ended(courier):
    stages = courier.history.stages
    assert [int(stage.size) for stage in stages] == sorted({int(stage.size) for stage in stages})
    assert stages[-1].reason == "the budget was spent"
    assert all("stopped rising" in s.reason or "share" in s.reason for s in stages[:-1])
    assert all(point.validation is not None for point in courier.history.curve)


def test_validation_is_on_larger_instances_than_any_stage():
    stages = Stages(instance_source("sysadmin"), None)
    assert stages.beyond > max(stages.sizes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rooms": 3}, "room"),
        ({"room": 0}, "whole number"),
        ({"without": "counts"}, "list of names"),
        ({"without": ["count"]}, "counts"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(relplan.RelplanError, match=message):
        relplan.train("sysadmin", steps=100, settings=settings)


def test_lookahead_mends_a_chooser_that_knows_nothing(sysadmin):
    blank = replace(sysadmin.chooser, network=sysadmin.chooser.network.copy())
    blank.network.weights[:] = 0
    policy, mdp = (
        type(sysadmin)(blank, sysadmin.critic, sysadmin.provenance),
        relplan.load("sysadmin", 1),
    )
    assert relplan.evaluate(policy, mdp, 20).mean < 200
    assert relplan.evaluate(policy, mdp, 8, rollouts=100).mean > 290


def test_lookahead_never_steps_with_the_episodes_own_noise(sysadmin, monkeypatch):
    mdp, streams = relplan.load("sysadmin", 1), set()
    step = mdp.step

    def watched(states, *others):
        streams.update(states.streams.tolist())
        return step(states, *others)

    monkeypatch.setattr(mdp, "step", watched)
    states = mdp.reset(3)
    before = states.copy()
    sysadmin.thinking(rollouts=100).actor(mdp)(states)
    assert len(streams) > 10
    assert streams.isdisjoint(states.streams.tolist())
    np.testing.assert_array_equal(states.flags, before.flags)


def test_lookahead_takes_legal_sets_of_actions_and_repeats_when_counted():
    name = "Elevators_MDP_ippc2014"
    policy = relplan.train(name, [2], sizes="3", steps=300, settings={"select": False})
    mdp = relplan.load(name, 2)
    for budget in {"think": 0.001}, {"rollouts": 1}, {"rollouts": 60}:
        result = relplan.evaluate(policy, mdp, 2, **budget)
        assert result.steps == 80
    assert relplan.evaluate(policy, mdp, 2, rollouts=60).mean == result.mean


def test_the_teacher_has_exact_discounted_values():
    mdp = RelationalMDP(instance_source("gripper").draw((3, 2, 2), 0))
    steps = -relplan.solve(mdp).value
    assert teacher_of(mdp)(mdp.reset(1))[0] == pytest.approx(-(1 - 0.99**steps) / 0.01, abs=1e-3)
    assert teacher_of(RelationalMDP(instance_source("gripper").draw((20,), 0))) is None


def test_the_teacher_leads_to_a_goal_that_exploring_never_meets(tmp_path):
    (domain := tmp_path / "vault.pddl").write_text(VAULT, "utf-8")
    problem = relplan.generate(domain, [30], generator=vault, out=tmp_path / "large").files[0]
    for teacher in True, False:
        settings = {"teacher": teacher, **QUICK}
        policy = relplan.train(domain, generator=vault, sizes="14", steps=8000, settings=settings)
        assert relplan.evaluate(policy, relplan.load(domain, problem), 1).solved == teacher


def test_idling_is_told_from_acting():
    name = "TriangleTireworld_MDP_ippc2014"
    mdp = relplan.load(name, 1)
    chooser = relplan.train(name, [1], sizes="6", steps=100, settings={"select": False}).scorer(mdp)
    start = mdp.reset(1)
    scored = chooser.encoder.kinds != UNSCORED
    useful = np.flatnonzero(scored & ~futile_choices(chooser, start)[:, 0])
    names = [mdp.choice_name(choice) for choice in useful]
    assert names == ["noop", "move-car(la1a1, la1a2)", "move-car(la1a1, la2a1)"]

    before, sets = mdp.reset(40), np.array([[NOTHING] + [useful[1]] * 39], np.int32)
    after = before.copy()
    stalls, worths = stalling(mdp, before, sets, after, mdp.step(after, Actions(sets)))
    assert stalls.tolist() == [0]
    np.testing.assert_allclose(worths, -(1 - 0.99**40) / 0.01)

    # That road leads to a place with no spare, so a flat tyre there is for good.
    flat = ~after.flags[mdp.structure.state["not-flattire"].first_row]
    over, returns = settled(chooser, after)
    assert flat.any()
    assert over[flat].all()
    np.testing.assert_allclose(returns[flat], -(1 - 0.99**39) / 0.01)


def test_inputs_stay_bounded_and_in_order(courier):
    distance = parse_feature("distance(ROAD, parcel)", courier.vocabulary)
    assert distance.kind is ValueKind.DISTANCE
    scales = fit_scales([distance], [np.arange(4, dtype=np.float32).reshape(1, 4, 1)])
    values = np.array([0, 1, 5, 100, 5000, np.inf], np.float32).reshape(1, -1, 1)
    inputs = scaled(values, scales)[:, 0]
    assert (np.diff(inputs) > 0).all()
    assert np.abs(inputs).max() < 9


def test_a_stored_critic_always_opens():
    policy, mdp = relplan.load_policy(STORED), relplan.load("sysadmin", 1)
    assert policy.valuer(mdp)(mdp.reset(1))[0] == pytest.approx(291.8, abs=0.1)
