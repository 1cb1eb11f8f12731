"""Writes a small domain and instance for an author to start from."""

from __future__ import annotations

import re
from pathlib import Path

from relplan.diagnostics import RelplanError
from relplan.grammar.parser import RESERVED
from relplan.grammar.tokens import CONSTANTS, NAME_PATTERN
from relplan.store import refuse_overwrite, write_atomically

_TEMPLATE = Path(__file__).with_name("template")


def new_domain(name: str | Path, force: bool = False) -> list[Path]:
    """Write NAME/domain.rddl and NAME/instance.rddl or, for NAME.rddl, both in that one file."""
    target = Path(name)
    title = target.name.removesuffix(".rddl")
    if not re.fullmatch(NAME_PATTERN, title, re.ASCII) or title in (*RESERVED, *CONSTANTS):
        hint = "start with a letter, and go on with letters, digits, - and _, as in my-garden"
        raise RelplanError(f"{title!r} cannot name a domain", hint=hint)
    files = {
        target / file: (_TEMPLATE / file).read_text(encoding="utf-8").replace("starter", title)
        for file in ("domain.rddl", "instance.rddl")
    }
    if target.suffix:
        files = {target: "\n".join(files.values())}
    for path in files:
        refuse_overwrite(path, force)
    for path, text in files.items():
        write_atomically(path, text)
    return list(files)
