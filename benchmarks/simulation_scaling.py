"""How loading and stepping grow with the true facts, and what a second thread adds.

    python benchmarks/simulation_scaling.py

Each row sets a generated instance against one with about ten times its facts. Loading is from the
file to the first random step, with kernels compiled; its memory is the peak that Python and numpy
allocate. Stepping is of 256 episodes, random actions included. These are in processor time. The
gain from threads is in wall time, and needs two idle cores.
"""

import tempfile
import time
import timeit
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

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


def best(task, timer=time.process_time):
    return min(timeit.repeat(task, timer=timer, repeat=3, number=1))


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


def gain_from_threads():
    mdp = run(load("wildfire", 10), 1, 1)

    def four_batches(threads):
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: run(mdp, 8192, 40), range(4)))

    one, two = (best(lambda n=n: four_batches(n), time.perf_counter) for n in (1, 2))
    return one / two


def main():
    print("| domain | facts | loading, ms | memory, MB | a step, ms |\n|---|---|---|---|---|")
    for domain, sizes in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            small, large = (measure(domain, size, folder) for size in sizes)
        cells = (f"{a:.3g} to {b:.4g} ({b / a:.1f}x)" for a, b in zip(small, large, strict=True))
        print(f"| {domain} | {' | '.join(cells)} |", flush=True)
    print(f"two threads against one: {gain_from_threads():.2f}x")


if __name__ == "__main__":
    main()
