"""Functions of `topogan.mechanics` that only earlier programs call."""

import numpy as np

from topogan.mechanics.fem.solver import RTOL_EXACT, Solution, solve_to
from topogan.mechanics.problem import Problem


def solve_skipping_void(problem: Problem, density: np.ndarray) -> Solution:
    return solve_to(RTOL_EXACT, problem, density, skip_void=True)
