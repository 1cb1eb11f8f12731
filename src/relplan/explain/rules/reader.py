"""Reading a rules file. Its names are looked up only when it meets a domain."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from relplan.diagnostics import Diagnostic, Location, RelplanError, Source, did_you_mean
from relplan.dl.language import language_of
from relplan.dl.parser import MAX_LENGTH, parse_at
from relplan.dl.sorts import GLOBAL, Sort, sort_name
from relplan.dl.syntax import Basis, Concept, Feature, Primitive
from relplan.explain.rules.policy import Rules
from relplan.explain.rules.syntax import (
    CLOCK_WORDS,
    NOTHING_WORD,
    VERSION,
    Condition,
    Operator,
    Preference,
    Probe,
    Rule,
)
from relplan.grl.policy import ScoreFunction
from relplan.mdp.interface import MDP, Actor
from relplan.mdp.structure import Vocabulary
from relplan.problems.relational import RelationalMDP, load
from relplan.store import read_source

if TYPE_CHECKING:
    from relplan.problems.agent import Agent

MAX_STATEMENTS = 2000
_MAX_FAULTS = 20
_KEYWORDS = "do", "where", "and", "prefer", "then", "otherwise"
_NAME = r"[^\W\d][\w-]*"
_SUBJECT = rf"(?P<subject>{_NAME}|\( *{_NAME}(?: *, *{_NAME})* *\))"
_HEADER = re.compile(r"rules +version +(?P<number>[0-9]{1,9})")
_HEAD = re.compile(r"(?P<action>[^ (),]+)(?: *\((?P<names>[^()]*)\))?")
_MEMBER = re.compile(rf"{_SUBJECT} +is(?: +|$|(?=\())(?P<rest>.*)")
_OF = re.compile(rf"(?P<rest>.*[^ ]) +of(?: +|(?=\()){_SUBJECT}")
_COMPARISON = re.compile(r"(?P<rest>[^<>=]*|.*[^<>=])(?P<operator>[<>]=?|==?)(?P<bound>[^<>=]*)")
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|inf)")
_EXTREME = re.compile(r"(?P<word>highest|lowest) +(?P<rest>.*)")


class _Span(NamedTuple):
    """Part of a line, with every kind of blank as a space."""

    text: str
    at: Location

    def cut(self, start: int, end: int | None = None) -> _Span:
        text = self.text[start:end]
        column = self.at.column + start + len(text) - len(text.lstrip())
        return _Span(text.strip(), self.at._replace(column=column))

    def group(self, match: re.Match[str], name: str) -> _Span:
        return self.cut(*match.span(name))

    def names(self) -> list[_Span]:
        return [self.cut(*word.span()) for word in re.finditer(r"[^ (),]+", self.text)]


class RulesFile:
    """A policy for any domain that has the names that the file uses."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._statements = _after_header(source)

    def for_domain(self, vocabulary: Vocabulary) -> Rules:
        return _Reader(vocabulary).read(self._statements)

    def actor(self, mdp: MDP) -> Actor:
        return self._for_problem(mdp).actor(mdp)

    def scorer(self, mdp: MDP) -> ScoreFunction:
        return self._for_problem(mdp).scorer(mdp)

    def agent(self, domain: str | Path, instance: str | Path | int | None = None) -> Agent:
        """A player for pyRDDLGym's environment of this problem."""
        from relplan.problems.agent import Agent

        return Agent(self, load(domain, instance))

    def _for_problem(self, mdp: MDP) -> Rules:
        if not isinstance(mdp, RelationalMDP):
            raise RelplanError("rules act only in an RDDL or PDDL problem")
        return self.for_domain(mdp.structure.vocabulary)

    def __repr__(self) -> str:
        return f"<the rules in {self.source.name}>"


def load_rules(path: str | Path) -> RulesFile:
    """Open a rules file. Nothing in it is run."""
    return RulesFile(read_source(path))


def _statements(source: Source) -> Iterator[_Span]:
    for number, line in enumerate(source.lines, 1):
        code = _Span(re.sub(r"\s", " ", line.partition("//")[0]), Location(source, number, 1))
        for part in re.finditer(r"[^; ][^;]*", code.text):
            yield code.cut(*part.span())


