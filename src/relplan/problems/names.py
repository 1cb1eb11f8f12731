"""Facts, actions and expressions by the names that users write: `running(c1)`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relplan.compiler.layout import Layout, is_flag
from relplan.compiler.passes import normalise
from relplan.compiler.programs import Output, Programs
from relplan.compiler.referee import Referee
from relplan.compiler.routine import NO_ACTIONS, Routine
from relplan.diagnostics import RelplanError, Source, did_you_mean
from relplan.grammar.expression_checks import describe_range
from relplan.grammar.faults import counted
from relplan.grammar.rddl import parse_expression
from relplan.grammar.values import member_of, number_in
from relplan.mdp.interface import Actions, Indices, States
from relplan.model.problem import (
    PRIMITIVE_RANGES,
    Fluent,
    Kind,
    Problem,
    Value,
    ground_name,
)
from relplan.model.ranges import range_of
from relplan.problems.settings import NOOP, Settings, parse_settings

_GROUND = re.compile(r"\s*([^\s(),]+)\s*(?:\(([^()]*)\))?\s*")


class Ground(NamedTuple):
    """A ground fluent. `row` is its place in the fluent's table, or -1 if it was left out."""

    fluent: Fluent
    objects: tuple[str, ...]
    row: int

    def __str__(self) -> str:
        return ground_name(self.fluent.name, self.objects)


