"""One episode, told as actions and the facts that they change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from relplan.diagnostics import RelplanError
from relplan.explain.policies import resolve_policy
from relplan.mdp.interface import Actions, Policy, States
from relplan.model.notebook import html_table
from relplan.model.problem import Value
from relplan.problems.relational import RelationalMDP
from relplan.problems.settings import Settings, settings_text


@dataclass(frozen=True)
class Step:
    """`action` has the fluents that leave their defaults, and `facts` those that changed."""

    number: int
    action: dict[str, Value]
    reward: float
    facts: dict[str, Value]

    def __str__(self) -> str:
        heading = f"step {self.number}: {settings_text(self.action)}, reward {self.reward:.6g}"
        return f"{heading}\n  {settings_text(self.facts, 'no change')}"


@dataclass(frozen=True)
class Episode:
    """`start` has the facts that are not at their defaults. `total` is the discounted return."""

    instance: str
    start: dict[str, Value]
    steps: tuple[Step, ...]
    total: float
    terminated: bool
    solved: bool | None

    @property
    def opening(self) -> str:
        return f"start of {self.instance}\n  {settings_text(self.start, 'all at their defaults')}"

    @property
    def summary(self) -> str:
        ending = {True: ", goal reached", False: ", goal not reached", None: ""}[self.solved]
        ending = ending or ", terminated" * self.terminated
        count = len(self.steps)
        return f"return {self.total:.6g} after {count} step{'s' * (count != 1)}{ending}"

    def __str__(self) -> str:
        return "\n".join([self.opening, *map(str, self.steps), self.summary])

    def _repr_html_(self) -> str:
        rows = (
            (step.number, settings_text(step.action), step.reward, settings_text(step.facts, ""))
            for step in self.steps
        )
        first = 0, None, None, settings_text(self.start, "")
        headers = "step", "action", "reward", "changed facts"
        return html_table(headers, [first, *rows], f"{self.instance}: {self.summary}")


class Stepper:
    """Plays one episode a step at a time, and takes steps back."""

    def __init__(self, policy: Policy, mdp: RelationalMDP, seed: int = 0) -> None:
        self.mdp, self.states = mdp, mdp.reset(1, seed)
        self._actor = policy.actor(mdp)
        self._start = mdp.names.facts(self.states, defaults=False)
        # The states before each change, with the step, or with None where facts were set.
        self._history: list[tuple[States, Step | None]] = []

    @property
    def is_over(self) -> bool:
        return bool(self.states.done[0] or self.states.steps[0] >= self.mdp.horizon)

    def take(self, actions: Actions | None = None) -> Step:
        """With no `actions`, the policy acts. After an error, all is as it was."""
        if self.is_over:
            raise RelplanError("the episode is over", hint="undo takes a step back")
        mdp, before, after = self.mdp, self.states, self.states.copy()
        actions = self._actor(before) if actions is None else actions
        reward = float(mdp.step(after, actions)[0])
        changes = mdp.names.changes(before, after)
        step = Step(int(after.steps[0]), mdp.names.action(actions), reward, changes)
        self._history.append((before, step))
        self.states = after
        return step

    def run(self) -> Iterator[Step]:
        while not self.is_over:
            yield self.take()

    def set_facts(self, facts: Settings) -> None:
        after = self.states.copy()
        self.mdp.names.set_facts(after, facts)
        self._history.append((self.states, None))
        self.states = after

    def undo(self) -> None:
        if not self._history:
            raise RelplanError("there is nothing to undo")
        self.states = self._history.pop()[0]

    def episode(self) -> Episode:
        mdp, terminated = self.mdp, bool(self.states.done[0])
        steps = tuple(step for _, step in self._history if step)
        total = sum(mdp.discount ** (step.number - 1) * step.reward for step in steps)
        solved = terminated if mdp.has_goal else None
        return Episode(mdp.name, self._start, steps, float(total), terminated, solved)


def simulate(
    policy: str | Path | Policy,
    mdp: RelationalMDP,
    seed: int = 0,
    think: float | None = None,
    rollouts: int | None = None,
    show: Callable[[str], None] | None = None,
) -> Episode:
    """The first episode that `evaluate` plays with this seed. `show` hears it as it unfolds."""
    if not isinstance(mdp, RelationalMDP):
        hint = "write simulate(policy, relplan.load(domain, instance))"
        raise RelplanError(f"a policy plays in a loaded problem, not in {mdp!r}", hint=hint)
    stepper = Stepper(resolve_policy(policy, think, rollouts), mdp, seed)
    if show:
        show(stepper.episode().opening)
    for step in stepper.run():
        if show:
            show(str(step))
    return stepper.episode()
