"""Adding material to a black-and-white design until it meets its constraints."""

import numpy as np
import torch
from scipy import ndimage

from topogan.batched.solver import solve
from topogan.mechanics.optimize.filters import cone, correlate
from topogan.mechanics.postprocess.rounding import made_buildable
from topogan.mechanics.problem import Problem
from topogan.objectives.delivered import RTOL_CANDIDATE, batch_of_one
from topogan.objectives.outcome import evaluate_objective

LOCAL_ROUNDS = 60  # after these, every member is thickened
NORM = 24.0
SHARE = 0.5  # of the best element's benefit, from which another is added with it


def reinforce(
    problem: Problem, material: np.ndarray, ceiling: float, device: torch.device
) -> np.ndarray:
    """Return the first design that meets the constraints, or else the one that comes nearest.

    Each round adds the elements at the outline that lie nearest to where material helps most.
    """
    problems, best, least = batch_of_one(problem, device), material, np.inf
    for count in range(LOCAL_ROUNDS + max(problem.shape).bit_length() + 1):
        density = torch.tensor(1.0 * material[None], device=device, requires_grad=True)
        solutions = solve(
            problems, density, check=False, tolerance=RTOL_CANDIDATE, differentiable=True
        )
        violation = evaluate_objective(solutions).violation.item()
        if violation < least:
            best, least = material, violation
        if violation <= 0:
            break
        smooth = torch.stack(list(evaluate_objective(solutions, NORM).constraints.values())).max()
        benefit = -torch.autograd.grad(smooth, density)[0][0].nan_to_num().cpu().numpy() * material
        # The reach grows, for a peak may lie deep in the material or in a corner of the domain.
        benefit = problem.symmetric(correlate(benefit, cone(problem.shape, 2 + count / 10)))
        grown = ndimage.binary_dilation(material, iterations=2 ** max(count - LOCAL_ROUNDS, 0))
        rim = grown & ~material & ~problem.empty
        if count < LOCAL_ROUNDS and (most := benefit.max(where=rim, initial=0)) > 0:
            rim &= benefit >= SHARE * most
        material = made_buildable(problem, material | rim, benefit)
        if not rim.any() or material.mean() > ceiling:
            break
    return best
