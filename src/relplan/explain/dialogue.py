"""Stepping through an episode by hand: a line of text in, an answer out."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.explain.episodes import Stepper
from relplan.mdp.interface import States
from relplan.model.problem import Value
from relplan.problems.features import feature_value
from relplan.problems.settings import settings_text

HELP = """\
  ACTION, ...    take a step: reboot(c1), (stack a b), speed = 2.5, noop, or numbers from `legal`
  do ACTION      the same, for an action that has a command's name
  (empty line)   let the policy take a step
  run [N]        let it take N steps, or the rest
  legal [TEXT]   the actions that may be taken, or those with TEXT in their names
  facts [TEXT]   the facts that are not at their defaults, or all with TEXT in their names
  eval EXPR      an RDDL expression, such as: eval sum_{?c : computer} [running(?c)]
  feature EXPR   a description-logic feature
  set FACT, ...  change facts: running(c1), ~running(c2), level(t1) = 2.5
  undo           take back the last step or `set`
  quit"""
_MAX_LISTED = 60


class Dialogue:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._mdp = stepper, stepper.mdp
        self._commands: dict[str, Callable[[str], Iterable[str]]] = {
            "": lambda _: self._run("1"),
            "do": self._do,
            "run": self._run,
            "legal": self._legal,
            "facts": self._facts,
            "eval": self._eval,
            "feature": self._feature,
            "set": self._set,
            "undo": self._undo,
            "help": lambda _: [HELP],
        }

    @property
    def prompt(self) -> str:
        stepper = self._stepper
        return "end> " if stepper.is_over else f"{stepper.states.steps[0] + 1}> "

    def answer(self, line: str) -> Iterator[str]:
        """A mistake is answered with its message, and changes nothing."""
        word, rest = [*line.split(maxsplit=1), "", ""][:2]
        try:
            command = self._commands.get(word)
            yield from self._do(line) if command is None else command(rest.strip())
        except RelplanError as error:
            yield str(error)

    def _do(self, text: str) -> Iterator[str]:
        mdp, words = self._mdp, text.replace(",", " ").split()
        if words and all(word.isdecimal() for word in words):
            if any(len(word) > 9 or int(word) >= mdp.choice_count for word in words):
                raise RelplanError(f"actions have numbers from 0 to {mdp.choice_count - 1}")
            text = ", ".join(mdp.choice_name(int(word)) for word in words)
        yield str(self._stepper.take(mdp.names.actions(text)))
        yield from self._ending()

    def _run(self, text: str) -> Iterator[str]:
        if text and not (text.isdecimal() and len(text) <= 9):
            raise RelplanError(f"run takes a number of steps, not '{text}'")
        yield from map(str, itertools.islice(self._stepper.run(), int(text) if text else None))
        yield from self._ending()

    def _ending(self) -> Iterator[str]:
        if self._stepper.is_over:
            yield f"the episode is over: {self._stepper.episode().summary}"

    def _legal(self, text: str) -> Iterator[str]:
        mdp, states = self._mdp, self._stepper.states
        offered = np.flatnonzero(mdp.legal_at_rest(states)).tolist()
        lines = [f"{choice:4}  {mdp.choice_name(choice)}" for choice in offered]
        if mdp.amounts is not None:
            lows, highs = (side[:, 0] for side in mdp.amounts.bounds(states))
            for name, low, high in zip(mdp.names.amount_names(), lows, highs, strict=True):
                lines.append(f"      {name} from {low:.6g} to {high:.6g}")
        lines = [line for line in lines if text in line[6:]]
        yield from lines[:_MAX_LISTED] or ["  none"]
        if len(lines) > _MAX_LISTED:
            yield f"  and {len(lines) - _MAX_LISTED} more; `legal TEXT` narrows the list"
        if mdp.max_choices > 1:
            yield "  each is part of some legal action; a step may take several"

    def _facts(self, text: str) -> Iterator[str]:
        facts = self._mdp.names.facts(self._stepper.states, defaults=bool(text))
        yield "  " + settings_text({n: value for n, value in facts.items() if text in n}, "none")

    def _eval(self, text: str) -> Iterator[str]:
        yield f"  {_shown(self._mdp.names.value(self._stepper.states, text))}"

    def _feature(self, text: str) -> Iterator[str]:
        found = feature_value(text, self._mdp, state=self._stepper.states)
        if found.values is not None:
            yield "  " + settings_text(found.values, "none")
        elif found.members is not None:
            yield f"  {len(found.members)}: {{{', '.join(found.members)}}}"
        else:
            yield f"  {_shown(found.value or 0)}"

    def _set(self, text: str) -> Iterator[str]:
        before = self._stepper.states
        self._stepper.set_facts(text)
        yield self._changes_since(before)

    def _undo(self, _: str) -> Iterator[str]:
        before = self._stepper.states
        self._stepper.undo()
        yield self._changes_since(before)

    def _changes_since(self, before: States) -> str:
        changes = self._mdp.names.changes(before, self._stepper.states)
        return f"  {settings_text(changes, 'no fact changes')}"


def _shown(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)
