from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import eye_array

from relplan.diagnostics import RelplanError
from relplan.mdp import solvers
from tests.mdp.random_tables import best_of_all_policies, policy_values, random_table


@pytest.mark.parametrize("seed", range(12))
def test_both_iterations_find_the_best_of_all_policies(seed):
    table = random_table(seed, states=5)
    best = best_of_all_policies(table)
    values, policy = solvers.policy_iteration(table)
    for found in values, policy_values(table, policy), solvers.value_iteration(table):
        assert found == pytest.approx(best, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(("states", "sharpness", "dense"), [(9, 30, False), (70, 1, True)])
def test_evaluation_and_occupancy_match_a_linear_solve(states, sharpness, dense):
    table = random_table(1, states, 3, sharpness)
    assert table.dense == dense
    policy = table.first_rows[:-1] + np.arange(states) % 3
    exact = policy_values(table, policy)
    assert solvers.evaluate_policy(table, policy) == pytest.approx(exact)
    visits = solvers.occupancy(table, policy, table.start, 1e-12)
    assert visits @ table.rewards[policy] == pytest.approx(table.start @ exact)


def test_a_long_horizon_approaches_the_endless_one():
    table = replace(random_table(3, states=5), discount=0.5)
    assert solvers.finite_horizon_value(table, 0) == 0
    assert solvers.finite_horizon_value(table, 1) == table.start @ table.best(table.rewards)
    endless = table.start @ best_of_all_policies(table)
    assert solvers.finite_horizon_value(table, 60) == pytest.approx(endless)


def test_an_endless_horizon_needs_a_discount():
    with pytest.raises(RelplanError, match="discount below 1"):
        solvers.value_iteration(replace(random_table(0), discount=1.0))


def test_a_slow_pocket_among_quick_states_is_exact():
    table = random_table(0, states=40, actions=1)
    stays = np.where(np.arange(40) == 7, 1.0, 0.1)
    loops = (eye_array(40, format="csr") * stays).tocsr()
    table = replace(table, transitions=loops, endings=1 - stays, discount=0.99)
    table = replace(table, rewards=np.where(stays == 1, 1.0, -1.0))
    exact = table.rewards / (1 - 0.99 * stays)
    assert solvers.value_iteration(table) == pytest.approx(exact, rel=1e-7)
