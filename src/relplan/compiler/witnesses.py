"""The ground facts that a broken condition reads, for its message."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from relplan.compiler.layout import Layout, is_flag
from relplan.mdp.interface import Bools, Floats
from relplan.model.expressions import Expression, FluentRef, ObjectName, Variable, walk
from relplan.model.problem import Kind, ground_name, setting_text

_MAX_SHOWN = 8


def witnesses(
    condition: Expression, bound: Mapping[str, str], layout: Layout, flags: Bools, numbers: Floats
) -> str | None:
    """`flags` and `numbers` are one lane's slots, and `bound` has each variable's object."""
    reads = (node for node in walk(condition) if isinstance(node, FluentRef))
    facts = (fact for read in reads for fact in _facts(read, bound, layout, flags, numbers))
    shown = list(dict.fromkeys(facts))
    if not shown:
        return None
    return f"it reads {', '.join(shown[:_MAX_SHOWN])}{', ...' * (len(shown) > _MAX_SHOWN)}"


def _facts(
    read: FluentRef, bound: Mapping[str, str], layout: Layout, flags: Bools, numbers: Floats
) -> Iterator[str]:
    """The one fact that is read or, under a quantifier, those that are not at their default."""
    tables, objects = layout.tables, layout.tables.objects
    fluent = tables.schema.domain.fluent_named[read.name]
    given = {
        place: bound[term.name] if isinstance(term, Variable) else term.name
        for place, term in enumerate(read.arguments)
        if isinstance(term, ObjectName) or (isinstance(term, Variable) and term.name in bound)
    }
    is_ground, is_static = len(given) == len(read.arguments), fluent.kind is Kind.NON_FLUENT
    if fluent.kind is Kind.ACTION or (is_static and not is_ground):
        return
    tuples, default = tables.tuples[fluent.name], tables.default(fluent)
    if is_static:
        values = tables.static[fluent.name].values
    else:
        first = layout.first_slot[fluent.name, read.primed]
        values = np.array((flags if is_flag(fluent) else numbers)[first:][: len(tuples)], float)
    matches = (tuples[:, list(given)] == [objects.index[name] for name in given.values()]).all(1)
    if is_ground:
        value = tables.decode(fluent.range, np.append(values[matches], default)[0])
        yield setting_text(ground_name(fluent.name, tuple(given.values())), value)
        return
    for row in itertools.islice(np.flatnonzero(matches & (values != default)), _MAX_SHOWN + 1):
        name = ground_name(fluent.name, tuple(objects.names[each] for each in tuples[row]))
        yield setting_text(name, tables.decode(fluent.range, values[row]))
