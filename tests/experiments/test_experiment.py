"""Experiments: their files, their figures, restarts, and workers that fail or are lost."""

import csv
import json
import multiprocessing
import os
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from scipy import stats
from typer.testing import CliRunner

from relplan.cli.app import app
from relplan.diagnostics import RelplanError
from relplan.domains.catalog import domain_path, numbered_instances
from relplan.experiments import running
from relplan.experiments.reading import read_experiment
from relplan.experiments.reference import read_reference
from relplan.experiments.running import experiment
from relplan.experiments.workers import LocalWorkers
from relplan.explain.evaluation import evaluate
from relplan.grl.policy import POLICY_FILE
from relplan.grl.runs import CHECKPOINT_FILE
from relplan.grl.training import train
from relplan.problems.relational import load
from relplan.report.experiment_plot import Mark, experiment_plot

COMMITTED = sorted(Path(__file__).parents[2].glob("benchmarks/experiments/*.toml"))
REFERENCE = "domain\tinstance\tfloor\tbest\nSysAdmin_MDP_ippc2011\t1\t200\t350\nsysadmin\t2\t9\t9\n"
SMALL = """
seeds = 3
reference = "reference.tsv"

[domains.sysadmin]
test = "1-2"
sizes = [3, 4]
steps = 99

[variants.hasty]
method = "paper"
steps = 400
settings = { alpha = 0.5 }

[variants.random]

[evaluations.now]
episodes = 5
"""
# Long enough for a kill to land between the first checkpoint and the end.
KILLABLE = SMALL.replace("steps = 400", "steps = 4000").replace("seeds = 3", "seeds = 2")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("reference.tsv").write_text(REFERENCE)


@pytest.fixture
def in_process(monkeypatch):
    """Spares tests of other things the start of a worker."""
    monkeypatch.setattr(running, "LocalWorkers", lambda jobs: ThreadPoolExecutor(1))


def written(text):
    Path("trial.toml").write_text(text)
    return "trial.toml"


def run(*words):
    return CliRunner().invoke(app, ["experiment", *words], catch_exceptions=False)


def figures(found):
    return [replace(each, seconds=0, train_seconds=0, run="") for each in found.results]


def ages(pattern):
    return {path: path.stat().st_mtime_ns for path in Path("runs").rglob(pattern)}


