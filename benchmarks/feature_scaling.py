"""How evaluating features grows with the objects, in processor time.

Run: python benchmarks/feature_scaling.py

Sixty terms spread over the pool are evaluated on a generated instance, and on one with ten times
its objects. The last column only fills a new array as large as the result, which bounds what any
evaluator can do once the result outgrows the processor's caches.
"""

import itertools
import tempfile
import time
import timeit

import numpy as np

import relplan
from relplan.dl.evaluator import Evaluator
from relplan.dl.sampling import sample_states

TERMS = 60
SIZES = {"sysadmin": ("50x3", "500x3"), "game-of-life": ("10x10", "25x40")}
BATCHES = 1, 64, 1024


def seconds(work, calls):
    return min(timeit.repeat(work, timer=time.process_time, repeat=7, number=calls)) / calls


def measure(terms, mdp, batch):
    evaluator, states = Evaluator(terms, mdp.structure), sample_states(mdp, max(BATCHES))
    # On one batch repeated, the processor learns a small instance's branches by heart.
    batches = itertools.cycle(map(states.take, np.arange(len(states)).reshape(-1, batch)))
    cells = sum(values.size for values in evaluator(next(batches)).values())
    calls = len(states) // batch if batch > 1 else 200
    return (
        1e3 * seconds(lambda: evaluator(next(batches)), calls),
        4 * cells / 1e6,
        1e3 * seconds(lambda: np.ones(cells, np.float32), calls),
    )


def main():
    print("| domain | batch | a call, ms | result, MB | filling it, ms |\n|---|---|---|---|---|")
    for domain, sizes in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            files = relplan.generate(domain, ",".join(sizes), out=folder).files
            mdps = [relplan.load(domain, file) for file in files]
        pool = [term for term in relplan.features(mdps[0]) if term.sort]
        terms = pool[:: len(pool) // TERMS][:TERMS]
        for batch in BATCHES:
            pairs = zip(*(measure(terms, mdp, batch) for mdp in mdps), strict=True)
            cells = (f"{a:.3g} to {b:.3g} ({b / a:.1f}x)" for a, b in pairs)
            print(f"| {domain} | {batch:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
