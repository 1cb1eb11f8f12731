import json

import numpy as np
import pytest
from typer.testing import CliRunner

from relplan.cli.app import app
from relplan.diagnostics import RelplanError
from relplan.mdp import tabulation
from relplan.mdp.optimum import solve
from relplan.mdp.solvers import finite_horizon_value
from relplan.problems.relational import load
from tests.mdp.small_problems import lamps, network

# Exact optimal and no-action returns of instances of the 2011 International Probabilistic
# Planning Competition (by Scott Sanner and Sungwook Yoon), computed independently of this solver.
slow = pytest.mark.corpus
OPTIMA = [
    ("GameOfLife_MDP_ippc2011", 1, 209.434904, 61.836954),
    pytest.param("GameOfLife_MDP_ippc2011", 2, 133.882242, 38.600618, marks=slow),
    pytest.param("GameOfLife_MDP_ippc2011", 3, 149.478224, 80.402261, marks=slow),
    pytest.param("SysAdmin_MDP_ippc2011", 1, 342.680464, 158.184173, marks=slow),
    pytest.param("SysAdmin_MDP_ippc2011", 2, 312.829273, 115.298744, marks=slow),
]
COUNTER = """
domain counter {
    pvariables {
        n : { state-fluent, int, default = 0 };
        add : { action-fluent, bool, default = false };
    };
    cpfs { n' = n + add; };
    reward = n;
}
non-fluents none { domain = counter; }
instance five { domain = counter; non-fluents = none; horizon = 5; discount = 1.0; }
"""


@pytest.mark.parametrize(("domain", "instance", "optimal", "noop"), OPTIMA)
def test_competition_optima(domain, instance, optimal, noop):
    mdp = load(domain, instance)
    table = tabulation.tabulate(mdp).table
    idle = table.keeping(np.flatnonzero(~table.choices.any(axis=0)))
    assert finite_horizon_value(table, mdp.horizon) == pytest.approx(optimal, abs=1e-5)
    assert finite_horizon_value(idle, mdp.horizon) == pytest.approx(noop, abs=1e-5)


def test_action_sets_are_exactly_the_legal_ones(tmp_path):
    mdp = load(lamps(tmp_path))
    _, choices = tabulation.action_sets(mdp, mdp.reset(1))
    found = ["".join(sorted(mdp.choice_name(c)[-2] for c in each if c)) for each in choices.T]
    assert sorted(found) == ["", "a", "ac", "b", "bc", "c"]


def test_only_states_within_the_horizon_count(tmp_path):
    (tmp_path / "counter.rddl").write_text(COUNTER)
    result = CliRunner().invoke(app, ["solve", str(tmp_path / "counter.rddl"), "--json"])
    solution = json.loads(result.stdout)
    assert (solution["value"], solution["states"]) == (0 + 1 + 2 + 3 + 4, 5)


def test_a_large_problem_is_refused_with_its_size():
    with pytest.raises(RelplanError, match=r"too large.*2\^50 states"):
        solve(load("sysadmin", 10))


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_TRANSITIONS", 100, "transitions"),
        ("MAX_ACTIONS", 3, "sets of actions"),
        ("MAX_STATES", 10, "limit is 10"),
    ],
)
def test_each_limit_is_named(tmp_path, monkeypatch, limit, value, cause):
    monkeypatch.setattr(tabulation, limit, value)
    monkeypatch.setattr(tabulation, "_BATCH_BYTES", 200)
    with pytest.raises(RelplanError, match=cause):
        solve(load("sysadmin", network(tmp_path, "pair", [(0, 1)])))


def test_small_batches_give_the_same_value(tmp_path, monkeypatch):
    mdp = load("sysadmin", network(tmp_path, "pair", [(0, 1)]))
    whole = solve(mdp)
    monkeypatch.setattr(tabulation, "_BATCH_BYTES", 400)
    assert solve(mdp).value == pytest.approx(whole.value)
    assert whole.states == 16
    assert "<td" in whole._repr_html_()
