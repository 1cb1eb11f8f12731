"""Random expressions as text, and an interpreter that takes no shortcut."""

import itertools
import math
import operator

from relplan.model import expressions as model

# Each fluent's kind, range and parameters. `tool` is a subtype of `item`, and `void` is empty.
FLUENTS = {
    "P": ("non", "bool", ("item",)),
    "R": ("non", "bool", ("item", "item")),
    "USUAL": ("non", "bool", ("item", "hue")),
    "W": ("non", "int", ("item",)),
    "D": ("non", "real", ("item", "item")),
    "K": ("non", "real", ()),
    "NEXT": ("non", "hue", ("hue",)),
    "p": ("state", "bool", ("item",)),
    "r": ("state", "bool", ("item", "item")),
    "s": ("state", "bool", ("hue",)),
    "n": ("state", "int", ("item",)),
    "tint": ("state", "hue", ("item",)),
}
MEMBERS = {"item": ("$a", "$b", "$t", "$u"), "tool": ("$t", "$u"), "hue": ("@red", "@tan", "@sky")}


class Writer:
    """`scope` maps variables to types. There are few names, so that shadowing is common."""

    def __init__(self, rng):
        self.rng, self.written = rng, []

    def condition(self, scope, depth):
        return self._write("bool", scope, depth)

    def number(self, scope, depth):
        return self._write("bool" if self.rng.random() < 0.25 else "number", scope, depth)

    def _write(self, kind, scope, depth):
        rng = self.rng
        # Repeats are what the compiler shares.
        earlier = [text for key, text in self.written[-12:] if key == (kind, scope)]
        if earlier and rng.random() < 0.2:
            return rng.choice(earlier)
        if depth <= 0 or rng.random() < 0.1:
            return self._leaf(kind, scope)
        inner, bound = dict(scope), []
        for name in rng.sample(["?x", "?y", "?z"], rng.choice([1, 1, 2])):
            inner[name] = rng.choice(["item"] * 5 + ["tool", "hue"])
            bound.append(f"{name} : {inner[name]}")
        parts = {
            "b": lambda: self.condition(scope, depth - 1),
            "n": lambda: self.number(scope, depth - 1),
            "B": lambda: self.condition(inner, depth - 1),
            "N": lambda: self.number(inner, depth - 1),
            "S": lambda: self._leaf("bool", inner, "non"),
            "v": lambda: "{" + ", ".join(bound) + "}",
            "h": lambda: self._term("hue", scope),
            "d": lambda divisor=self.number(scope, depth - 2): divisor,  # noqa: B008
        }
        first, *rest = rng.choice(_FORMS[kind]).split("%")
        text = "(" + first + "".join(parts[piece[0]]() + piece[1:] for piece in rest) + ")"
        self.written.append(((kind, scope), text))
        return text

    def _leaf(self, kind, scope, only=None):
        rng, luck = self.rng, self.rng.random()
        if luck < 0.1:
            return rng.choice(["true", "false"] if kind == "bool" else ["0", "1", "2", "0.5"])
        if luck < 0.25 and kind == "bool":
            items = [name for name, type_name in scope.items() if type_name == "item"]
            left, right = (self._term("hue", scope) for _ in range(2))
            if items and rng.random() < 0.7:
                left, right = rng.choice(items), self._term("item", scope)
            return f"({left} {rng.choice(['==', '~='])} {right})"
        ranges = ("bool",) if kind == "bool" else ("int", "real")
        names = [n for n, (k, r, _) in FLUENTS.items() if r in ranges and only in (None, k)]
        return self._read(rng.choice(names), scope)

    def _read(self, name, scope):
        arguments = ", ".join(self._term(type_name, scope) for type_name in FLUENTS[name][2])
        return f"{name}({arguments})" if arguments else name

    def _term(self, type_name, scope):
        rng = self.rng
        if type_name == "hue" and rng.random() < 0.4:
            return self._read(rng.choice(["tint", "tint", "NEXT"]), scope)
        fitting = [v for v, t in scope.items() if t.replace("tool", "item") == type_name]
        return rng.choice(fitting if fitting and rng.random() < 0.9 else MEMBERS[type_name])


