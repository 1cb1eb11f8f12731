"""States and actions as one dense array for each fluent, as Gymnasium and pyRDDLGym have them.

An axis runs over a type's members in the order of the files, and an object is its place there.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relplan.compiler.layout import is_flag
from relplan.compiler.tables import MAX_GROUND_FLUENTS
from relplan.diagnostics import RelplanError, did_you_mean
from relplan.kernels.cache import kernel
from relplan.mdp.interface import Actions, Bools, Indices, States
from relplan.model.problem import PRIMITIVE_RANGES, Fluent, Kind
from relplan.problems.relational import RelationalMDP

Array = NDArray[Any]


class Tensor:
    """One fluent. With no parameter it has the shape (1,), which learning libraries need."""

    def __init__(self, fluent: Fluent, mdp: RelationalMDP) -> None:
        layout, tables = mdp.layout, mdp.layout.tables
        self.fluent, self.name, self.is_flag = fluent, fluent.name, is_flag(fluent)
        self.shape = tables.objects.shape(fluent.parameters) or (1,)
        self.size = math.prod(self.shape)
        if self.size > MAX_GROUND_FLUENTS:
            raise RelplanError(
                f"an array of '{fluent.name}' would have {self.size:,} entries, "
                f"and the limit is {MAX_GROUND_FLUENTS:,}",
                fluent.at,
            )
        self.dtype = {"bool": np.int8, "real": np.float64}.get(fluent.range, np.int64)
        self.is_numeric = fluent.range in ("int", "real")
        self.rows = (layout.amount_rows if fluent.kind is Kind.ACTION else layout.state_rows)(
            fluent
        )
        # Where the table's tuples lie in the array, unless they are all of it, in order.
        arity = range(len(fluent.parameters))
        places = tables.dense_rows(fluent.name, tables.tuples[fluent.name], arity)
        self.places = None if np.array_equal(places, np.arange(self.size)) else places
        is_object = fluent.range not in PRIMITIVE_RANGES
        self.members = tables.objects.members[fluent.range] if is_object else None
        self._positions = tables.objects.positions[fluent.range] if is_object else None
        default = tables.default(fluent)
        self.default = default if self._positions is None else self._positions[int(default)]

    def spread(self, values: Array) -> Array:
        """[tuples, ...] to [size, ...], with zeros for the tuples that are left out."""
        if self.places is None:
            return values
        dense = np.zeros((self.size, *values.shape[1:]), values.dtype)
        dense[self.places] = values
        return dense

    def read(self, states: States) -> Array:
        """A new array [batch, *shape]."""
        values: Array = (states.flags if self.is_flag else states.numbers)[self.rows]
        if self._positions is not None:
            values = self._positions[values.astype(np.intp)]
        return self.spread(values).T.astype(self.dtype, order="C").reshape(-1, *self.shape)


def tensors(mdp: RelationalMDP, kind: Kind) -> list[Tensor]:
    """Those that have entries."""
    every = (Tensor(fluent, mdp) for fluent in mdp.problem.domain.fluents_of(kind))
    return [tensor for tensor in every if tensor.size]


def observed_kind(mdp: RelationalMDP) -> Kind:
    return Kind.OBSERVATION if mdp.problem.domain.fluents_of(Kind.OBSERVATION) else Kind.STATE


class ActionArrays:
    def __init__(self, mdp: RelationalMDP) -> None:
        self._mdp = mdp
        self.tensors = {tensor.name: tensor for tensor in tensors(mdp, Kind.ACTION)}
        # [size, values]: the choice for each value of each entry; -1 if it has none.
        self._choices = {}
        for name, table in mdp.names.choice_tables.items():
            if tensor := self.tensors.get(name):
                self._choices[name] = tensor.spread(table + 1) - 1
                self._choices[name][:, int(tensor.default)] = 0
        self._entries = {name: np.arange(len(table)) for name, table in self._choices.items()}

    def actions(self, arrays: Mapping[str, Any], batch: int) -> tuple[Actions, Bools | None]:
        """From arrays [batch, *shape]. Also the episodes, if any, that set a pruned action."""
        numeric = self._mdp.amounts
        amounts = None if numeric is None else numeric.defaults.repeat(batch, axis=1)
        picked, listed = [], []
        for name, given in arrays.items():
            values, tensor = self._values(name, given, batch), self.tensors[name]
            if tensor.is_numeric:
                assert amounts is not None
                amounts[tensor.rows] = values.T
            elif batch == 1:
                listed += self._listed(tensor, values[0])
            else:
                table, places = self._choices[name], values.astype(np.uint32)
                if places.max() >= table.shape[1] or (places != values).any():
                    raise self._out_of_range(name)
                picked.append(table[self._entries[name], places])
        if picked:
            dense = np.concatenate(picked, axis=1)
            choices = np.ascontiguousarray(dense[:, : _pack(dense)].T, np.int32)
        else:
            choices = np.array(listed or [0] * batch, np.int32).reshape(-1, batch)
        if not (choices.min() < 0 if picked else -1 in listed):
            return Actions(choices, amounts), None
        return Actions(choices.clip(min=0), amounts), choices.min(axis=0) < 0

    def masks(self, legal: Bools) -> dict[str, Array]:
        """[batch, *shape] for a Boolean action: whether each entry may leave its default.

        An object-valued action has one more axis, over its values.
        """
        masks = {}
        for name, table in self._choices.items():
            tensor = self.tensors[name]
            choices = table[:, 1 - int(tensor.default)] if tensor.is_flag else table
            offered = legal.T.take(choices, axis=1)
            if tensor.places is not None:
                offered &= choices > 0
            elif not tensor.is_flag:
                offered |= choices == 0
            masks[name] = offered.view(np.int8).reshape(-1, *tensor.shape, *choices.shape[1:])
        return masks

    def never_legal(self, arrays: Mapping[str, Any], batch: int, episode: int) -> dict[str, bool]:
        """The names of the ground actions that have no choice, among an episode's."""
        members, found = self._mdp.problem.members, {}
        for name in arrays.keys() & self._choices.keys():
            tensor = self.tensors[name]
            values = self._values(name, arrays[name], batch)[episode].astype(np.intp)
            for entry in np.flatnonzero(self._choices[name][self._entries[name], values] < 0):
                places = zip(
                    tensor.fluent.parameters, np.unravel_index(entry, tensor.shape), strict=False
                )
                found[f"{name}({', '.join(members[each][at] for each, at in places)})"] = True
        return found

    def _listed(self, tensor: Tensor, values: Array) -> list[int]:
        """For one episode, visiting the few entries that are set beats passes over all."""
        table, choices = self._choices[tensor.name], []
        entries = (values != tensor.default if tensor.default else values).nonzero()[0]
        for entry in entries.tolist():
            if (value := values.item(entry)) not in range(table.shape[1]):
                raise self._out_of_range(tensor.name)
            choices.append(table.item(entry, int(value)))
        return choices

    def _out_of_range(self, name: str) -> RelplanError:
        top = self._choices[name].shape[1] - 1
        return RelplanError(f"the entries of '{name}' must be whole numbers from 0 to {top}")

    def _values(self, name: str, given: Any, batch: int) -> Array:
        """[batch, size]"""
        if name not in self.tensors:
            hint = did_you_mean(str(name), self.tensors) or f"choose from {', '.join(self.tensors)}"
            raise RelplanError(f"there is no action-fluent '{name}'", hint=hint)
        tensor, values = self.tensors[name], np.asarray(given)
        if values.size != batch * tensor.size or values.dtype.kind not in "biuf":
            wanted = tensor.shape if batch == 1 else (batch, *tensor.shape)
            found = f"{values.dtype} of {values.shape}"
            raise RelplanError(f"'{name}' needs numbers of the shape {wanted}, not {found}")
        return values.reshape(batch, tensor.size)


@kernel
def _pack(dense: Indices) -> int:
    """Move each episode's choices [batch, entries] to the front. Returns the most, or else 1."""
    most = 1
    for episode in range(len(dense)):
        count = 0
        for entry in range(dense.shape[1]):
            choice, dense[episode, entry] = dense[episode, entry], 0
            dense[episode, count] = choice
            count += choice != 0
        most = max(most, count)
    return most
