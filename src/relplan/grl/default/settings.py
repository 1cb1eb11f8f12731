"""The default method's one set of settings. `train(settings=...)` alters them, for ablations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from relplan.diagnostics import RelplanError, did_you_mean
from relplan.dl.rules import Grammar, grammar_named


@dataclass(frozen=True)
class Settings:
    work: float = 60e6  # the default budget: decisions, each weighed by its instance's objects
    phases: int = 24  # features, stage and checkpoint change between phases

    grammar: str = "full"
    without: tuple[str, ...] = ()  # families of constructors
    select: bool = True  # else the simplest features fill all the room
    room: int = 40  # features of a sort, in each model
    added: int = 6  # to a sort in a phase, at most
    pool: int = 700  # candidates in a phase, from enumeration and again from growth

    rate: float = 3e-3
    decay: float = 0.02
    shrinkage: float = 0.0  # pulls each feature's weights to zero together
    batch: int = 64
    reuse: float = 1.0  # states trained on, for each one met

    candidates: int = 4  # choices compared at each decision
    shared_noise: bool = True
    trace: float = 0.7  # lambda
    temperature: float = 1.0  # at the start; it falls to a third
    doubt: float = 0.1
    seats: int = 6
    stretch: int = 7
    recent: int = 12
    first: int = 28
    settle: bool = True
    taught: int = 1
    critic_shrinkage: float = 0.0
    rotate: bool = True
    screen: bool = True
    stall: bool = True
    hot: float = 2.0
    target: float = 0.2
    teacher: bool = True
    earlier_sizes: float = 0.4  # their share of a stage's instances

    @property
    def constructors(self) -> Grammar:
        return grammar_named(self.grammar).without(*self.without)

    @staticmethod
    def altered(changes: Mapping[str, Any]) -> Settings:
        defaults = {field.name: field.default for field in fields(Settings)}
        checked = {}
        for name, value in changes.items():
            if name not in defaults:
                hint = did_you_mean(name, defaults) or f"there are {', '.join(defaults)}"
                raise RelplanError(f"no setting is called '{name}'", hint=hint)
            kind = type(defaults[name])
            also = {float: int, tuple: list}.get(kind, kind)
            least = _LEAST.get(name, 0)
            if not isinstance(value, kind | also) or (kind in (int, float) and not value >= least):
                wanted = f"a {kind.__name__}" + (f" from {least}" if kind in (int, float) else "")
                raise RelplanError(f"the setting '{name}' must be {wanted}, not {value!r}")
            checked[name] = kind(value)
        return Settings(**checked)


_LEAST = {
    **dict.fromkeys(("work", "phases", "room", "pool"), 1),
    "candidates": 2,
    "batch": 8,
    "temperature": 0.01,
}
