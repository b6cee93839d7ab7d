"""The generator module: the one way from an encoded problem to a design.

Training, validation, the model file and the predictor all call `Generator.draw`.
"""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from topogan import registry
from topogan.batched.problems import Problems, as_tensors
from topogan.compat.wrappers import adopt_wrapper
from topogan.errors import InputError
from topogan.mechanics.problem import Problem
from topogan.networks.blocks import prepare_input
from topogan.networks.building import WRAPPER_KEYS, Blueprint, build_network, network_name
from topogan.networks.constraints import project_to_constraints
from topogan.networks.noise import Noise
from topogan.networks.state import uncompiled
from topogan.targets import init_parameters


class Generator(nn.Module):
    """Wraps a network with latent noise channels before it and the constraints after it.

    The network maps `(batch, channels, *grid)` to one channel of logits. If its `forward` has a
    parameter `problems` or `rng`, it gets the `batched.Problems` or a `torch.Generator` too.

    With a `sampler` the network runs several times. The noise is then the first state, and the
    network sees a state and its time beside the inputs.

    Args:
        spec: The network, as `networks.building` describes, and any of `WRAPPER_KEYS`.
        in_channels: The number of channels of the encoding.
        dimensions: 2 or 3.
    """

    def __init__(self, spec: Mapping[str, Any], in_channels: int, dimensions: int = 2) -> None:
        super().__init__()
        self.in_channels, self.dimensions = in_channels, dimensions
        self.noise: int = spec.get("noise", 0)
        self.volume_layer: bool = spec.get("volume_layer", False)
        self.sampler: Mapping[str, Any] | None = spec.get("sampler")
        grids, styles = spec.get("noise_grid"), spec.get("styles", 0)
        if self.sampler and (self.noise or grids or styles):
            raise InputError(
                "this model makes its own noise.\n"
                "Leave out generator.noise, generator.noise_grid and generator.styles."
            )
        self.noise_source = Noise(1 if self.sampler else self.noise, grids, styles, dimensions)
        in_channels += 2 if self.sampler else self.noise
        options = {key: value for key, value in spec.items() if key not in WRAPPER_KEYS}
        self.network = build_network("generator", options, in_channels, dimensions)
        self._blueprint = Blueprint(spec, self.network)
        if self.noise_source.channels and not getattr(self.network, "reads_inputs", True):
            raise InputError(
                f"generator {network_name(spec)} reads no input channels, so it cannot use noise.\n"
                "Leave out generator.noise, generator.styles and model=flow."
            )
        if "_target_" in spec:
            for key in init_parameters(type(self.network)).keys() & WRAPPER_KEYS:
                if spec.get(key):
                    raise InputError(f"generator.{key} is topogan's.\nRename the class's argument.")

    @property
    def spec(self) -> dict[str, Any]:
        """What a model file says of this generator. It follows a network that is replaced."""
        spec = self._blueprint.spec_of(self.network)
        changed = self.volume_layer != spec.get("volume_layer", False)
        return {**spec, "volume_layer": self.volume_layer} if changed else spec

    def draw(
        self,
        inputs: Tensor,
        volume_fraction: Tensor,
        regions: Tensor,
        problems: Problems | Sequence[Problem],
        seeds: Sequence[int] | None = None,
        **options: Any,
    ) -> Tensor:
        """Return the logits of a design for each problem, `(batch, 1, *grid)`.

        Args:
            inputs: The encoded problems, `(batch, channels, *grid)`.
            volume_fraction: The budgets, `(batch,)`.
            regions: The passive regions, `(batch, 1, *grid)`: 1 where solid and -1 where empty.
            problems: The problems themselves. With `seeds` they must be a sequence.
            seeds: One for each sample. A seed gives the same design in any batch. Without seeds
                the noise comes from torch's global stream, as in training.
            **options: Further arguments of the network's `forward`.
        """
        if seeds is not None and len(seeds) > 1 and self.asks_for("rng"):
            # One rng for the batch would make a sample's noise depend on its place in it.
            parts: Any = (inputs, volume_fraction, regions, problems, seeds)
            samples = ([part[index : index + 1] for part in parts] for index in range(len(seeds)))
            return torch.cat([self.draw(*sample, **options) for sample in samples])
        noise = None
        if seeds is not None and self.noise_source.channels:
            noise = torch.cat([self.seeded_noise(seed, regions.shape[2:]) for seed in seeds])
        context = self.context(problems, inputs.device, seeds[0] if seeds else None)
        return self(inputs, volume_fraction, regions, noise, sigmoid=False, **context, **options)

    def context(
        self, problems: Problems | Sequence[Problem], device: torch.device, seed: int | None = None
    ) -> dict[str, Any]:
        """Return the further arguments that the network asks for: `problems` and `rng`."""
        context: dict[str, Any] = {}
        if self.asks_for("problems"):
            context["problems"] = as_tensors(problems, device)
        if self.asks_for("rng"):
            seed = int(torch.randint(2**62, (), device="cpu")) if seed is None else seed
            context["rng"] = torch.Generator(device).manual_seed(seed)
        return context

    def forward(
        self,
        inputs: Tensor,
        volume_fraction: Tensor,
        regions: Tensor,
        noise: Tensor | None = None,
        *,
        sigmoid: bool = True,
        **context: Any,
    ) -> Tensor:
        """Return densities, or with `sigmoid=False` logits. `context` goes to the network."""
        logits = self.logits(inputs, volume_fraction, regions, noise, **context)
        return logits.sigmoid() if sigmoid else logits

    def logits(
        self,
        inputs: Tensor,
        volume_fraction: Tensor,
        regions: Tensor,
        noise: Tensor | None = None,
        **context: Any,
    ) -> Tensor:
        if not self.noise_source.channels:
            return self._run_network([inputs], volume_fraction, regions, context)
        noise = self.random_noise(regions) if noise is None else noise.to(regions)
        if self.sampler:
            denoise = partial(self.denoise, inputs, volume_fraction, regions, **context)
            return registry.build("sampler", self.sampler, denoise, noise)
        return self._run_network([inputs, noise], volume_fraction, regions, context)

    def denoise(
        self,
        inputs: Tensor,
        volume_fraction: Tensor,
        regions: Tensor,
        state: Tensor,
        time: Tensor | float,
        **context: Any,
    ) -> Tensor:
        """Run one pass of a sampler: predict the final design's logits from a noisy state."""
        time = time.view(-1, *[1] * (state.ndim - 1)) if isinstance(time, Tensor) else time
        channels = [inputs, state, torch.ones_like(state) * time]
        return self._run_network(channels, volume_fraction, regions, context)

    @property
    def varies(self) -> bool:
        """Whether two draws for one problem can differ."""
        return self.noise_source.channels > 0 or self.asks_for("rng")

    def asks_for(self, argument: str) -> bool:
        """Whether the network's `forward` has a parameter of that name, after its inputs."""
        with suppress(ValueError):  # TorchScript's has no signature
            forward = uncompiled(self.network).forward
            return argument in list(inspect.signature(forward).parameters)[1:]
        return False

    def random_noise(self, like: Tensor) -> Tensor:
        """Return noise for a batch of that size and grid, from torch's global stream."""
        return self.noise_source(len(like), like.shape[2:], like.device).to(like)

    def seeded_noise(self, seed: int, shape: tuple[int, ...]) -> Tensor:
        """Return noise for one sample, the same on every device."""
        return self.noise_source(1, shape, torch.device("cpu"), seed)

    def _run_network(
        self, channels: list[Tensor], volume_fraction: Tensor, regions: Tensor, context: dict
    ) -> Tensor:
        logits = self.network(prepare_input(self.network, channels), **context)
        if getattr(logits, "shape", None) != regions.shape:
            found = tuple(logits.shape) if torch.is_tensor(logits) else f"a {type(logits).__name__}"
            raise InputError(
                f"generator {network_name(self.spec)} returned {found}.\n"
                f"It must return one channel of logits on the same grid: {tuple(regions.shape)}."
            )
        budget = volume_fraction if self.volume_layer else None
        return project_to_constraints(logits.to(regions.dtype), regions, budget)


def is_generator(module: Any) -> bool:
    """Whether a module is a whole generator, rather than a network to go inside one."""
    if not isinstance(module, nn.Module):
        return False
    return isinstance(uncompiled(module), Generator) or adopt_wrapper(module, Generator)
