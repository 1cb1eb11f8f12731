"""General plans for the bundled PDDL domains, beside pyperplan's greedy search with FF.

Needs pyperplan, unless `--peer-instances 0`.

    python benchmarks/planning.py                    # train by default on all six, then plan
    python benchmarks/planning.py --runs runs        # use runs/DOMAIN; train those that are missing
    python benchmarks/planning.py gripper spanner:80 # some domains, one with its own large size

Large instances are fresh, and ten times the largest size trained on (30 blocks in Blocksworld).
Times are processor seconds from files to plan, with kernels compiled, as medians over the first
`--peer-instances` instances where there is a peer. Plan lengths are set against the exact optimum
on small instances. unified-planning validates the small plans and the first of the large ones.
"""

import argparse
import signal
import statistics
import tempfile
import time
from pathlib import Path

from unified_planning.engines import SequentialPlanValidator
from unified_planning.io import PDDLReader

from relplan.domains.catalog import domain_path
from relplan.generators.files import generate
from relplan.grl.plans import plan
from relplan.grl.runs import load_policy
from relplan.grl.training import train
from relplan.mdp.optimum import solve
from relplan.problems.relational import load

# Sizes that can be solved exactly in about a second.
SMALL = {"gripper": 5, "blocksworld": 6, "miconic": 5, "visitall": 12, "spanner": 4, "delivery": 3}
LARGE = {"blocksworld": 30}
SMALL_INSTANCES = 10
# Training draws no instance with a seed this high.
FRESH_SEED = 2**40
HEADER = (
    "| domain | training s | trained up to | large size | solved | with no backtracking | s "
    "| pyperplan solved | pyperplan s | length / pyperplan's | small solved | length / optimum |"
)


def policy_for(domain, runs, seed):
    folder = runs and runs / domain
    if folder and folder.exists():
        return load_policy(folder)
    return train(domain, out=folder, seed=seed)


def fresh(domain, size, count, folder):
    return generate(domain, [size], out=folder, count=count, seed=FRESH_SEED, force=True).files


def our_plan(policy, domain, path):
    started = time.process_time()
    found = plan(policy, load(domain, path))
    return found, time.process_time() - started


def peer_plan(domain, path, limit):
    """The plan's length, or None, and the time taken."""
    from pyperplan.planner import HEURISTICS, SEARCHES, search_plan

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    started = time.process_time()
    try:
        signal.setitimer(signal.ITIMER_PROF, limit)
        steps = search_plan(domain_path(domain), path, SEARCHES["gbf"], HEURISTICS["hff"])
        signal.setitimer(signal.ITIMER_PROF, 0)
    except TimeoutError:
        steps = None
    return steps and len(steps), time.process_time() - started


def validate(domain, path, found):
    reader = PDDLReader()
    problem = reader.parse_problem(str(domain_path(domain)), str(path))
    steps = reader.parse_plan_string(problem, found.text())
    if SequentialPlanValidator().validate(problem, steps).status.name != "VALID":
        raise SystemExit(f"the plan for {found.instance} is not valid")


def on_small(policy, domain, folder):
    ratios = []
    for path in fresh(domain, SMALL[domain], SMALL_INSTANCES, folder):
        if (found := our_plan(policy, domain, path)[0]).solved:
            validate(domain, path, found)
            ratios.append(found.cost / -solve(load(domain, path)).value)
    summary = f"{statistics.mean(ratios):.2f} (worst {max(ratios):.2f})" if ratios else ""
    return f"{len(ratios)}/{SMALL_INSTANCES}", summary


def on_large(policy, domain, paths, options):
    plans, seconds = zip(*(our_plan(policy, domain, path) for path in paths), strict=True)
    solved = [(path, found) for path, found in zip(paths, plans, strict=True) if found.solved]
    for path, found in solved[: options.validate]:
        validate(domain, path, found)
    direct = sum(not found.backtracks for _, found in solved)
    median = statistics.median(seconds[: options.peer_instances or None])
    ours = f"{len(solved)}/{len(paths)}", direct, f"{median:.2f}"
    if not options.peer_instances:
        return *ours, "", "", ""
    peers = [peer_plan(domain, p, options.peer_seconds) for p in paths[: options.peer_instances]]
    lengths, seconds = zip(*peers, strict=True)
    ratios = [len(a.actions) / b for a, b in zip(plans, lengths, strict=False) if a.solved and b]
    median = statistics.median(seconds)
    return (
        *ours,
        f"{sum(map(bool, lengths))}/{len(peers)}",
        f"{median:.2f}" if any(lengths) else f"over {options.peer_seconds:g}",
        f"{statistics.mean(ratios):.2f}" if ratios else "",
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("domains", nargs="*", default=list(SMALL), metavar="DOMAIN[:SIZE]")
    parser.add_argument("--runs", type=Path, help="a folder with a run folder for each domain")
    parser.add_argument("--seed", type=int, default=0, help="of training")
    parser.add_argument("--instances", type=int, default=50)
    parser.add_argument("--validate", type=int, default=2, help="how many large plans")
    parser.add_argument("--peer-instances", type=int, default=5)
    parser.add_argument("--peer-seconds", type=float, default=10, help="for each instance")
    options = parser.parse_args()
    print(HEADER, "|---" * (HEADER.count("|") - 1) + "|", sep="\n")
    for argument in options.domains:
        domain, _, given = argument.partition(":")
        policy = policy_for(domain, options.runs, options.seed)
        trained = max(int(stage.size.split("x")[0]) for stage in policy.history.stages)
        size = int(given or LARGE.get(domain, 10 * trained))
        with tempfile.TemporaryDirectory() as folder:
            small = on_small(policy, domain, folder)
            paths = fresh(domain, size, options.instances, folder)
            large = on_large(policy, domain, paths, options)
        cells = domain, f"{policy.history.seconds:.0f}", trained, size, *large, *small
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
