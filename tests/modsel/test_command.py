import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from relplan.cli.app import app
from relplan.modsel.modules import MODULES_FILE
from relplan.problems.world import read_world
from relplan.store import load_record, save_record
from tests.mdp.small_problems import network

STORED = Path(__file__).parents[1] / "stored"
QUICK = "--resolution", 0.5, "--cells", 12, "--episodes", 20


def run(*arguments):
    return CliRunner().invoke(app, ["modules", *map(str, arguments)], catch_exceptions=False)


def result(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def figures(folder):
    return sorted(path.stem for path in folder.glob("*.png"))


def test_the_default_world_is_learned_saved_and_shown_again(tmp_path):
    learned = result(*QUICK, "--out", tmp_path)
    assert learned["tasks"][0].keys() >= {"name", "module", "success", "mean", "optimum", "bound"}
    assert [task["name"] for task in learned["tasks"]][::5] == ["2 to 1", "1 to 6"]
    assert learned["seconds"] > 0
    assert learned["errors"] == sorted(learned["errors"], reverse=True)
    assert figures(tmp_path) == ["assignment", "map", "partitions", "returns"]
    assert result("--load", tmp_path) == learned
    assert (tmp_path / "cells.txt").read_text() in run("--load", tmp_path, "--show-cells").stdout

    again = run(*QUICK, "--out", tmp_path)
    assert again.exit_code == 1
    assert "--force" in again.stderr


def test_new_tasks_are_routed_and_their_names_stay_text(tmp_path):
    world = read_world().source.text.replace('start = "2"', r"name = '$\frac<b>$', start = '3'")
    (tmp_path / "new.toml").write_text(world)
    stored = "--load", STORED / "modules-1"
    routed = result(tmp_path / "new.toml", *stored, "--episodes", 20, "--out", tmp_path / "run")
    assert routed["tasks"][0]["name"] == r"$\frac<b>$"
    assert routed["cells"] == result(*stored)["cells"]
    assert len(figures(tmp_path / "run")) == 4


@pytest.mark.parametrize("method", ["default", "paper"])
def test_instances_are_tasks_and_the_discount_changes_only_the_bound(tmp_path, method):
    files = [network(tmp_path, f"net{end}", [(0, end)]) for end in (1, 2, 3)]
    options = "sysadmin", *files, "--modules", 2, "--cells", 6, "--method", method
    far, near = result(*options), result(*options, "--discount", 0.5)
    assert len(far["cells"]) == 2
    for one, other in zip(far["tasks"], near["tasks"], strict=True):
        assert one["success"] is None
        assert one["mean"] <= one["optimum"] + 1e-9
        assert one["optimum"] == other["optimum"]
        assert one["bound"] > other["bound"] > 0


def test_instance_modules_stored_in_format_1_always_route(tmp_path):
    ring = network(tmp_path, "ring", [(0, 1), (1, 2), (2, 3), (3, 0)])
    stored = "--load", STORED / "modules-1" / "sysadmin.safetensors"
    run("--load", STORED / "modules-1", "--out", tmp_path / "run")  # whose map must not outlive it
    (task,) = result("sysadmin", ring, *stored, "--out", tmp_path / "run", "--force")["tasks"]
    assert task["mean"] > 0.97 * task["optimum"]
    assert figures(tmp_path / "run") == ["assignment", "partitions", "returns"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"north", b"south", 1), "checksum"),
    ],
)
def test_a_damaged_run_is_refused(tmp_path, damage, cause):
    data = (STORED / "modules-1" / MODULES_FILE).read_bytes()
    (tmp_path / MODULES_FILE).write_bytes(damage(data))
    refused = run("--load", tmp_path)
    assert refused.exit_code == 1
    assert cause in refused.stderr


def test_a_missing_newer_or_incomplete_run_is_refused(tmp_path):
    assert "no stored set of modules" in run("--load", tmp_path).stderr
    kind = "set of modules"
    record, arrays = load_record(STORED / "modules-1" / MODULES_FILE, kind, 1)
    save_record(tmp_path / MODULES_FILE, kind, 2, record, arrays)
    assert "upgrade relplan" in run("--load", tmp_path).stderr
    save_record(tmp_path / MODULES_FILE, kind, 1, record, {})
    assert "not a whole set of modules" in run("--load", tmp_path).stderr


def test_a_fault_in_a_world_has_its_place_and_bad_usage_its_own_status(tmp_path):
    (tmp_path / "w.toml").write_text(read_world().source.text.replace("noise", "nosie"))
    refused = run(tmp_path / "w.toml", "--json")
    assert refused.exit_code == 1
    assert "w.toml:4:1: error: unknown key 'nosie'" in refused.stderr
    assert json.loads(refused.stdout)["diagnostics"][0]["line"] == 4
    assert run("--load", STORED / "modules-1", "--cells", 3).exit_code == 2
