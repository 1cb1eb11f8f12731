"""Changing a model's features: adding those that its errors point to, dropping those that it can
do without.

Adding is a score test (grafting; Perkins, Lacker and Theiler, 2003): a candidate would get a
gradient if it were an input with zero weights, and that is compared with its own noise. Dropping
follows Optimal Brain Surgeon (Hassibi and Stork, 1993): the other inputs take over what they can.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relplan.dl.evaluator import Evaluator
from relplan.dl.program import Program
from relplan.dl.syntax import Bounded, Feature
from relplan.grl.default.batches import batch_of, catalogue_of, slopes_of
from relplan.grl.default.lessons import Lesson
from relplan.grl.default.model import CLOCKS, Model
from relplan.grl.default.network import Network
from relplan.grl.default.passes import backward, forward
from relplan.grl.default.scales import fit_scales, scaled
from relplan.grl.default.settings import Settings
from relplan.grl.policy import Reals
from relplan.mdp.interface import Bools, Floats

_ROWS = 120_000  # tested on, at most
_GROUP = 4  # states whose pulls are summed, which saves work and loses no power
_DIRECTIONS = 8  # of the first layer's gradient
# With eight directions, pure noise scores 8, and 30 once in 5,000 candidates.
_SIGNIFICANT = 30
_SHORTLIST, _ADDED = 96, 6  # for a sort
_COMPLEXITY_COST = 0.05  # of a score, for each constructor
_NEGLIGIBLE = 1e-4  # of the effect of all the features
_RIDGE = 1e-4
_TINY = 1e-12  # Products of smaller numbers go subnormal, which is slow.


def revised(
    model: Model,
    lessons: Sequence[Lesson],
    candidates: Sequence[Feature],
    kept: frozenset[Feature],
    settings: Settings,
) -> Model:
    """The model with other features, and nearly the same outputs. It never loses the `kept`."""
    if not lessons:
        return model
    known = set(model.all_features)
    new = (each for each in candidates if each not in known and model.anatomy.can_read(each))
    evidence = _Evidence(model, lessons, Program(new, model.anatomy.vocabulary))
    network = model.network.copy()
    effects = [evidence.effects(sort, matrix) for sort, matrix in enumerate(network.firsts)]
    # What tells a critic's states apart may be small beside what tells its instances apart.
    least = model.anatomy.chooses * _NEGLIGIBLE * np.concatenate(effects)[CLOCKS:].sum()

    features, scales, firsts = [], [], []
    for sort, own in enumerate(model.features):
        added = evidence.most_telling(sort, _ADDED)
        fixed = CLOCKS * (sort == 0)
        droppable = np.array([False] * fixed + [each not in kept for each in own], np.bool_)
        surplus = len(own) + len(added) - settings.room
        inputs, matrix = evidence.pruned(sort, network, droppable, surplus, least)
        staying = [index - fixed for index in inputs[fixed:]]
        offered = evidence.program.by_sort[model.anatomy.sorts[sort]]
        features.append((*(own[i] for i in staying), *(offered[i] for i in added)))
        scales.append(np.hstack([model.scales[sort][:, staying], evidence.scales[sort][:, added]]))
        firsts.append(np.vstack([matrix, np.zeros((len(added), matrix.shape[1]))]))

    grown = Network(model.anatomy.shape([*map(len, features)]))
    changed = network.arrays | {f"first{sort}": matrix for sort, matrix in enumerate(firsts)}
    for name, array in grown.arrays.items():
        array[...] = changed[name]
    contiguous = tuple(map(np.ascontiguousarray, scales))
    return replace(model, features=tuple(features), scales=contiguous, network=grown)


class _Evidence:
    """What the first layer's gradients on some lessons say of a model's inputs, and of others."""

    def __init__(self, model: Model, lessons: Sequence[Lesson], program: Program) -> None:
        self.program = program
        rows = sum(len(lesson) * (lesson.encoder.rows + _GROUP) for lesson in lessons)
        share = min(1, _ROWS / rows)
        counts = [_GROUP * max(1, int(share * len(lesson)) // _GROUP) for lesson in lessons]
        sorts = range(len(model.anatomy.sorts))
        gradients = [_first_gradients(model, *pair) for pair in zip(lessons, counts, strict=True)]
        inputs = [
            [_with_one(rows[:count]) for rows in lesson.rows(model)]
            for lesson, count in zip(lessons, counts, strict=True)
        ]

        self._grams, self._spreads, directions = [], [], []
        for sort in sorts:
            flat = np.concatenate([_flat(own[sort]) for own in gradients])
            seen = np.concatenate([_flat(own[sort]) for own in inputs])
            # Rows count by how much the loss depends on them.
            seen *= np.sqrt(np.einsum("ru,ru->r", flat, flat))[:, None]
            spread = (flat.T @ flat).astype(np.float64)
            self._grams.append((seen.T @ seen).astype(np.float64))
            self._spreads.append(spread / (spread.trace() + 1e-30))
            sizes, axes = np.linalg.eigh(spread)
            white = axes / np.sqrt(sizes.clip(0) + 1e-4 * sizes[-1] + 1e-30)
            directions.append(white[:, -_DIRECTIONS:].astype(np.float32))

        # For each sort [states, directions, inputs]: each state's pull on each input's weights.
        old: list[list[Reals]] = [[] for _ in sorts]
        new: list[list[Reals]] = [[] for _ in sorts]
        evaluators = {
            mdp: Evaluator(program, mdp.structure) for mdp in {lesson.mdp for lesson in lessons}
        }
        glimpses = [_values(model, each, evaluators[each.mdp], _GROUP) for each in lessons[::2]]
        self.scales = [
            fit_scales(program.by_sort[model.anatomy.sorts[sort]], [own[sort] for own in glimpses])
            for sort in sorts
        ]
        for index, (lesson, count) in enumerate(zip(lessons, counts, strict=True)):
            for sort, values in enumerate(_values(model, lesson, evaluators[lesson.mdp], count)):
                groups = count // _GROUP, _GROUP * gradients[index][sort].shape[1]
                pulls = _flat(gradients[index][sort]) @ directions[sort]
                pulls[abs(pulls) < _TINY] = 0
                pulls = pulls.reshape(*groups, pulls.shape[1]).swapaxes(1, 2)
                offered, own = scaled(values, self.scales[sort]), inputs[index][sort]
                new[sort].append(pulls @ offered.reshape(*groups, len(values)))
                old[sort].append(pulls @ own.reshape(*groups, own.shape[2]))
        self._old, self._new = old, new
        self._sorts = model.anatomy.sorts

    def most_telling(self, sort: int, count: int) -> list[int]:
        """Candidates, each the best once the model's inputs and those before it are allowed for."""
        pulls, old = np.concatenate(self._new[sort]), _flat(np.concatenate(self._old[sort]))
        if not pulls.any():
            return []
        floors = 1e-3 * np.einsum("sdc,sdc->c", pulls, pulls) / _DIRECTIONS + 1e-20
        fit = _inverse((old.T @ old).astype(np.float64)) @ (old.T @ _flat(pulls))
        fit[abs(fit) < _TINY] = 0
        pulls -= (old @ fit.astype(np.float32)).reshape(pulls.shape)
        terms = self.program.by_sort[self._sorts[sort]]
        discounts = np.array([1 / (1 + _COMPLEXITY_COST * _intricacy(term)) for term in terms])

        def scores(pulls: Reals, floors: Reals) -> Floats:
            noise = np.einsum("sdc,sdc->dc", pulls, pulls) + floors
            found: Floats = (pulls.sum(axis=0) ** 2 / noise).sum(axis=0)
            return found

        short = np.argsort(-scores(pulls, floors) * discounts, kind="stable")[:_SHORTLIST]
        pulls, picked = np.ascontiguousarray(pulls[:, :, short]), []
        for _ in range(count):
            found = scores(pulls, floors[short])
            best = int(np.argmax(found * discounts[short] * (found > _SIGNIFICANT)))
            if not found[best] > _SIGNIFICANT:
                break
            picked.append(int(short[best]))
            flat = _flat(pulls)
            column = flat[:, best] / np.linalg.norm(flat[:, best])
            flat -= np.outer(column, column @ flat)
        return picked

    def effects(self, sort: int, matrix: Reals) -> Floats:
        """What each input does to the loss, were there no others to stand in."""
        return self._reach(sort, matrix) * self._grams[sort].diagonal()[:-1]

    def pruned(
        self, sort: int, network: Network, droppable: Bools, surplus: int, least: float
    ) -> tuple[list[int], Floats]:
        """The inputs that stay, and their weights. The sort's bias is changed in `network`."""
        bias = network.arrays["first_bias"][sort]
        matrix = np.vstack([network.firsts[sort], bias], dtype=np.float64)
        inverse = _inverse(self._grams[sort])
        staying, droppable = np.ones(len(droppable), np.bool_), droppable.copy()
        while droppable.any():
            (open_,) = droppable.nonzero()
            losses = self._reach(sort, matrix[open_]) / inverse[open_, open_]
            if surplus <= 0 and losses.min() >= least:
                break
            worst = open_[losses.argmin()]
            shares = inverse[:, worst] / inverse[worst, worst]
            matrix -= np.outer(shares, matrix[worst])
            inverse -= np.outer(shares, inverse[worst])
            staying[worst], droppable[worst], surplus = False, False, surplus - 1
        bias[:] = matrix[-1]
        return np.flatnonzero(staying).tolist(), matrix[:-1][staying]

    def _reach(self, sort: int, matrix: Reals | Floats) -> Floats:
        reach: Floats = ((matrix @ self._spreads[sort]) * matrix).sum(axis=1)
        return reach


