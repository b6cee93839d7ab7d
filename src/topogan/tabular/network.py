"""The networks of the tabular tasks: build one by name, run it, and load it from a model file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from topogan.errors import InputError, naming, require_choice, require_count, require_flag
from topogan.inference.downloads import local_file
from topogan.inference.model_file import load_weights, read_model
from topogan.registry import check_options

ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "silu": nn.SiLU, "tanh": nn.Tanh}
INFERENCE_BATCH_SIZE = 16384
Linear = Callable[[int, int], nn.Module]  # makes a layer from its numbers of inputs and outputs


class StackedLinear(nn.Module):
    """A linear layer for each member of an ensemble. It returns `(members, rows, outputs)`."""

    def __init__(self, inputs: int, outputs: int, members: int) -> None:
        super().__init__()
        bound = inputs**-0.5  # as in nn.Linear
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return self.bias.baddbmm(x.expand(len(self.weight), -1, -1), self.weight)


class GatedBlock(nn.Module):
    """A residual block with a gated linear unit, which lets a network multiply its inputs."""

    def __init__(self, linear: Linear, width: int, inner: int, activation: nn.Module) -> None:
        super().__init__()
        self.expand, self.contract = linear(width, 2 * inner), linear(inner, width)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.expand(x).chunk(2, dim=-1)
        return x + self.contract(self.activation(gate) * value)


class Ensemble(nn.Sequential):
    """Layers that keep their members apart. The result is the members' mean."""

    @property
    def size(self) -> int:
        return len(self.get_parameter("0.weight"))

    def members(self, x: Tensor) -> Tensor:
        return super().forward(x)

    def forward(self, x: Tensor) -> Tensor:
        return self.members(x).mean(dim=0)


def mlp(
    inputs: int,
    outputs: int,
    *,
    hidden: Sequence[int],
    activation: str,
    activate_output: bool = False,
    gated: bool = False,
    members: int = 1,
) -> nn.Module:
    """If `gated`, each of `hidden` is a residual block. Several `members` make an ensemble."""
    require_count("members", members, 1)
    require_flag("gated", gated)
    require_choice("activation", activation, ACTIVATIONS)
    if not isinstance(hidden, list | tuple):
        raise InputError(f"hidden is {hidden!r}.\nGive each layer's width, such as [128,128].")
    for width in hidden:
        require_count("each of hidden", width, 1)
    linear: Linear = partial(StackedLinear, members=members) if members > 1 else nn.Linear
    activate = ACTIVATIONS[activation]
    layers: list[nn.Module] = []
    if gated and hidden:
        blocks = [GatedBlock(linear, hidden[0], inner, activate()) for inner in hidden]
        layers = [linear(inputs, hidden[0]), *blocks, linear(hidden[0], outputs), activate()]
    else:
        for before, after in pairwise([inputs, *hidden, outputs]):
            layers += [linear(before, after), activate()]
    stack = Ensemble if members > 1 else nn.Sequential
    return stack(*(layers if activate_output else layers[:-1]))


NETWORKS: dict[str, Callable[..., nn.Module]] = {"mlp": mlp}


def build_network(spec: Mapping[str, Any], inputs: int, outputs: int, seed: int = 0) -> nn.Module:
    """Build the network that `spec` names. Its initial weights depend only on `seed`."""
    options = {key: value for key, value in spec.items() if key != "name"}
    with naming("network"), torch.random.fork_rng(devices=[]):
        require_choice("name", spec.get("name"), NETWORKS)
        check_options(NETWORKS[spec["name"]], options, inputs, outputs)
        torch.default_generator.manual_seed(seed)
        return NETWORKS[spec["name"]](inputs, outputs, **options)


def load_model(model_class: type, kind: str, source: str | Path, device: str) -> Any:
    """Build `model_class` from a model file's description, and load its `network`'s weights."""
    details, weights = read_model(local_file(source), kind)
    with naming(source):
        model = model_class(details)
        load_weights(model.network, weights)
    model.network.to(device).eval()
    return model


@torch.no_grad()
def run_in_batches(
    function: Callable[[torch.Tensor], torch.Tensor], rows: np.ndarray, network: nn.Module
) -> np.ndarray:
    """Apply `function` to any number of rows, on the network's device and in its dtype."""
    weight = next(network.parameters())
    parts = torch.from_numpy(rows).split(INFERENCE_BATCH_SIZE)
    return torch.cat([function(part.to(weight)).cpu().double() for part in parts]).numpy()
