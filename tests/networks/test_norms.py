import pytest
import torch
from torch import nn
from torch.nn import functional as F

from topogan.networks.blocks import channels_last, prepare_input
from topogan.networks.critics import conv_critic
from topogan.networks.norms import norm_layer


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(2, 3, 2, 3, dtype=torch.float64)


def test_channel_norm_works_across_the_channels_of_each_pixel(x):
    x = x / 500  # so that epsilon shows
    norm = norm_layer("channel", 3).double()
    scale, bias = nn.init.normal_(norm.weight), nn.init.normal_(norm.bias)
    centred = x - x.mean(dim=1, keepdim=True)
    plain = centred / (centred.square().mean(dim=1, keepdim=True) + 1e-6).sqrt()
    torch.testing.assert_close(norm(x), plain * scale[:, None, None] + bias[:, None, None])
    assert not torch.allclose(norm(x), F.group_norm(x, 1, scale, bias, 1e-6), atol=0.1)


def test_instance_norm_equals_torchs(x):
    torch.testing.assert_close(norm_layer("instance", 3).double()(x), F.instance_norm(x))
    torch.testing.assert_close(norm_layer("layer", 3).double()(x), F.layer_norm(x, x.shape[1:]))


@pytest.mark.parametrize("name", ["batch", "channel", "instance", "layer"])
def test_second_derivatives_match_finite_differences(name, x):
    assert torch.autograd.gradgradcheck(norm_layer(name, 3).double(), x.requires_grad_())


def test_spectral_norm_holds_every_layer_of_the_critic_at_one(x):
    critic = conv_critic(3, width=4, depth=2, norm="spectral")
    weighted = [m for m in critic.modules() if isinstance(m, nn.Conv2d | nn.Linear)]
    largest = [torch.linalg.matrix_norm(m.weight.flatten(1), 2).item() for m in weighted]
    assert largest == pytest.approx([1, 1, 1], abs=0.05)


class OnApple(torch.Tensor):
    is_mps = True


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 3, 4, 5, 6)])
@pytest.mark.parametrize("apple", [False, True])
def test_batch_norm_gets_no_channels_last_on_apples_gpus(monkeypatch, shape, apple):
    x = torch.randn(shape).contiguous(memory_format=channels_last(len(shape) - 2))
    x = x.as_subclass(OnApple) if apple else x
    network, seen = torch.nn.Module(), []
    network.channels_last = True
    assert prepare_input(network, [x, x]).is_contiguous() == apple

    monkeypatch.setattr(torch.nn.functional, "batch_norm", lambda x, *_: seen.append(x) or x)
    assert norm_layer("batch", 3)(x).equal(x)
    assert [given.is_contiguous() for given in seen] == [apple]
