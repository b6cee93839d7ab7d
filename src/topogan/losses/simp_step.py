"""SIMP as a teacher that needs no reference design."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.errors import InputError
from topogan.losses.step import Step
from topogan.mechanics.problem import Problem
from topogan.mechanics.simp import REFERENCE, run_simp
from topogan.parallel import map_in_order
from topogan.registry import register

FAINT = 0.02  # taken for void, which the solver can skip


@register("loss", "simp_step")
def simp_step(
    step: Step, *, steps: int = 1, radius: float = 2.0, move: float = 0.2, greying: float = 0.0
) -> Tensor:
    """Divergence of the prediction from where SIMP would take it next.

    It vanishes at SIMP's fixed points. Unlike the compliance's, its gradient is bounded, has a
    length scale, and reaches elements that are already black or white. `greying` is the uniform
    plate's share in SIMP's start, which lets it grow a member that the prediction lacks.
    """
    if isinstance(greying, str) or not 0 <= greying <= 1:
        raise InputError(f"greying is {greying!r}.\nUse a number between 0 and 1, say 0.2.")
    if not step.prediction.isfinite().all():
        return step.prediction.sum()  # let the run report a NaN loss, not a bad density

    def improved(case: tuple[Problem, np.ndarray]) -> np.ndarray:
        options = {**REFERENCE, "radius": radius, "move": move, "steps": steps}
        start = np.where(case[1] < FAINT, 0, case[1])
        start = (1 - greying) * start + greying * case[0].volume_fraction
        return run_simp(case[0], start=start, skip_void=True, **options).density

    cases = zip(step.problems, step.prediction[:, 0].detach().cpu().numpy(), strict=True)
    better = np.array(list(map_in_order(improved, cases, torch.get_num_threads())))
    target = step.prediction.new_tensor(better[:, None])
    entropy = torch.special.entr(target) + torch.special.entr(1 - target)
    return F.binary_cross_entropy_with_logits(step.logits, target) - entropy.mean()
