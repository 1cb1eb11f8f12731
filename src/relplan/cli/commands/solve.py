"""`relplan solve`"""

from dataclasses import asdict

from relplan.cli import options
from relplan.cli.output import print_json


def command(
    domain: options.Domain, instance: options.Instance = None, as_json: options.Json = False
) -> None:
    """Find the exact optimal return of a small problem."""
    from relplan.mdp.optimum import solve
    from relplan.problems.relational import load

    solution = solve(load(domain, instance))
    if as_json:
        print_json(asdict(solution))
    else:
        size = f"{solution.states:,} states, {solution.transitions:,} transitions"
        print(f"{solution.instance}: optimal return {solution.value:.6f} ({size})")
