"""Instances derived from examples keep the structure that a person sees in those examples."""

import collections
import functools
import itertools

import networkx as nx
import pytest

from relplan.diagnostics import RelplanError, Source
from relplan.domains.catalog import instance_numbers, repository_names
from relplan.generators.curriculum import instance_source
from relplan.generators.source import state_facts
from relplan.grammar.rddl import check_instance
from relplan.model.printer import print_instance
from tests.generators.support import chain, facts, graph, holders, run_in_pyrddlgym

OTHERS = "CrossingTraffic", "Elevators", "SkillTeaching", "Tamarisk", "Traffic", "TriangleTireworld"
BUNDLED = "sysadmin", "academic-advising", "game-of-life", "wildfire"


def full_name(name):
    return f"{name}_MDP_ippc2014" if name in OTHERS else name


@functools.cache
def source(name, examples="1-4"):
    return instance_source(full_name(name), [examples])


def draws(name, *sizes, examples="1-4"):
    return [source(name, examples).draw((size,), seed) for size in sizes for seed in range(6)]


@pytest.mark.parametrize("name", BUNDLED + OTHERS)
def test_draws_grow_vary_pass_the_checks_and_run_in_pyrddlgym(name, tmp_path):
    derived = source(name)
    assert derived.note is None
    ladder = derived.ladder()
    largest = derived.draw(ladder[-1], 0)
    assert state_facts(largest) > 2 * max(map(state_facts, derived.examples))
    problem = derived.draw(ladder[2], 1)
    assert problem == derived.draw(ladder[2], 1)
    others = [derived.draw(ladder[2], seed).instance for seed in range(8)]
    assert len({other.non_fluents + other.initial_state for other in others}) > 4
    assert check_instance(derived.domain, Source("", print_instance(problem.instance))) == problem
    assert run_in_pyrddlgym(full_name(name), problem, tmp_path) == len(problem.members["object"])


def test_a_network_stays_connected_with_bounded_degrees():
    for problem in draws("sysadmin", 4, 200):
        network = graph(problem, "CONNECTED", "computer")
        assert nx.is_weakly_connected(network) and not nx.number_of_selfloops(network)
        assert max(degree for _, degree in network.out_degree) <= 3
        assert holders(problem, "running") == set(network)


def test_prerequisites_stay_acyclic():
    for problem in draws("academic-advising", 4, 60):
        courses = graph(problem, "PREREQ", "course")
        assert nx.is_directed_acyclic_graph(courses) and facts(problem, "PROGRAM_REQUIREMENT")
        assert max(degree for _, degree in courses.in_degree) <= 4


def test_a_grid_keeps_its_neighbourhood_and_its_spread_of_noise():
    problem = source("game-of-life").draw((6, 4), 0)
    cells = itertools.product(
        enumerate(problem.members["x_pos"]), enumerate(problem.members["y_pos"])
    )
    assert set(facts(problem, "NEIGHBOR")) == {
        (x, y, u, v)
        for ((i, x), (j, y)), ((k, u), (m, v)) in itertools.permutations(cells, 2)
        if abs(i - k) <= 1 and abs(j - m) <= 1
    }
    noise = list(facts(problem, "NOISE-PROB").values())
    assert len(noise) == 24 and len(set(noise)) > 16 and 0.014 < min(noise) < max(noise) < 0.147


@pytest.mark.parametrize("examples", ["1-4", "1"])
def test_positions_stay_anchored_to_the_ends_of_axes(examples):
    for problem in draws("CrossingTraffic", 3, 8, examples=examples):
        xs, ys = chain(problem, "EAST", "xpos"), chain(problem, "NORTH", "ypos")
        assert chain(problem, "WEST", "xpos") == xs[::-1] and len(xs) == len(ys)
        assert holders(problem, "MAX-XPOS") == {xs[-1]} and holders(problem, "MIN-YPOS") == {ys[0]}
        assert list(facts(problem, "GOAL")) == [(xs[-1], ys[-1])]
        assert list(facts(problem, "robot-at")) == [(xs[-1], ys[0])]
        assert {y for _, y in facts(problem, "obstacle-at")} <= set(ys[1:-1])


def test_each_elevator_has_a_floor_and_an_action():
    problems = draws("Elevators", 3, 7)
    for problem in problems:
        floors, elevators = chain(problem, "ADJACENT-UP", "floor"), problem.members["elevator"]
        assert holders(problem, "ARRIVE-PARAM") == set(floors[1:-1])
        assert set(facts(problem, "elevator-at-floor")) == {(each, floors[0]) for each in elevators}
        assert problem.instance.max_actions == len(elevators)
    assert {problem.instance.max_actions for problem in problems} == {1, 2}


