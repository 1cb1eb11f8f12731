"""Small RDDL problems, written to files."""

# Two lamps a step may be pressed, but not a lit one, and not both of a linked pair.
LAMPS = """
domain lamps {
    types { lamp : object; };
    pvariables {
        LINKED(lamp, lamp) : { non-fluent, bool, default = false };
        lit(lamp) : { state-fluent, bool, default = false };
        press(lamp) : { action-fluent, bool, default = false };
    };
    cpfs { lit'(?l) = if (press(?l)) then Bernoulli(0.8) else lit(?l); };
    reward = (sum_{?l : lamp} lit(?l)) - 0.1 * (sum_{?l : lamp} press(?l));
    action-preconditions {
        forall_{?l : lamp} [press(?l) => ~lit(?l)];
        forall_{?a : lamp, ?b : lamp} [LINKED(?a, ?b) => ~(press(?a) ^ press(?b))];
    };
    termination { forall_{?l : lamp} lit(?l); };
}
non-fluents links { domain = lamps; objects { lamp : {a, b, c}; }; non-fluents { LINKED(a, b); }; }
instance three {
    domain = lamps; non-fluents = links; max-nondef-actions = 2; horizon = 5; discount = 0.9;
}
"""


def lamps(folder):
    path = folder / "lamps.rddl"
    path.write_text(LAMPS)
    return path


def network(folder, name, links, size=4):
    """An instance of SysAdmin, with links as pairs of numbers."""
    computers = [f"c{number}" for number in range(size)]
    path = folder / f"{name}.rddl"
    path.write_text(f"""
        non-fluents wiring {{
            domain = sysadmin_mdp;
            objects {{ computer : {{{", ".join(computers)}}}; }};
            non-fluents {{ {" ".join(f"CONNECTED(c{a}, c{b});" for a, b in links)} }};
        }}
        instance {name} {{
            domain = sysadmin_mdp; non-fluents = wiring;
            init-state {{ {" ".join(f"running({computer});" for computer in computers)} }};
            max-nondef-actions = 1; horizon = 20; discount = 1.0;
        }}""")
    return path
