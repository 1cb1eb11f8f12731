"""Importance, single decisions and distillation."""

import json
import shutil

import numpy as np
import pytest

from relplan.diagnostics import RelplanError
from relplan.dl.pool import enumerate_pool
from relplan.dl.program import Program
from relplan.dl.sampling import sample_states
from relplan.explain.decisions import explain_decision
from relplan.explain.evaluation import evaluate
from relplan.explain.grounds import Grounds
from relplan.explain.importance import explain_features
from relplan.explain.rules.distillation import distill
from relplan.explain.rules.lessons import Lessons, lesson
from relplan.explain.rules.syntax import Rule
from relplan.generators.curriculum import instance_source
from relplan.generators.files import generate
from relplan.problems.relational import load
from tests.explain.runs import (
    Teacher,
    gripper_teacher,
    orchard_file,
    orchard_run,
    orchard_teacher,
    run,
    trees,
)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_the_deciding_feature_of_a_trained_policy_ranks_first(method):
    first, *others = json.loads(run("explain", orchard_run(method), "--json").stdout)["features"]
    assert first["expression"] in ("ripe", "not ripe")
    assert "trees that are" in first["gloss"]
    assert others
    assert first["importance"] > max(each["importance"] for each in others)
    assert first["return_lost"] > first["ci95"]


def test_near_duplicates_are_hidden_together_and_unused_features_count_for_nothing():
    # Either of the first two is enough to beat doing nothing.
    weights = {"ripe or (wet and TALL and shaded and exists NEAR.ripe)": 0.3, "ripe": 1.0}
    ranking = explain_features(orchard_teacher({**weights, "wet": 0.0, "shaded": 0.05}))
    effects = {str(each.feature): each for each in ranking.features}
    assert [*effects] == ["ripe", "shaded", "wet"]
    assert len(effects["ripe"].alike) == 1
    assert effects["ripe"].gain_lost > 1  # A blind pick earns less than doing nothing.
    assert effects["shaded"].decisions > 0.05
    assert effects["wet"].importance == effects["wet"].return_lost == 0
    assert "<td" in ranking._repr_html_()


def test_a_decision_names_what_sets_the_best_action_apart():
    policy = orchard_teacher({"ripe": 2.0, "wet": -0.25, "shaded": 0.0})
    decision = explain_decision(policy, facts="ripe(t2), ripe(t3), wet(t2), shaded(t2)", top=3)
    (options,) = decision.rounds
    assert [(each.action, each.score) for each in options] == [
        ("pick(t3)", 2),
        ("pick(t2)", 1.75),
        ("nothing", 0.5),
    ]
    (reason,) = options[1].reasons
    assert (str(reason.feature), reason.effect) == ("wet", 0.25)
    assert reason.contrast == "yes here, no for the best"
    assert str(options[2].reasons[0].feature) == "ripe"
    assert "pick(t3)" in decision._repr_html_()
    with pytest.raises(RelplanError, match="no step 11: it ends after 10"):
        explain_decision(policy, step=11)


def test_the_decision_at_a_step_is_the_one_that_simulate_makes(tmp_path):
    instance = generate(orchard_file(), [9], out=tmp_path, generator=trees).files[0]
    played = run("simulate", orchard_file(), instance, "--policy", orchard_run(), "--seed", 3)
    said = run("explain", orchard_run(), instance, "--step", 4, "--seed", 3).stdout
    action = said.partition("takes ")[2].partition(".\n")[0]
    assert f"step 4: {action}," in played.stdout


def test_scans_agree_with_trying_each_term():
    policy, rng = orchard_teacher({"ripe": 1.0, "#NEAR.wet": 0.4}), np.random.default_rng(0)
    problems = Grounds(policy).own
    samples = [(mdp.structure, sample_states(mdp, 40)) for mdp in problems]
    taught = [
        lesson(policy.scorer(m), s, 999, rng) for m, (_, s) in zip(problems, samples, strict=True)
    ]
    lessons = Lessons(taught, Program(enumerate_pool(samples, k=3), policy.vocabulary), 0)
    options = lessons.options["pick"]
    rows, changes = options.ranked(Rule("pick")), options.losses - lessons.unmatched[options.owners]
    rules = [Rule("pick", (each,)) for each in options.conditions]
    rules += [Rule("pick", (), (each,)) for each in options.preferences]
    tried = [(lessons.losses([rule]) - lessons.unmatched).sum() for rule in rules]
    scans = options.with_each_condition(rows, changes), options.with_each_preference(rows, changes)
    assert len(options.conditions) > 128
    assert np.concatenate(scans) == pytest.approx(tried, abs=1e-3)


def test_rules_are_written_measured_and_never_replace_edits(tmp_path):
    folder = shutil.copytree(orchard_run("paper"), tmp_path / "run")
    result = json.loads(run("explain", folder, "--rules", "--json").stdout)
    assert result["rules"] == ["do pick(x); where x is ripe"]
    assert result["kept"] >= 1
    assert result["returns"]["floor"]["mean"] == 0
    assert result["features"]
    path = folder / "rules.txt"
    instance = generate(orchard_file(), [30], out=tmp_path, generator=trees).files[0]
    # After the first of ten steps, one of 30 trees is nearly always ripe.
    assert evaluate(path, load(orchard_file(), instance)).mean == pytest.approx(9, abs=0.05)

    path.write_text("my edits")
    again = run("explain", folder, "--rules")
    assert again.stdout == result["rules_text"]
    assert "not saved" in again.stderr
    assert run("explain", folder, "--rules", "--out", path).exit_code == 1
    assert path.read_text() == "my edits"


def test_rules_distilled_on_small_pddl_problems_solve_a_large_one(tmp_path):
    distilled = distill(gripper_teacher())
    large = load("gripper", generate("gripper", [20], out=tmp_path).files[0])
    assert evaluate(distilled, large, 1).solved == 1
    assert distilled.kept > 0.9
    assert "drop(x, y, z)" in distilled._repr_html_()


def test_rules_for_an_action_with_no_argument(tmp_path):
    text = orchard_file().read_text().replace("pick(tree)", "pick")
    text = text[: text.index("    reward")] + "reward = pick * (2 * windy - 1); }"
    (tmp_path / "domain.rddl").write_text(text)

    def score(values, states, legal):
        return np.vstack([np.full(len(states), 0.5), values[()][0]])

    source = instance_source(tmp_path / "domain.rddl", generator=trees)
    distilled = distill(Teacher(source, (4,), ["windy"], lambda mdp: score))
    assert distilled.rules.sentences() == ["do pick; where windy"]
    assert distilled.agreement == 1


def test_numbered_instances_are_found_from_the_run_alone():
    policy = Teacher(instance_source("sysadmin"), (3,), ["running"], None)
    assert [mdp.name[-2:] for mdp in Grounds(policy, "2-3").given] == ["_2", "_3"]
    with pytest.raises(RelplanError, match="for another domain"):
        Grounds(policy, 1, domain="wildfire")


def test_bad_use_of_the_command(tmp_path):
    assert "no stored policy" in run("explain", tmp_path).stderr
    assert "has no instance 5" in run("explain", orchard_run(), 5).stderr
    assert "ripe" in run("explain", orchard_run(), "--state", "ripee(t1)").stderr
    assert run("explain", orchard_run(), "--rules", "--step", 1).exit_code == 2
