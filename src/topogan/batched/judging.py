"""The rule by which every design is judged, for a batch."""

from torch import Tensor

from topogan.batched.devices import in_float64
from topogan.batched.problems import Problems
from topogan.batched.solver import solve
from topogan.mechanics.optimize.references import EMIN_JUDGED
from topogan.mechanics.postprocess.connectivity import densest


def judged_compliance(problems: Problems, density: Tensor) -> Tensor:
    """Compute the compliances of designs made black and white at their budgets, with Emin 1e-3.

    `density` is `(batch, *grid)` and the result `(batch,)`. A failed solve gives NaN.
    """
    material = densest(problems, in_float64(density.detach()).to(problems.device))
    return solve(problems.with_physics(void=EMIN_JUDGED), material, check=False).compliance
