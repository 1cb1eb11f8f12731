"""The Gymnasium contract, on every kind of action and observation."""

import copy
import functools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import flatten
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

from relplan.diagnostics import RelplanError
from relplan.mdp.flat import flattened
from relplan.mdp.rollouts import NoopPolicy, measure
from relplan.problems.environments import make_env, make_vec
from relplan.problems.relational import load
from tests.compiler.acting import AMOUNTS, MODES, SWITCHES, constrained

pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")

LIT = "forall_{?x : item} [pick(?x) => lit(?x) ^ exists_{?y : item} [NEXT(?x, ?y)]]"
PROBLEMS = {
    "discrete": lambda: load("sysadmin", 1),
    "hidden": lambda: load("SysAdmin_POMDP_ippc2011", 1),
    "demanding": lambda: constrained(SWITCHES, LIT, "drop(a) | drop(b) | pick(a)", limit=1),
    "mixed": lambda: constrained(SWITCHES + MODES + AMOUNTS, LIT, "count >= 1", "count <= stock"),
    "ending": lambda: load("CartPole_Discrete_gym"),
}


@functools.cache
def problem(name):
    return PROBLEMS[name]()


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_checker_passes(name):
    check_env(make_env(problem(name)))


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_vector_is_its_environments_side_by_side(name):
    envs, env = make_vec(problem(name), num_envs=3, masks=True), make_env(problem(name), masks=True)
    assert envs.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    envs.action_space.seed(0)
    envs.reset(seed=4)
    env.reset(seed=4)
    for _ in range(5):
        actions = envs.action_space.sample()
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        assert observations in envs.observation_space
        observation, *results, info = env.step(next(iterate(envs.action_space, actions)))
        assert data_equivalence(observation, next(iterate(envs.observation_space, observations)))
        assert results == [rewards[0], terminated[0], truncated[0]]
        assert info["illegal_action"] == infos["illegal_action"][0]
        mask, masks = info["action_mask"], infos["action_mask"]
        first = {key: masks[key][0] for key in mask} if isinstance(mask, dict) else masks[0]
        assert data_equivalence(mask, first)


def test_seeded_episodes_are_those_that_evaluate_plays():
    env, returns = make_env("sysadmin", 1), []
    for seed in 3, None, None:
        env.reset(seed=seed)
        steps = [env.step(0) for _ in range(40)]
        assert [step[2:4] for step in steps] == [(False, False)] * 39 + [(False, True)]
        returns.append(sum(step[1] for step in steps))
    assert returns == measure(NoopPolicy(), env.mdp, 3, seed=3).returns.tolist()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_the_step_after_the_last_starts_anew():
    envs = make_vec(problem("ending"), num_envs=2)
    start, _ = envs.reset(seed=0)
    push = {"force-side": np.ones((2, 1), int)}
    while not (last := envs.step(push))[2].any():
        pass
    assert last[2].all() and not last[3].any()
    observations, rewards, terminated, truncated, _ = envs.step(push)
    assert data_equivalence(observations, start)
    assert not (rewards.any() or terminated.any() or truncated.any())


def test_masks_say_what_is_replaced_or_refused():
    env, strict = make_env(problem("demanding")), make_env(problem("demanding"), on_illegal="raise")
    mask = env.reset(seed=0)[1]["action_mask"]
    assert [*map(env.mdp.choice_name, mask.nonzero()[0])] == ["pick(a)", "drop(a)", "drop(b)"]
    assert mask[env.action_space.sample(env.action_masks())]
    for action, is_legal in enumerate(mask):
        env.reset(seed=0)
        assert env.step(action)[4]["illegal_action"] == (not is_legal)
    strict.reset(seed=0)
    with pytest.raises(RelplanError, match="precondition is broken"):
        strict.step(0)
    for wrong in -1, 99, 0.5, "drop(a)", [1, 2]:
        with pytest.raises(RelplanError, match="action"):
            strict.step(wrong)


def test_dict_actions_have_bounds_masks_and_messages():
    env = make_env(problem("mixed"), on_illegal="raise")
    masks = env.reset(seed=0)[1]["action_mask"]
    assert masks["pick"].tolist() == [1, 0, 0, 0] and masks["mode"].tolist() == [[1, 1, 1]]
    assert env.action_masks({"drop": [0, 1, 0, 0]})["drop"].tolist() == [1, 0, 1, 1]
    assert env.action_space["count"].low == 1 and not env.action_space["count"].bounded_above
    for action, message in (
        ({"pick": [0, 0, 0, 1]}, r"broken by pick\(d\)"),
        ({"pick": [0, 0, 0, 2]}, "from 0 to 1"),
        ({"pick": [0, 1]}, r"shape \(4,\)"),
        ({"pik": [0]}, "did you mean 'pick'"),
        ({"count": 9}, "the action was count = 9"),
    ):
        with pytest.raises(RelplanError, match=message):
            env.step(action)
    taken, replaced = env.view.actions({"count": 9, "drop": [1, 0, 0, 0]}, env.states, True, False)
    assert replaced and env.mdp.names.action(taken) == {"drop(a)": True, "count": 4}


def test_observations_hide_the_state_and_never_change():
    env = make_env(problem("hidden"))
    first, _ = env.reset(seed=0)
    assert [*first] == ["running-obs"] and not first["running-obs"].any()
    second = env.step(0)[0]
    assert second["running-obs"].any() and not first["running-obs"].any()
    assert not np.shares_memory(second["running-obs"], env.states.flags)


@pytest.mark.parametrize("make", [make_env, make_vec])
def test_a_copy_goes_on_alike(make):
    env = make(problem("mixed"))
    env.reset(seed=1)
    action = env.action_space.sample()
    env.step(action)
    copies = pickle.loads(pickle.dumps(env)), copy.deepcopy(env)
    expected = env.step(action)
    assert all(data_equivalence(each.step(action), expected) for each in copies)
    env.close()


@pytest.mark.filterwarnings("ignore:.*unwrapped")
@pytest.mark.parametrize("name", ["discrete", "switches", "mixed"])
def test_a_flat_environment_takes_the_same_steps(name):
    mdp = constrained(SWITCHES + MODES, LIT) if name == "switches" else problem(name)
    env, flat = make_env(mdp), flattened(make_env(mdp))
    kind = {"discrete": "Discrete", "switches": "MultiDiscrete", "mixed": "Box"}[name]
    assert type(flat.action_space).__name__ == kind
    env.reset(seed=1)
    flat.reset(seed=1)
    env.action_space.seed(0)
    for _ in range(5):
        action = entries = env.action_space.sample()
        if isinstance(action, dict):
            entries = np.concatenate([values.ravel() for values in action.values()])
        (observation, *results), (vector, *flat_results) = env.step(action), flat.step(entries)
        assert data_equivalence(results, flat_results)
        assert vector.tolist() == flatten(env.observation_space, observation).tolist()
