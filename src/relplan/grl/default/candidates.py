"""The features that selection chooses from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from relplan.dl.evaluator import Evaluator
from relplan.dl.fingerprints import Sample
from relplan.dl.pool import enumerate_pool, grow_pool
from relplan.dl.program import Program
from relplan.dl.sampling import sample_states
from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import Bounded, Combination, Concept, Feature, Not
from relplan.grl.default import leaps
from relplan.grl.default.forecasts import forecasts
from relplan.grl.default.lessons import Lesson
from relplan.grl.default.model import Anatomy, Model
from relplan.grl.default.network import Network
from relplan.grl.default.scales import fit_scales
from relplan.grl.default.settings import Settings
from relplan.problems.relational import RelationalMDP

_ENUMERATED, _ENUMERATED_COMPLEXITY = 3000, 5
_MAX_COMPLEXITY = 24
_FIRST_FEATURES = 28  # of a sort, or all its names if those are more
_SEEDS, _FORETOLD = 12, 2
_SAMPLED_LESSONS = 6


class Candidates:
    """A pool of simple features, pruned on random walks in instances of several sizes."""

    def __init__(self, problems: Sequence[RelationalMDP], settings: Settings) -> None:
        self._settings = settings
        self._samples = [_walked(mdp) for mdp in problems]
        grammar = settings.constructors
        self._pool = enumerate_pool(self._samples, grammar, _ENUMERATED_COMPLEXITY, _ENUMERATED)
        walks = [(mdp, sample[1]) for mdp, sample in zip(problems, self._samples, strict=True)]
        wanted = settings.foresight and {"boolean", "difference"} <= grammar.families
        self._forecasts = dict.fromkeys(forecasts(walks, self._pool) if wanted else (), 1.0)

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
        settings, families = self._settings, self._settings.constructors.families
        strengths: dict[Feature, float] = {}
        for model in models:
            for group, weights in model.first_rows():
                for feature, size in zip(group, np.square(weights).sum(axis=1), strict=True):
                    strengths[feature] = strengths.get(feature, 1e-9) + float(size)
        samples = [_sample(lesson) for lesson in lessons[-_SAMPLED_LESSONS:]] or self._samples
        concepts = {
            term: strength * term.complexity
            for term, strength in strengths.items()
            if isinstance(term, Concept) and term.sort != GLOBAL
        }
        # A wide look around many seeds, and a close one around a few.
        foretold = leaps.some(self._forecasts, _FORETOLD, rng)
        many, few = leaps.some(strengths, _SEEDS, rng), [*foretold, *leaps.some(concepts, 1, rng)]
        strengths |= dict.fromkeys(foretold, max(strengths.values(), default=1.0))
        simplicity = {term: term.complexity**-2.0 for term in self._pool}
        terms = [*strengths, *leaps.some(simplicity, settings.pool, rng)]
        for seeds in (many, few):
            terms += grow_pool(samples, seeds, settings.constructors, settings.pool)
        parts = leaps.parts_of(strengths)
        terms += leaps.over_pairs(parts, families, rng)
        if {"counts", "bounds"} <= families:
            terms += leaps.over_counts(parts, rng)
        if "nearest" in families:
            terms += [*leaps.directions(terms, parts, models[0].program.language, rng)]
        return [term for term in dict.fromkeys(terms) if term.complexity <= _MAX_COMPLEXITY]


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
