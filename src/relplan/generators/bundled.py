"""The generator of each bundled domain."""

from __future__ import annotations

from relplan.generators import rddl
from relplan.generators.functions import Generator

BUNDLED: dict[str, Generator] = {
    "sysadmin": rddl.sysadmin,
    "academic-advising": rddl.academic_advising,
    "game-of-life": rddl.game_of_life,
    "wildfire": rddl.wildfire,
}
