"""A checked problem as a compiled MDP."""

from __future__ import annotations

import dataclasses
import functools
import textwrap
from functools import cached_property
from pathlib import Path

import numpy as np

from relplan.compiler.amounts import Amounts
from relplan.compiler.choices import Chooser
from relplan.compiler.layout import FIRST_STATE_SLOT, Layout
from relplan.compiler.programs import Programs
from relplan.compiler.referee import Referee
from relplan.compiler.routine import Routine, SimulationError
from relplan.compiler.tables import Tables
from relplan.diagnostics import RelplanError, check_whole
from relplan.kernels.random import episode_streams
from relplan.mdp.interface import (
    MDP,
    Actions,
    Bools,
    Floats,
    Indices,
    Outcomes,
    States,
    TooManyOutcomesError,
)
from relplan.mdp.structure import Structure
from relplan.model.expressions import DiscreteDraw, Distribution, Draw, Expression, walk
from relplan.model.problem import Domain, Problem
from relplan.problems.names import Names
from relplan.problems.reading import read_problem
from relplan.problems.settings import settings_text

# A path is kept in a real, which holds this many bits exactly.
_MAX_DRAWS = 52
_HINT_WIDTH = 200


class _ByIdentity:
    """Equal domains from two files differ in their locations, which messages need."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain

    def __hash__(self) -> int:
        return id(self.domain)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.domain is self.domain


@functools.lru_cache(maxsize=16)
def _programs(key: _ByIdentity, terminations: tuple[Expression, ...]) -> Programs:
    return Programs(key.domain, terminations)


class RelationalMDP(MDP):
    is_thread_safe = True

    def __init__(self, problem: Problem) -> None:
        domain, instance = problem.domain, problem.instance
        self.problem = problem
        self.programs = _programs(_ByIdentity(domain), instance.terminations)
        self.layout = Layout(Tables(self.programs.schema, problem))
        self.name, self.horizon, self.discount = instance.name, instance.horizon, instance.discount
        self.has_goal = domain.classical
        self.choice_count = len(self.layout.choice_settings)
        self.amount_count = self.layout.amount_count
        limit = 1 if domain.classical else instance.max_actions
        self._settable = len(np.unique(self.layout.choice_settings[1:, 0]))
        self.max_choices = self._settable if limit is None else min(limit, self._settable)
        self._chooser = Chooser(self.programs, self.layout, self.max_choices)
        parts = self.programs, self.layout, self._chooser
        self.amounts = Amounts(*parts, limit) if self.amount_count else None
        self.referee = Referee(*parts, self.amounts, limit, instance.at)
        self._step = Routine(self.programs.step, self.layout)

    def __repr__(self) -> str:
        return f"<problem {self.name}: {self.choice_count:,} choices, horizon {self.horizon}>"

    def __reduce__(self) -> tuple[type[RelationalMDP], tuple[Problem]]:
        """Machine code stays behind, and a copy in another process finds it in the cache."""
        return RelationalMDP, (self.problem,)

    @cached_property
    def names(self) -> Names:
        """Facts, actions and expressions by name."""
        return Names(self.problem, self.programs, self.layout, self.referee, self._start)

    @property
    def has_quick_masks(self) -> bool:
        """Whether `legal` does without judging the joint preconditions for each choice."""
        return self._chooser.is_tabled or not self.programs.schema.constraints.joint

    @cached_property
    def is_certain(self) -> bool:
        """Whether the domain leaves nothing to chance."""
        domain = self.problem.domain
        expressions = (domain.reward, *(cpf.body for cpf in domain.cpfs))
        nodes = (node for expression in expressions for node in walk(expression))
        certain = Distribution.KRON_DELTA, Distribution.DIRAC_DELTA
        return not any(
            isinstance(node, DiscreteDraw)
            or (isinstance(node, Draw) and node.distribution not in certain)
            for node in nodes
        )

    @cached_property
    def has_demands(self) -> bool:
        """Whether a set of legal choices may need more before it is a legal action."""
        joint = self.max_choices > 1 and bool(self.programs.schema.constraints.joint)
        return joint and self._chooser.completer.has_demands

    @cached_property
    def structure(self) -> Structure:
        read = self._step.read_flags
        if self.problem.domain.classical:
            read = np.ones_like(read)
        elif self.programs.schema.constraints.joint:
            read = read | self._chooser.completer.routine.read_flags
        return self.layout.structure(read)

    def choice_name(self, choice: int) -> str:
        return self.layout.choice_name(choice)

    def reset(self, episodes: int, seed: int = 0, first_episode: int = 0) -> States:
        if not isinstance(seed, int | np.integer):
            raise RelplanError(f"a seed is a whole number, not {seed!r}")
        states = self._start.take(np.zeros(episodes, np.intp))
        states.streams[:] = episode_streams(int(seed), first_episode + np.arange(episodes))
        return states

    def step(self, states: States, actions: Actions, check: bool = True) -> Floats:
        if check:
            try:
                self.referee.refuse_illegal(states, actions)
            except SimulationError as error:
                raise self._naming_action(error, actions) from None
        rewards: Floats = self._step(states, actions)[1][0]
        return rewards

    def legal(
        self, states: States, chosen: Indices | None = None, amounts: Floats | None = None
    ) -> Bools:
        """As `MDP.legal`, with the numeric actions at `amounts`, or else at their defaults."""
        if self.amounts is None:
            return self._chooser.legal(states, chosen)
        return self.amounts.legal(states, chosen, amounts)

    def legal_at_rest(self, states: States, chosen: Indices | None = None) -> Bools:
        """As `legal`, with the numeric actions as near to their defaults as their bounds allow."""
        resting = None if self.amounts is None else self.amounts.resting(states)
        return self.legal(states, chosen, resting)

    def random_actions(self, states: States) -> Actions:
        if self.amounts is None:
            found, choices = self._chooser.random(states)
            actions = Actions(choices)
        else:
            found, actions = self.amounts.random(states)
        if not (found.all() or (found | states.done).all()):
            step = states.steps[np.argmin(found | states.done)] + 1
            raise SimulationError(
                f"no legal action was found at step {step} of {self.name}",
                self.problem.instance.at,
                "the preconditions must allow some action in every state that is not terminal",
            )
        return actions

    def starts(self) -> Outcomes:
        return Outcomes(np.zeros(1, np.int64), np.ones(1), np.zeros(1), self.reset(1))

    def successors(self, states: States, actions: Actions, limit: int) -> Outcomes:
        """Runs the step once for each path through its draws, which gives each leaf just once."""
        for draw in self.programs.step.lowering.unlistable:
            name = draw.distribution.value
            raise RelplanError(f"the outcomes of {name} cannot be listed exactly", draw.at)
        sources = np.arange(len(states))
        paths, decided = np.zeros(len(states), np.int64), np.zeros(len(states), np.int64)
        found: list[Outcomes] = []
        total = len(states)
        while len(sources) or not found:
            after = states.take(sources)
            amounts = None if actions.amounts is None else actions.amounts[:, sources]
            record = np.array([paths, np.ones(len(paths)), np.zeros(len(paths))], np.float64)
            rewards = self._step(after, Actions(actions.choices[:, sources], amounts), record)[1][0]
            found.append(Outcomes(sources, record[1], rewards, after))
            # Each draw that a path left at "false" starts a new path that takes "true" there.
            forks = record[2].astype(np.int64) - decided
            total += int(forks.sum())
            if total > limit or record[2].max(initial=0) > _MAX_DRAWS:
                raise TooManyOutcomesError(total)
            parents = np.arange(len(sources)).repeat(forks)
            bits = np.arange(len(parents)) + (decided + forks - forks.cumsum())[parents]
            sources, paths, decided = sources[parents], paths[parents] | 1 << bits, bits + 1
        *arrays, batches = zip(*found, strict=True)
        origins, chances, earned = map(np.concatenate, arrays)
        return Outcomes(origins, chances, earned, States.concatenate(batches))

    def is_sure(self, states: States, actions: Actions) -> Bools:
        """[batch]: whether the step is known to have just one outcome."""
        if self.is_certain or self.programs.step.lowering.unlistable:
            return np.full(len(states), self.is_certain)
        record = np.repeat([[0.0], [1.0], [0.0]], len(states), axis=1)
        self._step(states.copy(), actions, record)
        sure: Bools = record[2] == 0
        return sure

    def _naming_action(self, error: SimulationError, actions: Actions) -> SimulationError:
        named = settings_text(self.names.action(actions, error.episode))
        hint = f"the action was {textwrap.shorten(named, _HINT_WIDTH, placeholder=' ...')}"
        (fault,) = error.diagnostics
        hint = f"{hint}; {fault.hint}" if fault.hint else hint
        fuller = SimulationError(fault.message, fault.at, hint)
        fuller.episode = error.episode
        return fuller

    @cached_property
    def _start(self) -> States:
        layout = self.layout
        flags, numbers = (values[FIRST_STATE_SLOT:, None] for values in layout.defaults())
        start = States(
            np.array(flags[: layout.flag_rows], np.bool_),
            np.array(numbers[: layout.number_rows], np.float64),
            np.zeros(1, np.uint64),
            np.zeros(1, np.int32),
            np.zeros(1, np.bool_),
        )
        if self.programs.start is not None:
            start.done[:] = Routine(self.programs.start, layout)(start)[0][0]
        return start


def load(
    domain: str | Path, instance: str | Path | int | None = None, horizon: int | None = None
) -> RelationalMDP:
    """Compile a domain and an instance, each given by name or by path."""
    return RelationalMDP(with_horizon(read_problem(domain, instance), horizon))


def with_horizon(problem: Problem, horizon: int | None) -> Problem:
    """The problem with another horizon, if one is given."""
    if horizon is None:
        return problem
    check_whole("the horizon", horizon, 0, 2**31 - 1)
    return Problem(problem.domain, dataclasses.replace(problem.instance, horizon=int(horizon)))
