"""Experience as inputs and losses: rankings for the chooser, and values for the critic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relplan.dl.syntax import ValueKind
from relplan.grl.default.experience import Experience
from relplan.grl.default.exploring import ABSENT
from relplan.grl.default.layers import Positions
from relplan.grl.default.model import Encoder, Model
from relplan.grl.default.network import Inputs
from relplan.grl.default.options import UNSCORED
from relplan.grl.policy import Reals
from relplan.mdp.interface import NOTHING, Indices, States
from relplan.problems.relational import RelationalMDP

# A worse choice keeps this share of the better one's claim, which bounds the scores.
_SMOOTHING = 0.005
_SHARED_ERROR = 0.15


@dataclass(frozen=True)
class Lesson:
    """States of one instance, shuffled. Every array has them as its first axis."""

    mdp: RelationalMDP
    encoder: Encoder
    states: States
    chosen: Indices | None
    rows: list[Reals]  # for each sort [states, rows, width]
    # The critic's targets [states], or how much each option beat each other [states, i, j].
    wanted: Reals
    weight: float
    slips: Reals | None = None  # [states], as in `Experience`
    strands: Positions | None = None  # likewise
    choices: Positions | None = None  # [states, options]
    options: Positions | None = None  # [states, options, 2 + parts]

    def __len__(self) -> int:
        return len(self.wanted)


class Batch(NamedTuple):
    inputs: Inputs
    wanted: Reals
    weights: Reals  # [states]
    strands: Positions | None  # [states] numbered across the lessons

    def slopes(self, outputs: Reals) -> Reals:
        """Of the squared error, or of a logistic loss on each pair of options.

        A pair weighs as much as its difference in worth. Noise then cancels, and the best scores
        order the options by their expected worth, whatever the scale of rewards.
        """
        if self.strands is not None:
            errors = (outputs - self.wanted) * self.weights
            # What a strand's errors share changes few choices, and would drown the rest.
            shared = np.bincount(self.strands, errors) / np.bincount(self.strands)
            errors -= (1 - _SHARED_ERROR) * shared[self.strands]
            return errors
        scores = outputs.reshape(len(self.wanted), -1)
        upsets = self.wanted * (1 - np.tanh((scores[:, :, None] - scores[:, None]) / 2))
        slopes: Reals = (upsets.sum(axis=1) - upsets.sum(axis=2)) * self.weights[:, None]
        return slopes.ravel()


def value_lesson(
    experience: Experience, model: Model, encoder: Encoder, size: int, rng: np.random.Generator
) -> Lesson:
    # A strand's steps stay together, so that the critic is fitted to the differences between them.
    strands = rng.permutation(experience.strands.max() + 1)[experience.strands]
    order = np.arange(len(strands)) if strands.any() else rng.permutation(len(strands))
    picked = np.resize(order[strands[order].argsort(kind="stable")], size)
    states = experience.states.take(picked)
    inputs = encoder.inputs(model.scales, encoder.evaluator(states), states)
    targets = (experience.targets[picked] / model.unit).astype(np.float32)
    slips = (experience.slips[picked] / model.unit).astype(np.float32)
    # Each instance pulls about equally hard, whatever its size and its rewards.
    weight = 1 / (np.sqrt(encoder.rows) * (experience.surprise / model.unit + 0.05))
    rows, critics = _by_state(inputs), (targets, float(weight), slips, strands[picked])
    return Lesson(experience.mdp, encoder, states, None, rows, *critics)


def ranking_lesson(
    experience: Experience,
    model: Model,
    encoder: Encoder,
    size: int,
    doubt: float,
    rng: np.random.Generator,
) -> Lesson | None:
    """Decisions are drawn by how much was at stake. None if nothing ever was."""
    candidates, worths = experience.candidates.T, experience.worths.T
    present = (candidates != ABSENT) & (encoder.kinds[candidates] != UNSCORED)
    gains = (worths[:, :, None] - worths[:, None]).clip(0) * (
        present[:, :, None] & present[:, None]
    )
    stakes = gains.sum(axis=(1, 2))
    if not stakes.any():
        return None
    rivals = present[:, :, None] & present[:, None] & ~np.eye(present.shape[1], dtype=np.bool_)
    rivals &= (stakes > 0)[:, None, None]
    # Doubt keeps close calls open. Futile choices get none, or they would fill the play.
    gains += doubt * stakes.sum() / rivals.sum() * (rivals & ~experience.futile.T[:, :, None])
    stakes = gains.sum(axis=(1, 2))
    chances = np.sqrt(stakes) / np.sqrt(stakes).sum()
    picked = rng.permutation(chances.cumsum()[:-1].searchsorted((np.arange(size) + 0.5) / size))
    gains = gains[picked] / (chances[picked] * stakes.sum())[:, None, None]
    wanted = (gains + _SMOOTHING * gains.swapaxes(1, 2)).astype(np.float32)

    states, chosen = experience.states.take(picked), experience.chosen[:, picked]
    choices = np.where(present, candidates, NOTHING)[picked].astype(np.int64)
    owners = np.arange(size).repeat(choices.shape[1])
    values = encoder.evaluator(states, chosen)
    inputs = encoder.inputs(model.scales, values, states, owners, choices.ravel())
    assert inputs.options is not None
    rows, options = _by_state(inputs), inputs.options.reshape(*choices.shape, -1)
    common = experience.mdp, encoder, states, chosen, rows
    return Lesson(*common, wanted, 1, choices=choices, options=options)


def blur(lesson: Lesson, model: Model, amount: float, rng: np.random.Generator) -> None:
    """Add noise to the numeric inputs, or a model may know objects by their numbers."""
    for rows, group in zip(lesson.rows, model.features, strict=True):
        numeric = [i - len(group) for i, each in enumerate(group) if each.kind is ValueKind.NUMBER]
        if numeric and rows.size:
            noise = rng.standard_normal((*rows.shape[:2], len(numeric)), np.float32)
            rows[:, :, numeric] += amount * noise


def _by_state(inputs: Inputs) -> list[Reals]:
    states = inputs.counts.shape[1]
    return [
        rows.reshape(states, count, rows.shape[1])
        for rows, count in zip(inputs.rows, inputs.counts[:, 0], strict=True)
    ]


def batch_of(lessons: Sequence[Lesson], firsts: Sequence[int], each: int) -> Batch:
    """`each` states of every lesson, from its place in `firsts` on."""
    parts = [(lesson, slice(at, at + each)) for lesson, at in zip(lessons, firsts, strict=True)]
    counts = np.array([[rows.shape[1] for rows in lesson.rows] for lesson in lessons]).T
    rows = [
        np.concatenate([own.rows[sort][part] for own, part in parts], axis=None).reshape(
            each * count, lessons[0].rows[sort].shape[2]
        )
        for sort, count in enumerate(counts.sum(axis=1).tolist())
    ]
    options = None
    if pieces := [own.options[part] for own, part in parts if own.options is not None]:
        options = np.concatenate(pieces)
        options[:, :, 0] = np.arange(len(options))[:, None]
        options = options.reshape(-1, options.shape[2])
    strands = None
    if pieces := [own.strands[part] for own, part in parts if own.strands is not None]:
        strands = (np.diff(pieces, prepend=-1) != 0).cumsum() - 1
    return Batch(
        Inputs(rows, counts.repeat(each, axis=1), options),
        np.concatenate([lesson.wanted[part] for lesson, part in parts]),
        np.array([lesson.weight for lesson in lessons], np.float32).repeat(each),
        strands,
    )