def test_results_are_those_of_train_and_evaluate(in_process):
    result = run(written(SMALL), "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, len(found["results"])) == (0, 12)
    means = []
    for seed in range(3):
        options = {"sizes": "3,4", "steps": 400, "settings": {"alpha": 0.5}, "seed": seed}
        policy = train("sysadmin", method="paper", **options)
        means.append(evaluate(policy, load("sysadmin", 1), 5, seed).mean)
    rows = [r for r in found["results"] if (r["variant"], r["instance"]) == ("hasty", "1")]
    assert [row["mean"] for row in rows] == means

    # Instance 2 has no score, since its best is its floor.
    scores = [(mean - 200) / 150 for mean in means]
    low, high = stats.ttest_1samp(scores, 0).confidence_interval()
    summary = found["summary"][0]
    assert (summary["variant"], summary["seeds"]) == ("hasty", 3)
    assert summary["score"] == pytest.approx((low + high) / 2)
    assert summary["score_ci95"] == pytest.approx((high - low) / 2)

    out, cell = Path("runs/trial"), f"{(low + high) / 2:.2f} ± {(high - low) / 2:.2f}"
    assert json.loads((out / "results.json").read_text()) == {"version": 1, **found}
    table = csv.DictReader((out / "results.csv").read_text().splitlines())
    assert [float(row["mean"]) for row in table] == [row["mean"] for row in found["results"]]
    assert f"| {cell} |" in (out / "summary.md").read_text()
    assert (out / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert cell in run("trial.toml").stdout


def test_a_restart_does_only_what_is_new(in_process, monkeypatch):
    first = experiment(written(SMALL))
    before = ages("*.safetensors")
    with monkeypatch.context() as patch:
        patch.setattr(running, "LocalWorkers", None)
        assert experiment("trial.toml") == first

    more = SMALL.replace("seeds = 3", "seeds = 4").replace('"1-2"', '"1-3"')
    more += '[evaluations.long]\nepisodes = 7\nvariants = "hasty"\n'
    second = experiment(written(more))
    assert len(second.results) == 4 * 3 * 3
    assert set(first.results) < set(second.results)
    assert len(ages(POLICY_FILE)) == 4

    edited = experiment(written(SMALL.replace("0.5", "0.25")))
    assert len(ages(POLICY_FILE)) == 7
    assert edited.results[0].run != first.results[0].run
    assert before.items() < ages("*.safetensors").items()

    next(Path(first.results[0].run, "evaluations").iterdir()).write_bytes(b"cut short")
    assert figures(experiment(written(SMALL))) == figures(first)


def test_a_failure_stops_nothing_else(in_process):
    text = SMALL + '[variants.broken]\nmethod = "paper"\nsettings = { alfa = 1 }\n'
    text += '[evaluations.slow]\nthink = 0.01\nvariants = ["hasty"]\n'
    result = run(written(text), "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, len(found["results"]), len(found["failures"])) == (1, 12, 3 + 6)
    assert "sysadmin, broken, seed 2: training failed" in result.stderr
    assert "cannot look ahead" in result.stderr
    assert "Traceback" not in result.stderr


def test_files_are_found_beside_the_experiment_and_names_stay_text(in_process):
    Path("study").mkdir()
    shutil.copy(domain_path("sysadmin"), "study/net.rddl")
    for number, name in (1, "=1+1"), (2, "a|$^$"):
        shutil.copy(numbered_instances("sysadmin")[number], f"study/{name}.test.rddl")
    text = '[variants.noop]\n[domains.net]\ndomain = "net.rddl"\ntest = "*.test.rddl"\n'
    Path("study/own.toml").write_bytes(b"\xef\xbb\xbf# \xe9\r\n" + text.encode())
    first = experiment("study/own.toml")
    assert [each.instance for each in first.results] == ["=1+1.test", "a|$^$.test"]
    assert ",'=1+1.test," in Path("runs/own/results.csv").read_text()
    assert r"| a\|$^$.test |" in Path("runs/own/summary.md").read_text()

    shutil.copy(numbered_instances("sysadmin")[2], "study/=1+1.test.rddl")
    assert {each.mean for each in experiment("study/own.toml").results} == {first.results[1].mean}


def test_another_folder_is_left_alone():
    Path("mine").mkdir()
    Path("mine/results.csv").write_text("mine")
    assert "already exists" in run(written(SMALL), "--out", "mine").stderr
    assert [path.read_text() for path in Path("mine").iterdir()] == ["mine"]


def kill_during_training(worker_pid):
    """Starts a thread that kills a worker once, at the first checkpoint. Lists who was killed."""
    killed, out = [], Path("runs").resolve()

    def watch():
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline and not any(out.glob(f"*/*/*/*/{CHECKPOINT_FILE}")):
            time.sleep(0.002)
        killed.append(worker_pid())
        os.kill(killed[0], signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    return killed


def unbroken(monkeypatch):
    monkeypatch.setattr(running, "LocalWorkers", lambda jobs: ThreadPoolExecutor(1))
    return figures(experiment("trial.toml", out="unbroken"))


def test_a_lost_local_worker_changes_no_result(monkeypatch):
    killed = kill_during_training(lambda: multiprocessing.active_children()[0].pid)
    found = experiment(written(KILLABLE), jobs=1)
    assert killed
    assert not multiprocessing.active_children()
    assert (figures(found), found.failures) == (unbroken(monkeypatch), ())


def test_a_lost_dask_worker_changes_no_result(monkeypatch, tmp_path):
    from distributed import LocalCluster

    place = {"host": "127.0.0.1", "local_directory": tmp_path / "dask"}
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=1, threads_per_worker=1, **place, **quiet) as cluster:
        (nanny,) = cluster.workers.values()
        killed = kill_during_training(lambda: nanny.pid)
        found = experiment(written(KILLABLE), scheduler=cluster.scheduler_address)
        assert killed
        assert nanny.pid != killed[0]
    assert (figures(found), found.failures) == (unbroken(monkeypatch), ())


def test_a_scheduler_that_does_not_answer_is_named():
    import dask

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = run(written(SMALL), "--scheduler", address)
    assert result.exit_code == 1
    assert f"cannot reach a Dask scheduler at {address}" in result.stderr


def test_a_task_that_kills_its_workers_costs_only_itself():
    with LocalWorkers(2) as workers:
        bystander = workers.submit(time.sleep, 1)
        killer, later = workers.submit(os._exit, 1), workers.submit(abs, -2)
        with pytest.raises(RelplanError, match="lost 3 times"):
            killer.result()
        assert (bystander.result(), later.result()) == (None, 2)
        endless = workers.submit(time.sleep, 3600)
    assert endless.done()
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("seeds = 3", "seeds = ", 2, "not valid TOML"),
        ("seeds = 3", "seed = 3", 2, "did you mean 'seeds'"),
        ("seeds = 3", "seeds = [1, 1]", 2, "different seeds"),
        ("seeds = 3", "seeds = 10000000000000", 2, "from 1 to 10,000"),
        ("seeds = 3", "seeds = true", 2, "not True"),
        ('"reference.tsv"', '"none.tsv"', 3, "cannot read"),
        ("domains.sysadmin", "domains.sysadmn", 5, "did you mean 'sysadmin'"),
        ("domains.sysadmin", 'domains."../up"', 5, "cannot be a name"),
        ('"1-2"', '"1-12"', 6, "no instance 12"),
        ('"1-2"', '[1, "1"]', 6, "same name"),
        ('"1-2"', '"a\\u0000"', 6, "must be instances"),
        ('test = "1-2"', "", 5, "must name the instances"),
        ("[3, 4]", '"3,big"', 7, "not a size"),
        ("steps = 99", "seconds = nan", 8, "above 0"),
        ("steps = 99", "steps = 9\nseconds = 9", 9, "second budget"),
        ("steps = 99", 'generator = "g.py"', 8, "FILE.py:NAME"),
        ('"paper"', '"papr"', 11, "did you mean 'paper'"),
        ("{ alpha = 0.5 }", "3", 13, "must be a table"),
        ("episodes = 5", "episodes = 0", 18, "above 0"),
        ("episodes = 5", 'variants = ["hasti"]', 18, "did you mean 'hasty'"),
    ],
)
def test_a_fault_in_the_file_is_located_before_anything_runs(old, new, line, message):
    result = run(written(SMALL.replace(old, new)))
    assert result.exit_code == 1
    assert result.stderr.startswith(f"trial.toml:{line}:")
    assert message in result.stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t", ",", ":1:1: error: there must be one column 'domain'"),
        ("350", "3,5", ":2:1: error: floor and best must be numbers"),
        ("\t350", "", ":2:1: error: floor and best must be numbers"),
        ("350", "150", "below the floor"),
        ("sysadmin\t2", "SysAdmin_MDP_ippc2011\t1", ":3:1: error: an earlier line"),
    ],
)
def test_a_fault_in_the_reference_is_located(old, new, message):
    Path("reference.tsv").write_text(REFERENCE.replace(old, new))
    with pytest.raises(RelplanError, match=message):
        read_reference(Path("reference.tsv"))