def _after_header(source: Source) -> list[_Span]:
    statements = _statements(source)
    first = next(statements, _Span("", Location(source, 1, 1)))
    if not (header := _HEADER.fullmatch(first.text)):
        hint = f"a rules file starts with 'rules version {VERSION}'; comments start with //"
        raise RelplanError("this is not a rules file", first.at, hint)
    if (version := int(header["number"])) != VERSION:
        message = f"these rules have format version {version}; this relplan reads {VERSION}"
        at = first.group(header, "number").at
        raise RelplanError(message, at, "upgrade relplan" if version > VERSION else None)
    found: list[_Span] = []
    for statement in statements:
        if len(found) == MAX_STATEMENTS:
            message = f"a rules file may have at most {MAX_STATEMENTS} statements"
            raise RelplanError(message, statement.at)
        if len(statement.text) > MAX_LENGTH:
            message = f"a statement may have at most {MAX_LENGTH} characters"
            raise RelplanError(message, statement.at)
        found.append(statement)
    return found


class _Reader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._actions = language_of(vocabulary).sorts.of_action
        self._rules: list[Rule] = []
        self._names: list[str] = []
        self._sort: Sort = GLOBAL
        self._ended = self._head_failed = False

    def read(self, statements: list[_Span]) -> Rules:
        faults: list[Diagnostic] = []
        for statement in statements:
            try:
                self._statement(statement)
            except RelplanError as error:
                faults += error.diagnostics
            if len(faults) >= _MAX_FAULTS:
                break
        if faults:
            raise RelplanError(faults)
        return Rules(self._vocabulary, tuple(self._rules))

    def _statement(self, statement: _Span) -> None:
        keyword = re.split(r"[ (]", statement.text)[0]
        rest = statement.cut(len(keyword))
        if keyword not in _KEYWORDS:
            hint = did_you_mean(keyword, _KEYWORDS) or f"one starts with {', '.join(_KEYWORDS)}"
            self._head_failed |= not self._rules
            raise RelplanError("this is not a statement of a rule", statement.at, hint)
        if self._ended:
            raise RelplanError("no rule can follow 'otherwise nothing'", statement.at)
        if keyword == "otherwise":
            if rest.text != NOTHING_WORD:
                hint = "for a last resort, write a rule with no conditions"
                raise RelplanError("only 'nothing' can follow 'otherwise'", rest.at, hint)
            self._ended = True
        elif keyword == "do":
            self._head_failed = True
            self._rules.append(Rule(self._head(rest)))
            self._head_failed = False
        elif not self._head_failed:
            if not self._rules:
                raise RelplanError(f"'{keyword}' needs a 'do ACTION' before it", statement.at)
            action, conditions, preferences = self._rules[-1]
            if keyword in ("where", "and"):
                conditions += (self._condition(rest),)
            else:
                preferences += (self._preference(rest),)
            self._rules[-1] = Rule(action, conditions, preferences)

    def _head(self, span: _Span) -> str | None:
        self._names, self._sort = [], GLOBAL
        if span.text == NOTHING_WORD:
            return None
        if not (head := _HEAD.match(span.text)):
            raise RelplanError("an action is needed here", span.at, self._known_actions())
        if (action := head["action"]) not in self._actions:
            hint = did_you_mean(action, [*self._actions, NOTHING_WORD]) or self._known_actions()
            raise RelplanError(f"there is no Boolean or enum action '{action}'", span.at, hint)
        if (after := span.cut(head.end())).text:
            hint = "write do ACTION(x, y); conditions go on their own lines, or after a ';'"
            raise RelplanError("the statement should end before this", after.at, hint)
        self._sort = self._actions[action]
        for name in span.group(head, "names").names() if head["names"] else ():
            if not re.fullmatch(_NAME, name.text) or name.text in self._names:
                raise RelplanError("each argument needs a name of its own, such as x", name.at)
            self._names.append(name.text)
        if len(self._names) != len(self._sort):
            wanted = f"the arguments ({', '.join(self._sort)})" if self._sort else "no argument"
            raise RelplanError(f"{action} takes {wanted}", span.at)
        return action

    def _known_actions(self) -> str:
        return f"the actions are {', '.join([*self._actions, NOTHING_WORD])}"

    def _condition(self, span: _Span) -> Condition:
        compared = None if _MEMBER.fullmatch(span.text) else _COMPARISON.fullmatch(span.text)
        if compared is None:
            return Condition(self._concept(span, "compare it, as in N of x >= 2"), ">=", 1)
        if span.text[(before := compared.start("operator") - 1)] in "!~":
            raise RelplanError("compare with <, <=, =, >= or >", span.cut(before).at)
        bound = span.group(compared, "bound")
        if not _NUMBER.fullmatch(bound.text):
            raise RelplanError("a number is needed here, such as 2 or 0.5", bound.at)
        operator = cast(Operator, compared["operator"].replace("==", "="))
        return Condition(self._number(span.group(compared, "rest")), operator, float(bound.text))

    def _preference(self, span: _Span) -> Preference:
        if extreme := _EXTREME.fullmatch(span.text):
            probe = self._number(span.group(extreme, "rest"))
            return Preference(probe, extreme["word"] == "highest")
        advice = "write highest N of x, or lowest N of x"
        if _OF.fullmatch(span.text):
            raise RelplanError("a preference by a number needs a direction", span.at, advice)
        return Preference(self._concept(span, advice), True)

    def _concept(self, span: _Span, advice: str) -> Probe:
        if measured := _OF.fullmatch(span.text):
            span, probe = span.group(measured, "rest"), self._probe(span, measured)
            if probe.is_bit:
                hint = f"write {measured['subject']} is {probe.feature}"
                raise RelplanError("'of' is for numbers, and this is a concept", span.at, hint)
        else:
            probe = self._probe(span, _MEMBER.fullmatch(span.text))
        if not probe.is_bit:
            name = probe.feature or CLOCK_WORDS
            raise RelplanError(f"'{name}' is a number, but a concept is needed", span.at, advice)
        return probe

    def _number(self, span: _Span) -> Probe:
        probe = self._probe(span, _OF.fullmatch(span.text))
        if probe.is_bit:
            hint = f"write x is {probe.feature}, or count({probe.feature}) for its size"
            message = f"'{probe.feature}' is a concept, but a number is needed"
            raise RelplanError(message, span.at, hint)
        return probe

    def _probe(self, span: _Span, split: re.Match[str] | None) -> Probe:
        """`split` parts the text into a subject and the rest, which is the feature."""
        if span.text.split() == CLOCK_WORDS.split():
            return Probe(None)
        body = span.group(split, "rest") if split else span
        places = tuple(map(self._place, span.group(split, "subject").names())) if split else ()
        feature = parse_at(body.at, self._vocabulary, body.at.column + len(body.text))
        if feature.sort == (sort := tuple(self._sort[place] for place in places)):
            self._check_tuple(feature, places, body.at)
            return Probe(feature, places)
        about = f"'{feature}' has the sort {sort_name(feature.sort)}"
        if split:
            message = f"{about}, but {split['subject']} has the sort {sort_name(sort)}"
            raise RelplanError(message, body.at)
        subject = "x" if len(feature.sort) == 1 else "(x, y)"
        hint = f"write {feature} of {subject}"
        if isinstance(feature, Concept):
            hint = f"write {subject} is {feature}, or count({feature}) >= 1"
        raise RelplanError(f"{about}, so it needs one of the action's arguments", body.at, hint)

    def _check_tuple(self, feature: Feature, places: tuple[int, ...], at: Location) -> None:
        """A tuple sort has only the tuples that are mentioned, so others would quietly fail."""
        known = len(places) < 2 or feature.sort in language_of(self._vocabulary).sorts.grids
        is_fact = isinstance(feature, Primitive) and feature.origin.basis is Basis.FLUENT
        if not (known or is_fact or places == tuple(range(len(self._sort)))):
            numbers = ", ".join(str(place + 1) for place in places[:2])
            whole = f"({', '.join(self._names)}) is holds[{sort_name(self._sort)}](R, {numbers})"
            message = "only a fluent's name can be asked of some of the arguments together"
            raise RelplanError(message, at, f"to relate them by a role R, write {whole}")

    def _place(self, name: _Span) -> int:
        if name.text not in self._names:
            hint = f"its arguments are {', '.join(self._names)}" if self._names else "it has none"
            raise RelplanError(f"the rule's action has no argument '{name.text}'", name.at, hint)
        return self._names.index(name.text)
