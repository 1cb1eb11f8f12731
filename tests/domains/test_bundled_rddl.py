"""The bundled RDDL domains are the competition's, as pyRDDLGym runs both."""

from importlib.resources import files

import numpy as np
import pytest

from tests.generators.support import pyrddlgym_simulator as simulator

ORIGINALS = {
    "sysadmin": "IPPC2011/SysAdmin",
    "game-of-life": "IPPC2011/GameOfLife",
    "academic-advising": "IPPC2014/AcademicAdvising",
    "wildfire": "IPPC2014/Wildfire",
}


class Threshold:
    """Stands in for a random generator: a Bernoulli is true where its chance reaches `level`."""

    def __init__(self, level):
        self.level = level

    def uniform(self, size=None):
        return self.level if size is None else np.full(size, self.level)


@pytest.mark.parametrize("name", ORIGINALS)
def test_same_rewards_and_transitions_under_the_same_noise(name):
    folder = files("rddlrepository") / "archive/competitions" / ORIGINALS[name] / "MDP"
    ours = simulator(files("relplan") / f"domains/rddl/{name}.rddl", folder / "instance3.rddl")
    theirs = simulator(folder / "domain.rddl", folder / "instance3.rddl")
    assert ours.rddl.non_fluents == theirs.rddl.non_fluents
    rng = np.random.default_rng(0)
    start, _ = theirs.reset()
    for _ in range(300):
        density = rng.random() ** 0.5
        state = {key: rng.random(value.shape) < density for key, value in start.items()}
        action = {key: rng.random(value.shape) < 0.2 for key, value in theirs.noop_actions.items()}
        noise, outcomes = Threshold(rng.random()), []
        for side in ours, theirs:
            side.reset()
            side.subs.update(state)
            side.rng = noise
            outcomes.append(side.step(action))
        np.testing.assert_equal(outcomes[0][0], outcomes[1][0])
        assert outcomes[0][1] == pytest.approx(outcomes[1][1])
