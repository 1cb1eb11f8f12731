from typing import Annotated

import typer

from relplan.cli import options
from relplan.cli.output import print_json


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="RDDL files.")],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit with 1 if a file would change.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Rewrite RDDL files in the standard layout, keeping comments."""
    from relplan.problems.formatting import format_files

    changed = format_files(files, check)
    if as_json:
        print_json({"changed": [str(path) for path in changed]})
    else:
        verb = "would reformat" if check else "reformatted"
        print("\n".join(f"{verb} {path}" for path in changed) or "nothing to change")
    if check and changed:
        raise typer.Exit(1)
