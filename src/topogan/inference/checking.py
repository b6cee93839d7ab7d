"""Whether a drawn design is about as stiff as it could be."""

import time
from collections.abc import Sequence

from topogan.mechanics.continuation import NARROW, NARROWEST, penalised
from topogan.mechanics.delivery import without_void
from topogan.mechanics.design import Check, Design
from topogan.mechanics.problem import Problem
from topogan.mechanics.resampling import halved
from topogan.mechanics.simp import REFERENCE, run_simp

FAR_SOFTER = 1.2
SHORTEST_HALVED = 24  # on fewer elements, rounding a side would change the problem


def checked(design: Design, unfamiliar: Sequence[str]) -> Design:
    """The design with its `check`. `unfamiliar` is said only if the design does turn out soft."""
    began = time.perf_counter()
    own, simp = design.delivered_compliance, coarse_simp_compliance(design.problem)
    check = Check(own, simp, time.perf_counter() - began)
    if own <= FAR_SOFTER * simp:
        return design.noting(check=check)
    remedy = "Use optimize with crisp=true." if design.history else "Try polish=10."
    warning = (
        f"The design's compliance is {own:.4g}, where a few coarse SIMP steps reach {simp:.4g}: "
        f"it is {own / simp:.3g} times as soft. {remedy}"
    )
    return design.noting(check=check, warnings=(warning, *unfamiliar, *design.warnings))


def coarse_simp_compliance(problem: Problem) -> float:
    """An estimate of what SIMP ends on, for the price of about five solves."""
    if min(problem.shape) >= SHORTEST_HALVED:
        problem = halved(problem) or problem
    problem, design = penalised(without_void(problem), 3), None
    # The second radius wins back the thin members that the coarser grid would cost.
    for steps, radius in ((12, NARROW), (8, NARROWEST)):
        options = {**REFERENCE, "steps": steps, "radius": radius, "move": 0.3}
        design = run_simp(problem, start=design, skip_void=True, **options)
    assert design is not None
    return min(design.history)
