"""A plan's statements to machine code, for one tile of LANES episodes."""

from __future__ import annotations

import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from relplan.compiler import distributions, operators, plan
from relplan.compiler.lanes import BIT, BYTE, INT, LONG, REAL, Cell, Lanes, Value, vector_of
from relplan.compiler.layout import ALIVE_SLOT, KEY_SLOT, LANES, PATH_SLOT
from relplan.compiler.ranges import DIVISIONS, OPERAND_RANGES, TOTAL_SLACK
from relplan.model.expressions import Aggregator, Distribution, Operator

_SURE = 1 - 1e-12
# Below this many parts, computing a branch for nothing is cheaper than testing for it.
_CHEAP_PARTS = 24

_FOLDS: dict[Aggregator, tuple[bool | float, Callable[[Value, Value], Value]]] = {
    Aggregator.EXISTS: (False, Value.__or__),
    Aggregator.FORALL: (True, Value.__and__),
    Aggregator.SUM: (0.0, Value.__add__),
    Aggregator.PRODUCT: (1.0, Value.__mul__),
    Aggregator.MINIMUM: (math.inf, operators.minimum),
    Aggregator.MAXIMUM: (-math.inf, operators.maximum),
}


class Memory(NamedTuple):
    """A kernel's pointers."""

    data: Any  # the packed columns
    flags: Any
    numbers: Any
    fault: Any  # four reals: the fault's number, its scope's binding, the lane, and the value


