"""Learning one problem: a Q-table that starts from the network, and teaches it through replay."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relplan.diagnostics import RelplanError
from relplan.dl.evaluator import Evaluator
from relplan.dl.program import Program
from relplan.grl.paper.encoding import Encoder, Integers
from relplan.grl.paper.network import fit, predict
from relplan.grl.paper.settings import Settings
from relplan.grl.policy import Reals, rounds_of_choice
from relplan.mdp.interface import Actions, Bools, Indices, States
from relplan.problems.relational import RelationalMDP

_KEY_BYTES = 16
_NONE_CHOSEN = np.zeros((0, 1), np.int32)


@dataclass
class Student:
    """The network and its optimiser, which are all that one stage hands to the next."""

    parameters: Reals
    moments: Reals
    updates: int = 0


class _Entry(NamedTuple):
    """What a state offers. `values` is its row of the table, one for each legal choice."""

    choices: Integers
    values: Reals
    features: Reals


class QLearning:
    """Where a step takes several actions, each choice is a decision of its own, with no reward."""

    def __init__(
        self,
        mdp: RelationalMDP,
        program: Program,
        student: Student,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.mdp, self._student, self._settings, self._rng = mdp, student, settings, rng
        self._evaluator = Evaluator(program, mdp.structure)
        self._encoder = Encoder(self._evaluator, mdp.choice_count)
        self._owners = np.zeros(mdp.choice_count, np.int64)
        self._table: dict[bytes, Reals] = {}
        self._inputs = np.zeros((settings.replay, self._encoder.width), np.float32)
        self._targets = np.zeros(settings.replay, np.float32)
        self._updates = 0
        # The last decision, and what has followed it: its update waits for the next state's row.
        self._waiting: tuple[_Entry, int] | None = None
        self._reward, self._discount = 0.0, 1.0

    def episode(self, states: States, most_steps: int) -> float:
        """Learn from one episode, which `states` starts and follows. Gives its return."""
        mdp, earned = self.mdp, 0.0
        for step in range(min(most_steps, self._settings.episode_steps, mdp.horizon)):
            picks = [round_.picks for round_ in rounds_of_choice(mdp, states, self._decide)]
            self._reward = float(mdp.step(states, Actions(np.array(picks)), False)[0])
            self._discount = self._settings.gamma
            earned += mdp.discount**step * self._reward
            if states.done[0]:
                self._update(0.0)
                return earned
        # The table has no clock, so running out of steps is a cut and not an end.
        self._update(float(self._entry(states, _NONE_CHOSEN, mdp.legal(states)).values.max()))
        return earned

    def values(self, state: States) -> dict[int, float]:
        """The table's value of each legal first choice: the policy for this problem alone."""
        choices, values, _ = self._entry(state, _NONE_CHOSEN, self.mdp.legal(state))
        return dict(zip(choices.tolist(), values.tolist(), strict=True))

    def _decide(self, state: States, chosen: Indices, legal: Bools) -> Reals:
        """Scores that single out an epsilon-greedy choice."""
        entry = self._entry(state, chosen, legal)
        self._update(float(entry.values[entry.values.argmax()]))
        explores = self._rng.random() < self._settings.epsilon
        index = int(self._rng.integers(len(entry.choices)) if explores else entry.values.argmax())
        self._waiting, self._reward, self._discount = (entry, index), 0.0, 1.0
        scores = np.zeros(legal.shape, np.float32)
        scores[entry.choices[index], 0] = 1
        return scores

    def _entry(self, state: States, chosen: Indices, legal: Bools) -> _Entry:
        facts = state.flags.tobytes() + state.numbers.tobytes()
        if len(chosen):
            facts += np.sort(chosen, axis=0).tobytes()
        key = hashlib.blake2b(facts, digest_size=_KEY_BYTES).digest()
        choices = legal.ravel().nonzero()[0]
        features = self._encoder.stack(self._evaluator(state, chosen))
        if (values := self._table.get(key)) is None:
            if not len(choices):
                cause = f"no action is legal at step {state.steps[0] + 1} of {self.mdp.name}"
                hint = (
                    "the preconditions must allow some action in every state that is not terminal"
                )
                raise RelplanError(cause, hint=hint)
            inputs = self._encoder.inputs(features, self._owners, choices)
            values = self._table[key] = predict(self._student.parameters, inputs)
        return _Entry(choices, values, features)

    def _update(self, value_ahead: float) -> None:
        if self._waiting is None:
            return
        ((choices, values, features), index), self._waiting = self._waiting, None
        settings, student, old = self._settings, self._student, float(values[index])
        new = old + settings.alpha * (self._reward + self._discount * value_ahead - old)
        slot = self._updates % settings.replay
        values[index] = self._targets[slot] = new
        self._inputs[slot] = self._encoder.inputs(features, self._owners, choices[index:][:1])
        self._updates += 1
        if self._updates % settings.interval == 0:
            shape = settings.minibatches, settings.minibatch
            drawn = self._rng.integers(min(self._updates, settings.replay), size=shape)
            optimiser = student.parameters, student.moments, student.updates
            fit(*optimiser, self._inputs, self._targets, drawn)
            student.updates += settings.minibatches

    def stored(self) -> dict[str, NDArray[Any]]:
        """All that there is between two episodes."""
        rows = list(self._table.values())
        return {
            "table.keys": np.frombuffer(b"".join(self._table), np.uint8),
            "table.lengths": np.array([len(row) for row in rows], np.int64),
            "table.values": np.concatenate([np.zeros(0, np.float32), *rows]),
            "table.updates": np.array([self._updates]),
            "replay.inputs": self._inputs[: self._updates],
            "replay.targets": self._targets[: self._updates],
        }

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        keys = map(bytes, arrays["table.keys"].reshape(-1, _KEY_BYTES))
        rows = np.split(arrays["table.values"].copy(), arrays["table.lengths"].cumsum())[:-1]
        self._table = dict(zip(keys, rows, strict=True))
        self._updates = int(arrays["table.updates"][0])
        self._inputs[: self._updates] = arrays["replay.inputs"]
        self._targets[: self._updates] = arrays["replay.targets"]
