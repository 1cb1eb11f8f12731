"""Processor seconds of whole commands, from start to exit, each in a new process.

    python benchmarks/first_step.py [DOMAIN:INSTANCE ...]

The kernel cache starts empty. The first problem also pays for the kernels that all domains share.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

PROBLEMS = [
    "SysAdmin_MDP_ippc2011:10",
    "Wildfire_MDP_ippc2014:10",
    "Traffic_MDP_ippc2014:10",
    "Manufacturer_ippc2018:20",
    "ChromaticDice_ippc2018:20",
    "Reservoir_ippc2023:1",
    "RecSim_ippc2023:5",
]


def spent():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(*arguments):
    before = spent()
    program = Path(sys.executable).with_name("relplan")
    subprocess.run([program, *arguments], check=True, capture_output=True)
    return f"{spent() - before:.2f}"


def main():
    print("| problem | `check` | first step, never seen | cached |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["RELPLAN_CACHE"] = cache
        for problem in sys.argv[1:] or PROBLEMS:
            names = problem.rsplit(":", 1)
            step = "simulate", *names, "--horizon", "1"
            cells = problem, seconds("check", *names), seconds(*step), seconds(*step)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
