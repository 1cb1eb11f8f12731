"""Facts, actions and expressions by name, and pyRDDLGym's dicts."""

import numpy as np
import pyRDDLGym
import pytest
from pyRDDLGym.core.policy import BaseAgent

from relplan.diagnostics import RelplanError
from relplan.domains.catalog import domain_path, numbered_instances
from relplan.mdp.rollouts import RandomPolicy
from relplan.problems.agent import Agent, GroundDicts
from relplan.problems.relational import load
from tests.compiler.acting import AMOUNTS, MODES, SWITCHES, constrained


@pytest.fixture(scope="module")
def mdp():
    return constrained(SWITCHES + MODES + AMOUNTS)


def test_facts_are_read_and_set(mdp):
    names, states = mdp.names, mdp.reset(2)
    assert names.facts(states, defaults=False) == {"lit(a)": True}
    assert [names.fact(states, n) for n in ("COST(c)", "COST( d )", "gear")] == [3, 1, "@slow"]
    before = states.copy()
    names.set_facts(states, "~lit(a), lit(c) gear = off; stock = 2.5", episodes=1)
    assert names.changes(before, states, 0) == {}
    changed = {"lit(a)": False, "lit(c)": True, "stock": 2.5, "gear": "@off"}
    assert names.changes(before, states, 1) == changed
    names.set_facts(states, changed)
    assert names.facts(states, 0) == names.facts(states, 1)
    assert mdp.step(states, names.actions(batch=2)).tolist() == [2.5, 2.5]


def test_actions_go_to_names_and_back(mdp):
    drawn, dicts = mdp.random_actions(mdp.reset(30)), GroundDicts(mdp)
    for episode in range(30):
        named = mdp.names.action(drawn, episode)
        for again in mdp.names.actions(named), dicts.actions(dicts.action(drawn, episode)):
            assert {0, *again.choices[:, 0]} == {0, *drawn.choices[:, episode]}
            np.testing.assert_array_equal(again.amounts[:, 0], drawn.amounts[:, episode])
    for choice in range(mdp.choice_count):
        assert mdp.names.actions(mdp.choice_name(choice)).choices.tolist() == [[choice]]


def test_expressions_have_typed_values(mdp):
    states, value = mdp.reset(1), mdp.names.value
    states.done[:] = True
    assert value(states, "sum_{?x : item} [COST(?x) * ~lit(?x)]") == 6.0
    assert value(states, "argmax_{?x : item} [COST(?x)]") == "c"
    assert value(states, "pour(b) > 1 ^ keep", mdp.names.actions("pour(b) = 2")) is True


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lid(a)", "did you mean 'lit'"),
        ("lit(e)", "there is no item 'e'"),
        ("lit(a, b)", "takes 1 argument, not 2"),
        ("lit(b), stock", "stock needs a value"),
        ("lit(b), gear = 3", "gear must be"),
        ("stock = nan", "stock must be"),
        ("COST(a) = 1", "declared as non-fluent"),
        ("lit(b), ~lit(b)", "two values"),
        ("lit(b", "cannot read"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(mdp, text, message):
    states = mdp.reset(1)
    with pytest.raises(RelplanError, match=message):
        mdp.names.set_facts(states, text)
    assert mdp.names.changes(mdp.reset(1), states) == {}


class Watcher:
    """A random policy that notes what it is shown."""

    def actor(self, mdp):
        self.seen = []

        def act(states):
            self.seen.append((int(states.steps[0]), GroundDicts(mdp).observation(states)))
            return mdp.random_actions(states)

        return act


def their_env(domain):
    files = domain_path(domain), next(iter(numbered_instances(domain).values()))
    return pyRDDLGym.make(*map(str, files), enforce_action_constraints=True)


@pytest.mark.parametrize("domain", ["Tetris_arcade", "MarsRover_ippc2023"])
def test_the_agent_sees_what_pyrddlgym_shows(domain):
    env, watcher = their_env(domain), Watcher()
    agent = Agent(watcher, load(domain))
    for _ in range(2):
        agent.reset()
        observation, _ = env.reset(seed=0)
        for step in range(3):
            action = agent.sample_action(observation)
            assert watcher.seen[-1] == (step, observation)
            observation = env.step(action)[0]
    with pytest.raises(RelplanError, match="the observation has no"):
        agent.sample_action({})


def test_the_agent_plays_pyrddlgyms_own_loop_with_hidden_state():
    domain = "SysAdmin_POMDP_ippc2011"
    agent = Agent(RandomPolicy(), load(domain))
    assert 100 < BaseAgent.evaluate(agent, their_env(domain), episodes=3, seed=0)["mean"] < 400
