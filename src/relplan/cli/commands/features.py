"""`relplan features`."""

from __future__ import annotations

import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from relplan.cli.options import Domain, Instance, Json, Seed
from relplan.cli.output import print_json

if TYPE_CHECKING:
    from relplan.dl.syntax import Feature
    from relplan.mdp.structure import Vocabulary
    from relplan.problems.features import FeatureValue


class GrammarName(StrEnum):
    PAPER = "paper"
    FULL = "full"


class Notation(StrEnum):
    TEXT = "text"
    SYMBOLS = "symbols"
    GLOSS = "gloss"
    DLPLAN = "dlplan"


def command(
    domain: Domain,
    instance: Instance = None,
    k: Annotated[int, typer.Option("-k", min=1, help="The greatest complexity.")] = 5,
    grammar: Annotated[GrammarName, typer.Option(help="Which constructors.")] = GrammarName.FULL,
    without: Annotated[
        list[str] | None, typer.Option(metavar="FAMILY", help="Leave out these constructors.")
    ] = None,
    match: Annotated[str, typer.Option(metavar="TEXT", help="Only features with this text.")] = "",
    sort: Annotated[str | None, typer.Option(help="Only this sort: a type, x,y or global.")] = None,
    kind: Annotated[str | None, typer.Option(help="Only bit, count, distance or number.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most features in the pool.")] = 5000,
    expressions: Annotated[
        list[str] | None,
        typer.Option("--eval", metavar="EXPR", help="Show this feature in the start state."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--features", metavar="FILE", help="--eval each line of a file.")
    ] = None,
    notation: Annotated[
        Notation, typer.Option("--as", help="How to write features.")
    ] = Notation.TEXT,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """List the pool of description-logic features, or show a feature's value."""
    from relplan.dl.parser import parse_feature, read_features
    from relplan.dl.rules import grammar_named
    from relplan.problems.features import feature_values, features
    from relplan.problems.reading import read_problem
    from relplan.problems.relational import RelationalMDP

    families = grammar_named(grammar).without(*without or ())
    mdp = RelationalMDP(read_problem(domain, instance))
    vocabulary = mdp.structure.vocabulary
    given = [parse_feature(text, vocabulary, "--eval") for text in expressions or ()]
    given += read_features(file, vocabulary) if file else ()
    if given:
        rows = [_describe(v.feature, vocabulary) | _values(v) for v in feature_values(given, mdp)]
        if as_json:
            print_json({"features": rows})
        else:
            print("\n\n".join(_value_text(row, notation) for row in rows))
        return

    pool = features(
        mdp, None, k, families, match=match, sort=sort, kind=kind, limit=limit, seed=seed
    )
    rows = [_describe(term, vocabulary) for term in pool]
    if as_json:
        print_json({"features": rows, "complete": not pool.cut, "warning": pool.warning})
    else:
        _print_pool(rows, notation)
    if pool.warning:
        print(f"warning: {pool.warning}\n  hint: raise --limit or lower -k", file=sys.stderr)


def _describe(term: Feature, vocabulary: Vocabulary) -> dict[str, Any]:
    from relplan.dl.english import gloss
    from relplan.dl.export import to_dlplan
    from relplan.dl.sorts import sort_name
    from relplan.dl.wording import symbols

    return {
        "expression": term.text,
        "complexity": term.complexity,
        "sort": sort_name(term.sort),
        "kind": term.kind,
        "static": term.static,
        "symbols": symbols(term),
        "gloss": gloss(term),
        "dlplan": to_dlplan(term, vocabulary),
    }


def _values(found: FeatureValue) -> dict[str, Any]:
    """JSON has no inf, so an unreachable distance is null."""

    def plain(value: float | None) -> float | None:
        if value is None or not math.isfinite(value):
            return None
        return int(value) if value == int(value) else value

    values = None if found.values is None else {k: plain(v) for k, v in found.values.items()}
    return {"value": plain(found.value), "members": found.members, "values": values}


def _written(row: dict[str, Any], notation: Notation) -> str | None:
    written: str | None = row["expression" if notation is Notation.TEXT else notation]
    return written


def _value_text(row: dict[str, Any], notation: Notation) -> str:
    lines = [
        _written(row, notation) or f"{row['expression']} (dlplan cannot express this)",
        f"  symbols     {row['symbols']}",
        f"  meaning     {row['gloss']}",
        f"  complexity  {row['complexity']}",
    ]
    if row["values"] is None:
        lines.append(f"  value       {_number(row['value'])}")
    else:
        lines += [f"  {name:<11} {_number(value)}" for name, value in row["values"].items()]
    if row["members"] is not None:
        lines.append(f"  members     {', '.join(row['members']) or 'none'}")
    return "\n".join(lines)


def _number(value: float | None) -> str:
    return "inf" if value is None else str(value)


def _print_pool(rows: list[dict[str, Any]], notation: Notation) -> None:
    """One feature a line, never wrapped, so that the text can be searched and read back in."""
    shown = [(text, row) for row in rows if (text := _written(row, notation))]
    for text, row in shown:
        note = f"// {row['complexity']} {row['kind']} of {row['sort']}"
        print(text if notation is Notation.DLPLAN else f"{text:<64} {note}")
    left_out = f", and {len(rows) - len(shown)} that dlplan cannot express" * (
        len(shown) < len(rows)
    )
    print(f"{len(shown)} features{left_out}", file=sys.stderr)
