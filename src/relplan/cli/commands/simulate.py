"""`relplan simulate`"""

import contextlib
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from relplan.cli import options, playing
from relplan.cli.output import print_json

if TYPE_CHECKING:
    from relplan.explain.episodes import Stepper


def command(
    domain: options.Domain,
    instance: options.Instance = None,
    policy: playing.Policy = "random",
    interactive: Annotated[
        bool, typer.Option("--interactive", "-i", help="Pick actions, undo, and ask about states.")
    ] = False,
    think: playing.Think = None,
    rollouts: playing.Rollouts = None,
    horizon: playing.Horizon = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Play one episode, and show the facts that each step changes."""
    from relplan.explain.episodes import Stepper, simulate
    from relplan.explain.policies import resolve_policy
    from relplan.problems.relational import load

    playing.refuse_two_budgets(think, rollouts)
    mdp = load(domain, instance, horizon)
    player = resolve_policy(policy, think, rollouts)
    if interactive:
        stepper = Stepper(player, mdp, seed)
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            _converse(stepper)
        episode = stepper.episode()
    else:
        episode = simulate(player, mdp, seed, show=None if as_json else print)
    if as_json:
        print_json(asdict(episode))
    else:
        print(episode.summary)


def _converse(stepper: "Stepper") -> None:
    from relplan.explain.dialogue import Dialogue

    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (gives `input` its history and editing keys)

    dialogue = Dialogue(stepper)
    print(stepper.episode().opening)
    print("Type an action, `legal` to list them, or `help`. An empty line lets the policy act.")
    while True:
        try:
            line = input(dialogue.prompt).strip()
            if not sys.stdin.isatty():
                print(line)
            if line in ("quit", "exit"):
                return
            for answer in dialogue.answer(line):
                print(answer)
        except KeyboardInterrupt:
            print("\ninterrupted; `quit` leaves")
        except EOFError:
            print()
            return
