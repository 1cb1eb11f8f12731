"""From an experiment file to its runs."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from relplan.diagnostics import RelplanError, did_you_mean
from relplan.domains.catalog import ORIGINALS, domain_path, numbered_instances
from relplan.experiments.design import BASELINES, Bar, Measurement, Run, key_of
from relplan.experiments.reference import read_reference
from relplan.experiments.tables import Table
from relplan.generators.curriculum import parse_sizes
from relplan.grl.runs import METHODS
from relplan.problems.reading import instance_paths
from relplan.store import read_source

MAX_MEASUREMENTS = 1_000_000
_MAX_SEEDS = 10_000
_TRAINING = "sizes", "steps", "seconds", "generator", "features", "settings"
_BUDGETS = {"steps", "seconds"}


class _Instance(NamedTuple):
    name: str
    source: int | Path
    content: str  # a digest


def read_experiment(path: str | Path) -> list[Run]:
    """Seed by seed, so that an experiment that is stopped early has something for every table."""
    top = Table.parse(read_source(path))
    top.allow(("seeds", "threads", "reference", "domains", "variants", "evaluations"))
    reader, seeds = _Reader(top, Path(path).resolve().parent), _seeds(top)
    threads = top.amount("threads", int) or 1
    cells = list(reader.cells())
    if len(seeds) * sum(len(cell["measurements"]) for cell in cells) > MAX_MEASUREMENTS:
        raise RelplanError(f"{path} asks for more than the limit of {MAX_MEASUREMENTS:,} results")
    return [Run(seed=seed, threads=threads, **cell) for seed in seeds for cell in cells]


def _seeds(top: Table) -> list[int]:
    wanted = f"a count from 1 to {_MAX_SEEDS:,}, or a list of different seeds from 0 up"
    given = top.entries.get("seeds", 1)
    seeds = top.items("seeds", wanted, int)
    if not isinstance(given, list):
        seeds = list(range(min(given, _MAX_SEEDS + 1)))
    if not 0 < len(seeds) <= _MAX_SEEDS or min(seeds) < 0 or len(set(seeds)) < len(seeds):
        raise top.fault("seeds", f"must be {wanted}")
    return seeds


class _Reader:
    """Paths in the file start from its folder, `base`."""

    def __init__(self, top: Table, base: Path) -> None:
        self._base = base
        self._domains = top.named_tables("domains", ("domain", "examples", "test", *_TRAINING))
        if not self._domains:
            hint = 'add one, such as [domains.sysadmin] with test = "5-10"'
            raise RelplanError(f"{top.source.name} has no domains", hint=hint)
        implied = {"default": Table(top.source, (), {})}
        self._variants = top.named_tables("variants", ("method", *_TRAINING)) or implied
        known = "episodes", "think", "rollouts", "variants"
        self._evaluations = top.named_tables("evaluations", known) or implied
        self._bars: dict[tuple[str, str], Bar] = {}
        if reference := top.text("reference"):
            with top.blamed("reference"):
                self._bars = read_reference(base / reference)

    def cells(self) -> Iterator[dict[str, Any]]:
        """For each domain and variant, the fields that its runs share."""
        for name, table in self._domains.items():
            written = table.text("domain") or name
            is_file = (self._base / written).is_file() or Path(written).suffix
            domain = self._base / written if is_file else written
            with table.blamed("domain"):
                content = _content(domain_path(domain))
            examples, tests = (self._instances(table, key, domain) for key in ("examples", "test"))
            if not tests:
                raise table.fault("test", "must name the instances to evaluate on", 'as in "5-10"')
            if len({test.name for test in tests}) < len(tests):
                raise table.fault("test", "has two instances of the same name")
            aliases = name, written, ORIGINALS.get(written, written)
            for variant, own in self._variants.items():
                options, files = self._training(table, own, variant)
                key = key_of(content, [each.content for each in examples], options | files)
                yield {
                    "domain": name,
                    "variant": variant,
                    "source": domain,
                    "options": {**options, "examples": [each.source for each in examples]},
                    "key": key,
                    "measurements": tuple(self._measurements(variant, tests, aliases)),
                }

    def _instances(self, table: Table, key: str, domain: str | Path) -> list[_Instance]:
        numbers = {path: number for number, path in numbered_instances(domain).items()}
        paths: list[Path] = []
        for item in table.items(key, 'instances, such as "5-10" or ["a.rddl", 3]', str, int):
            with table.blamed(key):
                for path in instance_paths(domain, item):
                    path = self._base / path
                    paths += sorted(path.parent.glob(path.name.replace("**", "*"))) or [path]
        with table.blamed(key):
            return [
                _Instance(
                    str(numbers.get(path, path.stem)), numbers.get(path, path), _content(path)
                )
                for path in paths
            ]

    def _training(
        self, domain: Table, variant: Table, name: str
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The options for `train`, and digests to stand for those that are files."""
        methods = (*METHODS, *BASELINES)
        method = variant.text("method") or (name if name in methods else "default")
        if method not in methods:
            hint = did_you_mean(method, methods) or f"choose from {', '.join(methods)}"
            raise variant.fault("method", f"is '{method}', which is not a method", hint)
        options: dict[str, Any] = {"method": method, "settings": {}}
        files: dict[str, Any] = {}
        for table in domain, variant:
            options["settings"] |= table.table("settings").entries
            if table.entries.keys() >= _BUDGETS:
                raise table.fault("seconds", "is a second budget", "give steps or seconds")
            if _BUDGETS & table.entries.keys():
                options["steps"] = table.amount("steps", int)
                options["seconds"] = table.amount("seconds", int, float)
            if sizes := table.items("sizes", 'sizes, such as "3,4,6" or ["2x2", "3x3"]', str, int):
                with table.blamed("sizes"):
                    options["sizes"] = parse_sizes(",".join(map(str, sizes)))
            if features := table.text("features"):
                options["features"] = self._base / features
                with table.blamed("features"):
                    files["features"] = _content(options["features"])
            if generator := table.text("generator"):
                file, _, function = generator.rpartition(":")
                if not file:
                    raise table.fault("generator", 'must have the form "FILE.py:NAME"')
                options["generator"] = f"{self._base / file}:{function}"
                with table.blamed("generator"):
                    files["generator"] = _content(self._base / file), function
        return options, files

    def _measurements(
        self, variant: str, tests: list[_Instance], aliases: tuple[str, ...]
    ) -> Iterator[Measurement]:
        for name, table in self._evaluations.items():
            only = table.items("variants", "names of variants", str)
            for unknown in (each for each in only if each not in self._variants):
                hint = did_you_mean(unknown, self._variants)
                raise table.fault("variants", f"has '{unknown}', which is not a variant", hint)
            options = {
                "episodes": table.amount("episodes", int) or 100,
                "think": table.amount("think", int, float),
                "rollouts": table.amount("rollouts", int),
            }
            if options["think"] and options["rollouts"]:
                raise table.fault("rollouts", "is a second budget", "give think or rollouts")
            for test in tests if not only or variant in only else ():
                bars = (self._bars.get((alias, test.name)) for alias in aliases)
                key, bar = key_of(test.content, options), next(filter(None, bars), None)
                yield Measurement(name, test.name, test.source, options, key, bar)


def _content(path: Path) -> str:
    return key_of(read_source(path).text)