_FORMS = {
    "bool": [
        *("%b ^ %b", "%b | %b", "~%b", "%b => %b", "%b <=> %b", "%n < %n", "%n == %n", "%n >= %n"),
        *("exists_%v %B", "forall_%v %B", "exists_%v %S ^ %B", "forall_%v %S => %B"),
        *("exists_%v (%S ^ %B) | %S", "if (%b) then %b else %b", "%d ~= 0 ^ %n / %d > 1"),
        *("Bernoulli(%b)", "Bernoulli(min[1, sum_%v %S ^ %B])", "Bernoulli((sum_%v %B) > 8)"),
        "(argmax_{?h : hue} s(?h) + USUAL($a, ?h)) == %h",
    ],
    "number": [
        *("%n + %n", "%n - %n", "%n * %n", "-%n", "min[%n, %n]", "max[%n, %n]", "abs[%n]"),
        *("sum_%v %N", "sum_%v %B", "sum_%v %S * %N", "sum_%v %B - K * %B", "sum_%v -%B * 2 + 1"),
        *("sum_%v if (%S) then %N else 0", "sum_%v if (%S) then 0 else %N", "min_%v %N"),
        *("max_%v %N", "prod_%v 1 - %S * %B", "prod_%v if (%S) then sgn[%N] else 1"),
        *("prod_%v pow[2, %S ^ %B]", "if (%b) then %n else %n", "floor[%n]", "round[%n]"),
        "if (%d == 0) then %n else sum_{?w : item} floor[W(?w) / %d]",
        "switch (%h) { case @red : %n, case @sky : %n, default : %n }",
        "sum_{?w : void} %n",
    ],
}

_OPERATIONS = {
    "<=>": operator.eq,
    "~": operator.not_,
    "==": operator.eq,
    "~=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    ">=": operator.ge,
    "+": lambda *terms: sum(terms),
    "-": operator.sub,
    "*": lambda *factors: math.prod(factors),
    "/": operator.truediv,
    "unary -": operator.neg,
    "sgn": lambda x: (x > 0) - (x < 0),
    **{function.__name__: function for function in (min, max, abs, pow, round, math.floor)},
}
_AGGREGATES = {"exists": any, "forall": all, "sum": sum, "prod": math.prod, "min": min, "max": max}


def interpret(expression, facts, members, bindings):
    def value(part, more=()):
        return interpret(part, facts, members, bindings | dict(more))

    match expression:
        case model.Constant(constant):
            return constant
        case model.Variable(name):
            return bindings[name]
        case model.ObjectName(name):
            return name
        case model.FluentRef(name, arguments):
            return facts[name, tuple(map(value, arguments))]
        case model.Operation(model.Operator.AND, operands):
            return all(map(value, operands))
        case model.Operation(model.Operator.OR, operands):
            return any(map(value, operands))
        case model.Operation(model.Operator.IMPLIES, (premise, conclusion)):
            return not value(premise) or value(conclusion)
        case model.Operation(operation, operands):
            return _OPERATIONS[operation.value](*map(value, operands))
        case model.Conditional(condition, then, otherwise):
            return value(then if value(condition) else otherwise)
        case model.Switch(subject, labels, results, default):
            return value(
                dict(zip(map(value, labels), results, strict=True)).get(value(subject), default)
            )
        case model.Draw(_, (certainty,)):
            return {0: False, 1: True}[value(certainty)]
        case model.Aggregation(model.Aggregator.ARGMAX, ((name, type_name),), body):
            return max(members[type_name], key=lambda member: value(body, {name: member}))
        case model.Aggregation(aggregator, parameters, body):
            names, types = zip(*parameters, strict=True)
            tuples = itertools.product(*(members[type_name] for type_name in types))
            terms = [value(body, zip(names, each, strict=True)) for each in tuples]
            return _AGGREGATES[aggregator.value](terms)
