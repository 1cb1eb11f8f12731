"""Writing a curriculum out as instance files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from relplan.diagnostics import check_whole
from relplan.generators.curriculum import instance_source, parse_sizes
from relplan.generators.functions import Generator
from relplan.generators.source import Size, show_size
from relplan.grammar.pddl.printer import print_pddl_problem
from relplan.model.printer import print_instance
from relplan.model.problem import Problem
from relplan.problems.reading import InstanceName
from relplan.store import refuse_overwrite, write_atomically

MAX_COUNT = 10_000


@dataclass(frozen=True)
class GeneratedInstance:
    path: Path
    size: Size
    problem: Problem


@dataclass(frozen=True)
class Generated:
    """`note` says why the instances do not have the sizes asked for, if they do not."""

    instances: tuple[GeneratedInstance, ...]
    note: str | None

    @property
    def files(self) -> list[Path]:
        return [each.path for each in self.instances]


def generate(
    domain: str | Path,
    sizes: str | Iterable[int | Size] | None = None,
    *,
    out: str | Path,
    like: Iterable[InstanceName] | InstanceName | None = (),
    generator: str | Generator | None = None,
    options: Mapping[str, object] | None = None,
    count: int = 1,
    seed: int = 0,
    force: bool = False,
) -> Generated:
    """Write `count` instances of each size into the folder `out`, with seeds from `seed` up.

    With no `sizes`, takes those that training would climb. Nothing is written unless all succeed.
    """
    check_whole("the count", count, most=MAX_COUNT)
    if isinstance(sizes, str):
        sizes = parse_sizes(sizes)
    source = instance_source(domain, like, generator, options)
    wanted: list[Size] = []
    for size in source.ladder() if sizes is None else sizes:
        wanted.append(size if isinstance(size, tuple) else (size,))
        source.check_size(wanted[-1])
    suffix = "pddl" if source.domain.classical else "rddl"
    jobs = {
        Path(out, f"size{show_size(size)}-seed{seed + index}.{suffix}"): (size, seed + index)
        for size in wanted
        for index in range(count)
    }
    for path in jobs:
        refuse_overwrite(path, force)
    made = tuple(GeneratedInstance(path, job[0], source.draw(*job)) for path, job in jobs.items())
    for each in made:
        write_atomically(each.path, instance_text(each.problem))
    note = source.note
    if not note and any(size[0] < source.least for size in wanted):
        main = source.size_names[0]
        note = f"the examples' structure needs at least {source.least} of {main}, so none has fewer"
    return Generated(made, note)


def instance_text(problem: Problem) -> str:
    if problem.domain.classical:
        return print_pddl_problem(problem)
    return print_instance(problem.instance)
