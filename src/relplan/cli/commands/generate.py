"""`relplan generate`: write instances of a domain."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from relplan.cli import options
from relplan.cli.output import print_json, print_table


def command(
    domain: options.Domain,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")],
    instances: options.Instances = None,
    like: Annotated[
        list[str] | None,
        typer.Option(metavar="INSTANCE", help="An example to take after: a file, 1, or 1-4."),
    ] = None,
    sizes: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="3,4,6 or 2x2,3x3. By default, those of training."),
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="Instances of each size.")] = 1,
    generator: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Your own generator function.")
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A generator's option, such as topology=ring."),
    ] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write instances of growing size, from a generator or like some examples."""
    from relplan.generators.files import generate

    for setting in option or ():
        if "=" not in setting:
            raise typer.BadParameter(f"write NAME=VALUE, not '{setting}'", param_hint="--option")
    made = generate(
        domain,
        sizes,
        out=out,
        like=[*(like or ()), *(instances or ())],
        generator=generator,
        options=dict(setting.split("=", 1) for setting in option or ()),
        count=count,
        seed=seed,
        force=force,
    )
    if made.note:
        print(f"note: {made.note}", file=sys.stderr)
    counts = [
        {name: len(objects) for name, objects in each.problem.instance.objects.items()}
        for each in made.instances
    ]
    if as_json:
        print_json({"files": list(map(str, made.files)), "objects": counts, "note": made.note})
        return
    described = (", ".join(f"{number} {name}" for name, number in c.items()) for c in counts)
    print_table(("file", "objects"), zip(made.files, described, strict=True))
