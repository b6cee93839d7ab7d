"""Building the data module and the model of a design run from its configuration."""

from collections.abc import Collection, Mapping
from inspect import Parameter
from pathlib import Path
from typing import Any

import torch

from topogan import registry
from topogan.batched.engine import engine_for
from topogan.configuration import flattened, shrunk_network
from topogan.data.store import Dataset
from topogan.errors import InputError, naming, require_choice, warn
from topogan.formats.run_folder import RunFolder
from topogan.inference.shipped import FILES
from topogan.models.base import DesignModel
from topogan.models.gan import DesignGAN
from topogan.networks.building import is_ready
from topogan.networks.state import snapshot
from topogan.runs.keys import RUN_KEYS
from topogan.runs.start_from import load_initial_weights
from topogan.targets import init_parameters, resolve_class
from topogan.training.data_module import DesignData

# The top-level keys that a design run reads itself. Any other is an argument of the model.
_DATA_KEYS = ["batch_size", "encoding", "pose", "seed"]
_DESIGN_KEYS = [*RUN_KEYS, *_DATA_KEYS, "data", "loader", "model", "start_from"]
_DESIGN_KEYS += ["evaluate", "device", "batched"]


def prepare_config(config: dict[str, Any]) -> dict[str, Any]:
    """Check the report's device before any training, and shrink the networks under `tiny`."""
    device = "cpu" if config.get("device") is None else config["device"]
    engine_for(device, config.get("batched", False))
    if not config["tiny"]:
        return config
    tiny = config | {name: shrunk_network(config[name]) for name in ("generator", "critic")}
    if config["loader"]["fresh_from"]:
        half = max(config["trainer"]["max_steps"] or 0, 0) // 2
        tiny["loader"] = {**config["loader"], "fresh_from": half}
    if config["start_from"]["generator"] in FILES:  # whose weights need their network whole
        tiny["generator"] = config["generator"]
    return tiny


def design_keys(config: Mapping[str, Any]) -> list[str]:
    """The keys that a design run reads, with those of its model."""
    cls, _, options = _chosen_model(config)
    arguments = [key for key in init_parameters(cls) if key not in options and key != "critic"]
    # These groups have a default option, whether or not the model takes them.
    groups = ["generator", "adversarial", "loss", "optimizer"]
    groups += ["critic.name" if flattened(config).get("critic.name", "") is None else "critic"]
    return [*_DESIGN_KEYS, *groups, *arguments]


def build_data(config: Mapping[str, Any], dataset: Dataset, folder: Path) -> DesignData:
    for key in config["loader"]:
        require_choice("key of loader", key, ("workers", "reuse_batch", "fresh_from", "cache_gb"))
    settings = {key: config[key] for key in _DATA_KEYS} | config["loader"]
    batched = config.get("batched", False)
    data = DesignData(dataset, **settings, spare_folder=folder, batched=batched)
    # Loggers get the whole configuration, and Lightning would refuse a model with another `seed`.
    data.save_hyperparameters({}, logger=False)
    return data


def build_model(
    config: Mapping[str, Any], data: DesignData, folder: Path, typed: Collection[str] = ()
) -> DesignModel:
    """Make the model from the keys under `model`, and the top-level keys that it takes.

    `typed` are the top-level keys on the command line, which the model must not ignore.
    """
    cls, name, options = _chosen_model(config)
    parameters = init_parameters(cls)
    for key in init_parameters(DesignGAN):
        if key in typed and key not in parameters and key != "data":
            raise InputError(f"model {name} has no use for {key}.\nLeave it out.")
    for key in options:
        require_choice("key of model", key, [name for name in parameters if name != "data"])
        if key in typed:
            raise InputError(f"{key} is set, and so is model.{key}.\nLeave one out.")
    # A parameter that only shares a name with the run, such as `seed`, keeps its default.
    run_keys = [*_DESIGN_KEYS, *([] if config.get("metrics") else ["metrics"])]
    offered = {"loss": {}, **config, "data": data}
    arguments = {
        key: offered[key]
        for key, default in parameters.items()
        if key in offered and (key not in run_keys or key == "data" or default is Parameter.empty)
    }
    objective = data.description["trained_on"].get("objective", "compliance")
    if objective != "compliance" and config.get("monitor", "").endswith("compliance_error"):
        warn(
            f"the problems' objective is {objective}, but monitor picks the best model by its "
            "compliance. Set monitor=val/median_objective_error."
        )
    torch.manual_seed(config["seed"])
    model = cls(**arguments | options)

    begun = RunFolder(folder).holds_work  # then the run has its own weights, and the source may go
    for key, source in config["start_from"].items():
        require_choice("key of start_from", key, dict.fromkeys([*model.networks, "critic"]))
        if source and (network := getattr(model, key, None)) is not None and not begun:
            with naming(f"start_from.{key}"):
                load_initial_weights(network, key, str(source))
    if model.averaged is not None:
        model.averaged.module.load_state_dict(model.generator.state_dict())
    return model


def predictor_options(config: Mapping[str, Any], model: DesignModel) -> dict[str, Any]:
    """Return `load_predictor`'s options for the report. It runs where the model trained."""
    try:
        trained_on = str(model.trainer.strategy.root_device)
    except RuntimeError:  # an earlier process has done all the training
        trained_on = "cpu" if config["trainer"].get("accelerator") == "cpu" else "auto"
    options = {
        "device": config.get("device") or trained_on,
        "batched": config.get("batched", False),
    }
    if is_ready(model.generator.spec):  # a subclass's own, which the file cannot build
        options["generator"] = snapshot(model.generator.network)
    return options


def _chosen_model(config: Mapping[str, Any]) -> tuple[type[DesignModel], str, dict[str, Any]]:
    """The model's class, its name, and the other keys under `model`."""
    options = dict(config.get("model") or {"name": "gan"})
    name, target = options.pop("name", None), options.pop("_target_", None)
    with naming("model"):
        cls = resolve_class(target, DesignModel) if target else registry.lookup("model", name)
    return cls, target or name, options
