"""Navigation worlds, and reading them from TOML files."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from relplan import domains
from relplan.diagnostics import Location, RelplanError, Source, did_you_mean
from relplan.grammar.toml import KeyPath, locate, parse_toml
from relplan.store import read_source

DEFAULT_WORLD = "two-rooms"
MAX_WALLS = 2000
MAX_TASKS = 200
MAX_HORIZON = 100_000
MAX_DISCOUNT = 0.9999
MAX_LENGTH = 1e9

_BUNDLED = Path(domains.__file__).parent / "worlds"
_DEFAULTS: dict[str, Any] = {
    "step": 0.1,
    "noise": 0.03,
    "discount": 0.99,
    "horizon": 500,
    "walls": [],
}


class Wall(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


class Zone(NamedTuple):
    x: float
    y: float
    radius: float


class Trip(NamedTuple):
    """A task: from anywhere in one zone to anywhere in another."""

    name: str
    start: str
    goal: str


@dataclass(frozen=True)
class World:
    name: str
    size: tuple[float, float]
    step: float
    noise: float
    discount: float
    horizon: int
    walls: tuple[Wall, ...]
    zones: Mapping[str, Zone]
    tasks: tuple[Trip, ...]
    source: Source | None = field(default=None, repr=False, compare=False)

    def with_tasks(self, pairs: Iterable[tuple[str | int, str | int]]) -> World:
        """The same world with other tasks, each a start zone and a goal zone."""
        tasks = tuple(Trip(f"{start} to {goal}", str(start), str(goal)) for start, goal in pairs)
        for zone in (zone for trip in tasks for zone in (trip.start, trip.goal)):
            if zone not in self.zones:
                hint = did_you_mean(zone, self.zones)
                raise RelplanError(f"{self.name} has no zone '{zone}'", hint=hint)
        return replace(self, tasks=tasks, source=None)

    def place_of(self, trip: Trip) -> Location | None:
        if self.source is None or trip not in self.tasks:
            return None
        return locate(self.source, ("tasks", self.tasks.index(trip)))


def bundled_worlds() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def read_world(world: str | Path = DEFAULT_WORLD) -> World:
    """A world from a TOML file, or a bundled one by name."""
    names = bundled_worlds()
    if world in names and not Path(world).is_file():
        world = _BUNDLED / f"{world}.toml"
    elif not Path(world).exists():
        hint = did_you_mean(str(world), names) or f"the bundled worlds are {', '.join(names)}"
        raise RelplanError(f"no world file or bundled world is called '{world}'", hint=hint)
    return parse_world(read_source(world))


def parse_world(source: Source) -> World:
    return _Reader(source).world(parse_toml(source))


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source

    def world(self, document: dict[str, Any]) -> World:
        fields = _DEFAULTS | self._table(document, (), ("size", "zones", "tasks"), (*_DEFAULTS,))
        width, height = self._numbers(fields["size"], ("size",), ("width", "height"))
        step, noise, discount = (
            self._number(fields[key], (key,)) for key in ("step", "noise", "discount")
        )
        horizon = fields["horizon"]
        for key, holds, rule in (
            ("size", min(width, height) > 0, "be above 0 both ways"),
            ("step", 0 < step < max(width, height), "be above 0 and below the world's size"),
            ("noise", 0 <= noise < max(width, height), "be from 0 to below the world's size"),
            ("discount", 0 < discount <= MAX_DISCOUNT, f"be above 0 and at most {MAX_DISCOUNT}"),
            (
                "horizon",
                type(horizon) is int and 0 < horizon <= MAX_HORIZON,
                f"be a whole number from 1 to {MAX_HORIZON:,}",
            ),
        ):
            if not holds:
                raise self._fault((key,), f"must {rule}, not {fields[key]!r}")

        size = width, height
        walls = tuple(
            self._wall(wall, ("walls", index), size)
            for index, wall in enumerate(self._list(fields["walls"], "walls", 0, MAX_WALLS))
        )
        if not isinstance(fields["zones"], dict):
            raise self._fault(("zones",), "must be a table: name = { at = [x, y], radius = r }")
        zones = {
            self._name(name, ("zones", name)): self._zone(zone, ("zones", name), size, walls)
            for name, zone in fields["zones"].items()
        }
        tasks = tuple(
            self._trip(task, ("tasks", index), zones)
            for index, task in enumerate(self._list(fields["tasks"], "tasks", 1, MAX_TASKS))
        )
        name = Path(self._source.name).stem
        return World(name, size, step, noise, discount, horizon, walls, zones, tasks, self._source)

    def _wall(self, value: Any, path: KeyPath, size: tuple[float, float]) -> Wall:
        wall = Wall(*self._numbers(value, path, Wall._fields))
        if wall.left > wall.right or wall.bottom > wall.top:
            hint = "a wall is [left, bottom, right, top]"
            raise self._fault(path, "has its left past its right, or its bottom past its top", hint)
        if wall.right < 0 or wall.top < 0 or wall.left > size[0] or wall.bottom > size[1]:
            raise self._fault(path, "lies outside the world")
        return wall

    def _zone(
        self, value: Any, path: KeyPath, size: tuple[float, float], walls: tuple[Wall, ...]
    ) -> Zone:
        fields = self._table(value, path, ("at", "radius"))
        x, y = self._numbers(fields["at"], (*path, "at"), ("x", "y"))
        radius = self._number(fields["radius"], (*path, "radius"))
        if radius <= 0:
            raise self._fault((*path, "radius"), f"must be above 0, not {radius:g}")
        if not (0 <= x <= size[0] and 0 <= y <= size[1]):
            raise self._fault(path, f"lies outside the world, which is {size[0]:g} by {size[1]:g}")
        for wall in walls:
            if wall.left <= x <= wall.right and wall.bottom <= y <= wall.top:
                corners = ", ".join(f"{edge:g}" for edge in wall)
                raise self._fault(path, f"has its centre inside the wall [{corners}]")
        return Zone(x, y, radius)

    def _trip(self, value: Any, path: KeyPath, zones: Mapping[str, Zone]) -> Trip:
        fields = self._table(value, path, ("start", "goal"), ("name",))
        start, goal = (self._name(fields[key], (*path, key)) for key in ("start", "goal"))
        for key, zone in ("start", start), ("goal", goal):
            if zone not in zones:
                hint = did_you_mean(zone, zones)
                raise self._fault((*path, key), f"is '{zone}', which is not a zone", hint)
        if start == goal:
            raise self._fault(path, f"starts in its goal, '{goal}'")
        name = self._name(fields.get("name", f"{start} to {goal}"), (*path, "name"))
        return Trip(name, start, goal)

    def _table(
        self, value: Any, path: KeyPath, required: tuple[str, ...], optional: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise self._fault(path, f"must be a table with the keys {', '.join(required)}")
        known = required + optional
        for key in value:
            if key not in known:
                hint = did_you_mean(key, known) or f"the keys here are {', '.join(known)}"
                raise RelplanError(f"unknown key {key!r}", locate(self._source, (*path, key)), hint)
        for key in required:
            if key not in value:
                order = "keys that follow a [header] belong to it; put them first"
                raise self._fault(path, f"lacks the key '{key}'", None if path else order)
        return value

    def _list(self, value: Any, key: str, fewest: int, most: int) -> list[Any]:
        if not isinstance(value, list) or not fewest <= len(value) <= most:
            raise self._fault((key,), f"must be a list of {fewest} to {most:,} {key}")
        return value

    def _numbers(self, value: Any, path: KeyPath, names: tuple[str, ...]) -> list[float]:
        if not isinstance(value, list) or len(value) != len(names):
            raise self._fault(path, f"must be [{', '.join(names)}]")
        return [self._number(number, path) for number in value]

    def _number(self, value: Any, path: KeyPath) -> float:
        if type(value) not in (int, float) or abs(value) > MAX_LENGTH or math.isnan(value):
            raise self._fault(path, f"needs a number up to {MAX_LENGTH:g}, not {value!r:.40}")
        return float(value)

    def _name(self, value: Any, path: KeyPath) -> str:
        if type(value) not in (str, int) or not str(value).isprintable():
            raise self._fault(path, f"needs a name in printable UTF-8, not {value!r:.40}")
        return str(value)

    def _fault(self, path: KeyPath, cause: str, hint: str | None = None) -> RelplanError:
        parts = (f"[{key}]" if isinstance(key, int) else f".{ascii(key)[1:-1]}" for key in path)
        subject = "".join(parts)[1:] or "the world"
        return RelplanError(f"{subject} {cause}", locate(self._source, path), hint)
