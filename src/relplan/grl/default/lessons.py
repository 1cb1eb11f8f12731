"""Experience as inputs and targets: rankings for the chooser, and values for the critic."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from relplan.grl.default.experience import Experience
from relplan.grl.default.exploring import ABSENT
from relplan.grl.default.layers import Positions
from relplan.grl.default.model import Encoder, Model
from relplan.grl.default.options import UNSCORED
from relplan.grl.default.passes import Inputs
from relplan.grl.policy import Reals
from relplan.mdp.interface import NOTHING, Indices, States
from relplan.problems.relational import RelationalMDP

# A worse choice keeps this share of the better one's claim, which bounds the scores.
_SMOOTHING = 0.005


@dataclass(frozen=True)
class Lesson:
    """States of one instance, shuffled. Each state has as many rows and options as the next."""

    mdp: RelationalMDP
    encoder: Encoder
    states: States
    chosen: Indices | None
    inputs: Inputs
    # The critic's targets [states], or how much each option beat each other [states, i, j].
    wanted: Reals
    weight: float
    strands: Positions  # [states], as in `Experience`
    slips: Reals | None = None  # likewise
    choices: Positions | None = None  # [states, options]

    def __len__(self) -> int:
        return len(self.wanted)

    def rows(self, model: Model) -> list[Reals]:
        """For each sort, a view [states, rows, width]."""
        counts = self.inputs.counts[:, 0]
        views = model.network.shape.by_sort(self.inputs.rows, (len(self) * counts).tolist())
        return [v.reshape(len(self), n, v.shape[1]) for v, n in zip(views, counts, strict=True)]


def value_lesson(
    experience: Experience, model: Model, encoder: Encoder, size: int, rng: np.random.Generator
) -> Lesson:
    # A strand's steps stay together, so that the critic is fitted to the differences between them.
    strands = rng.permutation(experience.strands.max() + 1)[experience.strands]
    order = np.arange(len(strands)) if strands.any() else rng.permutation(len(strands))
    picked = np.resize(order[strands[order].argsort(kind="stable")], size)
    states = experience.states.take(picked)
    inputs = encoder.inputs(model, encoder.evaluator(states), states)
    targets = (experience.targets[picked] / model.unit).astype(np.float32)
    slips = (experience.slips[picked] / model.unit).astype(np.float32)
    # Each instance pulls about equally hard, whatever its size and its rewards.
    weight = 1 / (np.sqrt(encoder.rows) * (experience.surprise / model.unit + 0.05))
    critics = targets, float(weight), strands[picked], slips
    return Lesson(experience.mdp, encoder, states, None, inputs, *critics)


def ranking_lesson(
    experience: Experience, model: Model, encoder: Encoder, size: int, rng: np.random.Generator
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
    chances = np.sqrt(stakes) / np.sqrt(stakes).sum()
    picked = rng.permutation(chances.cumsum()[:-1].searchsorted((np.arange(size) + 0.5) / size))
    gains = gains[picked] / (chances[picked] * stakes.sum())[:, None, None]
    wanted = (gains + _SMOOTHING * gains.swapaxes(1, 2)).astype(np.float32, order="C")

    states, chosen = experience.states.take(picked), experience.chosen[:, picked]
    choices = np.where(present, candidates, NOTHING)[picked].astype(np.int64)
    owners = np.arange(size).repeat(choices.shape[1])
    values = encoder.evaluator(states, chosen)
    inputs = encoder.inputs(model, values, states, owners, choices.ravel())
    common = experience.mdp, encoder, states, chosen, inputs
    return Lesson(*common, wanted, 1, np.zeros(size, np.int64), choices=choices)
