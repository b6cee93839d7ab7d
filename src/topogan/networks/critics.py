"""Critics (discriminators): networks from inputs, conditions and a design to scores."""

from collections import OrderedDict
from functools import lru_cache
from itertools import pairwise

import torch
from torch import Tensor, nn

from topogan.errors import require_amount, require_choice, require_count
from topogan.networks.blocks import CONVOLUTIONS, convolution
from topogan.networks.norms import NORMS, maybe_spectral_norm
from topogan.registry import register

POOLED = 4  # the dense layer reads a map of this size, whatever the grid


class Critic(nn.Sequential):
    channels_last = True


class Pooling(nn.Module):
    """Adaptive average pooling. torch's refuses, on Apple's GPUs, sizes that do not divide."""

    def forward(self, x: Tensor) -> Tensor:
        maps = x.movedim(1, -1)  # which is how the channels lie in memory
        for after, side in enumerate(x.shape[2:], start=2):
            averaged = _averaging(side, x.dtype, x.device) @ maps.flatten(after)
            maps = averaged.unflatten(after, maps.shape[after:])
        return maps.movedim(-1, 1)


@lru_cache(maxsize=256)
@torch.inference_mode(False)  # or training could not use what validation made
def _averaging(side: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return (
        nn.functional.adaptive_avg_pool1d(
            torch.eye(side, dtype=torch.float64, device="cpu"), POOLED
        )
        .T.to(dtype)
        .to(device)
    )


@register("critic", "conv")
def conv_critic(
    in_channels: int,
    *,
    width: int = 32,
    depth: int = 4,
    kernel: int = 5,
    norm: str = "channel",
    dropout: float = 0.0,
    dimensions: int = 2,
) -> nn.Module:
    """One score a design. The defaults have the shape of TopologyGAN's critic."""
    layers, features = _halvings(in_channels, width, depth, kernel, norm, dropout, dimensions)
    dense = maybe_spectral_norm(nn.Linear(features * POOLED**dimensions, 1), norm)
    layers.update(pool=Pooling(), flatten=nn.Flatten(), head=dense)
    return Critic(layers)


@register("critic", "patch")
def patch_critic(
    in_channels: int,
    *,
    width: int = 32,
    depth: int = 3,
    kernel: int = 5,
    norm: str = "channel",
    dropout: float = 0.0,
    dimensions: int = 2,
) -> nn.Module:
    """PatchGAN: a map of scores, each of which sees one part of the design."""
    layers, features = _halvings(in_channels, width, depth, kernel, norm, dropout, dimensions)
    layers.update(
        head=maybe_spectral_norm(CONVOLUTIONS[dimensions](features, 1, 3, padding=1), norm)
    )
    return Critic(layers)


def _halvings(
    in_channels: int,
    width: int,
    depth: int,
    kernel: int,
    norm: str,
    dropout: float,
    dimensions: int,
) -> tuple[OrderedDict[str, nn.Module], int]:
    for name, value in (("width", width), ("depth", depth), ("kernel", kernel)):
        require_count(name, value, 1)
    require_amount("dropout", dropout, below=1)
    require_choice("norm", norm, NORMS)
    widths = [in_channels, *(width * 2**level for level in range(depth))]
    layers: OrderedDict[str, nn.Module] = OrderedDict()  # named, for the diagnostics' sake
    for level, (inputs, outputs) in enumerate(pairwise(widths)):
        # The first layer must see absolute densities, so it has no norm on its activations.
        layer_norm = norm if level or norm == "spectral" else "none"
        halving = convolution(inputs, outputs, kernel, layer_norm, stride=2, dimensions=dimensions)
        layers[f"down{level}"] = nn.Sequential(*halving, nn.LeakyReLU(0.2), nn.Dropout(dropout))
    return layers, widths[-1]
