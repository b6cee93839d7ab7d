"""`start_from`: initialise a model's networks with another run's weights."""

from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor, nn

from topogan.inference.checkpoint_file import is_checkpoint, read_checkpoint, weights_of
from topogan.inference.downloads import local_file
from topogan.inference.model_file import load_weights, read_model
from topogan.inference.predictor import KIND
from topogan.inference.shipped import model_path
from topogan.networks.generator import Generator


def load_initial_weights(network: nn.Module, name: str, source: str) -> None:
    """Load the network `name` of a model file, a checkpoint or a run's folder into `network`."""
    weights = _stored_weights(local_file(source), name)
    load_weights(network, _widened(weights, network) if isinstance(network, Generator) else weights)


def _stored_weights(source: str | Path, network: str) -> dict[str, Tensor]:
    if network == "generator" and not is_checkpoint(source):
        return read_model(model_path(source), KIND)[1]
    return weights_of(read_checkpoint(source), network)


def _widened(stored: dict[str, Tensor], generator: Generator) -> dict[str, Tensor]:
    """Weights that were trained without noise, beside the generator's first ones for its noise."""
    widened = generator.noise_source.state_dict(prefix="noise_source.") | stored
    initial = generator.state_dict()
    for name, weight in initial.items():
        known = stored.get(name, weight)
        if weight.ndim > 2 and known.shape[1] == generator.in_channels < weight.shape[1]:
            with suppress(RuntimeError):  # of another network, as loading will say
                widened[name] = torch.cat([known, weight[:, generator.in_channels :]], dim=1)
                # A spectral norm's vector has a number for each input, and finds itself again.
                if (vector := name.replace("original", "0._v")) != name:
                    widened[vector] = initial[vector]
    return widened
