"""Whether whole actions are legal, and if not, why."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from relplan.compiler.amounts import Amounts
from relplan.compiler.choices import Chooser
from relplan.compiler.constraints import head_parameters
from relplan.compiler.layout import Layout
from relplan.compiler.programs import Output, Programs
from relplan.compiler.routine import Routine, SimulationError
from relplan.diagnostics import Location, RelplanError
from relplan.mdp.interface import NOTHING, Actions, Bools, Floats, Indices, States
from relplan.model.expressions import Expression, ObjectName, Variable, map_children
from relplan.model.problem import Fluent, ground_name

# The episodes that break a rule, what to say of one of them, and where the rule is written.
_Breach = tuple[Bools, Callable[[int], str], Location | None]


class Referee:
    """`limit` is max-nondef-actions, which the instance at `at` sets."""

    def __init__(
        self,
        programs: Programs,
        layout: Layout,
        chooser: Chooser,
        amounts: Amounts | None,
        limit: int | None,
        at: Location | None,
    ) -> None:
        self._programs, self._layout, self._chooser = programs, layout, chooser
        self._amounts, self._limit, self._at = amounts, limit, at
        domain = programs.schema.domain
        self._classical, self._has_preconditions = domain.classical, bool(domain.preconditions)
        self._has_values = bool((chooser.slots < 0).any())
        # With no more rows of choices than this, only a precondition can be broken.
        self._safe_rows = np.inf if limit is None else limit
        if self._has_values:
            self._safe_rows = min(self._safe_rows, 1)
        if amounts is not None or domain.classical:
            self._safe_rows = -1

    def refuse_illegal(self, states: States, actions: Actions) -> None:
        if len(actions.choices) > self._safe_rows:
            for broken, describe, at in self._breaches(states, actions):
                if (broken := broken & ~states.done).any():
                    episode = int(broken.argmax())
                    step = states.steps[episode] + 1
                    error = SimulationError(f"{describe(episode)}, at step {step}", at)
                    error.episode = episode
                    raise error
        if self._has_preconditions:
            self._preconditions(states, actions)

    def allows(self, states: States, actions: Actions) -> Bools:
        """[batch]: whether `refuse_illegal` would let each episode's action pass."""
        allowed: Bools
        if self._has_preconditions:
            allowed = self._permitted(states, actions)[0][0]
        else:
            allowed = ~states.done
        if len(actions.choices) > self._safe_rows:
            for broken, _, _ in self._breaches(states, actions):
                allowed &= ~broken
        allowed |= states.done
        return allowed

    def never_legal(self, fluent: Fluent, objects: tuple[str, ...], start: States) -> RelplanError:
        """The error for a ground action that has no choice, since its guard can never hold."""
        constraints = self._programs.schema.constraints
        clauses = constraints.guard_clauses[fluent.name]
        names = dict(zip(dict(head_parameters(fluent)), objects, strict=True))

        def ground(part: Expression) -> Expression:
            if isinstance(part, Variable) and part.name in names:
                return ObjectName(names[part.name])
            return map_children(part, ground)

        outputs = [Output(fluent.name, ground(constraints.guard(each)), True) for each in clauses]
        running = start.copy()
        running.done[:] = False
        holds = Routine(self._programs.computing(outputs), self._layout)(running)[0][:, 0]
        cause = f"this precondition is broken by {ground_name(fluent.name, objects)}"
        hint = "no state of this instance allows that action"
        return SimulationError(cause, clauses[int(holds.argmin())].precondition.at, hint)

    @cached_property
    def _preconditions(self) -> Routine:
        return Routine(self._programs.preconditions, self._layout)

    @cached_property
    def _permitted(self) -> Routine:
        return Routine(self._programs.permitted, self._layout)

    def _breaches(self, states: States, actions: Actions) -> Iterator[_Breach]:
        """The rules other than the preconditions."""
        choices, batch = np.asarray(actions.choices), len(states)
        if not len(choices):
            choices = np.zeros((1, batch), np.int32)
        if choices.shape[1:] != (batch,):
            raise RelplanError(f"choices must have the shape (any, {batch}), not {choices.shape}")
        most = len(choices)
        if self._amounts is not None and actions.amounts is not None:
            amounts, wanted = np.asarray(actions.amounts), (self._layout.amount_count, batch)
            if amounts.shape != wanted:
                raise RelplanError(f"amounts must have the shape {wanted}, not {amounts.shape}")
            if (wrong := self._amounts.malformed(amounts)) is not None:
                yield wrong >= 0, lambda at: self._misfit(amounts[:, at], wrong[at]), None
            most += len(amounts)
        if self._has_values and len(choices) > 1:
            ordered = np.sort(choices, axis=0)
            slots = self._chooser.slots.take(ordered, mode="clip")
            clash = (slots[1:] == slots[:-1]) & (ordered[1:] != ordered[:-1])
            yield clash.any(axis=0), lambda at: self._clash(ordered[:, at], clash[:, at]), None
        if self._limit is not None and most > self._limit:
            counts = np.count_nonzero(choices, axis=0)
            if counts.max(initial=0) > self._limit - (most - len(choices)):
                # A choice that is given twice counts once.
                ordered = np.sort(choices, axis=0)
                counts -= ((ordered[1:] == ordered[:-1]) & (ordered[1:] != NOTHING)).sum(axis=0)
                if self._amounts is not None and actions.amounts is not None:
                    counts += (actions.amounts != self._amounts.defaults).sum(axis=0)
                yield counts > self._limit, lambda at: self._excess(counts[at]), self._at
        if self._classical and (idle := ~choices.any(axis=0) & ~states.done).any():
            idle[idle] = ~self._chooser.legal(states.take(np.flatnonzero(idle)), None)[NOTHING]
            yield idle, lambda _: "doing nothing is illegal: a plan takes one action a step", None

    def _misfit(self, amounts: Floats, row: int) -> str:
        tables = self._layout.tables
        fluent = next(
            f for f in self._layout.numeric_actions if row < self._layout.amount_rows(f).stop
        )
        objects = tables.tuples[fluent.name][row - self._layout.amount_rows(fluent).start]
        name = ground_name(fluent.name, tuple(tables.objects.names[i] for i in objects))
        wanted = "a whole number" if fluent.range == "int" else "a finite number"
        return f"{name} must be {wanted}, not {amounts[row]:.10g}"

    def _clash(self, ordered: Indices, clash: Bools) -> str:
        first, second = map(self._layout.choice_name, ordered[clash.argmax() :][:2])
        return f"one action is given two values, {first} and {second}"

    def _excess(self, count: int) -> str:
        if self._classical:
            return f"{count} actions in one step: a plan takes one action a step"
        actions = (
            "1 action in one step breaks" if count == 1 else f"{count} actions in one step break"
        )
        return f"{actions} max-nondef-actions = {self._limit}"
