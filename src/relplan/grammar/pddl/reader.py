"""PDDL files to a checked model, with every error and warning."""

from __future__ import annotations

from collections.abc import Sequence

from relplan.diagnostics import Location, Source
from relplan.grammar.faults import Faults
from relplan.grammar.pddl.declarations import Declarations
from relplan.grammar.pddl.domain import build_domain
from relplan.grammar.pddl.problem import build_problem
from relplan.grammar.pddl.syntax import locate, parse, sections
from relplan.grammar.rddl import Reading


def read_pddl(domain: Source, problems: Sequence[Source] = ()) -> Reading:
    """Never raises. With no `problems`, reads those in the domain's own file."""
    faults = Faults()
    if (home := parse(domain, faults)) is None:
        return Reading(faults.diagnostics())
    forms = sections(home, "domain")
    if not forms:
        hint = "give the domain's file first, then the problem's" if home.children else None
        faults.error("this file has no (define (domain ...))", Location(domain, 1, 1), hint)
        return Reading(faults.diagnostics())
    for extra in forms[1:]:
        faults.error("a file may hold only one domain", locate(domain, extra))
    declared = Declarations(forms[0], domain, faults)
    if (model := build_domain(forms[0], declared, domain, faults)) is None:
        return Reading(faults.diagnostics())

    found = []
    for source in problems or [domain]:
        if (document := parse(source, faults) if problems else home) is None:
            continue
        if problems and not sections(document, "problem"):
            faults.error("this file has no (define (problem ...))", Location(source, 1, 1))
        for form in sections(document, "problem"):
            found.append(build_problem(form, model, declared, source, faults))
    if faults.failed:
        return Reading(faults.diagnostics())
    return Reading(faults.diagnostics(), model, tuple(filter(None, found)))
