"""The refiner's gradient passes through its solves, and its loss terms count what they say."""

import gc
import weakref

import pytest
import torch

from topogan.batched import Problems
from topogan.losses.cleanliness import grey, hinges
from topogan.losses.step import Step
from topogan.networks.blocks import clip_gradients
from topogan.networks.generator import Generator
from topogan.networks.generators.refiner import Refiner


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_gradient_through_every_solve_matches_finite_differences(
    cantilever, block, dimensions, monkeypatch
):
    monkeypatch.setattr("topogan.networks.generators.refiner.RTOL_STEP", 1e-9)
    monkeypatch.setattr("topogan.mechanics.geometry.pyramid.LAYOUT_MATERIAL", {2: 1, 3: 1})
    torch.manual_seed(0)
    problem = cantilever(20, 26) if dimensions == 2 else block(8, 8, 10)
    network = Refiner(1, width=2, layout_steps=3, coarse_solves=2, dimensions=dimensions)
    network.double().eval()
    inputs = torch.zeros(1, 1, *problem.shape, dtype=torch.float64)
    probe, history = torch.randn_like(inputs), []

    def loss():
        return (network(inputs, Problems.of([problem]), history=history).sigmoid() * probe).sum()

    weight = network.update.clock[-1].bias
    (gradient,) = torch.autograd.grad(loss(), weight)
    assert len(history[0]) == 4  # two levels
    direction, values = torch.randn_like(weight), []
    for shift in (1e-6, -2e-6):
        weight.data += shift * direction
        values.append(loss().item())
    assert gradient @ direction == pytest.approx((values[0] - values[1]) / 2e-6, rel=1e-2)


def test_noise_is_refused_for_it_would_go_unused():
    with pytest.raises(ValueError, match="refiner reads no input channels"):
        Generator({"name": "refiner", "noise": 2}, 1)


def test_only_an_outlying_samples_gradient_is_cut():
    x = torch.zeros(4, 1, 2, requires_grad=True)
    given = torch.tensor([[0.6, 0.8], [0, 1.5], [300, 400], [torch.nan, 1]])[:, None]
    clip_gradients(x * 1).backward(given)
    torch.testing.assert_close(
        x.grad[:, 0], torch.tensor([[0.6, 0.8], [0, 1.5], [1.2, 1.6], [0, 1]])
    )


def test_clipping_keeps_no_graph_alive():
    gc.disable()
    try:
        alive = weakref.ref(clip_gradients(torch.zeros(2, 2, requires_grad=True) * 1))
        assert alive() is None
    finally:
        gc.enable()


def step_of(density):
    prediction = torch.tensor(density)[None, None]
    return Step(problems=[], inputs=prediction, volume_fraction=None, prediction=prediction)


def test_hinges_and_grey_are_shares_of_the_material():
    assert hinges(step_of([[1.0, 0, 0], [0, 1, 1], [1, 0, 0]])) == 2 / 4
    assert hinges(step_of([[1.0, 1, 0], [0, 1, 1]])) == 0
    assert hinges(step_of([[[1.0, 0]], [[0, 1]]])) == 1 / 2  # in 3D, along an edge
    assert grey(step_of([[1.0, 0.5], [0.5, 0]])) == 0.5 / 2
