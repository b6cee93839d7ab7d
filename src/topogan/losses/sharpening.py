"""A differentiable stand-in for the black-and-white design that a predictor delivers."""

import torch
from torch import Tensor

from topogan.losses.step import Step
from topogan.networks.constraints import project_to_constraints

EDGE_SLOPE = 4.0  # logits an element: from 12% to 88% of solid


def sharpened(step: Step) -> Tensor:
    """Logits cut at the budget and steepened until every edge is about one element wide.

    Grey lowers a penalised compliance, but the clean-up removes it. The gradient is
    straight-through: it passes as if nothing had been steepened.
    """
    regions = step.tensors.regions[:, None].to(step.logits)
    with torch.no_grad():
        ranked = step.logits.flatten(1).sort(descending=True).values
        last = (step.volume_fraction * ranked.shape[1]).long().clamp(max=ranked.shape[1] - 1)
        level = step.logits - step.tensors.spread(ranked.gather(1, last[:, None]))
        near, squares = level.clamp(-8, 8), torch.zeros_like(level)
        for axis, side in enumerate(level.shape[2:], start=2):
            halves = near.diff(dim=axis) ** 2 / 2  # each goes to the elements on both sides
            squares.narrow(axis, 0, side - 1).add_(halves)
            squares.narrow(axis, 1, side - 1).add_(halves)
        steep = level * (EDGE_SLOPE * squares.rsqrt()).clamp(1, 20)
    logits = steep.clamp(-30, 30) + step.logits - step.logits.detach()
    return project_to_constraints(logits, regions, step.volume_fraction)
