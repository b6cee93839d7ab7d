"""A design as it would be made: solid where its density reaches 0.5, and nothing elsewhere."""

import sys

import numpy as np

from topogan.errors import InputError
from topogan.mechanics.fem.solver import RTOL_SIMP, compliance_of, solve_to
from topogan.mechanics.problem import Problem, with_physics

EMIN_DELIVERED = 1e-9


def without_void(problem: Problem) -> Problem:
    """Return the problem with Emin 1e-9.

    Where loads need no material, as in heat conduction, the void is a real material and stays.
    """
    if not problem.physics.loads_need_material or problem.physics.void == EMIN_DELIVERED:
        return problem
    return with_physics(problem, void=EMIN_DELIVERED)


def delivered_compliance(problem: Problem, density: np.ndarray) -> float:
    """Return the compliance of a density thresholded at 0.5, with Emin 1e-9."""
    try:
        return compliance_of(without_void(problem), density >= 0.5)
    except InputError:  # so loose that the solver's digits run out
        return sys.float_info.max  # JSON has no infinity


def estimate_delivered(problem: Problem, density: np.ndarray) -> float:
    """Return `delivered_compliance` to about four digits, in about half of the time."""
    try:
        return solve_to(RTOL_SIMP, without_void(problem), density >= 0.5, skip_void=True).compliance
    except InputError:
        return sys.float_info.max
