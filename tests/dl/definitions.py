"""What each constructor means, in sets of names; and random terms to try that on."""

import math
import operator
from functools import cache

from relplan.dl import syntax as dl
from relplan.dl.interpretation import Interpretation
from relplan.dl.sorts import GLOBAL
from relplan.dl.syntax import Basis

SETS = {"and": operator.and_, "or": operator.or_, "but not": operator.sub}
TESTS = {"exactly": operator.eq, "at least": operator.ge, "at most": operator.le}
TESTS |= {"=": operator.eq, "<=": operator.le}


class Meaning:
    """In one state: a concept is a set of tuples, a role a set of pairs, a number a dict."""

    def __init__(self, world, state):
        self.world, self.facts = world, world.facts[state]
        self.interpretation = Interpretation(world.structure)
        self.language = self.interpretation.language
        self.of = cache(self.of)
        self.elements = cache(self.elements)

    def elements(self, sort):
        names = self.world.structure.objects
        return [tuple(names[i] for i in row) for row in self.interpretation.elements(sort)]

    def values(self, term):
        meaning = self.of(term)
        is_set = isinstance(term, dl.Concept)
        return [float(x in meaning) if is_set else meaning[x] for x in self.elements(term.sort)]

    def successors(self, role):
        found = {x: set() for x in self.elements(role.sort)}
        for x, y in self.of(role):
            found[x].add(y)
        return found.items()

    def of(self, term):
        of, everything = self.of, set(self.elements(term.sort))
        match term:
            case dl.Primitive():
                return self.primitive(term, everything)
            case dl.Not(c):
                return everything - of(c)
            case dl.Combination(word, a, b) | dl.RoleCombination(word, a, b):
                return SETS[word](of(a), of(b))
            case dl.Quantified("exists", r, c):
                return {x for x, ys in self.successors(r) if ys & of(c)}
            case dl.Quantified("forall", r, c):
                return {x for x, ys in self.successors(r) if ys <= of(c)}
            case dl.Bounded(bound, n, r, c):
                return {x for x, ys in self.successors(r) if TESTS[bound](len(ys & of(c)), n)}
            case dl.Comparison(test, r, s):
                others = dict(self.successors(s))
                return {x for x, ys in self.successors(r) if TESTS[test](ys, others[x])}
            case dl.Holds(r, first, second):
                return {x for x in everything if (dict(of(first))[x], dict(of(second))[x]) in of(r)}
            case dl.Inverse(r):
                return {(y, x) for x, y in of(r)}
            case dl.Composition(r, s):
                onward = dict(self.successors(s))
                return {(x, z) for x, y in of(r) for z in onward[y]}
            case dl.Restriction(r, c):
                return {(x, y) for x, y in of(r) if y in of(c)}
            case dl.Towards(r, c):
                steps = of(dl.Nearest(r, c))
                return {(x, y) for x, y in of(r) if steps[y] < steps[x]}
            case dl.Closure(kind, r):
                pairs, onward = set(of(r)), dict(self.successors(r))
                while more := {(x, z) for x, y in pairs for z in onward[y]} - pairs:
                    pairs |= more
                return pairs | {(x, x) for x in everything if kind == "*"}
            case dl.Count(r, c):
                return {x: len(ys & of(c)) for x, ys in self.successors(r)}
            case dl.Aggregate(kind, r, n):
                lists = {x: [of(n)[y] for y in ys] for x, ys in self.successors(r)}
                if kind == "min":
                    return {x: min(values, default=math.inf) for x, values in lists.items()}
                return {
                    x: sum(v) / (len(v) or 1 if kind == "mean" else 1) for x, v in lists.items()
                }
            case dl.Nearest(r, c):
                steps = {x: 0 if x in of(c) else math.inf for x in everything}
                for _ in everything:
                    for x, y in of(r):
                        steps[x] = min(steps[x], steps[y] + 1)
                return steps
            case dl.Size(c):
                return {(): len(of(c))}
            case dl.Distance(start, r, c):
                none = max(len(self.world.structure.objects), len(self.elements(c.sort)))
                return {(): min([none, *(of(dl.Nearest(r, c))[x] for x in of(start))])}

    def primitive(self, term, everything):
        basis, name, value, places = term.origin
        sorts, facts = self.language.sorts, self.facts.get(name, {})
        true = {names for names, holds in facts.items() if holds}
        match basis:
            case Basis.EVERY:
                return everything
            case Basis.TYPE:
                return {(o,) for o in ([value] if value else self.world.members[name])}
            case Basis.CHOSEN:
                return {x for x in everything if (name, x) in self.facts["chosen"]}
            case Basis.SAME:
                return {(x, x) for x in everything}
            case Basis.ARGUMENT:
                return {(x, x[sorts.places(term.sort)[places[0]]]) for x in everything}
            case Basis.ADJACENT:
                return set().union(*map(self.of, self.language.moves(term.sort)))
            case Basis.PARTS:
                parts = sorts.places(sorts.signature(self.language.fluents[name]))
                return {(x[parts[places[0]]], x[parts[places[1]]]) for x in true}
            case Basis.LIFTED:
                i = places[0]
                pairs = ((x, y) for x in everything for y in everything)
                return {(x, y) for x, y in pairs if (x[i], y[i]) in true and x[1 - i] == y[1 - i]}
        if isinstance(term, dl.Quantity):
            return {x: facts.get(x, 0) for x in everything}
        if isinstance(term, dl.Relation):
            return {(x, (y,)) for x, y in facts.items()}
        if value:
            return {x for x in facts if facts[x] == value}
        return true if self.language.fluents[name].range == "bool" else {(facts[()],)}


