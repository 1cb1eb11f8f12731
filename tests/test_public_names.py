import ast
import pkgutil
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

import relplan
from relplan.cli import commands
from relplan.cli.app import app

ROOT = Path(__file__).parents[1]
SUBMODULES = {module.name for module in pkgutil.iter_modules(relplan.__path__)}
COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]
RENAMED_COMMANDS = {
    "explain": "explain_features",
    "fmt": "format_files",
    "new": "new_domain",
    "report": "make_report",
}


def test_type_checkers_see_the_names_that_run():
    tree = ast.parse(Path(relplan.__file__).read_text())
    (branch,) = (node for node in tree.body if isinstance(node, ast.If))
    typed = {}
    exec(compile(ast.Module(branch.body, []), "<typed>", "exec"), typed)
    public = {name: value for name, value in typed.items() if name != "__builtins__"}
    assert public == {name: getattr(relplan, name) for name in dir(relplan)}


def test_no_subpackage_can_hide_a_name():
    assert not SUBMODULES & set(relplan.__all__)


def test_every_command_has_a_function():
    for command in COMMANDS:
        assert callable(getattr(relplan, RENAMED_COMMANDS.get(command, command)))


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="lode"):
        relplan.lode  # noqa: B018


def test_importing_loads_nothing_else():
    code = "import relplan, sys; dir(relplan); print([m for m in sys.modules if 'relplan.' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*.py"))],
    ids=lambda path: path.name,
)
def test_documented_names_and_links_exist(page):
    text = page.read_text(encoding="utf-8")
    assert set(re.findall(r"\brelplan\.(\w+)\(", text)) <= set(relplan.__all__)
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_reference_pages_leave_nothing_out():
    python_page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert set(relplan.__all__) <= set(re.findall(r"`(\w+)[`(]", python_page))
    commands_page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert set(COMMANDS) <= set(re.findall(r"(?m)^\| `(\w+)", commands_page))


def test_the_program_gives_its_version_and_whole_summaries():
    assert CliRunner().invoke(app, "--version").stdout == f"relplan {version('relplan')}\n"
    assert "..." not in CliRunner().invoke(app, "--help").stdout.partition("Commands:")[2]
