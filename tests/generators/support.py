"""Reading facts out of generated problems, and running them in pyRDDLGym."""

import functools

import networkx as nx
from pyRDDLGym.core.compiler.model import RDDLLiftedModel
from pyRDDLGym.core.parser.parser import RDDLParser
from pyRDDLGym.core.parser.reader import RDDLReader
from pyRDDLGym.core.simulator import RDDLSimulator

from relplan.domains.catalog import domain_path
from relplan.model.printer import print_instance


def facts(problem, fluent):
    """The stated values of a fluent, by arguments."""
    stated = (*problem.instance.non_fluents, *problem.instance.initial_state)
    return {fact.arguments: fact.value for fact in stated if fact.fluent == fluent}


def holders(problem, fluent):
    return {name for (name,) in facts(problem, fluent)}


def graph(problem, fluent, type_name):
    result = nx.DiGraph()
    result.add_nodes_from(problem.members[type_name])
    result.add_edges_from(list(facts(problem, fluent)))
    return result


def chain(problem, fluent, type_name):
    """The objects in order, having checked that the fluent links each to just the next."""
    links = graph(problem, fluent, type_name)
    order = list(nx.topological_sort(links))
    assert set(links.edges) == set(nx.utils.pairwise(order))
    return order


@functools.cache
def _parser():
    parser = RDDLParser(lexer=None, verbose=False)
    parser.build(debug=False, write_tables=False)
    return parser


def pyrddlgym_simulator(domain_file, instance_file):
    _parser().lexer.build()
    text = RDDLReader(str(domain_file), str(instance_file)).rddltxt
    return RDDLSimulator(RDDLLiftedModel(_parser().parse(text)), keep_tensors=True)


def run_in_pyrddlgym(domain, problem, folder):
    """Play an episode with no actions, and return the number of objects that pyRDDLGym saw."""
    path = folder / "instance.rddl"
    path.write_text(print_instance(problem.instance))
    simulator = pyrddlgym_simulator(domain_path(domain), path)
    simulator.reset()
    for _ in range(10):
        simulator.step({})
    simulator.check_state_invariants()
    return sum(map(len, simulator.rddl.type_to_objects.values()))
