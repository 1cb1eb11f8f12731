"""Machine code for random draws: by chance, or along a given path through a step's outcomes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable

from relplan.compiler import distributions, operators, plan
from relplan.compiler.cursor import Cursor
from relplan.compiler.lanes import BYTE, INT, REAL, TABLE_WORDS, Cell, Value, vector_of
from relplan.compiler.layout import KEY_SLOT, PATH_SLOT
from relplan.compiler.ranges import OPERAND_RANGES, TOTAL_SLACK, Range
from relplan.model.expressions import Distribution

_SURE = 1 - 1e-12


class Draws:
    def __init__(self, cursor: Cursor, value: Callable[[plan.Code], Value], exact: bool) -> None:
        self._cursor, self._lanes, self._value, self._exact = cursor, cursor.lanes, value, exact

    def noise(self, code: plan.Noise) -> Value:
        lanes, numbers = self._lanes, self._cursor.memory.numbers
        first, second = (
            lanes.load(numbers, vector_of(INT), lanes.constant(2 * KEY_SLOT + half), True)
            for half in range(2)
        )
        site = self._value(code.first) + self._cursor.bindings[code.scope]
        return distributions.noise((first, second), site)

    def sample(self, code: plan.Sample) -> Value:
        if code.table is not None and not self._exact:
            threshold = self._tabulated(code, code.table)
            return self._value(code.noises[0]) <= threshold
        operands, are_valid = self._operands(code)
        if code.distribution is not Distribution.BERNOULLI:
            noises = [self._value(noise) for noise in code.noises]
            wanted = self._cursor.active & are_valid
            return distributions.sample(code.distribution, noises, operands, wanted)
        if self._exact:
            return self._follow_path(operands[0], self._cursor.active)
        return distributions.bernoulli(self._value(code.noises[0]), operands[0])

    def pick(self, code: plan.Pick) -> Value:
        lanes, cursor = self._lanes, self._cursor
        listed = [self._value(weight).to(REAL) for weight in code.weights if code.loop is None]

        def each_case(visit: Callable[[plan.Code, Value], None]) -> None:
            if code.loop is None:
                for label, weight in zip(code.labels, listed, strict=True):
                    visit(label, weight)
            else:
                with cursor.loop(code.loop):
                    visit(code.labels[0], self._value(code.weights[0]).to(REAL))

        # Weights that are the same in all lanes are added up, and checked, once for all.
        zero = lanes.constant(0.0)
        remaining = Cell(zero.spread() if self._exact or plan.varies(*code.weights) else zero)

        def add_up(_: plan.Code, weight: Value) -> None:
            cursor.fail(~(weight >= -TOTAL_SLACK), code.faults[0], weight)
            remaining.set(remaining.get() + weight)

        each_case(add_up)
        total = remaining.get()
        if code.otherwise is not None:
            cursor.fail(total > 1 + TOTAL_SLACK, code.faults[1], total)
            remaining.set(lanes.constant(1.0))
        else:
            is_whole = operators.absolute(total - 1) <= TOTAL_SLACK
            cursor.fail(~(is_whole if code.normalised else total > 0), code.faults[1], total)

        bits, whole = self._value(code.noise), remaining.get()
        threshold = distributions.open_uniform(bits) * whole
        result, undecided = Cell(lanes.constant(0).spread()), Cell(lanes.constant(True).spread())

        def offer(label: plan.Code, weight: Value) -> None:
            # The last possible case stands if rounding leaves a lane undecided.
            offered = undecided.get() & (weight > 0)
            result.set(offered.choose(self._value(label), result.get()))
            rest = remaining.get() - weight
            if self._exact:
                taken = self._follow_path(weight / remaining.get(), offered & cursor.active)
            elif rest.varying:
                taken = rest < threshold
            else:
                taken = ~distributions.bernoulli(bits, rest / whole)
            undecided.set(undecided.get() & ~(offered & taken))
            remaining.set(rest)

        each_case(offer)
        if code.otherwise is None:
            return result.get()
        return undecided.get().choose(self._value(code.otherwise), result.get())

    def _operands(self, code: plan.Sample) -> tuple[list[Value], Value]:
        """A distribution's operands, checked, and the lanes where all of them are in range."""
        operands = [self._value(operand).to(REAL) for operand in code.operands]
        ranges, are_valid = OPERAND_RANGES[code.distribution], self._lanes.constant(True)
        for operand, allowed, fault in zip(operands, ranges, code.faults, strict=True):
            is_valid = _is_within(operand, allowed)
            if code.distribution is Distribution.UNIFORM:
                is_valid &= operand >= operands[0]
            self._cursor.fail(~is_valid, fault, operand)
            are_valid &= is_valid
        return operands, are_valid

    def _tabulated(self, code: plan.Sample, table: plan.Table) -> Value:
        """A coin's threshold, read from this binding's table where that has every lane's count.

        The table's last word says how many entries it has, and is 0 until it is first needed.
        """
        lanes, cursor = self._lanes, self._cursor
        slot = self._value(table.first) + cursor.bindings[table.scope].combine("mul", table.SLOTS)
        words = lanes.address(cursor.memory.flags, vector_of(BYTE), slot)
        last = lanes.constant(TABLE_WORDS - 1)
        count, size = self._value(table.count), lanes.load(words, INT, last)
        place, is_listed = count, count < size
        if count.element == REAL:
            place = (is_listed & (count >= 0)).choose(count, -1).to(INT)
            is_listed = place.to(REAL).compare("==", count) & (place >= 0)

        def fill() -> None:
            with lanes.loop(lanes.constant(0), last) as entry, cursor.block(lanes.constant(True)):
                # What is known so far is right only in the active lanes, and the table lasts.
                cursor.known = ChainMap({table.count: entry.to(count.element)})
                chance = cursor.quietly(lambda: self._operands(code)[0][0])
                lanes.store(words, entry, distributions.threshold(chance))
                # The table stops before the first count that would be a fault.
                filled = lanes.load(words, INT, last)
                grows = filled.compare("==", entry) & ~chance.is_nan()
                lanes.store(words, last, filled + grows)

        threshold = Cell(lanes.constant(0).spread())
        with lanes.builder.if_else((~is_listed).any().raw, likely=False) as (missing, listed):
            with missing, cursor.block():
                with lanes.rarely(size.compare("==", 0)):
                    fill()
                cursor.known[table.count] = count
                threshold.set(distributions.threshold(self._operands(code)[0][0]))
            with listed:
                threshold.set(lanes.look_up(words, place))
        return threshold.get()

    def _follow_path(self, probability: Value, active: Value) -> Value:
        """An exact step's stand-in for a coin: the next bit of the lane's path decides.

        The slots after the path's keep its probability so far, and how many bits it has used.
        """
        cursor = self._cursor
        slots = [self._lanes.constant(PATH_SLOT + offset) for offset in range(3)]
        path, chance, used = (cursor.load(slot, is_flag=False) for slot in slots)
        is_open = active & (probability > 0) & (probability < _SURE)
        rest = operators.floor(path * 0.5)
        heads = path > rest * 2
        likelihood = heads.choose(probability, -probability + 1)
        cursor.store(slots[0], is_open.choose(rest, path))
        cursor.store(slots[1], is_open.choose(chance * likelihood, chance))
        cursor.store(slots[2], used + is_open)
        return is_open.choose(heads, probability >= _SURE)


def _is_within(operand: Value, allowed: Range) -> Value:
    is_within = (operand >= allowed.lowest) & (operand <= allowed.highest)
    if allowed.is_whole:
        return is_within & operators.floor(operand).compare("==", operand)
    return is_within
