import shlex
from typing import Annotated

import typer

from relplan.cli import options
from relplan.cli.output import print_json


def command(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A folder to write in, or NAME.rddl for one file.")
    ],
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a small commented domain and instance to start from."""
    from relplan.domains.starter import new_domain

    files = [str(path) for path in new_domain(name, force)]
    if as_json:
        return print_json({"files": files})
    print(f"Wrote {' and '.join(files)}. Next:")
    print(f"  relplan check {shlex.join(files)}")
    print(f"  relplan simulate {shlex.join(files)} --policy random")
