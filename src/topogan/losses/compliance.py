"""Compliance as a differentiable function of density."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from topogan.losses.sharpening import sharpened
from topogan.losses.step import Step
from topogan.losses.tensor_solver import solve_on_device
from topogan.mechanics.problem import Problem, with_physics
from topogan.mechanics.resampling import doubled
from topogan.mechanics.solver import solve_skipping_void
from topogan.networks.generator import admissible, regions_of
from topogan.parallel import map_in_order
from topogan.registry import register


class _Compliance(torch.autograd.Function):
    """Compliance is self-adjoint: the solve that gives its value gives its gradient too."""

    @staticmethod
    def forward(context: Any, density: Tensor, problems: Sequence[Problem]) -> Tensor:
        solver = _solve_on_cpu if density.device.type == "cpu" else solve_on_device
        values, sensitivities = solver(problems, density.detach().double())
        context.save_for_backward(sensitivities)
        return values

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient[:, None, None] * context.saved_tensors[0], None


def compliance(problems: Sequence[Problem], density: Tensor) -> Tensor:
    """Each problem's compliance, in float64, for densities of shape `(batch, height, width)`."""
    return _Compliance.apply(density, problems)


@register("loss", "compliance")
def log_compliance(
    step: Step,
    *,
    void: float = 1e-3,
    penalty: float = 3.0,
    double: bool = False,
    sharp: bool = False,
) -> Tensor:
    """Mean log compliance. It needs no reference, and its gradient is free of units.

    More material is always stiffer, so use it with the volume layer or the volume term.
    `double` judges what a predictor would draw, at the budget, on a grid twice as fine.
    `sharp` judges it in black and white, but for its edges.
    """
    if not step.prediction.isfinite().all():
        return step.prediction.sum()  # let the run report a NaN loss, not a bad density
    problems = [with_physics(problem, void=void, penalty=penalty) for problem in step.problems]
    logits = sharpened(step) if sharp else step.logits
    density = logits.sigmoid() if sharp else step.prediction
    if double:
        problems = list(map(doubled, problems))
        # Twice the logits keep an edge as sharp, in elements, as it was.
        logits = 2 * F.interpolate(logits, scale_factor=2, mode="bilinear")
        density = admissible(logits, regions_of(problems, logits), step.volume_fraction).sigmoid()
    return compliance(problems, density[:, 0]).log().mean().to(density.dtype)


def _solve_on_cpu(problems: Sequence[Problem], density: Tensor) -> tuple[Tensor, Tensor]:
    cases = zip(problems, density.contiguous().numpy(), strict=True)
    threads = torch.get_num_threads()
    solutions = list(map_in_order(lambda case: solve_skipping_void(*case), cases, threads))
    values = np.array([solution.compliance for solution in solutions])
    sensitivities = np.array([solution.sensitivity for solution in solutions])
    return torch.from_numpy(values), torch.from_numpy(sensitivities)
