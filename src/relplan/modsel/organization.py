"""Spreading tasks over modules, and routing new tasks to modules that exist."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from relplan.diagnostics import RelplanError, check_whole, did_you_mean
from relplan.mdp.table import Table, even_rows, sparse_rows
from relplan.modsel.clustering import Clustering
from relplan.modsel.families import Family, InstanceTasks, WorldTasks, cell_policy
from relplan.modsel.intervals import value_bound
from relplan.modsel.method import Method, Module
from relplan.modsel.modules import History, Modules, TaskResult
from relplan.modsel.paper import PaperMethod
from relplan.modsel.regret import RegretMethod
from relplan.modsel.subjects import (
    Instances,
    Subject,
    check_objects,
    fluents_of,
    objects_of,
    read_subject,
)
from relplan.modsel.task import Task
from relplan.problems.world import DEFAULT_WORLD, MAX_DISCOUNT, World

METHODS: dict[str, Callable[[int, np.random.Generator], Method]] = {
    "default": RegretMethod,
    "paper": PaperMethod,
}
DEFAULT_DISCOUNT = 0.95  # of instances; a world has its own
MAX_CELLS = 4096
MAX_EPISODES = 10**6

Report = Callable[[float, str], None]


def organize(
    source: str | Path | World = DEFAULT_WORLD,
    instances: Instances = None,
    *,
    modules: int = 3,
    cells: int = 48,
    method: str = "default",
    cap: int | None = None,
    resolution: float | None = None,
    discount: float | None = None,
    episodes: int = 500,
    seed: int = 0,
    report: Report = lambda done, status: None,
) -> Modules:
    """Spread a world's tasks, or a domain's instances, over modules of at most `cells` cells.

    `cap` is the most tasks that a module may take. There are never more modules than tasks.
    `report` hears the fraction that is done, and what is going on.
    """
    check_whole("the number of modules", modules)
    check_whole("the number of cells", cells, most=MAX_CELLS)
    if method not in METHODS:
        hint = did_you_mean(str(method), METHODS) or f"the methods are {', '.join(METHODS)}"
        raise RelplanError(f"there is no method '{method}'", hint=hint)
    subject = read_subject(source, instances)
    count = len(subject.tasks if isinstance(subject, World) else subject)
    modules = min(modules, count)
    if cap is not None:
        check_whole("the cap", cap)
        if cap * modules < count:
            raise RelplanError(f"{modules} modules with a cap of {cap} cannot take {count} tasks")
    report(0, f"tabulating {count} tasks")
    family = _family(subject, resolution, discount, episodes, seed)

    _compile(method)
    started = time.perf_counter()
    learner = METHODS[method](cells, np.random.default_rng(seed))
    rounds = []
    for clustering in learner.organize(family.tasks, modules, cap):
        rounds.append(clustering)
        report(len(rounds) / (learner.iterations + 1), f"error {sum(clustering.distances):.3g}")
    return _results(subject, family, method, rounds, time.perf_counter() - started)


def route(
    modules: Modules,
    source: str | Path | World,
    instances: Instances = None,
    *,
    episodes: int = 500,
    seed: int = 0,
) -> Modules:
    """Give each of these tasks to the module that does it best. No partition changes."""
    if not isinstance(modules, Modules):
        raise RelplanError(f"route takes modules, not {modules!r:.60}", hint="see load_modules")
    subject = read_subject(source, instances)
    if isinstance(subject, World) != (modules.world is not None):
        kind = "world" if modules.world else "domain"
        raise RelplanError(f"these modules are for the {kind} {modules.name}")
    if not isinstance(subject, World):
        if differing := sorted({*modules.fluents} ^ {*fluents_of(subject[0])}):
            raise RelplanError(
                f"these modules are for the domain {modules.name}, and {subject[0].domain.name} "
                f"differs in the fluents {', '.join(differing)}"
            )
        check_objects(subject, dict(modules.objects), "the modules")
    discount = None if modules.world else modules.discount
    family = _family(subject, modules.resolution, discount, episodes, seed, modules)

    _compile(modules.method)
    started = time.perf_counter()
    kernels = tuple(map(Module, modules.partitions))
    learner = METHODS[modules.method](
        max(map(len, modules.partitions)), np.random.default_rng(seed)
    )
    assignment, errors = [], []
    for task in family.tasks:
        best, plan = learner.route(kernels, task)
        kernels[best].plans[task] = plan
        assignment.append(best)
        errors.append(plan.error)
    rounds = [Clustering(kernels, tuple(assignment), tuple(errors))]
    return _results(subject, family, modules.method, rounds, time.perf_counter() - started)


def _family(
    subject: Subject,
    resolution: float | None,
    discount: float | None,
    episodes: int,
    seed: int,
    learned: Modules | None = None,
) -> Family:
    check_whole("the number of episodes", episodes, most=MAX_EPISODES)
    check_whole("the seed", seed, least=0)
    if discount is not None and not 0 < discount <= MAX_DISCOUNT:
        message = f"the discount must be above 0 and at most {MAX_DISCOUNT}, not {discount}"
        raise RelplanError(message)
    if isinstance(subject, World):
        world = replace(subject, discount=discount or subject.discount)
        return WorldTasks(world, resolution, episodes, seed)
    if resolution is not None:
        raise RelplanError("only a world has a resolution")
    features = learned.features if learned else None
    return InstanceTasks(subject, discount or DEFAULT_DISCOUNT, features)


def _compile(method: str) -> None:
    """Learn a task of two states, so that a first run's timing leaves out compiling."""
    table = Table(
        even_rows(2, 2),
        sparse_rows(np.ones(4, int), np.array([0, 1, 0, 1]), np.ones(4), 2),
        np.array([0.0, 1, 1, 0]),
        np.zeros(4),
        np.array([[0, 1, 0, 1]], np.int32),
        np.array([1.0, 0]),
        0.5,
    )
    task = Task.of("", table, np.array([[0.0], [1]]))
    list(
        itertools.islice(METHODS[method](2, np.random.default_rng(0)).organize([task], 1, None), 2)
    )


