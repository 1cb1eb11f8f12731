import sys

import typer

from relplan.cli import options
from relplan.cli.output import print_json


def command(
    domain: options.Domain, instances: options.Instances = None, as_json: options.Json = False
) -> None:
    """Report every error and warning in a domain and its instances, then summarise them."""
    from relplan.grammar.faults import counted
    from relplan.model.problem import Kind
    from relplan.problems.checking import check, summarise

    reading = check(domain, instances)
    model, errors = reading.domain, len(reading.errors)
    kinds = {kind.value: len(model.fluents_of(kind)) for kind in Kind} if model else {}
    summaries = [summarise(problem) for problem in reading.problems]
    if as_json:
        print_json(
            {
                "diagnostics": [fault.to_json() for fault in reading.diagnostics],
                "domain": model and {"name": model.name, "fluents": kinds},
                "instances": [summary._asdict() for summary in summaries],
            }
        )
    else:
        for fault in reading.diagnostics:
            print(fault, file=sys.stderr)
        if model:
            parts = [counted(count, kind) for kind, count in kinds.items() if count]
            if model.classical:
                stated = [f for f in model.fluents_of(Kind.STATE, Kind.NON_FLUENT) if f.at]
                predicates = sum(fluent.range == "bool" for fluent in stated)
                parts = [
                    counted(predicates, "predicate"),
                    counted(kinds["action-fluent"], "action"),
                ]
            print(f"domain {model.name}: {', '.join([counted(len(model.types), 'type'), *parts])}")
        for each in summaries:
            opening = f"instance {each.name}: {counted(each.objects, 'object')}"
            if model and model.classical:
                print(f"{opening}, horizon {each.horizon}")
                continue
            limit = "any number of actions"
            if each.max_actions is not None:
                limit = f"at most {counted(each.max_actions, 'action')}"
            print(
                f"{opening}, {each.state_fluents} state and {each.action_fluents} action fluents, "
                f"{limit} a step, horizon {each.horizon}, discount {each.discount:g}"
            )
        warnings = len(reading.diagnostics) - errors
        print(f"{counted(errors, 'error')}, {counted(warnings, 'warning')}")
    if errors:
        raise typer.Exit(1)
