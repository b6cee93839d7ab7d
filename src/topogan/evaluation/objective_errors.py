"""How a design is scored under its problem's own objective, in a report and in validation."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from topogan.evaluation.scoring import FAILED_ERROR, FAILURE
from topogan.mechanics.design import Performance
from topogan.mechanics.postprocess.connectivity import densest
from topogan.mechanics.postprocess.overhang import printable
from topogan.mechanics.postprocess.rounding import round_design
from topogan.mechanics.problem import Problem
from topogan.objectives.delivered import performance_of
from topogan.objectives.outcome import ceiling_of

MISS_ALLOWED = 0.01  # of a constraint, beyond what the reference design misses it by


def judged_performance(problem: Problem, density: np.ndarray) -> Performance:
    """Solve a design as delivered, cut back to its budget and without what cannot be printed."""
    material = problem.with_regions(density) >= 0.5
    if material.mean() > ceiling_of(problem):
        material = densest(problem, density)
    return performance_of(problem, printable(problem, material))


def objective_error(found: Performance, best: Performance) -> float:
    """Return the objective's relative excess. A design that misses a constraint is a failure."""
    error = (found.objective - best.objective) / max(abs(best.objective), 1e-300)
    error = max(error, -1)  # or a reference near 0, such as a broken mechanism, would rule a mean
    if (missed := found.violation - best.violation) > MISS_ALLOWED:
        error = max(error, FAILURE) + missed
    return min(error, FAILED_ERROR)


class ObjectiveErrors(Metric):
    """The objective's error (mean, median, failure rate), over all processes.

    A prediction is first made black and white, as a predictor would.
    """

    full_state_update = False
    errors: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("errors", default=[], dist_reduce_fx="cat")

    def update(self, problems: Sequence[Problem], prediction: Tensor, reference: Tensor) -> None:
        """`prediction` and `reference` are densities, `(batch, 1, *grid)`."""
        densities = (part[:, 0].detach().cpu().double().numpy() for part in (prediction, reference))
        errors = list(map(_error_of_prediction, problems, *densities))
        self.errors.append(torch.tensor(errors, dtype=torch.float32, device=self.device))

    def compute(self) -> dict[str, Tensor]:
        errors = dim_zero_cat(self.errors)
        return {
            "objective_error": errors.mean(),
            "median_objective_error": errors.quantile(0.5),
            "objective_failure_rate": (errors > FAILURE).float().mean(),
        }


def _error_of_prediction(problem: Problem, density: np.ndarray, reference: np.ndarray) -> float:
    if np.isnan(density).any():
        return FAILED_ERROR
    material = round_design(problem, density, ceiling_of(problem))
    return objective_error(*(judged_performance(problem, 1.0 * d) for d in (material, reference)))
