"""Legal choices, against every action set and against pyRDDLGym."""

import itertools

import numpy as np
import pyRDDLGym
import pytest

from relplan.compiler.choices import _draw_one, _draw_sets
from relplan.diagnostics import RelplanError
from relplan.domains.catalog import domain_path, numbered_instances, repository_names
from relplan.generators.files import generate
from relplan.mdp.interface import NOTHING, Actions
from relplan.problems.agent import GroundDicts
from relplan.problems.reading import read_domain
from relplan.problems.relational import load
from tests.compiler.acting import MODES, SWITCHES, constrained

PICKS, DROPS = "(sum_{?x : item} [pick(?x)])", "(sum_{?x : item} [drop(?x)])"
CHAIN = "forall_{?x : item, ?y : item} [NEXT(?x, ?y) ^ pick(?x) => pick(?y)]"
ONE_EACH = "forall_{?x : item} [pick(?x) + drop(?x) <= 1]"
CASES = {
    "guards": (SWITCHES, ["forall_{?x : item} [pick(?x) => lit(?x)]", "~drop(b)"], 2),
    "tabled caps": (SWITCHES, [ONE_EACH], 3),
    "tabled demand": (SWITCHES, [f"{PICKS} == 2", f"{DROPS} == 0"], "pos-inf"),
    "budget": (SWITCHES, ["(sum_{?x : item} [COST(?x) * pick(?x)]) <= stock", f"{PICKS} > 1"], 3),
    "chain": (SWITCHES, [CHAIN, ONE_EACH, "lit(d) => drop(d)"], "pos-inf"),
    "chain with no room": (SWITCHES, [CHAIN], 3),
    "parity": (SWITCHES, [f"mod[{PICKS} + {DROPS}, 3] == 2 * lit(a)", ONE_EACH], "pos-inf"),
    "pairs": (SWITCHES, ["exists_{?x : item} [pick(?x) ^ drop(?x) ^ (lit(?x) | ?x == d)]"], 3),
    "shadow": (SWITCHES, ["(exists_{?x : item} [lit(?x)]) | forall_{?x : item} [pick(?x)]"], 4),
    "values": (SWITCHES + MODES, ["mode ~= gear", "keep | pick(a)", "mode == @off => ~keep"], 3),
    "one at a time": (SWITCHES + MODES, ["lit(a) => (mode == @fast | drop(c))"], 1),
}


def columns(sets, rows):
    return np.array([[*each, *[NOTHING] * (rows - len(each))] for each in sets], np.int32).T


@pytest.mark.parametrize("case", CASES)
def test_legal_offers_just_what_some_legal_set_contains(case):
    actions, preconditions, limit = CASES[case]
    mdp = constrained(actions, *preconditions, limit=limit)
    choices = range(1, mdp.choice_count)
    sets = [each for size in range(9) for each in itertools.combinations(choices, size)]
    partial = [each for each in sets if len(each) <= 2]
    states = mdp.reset(6)
    mdp.step(states, mdp.random_actions(states))
    for episode in range(len(states)):
        copies = states.take(np.full(len(sets), episode))
        allowed = mdp.referee.allows(copies, Actions(columns(sets, 8)))
        legal = [set(each) for each in itertools.compress(sets, allowed)]
        assert 0 < len(legal) < len(sets)
        expected = np.zeros((mdp.choice_count, len(partial)), bool)
        for column, chosen in enumerate(map(set, partial)):
            expected[NOTHING, column] = chosen in legal
            expected[[*set().union(*(s - chosen for s in legal if chosen <= s))], column] = True
        for rows in range(3):
            count = sum(len(each) <= rows for each in partial)
            offered = mdp.legal(copies.take(np.arange(count)), columns(partial[:count], rows))
            np.testing.assert_array_equal(offered, expected[:, :count])


@pytest.mark.parametrize("case", ["tabled demand", "chain", "values"])
def test_random_actions_are_legal_and_varied_whatever_the_batch(case):
    actions, preconditions, limit = CASES[case]
    mdp = constrained(actions, *preconditions, limit=limit)
    states = mdp.reset(200)
    for _ in range(3):
        taken = mdp.random_actions(states)
        alone = mdp.random_actions(states.take(np.array([7])))
        assert mdp.names.action(alone) == mdp.names.action(taken, 7)
        assert len({frozenset(column) for column in taken.choices.T}) >= 6
        mdp.step(states, taken)


def test_one_random_action_is_uniform_over_the_legal_ones():
    mdp = constrained(SWITCHES, "~drop(b)", "pick(a) + pick(b) == 0", limit=1)
    states = mdp.reset(6000)
    counts = np.bincount(mdp.random_actions(states).choices[0], minlength=mdp.choice_count)
    legal = mdp.legal(states)[:, 0]
    assert legal.sum() == 6 and not counts[~legal].any()
    assert np.abs(counts[legal] - 1000).max() < 120


