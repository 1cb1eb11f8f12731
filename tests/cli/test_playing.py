"""The commands `simulate` and `evaluate`, and their Python functions."""

import itertools
import json
from threading import get_ident

import pytest
from scipy import stats
from typer.testing import CliRunner

from relplan.cli.app import app
from relplan.diagnostics import RelplanError
from relplan.explain.episodes import simulate
from relplan.explain.evaluation import evaluate
from relplan.generators.files import generate
from relplan.mdp.rollouts import NoopPolicy, RandomPolicy, measure
from relplan.problems.relational import load
from tests.compiler.acting import AMOUNTS, constrained


def run(*arguments, lines=()):
    typed = "".join(f"{line}\n" for line in lines)
    return CliRunner().invoke(app, [*map(str, arguments)], input=typed, catch_exceptions=False)


def test_evaluate_reports_each_instance():
    command = "evaluate", "sysadmin", "1-2", "--policy", "noop", "--episodes", 30, "--horizon", 7
    results = json.loads(run(*command, "--json").stdout)["results"]
    assert [*results[0]] == ["instance", "mean", "ci95", "episodes", "steps", "seconds"]
    assert [result["steps"] for result in results] == [210, 210]
    returns = evaluate("noop", load("sysadmin", 2, horizon=7), 30).returns
    low, high = stats.ttest_1samp(returns, 0).confidence_interval()
    assert (results[1]["mean"], results[1]["ci95"]) == pytest.approx(
        ((low + high) / 2, (high - low) / 2)
    )
    assert f"{results[1]['mean']:.2f}" in run(*command).stdout


def test_evaluate_counts_plans(tmp_path):
    (instance,) = generate("gripper", sizes="1", out=tmp_path).files
    command = "evaluate", "gripper", instance, "--policy", "random", "--horizon", 4, "--json"
    (result,) = json.loads(run(*command, "--episodes", 500).stdout)["results"]
    assert 0 < result["solved"] < 1 and 3 <= result["plan_length"] <= 4


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--policy", "randm"], 1, "did you mean 'random'"),
        (["--policy", "noop", "--think", 1], 1, "'noop' cannot think ahead"),
        (["--policy", "noop", "--think", 0], 1, "above 0"),
        (["--policy", "noop", "--think", 1, "--rollouts", 2], 2, "not both"),
        (["--policy", "noop", "--episodes", 0], 2, "--episodes"),
    ],
)
def test_bad_options_get_a_sentence(arguments, status, message):
    result = run("evaluate", "sysadmin", 1, *arguments)
    assert result.exit_code == status and message in result.stderr


def test_a_budget_goes_to_a_policy_that_thinks():
    class Thinker:
        actor = None

        def thinking(self, seconds=None, rollouts=None):
            assert (seconds, rollouts) == (None, 5)
            return NoopPolicy()

    mdp = load("sysadmin", 1)
    assert evaluate(Thinker(), mdp, rollouts=5).mean == evaluate("noop", mdp).mean
    with pytest.raises(RelplanError, match="loaded problem"):
        evaluate("noop", "sysadmin")


def test_simulate_tells_the_episode_that_evaluate_plays():
    mdp = constrained(AMOUNTS)
    episode = simulate("random", mdp, seed=2)
    assert episode.total == pytest.approx(evaluate("random", mdp, 1, seed=2).mean)
    states = mdp.reset(1, seed=2)
    facts = mdp.names.facts(states)
    for step in episode.steps:
        assert mdp.step(states, mdp.names.actions(step.action))[0] == step.reward
        assert all(facts[name] != value for name, value in step.facts.items())
        facts |= step.facts
        assert facts == mdp.names.facts(states)
    assert episode._repr_html_().count("<tr>") == 7
    assert evaluate("noop", [mdp, mdp])._repr_html_().count("<tr>") == 3


def test_simulate_prints_what_python_returns():
    episode = simulate("random", load("sysadmin", 1))
    assert run("simulate", "sysadmin", 1).stdout == f"{episode}\n"
    steps = json.loads(run("simulate", "sysadmin", 1, "--json").stdout)["steps"]
    assert [(s["action"], s["reward"], s["facts"]) for s in steps] == [
        (step.action, step.reward, step.facts) for step in episode.steps
    ]


