"""Each fault is reported once, with its caret on the cause."""

import pytest

from relplan.grammar.faults import MAX_REPORTED
from tests.grammar.samples import DEPOT, edited, read, with_reward


def under_caret(fault):
    return fault.at.source.lines[fault.at.line - 1][fault.at.column - 1 :]


def assert_only(faults, caret, words):
    assert len(faults) == 1, "\n".join(map(str, faults))
    assert under_caret(faults[0]).startswith(caret), str(faults[0])
    assert words in str(faults[0])


def test_sample_is_clean():
    assert read(DEPOT).diagnostics == ()


@pytest.mark.parametrize(
    ("reward", "caret", "words"),
    [
        ("tikc", "tikc", "did you mean 'tick'?"),
        ("tick-1", "tick-1", "write 'tick - 1'"),
        ("Bernouli(0.5)", "Bernouli", "did you mean 'Bernoulli'?"),
        ("Normal(0)", "Normal", "takes 2 arguments, not 1"),
        ("abs(tick)", "abs", "square brackets"),
        ("Bernoulli[0.5]", "Bernoulli", "round brackets"),
        ("sqr[2]", "sqr", "did you mean 'sqrt'?"),
        ("pow[2]", "pow", "takes 2 arguments"),
        ("exist_{?c : crate} sealed(?c)", "exist_", "did you mean 'exists'?"),
        ("sum_{?c : crat} sealed(?c)", "crat}", "did you mean 'crate'?"),
        ("sum_{?c : crate, ?c : crate} 1", "sum_", "bound twice"),
        ("sum_{?p : parcel} sealed(?p)", "?p)", "must be of type crate"),
        ("sum_{?c : crate, ?s : shelf} ?c == ?s", "==", "different types"),
        ("sum_{?c : crate} ?c", "?c;", "must be a number"),
        ("(sum_{?c : crate} 1) + WORTH(?c)", "?c);", "not bound"),
        ("WORTH($s1)", "$s1", "must be of type parcel"),
        ("WORTH(c7)", "c7", "unknown object"),
        ("WORTH'(c1)", "WORTH'", "only state fluents take a prime"),
        ("now == @erly", "@erly", "did you mean '@early'?"),
        ("now == 1", "==", "different types"),
        ("now + 1", "now", "must be a number"),
        ("tick ^ late", "tick", "must be true or false"),
        ("if (tick) then 1 else 0", "tick", "must be true or false"),
        ("if (late) then 1", ";", "needs an 'else'"),
        ("if late then 1 else 0", "late", "round brackets"),
        ("if (tick = 1) then 1 else 0", "= 1", "write '=='"),
        ("switch (now) {case @early : 1}", "switch", "no case for @late, @3"),
        ("switch (now) {case @3 : 1, case @3 : 2, default : 0}", "@3 : 2", "already"),
        ("now == Discrete(shift, 0.5)", "Discrete", "is written"),
        ("seen == now", "seen", "cannot read the observ-fluent"),
        ("(tick + 1", ";", "'(' at line 31, column 14 is open"),
        ("tick +", ";", "expected an expression"),
        ("tick != 1", "!=", "write '~='"),
        ("late && late", "&&", "write '^'"),
        ("late and late", "and", "write 'and' as ^"),
        ("tick ** 2", "**", "pow[x, y]"),
        ("tick \N{MINUS SIGN} 2", "\N{MINUS SIGN}", "minus sign"),
        ("tick \udce9", "\udce9", "not UTF-8"),
        ("99999999999999999999", "999", "64 bits"),
        ("MultivariateNormal[?c](WORTH(_), LINK(_, _))", "Multi", "Normal is not supported"),
        ("Dirichlet(shift, 1)", "Dirichlet", "Dirichlet is not supported"),
        ("$solve[?c](tick)", "$solve", "$solve are not supported"),
    ],
)
def test_fault_in_an_expression(reward, caret, words):
    assert_only(read(with_reward(reward)).errors, caret, words)


