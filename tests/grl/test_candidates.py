"""The features that the default method proposes beyond its pool."""

import numpy as np
import pytest

import relplan
from relplan.dl.evaluator import Evaluator
from relplan.dl.language import language_of
from relplan.dl.parser import parse_feature
from relplan.dl.pool import enumerate_pool
from relplan.dl.sampling import sample_states
from relplan.generators.curriculum import instance_source
from relplan.grl.default import leaps
from relplan.grl.default.forecasts import forecasts
from relplan.problems.relational import RelationalMDP

RNG = np.random.default_rng(0)


def drawn(name, *size):
    return RelationalMDP(instance_source(name).draw(size, 0))


def foretold(*problems):
    walks = [(mdp, sample_states(mdp)) for mdp in problems]
    pool = enumerate_pool([(mdp.structure, states) for mdp, states in walks], k=3)
    return [*forecasts(walks, pool)]


def test_the_forecast_of_life_is_conways_rule():
    (found,) = foretold(drawn("game-of-life", 5, 5), drawn("game-of-life", 7, 7))
    mdp = relplan.load("game-of-life", 4)
    rule = "exactly 3 NEIGHBOR.alive or (alive and exactly 2 NEIGHBOR.alive)"
    terms = found, parse_feature(rule, mdp.structure.vocabulary)
    ours, conways = Evaluator(terms, mdp.structure)(sample_states(mdp))[found.sort]
    np.testing.assert_array_equal(ours, conways)


def test_a_fluent_that_mostly_stays_has_no_forecast():
    assert foretold(drawn("sysadmin", 20)) == []


@pytest.mark.parametrize(
    ("domain", "distance", "other", "wanted"),
    [
        (
            "visitall",
            "distance(connected, not visited)",
            "at-robot",
            "holds[place,place](towards(connected, not visited), 1, 2)",
        ),
        (
            "sysadmin",
            "distance(CONNECTED, running)",
            "running",
            "exists inverse(towards(CONNECTED, running)).running",
        ),
    ],
)
def test_each_distance_has_a_direction(domain, distance, other, wanted):
    vocabulary = drawn(domain, 4).structure.vocabulary
    distance, other, wanted = (parse_feature(t, vocabulary) for t in (distance, other, wanted))
    assert wanted in leaps.directions([distance], {other: 1.0}, language_of(vocabulary), RNG)


def test_counts_are_counted_again():
    vocabulary = drawn("game-of-life", 3).structure.vocabulary
    found = leaps.over_counts({parse_feature("#NEIGHBOR.alive", vocabulary): 1.0}, RNG)
    assert "#inverse(NEIGHBOR).(alive and exactly 2 NEIGHBOR.alive)" in map(str, found)
