import re
from pathlib import Path

import numpy as np
import pytest

from relplan.diagnostics import RelplanError
from relplan.mdp.optimum import solve
from relplan.mdp.rollouts import measure
from relplan.mdp.tabulation import tabulate
from relplan.modsel.features import observer
from relplan.modsel.modules import load_modules
from relplan.modsel.organization import organize, route
from relplan.problems.navigation import ContinuousNavigation
from relplan.problems.relational import load
from relplan.problems.world import read_world
from relplan.report.module_figures import module_figures
from tests.mdp.small_problems import LAMPS, lamps, network

STORED = Path(__file__).parents[1] / "stored" / "modules-1"
COARSE = {"resolution": 0.25, "episodes": 60}


@pytest.fixture(scope="module")
def learned():
    return organize("two-rooms-scattered")


def test_the_default_is_near_the_optimum_and_its_error_never_rises(learned):
    for task in learned.tasks:
        assert task.success >= 0.95
        assert task.mean >= 0.97 * task.optimum > 0
        assert 0 <= task.loss <= task.bound
    assert max(map(len, learned.partitions)) <= 48
    totals = learned.history.errors.sum(axis=1)
    assert (np.diff(totals) <= 0).all()
    assert totals[-1] < totals[1]


def test_saved_modules_act_as_before_and_route_new_tasks(learned, tmp_path):
    learned.save(tmp_path)
    with pytest.raises(RelplanError, match="already exists"):
        learned.save(tmp_path)
    stored = load_modules(tmp_path)
    assert (stored.tasks, stored.world) == (learned.tasks, learned.world)
    mdp = ContinuousNavigation(stored.world, stored.world.tasks[2])
    assert measure(stored.policy("4 to 3"), mdp, 500).mean == pytest.approx(learned.tasks[2].mean)

    routed = route(stored, stored.world.with_tasks([(1, 4)]))
    assert routed.partitions == learned.partitions
    assert routed.tasks[0].mean > 0.85 * routed.tasks[0].optimum


def test_a_cap_gives_two_tasks_a_module_and_a_seed_fixes_the_result():
    first, again = (organize(cap=2, cells=16, seed=3, **COARSE) for _ in range(2))
    assert sorted(task.module for task in first.tasks) == [0, 0, 1, 1, 2, 2]
    assert first.tasks == again.tasks


def test_the_papers_method_is_exact_with_a_cell_a_square():
    world = read_world().with_tasks([(2, 1)])
    paper = organize(world, method="paper", cells=400, resolution=0.5, episodes=60)
    assert paper.history.returns[0, 0] < 0
    assert paper.history.errors[-1, 0] < 0.01 * paper.history.errors[0, 0]
    assert paper.tasks[0].loss < 1e-6
    assert paper.tasks[0].success > 0.9


def test_instances_as_tasks(tmp_path):
    wirings = {"chain": [(0, 1), (1, 2), (2, 3)], "star": [(3, 0), (3, 1)], "pair": [(2, 0)]}
    *files, new = (network(tmp_path, name, links) for name, links in wirings.items())
    organize("sysadmin", files, modules=1, cells=8).save(tmp_path / "run")
    modules = load_modules(tmp_path / "run")
    assert {feature.kind for feature in modules.features} == {"fluent", "dl"}
    assert all("running" in formula for formula in modules.formulas(0))
    for found, file in (modules, files[0]), (route(modules, "sysadmin", [new]), new):
        mdp, task = load("sysadmin", file), found.tasks[0]
        assert task.success is None
        assert task.optimum == pytest.approx(solve(mdp).value)
        assert 0.97 * task.optimum <= task.mean <= task.optimum + 1e-9
        played = measure(found.policy(0), mdp, 1000)
        assert played.mean == pytest.approx(task.mean, abs=2 * played.ci95)
    assert list(module_figures(tmp_path / "run")) == ["returns", "assignment", "partitions"]
    with pytest.raises(RelplanError, match=r"same objects.*c4"):
        route(modules, "sysadmin", [network(tmp_path, "larger", [(0, 1)], size=5)])


def test_an_illegal_action_is_replaced_as_it_was_in_learning(tmp_path):
    modules = organize(lamps(tmp_path), cells=1)
    played = measure(modules.policy(0), load(tmp_path / "lamps.rddl"), 1000)
    assert played.mean == pytest.approx(modules.tasks[0].mean, abs=2 * played.ci95 + 1e-9)
    assert played.mean > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cap": 1}, "cannot take 6 tasks"),
        ({"cells": 0}, "number of cells"),
        ({"method": "papr"}, "did you mean 'paper'"),
        ({"discount": 1.0}, "discount"),
        ({"resolution": float("nan")}, "resolution"),
        ({"source": "sysadmn"}, "did you mean 'sysadmin'"),
        ({"resolution": 0.001}, "limit is 1,000,000"),
        ({"source": "sysadmin", "resolution": 1}, "only a world"),
        ({"instances": [1]}, "takes no instances"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(RelplanError, match=cause):
        organize(**options)


def test_modules_stored_in_format_1_always_open():
    modules = load_modules(STORED)
    for index, trip in enumerate(modules.world.tasks):
        mdp = ContinuousNavigation(modules.world, trip)
        assert measure(modules.policy(index), mdp, 50).solved > 0.9
    assert "2 to 1" in modules._repr_html_()


def test_routing_refuses_another_domain_or_kind(tmp_path):
    modules = organize(lamps(tmp_path), cells=2)
    (tmp_path / "renamed.rddl").write_text(LAMPS.replace("LINKED", "WIRED"))
    with pytest.raises(RelplanError, match=r"fluents LINKED\(lamp, ?lamp\), WIRED"):
        route(modules, tmp_path / "renamed.rddl")
    with pytest.raises(RelplanError, match="for the domain lamps"):
        route(modules, "two-rooms")
    with pytest.raises(RelplanError, match="not for the kind of problem"):
        load_modules(STORED).policy(0).actor(load(tmp_path / "lamps.rddl"))


def test_cell_formulas_hold_of_the_states_in_them(tmp_path):
    files = [network(tmp_path, "chain", [(0, 1), (1, 2)]), network(tmp_path, "star", [(3, 0)])]
    modules, mdp = organize("sysadmin", files, modules=1, cells=12), load("sysadmin", files[0])
    states = tabulate(mdp).numbering.states(0, 16)
    cells = modules.partitions[0].locate(observer(modules.features, mdp)(states))
    stated = 0
    for flags, cell in zip(states.flags.T, cells, strict=True):
        formula = re.sub(r"\[.*?\]", "", modules.formulas(0)[cell])
        for negation, computer in re.findall(r"(not )?running\(c(\d)\)", formula):
            assert flags[int(computer)] == (not negation)
            stated += 1
    assert stated > 0
