"""Checked PDDL atoms, conditions and costs as the model's expressions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from lark import Token

from relplan.diagnostics import Location, Source
from relplan.grammar.faults import Faults, counted
from relplan.grammar.pddl.declarations import Declarations, Signature, typed_words
from relplan.grammar.pddl.names import TOTAL_COST
from relplan.grammar.pddl.syntax import SUPPORTED, Form, locate, parts
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Constant,
    Expression,
    FluentRef,
    ObjectName,
    Operation,
    Operator,
    Parameter,
    Variable,
    map_children,
)

# The variables in reach, by their written names.
Scope = Mapping[str, Parameter]


def joined(operator: Operator, operands: Iterable[Expression]) -> Expression:
    """A flat AND, OR or ADD of any number of operands."""
    neutral = Constant(operator is Operator.AND)
    flat: list[Expression] = []
    for operand in operands:
        if isinstance(operand, Operation) and operand.operator is operator:
            flat += operand.operands
        elif operand != neutral:
            flat.append(operand)
    return Operation(operator, tuple(flat)) if len(flat) > 1 else (*flat, neutral)[0]


def all_of(*operands: Expression) -> Expression:
    return joined(Operator.AND, operands)


def negated(operand: Expression) -> Expression:
    return Operation(Operator.NOT, (operand,), at=operand.at)


def over(aggregator: Aggregator, parameters: Iterable[Parameter], body: Expression) -> Expression:
    bound = tuple(parameters)
    return Aggregation(aggregator, bound, body, at=body.at) if bound else body


def applied(fluent: str, parameters: Iterable[Parameter]) -> FluentRef:
    return FluentRef(fluent, tuple(Variable(parameter.name) for parameter in parameters))


def substituted(expression: Expression, values: Mapping[str, Expression]) -> Expression:
    """Nothing is captured, because a `FormulaReader` binds each name only once."""
    if isinstance(expression, Variable):
        return values.get(expression.name, expression)
    return map_children(expression, lambda child: substituted(child, values))


class FormulaReader:
    """Reads the formulas of one action, or of one problem. `objects` gives each one's type."""

    def __init__(
        self, declared: Declarations, objects: Mapping[str, str], source: Source, faults: Faults
    ) -> None:
        self.declared, self.objects, self.source, self.faults = declared, objects, source, faults
        self._times_bound: dict[str, int] = {}

    def at(self, part: Form | Token) -> Location:
        return locate(self.source, part)

    def bind(self, variables: Form, scope: Scope) -> tuple[list[Parameter], Scope, Expression]:
        """The new parameters, the scope inside them, and what their `either` types demand."""
        bound: dict[str, Parameter] = {}
        demands = []
        for word, words in typed_words(variables):
            if word in bound:
                self.faults.error(f"the variable {word} is listed twice", self.at(word))
            types = self.declared.types_named(words, self.source)
            parameter = bound[str(word)] = self._fresh(word, self.declared.common_type(types))
            if parameter.type not in types:
                demands.append(joined(Operator.OR, (self._is_a(parameter, t) for t in types)))
        return list(bound.values()), {**scope, **bound}, all_of(*demands)

    def condition(self, form: Form, scope: Scope) -> Expression:
        if not (inside := parts(form)):
            return Constant(True)
        head, *rest = inside
        if not isinstance(head, Token):
            if parts(head)[0] != "=":
                return self.atom(head, scope)
            pair = tuple(self._term(word, scope)[0] for word in parts(head)[1:])
            return Operation(Operator.EQUAL, pair, at=self.at(head))
        if head in ("exists", "forall"):
            parameters, scope, typed = self.bind(rest[0], scope)
            body = self.condition(rest[1], scope)
            if head == "exists":
                return over(Aggregator.EXISTS, parameters, all_of(typed, body))
            if typed != Constant(True):
                body = Operation(Operator.IMPLIES, (typed, body))
            return over(Aggregator.FORALL, parameters, body)
        if head not in ("and", "or", "not", "imply"):
            self.refuse_numeric(head, f"a comparison with {head}")
            return Constant(True)
        operands = tuple(self.condition(operand, scope) for operand in rest)
        if head in ("and", "or"):
            return joined(Operator.AND if head == "and" else Operator.OR, operands)
        operator = Operator.NOT if head == "not" else Operator.IMPLIES
        return Operation(operator, operands, at=self.at(form))

    def atom(self, form: Form, scope: Scope, is_added: bool = False) -> FluentRef:
        return self._call(form, scope, "predicate", self.declared.predicates, is_added)

    def function(self, form: Form, scope: Scope) -> FluentRef:
        return self._call(form, scope, "function", self.declared.functions, is_added=False)

    def number(self, form: Form) -> float:
        (word,) = form.children
        if not math.isfinite(value := float(str(word))):
            self.faults.error("this number is too large", self.at(form))
        return value

    def amount(self, form: Form, scope: Scope) -> Expression:
        """An action's cost: arithmetic on numbers and on functions that never change."""
        head, *rest = parts(form)
        if isinstance(head, Token):
            operator = Operator(str(head)) if len(rest) > 1 else Operator.NEGATE
            operands = tuple(self.amount(operand, scope) for operand in rest)
            return Operation(operator, operands, at=self.at(form))
        if head.data == "num_literal":
            return Constant(self.number(head))
        if parts(head)[0] == TOTAL_COST:
            self.refuse_numeric(head, f"a cost that reads {TOTAL_COST}")
            return Constant(0.0)
        return self.function(head, scope)

    def refuse_numeric(self, part: Form | Token, what: str) -> None:
        self.faults.error(f"numeric fluents ({what}) are not supported", self.at(part), SUPPORTED)

    def _fresh(self, written: str, type_name: str) -> Parameter:
        times = self._times_bound[written] = self._times_bound.get(written, 0) + 1
        return Parameter(f"{written}-V{times}" if times > 1 else str(written), type_name)

    def _is_a(self, parameter: Parameter, type_name: str) -> Expression:
        member = self._fresh("?member", type_name)
        same = Operation(Operator.EQUAL, (Variable(member.name), Variable(parameter.name)))
        return over(Aggregator.EXISTS, [member], same)

    def _term(self, word: Token, scope: Scope) -> tuple[Expression, str | None]:
        if word in scope:
            return Variable(scope[word].name), scope[word].type
        if word in self.objects:
            return ObjectName(str(word)), self.objects[word]
        if word.type == "VARIABLE":
            hint = "list it under :parameters, or bind it with forall or exists"
            self.faults.unknown("variable", word, self.at(word), scope, hint)
        else:
            hint = "declare it in the problem's (:objects ...)"
            if self.objects is self.declared.constants:
                hint = "an action may name only the domain's (:constants ...)"
            self.faults.unknown("object", word, self.at(word), [*self.objects, *scope], hint)
        return ObjectName(str(word)), None

    def _call(
        self, form: Form, scope: Scope, what: str, known: Mapping[str, Signature], is_added: bool
    ) -> FluentRef:
        name, *words = parts(form)
        at, terms = self.at(name), [self._term(word, scope) for word in words]
        if (signature := known.get(name)) is None:
            self.faults.unknown(what, name, at, known, f"declare it in (:{what}s ...)")
            return FluentRef(str(name))
        if len(words) != len(signature.types):
            message = f"{name} takes {counted(len(signature.types), 'argument')}, not {len(words)}"
            self.faults.error(message, at, f"it is declared at {signature.at}")
            return FluentRef(str(name))
        for place, (word, (_, given)) in enumerate(zip(words, terms, strict=True)):
            wanted = signature.types[place]
            if given is None or self.declared.covers(wanted, given):
                continue
            message = f"{name} needs type {wanted.lower()} here, but {word} has {given.lower()}"
            if word not in scope or not self.declared.covers(given, wanted):
                self.faults.error(message, self.at(word), f"{name} is declared at {signature.at}")
            elif is_added:
                self.faults.warn(message, self.at(word), f"{name} is widened to take it")
                signature.types[place] = given
        return FluentRef(signature.name, tuple(term for term, _ in terms), at=at)
