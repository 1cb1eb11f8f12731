"""Numeric actions: bounds, random draws and refusals."""

import numpy as np
import pytest

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import NOTHING, Actions
from tests.compiler.acting import AMOUNTS, GATES, constrained

TOTAL = "(sum_{?x : item} [pour(?x)])"
POSITIVE = "forall_{?x : item} [pour(?x) >= 0]"
INF = np.inf


def test_bounds_are_solved_from_the_preconditions():
    mdp = constrained(
        AMOUNTS,
        "forall_{?x : item} [lit(?x) => pour(?x) <= stock]",
        "abs[pour(b) - 1] <= 3",
        "10 - COST(c) * pour(c) >= 4 ^ -2 * pour(c) <= 1",
        "forall_{?x : item} [pour(d) >= -COST(?x)]",
        "count > 0.5 ^ count < stock",
    )
    states = mdp.reset(1)
    low, high = mdp.amounts.bounds(states)
    assert low[:, 0].tolist() == [-INF, -2, -0.5, -1, 1]
    assert high[:, 0].tolist() == [4, 4, 2, INF, 3]
    assert mdp.amounts.bounds(states, static=True)[1][:, 0].tolist() == [INF, 4, 2, INF, INF]
    assert not mdp.legal(states).any()
    assert mdp.legal(states, None, mdp.amounts.resting(states))[NOTHING].all()

    many = mdp.reset(3000)
    drawn = mdp.random_actions(many).amounts
    np.testing.assert_allclose(drawn.min(axis=1), [-1, -2, -0.5, -1, 1], atol=0.02)
    np.testing.assert_allclose(drawn.max(axis=1), [4, 4, 2, 1, 3], atol=0.02)
    assert np.abs(np.bincount(drawn[-1].astype(int))[1:] - 1000).max() < 100


@pytest.mark.parametrize(
    ("preconditions", "limit"),
    [
        ((), 2),
        (("count >= 2", "pour(a) > 0"), 3),
        ((POSITIVE, f"{TOTAL} <= 0.1 * stock"), "pos-inf"),
        ((POSITIVE, "forall_{?x : item} [pour(?x) <= 5 * open(?x)]", f"{TOTAL} >= 8"), 5),
        ((POSITIVE, f"{TOTAL} == stock"), "pos-inf"),
        (("count * count == 49", "open(a) + open(b) == 1"), "pos-inf"),
    ],
)
def test_random_actions_keep_joint_preconditions(preconditions, limit):
    mdp = constrained(AMOUNTS + GATES, *preconditions, limit=limit)
    states = mdp.reset(40)
    for _ in range(3):
        taken = mdp.random_actions(states)
        assert len(np.unique(taken.amounts, axis=1).T) > 10 or "49" in preconditions[0]
        alone = mdp.random_actions(states.take(np.array([5])))
        assert mdp.names.action(alone) == mdp.names.action(taken, 5)
        assert mdp.legal(states, taken.choices, taken.amounts)[NOTHING].all()
        mdp.step(states, taken)


@pytest.mark.parametrize(
    ("amounts", "message"),
    [
        ([0, np.nan, 0, 0, 0], r"pour\(b\) must be a finite number, not nan"),
        ([0, 0, 0, 0, 1.5], "count must be a whole number, not 1.5"),
        ([1, 1, 0, 0, 0], "3 actions in one step break max-nondef-actions = 2"),
        ([0, 0, 0, 0], r"amounts must have the shape \(5, 1\)"),
    ],
)
def test_bad_amounts_are_refused(amounts, message):
    mdp = constrained(AMOUNTS + GATES, limit=2)
    with pytest.raises(RelplanError, match=message):
        mdp.step(mdp.reset(1), Actions(np.array([[1]]), np.array(amounts)[:, None]))


def test_bounds_that_cross_leave_no_action():
    mdp = constrained(AMOUNTS, "count > 1 ^ count < 2")
    with pytest.raises(RelplanError, match="no legal action"):
        mdp.random_actions(mdp.reset(2))
