"""A minimum length scale: robust SIMP, and then a round brush over each member."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topogan.mechanics.design import Design
from topogan.mechanics.geometry.resampling import halve_grid, resize, resize_start
from topogan.mechanics.optimize.continuation import NARROW_RADIUS, with_min_penalty
from topogan.mechanics.optimize.engine import Engine, Starts
from topogan.mechanics.optimize.robust import STAGES, RobustSimp, filter_radius, run_robust
from topogan.mechanics.postprocess.cleanup import VOLUME_TOLERANCE, clean_up
from topogan.mechanics.postprocess.shortcomings import too_thin
from topogan.mechanics.postprocess.thickening import Brush, thicken
from topogan.mechanics.problem import Problem

MAX_PAD_SHARE = 2 / 3  # of the free budget: if pads take more, the members starve


def with_member_size(
    problems: Sequence[Problem],
    engine: Engine,
    starts: Starts,
    size: float,
    steps: int,
    coarse_steps: int,
    radius: float,
    laid_out: bool = False,
    **options: Any,
) -> list[Design]:
    """Return a black-and-white design for each problem, with no member thinner than `size`.

    The first stages lay the design out. Coarse steps take their place, and so do starts that are
    `laid_out`.
    """
    brushes = [Brush(problem, size) for problem in problems]
    seated = [with_min_penalty(brush.seated(), 3) for brush in brushes]
    radii = [max(filter_radius(brush.width), radius) for brush in brushes]
    if coarse_steps:
        coarse = []
        for problem, start, fine_radius in zip(seated, starts, radii, strict=True):
            half = halve_grid(problem) or problem
            half_radius = max(fine_radius * half.width / problem.width, NARROW_RADIUS)
            coarse.append(RobustSimp(half, resize_start(start, half), half_radius))
        run_robust(coarse, engine, STAGES[:3], coarse_steps, **options)
        starts = [resize(run.variables, p.shape) for run, p in zip(coarse, seated, strict=True)]
    runs = [RobustSimp(*row) for row in zip(seated, starts, radii, strict=True)]
    run_robust(runs, engine, STAGES[2:] if coarse_steps or laid_out else STAGES, steps, **options)
    return engine.each(lambda pair: _finish(*pair), list(zip(brushes, runs, strict=True)))


def _finish(brush: Brush, run: RobustSimp) -> Design:
    score = np.where(run.problem.solid, 1.0, run.filtered)
    density, _ = clean_up(run.problem, score)
    density, faults = thicken(brush, run.problem, score, density >= 0.5)
    design = Design(brush.problem, density, history=tuple(run.history))
    faults += too_thin(design, brush.size)
    if density.mean() > (1 + VOLUME_TOLERANCE) * run.problem.volume_fraction:
        faults.append(
            f"Members of {brush.size:g} need more than the budget. Raise it, or lower member_size."
        )
    given, seated = brush.problem.solid.mean(), run.problem.solid.mean()
    if (taken := (seated - given) / max(run.problem.volume_fraction - given, 1e-9)) > MAX_PAD_SHARE:
        faults.append(
            f"Widening the solid regions and the loaded places took {taken:.0%} of the free "
            "budget, which leaves little for members. Lower member_size or raise the budget."
        )
    return design.noting(warnings=tuple(faults))