def _first_gradients(model: Model, lesson: Lesson, count: int) -> list[Reals]:
    """For each sort [states, rows, units], on the lesson's first states."""
    weights, plan, first = model.network.weights, model.network.shape.plan, np.zeros(1, np.int64)
    inputs, targets = batch_of(catalogue_of([lesson]), plan[1], first, first, count)
    outputs, trace = forward(weights, plan, inputs)
    if lesson.slips is None:
        slopes = slopes_of(outputs, targets)
    else:
        # One step's errors are less noisy than a return's, and independent along an episode. One
        # that is the same all over an instance changes no choice.
        slopes = (lesson.slips.mean() - lesson.slips[:count]) * lesson.weight
    pulls = backward(weights, plan, inputs, trace, slopes, np.empty_like(weights))
    gradients = np.split(pulls, inputs.counts.sum(axis=1).cumsum()[:-1])
    return [each.reshape(count, len(each) // count, each.shape[1]) for each in gradients]


def _values(model: Model, lesson: Lesson, evaluator: Evaluator, count: int) -> list[Reals]:
    """The candidates on the lesson's first states, as `Encoder.of_sort` gives them."""
    chosen = None if lesson.chosen is None else lesson.chosen[:, :count]
    values = evaluator(lesson.states.take(np.arange(count)), chosen)
    owners = choices = None
    if lesson.choices is not None:
        owners = np.arange(count).repeat(lesson.choices.shape[1])
        choices = lesson.choices[:count].ravel()
    sorts = range(len(model.anatomy.sorts))
    return [lesson.encoder.of_sort(sort, values, owners, choices) for sort in sorts]


def _intricacy(term: Feature) -> int:
    """A particular number may mean something else in a larger instance."""
    return term.complexity + 3 * sum(isinstance(part, Bounded) for part in term.walk())


def _with_one(rows: Reals) -> Reals:
    return np.concatenate([rows, np.ones((*rows.shape[:2], 1), np.float32)], axis=2)


def _flat(array: Reals) -> Reals:
    return array.reshape(array.shape[0] * array.shape[1], array.shape[2])


def _inverse(gram: Floats) -> Floats:
    ridge = _RIDGE * (gram.diagonal() + gram.diagonal().mean()) + 1e-30
    inverse: Floats = np.linalg.inv(gram + np.diag(ridge))
    return inverse
