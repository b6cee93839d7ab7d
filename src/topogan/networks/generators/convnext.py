"""QuickTO's generator: a ConvNeXt encoder, here with a light decoder that has skips."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topogan.errors import InputError, require_amount, require_count
from topogan.networks.blocks import convolution, cropped, padded
from topogan.networks.norms import maybe_spectral_norm, norm_layer
from topogan.registry import register

STEM = 4


class ConvNeXtBlock(nn.Module):
    def __init__(self, width: int, norm: str, layer_scale: float, drop: float) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(width, width, 7, norm, groups=width),
            maybe_spectral_norm(nn.Conv2d(width, 4 * width, 1), norm),
            nn.GELU(),
            maybe_spectral_norm(nn.Conv2d(4 * width, width, 1), norm),
        )
        self.scale = nn.Parameter(torch.full((width,), float(layer_scale)))
        self.drop = drop

    def forward(self, x: Tensor) -> Tensor:
        # Stochastic depth: each sample keeps the whole branch or loses it.
        kept = F.dropout(x.new_ones(x.shape[0], 1, 1, 1), self.drop, self.training)
        return x + self.body(x) * (kept * self.scale[:, None, None])


@register("generator", "convnext")
class ConvNeXt(nn.Module):
    channels_last = True

    def __init__(
        self,
        in_channels: int,
        *,
        width: int = 96,
        depths: Sequence[int] = (3, 3, 9, 3),
        layer_scale: float = 1e-6,
        stochastic_depth: float = 0.1,
        norm: str = "channel",
    ) -> None:
        super().__init__()
        if not isinstance(depths, list | tuple) or not depths:
            raise InputError(f"depths is {depths!r}.\nList each stage's blocks, such as [3,3,9,3].")
        for depth in depths:
            require_count("each of depths", depth)
        require_count("width", width, 1)
        require_amount("layer_scale", layer_scale)
        require_amount("stochastic_depth", stochastic_depth, below=1)
        widths = [width * 2**stage for stage in range(len(depths))]
        drops = iter(torch.linspace(0, stochastic_depth, sum(depths), device="cpu").tolist())
        self.stem = nn.Sequential(
            maybe_spectral_norm(nn.Conv2d(in_channels, width, STEM, STEM), norm),
            norm_layer(norm, width),
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(ConvNeXtBlock(w, norm, layer_scale, next(drops)) for _ in range(depth)))
            for w, depth in zip(widths, depths, strict=True)
        )
        self.downs = nn.ModuleList(
            nn.Sequential(norm_layer(norm, a), maybe_spectral_norm(nn.Conv2d(a, b, 2, 2), norm))
            for a, b in pairwise(widths)
        )
        self.ups = nn.ModuleList(
            maybe_spectral_norm(nn.ConvTranspose2d(b, a, 2, 2), norm) for a, b in pairwise(widths)
        )
        self.merges = nn.ModuleList(convolution(2 * w, w, 3, norm) for w in widths[:-1])
        self.head = nn.Sequential(nn.Conv2d(width, STEM**2, 3, padding=1), nn.PixelShuffle(STEM))

    def forward(self, inputs: Tensor) -> Tensor:
        x, skips = self.stages[0](self.stem(padded(inputs, STEM))), []
        for down, stage in zip(self.downs, self.stages[1:], strict=True):
            skips.append(x)
            x = stage(down(padded(x, 2)))
        for up, merge in zip(self.ups[::-1], self.merges[::-1], strict=True):
            skip = skips.pop()
            x = F.gelu(merge(torch.cat([cropped(up(x), skip), skip], dim=1)))
        return cropped(self.head(x), inputs)
