"""The `relplan` program: finds its commands, and turns bad input into messages."""

from __future__ import annotations

import functools
import gc
import pkgutil
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer

from relplan.cli import commands
from relplan.cli.output import print_json
from relplan.diagnostics import RelplanError


def _reporting_faults(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**options: Any) -> None:
        try:
            return command(**options)
        except RelplanError as error:
            fault = error
        except MemoryError:
            fault = RelplanError("out of memory", hint="try a smaller instance, or a lower limit")
        except OSError as error:
            if error.filename is None:
                raise
            fault = RelplanError(f"cannot use {error.filename}: {error.strerror}")
        print(fault, file=sys.stderr)
        if options.get("as_json"):
            print_json({"diagnostics": [each.to_json() for each in fault.diagnostics]})
        raise typer.Exit(1)

    return run


app = typer.Typer(
    help="Simulate RDDL and PDDL, and learn readable policies that scale.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"relplan {version('relplan')}")
        raise typer.Exit


@app.callback()
def _program_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


for _module in pkgutil.iter_modules(commands.__path__):
    _command = import_module(f"{commands.__name__}.{_module.name}").command
    # Without its own short help, a command's line in the list is cut off.
    app.command(_module.name, short_help=_command.__doc__)(_reporting_faults(_command))


def main() -> None:
    # Imports and parsers make many objects and few cycles. Searching them, as they come and once
    # more at exit, would take a quarter of a short command's time.
    gc.set_threshold(30_000, 2, 2)
    try:
        app(prog_name="relplan")
    finally:
        gc.freeze()
