"""SIMP as a teacher that needs no reference design."""

import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.batched.devices import cast_like, in_float64
from topogan.batched.simp import Simp
from topogan.errors import InputError, require_count
from topogan.losses.step import Step
from topogan.mechanics.fem.solver import RTOL_LOSS
from topogan.mechanics.optimize.simp import REFERENCE, check_simp_options
from topogan.registry import register

VOID_THRESHOLD = 0.02  # taken for void, which the solver can skip


@register("loss", "simp_step")
def simp_step(
    step: Step,
    *,
    steps: int = 1,
    radius: float = 2.0,
    move: float = 0.2,
    greying: float = 0.0,
    void: float | None = None,
) -> Tensor:
    """Divergence of the prediction from where SIMP would take it next.

    It vanishes at SIMP's fixed points. Unlike the compliance's, its gradient is bounded, has a
    length scale, and reaches elements that are already black or white. `greying` is the uniform
    plate's share in SIMP's start, which lets it grow a member that the prediction lacks.
    `void` replaces the problems' own. With it and no greying, the first solve is that of the
    prediction itself, which the compliance term shares if it has the same `void`.
    """
    return divergence_from_simp(step, None, steps, radius, move, greying, void)


def divergence_from_simp(
    step: Step,
    favour: Tensor | None,
    steps: int,
    radius: float,
    move: float,
    greying: float,
    void: float | None,
) -> Tensor:
    """`simp_step`, in which SIMP takes each element's benefit to be `favour` times as large."""
    if isinstance(greying, str) or not 0 <= greying <= 1:
        raise InputError(f"greying is {greying!r}.\nUse a number between 0 and 1, say 0.2.")
    require_count("steps", steps)
    options = {key: REFERENCE[key] for key in ("filter", "tolerance")}
    check_simp_options(radius=radius, move=move, **options)
    problems = step.tensors if void is None else step.tensors.with_physics(void=void)
    start = in_float64(step.prediction[:, 0].detach())
    start = torch.where(start < VOID_THRESHOLD, 0, start).lerp(
        problems.spread(problems.volume_fraction), greying
    )
    simp = Simp(problems, start, radius=radius, move=move, accuracy=RTOL_LOSS, **options)
    for done in range(steps):
        known = None if done or greying or void is None else step.solutions(void=void)
        simp.step(known, favour)

    target = simp.density[:, None]
    entropy = (torch.special.entr(target) + torch.special.entr(1 - target)).mean()
    divergence = F.binary_cross_entropy_with_logits(step.logits, cast_like(target, step.prediction))
    return divergence - cast_like(entropy, step.prediction)
