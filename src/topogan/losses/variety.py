"""Diversity losses: push a problem's samples apart while keeping each one stiff."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.batched.devices import cast_like, in_float64
from topogan.errors import InputError, require_amount
from topogan.losses.compliance import log_compliances
from topogan.losses.sharpening import sharpened
from topogan.losses.simp_step import divergence_from_simp
from topogan.losses.step import Step
from topogan.registry import register

IDLE = 0.03  # of the median strain energy: the judge's 2%, with a margin
RAMP = 0.1  # of overlap, from where two draws begin to be pushed apart to the full push
MOST_FAVOUR = 2.5  # in the log
EDGE = 1  # elements beyond the material that may be grey


@register("loss", "parting")
def parting(step: Step, *, overlap: float = 0.7, void: float = 1e-4) -> Tensor:
    """Penalise two samples of one problem whose intersection over union exceeds `overlap`.

    Only load-bearing material counts as a difference, or the generator would add whiskers.
    """
    require_amount("overlap", overlap, below=1)
    sharp = step.changed(sharpened)
    designs = _by_problem(step, sharp.prediction.flatten(1))
    working = _by_problem(step, 1 - _idleness(sharp, 3 * IDLE, void).flatten(1))
    one, other = designs[:, :, None], designs[:, None]
    unique = (F.relu(one - other) * working[:, :, None]).sum(dim=-1)
    shared = 1 - (unique + unique.mT) / one.maximum(other).sum(dim=-1)
    pairs = len(designs) * math.comb(step.draws, 2)
    return F.relu(shared - overlap).triu(1).sum() / pairs


@register("loss", "parted_step")
def parted_step(
    step: Step,
    *,
    push: float = 20.0,
    overlap: float = 0.68,
    steps: int = 2,
    radius: float = 1.5,
    move: float = 0.3,
    greying: float = 0.2,
) -> Tensor:
    """Like `simp_step`, but SIMP favours the material that a sample has and similar ones lack.

    The favour multiplies the strain energy, so material that carries no load gains nothing.
    Two samples of one problem are similar if they overlap by more than `overlap`.
    """
    require_amount("push", push)
    require_amount("overlap", overlap, below=1)
    material = (step.changed(sharpened).prediction >= 0.5).float()
    designs = _by_problem(step, material.flatten(1))
    one, other = designs[:, :, None], designs[:, None]
    shared = one.minimum(other).sum(dim=-1) / one.maximum(other).sum(dim=-1).clamp(min=1)
    alike = ((shared - overlap) / RAMP).clamp(0, 1)[..., None]
    near = _by_problem(step, _blurred(material).flatten(1))
    unique = (alike * (near[:, :, None] - near[:, None])).sum(dim=2) / (step.draws - 1)
    favour = (MOST_FAVOUR * torch.tanh(push * unique / MOST_FAVOUR)).exp()
    favour = in_float64(favour.view_as(material[:, 0]))
    return divergence_from_simp(step, favour, steps, radius, move, greying, void=None)


@register("loss", "lag")
def lag(
    step: Step, *, slack: float = 0.04, void: float = 1e-4, ceiling: float | None = 30.0
) -> Tensor:
    """Penalise a sample whose log compliance exceeds its problem's best by more than `slack`.

    Beside a light compliance term, it lets variety cost a little stiffness, but never much.
    `ceiling` is as in that term.
    """
    require_amount("slack", slack)
    sharp = step.changed(sharpened)
    softness = _by_problem(step, log_compliances(sharp, ceiling, void=void, penalty=3.0))
    behind = softness - softness.detach().amin(dim=1, keepdim=True)
    return cast_like(F.relu(behind - slack).mean(), step.prediction)


@register("loss", "idle_material")
def idle_material(step: Step, *, void: float = 1e-4) -> Tensor:
    """Penalise material that is hardly strained, or too faint to survive the clean-up."""
    sharp = step.changed(sharpened)
    material = (sharp.prediction >= 0.5).to(step.logits)
    pooled = F.max_pool2d if material.ndim == 4 else F.max_pool3d
    # The grey at an edge is spared, or this would be a price on outline, and so on holes.
    useless = _idleness(sharp, IDLE, void) * material + 1 - pooled(material, 2 * EDGE + 1, 1, EDGE)
    free = step.tensors.regions[:, None].to(useless) == 0
    # On the logits, for a density of 1 has no gradient left.
    firmness = (useless * free * F.softplus(step.logits)).flatten(1).mean(dim=1)
    return (firmness / step.volume_fraction).mean()


def _by_problem(step: Step, values: Tensor) -> Tensor:
    if step.draws < 2:
        raise InputError("it compares the draws of one problem.\nSet draws=2 or more.")
    return torch.unflatten(values, 0, (-1, step.draws))


def _blurred(field: Tensor) -> Tensor:
    """Blur a field, so that samples differ by whole members and not by frayed edges."""
    pooled = F.avg_pool2d if field.ndim == 4 else F.avg_pool3d
    for _ in range(2):
        field = pooled(F.pad(field, [2, 2] * (field.ndim - 2), mode="replicate"), 5, 1)
    return field


def _idleness(step: Step, below: float, void: float) -> Tensor:
    """Rate elements from 0 to 1: 0.5 at `below` times the material's median strain energy."""
    work = step.solutions(void=void, penalty=3.0).work[:, None]
    material = step.prediction.detach().to(work.device) >= 0.5
    median = work.masked_fill(~material, torch.nan).flatten(1).nanquantile(0.5, dim=1)
    level = step.tensors.spread(below * median)[:, None]
    # Where most of the material is unstrained, 0 / 0.
    return cast_like((1 / (1 + (work / level) ** 4)).nan_to_num(1.0), step.prediction)
