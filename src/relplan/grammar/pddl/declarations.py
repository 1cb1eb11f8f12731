"""A PDDL domain's types, constants, predicates and cost functions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lark import Token

from relplan.diagnostics import Location, Source
from relplan.grammar.faults import Faults
from relplan.grammar.pddl.names import ROOT_TYPE, predicate_name, type_name
from relplan.grammar.pddl.syntax import Form, locate, parts, sections


@dataclass
class Signature:
    """A predicate or a function. Its `types` widen if an effect adds facts outside them."""

    name: str
    types: list[str]
    at: Location


def typed_words(form: Form) -> Iterator[tuple[Token, list[Token]]]:
    """Each word of `a b - t c` with its types: none if untyped, and several after `either`."""
    waiting: list[Token] = []
    for part in form.children:
        if not isinstance(part, Token):
            types = [word for word in parts(part) if word.type != "EITHER"]
            yield from ((word, types) for word in waiting)
            waiting = []
        elif part.type != "TYPE_SEP":
            waiting.append(part)
    yield from ((word, []) for word in waiting)


class Declarations:
    """Predicates and functions are filed under their written names, types under the model's."""

    def __init__(self, domain: Form, source: Source, faults: Faults) -> None:
        self._faults = faults
        skeletons = [
            skeleton
            for rule in ("predicates", "functions")
            for section in sections(domain, rule)
            for skeleton in parts(section)
            if not isinstance(skeleton, Token)
        ]
        self._fluents = {str(parts(each)[0]) for each in skeletons}
        self._fluents |= {str(parts(each)[1]) for each in sections(domain, "action_def")}
        self.parents: dict[str, str | None] = {ROOT_TYPE: None}
        for section in sections(domain, "types"):
            for word, parents in typed_words(parts(section)[1]):
                self._declare_type(word, parents, source)
        self.constants: dict[str, str] = {}
        for section in sections(domain, "constants"):
            self.add_objects(parts(section)[1], self.constants, source)
        self.predicates: dict[str, Signature] = {}
        self.functions: dict[str, Signature] = {}
        for skeleton in skeletons:
            self._declare_fluent(skeleton, source)

    def ancestors(self, name: str) -> list[str]:
        """From the type itself up to `object`."""
        line = [name]
        while parent := self.parents[line[-1]]:
            line.append(parent)
        return line

    def covers(self, wide: str, narrow: str) -> bool:
        return wide == narrow or wide in self.ancestors(narrow)

    def common_type(self, names: Iterable[str]) -> str:
        first, *others = names
        return next(t for t in self.ancestors(first) if all(self.covers(t, o) for o in others))

    def types_named(self, words: list[Token], source: Source) -> list[str]:
        found = []
        for word in words:
            if (name := type_name(str(word), self._fluents)) in self.parents:
                found.append(name)
            else:
                known = (each.lower() for each in self.parents)
                hint = "declare it in the domain's (:types ...)"
                self._faults.unknown("type", word, locate(source, word), known, hint)
        return found or [ROOT_TYPE]

    def add_objects(self, form: Form, type_of: dict[str, str], source: Source) -> None:
        for word, types in typed_words(form):
            first, *others = self.types_named(types, source)
            if others:
                message = "objects of several types (either) are not supported"
                self._faults.error(message, locate(source, word))
            elif (earlier := type_of.setdefault(str(word), first)) != first:
                message = f"{word} is declared as both {earlier.lower()} and {first.lower()}"
                self._faults.error(message, locate(source, word))

    def _declare_type(self, word: Token, parents: list[Token], source: Source) -> None:
        name, at = type_name(str(word), self._fluents), locate(source, word)
        for parent in [type_name(str(each), self._fluents) for each in parents] or [ROOT_TYPE]:
            self.parents.setdefault(parent, ROOT_TYPE)
            earlier = self.parents.setdefault(name, ROOT_TYPE) or ROOT_TYPE
            if self.covers(parent, earlier):
                continue
            if self.covers(name, parent):
                self._faults.error(f"the type {word} would be a subtype of itself", at)
            elif self.covers(earlier, parent):
                self.parents[name] = parent
            else:
                both = f"{earlier} and {parent}".lower()
                self._faults.error(f"types with two parents ({both}) are not supported", at)

    def _declare_fluent(self, skeleton: Form, source: Source) -> None:
        word, parameters = parts(skeleton)
        at = locate(source, word)
        if earlier := self.predicates.get(word) or self.functions.get(word):
            self._faults.error(f"{word} is declared twice", at, f"the first is at {earlier.at}")
            return
        types = [self.common_type(self.types_named(t, source)) for _, t in typed_words(parameters)]
        table = self.predicates if skeleton.data == "atomic_formula_skeleton" else self.functions
        table[str(word)] = Signature(predicate_name(str(word)), types, at)
