"""Steps a second of one Gymnasium environment, ours and pyRDDLGym's, on one core.

    python benchmarks/gymnasium_env.py [DOMAIN:INSTANCE ...]

Both replay the same legal random actions, drawn beforehand, and resets are timed too. Ours checks
each action and reports masks, as it does by default. pyRDDLGym checks no precondition, and runs in
the faster of its two modes (ground dicts or arrays).
"""

import argparse
import statistics
import time
import warnings

import numpy as np
import pyRDDLGym
from gymnasium import spaces

from relplan.domains.catalog import domain_path
from relplan.problems.agent import GroundDicts
from relplan.problems.environments import make_env, make_vec
from relplan.problems.reading import instance_paths

PROBLEMS = [
    f"{domain}:{instance}"
    for domain in (
        "SysAdmin_MDP_ippc2011",
        "GameOfLife_MDP_ippc2011",
        "Wildfire_MDP_ippc2014",
        "AcademicAdvising_MDP_ippc2014",
        "Elevators_MDP_ippc2014",
    )
    for instance in (1, 10)
] + ["Reservoir_ippc2023:1", "CartPole_Continuous_gym:0"]
SECONDS, REPEATS, VECTOR = 0.1, 3, 1024


def arrays_of(env, named):
    """An action by name, in the form of the environment's Dict space."""
    members, action = env.mdp.problem.members, {}
    for name, space in env.action_space.items():
        fluent = env.mdp.problem.domain.fluent_named[name]
        action[name] = np.full(space.shape, fluent.default or 0, space.dtype)
    for (fluent, objects, _), value in named:
        place = tuple(members[t].index(o) for t, o in zip(fluent.parameters, objects, strict=True))
        action[fluent.name][place or 0] = value
    return action


def record(env):
    """One episode's actions: ours, and pyRDDLGym's."""
    mdp, ours, theirs = env.mdp, [], []
    states, dicts = mdp.reset(1), GroundDicts(mdp)
    while len(ours) < mdp.horizon and not states.done[0]:
        actions = mdp.random_actions(states)
        if isinstance(env.action_space, spaces.Discrete):
            ours.append(int(actions.choices[0, 0]))
        else:
            ours.append(arrays_of(env, mdp.names.settings_of(actions)))
        theirs.append(dicts.action(actions))
        mdp.step(states, actions)
    return ours, theirs


def speed(env, actions):
    env.reset(seed=0)
    env.step(actions[0])
    steps, started = 0, time.process_time()
    while (spent := time.process_time() - started) < SECONDS:
        env.reset()
        for action in actions:
            steps += 1
            # Vector environments give arrays, and restart by themselves.
            if env.step(action)[2] is True:
                break
    return steps / spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    warnings.simplefilter("ignore")
    print(f"{'problem':36}{'pyRDDLGym':>10}{'relplan':>10}{'ratio':>7}{f'{VECTOR} at once':>15}")
    ratios = []
    for problem in parser.parse_args().problems:
        domain, instance = problem.rsplit(":", 1)
        files = str(domain_path(domain)), str(instance_paths(domain, instance)[0])
        env, envs = make_env(domain, instance), make_vec(domain, instance, VECTOR)
        ours, theirs = record(env)
        peers = [pyRDDLGym.make(*files, vectorized=mode) for mode in (False, True)]
        rounds = [
            (speed(env, ours), max(speed(peer, theirs) for peer in peers)) for _ in range(REPEATS)
        ]
        own, peer = map(max, zip(*rounds, strict=True))
        many = VECTOR * speed(envs, [_repeated(action) for action in ours])
        ratios.append(own / peer)
        print(f"{problem:36}{peer:10,.0f}{own:10,.0f}{own / peer:7.1f}{many:15,.0f}", flush=True)
    print(f"geometric mean of the ratios: {statistics.geometric_mean(ratios):.1f}")


def _repeated(action):
    if isinstance(action, dict):
        return {name: _repeated(values) for name, values in action.items()}
    return np.repeat([action], VECTOR, axis=0)


if __name__ == "__main__":
    main()
