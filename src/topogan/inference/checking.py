"""Whether a drawn design is about as stiff as it could be."""

import math
import time
from collections.abc import Sequence

from topogan.errors import InputError
from topogan.mechanics.design import Check, Design
from topogan.mechanics.geometry.resampling import halve_grid
from topogan.mechanics.optimize.continuation import FINAL_RADIUS, NARROW_RADIUS, with_min_penalty
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine
from topogan.mechanics.optimize.simp import REFERENCE, refine, run_many
from topogan.mechanics.postprocess.shortcomings import walled_off
from topogan.mechanics.problem import Problem, replace_unchecked

FAR_SOFTER = 1.25
SHORTEST_HALVED = {2: 24, 3: 12}  # elements; on fewer, rounding a side would change the problem


def checks(designs: Sequence[Design], engine: Engine = ONE_BY_ONE) -> list[Check]:
    """Designs for the very same problem share one run of SIMP, and its cost."""
    if any(design.problem.needs_mma for design in designs):
        raise InputError(
            "check compares with coarse SIMP, which takes only plain compliance.\n"
            "Leave it out, and compare design.objective with that of optimize."
        )
    began = time.perf_counter()
    delivered = engine.delivered(designs)
    problems = {id(design.problem): design.problem for design in designs}
    reached = coarse_simp_compliances(list(problems.values()), engine)
    by_problem = dict(zip(problems, reached, strict=True))
    simp = [by_problem[id(design.problem)] for design in designs]
    seconds = (time.perf_counter() - began) / len(designs)
    return [Check(*pair, seconds) for pair in zip(delivered, simp, strict=True)]


def checked(design: Design, check: Check, unfamiliar: Sequence[str]) -> Design:
    """The design with its check. `unfamiliar` is said only if the design does turn out soft."""
    drawn, simp, _ = check
    if drawn <= FAR_SOFTER * simp or walled_off(design.problem):
        return design.noting(check=check)
    remedy = "Use optimize with crisp=true." if design.history else "Try polish=10."
    warning = (
        f"The design's compliance is {drawn:.4g}, where a few coarse SIMP steps reach {simp:.4g}: "
        f"it is {drawn / simp:.3g} times as soft. {remedy}"
    )
    return design.noting(check=check, warnings=(warning, *unfamiliar, *design.warnings))


def coarse_simp_compliances(problems: Sequence[Problem], engine: Engine) -> list[float]:
    """An estimate of what SIMP ends on, for the price of about ten solves."""
    fine = [with_min_penalty(problem, 3) for problem in problems]
    coarse = [(min(p.shape) >= SHORTEST_HALVED[p.dimensions] and halve_grid(p)) or p for p in fine]
    # A coarse solid of the true size is too stiff under a point load to be a fair mark.
    coarse = [
        replace_unchecked(c, element_size=p.element_size) for c, p in zip(coarse, fine, strict=True)
    ]
    # The narrowest filter and the last few steps win back the members that are too thin for it.
    stages = ((coarse, 12, NARROW_RADIUS), (coarse, 8, FINAL_RADIUS), (fine, 4, FINAL_RADIUS))
    designs, least = list[Design](), [math.inf] * len(problems)
    for grids, steps, radius in stages:
        options = {**REFERENCE, "steps": steps, "radius": radius, "move": 0.3, "skip_void": True}
        starts = [refine(d.density, grid) for d, grid in zip(designs, grids, strict=False)]
        designs = run_many(grids, engine, starts=starts or None, **options)
        least = [min(low, *design.history) for low, design in zip(least, designs, strict=True)]
    return least
