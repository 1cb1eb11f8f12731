"""Resolves the names in an expression, and checks its scopes and types, in every branch."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from relplan.diagnostics import Location
from relplan.grammar.expression_builder import DISTRIBUTIONS, FUNCTIONS
from relplan.grammar.faults import Faults, at_word, counted
from relplan.grammar.syntax_errors import VECTOR_DISTRIBUTIONS
from relplan.model.expressions import (
    Aggregation,
    Conditional,
    Constant,
    DiscreteDraw,
    Distribution,
    Draw,
    Expression,
    FluentRef,
    MatrixOperation,
    MatrixOperator,
    ObjectName,
    Operation,
    Operator,
    Parameter,
    Switch,
    Variable,
)
from relplan.model.printer import print_expression
from relplan.model.problem import PRIMITIVE_RANGES, Domain, Kind, ground_name
from relplan.model.ranges import (
    LOGICAL,
    QUANTIFIERS,
    SELECTORS,
    common_range,
    fits,
    range_from_operands,
)

Scope = Mapping[str, str]
# A resolved expression and its range. After a fault the range is None, which fits everything.
Checked = tuple[Expression, str | None]
# The range that a place needs, if any, and the words for that place.
Need = tuple[str | None, str]

_ANYTHING: Need = (None, "")
# After a fault, nobody knows whether a place takes an object.
UNKNOWN_NEED: Need = ("", "")
_ONE_ARGUMENT = "KronDelta DiracDelta Bernoulli Exponential Poisson Geometric Student ChiSquare"
_RANGE_WORDS = {"bool": "true or false", "int": "an integer", "real": "a number"}
_QUOTED_LETTERS = 40


def describe_range(range_: str) -> str:
    return _RANGE_WORDS.get(range_, f"of type {range_}")


class ExpressionChecker:
    """`objects` gives each object's type. Without it, a name in an object's place is trusted."""

    def __init__(
        self, domain: Domain, faults: Faults, objects: Mapping[str, str] | None = None
    ) -> None:
        self.domain, self.faults, self.objects = domain, faults, objects
        self.types = {"object": (), **{each.name: each.values for each in domain.types}}
        self.enums_of: dict[str, list[str]] = {}
        for declared in domain.types:
            for value in declared.values:
                self.enums_of.setdefault(value, []).append(declared.name)

    def check(self, node: Expression, scope: Scope, need: Need = _ANYTHING) -> Checked:
        wanted, place = need
        if wanted is not None and wanted not in PRIMITIVE_RANGES and wanted not in self.types:
            if self._may_name_object(node):
                return node, None
            need = _ANYTHING
        resolved, found = self._resolve(node, scope, need)
        if found not in PRIMITIVE_RANGES and found not in self.types:
            return resolved, None
        if found and need[0] and not fits(found, need[0], self.domain):
            is_ = "a real number" if found == "real" else describe_range(found)
            message = f"{place} must be {describe_range(need[0])}, but '{_quote(node)}' is {is_}"
            self.faults.error(message, node.at, _conversion_hint(node, found, need[0]))
            return resolved, None
        return resolved, found

    def _resolve(self, node: Expression, scope: Scope, need: Need) -> Checked:
        match node:
            case Constant():
                return node, range_from_operands(node, ())
            case Variable(name):
                return node, self._variable(name, node.at, scope)
            case ObjectName():
                return self._object(node, need[0])
            case FluentRef():
                return self._reference(node, scope, need)
            case Operation():
                return self._operation(node, scope)
            case Conditional(condition, then, otherwise):
                condition, _ = self.check(condition, scope, ("bool", "the condition of 'if'"))
                (then, otherwise), range_ = self._alike([then, otherwise], scope, need, node)
                return Conditional(condition, then, otherwise, at=node.at), range_
            case Switch():
                return self._switch(node, scope, need)
            case Aggregation():
                return self._aggregation(node, scope)
            case Draw():
                return self._draw(node, scope, need)
            case DiscreteDraw():
                return self._discrete(node, scope)
            case MatrixOperation():
                return self._matrix(node, scope)

    def _variable(self, name: str, at: Location | None, scope: Scope) -> str | None:
        if name not in scope:
            hint = f"in scope here: {', '.join(scope) or 'no variables'}"
            self.faults.error(f"the variable {name} is not bound", at, _minus(name, scope) or hint)
        return scope.get(name)

    def _object(self, node: ObjectName, wanted: str | None) -> Checked:
        bare = node.name.removeprefix("@")
        enums = self.enums_of.get(f"@{bare}", [])
        wants_object = wanted in self.types and not self.types[wanted]
        if enums and not (wants_object and node.name == bare):
            return replace(node, name=f"@{bare}"), wanted if wanted in enums else enums[0]
        if self.objects is not None and bare in self.objects:
            return replace(node, name=bare), self.objects[bare]
        if self.objects is None and (wants_object or (wanted is None and node.name == bare)):
            return replace(node, name=bare), wanted
        values = self.types.get(wanted or "", ())
        if wants_object or node.name == bare:
            known = chain(self.domain.fluent_named, values or self.objects or ())
            self.faults.unknown("object or fluent", bare, node.at, known)
        else:
            self.faults.unknown("enum value", node.name, node.at, values or self.enums_of)
        return node, None

    def _reference(self, node: FluentRef, scope: Scope, need: Need) -> Checked:
        name, wanted = node.name, need[0]
        fluent = self.domain.fluent_named.get(name)
        if fluent is None and name in DISTRIBUTIONS:
            return self._draw(Draw(DISTRIBUTIONS[name], node.arguments, at=node.at), scope, need)
        if name and fluent is None and not (node.arguments or node.primed):
            is_known = f"@{name}" in self.enums_of or name in (self.objects or ())
            if wanted in self.types or is_known:
                if f"?{name}" in scope and not is_known:
                    hint = f"for the variable write ?{name}, and for the object ${name}"
                    self.faults.warn(f"'{name}' is read as an object's name", node.at, hint)
                return self._object(ObjectName(name, at=node.at), wanted)
        if fluent is None:
            self._unknown_fluent(node, scope)
            return node, None
        if node.primed and fluent.kind is not Kind.STATE:
            message = f"only state fluents take a prime, and {name} is declared {fluent.kind.value}"
            self.faults.error(message, node.at)
        types = fluent.parameters
        if len(node.arguments) != len(types):
            message = f"{name} takes {counted(len(types), 'argument')}, not {len(node.arguments)}"
            hint = f"it is declared as {ground_name(name, fluent.parameters)}"
            self.faults.error(message, node.at, hint)
            for argument in node.arguments:
                self.check(argument, scope, UNKNOWN_NEED)
            return node, fluent.range
        arguments = [
            self.check(argument, scope, (type_name, f"argument {number} of {name}"))[0]
            for number, (argument, type_name) in enumerate(
                zip(node.arguments, types, strict=True), 1
            )
        ]
        return FluentRef(name, tuple(arguments), node.primed, at=node.at), fluent.range

    def _unknown_fluent(self, node: FluentRef, scope: Scope) -> None:
        name, fluents = node.name, self.domain.fluent_named
        if name in VECTOR_DISTRIBUTIONS:
            return self.faults.error(f"the vector distribution {name} is not supported", node.at)
        hint = _minus(name, fluents)
        if name in FUNCTIONS:
            hint = f"functions take square brackets: {name}[...]"
        if name:
            known = () if hint else [*fluents, *(DISTRIBUTIONS if node.arguments else scope)]
            self.faults.unknown("fluent", name, node.at, known, hint)
        for argument in node.arguments:
            self.check(argument, scope, UNKNOWN_NEED)
        return None

    def _may_name_object(self, node: Expression) -> bool:
        if isinstance(node, FluentRef):
            return not node.arguments and node.name not in self.domain.fluent_named
        return isinstance(node, ObjectName)

    def _alike(
        self, nodes: Sequence[Expression], scope: Scope, need: Need, parent: Expression
    ) -> tuple[list[Expression], str | None]:
        """Check branches, or the sides of `==`. Plain names come last, and follow the others."""
        checked: dict[int, Checked] = {}
        for index in sorted(range(len(nodes)), key=lambda i: self._may_name_object(nodes[i])):
            if need[0] is None and checked and self._may_name_object(nodes[index]):
                leader, range_ = next(iter(checked.values()))
                wanted = "real" if range_ in PRIMITIVE_RANGES else range_ or ""
                need = wanted, f"what goes with '{_quote(leader)}'"
            checked[index] = self.check(nodes[index], scope, need)
        ranges = [range_ for _, range_ in checked.values() if range_]
        common = common_range(ranges, self.domain) if len(ranges) == len(nodes) else None
        unrelated = common == "object" not in ranges and isinstance(parent, Operation)
        if len(ranges) == len(nodes) and (common is None or unrelated):
            parts = "sides of this comparison" if isinstance(parent, Operation) else "branches"
            kinds = " and ".join(dict.fromkeys(ranges))
            self.faults.error(f"the {parts} have different types: {kinds}", parent.at)
        return [checked[index][0] for index in range(len(nodes))], common

    def _operation(self, node: Operation, scope: Scope) -> Checked:
        operator = node.operator
        if operator in (Operator.EQUAL, Operator.UNEQUAL):
            sides, _ = self._alike(node.operands, scope, _ANYTHING, node)
            return Operation(operator, tuple(sides), at=node.at), "bool"
        need = "bool" if operator in LOGICAL else "real", f"an operand of '{operator.value}'"
        operands, ranges = self._operands(node.operands, scope, need)
        # A power of integers is computed as a real so as not to overflow, but it is whole.
        is_whole = operator is Operator.POW and "real" not in ranges
        range_ = "int" if is_whole else range_from_operands(node, ranges)
        return Operation(operator, operands, at=node.at), range_

    def _operands(
        self, nodes: Sequence[Expression], scope: Scope, need: Need
    ) -> tuple[tuple[Expression, ...], list[str]]:
        checked = [self.check(node, scope, need) for node in nodes]
        return tuple(node for node, _ in checked), [range_ or "" for _, range_ in checked]

    def _switch(self, node: Switch, scope: Scope, need: Need) -> Checked:
        subject, type_name = self.check(node.subject, scope)
        labels, _ = self._operands(node.labels, scope, (type_name, "a case of this switch"))
        self._refuse_repeats(labels)
        branches = node.results if node.default is None else (*node.results, node.default)
        results, range_ = self._alike(branches, scope, need, node)
        default = None if node.default is None else results.pop()
        names = {label.name for label in labels if isinstance(label, ObjectName)}
        values = self.types.get(type_name or "", ())
        missing = [value for value in values if value not in names]
        if default is None and missing and names <= set(values) and len(names) == len(labels):
            message = f"this switch has no case for {', '.join(missing)}"
            self.faults.error(message, node.at, "add the cases, or 'default : ...'")
        return Switch(subject, labels, tuple(results), default, at=node.at), range_

    def _refuse_repeats(self, labels: Sequence[Expression]) -> None:
        seen = set()
        for label in labels:
            if label in seen:
                self.faults.error(f"'{_quote(label)}' has a case already", label.at)
            seen.add(label)

    def bind(self, parameters: Sequence[Parameter], scope: Scope, at: Location | None) -> Scope:
        inner: dict[str, str] = {}
        for name, type_name in parameters:
            if name in inner:
                self.faults.error(f"the variable {name} is bound twice in one list", at)
            inner[name] = type_name
        return {**scope, **inner}

    def check_type(self, name: str, at: Location | None) -> None:
        if name not in self.types:
            hint = "only object types and enums may stand here"
            self.faults.unknown("type", name, at_word(at, name), self.types, hint)

    def _aggregation(self, node: Aggregation, scope: Scope) -> Checked:
        name = f"{node.aggregator.value}_"
        for parameter in node.parameters:
            self.check_type(parameter.type, node.at)
        if node.aggregator in SELECTORS and len(node.parameters) != 1:
            self.faults.error(f"{name} binds exactly one variable", node.at)
        need = "bool" if node.aggregator in QUANTIFIERS else "real", f"the body of {name}"
        body, range_ = self.check(node.body, self.bind(node.parameters, scope, node.at), need)
        return replace(node, body=body), range_from_operands(node, [range_ or ""])

    def _draw(self, node: Draw, scope: Scope, need: Need) -> Checked:
        name = node.distribution.value
        arity = 1 if name in _ONE_ARGUMENT.split() else 2
        if len(node.operands) != arity:
            message = f"{name} takes {counted(arity, 'argument')}, not {len(node.operands)}"
            self.faults.error(message, node.at)
            return node, None
        if node.distribution is not Distribution.KRON_DELTA:
            need = "real", f"an argument of {name}"
        operands, ranges = self._operands(node.operands, scope, need)
        return replace(node, operands=operands), range_from_operands(node, ranges)

    def _discrete(self, node: DiscreteDraw, scope: Scope) -> Checked:
        self.check_type(node.type, node.at)
        written = node.labels if node.otherwise is None else (*node.labels, node.otherwise)
        checked, _ = self._operands(written, scope, (node.type, "an outcome of this Discrete"))
        self._refuse_repeats(checked)
        labels = [label for label in checked if isinstance(label, ObjectName)]
        otherwise = None if node.otherwise is None else labels.pop()
        weights, _ = self._operands(node.weights, scope, ("real", "a weight"))
        return replace(node, labels=tuple(labels), weights=weights, otherwise=otherwise), node.type

    def _matrix(self, node: MatrixOperation, scope: Scope) -> Checked:
        axes = [node.row, node.column]
        if node.operator is MatrixOperator.DETERMINANT:
            for axis in axes:
                self.check_type(axis.type, node.at)
        else:
            axes = [Parameter(name, self._variable(name, node.at, scope) or "") for name, _ in axes]
        inner = self.bind(axes, scope, node.at)
        body, _ = self.check(node.body, inner, ("real", "a matrix's entry"))
        return replace(node, row=axes[0], column=axes[1], body=body), "real"


def _quote(node: Expression) -> str:
    text = print_expression(node)
    return text if len(text) <= _QUOTED_LETTERS else f"{text[:_QUOTED_LETTERS]}..."


def as_subtraction(name: str, known: Container[str]) -> tuple[str, str] | None:
    """The two sides, if `name` looks like a subtraction written without spaces."""
    for hyphen in re.finditer("-", name[:200]):
        left, right = name[: hyphen.start()], name[hyphen.end() :]
        if left in known and (right in known or right.isdigit()):
            return left, right
    return None


def _minus(name: str, known: Container[str]) -> str | None:
    sides = as_subtraction(name, known)
    return sides and f"a hyphen is part of a name; to subtract, write '{' - '.join(sides)}'"


def _conversion_hint(node: Expression, found: str, wanted: str) -> str | None:
    if wanted == "bool" and isinstance(node, Aggregation):
        return f"the body runs as far right as it can: write ({node.aggregator.value}_{{...}} ...)"
    if wanted == "bool" and found in PRIMITIVE_RANGES:
        return "compare it, as in 'x > 0'" + (", or draw Bernoulli(x)" if found == "real" else "")
    return "use round[...], floor[...] or ceil[...]" if (found, wanted) == ("real", "int") else None
