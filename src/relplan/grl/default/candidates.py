"""The features that selection chooses from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations
from typing import TypeVar

import numpy as np

from relplan.dl.evaluator import Evaluator
from relplan.dl.fingerprints import Sample
from relplan.dl.pool import enumerate_pool, grow_pool
from relplan.dl.program import Program
from relplan.dl.sampling import sample_states
from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import (
    Bounded,
    Combination,
    Concept,
    Count,
    Feature,
    Inverse,
    Nearest,
    Not,
    Relation,
    Term,
)
from relplan.grl.default.lessons import Lesson
from relplan.grl.default.model import Anatomy, Model
from relplan.grl.default.network import Network
from relplan.grl.default.scales import fit_scales
from relplan.grl.default.settings import Settings
from relplan.problems.relational import RelationalMDP

_ENUMERATED, _ENUMERATED_COMPLEXITY = 3000, 5
_MAX_COMPLEXITY = 24
_FIRST_FEATURES = 28  # of a sort, or all its names if those are more
_SEEDS, _UNIONS = 12, 2
_SAMPLED_LESSONS = 6
_PAIRED_ROLES, _PAIRED_CONCEPTS = 3, 8
Item = TypeVar("Item")


class Candidates:
    """A pool of simple features, pruned on random walks in instances of several sizes."""

    def __init__(self, problems: Sequence[RelationalMDP], settings: Settings) -> None:
        self._settings = settings
        self._samples = [_walked(mdp) for mdp in problems]
        grammar = settings.constructors
        self._pool = enumerate_pool(self._samples, grammar, _ENUMERATED_COMPLEXITY, _ENUMERATED)

    def first_model(
        self, anatomy: Anatomy, given: Sequence[Feature], rng: np.random.Generator
    ) -> Model:
        """An untrained model of the `given` features and the simplest ones."""
        settings, features = self._settings, []
        for sort in anatomy.sorts:
            pool = [t for t in self._pool.of(sort) if _says_more(t) and anatomy.can_read(t)]
            names = sum(term.complexity == 1 for term in pool)
            count = max(
                names, min(_FIRST_FEATURES, settings.room) if settings.select else settings.room
            )
            own = [term for term in given if term.sort == sort]
            features.append(tuple(dict.fromkeys([*own, *pool[:count]])))
        program = Program((term for group in features for term in group), anatomy.vocabulary)
        found = [Evaluator(program, structure)(*sample) for structure, *sample in self._samples]
        scales = tuple(
            fit_scales(group, [values[sort] for values in found])
            for sort, group in zip(anatomy.sorts, features, strict=True)
        )
        network = Network.random(anatomy.shape([*map(len, features)]), rng)
        return Model(anatomy, tuple(features), scales, network)

    def draw(
        self, models: Sequence[Model], lessons: Sequence[Lesson], rng: np.random.Generator
    ) -> list[Feature]:
        """Some of the pool, the models' own features, and new ones grown from their strongest."""
        settings = self._settings
        strengths: dict[Feature, float] = {}
        for model in models:
            for group, matrix in zip(model.features, model.network.firsts, strict=True):
                sizes = np.square(matrix[len(matrix) - len(group) :]).sum(axis=1)
                for feature, size in zip(group, sizes, strict=True):
                    strengths[feature] = strengths.get(feature, 1e-9) + float(size)
        in_use, pool = [*strengths], self._pool.terms
        samples = [_sample(lesson) for lesson in lessons[-_SAMPLED_LESSONS:]] or self._samples
        unions = _unions(models) if "difference" in settings.constructors.families else []
        concepts = [term for term in in_use if isinstance(term, Concept) and term.sort != GLOBAL]
        # A wide look around many seeds, and a close one around a few.
        many = _some(in_use, [*strengths.values()], _SEEDS, rng)
        few = [*unions, *_some(concepts, [strengths[c] * c.complexity for c in concepts], 1, rng)]
        grown = [
            term
            for seeds in (many, few)
            for term in grow_pool(samples, seeds, settings.constructors, settings.pool)
        ]
        simple = _some(pool, [term.complexity**-2.0 for term in pool], settings.pool, rng)
        paired = _over_pairs(strengths, settings.constructors.families, rng)
        terms = dict.fromkeys([*in_use, *simple, *grown, *paired])
        return [term for term in terms if term.complexity <= _MAX_COMPLEXITY]


