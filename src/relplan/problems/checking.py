"""Every error and warning in a domain and its instances, and a summary of what they describe."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from relplan.domains.catalog import domain_path
from relplan.grammar.rddl import Reading
from relplan.model.problem import Kind, Problem
from relplan.problems.reading import InstanceName, instance_paths, read_files


class InstanceSummary(NamedTuple):
    """Fluents are counted once for each choice of their arguments."""

    name: str
    objects: int
    state_fluents: int
    action_fluents: int
    max_actions: int | None
    horizon: int
    discount: float


def check(
    domain: str | Path, instances: Iterable[InstanceName] | InstanceName | None = None
) -> Reading:
    """Faults in the files are returned, not raised. A file that can't be read is raised."""
    return read_files(domain_path(domain), instance_paths(domain, instances))


def summarise(problem: Problem) -> InstanceSummary:
    def ground_count(kind: Kind) -> int:
        return sum(
            math.prod(len(problem.members[type_name]) for type_name in fluent.parameters)
            for fluent in problem.domain.fluents_of(kind)
        )

    instance = problem.instance
    return InstanceSummary(
        name=instance.name,
        objects=len(problem.members["object"]),
        state_fluents=ground_count(Kind.STATE),
        action_fluents=ground_count(Kind.ACTION),
        max_actions=instance.max_actions,
        horizon=instance.horizon,
        discount=instance.discount,
    )
