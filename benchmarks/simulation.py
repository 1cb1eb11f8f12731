"""Simulation beside pyRDDLGym-jax, on one core, at a batch of 1,024, in processor time.

Needs pyRDDLGym-jax.

    python benchmarks/simulation.py         # four domains, instance 10, random actions included
    python benchmarks/simulation.py --all   # every 2011, 2014 and 2018 MDP, recorded legal actions
    python benchmarks/simulation.py --all Elevators Recon   # those of them with such a name

The last column is all that `relplan evaluate --policy random` does: it also draws legal actions,
and checks them. `--alone` leaves the peer out.
"""

import argparse
import multiprocessing
import os
import re
import sys
import time
import warnings
from statistics import geometric_mean

import numpy as np

from relplan.domains.catalog import ORIGINALS, domain_path, numbered_instances, repository_names
from relplan.mdp.interface import Actions
from relplan.mdp.rollouts import RandomPolicy, measure
from relplan.model.problem import Kind
from relplan.problems.relational import load

BATCH, STEPS = 1024, 40
PEER_SECONDS = 90


def best_rate(rollout, steps=BATCH * STEPS, budget=0.25):
    """Steps a second in the quickest of the runs that fit the budget, after one that compiles."""
    rollout()
    times = []
    while sum(times) < budget:
        started = time.process_time()
        rollout()
        times.append(time.process_time() - started)
    return steps / min(times)


def our_rate(mdp, recorded=None):
    """Recorded actions are known to be legal, and the peer checks none."""

    def rollout():
        states, returns = mdp.reset(BATCH), np.zeros(BATCH)
        for step in range(STEPS):
            actions = recorded[step] if recorded else mdp.random_actions(states)
            returns += mdp.step(states, actions, check=False)

    return best_rate(rollout)


def record(mdp):
    states, recorded = mdp.reset(BATCH), []
    for _ in range(STEPS):
        actions = mdp.random_actions(states)
        recorded.append(Actions(np.ascontiguousarray(actions.choices)))
        mdp.step(states, actions, check=False)
    return recorded


def as_tensors(mdp, recorded):
    """Each action fluent as [steps, batch, objects...]. All are Boolean in these domains."""
    layout, tables = mdp.layout, mdp.layout.tables
    flags = np.zeros((STEPS, BATCH, layout.flag_slots), np.bool_)
    for step, actions in enumerate(recorded):
        flags[step, np.arange(BATCH), layout.choice_settings[actions.choices, 0]] = True
    tensors = {}
    for fluent in mdp.problem.domain.fluents_of(Kind.ACTION):
        shape = tables.objects.shape(fluent.parameters)
        rows = tables.dense_rows(fluent.name, tables.tuples[fluent.name], range(len(shape)))
        tensor = np.zeros((STEPS, BATCH, np.prod(shape, dtype=int)), np.bool_)
        tensor[..., rows] = flags[..., layout.slots(fluent)]
        tensors[fluent.name] = tensor.reshape(STEPS, BATCH, *shape)
    return tensors


def peer_rate(domain, instance, recorded):
    """Its exact transition, at its default 32 bits, under jit, vmap and scan."""
    sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    warnings.simplefilter("ignore")
    import jax
    import jax.numpy as jnp
    from pyRDDLGym.core.compiler.model import RDDLLiftedModel
    from pyRDDLGym.core.parser.parser import RDDLParser
    from pyRDDLGym.core.parser.reader import RDDLReader
    from pyRDDLGym_jax.core.compiler import JaxRDDLCompiler

    parser = RDDLParser(lexer=None, verbose=False)
    parser.build(debug=False, write_tables=False)
    files = domain_path(domain), numbered_instances(domain)[instance]
    model = RDDLLiftedModel(parser.parse(RDDLReader(*map(str, files)).rddltxt))
    compiler = JaxRDDLCompiler(model)
    compiler.compile()
    transition = compiler.compile_transition()
    values = {name: jnp.asarray(value) for name, value in compiler.init_values.items()}
    fluents, statics = compiler.split_fluent_nonfluent(values)
    sizes = {name: fluents[name].size for name in model.action_fluents}

    def random_action(key):
        total = sum(sizes.values())
        picks = jax.random.randint(key, (model.max_allowed_actions, 1), 0, total + 1)
        parts = jnp.split((picks == jnp.arange(total)).any(0), np.cumsum([*sizes.values()])[:-1])
        return {n: part.reshape(fluents[n].shape) for n, part in zip(sizes, parts, strict=True)}

    def one_step(key, state, action, statics):
        if action is None:
            key, own = jax.random.split(key)
            action = random_action(own)
        after, log, _ = transition(key, action, fluents | state, statics, {})
        return {name: after[name].astype(state[name].dtype) for name in state}, log["reward"]

    @jax.jit
    def rollout(key, states, actions, statics):
        def all_step(states, inputs):
            keys = jax.random.split(inputs[0], BATCH)
            return jax.vmap(one_step, (0, 0, 0, None))(keys, states, inputs[1], statics)

        states, rewards = jax.lax.scan(all_step, states, (jax.random.split(key, STEPS), actions))
        return states, rewards.sum(0)

    start = {name: jnp.stack([fluents[name]] * BATCH) for name in model.state_fluents}
    inputs = jax.random.PRNGKey(0), start, jax.device_put(recorded), statics
    return best_rate(lambda: jax.block_until_ready(rollout(*inputs)))


def capped_peer_rate(*arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(peer_rate, arguments).get(PEER_SECONDS)


def evaluation_rate(mdp):
    steps = measure(RandomPolicy(), mdp, BATCH).steps
    return best_rate(lambda: measure(RandomPolicy(), mdp, BATCH, threads=1), steps, budget=0.05)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--all", nargs="*", metavar="NAME")
    parser.add_argument("--alone", action="store_true")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    replays, domains = options.all is not None, ORIGINALS.values()
    if replays:
        wanted = "_MDP_ippc201[14]$|(?<![0-9])_ippc2018$|_p10_ippc2018$"
        domains = [name for name in repository_names() if re.search(wanted, name)]
        domains = [name for name in domains if re.search("|".join(options.all), name)]
    ratios = []
    print("| domain | instance | relplan, M steps/s | pyRDDLGym-jax | ratio | `evaluate` |")
    print("|---" * 6 + "|")
    for domain in domains:
        numbers = list(numbered_instances(domain))
        instance = numbers[(len(numbers) - 1) // 2] if replays else 10
        mdp = load(domain, instance)
        recorded = record(mdp) if replays else None
        ours, peer = our_rate(mdp, recorded), "|"
        try:
            if not options.alone:
                theirs = capped_peer_rate(domain, instance, recorded and as_tensors(mdp, recorded))
                ratios.append(ours / theirs)
                peer = f"{theirs / 1e6:.3f} | {ratios[-1]:.1f}"
        except Exception as error:
            peer = f"not run: {type(error).__name__} |"
        whole = evaluation_rate(mdp) / 1e6
        print(f"| {domain} | {instance} | {ours / 1e6:.2f} | {peer} | {whole:.2f} |", flush=True)
    if ratios:
        print(f"geometric mean {geometric_mean(ratios):.1f}, least {min(ratios):.1f}")


if __name__ == "__main__":
    main()
