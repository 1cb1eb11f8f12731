"""Random tables, and their values by plain dense algebra."""

import itertools

import numpy as np
from scipy.sparse import csr_array

from relplan.mdp.table import Table, even_rows


def random_table(seed, states=None, actions=None, sharpness=None):
    rng = np.random.default_rng(seed)
    states, actions = states or int(rng.integers(1, 13)), actions or int(rng.integers(1, 4))
    rows = states * actions
    odds = rng.random((rows, states + 1)) ** (sharpness or rng.choice([1, 4, 30]))
    odds[:, -1] *= rng.integers(2)
    odds[odds < 0.05] = 0
    odds[np.arange(rows), rng.integers(states, size=rows)] += 0.05
    odds /= odds.sum(axis=1, keepdims=True)
    return Table(
        even_rows(states, actions),
        csr_array(odds[:, :-1]),
        rng.normal(rng.choice([-5, 0, 5]), rng.choice([0.01, 1]), rows),
        odds[:, -1].copy(),
        np.tile(np.arange(actions, dtype=np.int32), (1, states)),
        rng.dirichlet(np.ones(states)),
        float(rng.choice([0.3, 0.9, 0.99])),
    )


def policy_values(table, rows):
    rows = np.asarray(rows)
    system = np.eye(table.state_count) - table.discount * table.transitions.toarray()[rows]
    return np.linalg.solve(system, table.rewards[rows])


def best_of_all_policies(table):
    policies = itertools.product(*itertools.starmap(range, itertools.pairwise(table.first_rows)))
    return np.max([policy_values(table, rows) for rows in policies], axis=0)
