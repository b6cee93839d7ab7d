"""One fixed problem, by which two generators can be compared."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from topogan import registry
from topogan.data.examples import Example, make_example
from topogan.inference.training_range import dimensions_of
from topogan.mechanics.problem import Problem
from topogan.networks.generator import Generator
from topogan.networks.state import set_precision, snapshot

PROBED = 32  # elements


@torch.no_grad()
def probe(generator: Generator, data: Mapping[str, Any]) -> list[float]:
    """Return a few densities of the generator's design for `cantilever`, in float32 on the CPU."""
    problem, example = cantilever(data)
    parts = (example.inputs, example.volume_fraction, example.regions)
    inputs, budget, regions = (torch.tensor(part)[None] for part in parts)
    set_precision(copy := snapshot(generator).cpu(), torch.float32)
    with evaluating(copy):
        density = copy.draw(inputs, budget, regions, [problem], [0]).sigmoid().flatten()
    return density[:: max(len(density) // PROBED, 1)].tolist()


def cantilever(data: Mapping[str, Any]) -> tuple[Problem, Example]:
    """Return a problem of the training data's grid and physics, and its encoding."""
    dimensions, trained_on = dimensions_of(data), data["trained_on"]
    physics = registry.lookup("physics", trained_on["physics"])(dimensions=dimensions)
    grid = trained_on.get("grid", (8, 16, 24)[-dimensions:])
    fixed = np.zeros((len(physics.components), *np.add(grid, 1)), dtype=bool)
    loads = np.zeros(fixed.shape)
    fixed[..., 0] = loads[-1, ..., -1, -1] = 1
    problem = Problem(fixed, loads, 0.4, physics=physics)
    return problem, make_example(data["encoding"], problem, np.full(grid, 0.4))


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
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
