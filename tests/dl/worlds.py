"""Random structures over a vocabulary that has every kind of fluent, built without a compiler."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from relplan.mdp.interface import States
from relplan.mdp.structure import ActionTable, StateTable, StaticTable, Structure, Vocabulary
from relplan.model.problem import PRIMITIVE_RANGES, Fluent, Kind, ObjectType

FIXED, STATE, ACTION = Kind.NON_FLUENT, Kind.STATE, Kind.ACTION


def vocabulary(types, *fluents):
    declared = [t if isinstance(t, ObjectType) else ObjectType(t) for t in types]
    found = [
        Fluent(name, kind, tuple(parameters.split()), *(rest or ["bool"]))
        for name, kind, parameters, *rest in fluents
    ]
    return Vocabulary(tuple(declared), tuple(sorted(found, key=lambda fluent: fluent.name)))


RICH = vocabulary(
    ["node", ObjectType("hub", "node"), "x", "y", ObjectType("tint", None, ("@red", "@1"))],
    ("LINK", FIXED, "node node"),
    ("OPEN", FIXED, "hub node", "bool", True),
    ("MAIN", FIXED, "hub", "bool", True),
    ("COST", FIXED, "hub", "real", 2.0),
    ("TOLL", FIXED, "node node", "real", 1.0),
    ("OWNER", FIXED, "x", "node"),
    ("SHADE", FIXED, "hub", "tint"),
    ("RATE", FIXED, "", "real", 0.5),
    ("NEAR", FIXED, "x y x y"),
    ("NORTH", FIXED, "y y"),
    ("EAST", FIXED, "x x"),
    ("BETWEEN", FIXED, "node node tint"),
    ("up", STATE, "node"),
    ("count", STATE, "node"),
    ("on", STATE, "node node"),
    ("alive", STATE, "x y"),
    ("at", STATE, "node x y"),
    ("joins", STATE, "node tint node"),
    ("load", STATE, "node", "int"),
    ("paint", STATE, "hub", "tint"),
    ("next", STATE, "node", "node"),
    ("leader", STATE, "", "node"),
    ("phase", STATE, "", "tint"),
    ("busy", STATE, ""),
    ("fuel", STATE, "", "real"),
    ("wait", ACTION, ""),
    ("fix", ACTION, "node"),
    ("set", ACTION, "x y"),
    ("move", ACTION, "node node node"),
    ("send", ACTION, "node x y"),
    ("dye", ACTION, "node", "tint"),
)
RICH_SIZES = {"node": 3, "hub": 2, "x": 3, "y": 2}
NETWORK = vocabulary(
    ["computer"],
    ("LINK", FIXED, "computer computer"),
    ("up", STATE, "computer"),
    ("reboot", ACTION, "computer"),
)


@dataclass
class World:
    """`facts[state][fluent]` maps names to a value, an object's name if the fluent has one."""

    structure: Structure
    states: States
    chosen: np.ndarray
    facts: list
    members: dict


def random_world(vocabulary, sizes, batch, seed, density=0.3, renaming=None):
    """With a `renaming` seed, the same world with its objects in another order."""
    random = np.random.default_rng(seed)
    members = {
        t.name: [*t.values] or [f"{t.name}{i}" for i in range(sizes[t.name])]
        for t in vocabulary.types
    }
    objects = [name for names in members.values() for name in names]
    members["object"] = [name for name in objects if name[0] != "@"]
    for declared in vocabulary.types:
        if declared.parent:
            members[declared.parent] = members[declared.parent] + members[declared.name]
    if renaming is not None:
        np.random.default_rng(renaming).shuffle(objects)
    index = {name: place for place, name in enumerate(objects)}

    def draw(fluent):
        if fluent.range == "bool":
            return bool(random.random() < density)
        if fluent.range in PRIMITIVE_RANGES:
            return float(random.integers(-2, 5))
        return members[fluent.range][random.integers(len(members[fluent.range]))]

    def indices(tuples, arity):
        flat = [index[name] for names in tuples for name in names]
        return np.array(flat, np.int32).reshape(len(tuples), arity)

    facts = [{} for _ in range(batch)]
    static, state, actions, flags, numbers, choices = {}, {}, {}, [], [], [None]
    for fluent in vocabulary.fluents:
        valued = fluent.range not in PRIMITIVE_RANGES
        types = fluent.parameters + (fluent.range,) * (valued and fluent.kind is ACTION)
        tuples = [*product(*(members[name] for name in types))]
        if fluent.kind is FIXED:
            default = members[fluent.range][0] if valued else fluent.default or 0
            values = {names: draw(fluent) for names in tuples}
            listed = [names for names in tuples if values[names] != default]
            stored = np.array([index.get(values[names], values[names]) for names in listed], float)
            table = indices(listed, len(types)), stored, float(index.get(default, default))
            static[fluent.name] = StaticTable(*table)
            for known in facts:
                known[fluent.name] = values
            continue
        if types and (fluent.range == "bool" or fluent.kind is ACTION):
            tuples = [names for names in tuples if random.random() < 0.9]
        if fluent.kind is ACTION:
            numbered = np.arange(len(choices), len(choices) + len(tuples), dtype=np.int32)
            actions[fluent.name] = ActionTable(indices(tuples, len(types)), numbered)
            choices += [(fluent.name, names) for names in tuples]
            continue
        rows = flags if fluent.range == "bool" else numbers
        state[fluent.name] = StateTable(indices(tuples, len(types)), len(rows))
        for known in facts:
            known[fluent.name] = {names: draw(fluent) for names in tuples}
        for names in tuples:
            values = [known[fluent.name][names] for known in facts]
            rows.append([index.get(value, value) for value in values])

    chosen = random.integers(len(choices), size=(3, batch)).astype(np.int32)
    for known, taken in zip(facts, chosen.T, strict=True):
        known["chosen"] = {choices[choice] for choice in taken}
    by_type = {name: indices([[o] for o in names], 1)[:, 0] for name, names in members.items()}
    states = States(
        np.array(flags, bool).reshape(len(flags), batch),
        np.array(numbers, float).reshape(len(numbers), batch),
        np.zeros(batch, np.uint64),
        np.zeros(batch, np.int32),
        np.zeros(batch, bool),
    )
    structure = Structure(vocabulary, tuple(objects), by_type, static, state, actions)
    return World(structure, states, chosen, facts, members)
