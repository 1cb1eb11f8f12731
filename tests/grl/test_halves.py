"""Training in two processes."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import relplan
from relplan.generators.derived.varied import VariedSource
from relplan.generators.rddl import sysadmin
from relplan.grl.default import learner
from relplan.grl.default.halves import Halves
from relplan.grl.default.practice import Practice

EXAMPLES = Path(__file__).parents[2] / "examples"
JOB = {"sizes": "3,6", "steps": 3000, "settings": {"pool": 150}}
GENERATOR = """
import os
from relplan.generators.rddl import sysadmin

def noisy(rng, computers):
    os.write(1, f"drawn in {os.getpid()}\\n".encode())
    return sysadmin(rng, computers)
"""


@pytest.fixture(autouse=True)
def apart(monkeypatch):
    monkeypatch.setattr(learner, "_APART_STEPS", 0)


def weights(policy):
    return np.vstack([policy.chooser.network.weights, policy.critic.network.weights])


def test_a_second_process_changes_nothing_even_with_a_generator_that_prints(tmp_path, capfd):
    (path := tmp_path / "noisy.py").write_text(GENERATOR)
    before = sys.stdout
    one, two = (
        relplan.train("sysadmin", generator=f"{path}:noisy", threads=count, **JOB)
        for count in (1, 2)
    )
    assert sys.stdout is before
    assert one.features == two.features
    np.testing.assert_array_equal(weights(one), weights(two))
    processes = {int(line.split()[-1]) for line in "".join(capfd.readouterr()).splitlines()}
    (partner,) = processes - {os.getpid()}
    with pytest.raises(ProcessLookupError):
        os.kill(partner, 0)


@pytest.mark.parametrize(
    "given",
    [
        ("academic-advising", "1-2"),
        [EXAMPLES / "ferry" / f"{name}.pddl" for name in ("domain", "three")],
    ],
    ids=["rddl", "pddl"],
)
def test_instances_derived_from_examples_are_the_same_in_a_second_process(given, monkeypatch):
    one = relplan.train(*given, threads=1, **JOB)
    begin = Practice.__init__
    begun = []
    monkeypatch.setattr(Practice, "__init__", lambda *each: begun.append(begin(*each)))
    two = relplan.train(*given, threads=2, **JOB)
    assert len(begun) == len(two.history.curve)  # The other half of each phase was not run here.
    np.testing.assert_array_equal(weights(one), weights(two))


def test_a_module_that_trains_as_it_is_imported_runs_only_once(tmp_path, monkeypatch, capfd):
    # The mark is for this test's safety: without it, a fault would start processes without end.
    code = f"""{GENERATOR}
import relplan
os.write(1, b"imported\\n")
if not os.environ.get("IMPORTED"):
    os.environ["IMPORTED"] = "yes"
    relplan.train("sysadmin", generator=noisy, threads=2, **{JOB})
"""
    (tmp_path / "trains_at_once.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("IMPORTED", "")
    import_module("trains_at_once")
    lines = "".join(capfd.readouterr()).splitlines()
    assert lines.count("imported") == 1
    assert len({line for line in lines if line.startswith("drawn")}) == 2


def test_examples_that_cannot_be_resized_can_be_sent_too():
    source = VariedSource((relplan.load("sysadmin", 1).problem,), "they are kept")
    drawn = source.draw((10,), 0).instance
    assert pickle.loads(pickle.dumps(source)).draw((10,), 0).instance == drawn


def test_a_generator_that_cannot_be_sent_runs_in_one_process():
    lock = threading.Lock()

    def locked(rng, computers):
        with lock:
            return sysadmin(rng, computers)

    found, expected = (
        relplan.train("sysadmin", generator=locked, threads=n, **JOB) for n in (2, 1)
    )
    np.testing.assert_array_equal(weights(found), weights(expected))


def test_a_worker_that_cannot_be_made_over_there_runs_here():
    here = os.getpid()
    halves = Halves(lambda: 1 / (os.getpid() == here), apart=True)
    assert halves.both(lambda worker, half: (half, os.getpid())) == ((0, here), (1, here))


def test_the_second_process_starts_no_run_of_its_own():
    halves = Halves(lambda: Halves(dict, apart=False), apart=True)
    assert halves._partner is None


def test_errors_and_losses_of_the_second_process_are_reported():
    halves = Halves(partial(dict, {0: "first"}), apart=True)
    with pytest.raises(KeyError, match="1"):
        halves.both(dict.__getitem__)
    assert halves.both(dict.get, "missing") == ("first", "missing")
    halves._partner._process.kill()
    with pytest.raises(relplan.RelplanError, match="process was lost"):
        halves.both(dict.get)
    halves.close()


def test_the_second_process_ends_quietly_when_the_first_is_killed():
    """It shares the first one's standard error, which `run` reads to its end."""
    code = "import os; from relplan.grl.default.halves import Halves\n"
    code += "halves = Halves(dict, apart=True); assert halves._partner; os.kill(os.getpid(), 9)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (-signal.SIGKILL, b"")
