"""How a single design is scored: its compliance error, and checks of its soundness."""

from typing import Any

import numpy as np

from topogan.errors import InputError
from topogan.mechanics.design import Design
from topogan.mechanics.fem.solver import Solution, solve
from topogan.mechanics.optimize.references import EMIN_JUDGED, are_broken, repair
from topogan.mechanics.postprocess.connectivity import densest, floating, hinges, unsupported_loads
from topogan.mechanics.postprocess.delivery import delivered_compliance
from topogan.mechanics.problem import Problem, with_physics

OVERDRAWN = 1.05  # times the volume fraction; a design with more material is cut back
FAILURE = 0.3  # a design whose compliance error is above this is a failure
# The error given to a design whose solve fails. No design is softer than a plate of void, so every
# real error is lower. It is finite so that means, quantiles and a run's monitor stay usable.
FAILED_ERROR = 1 / EMIN_JUDGED


def nan_as_failure(errors: Any) -> Any:
    """Replace NaN and infinity by `FAILED_ERROR`, in an array or a tensor of errors."""
    nan_to_num = getattr(type(errors), "nan_to_num", np.nan_to_num)
    return nan_to_num(errors, nan=FAILED_ERROR, posinf=FAILED_ERROR)


def score_design(
    problem: Problem, density: np.ndarray, best: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Judge a design against `best`, the judged compliance of its reference.

    Returns its material mask, its strain energy density and its compliance error. If the solve
    fails, the energy is NaN and the error is `FAILED_ERROR`.
    """
    try:
        solution = judged_solution(problem, density)
    except InputError:
        return densest(problem, density), np.full(problem.shape, np.nan), FAILED_ERROR
    return solution.density > 0, solution.fields["energy"], solution.compliance / best - 1


def judged_solution(problem: Problem, density: np.ndarray) -> Solution:
    """Threshold the design at its volume fraction, and solve it with Emin 1e-3."""
    return solve(with_physics(problem, void=EMIN_JUDGED), densest(problem, density))


def judged_compliance(problem: Problem, density: np.ndarray) -> float:
    """The compliance of the design thresholded at its volume fraction, with Emin 1e-3."""
    return judged_solution(problem, density).compliance


def compliance_as_delivered(problem: Problem, density: np.ndarray) -> float:
    """The compliance of the design thresholded at 0.5, with negligible Emin.

    Passive regions are enforced, and material well beyond the volume fraction is removed.
    """
    density = problem.with_regions(density)
    overdrawn = (density >= 0.5).mean() > OVERDRAWN * problem.volume_fraction
    return delivered_compliance(problem, densest(problem, density) if overdrawn else density)


def delivered_reference(problem: Problem, density: np.ndarray) -> tuple[float, bool]:
    """A reference's delivered compliance, after repair if it is broken, and whether it was."""
    design = Design(problem, density)
    if not are_broken([design])[0]:
        return compliance_as_delivered(problem, density), False
    if (repaired := repair([design])[0]) is design:
        return design.compliance, True  # with its grey, or every design would look good beside it
    return repaired.delivered_compliance, True


def soundness(problem: Problem, density: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """Measure a design's volume error, connectivity, greyness and MSE, with no clean-up."""
    material = density >= 0.5
    measures = {
        "volume_error": abs(material.mean() / problem.volume_fraction - 1),
        "floating_material": floating(problem, material).any(),
        "load_violation": unsupported_loads(problem, material).any(),
        "hinges": hinges(material).sum(),
        "greyness": np.mean(4 * density * (1 - density)),
        "mse": np.mean((density - reference) ** 2),
    }
    return {name: float(value) for name, value in measures.items()}
