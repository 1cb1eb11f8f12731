"""A policy's charts: its learning curves, and its return against size."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from relplan.grl.history import History
from relplan.report.sizes import Rung

_INK, _QUIET, _BAND = "#1f2733", "#667085", "#eef2f8"
_COLOURS = {"network": "#2563eb", "rules": "#e8790c", "noop": "#667085", "random": "#aab2c0"}
_STYLE: Any = {
    "font.size": 9.5,
    "font.sans-serif": ["Liberation Sans", "Arial", "Helvetica", "DejaVu Sans"],
    "text.parse_math": False,
    "text.color": _INK,
    "axes.labelcolor": _QUIET,
    "axes.edgecolor": "#cfd6e1",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": _QUIET,
    "ytick.color": _QUIET,
    "legend.frameon": False,
}
_MAX_LABEL = 14


def image_address(figure: Figure, kind: str = "svg") -> str:
    """A `data:` address. As an image, a figure can hold no script, whatever names are in it."""
    image = io.BytesIO()
    with mpl.rc_context({**_STYLE, "svg.hashsalt": "relplan"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            image, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else {}
        )
    media = "svg+xml" if kind == "svg" else kind
    return f"data:image/{media};base64,{base64.b64encode(image.getvalue()).decode()}"


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure((6.6, 3.0), layout="constrained")
    panels = [*figure.subplots(count, sharex=True, squeeze=False)[:, 0]]
    for axes in panels:
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.grid(axis="y", color="#e4e8ef", linewidth=0.6)
        axes.set_axisbelow(True)
    figure.align_ylabels()
    return figure, panels


@mpl.rc_context(_STYLE)
def learning_chart(history: History) -> Figure:
    checked = {p.steps: p.validation for p in history.curve if p.validation is not None}
    figure, panels = _panels(1 + bool(checked))
    line: dict[str, Any] = {"color": _COLOURS["network"], "marker": "o", "markersize": 3.5}
    start, total = 0, max([1, *(point.steps for point in history.curve)])
    for index, (size, group) in enumerate(groupby(history.curve, lambda point: point.size)):
        points = [*group]
        panels[-1].plot([p.steps for p in points], [p.mean for p in points], **line)
        end = points[-1].steps
        for axes in panels if index % 2 == 0 else ():
            axes.axvspan(start, end, color=_BAND, linewidth=0, zorder=0)
        label = f"size {size}" if end - start > total / 10 else size
        place = panels[0].get_xaxis_transform()
        panels[0].text((start + end) / 2, 1.04, label, ha="center", transform=place, color=_QUIET)
        start = end
    panels[-1].set(xlabel="decisions learned from", ylabel="at the\nstage's size")
    panels[-1].set_xlim(0, total * 1.015)
    panels[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    if checked:
        panels[0].plot([*checked], [*checked.values()], **line)
        panels[0].set_ylabel("on larger,\nunseen instances")
    for axes in panels:
        axes.margins(y=0.12)
    return figure


@mpl.rc_context(_STYLE)
def size_chart(rungs: Sequence[Rung], are_sizes: bool) -> Figure:
    figure, (top, bottom) = _panels(2)
    for axes, rows in (top, [r.returns for r in rungs]), (bottom, [r.gains for r in rungs]):
        for name, colour in _COLOURS.items():
            if places := [at for at, row in enumerate(rows) if name in row]:
                axes.errorbar(
                    np.add(places, 0.05 * (name == "rules")),
                    [rows[at][name].mean for at in places],
                    [rows[at][name].ci95 or 0 for at in places],
                    color=colour,
                    marker="o",
                    markersize=3.5 if name in rungs[0].gains else 2,
                    linewidth=1.5 if name in rungs[0].gains else 1,
                    linestyle="--" if name == "rules" else "-",
                    elinewidth=0.9,
                    label=name if axes is top else None,
                )
        if trained := sum(rung.trained for rung in rungs):
            label = "sizes trained on" if axes is top else None
            axes.axvspan(-0.5, trained - 0.5, color=_BAND, linewidth=0, zorder=0, label=label)
    bottom.axhline(0, color=_QUIET, linewidth=0.8)
    top.set_ylabel("return")
    bottom.set(ylabel="gain over\nthe floor", xlim=(-0.5, len(rungs) - 0.5))
    labels = [rung.label for rung in rungs]
    if are_sizes:
        bottom.set_xlabel("size")
    else:
        # Names in a series differ only at the end.
        stems = {label.rstrip("0123456789") for label in labels}
        shared = len(stems.pop()) if len(stems) == 1 < len({*labels}) else 0
        labels = [label[shared:][-_MAX_LABEL:] for label in labels]
        bottom.set_xlabel("instance, from the smallest")
    bottom.set_xticks(range(len(rungs)), labels)
    figure.legend(loc="outside upper right", ncols=5, borderpad=0, columnspacing=1.4)
    return figure
