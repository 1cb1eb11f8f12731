"""`relplan plan`: follow a policy to a plan for a PDDL problem."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from relplan.cli import options, playing
from relplan.cli.output import print_json


def command(
    domain: options.Domain,
    policy: playing.Policy,
    instance: Annotated[
        str | None, typer.Argument(metavar="[INSTANCE]", help="A PDDL problem file.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the plan here instead of showing it.")
    ] = None,
    horizon: Annotated[
        int | None,
        typer.Option(min=0, help="The longest plan to try. By default it grows with the size."),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(min=0, help="The most states to expand. By default 5000 + twice the horizon."),
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Follow a policy to a plan for a PDDL problem, in the competition's format."""
    from relplan.explain.policies import resolve_policy
    from relplan.grammar.faults import counted
    from relplan.grl.plans import plan
    from relplan.problems.relational import load
    from relplan.store import refuse_overwrite

    if out:
        refuse_overwrite(out, force)
    mdp = load(domain, instance)
    found = plan(resolve_policy(policy), mdp, horizon=horizon, budget=budget)
    if found.solved and out:
        found.save(out, force)
    if as_json:
        print_json(
            {
                "plan": list(found.actions),
                "solved": found.solved,
                "cost": found.cost if found.solved else None,
                "expanded": found.expanded,
                "backtracks": found.backtracks,
                "seconds": found.seconds,
                "failure": found.failure,
            }
        )
    elif found.solved and out:
        print(f"wrote {out}: {counted(len(found.actions), 'step')}, cost {found.cost:.15g}")
    elif found.solved:
        print(found.text(), end="")
    if not found.solved:
        print(f"no plan was found for {found.instance}: {found.failure}", file=sys.stderr)
        raise typer.Exit(1)
