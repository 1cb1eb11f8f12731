"""Training on one core and on two, and where its time goes.

    python benchmarks/training.py [DOMAIN ...] [--work MILLIONS]

Each run is a fresh process, with compiled kernels. Run it on an idle machine.
"""

import argparse
import pstats
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from cProfile import Profile

import relplan

# The functions that each part of the loop is, by file and name.
PARTS = {
    "new instances": [("practice.py", "_episodes")],
    "playing": [("experience.py", "play")],
    "fitting": [
        ("fitting.py", "fitted"),
        ("lessons.py", "value_lesson"),
        ("lessons.py", "ranking_lesson"),
    ],
    "selecting features": [("school.py", "end")],
    "trials": [("school.py", "trial")],
}


def train(domain, threads, work):
    relplan.train(domain, threads=threads, settings={"work": work, "phases": max(1, work // 2)})


def timed(*job):
    """Seconds, and the peak megabytes of both processes."""
    started = time.perf_counter()
    train(*job)
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return time.perf_counter() - started, sum(resource.getrusage(w).ru_maxrss for w in whose) / 1e3


def shares(*job):
    with Profile() as profile:
        train(*job)
    found = pstats.Stats(profile)
    times = {
        (path.rpartition("/")[2], name): row[3] for (path, _, name), row in found.stats.items()
    }
    return [sum(times[each] for each in part) / found.total_tt for part in PARTS.values()]


def afresh(function, *arguments):
    with ProcessPoolExecutor(1) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("domains", nargs="*", default=["game-of-life", "delivery"])
    parser.add_argument("--work", type=int, default=50, help="50 is the default budget")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    columns = "domain", "one core, s", "two cores, s", "gain", "MB on two", *PARTS
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for domain in options.domains:
        afresh(train, domain, 1, 2)
        parts = afresh(shares, domain, 1, min(options.work, 10))  # Profiling is slow.
        runs = [
            [afresh(timed, domain, n, options.work) for n in (1, 2)] for _ in range(options.repeats)
        ]
        one, two = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
        cells = f"{one:.0f} | {two:.0f} | {one / two:.2f}x | {runs[-1][1][1]:.0f}"
        print(f"| {domain} | {cells} | {' | '.join(f'{part:.0%}' for part in parts)} |", flush=True)


if __name__ == "__main__":
    main()
