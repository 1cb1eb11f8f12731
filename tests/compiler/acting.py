"""Small problems that differ in their preconditions."""

from relplan.diagnostics import Source
from relplan.grammar.rddl import parse_problem
from relplan.problems.relational import RelationalMDP

SWITCHES = """pick(item) : { action-fluent, bool, default = false };
    drop(item) : { action-fluent, bool, default = false };"""
MODES = """keep : { action-fluent, bool, default = true };
    mode : { action-fluent, speed, default = @slow };"""
AMOUNTS = """pour(item) : { action-fluent, real, default = 0.0 };
    count : { action-fluent, int, default = 0 };"""
GATES = "open(item) : { action-fluent, bool, default = false };"


def constrained(actions, *preconditions, limit="pos-inf"):
    """The first precondition is on line 2, and each of the others on the next line."""
    lines = "".join(f"\n{precondition};" for precondition in preconditions)
    block = f"action-preconditions {{{lines} }};" if lines else ""
    text = f"""domain shop {{ {block}
        types {{ item : object; speed : {{@fast, @slow, @off}}; }};
        pvariables {{
            COST(item) : {{ non-fluent, real, default = 1.0 }};
            NEXT(item, item) : {{ non-fluent, bool, default = false }};
            lit(item) : {{ state-fluent, bool, default = false }};
            stock : {{ state-fluent, real, default = 4.0 }};
            gear : {{ state-fluent, speed, default = @slow }};
            {actions} }};
        cpfs {{
            lit'(?x) = Bernoulli(0.5); stock' = Uniform(2, 6);
            gear' = Discrete(speed, @fast : 0.5, @off : 0.5); }};
        reward = stock; }}
        non-fluents prices {{ domain = shop; objects {{ item : {{a, b, c, d}}; }};
            non-fluents {{ COST(b) = 2.0; COST(c) = 3.0; NEXT(a, b); NEXT(b, c); NEXT(c, d); }}; }}
        instance day {{ domain = shop; non-fluents = prices; init-state {{ lit(a); }};
            max-nondef-actions = {limit}; horizon = 5; discount = 0.5; }}"""
    return RelationalMDP(parse_problem(Source("shop.rddl", text), None))
