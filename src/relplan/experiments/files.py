"""Writing an experiment's results: CSV, JSON, Markdown and a plot."""

from __future__ import annotations

import csv
import io
import json
import re
from collections import defaultdict
from dataclasses import astuple, fields

from relplan.experiments.results import Experiment, Grid, Result, summary_table
from relplan.report.experiment_plot import Mark, save_experiment_plot
from relplan.store import write_atomically

_VERSION = 1


def write_results(experiment: Experiment) -> None:
    folder = experiment.folder
    stored = {"version": _VERSION, **experiment.to_json()}
    write_atomically(folder / "results.json", json.dumps(stored, indent=1) + "\n")
    write_atomically(folder / "results.csv", _csv(experiment))
    tables = (summary_table(rows) for rows in (experiment.summary, experiment.instances) if rows)
    write_atomically(folder / "summary.md", "\n".join(map(_markdown, tables)))
    panels = defaultdict(list)
    several = len({each.evaluation for each in experiment.instances}) > 1
    for each in experiment.instances:
        series = f"{each.variant}, {each.evaluation}" if several else each.variant
        mark = Mark(series, str(each.instance), each.mean, each.ci95, each.floor, each.best)
        panels[each.domain].append(mark)
    save_experiment_plot(panels, folder / "plot.png")


def _csv(experiment: Experiment) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(field.name for field in fields(Result))
    writer.writerows(map(_no_formula, astuple(result)) for result in experiment.results)
    return text.getvalue()


def _no_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def _markdown(table: Grid) -> str:
    def line(cells: list[object]) -> str:
        texts = ("" if cell is None else " ".join(str(cell).split()) for cell in cells)
        escaped = (re.sub(r"[\\|<>*`\[\]&]", r"\\\g<0>", text) for text in texts)
        return f"| {' | '.join(escaped)} |\n"

    headers, rows = table
    return line([*headers]) + f"|{'---|' * len(headers)}\n" + "".join(map(line, rows))