def _unions(models: Sequence[Model]) -> list[Feature]:
    """Unions of concepts that a network treats alike, themselves or when it counts them.

    A union tells the network nothing new, and so is never selected, but what is built on it may.
    """
    likeness: dict[Feature, float] = {}
    for model in models:
        for group, matrix in zip(model.features, model.network.firsts, strict=True):
            weights = matrix[len(matrix) - len(group) :]
            sizes = np.linalg.norm(weights, axis=1) + 1e-9
            products = weights @ weights.T
            for (i, one), (j, other) in combinations(enumerate(group), 2):
                if isinstance(one, Count) and isinstance(other, Count) and one.role == other.role:
                    one, other = one.concept, other.concept
                if isinstance(one, Concept) and isinstance(other, Concept):
                    union = Combination("or", *sorted((one, other), key=str))
                    alike = products[i, j] ** 3 / (sizes[i] * sizes[j]) ** 2
                    likeness[union] = likeness.get(union, 0) + float(alike)
    return sorted(likeness, key=lambda union: -likeness[union])[:_UNIONS]


def _over_pairs(
    strengths: Mapping[Feature, float], families: frozenset[str], rng: np.random.Generator
) -> Iterator[Feature]:
    """Distances to, and counts of, what two concepts in use say together.

    As with a union, a network works out the pair for itself, so growth alone never gets there.
    """
    parts: defaultdict[Term, float] = defaultdict(float)
    for feature, strength in strengths.items():
        for part in feature.walk():
            parts[part] += strength
    roles = [part for part in parts if isinstance(part, Relation | Inverse)]
    for role in _some(roles, [parts[role] for role in roles], _PAIRED_ROLES, rng):
        concepts = [p for p in parts if isinstance(p, Concept) and p.sort == role.target]
        concepts = _some(concepts, [parts[each] for each in concepts], _PAIRED_CONCEPTS, rng)
        pairs = [*concepts, *(Combination("and", *pair) for pair in combinations(concepts, 2))]
        if "difference" in families:
            pairs += [Combination("but not", *pair) for pair in permutations(concepts, 2)]
        if role.sort == role.target and "nearest" in families:
            yield from (Nearest(role, pair) for pair in pairs)
        if "counts" in families:
            yield from (Count(role, pair) for pair in pairs[:: 1 + (role.sort == role.target)])


def _some(
    terms: Sequence[Item], weights: Sequence[float], count: int, rng: np.random.Generator
) -> list[Item]:
    order = np.argsort(rng.exponential(size=len(terms)) / np.array(weights))
    return [terms[index] for index in order[:count]]


def _says_more(term: Feature) -> bool:
    """Whether a feature says more than a network could work out from its parts."""
    return not any(isinstance(part, Not | Bounded) for part in term.walk()) and not isinstance(
        term, Combination
    )


def _walked(mdp: RelationalMDP) -> Sample:
    states = sample_states(mdp)
    if mdp.max_choices <= 1:
        return mdp.structure, states
    moving = states.take(np.flatnonzero(~states.done))
    return mdp.structure, moving, mdp.random_actions(moving).choices[: mdp.max_choices - 1]


def _sample(lesson: Lesson) -> Sample:
    states = lesson.states.take(np.arange(min(64, len(lesson))))
    if lesson.chosen is None:
        return lesson.mdp.structure, states
    return lesson.mdp.structure, states, lesson.chosen[:, : len(states)]
