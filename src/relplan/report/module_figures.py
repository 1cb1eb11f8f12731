"""The four figures of a set of modules: map, returns, assignment and partitions."""

from __future__ import annotations

import io
import math
import textwrap
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from matplotlib.ticker import MaxNLocator

from relplan.modsel.features import formula
from relplan.modsel.modules import Modules, load_modules
from relplan.problems.world import World
from relplan.store import write_atomically

_WALL = "#3b3f46"
_MAX_LEGEND = 20
_MAX_DEPTH = 12
_MAX_LABEL = 60
_LETTERS_ACROSS = 270


def module_figures(run: Modules | str | Path) -> dict[str, Figure]:
    """Figures by name, from modules or their stored run. Only a world has a `map`."""
    modules = run if isinstance(run, Modules) else load_modules(run)
    # Users' names are never read as mathematics.
    with mpl.rc_context({"text.parse_math": False, "font.size": 9}):
        figures = {"map": _map(modules, modules.world)} if modules.world else {}
        return figures | {
            "returns": _returns(modules),
            "assignment": _assignment(modules),
            "partitions": _partitions(modules),
        }


def save_module_figures(modules: Modules, folder: str | Path) -> list[Path]:
    """Write each figure as NAME.png."""
    paths = []
    for name, figure in module_figures(modules).items():
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=130)
        paths.append(Path(folder, f"{name}.png"))
        write_atomically(paths[-1], image.getvalue())
    return paths


def _map(modules: Modules, world: World) -> Figure:
    figure = Figure((8, 6), layout="compressed")
    axes = figure.subplots()
    _draw_world(axes, world)
    lines = [
        axes.plot(path[:, 0], path[:, 1], color=f"C{index}", linewidth=0.9, alpha=0.85)[0]
        for index, path in enumerate(modules.trajectories)
    ]
    for index, path in enumerate(modules.trajectories):
        axes.plot(path[0, 0], path[0, 1], ".", color=f"C{index}")
    axes.set_title(f"{_short(modules.name)}: runs of each task, from the dots")
    _legend(figure, lines, [f"{task.name} (module {task.module})" for task in modules.tasks])
    return figure


