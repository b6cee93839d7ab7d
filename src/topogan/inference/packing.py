"""Convolutions that keep their weights in oneDNN's layout.

torch reorders them on every call, which for one small problem takes as long as the arithmetic.
It has no public way round that; tests/test_private_apis.py watches the operators used here.
"""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

# For each layer, the weights that were packed, and their packed forms by the input's shape.
# They are kept outside the layer, because a packed tensor can be neither copied nor saved.
_PACKED: WeakKeyDictionary[nn.Module, tuple[np.ndarray, dict[torch.Size, Tensor]]] = (
    WeakKeyDictionary()
)
SHAPES_KEPT = 4


class PackedConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        plain = x.is_cpu and x.ndim == 4 and x.dtype == weight.dtype == torch.float32
        if torch.is_grad_enabled() or not plain:
            return super().forward(x)
        geometry = (self.padding, self.stride, self.dilation, self.groups)
        values = weight.detach().numpy()
        # Compared by value, for torch does not count an edit through `weight.data`.
        if self not in _PACKED or not np.array_equal(_PACKED[self][0], values):
            _PACKED[self] = values.copy(order="K"), {}
        source, kept = _PACKED[self]
        # The best layout depends on the input's shape, and oneDNN is very slow to undo another.
        if (packed := kept.get(x.shape)) is None:
            packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape)
            _PACKED[self] = source, dict([*kept.items(), (x.shape, packed)][-SHAPES_KEPT:])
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
