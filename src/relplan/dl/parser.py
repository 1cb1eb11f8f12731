"""Reading the features that users type, and that policies store."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from relplan.diagnostics import Diagnostic, Location, RelplanError, Source, did_you_mean
from relplan.dl import syntax as dl
from relplan.dl.language import KEYWORDS, Language, language_of, quoted
from relplan.dl.sorts import sort_name
from relplan.dl.syntax import Concept, Feature, Number, Role, Term
from relplan.kernels.parsers import lalr_parser
from relplan.mdp.structure import Vocabulary
from relplan.store import read_source

MAX_LENGTH = 10_000
MAX_DEPTH = 100
_MAX_FAULTS = 20
Wanted = tuple[type[Term], ...]
_FEATURE: Wanted = (Concept, Number)
_NOUNS: dict[type, str] = {Concept: "a concept", Role: "a role", Number: "a number"}
# Each constructor, and what its operands must be. Its tokens come first, as its fields do.
_CONSTRUCTORS: dict[str, tuple[Callable[..., Term], Wanted]] = {
    "negation": (dl.Not, (Concept,)),
    "quantified": (dl.Quantified, (Role, Concept)),
    "bounded": (dl.Bounded, (Role, Concept)),
    "comparison": (dl.Comparison, (Role, Role)),
    "count": (dl.Count, (Role, Concept)),
    "aggregate": (dl.Aggregate, (Role, Number)),
    "closure": (dl.Closure, (Role,)),
    "inverse": (dl.Inverse, (Role,)),
    "composition": (dl.Composition, (Role, Role)),
    "restriction": (dl.Restriction, (Role, Concept)),
    "towards": (dl.Towards, (Role, Concept)),
    "size": (dl.Size, (Concept,)),
    "nearest": (dl.Nearest, (Role, Concept)),
    "distance": (dl.Distance, (Concept, Role, Concept)),
}


def parse_feature(text: str, vocabulary: Vocabulary, name: str = "<feature>") -> Feature:
    """A concept or a number. A fault's caret is in a source called `name`."""
    return parse_at(Location(Source(name, text.replace("\n", " ")), 1, 1), vocabulary)


def parse_at(start: Location, vocabulary: Vocabulary, end: int | None = None) -> Feature:
    """The feature that runs from `start` to the end of its line, or to just before column `end`."""
    text = start.source.lines[start.line - 1][start.column - 1 : end and end - 1]
    return _Reader(start, language_of(vocabulary)).read(text)


def read_features(path: str | Path, vocabulary: Vocabulary) -> tuple[Feature, ...]:
    """A file of one feature a line, with `//` comments. Repeats are dropped."""
    source = read_source(path)
    features: dict[Feature, None] = {}
    faults: list[Diagnostic] = []
    for number, line in enumerate(source.lines, 1):
        if line.strip() and not line.lstrip().startswith("//") and len(faults) < _MAX_FAULTS:
            try:
                features[parse_at(Location(source, number, 1), vocabulary)] = None
            except RelplanError as error:
                faults += error.diagnostics
    if faults:
        raise RelplanError(faults)
    if not features:
        raise RelplanError(f"{path} holds no feature", hint="write one feature a line")
    return tuple(features)


@functools.cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("features.lark").read_text(encoding="utf-8")
    return lalr_parser(grammar, lexer="basic", propagate_positions=True)


