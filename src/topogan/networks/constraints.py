"""The last layer of every generator: passive regions, and optionally the volume constraint."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from topogan.mechanics.problem import Problem

PINNED = 40.0  # the logit of a solid passive element, and minus that of an empty one
HALVINGS, NEWTON_ROUNDS = 14, 3  # of the search for the shift that meets the budget


def regions_of(problems: Sequence[Problem], like: Tensor) -> Tensor:
    """Return the passive regions, `(batch, 1, *grid)`: 1 where solid and -1 where empty."""
    return like.new_tensor(np.array([[1.0 * p.solid - p.empty] for p in problems]))


def project_to_constraints(
    logits: Tensor, regions: Tensor, volume_fraction: Tensor | None
) -> Tensor:
    """Return logits that keep the passive regions, and meet `volume_fraction` if it is given."""
    if volume_fraction is not None:
        shift = budget_shift(logits.flatten(1), volume_fraction, regions.flatten(1))
        logits = logits + shift.view(-1, *[1] * (logits.ndim - 1))
    return torch.where(regions == 0, logits, PINNED * regions)


def budget_shift(logits: Tensor, volume_fraction: Tensor, regions: Tensor) -> Tensor:
    """Return what to add to each row's free logits for a mean density of `volume_fraction`."""
    free = regions == 0
    wanted = volume_fraction[:, None] * logits.shape[1] - (regions > 0).sum(1, keepdim=True)
    with torch.no_grad():  # a fixed number of rounds, for a test of convergence would wait
        low, high = -logits.amax(1, keepdim=True) - 20, -logits.amin(1, keepdim=True) + 20
        shift, reach = (low + high) / 2, (high - low) / 2
        masked = logits.masked_fill(~free, -torch.inf)
        for halving in range(1, HALVINGS + 1):
            lacking = wanted - (masked + shift).sigmoid_().sum(1, keepdim=True)
            shift.addcmul_(lacking.sign_(), reach, value=0.5**halving)
        reach *= 0.5**HALVINGS
        for _ in range(NEWTON_ROUNDS):
            density = (masked + shift).sigmoid_()
            slopes = density * (1 - density)
            slope = slopes.sum(1, keepdim=True) + 1e-12
            shift += ((wanted - density.sum(1, keepdim=True)) / slope).clamp(-reach, reach)
    # Zero in value; in gradient, the implicit function theorem.
    return shift - (slopes / slope * (logits - logits.detach())).sum(1, keepdim=True)
