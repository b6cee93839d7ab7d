import copy

import pytest
import torch
from torch import nn

from topogan.inference.packing import pack_convolutions


@pytest.mark.parametrize(
    "options",
    [
        {"padding": 1},
        {"stride": 2, "bias": False},
        {"groups": 4, "dilation": 2},
        {"padding": "same"},
        {"padding": 1, "padding_mode": "reflect"},
    ],
)
def test_a_packed_layer_answers_alike_on_any_grid_and_after_its_weights_change(options):
    torch.manual_seed(0)
    plain = nn.Conv2d(4, 8, 3, **options)
    pack_convolutions(packed := copy.deepcopy(plain))
    with torch.no_grad():
        for shape in ((1, 4, 9, 14), (3, 4, 21, 6)):
            x = torch.randn(shape).contiguous(memory_format=torch.channels_last)
            torch.testing.assert_close(packed(x), plain(x))
            torch.testing.assert_close(copy.deepcopy(packed)(x.contiguous()), plain(x))
            for layer in (plain, packed):
                layer.weight.mul_(2)
    assert packed(x).requires_grad


def test_weights_are_packed_for_each_shape_that_they_meet(monkeypatch):
    pack_convolutions(layer := nn.Conv2d(4, 8, 3))
    if type(layer) is nn.Conv2d:
        pytest.skip("this processor does not pack")
    shapes, reorder = [], torch.ops.mkldnn._reorder_convolution_weight

    def recording(*arguments):
        shapes.append(arguments[-1][-1])
        return reorder(*arguments)

    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_convolution_weight", recording)
    with torch.no_grad():
        for width in (8, 16, 8, 16):
            layer(torch.ones(1, 4, 8, width))
    assert shapes == [8, 16]


def test_an_edit_through_data_is_seen():
    pack_convolutions(layer := nn.Conv2d(4, 8, 3, bias=False))
    x = torch.randn(1, 4, 6, 7)
    with torch.no_grad():
        before = layer(x)
        layer.weight.data.copy_(layer.weight.flip(0))
        torch.testing.assert_close(layer(x), before.flip(1))
        layer.weight.data.neg_()
        torch.testing.assert_close(layer(x), -before.flip(1))
