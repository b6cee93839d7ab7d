"""Convolutions that keep their weights in oneDNN's layout.

torch reorders them on every call, which for one small problem takes as long as the arithmetic.
It has no public way round that; tests/test_private_apis.py watches the operators used here.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

# Kept outside the layers, for such a tensor can be neither copied nor saved.
_PACKED: WeakKeyDictionary[nn.Module, tuple[tuple[int, int], Tensor]] = WeakKeyDictionary()


class PackedConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        plain = x.is_cpu and x.ndim == 4 and x.dtype == weight.dtype == torch.float32
        if torch.is_grad_enabled() or not plain or weight.is_inference():
            return super().forward(x)
        geometry = (self.padding, self.stride, self.dilation, self.groups)
        state, kept = (weight.data_ptr(), weight._version), _PACKED.get(self)
        if kept is None or kept[0] != state:
            packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape)
            _PACKED[self] = kept = state, packed
        return torch.ops.mkldnn._convolution_pointwise(
            x, kept[1], self.bias, *geometry, "none", [], ""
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