class RandomTerms:
    def __init__(self, language, random):
        self.language, self.random = language, random
        self.sorts = [s for s in language.sorts.all for _ in range(1 if s[2:] else 4)]

    def feature(self, depth):
        pick, sort = self.random.choice, self.random.choice(self.sorts)
        return pick([self.concept, self.concept, self.number, self.overall])(sort, depth)

    def overall(self, sort, depth):
        concept, pick = self.concept(sort, depth - 1), self.random.choice
        return pick(
            [
                dl.Size(concept),
                dl.Distance(self.concept(sort, 0), self.loop(sort, depth - 1), concept),
                dl.Combination("or", dl.Not(self.concept(GLOBAL, 0)), self.concept(GLOBAL, 0)),
            ]
        )

    def concept(self, sort, depth):
        pick = self.random.choice
        if depth <= 0:
            return pick([c for c in self.language.concepts.values() if c.sort == sort])
        role = self.role(sort, depth - 1)
        inner, here = self.concept(role.target, depth - 1), self.concept(sort, depth - 1)
        options = [
            dl.Not(here),
            dl.Combination(pick([*SETS]), here, self.concept(sort, 0)),
            dl.Quantified("exists", role, inner),
            dl.Quantified("forall", role, inner),
            dl.Bounded(pick([*TESTS][:3]), pick(range(4)), role, inner),
            dl.Comparison(pick(["=", "<="]), role, self.parallel(role)),
        ]
        if arguments := self.language.arguments[sort]:
            first = pick(arguments)
            link = self.role(first.target, depth - 1)
            options += [dl.Holds(link, first, a) for a in arguments if a.target == link.target]
        return pick(options)

    def named(self, sort):
        roles = self.language.roles.values()
        return [r for r in roles if r.sort == sort] + [
            dl.Inverse(r) for r in roles if r.target == sort
        ]

    def parallel(self, role):
        found = [other for other in self.named(role.sort) if other.target == role.target]
        return self.random.choice(found or [role])

    def loop(self, sort, depth):
        role = self.role(sort, depth)
        return role if role.target == sort else self.parallel(self.language.same[sort])

    def role(self, sort, depth):
        pick = self.random.choice
        if depth <= 0:
            return pick(self.named(sort))
        role, closure = (
            self.role(sort, depth - 1),
            dl.Closure(pick("+*"), self.loop(sort, depth - 1)),
        )
        return pick(
            [
                role,
                dl.RoleCombination(pick([*SETS]), role, self.parallel(role)),
                dl.Composition(role, self.role(role.target, depth - 1)),
                dl.Restriction(role, self.concept(role.target, 0)),
                dl.Towards(self.loop(sort, depth - 1), self.concept(sort, 0)),
                closure,
                dl.Inverse(closure),
            ]
        )

    def number(self, sort, depth):
        pick, role = self.random.choice, self.role(sort, depth - 1)
        options = [
            dl.Count(role, self.concept(role.target, depth - 1)),
            dl.Nearest(self.loop(sort, depth - 1), self.concept(sort, depth - 1)),
            *(n for n in self.language.numbers.values() if n.sort == sort),
        ]
        if depth > 0:
            inner = self.number(role.target, depth - 1)
            options.append(dl.Aggregate(pick(["sum", "mean", "min"]), role, inner))
        return pick(options)
