import ast
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import relplan
from relplan.cli import commands

ROOT = Path(__file__).parents[1]
SUBMODULES = {module.name for module in pkgutil.iter_modules(relplan.__path__)}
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
    for command in pkgutil.iter_modules(commands.__path__):
        assert callable(getattr(relplan, RENAMED_COMMANDS.get(command.name, command.name)))


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="lode"):
        relplan.lode  # noqa: B018


def test_importing_loads_nothing_else():
    code = "import relplan, sys; dir(relplan); print([m for m in sys.modules if 'relplan.' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
