"""Terms to instructions, once for all instances. Each distinct sub-term gets one register."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any

import numpy as np

from relplan.diagnostics import RelplanError
from relplan.dl import syntax as dl
from relplan.dl.interpretation import ABSENT, Interpretation, Recipe
from relplan.dl.language import Language, language_of
from relplan.dl.machine import Op
from relplan.dl.role_kernels import RoleOp
from relplan.dl.sorts import GLOBAL, Sort
from relplan.dl.syntax import Basis, Concept, Feature, Role, Term
from relplan.mdp.structure import Vocabulary

_NO_BOUND = 2**31 - 1


class Content(IntEnum):
    BITS = 0
    VALUES = 1
    ROLE = 2
    TABLE = 3
    OUTPUT = 4


class Program:
    """Compiled terms. Build it once, and give it to an `Evaluator` for each instance.

    `by_sort` has the terms of each sort, in the order given, which is their order in the output.
    Global features are under GLOBAL.
    """

    def __init__(self, terms: Iterable[Feature], vocabulary: Vocabulary) -> None:
        self.terms = tuple(terms)
        self.language = language_of(vocabulary)
        grouped: dict[Sort, list[Feature]] = {s: [] for s in (GLOBAL, *self.language.sorts.all)}
        assembler = Assembler(self.language)
        for term in self.terms:
            if not isinstance(term, Feature):
                raise RelplanError(f"{term!r} is not a concept or a number")
            assembler.register(term)
            grouped[term.sort].append(term)
        self.by_sort = {sort: tuple(found) for sort, found in grouped.items()}
        for found in self.by_sort.values():
            for term in found:
                assembler.write(term)
        self.listing = Listing(assembler)


class Listing:
    """An assembler's instructions and registers, as arrays."""

    def __init__(self, assembler: Assembler) -> None:
        self.constants = assembler.constants
        self.static_code, self.code = (
            np.array(lines, np.int32).reshape(-1, 6)
            for lines in (assembler.static_code, assembler.code)
        )
        self.sorts = tuple(dict.fromkeys(assembler.sorts))
        index = {sort: place for place, sort in enumerate(self.sorts)}
        self.sort_of = np.array([index[sort] for sort in assembler.sorts])
        self.contents, self.static = np.array(assembler.contents), np.array(assembler.static)
        # Static registers come first, so that they are one block to copy.
        order = np.argsort(~self.static, kind="stable")
        self.registers_of = [order[self.contents[order] == content] for content in Content]


