"""Convolutions that keep their weights in oneDNN's layout.

torch reorders them on every call, which for one small problem takes as long as the arithmetic.
It has no public way round that; tests/test_private_apis.py watches the operators used here.
"""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from topogan.mechanics.compiled import compiled

# For each layer, a checksum of its weights, and their packed forms by the input's shape.
# They are kept outside the layer, because a packed tensor can be neither copied nor saved.
_PACKED: WeakKeyDictionary[nn.Module, tuple[int, dict[torch.Size, Tensor]]] = WeakKeyDictionary()
SHAPES_KEPT = 4


class PackedConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or torch.jit.is_tracing():  # as in an export
            return super().forward(x)
        weight = self.weight
        plain = x.is_cpu and x.ndim == 4 and x.dtype == weight.dtype == torch.float32
        if torch.is_grad_enabled() or not plain:
            return super().forward(x)
        geometry = (self.padding, self.stride, self.dilation, self.groups)
        # By value, for torch does not count an edit through `weight.data`.
        checksum = _checksum(weight.detach().numpy().ravel("K").view(np.uint32))
        packed_from, kept = _PACKED.get(self, (None, {}))
        kept = kept if packed_from == checksum else {}
        # The best layout depends on the input's shape, and oneDNN is very slow to undo another.
        if (packed := kept.get(x.shape)) is None:
            packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape)
            _PACKED[self] = checksum, dict([*kept.items(), (x.shape, packed)][-SHAPES_KEPT:])
        return torch.ops.mkldnn._convolution_pointwise(
            x, packed, self.bias, *geometry, "none", [], ""
        )


@compiled
def _checksum(words: np.ndarray) -> int:
    """Weigh each word by its place, so that a flip or a permutation shows too."""
    total = np.uint64(0)
    for index in range(len(words)):
        total += np.uint64(words[index]) * np.uint64(np.uint32(index + 1))
    return int(total)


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
