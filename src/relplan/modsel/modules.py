"""Learned modules, with their tasks and history, and their file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relplan.diagnostics import RelplanError, did_you_mean
from relplan.mdp.interface import Floats, Indices
from relplan.model.notebook import html_table
from relplan.modsel.acting import CellPolicy
from relplan.modsel.features import StateFeature, formula
from relplan.modsel.partition import Cut, Partition
from relplan.problems.world import Trip, Wall, World, Zone
from relplan.store import load_record, refuse_overwrite, save_record

MODULES_FILE = "modules.safetensors"
_KIND, _VERSION = "set of modules", 1


@dataclass(frozen=True)
class TaskResult:
    """`bound` and `loss` are of the discounted, tabular task; the others are by its own measure."""

    name: str
    module: int
    success: float | None
    mean: float
    optimum: float
    bound: float  # guaranteed, on how far any state's optimal value is from its cell's value
    loss: float  # the optimal value less the module's, from the start


class History(NamedTuple):
    """Each is [iterations, tasks]."""

    assignment: Indices
    errors: Floats  # the method's own distance from the task to its module
    returns: Floats  # of the discounted, tabular task


@dataclass(frozen=True, eq=False)
class Modules:
    """Modules count from 0. `seconds` is learning, without loading, compiling or scoring."""

    name: str  # of the world or domain
    method: str
    tasks: tuple[TaskResult, ...]
    seconds: float
    discount: float
    features: tuple[StateFeature, ...] = field(repr=False)
    partitions: tuple[Partition, ...] = field(repr=False)  # [modules]
    actions: tuple[tuple[tuple[str, ...], ...], ...] = field(repr=False)  # [tasks][cells]
    history: History = field(repr=False)
    # A world has these three, and instances have the last two.
    world: World | None = field(default=None, repr=False)
    resolution: float | None = field(default=None, repr=False)
    trajectories: tuple[NDArray[np.float32], ...] = field(default=(), repr=False)
    objects: Mapping[str, list[str]] = field(default_factory=dict, repr=False)
    fluents: Sequence[str] = field(default_factory=list, repr=False)

    def policy(self, task: int | str) -> CellPolicy:
        """What the task's module does for it. `task` is a name, or an index into `tasks`."""
        names = [result.name for result in self.tasks]
        if task not in (*names, *range(len(names))):
            hint = did_you_mean(str(task), names) or f"the tasks are {', '.join(names)}"
            raise RelplanError(f"there is no task {task!r}", hint=hint)
        index = names.index(task) if isinstance(task, str) else task
        partition = self.partitions[self.tasks[index].module]
        return CellPolicy(self.features, partition, self.actions[index])

    def formulas(self, module: int) -> list[str]:
        """Each cell of a module, as a condition on the state."""
        if module not in range(len(self.partitions)):
            raise RelplanError(f"the modules are 0 to {len(self.partitions) - 1}, not {module!r}")
        return [formula(box, self.features) for box in self.partitions[module].boxes()]

    def describe(self) -> str:
        """Every cell's formula, over the action of each of its module's tasks there."""
        lines = []
        for module in range(len(self.partitions)):
            own = [index for index, task in enumerate(self.tasks) if task.module == module]
            lines.append(f"module {module}: {', '.join(self.tasks[i].name for i in own) or 'idle'}")
            for cell, condition in enumerate(self.formulas(module)):
                lines.append(f"  cell {cell}: {condition}")
                for index in own:
                    action = ", ".join(self.actions[index][cell]) or "do nothing"
                    lines.append(f"      {self.tasks[index].name}: {action}")
        return "\n".join(lines)

    def table(self) -> tuple[list[str], list[tuple[Any, ...]]]:
        """`tasks` as headers and rows."""
        return [each.name for each in fields(TaskResult)], [astuple(task) for task in self.tasks]

    def _repr_html_(self) -> str:
        sizes = ", ".join(str(len(partition)) for partition in self.partitions)
        return html_table(*self.table(), caption=f"{self.name}: modules of {sizes} cells")

    def save(self, folder: str | Path, force: bool = False) -> None:
        refuse_overwrite(folder, force)
        record = vars(self) | {
            "tasks": [asdict(task) for task in self.tasks],
            "partitions": [partition.cuts for partition in self.partitions],
            "world": self.world and vars(self.world) | {"source": None},
        }
        del record["history"], record["trajectories"]
        paths = {f"trajectories {index}": path for index, path in enumerate(self.trajectories)}
        arrays = self.history._asdict() | paths
        save_record(Path(folder, MODULES_FILE), _KIND, _VERSION, record, arrays)


def load_modules(run: str | Path) -> Modules:
    """From the folder that `Modules.save` wrote, or from the file in it."""
    path = Path(run) if Path(run).is_file() else Path(run, MODULES_FILE)
    record, arrays = load_record(path, _KIND, _VERSION)
    try:
        return _restore(record, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise RelplanError(f"{path} is not a whole {_KIND} ({error!r})") from None


def _restore(record: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Modules:
    tasks = tuple(TaskResult(**task) for task in record["tasks"])
    world = record["world"] and _world(record["world"])
    restored: dict[str, Any] = {
        "tasks": tasks,
        "features": tuple(StateFeature(*feature) for feature in record["features"]),
        "partitions": tuple(Partition(tuple(map(Cut._make, c))) for c in record["partitions"]),
        "actions": tuple(tuple(map(tuple, cells)) for cells in record["actions"]),
        "history": History(*(arrays[name] for name in History._fields)),
        "world": world,
        "trajectories": tuple(arrays[f"trajectories {i}"] for i in range(len(tasks)) if world),
    }
    return Modules(**record | restored)


def _world(record: dict[str, Any]) -> World:
    restored: dict[str, Any] = {
        "size": tuple(record["size"]),
        "walls": tuple(map(Wall._make, record["walls"])),
        "zones": {name: Zone._make(zone) for name, zone in record["zones"].items()},
        "tasks": tuple(map(Trip._make, record["tasks"])),
    }
    return World(**record | restored)
