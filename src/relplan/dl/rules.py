"""The two grammars, as rules that make candidate terms from those already kept."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product
from typing import Any, NamedTuple

from relplan.diagnostics import RelplanError, did_you_mean
from relplan.dl import syntax as dl
from relplan.dl.language import Language
from relplan.dl.sorts import GLOBAL, Sort
from relplan.dl.syntax import Basis, Term

FAMILIES = {
    "boolean": "not C, C and D",
    "quantifiers": "exists R.C, forall R.C",
    "inverse": "inverse(R)",
    "equality": "R = S",
    "sizes": "count(C)",
    "distances": "distance(C, R, D)",
    "nullary": "fluents without arguments",
    "numeric": "numeric fluents, sum R.N, mean R.N",
    "enums": "enum values",
    "chosen": "chosen[action]",
    "arguments": "holds[sort](R, i, j)",
    "difference": "C but not D, C or D",
    "inclusion": "R <= S",
    "counts": "#R.C",
    "bounds": "exactly, at least and at most n R.C",
    "composition": "compose(R, S)",
    "restriction": "restrict(R, C)",
    "union": "R or S, adjacent[sort]",
    "intersection": "R and S, R but not S",
    "closure": "R+ and R* under exists and forall",
    "nearest": "distance(R, C), min R.N, towards(R, C)",
    "closure-counts": "#R+.C, whose cost can grow with the square of the objects",
}
# At least 1 and at most 0 are quantifiers already.
_BOUNDS = (
    *(("exactly", n) for n in (1, 2, 3)),
    *(("at least", n) for n in (2, 3, 4)),
    *(("at most", n) for n in (1, 2, 3)),
)


@dataclass(frozen=True)
class Grammar:
    """Which of the `FAMILIES` of constructors enumeration uses."""

    families: frozenset[str]

    def __post_init__(self) -> None:
        _check_families(self.families)

    def without(self, *families: str) -> Grammar:
        _check_families(families)
        return Grammar(self.families - {*families})

    def adding(self, *families: str) -> Grammar:
        return Grammar(self.families | {*families})

    def allows(self, term: dl.Primitive, language: Language) -> bool:
        basis, name, value, _ = term.origin
        if basis is Basis.PARTS:
            # As a role between its axes, a fact about cells only repeats what its concept says.
            signature = language.sorts.signature(language.fluents[name])
            return signature not in language.sorts.grids or term.sort == term.target  # type: ignore[attr-defined]
        needs = {
            "nullary": term.sort == GLOBAL and basis is Basis.FLUENT,
            "numeric": isinstance(term, dl.Quantity),
            "enums": bool(value),
            "chosen": basis is Basis.CHOSEN,
            "union": basis is Basis.ADJACENT,
        }
        idle = basis is Basis.ARGUMENT and term.sort in language.sorts.action_only
        needed = {family for family, applies in needs.items() if applies}
        return basis is not Basis.SAME and not idle and needed <= self.families


def _check_families(families: Iterable[str]) -> None:
    for family in families:
        if family not in FAMILIES:
            hint = did_you_mean(family, FAMILIES) or f"there are {', '.join(FAMILIES)}"
            raise RelplanError(f"no family of constructors is called '{family}'", hint=hint)


PAPER = Grammar(frozenset(("boolean", "quantifiers", "inverse", "equality", "sizes", "distances")))
FULL = Grammar(frozenset(FAMILIES)).without("closure-counts")


def grammar_named(grammar: Grammar | str) -> Grammar:
    if isinstance(grammar, Grammar):
        return grammar
    if grammar not in ("paper", "full"):
        raise RelplanError(f"no grammar is called '{grammar}'", hint="choose paper or full")
    return PAPER if grammar == "paper" else FULL


class Rule(NamedTuple):
    """`build` takes one term from each of the `slots`, and gives a term of `sort`."""

    name: str
    sort: Sort
    build: Callable[..., Term]
    slots: tuple[Slot, ...]
    symmetric: bool = False


# What kind of operand, its sort, and a role's target.
Slot = tuple[str, Sort] | tuple[str, Sort, Sort]
_ROLE_SHAPES: dict[type, str] = {
    dl.Relation: "named",
    dl.Inverse: "inverse",
    dl.RoleCombination: "combined",
    dl.Composition: "composed",
    dl.Restriction: "restricted",
    dl.Towards: "directed",
    dl.Closure: "closed",
}


class Shelf:
    """Operands by slot and weight. A rule combines those whose weights add up to a total."""

    def __init__(self) -> None:
        self._terms: defaultdict[Slot, dict[int, list[Term]]] = defaultdict(dict)

    def add(self, term: Term, weight: int) -> None:
        slots: list[Slot] = []
        if isinstance(term, dl.Role):
            shape = _ROLE_SHAPES[type(term)]
            shapes = [shape, "basic"] if shape in ("named", "inverse") else [shape]
            if isinstance(term, dl.Closure) and term.operator == "+":
                shapes += ["transitive"] if term.static else ["transitive", "changing transitive"]
            slots = [(name, term.sort, term.target) for name in shapes]
        elif isinstance(term, dl.Concept | dl.Quantity | dl.Nearest):
            kinds: dict[type, str] = {dl.Quantity: "quantity", dl.Nearest: "distance"}
            slots = [(kinds.get(type(term), "concept"), term.sort)]
        for slot in slots:
            self._terms[slot].setdefault(weight, []).append(term)

    def role_sorts(self) -> list[tuple[Sort, Sort]]:
        return [*dict.fromkeys(slot[1:] for slot in self._terms if len(slot) == 3)]

    def candidates(self, rule: Rule, total: int) -> Iterator[Term]:
        shelves = [self._terms.get(slot, {}) for slot in rule.slots]
        return interleave(
            _spread(rule, [shelf[weight] for shelf, weight in zip(shelves, weights, strict=True)])
            for weights in product(*shelves)
            if sum(weights) == total and not (rule.symmetric and weights[0] > weights[1])
        )


def _spread(rule: Rule, lists: Sequence[list[Term]]) -> Iterator[Term]:
    """Every combination, in an order of which any beginning is spread over all the operands."""
    lengths = [len(terms) for terms in lists]
    count = math.prod(lengths)
    stride = int(count * 0.618)
    while math.gcd(stride, count) != 1:
        stride += 1
    halved = rule.symmetric and lists[0] is lists[1]
    for step in range(count):
        index, places = step * stride % count, []
        for length in lengths:
            index, place = divmod(index, length)
            places.append(place)
        if not halved or places[0] < places[1]:
            yield rule.build(*map(list.__getitem__, lists, places))


def interleave(streams: Iterable[Iterator[Term]]) -> Iterator[Term]:
    """One from each in turn, until all have run out."""
    active = [*streams]
    while active:
        waiting, active = active, []
        for stream in waiting:
            if (term := next(stream, None)) is not None:
                active.append(stream)
                yield term


class Rules:
    """A grammar's rules over the sorts between which there are roles.

    A shape of role appears only under constructors where it says something new: `exists
    compose(R, S).C` is `exists R.(exists S.C)`, so it is not made.
    """

    def __init__(self, grammar: Grammar, language: Language) -> None:
        self._families = grammar.families
        self._language = language

    def _of(
        self, family: str, build: Any, modes: Iterable[Any], sort: Sort, *slots: Slot, **more: bool
    ) -> Iterator[Rule]:
        if family in self._families:
            name = " ".join([build.__name__, *(slot[0] for slot in slots)])
            for mode in modes:
                yield Rule(name, sort, partial(build, *mode), slots, **more)

    def roles(self, pairs: list[tuple[Sort, Sort]]) -> Iterator[Rule]:
        of = self._of
        for source, target in pairs:
            basic = "basic", source, target
            yield from of("inverse", dl.Inverse, [()], target, ("named", source, target))
            for family, connective in (("union", "or"), ("intersection", "and")):
                modes = [(connective,)]
                yield from of(
                    family, dl.RoleCombination, modes, source, basic, basic, symmetric=True
                )
            yield from of("intersection", dl.RoleCombination, [("but not",)], source, basic, basic)
            yield from of("restriction", dl.Restriction, [()], source, basic, ("concept", target))
            for middle, end in pairs:
                if middle == target:
                    onward = "basic", middle, end
                    yield from of("composition", dl.Composition, [()], source, basic, onward)
            if source == target:
                for shape in ("basic", "combined", "restricted"):
                    step = shape, source, source
                    yield from of("closure", dl.Closure, [("+",), ("*",)], source, step)

    def features(self, pairs: list[tuple[Sort, Sort]]) -> Iterator[Rule]:
        of, sorts = self._of, self._language.sorts
        for sort in sorts.all:
            if sort not in sorts.action_only:
                one = "concept", sort
                yield from of("boolean", dl.Not, [()], sort, one)
                yield from of("boolean", dl.Combination, [("and",)], sort, one, one, symmetric=True)
                yield from of("difference", dl.Combination, [("but not",)], sort, one, one)
                yield from of(
                    "difference", dl.Combination, [("or",)], sort, one, one, symmetric=True
                )
            yield from self._argument_rules(sort)
        for source, target in pairs:
            yield from self._role_rules(source, target)

    def _argument_rules(self, sort: Sort) -> Iterator[Rule]:
        if "arguments" in self._families and sort not in self._language.sorts.grids:
            for first, second in permutations(self._language.arguments[sort], 2):
                build = partial(dl.Holds, first=first, second=second)
                for shape in ("basic", "combined", "composed", "changing transitive"):
                    slot = shape, first.target, second.target
                    yield Rule(f"Holds {shape}", sort, build, (slot,))

    def _role_rules(self, source: Sort, target: Sort) -> Iterator[Rule]:
        of, concept, basic = self._of, ("concept", target), ("basic", source, target)

        def roles(*shapes: str) -> list[Slot]:
            return [(shape, source, target) for shape in shapes]

        for role in roles("basic", "combined", "closed"):
            modes = [("exists",), ("forall",)]
            yield from of("quantifiers", dl.Quantified, modes, source, role, concept)
        for role in roles("basic", "composed"):
            equal = role == basic
            yield from of("equality", dl.Comparison, [("=",)], source, basic, role, symmetric=equal)
        yield from of("inclusion", dl.Comparison, [("<=",)], source, basic, basic)
        for role in roles("basic", "combined", "composed"):
            yield from of("counts", dl.Count, [()], source, role, concept)
        yield from of("closure-counts", dl.Count, [()], source, *roles("transitive"), concept)
        yield from of("bounds", dl.Bounded, _BOUNDS, source, basic, concept)
        for role in roles("basic", "restricted"):
            modes = [("sum",), ("mean",)]
            yield from of("numeric", dl.Aggregate, modes, source, role, ("quantity", target))
        yield from of("nearest", dl.Aggregate, [("min",)], source, basic, ("distance", target))
        if source == target:
            for role in roles("basic", "combined", "restricted"):
                yield from of("nearest", dl.Nearest, [()], source, role, concept)
                yield from of("distances", dl.Distance, [()], GLOBAL, concept, role, concept)
