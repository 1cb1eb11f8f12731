"""What happened in a training run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Stage:
    size: str
    steps: int  # decisions taken in it
    reason: str  # why it ended


@dataclass(frozen=True)
class Point:
    """One point of the learning curve."""

    steps: int
    seconds: float
    size: str  # of the stage
    mean: float  # the return on instances of that size
    validation: float | None = None  # the return on larger ones, which are never trained on


@dataclass
class History:
    steps: int = 0
    seconds: float = 0.0
    stages: list[Stage] = field(default_factory=list)
    curve: list[Point] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> History:
        stages = [Stage(**stage) for stage in stored["stages"]]
        curve = [Point(**point) for point in stored["curve"]]
        return History(stored["steps"], stored["seconds"], stages, curve, list(stored["notes"]))
