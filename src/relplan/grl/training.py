"""Training by any method: the job, its checkpoints, and its run folder."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
from threadpoolctl import threadpool_limits

from relplan.diagnostics import RelplanError, check_whole, did_you_mean
from relplan.dl.parser import parse_feature, read_features
from relplan.dl.syntax import Feature
from relplan.generators.curriculum import instance_source, parse_sizes
from relplan.generators.files import instance_text
from relplan.generators.functions import Generator
from relplan.generators.source import InstanceSource, Size, show_size
from relplan.grl.history import History
from relplan.grl.learner import Job, Learner
from relplan.grl.policy import POLICY_FILE, LearnedPolicy, Provenance, refuse_unlearnable
from relplan.grl.runs import CHECKPOINT_FILE, METHODS, load_policy
from relplan.mdp.structure import Vocabulary, vocabulary_of
from relplan.problems.reading import InstanceName, read_domain
from relplan.store import load_record, refuse_overwrite, save_record

_CHECKPOINT_VERSION = 1
# Training draws its instances with seeds below this one.
_SHOWN_SEED = 2**32


def train(
    domain: str | Path,
    examples: Iterable[InstanceName] | InstanceName | None = (),
    *,
    out: str | Path | None = None,
    method: str = "default",
    seed: int = 0,
    sizes: str | Iterable[int | Size] | None = None,
    generator: str | Generator | None = None,
    features: str | Path | Iterable[str | Feature] = (),
    steps: int | None = None,
    seconds: float | None = None,
    resume: bool = False,
    force: bool = False,
    threads: int | None = None,
    settings: Mapping[str, Any] | None = None,
    report: Callable[[float, str], None] | None = None,
) -> LearnedPolicy:
    """Leapfrog through a curriculum, from a generator or derived from `examples`.

    With `out`, a usable policy and a checkpoint are written there every few seconds. `features` is
    a file of features, or the features themselves. `report` is told the progress. The default
    method uses two cores, unless `threads` is 1.
    """
    _check_options(method, seed, steps, seconds, threads)
    if out is None and resume:
        raise RelplanError("resuming needs the run folder, `out`")
    if out is not None and not (resume and _is_run_folder(Path(out))):
        refuse_overwrite(out, force)
    refuse_unlearnable(read_domain(domain))
    source = instance_source(domain, examples, generator)
    vocabulary = vocabulary_of(source.domain)
    job = Job(
        source,
        vocabulary,
        seed,
        _sizes(source, sizes),
        steps,
        seconds,
        _features(features, vocabulary),
        threads or numba.config.NUMBA_NUM_THREADS,
        settings or {},
    )
    provenance = _provenance(job)
    identity = _identity(method, job, provenance)

    stored = None
    if out is not None and resume:
        if Path(out, CHECKPOINT_FILE).exists():
            stored = load_record(Path(out, CHECKPOINT_FILE), "checkpoint", _CHECKPOINT_VERSION)
            _check_same_job(out, stored[0]["job"], identity)
            provenance.history = History.from_json(stored[0]["history"])
        elif Path(out, POLICY_FILE).exists():
            finished = load_policy(out)
            _check_same_job(out, finished.provenance.job, identity)
            return finished
    provenance.job = identity
    make: Callable[[Job, Provenance], Learner] = import_module(f"{METHODS[method]}.learner").LEARNER
    # Matrices this small gain nothing from threads, which would also change the rounding.
    with threadpool_limits(1), closing(make(job, provenance)) as learner:
        if stored is not None:
            learner.restore(stored[0]["learner"], stored[1])
        _run(learner, None if out is None else Path(out), report)
    return learner.policy()


def _run(learner: Learner, out: Path | None, report: Callable[[float, str], None] | None) -> None:
    history = learner.history
    while learner.progress < 1:
        started = time.perf_counter()
        learner.advance()
        history.seconds += time.perf_counter() - started
        if out is not None:
            # The checkpoint comes first and goes last, so a policy with none is a finished one.
            fields, arrays = learner.stored()
            saved = {"job": learner.provenance.job, "history": history.to_json(), "learner": fields}
            save_record(out / CHECKPOINT_FILE, "checkpoint", _CHECKPOINT_VERSION, saved, arrays)
            learner.policy().save(out, force=True)
        if report is not None and history.curve:
            latest = history.curve[-1]
            report(min(learner.progress, 1), f"size {latest.size}, return {latest.mean:.4g}")
    if out is not None:
        learner.policy().save(out, force=True)
        (out / CHECKPOINT_FILE).unlink(missing_ok=True)


def _check_options(
    method: str, seed: int, steps: int | None, seconds: float | None, threads: int | None
) -> None:
    if method not in METHODS:
        hint = did_you_mean(method, METHODS) or f"choose {' or '.join(METHODS)}"
        raise RelplanError(f"no method is called '{method}'", hint=hint)
    if seed < 0:
        raise RelplanError(f"a seed is a whole number from 0 up, not {seed}")
    if steps is not None and seconds is not None:
        raise RelplanError("give a budget in steps or in seconds, not both")
    for budget in (steps, seconds):
        if budget is not None and not 0 < budget < math.inf:
            raise RelplanError(f"a budget must be a number above 0, not {budget}")
    if threads is not None:
        check_whole("threads", threads)


def _is_run_folder(folder: Path) -> bool:
    """A kill before the first checkpoint may leave only the draft of one."""
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else None
    if names is None:
        return False
    drafts = all(name.startswith(f".{CHECKPOINT_FILE}.") for name in names)
    return drafts or CHECKPOINT_FILE in names or POLICY_FILE in names


def _sizes(
    source: InstanceSource, sizes: str | Iterable[int | Size] | None
) -> tuple[Size, ...] | None:
    if sizes is None:
        return None
    listed = parse_sizes(sizes) if isinstance(sizes, str) else sizes
    checked = tuple(size if isinstance(size, tuple) else (size,) for size in listed)
    if not checked:
        raise RelplanError("at least one size is needed")
    for size in checked:
        source.check_size(size)
    return checked


def _features(
    features: str | Path | Iterable[str | Feature], vocabulary: Vocabulary
) -> tuple[Feature, ...]:
    if isinstance(features, str | Path):
        return read_features(features, vocabulary)
    return tuple(dict.fromkeys(parse_feature(str(each), vocabulary) for each in features))


def _provenance(job: Job) -> Provenance:
    source = job.source
    assert source.domain.at is not None
    shown = {
        show_size(size): instance_text(source.draw(size, _SHOWN_SEED))
        for size in job.sizes or source.ladder()
    }
    history = History(notes=[source.note] if source.note else [])
    return Provenance(source.domain.at.source.text, shown, history)


def _identity(method: str, job: Job, provenance: Provenance) -> dict[str, str]:
    """What must be the same for one run to go on from another."""

    def digest(*texts: object) -> str:
        return hashlib.sha256(ascii(texts).encode()).hexdigest()[:12]

    return {
        "method": method,
        "seed": str(job.seed),
        "budget": f"{job.seconds} seconds" if job.seconds else f"{job.steps or 'default'} steps",
        "sizes": ",".join(map(show_size, job.sizes or ())) or "automatic",
        "domain": digest(job.source.domain),
        "instances": digest(provenance.instance_texts),
        "features": digest(*map(str, job.features)),
        "settings": digest(sorted(job.settings.items())),
    }


def _check_same_job(out: str | Path, stored: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    for name, value in wanted.items():
        if stored.get(name) != value:
            raise RelplanError(
                f"cannot resume {out}: it has the {name} {stored.get(name)}, not {value}",
                hint="repeat the first command with --resume added, or choose another folder",
            )
