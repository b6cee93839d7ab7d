"""Compliance as a differentiable function of density."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from topogan.batched.devices import cast_like, in_float64
from topogan.batched.problems import Problems, as_tensors
from topogan.batched.solver import Solutions, solve
from topogan.errors import InputError, require_amount
from topogan.losses.sharpening import sharpened
from topogan.losses.step import Step
from topogan.mechanics.fem.solver import RTOL_LOSS
from topogan.mechanics.problem import Problem
from topogan.networks.constraints import project_to_constraints
from topogan.registry import register


class _Compliance(torch.autograd.Function):
    """Compliance is self-adjoint: the solve that gives its value gives its gradient too."""

    @staticmethod
    def forward(context: Any, density: Tensor, solutions: Solutions) -> Tensor:
        context.save_for_backward(solutions.sensitivity)
        return solutions.compliance.clone()  # other terms may share the solutions

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (sensitivity,) = context.saved_tensors
        return gradient.view(-1, *[1] * (sensitivity.ndim - 1)) * sensitivity, None


def compliance(problems: Problems | Sequence[Problem], density: Tensor) -> Tensor:
    """Each problem's compliance, in float64, for densities of shape `(batch, *grid)`.

    It is on the CPU if their device has no float64, and NaN where a solve on a device fails.
    """
    solutions = solve(as_tensors(problems, density.device), density, check=False)
    return _Compliance.apply(in_float64(density), solutions)


def log_compliances(step: Step, ceiling: float | None = None, **constants: Any) -> Tensor:
    """Of each prediction, in float64, from the solve that the step's terms share."""
    return _logarithms(in_float64(step.prediction[:, 0]), step.solutions(**constants), ceiling)


def _logarithms(density: Tensor, solutions: Solutions, ceiling: float | None) -> Tensor:
    if ceiling is None:
        return _Compliance.apply(density, solutions).log()
    require_amount("ceiling", ceiling)
    if not ceiling:
        raise InputError("ceiling is 0, which leaves no gradient.\nUse 8, say, or null for none.")
    density, sensitivity = density.flatten(1), solutions.sensitivity.flatten(1)
    fixed = density.detach()
    usual = (sensitivity * fixed).sum(1, keepdim=True) / fixed.sum(1, keepdim=True)  # negative
    slope = sensitivity.clamp(min=ceiling * usual) / solutions.compliance[:, None]
    return solutions.compliance.log() + (slope * (density - fixed)).sum(1)


@register("loss", "compliance")
def log_compliance(
    step: Step,
    *,
    void: float | None = 1e-3,
    penalty: float = 3.0,
    double: bool = False,
    sharp: bool = False,
    ceiling: float | None = None,
) -> Tensor:
    """Mean log compliance. It needs no reference, and its gradient is free of units.

    More material is always stiffer, so use it with the volume layer or the volume term.
    `void` is Emin, or None for each problem's own.
    `double` judges what a predictor would draw, at the budget, on a grid twice as fine.
    `sharp` judges it in black and white, but for its edges. `ceiling` cuts each element's
    sensitivity to that many times the material's mean, so that one gap does not rule a batch.
    """
    step = step.changed(sharpened) if sharp else step
    constants = {"penalty": penalty} | ({} if void is None else {"void": void})
    if not double:
        values = log_compliances(step, ceiling, **constants)
        return cast_like(values.mean(), step.prediction)
    problems = step.tensors.with_physics(**constants).doubled()
    # Twice the logits keep an edge as sharp, in elements, as it was.
    linear = "bilinear" if problems.dimensions == 2 else "trilinear"
    logits = 2 * F.interpolate(step.logits, scale_factor=2, mode=linear)
    logits = project_to_constraints(
        logits, problems.regions[:, None].to(logits), step.volume_fraction
    )
    density = in_float64(logits.sigmoid()[:, 0])
    solutions = solve(problems, density, check=False, tolerance=RTOL_LOSS)
    return cast_like(_logarithms(density, solutions, ceiling).mean(), logits)