class Names:
    """A value is a bool, an int, a float, an object's name or an enum value with its `@`."""

    def __init__(
        self, problem: Problem, programs: Programs, layout: Layout, referee: Referee, start: States
    ) -> None:
        self._problem, self._programs, self._layout = problem, programs, layout
        self._referee, self._start, self._tables = referee, start, layout.tables
        self._expressions: dict[str, tuple[Routine, str]] = {}

    def fact(self, states: States, name: str, episode: int = 0) -> Value:
        """One state fluent, observation or non-fluent."""
        fluent, _, row = self._find(name, Kind.STATE, Kind.OBSERVATION, Kind.NON_FLUENT)
        if row < 0:
            number = self._tables.default(fluent)
        elif fluent.kind is Kind.NON_FLUENT:
            number = self._tables.static[fluent.name].values[row]
        else:
            number = self.rows(states, fluent)[row, _checked(episode, states)]
        return self.decode(fluent.range, number)

    def facts(self, states: States, episode: int = 0, defaults: bool = True) -> dict[str, Value]:
        """Every state fluent and observation, or only those that are not at their `defaults`."""
        found: dict[str, Value] = {}
        for fluent in self._layout.carried:
            values = self.rows(states, fluent)[:, _checked(episode, states)]
            found |= self._named(fluent, values, defaults | (values != self._default(fluent)))
        return found

    def changes(self, before: States, after: States, episode: int = 0) -> dict[str, Value]:
        """The facts that differ, with their values `after`."""
        found: dict[str, Value] = {}
        for fluent in self._layout.carried:
            old, new = (self.rows(s, fluent)[:, _checked(episode, s)] for s in (before, after))
            found |= self._named(fluent, new, old != new)
        return found

    def set_facts(self, states: States, facts: Settings, episodes: ArrayLike | None = None) -> None:
        """Change facts in place, in all episodes unless some are given. An error changes none."""
        columns = np.arange(len(states))
        if episodes is not None:
            columns = np.array([_checked(each, states) for each in np.ravel(episodes)], np.intp)
        settings = [*self._settings(facts, Kind.STATE, Kind.OBSERVATION)]
        for ground, number in settings:
            if ground.row < 0 and number:
                raise RelplanError(f"{ground} cannot be set: no plan reaches it from the start")
        for (fluent, _, row), number in settings:
            if row >= 0:
                self.rows(states, fluent)[row, columns] = number

    def actions(self, action: Settings = (), batch: int = 1) -> Actions:
        """The same action for each episode of a batch. Whatever is not named keeps its default."""
        layout, choices = self._layout, []
        amounts = np.empty(layout.amount_count)
        for fluent in layout.numeric_actions:
            amounts[layout.amount_rows(fluent)] = self._default(fluent)
        for (fluent, objects, row), number in self._settings(action, Kind.ACTION):
            if number == self._default(fluent):
                continue
            if row < 0:
                raise self._referee.never_legal(fluent, objects, self._start)
            if fluent in layout.numeric_actions:
                amounts[layout.amount_rows(fluent)][row] = number
            else:
                position = self._position(fluent, number)
                choices.append(self.choice_tables[fluent.name][row, position])
        sets = np.array(choices or [0], np.int32)[:, None].repeat(batch, axis=1)
        return Actions(sets, amounts[:, None].repeat(batch, axis=1) if len(amounts) else None)

    def action(self, actions: Actions, episode: int = 0) -> dict[str, Value]:
        """The action fluents that are not at their defaults."""
        return {str(ground): value for ground, value in self.settings_of(actions, episode)}

    def settings_of(self, actions: Actions, episode: int = 0) -> Iterator[tuple[Ground, Value]]:
        layout = self._layout
        chosen = np.asarray(actions.choices)[:, episode].tolist() if len(actions.choices) else []
        for choice in sorted(set(chosen) - {0}):
            if not 0 < choice < len(layout.choice_settings):
                raise RelplanError(f"choices must be from 0 to {len(layout.choice_settings) - 1}")
            fluent, first, arguments = next(b for b in layout.choice_blocks[::-1] if b[1] <= choice)
            names = self.object_names(arguments[choice - first])
            if is_flag(fluent):
                yield Ground(fluent, names, choice - first), not fluent.default
            else:
                values_each = len(self._tables.objects.members[fluent.range]) - 1
                yield Ground(fluent, names[:-1], (choice - first) // values_each), names[-1]
        if actions.amounts is not None:
            for fluent in layout.numeric_actions:
                values = np.asarray(actions.amounts)[layout.amount_rows(fluent), episode]
                for row in np.flatnonzero(values != self._default(fluent)).tolist():
                    names = self.object_names(self._tables.tuples[fluent.name][row])
                    yield Ground(fluent, names, row), self.decode(fluent.range, values[row])

    def amount_names(self) -> list[str]:
        """The name of each row of `Actions.amounts`."""
        return [
            ground_name(fluent.name, self.object_names(objects))
            for fluent in self._layout.numeric_actions
            for objects in self._tables.tuples[fluent.name]
        ]

    def value(
        self, states: States, expression: str, actions: Actions | None = None, episode: int = 0
    ) -> Value:
        """Any RDDL expression with no free variable. Action fluents are those of `actions`."""
        if expression not in self._expressions:
            parsed = parse_expression(Source("<expression>", expression), self._problem)
            range_ = range_of(parsed, {}, self._problem.domain)
            output = Output("the expression", normalise(parsed), range_ == "bool")
            routine = Routine(self._programs.computing([output]), self._layout)
            self._expressions[expression] = routine, range_
        routine, range_ = self._expressions[expression]
        state = states.take(np.array([_checked(episode, states)]))
        # Kernels pass over episodes that have ended.
        state.done[:] = False
        taken = NO_ACTIONS
        if actions is not None:
            amounts = None if actions.amounts is None else actions.amounts[:, [episode]]
            taken = Actions(actions.choices[:, [episode]], amounts)
        flags, numbers = routine(state, taken)
        return self.decode(range_, (flags if range_ == "bool" else numbers)[0, 0])

    @cached_property
    def choice_tables(self) -> dict[str, Indices]:
        """For each discrete action, [tuples, values]: its choice, or 0 for the default."""
        tables = {}
        for fluent, first, arguments in self._layout.choice_blocks:
            values = 2 if is_flag(fluent) else len(self._tables.objects.members[fluent.range])
            table = np.zeros((len(self._tables.tuples[fluent.name]), values), np.int32)
            if table.size:
                others = np.arange(values) != self._position(fluent, self._default(fluent))
                table[:, others] = (first + np.arange(len(arguments))).reshape(len(table), -1)
            tables[fluent.name] = table
        return tables

    def rows(self, states: States, fluent: Fluent) -> NDArray[np.bool_ | np.float64]:
        """[tuples, batch]: a view of a state fluent's or an observation's values."""
        layout = self._layout
        if (len(states.flags), len(states.numbers)) != (layout.flag_rows, layout.number_rows):
            raise RelplanError(f"these are not states of {self._problem.instance.name}")
        return (states.flags if is_flag(fluent) else states.numbers)[layout.state_rows(fluent)]

    def object_names(self, objects: Indices) -> tuple[str, ...]:
        return tuple(self._tables.objects.names[index] for index in objects.tolist())

    def decode(self, range_: str, number: float) -> Value:
        return self._tables.decode(range_, number)

    def encode(self, ground: Ground, value: Value) -> float:
        range_ = ground.fluent.range
        value = value.item() if isinstance(value, np.generic) else value
        if range_ in PRIMITIVE_RANGES:
            fitted = number_in(range_, value)
        else:
            fitted = member_of(self._problem.members[range_], value)
        if fitted is None:
            hint = did_you_mean(str(value), self._problem.members.get(range_, ()))
            raise RelplanError(
                f"{ground} must be {describe_range(range_)}, not {value!r}", hint=hint
            )
        return self._tables.encode(fitted)

    def _default(self, fluent: Fluent) -> float:
        return self._tables.default(fluent)

    def _position(self, fluent: Fluent, number: float) -> int:
        positions = self._tables.objects.positions
        return int(number if is_flag(fluent) else positions[fluent.range][int(number)])

    def _named(
        self, fluent: Fluent, values: NDArray[np.generic], wanted: NDArray[np.bool_]
    ) -> dict[str, Value]:
        tuples = self._tables.tuples[fluent.name][wanted]
        return {
            ground_name(fluent.name, self.object_names(objects)): self.decode(fluent.range, value)
            for objects, value in zip(tuples, values[wanted].tolist(), strict=True)
        }

    def _find(self, name: str, *kinds: Kind) -> Ground:
        domain, parts = self._problem.domain, _GROUND.fullmatch(str(name))
        if parts is None:
            raise RelplanError(f"{name!r} is not a ground fluent", hint="write it as name(a, b)")
        fluent = domain.fluent_named.get(parts[1])
        if fluent is None or fluent.kind not in kinds:
            known = [each.name for each in domain.fluents_of(*kinds)]
            hint = did_you_mean(parts[1], known) or f"choose from {', '.join(known)}"
            if fluent is not None:
                hint = f"it is declared as {fluent.kind.value}"
            raise RelplanError(f"there is no {kinds[0].value} '{parts[1]}'", hint=hint)
        given = (parts[2] or "").replace(",", " ").split()
        if len(given) != len(fluent.parameters):
            takes = counted(len(fluent.parameters), "argument")
            hint = f"it is {ground_name(fluent.name, fluent.parameters)}"
            raise RelplanError(f"{fluent.name} takes {takes}, not {len(given)}", hint=hint)
        objects = []
        for text, type_name in zip(given, fluent.parameters, strict=True):
            members = self._problem.members[type_name]
            if (member := member_of(members, text.removeprefix("$"))) is None:
                message = f"there is no {type_name} '{text}'"
                raise RelplanError(message, hint=did_you_mean(text, members))
            objects.append(member)
        indices = np.array([[self._tables.objects.index[each] for each in objects]], np.int32)
        return Ground(fluent, tuple(objects), int(self._tables.rows(fluent.name, indices)[0]))

    def _settings(self, settings: Settings, *kinds: Kind) -> Iterable[tuple[Ground, float]]:
        if not isinstance(settings, Iterable):
            raise RelplanError(f"expected names, or values by name, not {settings!r}")
        pairs = settings.items() if isinstance(settings, Mapping) else [*parse_settings(settings)]
        found: dict[Ground, float] = {}
        for name, value in pairs:
            if name == NOOP and name not in self._problem.domain.fluent_named:
                continue
            ground = self._find(name, *kinds)
            if value is None and not is_flag(ground.fluent):
                raise RelplanError(f"{ground} needs a value", hint=f"write {ground} = VALUE")
            number = self.encode(ground, True if value is None else value)
            if found.setdefault(ground, number) != number:
                raise RelplanError(f"{ground} is given two values")
        return found.items()


def _checked(episode: int, states: States) -> int:
    if not isinstance(episode, int | np.integer) or not -len(states) <= episode < len(states):
        raise RelplanError(f"there is no episode {episode} in a batch of {len(states)}")
    return int(episode)
