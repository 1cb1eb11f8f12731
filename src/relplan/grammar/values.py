"""Checks a written value, a default or a fact's, against its fluent's range."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real

from relplan.diagnostics import Location
from relplan.grammar.expression_builder import MAX_INTEGER
from relplan.grammar.expression_checks import describe_range
from relplan.grammar.faults import Faults, at_word
from relplan.model.printer import print_value
from relplan.model.problem import Fluent, Value


def number_in(range_: str, value: Value) -> Value | None:
    """`value` as a bool, int or float, if it is exactly one of that range."""
    if not isinstance(value, Real) or value != value:
        return None
    if range_ == "bool":
        return bool(value) if value in (0, 1) else None
    if range_ == "real":
        return None if isinstance(value, Integral) and abs(value) > 1e308 else float(value)
    return int(value) if abs(value) <= MAX_INTEGER and value == math.floor(value) else None


def member_of(names: Collection[str], value: Value) -> str | None:
    """The spelling that `names` has for `value`: the '@' is optional in pyRDDLGym's dialect."""
    if not isinstance(value, str):
        return None
    spellings = value, f"@{value}", value.removeprefix("@")
    return next((spelling for spelling in spellings if spelling in names), None)


def report_wrong_value(fluent: Fluent, value: Value, at: Location | None, faults: Faults) -> None:
    text = print_value(value)
    message = f"the value of {fluent.name} must be {describe_range(fluent.range)}, not {text}"
    faults.error(message, at_word(at, text))
