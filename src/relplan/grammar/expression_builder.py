"""Turns parse trees into expressions. Every bare name is a FluentRef until it is checked."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from lark import v_args
from lark.visitors import Transformer_NonRecursive

from relplan.grammar.faults import Faults, counted
from relplan.grammar.parser import TOO_DEEP
from relplan.grammar.tokens import CONSTANTS, Token, value_of
from relplan.model.depth import MAX_DEPTH, allow_deep_expressions, depth_of
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Conditional,
    Constant,
    DiscreteDraw,
    Distribution,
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
from relplan.model.printer import N_ARY, PRECEDENCE

Argument = tuple[Expression, Expression | None]

# Stands for an expression whose fault has been reported.
UNREADABLE = FluentRef("")
MAX_INTEGER = 2**63 - 1
FUNCTIONS = {each.value: each for each in Operator if each.value.isalpha()}
DISTRIBUTIONS = {each.value: each for each in Distribution}
_TWO_ARGUMENTS = ("div", "mod", "fmod", "min", "max", "pow", "log", "hypot")
_BINDERS: dict[str, Aggregator | MatrixOperator] = {
    **{each.value: each for each in Aggregator},
    "minimum": Aggregator.MINIMUM,
    "maximum": Aggregator.MAXIMUM,
    "det": MatrixOperator.DETERMINANT,
}
_MATRIX_OPERATORS = {each.value: each for each in MatrixOperator if each.value != "det"}
INFIXES = {"&": Operator.AND, **{each.value: each for each in PRECEDENCE}}
# In a longer run of + and -, `- x` becomes `+ -x`, which is equal and keeps the tree flat.
_MAX_NESTED_TERMS = 32
_SHALLOW = 50


@v_args(inline=True)
class ExpressionBuilder(Transformer_NonRecursive[Any, Any]):
    """Has one method for each of the grammar's rules."""

    def __init__(self, faults: Faults) -> None:
        super().__init__(visit_tokens=False)
        self.faults = faults
        # The nodes that were written in brackets, by identity.
        self.bracketed: dict[int, Expression] = {}

    def bounded(self, expression: Expression) -> Expression:
        """A whole expression, if it is shallow enough to recurse over."""
        depth = depth_of(expression)
        if depth > MAX_DEPTH:
            self.faults.error(TOO_DEEP, expression.at, "move parts into intermediate fluents")
            return UNREADABLE
        if depth > _SHALLOW:
            allow_deep_expressions()
        return expression

    def expression(self, *parts: Any) -> Expression:
        return _by_precedence(list(parts[::2]), list(parts[1::2]))

    def leaf(self, token: Token) -> Expression:
        if token.type == "VARIABLE":
            return Variable(token.text, at=token.at)
        if token.type in ("NAME", "PRIMED") and token.text not in CONSTANTS:
            return self.call(token)
        value = value_of(token.text)
        if isinstance(value, str):
            return ObjectName(value, at=token.at)
        if isinstance(value, int) and value > MAX_INTEGER:
            self.faults.error("this integer needs more than 64 bits", token.at, "add '.0' to it")
            return UNREADABLE
        return Constant(value, at=token.at)

    def argument(self, first: Expression, second: Expression | None) -> Argument:
        return first, second

    def call(self, name: Token, *arguments: Argument) -> Expression:
        if name.text in ("Discrete", "UnnormDiscrete"):
            return self._discrete(name, arguments)
        if any(weight is not None for _, weight in arguments):
            self.faults.error(f"only Discrete takes 'value : weight', not {name.text}", name.at)
            return UNREADABLE
        operands = tuple(operand for operand, _ in arguments)
        return FluentRef(name.text.rstrip("'"), operands, name.type == "PRIMED", at=name.at)

    def _discrete(self, name: Token, arguments: tuple[Argument, ...]) -> Expression:
        cases = [
            (ObjectName(label.name, at=label.at), weight)
            for label, weight in arguments[1:]
            if weight is not None and (isinstance(label, ObjectName) or _is_bare(label))
            if isinstance(label, ObjectName | FluentRef)
        ]
        match arguments:
            case [(FluentRef(type_name, (), False), None), *rest] if 0 < len(rest) == len(cases):
                pass
            case _:
                form = f"{name.text}(type, @value : weight, @value : weight, ...)"
                self.faults.error(f"{name.text} is written {form}", name.at)
                return UNREADABLE
        normalised, otherwise = name.text == "Discrete", None
        if normalised and cases[-1][1] == FluentRef("otherwise"):
            otherwise, _ = cases.pop()
        labels, weights = tuple(each[0] for each in cases), tuple(each[1] for each in cases)
        return DiscreteDraw(type_name, labels, weights, otherwise, normalised, at=name.at)

    def function(self, name: Token, *operands: Expression) -> Expression:
        if name.text not in FUNCTIONS:
            hint = "fluents and distributions take round brackets"
            known = () if name.text in DISTRIBUTIONS else FUNCTIONS
            self.faults.unknown("function", name.text, name.at, known, hint)
            return UNREADABLE
        arity = 2 if name.text in _TWO_ARGUMENTS else 1
        if len(operands) != arity:
            message = f"{name.text} takes {counted(arity, 'argument')}, not {len(operands)}"
            self.faults.error(message, name.at)
        return Operation(FUNCTIONS[name.text], operands, at=name.at)

    def matrix(self, name: Token, *parts: Any) -> Expression:
        row_word, row, column_word, column, body = parts
        if name.text not in _MATRIX_OPERATORS:
            self.faults.unknown("matrix operator", name.text, name.at, _MATRIX_OPERATORS)
            return UNREADABLE
        if (row_word.text, column_word.text) != ("row", "col"):
            self.faults.error(f"expected {name.text}[row=?r, col=?c][...]", row_word.at)
        axes = Parameter(row.text, ""), Parameter(column.text, "")
        return MatrixOperation(_MATRIX_OPERATORS[name.text], *axes, body, at=name.at)

    def group(self, inner: Expression) -> Expression:
        self.bracketed[id(inner)] = inner
        return inner

    def prefixed(self, sign: Token, operand: Expression) -> Expression:
        if sign.text == "~":
            return Operation(Operator.NOT, (operand,), at=sign.at)
        return _negated(operand, sign) if sign.text == "-" else operand

    def parameter(self, variable: Token, type_name: Token) -> Parameter:
        return Parameter(variable.text, type_name.text)

    def binder(self, name: Token, *parts: Any) -> Expression:
        *parameters, body = parts
        binder = _BINDERS.get(name.text)
        if isinstance(binder, Aggregator):
            return Aggregation(binder, tuple(parameters), body, at=name.at)
        if binder is None:
            self.faults.unknown("aggregation", name.text, name.at, _BINDERS)
        elif len(parameters) == 2:
            return MatrixOperation(binder, parameters[0], parameters[1], body, at=name.at)
        else:
            self.faults.error("det_ binds two variables: the row and the column", name.at)
        return UNREADABLE

    def conditional(self, word: Token, *parts: Expression) -> Expression:
        return Conditional(*parts, at=word.at)

    def case(self, label: Expression | Token, result: Expression) -> tuple[Any, Expression]:
        return label, result

    def switch(self, word: Token, subject: Expression, *cases: Any) -> Expression:
        defaults = [case for case in cases if isinstance(case[0], Token)]
        for label, _ in defaults[1:]:
            self.faults.error("this switch already has a default", label.at)
        labelled = [case for case in cases if not isinstance(case[0], Token)]
        labels, results = tuple(each[0] for each in labelled), tuple(each[1] for each in labelled)
        return Switch(subject, labels, results, defaults[0][1] if defaults else None, at=word.at)


