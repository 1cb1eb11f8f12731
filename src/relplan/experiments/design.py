"""What an experiment is made of: runs, each a training and some measurements of its policy."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

# Policies that need no training.
BASELINES = ("noop", "random")


class Bar(NamedTuple):
    """The returns that score 0 and 1."""

    floor: float
    best: float


@dataclass(frozen=True)
class Measurement:
    """One evaluation on one instance."""

    evaluation: str
    instance: str  # as tables show it
    source: int | Path
    options: Mapping[str, Any]  # for `evaluate`
    key: str  # a digest of all that decides the result, but for the policy and the seed
    bar: Bar | None


@dataclass(frozen=True)
class Run:
    domain: str  # as tables show it
    variant: str
    seed: int
    source: str | Path
    options: Mapping[str, Any]  # for `train`
    key: str  # a digest of all that decides the policy, but for the seed
    threads: int
    measurements: tuple[Measurement, ...]

    def __str__(self) -> str:
        return f"{self.domain}, {self.variant}, seed {self.seed}"

    def folder(self, out: Path) -> Path:
        """An edit to a variant changes its key, so old work is neither used nor overwritten."""
        return out / self.domain / f"{self.variant}-{self.key}" / f"seed-{self.seed}"


def key_of(*ingredients: object) -> str:
    text = json.dumps(ingredients, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:10]
