"""PDDL text to a tree, by the grammar of the `pddl` package.

The package's own objects know no lines, so the tree is read instead. Whatever is normalised before
parsing keeps its length, and so every token keeps its line and column.
"""

from __future__ import annotations

import functools
import re
import string
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from relplan.diagnostics import Location, Source, did_you_mean
from relplan.grammar.faults import Faults, counted
from relplan.kernels.parsers import lalr_parser

Form = Tree[Any]

MAX_NESTING = 100
SUPPORTED = "relplan reads STRIPS and ADL with typing, constants, equality, action costs and oneof"

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_COMMENT = re.compile(r";[^\n]*")
# Requirement flags are often wrong, so features are judged by their use. The others are relics.
_IGNORED = re.compile(
    r"\(\s*(?::requirements|in-package(?=\s+[\":]))[^()]*\)|\(\s*:length(?:\s*\([^()]*\))*\s*\)"
)
_UNSUPPORTED = {
    r"(:durative-action)": "durative actions",
    r"(:derived|:axiom)": "derived predicates",
    r"(:process|:event)": "processes and events",
    r"(:constraints)": "trajectory constraints",
    r"(:task|:method|:htn)": "hierarchical tasks",
    r"(:agent|:private)": "several agents",
    r"(:vars)": "local variables",
    r"(:observe)|\(\s*(unknown)\s*\(": "partial observations",
    r"(:goal-reward)|\(\s*(probabilistic)\s+[0-9.]": "probabilistic effects and rewards",
    r"\(\s*(preference)\s*(?:[a-z][\w-]*\s*)?\(": "preferences",
    r"\(\s*(at)\s+[0-9][0-9.]*\s*\(": "timed initial literals",
    r"\(\s*(assign|decrease|scale-up|scale-down)\s*\(|\(\s*([<>]=?)": "numeric fluents",
}
_WORDS = {"NAME": "a name", "TITLE": "a name", "VARIABLE": "a variable", "NUMBER": "a number"}
_WORD = re.compile(r"[^\s()]{1,60}|.")


@functools.cache
def _parser() -> Lark:
    from pddl.parser import GRAMMAR_FILE

    amendments = Path(__file__).with_name("amendments.lark").read_text()
    return lalr_parser(f"{GRAMMAR_FILE.read_text()}\n{amendments}", start="document")


def parse(source: Source, faults: Faults) -> Form | None:
    """The file's domains and problems, or None after a fault."""
    text = source.text.translate(_LOWER)
    for unread in _COMMENT, _IGNORED:
        text = unread.sub(lambda found: re.sub(".", " ", found[0]), text)
    refusals = list(_refusals(text))
    for message, position, hint in refusals:
        faults.error(message, _place(source, position), hint)
    if refusals:
        return None
    try:
        return _parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        _report(error, source, text, faults)
        return None


def _refusals(text: str) -> Iterator[tuple[str, int, str | None]]:
    for pattern, feature in _UNSUPPORTED.items():
        if found := re.search(pattern, text):
            word = found.lastindex or 0
            yield f"{feature} ({found[word]}) are not supported", found.start(word), SUPPORTED
    depths = accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text))
    if max(depths, default=0) > MAX_NESTING:
        depth = 0
        for bracket in re.finditer("[()]", text):
            if (depth := depth + (1 if bracket[0] == "(" else -1)) > MAX_NESTING:
                yield f"brackets nest more than {MAX_NESTING} deep", bracket.start(), None
                return


def _report(
    error: UnexpectedCharacters | UnexpectedToken, source: Source, text: str, faults: Faults
) -> None:
    unclosed = text.count("(") - text.count(")")
    hint = None
    if unclosed:
        missing, which = counted(abs(unclosed), "bracket"), "closing" if unclosed > 0 else "opening"
        hint = f"the file lacks {missing.replace(' ', f' {which} ')}, at or before this place"
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        faults.error("the file ends too early", _place(source, len(text.rstrip()) - 1), hint)
        return
    position = error.pos_in_stream or 0
    word = "".join(_WORD.findall(source.text, position, position + 60)[:1])
    names = error.allowed if isinstance(error, UnexpectedCharacters) else error.accepts
    spelled = {each.name: each.pattern.value for each in _parser().terminals if each.name != "FACT"}
    keywords = [spelled[name] for name in names or () if name in spelled and name not in _WORDS]
    expected = [*(_WORDS[name] for name in _WORDS if name in names), *map(repr, sorted(keywords))]
    message = f"unexpected {word!r}: expected {' or '.join(expected)}"
    faults.error(message, _place(source, position), did_you_mean(word, keywords) or hint)


def _place(source: Source, position: int) -> Location:
    line = source.text.count("\n", 0, position) + 1
    return Location(source, line, position - source.text.rfind("\n", 0, position))


def parts(form: Form) -> list[Any]:
    """A form's words and inner forms, without its brackets."""
    return [part for part in form.children if getattr(part, "type", "") not in ("LPAR", "RPAR")]


def unfolded(fact: Token) -> Form:
    """A FACT token as the atom that it stands for."""
    words = (
        Token("NAME", word[0], line=fact.line, column=(fact.column or 1) + word.start())
        for word in re.finditer(r"[^\s()]+", fact)
    )
    return Tree("atomic_formula_name", [*words])


def sections(form: Form, rule: str) -> list[Form]:
    return [part for part in form.children if isinstance(part, Tree) and part.data == rule]


def locate(source: Source, part: Form | Token) -> Location:
    while isinstance(part, Tree):
        part = part.children[0]
    return Location(source, part.line or 1, part.column or 1)