def test_an_author_steps_asks_and_undoes():
    answers = {
        "undo": "nothing to undo",
        "set ~running(c3), ~running(c4)": "~running(c3), ~running(c4)",
        "eval sum_{?c : computer} [running(?c)]": "  8\n",
        "feature not(running)": "2: {c3, c4}",
        "legal c10": "  10  reboot(c10)",
        "rebot(c3)": "did you mean 'reboot'",
        "1 2": "max-nondef-actions = 1",
        "reboot(c4)": "step 1: reboot(c4), reward 7.25",
        "undo ": "~running(c4)",
        "3": "step 1: reboot(c3)",
        "facts c3": "  running(c3)",
        "run": "the episode is over: return",
        "noop": "the episode is over",
    }
    result = run("simulate", "sysadmin", 1, "-i", "--horizon", 3, "--json", lines=answers)
    replies = result.stderr.split("> ")[1:]
    for (line, expected), reply in zip(answers.items(), replies, strict=False):
        assert expected in reply.removeprefix(line.strip()), line
    steps = json.loads(result.stdout)["steps"]
    assert len(steps) == 3 and steps[0]["action"] == {"reboot(c3)": True}


def test_plan_writes_a_plan_or_says_why_not(tmp_path):
    (instance,) = generate("gripper", sizes="1", out=tmp_path).files
    command, out = ("plan", "gripper", instance, "--policy", "random"), tmp_path / "found.plan"
    found = json.loads(run(*command, "--out", out, "--json").stdout)
    assert found["solved"] and found["plan"][-1].startswith("(drop ball1 ")
    assert out.read_text().splitlines()[:-1] == found["plan"]
    assert "already exists" in run(*command, "--out", out).stderr
    failed = run(*command, "--horizon", 2)
    assert failed.exit_code == 1 and not failed.stdout and "no plan was found" in failed.stderr


@pytest.mark.parametrize("problem", [("sysadmin", 10), ("Elevators_MDP_ippc2014", 2)])
def test_threads_change_no_return(problem):
    mdp, listeners = load(*problem, horizon=10), set()
    alone = measure(RandomPolicy(), mdp, 20_000, threads=1)
    shared = measure(RandomPolicy(), mdp, 20_000, 0, lambda _: listeners.add(get_ident()), 3)
    assert shared.returns.tolist() == alone.returns.tolist()
    assert listeners - {get_ident()}
    options = "--horizon", 10, "--episodes", 20_000, "--threads", 2, "--json"
    printed = run("evaluate", *problem, "--policy", "random", *options).stdout
    assert json.loads(printed)["results"][0]["mean"] == alone.mean


def test_a_policy_that_may_keep_state_stays_on_the_callers_thread():
    callers = set()

    class Remembering:
        def actor(self, mdp):
            return lambda states: callers.add(get_ident()) or mdp.random_actions(states)

    measure(Remembering(), load("sysadmin", 10, horizon=2), 20_000, threads=3)
    assert callers == {get_ident()}


def test_a_fault_on_one_thread_stops_the_others():
    mdp, calls = load("sysadmin", 10, horizon=10**9), itertools.count()

    class Failing(RandomPolicy):
        def actor(self, mdp):
            def act(states):
                if states.streams[0] == first_stream and next(calls) == 3:
                    raise RelplanError("out of ideas")
                return mdp.random_actions(states)

            return act

    first_stream = mdp.reset(1).streams[0]
    with pytest.raises(RelplanError, match="out of ideas"):
        measure(Failing(), mdp, 20_000, threads=2)


def test_piped_tables_keep_names_whole(tmp_path):
    (instance,) = generate("sysadmin", sizes="3", out=tmp_path).files
    name = "a_network_with_a_long_name" * 3
    instance.write_text(instance.read_text().replace("sysadmin_mdp_3_0", name))
    assert name in run("evaluate", "sysadmin", instance, "--policy", "noop").stdout


def test_an_input_error_stands_alone(tmp_path):
    result = run("train", "no-such-domain", "--out", tmp_path)
    assert result.stderr.startswith("error: ")