def test_numbers_follow_the_count_of_prerequisites():
    for problem in draws("SkillTeaching", 3, 12):
        skills, chances = graph(problem, "PRE_REQ", "skill"), facts(problem, "PROB_PER_PRE")
        assert {skill for (skill,) in chances} == {skill for skill, n in skills.in_degree if n}
        assert all(chance * skills.in_degree[skill] < 1 for (skill,), chance in chances.items())


def test_start_values_keep_the_limits_that_invariants_set():
    problem = source("Reservoir_ippc2023", "1-3").draw((200,), 0)
    levels, tops = facts(problem, "rlevel"), facts(problem, "TOP_RES")
    assert len({*levels.values()}) > 5 and all(levels[each] <= tops[each] for each in tops)


def test_slots_come_in_equal_groups_along_a_river():
    for problem in draws("Tamarisk", 9):
        assert len(chain(problem, "DOWNSTREAM-REACH", "reach")) == 9
        slots, reaches = zip(*facts(problem, "SLOT-AT-REACH"), strict=True)
        assert sorted(slots) == sorted(problem.members["slot"])
        assert set(collections.Counter(reaches).values()) in ({2}, {3})


def test_lanes_lengthen_between_their_crossings():
    for problem in draws("Traffic", 30, 84):
        roads = graph(problem, "FLOWS-INTO-CELL", "cell")
        assert nx.number_weakly_connected_components(roads) == 4 and len(roads) in (30, 84)
        entries = {cell for cell, degree in roads.in_degree if not degree}
        assert holders(problem, "PERIMETER-INPUT-RATE") == entries
        assert holders(problem, "PERIMETER-INPUT-CELL") == entries
        assert holders(problem, "PERIMETER-EXIT-CELL") == {c for c, n in roads.out_degree if not n}
        assert (
            len(facts(problem, "FLOWS-INTO-INTERSECTION-NS")) == problem.instance.max_actions == 4
        )


def test_a_route_grows_as_the_examples_nest():
    small, large = (
        graph(source("TriangleTireworld").examples[i], "road", "location") for i in (0, 2)
    )
    for problem in draws("TriangleTireworld", 6, 15, 33, 42):
        roads = graph(problem, "road", "location")
        assert len(roads) > 15 or nx.is_isomorphic(roads, small) or nx.is_isomorphic(roads, large)
        (start,), (goal,) = holders(problem, "vehicle-at"), holders(problem, "goal-location")
        assert nx.has_path(
            roads.subgraph({start, goal, *holders(problem, "spare-in")}), start, goal
        )


def test_one_route_grows_by_chaining():
    for problem in draws("TriangleTireworld", 16, examples="1"):
        roads = graph(problem, "road", "location")
        (start,), (goal,) = holders(problem, "vehicle-at"), holders(problem, "goal-location")
        assert (len(roads), nx.shortest_path_length(roads, start, goal)) == (16, 6)


def test_a_river_system_keeps_its_one_mouth():
    for problem in draws("Reservoir_ippc2023", 4, 25, examples="1-3"):
        rivers = graph(problem, "RES_CONNECT", "reservoir")
        assert holders(problem, "CONNECTED_TO_SEA") == {r for r, n in rivers.out_degree if not n}


def test_what_cannot_be_resized_says_why_and_varies_its_start():
    hanoi = source("TowerOfHanoi_arcade", "0")
    assert "SIZE" in hanoi.note and hanoi.ladder() == [(7,)]
    problems = [hanoi.draw((20,), seed) for seed in range(10)]
    assert len({problem.instance.initial_state for problem in problems}) > 2
    for problem in problems:
        assert problem.instance.non_fluents == hanoi.examples[0].instance.non_fluents
        assert len(facts(problem, "disk-on-rod")) == 4


@pytest.mark.corpus
@pytest.mark.parametrize("name", repository_names())
def test_every_repository_domain_works_or_says_why(name):
    try:
        derived = instance_source(name, instance_numbers(name)[:3])
        problems = [derived.draw(size, 0) for size in derived.ladder()[:4]]
    except RelplanError as error:
        pytest.skip(error.diagnostics[0].message)
    for problem in problems:
        assert check_instance(derived.domain, problem.instance).members == problem.members
