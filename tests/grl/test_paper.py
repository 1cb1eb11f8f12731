"""The published method: its network against torch, its table against exact values, its inputs."""

import os
import subprocess
import sys

import numpy as np
import pytest

from relplan.diagnostics import RelplanError
from relplan.dl.parser import parse_feature
from relplan.dl.program import Program
from relplan.generators.curriculum import instance_source
from relplan.grl.paper import network
from relplan.grl.paper.encoding import input_width
from relplan.grl.paper.learner import PaperLearner
from relplan.grl.paper.policy import PaperPolicy
from relplan.grl.paper.qlearning import QLearning, Student
from relplan.grl.paper.settings import Settings
from relplan.grl.policy import Provenance
from relplan.grl.training import train
from relplan.mdp.rollouts import RandomPolicy, measure
from relplan.problems.relational import RelationalMDP, load

# Lighting a lamp earns its worth at every later step, and two may be lit at once.
LAMPS = """
domain lamps {
    types { lamp : object; };
    pvariables {
        WORTH(lamp) : { non-fluent, real, default = 1 };
        lit(lamp) : { state-fluent, bool, default = false };
        light(lamp) : { action-fluent, bool, default = false };
    };
    cpfs { lit'(?l) = lit(?l) | light(?l); };
    reward = sum_{?l : lamp} [WORTH(?l) * lit(?l)];
}
non-fluents worths {
    domain = lamps;
    objects { lamp : {a, b, c}; };
    non-fluents { WORTH(b) = 2; WORTH(c) = 4; };
}
instance three {
    domain = lamps; non-fluents = worths;
    max-nondef-actions = 2; horizon = 4; discount = 1;
}
"""


def test_fitting_agrees_with_torch():
    import torch

    rng, width = np.random.default_rng(0), 21
    inputs = rng.integers(0, 3, (200, width)).astype(np.float32)
    targets = rng.normal(5, 3, 200).astype(np.float32)
    ours = network.initial_parameters(width, rng)
    start, layers = ours.copy(), []
    for depth in range(4):
        weights, biases = network.layer(ours, width, depth)
        linear = torch.nn.Linear(*weights.shape)
        linear.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(biases)})
        layers += [linear, torch.nn.ReLU()]
    theirs = torch.nn.Sequential(*layers[:-1])
    assert [layer.out_features for layer in theirs[::2]] == [64, 64, 64, 1]

    optimiser, moments = torch.optim.Adam(theirs.parameters()), np.zeros((2, len(ours)), np.float32)
    for updates in (0, 25):
        minibatches = rng.integers(200, size=(25, 32))
        network.fit(ours, moments, updates, inputs, targets, minibatches)
        for rows in minibatches:
            optimiser.zero_grad()
            outputs = theirs(torch.tensor(inputs[rows]))[:, 0]
            torch.nn.functional.mse_loss(outputs, torch.tensor(targets[rows])).backward()
            optimiser.step()
    expected = np.concatenate([each.detach().numpy().T.ravel() for each in theirs.parameters()])
    assert np.abs(ours - start).max() > 0.03
    np.testing.assert_allclose(ours, expected, atol=2e-5)
    outputs = theirs(torch.tensor(inputs))[:, 0].detach()
    np.testing.assert_allclose(network.predict(ours, inputs), outputs, rtol=1e-4)


def bound(mdp, *texts):
    vocabulary = mdp.structure.vocabulary
    features = tuple(parse_feature(text, vocabulary) for text in texts)
    width = input_width(Program(features, vocabulary))
    parameters = network.initial_parameters(width, np.random.default_rng(0))
    return PaperPolicy(vocabulary, features, Provenance("", {}), parameters)


def inputs_by_name(mdp, *texts):
    scorer, state = bound(mdp, *texts).scorer(mdp), mdp.reset(1)
    choices = np.flatnonzero(mdp.legal(state))
    stacked = scorer.encoder.stack(scorer.evaluator(state))
    rows = scorer.encoder.inputs(stacked, np.zeros_like(choices), choices).tolist()
    return dict(zip(map(mdp.choice_name, choices), rows, strict=True))


def test_an_input_is_the_features_the_arguments_bits_and_the_name():
    mdp = load("wildfire", 1)  # (x1, y3) burns, and (x2, y2) is one of three targets
    rows = inputs_by_name(mdp, "count(TARGET)", "count(burning)", "burning", "TARGET")
    assert rows[mdp.choice_name(0)] == [3, 1, 0, 0, 1, 0, 0]
    assert rows["cut-out(x1, y3)"] == [3, 1, 1, 0, 0, 1, 0]
    assert rows["put-out(x2, y2)"] == [3, 1, 0, 1, 0, 0, 1]


def test_each_argument_has_its_own_bits():
    mdp = load("TriangleTireworld_MDP_ippc2014", 1)
    rows = inputs_by_name(mdp, "vehicle-at", "spare-in")
    assert rows["move-car(la1a1, la2a1)"][:4] == [1, 0, 0, 1]
    assert rows["move-car(la1a1, la1a2)"][:4] == [1, 0, 0, 0]
    assert rows["changetire"][:4] == [0, 0, 0, 0]


def test_scores_do_not_depend_on_the_batch():
    mdp = load("sysadmin", 3)
    scorer = bound(mdp, "running", "count(running)").scorer(mdp)
    states = mdp.reset(70)
    for _ in range(5):
        mdp.step(states, mdp.random_actions(states))
    together = scorer(states, None, mdp.legal(states))
    for episode in (0, 12, 69):
        one = states.take(np.array([episode]))
        np.testing.assert_array_equal(scorer(one, None, mdp.legal(one))[:, 0], together[:, episode])


