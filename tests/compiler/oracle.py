"""Stepping pyRDDLGym from the states that our simulator reaches, and comparing what follows."""

from collections import defaultdict

import numpy as np
from scipy.stats import hypergeom

from relplan.compiler.passes import fluents_read
from relplan.compiler.ranges import is_random
from relplan.domains.catalog import domain_path, numbered_instances
from relplan.kernels.random import episode_streams
from relplan.mdp.interface import Actions
from relplan.model.expressions import FluentRef, walk
from relplan.model.problem import PRIMITIVE_RANGES, Kind
from relplan.problems.relational import load
from tests.generators.support import pyrddlgym_simulator

OUR_SAMPLES = 256
TOLERANCE = 1e-8


def assert_agreement(domain, instance, steps, their_samples=24):
    """Exact where nothing is drawn. Elsewhere Fisher's test, for each fact and for each fluent."""
    mdp = load(domain, instance)
    theirs = pyrddlgym_simulator(domain_path(domain), numbered_instances(domain)[instance])
    carried = mdp.layout.carried
    state, drift = mdp.reset(1), defaultdict(lambda: np.zeros(2))
    theirs.reset()
    for name, start in _tensors(mdp, state, mdp.problem.domain.fluents_of(Kind.STATE)).items():
        np.testing.assert_array_equal(start[..., 0], theirs.subs[name], name)

    for step in range(steps):
        action = mdp.random_actions(state)
        given = _tensors(mdp, state, mdp.problem.domain.fluents_of(Kind.STATE))
        given = {name: tensor[..., 0][()] for name, tensor in given.items()}
        samples = defaultdict(list)
        for _ in range(their_samples):
            theirs.subs.update(given)
            _, reward, done = theirs.step(_action_tensors(mdp, action))
            samples["the reward"].append(reward)
            samples["the end"].append(done)
            for fluent in carried:
                samples[fluent.name].append(theirs.subs[fluent.name])

        everyone = np.zeros(OUR_SAMPLES, np.intp)
        copies = state.take(everyone)
        copies.streams[:] = episode_streams(step, np.arange(OUR_SAMPLES))
        repeated = Actions(*(None if part is None else part[:, everyone] for part in action))
        ours = {"the reward": mdp.step(copies, repeated), "the end": copies.done}
        ours |= _tensors(mdp, copies, carried)
        for name, tensor in ours.items():
            own = tensor.reshape(-1, OUR_SAMPLES).astype(float)
            other = np.array(samples[name], float).reshape(their_samples, -1).T
            place = f"{name} at step {step + 1}"
            if name not in _random_parts(mdp.problem.domain):
                np.testing.assert_allclose(
                    own[:, :their_samples], other, 1e-7, TOLERANCE, True, place
                )
            drift[name] += _assert_same_law(own, other, place)
        state = mdp.reset(1, step + 1) if copies.done[0] else copies.take(everyone[:1])

    for name, (excess, variance) in drift.items():
        assert abs(excess) < 5 * np.sqrt(variance + 1), name


def _assert_same_law(own, other, place):
    """Returns their excess of samples above our median, and its variance."""
    median = np.sort(own)[:, OUR_SAMPLES // 2, None]
    slack = TOLERANCE + 1e-7 * np.abs(median)
    total, drawn, drift = OUR_SAMPLES + other.shape[1], other.shape[1], np.zeros(2)
    for cut in (median - slack, median + slack):
        theirs = (other > cut).sum(axis=1)
        both = theirs + (own > cut).sum(axis=1)
        pairs = np.unique(np.stack([theirs, both]), axis=1)
        law = total, pairs[1], drawn
        tails = np.minimum(hypergeom.cdf(pairs[0], *law), hypergeom.sf(pairs[0] - 1, *law))
        assert tails.min(initial=1) > 1e-8, place
        share = both / total
        drift += (theirs - drawn * share).sum(), (drawn * share * (1 - share)).sum()
    return drift


def _random_parts(domain):
    random = set()
    bodies = [(cpf.fluent, cpf.body) for cpf in domain.cpfs]
    bodies += [("the reward", domain.reward), *(("the end", end) for end in domain.terminations)]
    for name, body in bodies:
        reads = fluents_read(body) if name == "the end" else _fresh_reads(body, domain)
        if is_random(body) or reads & random:
            random.add(name)
    return random


def _fresh_reads(body, domain):
    """The fluents that it reads as this step has computed them."""
    return {
        node.name
        for node in walk(body)
        if isinstance(node, FluentRef)
        and (node.primed or domain.fluent_named[node.name].kind is not Kind.STATE)
    }


def _tensors(mdp, states, fluents):
    rows = {True: states.flags, False: states.numbers}
    return {
        f.name: _dense(mdp, f, rows[f.range == "bool"][mdp.layout.state_rows(f)]) for f in fluents
    }


def _action_tensors(mdp, action):
    layout = mdp.layout
    flags, numbers = layout.defaults()
    for slot, value, _ in layout.choice_settings[action.choices[:, 0]]:
        (flags if slot >= 0 else numbers)[max(slot, ~slot)] = value
    if action.amounts is not None:
        numbers[layout.first_amount_slot :][: layout.amount_count] = action.amounts[:, 0]
    rows = {True: flags[:, None], False: numbers[:, None]}
    return {
        f.name: _dense(mdp, f, rows[f.range == "bool"][layout.slots(f)])[..., 0][()]
        for f in mdp.problem.domain.fluents_of(Kind.ACTION)
    }


def _dense(mdp, fluent, rows):
    """A fluent's rows as pyRDDLGym keeps them, with the batch as a last axis."""
    tables = mdp.layout.tables
    if fluent.range not in PRIMITIVE_RANGES:
        rows = tables.objects.positions[fluent.range][rows.astype(int)]
    shape = tables.objects.shape(fluent.parameters)
    dtype = {"bool": bool, "real": float}.get(fluent.range, np.int64)
    tensor = np.zeros((np.prod(shape, dtype=int), rows.shape[1]), dtype)
    tensor[tables.dense_rows(fluent.name, tables.tuples[fluent.name], range(len(shape)))] = rows
    return tensor.reshape(*shape, -1)
