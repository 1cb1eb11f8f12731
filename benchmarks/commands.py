"""Processor seconds and peak memory of every command but `train` and `experiment`.

    python benchmarks/commands.py RUNS [WORD ...]

RUNS has a trained run, named after its domain, for each of sysadmin, wildfire, gripper, blocksworld
and miconic. WORDs pick rows. Each row runs twice, in new processes. The kernel cache starts empty,
so a first run compiles whatever the rows above it did not need.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# A file such as `sysadmin-500.rddl` is generated at that size. `OUT` is a new path.
COMMANDS = """
new OUT
check sysadmin 1
check EarthObservation_ippc2018 1-20
check sysadmin sysadmin-20000.rddl
check visitall visitall-10000.pddl
fmt --check sysadmin-500.rddl
fmt --check sysadmin-20000.rddl
simulate sysadmin 1
simulate Manufacturer_ippc2018 20
simulate sysadmin sysadmin-20000.rddl
generate sysadmin --sizes 10 --out OUT
generate sysadmin --sizes 20000 --out OUT
generate AcademicAdvising_ippc2018 --like 1-4 --sizes 3000 --out OUT
generate blocksworld --like blocksworld-100.pddl --sizes 300 --out OUT
evaluate sysadmin 1 --policy random
evaluate ChromaticDice_ippc2018 20 --policy random
evaluate visitall visitall-10000.pddl --policy random --horizon 500
evaluate sysadmin 10 --policy runs/sysadmin
evaluate wildfire wildfire-20x18.rddl --policy runs/wildfire
solve sysadmin 1
solve wildfire 1
features sysadmin 1
features EarthObservation_ippc2018 20
features wildfire wildfire-20x18.rddl -k 7 --limit 50000
features blocksworld blocksworld-100.pddl
plan gripper gripper-20.pddl --policy runs/gripper
plan gripper gripper-1000.pddl --policy runs/gripper
plan blocksworld blocksworld-100.pddl --policy runs/blocksworld
plan miconic miconic-200.pddl --policy runs/miconic
explain runs/sysadmin
explain runs/sysadmin sysadmin-5000.rddl
explain runs/sysadmin sysadmin-5000.rddl --step 8
explain runs/sysadmin --rules --out OUT
report runs/sysadmin --out OUT
report runs/wildfire wildfire-20x18.rddl --out OUT
modules two-rooms
modules four-rooms --out OUT
modules sysadmin 1 2
"""
# What only Python offers. The other public functions are what the commands call.
CALLS = {
    "`make_env`, `flattened`: 1,000 steps of sysadmin-500.rddl": """
env = relplan.flattened(relplan.make_env("sysadmin", "sysadmin-500.rddl", horizon=1000))
env.reset(seed=0)
for _ in range(1000):
    env.step(env.action_space.sample())
""",
    "`make_vec`: 100 steps of 256 episodes of Manufacturer 20, with illegal actions": """
env = relplan.make_vec("Manufacturer_ippc2018", 20, 256)
env.reset(seed=0)
env.action_space.seed(0)
action = env.action_space.sample()
for _ in range(100):
    env.step(action)
""",
    "`read_problem`, `print_instance`: sysadmin-20000.rddl": """
relplan.print_instance(relplan.read_problem("sysadmin", "sysadmin-20000.rddl").instance)
""",
    "`feature_value`: a closure in sysadmin-20000.rddl": """
relplan.feature_value("exists CONNECTED+ . running", "sysadmin", "sysadmin-20000.rddl")
""",
}
PROGRAM = str(Path(sys.executable).with_name("relplan"))


def measured(arguments):
    """Seconds and MB."""
    shutil.rmtree("scratch", ignore_errors=True)
    Path("scratch").mkdir()
    arguments = ["scratch/out" if word == "OUT" else word for word in arguments]
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        if child.returncode and not ("--check" in arguments and child.returncode == 1):
            sys.exit(f"{shlex.join(arguments)} failed:\n{log.read()}")
    return f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss / 1024:.0f}"


def write_instances(text):
    for name, domain, size in set(re.findall(r"((\w+)-(\w+)\.[rp]ddl)", text)):
        measured([PROGRAM, "generate", domain, "--sizes", size, "--out", "OUT"])
        (file,) = Path("scratch/out").glob("size*")
        file.rename(name)


def rows(words):
    found = {f"`{line}`": [PROGRAM, *line.split()] for line in COMMANDS.strip().splitlines()}
    found |= {name: [sys.executable, "-c", f"import relplan{code}"] for name, code in CALLS.items()}
    return {name: row for name, row in found.items() if not words or any(w in name for w in words)}


def main(runs, *words):
    runs, chosen = Path(runs).resolve(), rows(words)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("runs").symlink_to(runs)
        write_instances(" ".join(chosen))
        os.environ["RELPLAN_CACHE"] = str(Path(folder, "cache"))
        print("| command | first, s | MB | again, s | MB |\n|---|---|---|---|---|")
        for name, arguments in chosen.items():
            print(
                f"| {' | '.join((name, *measured(arguments), *measured(arguments)))} |", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
