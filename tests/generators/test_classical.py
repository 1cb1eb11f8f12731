"""Deriving PDDL problems: untyped objects, towers, grids, goals that can be reached."""

import networkx as nx
import pytest

from relplan.generators.curriculum import instance_source
from relplan.generators.derived.trials import is_unsolvable
from relplan.generators.files import generate
from relplan.problems.reading import read_problems
from tests.generators.support import chain, facts, graph, holders

WALKER = """(define (domain walker) (:requirements :strips)
  (:predicates (link ?a ?b) (at ?a) (seen ?a))
  (:action go :parameters (?a ?b) :precondition (and (at ?a) (link ?a ?b))
    :effect (and (at ?b) (seen ?b) (not (at ?a)))))"""


def derived(domain, sizes, folder, seed=0):
    return instance_source(domain, generate(domain, sizes, out=folder, seed=seed).files)


def walker(folder, *problems):
    """The files of a domain and of problems, each given as (links, start, goal cells)."""
    paths = [folder / f"{index}.pddl" for index in range(1 + len(problems))]
    paths[0].write_text(WALKER)
    for path, (links, start, goals) in zip(paths[1:], problems, strict=True):
        path.write_text(
            f"""(define (problem p) (:domain walker)
            (:objects {" ".join(f"c{cell}" for cell in links)})
            (:init (at c{start}) (seen c{start})
              {" ".join(f"(link c{a} c{b})" for a, b in links.edges)})
            (:goal (and {" ".join(f"(seen c{cell})" for cell in goals)})))"""
        )
    return paths[0], paths[1:]


def test_gripper_grows_its_balls_only_and_is_written_as_pddl(tmp_path):
    examples = generate("gripper", "2,3,4", out=tmp_path).files
    made = generate("gripper", "40", like=examples, out=tmp_path)
    (large,) = read_problems("gripper", made.files)
    assert large.instance.horizon == made.instances[0].problem.instance.horizon
    assert [len(holders(large, kind)) for kind in ("ball", "room", "gripper")] == [40, 2, 2]
    assert holders(large, "free") == holders(large, "gripper")
    for fluent in "at", "goal-at":
        assert sorted(ball for ball, _ in facts(large, fluent)) == sorted(holders(large, "ball"))


@pytest.mark.parametrize("examples", range(3))
def test_blocks_stand_in_towers(tmp_path, examples):
    source = derived("blocksworld", "3,4,5", tmp_path, examples)
    for seed in range(5):
        large = source.draw((30,), seed)
        start, goal = graph(large, "on", "object"), graph(large, "goal-on", "object")
        for stacks in start, goal:
            assert nx.is_branching(stacks) and nx.is_branching(stacks.reverse())
        assert holders(large, "clear") == {block for block, n in start.in_degree if not n}
        assert holders(large, "ontable") == {block for block, n in start.out_degree if not n}
        assert not any(goal.out_degree[block] for block in holders(large, "goal-ontable"))
        assert facts(large, "handempty") and len(goal.edges - start.edges) > 5


def test_there_is_a_spanner_on_the_way_for_each_nut(tmp_path):
    large = derived("spanner", "1,2,3", tmp_path, seed=1).draw((40,), 0)
    way, place = chain(large, "link", "location"), dict(list(facts(large, "at")))
    assert len(large.members["spanner"]) >= len(large.members["nut"]) > 3
    assert {place[nut] for nut in large.members["nut"]} == {way[-1]}
    assert place[large.members["man"][0]] == way[0]


def test_cells_stay_a_grid(tmp_path):
    shapes = (1, 3), (3, 3), (4, 4)
    grids = [nx.convert_node_labels_to_integers(nx.grid_2d_graph(*each)) for each in shapes]
    files = walker(tmp_path, *((grid.to_directed(), 1, grid) for grid in grids))
    large = instance_source(*files).draw((36,), 0)
    assert nx.is_isomorphic(graph(large, "link", "object"), nx.grid_2d_graph(6, 6).to_directed())
    assert holders(large, "at") == holders(large, "seen") and len(facts(large, "at")) == 1
    assert len(facts(large, "goal-seen")) == 36


def test_a_goal_comes_from_a_walk_where_structure_cannot_promise_one(tmp_path):
    trips = (5, 3, 1), (5, 1, 3), (6, 2, 3), (7, 1, 4)
    ways = [(nx.path_graph(count, nx.DiGraph), start, [goal]) for count, start, goal in trips]
    domain, problems = walker(tmp_path, *ways)
    assert [is_unsolvable(each) for each in read_problems(domain, problems[:2])] == [True, False]
    source = instance_source(domain, problems[1:])
    for seed in range(10):
        large = source.draw((30,), seed)
        order = chain(large, "link", "object")
        (start,), (goal,) = holders(large, "at"), holders(large, "goal-seen")
        assert order.index(start) < order.index(goal)
