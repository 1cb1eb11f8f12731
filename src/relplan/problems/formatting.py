"""Formats RDDL files in place."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from relplan.diagnostics import Diagnostic, RelplanError
from relplan.grammar.formatter import format_rddl
from relplan.grammar.pddl.names import is_pddl
from relplan.store import read_source, write_atomically


def format_files(files: Iterable[str | Path] | str | Path, check: bool = False) -> list[Path]:
    """Returns the files whose layout changed or, with `check`, would change.

    If any file has a fault, none is written.
    """
    changes: dict[Path, str] = {}
    faults: list[Diagnostic] = []
    for path in map(Path, [files] if isinstance(files, str | Path) else files):
        try:
            source = read_source(path)
            if is_pddl(source):
                raise RelplanError(f"{path} is PDDL, and only RDDL files can be formatted")
            if (text := format_rddl(source)) != source.text:
                if not (check or (path.is_file() and os.access(path, os.W_OK))):
                    raise RelplanError(f"cannot rewrite {path}: it is not a writable file")
                changes[path] = text
        except RelplanError as error:
            faults += error.diagnostics
    if faults:
        raise RelplanError(faults)
    if not check:
        for path, text in changes.items():
            write_atomically(path, text)
    return list(changes)
