"""`relplan explain`"""

import shutil
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from relplan.cli import options, studying
from relplan.cli.output import print_json
from relplan.diagnostics import RelplanError
from relplan.store import read_source, refuse_overwrite, write_atomically

RULES_FILE = "rules.txt"


def command(
    run: studying.Run,
    instances: studying.Instances = None,
    rules: Annotated[
        bool, typer.Option("--rules", help="Distil the policy into a short decision list.")
    ] = False,
    max_rules: Annotated[int, typer.Option(min=1, help="The longest list to allow.")] = 8,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"For the rules (RUN/{RULES_FILE}).")
    ] = None,
    step: Annotated[
        int | None, typer.Option(min=1, help="Explain the decision at this step of an episode.")
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="FACTS", help="Explain a decision with these set: '~running(c1)'."),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="How many features (12) or actions (5) to show.")
    ] = None,
    domain: studying.Domain = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Show the features that a policy relies on, one of its decisions, or rules that mimic it."""
    one_state = step is not None or state is not None
    if rules and one_state:
        raise typer.BadParameter("give --rules, or --step and --state, not both")
    if out and not rules:
        raise typer.BadParameter("--out is for the file that --rules writes")
    if out:
        refuse_overwrite(out, force)

    from relplan.explain.decisions import explain_decision
    from relplan.explain.grounds import learned
    from relplan.explain.importance import explain_features
    from relplan.explain.rules.distillation import distill

    policy = learned(run)
    result: dict[str, object] = {}
    if one_state:
        decision = explain_decision(
            policy,
            instances,
            step=step or 1,
            facts=state or (),
            top=top or 5,
            domain=domain,
            seed=seed,
        )
        result = {"decision": decision.to_json()}
        if not as_json:
            print(decision)
    elif rules:
        distilled = distill(policy, instances, max_rules=max_rules, domain=domain, seed=seed)
        if not as_json:
            print(distilled, end="")
        if out:
            distilled.save(out, force)
        written = out or _keep_in_run(run / RULES_FILE, distilled.text(), force)
        if written:
            print(f"the rules are in {written}", file=sys.stderr)
        result = distilled.to_json() | {"rules_file": written and str(written)}
    if not as_json and (one_state or rules):
        return

    ranking = explain_features(policy, instances, domain=domain, seed=seed)
    if as_json:
        features = [each.to_json() for each in ranking.features[:top]]
        print_json({"features": features, "mean": ranking.mean, "floor": ranking.floor, **result})
        return
    print(ranking.summary, "With each feature hidden in turn:", sep="\n", end="\n\n")
    _print_ranking(ranking.table()[1], top or 12)


def _keep_in_run(path: Path, text: str, force: bool) -> Path | None:
    """A file that is already there may hold the user's edits."""
    try:
        if not force and path.exists() and read_source(path).text != text:
            raise RelplanError(f"{path} holds other rules")
        write_atomically(path, text)
    except RelplanError as error:
        cause = error.diagnostics[0].message
        print(f"not saved: {cause}; use --out FILE, or --force to replace it", file=sys.stderr)
        return None
    return path


def _print_ranking(rows: list[list[object]], top: int) -> None:
    """Features are long, so each has a whole line, over its meaning."""
    width = max(len("return lost"), *(len(str(row[2])) for row in rows), 0)
    print(f"importance  decisions  {'return lost':>{width}}  feature")
    margin = " " * (width + 27)
    columns = max(shutil.get_terminal_size((120, 24)).columns, len(margin) + 30)
    for importance, decisions, lost, feature, meaning in rows[:top]:
        print(f"{importance:>10}  {decisions:>9}  {lost:>{width}}  {feature}")
        print(textwrap.fill(str(meaning), columns, initial_indent=margin, subsequent_indent=margin))
    if len(rows) > top:
        print(f"\nand {len(rows) - top} more, which --top {len(rows)} shows")
