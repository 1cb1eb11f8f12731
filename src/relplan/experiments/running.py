"""Running an experiment, by one code path on local processes and on a cluster."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import as_completed
from pathlib import Path

from relplan.diagnostics import RelplanError, check_whole
from relplan.experiments.files import write_results
from relplan.experiments.reading import read_experiment
from relplan.experiments.results import Experiment, collect
from relplan.experiments.work import kept, perform
from relplan.experiments.workers import LocalWorkers, cluster_workers
from relplan.store import write_atomically

# Marks a folder as one whose result files may be replaced.
_MARKER = ".relplan-experiment"


def experiment(
    file: str | Path,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: Callable[[float, str], None] | None = None,
) -> Experiment:
    """Do what is not yet done of the file's runs, and write the results to `out`.

    `out` is `runs/NAME` for NAME.toml unless given. Runs that fail are listed in `failures`.
    """
    if jobs is not None and scheduler is not None:
        raise RelplanError("give a number of jobs or a scheduler, not both")
    if jobs is not None:
        check_whole("jobs", jobs)
    runs = read_experiment(file)
    folder = _claim(Path("runs", Path(file).stem) if out is None else Path(out))
    outcomes = [kept(run, folder) for run in runs]
    waiting = [index for index, run in enumerate(runs) if not outcomes[index].covers(run)]
    report = report or (lambda done, status: None)
    done = len(runs) - len(waiting)
    report(done / len(runs), f"{done} of {len(runs)} runs were done before")
    try:
        if waiting:
            jobs = jobs or max(1, (os.cpu_count() or 1) // runs[0].threads)
            with LocalWorkers(jobs) if scheduler is None else cluster_workers(scheduler) as workers:
                futures = {workers.submit(perform, runs[i], folder.resolve()): i for i in waiting}
                for future in as_completed(futures):
                    index, done = futures[future], done + 1
                    try:
                        outcomes[index] = future.result()
                    except Exception as error:
                        outcomes[index].errors.append(f"the run was given up\n{error}")
                    report(done / len(runs), f"{done} of {len(runs)}: {runs[index]}")
    finally:
        found = collect(folder, zip(runs, outcomes, strict=True))
        write_results(found)
    return found


def _claim(folder: Path) -> Path:
    if not (folder / _MARKER).exists():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            hint = "choose another folder with --out (out= in Python)"
            raise RelplanError(f"{folder} already exists, and is not an experiment's", hint=hint)
        write_atomically(folder / _MARKER, "")
    return folder
