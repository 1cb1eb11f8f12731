"""Values by name, to and from the text that users write: `reboot(c1), speed = 2.5`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from relplan.diagnostics import RelplanError
from relplan.model.problem import Value, setting_text

# `name(a, b)`, `~name(a, b)` or `name(a, b) = value`, and what parts it from the next.
_SETTING = re.compile(r"\s*(~?)\s*([^\s(),;=~]+\s*(?:\([^()]*\))?)\s*(?:=\s*([^\s,;]+))?[\s,;]*")
# `(name a b)`, as PDDL has it, where no name comes before the bracket.
_LISP = re.compile(r"(^|[,;)~])\s*\(\s*([^\s(),]+)([^()]*)(?=\))")
NOOP = "noop"

# Text such as "reboot(c1), speed = 2.5", several such texts, or values by name.
Settings = str | Iterable[str] | Mapping[str, Value]


def settings_text(values: Mapping[str, Value], empty: str = NOOP) -> str:
    return ", ".join(setting_text(*pair) for pair in values.items()) or empty


def parse_settings(texts: str | Iterable[str]) -> Iterator[tuple[str, Value | None]]:
    text = (texts if isinstance(texts, str) else ", ".join(map(str, texts))).strip()
    text, place = _LISP.sub(lambda found: f"{found[1]} {found[2]}({found[3]}".lower(), text), 0
    while place < len(text):
        found = _SETTING.match(text, place)
        if found is None or (found[1] and found[3]):
            hint = "write name(a, b), ~name(a, b) or name(a, b) = VALUE"
            raise RelplanError(f"cannot read {text[place:][:40]!r}", hint=hint)
        yield found[2].strip(), False if found[1] else found[3] and _literal(found[3])
        place = found.end()


def _literal(text: str) -> Value:
    try:
        return text == "true" if text in ("true", "false") else float(text)
    except ValueError:
        return text.removeprefix("$")
