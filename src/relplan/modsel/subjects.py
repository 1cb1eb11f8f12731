"""Where tasks come from: a world, or instances of one domain that have the same objects."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from relplan.diagnostics import RelplanError, did_you_mean
from relplan.domains.catalog import bundled_domains, repository_domains
from relplan.mdp.structure import vocabulary_of
from relplan.model.problem import Problem, ground_name
from relplan.problems.reading import InstanceName, read_problems
from relplan.problems.world import World, bundled_worlds, read_world

Instances = Iterable[InstanceName] | InstanceName | None
Subject = World | list[Problem]


def read_subject(source: str | Path | World, instances: Instances) -> Subject:
    """A name or a file is a world unless it comes with instances or is a domain's."""
    if not isinstance(source, str | Path | World):
        raise RelplanError(f"a world or a domain is a path or a name, not {source!r}")
    alone = instances is None or instances in ([], ())
    if isinstance(source, World) or source in bundled_worlds() or Path(source).suffix == ".toml":
        if not alone:
            raise RelplanError("a world lists its own tasks, and takes no instances")
    elif (
        not alone
        or Path(source).suffix in (".rddl", ".pddl")
        or source in (*bundled_domains(), *repository_domains())
    ):
        problems = read_problems(source, instances)
        check_objects(problems, objects_of(problems[0]), problems[0].instance.name)
        return problems
    elif not Path(source).exists():
        worlds = bundled_worlds()
        hint = did_you_mean(str(source), [*worlds, *bundled_domains(), *repository_domains()])
        hint = hint or f"the bundled worlds are {', '.join(worlds)}"
        raise RelplanError(f"there is no file, world or domain called '{source}'", hint=hint)
    world = source if isinstance(source, World) else read_world(source)
    if not world.tasks:
        raise RelplanError(f"{world.name} has no tasks")
    return world


def fluents_of(problem: Problem) -> list[str]:
    return [ground_name(f.name, f.parameters) for f in vocabulary_of(problem.domain).fluents]


def objects_of(problem: Problem) -> dict[str, list[str]]:
    return {kind: sorted(names) for kind, names in problem.instance.objects.items() if names}


def check_objects(problems: list[Problem], expected: dict[str, list[str]], owner: str) -> None:
    for problem in problems:
        found = objects_of(problem)
        for kind in sorted({*found, *expected}):
            if differing := sorted({*found.get(kind, ())} ^ {*expected.get(kind, ())}):
                listed = ", ".join(differing[:5]) + ", ..." * (len(differing) > 5)
                raise RelplanError(
                    f"tasks must have the same objects, but {problem.instance.name} and {owner} "
                    f"differ in those of type {kind}: {listed}",
                    problem.instance.at,
                )
