"""Tables for a notebook's `_repr_html_`. Users' names stay text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

MAX_ROWS = 200


def html_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], caption: str | None = None
) -> str:
    """Shows the first `MAX_ROWS` rows, and says so if there are more."""
    shown = [*islice(rows, MAX_ROWS + 1)]
    notes = [caption] if caption else []
    if len(shown) > MAX_ROWS:
        notes.append(f"only the first {MAX_ROWS} rows are shown")
    title = f"<caption>{escape('; '.join(notes))}</caption>" if notes else ""
    body = "".join(_row("td", row) for row in shown[:MAX_ROWS])
    return f"<table>{title}<thead>{_row('th', headers)}</thead><tbody>{body}</tbody></table>"


def _row(tag: str, cells: Sequence[object]) -> str:
    texts = (f"{c:.6g}" if isinstance(c, float) else "" if c is None else str(c) for c in cells)
    inside = "".join(f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for text in texts)
    return f"<tr>{inside}</tr>"
