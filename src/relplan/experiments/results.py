"""An experiment's results, and their means over seeds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from relplan.experiments.design import Bar, Run
from relplan.experiments.work import Outcome
from relplan.mdp.rollouts import interval
from relplan.model.notebook import html_table

Grid = tuple[list[str], list[list[object]]]


@dataclass(frozen=True)
class Result:
    """One run, evaluated on one instance. `ci95` is over its episodes."""

    domain: str
    variant: str
    evaluation: str
    seed: int
    instance: str
    mean: float
    ci95: float | None
    score: float | None
    episodes: int
    steps: int
    seconds: float
    run: str
    floor: float | None = None
    best: float | None = None
    solved: float | None = None
    plan_length: float | None = None
    train_steps: int | None = None
    train_seconds: float | None = None


@dataclass(frozen=True)
class Summary:
    """Means and intervals over seeds, on one instance or, with None, averaged over all of them."""

    domain: str
    variant: str
    evaluation: str
    instance: str | None
    seeds: int
    mean: float
    ci95: float | None
    score: float | None
    score_ci95: float | None
    solved: float | None
    floor: float | None
    best: float | None


@dataclass(frozen=True)
class Failure:
    domain: str
    variant: str
    seed: int
    message: str

    def __str__(self) -> str:
        return f"{self.domain}, {self.variant}, seed {self.seed}: {self.message}"


@dataclass(frozen=True)
class Experiment:
    """`summary` has a row for each domain, and `instances` one for each of its instances."""

    folder: Path
    results: tuple[Result, ...]
    summary: tuple[Summary, ...]
    instances: tuple[Summary, ...]
    failures: tuple[Failure, ...]

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "folder": str(self.folder)}

    def _repr_html_(self) -> str:
        return html_table(*summary_table(self.summary))


def collect(folder: Path, outcomes: Iterable[tuple[Run, Outcome]]) -> Experiment:
    """A seed enters a domain's row only with all of its instances, so that rows are comparable."""
    results: list[Result] = []
    failures: list[Failure] = []
    whole: defaultdict[tuple[str, ...], list[list[Result]]] = defaultdict(list)
    single: defaultdict[tuple[str, ...], list[list[Result]]] = defaultdict(list)
    for run, outcome in outcomes:
        failures += (Failure(run.domain, run.variant, run.seed, text) for text in outcome.errors)
        found = list(_results(run, outcome, folder))
        results += found
        for name in dict.fromkeys(each.evaluation for each in run.measurements):
            own = [result for result in found if result.evaluation == name]
            if len(own) == sum(each.evaluation == name for each in run.measurements):
                whole[run.domain, run.variant, name].append(own)
            for result in own:
                single[run.domain, run.variant, name, result.instance].append([result])
    summary = tuple(_summary(seeds, of_instance=False) for seeds in whole.values())
    instances = tuple(_summary(seeds, of_instance=True) for seeds in single.values())
    return Experiment(folder, tuple(results), summary, instances, tuple(failures))


def _results(run: Run, outcome: Outcome, folder: Path) -> Iterator[Result]:
    for each in run.measurements:
        if figures := outcome.figures.get(each.key):
            names = run.domain, run.variant, each.evaluation, run.seed, each.instance
            more: dict[str, Any] = figures | (each.bar._asdict() if each.bar else {})
            score = _score(figures["mean"], each.bar)
            yield Result(*names, score=score, run=str(run.folder(folder)), **more)


def _score(mean: float, bar: Bar | None) -> float | None:
    if bar is None or bar.best == bar.floor:
        return None
    return (mean - bar.floor) / (bar.best - bar.floor)


def _summary(seeds: list[list[Result]], of_instance: bool) -> Summary:
    def over_seeds(field: str) -> tuple[Any, float | None]:
        values = [[v for each in seed if (v := getattr(each, field)) is not None] for seed in seeds]
        if not values[0]:
            return None, None
        means = np.mean(values, axis=1)
        return float(means.mean()), interval(means)

    first = seeds[0][0]
    names = first.domain, first.variant, first.evaluation, first.instance if of_instance else None
    figures = *over_seeds("mean"), *over_seeds("score"), over_seeds("solved")[0]
    bar = (first.floor, first.best) if of_instance else (None, None)
    return Summary(*names, len(seeds), *figures, *bar)


def summary_table(summaries: Iterable[Summary]) -> Grid:
    """Headers and rows, without the columns that are empty."""
    records = [
        {
            "domain": each.domain,
            "variant": each.variant,
            "evaluation": each.evaluation,
            "instance": each.instance,
            "seeds": each.seeds,
            "return": _with_interval(each.mean, each.ci95, 1),
            "score": _with_interval(each.score, each.score_ci95, 2),
            "solved": _with_interval(each.solved, None, 2),
            "floor": _with_interval(each.floor, None, 1),
            "best": _with_interval(each.best, None, 1),
        }
        for each in summaries
    ]
    filled = {name for record in records for name, cell in record.items() if cell is not None}
    headers = [name for record in records[:1] for name in record if name in filled]
    return headers, [[record[name] for name in headers] for record in records]


def _with_interval(mean: float | None, half_width: float | None, digits: int) -> str | None:
    if mean is None:
        return None
    digits = max(digits, 2) if abs(mean) < 10 else digits
    return f"{mean:.{digits}f}" + ("" if half_width is None else f" ± {half_width:.{digits}f}")
