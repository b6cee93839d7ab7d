"""SIMP's steps for one problem, by optimality criteria."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from topogan.mechanics.compiled import compiled
from topogan.mechanics.fem.solver import RTOL_SIMP, solve_to
from topogan.mechanics.geometry.mirroring import symmetric
from topogan.mechanics.optimize.filters import ConeFilter
from topogan.mechanics.problem import Problem

FLOOR = 1e-3  # the update multiplies, so an exact zero could never grow back


def iterate(
    problem: Problem,
    start: np.ndarray | None,
    *,
    filter: str,
    radius: float,
    move: float,
    tolerance: float,
    skip_void: bool = False,
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the compliance before each step and the density after it, until it settles."""
    cone = ConeFilter(problem.shape, radius)
    free, mirrored = ~(problem.solid | problem.empty), partial(symmetric, mirror=problem.mirror)

    def physical(variables: np.ndarray) -> np.ndarray:
        return with_regions(
            problem, mirrored(cone(variables)) if filter == "density" else variables
        )

    # The physical volume is linear in the variables: their cost, and what solid regions take.
    cost = mirrored(cone.adjoint(free * 1.0)) if filter == "density" else free * 1.0
    budget = problem.volume_fraction * free.size - problem.solid.sum() - cost[problem.solid].sum()

    if start is None:
        variables, density = uniform(problem), uniform(problem)
    else:
        variables = with_regions(problem, np.maximum(mirrored(start), FLOOR))
        density = physical(variables)
    state = None
    while True:
        solution = solve_to(RTOL_SIMP, problem, density, state, skip_void=skip_void)
        state = solution.state
        benefit = solution.sensitivity / -solution.compliance
        if filter == "density":
            benefit = cone.adjoint(benefit * free)
        else:
            benefit = cone(variables * benefit) / np.maximum(variables, FLOOR)
        old = variables[free]
        new = updated(old, mirrored(benefit)[free], cost[free], budget, float(move))
        variables[free] = new
        density = physical(variables)
        yield solution.compliance, density
        # A step that only the move limit kept small is no sign of having settled.
        if np.abs(new - old).max(initial=0) < min(tolerance, 0.99 * move):
            return


def with_regions(problem: Problem, density: np.ndarray) -> np.ndarray:
    """A copy within 0 to 1, with the solid and empty regions put in."""
    density = np.minimum(density, 1.0)
    density[problem.solid] = 1.0
    density[problem.empty] = 0.0
    return density


def uniform(problem: Problem) -> np.ndarray:
    free = 1 - problem.solid.mean() - problem.empty.mean()
    level = (problem.volume_fraction - problem.solid.mean()) / free if free > 0 else 0.0
    return with_regions(problem, np.full(problem.shape, level))


@compiled
def updated(
    variables: np.ndarray, benefit: np.ndarray, cost: np.ndarray, budget: float, move: float
) -> np.ndarray:
    """Scale each variable by the root of its benefit for its cost, and all to meet the budget."""
    # The tiny addend lets unstrained material take up a budget that nothing else can.
    wish = variables * np.sqrt(benefit / cost) + 1e-25
    lower, upper = np.maximum(variables - move, 0.0), np.minimum(variables + move, 1.0)
    low, high = 1e-10, 1e26
    for _ in range(40):
        scale, volume = np.sqrt(low * high), 0.0
        for index in range(len(wish)):
            volume += cost[index] * min(max(scale * wish[index], lower[index]), upper[index])
        if volume > budget:
            high = scale
        else:
            low = scale
    return np.minimum(np.maximum(low * wish, lower), upper)
