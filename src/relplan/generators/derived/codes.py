"""Numbers that are structure in disguise, which copying from object to object would break."""

from __future__ import annotations

import itertools
from collections.abc import Collection

from relplan.generators.derived.worlds import (
    CannotResizeError,
    Relation,
    Schema,
    World,
    expressions_of,
)
from relplan.model.expressions import Expression, FluentRef, Operation, Operator, walk

_EQUALITIES = {Operator.EQUAL, Operator.UNEQUAL}
_ORDERINGS = {Operator.LESS, Operator.AT_MOST, Operator.GREATER, Operator.AT_LEAST}


def refuse_codes(schema: Schema, fixed: Collection[str]) -> None:
    numeric = [r for r in schema.relations if schema.is_numeric(r) and {*r.sorts} - {*fixed}]
    matched, ranked = set[str](), set[str]()
    for node in itertools.chain(*map(walk, expressions_of(schema.domain))):
        if isinstance(node, Operation) and node.operator in _EQUALITIES | _ORDERINGS:
            left, right = map(_reads, node.operands)
            ranked |= left & right
            if node.operator in _EQUALITIES and left and right:
                matched |= left | right
    for relation in numeric:
        columns = [sorted(map(float, w.tables[relation].values())) for w in schema.worlds]
        # Ranks are all different, and codes may repeat. Both count up in ones.
        if relation.fluent in matched:
            columns = [sorted(set(column)) for column in columns]
        steps = {b - a for column in columns for a, b in itertools.pairwise(column)}
        if steps == {1} and relation.fluent in matched | ranked:
            raise CannotResizeError(
                f"the domain compares the numbers in {relation.fluent} as positions or codes"
            )
    for first, second in itertools.combinations(filter(schema.is_static, numeric), 2):
        is_pair = len(first.sorts) == 1 and first.sorts == second.sorts
        if is_pair and all(_joins(first, second, world) for world in schema.worlds):
            raise CannotResizeError(
                f"{first.fluent} and {second.fluent} join each {first.sorts[0]} to the next"
            )


def _reads(expression: Expression) -> set[str]:
    return {node.name for node in walk(expression) if isinstance(node, FluentRef)}


def _joins(first: Relation, second: Relation, world: World) -> bool:
    """Whether one object ends where another begins, as the segments of a line do."""
    starts, ends = world.tables[first], world.tables[second]
    values = set(starts.values())
    return len(values) > 3 and starts != ends and len(values - set(ends.values())) <= 1
