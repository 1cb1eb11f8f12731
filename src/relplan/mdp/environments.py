"""An MDP as a Gymnasium environment, single or vectorised."""

from __future__ import annotations

from typing import Any, Literal, Protocol

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from relplan.diagnostics import RelplanError, check_whole
from relplan.mdp.interface import MDP, Actions, Bools, Floats, States

Observation = dict[str, Any]
Info = dict[str, Any]
OnIllegal = Literal["replace", "raise"]


class View(Protocol):
    """How an MDP looks to Gymnasium. With `single`, arrays have no batch axis; else it is first."""

    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]

    @property
    def mdp(self) -> MDP: ...

    def observe(self, states: States, single: bool) -> Observation:
        """Fresh arrays, which no later step changes."""

    def mask(self, states: States, single: bool, partial: Any = None) -> Any:
        """What may be taken, or added to a `partial` action, in the form of the action space."""

    def actions(
        self, action: Any, states: States, single: bool, strict: bool
    ) -> tuple[Actions, Any]:
        """Legal `Actions`, and which episodes had theirs replaced. `strict` refuses instead."""


class _Episodes:
    """What both kinds of environment keep: their states, and where they are in the seed's list."""

    np_random: np.random.Generator

    def __init__(self, view: View, on_illegal: OnIllegal, masks: bool) -> None:
        if on_illegal not in ("replace", "raise"):
            raise RelplanError(f"on_illegal is 'replace' or 'raise', not {on_illegal!r}")
        if view.mdp.horizon < 1:
            raise RelplanError(f"{view.mdp.name} has the horizon 0, so it has no step to take")
        self.view, self.mdp = view, view.mdp
        self._strict, self._masks = on_illegal == "raise", masks
        self._states: States | None = None
        self._seed, self._next_episode = 0, 0

    @property
    def states(self) -> States:
        """The live states. Changes to them take effect at the next step."""
        if self._states is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        return self._states

    def _restart(self, seed: int | None, count: int) -> None:
        if seed is None and self._states is None:
            seed = int(self.np_random.integers(2**63))
        if seed is not None:
            self._seed, self._next_episode = seed, 0
        self._states = self._fresh(count)

    def _fresh(self, count: int) -> States:
        self._next_episode += count
        return self.mdp.reset(count, self._seed, self._next_episode - count)


class Env(_Episodes, gymnasium.Env[Observation, Any]):
    """The episodes after `reset(seed=s)` are those of `MDP.reset` for that seed, in turn."""

    def __init__(self, view: View, on_illegal: OnIllegal = "replace", masks: bool = True) -> None:
        super().__init__(view, on_illegal, masks)
        self.observation_space, self.action_space = view.observation_space, view.action_space
        self._steps_left = 0

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        gymnasium.Env.reset(self, seed=seed)
        self._restart(seed, 1)
        self._steps_left = self.mdp.horizon
        info = {"action_mask": self.action_masks()} if self._masks else {}
        return self.observation(), info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        states, view = self._states, self.view
        if states is None or not self._steps_left:
            raise gymnasium.error.ResetNeeded("no episode is running: call reset()")
        actions, replaced = view.actions(action, states, True, self._strict)
        reward = self.mdp.step(states, actions, self._strict).item()
        terminated = states.done.item()
        self._steps_left = 0 if terminated else self._steps_left - 1
        info = {"illegal_action": replaced}
        if self._masks:
            info["action_mask"] = view.mask(states, True)
        truncated = not (terminated or self._steps_left)
        return view.observe(states, True), reward, terminated, truncated, info

    def observation(self) -> Observation:
        return self.view.observe(self.states, True)

    def action_masks(self, partial: Any = None) -> Any:
        """What may be taken now, or added to a `partial` action."""
        return self.view.mask(self.states, True, partial)


class VecEnv(_Episodes, VectorEnv[Observation, Any, Any]):
    """The step after an episode's last starts the next one: it ignores its action, and earns 0."""

    def __init__(
        self, view: View, num_envs: int, on_illegal: OnIllegal = "replace", masks: bool = True
    ) -> None:
        check_whole("num_envs", num_envs)
        super().__init__(view, on_illegal, masks)
        self.num_envs = int(num_envs)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self.single_observation_space = view.observation_space
        self.single_action_space = view.action_space
        self.observation_space = batch_space(view.observation_space, self.num_envs)
        self.action_space = batch_space(view.action_space, self.num_envs)
        self._ended: Bools = np.zeros(self.num_envs, np.bool_)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        if not isinstance(seed, int | None):
            raise RelplanError(f"one whole number seeds all the environments, not {seed!r}")
        VectorEnv.reset(self, seed=seed)
        if options and "reset_mask" in options:
            chosen = np.flatnonzero(options["reset_mask"])
            self.states.put(chosen, self._fresh(len(chosen)))
            self._ended[chosen] = False
        else:
            self._restart(seed, self.num_envs)
            self._ended[:] = False
        return self.observation(), self._info({})

    def step(self, actions: Any) -> tuple[Observation, Floats, Bools, Bools, Info]:
        states, restarting = self.states, np.flatnonzero(self._ended)
        states.done[restarting] = True
        taken, replaced = self.view.actions(actions, states, False, self._strict)
        rewards = self.mdp.step(states, taken, self._strict)
        terminated = states.done & ~self._ended
        if len(restarting):
            states.put(restarting, self._fresh(len(restarting)))
        truncated = (states.steps >= self.mdp.horizon) & ~terminated
        self._ended = terminated | truncated
        info = self._info({"illegal_action": replaced})
        return self.observation(), rewards, terminated, truncated, info

    def observation(self) -> Observation:
        return self.view.observe(self.states, False)

    def action_masks(self, partial: Any = None) -> Any:
        """What may be taken now, or added to `partial` actions."""
        return self.view.mask(self.states, False, partial)

    def _info(self, info: Info) -> Info:
        """Gymnasium marks which environments have a key in its twin with an underscore."""
        if self._masks:
            mask = self.action_masks()
            info["action_mask"] = self._marked(mask) if isinstance(mask, dict) else mask
        return self._marked(info)

    def _marked(self, info: Info) -> Info:
        return info | {f"_{key}": np.ones(self.num_envs, np.bool_) for key in info}
