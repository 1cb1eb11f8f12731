"""The instances on which a policy is studied, and how much playing a counted budget buys there."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from relplan.diagnostics import RelplanError, Source, check_whole
from relplan.domains.catalog import bundled_domains, repository_domains
from relplan.explain.trials import LONGEST
from relplan.generators.bundled import BUNDLED
from relplan.generators.curriculum import bundled_twin, from_examples, parse_sizes
from relplan.generators.functions import FunctionSource
from relplan.generators.source import InstanceSource, Size, state_facts
from relplan.grl.policy import LearnedPolicy, matching
from relplan.grl.runs import load_policy
from relplan.mdp.interface import Floats
from relplan.model.problem import Kind, Problem
from relplan.problems.reading import InstanceName, instance_paths, read_problems, read_sources
from relplan.problems.relational import RelationalMDP
from relplan.store import read_source

Instances = Iterable[InstanceName | RelationalMDP] | InstanceName | RelationalMDP | None

_MOST_FACTS, _SIZES = 100, 4
# Training and a run's stored instances use seeds up to 2**32.
_FIRST_SEED = 2**33


def learned(run: LearnedPolicy | str | Path) -> LearnedPolicy:
    if isinstance(run, LearnedPolicy):
        return run
    if not isinstance(run, str | Path):
        raise RelplanError(f"a run is a trained policy or its folder, not {run!r}")
    return load_policy(run)


class Grounds:
    """`stored` are the run's own instances by size, and `given` the user's, only to measure on."""

    def __init__(
        self,
        policy: LearnedPolicy,
        instances: Instances = None,
        domain: str | Path | None = None,
        seed: int = 0,
    ) -> None:
        check_whole("a seed", seed, 0)
        self.policy, self.seed = policy, int(seed)
        self.stored = policy.provenance.problems()
        self.given = [matching(policy.vocabulary, mdp) for mdp in self._read(instances, domain)]
        by_facts = sorted(self.stored, key=lambda size: state_facts(self.stored[size]))
        modest = [size for size in by_facts if state_facts(self.stored[size]) <= _MOST_FACTS]
        # A goal is all or nothing, so only small problems tell a near miss from a poor try.
        has_goal = self.stored[by_facts[0]].domain.classical
        self._sizes = (modest[-2 * _SIZES :] if has_goal else modest[-_SIZES:]) or by_facts[:1]

    @cached_property
    def own(self) -> list[RelationalMDP]:
        """The largest of the stored instances that are still quick to play."""
        return [RelationalMDP(self.stored[size]) for size in self._sizes]

    def fresh(self, count: int, series: int) -> list[RelationalMDP]:
        """New instances of the sizes of `own`. Each series has other ones."""
        sizes = itertools.islice(itertools.cycle(self._sizes[::-1]), max(0, count))
        return [self.drawn(size, series, index) for index, size in enumerate(sizes)]

    def drawn(self, size: str, series: int, index: int) -> RelationalMDP:
        """A new instance like the stored one of this size, or that one if none can be drawn."""
        source, problem = self._source, self.stored[size]
        wanted = parse_sizes(size)[0]
        if not isinstance(source, FunctionSource):
            wanted = (max(1, len(problem.members.get(source.size_names[0], ()))),)
        with contextlib.suppress(RelplanError):
            problem = source.draw(wanted, _FIRST_SEED + (self.seed * 2**8 + series) * 2**8 + index)
        return RelationalMDP(problem)

    def episodes(self, problems: Sequence[RelationalMDP], work: float, most: int) -> int:
        """For each problem. A unit of `work` is about a microsecond of the network's time."""
        if all(map(_is_deterministic, problems)):
            return 1
        return int(np.clip(work / self._episode_costs(problems).sum(), min(2, most), most))

    def affordable(self, work: float, most: int) -> int:
        """How many instances like `own` the network can play once."""
        return int(np.clip(work / self._episode_costs(self.own).mean(), 2, most))

    def _episode_costs(self, problems: Sequence[RelationalMDP]) -> Floats:
        return np.array([1 + min(mdp.horizon, LONGEST) * self.cost(mdp) for mdp in problems])

    def cost(self, mdp: RelationalMDP) -> float:
        """Of one decision by the network."""
        rows = state_facts(mdp.problem) + int(mdp.legal(mdp.reset(1)).sum())
        rounds = math.sqrt(min(mdp.max_choices, 3))
        return (rows + mdp.choice_count / 10) * rounds * (0.25 + len(self.policy.features) / 150)

    @cached_property
    def _source(self) -> InstanceSource:
        """The bundled generator that made the stored instances, or else more like them."""
        problems = [self.stored[size] for size in self._sizes]
        if generator := BUNDLED.get(bundled_twin(problems[0].domain) or ""):
            source = FunctionSource(problems[0].domain, generator, {})
            if _drew(source, parse_sizes(self._sizes[-1])[0], problems[-1]):
                return source
        return from_examples(problems)

    def _read(self, instances: Instances, domain: str | Path | None) -> Iterator[RelationalMDP]:
        if instances is None or isinstance(instances, str) or not isinstance(instances, Iterable):
            instances = [] if instances is None else [instances]
        own = Source("the policy's domain", self.policy.provenance.domain_text)
        for instance in instances:
            if isinstance(instance, RelationalMDP):
                yield instance
            elif domain is not None:
                yield from map(RelationalMDP, read_problems(domain, instance))
            else:
                sources = map(read_source, instance_paths(_name_of(own, instance), instance))
                yield from map(RelationalMDP, read_sources(own, [*sources]).sound_problems())


def _name_of(domain: Source, instance: InstanceName) -> str:
    """The name under which the domain has numbered instances, if `instance` needs one."""
    if not isinstance(instance, Path) and str(instance).replace("-", "").isdecimal():
        for name, path in (bundled_domains() | repository_domains()).items():
            if read_source(path).text == domain.text:
                return name
    return domain.name


def _drew(source: InstanceSource, size: Size, problem: Problem) -> bool:
    seed = problem.instance.name.rpartition("_")[2]
    try:
        drawn = source.draw(size, int(seed)).instance
    except (RelplanError, ValueError):
        return False
    stated = (
        {(fact.fluent, fact.arguments) for fact in each.non_fluents + each.initial_state}
        for each in (drawn, problem.instance)
    )
    return next(stated) == next(stated)


def _is_deterministic(mdp: RelationalMDP) -> bool:
    domain = mdp.problem.domain
    return domain.classical and not domain.fluents_of(Kind.INTERMEDIATE)
