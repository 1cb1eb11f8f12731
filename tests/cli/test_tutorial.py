"""The tutorial's files and commands, as they stand in its text."""

import json
import re
from pathlib import Path

from typer.testing import CliRunner

from relplan.cli.app import app

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_ends_in_a_policy_that_beats_chance(tmp_path, monkeypatch):
    text = TUTORIAL.read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for content, name in re.findall(r"```rddl\n(// (\S+)\n.*?)```", text, re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    answers = {}
    for command, arguments in re.findall(r"^relplan (\w+) (.*)$", text, re.MULTILINE):
        result = CliRunner().invoke(app, f"{command} {arguments} --json", catch_exceptions=False)
        assert result.exit_code == 0, result.output
        answers.setdefault(command, []).append(json.loads(result.stdout))

    assert answers["check"][0]["diagnostics"] == []
    chance, learned, large_chance, large = (a["results"][0]["mean"] for a in answers["evaluate"])
    assert learned - chance > 0.7 * (answers["solve"][0]["value"] - chance)
    assert large > 1.1 * large_chance