@pytest.mark.parametrize(
    ("old", "new", "caret", "words"),
    [
        ("parcel : object;", "parcel : crate;", "parcel", "subtypes of each other"),
        ("shelf : object;", "shelf : objet;", "objet", "did you mean 'object'?"),
        ("shelf : object;", "shelf : object; shelf : object;", "shelf", "declared twice"),
        ("@late, @3", "@late, @3, @3", "shift", "listed twice"),
        ("@late, @3", "@late, night", "night", "start with '@'"),
        ("sealed(crate)", "sealed(crates)", "crates", "did you mean 'crate'?"),
        ("state-fluent, int", "state-fluent, integer", "integer", "unknown range"),
        ("state-fluent, int", "state_fluent, int", "state_fluent", "mean 'state-fluent'?"),
        ("int, default = 0", "int, default = 0.5", "0.5", "must be an integer"),
        ("int, default = 0", "int default = 0", "default", "expected ',' or '}'"),
        ("int, default = 0};", "int, default = 0;", ";", "is open"),
        ("default = @early", "default = @noon", "@noon", "must be of type shift"),
        ("{non-fluent, shelf}", "{non-fluent, shelf, default = s2}", "s2", "unknown shelf"),
        ("tick' =", "tick =", "tick =", "write tick'"),
        ("late =", "late' =", "late'", "takes no prime"),
        ("tick + 1;", "tick + 1; tick' = 0;", "tick' = 0", "second cpf"),
        ("tick + 1;", "tick + 1; HOME = s1;", "HOME", "has no cpf"),
        ("tick + 1;", "tick / 2;", "/", "round[...]"),
        ("tick + 1;", "tick' + 1;", "tick' =", "cycle: tick' -> tick'"),
        ("tick' = tick + 1;", "tick' = tick + * 1;", "*", "expected an expression"),
        ("HOME == s1", "seal(c1)", "seal", "derived fluent cannot read the action-fluent"),
        ("=> ~late", "=> sealed'(?c)", "sealed'", "cannot read the next-state fluent"),
        ("=> ~late", "=> Bernoulli(0.5)", "Bernoulli", "cannot be random"),
        ("tick >= max[3, 4]", "seal(c1)", "seal", "cannot read the action-fluent"),
        ("tick >= max[3, 4]", "sum_{?c : crate} sealed(?c) > 1", "sum_", "as far right"),
        ("reward = tick;", "", "depot", "has no reward"),
        ("cpfs {", "cpf {", "cpf", "did you mean 'cpfs'?"),
        ("    };\n    reward", "    }\n    reward", "", "expected ';' after '}'"),
        ("instance run", "policy p { };\ninstance run", "policy", "not supported"),
        ("shelf : {s1};", "shelf : {s1, c2};", "c2", "under crate and shelf"),
        ("shelf : {s1};", "shelf : {s1}; shift : {noon};", "shift", "is an enum"),
        ("crate : {c1, c2};", "crates : {c1, c2};", "crates", "did you mean 'crate'?"),
        ("WORTH(c1) = 2.0", "WORTH(s1) = 2.0", "s1", "needs a parcel, but s1 is a shelf"),
        ("WORTH(c1) = 2.0", "WORTH(c1) = c2", "c2", "must be a number"),
        ("WORTH(c1) = 2.0", "WORTH = 2.0", "WORTH", "takes 1 argument, not 0"),
        ("WORTH(c1) = 2.0", "WORTH(c1) = 2,5", ",5", "expected ';'"),
        ("WORTH(c1) = 2.0", "sealed(c1)", "sealed", "move it to init-state"),
        ("sealed(c1);", "sealed(c1) = 0.5;", "0.5", "must be true or false"),
        ("sealed(c1);", "sealed(c1); ~sealed(c1);", "sealed(c1);", "two values"),
        ("sealed(c1);", "now = @noon;", "@noon", "unknown shift"),
        ("sealed(c1);", "sealed(c1)\n sealed(c2);", "", "expected ';' after ')'"),
        ("horizon = 5;", "", "run", "has no horizon"),
        ("horizon = 5", "horizon = -5", "horizon", "negative"),
        ("horizon = 5", "horizon = 2.5", "horizon", "whole number"),
        ("discount = 1.0", "discount = 1.5", "discount", "from 0 to 1"),
        ("discount = 1.0", "discont = 1.0", "discont", "did you mean 'discount'?"),
        ("1.0;\n}", "1.0;", "", "a '}' may be missing"),
    ],
)
def test_fault_in_a_declaration_or_instance(old, new, caret, words):
    assert_only(read(edited(old, new)).errors, caret, words)


