"""An experiment's returns: a panel for each domain, with intervals over seeds."""

from __future__ import annotations

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relplan.store import write_atomically

_COLUMNS = 4
_MAX_LABELS = 20
_MARKERS = "osD^v"


class Mark(NamedTuple):
    series: str
    instance: str
    mean: float
    ci95: float | None
    floor: float | None
    best: float | None


def experiment_plot(panels: Mapping[str, Sequence[Mark]]) -> Figure:
    count = max(1, len(panels))
    rows = math.ceil(count / _COLUMNS)
    columns = math.ceil(count / rows)
    series = list(dict.fromkeys(mark.series for marks in panels.values() for mark in marks))
    # Users' names are never read as mathematics.
    with mpl.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure((1.5 + 3.2 * columns, 0.6 + 2.8 * rows), layout="constrained")
        legend: dict[str, Artist] = {}
        for place, (domain, marks) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, place, title=domain, xlabel="instance")
            _panel(axes, marks, series)
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        figure.supylabel("return, with its 95% interval over seeds", fontsize=9)
        if legend:
            figure.legend(legend.values(), legend.keys(), loc="outside right upper", frameon=False)
    return figure


def _panel(axes: Axes, marks: Sequence[Mark], series: list[str]) -> None:
    instances = list(dict.fromkeys(mark.instance for mark in marks))
    for name, style in ("floor", ":"), ("best", "-"):
        levels = {instances.index(mark.instance): getattr(mark, name) for mark in marks}
        if known := {x: level for x, level in levels.items() if level is not None}:
            lefts, rights = ([x + side for x in known] for side in (-0.4, 0.4))
            axes.hlines([*known.values()], lefts, rights, "0.4", linestyle=style, label=name)
    for number, name in enumerate(series):
        shift = 0.7 * ((number + 0.5) / len(series) - 0.5)
        if own := [mark for mark in marks if mark.series == name]:
            axes.errorbar(
                [instances.index(mark.instance) + shift for mark in own],
                [mark.mean for mark in own],
                [mark.ci95 or 0 for mark in own],
                fmt=_MARKERS[number // 10 % len(_MARKERS)],
                color=f"C{number}",
                markersize=4,
                label=name,
            )
    stride = math.ceil(len(instances) / _MAX_LABELS)
    labels = [name[-24:] for name in instances[::stride]]
    turn = 90 if sum(map(len, labels)) > 30 else 0
    axes.set_xticks(range(0, len(instances), stride), labels, rotation=turn, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)


def save_experiment_plot(panels: Mapping[str, Sequence[Mark]], path: Path) -> None:
    image = io.BytesIO()
    experiment_plot(panels).savefig(image, format="png", dpi=130)
    write_atomically(path, image.getvalue())
