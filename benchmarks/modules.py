"""Modules against uniform grids, one shared module, a module a task, and the optimum.

Prints the tables of docs/modules.md. Every return is of 500 runs in the continuous world.
"""

import argparse
import time
from collections import defaultdict

import numpy as np

from relplan.diagnostics import RelplanError, Source
from relplan.mdp.rollouts import measure
from relplan.modsel.aggregation import aggregate
from relplan.modsel.families import WorldTasks, cell_policy
from relplan.modsel.method import Module
from relplan.modsel.organization import METHODS
from relplan.modsel.partition import Cut, Partition
from relplan.problems.world import bundled_worlds, parse_world, read_world

EPISODES = 500
DEFAULT = "3 modules of 48"
# Method, modules, cells and cap.
SETUPS = {
    DEFAULT: ("default", 3, 48, None),
    "3 modules of 48, cap 2": ("default", 3, 48, 2),
    "one shared module of 48": ("default", 1, 48, None),
    "one shared module of 144": ("default", 1, 144, None),
    "a module of 48 a task": ("default", 6, 48, 1),
    "3 modules of 12": ("default", 3, 12, None),
    "one shared module of 36": ("default", 1, 36, None),
    "paper, 3 modules of 48": ("paper", 3, 48, None),
}
GRID_SIDES = 7, 10, 12, 17, 20


def random_world(seed):
    """Eight straight walls, some of them thin, and a tour of six zones."""
    rng = np.random.default_rng([seed, 2])
    while True:
        walls = []
        for _ in range(8):
            sides = rng.permutation([rng.uniform(2, 6), rng.choice([0.02, 0.2, 0.6])])
            corner = rng.uniform(0, 10 - sides)
            walls.append(np.round([*corner, *(corner + sides)], 2).tolist())
        tasks = ", ".join(f"{{ start = {zone}, goal = {(zone + 1) % 6} }}" for zone in range(6))
        lines = ["size = [10, 10]", f"walls = {walls}", f"tasks = [{tasks}]", "[zones]"]
        for zone, at in enumerate(rng.uniform(0.5, 9.5, (6, 2)).round(1).tolist()):
            lines.append(f"{zone} = {{ at = {at}, radius = 0.5 }}")
        try:
            return Trial(parse_world(Source(f"random-{seed}", "\n".join(lines))))
        except RelplanError:
            continue


