"""Checking that a saved generator draws what its model validates."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import nn

from topogan import registry
from topogan.data.examples import make_example
from topogan.inference.training_range import dimensions_of
from topogan.mechanics.problem import Problem
from topogan.networks.generator import Generator
from topogan.training.batch import Batch
from topogan.training.network_optimizer import HALVES

if TYPE_CHECKING:
    from topogan.models.base import DesignModel

TOLERANCE, HALF_TOLERANCE = 1e-4, 0.05  # in density


def warn_unless_reproduced(model: "DesignModel", load: Callable[[], Generator], what: str) -> None:
    """Warn if the generator that `load` returns, from `what`, draws another design than `model`."""
    try:
        gap = _largest_gap(model, load())
    except Exception as error:  # a user's network may raise anything, and the weights are safe
        cause = f"could not be shown to reproduce the model: {error}"
    else:
        if not gap > (HALF_TOLERANCE if model.dtype in HALVES else TOLERANCE):
            return
        cause = (
            f"does not reproduce the model: a density differs by {gap:.2g} from what is validated. "
            "It holds only the generator's weights and arguments. Put all that shapes a design "
            "into the network's forward, and its settings into arguments or buffers."
        )
    warnings.warn(f"{what} {cause}", stacklevel=3)


@torch.no_grad()
def _largest_gap(model: "DesignModel", generator: Generator) -> float:
    batch = _cantilever(model.hparams["data"]).to(model.device)
    with _evaluating(model):
        expected = model.draw(batch.to(torch.float64) if model.dtype == torch.float64 else batch)
    with _evaluating(generator.to(model.device)):
        given = batch.inputs, batch.volume_fraction, batch.regions, batch.problems
        found = generator.draw(*given, seeds=[0]).sigmoid()
    return (found - expected).abs().max().item()


def _cantilever(data: Mapping[str, Any]) -> Batch:
    """Return one problem of the training data's grid, physics and encoding."""
    dimensions, trained_on = dimensions_of(data), data["trained_on"]
    physics = registry.lookup("physics", trained_on["physics"])(dimensions=dimensions)
    grid = trained_on.get("grid", (8, 16, 24)[-dimensions:])
    fixed = np.zeros((len(physics.components), *np.add(grid, 1)), dtype=bool)
    loads = np.zeros(fixed.shape)
    fixed[..., 0] = loads[-1, ..., -1, -1] = 1
    problem = Problem(fixed, loads, 0.4, physics=physics)
    return Batch.of([make_example(data["encoding"], problem, np.full(grid, 0.4))], [problem])


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    """Use eval mode and a fixed seed, and then restore each layer's mode and the random state."""
    modes = {layer: layer.training for layer in module.modules()}
    device = next(module.parameters()).device
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.default_generator.manual_seed(0)
        try:
            module.eval()
            yield
        finally:
            for layer, training in modes.items():
                layer.training = training
