"""The commands `new`, `check` and `fmt`."""

import json
import subprocess
import sys
from pathlib import Path

import pyRDDLGym
import pytest
from typer.testing import CliRunner

from relplan.cli.app import app
from tests.grammar.samples import DEPOT, edited

FILES = ["garden/domain.rddl", "garden/instance.rddl"]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize(("name", "files"), [("garden", FILES), ("plot.rddl", ["plot.rddl"])])
def test_new_files_are_clean_and_formatted(name, files):
    assert json.loads(run("new", name, "--json").stdout) == {"files": files}
    report = json.loads(run("check", *files, "--json").stdout)
    assert report["diagnostics"] == []
    assert report["domain"]["name"] == name.removesuffix(".rddl")
    assert report["instances"][0]["state_fluents"] == 5
    assert run("fmt", "--check", *files).exit_code == 0


def test_new_domain_runs_in_pyrddlgym():
    run("new", "garden")
    environment = pyRDDLGym.make(*FILES)
    environment.reset(seed=0)
    state, reward, *_ = environment.step({"clear___b1": True})
    assert (state["weedy___b1"], state["weedy___b4"], reward) == (False, True, 2.75)


def test_new_keeps_what_is_there():
    Path("garden").mkdir()
    Path(FILES[1]).write_text("mine")
    assert run("new", "garden").exit_code == 1
    assert [path.read_text() for path in Path("garden").iterdir()] == ["mine"]
    assert run("new", "garden", "--force").exit_code == 0
    assert "cannot name a domain" in run("new", "2 gardens").stderr


def test_check_shows_the_line_a_caret_and_a_hint():
    Path("depot.rddl").write_text(edited("reward = tick", "reward = tikc"))
    result = run("check", "depot.rddl")
    assert result.exit_code == 1
    assert result.stderr.splitlines() == [
        "depot.rddl:31:14: error: unknown fluent 'tikc'",
        "        reward = tikc;",
        "                 ^",
        "  hint: did you mean 'tick'?",
    ]
    (fault,) = json.loads(run("check", "depot.rddl", "--json").stdout)["diagnostics"]
    assert (fault["file"], fault["line"], fault["column"]) == ("depot.rddl", 31, 14)


def test_warnings_do_not_fail_a_check():
    Path("depot.rddl").write_text(edited("reward = tick", "reward = tick / 0"))
    result = run("check", "depot.rddl")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "0 errors, 1 warning")


def test_check_imports_nothing_slow():
    script = (
        "import sys; from relplan.cli.app import app;"
        "app(['check', 'sysadmin', '10'], standalone_mode=False);"
        "print({'numpy', 'numba', 'torch', 'networkx', 'rddlrepository'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines()[-2:] == ["0 errors, 0 warnings", "set()"]


def test_fmt_keeps_odd_bytes_and_writes_only_when_asked():
    path, written = Path("a.rddl"), b"// caf\xe9\r\ndomain a{reward=1;}"
    path.write_bytes(written)
    assert run("fmt", "--check", "a.rddl").exit_code == 1
    assert path.read_bytes() == written
    assert json.loads(run("fmt", "a.rddl", "--json").stdout) == {"changed": ["a.rddl"]}
    assert path.read_bytes() == b"// caf\xe9\ndomain a {\n    reward = 1;\n}\n"


def test_fmt_writes_nothing_if_any_file_is_faulty():
    Path("good.rddl").write_text(DEPOT)
    Path("bad.rddl").write_text("domain a { reward = ; }")
    result = run("fmt", "good.rddl", "bad.rddl")
    assert (result.exit_code, result.stderr[:14]) == (1, "bad.rddl:1:21:")
    assert Path("good.rddl").read_text() == DEPOT
