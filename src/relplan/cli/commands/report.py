"""`relplan report`"""

from pathlib import Path
from typing import Annotated

import typer

from relplan.cli import options, studying
from relplan.cli.output import print_json

REPORT_FILE = "report.html"


def command(
    run: studying.Run,
    instances: studying.Instances = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help=f"For the page (RUN/{REPORT_FILE}).")
    ] = None,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Show these rules, and distil none.")
    ] = None,
    domain: studying.Domain = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write one self-contained HTML page about a policy or a set of modules."""
    from relplan.report.page import make_report

    out = out or run / REPORT_FILE
    make_report(run, instances, out=out, rules=rules, domain=domain, seed=seed, force=force)
    if as_json:
        print_json({"file": str(out)})
    else:
        print(f"wrote {out}")
