"""Distributions against scipy, with pyRDDLGym's parameters, and the quality of the noise."""

import numpy as np
import pytest
from scipy import stats

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import Actions, States, TooManyOutcomesError
from relplan.model.expressions import Distribution
from relplan.problems.relational import load
from tests.compiler.small import declare, idle, small_mdp, stepped, values

# Each draw reads its operands from `u` and `v`: the draw, its law, and operands to try.
LAWS = {
    "Bernoulli(u)": (lambda u, _: stats.bernoulli(u), [(0.3, 0), (0.999, 0)]),
    "Uniform(u, v)": (lambda u, v: stats.uniform(u, v - u), [(-1, 3)]),
    "Normal(u, v)": (lambda u, v: stats.norm(u, v**0.5), [(2, 9)]),
    "Exponential(u)": (lambda u, _: stats.expon(scale=u), [(3, 0)]),
    "Weibull(u, v)": (lambda u, v: stats.weibull_min(u, scale=v), [(1.5, 4)]),
    "Gamma(u, v)": (lambda u, v: stats.gamma(u, scale=v), [(0.05, 2), (1, 3), (7.5, 2), (1e9, 1)]),
    "Poisson(u)": (lambda u, _: stats.poisson(u), [(0.2, 0), (15, 0), (17, 0), (3e6, 0)]),
    "Binomial(floor[u], v)": (stats.binom, [(5, 0.3), (17, 0.9), (1000, 0.01), (10**7, 0.5)]),
    "NegativeBinomial(floor[u], v)": (stats.nbinom, [(1, 0.5), (6, 0.05)]),
    "Beta(u, v)": (stats.beta, [(0.3, 0.6), (2, 5)]),
    "Geometric(u)": (lambda u, _: stats.geom(u), [(0.2, 0), (1e-18, 0)]),
    "Pareto(u, v)": (lambda u, v: stats.lomax(u, scale=v), [(3, 2)]),
    "Student(u)": (lambda u, _: stats.t(u), [(1, 0), (6.5, 0)]),
    "Gumbel(u, v)": (stats.gumbel_r, [(1, 2)]),
    "Laplace(u, v)": (stats.laplace, [(1, 2)]),
    "Cauchy(u, v)": (stats.cauchy, [(1, 2)]),
    "Gompertz(u, v)": (lambda u, v: stats.gompertz(u, scale=1 / v), [(0.5, 3)]),
    "ChiSquare(u)": (lambda u, _: stats.chi2(u), [(1, 0), (5, 0)]),
    "Kumaraswamy(u, v)": (lambda u, v: Kumaraswamy(a=0, b=1)(u, v), [(2, 5)]),
}


class Kumaraswamy(stats.rv_continuous):
    def _cdf(self, x, first, second):
        return 1 - (1 - x**first) ** second


@pytest.fixture(scope="module")
def draw():
    branches = " ".join(f"if (mode == {n}) then {text} else" for n, text in enumerate(LAWS))
    fluents = declare("state", "real", "u", "v", "mode", "out")
    mdp = small_mdp(fluents, f"out' = {branches} 0; u' = u; v' = v; mode' = mode;")

    def samples(text, operands, count=20_000):
        states = mdp.reset(count)
        states.numbers[:3] = np.array([*operands, list(LAWS).index(text)])[:, None]
        mdp.step(states, idle(states))
        return states.numbers[3]

    return samples


def test_every_distribution_has_a_law():
    named = {text.split("(")[0] for text in LAWS} | {"KronDelta", "DiracDelta"}
    assert named == {distribution.value for distribution in Distribution}


@pytest.mark.parametrize("text", LAWS)
def test_draws_follow_their_law(draw, text):
    make_law, trials = LAWS[text]
    for operands in trials:
        law, samples = make_law(*operands), draw(text, operands)
        levels = law.cdf(samples)
        if hasattr(law.dist, "pmf"):
            levels -= law.pmf(samples) * np.random.default_rng(0).random(len(samples))
        assert stats.kstest(levels, "uniform").pvalue > 1e-4, operands


@pytest.mark.parametrize(
    ("text", "operands", "certain"),
    [
        ("Bernoulli(u)", (0, 0), 0),
        ("Bernoulli(u)", (1, 0), 1),
        ("Normal(u, v)", (2, 0), 2),
        ("Poisson(u)", (0, 0), 0),
        ("Geometric(u)", (1, 0), 1),
        ("Binomial(floor[u], v)", (90, 1), 90),
        ("Binomial(floor[u], v)", (90, 0), 0),
        ("NegativeBinomial(floor[u], v)", (3, 1), 0),
    ],
)
def test_draws_at_the_edge_are_certain(draw, text, operands, certain):
    assert (draw(text, operands, 500) == certain).all()


