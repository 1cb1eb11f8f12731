"""The sorts of a vocabulary: what concepts are sets of."""

from __future__ import annotations

from itertools import pairwise

from relplan.mdp.structure import Vocabulary
from relplan.model.problem import GOAL, PRIMITIVE_RANGES, Fluent, Kind

# A root type for each place: ("computer",), ("x_pos", "y_pos").
Sort = tuple[str, ...]
# The sort with one element, the state itself. Its terms are the global features.
GLOBAL: Sort = ()


def sort_name(sort: Sort) -> str:
    return ",".join(sort) or "global"


class Sorts:
    """Each root type is a sort, and so are three kinds of tuple.

    A *grid* is a signature that names one thing, such as a cell. Other tuple sorts hold the facts
    that no role can (three or more parts, or a value on a pair), or the arguments of an action.

    `all` lists the sorts, GLOBAL apart. `of_action` gives each Boolean or object-valued action
    fluent its sort, GLOBAL if it has no argument. `action_only` are those that hold no fact.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.root = _roots(vocabulary)
        facts = [fluent for fluent in vocabulary.fluents if fluent.kind is not Kind.ACTION]
        self.grids: tuple[Sort, ...] = ()
        self._find_grids(facts)
        self.of_action = {
            fluent.name: self.signature(fluent)
            for fluent in vocabulary.fluents
            if fluent.kind is Kind.ACTION and fluent.range not in ("int", "real")
        }
        holding: list[Sort] = [(root,) for root in sorted(set(self.root.values()))]
        holding += self.grids
        holding += [self.signature(fluent) for fluent in facts if self.lives_on_sort(fluent)]
        self.all = tuple(filter(None, dict.fromkeys([*holding, *self.of_action.values()])))
        self.action_only = frozenset(self.all) - {*holding}

    def signature(self, fluent: Fluent) -> Sort:
        """The root types of a fluent's arguments. An action's value counts as its last one."""
        valued = fluent.kind is Kind.ACTION and fluent.range not in PRIMITIVE_RANGES
        return tuple(self.root[name] for name in fluent.parameters + (fluent.range,) * valued)

    def lives_on_sort(self, fluent: Fluent) -> bool:
        """Whether a fluent's signature is a sort. If not, the fluent is only a role."""
        return fluent.range != "bool" or len(self.split(self.signature(fluent))) != 2

    def split(self, signature: Sort) -> list[slice]:
        """Cut a signature into grids and single objects."""
        parts, start = [], 0
        while start < len(signature):
            fits = (len(grid) for grid in self.grids if signature[start:][: len(grid)] == grid)
            parts.append(slice(start, start := start + max(fits, default=1)))
        return parts

    def places(self, sort: Sort) -> list[slice]:
        """Where in a tuple sort its components are."""
        if sort in self.grids:
            return [slice(place, place + 1) for place in range(len(sort))]
        return self.split(sort) if len(sort) > 1 else []

    def components(self, sort: Sort) -> tuple[Sort, ...]:
        """(agent, x, y) has an agent and a cell, a cell has an x and a y, an object has none."""
        return tuple(sort[place] for place in self.places(sort))

    def _find_grids(self, facts: list[Fluent]) -> None:
        """Signatures that one fluent relates to themselves, then pairs of two ordered axes."""
        axes = set()
        for fluent in facts:
            signature = self.signature(fluent)
            for width in range(2, len(signature) // 2 + 1):
                for start in range(len(signature) - 2 * width + 1):
                    half = signature[start : start + width]
                    if half == signature[start + width :][:width] and "object" not in half:
                        self.grids += (half,) * (half not in self.grids)
            if is_map(fluent) and len(signature) == 2 and signature[0] == signature[1]:
                axes.add(signature[0])
        # Short signatures first, so that at(robot, x, y) is cut where goal(x, y) says.
        for signature in sorted(
            (self.signature(f) for f in facts if f.kind is Kind.STATE), key=len
        ):
            parts = [signature[part] for part in self.split(signature)]
            pairs = [left + right for left, right in pairwise(parts)]
            self.grids += tuple(p for p in pairs if len(p) == len(axes.intersection(p)) == 2)[-1:]


def is_map(fluent: Fluent) -> bool:
    """Whether a fluent is a predicate that describes the fixed layout, and not the goal."""
    fixed = fluent.kind is Kind.NON_FLUENT and fluent.range == "bool"
    return fixed and not fluent.name.startswith(GOAL)


def _roots(vocabulary: Vocabulary) -> dict[str, str]:
    """Each type's topmost ancestor, which is `object` only if a fluent mentions that."""
    untyped = any("object" in (*fluent.parameters, fluent.range) for fluent in vocabulary.fluents)
    parents = {declared.name: declared.parent for declared in vocabulary.types}
    roots = {"object": "object"} if untyped else {}
    for declared in vocabulary.types:
        root = declared.name
        while (parent := parents.get(root)) not in (None, "object"):
            root = str(parent)
        roots[declared.name] = "object" if untyped and not declared.values else root
    return roots
