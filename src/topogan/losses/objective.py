"""The problems' own objective as a loss term."""

import torch
from torch import Tensor

from topogan.batched.devices import cast_like
from topogan.batched.solver import solve
from topogan.errors import InputError, require_amount
from topogan.losses.sharpening import sharpened
from topogan.losses.step import Step
from topogan.mechanics.fem.solver import RTOL_LOSS
from topogan.mechanics.optimize.optimality import uniform
from topogan.objectives.outcome import evaluate_objective
from topogan.objectives.overhang import as_printed
from topogan.registry import register


@register("loss", "objective")
def objective(
    step: Step,
    *,
    void: float = 1e-4,
    norm: float = 8.0,
    constraints: float = 3.0,
    sharp: bool = False,
    equalize: bool = False,
) -> Tensor:
    """The mean of each problem's objective, on a scale that is free of units.

    The value is divided by the reference design's, or without one by the uniform plate's. Then its
    inverse hyperbolic sine is taken, which is like a logarithm but allows either sign.

    Args:
        step: The batch.
        void: Emin, the stiffness of void as a share of the solid's.
        norm: The p of an objective that has a p-norm.
        constraints: The weight of missed constraints, relative to the objective.
        sharp: Judge the design in black and white, but for its edges.
        equalize: Give every design's gradient one size, so that a broken one cannot rule a batch.
    """
    require_amount("constraints", constraints)
    require_amount("norm", norm)
    if norm < 1:
        raise InputError(f"norm is {norm}.\nUse 1 or more, say 8.")
    step = step.changed(_equalized) if equalize else step
    step = step.changed(sharpened) if sharp else step
    if any("build_direction" in extras for extras in step.tensors.extras):
        step = step.changed(_printed)
    solutions = step.solutions(differentiable=True, void=void, penalty=3.0)
    outcome, problems = evaluate_objective(solutions, norm), solutions.problems
    with torch.no_grad():
        usual = uniform(problems) if step.reference is None else step.reference
        solved = solve(problems, usual, check=False, tolerance=RTOL_LOSS)
        scale = evaluate_objective(solved, norm).value.abs().clamp(min=1e-300)
        exact = evaluate_objective(solutions).constraints
    loss = (outcome.value / scale).asinh()
    for name, smooth in outcome.constraints.items():  # a p-norm would be missed too soon
        loss = loss + constraints * (smooth - smooth.detach() + exact[name]).relu().log1p()
    return cast_like(loss.mean(), step.prediction)


def _equalized(step: Step) -> Tensor:
    logits = step.logits.clone()
    if logits.requires_grad:  # a hook that held the step would keep its graph for ever
        logits.register_hook(_to_median_norm)
    return logits


def _to_median_norm(gradient: Tensor) -> Tensor:
    norms = torch.linalg.vector_norm(gradient, dim=[*range(1, gradient.ndim)], keepdim=True)
    return gradient * norms.median() / norms.clamp(min=1e-30)


def _printed(step: Step) -> Tensor:
    pairs = zip(step.problems, step.prediction, strict=True)
    # The filter's powers would underflow in float32.
    printed = torch.stack([as_printed(problem, part.cpu().double()) for problem, part in pairs])
    return cast_like(printed.logit(eps=1e-6), step.prediction)
