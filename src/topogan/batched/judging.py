"""The rule by which every design is judged, for a batch."""

import torch
from torch import Tensor

from topogan.batched.devices import in_float64
from topogan.batched.problems import Problems
from topogan.batched.solver import solve
from topogan.mechanics.optimize.references import EMIN_JUDGED


def judged_compliance(problems: Problems, density: Tensor) -> Tensor:
    """Once the designs are black and white at their budgets, with void 1e-3. NaN if one fails."""
    material = densest(problems, in_float64(density.detach()).to(problems.device))
    return solve(problems.with_physics(void=EMIN_JUDGED), material, check=False).compliance


def densest(problems: Problems, score: Tensor) -> Tensor:
    """The budget's worth of elements with the highest score; ties go to the earlier element."""
    ranked = torch.where(problems.regions == 0, score, problems.regions * torch.inf).flatten(1)
    order = ranked.argsort(dim=1, descending=True, stable=True)
    count = (problems.volume_fraction * order.shape[1]).round().clamp(min=1)
    taken = torch.arange(order.shape[1], device=order.device) < count[:, None]
    return torch.zeros_like(taken).scatter(1, order, taken).view(score.shape)