class Emitter:
    """Writes one statement. The function returns 1 at a fault."""

    def __init__(
        self, lanes: Lanes, memory: Memory, fault_scopes: Sequence[int], exact: bool
    ) -> None:
        self._lanes, self._memory = lanes, memory
        self._fault_scopes, self._exact = fault_scopes, exact
        self._bindings = {plan.ROOT: lanes.constant(0, LONG)}
        self._known: ChainMap[plan.Code, Value] = ChainMap()
        self._shareables: dict[int, dict[plan.Code, None]] = {}
        self._alive = self._load(lanes.constant(ALIVE_SLOT), is_flag=True)
        # The lanes for which the code being written is really evaluated.
        self._active = self._alive

    def statement(self, statement: plan.Statement) -> None:
        with self._loop(statement.loop) as binding:
            value = self._value(statement.value)
            if isinstance(statement, plan.Require):
                self._fail(~value, statement.fault, value)
                return
            value = value.to(BIT if statement.is_flag else REAL)
            if statement.kept is not None:
                value = self._alive.choose(value, self._value(statement.kept))
            self._store(self._value(statement.first) + binding, value)

    def _value(self, code: plan.Code) -> Value:
        lanes = self._lanes
        match code:
            case plan.Literal(number):
                return lanes.constant(number)
            case plan.Entry(column, scope, kind):
                return self._entry(column, self._bindings[scope], kind)
            case plan.Lookup(column, place, kind):
                wanted, length = self._value(place), self._word(2 * column + 1)
                # Lanes that aren't active may hold anything.
                safe = ((wanted >= 0) & (wanted < length)).choose(wanted, 0).to(INT)
                element = {bool: BIT, int: INT, float: REAL}[kind]
                return lanes.per_lane(lambda at: self._entry(column, at, kind), element, safe)
            case plan.Load(slot, is_flag):
                return self._load(self._value(slot), is_flag)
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
                return self._known.get(code) or self._known.setdefault(code, self._reduce(code))
            case plan.Noise():
                return self._known.get(code) or self._known.setdefault(code, self._noise(code))
            case plan.Sample():
                return self._sample(code)
            case plan.Pick():
                return self._pick(code)

    def _word(self, place: int) -> Value:
        return self._lanes.load(self._memory.data, INT, self._lanes.constant(place, LONG), True)

    def _entry(self, column: int, place: Value, kind: type = int) -> Value:
        start = self._lanes.address(self._memory.data, INT, self._word(2 * column))
        entry = self._lanes.load(start, REAL if kind is float else INT, place, constant=True)
        return entry.to(BIT) if kind is bool else entry

    def _load(self, slot: Value, is_flag: bool) -> Value:
        lanes = self._lanes
        base, element = (self._memory.flags, BYTE) if is_flag else (self._memory.numbers, REAL)
        if slot.varying:
            places = slot.combine("mul", LANES) + lanes.lane_numbers()
            loaded = lanes.per_lane(lambda at: lanes.load(base, element, at), element, places)
        else:
            loaded = lanes.load(base, vector_of(element), slot)
        return loaded.to(BIT) if is_flag else loaded

    def _store(self, slot: Value, value: Value) -> None:
        if value.element == BIT:
            self._lanes.store(self._memory.flags, slot, value.to(BYTE).spread())
        else:
            self._lanes.store(self._memory.numbers, slot, value.spread())

    @contextmanager
    def _loop(self, loop: plan.Loop) -> Iterator[Value]:
        parent = self._bindings[loop.parent]
        start, stop = self._entry(loop.starts, parent), self._entry(loop.starts, parent + 1)
        with self._lanes.loop(start, stop) as binding, self._block():
            self._bindings[loop.scope] = binding
            yield binding
        del self._bindings[loop.scope]

    @contextmanager
    def _block(self) -> Iterator[None]:
        """What is computed in a block is not there after it."""
        self._known = self._known.new_child()
        yield
        self._known = self._known.parents

    def _guarded(self, condition: Value, code: plan.Code) -> Value:
        """The code's value, which is only right in the lanes that meet the condition."""
        outside = self._active
        self._active = outside & condition
        if _is_cheap(code):
            value = self._value(code)
        else:
            with self._block():
                value = self._lanes.when(self._active, lambda: self._value(code))
        self._active = outside
        return value

    def _fail(self, broken: Value, fault: int, value: Value) -> None:
        lanes = self._lanes
        broken = broken & self._active
        with lanes.builder.if_then(broken.any().raw, likely=False):
            lane = broken.first_lane()
            binding = self._bindings[self._fault_scopes[fault]]
            for place, part in enumerate((lanes.constant(fault), binding, lane, value.lane(lane))):
                lanes.store(self._memory.fault, lanes.constant(place), part.to(REAL))
            lanes.builder.ret(INT(1))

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
            broken = operands[1].compare("==", 0) if divides else result.compare("!=", result)
            self._fail(broken, code.fault, operands[0])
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
        self._fail(~matched, code.fault, subject)
        return result

    def _reduce(self, code: plan.Reduce) -> Value:
        lanes = self._lanes
        if code.label is not None:
            sign = 1.0 if code.aggregator is Aggregator.ARGMAX else -1.0
            best, label = Cell(lanes.constant(math.nan).spread()), Cell(lanes.constant(0).spread())
            with self._loop(code.loop):
                score = self._value(code.body) * sign
                wins = ~(score <= best.get())
                best.set(wins.choose(score, best.get()))
                label.set(wins.choose(self._value(code.label), label.get()))
            return label.get()

        identity, fold = _FOLDS[code.aggregator]
        before = lanes.builder.block
        with self._loop(code.loop):
            term = self._value(code.body)
            # The total's type follows the term's, which is known only now.
            counts = code.aggregator is Aggregator.SUM and term.element == BIT
            start = lanes.constant(0 if counts else identity)
            total = Cell(start.spread() if term.varying else start, set_in=before)
            total.set(fold(total.get(), term))
        return total.get()

    def _noise(self, code: plan.Noise) -> Value:
        lanes, words = self._lanes, vector_of(INT)
        first, second = (
            lanes.load(self._memory.numbers, words, lanes.constant(2 * KEY_SLOT + half), True)
            for half in range(2)
        )
        site = self._value(code.first) + self._bindings[code.scope]
        return distributions.noise((first, second), site)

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
            if not isinstance(code, plan.Pick):
                for child in plan.children(code):
                    found |= self._shareable(child)
            self._shareables[id(code)] = found
        return self._shareables[id(code)]

    def _sample(self, code: plan.Sample) -> Value:
        operands = [self._value(operand).to(REAL) for operand in code.operands]
        ranges = OPERAND_RANGES[code.distribution]
        for operand, allowed, fault in zip(operands, ranges, code.faults, strict=True):
            is_interval = code.distribution is Distribution.UNIFORM
            lowest = operands[0] if is_interval else allowed.lowest
            self._fail(~((operand >= lowest) & (operand <= allowed.highest)), fault, operand)
        if code.distribution is not Distribution.BERNOULLI:
            uniforms = (distributions.open_uniform(self._value(noise)) for noise in code.noises)
            return distributions.SAMPLERS[code.distribution](*uniforms, *operands)
        if self._exact:
            return self._follow_path(operands[0], self._active)
        return distributions.bernoulli(self._value(code.noises[0]), operands[0])

    def _pick(self, code: plan.Pick) -> Value:
        lanes = self._lanes
        listed = [self._value(weight).to(REAL) for weight in code.weights if code.loop is None]

        def each_case(visit: Callable[[plan.Code, Value], None]) -> None:
            if code.loop is None:
                for label, weight in zip(code.labels, listed, strict=True):
                    visit(label, weight)
            else:
                with self._loop(code.loop):
                    visit(code.labels[0], self._value(code.weights[0]).to(REAL))

        remaining = Cell(lanes.constant(0.0).spread())

        def add_up(_: plan.Code, weight: Value) -> None:
            self._fail(~(weight >= -TOTAL_SLACK), code.faults[0], weight)
            remaining.set(remaining.get() + weight)

        each_case(add_up)
        total = remaining.get()
        if code.otherwise is not None:
            self._fail(total > 1 + TOTAL_SLACK, code.faults[1], total)
            remaining.set(lanes.constant(1.0))
        else:
            is_whole = operators.absolute(total - 1) <= TOTAL_SLACK
            self._fail(~(is_whole if code.normalised else total > 0), code.faults[1], total)

        threshold = distributions.open_uniform(self._value(code.noise)) * remaining.get()
        result, undecided = Cell(lanes.constant(0).spread()), Cell(lanes.constant(True).spread())

        def offer(label: plan.Code, weight: Value) -> None:
            # The last possible case stands if rounding leaves a lane undecided.
            offered = undecided.get() & (weight > 0)
            result.set(offered.choose(self._value(label), result.get()))
            rest = remaining.get() - weight
            if self._exact:
                taken = self._follow_path(weight / remaining.get(), offered & self._active)
            else:
                taken = rest < threshold
            undecided.set(undecided.get() & ~(offered & taken))
            remaining.set(rest)

        each_case(offer)
        if code.otherwise is None:
            return result.get()
        return undecided.get().choose(self._value(code.otherwise), result.get())

    def _follow_path(self, probability: Value, active: Value) -> Value:
        """An exact step's stand-in for a coin: the next bit of the lane's path decides.

        The slots after the path's keep its probability so far, and how many bits it has used.
        """
        slots = [self._lanes.constant(PATH_SLOT + offset) for offset in range(3)]
        path, chance, used = (self._load(slot, is_flag=False) for slot in slots)
        is_open = active & (probability > 0) & (probability < _SURE)
        rest = operators.floor(path * 0.5)
        heads = path > rest * 2
        likelihood = heads.choose(probability, -probability + 1)
        self._store(slots[0], is_open.choose(rest, path))
        self._store(slots[1], is_open.choose(chance * likelihood, chance))
        self._store(slots[2], used + is_open)
        return is_open.choose(heads, probability >= _SURE)


def _is_cheap(code: plan.Code) -> bool:
    first = list(itertools.islice(plan.parts(code), _CHEAP_PARTS))
    return len(first) < _CHEAP_PARTS and not any(map(_is_slow, first))


def _is_slow(code: plan.Code) -> bool:
    if isinstance(code, plan.Sample):
        return code.distribution is not Distribution.BERNOULLI
    return isinstance(code, plan.Reduce | plan.Pick | plan.Lookup)
