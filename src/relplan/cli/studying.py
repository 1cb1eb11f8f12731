"""The arguments of the commands that study a run."""

from pathlib import Path
from typing import Annotated

import typer

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Instances = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[INSTANCE]...",
        help="Files or competition instances (5-10) to measure on. By default, generated ones.",
    ),
]
Domain = Annotated[
    str | None, typer.Option(help="The domain of the instances, if it is not the run's own.")
]