def test_syntax_and_meaning_faults_come_in_one_go():
    text = edited(
        *("default = -1.5};", "default = -1.5}"),
        *("tick + 1;", "tick + (;"),
        *("now ~= @early", "!(now == @early)"),
        *("reward = tick", "reward = tikc"),
        *("sealed(c1);", "sealed(c9);"),
    )
    assert [fault.at.line for fault in read(text).errors] == [10, 24, 28, 31, 58]


def test_errors_stop_at_a_limit():
    errors = read(with_reward(" + ".join(f"x{n}" for n in range(1000)))).errors
    assert len(errors) == MAX_REPORTED + 1
    assert "stopped" in errors[-1].message


@pytest.mark.parametrize(
    ("reward", "caret", "words"),
    [
        ("sum_{?c : crate} [WORTH(?c)] + 1", "+ 1", "swallows"),
        ("sum_{?c : crate} WORTH(?c) - sum_{?c : crate} seal(?c)", "- sum", "swallows"),
        ("prod_{?c : crate} [WORTH(?c)] * 2", "* 2", "swallows"),
        ("sum_{?c : crate} [seal(?c)] <= 1", "<=", "swallows"),
        ("~exists_{?c : crate} [seal(?c)] ^ late", "^ late", "swallows"),
        ("2 * if (late) then 1 else 2 + 3", "+ 3", "else branch swallows"),
        ("0 <= tick <= 3", "<= 3", "for a range"),
        ("tick / 0", "/", "divides by zero"),
        ("now == Discrete(shift, @early : 0.5, @3 : 0.4)", "Discrete", "sum to 0.9"),
    ],
)
def test_trap(reward, caret, words):
    reading = read(with_reward(reward))
    assert reading.errors == ()
    assert_only(reading.diagnostics, caret, words)


@pytest.mark.parametrize(
    "reward",
    [
        "(sum_{?c : crate} [WORTH(?c)]) + 1",
        "sum_{?c : crate} [WORTH(?c) + 1]",
        "sum_{?c : crate} [WORTH(?c)] + seal(?c)",
        "sum_{?c : crate} [WORTH(?c)] * 2",
        "exists_{?c : crate} [seal(?c)] ^ late",
        "1 + if (late) then 1 else 2 * 3",
    ],
)
def test_no_trap(reward):
    assert read(with_reward(reward)).diagnostics == ()


@pytest.mark.parametrize(
    ("changes", "caret", "words"),
    [
        (("HOME :", "SPARE : {non-fluent, int}; HOME :"), "SPARE", "never used"),
        (("if (seal(?c))", "if (late)"), "seal", "changes nothing"),
        (
            ("HOME :", "tick-1 : {non-fluent, int}; HOME :", "tick + 1", "tick-1"),
            "tick-1;",
            "one name",
        ),
        (("domain = depot;\n    non", "domain = dock;\n    non"), "domain", "the domain dock"),
    ],
)
def test_warning(changes, caret, words):
    reading = read(edited(*changes))
    assert reading.errors == ()
    assert_only(reading.diagnostics, caret, words)
