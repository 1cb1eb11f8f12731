"""What the model calls the parts of a PDDL domain, and how it knows a PDDL file.

PDDL ignores case and is read in lower case. So a name that would clash in the model only gets
capitals, and `lower()` always gives the user's name back.
"""

from __future__ import annotations

import re
from collections.abc import Container

from relplan.diagnostics import Source
from relplan.model.problem import GOAL, PRIMITIVE_RANGES

ROOT_TYPE = "object"
TOTAL_COST = "total-cost"
NEGATED_GOAL = f"{GOAL}not-"
# A non-fluent that is true where the goal is more than a list of literals.
HAS_GOAL_FORMULA = "Has-Goal-Formula"

_OPENING = re.compile(r"\s*[;(]")


def is_pddl(source: Source) -> bool:
    """No RDDL file starts with a bracket or a semicolon."""
    return source.name.lower().endswith(".pddl") or bool(_OPENING.match(source.text))


def predicate_name(written: str) -> str:
    """`goal-at` must not pass for the goal of `at`, nor the goal of `not-p` for that of ¬p."""
    return written.capitalize() if written.startswith((GOAL, "not-")) else written


def action_name(written: str, predicates: Container[str]) -> str:
    return written.upper() if written in predicates or written.startswith(GOAL) else written


def type_name(written: str, fluents: Container[str]) -> str:
    is_taken = written in PRIMITIVE_RANGES or written in fluents
    return written.capitalize() if is_taken and written != ROOT_TYPE else written
