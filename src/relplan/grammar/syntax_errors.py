"""The wording of syntax errors."""

from __future__ import annotations

import unicodedata

from relplan.diagnostics import did_you_mean
from relplan.grammar.faults import Faults
from relplan.grammar.tokens import Token

VECTOR_DISTRIBUTIONS = ("MultivariateNormal", "MultivariateStudent", "Dirichlet", "Multinomial")

_RDDL_SPELLINGS = {"!": "~", "!=": "~=", "&&": "^", "||": "|", "->": "=>"}
_HINTS = {
    "**": "write a power as pow[x, y]",
    "%": "write a remainder as mod[x, y]",
    "#": "a comment starts with //",
    "/*": "a comment starts with // and ends with its line",
    "'": "the prime follows the fluent's name directly, as in running'(?c)",
    "and": "write 'and' as ^",
    "or": "write 'or' as |",
}
_DESCRIPTIONS = {
    "NAME": "a name",
    "VARIABLE": "a variable such as ?x",
    "NUMBER": "a number",
    "INFIX": "an operator",
}


def mend_spelling(token: Token, faults: Faults) -> Token | None:
    """Report an operator from another language, and return RDDL's own to go on with."""
    spelling = _RDDL_SPELLINGS.get(token.text)
    if spelling is None:
        return None
    faults.error(f"RDDL has no operator '{token.text}'", token.at, f"write '{spelling}'")
    return Token("MARK" if spelling == "~" else "INFIX", spelling, token.at)


def report_missing_semicolon(last: Token, faults: Faults) -> None:
    at = last.at._replace(column=last.at.column + len(last.text))
    faults.error(f"expected ';' after '{last.text}'", at)


def report(token: Token, statement: list[Token], expected: set[str], faults: Faults) -> None:
    """`statement` has the tokens before `token` that are not yet part of a whole phrase."""
    for each in statement:
        if each.text in VECTOR_DISTRIBUTIONS:
            return faults.error(f"the vector distribution {each.text} is not supported", each.at)
    if token.text == "[" and statement and statement[-1].type == "OBJECT":
        call = statement[-1]
        return faults.error(f"external functions such as {call.text} are not supported", call.at)
    if token.text == "policy" and "instance" in expected:
        return faults.error("policy blocks are not supported", token.at)
    found = _describe(token)
    if token.type in ("STRAY", "FOREIGN") or not expected:
        return faults.error(f"unexpected {found}", token.at, _HINTS.get(token.text))
    message = f"expected {_alternatives(expected)}, but found {found}"
    return faults.error(message, token.at, _hint(token, statement, expected))


def _describe(token: Token) -> str:
    if token.type == "$END":
        return "the end of the text"
    if token.text.isascii() and token.text.isprintable():
        return f"'{token.text}'"
    if unicodedata.category(token.text) == "Cs":
        return "byte that is not UTF-8"
    name = unicodedata.name(token.text, f"U+{ord(token.text):04X}")
    return f"character ({name.lower()}): outside comments, RDDL is plain ASCII"


def _alternatives(expected: set[str]) -> str:
    if "if" in expected:
        return "an expression"
    hidden = {"+", "-"} if "INFIX" in expected else {";"} if "instance" in expected else set()
    written = sorted(f"'{each}'" for each in expected - hidden if each == each.lower())
    *others, last = written + [text for name, text in _DESCRIPTIONS.items() if name in expected]
    return f"{', '.join(others)} or {last}" if others else last


def _hint(token: Token, statement: list[Token], expected: set[str]) -> str | None:
    if "else" in expected and token.text in (";", ")", "]"):
        return "every 'if' needs an 'else'"
    if token.text == "=" and "INFIX" in expected:
        return "to compare, write '=='; or a ';' is missing before this statement"
    if statement and statement[-1].text == "if":
        return "the condition goes in round brackets: if (...) then ... else ..."
    for opening, closing in ("()", "[]", "{}"):
        if closing in expected and token.text in (";", ")", "]", "}", ""):
            places = [each.at for each in statement if each.text == opening]
            if places:
                return (
                    f"the '{opening}' at line {places[-1].line}, column {places[-1].column} is open"
                )
    if token.type == "$END":
        return "a '}' may be missing" if "}" in expected else None
    keywords = [each for each in expected if each.islower()]
    return _HINTS.get(token.text) or did_you_mean(token.text, keywords)
