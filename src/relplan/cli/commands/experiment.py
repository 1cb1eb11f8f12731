"""`relplan experiment`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from relplan.cli import options
from relplan.cli.output import print_json, print_table, progress_bar


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The experiment.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For runs and results. [default: runs/FILE]")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs at once. [default: fill the cores]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train and evaluate domains x methods x seeds. Finished runs are kept and skipped."""
    from relplan.experiments.results import summary_table
    from relplan.experiments.running import experiment

    if jobs is not None and scheduler is not None:
        raise typer.BadParameter("give --jobs or --scheduler, not both")
    try:
        with progress_bar() as report:
            found = experiment(file, out=out, jobs=jobs, scheduler=scheduler, report=report)
    except KeyboardInterrupt:
        print("interrupted: the same command goes on from here", file=sys.stderr)
        raise typer.Exit(130) from None
    for failure in found.failures:
        print(failure, file=sys.stderr)
    if as_json:
        print_json(found.to_json())
    else:
        if found.summary:
            print_table(*summary_table(found.summary))
        print(f"{found.folder}: results.csv, results.json, summary.md, plot.png")
    if found.failures:
        raise typer.Exit(1)
