"""Checkpoints that hold neither their model's arguments nor the weights of its terms."""

from pathlib import Path
from typing import Any

from topogan.configuration import shrunk_network
from topogan.data.encodings import channel_names
from topogan.formats.run_folder import RunFolder
from topogan.inference.checkpoint_file import read_checkpoint, run_of
from topogan.inference.model_file import read_description
from topogan.models.updates import AlternatingUpdates


def missing_arguments(path: Any) -> dict[str, Any]:
    """For a local checkpoint without `hyper_parameters`, those of the run around it."""
    local = isinstance(path, str | Path) and "://" not in str(path)
    if not local or "hyper_parameters" in read_checkpoint(path):
        return {}
    config, model = RunFolder(run_of(path)).config, read_description(run_of(path))
    data = {key: model[key] for key in ("encoding", "channels", "pose", "polish", "trained_on")}
    data["conditions"] = channel_names(data["encoding"], data["trained_on"]["physics"])[1]
    keys = ("n_critic", "adversarial", "loss", "optimizer", "average_generator")
    return {
        **{key: config[key] for key in keys},
        "generator": model["architecture"],
        "critic": shrunk_network(config["critic"]) if config["tiny"] else config["critic"],
        "data": data,
    }


def add_weights_of_terms(checkpoint: dict[str, Any], model: AlternatingUpdates) -> None:
    """Such terms were never trained, so they carry on from their initial weights."""
    for index, network in enumerate(model.networks):
        initial = model.terms_of(network).state_dict(prefix=f"{network}_terms.")
        checkpoint["state_dict"] = initial | checkpoint["state_dict"]
        for state in checkpoint.get("optimizer_states", [])[index : index + 1]:
            count = len(list(model.trained_with(network).parameters()))
            state["param_groups"][0]["params"] = list(range(count))