def test_a_tabulated_probability_draws_as_a_computed_one():
    def coins(range_):
        fluents = declare("state", range_, "n") + declare("state", "bool", "heads(item)")
        mdp = small_mdp(fluents, "heads'(?i) = Bernoulli(1 / (1 + exp[4.5 - n / 2])); n' = n;")
        states = mdp.reset(6400)
        # Tiles that read half of the table, all of it, and past its ends.
        states.numbers[0] = np.arange(6400) % np.repeat([7, 15, 16, 30], 1600)
        states.numbers[0, ::500] = -1
        mdp.step(states, idle(states))
        return states.flags

    np.testing.assert_array_equal(coins("int"), coins("real"))


def test_noise_is_independent_across_sites_lanes_and_steps():
    objects = f"item : {{{', '.join(f'o{number}' for number in range(64))}}};"
    cpfs = "u'(?i) = Uniform(0, 1); v'(?i) = Uniform(0, 1);"
    mdp = small_mdp(declare("state", "real", "u(item)", "v(item)"), cpfs, objects=objects)
    states, history = mdp.reset(256), []
    for _ in range(32):
        mdp.step(states, idle(states))
        history.append(states.numbers.copy())
    noise = np.array(history)  # [steps, sites, episodes]
    for cells in ((noise * 16).astype(int), (noise * 2**16).astype(int) % 16):
        for axis in range(3):
            along = np.moveaxis(cells, axis, 0)
            for lag in (1, 2, 3, 8, 16):
                pairs = along[:lag] * 16 + along[lag : 2 * lag], along[:-lag] * 16 + along[lag:]
                for pair in pairs:
                    assert stats.chisquare(np.bincount(pair.ravel(), minlength=256)).pvalue > 1e-5
    # A sum over one episode's sites varies as a sum of independent terms does.
    assert (noise < 0.1).sum(axis=1).var() == pytest.approx(128 * 0.09, rel=0.06)
    between_sites = np.corrcoef(np.moveaxis(noise, 1, 0).reshape(128, -1)) - np.eye(128)
    assert np.abs(between_sites).max() < 5 / np.sqrt(32 * 256)


@pytest.mark.parametrize("domain", ["SysAdmin_MDP_ippc2011", "Wildfire_MDP_ippc2014"])
def test_an_episode_is_the_same_in_any_batch(domain):
    def run(episodes, first):
        mdp = load(domain, 10)
        states = mdp.reset(episodes, 7, first)
        returns = sum(mdp.step(states, mdp.random_actions(states)) for _ in range(12))
        return np.vstack([states.flags, returns])

    pieces = [run(1, 0), run(33, 1), run(5, 34), run(61, 39)]
    np.testing.assert_array_equal(run(100, 0), np.hstack(pieces))


@pytest.fixture(scope="module")
def dice():
    return small_mdp(
        declare("state", "bool", "on(item)")
        + declare("state", "hue", "first", "second", default="@red")
        + declare("non", "real", "W(hue)", default="1.0"),
        """on'(?i) = if (on(?i)) then Bernoulli(0.2 + 0.2 * sum_{?j : item} on(?j))
            else ?i == $b ^ (Bernoulli(0.5) | Bernoulli(0.1));
        first' = if (on'($a)) then Discrete(hue, @red : 0.2, @tan : 0, @sky : 0.8)
            else Discrete(hue, @red : 0.25 + 0.25 * on'($b), @sky : otherwise);
        second' = UnnormDiscrete_{?h : hue} (W(?h));""",
        "on'($a) + 2 * (second' == first')",
        types="hue : {@red, @tan, @sky};",
        facts="W(@tan) = 3.0;",
        start="on(a);",
    )


def test_successors_sum_to_one_and_match_sampling(dice):
    start = dice.reset(1)
    _, probabilities, rewards, after = dice.successors(start, idle(start), 1000)
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities @ values(dice, after, "on").T == pytest.approx([0.4, 0.55, 0])
    assert rewards.tolist() == list(after.flags[0] + 2 * (after.numbers[0] == after.numbers[1]))

    both = States.concatenate([after, stepped(dice, 50_000)])
    kinds = np.unique(np.vstack([both.flags, both.numbers]), axis=1, return_inverse=True)[1]
    expected = np.bincount(kinds[: len(after)], probabilities) * 50_000
    assert stats.chisquare(np.bincount(kinds[len(after) :]), expected).pvalue > 1e-4


def test_successors_keep_to_their_sources_and_their_limit(dice):
    states = stepped(dice, 70)
    outcomes = dice.successors(states, Actions(np.zeros((1, 70), np.int32)), 10_000)
    assert np.bincount(outcomes.sources, outcomes.probabilities) == pytest.approx(np.ones(70))
    with pytest.raises(TooManyOutcomesError):
        dice.successors(states, idle(states), 100)


def test_successors_refuse_a_continuous_draw():
    mdp = small_mdp(declare("state", "real", "x"), "x' = Normal(0, 1);")
    with pytest.raises(RelplanError, match="Normal cannot be listed"):
        mdp.successors(mdp.reset(1), idle(mdp.reset(1)), 10)
