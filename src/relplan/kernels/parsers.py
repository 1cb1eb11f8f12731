"""LALR parsers from the cache, since building one takes longer than checking a file."""

from __future__ import annotations

import io
from typing import Any

import lark

from relplan.kernels.shelf import entry_path, read_entry, write_entry


def lalr_parser(grammar: str, **options: Any) -> lark.Lark:
    path = entry_path("parser", grammar, options, lark.__version__)
    if (stored := read_entry(path)) is not None:
        return lark.Lark.load(io.BytesIO(stored))
    parser, saved = lark.Lark(grammar, parser="lalr", **options), io.BytesIO()
    parser.save(saved)
    write_entry(path, saved.getvalue())
    return parser
