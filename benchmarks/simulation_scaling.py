"""How loading and stepping grow with the true facts.

    python benchmarks/simulation_scaling.py

Each row sets a generated instance against one with about ten times its facts. Loading is from the
file to the first random step, with kernels compiled; its memory is the peak that Python and numpy
allocate. Stepping is of 256 episodes, random actions included. These are in processor time.
"""

import tempfile
import time
import timeit
import tracemalloc

from relplan.domains.catalog import domain_path
from relplan.generators.files import generate
from relplan.problems.reading import read_sources
from relplan.problems.relational import RelationalMDP, load
from relplan.store import read_source

SIZES = {
    "sysadmin": ("100x3", "1000x3"),
    "academic-advising": ("10x10x2", "10x100x2"),
    "game-of-life": ("10x10", "25x40"),
    "wildfire": ("10x10", "25x40"),
    "gripper": ("50", "500"),
    "visitall": ("100", "1000"),
    "blocksworld": ("10", "100"),
}


def run(mdp, batch, steps):
    states = mdp.reset(batch)
    for _ in range(steps):
        mdp.step(states, mdp.random_actions(states), check=False)
    return mdp


def best(task):
    return min(timeit.repeat(task, timer=time.process_time, repeat=3, number=1))


def measure(domain, size, folder):
    (made,) = generate(domain, size, out=folder, force=True).instances
    facts = len(made.problem.instance.non_fluents) + len(made.problem.instance.initial_state)
    mdp = run(load(domain, made.path), 1, 1)
    loading = best(lambda: run(load(domain, made.path), 1, 1))
    sources = read_source(domain_path(domain)), [read_source(made.path)]
    tracemalloc.start()
    run(RelationalMDP(read_sources(*sources).sound_problem()), 1, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return facts, 1e3 * loading, peak / 1e6, 1e3 * best(lambda: run(mdp, 256, 10)) / 10


def main():
    print("| domain | facts | loading, ms | memory, MB | a step, ms |\n|---|---|---|---|---|")
    for domain, sizes in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            small, large = (measure(domain, size, folder) for size in sizes)
        cells = (f"{a:.3g} to {b:.4g} ({b / a:.1f}x)" for a, b in zip(small, large, strict=True))
        print(f"| {domain} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
