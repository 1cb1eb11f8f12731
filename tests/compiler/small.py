"""Small problems written in place, and their facts by name."""

import numpy as np

from relplan.diagnostics import Source
from relplan.grammar.rddl import parse_problem
from relplan.mdp.interface import Actions
from relplan.problems.relational import RelationalMDP


def small_mdp(fluents, cpfs, reward="0", *, types="", objects="", facts="", start="", blocks=""):
    """The first cpf is on line 4. There is always a type `item`, by default with a, b and c."""
    facts = facts and f"non-fluents {{ {facts} }};"
    start = start and f"init-state {{ {start} }};"
    fluents = " ".join([*fluents.split(), declare("action", "bool", "wait")])
    objects = objects or "item : {a, b, c};"
    text = f"""domain small {{ types {{ item : object; {types} }};
        pvariables {{ {fluents} }};
        cpfs {{
        {cpfs} }};
        reward = {reward}; {blocks} }}
        non-fluents facts {{ domain = small; objects {{ {objects} }}; {facts} }}
        instance run {{ domain = small; non-fluents = facts; {start} horizon = 9; discount = 1.0; }}
    """
    return RelationalMDP(parse_problem(Source("small.rddl", text), None))


def declare(kind, range_, *heads, default=None):
    default = default or {"bool": "false", "int": "0", "real": "0.0"}.get(range_)
    rest = "" if kind == "interm" or default is None else f", default = {default}"
    return " ".join(f"{head} : {{ {kind}-fluent, {range_}{rest} }};" for head in heads)


def values(mdp, states, name):
    """A view of a state fluent's rows: [tuples, batch]."""
    fluent = mdp.problem.domain.fluent_named[name]
    return (states.flags if fluent.range == "bool" else states.numbers)[
        mdp.layout.state_rows(fluent)
    ]


def idle(states):
    return Actions(np.zeros((1, len(states)), np.int32))


def stepped(mdp, episodes=1, steps=1, seed=0):
    states = mdp.reset(episodes, seed)
    for _ in range(steps):
        mdp.step(states, idle(states))
    return states
