"""The paper's settings, and its table of stages for four domains."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from relplan.generators import rddl
from relplan.generators.functions import Generator
from relplan.generators.source import Size
from relplan.model.problem import Instance


@dataclass(frozen=True)
class Settings:
    gamma: float
    alpha: float
    epsilon: float = 0.1
    episodes: int = 1250  # for each stage
    episode_steps: int = 40
    replay: int = 20_000
    interval: int = 32  # table updates between two fits of the network
    minibatches: int = 25
    minibatch: int = 32
    complexity: int = 5
    pool_limit: int = 600  # ours: the paper's four domains stay under it


class Row(NamedTuple):
    generator: Generator  # the one that the sizes are meant for
    sizes: tuple[Size, ...]
    settings: Settings
    prefers: Callable[[Instance], bool] = lambda instance: True


def _spares_the_targets(instance: Instance) -> bool:
    """A target that starts alight costs the same at every step whatever is done, and with gamma 1
    that sum grows until it drowns the differences between actions."""
    targets = {fact.arguments for fact in instance.non_fluents if fact.fluent == "TARGET"}
    return not any(fact.arguments in targets for fact in instance.initial_state)


FOR_REWARDS, FOR_COSTS = Settings(gamma=0.9, alpha=0.05), Settings(gamma=1.0, alpha=0.3)
_GRIDS = (2, 2), (3, 3), (4, 4)
TABLE = {
    "sysadmin_mdp": Row(rddl.sysadmin, ((3,), (4,), (6,)), FOR_REWARDS),
    "game_of_life_mdp": Row(rddl.game_of_life, _GRIDS, FOR_REWARDS),
    "academic_advising_mdp": Row(
        rddl.academic_advising, ((2, 2, 2), (3, 3, 3), (4, 4, 4)), FOR_COSTS
    ),
    "wildfire_mdp": Row(rddl.wildfire, _GRIDS, FOR_COSTS, _spares_the_targets),
}
