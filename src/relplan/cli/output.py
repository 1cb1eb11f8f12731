"""Results on standard output, and progress on standard error."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

_UNLIMITED_WIDTH = 10_000
_SECONDS_BETWEEN_LINES = 10


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Users' names stay text: no cell is read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    width = None if sys.stdout.isatty() else _UNLIMITED_WIDTH
    Console(width=width, markup=False, highlight=False, emoji=False).print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 1 else f"{value:.3g}"
    return "" if value is None else str(value)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yields `report(fraction done, what is going on)`. A terminal's bar leaves no trace."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), text
    console = Console(stderr=True)
    with Progress(*columns, console=console, refresh_per_second=2, transient=True) as progress:
        task = progress.add_task("starting", total=1.0)
        yield lambda done, status: progress.update(task, completed=done, description=status)


def _progress_lines() -> Callable[[float, str], None]:
    """For a log file: a line now and then."""
    latest = time.monotonic()

    def report(done: float, status: str) -> None:
        nonlocal latest
        if time.monotonic() - latest >= _SECONDS_BETWEEN_LINES:
            latest = time.monotonic()
            print(f"{done:4.0%} {status}", file=sys.stderr)

    return report
