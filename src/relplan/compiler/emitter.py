"""A plan's statements to machine code, for one tile of LANES episodes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

from relplan.compiler import matrices, operators, plan
from relplan.compiler.cursor import Cursor
from relplan.compiler.draws import Draws
from relplan.compiler.lanes import BIT, BYTE, INT, LONG, REAL, Cell, Value, vector_of
from relplan.compiler.ranges import DIVISIONS
from relplan.model.expressions import Aggregator, Distribution, Operator

# Below this many parts, computing a branch for nothing is cheaper than testing for it.
_CHEAP_PARTS = 24
_BYTE_COUNT = 255

_FOLDS: dict[Aggregator, tuple[bool | float, Callable[[Value, Value], Value]]] = {
    Aggregator.EXISTS: (False, Value.__or__),
    Aggregator.FORALL: (True, Value.__and__),
    Aggregator.SUM: (0.0, Value.__add__),
    Aggregator.PRODUCT: (1.0, Value.__mul__),
    Aggregator.MINIMUM: (math.inf, operators.minimum),
    Aggregator.MAXIMUM: (-math.inf, operators.maximum),
}


class Emitter:
    """Writes one statement."""

    def __init__(self, cursor: Cursor, exact: bool) -> None:
        self._cursor, self._lanes = cursor, cursor.lanes
        self._draws = Draws(cursor, self._value, exact)
        self._shareables: dict[int, dict[plan.Code, None]] = {}

    def statement(self, statement: plan.Statement) -> None:
        cursor = self._cursor
        if isinstance(statement, plan.Transform):
            self._transform(statement)
            return
        with cursor.loop(statement.loop) as binding:
            value = self._value(statement.value)
            if isinstance(statement, plan.Require):
                cursor.fail(~value, statement.fault, value)
                return
            value = value.to(BIT if statement.is_flag else REAL)
            if statement.kept is not None:
                value = cursor.alive.choose(value, self._value(statement.kept))
            cursor.store(self._value(statement.first) + binding, value)

    def _value(self, code: plan.Code) -> Value:
        cursor = self._cursor
        match code:
            case plan.Literal(number):
                return self._lanes.constant(number)
            case plan.Entry(column, scope, kind):
                return cursor.entry(column, cursor.bindings[scope], kind)
            case plan.Lookup():
                return self._lookup(code)
            case plan.Load(slot, is_flag):
                return cursor.known.get(code) or cursor.load(self._value(slot), is_flag)
            case plan.Apply(Operator.AND | Operator.OR):
                return self._short_circuit(code)
            case plan.Apply(Operator.POW, (base, plan.Literal(2))):
                root = self._value(base)
                return root * root
            case plan.Apply():
                return self._apply(code)
            case plan.Branch(condition, then, otherwise):
                test = self._value(condition).to(BIT)
                self._share(then, otherwise)
                return test.choose(self._guarded(test, then), self._guarded(~test, otherwise))
            case plan.Cases():
                return self._cases(code)
            case plan.Reduce():
                return cursor.remember(code, lambda: self._reduce(code))
            case plan.Defined(inner, fault):
                value = self._value(inner)
                if value.element == REAL:
                    cursor.fail(value.is_nan(), fault, value)
                return value
            case plan.Quiet(inner):
                return cursor.quietly(lambda: self._value(inner))
            case plan.Noise():
                return cursor.remember(code, lambda: self._draws.noise(code))
            case plan.Sample():
                return self._draws.sample(code)
            case plan.Pick():
                return self._draws.pick(code)

    def _lookup(self, code: plan.Lookup) -> Value:
        cursor, wanted = self._cursor, self._value(code.place)
        # Lanes that aren't active may hold anything.
        safe = ((wanted >= 0) & (wanted < cursor.length(code.column))).choose(wanted, 0).to(INT)
        element = {bool: BYTE, int: INT, float: REAL}[code.kind]
        found = self._lanes.per_lane(
            lambda at: cursor.entry(code.column, at, code.kind), element, safe
        )
        return found.to(BIT) if code.kind is bool else found

    def _guarded(self, condition: Value, code: plan.Code) -> Value:
        """The code's value, which is only right in the lanes that meet the condition."""
        cursor = self._cursor
        with cursor.block(cursor.active & condition):
            if _is_cheap(code):
                return self._value(code)
            return self._lanes.when(cursor.active, lambda: self._value(code))

    def _short_circuit(self, code: plan.Apply) -> Value:
        self._share(*code.operands)
        result = self._value(code.operands[0]).to(BIT)
        for operand in code.operands[1:]:
            if code.operator is Operator.AND:
                result &= self._guarded(result, operand)
            else:
                result |= self._guarded(~result, operand)
        return result

    def _apply(self, code: plan.Apply) -> Value:
        operands = [self._value(operand) for operand in code.operands]
        result = operators.OPERATIONS[code.operator](*operands)
        if code.fault is not None:
            divides = code.operator in DIVISIONS
            broken = operands[1].compare("==", 0) if divides else result.is_nan()
            self._cursor.fail(broken, code.fault, operands[0])
        return result

    def _cases(self, code: plan.Cases) -> Value:
        subject, matched = self._value(code.subject), self._lanes.constant(False)
        result = matched
        for label, case in zip(code.labels, code.results, strict=True):
            matches = subject.compare("==", self._value(label)) & ~matched
            result = matches.choose(self._guarded(matches, case), result)
            matched |= matches
        if code.default is not None:
            return matched.choose(result, self._guarded(~matched, code.default))
        assert code.fault is not None
        self._cursor.fail(~matched, code.fault, subject)
        return result

    def _reduce(self, code: plan.Reduce) -> Value:
        if code.label is not None:
            return self._best(code, code.label)
        if code.is_count and plan.varies(code):
            return self._count(code)
        identity, fold = _FOLDS[code.aggregator]
        before = self._lanes.builder.block
        with self._cursor.loop(code.loop):
            term = self._value(code.body)
            # The total's shape follows the term's, which is known only now.
            start = self._lanes.constant(0 if code.is_count else identity)
            total = Cell(start.spread() if term.varying else start, set_in=before)
            total.set(fold(total.get(), term))
        return total.get()

    def _count(self, code: plan.Reduce) -> Value:
        """Counts in bytes, a run at a time, since one instruction then adds up all lanes."""
        lanes = self._lanes
        start, stop = self._cursor.bounds(code.loop)
        total = Cell(lanes.constant(0).spread())
        with lanes.loop(start, stop, _BYTE_COUNT) as first:
            run = Cell(lanes.constant(0, BYTE).spread())
            with self._cursor.loop(
                code.loop, (first, operators.minimum(first + _BYTE_COUNT, stop))
            ):
                term = self._value(code.body).to(BIT)
                run.set(run.get().combine("add", term))
            total.set(total.get() + run.get())
        return total.get()

    def _best(self, code: plan.Reduce, label: plan.Code) -> Value:
        lanes = self._lanes
        sign = 1.0 if code.aggregator is Aggregator.ARGMAX else -1.0
        best, winner = Cell(lanes.constant(math.nan).spread()), Cell(lanes.constant(0).spread())
        with self._cursor.loop(code.loop):
            score = self._value(code.body) * sign
            wins = ~(score <= best.get())
            best.set(wins.choose(score, best.get()))
            winner.set(wins.choose(self._value(label), winner.get()))
        return winner.get()

    def _transform(self, statement: plan.Transform) -> None:
        lanes = self._lanes
        first = self._value(statement.first)
        start = Value(lanes, lanes.address(self._cursor.memory.numbers, vector_of(REAL), first))
        _, entries = self._cursor.bounds(statement.loop)
        sizes = entries, self._value(statement.side), lanes.count
        operator = lanes.constant(matrices.OPERATORS.index(statement.operator))
        operands = (part.to(LONG) for part in (operator, start.by("ptrtoint", LONG), *sizes))
        lanes.call(matrices.transform, *operands)

    def _share(self, *alternatives: plan.Code) -> None:
        """Compute once, before the alternatives part, what several of them need."""
        seen: set[plan.Code] = set()
        for alternative in alternatives:
            needed = self._shareable(alternative)
            for code in needed:
                if code in seen:
                    self._value(code)
            seen.update(needed)

    def _shareable(self, code: plan.Code) -> dict[plan.Code, None]:
        """Equal reductions have no fault or draw inside, since each of those has its own number."""
        if isinstance(code, plan.Reduce | plan.Noise):
            return {code: None}
        if id(code) not in self._shareables:
            found: dict[plan.Code, None] = {}
            if not (isinstance(code, plan.Pick) and code.loop is not None):
                for child in plan.children(code):
                    found |= self._shareable(child)
            self._shareables[id(code)] = found
        return self._shareables[id(code)]


def _is_cheap(code: plan.Code) -> bool:
    first = list(itertools.islice(plan.parts(code), _CHEAP_PARTS))
    return len(first) < _CHEAP_PARTS and not any(map(_is_slow, first))


def _is_slow(code: plan.Code) -> bool:
    if isinstance(code, plan.Sample):
        return code.distribution is not Distribution.BERNOULLI
    return isinstance(code, plan.Reduce | plan.Pick | plan.Lookup)