@pytest.fixture
def lamps(tmp_path):
    (tmp_path / "lamps.rddl").write_text(LAMPS)
    return load(tmp_path / "lamps.rddl")


def q_learning(mdp, **settings):
    policy = bound(mdp, "lit", "WORTH", "count(lit)", "count(chosen[light])")
    student = Student(policy.parameters, np.zeros((2, len(policy.parameters)), np.float32))
    rng = np.random.default_rng(0)
    return QLearning(mdp, policy.program, student, Settings(**settings), rng), policy, student


def test_the_table_starts_from_the_network(lamps):
    learning, policy, _ = q_learning(lamps, gamma=0.5, alpha=1)
    start = lamps.reset(1)
    scores = policy.scorer(lamps)(start, None, lamps.legal(start))[:, 0].tolist()
    assert learning.values(start) == dict(enumerate(scores))
    policy.parameters[-1] += 1
    assert learning.values(start) == dict(enumerate(scores))


def test_the_table_reaches_the_exact_values_with_two_actions_a_step(lamps):
    learning, policy, student = q_learning(lamps, gamma=0.5, alpha=1, epsilon=1)
    for _ in range(800):
        learning.episode(lamps.reset(1), 40)
    # The first step earns 0, the second what the first lit, and each later one 7.
    later = 7 * 0.25 / (1 - 0.5)
    exact = {"light(a)": 5 / 2 + later, "light(b)": 6 / 2 + later, "light(c)": 6 / 2 + later}
    exact[lamps.choice_name(0)] = (6 / 2 + later) / 2
    start = lamps.reset(1)
    found = {lamps.choice_name(choice): value for choice, value in learning.values(start).items()}
    assert found == pytest.approx(exact, abs=1e-3)
    assert student.updates == 25 * (learning.stored()["table.updates"][0] // 32)
    scores = policy.scorer(lamps)(start, None, lamps.legal(start))[:, 0]
    assert scores == pytest.approx([exact[lamps.choice_name(c)] for c in range(4)], abs=0.5)


@pytest.mark.parametrize(
    ("domain", "examples", "sizes", "gamma", "alpha"),
    [
        ("SysAdmin_MDP_ippc2011", (), ["3", "4", "6"], 0.9, 0.05),
        ("game-of-life", (), ["2x2", "3x3", "4x4"], 0.9, 0.05),
        ("academic-advising", (), ["2x2x2", "3x3x3", "4x4x4"], 1, 0.3),
        ("wildfire", (), ["2x2", "3x3", "4x4"], 1, 0.3),
        ("Navigation_MDP_ippc2011", 1, None, 1, 0.3),
    ],
)
def test_stages_follow_the_papers_table(monkeypatch, domain, examples, sizes, gamma, alpha):
    learners, advance = set(), PaperLearner.advance
    monkeypatch.setattr(PaperLearner, "advance", lambda self: (learners.add(self), advance(self)))
    policy = train(domain, examples, method="paper", settings={"episodes": 2})
    (learner,) = learners
    assert (learner.settings.gamma, learner.settings.alpha) == (gamma, alpha)
    assert not any("pool" in note for note in policy.history.notes)
    if sizes:
        assert [(stage.size, stage.steps) for stage in policy.history.stages] == [
            (size, 80) for size in sizes
        ]


def test_it_learns_what_carries_over_to_a_larger_network():
    hasty = {"episodes": 200, "alpha": 0.2, "epsilon": 0.5}
    policy, mdp = (
        train("sysadmin", method="paper", sizes="3,4", settings=hasty),
        load("sysadmin", 3),
    )
    assert measure(policy, mdp).mean > measure(RandomPolicy(), mdp).mean + 60


def test_it_learns_in_pddl():
    policy = train("gripper", method="paper", sizes="1", steps=4000)
    assert measure(policy, RelationalMDP(instance_source("gripper").draw((1,), 5)), 1).solved == 1


def test_users_features_reach_the_network():
    own = ["#CONNECTED.running", "distance(CONNECTED, not running)", "exactly 2 CONNECTED.running"]
    policy = train("sysadmin", method="paper", sizes="3", steps=200, features=own)
    assert {*own, f"count({own[2]})"} <= {str(feature) for feature in policy.features}
    assert np.isfinite(policy.parameters).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epsilom": 0.1}, "did you mean 'epsilon'"),
        ({"gamma": 2}, "from 0 to 1"),
        ({"episodes": 2.5}, "whole number"),
        ({"replay": True}, "whole number"),
        ({"alpha": "fast"}, "not 'fast'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(RelplanError, match=message):
        train("sysadmin", method="paper", sizes="3", settings=settings)


def test_the_run_that_compiles_rounds_as_later_ones_do(tmp_path):
    code = """
import numpy as np
from relplan.grl.paper import network
rng = np.random.default_rng(0)
parameters, inputs = network.initial_parameters(50, rng), rng.random((100, 50), np.float32)
moments, minibatches = np.zeros((2, len(parameters)), np.float32), rng.integers(100, size=(200, 32))
network.fit(parameters, moments, 0, inputs, inputs.sum(axis=1), minibatches)
print(parameters.tolist())
"""
    variables = os.environ | {"RELPLAN_CACHE": str(tmp_path)}
    first, again = (
        subprocess.check_output([sys.executable, "-c", code], env=variables) for _ in "ab"
    )
    assert first == again


def test_it_needs_no_torch():
    code = """
import sys
from relplan.grl.training import train
policy = train("sysadmin", method="paper", sizes="3", steps=100)
from relplan.explain.evaluation import evaluate
from relplan.problems.relational import load
evaluate(policy, load("sysadmin", 1), 2)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
