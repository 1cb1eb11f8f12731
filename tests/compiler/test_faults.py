"""Run-time faults name the line, the ground fluent, the step and the value."""

import numpy as np
import pytest

from relplan.compiler.routine import SimulationError
from relplan.diagnostics import RelplanError
from relplan.mdp.interface import Actions
from tests.compiler.small import declare, idle, small_mdp, stepped, values

# Each is harmless while `x` is 1, and faulty at the given value.
FAULTS = [
    ("Bernoulli(x(?i))", 1.5, "Bernoulli's probability is 1.5, and must be from 0 to 1"),
    ("Bernoulli(0.25 * k(?i))", 5, "Bernoulli's probability is 1.25"),
    ("Bernoulli(1 / (3 - k(?i)))", 3, "1 is divided by zero"),
    ("mod[7, k(?i)]", 0, "7 is divided by zero"),
    ("sum_{?j : item} 4 / (x(?i) + (?j ~= $c))", 0, "4 is divided by zero, in out'(b) with ?j = c"),
    ("sqrt[x(?i)]", -4, "sqrt is not defined at -4"),
    ("Normal(0, x(?i))", -1, "Normal's variance is -1"),
    ("Uniform(0, x(?i))", -1, "Uniform's upper bound is -1"),
    ("Poisson(x(?i))", np.inf, "Poisson's rate is inf"),
    ("Discrete(hue, @red : x(?i) - 0.5, @sky : 0.5) == @red", 2, "weights sum to 2, not to 1"),
    ("Discrete(hue, @red : x(?i), @sky : 1 - x(?i)) == @red", 3, "a weight is -2"),
    ("min[x(?i) - x(?i), 3]", np.inf, "not a number"),
]


@pytest.fixture(scope="module")
def mdp():
    """Line 4 + n has the nth fault, in a branch that is taken where `mode` is n."""
    branches = "\n".join(
        f"if (mode == {n}) then ({body}) else" for n, (body, *_) in enumerate(FAULTS)
    )
    return small_mdp(
        declare("state", "real", "x(item)", "out(item)", default="1.0")
        + declare("state", "int", "k(item)", "mode", default="1"),
        f"out'(?i) = {branches} 0; x'(?i) = x(?i); k'(?i) = k(?i); mode' = mode;",
        "if (mode < 0) then x($a) - x($a) else 0",
        types="hue : {@red, @sky};",
    )


def primed_to_fail(mdp, number):
    """Episode 37 has taken two good steps, and has a bad value at `b`."""
    states = mdp.reset(40)
    values(mdp, states, "mode")[:] = number
    for _ in range(2):
        mdp.step(states, idle(states))
    values(mdp, states, "x")[1, 37] = values(mdp, states, "k")[1, 37] = FAULTS[number][1]
    return states


@pytest.mark.parametrize("number", range(len(FAULTS)), ids=[body for body, *_ in FAULTS])
def test_fault_is_located(mdp, number):
    states = primed_to_fail(mdp, number)
    with pytest.raises(SimulationError) as caught:
        mdp.step(states, idle(states))
    (fault,) = caught.value.diagnostics
    assert FAULTS[number][2] in fault.message
    assert "in out'(b)" in fault.message and fault.message.endswith("at step 3")
    assert fault.at.line == 4 + number * ("not a number" not in fault.message)
    assert caught.value.episode == 37


@pytest.mark.parametrize("number", range(len(FAULTS)))
def test_no_fault_in_a_branch_not_taken_or_an_ended_episode(mdp, number):
    states = primed_to_fail(mdp, number)
    ended = states.copy()
    values(mdp, states, "mode")[:, 37] = len(FAULTS)
    mdp.step(states, idle(states))
    assert not values(mdp, states, "out")[:, 37].any()

    ended.done[37] = True
    before = ended.copy()
    mdp.step(ended, idle(ended))
    np.testing.assert_array_equal(ended.numbers[:, 37], before.numbers[:, 37])
    assert ended.steps[36:39].tolist() == [3, 2, 3]


def test_nan_does_not_become_a_reward(mdp):
    states = mdp.reset(1)
    values(mdp, states, "mode")[:], values(mdp, states, "x")[:] = -1, np.inf
    with pytest.raises(SimulationError, match=r"not a number.*in the reward, at step 1"):
        mdp.step(states, idle(states))


def test_broken_invariant_names_its_objects():
    mdp = small_mdp(
        declare("state", "int", "n(item)"),
        "n'(?i) = n(?i) + (?i == $c);",
        blocks="state-invariants { forall_{?i : item} n(?i) < 2; };",
    )
    with pytest.raises(SimulationError, match=r"invariant is broken.*\?i = c, at step 2") as caught:
        stepped(mdp, steps=2)
    assert caught.value.diagnostics[0].hint == "it reads n(c) = 2"


def test_broken_invariant_shows_what_a_sum_reads():
    mdp = small_mdp(
        declare("state", "int", "n(item)") + "TOP : {non-fluent, real, default = 1.5};",
        "n'(?i) = n(?i) + (?i ~= $b);",
        blocks="state-invariants { (sum_{?i : item} n(?i)) < TOP; };",
    )
    with pytest.raises(SimulationError, match=r"it reads n\(a\) = 1, n\(c\) = 1, TOP = 1.5$"):
        stepped(mdp)


@pytest.mark.parametrize("choices", [[[2, 0]], [[0, -1]], [[0, 0, 0]], [0, 0]])
def test_bad_choices_are_refused(mdp, choices):
    with pytest.raises(RelplanError, match="choices must"):
        mdp.step(mdp.reset(2), Actions(np.array(choices)), check=False)


MANY = f"item : {{{', '.join(f'o{number}' for number in range(2100))}}};"


@pytest.mark.parametrize(
    ("fluent", "cpf", "reward", "cause"),
    [
        ("n(item, item, item)", "n'(?x, ?y, ?z) = 0;", "0", "ground fluents"),
        ("n(item, item)", "n'(?x, ?y) = 0;", "0", "working memory"),
        ("n(item)", "n'(?x) = 0;", "max_{?x : item, ?y : item, ?z : item} n(?x)", "combinations"),
    ],
)
def test_too_large_a_problem_is_refused(fluent, cpf, reward, cause):
    with pytest.raises(RelplanError, match=f"too large.*{cause}.*the limit is") as caught:
        small_mdp(declare("state", "int", fluent), cpf, reward, objects=MANY)
    assert caught.value.diagnostics[0].at or cause == "working memory"
