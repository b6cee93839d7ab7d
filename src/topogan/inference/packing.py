"""Convolutions that keep their weights in oneDNN's layout.

torch reorders them on every call, which for one small problem takes as long as the arithmetic.
It has no public way round that; tests/test_private_apis.py watches the operators used here.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

# Kept outside the layers, for such a tensor can be neither copied nor saved.
_PACKED: WeakKeyDictionary[nn.Module, dict[tuple[int, ...], Tensor]] = WeakKeyDictionary()
SHAPES_KEPT = 4


class PackedConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        plain = x.is_cpu and x.ndim == 4 and x.dtype == weight.dtype == torch.float32
        if torch.is_grad_enabled() or not plain or weight.is_inference():
            return super().forward(x)
        geometry = (self.padding, self.stride, self.dilation, self.groups)
        # The best layout depends on the input's shape, and oneDNN is very slow to undo another.
        state, kept = (weight.data_ptr(), weight._version, *x.shape), _PACKED.get(self, {})
        if (packed := kept.get(state)) is None:
            packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape)
            _PACKED[self] = dict([*kept.items(), (state, packed)][-SHAPES_KEPT:])
        return torch.ops.mkldnn._convolution_pointwise(
            x, packed, self.bias, *geometry, "none", [], ""
        )


def pack_convolutions(network: nn.Module) -> None:
    """Speed up the network's plain convolutions in place, where this build of torch can."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return
    if not hasattr(torch.ops.mkldnn, "_convolution_pointwise"):
        return
    for layer in network.modules():
        if type(layer) is not nn.Conv2d:
            continue
        if layer.padding_mode == "zeros" and not isinstance(layer.padding, str):
            layer.__class__ = PackedConv2d
