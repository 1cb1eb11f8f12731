"""Supports, hoisting, sharing, tables and shadowing change no value."""

import itertools
import random

import numpy as np
import pytest

from relplan.model.depth import MAX_DEPTH, depth_of
from relplan.model.printer import print_expression
from tests.compiler.naive import FLUENTS, MEMBERS, Writer, interpret
from tests.compiler.small import declare, idle, small_mdp, stepped, values

EPISODES = 35
RESULTS = 30


def random_facts(rng, kind):
    pools = {"bool": [False, False, True], "int": [0, 0, 1, 3, -2], "real": [0, 0, 0.5, 1, -1.5]}
    return {
        (name, arguments): rng.choice(pools.get(range_, MEMBERS["hue"]))
        for name, (its_kind, range_, types) in FLUENTS.items()
        if its_kind == kind
        for arguments in itertools.product(*([m.strip("$") for m in MEMBERS[t]] for t in types))
    }


def head(name, arguments):
    return f"{name}({', '.join(arguments)})" if arguments else name


def random_mdp(rng, static):
    fluents, cpfs = [declare("state", "real", *(f"out{n}(item)" for n in range(RESULTS)))], []
    for name, (kind, range_, types) in FLUENTS.items():
        default = "true" if name == "USUAL" else "@red" if range_ == "hue" else None
        fluents.append(declare(kind, range_, head(name, types), default=default))
        if kind == "state":
            variables = ["?x", "?y"][: len(types)]
            cpfs.append(f"{head(name + chr(39), variables)} = {head(name, variables)};")
    writer = Writer(rng)
    cpfs += (f"out{n}'(?x) = {writer.number({'?x': 'item'}, 3)};" for n in range(RESULTS))
    return small_mdp(
        " ".join(fluents),
        "\n".join(cpfs),
        types="tool : item; void : object; hue : {@red, @tan, @sky};",
        objects="item : {a, b}; tool : {t, u};",
        facts=" ".join(f"{head(*fact)} = {str(value).lower()};" for fact, value in static.items()),
    )


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.corpus) for seed in range(2, 20))]
)
def test_random_expressions_equal_their_plain_meaning(seed):
    rng = random.Random(seed)
    static = random_facts(rng, "non")
    mdp = random_mdp(rng, static)
    worlds = [random_facts(rng, "state") for _ in range(EPISODES)]
    states, index = mdp.reset(EPISODES), mdp.layout.tables.objects.index
    for name, facts in itertools.groupby(worlds[0], key=lambda fact: fact[0]):
        rows = [[index.get(world[fact], world[fact]) for world in worlds] for fact in facts]
        values(mdp, states, name)[:] = rows
    # The second step finds the tables of probabilities filled.
    mdp.step(states, idle(states))
    first = states.copy()
    mdp.step(states, idle(states))
    np.testing.assert_array_equal(first.numbers, states.numbers)

    members, checked = mdp.problem.members, [0, 1, 17, 31, 32, 34]
    for cpf in mdp.problem.domain.cpfs:
        if cpf.fluent.startswith("out"):
            expected = [
                [interpret(cpf.body, static | worlds[e], members, {"?x": item}) for e in checked]
                for item in members["item"]
            ]
            found = values(mdp, states, cpf.fluent)[:, checked]
            np.testing.assert_allclose(
                found, np.array(expected, float), err_msg=print_expression(cpf.body)
            )


def test_a_count_may_pass_what_a_byte_holds():
    objects = f"item : {{{', '.join(f'o{number}' for number in range(700))}}};"
    fluents = declare("state", "bool", "on(item)", default="true")
    mdp = small_mdp(fluents, "on'(?x) = on(?x);", "sum_{?x : item} on(?x)", objects=objects)
    states = mdp.reset(2)
    states.flags[:189, 1] = False
    assert mdp.step(states, idle(states)).tolist() == [700, 511]


@pytest.mark.parametrize(("range_", "operator"), [("bool", "^"), ("real", "*")])
def test_a_sum_of_products_is_factored_and_so_fits_the_limit(range_, operator):
    count = 320  # Cubed, it is past the limit on combinations.
    mdp = small_mdp(
        declare("state", range_, "a(item, item)", "b(item, item)")
        + declare("state", "real", "out(item)"),
        f"""a'(?x, ?y) = a(?x, ?y); b'(?x, ?y) = b(?x, ?y);
        out'(?p) = sum_{{?c : item, ?i : item}} [a(?c, ?i) {operator} b(?p, ?i)];""",
        objects=f"item : {{{', '.join(f'o{number}' for number in range(count))}}};",
    )
    states, rng = mdp.reset(1), np.random.default_rng(0)
    for name in "ab":
        values(mdp, states, name)[:] = rng.integers(-1, 3, (count**2, 1))
    a, b = (values(mdp, states, name).reshape(count, count).astype(float) for name in "ab")
    mdp.step(states, idle(states))
    np.testing.assert_array_equal(values(mdp, states, "out")[:, 0], b @ a.sum(axis=0))


DEEP = {
    "else if": ("if (n == {level}) then {level} else {inner}", "n"),
    "conditions": ("if ({inner} > 0) then P($a) else n", "n"),
    "connectives": ("(P($a) | n > {level}) <=> {inner}", "P($a)"),
    "functions": ("max[{inner}, n - {level}]", "n"),
    "sums": ("sum_{{?v{level} : lone}} m(?v{level}) * {inner}", "n"),
    "linked sums": ("sum_{{?v{level} : lone}} m(?v{outer}) * {inner}", "n"),
}


@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=[pytest.mark.corpus] * (form != "else if")) for form in DEEP]
)
def test_expressions_at_the_depth_limit_compile(form):
    pattern, body = DEEP[form]
    levels = (MAX_DEPTH - 6) // (1 + (form in ("conditions", "sums", "linked sums")))
    for level in range(levels):
        body = "(" + pattern.format(inner=body, level=level, outer=level + 1) + ")"
    fluents = declare("state", "int", "n", "m(lone)", default="1") + declare(
        "non", "bool", "P(item)"
    )
    mdp = small_mdp(
        fluents + declare("state", "real", "out"),
        f"n' = n; m'(?x) = m(?x); out' = sum_{{?v{levels} : lone}} {body};",
        types="lone : object;",
        objects="item : {a}; lone : {one};",
        facts="P(a);",
    )
    assert max(depth_of(cpf.body) for cpf in mdp.problem.domain.cpfs) > MAX_DEPTH - 10
    assert values(mdp, stepped(mdp), "out") == 1
