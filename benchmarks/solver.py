"""The exact solver against mdpsolver on one navigation task, and its memory as states grow.

Needs `pip install mdpsolver`. Times are process CPU time on one thread, the best of five.
"""

import resource
import time
import tracemalloc
from dataclasses import replace

import mdpsolver
import numpy as np

from relplan.mdp.solvers import value_iteration
from relplan.problems.grid import MOVES, Grid
from relplan.problems.world import Wall, Zone, read_world

TOLERANCE = 1e-6
PEER_SETTINGS = ("mpi", "standard"), ("mpi", "gs"), ("vi", "standard"), ("vi", "gs")


def timed(run):
    started = time.process_time()
    result = run()
    return time.process_time() - started, result


def peer_input(table):
    """Nested lists, with one more state to end in."""
    end, matrix = table.state_count, table.transitions
    odds, targets = (
        [part.tolist() for part in np.split(array, matrix.indptr[1:-1])]
        for array in (matrix.data, matrix.indices)
    )
    for row in np.flatnonzero(table.endings):
        odds[row].append(float(table.endings[row]))
        targets[row].append(end)

    def by_state(rows, last):
        moves = len(MOVES)
        return [rows[at : at + moves] for at in range(0, len(rows), moves)] + [[last] * moves]

    return {
        "rewards": by_state(table.rewards.tolist(), 0.0),
        "tranMatProbs": by_state(odds, [1.0]),
        "tranMatColumns": by_state(targets, [end]),
    }


def compare(world):
    table = Grid(world).table(world.tasks[0])[0]
    exact = value_iteration(table, 1e-12)
    ours, values = min(
        (timed(lambda: value_iteration(table, TOLERANCE)) for _ in range(5)), key=lambda run: run[0]
    )
    print(f"relplan: {ours:.3f} s, error {np.abs(values - exact).max():.0e}, {len(exact)} states")
    given = peer_input(table)
    for algorithm, update in PEER_SETTINGS:
        times = []
        for _ in range(5):
            model = mdpsolver.model()
            model.mdp(discount=table.discount, **given)
            started = time.process_time()
            model.solve(algorithm, TOLERANCE, update, parallel=False)
            times.append(time.process_time() - started)
        error = np.abs(model.getValueVector()[:-1] - exact).max()
        print(
            f"mdpsolver {algorithm}, {update}: {min(times):.3f} s, error {error:.0e}, "
            f"{min(times) / ours:.1f}x"
        )


def memory(name, world, resolution=None):
    """The table's bytes, and the peak of what solving it adds."""
    table = Grid(world, resolution).table(world.tasks[0])[0]
    arrays = (
        *table.links,
        table.first_rows,
        table.rewards,
        table.endings,
        table.choices,
        table.start,
    )
    tracemalloc.start()
    seconds, _ = timed(lambda: value_iteration(table, TOLERANCE))
    total = sum(array.nbytes for array in arrays) + tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # kB on Linux
    print(
        f"{name}: {table.state_count} states, {table.transitions.nnz} transitions, "
        f"{total / 1e6:.1f} MB, {seconds:.2f} s; the process has peaked at {peak / 1e3:.0f} MB"
    )


def enlarged(world, factor):
    return replace(
        world,
        size=tuple(factor * side for side in world.size),
        walls=tuple(Wall(*(round(factor * edge, 1) for edge in wall)) for wall in world.walls),
        zones={name: Zone(*(factor * n for n in zone)) for name, zone in world.zones.items()},
    )


if __name__ == "__main__":
    two_rooms = read_world()
    value_iteration(Grid(two_rooms, 1).table(two_rooms.tasks[0])[0])  # compiles
    memory("two-rooms", two_rooms)
    memory("ten times the area", enlarged(two_rooms, 10**0.5))
    memory("ten times as fine", two_rooms, two_rooms.step / 10**0.5)
    compare(two_rooms)
