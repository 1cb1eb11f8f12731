"""Arguments and options that several commands take."""

from typing import Annotated

import typer

Domain = Annotated[
    str,
    typer.Argument(
        metavar="DOMAIN", help="An RDDL or PDDL file, a bundled name or an rddlrepository name."
    ),
]
Instance = Annotated[
    str | None,
    typer.Argument(metavar="[INSTANCE]", help="A file, or a competition instance's number."),
]
Instances = Annotated[
    list[str] | None,
    typer.Argument(metavar="[INSTANCE]...", help="Files, or competition instances: 5, 5-10."),
]
Seed = Annotated[int, typer.Option(min=0, help="Fixes every random choice.")]
# The parameter must be called `as_json`, so that faults are reported as JSON too.
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is already there.")]
