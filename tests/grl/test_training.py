"""What every method owes its users: the same result twice, safe run folders, exact resuming."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyRDDLGym
import pytest
from typer.testing import CliRunner

from relplan import store
from relplan.cli.app import app
from relplan.diagnostics import RelplanError
from relplan.domains.catalog import domain_path, numbered_instances
from relplan.grl.policy import LOG_FILE, POLICY_FILE, VERSION
from relplan.grl.runs import CHECKPOINT_FILE, load_policy
from relplan.grl.training import train
from relplan.mdp.rollouts import measure
from relplan.problems.agent import GroundDicts
from relplan.problems.relational import load

# For each method, a short run of several phases on SysAdmin.
JOBS = {"paper": {"sizes": "3,4,5", "steps": 1500}, "default": {"sizes": "3,5", "steps": 1500}}
# Run folders in tests/stored, with their mean on SysAdmin 1 over 100 episodes of seed 0.
STORED = {"policy-paper-1": 338.8, "policy-default-1": 330.2}


@pytest.fixture(scope="module", params=JOBS)
def job(request):
    return {"method": request.param, **JOBS[request.param]}


@pytest.fixture(scope="module")
def finished(job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train("sysadmin", out=folder, **job)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "copy"))


def essence(policy):
    """All of a policy but its timings."""
    fields, arrays = policy.stored()
    history = policy.history
    curve = [(point.steps, point.size, point.mean, point.validation) for point in history.curve]
    weights = {name: array.tobytes() for name, array in arrays.items()}
    return policy.features, fields, weights, history.steps, history.stages, history.notes, curve


def arguments(job, out, *more):
    options = [f"--{name}={value}" for name, value in job.items()]
    return ["train", "sysadmin", f"--out={out}", *options, *more]


def run(words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_a_seed_fixes_the_policy_and_its_returns(job, finished):
    first, again, mdp = load_policy(finished), train("sysadmin", **job), load("sysadmin", 2)
    assert essence(again) == essence(first)
    np.testing.assert_array_equal(measure(again, mdp, 20).returns, measure(first, mdp, 20).returns)
    assert essence(train("sysadmin", seed=1, **job))[2] != essence(first)[2]


def test_the_command_reports_the_run(job, finished, tmp_path):
    result = json.loads(run(arguments(job, tmp_path, "--json")).stdout)
    assert result["steps"] == sum(stage["steps"] for stage in result["stages"])
    assert result["steps"] == pytest.approx(job["steps"], rel=0.1)
    assert [stage["size"] for stage in result["stages"]] == job["sizes"].split(",")
    assert {path.name for path in tmp_path.iterdir()} == {POLICY_FILE, LOG_FILE}
    assert essence(load_policy(tmp_path)) == essence(load_policy(finished))


def test_a_budget_in_seconds_ends_the_run(job):
    history = train("sysadmin", **{**job, "steps": None, "seconds": 0.3}).history
    assert history.seconds >= 0.3
    assert history.steps > 0


class Killed(BaseException):
    pass


@pytest.mark.parametrize("short_phases", [False, True])
def test_resuming_after_a_stop_at_any_write_equals_an_unbroken_run(
    job, finished, tmp_path, monkeypatch, short_phases
):
    """Each attempt gets one write further than the last, so the stops fall on every file."""
    if short_phases:
        if job["method"] != "paper":
            pytest.skip("only the paper's phases end by the clock")
        monkeypatch.setattr("relplan.grl.paper.learner.PHASE_SECONDS", 0)
    replace, stops = Path.replace, 0

    def dying_replace(draft, target):
        nonlocal writes_left
        if tmp_path in target.parents and (writes_left := writes_left - 1) < 0:
            raise Killed
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", dying_replace)
    while True:
        writes_left = stops if stops < 4 else 2**stops
        try:
            train("sysadmin", out=tmp_path, resume=True, **job)
            break
        except Killed:
            stops += 1
    assert stops >= 4
    assert essence(load_policy(tmp_path)) == essence(load_policy(finished))
    assert not (tmp_path / CHECKPOINT_FILE).exists()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.usefixtures("finished")
def test_a_signal_leaves_a_usable_policy_that_resumes(job, tmp_path, stop):
    """Each run is a command of its own, with kernels from the cache that `finished` has filled."""
    job, out = {**job, "steps": 5 * job["steps"]}, tmp_path / "run"
    # A shell's background jobs inherit an ignored SIGINT.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += "from relplan.cli.app import main; main()"
    command = [sys.executable, "-c", code, *arguments(job, out)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not (out / POLICY_FILE).exists() and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(stop)
        errors = process.communicate()[1]
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert "has the policy so far" in errors
        assert "Traceback" not in errors
    partial = load_policy(out)
    assert measure(partial, load("sysadmin", 1), 2).steps == 80
    subprocess.run([*command, "--resume"], check=True)
    subprocess.run([sys.executable, "-c", code, *arguments(job, tmp_path / "whole")], check=True)
    assert partial.history.steps < load_policy(out).history.steps
    assert essence(load_policy(out)) == essence(load_policy(tmp_path / "whole"))


def test_resuming_a_finished_run_changes_nothing(job, copy):
    before = (copy / POLICY_FILE).read_bytes()
    assert essence(train("sysadmin", out=copy, resume=True, **job)) == essence(load_policy(copy))
    with pytest.raises(RelplanError, match="it has the seed 0, not 1"):
        train("sysadmin", out=copy, resume=True, seed=1, **job)
    assert (copy / POLICY_FILE).read_bytes() == before


def test_a_run_resumes_with_its_domain_file_moved(job, tmp_path):
    first, second = (shutil.copy(domain_path("sysadmin"), tmp_path / name) for name in "ab")
    trained = train(first, out=tmp_path / "run", **job)
    assert essence(train(second, out=tmp_path / "run", resume=True, **job)) == essence(trained)


def test_an_existing_folder_is_not_overwritten(job, copy, tmp_path):
    (notes := tmp_path / "mine").mkdir()
    (notes / "notes.txt").write_text("mine")
    before = (copy / POLICY_FILE).read_bytes()
    for words in arguments(job, copy, "--seed=1"), arguments(job, notes, "--resume"):
        result = run(words)
        assert result.exit_code == 1
        assert "already exists" in result.stderr
    with pytest.raises(RelplanError, match="already exists"):
        load_policy(copy).save(notes)
    assert (copy / POLICY_FILE).read_bytes() == before
    assert [path.name for path in notes.iterdir()] == ["notes.txt"]
    assert run(arguments(job, copy, "--seed=1", "--force")).exit_code == 0
    assert load_policy(copy).provenance.job["seed"] == "1"


def rewrite(path, version=VERSION, arrays=lambda array: array):
    fields, found = store.load_record(path, "policy", VERSION)
    store.save_record(path, "policy", version, fields, {k: arrays(v) for k, v in found.items()})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"1234"), "was altered"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"runn", b"walk")), "was altered"),
        (lambda path: rewrite(path, version=VERSION + 1), "upgrade relplan"),
        (lambda path: rewrite(path, arrays=lambda a: a.ravel()[1:]), "not a whole policy"),
        (Path.unlink, "no stored policy"),
    ],
)
def test_a_damaged_run_folder_gets_a_clear_error(copy, damage, message):
    damage(copy / POLICY_FILE)
    result = run(["evaluate", "sysadmin", "1", "--policy", str(copy)])
    assert result.exit_code == 1
    assert message in result.stderr
    assert POLICY_FILE in result.stderr


def test_another_vocabulary_is_refused_by_name(finished, tmp_path):
    renamed = tmp_path / "domain.rddl"
    renamed.write_text(domain_path("sysadmin").read_text().replace("reboot(", "restart("))
    mdp = load(renamed, numbered_instances("sysadmin")[1])
    with pytest.raises(RelplanError, match=r"only the policy has .* reboot\(.* restart\(computer"):
        measure(load_policy(finished), mdp)


def test_the_agent_earns_in_pyrddlgym_what_it_earns_here(finished):
    name, policy = "SysAdmin_MDP_ippc2011", load_policy(finished)
    environment = pyRDDLGym.make(str(domain_path(name)), str(numbered_instances(name)[1]))
    agent, mdp = policy.agent(name, 1), load("sysadmin", 1)
    returns = np.zeros(40)
    for episode in range(len(returns)):
        agent.reset()
        observation, _ = environment.reset(seed=episode)
        for _ in range(environment.horizon):
            observation, reward, *_ = environment.step(agent.sample_action(observation))
            returns[episode] += reward
    ours = measure(policy, mdp, 1000)
    assert abs(returns.mean() - ours.mean) < 4 * ours.returns.std() / np.sqrt(len(returns))

    agent.reset()
    dicts, states, actor = GroundDicts(mdp), mdp.reset(8), policy.actor(mdp)
    for _ in range(mdp.horizon):
        actions = actor(states)
        assert agent.sample_action(dicts.observation(states, 5)) == dicts.action(actions, 5)
        mdp.step(states, actions)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_policy_always_opens(name):
    policy = load_policy(Path(__file__).parents[1] / "stored" / name)
    assert measure(policy, load("sysadmin", 1)).mean == pytest.approx(STORED[name], abs=3)
