"""Every domain and instance of rddlrepository."""

import pytest

from relplan.diagnostics import RelplanError
from relplan.domains.catalog import domain_path, numbered_instances, repository_names
from relplan.mdp.rollouts import RandomPolicy, measure
from relplan.problems.reading import read_problems
from relplan.problems.relational import RelationalMDP, load
from tests.compiler.oracle import assert_agreement

pytestmark = pytest.mark.corpus

# Domains that are really faulty, and what they are told.
FAULTY = {"ComplexSysAdmin_rddlsim": "a weight is -0.05"}


def instance_files(domain):
    files = domain_path(domain).parent.glob("*.rddl")
    return sorted(path for path in files if path.name != "domain.rddl")


def run(problem):
    mdp = RelationalMDP(problem)
    states = mdp.reset(2)
    for _ in range(3):
        mdp.step(states, mdp.random_actions(states))
    assert ((states.steps == 3) | states.done).all()


@pytest.mark.parametrize("domain", [name for name in repository_names() if name not in FAULTY])
def test_every_instance_steps(domain):
    for problem in read_problems(domain, instance_files(domain)):
        run(problem)


@pytest.mark.parametrize("domain", [name for name in repository_names() if name not in FAULTY])
def test_a_small_instance_agrees_with_pyrddlgym(domain):
    assert_agreement(domain, min(numbered_instances(domain)), steps=6, their_samples=10)


@pytest.mark.parametrize("domain", FAULTY)
def test_a_faulty_domain_is_told_its_fault(domain):
    with pytest.raises(RelplanError, match=FAULTY[domain]):
        measure(RandomPolicy(), load(domain))
