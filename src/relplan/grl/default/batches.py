"""Batches of states from several lessons, and the slopes of their losses.

Kernels read the lessons where they lie, so that a whole round of fitting is one call.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numba import carray

from relplan.grl.default.layers import Positions
from relplan.grl.default.lessons import Lesson
from relplan.grl.default.passes import Inputs
from relplan.grl.policy import Reals
from relplan.kernels.cache import kernel
from relplan.kernels.memory import copy_bytes, pointer

_SHARED_ERROR = 0.15
# A lesson's entry: four addresses, then sizes. From _COUNTS on, a state's rows of each sort.
_ROWS, _WANTED, _OPTIONS, _STRANDS, _STATES, _COMPARED, _COLUMNS, _COUNTS = range(8)

Catalogue = tuple[Positions, Reals]
Targets = tuple[Reals, Reals, Positions]  # wanted, weights, and strands numbered across lessons


def catalogue_of(lessons: Sequence[Lesson]) -> Catalogue:
    """Their entries and weights. It is good only while the lessons are kept."""
    entries = []
    for lesson in lessons:
        rows, counts, options = lesson.inputs
        addresses = (each.ctypes.data for each in (rows, lesson.wanted, options, lesson.strands))
        sizes = len(lesson), len(options) // len(lesson), options.shape[1]
        entries.append([*addresses, *sizes, *counts[:, 0].tolist()])
    return np.array(entries, np.int64), np.array([each.weight for each in lessons], np.float32)


@kernel
def batch_of(
    catalogue: Catalogue, widths: Positions, lessons: Positions, firsts: Positions, each: int
) -> tuple[Inputs, Targets]:
    """`each` states of these lessons, from their places in `firsts` on."""
    entries, lesson_weights = catalogue
    states, compared, columns = len(lessons) * each, entries[0, _COMPARED], entries[0, _COLUMNS]
    pairs = max(1, compared * compared)
    counts, size = np.empty((len(widths), states), np.int64), 0
    options = np.empty((states * compared, columns), np.int64)
    wanted, weights = np.empty((states, pairs), np.float32), np.empty(states, np.float32)
    strands, strand = np.empty(states, np.int64), -1
    for place, lesson in enumerate(lessons):
        entry, first = entries[lesson], firsts[place]
        own = carray(pointer(entry[_STRANDS], np.int64), entry[_STATES])
        _copy(wanted, place * each, entry[_WANTED], first, each)
        _copy(options, place * each * compared, entry[_OPTIONS], first * compared, each * compared)
        for offset in range(each):
            state = place * each + offset
            strand += offset == 0 or own[first + offset] != own[first + offset - 1]
            weights[state], strands[state] = lesson_weights[lesson], strand
            for option in range(state * compared, (state + 1) * compared):
                options[option, 0] = state
            for sort, width in enumerate(widths):
                counts[sort, state] = entry[_COUNTS + sort]
                size += entry[_COUNTS + sort] * width

    rows, filled = np.empty(size, np.float32), 0
    passed = np.zeros(len(lessons), np.int64)  # in each lesson, by the sorts before
    for sort, width in enumerate(widths):
        for place, lesson in enumerate(lessons):
            entry = entries[lesson]
            length = entry[_COUNTS + sort] * width
            _copy(rows, filled, entry[_ROWS], passed[place] + firsts[place] * length, each * length)
            filled += each * length
            passed[place] += entry[_STATES] * length
    return Inputs(rows, counts, options), (wanted, weights, strands)


@kernel
def _copy(target: Reals | Positions, at: int, address: int, first: int, count: int) -> None:
    """Rows of an array like `target`, which is at `address`."""
    step = target.strides[0]
    copy_bytes(int(target.ctypes.data) + at * step, address + first * step, count * step)


@kernel
def slopes_of(outputs: Reals, targets: Targets) -> Reals:
    """Of the critic's loss, where a state has one output, and else of the chooser's."""
    wanted, weights, strands = targets
    if len(outputs) == len(wanted):
        return _value_slopes(outputs, wanted, weights, strands)
    return _ranking_slopes(outputs, wanted, weights)


@kernel
def _value_slopes(outputs: Reals, wanted: Reals, weights: Reals, strands: Positions) -> Reals:
    """Of the squared error. What a strand's errors share changes few choices, and counts less."""
    errors, sums, sizes = np.empty_like(outputs), np.zeros(len(strands)), np.zeros(len(strands))
    for state, strand in enumerate(strands):
        errors[state] = (outputs[state] - wanted[state, 0]) * weights[state]
        sums[strand] += errors[state]
        sizes[strand] += 1
    for state, strand in enumerate(strands):
        errors[state] -= (1 - _SHARED_ERROR) * sums[strand] / sizes[strand]
    return errors


@kernel
def _ranking_slopes(scores: Reals, wanted: Reals, weights: Reals) -> Reals:
    """Of a logistic loss on each pair of options, which weighs as much as its difference in worth.

    Noise then cancels, and the best scores order the options by their expected worth, whatever the
    scale of rewards.
    """
    slopes, compared = np.zeros_like(scores), len(scores) // len(wanted)
    for state, weight in enumerate(weights):
        for pair, gain in enumerate(wanted[state]):
            if gain:
                winner = state * compared + pair // compared
                loser = state * compared + pair % compared
                upset = weight * gain * 2 / (1 + np.exp(scores[winner] - scores[loser]))
                slopes[winner] -= upset
                slopes[loser] += upset
    return slopes
