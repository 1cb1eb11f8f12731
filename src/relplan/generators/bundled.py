"""The generator of each bundled domain."""

from __future__ import annotations

from relplan.generators import pddl, rddl
from relplan.generators.functions import Generator

BUNDLED: dict[str, Generator] = {
    "sysadmin": rddl.sysadmin,
    "academic-advising": rddl.academic_advising,
    "game-of-life": rddl.game_of_life,
    "wildfire": rddl.wildfire,
    "gripper": pddl.gripper,
    "blocksworld": pddl.blocksworld,
    "miconic": pddl.miconic,
    "visitall": pddl.visitall,
    "spanner": pddl.spanner,
    "delivery": pddl.delivery,
}
