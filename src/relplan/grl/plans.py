"""Plans for classical problems, found by following a policy."""

from __future__ import annotations

import copy
import heapq
import itertools
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from relplan.compiler.layout import LANES
from relplan.diagnostics import RelplanError, check_whole
from relplan.grammar.faults import counted
from relplan.grl.runs import load_policy
from relplan.mdp.interface import NOTHING, Actions, Bools, Indices, Policy, States
from relplan.model.problem import Kind
from relplan.problems.relational import RelationalMDP
from relplan.store import refuse_overwrite, write_atomically

Scorer = Callable[[States, Indices, Bools], NDArray[np.float32]]

# By default a search may expand this many states more than twice the horizon.
_SPARE_EXPANSIONS = 5000


@dataclass(frozen=True)
class Plan:
    """`failure` says why none was found. `seconds` leaves out loading and compiling.

    With no `backtracks`, the policy found the plan by only passing over states already seen.
    """

    instance: str
    actions: tuple[str, ...]
    cost: float
    expanded: int
    backtracks: int
    seconds: float
    failure: str | None = None

    @property
    def solved(self) -> bool:
        return self.failure is None

    def text(self) -> str:
        """In the competition's format."""
        if self.failure:
            raise RelplanError(f"no plan was found for {self.instance}: {self.failure}")
        kind = "unit" if self.cost == len(self.actions) else "general"
        return "\n".join([*self.actions, f"; cost = {self.cost:.15g} ({kind} cost)\n"])

    def save(self, path: str | Path, force: bool = False) -> None:
        refuse_overwrite(path, force)
        write_atomically(path, self.text())


def plan(
    policy: Policy | str | Path,
    mdp: RelationalMDP,
    *,
    horizon: int | None = None,
    budget: int | None = None,
) -> Plan:
    """Take the best-scored action that leads to a new state, until the goal or the `horizon`.

    When stuck, go back to an action passed over, until `budget` states have been expanded.
    """
    _refuse_unplannable(mdp)
    for name, count in ("horizon", horizon), ("budget", budget):
        if count is not None:
            check_whole(f"the {name}", count, 0, 2**31 - 1)
    if horizon is not None:
        mdp = copy.copy(mdp)
        mdp.horizon = horizon
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(policy)
    budget = 2 * mdp.horizon + _SPARE_EXPANSIONS if budget is None else budget
    return _Search(mdp, _scorer(policy, mdp), budget).run()


def _refuse_unplannable(mdp: RelationalMDP) -> None:
    if not isinstance(mdp, RelationalMDP):
        raise RelplanError(f"plan takes a problem, not {mdp!r}", hint="make one with relplan.load")
    domain, hint = mdp.problem.domain, "use `evaluate` or `simulate` to run a policy on it"
    if not domain.classical:
        raise RelplanError(f"plans are for PDDL problems, and {domain.name} is RDDL", hint=hint)
    for outcome in domain.fluents_of(Kind.INTERMEDIATE):
        message = f"{domain.name} has oneof effects, so no fixed plan is sure to reach the goal"
        raise RelplanError(message, outcome.at, hint)


def _scorer(policy: Policy, mdp: RelationalMDP) -> Scorer:
    """A policy that only acts scores its own choice above all the others."""
    if hasattr(policy, "scorer"):
        scorer: Scorer = policy.scorer(mdp)
        return scorer
    if not hasattr(policy, "actor"):
        raise RelplanError(f"a policy is a trained one or a run's folder, not {policy!r}")
    actor = policy.actor(mdp)

    def score(states: States, chosen: Indices, legal: Bools) -> NDArray[np.float32]:
        scores = np.zeros(legal.shape, np.float32)
        scores[actor(states).choices, np.arange(len(states))] = 1
        return scores

    return score


@dataclass(slots=True)
class _Node:
    """A state, how it was reached, and the choices not yet tried there, best first."""

    facts: bytes
    parent: _Node | None
    choice: int
    depth: int
    cost: float
    deviations: int  # how often the path to it went back to a choice passed over
    is_goal: bool
    untried: Indices | None = None
    regrets: NDArray[np.float32] | None = None  # how far each scores below the state's best


