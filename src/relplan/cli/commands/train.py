import sys
from pathlib import Path
from typing import Annotated

import typer

from relplan.cli import options
from relplan.cli.output import print_json, print_table, progress_bar


def command(
    domain: options.Domain,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder to write.")],
    instances: options.Instances = None,
    method: Annotated[str, typer.Option(help="default, or paper.")] = "default",
    sizes: Annotated[str | None, typer.Option(help="The stages, as 3,4,6 or 2x2,3x3.")] = None,
    generator: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Your own generator function.")
    ] = None,
    features: Annotated[Path | None, typer.Option(help="Your own features, one a line.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Decisions to learn from.")] = None,
    seconds: Annotated[float | None, typer.Option(help="A budget in time instead.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most cores to use (up to 2).")
    ] = None,
    force: options.Force = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Learn one policy for a whole domain. Instances are examples to derive a curriculum from."""
    from relplan.grl.policy import POLICY_FILE
    from relplan.grl.training import train

    try:
        with progress_bar() as report:
            policy = train(
                domain,
                instances,
                out=out,
                method=method,
                seed=seed,
                sizes=sizes,
                generator=generator,
                features=features or (),
                steps=steps,
                seconds=seconds,
                resume=resume,
                force=force,
                threads=threads,
                report=report,
            )
    except KeyboardInterrupt:
        kept = f"{out} has the policy so far" if (out / POLICY_FILE).exists() else "no policy yet"
        print(f"interrupted: {kept}. Add --resume to go on.", file=sys.stderr)
        raise typer.Exit(130) from None

    history = policy.history
    if as_json:
        print_json({**history.to_json(), "run": str(out), "features": len(policy.features)})
        return
    rows = ((stage.size, f"{stage.steps:,}", stage.reason) for stage in history.stages)
    print_table(("size", "steps", "why it ended"), rows)
    for note in history.notes:
        print(f"note: {note}")
    cost = f"{history.steps:,} steps in {history.seconds:.0f} s"
    print(f"{out}: a policy on {len(policy.features)} features, from {cost}")
