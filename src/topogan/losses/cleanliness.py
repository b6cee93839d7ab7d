"""Penalties for what a solve rewards, but the clean-up has to pay for: hinges and grey."""

from itertools import combinations, product

import torch
from torch import Tensor

from topogan.losses.step import Step, of_pixels
from topogan.registry import register


@register("loss", "hinges")
@of_pixels
def hinges(step: Step) -> Tensor:
    """The material that contacts at a mere corner lack, as a share of all the material."""
    density = step.prediction
    lacking = density.new_zeros(len(density))
    for i, j in combinations(range(2, density.ndim), 2):
        a, b, c, d = (
            density.narrow(i, row, density.shape[i] - 1).narrow(j, column, density.shape[j] - 1)
            for row, column in product((0, 1), repeat=2)
        )
        falling = (torch.minimum(a, d) - torch.maximum(b, c)).relu()
        rising = (torch.minimum(b, c) - torch.maximum(a, d)).relu()
        lacking = lacking + (falling + rising).flatten(1).sum(1)
    return (lacking / density.detach().flatten(1).sum(1)).mean()


@register("loss", "grey")
@of_pixels
def grey(step: Step) -> Tensor:
    """The material that grey elements lack, as a share of all the material."""
    density = step.prediction.flatten(1)
    return ((density * (1 - density)).sum(1) / density.detach().sum(1)).mean()
