"""One PDDL action, with its effects flattened into a list of changes and costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lark import Token

from relplan.grammar.pddl.formulas import FormulaReader, Scope, all_of, applied, negated, over
from relplan.grammar.pddl.names import TOTAL_COST, action_name
from relplan.grammar.pddl.syntax import Form, parts
from relplan.model.expressions import (
    Aggregator,
    Conditional,
    Constant,
    Distribution,
    Draw,
    Expression,
    FluentRef,
    Operation,
    Operator,
    Parameter,
)
from relplan.model.problem import Cpf, Fluent, Kind


@dataclass(frozen=True)
class Trigger:
    """When an effect happens: for each binding of the action and the `forall`s around it."""

    parameters: tuple[Parameter, ...]
    quantified: tuple[Parameter, ...]
    condition: Expression  # includes that the action is taken

    def narrowed(self, condition: Expression, *quantified: Parameter) -> Trigger:
        both = all_of(self.condition, condition)
        return Trigger(self.parameters, (*self.quantified, *quantified), both)


class Change(NamedTuple):
    trigger: Trigger
    atom: FluentRef
    adds: bool


class Action:
    def __init__(self, form: Form, reader: FormulaReader) -> None:
        self._reader = reader
        _, word, _, variables, _, precondition, _, effect = parts(form)
        declared, at = reader.declared, reader.at(word)
        name = action_name(str(word), declared.predicates.keys() | declared.functions.keys())
        parameters: list[Parameter] = []
        scope: Scope = {}
        condition: Expression = Constant(True)
        if variables is not None:
            parameters, scope, condition = reader.bind(parts(variables)[0], scope)
        if precondition is not None:
            at = reader.at(precondition)
            condition = all_of(condition, reader.condition(precondition, scope))
        types = tuple(parameter.type for parameter in parameters)
        self.fluent = Fluent(name, Kind.ACTION, types, "bool", False, at=reader.at(word))
        taken = applied(name, parameters)
        self.taken = over(Aggregator.EXISTS, parameters, taken)
        allowed = Operation(Operator.IMPLIES, (taken, condition), at=at)
        self.precondition = over(Aggregator.FORALL, parameters, allowed)
        self.changes: list[Change] = []
        self.costs: list[Expression] = []
        # One intermediate fluent for each outcome of a `oneof` but the last.
        self.outcomes: list[tuple[Fluent, Cpf]] = []
        if effect is not None:
            self._read(effect, scope, Trigger(tuple(parameters), (), taken))

    def _read(self, form: Form, scope: Scope, trigger: Trigger) -> None:
        reader, inside = self._reader, parts(form)
        if form.data == "atomic_formula_term":
            self._change(form, scope, trigger, adds=True)
        elif form.data == "num_effect":
            self._cost(inside[1], inside[2], scope, trigger)
        elif not inside or not isinstance(inside[0], Token) or inside[0] == "and":
            for part in inside:
                if not isinstance(part, Token):
                    self._read(part, scope, trigger)
        elif inside[0] == "not":
            self._change(inside[1], scope, trigger, adds=False)
        elif inside[0] == "when":
            self._read(inside[2], scope, trigger.narrowed(reader.condition(inside[1], scope)))
        elif inside[0] == "forall":
            parameters, scope, typed = reader.bind(inside[1], scope)
            self._read(inside[2], scope, trigger.narrowed(typed, *parameters))
        else:
            self._one_of(inside[1:], scope, trigger)

    def _change(self, atom: Form, scope: Scope, trigger: Trigger, adds: bool) -> None:
        if parts(atom)[0] == "=":
            self._reader.faults.error("an effect cannot change equality", self._reader.at(atom))
        else:
            self.changes.append(Change(trigger, self._reader.atom(atom, scope, adds), adds))

    def _cost(self, target: Form, amount: Form, scope: Scope, trigger: Trigger) -> None:
        if parts(target) != [TOTAL_COST]:
            self._reader.refuse_numeric(target, f"an increase of {parts(target)[0]}")
            return
        paid = Conditional(trigger.condition, self._reader.amount(amount, scope), Constant(0.0))
        self.costs.append(over(Aggregator.SUM, trigger.parameters + trigger.quantified, paid))

    def _one_of(self, effects: list[Form], scope: Scope, trigger: Trigger) -> None:
        """Each outcome in turn takes its share of the chance that is left.

        Nothing is drawn for an action that is not taken, so exact outcomes stay few.
        """
        for number, effect in enumerate(effects[:-1]):
            name, at = f"{self.fluent.name}-Outcome{len(self.outcomes)}", self._reader.at(effect)
            draw = Draw(Distribution.BERNOULLI, (Constant(1 / (len(effects) - number)),), at=at)
            is_open = over(Aggregator.EXISTS, trigger.parameters, trigger.condition)
            bound = dict(trigger.quantified)
            self.outcomes.append(
                (
                    Fluent(name, Kind.INTERMEDIATE, tuple(bound.values()), "bool", at=at),
                    Cpf(name, tuple(bound), Conditional(is_open, draw, Constant(False)), at=at),
                )
            )
            drawn = applied(name, trigger.quantified)
            self._read(effect, scope, trigger.narrowed(drawn))
            trigger = trigger.narrowed(negated(drawn))
        self._read(effects[-1], scope, trigger)
