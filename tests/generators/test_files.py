"""The `generate` command."""

import json

from typer.testing import CliRunner

from relplan.cli.app import app
from relplan.problems.reading import read_problems


def generate(folder, *words):
    return CliRunner().invoke(app, ["generate", *words, "--out", str(folder), "--json"])


def test_files_read_back_at_their_sizes(tmp_path):
    result = generate(tmp_path, "sysadmin", "--like", "1-2", "--sizes", "4,16", "--count", "2")
    problems = read_problems("sysadmin", json.loads(result.stdout)["files"])
    assert [len(problem.members["computer"]) for problem in problems] == [4, 4, 16, 16]
    assert len({problem.instance.non_fluents for problem in problems}) == 4


def test_nothing_is_replaced_unasked(tmp_path):
    (path,) = json.loads(generate(tmp_path, "sysadmin", "--sizes", "3").stdout)["files"]
    written = tmp_path / path
    first = written.read_text()
    written.write_text("mine")
    assert generate(tmp_path, "sysadmin", "--sizes", "2,3").exit_code == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert generate(tmp_path, "sysadmin", "--sizes", "3", "--force").exit_code == 0
    assert written.read_text() == first


def test_a_bad_option_is_refused(tmp_path):
    assert generate(tmp_path, "sysadmin", "--option", "ring").exit_code == 2
    result = generate(tmp_path, "sysadmin", "--option", "topology=rnig")
    assert result.exit_code == 1 and "choose from random, ring" in result.stderr


def test_a_size_below_the_structures_least_is_noted(tmp_path):
    result = generate(tmp_path, "Traffic_MDP_ippc2014", "--like", "1", "--sizes", "4")
    report = json.loads(result.stdout)
    assert report["objects"][0]["cell"] == 24 and "at least 24" in report["note"]
