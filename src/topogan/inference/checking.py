"""Whether a drawn design is about as stiff as it could be."""

import math
import time
from collections.abc import Sequence

from topogan.mechanics.continuation import NARROW, NARROWEST, penalised
from topogan.mechanics.design import Check, Design
from topogan.mechanics.problem import Problem
from topogan.mechanics.resampling import halved, resized
from topogan.mechanics.shortcomings import walled_off
from topogan.mechanics.simp import REFERENCE, run_simp, with_regions

FAR_SOFTER = 1.25
SHORTEST_HALVED = 24  # on fewer elements, rounding a side would change the problem


def checked(design: Design, unfamiliar: Sequence[str]) -> Design:
    """The design with its `check`. `unfamiliar` is said only if the design does turn out soft."""
    began = time.perf_counter()
    own, simp = design.delivered_compliance, coarse_simp_compliance(design.problem)
    check = Check(own, simp, time.perf_counter() - began)
    if own <= FAR_SOFTER * simp or walled_off(design.problem):
        return design.noting(check=check)
    remedy = "Use optimize with crisp=true." if design.history else "Try polish=10."
    warning = (
        f"The design's compliance is {own:.4g}, where a few coarse SIMP steps reach {simp:.4g}: "
        f"it is {own / simp:.3g} times as soft. {remedy}"
    )
    return design.noting(check=check, warnings=(warning, *unfamiliar, *design.warnings))


def coarse_simp_compliance(problem: Problem) -> float:
    """An estimate of what SIMP ends on, for the price of about ten solves."""
    problem = penalised(problem, 3)
    coarse = (min(problem.shape) >= SHORTEST_HALVED and halved(problem)) or problem
    # The narrowest filter and the last few steps win back the members that are too thin for it.
    stages = ((coarse, 12, NARROW), (coarse, 8, NARROWEST), (problem, 4, NARROWEST))
    start, least = None, math.inf
    for grid, steps, radius in stages:
        options = {**REFERENCE, "steps": steps, "radius": radius, "move": 0.3, "skip_void": True}
        start = None if start is None else with_regions(grid, resized(start, grid.shape))
        design = run_simp(grid, start=start, **options)
        start, least = design.density, min(least, *design.history)
    return least
