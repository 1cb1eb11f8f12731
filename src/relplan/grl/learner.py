"""What `train` asks of a method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from relplan.dl.syntax import Feature
from relplan.generators.source import InstanceSource, Size
from relplan.grl.policy import LearnedPolicy, Provenance
from relplan.mdp.structure import Vocabulary


@dataclass(frozen=True)
class Job:
    """With neither `steps` nor `seconds`, the method's own counted budget applies."""

    source: InstanceSource
    vocabulary: Vocabulary
    seed: int
    sizes: tuple[Size, ...] | None
    steps: int | None
    seconds: float | None
    features: tuple[Feature, ...]  # the user's, which the policy must have
    threads: int  # the result must not depend on it
    settings: Mapping[str, Any]  # changes to the method's settings, for ablations


class Learner(ABC):
    """Learns in phases of a few seconds. Between them, `stored` says all that there is to say.

    A learner keeps `provenance.history` up to date, except for `seconds`, which `train` advances.
    """

    def __init__(self, job: Job, provenance: Provenance) -> None:
        self.job = job
        self.provenance = provenance
        self.history = provenance.history

    @property
    @abstractmethod
    def progress(self) -> float:
        """From 0 to 1, which is the end."""

    @abstractmethod
    def advance(self) -> None:
        """Run one phase."""

    @abstractmethod
    def policy(self) -> LearnedPolicy:
        """The best policy so far, from the first phase on."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """JSON fields and arrays, from which `restore` goes on exactly as this learner would."""

    @abstractmethod
    def restore(self, fields: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None: ...
