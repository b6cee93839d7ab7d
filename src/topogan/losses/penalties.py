"""Penalties on the gradient of a score with respect to its input."""

from collections.abc import Callable

import torch
from torch import Tensor

from topogan.errors import InputError

PENALTIES = ("gradient_penalty", "r1", "r2")  # any objective can have them, by a weight
Score = Callable[[Tensor], Tensor]


def input_gradient_norm(score: Score, x: Tensor) -> Tensor:
    """The norm of d score / d x, one a sample, itself differentiable.

    A map of scores is averaged first. Where the gradient is zero, so is the norm's.
    """
    with torch.enable_grad():
        x = x if x.requires_grad else x.detach().requires_grad_()
        scores = score(x).reshape(len(x), -1).mean(dim=1)
        if not scores.requires_grad:
            raise InputError("the score has no gradient.\nCompute it without detach or no_grad.")
        (gradient,) = torch.autograd.grad(
            scores.sum(), x, create_graph=True, materialize_grads=True
        )
    return torch.linalg.vector_norm(gradient.reshape(len(x), -1), dim=1)


def interpolate(real: Tensor, fake: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """For each sample, a random point between the two, cut off from whatever made them."""
    if real.shape != fake.shape:
        raise InputError(
            f"real is {tuple(real.shape)} and fake is {tuple(fake.shape)}.\nGive them one shape."
        )
    dtype = torch.promote_types(real.dtype, fake.dtype)  # real designs may be boolean
    device = real.device if generator is None else generator.device
    share = torch.rand(len(real), *[1] * (real.ndim - 1), generator=generator, device=device)
    return torch.lerp(
        fake.detach().to(dtype), real.detach().to(dtype), share.to(real.device, dtype)
    )


def norm_penalty(norms: Tensor, target: float = 1.0) -> Tensor:
    return (norms - target).square().mean()


def gradient_penalty(
    score: Score,
    real: Tensor,
    fake: Tensor,
    *,
    target: float = 1.0,
    generator: torch.Generator | None = None,
) -> Tensor:
    """WGAN-GP's mean of (norm − target)², unweighted. Close `score` over any conditions."""
    return norm_penalty(input_gradient_norm(score, interpolate(real, fake, generator)), target)


def r1_penalty(score: Score, real: Tensor) -> Tensor:
    """Half the mean squared norm at these designs: R1 at real ones, R2 at fakes. Weigh it by γ."""
    return norm_penalty(input_gradient_norm(score, real.detach()), target=0.0) / 2