def test_an_illegal_action_is_refused_with_its_precondition():
    statically = "forall_{?x : item} [pick(?x) => exists_{?y : item} [NEXT(?x, ?y)]]"
    mdp = constrained(SWITCHES + MODES, "~pick(b) | lit(b)", statically, ONE_EACH, limit=2)
    states = mdp.reset(1)
    assert "pick(d)" not in map(mdp.choice_name, range(mdp.choice_count))
    for action, line in ("pick(b)", 2), ("pick(d)", 3), ("pick(a), drop(a)", 4):
        with pytest.raises(RelplanError, match="precondition is broken") as raised:
            mdp.step(states, mdp.names.actions(action))
        assert raised.value.diagnostics[0].at.line == line
        assert action in str(raised.value)
    with pytest.raises(RelplanError, match="3 actions in one step break max-nondef-actions = 2"):
        mdp.step(states, mdp.names.actions("pick(a), ~keep, mode = @off"))
    both = np.vstack([mdp.names.actions(f"mode = {to}").choices for to in ("@off", "@fast")])
    with pytest.raises(RelplanError, match="two values, mode = @fast and mode = @off"):
        mdp.step(states, Actions(both))
    assert states.steps[0] == 0
    mdp.step(states, Actions(both[[0, 0, 0]]))
    assert states.steps[0] == 1


def test_a_state_with_no_legal_action_is_reported():
    mdp = constrained(SWITCHES, f"{PICKS} >= 3", limit=2)
    assert not mdp.legal(mdp.reset(1)).any()
    with pytest.raises(RelplanError, match="no legal action was found at step 1"):
        mdp.random_actions(mdp.reset(1))


def test_a_plan_takes_one_action_a_step_but_for_dead_ends(tmp_path):
    mdp = load("spanner", generate("spanner", sizes="3", out=tmp_path).files[0])
    states = mdp.reset(64)
    with pytest.raises(RelplanError, match="doing nothing is illegal"):
        mdp.step(states, mdp.names.actions("noop", 64))
    with pytest.raises(RelplanError, match="2 actions in one step: a plan"):
        mdp.step(states, Actions(np.array([[1] * 64, [2] * 64])))
    for _ in range(30):
        legal = mdp.legal(states)
        np.testing.assert_array_equal(legal[NOTHING], ~legal[1:].any(axis=0))
        mdp.step(states, mdp.random_actions(states))
    assert (mdp.legal(states)[NOTHING] & ~states.done).any()


def assert_pyrddlgym_agrees(domain, steps):
    """On our random actions, and on the same with one choice more or less."""
    mdp, rng = load(domain), np.random.default_rng(0)
    files = domain_path(domain), next(iter(numbered_instances(domain).values()))
    env = pyRDDLGym.make(*map(str, files))
    sampler, dicts, states = env.sampler, GroundDicts(mdp), mdp.reset(1)
    is_hidden = sampler.is_pomdp

    def they_allow(actions):
        prepared = sampler.prepare_actions_for_sim(dicts.action(actions))
        fits = len(dicts.action(actions)) <= env.max_allowed_actions
        return fits and sampler.check_action_preconditions(prepared, silent=True)

    observation, _ = env.reset(seed=0)
    for step in range(1 if is_hidden else min(steps, mdp.horizon)):
        dicts.read(observation, states)
        states.steps[:] = step
        taken = mdp.random_actions(states)
        assert they_allow(taken)
        extras = rng.integers(mdp.choice_count, size=(6, 1, 1), dtype=np.int32)
        for choices in taken.choices[1:], *(np.vstack([taken.choices, each]) for each in extras):
            other = Actions(choices, taken.amounts)
            if len(mdp.names.action(other)) >= len(set(choices.ravel()) - {NOTHING}):
                assert mdp.legal(states, choices, taken.amounts)[NOTHING, 0] == they_allow(other)
        observation, _, terminated, truncated, _ = env.step(dicts.action(taken))
        if terminated or truncated:
            break


@pytest.mark.parametrize("domain", ["EarthObservation_ippc2018", "Tetris_arcade"])
def test_pyrddlgym_allows_the_same_actions(domain):
    assert_pyrddlgym_agrees(domain, 8)


@pytest.mark.corpus
@pytest.mark.parametrize("domain", repository_names())
def test_pyrddlgym_allows_the_same_actions_in_the_corpus(domain):
    if not read_domain(domain).preconditions:
        pytest.skip("it has no precondition")
    if "action-preconditions" not in domain_path(domain).read_text(errors="replace"):
        pytest.skip("pyRDDLGym ignores state-action-constraints")
    assert_pyrddlgym_agrees(domain, 10)


@pytest.mark.parametrize("batch", [1, 7, 300])
def test_a_lone_draw_is_the_first_of_a_set(batch):
    rng, choices = np.random.default_rng(batch), np.arange(40, dtype=np.int32)
    offered = rng.random((len(choices), batch)) < rng.choice([0.5, 0.05, 0], batch)
    streams, steps = rng.integers(2**63, size=batch, dtype=np.uint64), np.ones(batch, np.int32)
    sets = np.zeros((1, batch), np.int32)
    _draw_sets(streams, steps, offered, choices, choices.copy(), sets)
    found, picks = _draw_one(streams, steps, offered)
    assert picks.tolist() == sets.tolist()
    assert found.tolist() == offered.any(axis=0).tolist()
