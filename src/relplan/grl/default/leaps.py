"""Candidates that are several steps from the features in use.

Growth goes a step at a time, through features that are selected. But a pair or a bound of features
in use tells a network nothing new, and is never selected, though what is built on it may be.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations
from typing import TypeVar

import numpy as np

from relplan.dl import syntax as dl
from relplan.dl.language import Language
from relplan.dl.syntax import Combination, Concept, Count, Feature, Nearest, Term

_PAIRED_ROLES, _PAIRED_CONCEPTS = 3, 8
_RECOUNTED = 4
_ORIGINS = 2
Item = TypeVar("Item")
Strengths = Mapping[Term, float]  # of the features in use, and of all their parts


def some(weights: Mapping[Item, float], count: int, rng: np.random.Generator) -> list[Item]:
    """Drawn without replacement."""
    items = [*weights]
    order = np.argsort(rng.exponential(size=len(items)) / np.array([*weights.values()]))
    return [items[index] for index in order[:count]]


def over_pairs(
    parts: Strengths, families: frozenset[str], rng: np.random.Generator
) -> Iterator[Feature]:
    """Distances to, and counts of, what two concepts in use say together."""
    roles = {p: parts[p] for p in parts if isinstance(p, dl.Relation | dl.Inverse)}
    for role in some(roles, _PAIRED_ROLES, rng):
        fitting = {p: parts[p] for p in parts if isinstance(p, Concept) and p.sort == role.target}
        concepts = some(fitting, _PAIRED_CONCEPTS, rng)
        pairs = [*concepts, *(Combination("and", *pair) for pair in combinations(concepts, 2))]
        if "difference" in families:
            pairs += [Combination("but not", *pair) for pair in permutations(concepts, 2)]
        if role.sort == role.target and "nearest" in families:
            yield from (Nearest(role, pair) for pair in pairs)
        if "counts" in families:
            yield from (Count(role, pair) for pair in pairs[:: 1 + (role.sort == role.target)])


def over_counts(parts: Strengths, rng: np.random.Generator) -> Iterator[Feature]:
    """For what is being counted: how many of an element's predecessors have each small count."""
    counted: defaultdict[tuple[dl.Role, Concept], float] = defaultdict(float)
    for part, strength in parts.items():
        if isinstance(part, Count | dl.Bounded) and not part.static:
            counted[part.role, part.concept] += strength
    for role, concept in some(counted, _RECOUNTED, rng):
        back = role.role if isinstance(role, dl.Inverse) else dl.Inverse(role)
        for count in (1, 2, 3):
            bounded = dl.Bounded("exactly", count, role, concept)
            yield Count(back, bounded)
            if role.sort == role.target:
                yield Count(back, Combination("and", concept, bounded))


def directions(
    terms: Sequence[Feature], parts: Strengths, language: Language, rng: np.random.Generator
) -> Iterator[Feature]:
    """For each distance, whether a move shortens it, which means the same at any size.

    A move is between two arguments of an action, or from a member of a concept in use.
    """
    changing = {p: parts[p] for p in parts if isinstance(p, Concept) and not p.static}
    origins = {
        sort: some({p: changing[p] for p in changing if p.sort == sort}, _ORIGINS, rng)
        for sort in language.sorts.all
    }
    places = [
        pair
        for sort in dict.fromkeys(language.sorts.of_action.values())
        for pair in permutations(language.arguments.get(sort, ()), 2)
    ]
    for term in terms:
        if isinstance(term, Nearest):
            steps = dl.Towards(term.role, term.concept)
            between = [pair for pair in places if pair[0].target == pair[1].target == term.sort]
            yield from (dl.Holds(steps, *pair) for pair in between)
            for origin in () if between else origins[term.sort]:
                yield dl.Quantified("exists", dl.Inverse(steps), origin)


def parts_of(strengths: Mapping[Feature, float]) -> Strengths:
    parts: defaultdict[Term, float] = defaultdict(float)
    for feature, strength in strengths.items():
        for part in feature.walk():
            parts[part] += strength
    return parts
