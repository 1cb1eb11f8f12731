from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from pyRDDLGym.core.compiler.model import RDDLLiftedModel
from pyRDDLGym.core.parser.parser import RDDLParser

from relplan.diagnostics import Source
from relplan.domains.catalog import domain_path
from relplan.grammar.rddl import parse_expression
from relplan.model.expressions import (
    Aggregation,
    Aggregator,
    Conditional,
    Constant,
    Distribution,
    Draw,
    FluentRef,
    ObjectName,
    Operation,
    Operator,
    Parameter,
    Switch,
)
from relplan.model.printer import print_expression, print_instance
from relplan.model.problem import Fact
from relplan.problems.reading import read_problem
from tests.grammar.samples import DEPOT, read

PROBLEM = read(DEPOT).sound_problem()


def operations(spellings, operands, fewest=2, most=2):
    lists = st.lists(operands, min_size=fewest, max_size=most).map(tuple)
    return st.builds(Operation, st.sampled_from(spellings).map(Operator), lists)


def aggregations(names, body):
    variables = st.just((Parameter("?c", "crate"),))
    return st.builds(Aggregation, st.sampled_from(names).map(Aggregator), variables, body)


def expressions(depth):
    """Strategies for truths and for numbers."""
    truth = st.sampled_from([Constant(True), FluentRef("sealed", (ObjectName("c1"),), True)])
    number = st.builds(Constant, st.integers(-9, 9) | st.floats(allow_nan=False))
    if depth == 0:
        return truth, number
    truths, numbers = expressions(depth - 1)
    cases = st.just(FluentRef("now")), st.just((ObjectName("@3"),)), st.tuples(numbers), numbers
    return st.one_of(
        truth,
        operations(["^", "|"], truths, most=3),
        operations(["=>", "<=>"], truths),
        operations(["~"], truths, 1, 1),
        operations(["==", "~=", "<", ">="], numbers | truths),
        aggregations(["exists", "forall"], truths),
    ), st.one_of(
        number,
        operations(["+", "*"], numbers, most=3),
        operations(["-", "/", "min"], numbers | truths),
        operations(
            ["unary -"], numbers.filter(lambda each: type(each) is not Constant) | truths, 1, 1
        ),
        aggregations(["sum", "max"], numbers),
        st.builds(Conditional, truths, numbers, numbers),
        st.builds(Switch, *cases),
        st.builds(Draw, st.just(Distribution.NORMAL), st.tuples(numbers, numbers)),
    )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.one_of(*expressions(4)))
def test_printed_expressions_read_back(expression):
    assert parse_expression(Source("printed", print_expression(expression)), PROBLEM) == expression


def test_pyrddlgym_reads_printed_instances():
    tiny = Fact("REBOOT-PROB", (), 1e-07)
    instance = read_problem("sysadmin", 1).instance
    instance = replace(
        instance, non_fluents=(tiny,), initial_state=(), max_actions=None, discount=1
    )
    parser = RDDLParser()
    parser.build(write_tables=False, debug=False)
    model = RDDLLiftedModel(
        parser.parse(domain_path("sysadmin").read_text() + print_instance(instance))
    )
    assert model.non_fluents["REBOOT-PROB"] == 1e-07
    assert model.type_to_objects["computer"] == list(instance.objects["computer"])
    assert (model.horizon, model.discount, model.max_allowed_actions) == (40, 1.0, 10)
