import pytest
from typer.testing import CliRunner

from relplan.cli.app import app

LONG = "x" * 300


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"new {LONG}", "too long"),
        ("new loop", "cannot write loop"),
        ("generate sysadmin --sizes 3 --out file", "file is not a folder"),
        (f"train sysadmin --out {LONG}", "too long"),
        (f"explain {LONG}", "no stored policy"),
        ("evaluate sysadmin --policy policy.safetensors", "name the run's folder"),
        (f"modules --load {LONG}", "too long"),
    ],
    ids=lambda text: text[:20],
)
def test_a_path_that_cannot_be_used_is_named(command, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("mine")
    (tmp_path / "policy.safetensors").touch()
    (tmp_path / "loop").symlink_to("loop")
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 1
    assert words in result.stderr
    assert (tmp_path / "file").read_text() == "mine"
