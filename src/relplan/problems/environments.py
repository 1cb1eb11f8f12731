"""Relational problems as Gymnasium environments."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.envs.registration import EnvSpec

from relplan.diagnostics import RelplanError
from relplan.mdp.environments import Env, Observation, OnIllegal, VecEnv
from relplan.mdp.interface import Actions, Bools, Indices, States
from relplan.model.problem import Kind
from relplan.problems.arrays import ActionArrays, Tensor, observed_kind, tensors
from relplan.problems.reading import InstanceName
from relplan.problems.relational import RelationalMDP, load

# Gymnasium samples and checks whole numbers through reals, which hold these exactly.
_LARGEST_INT = 2**53


class RelationalView:
    def __init__(self, mdp: RelationalMDP) -> None:
        self.mdp = mdp
        domain, constraints = mdp.problem.domain, mdp.programs.schema.constraints
        self._observed = tensors(mdp, observed_kind(mdp))
        if not self._observed:
            raise RelplanError(f"{mdp.name} has no fact to observe", domain.at)
        self.observation_space: Space[Any] = spaces.Dict(
            {tensor.name: _space(tensor, -np.inf, np.inf) for tensor in self._observed}
        )
        self._arrays = None if mdp.max_choices <= 1 and mdp.amounts is None else ActionArrays(mdp)
        self.action_space: Space[Any] = spaces.Discrete(mdp.choice_count)
        if self._arrays is not None:
            self.action_space = self._dict_space(self._arrays)
        # With no more choices than this, an action needs no check.
        is_free = not (domain.preconditions or domain.classical or mdp.amounts)
        self._free_choices = mdp.max_choices if is_free else 0
        self._each_choice = np.arange(mdp.choice_count, dtype=np.int32)[:, None]
        self._is_static = all(map(constraints.is_static, domain.preconditions))
        self._static_mask: Any = None
        leaks = observed_kind(mdp) is Kind.OBSERVATION and not self._is_static
        self.wants_masks = not leaks and (
            self._arrays is None or (mdp.has_quick_masks and mdp.choice_count > 1)
        )
        # Most fluents are slices of the state as it stands.
        self._plain = [t for t in self._observed if t.places is None and t.members is None]
        self._others = [tensor for tensor in self._observed if tensor not in self._plain]

    def observe(self, states: States, single: bool) -> Observation:
        if not single:
            return {tensor.name: tensor.read(states) for tensor in self._observed}
        flags, numbers, found = states.flags, states.numbers, {}
        for tensor in self._plain:
            values = (flags if tensor.is_flag else numbers)[tensor.rows, 0].astype(tensor.dtype)
            found[tensor.name] = values if len(tensor.shape) == 1 else values.reshape(tensor.shape)
        for tensor in self._others:
            found[tensor.name] = tensor.read(states)[0]
        return found

    def mask(self, states: States, single: bool, partial: Any = None) -> Any:
        if partial is not None:
            taken = self.actions(partial, states, single, strict=True)[0]
            return self._mask(states, single, taken.choices)
        if not (single and self._is_static):
            return self._mask(states, single, None)
        if (known := self._static_mask) is None:
            running = dataclasses.replace(states, done=np.zeros(1, np.bool_))
            known = self._static_mask = self._mask(running, single, None)
        if self._arrays is None:
            return known.copy()
        return {name: mask.copy() for name, mask in known.items()}

    def actions(
        self, action: Any, states: States, single: bool, strict: bool
    ) -> tuple[Actions, Any]:
        taken, pruned = self._decode(action, states, single)
        if strict and pruned is not None and (pruned & ~states.done).any():
            assert self._arrays is not None
            episode = int((pruned & ~states.done).argmax())
            # Naming them raises the error that has the precondition.
            self.mdp.names.actions(self._arrays.never_legal(action, len(states), episode))
        if strict or len(taken.choices) <= self._free_choices:
            return taken, False if single else np.zeros(len(states), np.bool_)
        allowed = self.mdp.referee.allows(states, taken)
        if pruned is not None:
            allowed &= ~pruned | states.done
        if single and allowed.item():
            return taken, False
        if not allowed.all():
            taken = self._replaced(states, taken, ~allowed, pruned)
        return taken, True if single else ~allowed

    def _mask(self, states: States, single: bool, chosen: Indices | None) -> Any:
        legal = self.mdp.legal_at_rest(states, chosen)
        if self._arrays is None:
            # Gymnasium's `sample(mask)` takes only int8.
            return (legal.ravel() if single else np.ascontiguousarray(legal.T)).view(np.int8)
        masks = self._arrays.masks(legal)
        return {name: mask[0] for name, mask in masks.items()} if single else masks

    def _decode(self, action: Any, states: States, single: bool) -> tuple[Actions, Bools | None]:
        if self._arrays is None:
            if single:
                choice = self._choice(action)
                return Actions(self._each_choice[choice : choice + 1]), None
            return Actions(self._choices(action, len(states))), None
        if not isinstance(action, dict | Mapping):
            names = ", ".join(self._arrays.tensors)
            raise RelplanError(f"an action is a dict with arrays for {names}")
        return self._arrays.actions(action, len(states.done))

    def _replaced(
        self, states: States, taken: Actions, illegal: Bools, pruned: Bools | None
    ) -> Actions:
        """The first that is legal of: the amounts within bounds; no action; a random action."""
        mdp, amounts = self.mdp, None
        waiting = illegal.copy()
        if mdp.amounts is not None and taken.amounts is not None:
            low, high = mdp.amounts.bounds(states)
            rounded = np.where(mdp.amounts.whole, np.round(taken.amounts), taken.amounts)
            amounts = np.clip(rounded, low, high)
            waiting &= ~mdp.referee.allows(states, Actions(taken.choices, amounts))
            if pruned is not None:
                waiting |= pruned
            amounts = np.where(waiting, np.clip(mdp.amounts.defaults, low, high), amounts)
        choices = taken.choices * ~waiting
        if len(
            stuck := np.flatnonzero(
                waiting & ~mdp.referee.allows(states, Actions(choices, amounts))
            )
        ):
            drawn = mdp.random_actions(states.take(stuck))
            choices = np.vstack([choices, np.zeros((len(drawn.choices), len(states)), np.int32)])
            choices[-len(drawn.choices) :, stuck] = drawn.choices
            if amounts is not None:
                amounts[:, stuck] = drawn.amounts
        return Actions(choices, amounts)

    def _choice(self, action: Any) -> int:
        try:
            choice = operator.index(action)
        except TypeError:
            return int(self._choices(action, 1).item())
        if not 0 <= choice < self.mdp.choice_count:
            raise self._unknown(choice)
        return choice

    def _choices(self, action: Any, batch: int) -> Indices:
        choices = np.asarray(action)
        if choices.dtype.kind not in "iu":
            raise self._unknown(action)
        if choices.size != batch:
            raise RelplanError(f"actions must have the shape ({batch},), not {choices.shape}")
        for extreme in choices.min(), choices.max():
            if not 0 <= extreme < self.mdp.choice_count:
                raise self._unknown(int(extreme))
        return choices.astype(np.int32).reshape(1, batch)

    def _unknown(self, action: Any) -> RelplanError:
        top = self.mdp.choice_count - 1
        return RelplanError(f"an action is a whole number from 0 to {top}, not {action!r}")

    def _dict_space(self, arrays: ActionArrays) -> spaces.Dict:
        low = high = np.zeros((0, 1))
        if self.mdp.amounts is not None:
            start = self.mdp.reset(1)
            start.done[:] = False
            low, high = self.mdp.amounts.bounds(start, static=True)
        parts: dict[str, Space[Any]] = {}
        for name, tensor in arrays.tensors.items():
            if tensor.is_numeric:
                limits = (side[tensor.rows].reshape(tensor.shape) for side in (low, high))
                parts[name] = _space(tensor, *limits)
            else:
                parts[name] = _space(tensor, 0, 0)
        return spaces.Dict(parts)


def _space(tensor: Tensor, low: Any, high: Any) -> Space[Any]:
    """The bounds are those of a numeric fluent."""
    if tensor.is_flag:
        return spaces.MultiBinary(tensor.size if len(tensor.shape) == 1 else tensor.shape)
    if tensor.members is not None:
        if len(tensor.shape) == 1 or tensor.fluent.kind is Kind.ACTION:
            return spaces.MultiDiscrete(np.full(tensor.shape, len(tensor.members)))
        # Stable-Baselines3 can't flatten a MultiDiscrete that has several axes.
        low, high = 0, len(tensor.members) - 1
    low, high = np.broadcast_to(low, tensor.shape), np.broadcast_to(high, tensor.shape)
    high = np.maximum(low, high)
    if tensor.dtype is not np.int64:
        return spaces.Box(low.copy(), high, tensor.shape, tensor.dtype)
    # Gymnasium overflows on an infinite bound in an array of whole numbers.
    lowest, highest = (side.clip(-_LARGEST_INT, _LARGEST_INT) for side in (low, high))
    box = spaces.Box(lowest, highest, tensor.shape, np.int64)
    box.bounded_below, box.bounded_above = np.isfinite(low), np.isfinite(high)
    return box


def make_env(
    domain: str | Path | RelationalMDP,
    instance: InstanceName | None = None,
    *,
    on_illegal: OnIllegal = "replace",
    masks: bool | None = None,
    horizon: int | None = None,
) -> Env:
    """One Gymnasium environment. `masks` says whether `info` has an `action_mask`."""
    view = _view(domain, instance, horizon)
    env = Env(view, on_illegal, view.wants_masks if masks is None else masks)
    settings = {"on_illegal": on_illegal, "masks": masks, "horizon": horizon}
    arguments = {"domain": domain, "instance": instance, **settings}
    env.spec = EnvSpec("relplan/Relational-v0", f"{__name__}:make_env", kwargs=arguments)
    return env


def make_vec(
    domain: str | Path | RelationalMDP,
    instance: InstanceName | None = None,
    num_envs: int = 1,
    *,
    on_illegal: OnIllegal = "replace",
    masks: bool | None = None,
    horizon: int | None = None,
) -> VecEnv:
    """Many environments that step together in one kernel."""
    view = _view(domain, instance, horizon)
    return VecEnv(view, num_envs, on_illegal, view.wants_masks if masks is None else masks)


def _view(
    domain: str | Path | RelationalMDP, instance: InstanceName | None, horizon: int | None
) -> RelationalView:
    if not isinstance(domain, RelationalMDP):
        return RelationalView(load(domain, instance, horizon))
    if instance is not None or horizon is not None:
        raise RelplanError("a loaded problem already has its instance and its horizon")
    return RelationalView(domain)