class Assembler:
    """Register 0 is static and stands for no operand."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self.contents, self.sorts, self.static = [Content.BITS], [GLOBAL], [True]
        self.constants: dict[int, Recipe] = {}
        self.static_code: list[tuple[int, ...]] = []
        self.code: list[tuple[int, ...]] = []
        self._known: dict[object, int] = {}

    def register(self, term: Term) -> int:
        found = self._known.get(term)
        if found is None:
            if isinstance(term, dl.Primitive):
                found = self._primitive(term)
            elif isinstance(term, Concept):
                found = self._concept(term)
            else:
                found = self._role(term) if isinstance(term, Role) else self._number(term)
            self._known[term] = found
        return found

    def write(self, term: Feature) -> None:
        op = Op.WRITE_BITS if isinstance(term, Concept) else Op.WRITE_VALUES
        source = self.register(term)
        self.code.append((op, self._allocate(Content.OUTPUT, term.sort, False), source, 0, 0, 0))

    def _allocate(self, content: Content, sort: Sort, static: bool) -> int:
        self.contents.append(content)
        self.sorts.append(sort)
        self.static.append(static)
        return len(self.static) - 1

    def _constant(self, content: Content, sort: Sort, make: Callable[..., Any], *of: Any) -> int:
        if (make, of) not in self._known:
            self._known[make, of] = register = self._allocate(content, sort, True)
            self.constants[register] = make, of
        return self._known[make, of]

    def _table(self, make: Callable[..., Any], *of: Any) -> int:
        return self._constant(Content.TABLE, GLOBAL, make, *of)

    def _emit(self, op: int, sort: Sort, a: int, b: int = 0, c: int = 0, mode: int = 0) -> int:
        key = op, a, b, c, mode
        found = self._known.get(key)
        if found is None:
            static = self.static[a] and self.static[b] and self.static[c] and op not in _READS
            self._known[key] = found = self._allocate(_RESULTS[op], sort, static)
            (self.static_code if static else self.code).append((op, found, a, b, c, mode))
        return found

    def _apply(self, op: int, sort: Sort, *operands: Term, mode: int = 0) -> int:
        return self._emit(op, sort, *map(self.register, operands), mode=mode)  # type: ignore[misc]

    def _inverse(self, role: Role) -> int:
        if isinstance(role, dl.Inverse):
            return self.register(role.role)
        return self._apply(RoleOp.INVERT, role.target, role)

    def _everything(self, sort: Sort) -> int:
        return self._constant(Content.ROLE, GLOBAL, Interpretation.everything, sort)

    def _identity(self, sort: Sort) -> int:
        return self._constant(Content.ROLE, sort, Interpretation.identity, sort)

    def _primitive(self, term: dl.Primitive) -> int:
        language, (basis, name, value, _), sort = self.language, term.origin, term.sort
        names = language.concepts, language.roles, language.numbers
        if all(term != named.get(term.text) for named in names):
            raise RelplanError(f"'{term}' is not in this domain's vocabulary")
        if basis is Basis.CHOSEN:
            elements = self._table(Interpretation.choice_elements, name)
            return self._emit(Op.READ_CHOSEN, sort, elements)
        if basis is Basis.SAME:
            return self._identity(sort)
        if basis is Basis.ADJACENT:
            union, *others = map(self.register, language.moves(sort))
            for other in others:
                union = self._emit(RoleOp.UNITE, sort, union, other)
            return union
        if isinstance(term, dl.Quantity):
            return self._fluent_values(term, 0)
        if basis is Basis.FLUENT and (result := language.fluents[name].range) != "bool":
            objects = self._fluent_values(term, ABSENT)
            if value:
                return self._emit(Op.BETWEEN, sort, objects, self._table(_only, result, value))
            elements = self._table(Interpretation.object_elements, (language.sorts.root[result],))
            role = self._emit(RoleOp.POINT, self.sorts[objects], objects, elements)
            if isinstance(term, Role):
                return role
            state = self._constant(Content.BITS, GLOBAL, _true)
            return self._emit(Op.SOME, sort, self._emit(RoleOp.INVERT, sort, role), state)
        if isinstance(term, Role):
            if term.static:
                return self._constant(Content.ROLE, sort, Interpretation.static_edges, term)
            return self._emit(RoleOp.READ, sort, self._table(Interpretation.state_edges, term))
        if term.static:
            return self._constant(Content.BITS, sort, Interpretation.members, term)
        return self._emit(Op.READ_FLAGS, sort, self._table(Interpretation.state_rows, name))

    def _fluent_values(self, term: dl.Primitive, otherwise: int) -> int:
        name = term.origin.name
        sort = self.language.sorts.signature(self.language.fluents[name])
        if term.static:
            return self._constant(Content.VALUES, sort, Interpretation.static_values, name)
        rows = self._table(Interpretation.state_rows, name)
        return self._emit(Op.READ_NUMBERS, sort, rows, mode=otherwise)

    def _concept(self, term: Concept) -> int:
        sort = term.sort
        match term:
            case dl.Quantified(quantifier, role, concept):
                return self._some(role, self.register(concept), -(quantifier == "forall"))
            case dl.Combination(connective, left, right):
                op = Op.OR if connective == "or" else Op.AND
                return self._apply(op, sort, left, right, mode=-(connective == "but not"))
            case dl.Bounded(bound, count, role, concept):
                least = 0 if bound == "at most" else count
                limits = self._table(_range, least, _NO_BOUND if bound == "at least" else count)
                counted = self._apply(Op.COUNT, sort, role, concept)
                return self._emit(Op.BETWEEN, sort, counted, limits)
            case dl.Comparison(operator, left, right):
                forth = self._apply(Op.INCLUDED, sort, left, right)
                if operator == "<=":
                    return forth
                return self._emit(Op.AND, sort, forth, self._apply(Op.INCLUDED, sort, right, left))
            case dl.Holds(role, first, second):
                operands = self.register(role), self._inverse(first), self.register(second)
                return self._emit(Op.HOLDS, sort, *operands)
        return self._apply(Op.NOT, sort, *term.operands)

    def _some(self, role: Role, concept: int, mode: int) -> int:
        """Quantify, going through closures and compositions without listing their pairs."""
        sort = role.sort
        match role:
            case dl.Composition(left, right):
                return self._some(left, self._some(right, concept, mode), mode)
            case dl.Inverse(dl.Closure(operator, step)):
                return self._some(dl.Closure(operator, dl.Inverse(step)), concept, mode)
            case dl.Closure(operator, step):
                goal = self._emit(Op.NOT, sort, concept) if mode else concept
                reached = self._emit(Op.REACH, sort, self._inverse(step), goal)
                result = self._emit(Op.NOT, sort, reached) if mode else reached
                return result if operator == "*" else self._some(step, result, mode)
        return self._emit(Op.SOME, sort, self.register(role), concept, mode=mode)

    def _role(self, term: Role) -> int:
        sort = term.sort
        match term:
            case dl.Inverse(role):
                return self._inverse(role)
            case dl.RoleCombination(connective, left, right):
                op = RoleOp.UNITE if connective == "or" else RoleOp.INTERSECT
                return self._apply(op, sort, left, right, mode=-(connective == "but not"))
            case dl.Closure(operator, role):
                closed = self._apply(RoleOp.CLOSE, sort, role)
                if operator == "+":
                    return closed
                return self._emit(RoleOp.UNITE, sort, closed, self._identity(sort))
            case dl.Composition(left, right):
                return self._apply(RoleOp.COMPOSE, sort, left, right)
            case dl.Towards(role, concept):
                return self._apply(RoleOp.DESCEND, sort, role, dl.Nearest(role, concept))
        return self._apply(RoleOp.RESTRICT, sort, *term.operands)

    def _number(self, term: Term) -> int:
        sort = term.sort
        match term:
            case dl.Size(concept):
                everything = self._everything(concept.sort)
                return self._emit(Op.COUNT, sort, everything, self.register(concept))
            case dl.Nearest(role, concept):
                return self._emit(Op.NEAREST, sort, self._inverse(role), self.register(concept))
            case dl.Distance(start, role, concept):
                everything = self._everything(start.sort)
                starts = self._emit(RoleOp.RESTRICT, sort, everything, self.register(start))
                least = self._emit(Op.MIN, sort, starts, self.register(dl.Nearest(role, concept)))
                cap = self._table(Interpretation.unreachable, start.sort)
                return self._emit(Op.CAP, sort, least, cap)
            case dl.Aggregate(operator, role, number):
                total = self._apply(Op.MIN if operator == "min" else Op.SUM, sort, role, number)
                if operator != "mean":
                    return total
                count = self._apply(Op.COUNT, sort, role, self.language.every[role.target])
                return self._emit(Op.DIVIDE, sort, total, count)
        return self._apply(Op.COUNT, sort, *term.operands)


def _range(_: Interpretation, least: int, most: int) -> list[int]:
    return [min(least, _NO_BOUND), min(most, _NO_BOUND)]


def _only(interpretation: Interpretation, type_name: str, value: str) -> list[int]:
    return interpretation.object_index(type_name, value) * 2


def _true(_: Interpretation) -> list[bool]:
    return [True]


_READS = {Op.READ_FLAGS, Op.READ_NUMBERS, Op.READ_CHOSEN, RoleOp.READ}
_RESULTS: dict[int, Content] = {
    **dict.fromkeys(Op, Content.BITS),
    **dict.fromkeys(RoleOp, Content.ROLE),
    **dict.fromkeys(
        (Op.COUNT, Op.SUM, Op.MIN, Op.DIVIDE, Op.CAP, Op.NEAREST, Op.READ_NUMBERS), Content.VALUES
    ),
}
