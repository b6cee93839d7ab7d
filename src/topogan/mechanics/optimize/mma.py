"""The method of moving asymptotes (MMA; Svanberg, 1987), for variables from 0 to 1."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize

from topogan.mechanics.compiled import compiled

FIRST_GAP, LEAST_GAP, MOST_GAP = 0.2, 0.01, 3.0  # between a variable and its asymptotes
WIDEN, NARROW = 1.2, 0.7  # the gap of a variable that keeps its direction, and of one that turns
MAX_MULTIPLIER = 100  # a constraint that would cost more is missed by as little as that allows


class MovingAsymptotes:
    """MMA's state from step to step. Its subproblem is solved in the dual."""

    def __init__(self, count: int) -> None:
        self._gap, self._change = np.full(count, FIRST_GAP), np.zeros(count)
        self._multipliers: np.ndarray | None = None

    def step(
        self,
        variables: np.ndarray,
        constraints: np.ndarray,
        gradients: np.ndarray,
        move: float,
        curvatures: ArrayLike = 0.0,
    ) -> np.ndarray:
        """Return the new variables.

        Args:
            variables: `(count,)`.
            constraints: Their values, each to be at most 0.
            gradients: `(1 + constraints, count)`: the objective's, and then the constraints'.
            move: The most that a variable may change.
            curvatures: For each row of `gradients`, a curvature to add to its approximation at
                every variable, relative to the row's mean size.
        """
        # With gradients of one size, no unit matters and the multipliers are near 1.
        sizes = np.abs(gradients).mean(axis=1).clip(min=1e-300)
        gradients = gradients / sizes[:, None]
        excess = (constraints / sizes[1:] / len(variables)).clip(-1, 1)
        floor = 1e-3 * np.abs(gradients) + 1e-9 + np.reshape(curvatures, (-1, 1))
        rising, falling = gradients.clip(min=0) + floor, floor - gradients.clip(max=0)
        reach = np.minimum(0.9 * self._gap, move)
        bounds = np.maximum(-reach, -variables), np.minimum(reach, 1 - variables)
        change = np.empty(len(variables))

        def negative_dual(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
            weights = np.append(1.0, multipliers)
            rises = _minimize_lagrangian(weights, rising, falling, self._gap, *bounds, change)
            return -(weights @ rises + multipliers @ excess), -(rises[1:] + excess)

        multipliers = np.ones(len(excess)) if self._multipliers is None else self._multipliers
        if len(excess) == 1:  # the usual case, in half the time
            multipliers = np.array([_root(lambda m: negative_dual(np.array([m]))[1][0])])
        elif len(excess):
            limits, options = [(0, MAX_MULTIPLIER)] * len(excess), {"gtol": 1e-4, "ftol": 0}
            found = minimize(negative_dual, multipliers, jac=True, bounds=limits, options=options)
            self._multipliers = multipliers = found.x
        negative_dual(multipliers)
        turned = change * self._change < 0
        self._gap = (self._gap * np.where(turned, NARROW, WIDEN)).clip(LEAST_GAP, MOST_GAP)
        self._change = change
        return variables + change


def _root(slope: Callable[[float], float]) -> float:
    """The multiplier at which the rising `slope` is 0, or the bound that comes nearest."""
    if slope(0) >= 0:
        return 0.0
    low, high = (0, 2) if slope(2) >= 0 else (2, MAX_MULTIPLIER)  # it is usually near 1
    return brentq(slope, low, high, rtol=1e-4) if slope(high) >= 0 else high


@compiled
def _minimize_lagrangian(
    weights: np.ndarray,
    rising: np.ndarray,
    falling: np.ndarray,
    gap: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    change: np.ndarray,
) -> np.ndarray:
    """Fill in the best `change`, and return each approximation's rise, as a mean over variables."""
    up, down = np.zeros(len(gap)), np.zeros(len(gap))
    for row, weight in enumerate(weights):
        for index in range(len(gap)):
            up[index] += weight * rising[row, index]
            down[index] += weight * falling[row, index]
    for index in range(len(gap)):
        ratio = np.sqrt(up[index] / down[index])
        step = min(max(gap[index] * (1 - ratio) / (1 + ratio), least[index]), most[index])
        change[index] = step
        up[index] = step * gap[index] / (gap[index] - step)
        down[index] = step * gap[index] / (gap[index] + step)
    rises = np.zeros(len(weights))
    for row in range(len(weights)):
        total = 0.0
        for index in range(len(gap)):
            total += rising[row, index] * up[index] - falling[row, index] * down[index]
        rises[row] = total / len(gap)
    return rises
