"""SIMP from coarse grids to fine: the steps that come before those on the problem's own grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topogan.errors import InputError
from topogan.mechanics.geometry.pyramid import pyramid
from topogan.mechanics.geometry.resampling import resize_start
from topogan.mechanics.optimize.continuation import Stage
from topogan.mechanics.optimize.engine import Engine, Starts
from topogan.mechanics.problem import Problem

LAYOUT_STEPS, LEVEL_STEPS = 20, 8  # on the coarsest grid, and on each one after it
LEAST_RADIUS = 1.2  # a narrower filter lets chequerboards through
# A step needs only a rough sensitivity, so its solve leaves the void out, and in 3D stops early.
QUICK_SOLVES: dict[str, Any] = {"skip_void": True, "accuracy": 0.05}
_OPTIONS = {"filter": "sensitivity", "move": 0.4, "tolerance": 0.01, **QUICK_SOLVES}


def lay_out(problems: Sequence[Problem], engine: Engine, steps: int) -> list[np.ndarray]:
    """Find each problem's layout, on the grid that it has, from the uniform plate."""
    stages = [_stage(problem, steps, LEAST_RADIUS) for problem in problems]
    return [np.asarray(density) for _, density in engine.advance(stages, [None] * len(stages))]


def run_coarse_levels(
    problems: Sequence[Problem],
    engine: Engine,
    starts: Starts,
    levels: int | str,
    layout_steps: int,
    radius: float,
) -> list[np.ndarray | None]:
    """Return a start on each problem's own grid, where the filter has that `radius`.

    A problem that has no coarser grid is laid out on its own.
    """
    plans, densities = [], list(starts)
    for problem in problems:
        grids = pyramid(problem, levels)[:-1] or [problem]
        steps = [layout_steps or LAYOUT_STEPS] + [LEVEL_STEPS] * (len(grids) - 1)
        radii = [radius * min(max(grid.shape) / max(problem.shape), 0.5) for grid in grids]
        plans.append(list(map(_stage, grids, steps, radii)))
    for level in range(max(map(len, plans), default=0)):
        stages = {index: plan[level] for index, plan in enumerate(plans) if level < len(plan)}
        resized = [resize_start(densities[index], stage.problem) for index, stage in stages.items()]
        advanced = engine.advance(list(stages.values()), resized)
        for index, (_, density) in zip(stages, advanced, strict=True):
            densities[index] = density
    fine = zip(problems, map(resize_start, densities, problems), strict=True)
    return [problem.with_regions(density) for problem, density in fine]


def check_levels(levels: Any) -> None:
    """Raise an `InputError` unless `levels` is "auto" or a number of grids."""
    is_count = isinstance(levels, int | np.integer) and not isinstance(levels, bool)
    if levels != "auto" and not (is_count and levels >= 1):
        raise InputError(f"levels is {levels!r}.\nUse auto, or a number of grids, 1 or more.")


def _stage(problem: Problem, steps: int, radius: float) -> Stage:
    return Stage(problem, steps, {**_OPTIONS, "radius": max(radius, LEAST_RADIUS)})
