"""What a second thread adds to `evaluate`: wall time, best of nine, on two idle cores.

Run: python benchmarks/threads.py RUN, where RUN is a policy for sysadmin.
"""

import sys

import relplan
from relplan.mdp.rollouts import RandomPolicy, measure


def compare(name, policy, mdp, episodes):
    runs = [[measure(policy, mdp, episodes, threads=n) for n in (1, 2)] for _ in range(9)]
    assert len({run.returns.tobytes() for pair in runs for run in pair}) == 1
    one, two = (min(run.seconds for run in column) for column in zip(*runs, strict=True))
    print(f"| {name} | {episodes:,} | {one:.3f} | {two:.3f} | {one / two:.2f}x |", flush=True)


def main(run):
    print("| policy | episodes | one thread, s | two, s | gain |\n|---|---|---|---|---|")
    sysadmin, wildfire = relplan.load("sysadmin", 10), relplan.load("wildfire", 10)
    compare("random, SysAdmin 10", RandomPolicy(), sysadmin, 100_000)
    compare("random, Wildfire 10", RandomPolicy(), wildfire, 100_000)
    compare("learned, SysAdmin 10", relplan.load_policy(run), sysadmin, 1000)


if __name__ == "__main__":
    main(*sys.argv[1:])
