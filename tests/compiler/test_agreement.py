"""Outside truth: pyRDDLGym on the competition domains, and the returns that the cases state."""

import re

import pytest

from relplan.diagnostics import RelplanError
from relplan.domains.catalog import repository_names
from relplan.mdp.rollouts import NoopPolicy, play
from relplan.problems.relational import load
from tests.compiler.oracle import assert_agreement
from tests.grammar.samples import CASES

COMPETITION = [name for name in repository_names() if re.search("_MDP_ippc201[14]$", name)]
RETURNS = {
    path: float(stated[1])
    for path in CASES
    if (stated := re.match(rb"// expect: return = (\S+)", path.read_bytes()))
}


def test_nothing_is_left_out():
    assert (len(COMPETITION), len(RETURNS)) == (16, 20)


@pytest.mark.parametrize("domain", COMPETITION)
def test_competition_domain_agrees_with_pyrddlgym(domain):
    assert_agreement(domain, 3, steps=8, their_samples=16)


@pytest.mark.parametrize("path", RETURNS, ids=lambda path: path.stem)
def test_case_earns_its_stated_return(path):
    mdp = load(path)
    assert play(mdp, NoopPolicy().actor(mdp), mdp.reset(1)) == pytest.approx([RETURNS[path]])


def test_bad_probability_stops_the_run_that_reaches_it():
    mdp = load(next(path for path in CASES if path.stem == "bad_probability"))
    with pytest.raises(RelplanError, match=r"rddl:12:.*Bernoulli.* 1\.5.*in alarm', at step 3"):
        play(mdp, NoopPolicy().actor(mdp), mdp.reset(1))