class _Reader:
    def __init__(self, start: Location, language: Language) -> None:
        self._start = start
        self._language = language
        self._names: dict[type, dict[str, Any]] = {
            Concept: language.concepts,
            Number: language.numbers,
            Role: language.roles,
        }

    def read(self, text: str) -> Feature:
        if len(text) > MAX_LENGTH:
            raise self._fault(f"a feature may have at most {MAX_LENGTH} characters", 0)
        try:
            tree = _parser().parse(text)
        except UnexpectedInput as error:
            raise self._syntax_fault(error, text) from None
        feature = self._term(tree, _FEATURE, 0)
        assert isinstance(feature, Feature)
        return feature

    def _fault(self, message: str, offset: int | None, hint: str | None = None) -> RelplanError:
        at = self._start._replace(column=self._start.column + (offset or 0))
        return RelplanError(message, at, hint)

    def _syntax_fault(self, error: UnexpectedInput, text: str) -> RelplanError:
        offset, hint = error.pos_in_stream or 0, None
        if not isinstance(error, UnexpectedToken):
            message, hint = f"unexpected {text[offset]!r}", "the connectives are and, or, not"
        else:
            ended = error.token.type == "$END"
            offset = len(text.rstrip()) if ended else offset
            message = "the feature ends too soon" if ended else f"unexpected '{error.token}'"
            accepted = error.accepts or error.expected
            wishes = {"NAME": "a name", "DOT": "'.'", "INTEGER": "a whole number"}
            wishes |= {"COMMA": "','", "RPAR": "')'", "LPAR": "'('"}
            hint = next((f"expected {wishes[name]}" for name in wishes if name in accepted), None)
            before = re.search(r"([\w-]+)\s*$", text[:offset])
            if before and before[1] in KEYWORDS and self._knows(quoted(before[1])):
                hint = f"a fluent whose name is a keyword is written {quoted(before[1])}"
            elif before and before[1] not in KEYWORDS and not self._knows(before[1]):
                if keyword := did_you_mean(before[1], sorted(KEYWORDS)):
                    message, offset, hint = f"unknown word '{before[1]}'", before.start(), keyword
            elif error.token == "(":
                hint = "names take no arguments here: write running, not running(?x)"
        if text.lstrip().startswith("# "):
            hint = "# counts successors; a comment starts with //"
        return self._fault(message, offset, hint)

    def _knows(self, name: str) -> bool:
        return any(name in names for names in self._names.values())

    def _term(self, tree: Tree[Token], wanted: Wanted, depth: int) -> Term:
        offset = tree.meta.start_pos
        if depth > MAX_DEPTH:
            raise self._fault(f"a feature may be nested at most {MAX_DEPTH} deep", offset)
        tokens = [child for child in tree.children if isinstance(child, Token)]
        branches = [child for child in tree.children if isinstance(child, Tree)]
        if tree.data == "name":
            return self._name(tokens[0], wanted)
        fields: list[Any] = [int(t) if t.type == "INTEGER" else " ".join(t.split()) for t in tokens]
        build: Callable[..., Term]
        kinds: Wanted
        if tree.data == "connective":
            build, kinds = dl.Combination, (Concept, Concept)
            if Role in wanted:
                build, kinds = dl.RoleCombination, (Role, Role)
        elif tree.data == "holds":
            first, second = self._arguments(*tokens)
            build = functools.partial(dl.Holds, first=first, second=second)
            kinds, fields = (Role,), []
        else:
            build, kinds = _CONSTRUCTORS[tree.data]
        pairs = zip(branches, kinds, strict=True)
        operands = [self._term(branch, (kind,), depth + 1) for branch, kind in pairs]
        try:
            term = build(*fields, *operands)
        except RelplanError as error:
            raise self._fault(error.diagnostics[0].message, offset) from None
        if not isinstance(term, wanted):
            raise self._misplaced(term, wanted, offset)
        return term

    def _misplaced(self, term: Term, wanted: Wanted, offset: int | None) -> RelplanError:
        found = next(noun for kind, noun in _NOUNS.items() if isinstance(term, kind))
        needed = " or ".join(_NOUNS[kind] for kind in wanted)
        hint = None
        if isinstance(term, Role):
            hint = f"try exists {term.closed}.{self._language.every[term.target]}"
        return self._fault(f"'{term}' is {found}, but {needed} is needed here", offset, hint)

    def _name(self, token: Token, wanted: Wanted) -> Term:
        word, bracket, rest = token.partition("[")
        text = quoted(word.strip('"')) + bracket + "".join(rest.split())
        for kind in (*wanted, *self._names):
            if text in self._names[kind]:
                term: Term = self._names[kind][text]
                if kind not in wanted:
                    raise self._misplaced(term, wanted, token.start_pos)
                return term
        known = [name for kind in wanted for name in self._names[kind]]
        hint = did_you_mean(text, known) or f"there are {', '.join(known[:12]) or 'none'}"
        if text in self._language.sorts.of_action:
            hint = f"{text} is an action; those already chosen this step are chosen[{text}]"
        raise self._fault(f"unknown name '{text}'", token.start_pos, hint)

    def _arguments(self, head: Token, *places: Token) -> list[dl.Relation]:
        name = "".join(head.split()).removeprefix("holds[").removesuffix("]")
        known = {sort_name(s): roles for s, roles in self._language.arguments.items() if roles}
        if name not in known:
            raise self._fault(
                f"no tuple sort is '{name}'", head.start_pos, did_you_mean(name, known)
            )
        for place in places:
            if not 1 <= int(place) <= len(known[name]):
                message = f"the components of {name} are 1 to {len(known[name])}"
                raise self._fault(message, place.start_pos)
        return [known[name][int(place) - 1] for place in places]
