"""What a method of self-organization provides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from relplan.mdp.interface import Indices
from relplan.modsel.clustering import Clustering
from relplan.modsel.partition import Partition
from relplan.modsel.task import Task


class Plan(NamedTuple):
    """How a module does a task."""

    actions: Indices  # [cells]
    error: float


@dataclass(frozen=True, eq=False)
class Module:
    """A partition. It keeps its plans, so that its distance to a task stays what it was."""

    partition: Partition = field(default_factory=Partition)
    plans: dict[Task, Plan] = field(default_factory=dict)


class Method(Protocol):
    iterations: int  # the most that `organize` yields

    def route(self, modules: Sequence[Module], task: Task) -> tuple[int, Plan]:
        """The best module for a new task, and its plan."""

    def organize(
        self, tasks: Sequence[Task], count: int, cap: int | None
    ) -> Iterator[Clustering[Module]]:
        """Each iteration's modules, with plans for their tasks. The last are the result."""