def test_a_reference_may_come_from_a_spreadsheet():
    text = '\ufeffBest\tDomain\tnote\tInstance\tFloor\r\n\t\t\r\n7\t"a b"\t\t5.0\t-1e2\r\n'
    Path("saved.tsv").write_bytes(text.encode())
    assert read_reference(Path("saved.tsv")) == {("a b", "5"): (-100, 7)}


def test_ctrl_c_still_writes_the_finished_runs(in_process):
    def interrupt(done, status):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        experiment(written(SMALL.replace("seeds = 3", "seeds = 1")), report=interrupt)
    assert len(json.loads(Path("runs/trial/results.json").read_text())["results"]) == 2


def test_the_plot_shows_each_mean_with_its_interval():
    marks = [Mark("a", "5", 10, 2, 0, 20), Mark("a", "6", 30, None, None, None)]
    (axes,) = experiment_plot({"domain": marks}).axes
    points, _, (bars,) = axes.containers[0]
    assert list(points.get_ydata()) == [10, 30]
    assert [list(bar[:, 1]) for bar in bars.get_segments()] == [[8, 12], [30, 30]]


@pytest.mark.parametrize("path", COMMITTED, ids=lambda path: path.name)
def test_committed_experiments_can_be_read(path):
    assert all(run.measurements for run in read_experiment(path))
