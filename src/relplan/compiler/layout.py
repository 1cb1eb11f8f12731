"""Where each ground fluent lives while a kernel runs, and which choices set which.

A kernel works on LANES episodes at once, in two scratch arrays of [slots, LANES]: one of flags and
one of numbers. Both hold, in order, a few fixed slots, the state, the next state, the action, and
the intermediate fluents. Observations ride at the end of the state.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from relplan.compiler.joins import refuse_past_limit
from relplan.compiler.tables import Tables
from relplan.mdp.interface import Bools, Floats, Indices
from relplan.mdp.structure import ActionTable, StateTable, Structure
from relplan.model.problem import Fluent, Kind, ground_name

LANES = 32

# Fixed flag slots: always false, and whether the lane's episode is still running.
FALSE_SLOT, ALIVE_SLOT = 0, 1
# Fixed number slots: two 32-bit random keys a lane, then three that follow a path through the exact
# outcomes of a step.
KEY_SLOT, PATH_SLOT = 0, 1
FIRST_STATE_SLOT = 4

MAX_SCRATCH_BYTES = 2_000_000_000


class ChoiceBlock(NamedTuple):
    """The consecutive choices of one action fluent."""

    fluent: Fluent
    first: int
    arguments: Indices  # [choices, arity], with the value last if the fluent is object-valued


def is_flag(fluent: Fluent) -> bool:
    return fluent.range == "bool"


def refuse_large_scratch(number_slots: int, flag_slots: int) -> None:
    size = (8 * number_slots + flag_slots) * LANES
    refuse_past_limit(size, "bytes of working memory", MAX_SCRATCH_BYTES)


class Layout:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        domain = tables.schema.domain
        self.first_slot: dict[tuple[str, bool], int] = {}
        self.flag_slots = self.number_slots = FIRST_STATE_SLOT

        self.carried = (*domain.fluents_of(Kind.STATE), *domain.fluents_of(Kind.OBSERVATION))
        self._place(self.carried, primed=False)
        self.flag_rows = self.flag_slots - FIRST_STATE_SLOT
        self.number_rows = self.number_slots - FIRST_STATE_SLOT
        self._place(self.carried, primed=True)

        actions = domain.fluents_of(Kind.ACTION)
        self.numeric_actions = tuple(f for f in actions if f.range in ("int", "real"))
        self.first_amount_slot = self.number_slots
        self._place(self.numeric_actions, primed=False)
        self.amount_count = self.number_slots - self.first_amount_slot
        discrete = [fluent for fluent in actions if fluent not in self.numeric_actions]
        self._discrete_actions = tuple(sorted(discrete, key=is_flag, reverse=True))
        self._place(self._discrete_actions, primed=False)

        self._place(domain.fluents_of(Kind.INTERMEDIATE, Kind.DERIVED), primed=False)
        self._place(domain.fluents_of(Kind.DERIVED), primed=True)
        refuse_large_scratch(self.number_slots, self.flag_slots)
        self._list_choices()

    def slots(self, fluent: Fluent) -> slice:
        first = self.first_slot[fluent.name, False]
        return slice(first, first + len(self.tables.tuples[fluent.name]))

    def state_rows(self, fluent: Fluent) -> slice:
        """A state or observation fluent's rows in `States.flags` or `States.numbers`."""
        slots = self.slots(fluent)
        return slice(slots.start - FIRST_STATE_SLOT, slots.stop - FIRST_STATE_SLOT)

    def amount_rows(self, fluent: Fluent) -> slice:
        slots = self.slots(fluent)
        return slice(slots.start - self.first_amount_slot, slots.stop - self.first_amount_slot)

    def defaults(self) -> tuple[Bools, Floats]:
        """The value of each flag slot and each number slot in the start state, with no action."""
        flags, numbers = np.zeros(self.flag_slots, np.bool_), np.zeros(self.number_slots)
        for fluent in (*self.carried, *self.numeric_actions, *self._discrete_actions):
            values = (flags if is_flag(fluent) else numbers)[self.slots(fluent)]
            values[:] = self.tables.default(fluent)
            if given := self.tables.initial.get(fluent.name):
                values[self.tables.rows(fluent.name, given.arguments)] = given.values
        return flags, numbers

    def choice_name(self, choice: int) -> str:
        for fluent, first, arguments in self.choice_blocks:
            if first <= choice < first + len(arguments):
                names = tuple(self.tables.objects.names[i] for i in arguments[choice - first])
                if not is_flag(fluent):
                    return f"{ground_name(fluent.name, names[:-1])} = {names[-1]}"
                return ("~" if fluent.default else "") + ground_name(fluent.name, names)
        return "noop"

    def structure(self, read_flags: Bools) -> Structure:
        """`read_flags` marks the flag slots that some expression reads."""
        tables = self.tables
        state = {
            fluent.name: StateTable(tables.tuples[fluent.name], self.state_rows(fluent).start)
            for fluent in tables.schema.domain.fluents_of(Kind.STATE)
        }
        actions = {}
        for fluent, first, arguments in self.choice_blocks:
            choices = np.arange(first, first + len(arguments), dtype=np.int32)
            matters = read_flags[self.slots(fluent)] if is_flag(fluent) else slice(None)
            actions[fluent.name] = ActionTable(arguments[matters], choices[matters])
        objects, vocabulary = tables.objects, tables.schema.vocabulary
        return Structure(vocabulary, objects.names, objects.members, tables.static, state, actions)

    def _place(self, fluents: tuple[Fluent, ...], primed: bool) -> None:
        for fluent in fluents:
            count = len(self.tables.tuples[fluent.name])
            if is_flag(fluent):
                self.first_slot[fluent.name, primed] = self.flag_slots
                self.flag_slots += count
            else:
                self.first_slot[fluent.name, primed] = self.number_slots
                self.number_slots += count

    def _list_choices(self) -> None:
        self.choice_blocks: list[ChoiceBlock] = []
        # [choices, 3]: the slot (complemented if it is a number's), the value, and the default.
        settings = [np.array([[FALSE_SLOT, 0, 0]], np.int32)]
        for fluent, arguments, setting in self._choices():
            self.choice_blocks.append(ChoiceBlock(fluent, sum(map(len, settings)), arguments))
            settings.append(setting)
        self.choice_settings = np.ascontiguousarray(np.concatenate(settings), np.int32)

    def _choices(self) -> Iterator[tuple[Fluent, Indices, Indices]]:
        for fluent in self._discrete_actions:
            arguments, default = self.tables.tuples[fluent.name], int(self.tables.default(fluent))
            slots = self.slots(fluent).start + np.arange(len(arguments))
            if is_flag(fluent):
                values = np.full(len(arguments), 1 - default)
            else:
                members = self.tables.objects.members[fluent.range]
                others = members[members != default]
                refuse_past_limit(len(arguments) * len(others), f"choices for '{fluent.name}'")
                values = np.tile(others, len(arguments))
                arguments = np.column_stack([arguments.repeat(len(others), axis=0), values])
                slots = ~slots.repeat(len(others))
            yield fluent, arguments, np.column_stack([slots, values, np.full(len(slots), default)])
