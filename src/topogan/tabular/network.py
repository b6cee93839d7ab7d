"""The networks of the tabular tasks: build one by name, run it, and load it from a model file."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from topogan.errors import InputError, naming, require_choice, require_count
from topogan.inference.downloads import local_file
from topogan.inference.model_file import load_weights, read_model
from topogan.registry import check_options

ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "silu": nn.SiLU, "tanh": nn.Tanh}
INFERENCE_BATCH_SIZE = 16384


def mlp(
    inputs: int,
    outputs: int,
    *,
    hidden: Sequence[int],
    activation: str,
    activate_output: bool = False,
) -> nn.Module:
    require_choice("activation", activation, ACTIVATIONS)
    if not isinstance(hidden, list | tuple):
        raise InputError(f"hidden is {hidden!r}.\nGive each layer's width, such as [128,128].")
    for width in hidden:
        require_count("each of hidden", width, 1)
    layers: list[nn.Module] = []
    for before, after in pairwise([inputs, *hidden, outputs]):
        layers += [nn.Linear(before, after), ACTIVATIONS[activation]()]
    return nn.Sequential(*(layers if activate_output else layers[:-1]))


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
