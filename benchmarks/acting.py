"""What trained policies do beyond the competition's table.

    python benchmarks/acting.py sysadmin=RUN game-of-life=RUN wildfire=RUN academic-advising=RUN

It times one decision, replays in pyRDDLGym, compares with exact optima, and scales SysAdmin up.
"""

import argparse
import time

import numpy as np
import pyRDDLGym

import relplan
from relplan.domains.catalog import domain_path, numbered_instances
from relplan.generators.curriculum import instance_source
from relplan.mdp.rollouts import interval
from relplan.mdp.solvers import induction
from relplan.mdp.tabulation import tabulate
from relplan.problems.relational import RelationalMDP

OPTIMA = {"sysadmin": (1, 2), "game-of-life": (1, 2, 3)}


def decision_ms(policy, mdp, episodes=5):
    actor, seconds = policy.actor(mdp), []
    for seed in range(episodes):
        states = mdp.reset(1, seed)
        for _ in range(mdp.horizon):
            started = time.perf_counter()
            actions = actor(states)
            seconds.append(time.perf_counter() - started)
            mdp.step(states, actions)
    return 1e3 * np.median(seconds)


def replayed(policy, domain, number, episodes=60):
    environment = pyRDDLGym.make(str(domain_path(domain)), str(numbered_instances(domain)[number]))
    agent, returns = policy.agent(domain, number), np.zeros(episodes)
    for episode in range(episodes):
        agent.reset()
        observation, _ = environment.reset(seed=episode)
        for _ in range(environment.horizon):
            observation, reward, *_ = environment.step(agent.sample_action(observation))
            returns[episode] += reward
    return returns


class RebootAnyStopped:
    def actor(self, mdp):
        choices = mdp.structure.actions["reboot"].choices
        first = mdp.structure.state["running"].first_row

        def act(states):
            stopped = ~states.flags[first : first + len(choices)]
            luck = np.random.default_rng(int(states.steps[0])).random(stopped.shape)
            picks = choices[(stopped * luck).argmax(axis=0)] * stopped.any(axis=0)
            return relplan.Actions(picks[None].astype(np.int32))

        return act


def show_scaling(policy):
    print("\n| computers | links | a decision, ms | gain over rebooting any stopped computer |")
    print("|---|---|---|---|")
    for computers in 50, 500, 5000:
        mdp = RelationalMDP(instance_source("sysadmin").draw((computers, 3), 2**32))
        ours, script = (relplan.evaluate(p, mdp, 64).returns for p in (policy, RebootAnyStopped()))
        links, gains = len(mdp.structure.static["CONNECTED"].values), ours - script
        timing = decision_ms(policy, mdp, 1)
        print(
            f"| {computers} | {links} | {timing:.2f} | {gains.mean():.0f} ± {interval(gains):.0f} |"
        )


def shares_of_optimum(mdp, players):
    """Each episode's expected return, from the exact loss of each action taken, over the optimum.

    The mean is that of the returns themselves, without most of their luck.
    """
    table, numbering = tabulate(mdp)
    stages = [*induction(table, mdp.horizon)][::-1]
    optimum = table.start @ stages[0][0]
    for policy, episodes in players:
        actor, states, losses = policy.actor(mdp), mdp.reset(episodes), np.zeros(episodes)
        for values, worths in stages:
            actions, numbers = actor(states), numbering.find(states)
            # A state's rows are NOTHING and then each choice in turn.
            rows = table.first_rows[numbers] + actions.choices[0]
            assert (table.choices[0, rows] == actions.choices[0]).all()
            losses += values[numbers] - worths[rows]
            mdp.step(states, actions)
        yield 1 - losses / optimum


def show_optima(policies, episodes):
    print("\n| instance | at once | thinking 0.01 s |\n|---|---|---|")
    for domain in sorted(OPTIMA.keys() & policies.keys()):
        players = (policies[domain], 2000), (policies[domain].thinking(0.01), episodes)
        for number in OPTIMA[domain]:
            found = shares_of_optimum(relplan.load(domain, number), players)
            cells = (f"{each.mean():.1%} ± {interval(each):.1%}" for each in found)
            print(f"| {domain} {number} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="DOMAIN=RUN")
    parser.add_argument("--episodes", type=int, default=30, help="when thinking")
    options = parser.parse_args()
    runs = dict(run.split("=", 1) for run in options.runs)
    policies = {domain: relplan.load_policy(run) for domain, run in runs.items()}

    print("| instance 10 of | a decision, ms | return | in pyRDDLGym |\n|---|---|---|---|")
    for domain, policy in policies.items():
        mdp = relplan.load(domain, 10)
        ours, theirs = relplan.evaluate(policy, mdp, 1000), replayed(policy, domain, 10)
        returns = (
            f"{ours.mean:.0f} ± {ours.ci95:.0f} | {theirs.mean():.0f} ± {interval(theirs):.0f}"
        )
        print(f"| {domain} | {decision_ms(policy, mdp):.3f} | {returns} |", flush=True)
    if "sysadmin" in policies:
        show_scaling(policies["sysadmin"])
    show_optima(policies, options.episodes)


if __name__ == "__main__":
    main()
