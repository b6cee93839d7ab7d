"""Normalisations by name. Each can be differentiated twice, as the gradient penalty needs."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from topogan.errors import require_choice


class ChannelLayerNorm(nn.LayerNorm):
    """Across the channels at each pixel. `GroupNorm(1)` differs: it pools the pixels too."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, eps=1e-6)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class InstanceNorm(nn.GroupNorm):
    """Across each channel's pixels. Unlike torch's, it lets a map of a single pixel through."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        pixels, exporting = x[0, 0].numel(), torch.compiler.is_exporting()
        if exporting or pixels > 1:
            x = x.to(torch.promote_types(x.dtype, torch.float32))  # statistics need the digits
            variance, mean = torch.var_mean(
                x, dim=tuple(range(2, x.ndim)), correction=0, keepdim=True
            )
            normed = (x - mean) * torch.rsqrt(variance + self.eps)
            # An exported graph serves every grid, so it must hold the choice itself.
            x = torch.where(x.new_full((), pixels) > 1, normed, x) if exporting else normed
        shape = (-1, *[1] * (x.ndim - 2))
        return x * self.weight.view(shape) + self.bias.view(shape)


class BatchNorm(nn.BatchNorm2d):
    """Falls back on its running statistics when a batch holds one value a channel."""

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 5:  # a solid's layers, one below the other
            return self.forward(x.flatten(2, 3)).unflatten(2, x.shape[2:4])
        if x.is_mps:  # there, torch 2.13's gradient is wrong or fails in any other layout
            x = x.contiguous()
        if x[:, 0].numel() > 1:
            return super().forward(x)
        return F.batch_norm(
            x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


NORMS: dict[str, Callable[[int], nn.Module]] = {
    "batch": BatchNorm,
    "channel": ChannelLayerNorm,
    "instance": InstanceNorm,
    "layer": partial(nn.GroupNorm, 1),  # over a sample's channels and pixels, as in WGAN-GP
    "spectral": nn.Identity,  # acts on the weights instead; see `maybe_spectral_norm`
    "none": nn.Identity,
}


def norm_layer(norm: str, channels: int) -> nn.Module:
    require_choice("norm", norm, NORMS)
    return NORMS[norm](channels)


def maybe_spectral_norm(layer: nn.Module, norm: str) -> nn.Module:
    """The layer, with its largest singular value held at 1 if the norm is spectral."""
    return spectral_norm(layer) if norm == "spectral" else layer
