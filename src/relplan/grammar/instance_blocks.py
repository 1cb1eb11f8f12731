"""Joins an `instance` block and the `non-fluents` block that it names into one Instance."""

from __future__ import annotations

import math

from relplan.diagnostics import Location
from relplan.grammar.document import Block, Setting
from relplan.grammar.faults import Faults, at_word
from relplan.grammar.values import number_in
from relplan.model.printer import print_value
from relplan.model.problem import Instance

# Episodes have to end: this stands for `pos-inf`, and cuts off `terminate-when`.
UNBOUNDED_HORIZON = 10_000
_SETTINGS = {
    "instance": ("domain", "non-fluents", "max-nondef-actions", "horizon", "discount"),
    "non-fluents": ("domain",),
}
# Where the settings, types and objects of an instance were written, by ("object", "c1") and so on.
Places = dict[tuple[str, str], Location]


def join_blocks(block: Block, available: list[Block], faults: Faults) -> tuple[Instance, Places]:
    """The instance as written, not yet checked against a domain."""
    settings = _settings(block, faults)
    places: Places = {("setting", name): each.name.at for name, each in settings.items()}
    parts = [*_named_block(block, settings.get("non-fluents"), available, faults), block]
    objects: dict[str, list[str]] = {}
    for part in parts:
        for type_name, names in part["objects"]:
            places["type", type_name.text] = type_name.at
            listed = objects.setdefault(type_name.text, [])
            for name in names:
                listed.append(name.text.lstrip("$@"))
                places["object", listed[-1]] = name.at
    horizon = settings.get("horizon")
    if horizon is None and "horizon" not in faults.unread:
        faults.error(f"the instance {block.name} has no horizon", block.at, "add 'horizon = 40;'")
    steps = None if horizon and horizon.ending else _count(horizon, faults)
    instance = Instance(
        name=block.name,
        domain=str(settings["domain"].value) if "domain" in settings else "",
        objects={name: tuple(names) for name, names in objects.items()},
        non_fluents=tuple(fact for part in parts for fact in part["non-fluents"]),
        initial_state=tuple(block["init-state"]),
        max_actions=_count(settings.get("max-nondef-actions"), faults),
        horizon=UNBOUNDED_HORIZON if steps is None else steps,
        discount=_discount(settings.get("discount"), faults),
        terminations=(horizon.ending,) if horizon and horizon.ending else (),
        at=block.at,
    )
    return instance, places


def _settings(block: Block, faults: Faults) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for setting in block["settings"]:
        name, at = setting.name.text, setting.name.at
        if name not in _SETTINGS[block.keyword]:
            known = _SETTINGS[block.keyword]
            faults.unknown("setting", name, at, known, f"this block may set {', '.join(known)}")
        elif settings.setdefault(name, setting).value != setting.value:
            faults.error(f"{name} is set twice", at, f"the first is at {settings[name].name.at}")
    return settings


def _named_block(
    instance: Block, setting: Setting | None, available: list[Block], faults: Faults
) -> list[Block]:
    if setting is None:
        if len(available) != 1 or instance["objects"] or instance["non-fluents"]:
            return []
        found = available
        message = f"the instance names no non-fluents block, so {found[0].name} is used"
        faults.warn(message, instance.at, f"add 'non-fluents = {found[0].name};'")
    else:
        name = print_value(setting.value)
        found = [block for block in available if block.name == name]
        if not found:
            names = [block.name for block in available]
            hint = f"there is {', '.join(names)}" if names else "it belongs in the instance's file"
            faults.unknown("non-fluents block", name, at_word(setting.name.at, name), names, hint)
            # The likely one still shows which objects are meant.
            found = available[:1]
        elif len(found) > 1 and found[0].at.source is found[1].at.source:
            faults.error(f"there are two non-fluents blocks called {name}", found[1].at)
    for block in found[:1]:
        _settings(block, faults)
        for fact in block["init-state"][:1]:
            faults.error("init-state belongs in the instance block", fact.at)
    return found[:1]


def _count(setting: Setting | None, faults: Faults) -> int | None:
    """None stands for no limit."""
    if setting is None or setting.value == math.inf:
        return None
    count = None if isinstance(setting.value, bool) else number_in("int", setting.value)
    if count is None:
        faults.error(f"{setting.name.text} must be a whole number or pos-inf", setting.name.at)
        return None
    return int(count)


def _discount(setting: Setting | None, faults: Faults) -> float:
    discount = 1.0 if setting is None else number_in("real", setting.value)
    if setting and discount is None:
        faults.error("discount must be a number from 0 to 1", setting.name.at)
    return 1.0 if discount is None else float(discount)
