"""What every MDP promises, on navigation and on RDDL alike."""

from collections import Counter

import numpy as np
import pytest

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import NOTHING, Actions, TooManyOutcomesError
from relplan.mdp.optimum import OptimalPolicy, solve
from relplan.mdp.rollouts import measure
from relplan.problems.grid import Grid
from relplan.problems.navigation import ContinuousNavigation, GridNavigation
from relplan.problems.relational import load
from relplan.problems.world import read_world
from tests.mdp.small_problems import lamps, network

ROOM = """
size = [2, 1]
step = 0.2
noise = 0.1
horizon = 30
walls = [[0.93, 0, 0.93, 0.6]]
tasks = [{ start = "a", goal = "b" }]
zones = { a = { at = [0.7, 0.2], radius = 0.2 }, b = { at = [1.3, 0.7], radius = 0.25 } }
"""
DISCRETE = ["grid", "sysadmin", "lamps"]
only_discrete = pytest.mark.parametrize("mdp", DISCRETE, indirect=True)


@pytest.fixture(scope="module", params=[*DISCRETE, "continuous"])
def mdp(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    if request.param == "sysadmin":
        return load("sysadmin", network(folder, "chain", [(0, 1), (1, 2), (2, 3)]))
    if request.param == "lamps":
        return load(lamps(folder))
    (folder / "room.toml").write_text(ROOM)
    world = read_world(folder / "room.toml")
    if request.param == "grid":
        return GridNavigation(Grid(world), world.tasks[0])
    return ContinuousNavigation(world, world.tasks[0])


def wander(mdp, states, steps):
    return sum(mdp.step(states, mdp.random_actions(states)) for _ in range(steps))


def keys(states):
    """Where an episode ended does not matter."""
    return [
        None if done else (flags.tobytes(), numbers.tobytes())
        for flags, numbers, done in zip(states.flags.T, states.numbers.T, states.done, strict=True)
    ]


def assert_frequencies(samples, outcomes):
    expected = Counter()
    for key, probability in zip(keys(outcomes.states), outcomes.probabilities, strict=True):
        expected[key] += probability
    counts = Counter(keys(samples))
    assert set(counts) <= set(expected)
    assert sum(expected.values()) == pytest.approx(1)
    for key, odds in expected.items():
        assert abs(counts[key] / len(samples) - odds) <= 5 * np.sqrt(odds / len(samples)) + 1e-3


def test_an_episode_depends_on_its_seed_and_number_alone(mdp):
    many, few, other = mdp.reset(40, 7), mdp.reset(3, 7, first_episode=20), mdp.reset(40, 8)
    rewards = wander(mdp, many, 4)
    assert np.array_equal(rewards[20:23], wander(mdp, few, 4))
    assert keys(many)[20:23] == keys(few)
    wander(mdp, other, 4)
    assert keys(other) != keys(many)
    assert all(array.flags.c_contiguous for array in (many.flags, many.numbers))


def test_done_episodes_stay_and_earn_nothing(mdp):
    states = mdp.reset(6)
    actions = mdp.random_actions(states)
    states.done[:3] = True
    before = states.copy()
    assert not mdp.step(states, actions)[:3].any()
    assert np.array_equal(states.flags[:, :3], before.flags[:, :3])
    assert np.array_equal(states.numbers[:, :3], before.numbers[:, :3])
    assert states.steps.tolist() == [0, 0, 0, 1, 1, 1]


def test_random_actions_are_legal_and_too_many_choices_are_refused(mdp):
    states = mdp.reset(50)
    assert mdp.legal(states).shape == (mdp.choice_count, 50)
    assert mdp.legal(states, mdp.random_actions(states).choices)[NOTHING].all()
    assert len({mdp.choice_name(choice) for choice in range(mdp.choice_count)}) == mdp.choice_count
    too_many = np.arange(1, mdp.max_choices + 2, dtype=np.int32)[:, None]
    with pytest.raises(RelplanError):
        mdp.step(mdp.reset(1), Actions(too_many))


@only_discrete
def test_samples_follow_the_exact_distributions(mdp):
    assert_frequencies(mdp.reset(4000), mdp.starts())
    states = mdp.reset(6, 1)
    wander(mdp, states, 1)
    choices = mdp.random_actions(states).choices
    for episode in range(len(states)):
        outcomes = mdp.successors(states.take([episode]), Actions(choices[:, [episode]]), 1000)
        copies = states.take(np.full(4000, episode))
        copies.streams[:] = mdp.reset(4000, 2).streams
        rewards = mdp.step(copies, Actions(choices.take(np.full(4000, episode), axis=1)))
        assert_frequencies(copies, outcomes)
        assert rewards.mean() == pytest.approx(outcomes.probabilities @ outcomes.rewards, abs=0.04)


@only_discrete
def test_outcomes_past_the_limit_are_refused(mdp):
    states = mdp.reset(20)
    with pytest.raises(TooManyOutcomesError):
        mdp.successors(states, mdp.random_actions(states), 20)


@only_discrete
def test_the_optimal_policy_earns_the_solved_value(mdp):
    played = measure(OptimalPolicy(), mdp, 1500)
    assert played.mean == pytest.approx(solve(mdp).value, abs=2 * played.ci95)
