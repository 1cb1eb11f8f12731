import json

import numpy as np
import pytest
from typer.testing import CliRunner

from relplan.cli.app import app
from relplan.diagnostics import RelplanError
from relplan.dl.parser import parse_feature
from relplan.dl.sampling import sample_states
from relplan.problems.features import feature_value, features
from relplan.problems.relational import load


def run(*arguments):
    return CliRunner().invoke(app, ["features", *map(str, arguments)])


def test_the_rule_of_life_is_in_the_pool_and_counts_the_instances_facts():
    mdp = load("game-of-life", 4)
    wanted = "#NEIGHBOR.alive", "exactly 3 NEIGHBOR.alive", "#NEIGHBOR.(exactly 3 NEIGHBOR.alive)"
    assert {*wanted} <= {*map(str, features(mdp))}
    instance = mdp.problem.instance
    alive = {fact.arguments for fact in instance.initial_state if fact.value}
    links = [fact.arguments for fact in instance.non_fluents if fact.fluent == "NEIGHBOR"]
    found = feature_value(wanted[0], mdp)
    assert found.values == {
        f"({x}, {y})": sum(link[:2] == (x, y) and link[2:] in alive for link in links)
        for x in instance.objects["x_pos"]
        for y in instance.objects["y_pos"]
    }
    assert "(x1, y1)" in found._repr_html_()
    assert feature_value("count(alive)", mdp).value == len(alive)


def test_samples_are_distinct_seeded_and_begin_at_the_start():
    mdp = load("sysadmin", 1)
    states = sample_states(mdp, 50, seed=1)
    assert np.unique(states.flags, axis=1).shape[1] == len(states) == 50
    assert (states.flags[:, :1] == mdp.reset(1).flags).all()
    assert (states.flags == sample_states(mdp, 50, seed=1).flags).all()
    assert (states.flags != sample_states(mdp, 50, seed=2).flags).any()


def test_filters():
    pool = features("sysadmin", 1, 4, match="INVERSE", sort="computer", kind="count")
    assert "#inverse(CONNECTED).running" in map(str, pool)
    assert all(str(term).startswith("#") and "inverse" in str(term) for term in pool)
    with pytest.raises(RelplanError, match="did you mean 'computer'"):
        features("sysadmin", 1, sort="computr")


def test_the_listing_reads_back_as_a_file(tmp_path):
    listed = json.loads(run("sysadmin", 1, "-k", 4, "--grammar", "paper", "--json").stdout)
    assert listed["complete"]
    assert listed["features"][0]["expression"] == "running"
    assert max(row["complexity"] for row in listed["features"]) == 4
    path = tmp_path / "features.txt"
    path.write_text(run("sysadmin", 1, "-k", 4, "--grammar", "paper").stdout)
    valued = json.loads(run("sysadmin", 5, "--features", path, "--json").stdout)["features"]
    assert [row["expression"] for row in valued] == [r["expression"] for r in listed["features"]]
    assert valued[0]["value"] == len(valued[0]["members"]) == 30


def test_a_cut_pool_warns():
    result = run("sysadmin", 1, "--limit", 20, "--json")
    assert "limit of 20" in result.stderr
    assert not json.loads(result.stdout)["complete"]


def test_eval_shows_members_and_unreachable_distances():
    result = run("sysadmin", 1, "--eval", "running", "--eval", "distance(CONNECTED, not running)")
    assert "members     c1, c2," in result.stdout
    assert "c1          inf" in result.stdout


def test_a_typo_gets_a_caret():
    result = run("sysadmin", 1, "--eval", "not runing")
    assert result.exit_code == 1
    assert "    not runing\n        ^\n  hint: did you mean 'running'?" in result.stderr


def test_a_feature_of_one_domain_file_is_that_of_another_with_its_vocabulary():
    ours, theirs = load("sysadmin", 3), load("SysAdmin_MDP_ippc2011", 3)
    term = parse_feature("#inverse(CONNECTED).running", ours.structure.vocabulary)
    assert feature_value(term, ours) == feature_value(term, theirs)
