"""Small RDDL texts for the front end's tests."""

from pathlib import Path

from relplan.diagnostics import Source
from relplan.grammar.rddl import Reading, read_rddl

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.rddl"))

# Uses every construct, and has no warnings.
DEPOT = """\
domain depot {
    requirements = {concurrent, reward-deterministic};
    types {
        parcel : object;
        crate : parcel;
        shelf : object;
        shift : {@early, @late, @3};
    };
    pvariables {
        WORTH(parcel) : {non-fluent, real, default = -1.5};
        LINK(crate, crate) : {non-fluent, real, default = 0};
        HOME : {non-fluent, shelf};
        sealed(crate) : {state-fluent, bool, default = false};
        tick : {state-fluent, int, default = 0};
        now : {state-fluent, shift, default = @early};
        best : {interm-fluent, crate, level = 1};
        factor(crate, crate) : {interm-fluent, real};
        late : {derived-fluent, bool};
        seen : {observ-fluent, shift};
        seal(crate) : {action-fluent, bool, default = false};
    };
    cpfs {
        sealed'(?c) = if (seal(?c)) then KronDelta(true) else Bernoulli(0.5 * (?c == best));
        tick' = tick + 1;
        now' = switch (now) {case @early : @late, default : Discrete_{?s : shift} [1 / 3]};
        best = argmax_{?c : crate} [WORTH(?c) + factor(?c, $c1)];
        factor(?a, ?b) = cholesky[row=?a, col=?b][LINK(?a, ?b) + (?a == ?b)];
        late = now ~= @early ^ HOME == s1;
        seen = Discrete(shift, @early : 0.5 * sealed'(c1), @late : otherwise);
    };
    reward = tick;
    action-preconditions {
        forall_{?c : crate} [seal(?c) => ~late];
    };
    state-invariants {
        (det_{?a : crate, ?b : crate} LINK(?a, ?b)) < pos-inf;
    };
    termination {
        tick >= max[3, 4];
    };
}

non-fluents stock {
    domain = depot;
    objects {
        crate : {c1, c2};
        shelf : {s1};
    };
    non-fluents {
        WORTH(c1) = 2.0;
    };
}

instance run {
    domain = depot;
    non-fluents = stock;
    init-state {
        sealed(c1);
    };
    max-nondef-actions = 1;
    horizon = 5;
    discount = 1.0;
}
"""


def edited(*changes: str) -> str:
    """DEPOT after replacements, given as old, new, old, new..."""
    text = DEPOT
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def with_reward(reward: str) -> str:
    return edited("reward = tick;", f"reward = {reward};")


def read(text: str) -> Reading:
    return read_rddl(Source("depot.rddl", text))
