"""Concepts that foretell a fluent's next value, fitted to steps of the simulator.

What matters for a choice is often what will hold after the step, and growth is slow to find that.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from relplan.dl.evaluator import Evaluator
from relplan.dl.pool import Pool
from relplan.dl.program import Program
from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import Atom, Basis, Combination, Concept, Connective
from relplan.grl.policy import Reals
from relplan.mdp.interface import States
from relplan.problems.relational import RelationalMDP

_PART_COMPLEXITY, _PARTS, _BEAM = 3, 3, 30
_ROWS = 1500  # elements, from each problem
_WORTH_A_PART = 0.8  # times the errors without it


def forecasts(walks: Sequence[tuple[RelationalMDP, States]], pool: Pool) -> Iterator[Concept]:
    """One for each fluent on objects that a short formula foretells better than its own value."""
    simple = [t for t in pool if isinstance(t, Concept) and t.complexity <= _PART_COMPLEXITY]
    program = Program(simple, walks[0][0].structure.vocabulary)
    steps = []
    for mdp, states in walks:
        evaluator, after = Evaluator(program, mdp.structure), states.copy()
        mdp.step(after, mdp.random_actions(after), False)
        steps.append((evaluator(states), evaluator(after)))
    for sort in program.language.sorts.all:
        parts = [term for term in simple if term.sort == sort]
        if parts and sort != GLOBAL:
            now, then = (np.hstack([_rows(s[side][sort]) for s in steps]) for side in (0, 1))
            for index, part in enumerate(parts):
                if isinstance(part, Atom) and part.origin.basis is Basis.FLUENT and not part.static:
                    found = _fitted(parts, now, then[index], index)
                    if found != part:
                        yield found


def _rows(values: Reals) -> Reals:
    flat = values.reshape(len(values), -1)
    return flat[:, np.random.default_rng(0).permutation(flat.shape[1])[:_ROWS]]


def _fitted(parts: Sequence[Concept], values: Reals, wanted: Reals, own: int) -> Concept:
    """A beam search over chains of `parts`, each joined to the chain so far."""
    costs = 1 - 2 * wanted  # what saying true adds to the errors
    singles = values @ costs
    best, least = parts[own], singles[own] + wanted.sum()
    kept = np.argsort(singles, kind="stable")[:_BEAM]
    chains, rows = [parts[index] for index in kept], values[kept]
    for length in range(1, _PARTS + 1):
        errors = rows @ costs
        if errors[0] + wanted.sum() < _WORTH_A_PART * least:
            best, least = chains[0], errors[0] + wanted.sum()
        if length == _PARTS:
            break
        both = (rows * costs) @ values.T
        joined = np.stack([both, errors[:, None] + singles - both, errors[:, None] - both])
        # Chains with the same errors are nearly always the same concept.
        firsts = np.unique(joined, return_index=True)[1][:_BEAM]
        kinds, old, new = np.unravel_index(firsts, joined.shape)
        chains = [
            Combination(get_args(Connective)[kind], chains[i], parts[j])
            for kind, i, j in zip(kinds, old, new, strict=True)
        ]
        left, right = rows[old], values[new]
        options = np.stack([left * right, np.maximum(left, right), left * (1 - right)])
        rows = options[kinds, np.arange(len(kinds))]
    return best