def _is_bare(expression: Expression) -> bool:
    return isinstance(expression, FluentRef) and not (expression.arguments or expression.primed)


def _negated(operand: Expression, sign: Token) -> Expression:
    if isinstance(operand, Constant) and not isinstance(operand.value, bool):
        return Constant(-operand.value, at=sign.at)
    return Operation(Operator.NEGATE, (operand,), at=sign.at)


def _by_precedence(operands: list[Expression], signs: list[Token]) -> Expression:
    """Split at the loosest operators, and join the parts from the left."""
    if not signs:
        return operands[0]
    levels = [PRECEDENCE[INFIXES[sign.text]] for sign in signs]
    loosest = min(levels)
    cuts = [index for index, level in enumerate(levels) if level == loosest]
    run, *terms = (
        [_by_precedence(operands[left + 1 : right + 1], signs[left + 1 : right])]
        for left, right in pairwise([-1, *cuts, len(signs)])
    )
    current, start = None, signs[cuts[0]]
    for cut, (term,) in zip(cuts, terms, strict=True):
        sign, operator = signs[cut], INFIXES[signs[cut].text]
        if operator is Operator.SUBTRACT and len(cuts) > _MAX_NESTED_TERMS:
            operator, term = Operator.ADD, _negated(term, sign)
        if current is not None and (operator is not current or operator not in N_ARY):
            run, start = [Operation(current, tuple(run), at=start.at)], sign
        current = operator
        run.append(term)
    assert current is not None
    return Operation(current, tuple(run), at=start.at)
