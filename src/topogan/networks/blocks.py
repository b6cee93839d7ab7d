"""Pieces that several networks share. Halving rounds up and doubling crops, so any grid fits."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_exporting

from topogan.errors import require_count
from topogan.networks.norms import maybe_spectral_norm, norm_layer


class Conv3d(nn.Conv3d):
    """Pads a thin input by hand: on a CPU, oneDNN's own padding ruins its bfloat16 gradient."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or is_exporting() or min(x.shape[-3:]) >= max(self.kernel_size):
            return super().forward(x)
        x = nn.functional.pad(x, [int(width) for width in self.padding[::-1] for _ in range(2)])
        return nn.functional.conv3d(x, self.weight, self.bias, self.stride, groups=self.groups)


CONVOLUTIONS = {2: nn.Conv2d, 3: Conv3d}


def convolution(
    inputs: int,
    outputs: int,
    kernel: int,
    norm: str,
    *,
    stride: int = 1,
    groups: int = 1,
    dimensions: int = 2,
) -> nn.Sequential:
    """A padded convolution and its norm."""
    require_count("a layer's width", outputs, 1)
    bias = norm not in ("batch", "instance")  # these would subtract it again
    kind = CONVOLUTIONS[dimensions]
    layer = kind(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=bias)
    return nn.Sequential(maybe_spectral_norm(layer, norm), norm_layer(norm, outputs))


def channels_last(dimensions: int) -> torch.memory_format:
    """The layout in which convolutions are fastest."""
    return torch.channels_last_3d if dimensions == 3 else torch.channels_last


def first_real_weight(network: nn.Module, default: Tensor) -> Tensor:
    """Return a weight that shows the network's precision and device. Complex ones do not."""
    return next((weight for weight in network.parameters() if weight.is_floating_point()), default)


def prepare_input(network: nn.Module, channels: Sequence[Tensor]) -> Tensor:
    """Join `(batch, channels, *grid)` tensors in the network's precision and memory layout.

    Channels-last is faster, but breaks `Tensor.view`. So a network gets it only if it has the
    attribute `channels_last = True`, and never on Apple's GPUs: see `norms.BatchNorm`.
    """
    dtype = first_real_weight(network, channels[0]).dtype
    # Joined on the last axis, which is how a batch's channels lie in memory.
    parts = [part.movedim(1, -1).to(dtype) for part in channels]
    joined = (torch.cat(parts, dim=-1) if parts[1:] else parts[0]).movedim(-1, 1)
    if getattr(network, "channels_last", False) and not joined.is_mps:
        return joined.contiguous(memory_format=channels_last(joined.ndim - 2))
    return joined.contiguous()


def cropped(x: Tensor, like: Tensor) -> Tensor:
    sides: list[Any] = [slice(side) for side in like.shape[min(like.ndim - 2, 2) :]]
    return x[..., *sides]


def padded(x: Tensor, multiple: int) -> Tensor:
    """Zeros below, to the right and behind, up to a multiple."""
    sides = x.shape[min(x.ndim - 2, 2) :]
    spare = [end for side in sides[::-1] for end in (0, -side % multiple)]
    # An exported graph would keep the choice that was made for one grid.
    return nn.functional.pad(x, spare) if is_exporting() or any(spare) else x


def clip_gradients(x: Tensor, limit: float = 2.0) -> Tensor:
    """Return `x`, but cut each sample's gradient to `limit` times the batch's median norm.

    Put it between the steps of an unrolled loop, where one sample's gradient may explode.
    """

    def clip(gradient: Tensor | None) -> Tensor | None:
        if gradient is None:
            return None
        gradient = gradient.nan_to_num(0, 0, 0)
        norms = torch.linalg.vector_norm(gradient, dim=[*range(1, gradient.ndim)], keepdim=True)
        return gradient * (limit * norms.median() / norms).nan_to_num(0, 1).clamp(max=1)

    if x.requires_grad:
        x.register_hook(clip)
    return x
