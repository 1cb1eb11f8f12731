"""Lays one statement out: the spaces in it and, if it is long, where its lines break."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from relplan.grammar.expression_builder import INFIXES
from relplan.grammar.tokens import Token
from relplan.model.printer import PRECEDENCE

INDENT = "    "
WIDTH = 100
# Deeper than this, a further break would leave no room on the line.
_MAX_INDENTS = 16
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_KEYWORDS = ("if", "then", "else", "switch", "case", "terminate-when")


class _Span(NamedTuple):
    """Tokens `start` to `stop`, on a line that begins at token `line`, with `indents` before it."""

    start: int
    stop: int
    indents: int
    line: int


class Statement:
    def __init__(self, tokens: list[Token]) -> None:
        self.code = [token for token in tokens if token.type != "COMMENT"]
        self.texts = [token.text for token in self.code]
        # By the index of the token that follows: (text, whether it ends a line of code).
        self.comments: dict[int, list[tuple[str, bool]]] = {}
        count = 0
        for before, token in pairwise(tokens):
            count += before.type != "COMMENT"
            if token.type == "COMMENT":
                comment = token.text.rstrip(), token.at.line == before.at.line
                self.comments.setdefault(count, []).append(comment)
        self.partner: dict[int, int] = {}
        opened = []
        for index, text in enumerate(self.texts):
            if text in _OPENERS:
                opened.append(index)
            elif text in _CLOSERS and opened:
                self.partner[index] = opened.pop()
                self.partner[self.partner[index]] = index
        self.words = [" " * self._is_spaced(index) + text for index, text in enumerate(self.texts)]
        # A comment ends its line, so whatever holds one is too wide.
        widths = (len(word) + WIDTH * (i in self.comments) for i, word in enumerate(self.words))
        self.ends = list(accumulate(widths))
        # The indents of each token that begins a line.
        self.breaks: dict[int, int] = {}

    def lines(self, indents: int) -> list[str]:
        self.breaks[0] = indents
        pending = [_Span(0, len(self.texts), indents, 0)]
        while pending:
            span = pending.pop()
            if span.stop - span.start > 1 and span.indents < _MAX_INDENTS and not self._fits(span):
                pending += self._split(span)
        lines: list[list[str]] = []
        for index in range(len(self.texts) + 1):
            indents = self.breaks.get(index, indents)
            margin = INDENT * (indents + (index not in self.breaks))
            for comment, is_trailing in self.comments.get(index, ()):
                if is_trailing:
                    lines[-1] += ["  ", comment]
                else:
                    lines.append([margin, comment])
            if index < len(self.texts):
                if index in self.breaks or index in self.comments:
                    lines.append([margin, self.texts[index]])
                else:
                    lines[-1].append(self.words[index])
        return ["".join(line) for line in lines]

    def _ends_operand(self, index: int) -> bool:
        text = self.texts[index]
        if text == "}":
            return self.texts[self.partner.get(index, 1) - 1] == ")"
        return text in _CLOSERS or not (
            self.code[index].type in ("MARK", "INFIX") or text in _KEYWORDS
        )

    def _is_infix(self, index: int) -> bool:
        return index > 0 and self.texts[index] in INFIXES and self._ends_operand(index - 1)

    def _is_spaced(self, index: int) -> bool:
        before, text = self.texts[index - 1], self.texts[index]
        if index == 0 or text in (",", ";", "_", *_CLOSERS) or before in ("_", "~", *_OPENERS):
            return False
        if before in ("+", "-"):
            return self._is_infix(index - 1)
        return not (text in ("(", "[") and self._ends_operand(index - 1))

    def _fits(self, span: _Span) -> bool:
        rest = self.ends[span.stop - 1] - self.ends[span.line]
        return len(INDENT) * span.indents + len(self.texts[span.line]) + rest <= WIDTH

    def _outer(self, span: _Span) -> Iterator[int]:
        """The span's tokens outside brackets, and the opening brackets."""
        index = span.start
        while index < span.stop:
            yield index
            index = max(index, self.partner.get(index, index)) + 1

    def _cut(self, span: _Span, cuts: list[int], extra: int = 0) -> list[_Span]:
        """Begin a line at each cut, `extra` indents further in."""
        indents = span.indents + extra
        self.breaks.update(dict.fromkeys(cuts, indents))
        rest = (_Span(start, stop, indents, start) for start, stop in pairwise([*cuts, span.stop]))
        return [span._replace(stop=cuts[0]), *rest]

    def _split(self, span: _Span) -> list[_Span]:
        """Break at the loosest joints that the span has, and return the parts."""
        outer, texts = list(self._outer(span)), self.texts
        if cuts := [index + 1 for index in outer[:-1] if texts[index] == ","]:
            is_plain = len(outer) == span.stop - span.start <= 2 * len(cuts) + 1
            return self._fill(span, cuts) if is_plain else self._cut(span, cuts)
        for index in outer[:-1]:
            if texts[index] == "=" or (texts[index] == ":" and texts[index + 1] != "{"):
                return self._cut(span, [index + 1], extra=1)
        if texts[span.start] in ("if", "else") and (parts := self._split_if(span, outer)):
            return parts
        # What follows `if` or `_{...}` belongs to it.
        greedy = next((index for index in outer if texts[index] in ("if", "_")), span.stop)
        levels = {
            index: PRECEDENCE[INFIXES[texts[index]]]
            for index in outer[1:]
            if index < greedy and self._is_infix(index)
        }
        if levels:
            follows_on = self._is_infix(span.start) or texts[span.start] in _KEYWORDS
            loosest = min(levels.values())
            cuts = [index for index, level in levels.items() if level == loosest]
            return self._cut(span, cuts, extra=int(follows_on))
        if span.start < greedy < span.stop and texts[greedy] == "if":
            return [span._replace(start=greedy)]
        if greedy < span.stop and texts[greedy] == "_":
            body = self.partner[greedy + 1] + 1
            after = self.partner.get(body, body) + 1
            if texts[body] not in _OPENERS or texts[after : span.stop] not in ([], [";"]):
                return self._cut(span, [body], extra=1)[1:]
        return self._open_last_brackets(span, outer)

    def _split_if(self, span: _Span, outer: list[int]) -> list[_Span]:
        """Before each `else` of the chain. Within one arm, before `then` or after `else`."""
        texts, waiting, elses = self.texts, 0, []
        for index in outer[texts[span.start] == "else" :]:
            waiting += (texts[index] == "if") - (texts[index] == "else")
            if texts[index] == "else" and waiting == 0:
                elses.append(index)
                if texts[index + 1] != "if":
                    break
        if texts[span.start] == "else" and texts[span.start + 1] != "if":
            return self._cut(span, [span.start + 1], extra=1)
        if elses:
            return self._cut(span, elses, extra=int(texts[span.line] in (*INFIXES, "then")))
        then = next((index for index in outer if texts[index] == "then"), span.stop)
        return self._cut(span, [then], extra=1) if then < span.stop else []

    def _fill(self, span: _Span, cuts: list[int]) -> list[_Span]:
        """A list of plain names goes on as few lines as it can."""
        line = span.line
        for start, stop in pairwise([*cuts, span.stop]):
            if not self._fits(span._replace(stop=stop, line=line)):
                self.breaks[start], line = span.indents, start
        return []

    def _open_last_brackets(self, span: _Span, outer: list[int]) -> list[_Span]:
        groups = [index for index in outer if self.partner.get(index, 0) > index + 1]
        if not groups:
            return []
        first, closer = groups[-1] + 1, self.partner[groups[-1]]
        self.breaks[first], self.breaks[closer] = span.indents + 1, span.indents
        return [_Span(first, closer, span.indents + 1, first)]
