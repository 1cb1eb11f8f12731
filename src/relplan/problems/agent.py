"""Playing in pyRDDLGym, whose states and actions are dicts with keys like `running___c1`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import itemgetter
from typing import Any

from relplan.compiler.layout import is_flag
from relplan.diagnostics import RelplanError, did_you_mean
from relplan.mdp.interface import Actions, Policy, States
from relplan.model.problem import PRIMITIVE_RANGES, Fluent, Kind, Value, ground_name
from relplan.problems.arrays import observed_kind
from relplan.problems.relational import RelationalMDP


def ground_key(fluent: str, objects: Iterable[str]) -> str:
    arguments = "__".join(name.removeprefix("@") for name in objects)
    return f"{fluent}___{arguments}" if arguments else fluent


class GroundDicts:
    """Converts one episode. Where a domain has observations, dicts hold those and no state."""

    def __init__(self, mdp: RelationalMDP) -> None:
        self._mdp, self._tables = mdp, mdp.layout.tables
        observed = mdp.problem.domain.fluents_of(observed_kind(mdp))
        self._keys = {fluent: keys for fluent in observed if (keys := self._keys_of(fluent))}
        self._readers = [
            (fluent, mdp.layout.state_rows(fluent), itemgetter(*keys, keys[0]), self._codes(fluent))
            for fluent, keys in self._keys.items()
        ]

    def observation(self, states: States, episode: int = 0) -> dict[str, Value]:
        names, found = self._mdp.names, {}
        for fluent, keys in self._keys.items():
            numbers = names.rows(states, fluent)[:, episode].tolist()
            for key, number in zip(keys, numbers, strict=True):
                value = names.decode(fluent.range, number)
                found[key] = value.removeprefix("@") if isinstance(value, str) else value
        return found

    def read(self, observation: Mapping[str, Any], states: States, episode: int = 0) -> None:
        """Write an observation into `states`. None, as before a first step, is the default."""
        for fluent, rows, getter, codes in self._readers:
            try:
                # The getter has one key twice, so that it always gives a tuple.
                values = getter(observation)[:-1]
            except KeyError as error:
                raise self._missing(error.args[0], observation) from None
            except (TypeError, IndexError):
                hint = "env.reset() returns (observation, info)"
                raise RelplanError(
                    "an observation is a dict of ground fluents", hint=hint
                ) from None
            target = (states.flags if is_flag(fluent) else states.numbers)[rows, episode]
            try:
                if values[0] is None:
                    target[:] = self._tables.default(fluent)
                else:
                    target[:] = values if codes is None else [codes[value] for value in values]
            except (KeyError, TypeError, ValueError) as error:
                message = f"the observation has a value that '{fluent.name}' cannot take: {error}"
                raise RelplanError(message) from None

    def action(self, actions: Actions, episode: int = 0) -> dict[str, Value]:
        """What is not at its default. An object is its place in its type, as in `action_space`."""
        found: dict[str, Value] = {}
        for (fluent, objects, _), value in self._mdp.names.settings_of(actions, episode):
            if isinstance(value, str):
                positions = self._tables.objects.positions[fluent.range]
                value = int(positions[self._tables.objects.index[value]])
            found[ground_key(fluent.name, objects)] = value
        return found

    def actions(self, action: Mapping[str, Any]) -> Actions:
        """A batch of one."""
        named = {}
        for key, value in action.items():
            if key not in self._action_names:
                hint = did_you_mean(key, self._action_names)
                raise RelplanError(f"there is no ground action '{key}'", hint=hint)
            name, fluent = self._action_names[key]
            codes = self._codes(fluent) or {}
            named[name] = self._tables.objects.names[codes[value]] if value in codes else value
        return self._mdp.names.actions(named)

    @cached_property
    def _action_names(self) -> dict[str, tuple[str, Fluent]]:
        problem = self._mdp.problem
        return {
            ground_key(fluent.name, objects): (ground_name(fluent.name, objects), fluent)
            for fluent in problem.domain.fluents_of(Kind.ACTION)
            for objects in itertools.product(*(problem.members[t] for t in fluent.parameters))
        }

    def _keys_of(self, fluent: Fluent) -> list[str]:
        tuples, names = self._tables.tuples[fluent.name], self._mdp.names
        return [ground_key(fluent.name, names.object_names(objects)) for objects in tuples]

    def _codes(self, fluent: Fluent) -> dict[str | int, int] | None:
        """An object's index, by its name or by its place in its type."""
        if fluent.range in PRIMITIVE_RANGES:
            return None
        codes: dict[str | int, int] = {}
        for place, name in enumerate(self._mdp.problem.members[fluent.range]):
            spellings = place, name, name.removeprefix("@")
            codes |= dict.fromkeys(spellings, self._tables.objects.index[name])
        return codes

    def _missing(self, key: str, observation: Mapping[str, Any]) -> RelplanError:
        hint = f"the environment must play {self._mdp.name}, with vectorized=False"
        return RelplanError(
            f"the observation has no '{key}' among its {len(observation)} keys", hint=hint
        )


class Agent:
    """A policy with the methods of pyRDDLGym's agents. It counts steps, so `reset` each episode."""

    use_tensor_obs = False

    def __init__(self, policy: Policy, mdp: RelationalMDP, seed: int = 0) -> None:
        self.mdp, self._actor, self._dicts = mdp, policy.actor(mdp), GroundDicts(mdp)
        self._seed, self._episode, self._steps = seed, 0, 0
        self._states = mdp.reset(1, seed)

    def reset(self) -> None:
        if self._steps:
            self._episode, self._steps = self._episode + 1, 0
            self._states = self.mdp.reset(1, self._seed, self._episode)

    def sample_action(self, observation: Mapping[str, Any]) -> dict[str, Value]:
        states = self._states
        self._dicts.read(observation, states)
        # Past the horizon, every step is taken as the last.
        states.steps[0] = max(0, min(self._steps, self.mdp.horizon - 1))
        actions = self._actor(states)
        self._steps += 1
        return self._dicts.action(actions)
