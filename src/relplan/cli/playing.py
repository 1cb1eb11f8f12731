"""The options of the commands that play a policy."""

from typing import Annotated

import typer

Policy = Annotated[
    str, typer.Option(metavar="P", help="noop, random, a run folder or a rules file.")
]
Think = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Look ahead this long for each decision.")
]
Rollouts = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Look ahead with N rollouts a decision.")
]
Horizon = Annotated[
    int | None, typer.Option(min=0, metavar="STEPS", help="Replaces the instance's horizon.")
]


def refuse_two_budgets(think: float | None, rollouts: int | None) -> None:
    if think is not None and rollouts is not None:
        raise typer.BadParameter("give --think or --rollouts, not both")
