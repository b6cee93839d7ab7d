"""The objective of a design as it is delivered: black and white, and with Emin 1e-9."""

import math
import sys

import numpy as np
import torch

from topogan.batched.devices import CPU
from topogan.batched.problems import Problems
from topogan.batched.solver import solve
from topogan.mechanics.design import Performance
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.fem.solver import RTOL_EXACT
from topogan.mechanics.postprocess.delivery import without_void
from topogan.mechanics.problem import Problem, replace_unchecked
from topogan.objectives.outcome import evaluate_objective

FAILED = sys.float_info.max  # the value of a design that cannot be solved; JSON has no infinity
RTOL_CANDIDATE = 1e-4  # of the 3D solves by which the optimiser chooses among designs


def batch_of_one(problem: Problem, device: torch.device) -> Problems:
    """Return the problem with Emin 1e-9, and without the DOFs inside its empty regions."""
    problem = without_void(problem)
    if problem.physics.loads_need_material:
        problem = replace_unchecked(problem, fixed=problem.fixed | ~nodes_touching(~problem.empty))
    return Problems.of([problem], device, one_by_one=True)


@torch.no_grad()
def performance_of(
    problem: Problem,
    material: np.ndarray,
    device: torch.device = CPU,
    tolerance: float = RTOL_EXACT,
) -> Performance:
    """Solve the marked material, and return its objective and its constraints."""
    problems = Problems.of([without_void(problem)], device, one_by_one=True)
    density = torch.tensor(material)[None]
    # Unlike the plain solve, this one skips no void, where an objective may read the state.
    solutions = solve(problems, density, check=False, tolerance=tolerance, differentiable=True)
    outcome = evaluate_objective(solutions)

    def number(value: torch.Tensor) -> float:
        return value.item() if math.isfinite(value.item()) else FAILED

    return Performance(
        number(outcome.value), {k: number(v) for k, v in outcome.constraints.items()}
    )
