"""A hash of what each term denotes on sample states."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relplan.diagnostics import RelplanError
from relplan.dl.evaluator import Machine
from relplan.dl.interpretation import Interpretation
from relplan.dl.machine import LANES
from relplan.dl.program import Assembler, Content, Listing
from relplan.dl.role_kernels import Positions, Values, Words
from relplan.dl.syntax import Closure, Term
from relplan.kernels.cache import kernel
from relplan.kernels.random import mix
from relplan.mdp.interface import Indices, States
from relplan.mdp.structure import Structure

# States of one instance, and perhaps the choices [any number, batch] already made in each.
Sample = tuple[Structure, States] | tuple[Structure, States, Indices]
_BITS, _ROLE = int(Content.BITS), int(Content.ROLE)
_WIDEST_CLOSURE = 1000  # elements
# Terms times elements in one run, which keeps the numbers' registers near 30 MB.
_RUN_CELLS = 2**17


class Fingerprints(NamedTuple):
    """A number that is always 0 or 1 has the hash of that concept. A role varies unless empty."""

    hashes: list[int]
    varies: list[bool]


class Fingerprinter:
    def __init__(self, samples: Sequence[Sample]) -> None:
        if not any(len(sample[1]) for sample in samples):
            raise RelplanError("features need at least one sample state")
        if any(sample[0].vocabulary != samples[0][0].vocabulary for sample in samples):
            raise RelplanError("the sample states are not all of one domain")
        self._samples = [(Interpretation(sample[0]), sample) for sample in samples]
        self.language = self._samples[0][0].language
        self._widths = {
            sort: max(interpretation.size(sort) for interpretation, _ in self._samples)
            for sort in self.language.sorts.all
        }

    def __call__(self, terms: Sequence[Term]) -> Fingerprints:
        result, start, cells = Fingerprints([], []), 0, 0
        for end, term in enumerate(terms, 1):
            cells += self._widths.get(term.sort or (term.operands or [term])[0].sort, 1)
            if cells >= _RUN_CELLS or end == len(terms):
                hashes, varies = self._run(terms[start:end])
                result.hashes.extend(hashes)
                result.varies.extend(varies)
                start, cells = end, 0
        return result

    def _run(self, terms: Sequence[Term]) -> Fingerprints:
        assembler = Assembler(self.language)
        registers, salts = np.array([self._register(assembler, term) for term in terms]).T.copy()
        listing = Listing(assembler)
        hashes = salts.astype(np.uint64)
        lowest, highest = (np.full(len(terms), end, np.float32) for end in (np.inf, -np.inf))
        for interpretation, (_, states, *chosen) in self._samples:
            machine = Machine(listing, interpretation)
            places = listing.contents, machine.offsets, machine.sizes
            for first in range(0, len(states), LANES):
                lanes = np.s_[:, first : first + LANES]
                choices = chosen[0][lanes] if chosen else None
                memory = machine.run(states.flags[lanes], states.numbers[lanes], choices)
                arguments = registers, *places, *memory, hashes, lowest, highest
                _absorb(*arguments)
        return Fingerprints(hashes.tolist(), (lowest < highest).tolist())

    def _register(self, assembler: Assembler, term: Term) -> tuple[int, int]:
        """And the hash to start from. A large closure has too many pairs, and goes by its step."""
        if isinstance(term, Closure) and self._widths[term.sort] > _WIDEST_CLOSURE:
            return assembler.register(term.role), ord(term.operator)
        return assembler.register(term), 0


@kernel
def _absorb(
    registers: Words,
    contents: Words,
    offsets: Words,
    sizes: Words,
    bits: Words,
    values: Values,
    starts: Positions,
    targets: Positions,
    words: Words,
    hashes: NDArray[np.uint64],
    lowest: Values,
    highest: Values,
) -> None:
    """Fold the registers of one run into each term's hash and range of values."""
    lanes = values.shape[1]
    live = ~(-2 << (lanes - 1))
    patterns = values.view(np.uint32)
    weights = np.empty(lanes, np.uint32)
    for lane in range(lanes):
        weights[lane] = mix(np.uint64(0), lane) | np.uint64(1)
    for term in range(len(registers)):
        register = registers[term]
        at, digest = offsets[register], hashes[term]
        low, high = lowest[term], highest[term]
        for x in range(sizes[register]):
            word = rest = 0
            if contents[register] == _ROLE:
                # A sum, because a row's edges are in no order.
                for edge in range(starts[at + x], starts[at + x + 1]):
                    if words[edge] & live:
                        key = mix(np.uint64(0), np.int64(targets[edge]))  # type: ignore[arg-type]
                        rest += np.int64(mix(key, words[edge] & live))  # type: ignore[assignment]
                        low, high = np.float32(0), np.float32(1)
            elif contents[register] == _BITS:
                word = bits[at + x] & live
                low, high = min(low, np.float32(word == live)), max(high, np.float32(word != 0))
            else:
                differs, value = False, values[at + x, 0]
                for lane in range(lanes):
                    is_one = values[at + x, lane] == 1
                    word |= np.int64(is_one) << lane  # type: ignore[assignment]
                    rest += 0 if is_one else np.int64(patterns[at + x, lane]) * weights[lane]
                    differs |= values[at + x, lane] != value
                low, high = np.float32(-np.inf) if differs else min(low, value), max(high, value)
            digest = mix(mix(digest, word), rest)
        hashes[term], lowest[term], highest[term] = digest, low, high
