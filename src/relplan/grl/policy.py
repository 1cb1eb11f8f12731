"""What all learned policies share: features, a score for each choice, and acting on the scores."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from relplan.diagnostics import RelplanError, Source
from relplan.dl.evaluator import Evaluator
from relplan.dl.program import Program
from relplan.dl.sorts import Sort
from relplan.dl.syntax import Feature
from relplan.dl.wording import terms_html
from relplan.grl.history import History
from relplan.mdp.interface import MDP, NOTHING, Actions, Actor, Bools, Indices, Policy, States
from relplan.mdp.structure import Vocabulary
from relplan.model.problem import Domain, Kind, Problem
from relplan.problems.reading import read_sources
from relplan.problems.relational import RelationalMDP, load
from relplan.store import refuse_overwrite, save_record, write_atomically

if TYPE_CHECKING:
    from relplan.problems.agent import Agent

POLICY_FILE, LOG_FILE = "policy.safetensors", "run.json"
VERSION = 1

Reals = NDArray[np.float32]
# For each sort, [features, elements, batch].
FeatureValues = Mapping[Sort, Reals]
# (states, chosen, legal) to [choices, batch]: higher is better, and -inf is never taken.
ScoreFunction = Callable[[States, Indices, Bools], Reals]


@dataclass
class Provenance:
    """Where a policy came from. It keeps the texts, so that a run folder explains itself."""

    domain_text: str
    instance_texts: dict[str, str]  # a generated instance for each size, smallest first
    history: History = field(default_factory=History)
    job: dict[str, str] = field(default_factory=dict)  # the options that it was trained with

    def problems(self) -> dict[str, Problem]:
        sources = [Source(f"size {size}", text) for size, text in self.instance_texts.items()]
        reading = read_sources(Source("the policy's domain", self.domain_text), sources)
        return dict(zip(self.instance_texts, reading.sound_problems(), strict=True))


class Scorer(ABC):
    """A policy bound to one problem."""

    def __init__(self, program: Program, mdp: RelationalMDP) -> None:
        self.mdp = mdp
        self.evaluator = Evaluator(program, mdp.structure)

    def __call__(self, states: States, chosen: Indices, legal: Bools) -> Reals:
        return self.score(self.evaluator(states, chosen), states, legal)

    def act(self, states: States) -> Actions:
        return Actions(choose(self.mdp, states, self))

    @abstractmethod
    def score(self, values: FeatureValues, states: States, legal: Bools) -> Reals:
        """[choices, batch], from feature values that the caller may have altered."""


class LearnedPolicy(ABC):
    """It belongs to a vocabulary, and so runs on any instance of any domain that has the same."""

    method: ClassVar[str]
    is_thread_safe = True
    batch_facts = 2**14  # the size of batch to measure on: a network's rows then stay in the cache

    def __init__(
        self, vocabulary: Vocabulary, features: tuple[Feature, ...], provenance: Provenance
    ) -> None:
        self.vocabulary = vocabulary
        self.features = features
        self.provenance = provenance

    @property
    def history(self) -> History:
        return self.provenance.history

    @cached_property
    def program(self) -> Program:
        return Program(self.features, self.vocabulary)

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The JSON fields and the arrays that `restored` needs."""

    @classmethod
    @abstractmethod
    def restored(
        cls,
        vocabulary: Vocabulary,
        features: tuple[Feature, ...],
        provenance: Provenance,
        fields: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
    ) -> Self: ...

    @abstractmethod
    def _bind(self, mdp: RelationalMDP) -> Scorer: ...

    def scorer(self, mdp: MDP) -> Scorer:
        return self._bind(matching(self.vocabulary, mdp))

    def actor(self, mdp: MDP) -> Actor:
        return self.scorer(mdp).act

    def thinking(self, seconds: float | None = None, rollouts: int | None = None) -> Policy:
        """This policy with lookahead, for a time or a number of rollouts at each decision."""
        raise RelplanError(f"a policy of the method '{self.method}' cannot look ahead")

    def agent(self, domain: str | Path, instance: str | Path | int | None = None) -> Agent:
        """A player for pyRDDLGym's environment of this problem."""
        from relplan.problems.agent import Agent

        return Agent(self, load(domain, instance))

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the run folder that `load_policy` opens."""
        refuse_overwrite(folder, force)
        own_fields, arrays = self.stored()
        described = {
            "method": self.method,
            "job": self.provenance.job,
            "features": [str(feature) for feature in self.features],
            "history": self.history.to_json(),
        }
        fields = {
            **described,
            "vocabulary": self.vocabulary.to_json(),
            "domain": self.provenance.domain_text,
            "instances": self.provenance.instance_texts,
            "network": own_fields,
        }
        save_record(Path(folder, POLICY_FILE), "policy", VERSION, fields, arrays)
        log = json.dumps({"version": VERSION, **described}, indent=1)
        write_atomically(Path(folder, LOG_FILE), log + "\n")

    def __repr__(self) -> str:
        counts = f"{len(self.features)} features, {self.history.steps:,} steps"
        return f"<policy of the method '{self.method}': {counts}>"

    def _repr_html_(self) -> str:
        return terms_html(self.features, repr(self).strip("<>"))


class Round(NamedTuple):
    """One more choice, for each episode that has not stopped choosing."""

    episodes: NDArray[np.int64]
    chosen: Indices  # [earlier rounds, episodes]
    scores: Reals  # [choices, episodes]
    picks: Indices  # [episodes]


def rounds_of_choice(
    mdp: MDP,
    states: States,
    score: ScoreFunction,
    chosen: Indices | None = None,
    perturb: Callable[[Reals, NDArray[np.int64]], Reals] | None = None,
) -> Iterator[Round]:
    """Add the best-scored legal choice to each episode's set, until that is NOTHING.

    With `perturb`, the best of what it makes of the scores and their episodes.
    """
    episodes = np.arange(len(states))
    if chosen is None:
        chosen = np.zeros((0, len(states)), np.int32)
    while True:
        scores = score(states, chosen, mdp.legal(states, chosen))
        picks = (perturb(scores, episodes) if perturb else scores).argmax(axis=0).astype(np.int32)
        yield Round(episodes, chosen, scores, picks)
        if len(chosen) + 1 >= mdp.max_choices:
            return
        going = np.flatnonzero(picks != NOTHING)
        if not len(going):
            return
        episodes, states = episodes[going], states.take(going)
        chosen = np.vstack([chosen, picks]).take(going, axis=1)


def sets_of(rounds: Iterable[Round], batch: int) -> Indices:
    """[rounds, batch]: what each episode picked."""
    rows = []
    for episodes, _, _, picks in rounds:
        rows.append(np.zeros(batch, np.int32))
        rows[-1][episodes] = picks
    return np.array(rows)


def choose(
    mdp: MDP, states: States, score: ScoreFunction, chosen: Indices | None = None
) -> Indices:
    """[rounds, batch]: the set that `rounds_of_choice` builds, with what was `chosen` first."""
    sets = sets_of(rounds_of_choice(mdp, states, score, chosen), len(states))
    return sets if chosen is None else np.vstack([chosen, sets])


def refuse_unlearnable(domain: Domain) -> None:
    for fluent in domain.fluents:
        if fluent.kind is Kind.OBSERVATION:
            cause = f"learning needs the whole state, and '{fluent.name}' is an observation of it"
            raise RelplanError(cause, fluent.at)
        if fluent.kind is Kind.ACTION and fluent.range in ("int", "real"):
            cause = f"learning needs Boolean or enum actions, and '{fluent.name}' is a number"
            raise RelplanError(cause, fluent.at)


def matching(vocabulary: Vocabulary, mdp: MDP) -> RelationalMDP:
    """The MDP, if a policy of this vocabulary can act in it."""
    if not isinstance(mdp, RelationalMDP):
        raise RelplanError("a learned policy acts only in an RDDL or PDDL problem")
    refuse_unlearnable(mdp.problem.domain)
    ours, theirs = _declarations(vocabulary), _declarations(mdp.structure.vocabulary)
    if ours != theirs:
        sides = ("the policy", ours - theirs), (mdp.problem.domain.name, theirs - ours)
        differences = (f"only {who} has {', '.join(sorted(only))}" for who, only in sides if only)
        raise RelplanError(f"the policy is for another domain: {'; '.join(differences)}")
    return mdp


def _declarations(vocabulary: Vocabulary) -> set[str]:
    fluents = (
        f"the {fluent.range} {fluent.kind.value} {fluent.name}({', '.join(fluent.parameters)})"
        for fluent in vocabulary.fluents
    )
    types = (
        f"the type {declared.name} : {', '.join(declared.values) or declared.parent or 'object'}"
        for declared in vocabulary.types
    )
    return {*fluents, *types}