class Trial:
    """A world's own tasks, then as many unseen ones between its zones."""

    def __init__(self, world):
        self.count = len(world.tasks)
        own = [(trip.start, trip.goal) for trip in world.tasks]
        zones = list(world.zones)
        others = [(start, goal) for start in zones for goal in zones if start != goal]
        others = [pair for pair in others if pair not in own]
        picks = np.random.default_rng(0).permutation(len(others))[: self.count]
        self.family = WorldTasks(
            world.with_tasks(own + [others[i] for i in picks]), None, EPISODES, 0
        )
        self.seen, self.unseen = self.family.tasks[: self.count], self.family.tasks[self.count :]
        started = time.process_time()
        for task in self.seen:
            _ = task.stake
        self.solving = time.process_time() - started
        blank = Partition(), np.zeros(1, np.int32)
        self.optima = np.array(
            [self.family.score(i, *blank).optimum for i in range(2 * self.count)]
        )

    def score(self, plans):
        """Return over the optimum, and the least success, for seen tasks and for unseen ones."""
        runs = [
            measure(cell_policy(self.family, index, *plan), self.family.mdps[index], EPISODES)
            for index, plan in enumerate(plans)
        ]
        means, solved = np.array([[run.mean, run.solved] for run in runs]).T
        halves = [slice(at, at + self.count) for at in range(0, len(plans), self.count)]
        return [
            (means[half].sum() / self.optima[half].sum(), solved[half].min()) for half in halves
        ]

    def learn(self, method, count, cells, cap, seed, routing=True):
        started = time.process_time()
        learner = METHODS[method](cells, np.random.default_rng(seed))
        rounds = list(learner.organize(self.seen, count, cap))
        seconds = self.solving + time.process_time() - started
        modules = rounds[-1].kernels
        routes = [
            (own, modules[own].plans[task])
            for task, own in zip(self.seen, rounds[-1].assignment, strict=True)
        ]
        routes += [learner.route(modules, task) for task in self.unseen if routing]
        rises = (np.diff([each.distortion for each in rounds]) > 0).sum()
        return (
            self.score([(modules[own].partition, plan.actions) for own, plan in routes]),
            seconds,
            rises,
        )

    def uniform(self, side):
        """Scores with the aggregate MDP's actions, and with the default method's."""
        width, height = self.family.grid.world.size
        columns = [Cut(i - 1, 0, width * i / side) for i in range(1, side)]
        partition = Partition(tuple(columns))
        for column in range(side):
            for j in range(1, side):
                cell = column if j == 1 else len(partition) - 1
                partition = partition.split(Cut(cell, 1, height * j / side))
        # A cut must lie on a line of the fine grid.
        lines = self.family.grid.xs, self.family.grid.ys
        partition = Partition(
            tuple(
                Cut(cell, axis, lines[axis][np.abs(lines[axis] - at).argmin()])
                for cell, axis, at in partition.cuts
            )
        )
        learner = METHODS["default"](len(partition), np.random.default_rng(0))
        plain, improved = [], []
        for task in self.family.tasks:
            coarse = aggregate(task.table, partition.locate(task.features), len(partition))
            plain.append((partition, coarse.solution[1]))
            improved.append((partition, learner.route([Module(partition)], task)[1].actions))
        return self.score(plain), self.score(improved)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="for the table of targets")
    parser.add_argument("--other-seeds", type=int, default=2, help="for the comparison")
    options = parser.parse_args()
    Trial(read_world()).learn("default", 2, 4, None, 0)  # compiles

    worlds = [*sorted(bundled_worlds(), key=lambda name: "two" not in name), "random"]
    scores, optima = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    print("| world | return: mean | least | least success | seconds: mean | most | rises |")
    print("|---|---|---|---|---|---|---|")
    for world in worlds:
        runs = []
        for seed in range(options.seeds):
            if world == "random":
                trial = random_world(seed)
            elif seed == 0:
                trial = Trial(read_world(world))
            compared = seed < options.other_seeds
            score, seconds, rises = trial.learn(*SETUPS[DEFAULT], seed, routing=compared)
            runs.append((*score[0], seconds, rises))
            if not compared:
                continue
            optima[world].append(trial.optima.reshape(2, -1).mean(axis=1))
            scores[DEFAULT][world].append(score)
            for name, setup in list(SETUPS.items())[1:]:
                scores[name][world].append(trial.learn(*setup, seed)[0])
            for side in GRID_SIDES if seed == 0 or world == "random" else ():
                plain, improved = trial.uniform(side)
                scores[f"grid of {side**2}, aggregate actions"][world].append(plain)
                scores[f"grid of {side**2}, improved actions"][world].append(improved)
        ratios, successes, seconds, rises = np.array(runs).T
        print(
            f"| {world} | {ratios.mean():.3f} | {ratios.min():.3f} | {successes.min():.3f} "
            f"| {seconds.mean():.1f} | {seconds.max():.1f} | {rises.sum():.0f} |",
            flush=True,
        )

    print("\n| seen / unseen |", " | ".join(worlds), "|\n|---|" + "---|" * len(worlds))
    rows = {"the optimum's own return": [np.mean(optima[world], axis=0) for world in worlds]}
    for name, by_world in scores.items():
        rows[name] = [np.mean(by_world[world], axis=0)[:, 0] for world in worlds]
    for name, means in rows.items():
        print(f"| {name} |", " | ".join(f"{seen:.3f} / {new:.3f}" for seen, new in means), "|")


if __name__ == "__main__":
    main()
