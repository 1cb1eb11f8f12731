"""A file of returns to score against."""

from __future__ import annotations

import csv
import math
import re
from pathlib import Path

from relplan.diagnostics import Location, RelplanError
from relplan.experiments.design import Bar
from relplan.store import read_source

_COLUMNS = "domain", "instance", "floor", "best"


def read_reference(path: Path) -> dict[tuple[str, str], Bar]:
    """By (domain, instance). Other columns, empty lines and lines that start with # are skipped."""
    source = read_source(path)
    header: list[str] = []
    bars: dict[tuple[str, str], Bar] = {}
    for number, line in enumerate(source.lines, 1):
        at = Location(source, number, 1)
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], "excel-tab"))]
        except csv.Error as error:
            raise RelplanError(f"cannot read this line: {error}", at) from None
        if not any(cells) or cells[0].startswith("#"):
            continue
        if not header:
            header = [cell.lower() for cell in cells]
            if faulty := [name for name in _COLUMNS if header.count(name) != 1]:
                hint = f"the first line names the columns {', '.join(_COLUMNS)}, with tabs between"
                raise RelplanError(f"there must be one column '{faulty[0]}'", at, hint)
            continue
        row = dict(zip(header, cells, strict=False))
        domain, instance, *returns = (row.get(name, "") for name in _COLUMNS)
        # A spreadsheet may save the instance 5 as 5.0.
        instance = re.sub(r"^(\d+)\.0+$", r"\1", instance)
        bar = Bar(*(_number(text, at) for text in returns))
        if bar.best < bar.floor:
            raise RelplanError(f"the best return, {bar.best:g}, is below the floor", at)
        if bars.setdefault((domain, instance), bar) != bar:
            raise RelplanError("an earlier line gives other returns for this instance", at)
    if not bars:
        raise RelplanError(f"{path} has no returns")
    return bars


def _number(text: str, at: Location) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise RelplanError(f"floor and best must be numbers such as -1234.5, not {text!r:.40}", at)
    return number
