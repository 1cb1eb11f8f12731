"""Telling states apart."""

import numpy as np
import pytest

from relplan.mdp.interface import States
from relplan.mdp.numbering import distinct


@pytest.mark.parametrize("share_done", [0, 0.3, 1])
def test_distinct_keeps_one_of_each_state(share_done):
    rng, batch = np.random.default_rng(0), 300
    flags, numbers = rng.random((70, batch)) < 0.01, rng.integers(2, size=(2, batch)) / 2
    done = rng.random(batch) < share_done
    states = States(flags, numbers, np.zeros(batch, np.uint64), np.zeros(batch, np.int32), done)
    met, places = distinct(states)

    def content(states):
        return np.vstack([states.flags, states.numbers]) * ~states.done - states.done

    np.testing.assert_array_equal(content(met.take(places)), content(states))
    assert len(met) == np.unique(content(states), axis=1).shape[1]
