"""How much of a network's gain its distilled rules keep on competition instances 5 to 10.

    python benchmarks/rules.py RUN... [--seed N] [--times]

Rules are fitted and selected on generated instances alone. The floor is the better of doing nothing
and acting at random. Times are process CPU time; `--times` adds whole commands, with start-up.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from relplan.explain.grounds import Grounds, learned
from relplan.explain.rules.distillation import MOST_RULES
from relplan.explain.rules.search import search
from relplan.mdp.rollouts import NoopPolicy, RandomPolicy, measure

TEST_INSTANCES = "5-10"
EPISODES = 200


def kept(run, seed):
    policy = learned(run)
    started = time.process_time()
    rules = search(Grounds(policy, seed=seed), MOST_RULES)
    print(
        f"{run}: distilled in {time.process_time() - started:.1f} s", *rules.sentences(), sep="\n  "
    )
    print(f"  {'instance':32} {'rules':>9} {'network':>9} {'floor':>9}")
    rows = []
    for mdp in Grounds(policy, TEST_INSTANCES).given:
        players = rules, policy, NoopPolicy(), RandomPolicy()
        own, network, *others = (measure(player, mdp, EPISODES).mean for player in players)
        rows.append((own, network, max(others)))
        print(f"  {mdp.name:32}", *(f"{mean:9.1f}" for mean in rows[-1]))
    own, network, floor = np.mean(rows, axis=0)
    print(f"  {'mean':32} {own:9.1f} {network:9.1f} {floor:9.1f}")
    share = f"{(own - floor) / (network - floor):.0%}" if network > floor else "no gain to keep"
    print(f"  rules: {len(rules)}, kept: {share}")


def times(run):
    program = Path(sys.executable).with_name("relplan")
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "explain": ["explain", run],
            "explain --rules --json": ["explain", run, "--rules", "--json", "--out", f"{folder}/r"],
            "report": ["report", run, "--out", f"{folder}/report.html"],
        }
        for name, arguments in commands.items():
            before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.time()
            subprocess.run([program, *arguments], check=True, capture_output=True)
            used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            print(f"  {name}: {used:.1f} s of CPU, {time.time() - started:.1f} s on the clock")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--times", action="store_true")
    options = parser.parse_args()
    for folder in options.runs:
        kept(folder, options.seed)
        if options.times:
            times(folder)
