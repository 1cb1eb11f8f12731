from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relplan.mdp.solvers import value_iteration
from relplan.modsel.aggregation import aggregate
from relplan.modsel.intervals import value_bound, value_intervals
from tests.mdp.random_tables import random_table


def check_bounds(seed):
    table, rng = random_table(seed), np.random.default_rng(seed)
    count = int(rng.integers(1, table.state_count + 1))
    cells = rng.integers(count, size=table.state_count).astype(np.int32)
    values, coarse = value_iteration(table, 1e-11), aggregate(table, cells, count)
    errors, slack = np.abs(values - coarse.solution[0][cells]), 1e-7 * max(1, abs(values).max())
    lower, upper = value_intervals(table, cells, count)
    assert (errors <= coarse.errors[cells] + slack).all()
    assert ((lower[cells] - slack <= values) & (values <= upper[cells] + slack)).all()
    assert errors.max() <= value_bound(table, cells, count)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_neither_bound_is_violated(seed):
    check_bounds(seed)


@pytest.mark.corpus
def test_neither_bound_is_violated_on_thousands():
    for seed in range(3000):
        check_bounds(seed)


def test_bounds_vanish_with_a_cell_a_state():
    table, cells = replace(random_table(5, states=8), discount=0.8), np.arange(8, dtype=np.int32)
    assert aggregate(table, cells, 8).errors == pytest.approx(0)
    assert value_bound(table, cells, 8) < 0.01


def test_the_aggregate_is_the_mean_of_its_states():
    table, cells = random_table(2, states=6, actions=2), np.array([0, 1, 1, 0, 1, 0], np.int32)
    odds = table.transitions.toarray().reshape(6, 2, 6) @ np.eye(2)[cells]
    means = np.stack([odds[cells == cell].mean(axis=0) for cell in (0, 1)])
    assert aggregate(table, cells, 2).table.transitions.toarray() == pytest.approx(
        means.reshape(4, 2)
    )


def test_influence_is_the_derivative_of_the_error():
    coarse = aggregate(random_table(4, states=12, actions=3), np.arange(12, dtype=np.int32) % 4, 4)
    for cell in range(4):
        nudged = replace(coarse, interpolation=coarse.interpolation + 1e-4 * np.eye(4)[cell])
        slope = (nudged.error - coarse.error) / 1e-4
        assert slope == pytest.approx(coarse.influence[cell], rel=1e-2)
