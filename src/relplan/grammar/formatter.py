"""RDDL in one layout. Only the space between tokens changes, so meaning and comments stay."""

from __future__ import annotations

from collections.abc import Iterator

from relplan.diagnostics import Source
from relplan.grammar.document import read_document
from relplan.grammar.faults import Faults
from relplan.grammar.line_breaks import INDENT, Statement
from relplan.grammar.tokens import Token, tokenize


def format_rddl(source: Source) -> str:
    """Needs sound syntax only, so an instance can be formatted without its domain."""
    faults = Faults()
    read_document(source, faults)
    faults.raise_errors()
    lines: list[str] = []
    depth, last_line, is_first = 0, 0, True
    for tokens in _statements(source):
        closes, opens = tokens[0].text == "}", _opens_section(tokens)
        depth -= closes
        is_apart = tokens[0].at.line > last_line + 1 and not (is_first or closes)
        if lines and (is_apart or (depth == 0 and lines[-1].startswith("}"))):
            lines.append("")
        if tokens[0].type == "COMMENT":
            lines.append(INDENT * depth + tokens[0].text.rstrip())
        else:
            lines += Statement(tokens).lines(depth)
        depth += opens
        last_line, is_first = tokens[-1].at.line, opens
    return "".join(f"{line}\n" for line in lines)


def _opens_section(tokens: list[Token]) -> bool:
    return [token.text for token in tokens[-2:] if token.type != "COMMENT"][-1:] == ["{"]


def _statements(source: Source) -> Iterator[list[Token]]:
    """Statements, section headings, closing braces and the comment lines between them.

    Each has the comments inside it, and the one that ends its last line.
    """
    tokens: list[Token] = []
    code: list[str] = []
    depth, is_whole = 0, False
    for token in tokenize(source):
        is_comment = token.type == "COMMENT"
        is_trailing = is_comment and bool(tokens) and token.at.line == tokens[-1].at.line
        takes_semicolon = token.text == ";" and code[-1:] in (["}"], [")"])
        if is_whole and not (is_trailing or takes_semicolon):
            yield tokens
            tokens, code, is_whole = [], [], False
        tokens.append(token)
        if is_comment:
            is_whole = is_whole or not code
            continue
        if (token.text == "{" and _is_heading(code)) or (token.text == "}" and not code):
            is_whole = True
        else:
            depth += (token.text in "([{") - (token.text in ")]}")
            ends_horizon = token.text == ")" and depth == 0 and code[2:3] == ["terminate-when"]
            is_whole = token.text == ";" or ends_horizon
        code.append(token.text)
    if tokens:
        yield tokens


def _is_heading(code: list[str]) -> bool:
    """Whether a `{` after these tokens opens a block or section, rather than a list."""
    return len(code) <= 2 and code != ["requirements"] and all(each[0].isalpha() for each in code)
