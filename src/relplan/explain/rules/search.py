"""From a network to a short decision list: its scores propose, and measured returns decide."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from relplan.dl.evaluator import Evaluator
from relplan.dl.fingerprints import Sample
from relplan.dl.language import Language, language_of
from relplan.dl.pool import enumerate_pool, grow_pool
from relplan.dl.program import Program
from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import Basis, Closure, Combination, Concept, Feature, Quantified, Size
from relplan.explain.arguments import Integers, subjects
from relplan.explain.grounds import Grounds
from relplan.explain.rules.acting import Lists, Player
from relplan.explain.rules.imitation import DecisionList, Imitation, length, rearrangements
from relplan.explain.rules.lessons import Lesson, Lessons, lesson
from relplan.explain.rules.policy import Rules
from relplan.explain.trials import LONGEST, floor, side_by_side, visits
from relplan.generators.source import state_facts
from relplan.mdp.interface import Floats

_INSTANCES = 24
_OPTIONS = 40_000, 15_000, 15_000  # new ones in each round, first on the network's own states
_SWEEPS = 5, 3, 3
_POLISHES = 2, 3, 3
_ENOUGH = 0.97  # of the network's gain; a list that keeps less gets all the rounds
_POOL, _POOL_COMPLEXITY, _GROWN = 1500, 5, 400
_ROOM = 330  # for features of all of one action's arguments
_GLOBAL_ROOM = 50
# Prices of a unit of length: as a share of the loss with no rules, and of the network's gain.
_LOSS_PRICES, _GAIN_PRICE = (0.002, 0.025), 0.002
_CANDIDATES, _FINALISTS = 64, 6
_MOST_STEPS = 18_000  # of all races together, after which lists are no longer polished
_NETWORK_WORK = 1.0e6
_HEAT_FACTS = 3.5e7  # state facts that the first heat of a race may play through


def search(grounds: Grounds, most_rules: int) -> Rules:
    return Rules(grounds.policy.vocabulary, _Search(grounds, most_rules).run())


class _Search:
    def __init__(self, grounds: Grounds, most_rules: int) -> None:
        self._policy, self._most_rules = grounds.policy, most_rules
        self._language = language_of(grounds.policy.vocabulary)
        self._rng = np.random.default_rng(grounds.seed)
        facts = np.mean([state_facts(m.problem) * min(m.horizon, LONGEST) for m in grounds.own])
        count = int(np.clip(_HEAT_FACTS / (4 * _CANDIDATES * (1 + facts)), 4, _INSTANCES))
        count = min(count, max(4, grounds.affordable(_NETWORK_WORK / 2, _INSTANCES)))
        own = map(copy.copy, grounds.own)  # Their horizons may be cut.
        self._problems = [*own, *grounds.fresh(count - len(grounds.own), series=0)]
        self._scorers = [self._policy.scorer(mdp) for mdp in self._problems]
        self._episodes = grounds.episodes(self._problems, np.inf, 4)
        episodes = grounds.episodes(self._problems, _NETWORK_WORK, 12)
        self._lessons: list[Lesson] = []
        self._steps = 0.0
        self._beaten: set[DecisionList] = set()
        gains, floors = [], []
        for mdp, scorer in zip(self._problems, self._scorers, strict=True):
            seed = self._seed()
            states, returns = visits(mdp, scorer.act, episodes, seed)
            self._lessons.append(lesson(scorer, states, _OPTIONS[0] // count, self._rng))
            if mdp.has_goal:
                # Rules that take much longer than the network are going round in circles.
                mdp.horizon = min(mdp.horizon, 2 * int(states.steps.max()) + 10)
            floors.append(floor(mdp, episodes, seed))
            gains.append(abs(returns.mean() - floors[-1]))
        # Each instance counts about the same, and the network's whole gain comes to 1.
        weights = 1 / (np.array(gains) + np.mean(gains) + 1e-9)
        self._weights = weights / max(float(weights @ gains), 1e-3 * len(gains))
        self._floor, self._kept = float(self._weights @ floors), 0.0

    def run(self) -> DecisionList:
        best: DecisionList = ()
        fitted: DecisionList = ()
        features = self._first_features()
        for options, sweeps, polishes in zip(_OPTIONS, _SWEEPS, _POLISHES, strict=True):
            if len(self._lessons) > len(self._problems) and self._kept >= _ENOUGH:
                break
            used = Rules(self._policy.vocabulary, best + fitted).features
            if best or fitted:
                self._follow(best or fitted, options)
            grown = grow_pool(self._samples(), used, limit=_GROWN).terms if used else ()
            terms = dict.fromkeys([*features, *used, *self._within_room(grown, 0.5)])
            terms |= dict.fromkeys(self._within_room(_along_chains(used, self._language), 0.2))
            lessons = Lessons(self._lessons, Program(terms, self._policy.vocabulary), self._seed())
            faithful, plain = (Imitation(lessons, self._most_rules, p) for p in _LOSS_PRICES)
            path = [*faithful.improve(fitted, sweeps)]
            fitted = path[-1] if path else fitted
            path += [*faithful.improve(best, 1 if best else 0), *plain.improve((), sweeps)]
            best = self._race(best, path + [(rule,) for rule in dict.fromkeys(sum(path, ()))])
            for _ in range(polishes):
                if self._steps > _MOST_STEPS:
                    break
                holder, best = best, self._race(best, self._neighbours(best, faithful, plain))
                if best == holder and self._kept >= _ENOUGH:
                    break
            del faithful, plain, lessons
        # Where no list earns anything, the closest one at least says what the network does.
        return best or (fitted if self._is_harmless(fitted) else ())

    def _is_harmless(self, rules: DecisionList) -> bool:
        earnings = self._earnings([(), rules], np.arange(len(self._problems)), self._episodes)
        return bool(earnings[:, 1].mean() >= earnings[:, 0].mean())

    def _seed(self) -> int:
        return int(self._rng.integers(2**31, 2**62))

    def _samples(self) -> list[Sample]:
        taught = (each for each in self._lessons[-12:] if len(each.states))
        samples: list[Sample] = [
            (mdp.structure, states.take(np.arange(min(64, len(states)))), chosen[:, :64])
            for mdp, states, chosen, _ in taught
        ]
        return samples or [(mdp.structure, mdp.reset(1)) for mdp in self._problems]

    def _first_features(self) -> list[Feature]:
        """The simplest features, and the policy's own with their parts."""
        parts = (p for own in self._policy.features for p in own.walk() if isinstance(p, Feature))
        samples = self._samples()
        simple = enumerate_pool(samples, k=_POOL_COMPLEXITY, limit=_POOL).terms
        own = sorted(dict.fromkeys(parts), key=lambda term: term.complexity)
        local = _about_single_objects(simple, samples)
        return [each for source in (simple, own, local) for each in self._within_room(source, 1)]

    def _within_room(self, features: Iterable[Feature], share: float) -> list[Feature]:
        sorts = self._language.sorts
        abouts = [subjects(sorts, action) for action in sorts.of_action]
        widest = max(map(len, abouts), default=1)
        room = {sort: share * _ROOM / max(1, widest - 1) for each in abouts for sort, _ in each}
        # Where an action has no argument, only the state's features can speak for it.
        room[GLOBAL] = share * (_ROOM if GLOBAL in sorts.of_action.values() else _GLOBAL_ROOM)
        kept = []
        for feature in features:
            if room.get(feature.sort, 0) >= 1:
                room[feature.sort] -= 1
                kept.append(feature)
        return kept

    def _follow(self, rules: DecisionList, options: int) -> None:
        """Ask the network about the states that the rules lead to."""
        lists = Lists([rules], self._policy.vocabulary)
        for mdp, scorer in zip(self._problems, self._scorers, strict=True):
            states = visits(mdp, Player(lists, mdp).act, self._episodes, self._seed())[0]
            self._lessons.append(lesson(scorer, states, options // len(self._problems), self._rng))

    def _neighbours(
        self, rules: DecisionList, faithful: Imitation, plain: Imitation
    ) -> list[DecisionList]:
        """Shorter lists, and those that each imitation favours. Lower ranks get a chance too."""
        found = sorted(dict.fromkeys(rearrangements(rules)), key=faithful.cost)[: _CANDIDATES // 4]
        for imitation, share in (faithful, 0.55), (plain, 1):
            edits = (e for index in range(len(rules)) for e in imitation.edits(rules, index, 6))
            grown = imitation.insertions(rules) if imitation is faithful else ()
            fresh = (each for each in dict.fromkeys([*edits, *grown]) if each not in found)
            ranked = sorted(
                (each for each in fresh if each not in self._beaten), key=imitation.cost
            )
            order = np.argsort(self._rng.random(len(ranked)) * (10 + np.arange(len(ranked))))
            found += [ranked[at] for at in order[: int(share * _CANDIDATES) - len(found)]]
        return found

    def _race(self, holder: DecisionList, rivals: Sequence[DecisionList]) -> DecisionList:
        """All run a short heat, and the best a longer one. A longer list must win clearly."""
        field = [*dict.fromkeys([holder, *rivals])]
        if len(field) > _FINALISTS + 1:
            heat = self._rng.permutation(len(self._problems))[: len(self._problems) * 2 // 3]
            margins = _margins(field, self._earnings(field, heat, self._episodes))[0]
            self._beaten.update(each for each, m in zip(field, margins, strict=True) if m < 0)
            field = [holder, *(field[1 + at] for at in np.argsort(-margins[1:])[:_FINALISTS])]
        earnings = self._earnings(field, np.arange(len(self._problems)), self._episodes**2)
        margins, errors = _margins(field, earnings)
        longer = np.array([length(each) > length(holder) for each in field])
        winner = int(np.argmax(margins - errors * np.where(longer, 1.0, 0.5)))
        self._kept = float(earnings[:, winner].mean()) - self._floor
        return field[winner]

    def _earnings(self, field: list[DecisionList], places: Integers, episodes: int) -> Floats:
        """[instances, lists]: mean returns, in units of the network's gain."""
        lists, rows = Lists(field, self._policy.vocabulary), []
        for at in places:
            mdp = self._problems[at]
            self._steps += min(mdp.horizon, LONGEST) * min(mdp.max_choices, 2) ** 0.5
            returns = side_by_side(mdp, Player(lists, mdp).act, len(field), episodes, self._seed())
            rows.append(returns.mean(axis=1) * self._weights[at] * len(self._problems))
        return np.array(rows)


def _along_chains(features: Sequence[Feature], language: Language) -> Iterator[Feature]:
    """Concepts of these features for all or some of a chain, as in a tower that is well placed."""
    parts = dict.fromkeys(part for feature in features for part in feature.walk())
    for concept in sorted(parts, key=lambda term: term.complexity):
        for role in language.roles.values():
            is_link = role.origin.basis is Basis.PARTS and role.sort == role.target == concept.sort
            if is_link and isinstance(concept, Concept):
                yield Quantified("forall", Closure("*", role), concept)
                yield Quantified("exists", Closure("*", role), concept)


def _about_single_objects(pool: Sequence[Feature], samples: list[Sample]) -> list[Feature]:
    """What holds of a thing that a name picks out, such as the robot's cell, as global features."""
    concepts = [term for term in pool if isinstance(term, Concept) and term.sort != GLOBAL]
    names = [term for term in concepts if not term.operands and not term.static]
    for structure, states, *_ in samples:
        evaluator = Evaluator(names, structure)
        names = [
            name
            for sort, block in evaluator(states).items()
            for name, members in zip(evaluator.program.by_sort[sort], block, strict=True)
            if isinstance(name, Concept) and members.sum(axis=0).max() <= 1
        ]
    return [
        Size(Combination("and", name, concept))
        for concept in concepts
        for name in names
        if name.sort == concept.sort and name not in concept.walk()
    ]


def _margins(field: list[DecisionList], earnings: Floats) -> tuple[Floats, Floats]:
    """Each list's lead over the first, net of the price of its length, and its standard error."""
    leads, lengths = earnings - earnings[:, :1], np.array([*map(length, field)])
    margins = leads.mean(axis=0) - _GAIN_PRICE * (lengths - lengths[0])
    return margins, leads.std(axis=0) / np.sqrt(len(leads))
