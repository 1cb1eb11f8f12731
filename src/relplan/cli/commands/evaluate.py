"""`relplan evaluate`"""

from typing import Annotated

import typer

from relplan.cli import options, playing
from relplan.cli.output import print_json, print_table, progress_bar


def command(
    domain: options.Domain,
    instances: options.Instances = None,
    *,
    policy: playing.Policy,
    episodes: Annotated[int, typer.Option(min=1, help="For each instance.")] = 100,
    think: playing.Think = None,
    rollouts: playing.Rollouts = None,
    horizon: playing.Horizon = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most to use (the cores, up to 4).")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Measure a policy's return on each instance, with its 95% interval."""
    from relplan.explain.evaluation import evaluate
    from relplan.explain.policies import resolve_policy
    from relplan.problems.reading import read_problems
    from relplan.problems.relational import RelationalMDP, with_horizon

    playing.refuse_two_budgets(think, rollouts)
    problems = read_problems(domain, instances)
    player = resolve_policy(policy, think, rollouts)
    mdps = [RelationalMDP(with_horizon(problem, horizon)) for problem in problems]
    with progress_bar() as progress:
        results = evaluate(player, mdps, episodes, seed, progress=progress, threads=threads)
    if as_json:
        print_json({"results": [result.to_json() for result in results]})
    else:
        print_table(*results.table())
