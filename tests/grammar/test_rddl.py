"""What the checked model promises to those who use it."""

import math
from dataclasses import replace
from pathlib import Path

import pytest

from relplan.diagnostics import RelplanError, Source
from relplan.grammar.instance_blocks import UNBOUNDED_HORIZON
from relplan.grammar.rddl import check_instance, parse_expression, parse_problem
from relplan.model.expressions import Constant, FluentRef, ObjectName, Operation, Operator
from relplan.model.printer import print_instance
from relplan.model.problem import Fact
from relplan.model.ranges import range_of
from tests.grammar.samples import DEPOT, edited, read

PROBLEM = read(DEPOT).sound_problem()


def expression(text):
    return parse_expression(Source("input", text), PROBLEM)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("late => late => late", "(late => late) => late"),
        ("late <=> late => late | late ^ late", "late <=> (late => (late | (late ^ late)))"),
        ("late & 1 < 2 + 3 * 4", "late ^ (1 < (2 + (3 * 4)))"),
        ("~late < 2", "(~late) < 2"),
        ("-tick * 2", "(-tick) * 2"),
        ("1 - 2 - 3 + 4", "((1 - 2) - 3) + 4"),
        ("2 * if (late) then 1 else 2 + 3", "2 * (if (late) then 1 else (2 + 3))"),
        ("1 + sum_{?c : crate} [1] + 2", "1 + (sum_{?c : crate} (1 + 2))"),
        ("~exists_{?c : crate} [late] ^ late", "~(exists_{?c : crate} (late ^ late))"),
        ("maximum_{?c : crate} 1", "max_{?c : crate} 1"),
        ("+1e-3", "0.001"),
        ("now == early", "now == @early"),
    ],
)
def test_grouping_and_spellings(text, meaning):
    assert expression(text) == expression(meaning)


@pytest.mark.parametrize("spelling", ["c1", "$c1", "@c1"])
def test_objects_have_one_form(spelling):
    assert expression(f"WORTH({spelling})") == FluentRef("WORTH", (ObjectName("c1"),))
    problem = read(edited("sealed(c1);", f"sealed({spelling});")).sound_problem()
    assert problem.instance.initial_state == (Fact("sealed", ("c1",)),)


def test_chains_are_flat():
    terms = tuple(map(Constant, range(2000)))
    assert expression("+".join(map(str, range(2000)))) == Operation(Operator.ADD, terms)
    negated = tuple(Constant(-number) for number in range(2000))
    assert expression("-".join(map(str, range(2000)))) == Operation(Operator.ADD, negated)


@pytest.mark.parametrize(
    ("text", "range_"),
    [
        ("late + late", "int"),
        ("7 / 7", "real"),
        ("floor[2.5]", "int"),
        ("if (late) then true else 1", "int"),
        ("sum_{?c : crate} WORTH(?c)", "real"),
        ("argmin_{?c : crate} 1", "crate"),
        ("KronDelta(@late)", "shift"),
        ("Poisson(1.0)", "int"),
        ("if (late) then best else HOME", "object"),
        ("tick > 1", "bool"),
    ],
)
def test_ranges(text, range_):
    assert range_of(expression(text), {}, PROBLEM.domain) == range_


def test_cpfs_follow_what_they_read():
    order = [cpf.fluent for cpf in PROBLEM.domain.cpfs]
    assert order == ["factor", "best", "sealed", "tick", "now", "late", "seen"]


def test_matrix_axes_have_types():
    matrix = PROBLEM.domain.cpfs[0].body
    assert (matrix.row, matrix.column) == (("?a", "crate"), ("?b", "crate"))


def test_constraints_are_split_by_whether_they_read_an_action():
    text = edited("action-preconditions {", "state-action-constraints { tick >= 0;")
    domain = read(text).sound_domain()
    assert domain.preconditions == PROBLEM.domain.preconditions
    assert domain.invariants == (*PROBLEM.domain.invariants, expression("tick >= 0"))


def test_values_take_their_fluents_range_and_come_once():
    text = edited("WORTH(c1) = 2.0;", "WORTH(c1) = 2; WORTH ( c1 )\n= 2.0; WORTH(c2) = neg-inf;")
    values = [fact.value for fact in read(text).sound_problem().instance.non_fluents]
    assert values == [2.0, -math.inf]
    assert isinstance(values[0], float)


@pytest.mark.parametrize("end", ["", ";"])
def test_terminate_when(end):
    text = edited("horizon = 5;", f"horizon = terminate-when (sealed(c2)){end}")
    instance = read(text).sound_problem().instance
    assert instance.terminations == (expression("sealed(c2)"),)
    assert instance.horizon == UNBOUNDED_HORIZON


def test_keywords_may_name_fluents():
    for name in "reward", "domain", "default", "level", "switch-on", "Beta", "objects":
        text = DEPOT.replace("tick", name)
        assert name in read(text).sound_domain().fluent_named


def test_blocks_come_in_any_order_and_the_named_one_is_used():
    domain, facts, instance = DEPOT.split("\n\n")
    decoy = facts.replace("stock", "decoy").replace("2.0", "9.0")
    assert read("\n".join([instance, decoy, facts, decoy, domain])).sound_problem() == PROBLEM
    assert parse_problem(Source("d", domain + facts), Source("i", instance)) == PROBLEM


def test_files_in_the_wrong_order_or_missing_are_named():
    domain, rest = DEPOT.split("\n\n", 1)
    with pytest.raises(RelplanError, match="domain's file first"):
        parse_problem(Source("i", rest), Source("d", domain))
    with pytest.raises(RelplanError, match="has no instance"):
        parse_problem(Source("d", domain))


def test_instances_from_python_are_checked():
    domain, instance = PROBLEM.domain, PROBLEM.instance
    assert check_instance(domain, Source("i", print_instance(instance))) == PROBLEM
    assert check_instance(domain, instance) == PROBLEM
    for wrong, words in [
        (replace(instance, initial_state=(Fact("sealed", ("c3",)),)), "unknown crate 'c3'"),
        (replace(instance, non_fluents=(Fact("WORTH", ("c1",), math.nan),)), "must be a number"),
        (replace(instance, objects={**instance.objects, "parcel": ("a b",)}), "cannot name"),
    ]:
        with pytest.raises(RelplanError, match=words):
            check_instance(domain, wrong)


@pytest.mark.parametrize("text", ["", "tick +", "tick tick", "sealed(?c)", "tick;", "1\n}"])
def test_bad_expressions_are_refused(text):
    with pytest.raises(RelplanError, match="input:"):
        expression(text)


def test_the_language_references_example_is_clean():
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    reading = read(page.split("```rddl\n")[1].split("```")[0])
    assert (reading.diagnostics, reading.sound_problem().instance.horizon) == ((), 20)
