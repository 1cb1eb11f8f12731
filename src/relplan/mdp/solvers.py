"""Exact solvers on a table. A policy is [states], the row that each state takes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import eye_array
from scipy.sparse.linalg import LinearOperator, bicgstab, spsolve

from relplan.diagnostics import RelplanError
from relplan.kernels.cache import kernel
from relplan.mdp.interface import Floats
from relplan.mdp.table import Rows, Table

TOLERANCE = 1e-8

_MAX_FACTORED = 2000  # states; the factors of a larger chain may fill memory
_FEW = 8  # one state in this many


def value_iteration(
    table: Table, tolerance: float = TOLERANCE, guess: Floats | None = None
) -> Floats:
    """[states] optimal discounted values, each within `tolerance` (relative, for those above 1)."""
    low, high = value_range(table)
    values = np.full(table.state_count, low) if guess is None else guess.copy()
    _sweep(table.first_rows, *table.links, table.rewards, table.discount, tolerance, values)
    return np.clip(values, low, high)


def evaluate_policy(
    table: Table, policy: Rows, tolerance: float = TOLERANCE, guess: Floats | None = None
) -> Floats:
    """[states] the policy's discounted values."""
    chain = table.keeping(policy)
    # Sweeps are slow round loops, but they certify whatever a faster method finds.
    if chain.dense:
        guess = _krylov(chain.transitions, chain.discount, chain.rewards)
    elif chain.state_count <= _MAX_FACTORED and chain.discount < 1:
        system = eye_array(chain.state_count, format="csr") - chain.discount * chain.transitions
        guess = spsolve(system, chain.rewards)
    return value_iteration(chain, tolerance, guess)


def policy_iteration(table: Table, tolerance: float = TOLERANCE) -> tuple[Floats, Rows]:
    """Optimal discounted values and a policy that has them."""
    policy, values = table.best_rows(table.rewards), None
    while True:
        values = evaluate_policy(table, policy, tolerance, values)
        action_values = table.action_values(values)
        greedy = table.best_rows(action_values)
        # A change within the evaluation's error could cycle for ever.
        margin = 2 * tolerance * max(1.0, np.abs(values).max())
        better = action_values[greedy] > action_values[policy] + margin
        if not better.any():
            return values, policy
        policy = np.where(better, greedy, policy)


def optimal_values(table: Table) -> Floats:
    """[states] by whichever iteration suits the table."""
    return policy_iteration(table)[0] if table.dense else value_iteration(table)


def induction(table: Table, horizon: int) -> Iterator[tuple[Floats, Floats]]:
    """Values [states] and action values [rows] with 1, 2, ... steps to go.

    It stops before the horizon once more steps change nothing.
    """
    values = np.zeros(table.state_count)
    for _ in range(horizon):
        action_values = table.action_values(values)
        values, previous = table.best(action_values), values
        yield values, action_values
        if np.array_equal(values, previous):
            return


def finite_horizon_value(table: Table, horizon: int) -> float:
    """The best expected return of `horizon` steps from the start."""
    value = 0.0
    for values, _ in induction(table, horizon):
        value = float(table.start @ values)
    return value


def occupancy(table: Table, policy: Rows, start: Floats, cutoff: float = 1e-9) -> Floats:
    """[states] expected discounted visits. Probability below `cutoff` is not followed further."""
    if table.dense:
        visits = _krylov(table.transitions[policy].T, table.discount, start)
        if visits is not None:
            return np.maximum(visits, 0)
    return _push(policy, *table.links, table.discount, start.copy(), cutoff)


def value_range(table: Table) -> tuple[float, float]:
    """Bounds on all optimal values: what a row would earn if it could be repeated to the end."""
    if not 0 <= table.discount < 1:
        raise RelplanError(f"an endless horizon needs a discount below 1, not {table.discount}")
    repeated = table.rewards / (1 - table.discount * (1 - table.endings))
    if not np.isfinite(repeated).all():
        raise RelplanError("some rewards are not finite numbers")
    return float(table.best(repeated).min()), float(repeated.max())


def _krylov(matrix: LinearOperator, discount: float, constant: Floats) -> Floats | None:
    """The x with x = constant + discount * matrix @ x, unless the method breaks down."""
    system = LinearOperator(matrix.shape, lambda x: x - discount * (matrix @ x), dtype=float)
    solution, failed = bicgstab(system, constant, np.ones(len(constant)), rtol=1e-10, maxiter=200)
    return None if failed else solution


@kernel
def _sweep(
    first_rows: Rows,
    offsets: NDArray[np.uint32],
    targets: NDArray[np.uint32],
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    tolerance: float,
    values: Floats,
) -> None:
    """Gauss-Seidel in place, up and down by turns, so that values spread fast in each direction.

    A pocket that cannot be left settles slowly. So where a full sweep leaves few states unsettled,
    they get as much work again to themselves. Only a full sweep can end the iteration.
    """
    count = len(values)
    unsettled = np.empty(count, np.int64)
    # Rounding keeps a change from falling below about 1e-15.
    slack = max(tolerance * (1 - discount), 1e-14)

    def back_up(state: int) -> float:
        best = -np.inf
        for row in range(first_rows[state], first_rows[state + 1]):
            following = 0.0
            for link in range(offsets[row], offsets[row + 1]):
                following += probabilities[link] * values[targets[link]]
            best = max(best, rewards[row] + discount * following)
        change: float = abs(best - values[state])
        values[state] = best
        return change

    upward, scale = True, 1.0
    while True:
        waiting, allowed = 0, scale * slack
        largest, scale = 0.0, 1.0
        for place in range(count):
            state = place if upward else count - 1 - place
            change = discount * back_up(state)
            largest, scale = max(largest, change), max(scale, abs(values[state]))
            if change > allowed:
                unsettled[waiting] = state
                waiting += 1
        if largest <= scale * slack:
            return
        if 0 < waiting * _FEW <= count:
            for place in range(count):
                back_up(unsettled[place % waiting])
        upward = not upward


@kernel
def _push(
    policy: Rows,
    offsets: NDArray[np.uint32],
    targets: NDArray[np.uint32],
    probabilities: Floats,
    discount: float,
    waiting: Floats,
    cutoff: float,
) -> Floats:
    """Pass `waiting` probability on, state by state. The cost follows the states visited."""
    count = len(waiting)
    visits = np.zeros(count)
    # A state is in the ring exactly while more than `cutoff` waits in it.
    ring = np.empty(count + 1, np.uint32)
    head, tail = 0, 0
    for state in range(count):
        if waiting[state] > cutoff:
            ring[tail] = state
            tail += 1
    while head != tail:
        state = ring[head]
        head = head + 1 if head < count else 0
        mass, waiting[state] = waiting[state], 0.0
        visits[state] += mass
        mass *= discount
        row = policy[state]
        for link in range(offsets[row], offsets[row + 1]):
            target = targets[link]
            before = waiting[target]
            after = before + mass * probabilities[link]
            waiting[target] = after
            if before <= cutoff < after:
                ring[tail] = target
                tail = tail + 1 if tail < count else 0
    return visits
