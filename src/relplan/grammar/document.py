"""The blocks of one RDDL file, as written and not yet checked."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lark import v_args

from relplan.diagnostics import Location, Source
from relplan.grammar.expression_builder import UNREADABLE, ExpressionBuilder
from relplan.grammar.faults import Faults
from relplan.grammar.parser import parse_tree
from relplan.grammar.tokens import Token, value_of
from relplan.model.expressions import Expression
from relplan.model.problem import Cpf, Fact, Fluent, Kind, ObjectType, Value

_KINDS = {kind.value: kind for kind in Kind}


class Setting(NamedTuple):
    """`name = value;`, or `horizon = terminate-when (ending)`."""

    name: Token
    value: Value
    ending: Expression | None = None


class Members(NamedTuple):
    type: Token
    names: list[Token]


class Definition(NamedTuple):
    cpf: Cpf
    primed: bool


@dataclass(frozen=True)
class Block:
    """A `domain`, `non-fluents` or `instance`. A section that is written twice has both parts."""

    keyword: str
    name: str
    at: Location
    sections: dict[str, list[Any]] = field(default_factory=dict)

    def __getitem__(self, section: str) -> list[Any]:
        return self.sections.get(section, [])


@dataclass(frozen=True)
class Document:
    source: Source
    blocks: list[Block]
    # The expressions that were written in brackets, by identity.
    bracketed: dict[int, Expression]

    def blocks_of(self, keyword: str) -> list[Block]:
        return [block for block in self.blocks if block.keyword == keyword]


def read_document(source: Source, faults: Faults) -> Document | None:
    """None if syntax errors leave too little to check."""
    tree = parse_tree(source, "document", faults)
    if tree is None:
        return None
    builder = _DocumentBuilder(faults)
    return Document(source, builder.transform(tree), builder.bracketed)


def read_expression(source: Source, faults: Faults) -> Expression:
    tree = parse_tree(source, "expression", faults)
    builder = ExpressionBuilder(faults)
    return UNREADABLE if tree is None else builder.bounded(builder.transform(tree))


Section = tuple[str, list[Any]]


def _block(keyword: str, name: Token, sections: tuple[Section, ...]) -> Block:
    block = Block(keyword, name.text, name.at)
    for section, statements in sections:
        block.sections.setdefault(section, []).extend(statements)
    return block


def _texts(tokens: list[Token] | None) -> tuple[str, ...]:
    return tuple(token.text.removeprefix("$") for token in tokens or ())


@v_args(inline=True)
class _DocumentBuilder(ExpressionBuilder):
    def document(self, *blocks: Block) -> list[Block]:
        return list(blocks)

    def domain(self, name: Token, *sections: Section) -> Block:
        return _block("domain", name, sections)

    def instance(self, keyword: Token, name: Token, *sections: Section) -> Block:
        return _block(keyword.text, name, sections)

    def requirements(self, *names: list[Token]) -> Section:
        return "requirements", list(names)

    def types(self, *types: ObjectType) -> Section:
        return "types", list(types)

    def fluents(self, *fluents: Fluent | None) -> Section:
        return "pvariables", [fluent for fluent in fluents if fluent]

    def cpfs(self, *definitions: Definition) -> Section:
        return "cpfs", list(definitions)

    def reward(self, keyword: Token, body: Expression) -> Section:
        return keyword.text, [self.bounded(body)]

    def conditions(self, keyword: Token, *conditions: Expression) -> Section:
        return keyword.text, list(conditions)

    def condition(self, body: Expression) -> Expression:
        return self.bounded(body)

    def object_type(self, name: Token, parent: Token) -> ObjectType:
        return ObjectType(name.text, None if parent.text == "object" else parent.text, at=name.at)

    def enum_type(self, name: Token, values: list[Token]) -> ObjectType:
        for value in values:
            if value.type != "ENUM":
                hint = f"write '@{value.text}', or list objects in the instance"
                self.faults.error("an enum's values start with '@'", value.at, hint)
        spelled = tuple(f"@{text.removeprefix('@')}" for text in _texts(values))
        return ObjectType(name.text, None, spelled, at=name.at)

    def fluent(self, name: Token, parameters: list[Token] | None, *details: Any) -> Fluent | None:
        kind, range_, *options = details
        default = None
        for option, value in zip(options[::2], options[1::2], strict=True):
            if option.text == "default":
                default = value
            elif option.text != "level":
                self.faults.unknown("option", option.text, option.at, ("default", "level"))
        if kind.text not in _KINDS:
            self.faults.unknown("kind of fluent", kind.text, kind.at, _KINDS)
            self.faults.unread.add(name.text)
            return None
        types = _texts(parameters)
        return Fluent(name.text, _KINDS[kind.text], types, range_.text, default, at=name.at)

    def cpf(self, name: Token, variables: list[Token] | None, body: Expression) -> Definition:
        cpf = Cpf(name.text.rstrip("'"), _texts(variables), self.bounded(body), at=name.at)
        return Definition(cpf, name.type == "PRIMED")

    def setting(self, name: Token, value: Value) -> Section:
        return "settings", [Setting(name, value)]

    def ending(self, name: Token, condition: Expression) -> Section:
        return "settings", [Setting(name, "terminate-when", self.bounded(condition))]

    def objects(self, *members: Members) -> Section:
        return "objects", list(members)

    def members(self, type_name: Token, names: list[Token] | None) -> Members:
        return Members(type_name, names or [])

    def facts(self, keyword: Token, *parts: Token | Fact) -> Section:
        runs = (part.facts if isinstance(part, Token) else [part] for part in parts)
        return keyword.text, [fact for run in runs for fact in run]

    def fact(
        self, negation: Token | None, name: Token, names: list[Token] | None, value: Value | None
    ) -> Fact:
        if negation and value is not None:
            self.faults.error("a fact has either '~' or a value, not both", negation.at)
        return Fact(name.text, _texts(names), not negation if value is None else value, at=name.at)

    def names(self, *names: Token) -> list[Token]:
        return list(names)

    def variables(self, *variables: Token) -> list[Token]:
        return list(variables)

    def value(self, *parts: Token) -> Value:
        return value_of("".join(part.text for part in parts))
