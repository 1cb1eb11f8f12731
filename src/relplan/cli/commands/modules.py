"""`relplan modules`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from relplan.cli import options
from relplan.cli.output import print_json, print_table, progress_bar
from relplan.store import refuse_overwrite, write_atomically


def command(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[WORLD | DOMAIN]",
            help="A TOML world, two-rooms (the default), two-rooms-scattered, four-rooms; "
            "or a domain, whose instances are the tasks.",
        ),
    ] = None,
    instances: options.Instances = None,
    modules: Annotated[int | None, typer.Option(min=1, help="How many modules (3).")] = None,
    cells: Annotated[int | None, typer.Option(min=1, help="Cells a module (48).")] = None,
    method: Annotated[str | None, typer.Option(help="default, or paper.")] = None,
    cap: Annotated[int | None, typer.Option(min=1, help="The most tasks a module takes.")] = None,
    resolution: Annotated[
        float | None, typer.Option(help="The side of a world's grid squares (its step).")
    ] = None,
    discount: Annotated[
        float | None, typer.Option(help="What modules solve for (0.95, or the world's).")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, help="Runs that score a world's task.")] = 500,
    load: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="Show stored modules, or route the tasks given to them."),
    ] = None,
    show_cells: Annotated[
        bool, typer.Option("--show-cells", help="Print each cell's formula and actions.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="A folder for the modules and figures.")
    ] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Spread a world's tasks, or a domain's instances, over a few planning modules."""
    from relplan.modsel.modules import MODULES_FILE, load_modules
    from relplan.modsel.organization import organize, route
    from relplan.problems.world import DEFAULT_WORLD

    settings: dict[str, Any] = {"modules": modules, "cells": cells, "method": method, "cap": cap}
    settings |= {"resolution": resolution, "discount": discount}
    given = {name: value for name, value in settings.items() if value is not None}
    if load and given:
        raise typer.BadParameter(f"stored modules have their own --{next(iter(given))}")
    if out:
        refuse_overwrite(out, force)

    given |= {"episodes": episodes, "seed": seed}
    with progress_bar() as report:
        if load is None:
            result = organize(source or DEFAULT_WORLD, instances, report=report, **given)
        else:
            result = load_modules(load)
            if source is not None:
                report(0, "routing")
                result = route(result, source, instances, **given)

    if out:
        from relplan.report.module_figures import save_module_figures

        replaces_a_run = (out / MODULES_FILE).exists()
        result.save(out, force)
        if replaces_a_run and not result.world:
            (out / "map.png").unlink(missing_ok=True)
        write_atomically(out / "cells.txt", result.describe() + "\n")
        save_module_figures(result, out)
    if as_json:
        print_json(
            {
                "tasks": [asdict(task) for task in result.tasks],
                "seconds": result.seconds,
                "errors": result.history.errors.sum(axis=1).tolist(),
                "cells": [result.formulas(module) for module in range(len(result.partitions))],
            }
        )
        return
    if show_cells:
        print(result.describe(), end="\n\n")
    print_table(*result.table())
    sizes = " + ".join(str(len(partition)) for partition in result.partitions)
    print("\nbound: no state's optimal value is further than this from its cell's value")
    print("loss: the discounted return that the module gives up, on the tabular task")
    print(f"{sizes} cells, in {result.seconds:.1f} s" + (f"; saved in {out}" if out else ""))
