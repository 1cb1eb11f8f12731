"""RDDL text to a checked model. Each function raises one RelplanError with all the errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from relplan.diagnostics import Diagnostic, Location, RelplanError, Source
from relplan.grammar.document import Block, Document, read_document, read_expression
from relplan.grammar.domain_checks import check_domain
from relplan.grammar.expression_checks import ExpressionChecker
from relplan.grammar.faults import Faults
from relplan.grammar.instance_blocks import join_blocks
from relplan.grammar.instance_checks import check_against
from relplan.grammar.traps import warn_of_idle_fluents, warn_of_traps
from relplan.model.expressions import Expression
from relplan.model.problem import Domain, Instance, Problem


@dataclass(frozen=True)
class Reading:
    """What was found in a domain and its instances. After an error there is no model."""

    diagnostics: tuple[Diagnostic, ...]
    domain: Domain | None = None
    problems: tuple[Problem, ...] = ()

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        return tuple(each for each in self.diagnostics if each.severity == "error")

    def sound_domain(self) -> Domain:
        if self.domain is None:
            raise RelplanError(self.errors)
        return self.domain

    def sound_problems(self) -> tuple[Problem, ...]:
        """At least one."""
        domain = self.sound_domain()
        if not self.problems:
            hint = "give an instance file too"
            raise RelplanError(f"the domain {domain.name} has no instance", domain.at, hint)
        return self.problems

    def sound_problem(self) -> Problem:
        first, *others = self.sound_problems()
        if others:
            message = f"one instance is needed here, but there are {1 + len(others)}"
            raise RelplanError(message, others[0].instance.at, "keep each in a file of its own")
        return first


def read_rddl(domain: Source, instances: Sequence[Source] = ()) -> Reading:
    """Never raises. With no `instances`, reads those in the domain's own file."""
    faults = Faults()
    home = read_document(domain, faults)
    checked = _domain_in(home, faults) if home else None
    is_domain_sound = not faults.failed
    documents = [read_document(source, faults) for source in instances]
    if home is None or checked is None:
        return Reading(faults.diagnostics())
    problems = []
    for document in documents:
        problems += _problems_in(document, checked, home.blocks_of("non-fluents"), faults)
    if not documents and home.blocks_of("instance"):
        problems = _problems_in(home, checked, [], faults)
    # Otherwise a misspelt or unread use would make a fluent seem idle.
    if is_domain_sound:
        endings = [ending for problem in problems for ending in problem.instance.terminations]
        warn_of_idle_fluents(checked, endings, faults)
    if faults.failed:
        return Reading(faults.diagnostics())
    return Reading(faults.diagnostics(), checked, tuple(problems))


def _domain_in(document: Document, faults: Faults) -> Domain | None:
    blocks = document.blocks_of("domain")
    if not blocks and not faults.failed:
        hint = "give the domain's file first, then the instance's" if document.blocks else None
        faults.error("this file has no domain block", Location(document.source, 1, 1), hint)
    for extra in blocks[1:]:
        faults.error("a file may hold only one domain", extra.at)
    if not blocks:
        return None
    domain = check_domain(blocks[0], faults)
    warn_of_traps(blocks[0], document.bracketed, domain, faults)
    return domain


def _problems_in(
    document: Document | None, domain: Domain, shared: list[Block], faults: Faults
) -> list[Problem]:
    """`shared` has the non-fluents blocks of the domain's file, which instances may name too."""
    if document is None:
        return []
    blocks, available = document.blocks_of("instance"), document.blocks_of("non-fluents") + shared
    if not blocks and not faults.failed:
        faults.error("this file has no instance block", Location(document.source, 1, 1))
    return [check_against(domain, *join_blocks(each, available, faults), faults) for each in blocks]


def parse_domain(source: Source) -> Domain:
    return read_rddl(source).sound_domain()


def parse_problem(domain: Source, instance: Source | None = None) -> Problem:
    """With no `instance`, the domain's source holds it."""
    return read_rddl(domain, [] if instance is None else [instance]).sound_problem()


def check_instance(domain: Domain, instance: Instance | Source) -> Problem:
    """Check an instance, built in Python or written as text, against a checked domain."""
    faults = Faults()
    if isinstance(instance, Instance):
        problems = [check_against(domain, instance, {}, faults)]
    else:
        problems = _problems_in(read_document(instance, faults), domain, [], faults)
    faults.raise_errors()
    return Reading((), domain, tuple(problems)).sound_problem()


def parse_expression(source: Source, problem: Problem) -> Expression:
    """A checked expression with no free variables. It may read fluents of any kind."""
    faults = Faults()
    objects = problem.instance.objects
    type_of = {name: type_name for type_name, names in objects.items() for name in names}
    checker = ExpressionChecker(problem.domain, faults, type_of)
    expression, _ = checker.check(read_expression(source, faults), {})
    faults.raise_errors()
    return expression
