"""TopologyGAN's generator: a U-Net around residual blocks with squeeze-and-excitation."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topogan.errors import require_count
from topogan.networks.blocks import convolution, cropped
from topogan.networks.norms import maybe_spectral_norm, norm_layer
from topogan.registry import register


class SqueezeExciteBlock(nn.Module):
    def __init__(self, width: int, ratio: int, norm: str) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(width, width, 5, norm), nn.ReLU(), convolution(width, width, 5, norm)
        )
        squeezed = max(width // ratio, 4)
        squeeze = nn.Linear(width, squeezed)
        nn.init.constant_(squeeze.bias, 0.1)  # or so few ReLUs may all start dead
        self.gate = nn.Sequential(squeeze, nn.ReLU(), nn.Linear(squeezed, width), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        change = self.body(x)
        return x + change * self.gate(change.mean(dim=(2, 3)))[..., None, None]


@register("generator", "u_se_resnet")
class USEResNet(nn.Module):
    channels_last = True

    def __init__(
        self,
        in_channels: int,
        *,
        width: int = 128,
        blocks: int = 32,
        ratio: int = 16,
        norm: str = "batch",
    ) -> None:
        super().__init__()
        require_count("width", width, 1)
        require_count("blocks", blocks)
        require_count("ratio", ratio, 1)
        widths = [width, 2 * width, 4 * width]
        self.downs = nn.ModuleList(
            convolution(a, b, 5, norm, stride=2) for a, b in pairwise([in_channels, *widths])
        )
        self.blocks = nn.Sequential(
            *(SqueezeExciteBlock(widths[-1], ratio, norm) for _ in range(blocks))
        )
        self.ups = nn.ModuleList(
            nn.Sequential(_doubling(2 * a, b, norm), norm_layer(norm, b), nn.ReLU())
            for a, b in pairwise(widths[::-1])
        )
        self.head = _doubling(2 * width, 1, "none")

    def forward(self, inputs: Tensor) -> Tensor:
        x, skips = inputs, []
        for down in self.downs:
            x = F.leaky_relu(down(x), 0.2)
            skips.append(x)
        x = self.blocks(x)
        for up in (*self.ups, self.head):
            skip = skips.pop()
            x = up(torch.cat([cropped(x, skip), skip], dim=1))
        return cropped(x, inputs)


def _doubling(inputs: int, outputs: int, norm: str) -> nn.Module:
    bias = norm not in ("batch", "instance")  # these would subtract it again
    layer = nn.ConvTranspose2d(inputs, outputs, 5, 2, padding=2, output_padding=1, bias=bias)
    return maybe_spectral_norm(layer, norm)
