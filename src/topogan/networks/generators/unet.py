"""A residual U-Net, sized for a CPU."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topogan.errors import require_count
from topogan.networks.blocks import CONVOLUTIONS, convolution, cropped, padded
from topogan.registry import register


class Residual(nn.Module):
    def __init__(self, width: int, norm: str, dimensions: int = 2) -> None:
        super().__init__()
        self.first = convolution(width, width, 3, norm, dimensions=dimensions)
        self.second = CONVOLUTIONS[dimensions](width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.silu(self.first(F.silu(x))))


@register("generator", "unet")
class UNet(nn.Module):
    """Halves the grid `depth` times, doubling the width up to `max_width`.

    With `patch=2` it reads and draws 2 × 2 elements at a time, for a quarter of the work; in 3D,
    2 × 2 × 2 for an eighth.
    """

    channels_last = True

    def __init__(
        self,
        in_channels: int,
        *,
        width: int = 32,
        depth: int = 3,
        max_width: int = 128,
        blocks: int = 1,
        patch: int = 2,
        norm: str = "none",
        dimensions: int = 2,
    ) -> None:
        super().__init__()
        for name, value in (("width", width), ("depth", depth), ("patch", patch)):
            require_count(name, value, 1)
        widths = [min(width * 2**level, max_width) for level in range(depth + 1)]

        def stage(channels: int) -> nn.Module:
            return nn.Sequential(*(Residual(channels, norm, dimensions) for _ in range(blocks)))

        self.patch, layer = patch, CONVOLUTIONS[dimensions]
        self.stem = layer(in_channels, widths[0], patch, stride=patch)
        self.encoders = nn.ModuleList(map(stage, widths[:-1]))
        self.downs = nn.ModuleList(
            convolution(a, b, 3, norm, stride=2, dimensions=dimensions) for a, b in pairwise(widths)
        )
        self.context = nn.Linear(widths[-1], widths[-1])
        self.bottom = stage(widths[-1])
        self.ups = nn.ModuleList(layer(b, a, 1) for a, b in pairwise(widths))
        self.decoders = nn.ModuleList(map(stage, widths[:-1]))
        self.head = layer(widths[0], patch**dimensions, 3, padding=1)

    def forward(self, inputs: Tensor) -> Tensor:
        x, skips = self.stem(padded(inputs, self.patch)), []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        # On a large grid this is the only path between far corners.
        grid = tuple(range(2, x.ndim))
        x = self.bottom(x + self.context(F.silu(x).mean(dim=grid))[..., *[None] * len(grid)])
        for up, decoder in zip(self.ups[::-1], self.decoders[::-1], strict=True):
            skip = skips.pop()
            x = decoder(skip + cropped(F.interpolate(up(x), scale_factor=2.0), skip))
        logits = cropped(_unpatched(self.head(F.silu(x)), self.patch), inputs)
        return _smoothed(logits.to(inputs.dtype))


def _unpatched(x: Tensor, patch: int) -> Tensor:
    """`pixel_shuffle` to one channel, in any number of dimensions."""
    count = x.ndim - 2
    paired = [dim for axis in range(1, count + 1) for dim in (count + axis, axis)]
    patches = torch.unflatten(x, 1, [patch] * count).permute(0, *paired)
    return patches.reshape(x.shape[0], 1, *(side * patch for side in x.shape[2:]))


def _smoothed(logits: Tensor) -> Tensor:
    """A 1-2-1 blur erases chequerboards, which these elements find stiffer than they are."""
    count = logits.ndim - 2
    x = F.pad(logits, (1, 1) * count, mode="replicate")
    for axis in range(-1, -count - 1, -1):
        before, centre, after = (x.narrow(axis, start, logits.shape[axis]) for start in range(3))
        x = before + 2 * centre + after
    return x / 4**count
