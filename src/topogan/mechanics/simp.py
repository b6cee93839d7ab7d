"""SIMP: minimum compliance at a fixed volume, by optimality criteria."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError, require_choice, require_count, require_flag
from topogan.mechanics.cleanup import FAINT, clean_up
from topogan.mechanics.compiled import compiled
from topogan.mechanics.continuation import Stage, crisp_stages, penalised
from topogan.mechanics.design import Design
from topogan.mechanics.filters import ConeFilter
from topogan.mechanics.problem import Problem, checked_density
from topogan.mechanics.resampling import halved, resized
from topogan.mechanics.shortcomings import shortcomings
from topogan.mechanics.solver import solve, solve_skipping_void

# The SIMP that makes reference designs, and that the baselines run.
REFERENCE: dict[str, Any] = {
    "filter": "sensitivity",
    "radius": 2.0,
    "move": 0.2,
    "tolerance": 0.01,
    "steps": 100,
}
FLOOR = 1e-3  # the update multiplies, so an exact zero could never grow back


def optimize(
    problem: Problem,
    *,
    radius: float = 2.0,
    filter: str = "density",
    steps: int = 100,
    start: ArrayLike | Design | None = None,
    move: float = 0.2,
    tolerance: float = 0.01,
    coarse_steps: int = 0,
    skip_void: bool = False,
    crisp: bool = False,
) -> Design:
    """Run SIMP for `steps` steps, or until no element changes by `tolerance`.

    `filter` is "density" or "sensitivity". `start` is a warm start; the default is uniform.
    `coarse_steps` come first, at half the resolution, and are not part of the history.
    `skip_void` leaves empty space out of the solves: faster, and within 0.01% in compliance.
    `crisp` spends the last steps, at most 40, on making the design black and white.
    """
    design = run_simp(
        problem,
        start=start,
        steps=steps,
        coarse_steps=coarse_steps,
        crisp=crisp,
        filter=filter,
        radius=radius,
        move=move,
        tolerance=tolerance,
        skip_void=skip_void,
    )
    return design.noting(warnings=(*shortcomings(design, crisp=crisp), *design.warnings))


def run_simp(
    problem: Problem,
    *,
    steps: int,
    start: ArrayLike | Design | None = None,
    coarse_steps: int = 0,
    crisp: bool = False,
    **options: Any,
) -> Design:
    """`optimize` without the solve that looks for shortcomings. `options` go to `iterate`."""
    require_count("steps", steps)
    require_count("coarse_steps", coarse_steps)
    require_flag("crisp", crisp)
    _require_sound(**options)
    if start is not None:
        given = start.density if isinstance(start, Design) else start
        start = checked_density(problem, given, "start")

    coarse = halved(problem) if coarse_steps else None
    if coarse:
        rough = run_simp(
            penalised(coarse, 3) if crisp else coarse,
            start=None if start is None else resized(start, coarse.shape),
            steps=coarse_steps,
            **{**options, "radius": coarse_radius(options["radius"])},
        )
        start = with_regions(problem, resized(rough.density, problem.shape))

    whole, history = Stage(problem, steps, options), []
    for stage in crisp_stages(whole, laid_out=bool(coarse)) if crisp else [whole]:
        progress = iterate(stage.problem, start, **stage.options)
        for compliance, start in islice(progress, stage.steps):  # noqa: B007
            history.append(compliance)
    density, faults = _uniform(problem) if start is None else start, list[str]()
    if crisp:
        density, faults = clean_up(problem, density, faint=density > FAINT)
    return Design(problem, density, history=tuple(history), warnings=tuple(faults))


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
    smooth = cone if filter == "density" else np.asarray
    free = ~(problem.solid | problem.empty)
    # The physical volume is linear in the variables: their cost, and what solid regions take.
    cost = cone.adjoint(free * 1.0) if filter == "density" else free * 1.0
    budget = problem.volume_fraction * free.size - problem.solid.sum() - cost[problem.solid].sum()

    if start is None:
        variables, density = _uniform(problem), _uniform(problem)
    else:
        variables = with_regions(problem, np.maximum(start, FLOOR))
        density = with_regions(problem, smooth(variables))
    while True:
        solution = (solve_skipping_void if skip_void else solve)(problem, density)
        benefit = solution.sensitivity / -solution.compliance
        if filter == "density":
            benefit = cone.adjoint(benefit * free)
        else:
            benefit = cone(variables * benefit) / np.maximum(variables, FLOOR)
        old = variables[free]
        variables[free] = new = _update(old, benefit[free], cost[free], budget, float(move))
        density = with_regions(problem, smooth(variables))
        yield solution.compliance, density
        # A step that only the move limit kept small is no sign of having settled.
        if np.abs(new - old).max(initial=0) < min(tolerance, 0.99 * move):
            return


def coarse_radius(radius: float) -> float:
    """The radius at half the resolution; under 1.3 a filter lets chequerboards through."""
    return max(radius / 2, 1.3)


def with_regions(problem: Problem, density: np.ndarray) -> np.ndarray:
    """A copy within 0 to 1, with the solid and empty regions put in."""
    density = np.minimum(density, 1.0)
    density[problem.solid] = 1.0
    density[problem.empty] = 0.0
    return density


def _require_sound(filter: str, radius: float, move: float, tolerance: float, **_: Any) -> None:
    require_choice("filter", filter, ("density", "sensitivity"))
    if isinstance(move, str) or not 0 < move <= 1:
        raise InputError(f"move is {move!r}.\nUse a number between 0 and 1, say 0.2.")
    if isinstance(tolerance, str) or not tolerance >= 0:
        raise InputError(f"tolerance is {tolerance!r}.\nUse a number, 0 or more, say 0.01.")
    if isinstance(radius, str) or not 0 < radius < np.inf:
        raise InputError(f"radius is {radius!r}.\nUse a positive number of elements, say 2.")


def _uniform(problem: Problem) -> np.ndarray:
    free = 1 - problem.solid.mean() - problem.empty.mean()
    level = (problem.volume_fraction - problem.solid.mean()) / free if free > 0 else 0.0
    return with_regions(problem, np.full(problem.shape, level))


@compiled
def _update(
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
