"""The volume layer and the regions, around any network."""

import pytest
import torch
from torch import nn

from topogan.networks.generator import Generator


def wrapper(volume_layer=True):
    """A generator whose logits are its inputs."""
    generator = Generator({"name": "unet", "width": 1, "volume_layer": volume_layer}, 1)
    generator.network = nn.Identity()
    return generator


@pytest.fixture
def logits():
    return torch.randn(3, 1, 5, 8, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def regions():
    regions = torch.zeros(3, 1, 5, 8)
    regions[1:, :, 0, :4], regions[2, :, 3:, 5:] = 1, -1
    return regions


@pytest.mark.parametrize(
    ("scale", "offset"), [(0, 0), (1, 0), (1, 60), (1, -60), (100, 0), (3000, 0)]
)
def test_the_volume_layer_meets_the_budget(logits, regions, scale, offset):
    budgets = torch.tensor([0.03, 0.91, 0.42])
    density = wrapper()(scale * logits + offset, budgets, regions)
    torch.testing.assert_close(density.mean(dim=(1, 2, 3)), budgets, atol=1e-5, rtol=0)


@pytest.mark.parametrize("volume_layer", [False, True])
def test_regions_are_kept_and_pass_no_gradient(logits, regions, volume_layer):
    density = wrapper(volume_layer)(logits.requires_grad_(), torch.full((3,), 0.4), regions)
    assert (density[regions > 0] == 1).all()
    assert (density[regions < 0] < 1e-15).all()
    density.square().sum().backward()
    assert torch.equal(logits.grad != 0, regions == 0)


def test_the_volume_layers_gradient_matches_finite_differences(logits, regions):
    generator, budgets = wrapper(), torch.tensor([0.2, 0.7, 0.4], dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda x: generator(x, budgets, regions.double()), logits.double().requires_grad_()
    )


def test_a_design_does_not_depend_on_the_rest_of_its_batch(logits, regions):
    generator, budgets = wrapper(), torch.tensor([0.2, 0.7, 0.4])
    alone = generator(logits[2:], budgets[2:], regions[2:])
    torch.testing.assert_close(alone, generator(logits, budgets, regions)[2:])
