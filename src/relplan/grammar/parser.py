"""Feeds tokens to Lark's LALR parser, and carries on after a syntax error."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from lark import Lark, Tree, UnexpectedToken
from lark.lexer import Lexer
from lark.parsers.lalr_analysis import Shift

from relplan.diagnostics import Location, Source
from relplan.grammar import syntax_errors
from relplan.grammar.faults import Faults
from relplan.grammar.tokens import Token, tokenize
from relplan.kernels.parsers import lalr_parser
from relplan.model.depth import MAX_DEPTH

TOO_DEEP = f"this expression is nested more than {MAX_DEPTH} levels deep, which is the limit"
# An `else if` takes the most room on the parser's stack: seven entries.
_MAX_STACK = 12 * MAX_DEPTH
RESERVED = ("if", "then", "else")
# An error this few tokens after another is most likely its echo.
_ECHO_TOKENS = 3


class _NoLexer(Lexer):
    """Spares Lark from compiling a lexer that would go unused."""

    def __init__(self, _: object) -> None:
        pass

    def lex(self, *_: object) -> Iterator[Any]:
        return iter(())


@functools.cache
def _lark() -> Lark:
    grammar = Path(__file__).with_name("rddl.lark").read_text(encoding="utf-8")
    return lalr_parser(grammar, lexer=_NoLexer, start=["document", "expression"])


def parse_tree(source: Source, start: str, faults: Faults) -> Tree[Any] | None:
    """The tree without its faulty statements, or None if too little could be read."""
    return _Parser(source, start, faults).run()


class _Parser:
    def __init__(self, source: Source, start: str, faults: Faults) -> None:
        self.faults = faults
        self.state: Any = _lark().parse_interactive("", start).parser_state
        self.table = self.state.parse_conf.states
        self.terminals = {each.pattern.value: each.name for each in _lark().terminals}
        lines = source.text.rstrip().split("\n")
        end = Token("$END", "", Location(source, len(lines), len(lines[-1]) + 1))
        code = (each for each in tokenize(source, whole_facts=True) if each.type != "COMMENT")
        self.tokens = chain(code, [end])
        self.previous: Token | None = None
        self.since_error = _ECHO_TOKENS

    def run(self) -> Tree[Any] | None:
        token: Token | None = next(self.tokens)
        while token is not None and not self.faults.full:
            if len(self.state.state_stack) > _MAX_STACK:
                self.faults.error(TOO_DEEP, token.at)
                break
            try:
                tree: Tree[Any] | None = self._feed(token)
            except UnexpectedToken:
                token = self._recover(token)
                continue
            if token.type == "$END":
                return tree
            self.since_error += 1
            self.previous, token = token, next(self.tokens)
        return None

    def _feed(self, token: Token) -> Any:
        terminal = self.terminals.get(token.text) if token.type in ("NAME", "MARK") else None
        # A keyword is an ordinary name wherever the grammar has no use for the keyword.
        if terminal and (
            token.type == "MARK"
            or token.text in RESERVED
            or terminal in self.table[self.state.state_stack[-1]]
        ):
            token = Token(terminal, token.text, token.at)
        return self.state.feed_token(token, token.type == "$END")

    def _accepts(self, terminal: str) -> bool:
        """An LALR state lists more terminals than can follow, so try the reductions out."""
        stack = self.state.state_stack.copy()
        while terminal in self.table[stack[-1]]:
            action, rule = self.table[stack[-1]][terminal]
            if action is Shift:
                return True
            del stack[len(stack) - len(rule.expansion) :]
            stack.append(self.table[stack[-1]][rule.origin.name][1])
        return False

    def _recover(self, token: Token) -> Token | None:
        """Report the error, and return the token to go on with."""
        if mended := syntax_errors.mend_spelling(token, self.faults):
            return mended
        spellings = {name: text for text, name in self.terminals.items()}
        choices = filter(str.isupper, self.table[self.state.state_stack[-1]])
        expected = {spellings.get(each, each) for each in choices if self._accepts(each)}
        is_echo, self.since_error = self.since_error < _ECHO_TOKENS, 0
        last = self.previous
        if last and ";" in expected and "instance" not in expected and _starts_anew(token, last):
            if not is_echo:
                syntax_errors.report_missing_semicolon(last, self.faults)
            self.previous = Token("MARK", ";", last.at)
            self._feed(self.previous)
            return token
        dropped = self._unwind()
        if not is_echo:
            syntax_errors.report(token, dropped, expected, self.faults)
        if token.type == "$END" or not self.state.state_stack:
            return None
        self._feed(Token("_BROKEN", "", token.at))
        return self._skip_statement(token, dropped)

    def _unwind(self) -> list[Token]:
        """Drop the statement being read from the parser's stack, and return its loose tokens."""
        states, values = self.state.state_stack, self.state.value_stack
        while states and "_BROKEN" not in self.table[states[-1]]:
            states.pop()
        kept = max(len(states) - 1, 0)
        dropped: list[Any] = []
        for value in values[kept:]:
            is_inlined = isinstance(value, Tree) and value.data.startswith("_")
            dropped += value.children if is_inlined else [value]
        del values[kept:]
        return [each for each in dropped if isinstance(each, Token)]

    def _skip_statement(self, token: Token, dropped: list[Token]) -> Token:
        """Skip past the next `;`, or up to the `}` that closes the section."""
        self.faults.unread.update(each.text.rstrip("'") for each in dropped)
        unclosed = sum((each.text == "{") - (each.text == "}") for each in dropped)
        in_block, opened = self._accepts(self.terminals["}"]), 0
        while token.type != "$END":
            self.faults.unread.add(token.text.rstrip("'"))
            if token.text == "}" and in_block and not opened and not unclosed:
                break
            if token.text == "{":
                opened += 1
            elif token.text == "}":
                opened, unclosed = (opened - 1, unclosed) if opened else (0, unclosed - 1)
            ends = token.text == (";" if in_block else "}")
            self.previous, token = token, next(self.tokens)
            if ends and not opened:
                break
        return token


def _starts_anew(token: Token, previous: Token) -> bool:
    """Whether a statement could well have ended between the two."""
    on_new_line = token.at.line > previous.at.line and token.type in ("NAME", "PRIMED")
    return token.text == "}" or (on_new_line and token.text not in ("then", "else"))
