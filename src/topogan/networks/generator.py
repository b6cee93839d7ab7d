"""What turns any registered network's logits into a density."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from topogan import registry
from topogan.errors import InputError
from topogan.mechanics.problem import Problem
from topogan.networks.blocks import channels_last
from topogan.networks.noise import Noise

PINNED = 40.0  # the logit of a solid element, and minus that of an empty one
HALVINGS, NEWTON_ROUNDS = 14, 3  # of the search for the shift that meets the budget


class Generator(nn.Module):
    """A network with optional noise channels before it and an optional volume layer after it.

    With a `sampler` it draws in several passes. The noise is then the first state, and the
    network sees a state and its time beside the inputs.
    """

    def __init__(self, spec: Mapping[str, Any], in_channels: int, dimensions: int = 2) -> None:
        super().__init__()
        self.spec, self.in_channels, self.dimensions = dict(spec), in_channels, dimensions
        options = dict(spec)
        self.noise: int = options.pop("noise", 0)
        self.volume_layer: bool = options.pop("volume_layer", False)
        self.sampler: Mapping[str, Any] | None = options.pop("sampler", None)
        grids, styles = options.pop("noise_grid", None), options.pop("styles", 0)
        if self.sampler and (self.noise or grids or styles):
            raise InputError(
                "this model makes its own noise.\n"
                "Leave out generator.noise, generator.noise_grid and generator.styles."
            )
        self.noise_source = Noise(1 if self.sampler else self.noise, grids, styles, dimensions)
        in_channels += 2 if self.sampler else self.noise
        self.network = build_network("generator", options, in_channels, dimensions)

    @property
    def varies(self) -> bool:
        """Whether it has any noise to make one draw differ from the next."""
        return self.noise_source.channels > 0

    def forward(
        self,
        inputs: Tensor,
        volume_fraction: Tensor,
        regions: Tensor,
        noise: Tensor | None = None,
        *,
        sigmoid: bool = True,
    ) -> Tensor:
        """Densities, `(batch, 1, *grid)`. `regions` is 1 where solid and -1 where empty."""
        logits = self.logits(inputs, volume_fraction, regions, noise)
        return logits.sigmoid() if sigmoid else logits

    def logits(
        self, inputs: Tensor, volume_fraction: Tensor, regions: Tensor, noise: Tensor | None = None
    ) -> Tensor:
        if not self.varies:
            return self._one_pass(inputs, volume_fraction, regions)
        noise = self.random_noise(regions) if noise is None else noise.to(regions)
        if self.sampler:
            denoise = partial(self.denoise, inputs, volume_fraction, regions)
            return registry.build("sampler", self.sampler, denoise, noise)
        return self._one_pass(inputs, volume_fraction, regions, noise)

    def denoise(
        self,
        inputs: Tensor,
        volume_fraction: Tensor,
        regions: Tensor,
        state: Tensor,
        time: Tensor | float,
    ) -> Tensor:
        """One of a sampler's passes: the logits of the design that a state is on its way to."""
        time = time.view(-1, *[1] * (state.ndim - 1)) if isinstance(time, Tensor) else time
        return self._one_pass(
            inputs, volume_fraction, regions, state, torch.ones_like(state) * time
        )

    def _one_pass(
        self, inputs: Tensor, volume_fraction: Tensor, regions: Tensor, *more: Tensor
    ) -> Tensor:
        inputs = inputs.to(next(self.parameters(), inputs).dtype)  # under a true precision
        if more:
            inputs = torch.cat([inputs, *(channels.to(inputs) for channels in more)], dim=1)
        logits = self.network(inputs.contiguous(memory_format=channels_last(inputs.ndim - 2)))
        if logits.shape != regions.shape:
            raise InputError(
                f"generator {self.spec['name']} returned {tuple(logits.shape)}.\n"
                f"It must return one channel of logits on the same grid: {tuple(regions.shape)}."
            )
        budget = volume_fraction if self.volume_layer else None
        return project_to_constraints(logits.to(regions.dtype), regions, budget)

    def random_noise(self, like: Tensor) -> Tensor:
        """Noise for a batch of that size and grid, from torch's own stream."""
        return self.noise_source(len(like), like.shape[2:], like.device).to(like)

    def seeded_noise(self, seed: int, shape: tuple[int, ...]) -> Tensor:
        """Noise for one sample, the same on every device and in every batch."""
        return self.noise_source(1, shape, torch.device("cpu"), seed)


def build_network(kind: str, spec: Mapping[str, Any], in_channels: int, dimensions: int) -> Any:
    """A registered generator or critic. For solids it is given `dimensions=3`."""
    network = registry.lookup(kind, spec.get("name", ""))
    if "dimensions" in spec and (dimensions == 3 or network.__module__.startswith("topogan.")):
        raise InputError(f"{kind}.dimensions follows from the data.\nLeave it out.")
    if dimensions == 2:
        return registry.build(kind, spec, in_channels)
    keys = inspect.signature(network).parameters.values()
    if not any(key.name == "dimensions" or key.kind == key.VAR_KEYWORD for key in keys):
        usual = "unet" if kind == "generator" else "conv"
        raise InputError(
            f"{kind} {spec['name']} is 2D, and the problems are 3D.\n"
            f"Use {kind}={usual}, or give it an argument `dimensions`."
        )
    return registry.build(kind, {**spec, "dimensions": dimensions}, in_channels)


def regions_of(problems: Sequence[Problem], like: Tensor) -> Tensor:
    return like.new_tensor(np.array([[1.0 * p.solid - p.empty] for p in problems]))


def project_to_constraints(
    logits: Tensor, regions: Tensor, volume_fraction: Tensor | None
) -> Tensor:
    """Logits that respect the regions, and the budget if one is given."""
    if volume_fraction is not None:
        shift = budget_shift(logits.flatten(1), volume_fraction, regions.flatten(1))
        logits = logits + shift.view(-1, *[1] * (logits.ndim - 1))
    return torch.where(regions == 0, logits, PINNED * regions)


def budget_shift(logits: Tensor, volume_fraction: Tensor, regions: Tensor) -> Tensor:
    """What to add to each row's free logits for a mean density of `volume_fraction`."""
    free = regions == 0
    wanted = volume_fraction[:, None] * logits.shape[1] - (regions > 0).sum(1, keepdim=True)
    with torch.no_grad():  # a fixed number of rounds, for a test of convergence would wait
        low, high = -logits.amax(1, keepdim=True) - 20, -logits.amin(1, keepdim=True) + 20
        shift, reach = (low + high) / 2, (high - low) / 2
        masked = logits.masked_fill(~free, -torch.inf)
        for halving in range(1, HALVINGS + 1):
            lacking = wanted - (masked + shift).sigmoid_().sum(1, keepdim=True)
            shift.addcmul_(lacking.sign_(), reach, value=0.5**halving)
        reach *= 0.5**HALVINGS
        for _ in range(NEWTON_ROUNDS):
            density = (masked + shift).sigmoid_()
            slopes = density * (1 - density)
            slope = slopes.sum(1, keepdim=True) + 1e-12
            shift += ((wanted - density.sum(1, keepdim=True)) / slope).clamp(-reach, reach)
    # Zero in value; in gradient, the implicit function theorem.
    return shift - (slopes / slope * (logits - logits.detach())).sum(1, keepdim=True)
