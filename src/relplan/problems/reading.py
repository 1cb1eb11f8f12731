"""From the DOMAIN and INSTANCE that users give to a checked model."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

from relplan.diagnostics import RelplanError, Source
from relplan.domains.catalog import domain_path, numbered_instances
from relplan.grammar.pddl.names import is_pddl
from relplan.grammar.pddl.reader import read_pddl
from relplan.grammar.rddl import Reading, read_rddl
from relplan.model.problem import Domain, Problem
from relplan.store import read_source

# A file, a competition instance's number, or a range of numbers such as "5-10".
InstanceName = str | int | Path
_NUMBERS = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def read_domain(domain: str | Path) -> Domain:
    return read_files(domain_path(domain), []).sound_domain()


def read_problem(domain: str | Path, instance: InstanceName | None = None) -> Problem:
    """With no `instance`: the one in the domain's file, or a named domain's first."""
    return _read(domain, instance).sound_problem()


def read_problems(
    domain: str | Path, instances: Iterable[InstanceName] | InstanceName | None = None
) -> list[Problem]:
    """The domain is read once. With no `instances`, as `read_problem` does."""
    return list(_read(domain, instances).sound_problems())


def _read(domain: str | Path, instances: Iterable[InstanceName] | InstanceName | None) -> Reading:
    path = domain_path(domain)
    files = instance_paths(domain, instances) or list(numbered_instances(domain).values())[:1]
    return read_files(path, files)


def read_files(domain: Path, instances: Iterable[Path]) -> Reading:
    return read_sources(read_source(domain), [read_source(path) for path in instances])


def read_sources(domain: Source, instances: list[Source]) -> Reading:
    """The one place that picks a reader for the files' language."""
    language, other = ("PDDL", "RDDL") if is_pddl(domain) else ("RDDL", "PDDL")
    for instance in instances:
        if instance.name.upper().endswith(f".{other}") and is_pddl(instance) != is_pddl(domain):
            raise RelplanError(f"{instance.name} is {other}, but the domain is {language}")
    return (read_pddl if is_pddl(domain) else read_rddl)(domain, instances)


def instance_paths(
    domain: str | Path, instances: Iterable[InstanceName] | InstanceName | None
) -> list[Path]:
    """The files that INSTANCE arguments mean, with ranges spelled out."""
    if instances is None:
        return []
    if isinstance(instances, str) or not isinstance(instances, Iterable):
        instances = [instances]
    return [path for instance in instances for path in _paths(domain, instance)]


def _paths(domain: str | Path, instance: InstanceName) -> list[Path]:
    if isinstance(instance, os.PathLike):
        return [Path(instance)]
    if not isinstance(instance, str | Integral):
        raise RelplanError(f"an instance is a path or a number, not {instance!r}")
    numbers = _NUMBERS.fullmatch(str(instance))
    if numbers is None:
        if re.fullmatch(r"[0-9-]{1,19}(,[0-9-]{0,19}){1,9}", str(instance)):
            hint = f"write {str(instance).replace(',', ' ')}"
            raise RelplanError("instances are separated by spaces, not commas", hint=hint)
        return [Path(str(instance))]
    available = numbered_instances(domain)
    if not available:
        if Path(str(instance)).is_file():
            return [Path(str(instance))]
        hint = "give the instance's file; only competition domains have numbered instances"
        raise RelplanError(f"{domain} has no instance {instance}", hint=hint)
    first, last = int(numbers[1]), int(numbers[2] or numbers[1])
    for number in first, last:
        if number not in available:
            hint = f"its instances are {', '.join(map(str, available))}"
            raise RelplanError(f"{domain} has no instance {number}", hint=hint)
    if first > last:
        raise RelplanError(f"the range {instance} is empty", hint=f"write {last}-{first}")
    return [path for number, path in available.items() if first <= number <= last]
