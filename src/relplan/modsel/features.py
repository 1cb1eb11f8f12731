"""What cells are cut on: a position, or ground fluents and description-logic features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.mdp.interface import MDP, Floats, States
from relplan.mdp.structure import Structure
from relplan.model.problem import ground_name
from relplan.modsel.partition import Box

if TYPE_CHECKING:
    from relplan.dl.syntax import Feature

_COMPLEXITY = 5
_POOL = 1500
_MAX_DERIVED = 64
_SAMPLED_STATES = 128
_BATCH = 4096


class StateFeature(NamedTuple):
    """A number that describes a whole state. Its text says how to compute it on any instance."""

    text: str
    kind: Literal["position", "fluent", "dl"]
    boolean: bool = False


POSITION = (StateFeature("x", "position"), StateFeature("y", "position"))


def formula(box: Box, features: Sequence[StateFeature]) -> str:
    """A cell as a conjunction, with features in the order in which its cuts test them."""
    terms = []
    for index, (low, high) in box.items():
        text, kind, boolean = features[index]
        if kind == "dl" or "==" in text:
            text = f"[{text}]"
        if boolean:
            terms.append(text if low > 0 else f"not {text}")
        elif high == np.inf:
            terms.append(f"{text} >= {low:.6g}")
        else:
            terms.append(("" if low == -np.inf else f"{low:.6g} <= ") + f"{text} < {high:.6g}")
    return " and ".join(terms) or "always"


def relational_features(samples: Sequence[tuple[Structure, States]]) -> tuple[StateFeature, ...]:
    """Ground fluents that vary in some instance, then the simplest DL features of whole states."""
    from relplan.dl.pool import enumerate_pool
    from relplan.dl.sorts import GLOBAL
    from relplan.dl.syntax import Concept

    fluents = dict.fromkeys(
        feature
        for structure, states in samples
        for feature, read in _fluent_readers(structure).items()
        if (values := read(states)).min() != values.max()
    )
    rng = np.random.default_rng(0)
    few = [
        (structure, states.take(rng.permutation(len(states))[:_SAMPLED_STATES]))
        for structure, states in samples
    ]
    terms = enumerate_pool(few, k=_COMPLEXITY, limit=_POOL).of(GLOBAL)[:_MAX_DERIVED]
    return *fluents, *(StateFeature(str(t), "dl", isinstance(t, Concept)) for t in terms)


def observer(features: Sequence[StateFeature], mdp: MDP) -> Callable[[States], Floats]:
    """A function from states to [batch, features]."""
    structure = getattr(mdp, "structure", None)
    if (tuple(features) == POSITION) != (structure is None):
        raise RelplanError(f"these modules are not for the kind of problem that {mdp.name} is")
    if structure is None:
        return lambda states: np.ascontiguousarray(states.numbers.T)

    from relplan.dl.evaluator import Evaluator
    from relplan.dl.parser import parse_feature
    from relplan.dl.sorts import GLOBAL

    readers = _fluent_readers(structure)
    terms: dict[int, Feature] = {
        index: parse_feature(feature.text, structure.vocabulary)
        for index, feature in enumerate(features)
        if feature.kind == "dl"
    }
    evaluator = Evaluator(terms.values(), structure)
    places = [evaluator.program.by_sort[GLOBAL].index(term) for term in terms.values()]

    def observe(states: States) -> Floats:
        # An instance leaves out the facts that are always false in it.
        values = np.zeros((len(states), len(features)))
        for index, feature in enumerate(features):
            if feature in readers:
                values[:, index] = readers[feature](states)
        for first in range(0, len(states) if terms else 0, _BATCH):
            part = np.arange(first, min(first + _BATCH, len(states)))
            values[np.ix_(part, np.array([*terms]))] = evaluator(states.take(part))[GLOBAL][
                places, 0
            ].T
        return np.nan_to_num(values, posinf=1e30, neginf=-1e30)

    return observe


def _fluent_readers(structure: Structure) -> dict[StateFeature, Callable[[States], Floats]]:
    """A fluent whose value is an object gives one Boolean feature for each object."""

    def reader(row: int, boolean: bool, equals: int | None = None) -> Callable[[States], Floats]:
        def read(states: States) -> Floats:
            values = (states.flags if boolean else states.numbers)[row]
            return np.asarray(values if equals is None else values == equals, float)

        return read

    readers = {}
    for fluent in structure.vocabulary.fluents:
        if (table := structure.state.get(fluent.name)) is None:
            continue
        for row, arguments in enumerate(table.arguments, table.first_row):
            name = ground_name(fluent.name, tuple(structure.objects[each] for each in arguments))
            if fluent.range in structure.members:
                for value in structure.members[fluent.range]:
                    text = f"{name} == {structure.objects[value]}"
                    readers[StateFeature(text, "fluent", True)] = reader(row, False, int(value))
            else:
                boolean = fluent.range == "bool"
                readers[StateFeature(name, "fluent", boolean)] = reader(row, boolean)
    return readers
