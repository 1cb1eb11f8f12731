"""Evaluating and enumerating concepts, beside dlplan, on SysAdmin instance 10 (50 computers).

Needs dlplan. Run: python benchmarks/concepts.py
"""

import inspect
import re
import time

import numpy as np
from dlplan import core
from dlplan.generator import generate_features

from relplan.dl.evaluator import Evaluator
from relplan.dl.export import to_dlplan
from relplan.dl.pool import enumerate_pool
from relplan.dl.program import Program
from relplan.dl.rules import PAPER
from relplan.dl.sampling import sample_states
from relplan.dl.syntax import Concept
from relplan.problems.relational import load

TERMS = 60
COMPUTER = ("computer",)


def seconds(work, repeats=5, calls=1):
    """The least processor time of a call."""
    best = np.inf
    for _ in range(repeats):
        started = time.process_time()
        for _ in range(calls):
            work()
        best = min(best, (time.process_time() - started) / calls)
    return best


def in_dlplan(structure, states):
    vocabulary = core.VocabularyInfo()
    vocabulary.add_predicate("CONNECTED", 2, True)
    vocabulary.add_predicate("running", 1)
    instance, names = core.InstanceInfo(0, vocabulary), structure.objects
    for name in names:
        instance.add_object(name)
    for link in structure.static["CONNECTED"].arguments:
        instance.add_static_atom("CONNECTED", [names[end] for end in link])
    running = structure.state["running"]
    atoms = [instance.add_atom("running", [names[i]]) for i in running.arguments[:, 0]]
    flags = states.flags[running.first_row :][: len(atoms)]
    return vocabulary, [
        core.State(index, instance, [atoms[i] for i in np.flatnonzero(column)])
        for index, column in enumerate(flags.T)
    ]


def evaluation(structure, states, vocabulary, their_states):
    pool = enumerate_pool([(structure, states.take(np.arange(64)))], "paper", 7)
    terms = [term for term in pool if isinstance(term, Concept) and not term.static][:TERMS]
    factory = core.SyntacticElementFactory(vocabulary)
    theirs = [factory.parse_concept(to_dlplan(term, structure.vocabulary)) for term in terms]
    evaluator = Evaluator(terms, structure)
    for concept, ours in zip(theirs, evaluator(states)[COMPUTER], strict=True):
        for state, members in zip(their_states, ours.T, strict=True):
            assert concept.evaluate(state).to_sorted_vector() == np.flatnonzero(members).tolist()

    def cached():
        caches = core.DenotationsCaches()
        for concept in theirs:
            concept.evaluate(their_states, caches)

    cells = len(terms) * len(states)
    plain = (
        seconds(lambda: [c.evaluate(state) for c in theirs for state in their_states], 3) / cells
    )
    shared = seconds(cached, 3) / cells
    print(f"{len(terms)} changing concepts, {len(states)} states, equal values")
    print(
        f"dlplan: {plain * 1e9:.0f} ns a concept and state; batched with caches {shared * 1e9:.0f}"
    )
    for size in (1, 16, 64, 256, 1024):
        batch = states.take(np.arange(size))
        each = seconds(lambda batch=batch: evaluator(batch), calls=max(10, 1024 // size))
        ours = each / len(terms) / size
        print(
            f"relplan, batch {size:4}: {each * 1e6:7.1f} us a call, {ours * 1e9:5.1f} ns,"
            f" {min(plain, shared) / ours:.0f}x the faster of dlplan's two"
        )


def full_grammar(structure, states):
    pool = enumerate_pool([(structure, states.take(np.arange(64)))], "full", 5).of(COMPUTER)
    program = Program(pool[:: len(pool) // TERMS][:TERMS], structure.vocabulary)
    evaluator = Evaluator(program, structure)
    binding = seconds(lambda: Evaluator(program, structure), calls=20)
    print(f"{TERMS} terms spread over the full pool: binding {binding * 1e3:.2f} ms")
    for size in (1, 16, 1024):
        batch = states.take(np.arange(size))
        each = seconds(lambda batch=batch: evaluator(batch), calls=max(5, 512 // size))
        print(f"relplan, batch {size:4}: {each * 1e6:7.1f} us a call")


def enumeration(structure, states, vocabulary, their_states):
    """The paper's grammar less equality and distances, where dlplan's generator is narrower."""
    shared = {"all", "and", "not", "some", "top", "primitive"}
    wanted = {f"generate_{name}_concept" for name in shared}
    wanted |= {"generate_primitive_role", "generate_inverse_role", "generate_count_numerical"}
    switches = re.findall(r"(generate_\w+): bool", inspect.getdoc(generate_features))
    options = {switch: switch in wanted for switch in switches}
    samples = [(structure, states.take(np.arange(256)))]
    grammar = PAPER.without("equality", "distances")
    for k in (5, 7, 9):

        def theirs(k=k):
            factory = core.SyntacticElementFactory(vocabulary)
            limits = k, k, k, k + 1, k, 3600, 10**6
            return generate_features(factory, their_states[:256], *limits, **options)[2]

        def ours(k=k):
            return enumerate_pool(samples, grammar, k, 10**6).of(COMPUTER)

        counts = len(theirs()), len(ours())
        print(
            f"enumeration to {k} on 256 states: dlplan {seconds(theirs, 1):.3f} s, {counts[0]}"
            f" concepts; relplan {seconds(ours, 1):.3f} s, {counts[1]} that are not constant"
        )


def main():
    mdp = load("sysadmin", 10)
    states = sample_states(mdp, 1024)
    peers = in_dlplan(mdp.structure, states)
    evaluation(mdp.structure, states, *peers)
    full_grammar(mdp.structure, states)
    enumeration(mdp.structure, states, *peers)


if __name__ == "__main__":
    main()
