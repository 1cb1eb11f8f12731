"""What `train` asks of a method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from numpy.typing import NDArray

from relplan.diagnostics import RelplanError, did_you_mean
from relplan.dl.syntax import Feature
from relplan.generators.source import InstanceSource, Size
from relplan.grl.policy import LearnedPolicy, Provenance
from relplan.mdp.structure import Vocabulary

Settings = TypeVar("Settings")
_KINDS: dict[type, tuple[str, Callable[[Any], bool]]] = {
    int: ("a whole number from 1 to 1,000,000", lambda v: type(v) is int and 1 <= v <= 10**6),
    float: ("a number from 0 to 1", lambda v: type(v) in (int, float) and 0 <= v <= 1),
    bool: ("true or false", lambda v: type(v) is bool),
    str: ("a name", lambda v: type(v) is str),
    tuple: ("a list of names", lambda v: type(v) in (list, tuple) and {*map(type, v)} <= {str}),
}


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

    def altered(self, defaults: Settings, method: str) -> Settings:
        """A method's settings with this job's changes. Its numbers are counts or fractions."""
        known, changes = vars(defaults), dict(self.settings)
        for name, value in self.settings.items():
            if name not in known:
                hint = did_you_mean(name, known) or f"there are {', '.join(known)}"
                raise RelplanError(f"the method '{method}' has no setting '{name}'", hint=hint)
            kind = type(known[name])
            wanted, fits = _KINDS[kind]
            if not fits(value):
                raise RelplanError(f"the setting '{name}' must be {wanted}, not {value!r}")
            changes[name] = kind(value)
        return replace(defaults, **changes)  # type: ignore[type-var]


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

    def close(self) -> None:  # noqa: B027
        """Let go of any other process. `policy` still works."""

    @abstractmethod
    def restore(self, fields: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None: ...