class _Search:
    def __init__(self, mdp: RelationalMDP, score: Scorer, budget: int) -> None:
        self._mdp, self._score, self._budget = mdp, score, budget
        self._state = mdp.reset(1)
        self._root = _Node(_packed(self._state)[0], None, NOTHING, 0, 0.0, 0, self._state.done[0])
        self._seen = {self._root.facts}
        self._passed: list[tuple[int, bool, float, int, _Node]] = []
        self._order = itertools.count()
        self._expanded = self._backtracks = 0
        self._met_horizon = False

    def run(self) -> Plan:
        self._rank(self._root)
        self._mdp.step(self._state.copy(), Actions(np.zeros((1, 1), np.int32)), check=False)
        started = time.perf_counter()
        goal = self._dive(self._root)
        while goal is None and self._passed and self._expanded < self._budget:
            self._backtracks += 1
            goal = self._dive(self._advance(heapq.heappop(self._passed)[-1], deviating=True))
        cost, actions, failure = goal.cost if goal else 0.0, [], None if goal else self._failure()
        while goal and goal.parent:
            words = re.findall(r"[^(), ]+", self._mdp.choice_name(goal.choice))
            actions.append(f"({' '.join(words).lower()})")
            goal = goal.parent
        effort = self._expanded, self._backtracks, time.perf_counter() - started
        return Plan(self._mdp.name, tuple(reversed(actions)), cost, *effort, failure)

    def _failure(self) -> str:
        longer = f"some paths met the horizon of {counted(self._mdp.horizon, 'step')} (--horizon)"
        if self._expanded >= self._budget:
            spent = f"the budget of {counted(self._budget, 'state')} is spent (--budget)"
            return f"{spent}, and {longer}" if self._met_horizon else spent
        if self._met_horizon:
            return longer
        return f"none exists, as the goal holds in no reachable state ({len(self._seen):,} in all)"

    def _dive(self, node: _Node | None) -> _Node | None:
        while node is not None and not node.is_goal:
            self._met_horizon |= node.depth >= self._mdp.horizon
            if node.depth >= self._mdp.horizon or self._expanded >= self._budget:
                return None
            self._expanded += 1
            self._rank(node)
            node = self._advance(node, deviating=False)
        return node

    def _state_of(self, node: _Node) -> States:
        bits = np.unpackbits(np.frombuffer(node.facts, np.uint8), count=len(self._state.flags))
        self._state.flags[:, 0], self._state.steps[0] = bits, node.depth
        return self._state

    def _rank(self, node: _Node) -> None:
        state = self._state_of(node)
        legal = self._mdp.legal(state)
        choices = 1 + np.flatnonzero(legal[1:, 0]).astype(np.int32)
        scores = self._score(state, np.zeros((0, 1), np.int32), legal)[choices, 0]
        order = np.argsort(-scores, kind="stable")
        node.untried, node.regrets = choices[order], scores[order[:1]] - scores[order]

    def _advance(self, node: _Node, deviating: bool) -> _Node | None:
        """The first new successor among the choices not yet tried."""
        assert node.untried is not None and node.regrets is not None
        # The first usually will do. For the others, a kernel steps all its lanes at once.
        for first, end in itertools.pairwise([0, *range(1, len(node.untried) + LANES, LANES)]):
            choices = node.untried[first:end]
            after = self._state_of(node).take(np.zeros(len(choices), np.intp))
            rewards = self._mdp.step(after, Actions(choices[None]), check=False)
            for lane, facts in enumerate(_packed(after)):
                if facts not in self._seen:
                    self._seen.add(facts)
                    self._pass_over(node, tried=first + lane + 1)
                    path = node.depth + 1, node.cost - float(rewards[lane])
                    deviations = node.deviations + deviating
                    return _Node(facts, node, choices[lane], *path, deviations, after.done[lane])
        return None

    def _pass_over(self, node: _Node, tried: int) -> None:
        """Keep the other choices for later: fewest deviations first, then the closest calls.

        A tie comes last, because it is usually the same mistake with another object.
        """
        assert node.untried is not None and node.regrets is not None
        node.untried, node.regrets = node.untried[tried:], node.regrets[tried:]
        if len(node.untried):
            regret = float(node.regrets[0])
            heapq.heappush(
                self._passed, (node.deviations, regret == 0, regret, next(self._order), node)
            )


def _packed(states: States) -> list[bytes]:
    return [row.tobytes() for row in np.packbits(np.ascontiguousarray(states.flags.T), axis=1)]
