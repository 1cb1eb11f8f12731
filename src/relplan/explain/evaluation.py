"""What a policy earns, on one problem or on several."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import overload

from relplan.diagnostics import RelplanError
from relplan.explain.policies import resolve_policy
from relplan.mdp.interface import MDP, Policy
from relplan.mdp.rollouts import Evaluation, Evaluations, measure

# Hears the fraction that is done, and the name of the instance.
Progress = Callable[[float, str], None]


@overload
def evaluate(
    policy: str | Path | Policy,
    mdp: MDP,
    episodes: int = ...,
    seed: int = ...,
    think: float | None = ...,
    rollouts: int | None = ...,
    progress: Progress | None = ...,
    threads: int | None = ...,
) -> Evaluation: ...


@overload
def evaluate(
    policy: str | Path | Policy,
    mdp: Iterable[MDP],
    episodes: int = ...,
    seed: int = ...,
    think: float | None = ...,
    rollouts: int | None = ...,
    progress: Progress | None = ...,
    threads: int | None = ...,
) -> Evaluations: ...


def evaluate(
    policy: str | Path | Policy,
    mdp: MDP | Iterable[MDP],
    episodes: int = 100,
    seed: int = 0,
    think: float | None = None,
    rollouts: int | None = None,
    progress: Progress | None = None,
    threads: int | None = None,
) -> Evaluation | Evaluations:
    """The mean return with its 95% interval. Several problems give one result each."""
    problems = list(mdp) if isinstance(mdp, Iterable) else [mdp]
    if not all(isinstance(each, MDP) for each in problems):
        hint = "write evaluate(policy, relplan.load(domain, instance))"
        raise RelplanError(f"a policy is evaluated on a loaded problem, not on {mdp!r}", hint=hint)
    player = resolve_policy(policy, think, rollouts)
    results: list[Evaluation] = []

    def report(done: float) -> None:
        if progress is not None:
            progress((len(results) + done) / len(problems), problems[len(results)].name)

    for problem in problems:
        results.append(measure(player, problem, episodes, seed, progress and report, threads))
    return results[0] if isinstance(mdp, MDP) else Evaluations(results)
