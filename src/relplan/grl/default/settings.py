"""The default method's one set of settings. `train(settings=...)` alters them, for ablations."""

from __future__ import annotations

from dataclasses import dataclass

from relplan.dl.rules import Grammar, grammar_named


@dataclass(frozen=True)
class Settings:
    work: int = 50  # the default budget: millions of decisions, each times its instance's objects
    phases: int = 24  # features, stage and checkpoint change between phases

    grammar: str = "full"
    without: tuple[str, ...] = ()  # families of constructors
    select: bool = True  # else the simplest features fill the room, and stay
    foresight: bool = True  # also grow features from concepts that foretell the next state
    room: int = 40  # features of a sort, in each model
    pool: int = 500  # candidates in a phase, from each of three sources

    rate: float = 3e-3
    sparsity: float = 0.1  # how hard each input's weights are pulled to zero together

    trace: float = 0.85  # lambda
    shared_noise: bool = True
    teacher: bool = True  # solve small problems with a goal exactly
    idling: bool = True  # know stalls, futile choices and settled episodes for what they are

    @property
    def constructors(self) -> Grammar:
        return grammar_named(self.grammar).without(*self.without)
