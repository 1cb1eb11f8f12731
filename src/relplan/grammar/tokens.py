"""RDDL text as tokens, for the parser and the formatter."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from relplan.diagnostics import Location, Source
from relplan.model.problem import Fact, Value

_TAIL = r"[\w-]*[A-Za-z0-9]"
NAME_PATTERN = rf"[A-Za-z](?:{_TAIL})?"
# Longer numbers than any float needs are cut in two, which is a syntax error.
_NUMBER = r"(?:\d{1,400}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<COMMENT>//.*)
    |(?P<PRIMED>{NAME_PATTERN}') | (?P<NAME>{NAME_PATTERN}) | (?P<NUMBER>{_NUMBER})
    |(?P<VARIABLE>\?{_TAIL}) | (?P<ENUM>@{_TAIL}) | (?P<OBJECT>\${NAME_PATTERN})
    |(?P<FOREIGN>!=|&&|\|\||\*\*|/\*|->)
    |(?P<INFIX><=>|=>|[=~<>]=|[<>|^&*/]) | (?P<MARK>[-+~=:;,_(){{}}\[\]]) | (?P<STRAY>\S))""",
    re.ASCII | re.VERBOSE,
)
_MEMBER = rf"(?:{NAME_PATTERN}|@{_TAIL})"
_FACT = re.compile(
    rf"\s*({NAME_PATTERN})(?:\(\s*({_MEMBER}(?:\s*,\s*{_MEMBER})*)\s*\))?"
    rf"\s*(?:=\s*(-?{_NUMBER}|{_MEMBER})\s*)?;",
    re.ASCII,
)
CONSTANTS: dict[str, bool | float] = {
    "true": True,
    "false": False,
    "pos-inf": math.inf,
    "neg-inf": -math.inf,
}


class Token(NamedTuple):
    type: str
    text: str
    at: Location
    facts: tuple[Fact, ...] = ()


def tokenize(source: Source, whole_facts: bool = False) -> Iterator[Token]:
    """With `whole_facts`, plainly written facts in a row are one token, for large instances."""
    in_facts, at_statement, previous = False, False, ""
    facts: list[Fact] = []
    for number, line in enumerate(source.lines, 1):
        position = 0
        while True:
            if at_statement and (found := _FACT.match(line, position)):
                name, listed, value = found.groups()
                at = Location(source, number, found.start(1) + 1)
                arguments = tuple(map(str.strip, listed.split(","))) if listed else ()
                facts.append(Fact(name, arguments, value_of(value) if value else True, at=at))
            elif found := _TOKEN.match(line, position):
                kind = found.lastgroup or ""
                text = found[kind]
                at = Location(source, number, found.start(kind) + 1)
                if facts:
                    yield Token("FACTS", facts[0].fluent, facts[0].at or at, tuple(facts))
                    facts.clear()
                yield Token(kind, text, at)
                if whole_facts and kind != "COMMENT":
                    opens = text == "{" and previous in ("init-state", "non-fluents")
                    in_facts = opens or (in_facts and text != "}")
                    at_statement, previous = opens or (in_facts and text == ";"), text
            else:
                break
            position = found.end()


def value_of(text: str) -> Value:
    """The value of a number, a constant such as `true`, an object or an enum value."""
    if text[0] not in "-.0123456789":
        return CONSTANTS.get(text, text.removeprefix("$"))
    return int(text) if text.removeprefix("-").isdigit() else float(text)
