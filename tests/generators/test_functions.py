"""Bundled generators, users' own, and the choice between sources."""

import itertools
from pathlib import Path

import networkx as nx
import pytest

from relplan.diagnostics import RelplanError
from relplan.domains.catalog import domain_path
from relplan.generators.curriculum import instance_source, parse_sizes
from relplan.generators.source import state_facts
from relplan.grammar.rddl import read_rddl
from relplan.model.printer import print_instance
from relplan.store import read_source
from tests.generators.support import facts, graph, run_in_pyrddlgym

MAIN_TYPES = {
    "sysadmin": "computer",
    "academic-advising": "course",
    "game-of-life": "x_pos",
    "wildfire": "x_pos",
}
OFFICES = f"{Path(__file__).parents[2] / 'examples/office_network.py'}:offices"
HEADER = """from __future__ import annotations
from relplan.generators.builder import InstanceBuilder
def make(rng, count: int, *, rate: float = 0.5, up: bool = True):
    build = InstanceBuilder()
    names = build.objects("computer", count)
"""


def user_generator(folder, *lines):
    path = folder / "mine.py"
    path.write_text(HEADER + "".join(f"    {line}\n" for line in lines))
    return f"{path}:make"


def test_sizes():
    assert parse_sizes("3, 4,2x2X3") == [(3,), (4,), (2, 2, 3)]
    for text in "", "3,", "0", "2x", "-1", "1.5", "999999", "9" * 5000:
        with pytest.raises(RelplanError):
            parse_sizes(text)


@pytest.mark.parametrize("name", MAIN_TYPES)
def test_bundled_generator(name, tmp_path):
    assert read_rddl(read_source(domain_path(name))).diagnostics == ()
    source = instance_source(name)
    for size in 1, 2, 7:
        assert len(source.draw((size,), 0).members[MAIN_TYPES[name]]) == size
    problem = source.draw((5,), 3)
    assert problem == source.draw((5,), 3)
    assert problem.instance.non_fluents != source.draw((5,), 4).instance.non_fluents
    assert run_in_pyrddlgym(name, problem, tmp_path) == len(problem.members["object"])
    ladder = source.ladder()
    assert ladder == sorted(set(ladder)) and len(ladder) > 5
    assert state_facts(source.draw(ladder[0], 0)) <= 10


def test_degrees_stay_bounded():
    network = graph(instance_source("sysadmin").draw((5000,), 0), "CONNECTED", "computer")
    assert max(degree for _, degree in network.degree) < 25
    courses = graph(instance_source("academic-advising").draw((1000,), 0), "PREREQ", "course")
    assert nx.is_directed_acyclic_graph(courses)
    assert max(degree for _, degree in courses.degree) < 30


@pytest.mark.parametrize(
    ("topology", "expected"),
    [
        ("ring", nx.cycle_graph(9, nx.DiGraph)),
        ("line", nx.path_graph(9).to_directed()),
        ("grid", nx.grid_2d_graph(3, 3).to_directed()),
        ("tree", nx.full_rary_tree(2, 9).to_directed()),
    ],
)
def test_topologies(topology, expected):
    problem = instance_source("sysadmin", options={"topology": topology}).draw((9,), 0)
    assert nx.is_isomorphic(graph(problem, "CONNECTED", "computer"), expected)


def test_the_papers_sizes():
    courses = graph(instance_source("academic-advising").draw((4, 4, 4), 0), "PREREQ", "course")
    assert sorted(degree for _, degree in courses.in_degree) == [0] * 4 + [4] * 12
    assert len(facts(instance_source("game-of-life").draw((3, 3), 0), "NEIGHBOR")) == 40
    with pytest.raises(RelplanError, match="width x height"):
        instance_source("wildfire").draw((2, 2, 2), 0)


def test_which_source_wins(tmp_path):
    assert instance_source("sysadmin", [1], OFFICES).size_names == ("servers", "desks")
    assert instance_source("sysadmin", [1]).size_names == ("computer",)
    assert instance_source("SysAdmin_MDP_ippc2011").size_names == ("computers", "links")
    example = instance_source("sysadmin").draw((6,), 0).instance
    both = tmp_path / "both.rddl"
    both.write_text(domain_path("sysadmin").read_text() + print_instance(example))
    assert [each.instance for each in instance_source(both).examples] == [example]
    with pytest.raises(RelplanError, match="such as 1-4"):
        instance_source("Tamarisk_MDP_ippc2014")


def test_options_take_their_declared_types(tmp_path):
    generator = user_generator(
        tmp_path,
        'build.non_fluent("REBOOT-PROB", value=rate)',
        'build.initially("running", names[0], value=up)',
        "return build.instance()",
    )
    problem = instance_source("sysadmin", (), generator, {"rate": "0.25", "up": "false"}).draw(
        (2,), 0
    )
    assert facts(problem, "REBOOT-PROB") == {(): 0.25}
    assert facts(problem, "running") == {("computer1",): False}
    for options, cause in ({"rate": "x"}, "a number"), ({"rat": "1"}, "did you mean 'rate'"):
        with pytest.raises(RelplanError, match=cause):
            instance_source("sysadmin", (), generator, options)


@pytest.mark.parametrize(
    ("statement", "line", "cause"),
    [
        ("names[count]", 6, "IndexError"),
        ("if count", 6, "expected ':'"),
        ('build.initially("runing", names[0])', 6, "did you mean 'running'"),
        ('build.non_fluent("CONNECTED", names[0])', 6, "takes 2 arguments"),
        ('build.initially("running", "c9")', 6, "c9"),
        ('build.non_fluent("REBOOT-PROB", value=[1])', 6, "list"),
        ('build.objects("printer", 1)', 7, "printer"),
        ("return build.instance(horizon=-1)", 6, "horizon"),
        ("return build.instance(horizon=2.5)", 6, "horizon"),
        ("return build", 3, "not an Instance"),
    ],
)
def test_a_fault_names_the_users_line(tmp_path, statement, line, cause):
    generator = user_generator(tmp_path, statement, "return build.instance()")
    with pytest.raises(RelplanError, match=cause) as caught:
        instance_source("sysadmin", (), generator).draw((3,), 0)
    at = caught.value.diagnostics[0].at
    assert (Path(at.source.name).name, at.line) == ("mine.py", line)


def test_the_ladder_skips_sizes_that_a_generator_refuses(tmp_path):
    generator = user_generator(tmp_path, "assert count % 2 == 0", "return build.instance()")
    ladder = [count for (count,) in instance_source("sysadmin", (), generator).ladder()]
    assert len(ladder) > 5 and all(count % 2 == 0 for count in ladder)
    assert all(b > 1.4 * a for a, b in itertools.pairwise(ladder))
