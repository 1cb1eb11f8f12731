"""The generators of the bundled PDDL domains, and PDDL problems as files."""

from collections import Counter

import numpy as np
import pytest

from relplan.diagnostics import RelplanError
from relplan.generators import pddl
from relplan.generators.builder import InstanceBuilder
from relplan.generators.curriculum import instance_source
from relplan.generators.files import generate
from relplan.mdp.optimum import solve
from relplan.problems.reading import read_problem
from relplan.problems.relational import RelationalMDP
from tests.grammar.pddl.samples import COURIER

BUNDLED = "gripper", "blocksworld", "miconic", "visitall", "spanner", "delivery"


@pytest.mark.parametrize("name", BUNDLED)
def test_small_problems_vary_and_take_well_under_the_horizon(name):
    source, lengths = instance_source(name), set()
    for size, seed in np.ndindex(4, 3):
        mdp = RelationalMDP(source.draw((size + 1 - (name == "delivery" and size == 3),), seed))
        lengths.add(length := -solve(mdp).value)
        assert 1 <= length <= mdp.horizon / 2
    assert len(lengths) > 2


@pytest.mark.parametrize("name", BUNDLED)
def test_written_problems_read_back(name, tmp_path):
    (made,) = generate(name, [12], out=tmp_path).instances
    drawn, read = made.problem.instance, read_problem(name, made.path).instance
    assert made.path.suffix == ".pddl"
    assert (read.objects, read.horizon) == (drawn.objects, drawn.horizon)
    assert {*read.non_fluents, *read.initial_state} == {*drawn.non_fluents, *drawn.initial_state}


def test_every_arrangement_of_blocks_is_a_start():
    rng = np.random.default_rng(0)
    starts = Counter(frozenset(pddl.blocksworld(rng, 4).initial_state) for _ in range(1500))
    assert len(starts) == 73  # the ways to arrange four blocks in towers


def test_too_few_spanners_are_refused():
    with pytest.raises(RelplanError, match="3 nuts need at least 3 spanners"):
        instance_source("spanner").draw((3, 2), 0)


def test_a_users_generator_gets_the_constants_and_writes_costs(tmp_path):
    def rounds(rng, letters):
        build = InstanceBuilder()
        build.initially("here", "office")
        build.non_fluent("length", "office", "office", value=2.5)
        for letter in build.objects("letter", letters):
            build.initially("at", letter, "office")
            build.non_fluent("goal-stamped", letter)
        return build.instance()

    (domain := tmp_path / "courier.pddl").write_text(COURIER)
    (made,) = generate(domain, [2], out=tmp_path / "out", generator=rounds).instances
    text = made.path.read_text()
    assert "(= (length office office) 2.5)" in text and "(:metric minimize (total-cost))" in text
    assert "- place" not in text
    assert read_problem(domain, made.path) == made.problem