def _results(
    subject: Subject,
    family: Family,
    method: str,
    rounds: Sequence[Clustering[Module]],
    seconds: float,
) -> Modules:
    def loss(module: Module, task: Task) -> float:
        return task.play(module.plans[task].actions[module.partition.locate(task.features)])[0]

    losses = np.array(
        [
            [
                loss(each.kernels[own], task)
                for task, own in zip(family.tasks, each.assignment, strict=True)
            ]
            for each in rounds
        ]
    )
    history = History(
        np.array([each.assignment for each in rounds], np.int32),
        np.array([each.distances for each in rounds]),
        np.array([task.optimum for task in family.tasks]) - losses,
    )
    final, results, policies = rounds[-1], [], []
    for index, (task, own) in enumerate(zip(family.tasks, final.assignment, strict=True)):
        partition, actions = final.kernels[own].partition, final.kernels[own].plans[task].actions
        score = family.score(index, partition, actions)
        bound = value_bound(task.table, partition.locate(task.features), len(partition))
        results.append(TaskResult(task.name, own, *score, bound, float(losses[-1, index])))
        policies.append(cell_policy(family, index, partition, actions))

    modules = Modules(
        subject.name if isinstance(subject, World) else subject[0].domain.name,
        method,
        tuple(results),
        seconds,
        family.tasks[0].table.discount,
        family.features,
        tuple(module.partition for module in final.kernels),
        tuple(policy.actions for policy in policies),
        history,
        objects={} if isinstance(subject, World) else objects_of(subject[0]),
        fluents=[] if isinstance(subject, World) else fluents_of(subject[0]),
    )
    if not isinstance(family, WorldTasks):
        return modules
    paths = tuple(family.trajectories(index, policy) for index, policy in enumerate(policies))
    grid = family.grid
    return replace(modules, world=grid.world, resolution=grid.resolution, trajectories=paths)