def _returns(modules: Modules) -> Figure:
    figure = Figure((7.5, 4), layout="constrained")
    axes = figure.subplots()
    returns = modules.history.returns
    optima = returns[-1] + [task.loss for task in modules.tasks]
    lines = axes.plot(returns, marker="o", markersize=3)
    for line, optimum in zip(lines, optima, strict=True):
        axes.axhline(optimum, color=line.get_color(), linewidth=0.6, linestyle=":")
    # A blank module walks into walls, and its returns would flatten all the others.
    scale = np.abs(optima).max() or 1
    floor = min(optima.min() - 1.2 * scale, returns[-1].min() - 0.1 * scale)
    if returns.min() < floor:
        axes.set_ylim(floor, optima.max() + 0.08 * scale)
    axes.set(xlabel="iteration", ylabel=f"return, discounted by {modules.discount:g}")
    axes.set_title("Each task's return on the fine model (dotted: its optimum)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _legend(figure, lines, [task.name for task in modules.tasks])
    return figure


def _assignment(modules: Modules) -> Figure:
    assignment = modules.history.assignment
    figure = Figure((7.5, 1.4 + 0.3 * len(modules.tasks)), layout="constrained")
    axes = figure.subplots()
    palette = mpl.colormaps["Set3"]
    axes.imshow(palette(assignment.T % palette.N), aspect="auto")
    for (iteration, task), module in np.ndenumerate(assignment):
        axes.text(iteration, task, str(module), ha="center", va="center")
    axes.set_yticks(range(len(modules.tasks)), [_short(task.name) for task in modules.tasks])
    axes.set(xlabel="iteration", title="Each task's module")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _partitions(modules: Modules) -> Figure:
    count = len(modules.partitions)
    columns = min(count, 3) if modules.world else 1
    rows = math.ceil(count / columns)
    figure = Figure((4 * columns, 4.3 * rows) if modules.world else (13, 4 * rows))
    figure.set_layout_engine("constrained")
    for module, partition in enumerate(modules.partitions):
        axes = figure.add_subplot(rows, columns, module + 1)
        own = [index for index, task in enumerate(modules.tasks) if task.module == module]
        names = _short(", ".join(modules.tasks[index].name for index in own) or "idle")
        axes.set_title(f"module {module}, {len(partition)} cells\n{names}")
        if modules.world:
            _draw_cells(axes, modules, modules.world, module, own)
        else:
            _draw_tree(axes, modules, module)
    return figure


def _draw_world(axes: Axes, world: World) -> None:
    for left, bottom, right, top in world.walls:
        wall = Rectangle((left, bottom), right - left, top - bottom, color=_WALL, zorder=3)
        axes.add_patch(wall)
    for name, (x, y, radius) in world.zones.items():
        axes.add_patch(Circle((x, y), radius, facecolor="#eeeeee", edgecolor="#888888", zorder=0))
        axes.text(x, y, _short(name), ha="center", va="center", weight="bold", zorder=4)
    axes.set(xlim=(0, world.size[0]), ylim=(0, world.size[1]), aspect="equal")


def _draw_cells(axes: Axes, modules: Modules, world: World, module: int, own: list[int]) -> None:
    _draw_world(axes, world)
    for box in modules.partitions[module].boxes():
        (left, right), (bottom, top) = (
            np.clip(box.get(axis, (0, side)), 0, side) for axis, side in enumerate(world.size)
        )
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, lw=0.5))
    for index in own:
        path = modules.trajectories[index]
        axes.plot(path[:, 0, 0], path[:, 1, 0], color=f"C{index}", linewidth=1.4)


def _draw_tree(axes: Axes, modules: Modules, module: int) -> None:
    """An icicle: a row is a depth, a box is a condition, and its width is its number of cells."""
    cuts = modules.partitions[module].cuts
    sizes, sides = [1] * (len(cuts) + 1), []
    for index in reversed(range(len(cuts))):
        sides.append((sizes[cuts[index].cell], sizes[index + 1]))
        sizes[cuts[index].cell] += sizes[index + 1]
    lefts, depths = [0], [0]
    for (cell, feature, threshold), (below, above) in zip(cuts, reversed(sides), strict=True):
        depth = depths[cell]
        depths[cell] += 1
        depths.append(depth + 1)
        lefts.append(lefts[cell] + below)
        if depth >= _MAX_DEPTH:
            continue
        for left, width, span, colour in (
            (lefts[cell], below, (-np.inf, threshold), "#f6d9c9"),
            (lefts[-1], above, (threshold, np.inf), "#cfe3f3"),
        ):
            box = axes.add_patch(Rectangle((left, depth), width, 1, fc=colour, ec="white"))
            room = max(1, _LETTERS_ACROSS * width // sizes[0])
            lines = textwrap.wrap(formula({feature: span}, modules.features), room)
            if len(lines) <= 3:
                label = axes.text(left + width / 2, depth + 0.5, "\n".join(lines), fontsize=6)
                label.set(ha="center", va="center", clip_on=True, clip_path=box)
    axes.set(xlim=(0, sizes[0]), ylim=(min(max(1, *depths), _MAX_DEPTH), 0), xticks=[])
    axes.set_ylabel("depth")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _legend(figure: Figure, lines: list[Any], labels: list[str]) -> None:
    if len(lines) <= _MAX_LEGEND:
        # A leading space keeps a name that starts with an underscore from being hidden.
        shown = [f" {_short(label)}" for label in labels]
        figure.legend(lines, shown, loc="outside right upper", frameon=False)


def _short(text: str) -> str:
    return text if len(text) <= _MAX_LABEL else f"{text[: _MAX_LABEL - 1]}…"
