"""Pools of features: enumeration by complexity, and growth from seeds, pruned by denotation."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice
from typing import NamedTuple

from relplan.diagnostics import RelplanError
from relplan.dl import syntax as dl
from relplan.dl.fingerprints import Fingerprinter, Sample
from relplan.dl.rules import Grammar, Rule, Rules, Shelf, grammar_named, interleave
from relplan.dl.sorts import GLOBAL, Sort
from relplan.dl.syntax import Concept, Feature, Role, Term
from relplan.dl.wording import terms_html
from relplan.model.problem import Kind

DEFAULT_LIMIT = 5000
MAX_COMPLEXITY = 30
_ROLE_COMPLEXITY = 4
# Enough to say "the column of C" of a grid's axis that has no facts or actions of its own.
_AXIS_COMPLEXITY = 4
# Candidates tried for each free place, before a layer of mostly duplicates is given up.
_EFFORT = 12
_BATCH = 4096
Denotation = tuple[Sort, int]


@dataclass(frozen=True)
class Pool:
    """Distinct features that vary on the samples, simplest first.

    `cut` lists the complexities at which the limit left some out. Growth that was cut has (0,).
    """

    terms: tuple[Feature, ...]
    limit: int
    cut: tuple[int, ...] = ()

    @property
    def warning(self) -> str | None:
        if not self.cut:
            return None
        where = f" from complexity {self.cut[0]} on" if self.cut[0] else ""
        return f"the pool is incomplete{where}: it would not fit the limit of {self.limit} features"

    def of(self, sort: Sort) -> tuple[Feature, ...]:
        return tuple(term for term in self.terms if term.sort == sort)

    def __len__(self) -> int:
        return len(self.terms)

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.terms)

    def _repr_html_(self) -> str:
        return terms_html(self.terms, self.warning)


def enumerate_pool(
    samples: Sequence[Sample],
    grammar: Grammar | str = "full",
    k: int = 5,
    limit: int = DEFAULT_LIMIT,
) -> Pool:
    """The features of complexity at most `k`, less those that equal a simpler one on `samples`.

    A sample is (structure, states), or (structure, states, chosen); `chosen[action]` is constant,
    and so dropped, without the latter. When they don't all fit `limit`, each complexity gets half
    of the room left and the last one all of it, and sorts and constructors take turns.
    """
    if not 1 <= k <= MAX_COMPLEXITY:
        raise RelplanError(f"the complexity must be from 1 to {MAX_COMPLEXITY}, not {k}")
    search = _Search(samples, grammar, limit)
    for complexity in range(1, k + 1):
        room = limit - len(search.features)
        search.layer(complexity, room if complexity in (1, k) else room // 2)
        if complexity <= min(_ROLE_COMPLEXITY, k - search.role_overhead):
            search.role_layer(complexity)
    return Pool(tuple(search.features.values()), limit, tuple(sorted(search.cut)))


def grow_pool(
    samples: Sequence[Sample],
    seeds: Iterable[Feature],
    grammar: Grammar | str = "full",
    limit: int = DEFAULT_LIMIT,
) -> Pool:
    """New features one step from `seeds`, none of which equals a seed on `samples`.

    A step puts a constructor around a seed, or around a concept inside one, with other seeds,
    simple concepts and roles as the other operands; or it alters a seed's own concept or role.
    """
    seeds = tuple(seeds)
    search = _Search(samples, grammar, limit)
    for complexity in (1, 2):
        search.layer(complexity, DEFAULT_LIMIT)
        search.role_layer(complexity)
    search.role_layer(3)
    simple, shelf = [*search.operands], Shelf()
    inside = dict.fromkeys(part for seed in seeds for part in seed.walk())
    for term in simple:
        if term not in inside or isinstance(term, Role):
            shelf.add(term, 0)
    for term in inside:
        if not isinstance(term, Role) or term not in simple:
            shelf.add(term, 1)

    search = _Search(samples, grammar, limit)
    search.keep(iter(seeds), 2 * len(seeds))
    known = len(search.features)
    rules = [*search.rules.features(shelf.role_sorts())]
    streams = [
        _take_turns(rules, lambda rule: chain(*(shelf.candidates(rule, n) for n in (1, 2)))),
        interleave(_variants(seed, simple, grammar_named(grammar)) for seed in seeds),
    ]
    complete = search.keep(interleave(streams), limit)
    terms = sorted([*search.features.values()][known:], key=lambda term: term.complexity)
    return Pool(tuple(terms), limit, () if complete else (0,))


def _variants(seed: Feature, simple: list[Term], grammar: Grammar) -> Iterator[Term]:
    """The seed with one more constructor in the concept that it ends in, or in its role."""
    concept, role = getattr(seed, "concept", None), getattr(seed, "role", None)
    changes: list[tuple[str, str, Term]] = []
    for other in simple:
        if isinstance(other, dl.Atom) and concept and other.sort == concept.sort:
            changes.append(("boolean", "concept", dl.Combination("and", concept, other)))
            changes.append(("difference", "concept", dl.Combination("but not", concept, other)))
            changes.append(("difference", "concept", dl.Combination("or", concept, other)))
        if isinstance(other, Concept) and role and other.sort == role.target:
            # Restricting a closure would list its pairs; restricting its steps does not.
            closed = isinstance(role, dl.Closure)
            narrower = dl.Restriction(role.role if closed else role, other)
            if closed or isinstance(seed, dl.Nearest | dl.Distance | dl.Aggregate):
                changed = dl.Closure(role.operator, narrower) if closed else narrower
                changes.append(("restriction", "role", changed))
    for family, field, part in changes:
        if family in grammar.families:
            yield dataclasses.replace(seed, **{field: part})  # type: ignore[type-var]


def _take_turns(rules: Iterable[Rule], make: Callable[[Rule], Iterator[Term]]) -> Iterator[Term]:
    """Candidates from each sort in turn, and within a sort from each constructor in turn."""
    groups: defaultdict[Sort, defaultdict[str, list[Rule]]] = defaultdict(lambda: defaultdict(list))
    for rule in rules:
        groups[rule.sort][rule.name].append(rule)
    return interleave(
        interleave(interleave(map(make, alike)) for alike in named.values())
        for named in groups.values()
    )


class _Found(NamedTuple):
    term: Term
    denotation: Denotation
    varies: bool


class _Search:
    """`operands` are all that rules may build on, and `features` those of them for the pool."""

    def __init__(self, samples: Sequence[Sample], grammar: Grammar | str, limit: int) -> None:
        if limit < 1:
            raise RelplanError(f"the limit must be at least 1, not {limit}")
        self._grammar = grammar_named(grammar)
        self._fingerprint = Fingerprinter(samples)
        self._language = language = self._fingerprint.language
        self.rules = Rules(self._grammar, language)
        self._role_room = max(64, limit // 16)
        self._shelf = Shelf()
        self._seen: set[tuple[Denotation, object]] = set()
        self.features: dict[Denotation, Feature] = {}
        self.operands: list[Term] = []
        self.cut: set[int] = set()
        sorts = language.sorts
        # What the simplest feature around a role adds to its complexity: holds 1, the others 2.
        tuples = any(len(sort) > 1 and sort not in sorts.grids for sort in sorts.all)
        self.role_overhead = 1 if tuples and "arguments" in self._grammar.families else 2
        busy = {
            sorts.signature(f) for f in language.fluents.values() if f.kind is not Kind.NON_FLUENT
        }
        self._idle_axes = {axis for grid in sorts.grids for axis in sorts.components(grid)} - busy

    def layer(self, complexity: int, room: int) -> None:
        known = len(self.operands)
        if complexity == 1:
            candidates = self._names()
        else:
            rules = self.rules.features(self._shelf.role_sorts())
            if complexity > _AXIS_COMPLEXITY:
                rules = (rule for rule in rules if rule.sort not in self._idle_axes)
            candidates = _take_turns(rules, lambda r: self._shelf.candidates(r, complexity - 1))
        if not self.keep(candidates, room):
            self.cut.add(complexity)
        for term in self.operands[known:]:
            self._shelf.add(term, complexity)

    def role_layer(self, complexity: int) -> None:
        known = len(self.operands)
        candidates: Iterator[Term]
        if complexity == 1:
            roles = self._language.roles.values()
            candidates = (role for role in roles if self._grammar.allows(role, self._language))
        else:
            rules = self.rules.roles(self._shelf.role_sorts())
            candidates = _take_turns(rules, lambda r: self._shelf.candidates(r, complexity - 1))
        if not self.keep(candidates, self._role_room):
            self.cut.add(complexity + self.role_overhead)
        for term in self.operands[known:]:
            self._shelf.add(term, complexity)

    def _names(self) -> Iterator[Term]:
        language = self._language
        names = chain(language.concepts.values(), language.numbers.values())
        yield from (name for name in names if self._grammar.allows(name, language))
        if "arguments" in self._grammar.families:
            for arguments in language.arguments.values():
                for first, second in combinations(arguments, 2):
                    if first.target == second.target:
                        yield dl.Holds(language.same[first.target], first, second)

    def keep(self, candidates: Iterator[Term], room: int) -> bool:
        """Keep new terms while there is room, and say whether none was left out."""
        effort = _EFFORT * room + _BATCH
        while batch := [*islice(candidates, min(_BATCH, 2 * room + 256))]:
            if effort <= 0:
                return False
            effort -= len(batch)
            for term, key, varies in self._with_sizes(self._unseen(batch)):
                if isinstance(term, Role):
                    room -= 1
                elif varies:
                    assert isinstance(term, Feature)
                    room -= self._list(term, key, room)
                if room < 0:
                    return False
                self._seen.add((key, _operand_kind(term)))
                self.operands.append(term)
        return True

    def _list(self, term: Feature, key: Denotation, room: int) -> bool:
        """Whether a feature needs a place of its own. A concept displaces an equal number."""
        rival = self.features.get(key)
        if (rival is None and room) or (
            isinstance(rival, dl.Number)
            and isinstance(term, Concept)
            and rival.complexity == term.complexity
        ):
            self.features[key] = term
        return rival is None

    def _with_sizes(self, found: list[_Found]) -> Iterator[_Found]:
        """Each concept followed by its size, so that a cut takes from both alike."""
        uncounted = {GLOBAL, *self._language.sorts.action_only}
        sizes: list[Term] = [
            dl.Size(term)
            for term, _, _ in found
            if isinstance(term, Concept) and term.sort not in uncounted
            if "sizes" in self._grammar.families
        ]
        size_of = {size.term.operands[0]: size for size in self._unseen(sizes)}
        for entry in found:
            yield entry
            if entry.term in size_of:
                yield size_of[entry.term]

    def _unseen(self, terms: list[Term]) -> list[_Found]:
        """The first term of each new denotation. Of constants, only whole sorts, as operands."""
        fresh: dict[tuple[Denotation, object], _Found] = {}
        for term, digest, varies in zip(terms, *self._fingerprint(terms), strict=True):
            if varies or term is self._language.every.get(term.sort):
                identity = (term.sort, digest), _operand_kind(term)
                if identity not in self._seen and identity not in fresh:
                    fresh[identity] = _Found(term, identity[0], varies)
        return [*fresh.values()]


def _operand_kind(term: Term) -> object:
    """Terms with the same values can stand in for each other only if they agree in this."""
    return term.target if isinstance(term, Role) else isinstance(term, Concept)
