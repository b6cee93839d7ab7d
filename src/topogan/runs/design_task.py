"""Building a model and its data from a configuration."""

import inspect
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from topogan import registry
from topogan.data.store import Dataset
from topogan.errors import InputError, naming, require_choice
from topogan.formats.run_folder import RunFolder
from topogan.inference.checkpoint_file import is_checkpoint, read_checkpoint, weights_of
from topogan.inference.model_file import load_weights, read_model
from topogan.inference.predictor import KIND
from topogan.inference.shipped import model_path
from topogan.models.base import DesignModel
from topogan.networks.generator import Generator
from topogan.targets import resolve_class
from topogan.training.data_module import DesignData

# Top-level keys. A model gets those that it has a parameter for, and all that is under `model`.
MODEL_KEYS = (
    "generator",
    "critic",
    "n_critic",
    "adversarial",
    "loss",
    "optimizer",
    "average_generator",
    "compile",
    "draws",
)


def build(
    config: Mapping[str, Any], dataset: Dataset, folder: Path, typed: Collection[str] = ()
) -> tuple[DesignModel, DesignData]:
    """`typed` are the top-level keys that the user set, which the model must not ignore."""
    settings = {key: config[key] for key in ("batch_size", "encoding", "pose", "seed")}
    for key in config["loader"]:
        require_choice("key of loader", key, ("workers", "reuse_batch", "fresh_from", "cache_gb"))
    data = DesignData(
        dataset,
        **settings,
        **config["loader"],
        spare_folder=folder,
        batched=config.get("batched", False),
    )

    options = dict(config.get("model") or {"name": "gan"})
    name, target = options.pop("name", None), options.pop("_target_", None)
    with naming("model"):
        kind = resolve_class(target, DesignModel) if target else registry.lookup("model", name)
    parameters = _parameters(kind)
    if unused := [key for key in MODEL_KEYS if key in typed and key not in parameters]:
        raise InputError(f"model {target or name} has no use for {unused[0]}.\nLeave it out.")
    for key in options:
        require_choice("key of model", key, [name for name in parameters if name != "data"])
        if key in typed:
            raise InputError(f"{key} is set, and so is model.{key}.\nLeave one out.")
    shared = {"loss": {}, **{key: config[key] for key in MODEL_KEYS if key in config}, "data": data}
    begun = RunFolder(folder).holds_work
    torch.manual_seed(config["seed"])
    model = kind(**{key: value for key, value in shared.items() if key in parameters} | options)
    for network, source in config["start_from"].items():
        require_choice("key of start_from", network, dict.fromkeys([*model.networks, "critic"]))
        # Once the run has weights of its own, the source may go.
        if source and getattr(model, network, None) is not None and not begun:
            with naming(f"start_from.{network}"):
                own, weights = getattr(model, network), _stored_weights(str(source), network)
                load_weights(own, _widened(weights, own) if network == "generator" else weights)
    if model.averaged is not None:
        model.averaged.module.load_state_dict(model.generator.state_dict())
    return model, data


def _parameters(kind: type) -> list[str]:
    """The class's own, and those of its bases as far as `**options` hands them on."""
    names: list[str] = []
    for base in (base for base in kind.__mro__ if "__init__" in vars(base)):
        own = inspect.signature(base).parameters.values()
        names += [p.name for p in own if p.kind != p.VAR_KEYWORD and p.name not in names]
        if not any(p.kind == p.VAR_KEYWORD for p in own):
            break
    return names


def _stored_weights(source: str, network: str) -> dict[str, Tensor]:
    if network == "generator" and not is_checkpoint(source):
        return read_model(model_path(source), KIND)[1]
    return weights_of(read_checkpoint(source), network)


def _widened(stored: dict[str, Tensor], generator: Generator) -> dict[str, Tensor]:
    """Weights that were trained without noise, beside the generator's first ones for its noise."""
    widened = generator.noise_source.state_dict(prefix="noise_source.") | stored
    initial = generator.state_dict()
    for name, own in initial.items():
        known = stored.get(name, own)
        if own.ndim > 2 and known.shape[1] == generator.in_channels < own.shape[1]:
            with suppress(RuntimeError):  # of another network, as loading will say
                widened[name] = torch.cat([known, own[:, generator.in_channels :]], dim=1)
                # A spectral norm's vector has a number for each input, and finds itself again.
                if (vector := name.replace("original", "0._v")) != name:
                    widened[vector] = initial[vector]
    return widened
