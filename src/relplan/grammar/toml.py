"""Reading TOML, and finding where its keys stand."""

from __future__ import annotations

import re
import tomllib
from typing import Any

from relplan.diagnostics import Location, RelplanError, Source

KeyPath = tuple[str | int, ...]


def parse_toml(source: Source) -> dict[str, Any]:
    try:
        return tomllib.loads(source.text)
    except RecursionError:
        raise RelplanError(f"{source.name} is nested too deeply") from None
    except ValueError as error:
        found = re.fullmatch(r"(?s)(.*) \(at line (\d+), column (\d+)\)", str(error))
        cause, line, column = found.groups() if found else (error, len(source.lines), 1)
        at = Location(source, int(line), int(column))
        raise RelplanError(f"not valid TOML: {cause}", at) from None


def locate(source: Source, path: KeyPath) -> Location:
    """Where a key or an item stands, as near as a search finds it: tomllib keeps no places."""
    text = re.sub(r"(?m)#.*$", lambda comment: " " * len(comment[0]), source.text)
    place = 0
    for key in path:
        if isinstance(key, str):
            pattern, skipped = rf"""(?<![\w"'-])["']?{re.escape(key)}["']?[ \t]*[=.\]]""", 0
        elif re.match(r"\w+\s*\]\]", text[place:]):
            pattern, skipped = rf"{path[0]}\s*\]\]", key
        else:
            # The first bracket opens the list itself.
            pattern, skipped = r"[\[{]", key + 1
        matches = list(re.compile(pattern).finditer(text, place))
        if skipped >= len(matches):
            break
        place = matches[skipped].start()
    return Location(source, text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place))
